/* SPDX-License-Identifier: Apache-2.0 */
#include "files/capture_reader.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "files/capture_format.h"

#define RECORD_HEADER 16
#define MODIFIED_RECORD_HEADER 24

static bool
is_pcap_magic(uint32_t magic)
{
	return magic == FW_PCAP_MICROSECONDS || magic == FW_PCAP_NANOSECONDS ||
	       magic == FW_PCAP_MODIFIED;
}

bool
fw_is_capture(struct fw_input *input)
{
	const uint8_t *bytes;
	size_t length = fw_input_peek(input, FW_PCAPNG_FRAMING, &bytes);
	uint32_t magic;

	if (length < sizeof(magic))
		return false;
	magic = fw_load32(bytes);
	/* Those four bytes are also blank lines of text. */
	if (magic == FW_PCAPNG_SECTION && length >= FW_PCAPNG_FRAMING) {
		magic = fw_load32(bytes + 8);
		return magic == FW_PCAPNG_BYTE_ORDER ||
		       __builtin_bswap32(magic) == FW_PCAPNG_BYTE_ORDER;
	}
	return is_pcap_magic(magic) || is_pcap_magic(__builtin_bswap32(magic));
}

int
fw_capture_damaged(const struct fw_capture_reader *reader, const char *cause,
		   struct fw_error *error)
{
	return fw_fail(error, "%s: record %" PRIu64 ", at offset %" PRIu64 ", is damaged: %s",
		       reader->input->name, reader->packets + 1, reader->record_at, cause);
}

int
fw_capture_cut_off(const struct fw_capture_reader *reader, struct fw_error *error)
{
	fw_fail(error, "%s: record %" PRIu64 ", at offset %" PRIu64 ", is cut off",
		reader->input->name, reader->packets + 1, reader->record_at);
	if (reader->input->failure != NULL)
		fw_error_append(error, ": %s", reader->input->failure);
	return -1;
}

static ssize_t
feed_libpcap(void *cookie, char *to, size_t room)
{
	struct fw_capture_reader *reader = cookie;
	const uint8_t *bytes = reader->header + sizeof(reader->header) - reader->header_left;
	size_t length = FW_MIN(reader->header_left, room);

	reader->header_left -= length;
	if (length == 0) {
		length = fw_input_peek(reader->input, 1, &bytes);
		length = FW_MIN(length, room);
		fw_input_skip(reader->input, length);
	}
	memcpy(to, bytes, length);
	return (ssize_t)length;
}

static uint32_t
in_order(const struct fw_capture_reader *reader, uint32_t word)
{
	return reader->swapped ? __builtin_bswap32(word) : word;
}

static int
open_classic(struct fw_capture_reader *reader, struct fw_error *error)
{
	char cause[PCAP_ERRBUF_SIZE];
	struct fw_pcap_header header;
	const uint8_t *bytes;
	bool nanoseconds;
	FILE *file;

	if (fw_input_peek(reader->input, sizeof(header), &bytes) < sizeof(header))
		return fw_fail(error, "the file ends inside its pcap header");
	memcpy(&header, bytes, sizeof(header));
	fw_input_skip(reader->input, sizeof(header));
	reader->swapped = !is_pcap_magic(header.magic);
	nanoseconds = in_order(reader, header.magic) == FW_PCAP_NANOSECONDS;
	reader->record_at = sizeof(header);
	reader->record_header = in_order(reader, header.magic) == FW_PCAP_MODIFIED
					? MODIFIED_RECORD_HEADER
					: RECORD_HEADER;
	reader->interfaces = fw_calloc(1, sizeof(*reader->interfaces));
	reader->interfaces[reader->interface_count++] = (struct fw_interface){
		.link_type = in_order(reader, header.link_type),
		.snap_length = in_order(reader, header.snap_length),
		.resolution = nanoseconds ? FW_NANOSECONDS : FW_MICROSECONDS,
	};

	/* libpcap would cut records down to the snap length, which some writers understate. */
	header.snap_length = in_order(reader, FW_MAX_PACKET);
	memcpy(reader->header, &header, sizeof(header));
	reader->header_left = sizeof(header);
	file = fopencookie(reader, "r", (cookie_io_functions_t){.read = feed_libpcap});
	if (file == NULL)
		return fw_fail(error, "no memory to read it");
	reader->classic = pcap_fopen_offline_with_tstamp_precision(
		file, nanoseconds ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO,
		cause);
	if (reader->classic != NULL)
		return 0;
	fclose(file);
	return fw_fail(error, "%s", cause);
}

static int
open_either(struct fw_capture_reader *reader, struct fw_error *error)
{
	const uint8_t *bytes;

	if (fw_input_peek(reader->input, 1, &bytes) == 0)
		return fw_fail(error, "%s",
			       reader->input->failure != NULL ? reader->input->failure
							      : "the file is empty");
	if (!fw_is_capture(reader->input))
		return fw_fail(error, "not a capture: it starts as neither pcap nor pcapng does");
	fw_input_peek(reader->input, sizeof(uint32_t), &bytes);
	return fw_load32(bytes) == FW_PCAPNG_SECTION ? 0 : open_classic(reader, error);
}

struct fw_capture_reader *
fw_capture_reader_open(struct fw_input *input, struct fw_error *error)
{
	struct fw_capture_reader *reader = fw_calloc(1, sizeof(*reader));

	reader->input = input;
	if (open_either(reader, error) == 0)
		return reader;
	fw_fail_within(error, "%s", input->name);
	fw_capture_reader_close(reader);
	return NULL;
}

void
fw_capture_reader_close(struct fw_capture_reader *reader)
{
	if (reader == NULL)
		return;
	if (reader->classic != NULL)
		pcap_close(reader->classic);
	fw_interfaces_free(reader->interfaces, reader->interface_count);
	free(reader);
}

static int
read_classic(struct fw_capture_reader *reader, struct fw_packet *packet, struct fw_error *error)
{
	const uint64_t second =
		reader->interfaces->resolution == FW_NANOSECONDS ? FW_SECOND : FW_MS;
	struct pcap_pkthdr *header;
	const u_char *bytes;
	int result = pcap_next_ex(reader->classic, &header, &bytes);

	if (result == PCAP_ERROR_BREAK)
		return 0;
	if (result < 0 && feof(pcap_file(reader->classic)))
		return fw_capture_cut_off(reader, error);
	if (result < 0)
		return fw_capture_damaged(reader, pcap_geterr(reader->classic), error);
	if (header->caplen > FW_MAX_PACKET)
		return fw_capture_damaged(reader, "it is longer than 262144 bytes", error);
	*packet = (struct fw_packet){
		.bytes = bytes,
		.length = header->caplen,
		.wire_length = header->len,
		.ticks = (uint32_t)header->ts.tv_sec * second + (uint32_t)header->ts.tv_usec,
	};
	reader->record_at += reader->record_header + header->caplen;
	return 1;
}

int
fw_capture_read(struct fw_capture_reader *reader, struct fw_packet *packet, struct fw_error *error)
{
	int result = reader->classic != NULL ? read_classic(reader, packet, error)
					     : fw_pcapng_read(reader, packet, error);

	if (result == 0 && reader->input->failure != NULL)
		return fw_capture_cut_off(reader, error);
	if (result > 0) {
		packet->number = ++reader->packets;
		packet->interface = &reader->interfaces[packet->interface_number];
	}
	return result;
}
