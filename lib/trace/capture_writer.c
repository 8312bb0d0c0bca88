/* SPDX-License-Identifier: Apache-2.0 */
#include "trace/capture_writer.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "trace/output_file.h"

#define PCAP_NANOSECONDS 0xa1b23c4d
#define PCAP_VERSION (2 | 4 << 16)
#define SNAP_LENGTH 262144
#define LINK_ETHERNET 1

struct fw_capture_writer {
	struct fw_output *output;
};

struct fw_capture_writer *
fw_capture_writer_open_ethernet(const char *path, struct fw_error *error)
{
	const uint32_t header[] = {PCAP_NANOSECONDS, PCAP_VERSION, 0, 0,
				   SNAP_LENGTH,	     LINK_ETHERNET};
	struct fw_output *output = fw_output_open(path, error);
	struct fw_capture_writer *writer;

	if (output == NULL)
		return NULL;
	writer = fw_calloc(1, sizeof(*writer));
	writer->output = output;
	fw_output_write(output, header, sizeof(header));
	return writer;
}

void
fw_capture_writer_add(struct fw_capture_writer *writer, fw_time since_1970, const uint8_t *bytes,
		      size_t length)
{
	const uint32_t header[] = {since_1970 / FW_SECOND, since_1970 % FW_SECOND, length, length};

	fw_output_write(writer->output, header, sizeof(header));
	fw_output_write(writer->output, bytes, length);
}

int
fw_capture_writer_close(struct fw_capture_writer *writer, struct fw_error *error)
{
	int result = fw_output_close(writer->output, error);

	free(writer);
	return result;
}
