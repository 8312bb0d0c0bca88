/* SPDX-License-Identifier: Apache-2.0 */
/* libpcap refuses a pcapng whose interfaces differ in link type or snap length. This does not. */
#include "base/alloc.h"
#include "base/bytes.h"
#include "files/capture_format.h"
#include "files/capture_reader.h"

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
			return length == 0 ? 0 : fw_capture_cut_off(reader, error);
		fault = start_block(reader, block);
		if (fault != NULL)
			return fw_capture_damaged(reader, fault, error);
		length = (size_t)block->length + FW_PCAPNG_FRAMING;
		if (block->type == FW_PCAPNG_INTERFACE || holds_packet(block->type))
			break;
		if (!fw_input_skip(input, length))
			return fw_capture_cut_off(reader, error);
	}
	if (length > FW_INPUT_BUFFER)
		return fw_capture_damaged(reader, "its block is longer than 1 MiB", error);
	if (fw_input_peek(input, length, &block->body) < length)
		return fw_capture_cut_off(reader, error);
	fw_input_skip(input, length);
	block->body += 8;
	if (number_at(block, block->length, 4) != length)
		return fw_capture_damaged(reader, "a block's two lengths differ", error);
	return 1;
}

int
fw_pcapng_read(struct fw_capture_reader *reader, struct fw_packet *packet, struct fw_error *error)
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
			return fw_capture_damaged(reader, fault, error);
	} while (!holds_packet(block.type));
	return 1;
}
