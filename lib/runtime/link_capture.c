/* SPDX-License-Identifier: Apache-2.0 */
/* Captures a link to a pcap file. Its workers copy the frames, and a writer thread writes them. */
#include "runtime/link_capture.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "files/capture_writer.h"
#include "files/output_file.h"

struct file_capture {
	struct fw_link_capture capture;
	struct fw_capture_writer *writer;
	fw_time origin;
};

static struct file_capture *
file_of(struct fw_link_capture *capture)
{
	return FW_CONTAINER(capture, struct file_capture, capture);
}

static void
add(struct fw_link_capture *capture, fw_time now, const uint8_t *bytes, size_t length)
{
	const struct file_capture *file = file_of(capture);

	fw_capture_writer_add_in_order(file->writer, file->origin + now, bytes, length);
}

static struct fw_link_capture *
start(int descriptor, const char *path, fw_time origin, struct fw_error *error)
{
	struct fw_writer *writer =
		descriptor < 0 ? NULL : fw_writer_start(descriptor, path, 0, error);
	struct file_capture *file;

	if (writer == NULL)
		return NULL;
	file = fw_calloc(1, sizeof(*file));
	*file = (struct file_capture){{add}, fw_capture_writer_create(writer), origin};
	return &file->capture;
}

struct fw_link_capture *
fw_link_capture_open(const char *path, fw_time origin, struct fw_error *error)
{
	return start(fw_open_output(path, error), path, origin, error);
}

int
fw_link_capture_open_end(struct fw_link_capture **capture, const char *path, unsigned int side,
			 fw_time origin, struct fw_error *error)
{
	const int descriptor = fw_open_shared_output(path, side, error);

	*capture = start(descriptor, path, origin, error);
	return *capture != NULL || descriptor == FW_WRITTEN_BY_PEER ? 0 : -1;
}

int
fw_link_capture_watch(struct fw_link_capture *capture, struct fw_error *error)
{
	return capture != NULL ? fw_writer_watch(file_of(capture)->writer->file, error) : 0;
}

int
fw_link_capture_close(struct fw_link_capture *capture, struct fw_error *error)
{
	int result;

	if (capture == NULL)
		return 0;
	result = fw_capture_writer_close(file_of(capture)->writer, error);
	free(file_of(capture));
	return result;
}
