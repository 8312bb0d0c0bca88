/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Reads captures on the caller's thread. libpcap reads pcap. It would refuse a pcapng whose
 * interfaces differ in link type or snap length, so that format is read here.
 */
#include "files/capture_reader.h"

#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/bytes.h"
#include "files/capture_format.h"

#define RECORD_HEADER 16
#define MODIFIED_RECORD_HEADER 24

/* Of pcapng. */
#define INTERFACE_FIELDS 8
#define PACKET_FIELDS 20
#define OPTION_HEADER 4
#define MOST_INTERFACE_BYTES (64 << 20)

/* The other options of an interface that cannot just be copied. */
enum {
	SPEED = 8,
	TIME_ZONE = 10,
	SENDING_SPEED = 16,
	RECEIVING_SPEED = 17,
	CUSTOM_TEXT = 2988,
	CUSTOM_BYTES = 2989,
	CUSTOM_TEXT_NOT_TO_COPY = 19372,
	CUSTOM_BYTES_NOT_TO_COPY = 19373,
};

struct block {
	const uint8_t *body;
	uint32_t type, length; /* of the body */
	bool swapped;
};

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

static int
refuse_damaged(const struct fw_capture_reader *reader, const char *cause, struct fw_error *error)
{
	return fw_fail(error, "%s: record %" PRIu64 ", at offset %" PRIu64 ", is damaged: %s",
		       reader->input->name, reader->packets + 1, reader->record_at, cause);
}

static int
refuse_cut_off(const struct fw_capture_reader *reader, struct fw_error *error)
{
	fw_fail(error, "%s: record %" PRIu64 ", at offset %" PRIu64 ", is cut off",
		reader->input->name, reader->packets + 1, reader->record_at);
	if (reader->input->failure != NULL)
		fw_error_append(error, ": %s", reader->input->failure);
	return -1;
}

static ssize_t
feed_libpcap(void *input, char *to, size_t room)
{
	const uint8_t *bytes;
	size_t length = fw_input_peek(input, 1, &bytes);

	length = FW_MIN(length, room);
	memcpy(to, bytes, length);
	fw_input_skip(input, length);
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
	memcpy(reader->input->buffer + reader->input->head, &header, sizeof(header));
	file = fopencookie(reader->input, "r", (cookie_io_functions_t){.read = feed_libpcap});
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
		return refuse_cut_off(reader, error);
	if (result < 0)
		return refuse_damaged(reader, pcap_geterr(reader->classic), error);
	if (header->caplen > FW_MAX_PACKET)
		return refuse_damaged(reader, "it is longer than 262144 bytes", error);
	*packet = (struct fw_packet){
		.bytes = bytes,
		.length = header->caplen,
		.wire_length = header->len,
		.ticks = (uint32_t)header->ts.tv_sec * second + (uint32_t)header->ts.tv_usec,
	};
	reader->record_at += reader->record_header + header->caplen;
	return 1;
}

static uint64_t
number_at(const struct block *block, uint32_t at, unsigned int bytes)
{
	uint64_t value = 0;

	memcpy(&value, block->body + at, bytes);
	return block->swapped ? __builtin_bswap64(value) >> (64 - 8 * bytes) : value;
}

/* How many bytes at the start of an interface's option are one number. */
static unsigned int
number_length(uint32_t code)
{
	switch (code) {
	case SPEED:
	case FW_PCAPNG_TIME_OFFSET:
	case SENDING_SPEED:
	case RECEIVING_SPEED:
		return 8;
	case TIME_ZONE:
	case CUSTOM_TEXT:
	case CUSTOM_BYTES:
		return 4;
	default:
		return 0;
	}
}

/* `at` is where its value starts. */
static void
keep_option(struct fw_interface *interface, const struct block *block, uint32_t at, uint32_t code,
	    uint32_t length)
{
	const unsigned int bytes = number_length(code);
	uint8_t *value = interface->options + interface->options_length + OPTION_HEADER;
	uint64_t number = 0;

	if (code == CUSTOM_TEXT_NOT_TO_COPY || code == CUSTOM_BYTES_NOT_TO_COPY)
		return;
	fw_store32(value - OPTION_HEADER, code | length << 16);
	memcpy(value, block->body + at, length);
	if (bytes > 0 && length >= bytes) {
		number = number_at(block, at, bytes);
		memcpy(value, &number, bytes);
	}
	interface->options_length += OPTION_HEADER + fw_pcapng_padded(length);
	if (code == FW_PCAPNG_RESOLUTION && length == 1)
		interface->resolution = *value;
	if (code == FW_PCAPNG_TIME_OFFSET && length == 8)
		interface->offset_seconds = (int64_t)number;
	/* Some writers give it in bytes and some in bits. */
	if (code == FW_PCAPNG_FCS_LENGTH && length == 1 && *value > 0)
		interface->link_type |= FW_PCAP_HAS_FCS | (*value < 8 ? *value / 2U : *value / 16U)
								  << FW_PCAP_FCS_SHIFT;
}

