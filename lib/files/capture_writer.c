/* SPDX-License-Identifier: Apache-2.0 */
#include "files/capture_writer.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "files/capture_format.h"
#include "files/output_file.h"

struct fw_capture_writer {
	struct fw_output *output;
	bool pcapng;
	fw_time tick; /* of pcap */
};

static const struct fw_interface ethernet = {
	.link_type = FW_LINK_TYPE_ETHERNET,
	.snap_length = FW_MAX_PACKET,
	.resolution = FW_NANOSECONDS,
};

void
fw_capture_needs_add(struct fw_capture_needs *needs, const struct fw_packet *packet)
{
	const struct fw_interface *interface = packet->interface;
	struct fw_interface *classic = &needs->classic;
	uint32_t snap_length = interface->snap_length == 0 ? FW_MAX_PACKET : interface->snap_length;

	if (!needs->has_packets)
		*classic = (struct fw_interface){interface->link_type, 0, FW_MICROSECONDS, 0};
	needs->has_packets = true;
	needs->pcapng |= interface->link_type != classic->link_type ||
			 interface->resolution > FW_NANOSECONDS ||
			 fw_packet_time(packet) / FW_SECOND > UINT32_MAX;
	classic->snap_length = FW_MAX(classic->snap_length, FW_MAX(snap_length, packet->length));
	if (interface->resolution > FW_MICROSECONDS)
		classic->resolution = FW_NANOSECONDS;
}

static void
write_block(struct fw_output *output, uint32_t type, const void *fields, uint32_t fields_length,
	    const uint8_t *data, uint32_t length)
{
	const uint32_t padded = fw_pcapng_padded(length), padding = 0;
	const uint32_t start[] = {type, FW_PCAPNG_FRAMING + fields_length + padded};

	fw_output_write(output, start, sizeof(start));
	fw_output_write(output, fields, fields_length);
	fw_output_write(output, data, length);
	fw_output_write(output, &padding, padded - length);
	fw_output_write(output, &start[1], sizeof(start[1]));
}

static void
start_pcapng(struct fw_output *output, const struct fw_interface *interfaces, uint32_t count)
{
	/* Version 1.0, of unknown length. */
	const uint32_t section[] = {FW_PCAPNG_BYTE_ORDER, 1, UINT32_MAX, UINT32_MAX};

	write_block(output, FW_PCAPNG_SECTION, section, sizeof(section), NULL, 0);
	for (uint32_t index = 0; index < count; index++) {
		const struct fw_interface *interface = &interfaces[index];
		const uint32_t fields[] = {
			(uint16_t)interface->link_type,
			interface->snap_length,
			FW_PCAPNG_RESOLUTION | 1 << 16,
			interface->resolution,
			FW_PCAPNG_TIME_OFFSET | 8 << 16,
			interface->offset_seconds,
			(uint64_t)interface->offset_seconds >> 32,
			FW_PCAPNG_END,
		};

		write_block(output, FW_PCAPNG_INTERFACE, fields, sizeof(fields), NULL, 0);
	}
}

static void
start_pcap(struct fw_capture_writer *writer, const struct fw_interface *interface)
{
	const bool nanoseconds = interface->resolution > FW_MICROSECONDS;
	const struct fw_pcap_header header = {
		.magic = nanoseconds ? FW_PCAP_NANOSECONDS : FW_PCAP_MICROSECONDS,
		.major = 2,
		.minor = 4,
		.snap_length = interface->snap_length,
		.link_type = interface->link_type,
	};

	writer->tick = nanoseconds ? 1 : FW_US;
	fw_output_write(writer->output, &header, sizeof(header));
}

struct fw_capture_writer *
fw_capture_writer_open(const char *path, const struct fw_capture_needs *needs,
		       const struct fw_interface *interfaces, uint32_t interface_count,
		       struct fw_error *error)
{
	struct fw_output *output = fw_output_open(path, error);
	const char *extension = strrchr(path, '.');
	struct fw_capture_writer *writer;

	if (output == NULL)
		return NULL;
	writer = fw_calloc(1, sizeof(*writer));
	writer->output = output;
	writer->pcapng = needs->pcapng || (interface_count > 0 && extension != NULL &&
					   strcasecmp(extension, ".pcapng") == 0);
	if (writer->pcapng)
		start_pcapng(output, interfaces, interface_count);
	else if (needs->has_packets)
		start_pcap(writer, &needs->classic);
	else
		start_pcap(writer, interface_count > 0 ? interfaces : &ethernet);
	return writer;
}

struct fw_capture_writer *
fw_capture_writer_open_ethernet(const char *path, struct fw_error *error)
{
	return fw_capture_writer_open(path, &(struct fw_capture_needs){0}, &ethernet, 1, error);
}

void
fw_capture_writer_add_packet(struct fw_capture_writer *writer, const struct fw_packet *packet)
{
	if (writer->pcapng) {
		const uint32_t fields[] = {packet->interface_number, packet->ticks >> 32,
					   packet->ticks, packet->length, packet->wire_length};

		write_block(writer->output, FW_PCAPNG_PACKET, fields, sizeof(fields), packet->bytes,
			    packet->length);
	} else {
		const fw_time time = fw_packet_time(packet);
		const uint32_t fields[] = {time / FW_SECOND, time % FW_SECOND / writer->tick,
					   packet->length, packet->wire_length};

		fw_output_write(writer->output, fields, sizeof(fields));
		fw_output_write(writer->output, packet->bytes, packet->length);
	}
}

void
fw_capture_writer_add(struct fw_capture_writer *writer, fw_time since_1970, const uint8_t *bytes,
		      size_t length)
{
	const struct fw_packet packet = {
		.bytes = bytes,
		.length = length,
		.wire_length = length,
		.ticks = since_1970,
		.interface = &ethernet,
	};

	fw_capture_writer_add_packet(writer, &packet);
}

int
fw_capture_writer_check(const struct fw_capture_writer *writer, struct fw_error *error)
{
	return fw_output_check(writer->output, error);
}

int
fw_capture_writer_close(struct fw_capture_writer *writer, struct fw_error *error)
{
	int result = fw_output_close(writer->output, error);

	free(writer);
	return result;
}