static const char *
add_interface(struct fw_capture_reader *reader, const struct block *block)
{
	const uint32_t count = reader->interface_count;
	struct fw_interface *interface;

	if (block->length < INTERFACE_FIELDS)
		return "an interface block is too short";
	if (count == FW_MAX_INTERFACES)
		return "the file has more interfaces than the limit of 65536";
	reader->interface_bytes += block->length;
	if (reader->interface_bytes > MOST_INTERFACE_BYTES)
		return "the file's interface blocks are longer than the limit of 64 MiB";
	if ((count & (count - 1)) == 0)
		reader->interfaces =
			fw_realloc(reader->interfaces, 2 * count + 1, sizeof(*interface));
	interface = &reader->interfaces[reader->interface_count++];
	*interface = (struct fw_interface){
		.link_type = number_at(block, 0, 2),
		.snap_length = number_at(block, 4, 4),
		.resolution = FW_MICROSECONDS,
		.options = fw_calloc(block->length, 1),
	};
	for (uint32_t at = INTERFACE_FIELDS; at < block->length;) {
		uint32_t code = number_at(block, at, 2), length = number_at(block, at + 2, 2);

		at += OPTION_HEADER;
		if (code == FW_PCAPNG_END)
			break;
		if (length > block->length - at)
			return "an interface's option runs past its block";
		keep_option(interface, block, at, code, length);
		at += fw_pcapng_padded(length);
	}
	return NULL;
}

static const char *
take_packet(const struct fw_capture_reader *reader, const struct block *block,
	    struct fw_packet *packet)
{
	const bool simple = block->type == FW_PCAPNG_SIMPLE_PACKET;
	const uint32_t fields = simple ? 4 : PACKET_FIELDS;
	uint32_t interface = 0, snap_length;

	if (block->length < fields)
		return "a packet block is too short";
	if (!simple)
		interface = number_at(block, 0, block->type == FW_PCAPNG_PACKET ? 4 : 2);
	if (interface >= reader->interface_count - reader->section_start)
		return "its interface is not described";
	*packet = (struct fw_packet){
		.bytes = block->body + fields,
		.wire_length = number_at(block, fields - 4, 4),
		.interface_number = reader->section_start + interface,
	};
	snap_length = reader->interfaces[packet->interface_number].snap_length;
	if (simple) {
		packet->length =
			FW_MIN(packet->wire_length, snap_length ? snap_length : UINT32_MAX);
	} else {
		packet->ticks = number_at(block, 4, 4) << 32 | number_at(block, 8, 4);
		packet->length = number_at(block, 12, 4);
	}
	if (packet->length > block->length - fields)
		return "its packet runs past its block";
	return packet->length > FW_MAX_PACKET ? "it is longer than 262144 bytes" : NULL;
}

static bool
holds_packet(uint32_t type)
{
	return type == FW_PCAPNG_PACKET || type == FW_PCAPNG_SIMPLE_PACKET ||
	       type == FW_PCAPNG_OLD_PACKET;
}

/* Reads a block's type and length, and at a new section the byte order. */
static const char *
start_block(struct fw_capture_reader *reader, struct block *block)
{
	uint32_t length;

	if (fw_load32(block->body) == FW_PCAPNG_SECTION) {
		reader->swapped = fw_load32(block->body + 8) != FW_PCAPNG_BYTE_ORDER;
		reader->section_start = reader->interface_count;
	}
	block->swapped = reader->swapped;
	block->type = number_at(block, 0, 4);
	length = number_at(block, 4, 4);
	if (block->type == FW_PCAPNG_SECTION && number_at(block, 8, 4) != FW_PCAPNG_BYTE_ORDER)
		return "a section has no byte-order mark";
	if (length < FW_PCAPNG_FRAMING || length % 4 != 0)
		return "a block has an impossible length";
	block->length = length - FW_PCAPNG_FRAMING;
	return NULL;
}

/* Returns 1 with a block that matters, or as fw_capture_read() does. Others are never buffered. */
static int
next_block(struct fw_capture_reader *reader, struct block *block, struct fw_error *error)
{
	struct fw_input *input = reader->input;
	size_t length;

	for (;;) {
		const char *fault;

		reader->record_at = input->offset;
		length = fw_input_peek(input, FW_PCAPNG_FRAMING, &block->body);
		if (length < FW_PCAPNG_FRAMING)
			return length == 0 ? 0 : refuse_cut_off(reader, error);
		fault = start_block(reader, block);
		if (fault != NULL)
			return refuse_damaged(reader, fault, error);
		length = (size_t)block->length + FW_PCAPNG_FRAMING;
		if (block->type == FW_PCAPNG_INTERFACE || holds_packet(block->type))
			break;
		if (!fw_input_skip(input, length))
			return refuse_cut_off(reader, error);
	}
	if (length > FW_INPUT_BUFFER)
		return refuse_damaged(reader, "its block is longer than 1 MiB", error);
	if (fw_input_peek(input, length, &block->body) < length)
		return refuse_cut_off(reader, error);
	fw_input_skip(input, length);
	block->body += 8;
	if (number_at(block, block->length, 4) != length)
		return refuse_damaged(reader, "a block's two lengths differ", error);
	return 1;
}

static int
read_pcapng(struct fw_capture_reader *reader, struct fw_packet *packet, struct fw_error *error)
{
	struct block block = {0};

	do {
		int result = next_block(reader, &block, error);
		const char *fault;

		if (result <= 0)
			return result;
		fault = holds_packet(block.type) ? take_packet(reader, &block, packet)
						 : add_interface(reader, &block);
		if (fault != NULL)
			return refuse_damaged(reader, fault, error);
	} while (!holds_packet(block.type));
	return 1;
}

int
fw_capture_read(struct fw_capture_reader *reader, struct fw_packet *packet, struct fw_error *error)
{
	int result = reader->classic != NULL ? read_classic(reader, packet, error)
					     : read_pcapng(reader, packet, error);

	if (result == 0 && reader->input->failure != NULL)
		return refuse_cut_off(reader, error);
	if (result > 0) {
		packet->number = ++reader->packets;
		packet->interface = &reader->interfaces[packet->interface_number];
	}
	return result;
}
