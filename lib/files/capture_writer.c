/* SPDX-License-Identifier: Apache-2.0 */
/* Lays out the headers and records of pcap and pcapng, on the caller's thread. */
#include "files/capture_writer.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "files/capture_format.h"
#include "files/paths.h"

#define PCAP_RECORD_HEADER 16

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
		*classic = (struct fw_interface){.link_type = interface->link_type,
						 .resolution = FW_MICROSECONDS};
	needs->has_packets = true;
	needs->pcapng |= interface->link_type != classic->link_type ||
			 interface->resolution > FW_NANOSECONDS ||
			 fw_packet_time(packet) / FW_SECOND > UINT32_MAX;
	classic->snap_length = FW_MAX(classic->snap_length, FW_MAX(snap_length, packet->length));
	if (interface->resolution > FW_MICROSECONDS)
		classic->resolution = FW_NANOSECONDS;
}

static void
add_block(struct fw_writer *file, uint32_t type, const void *fields, uint32_t fields_length,
	  const uint8_t *data, uint32_t length)
{
	const uint32_t padded = fw_pcapng_padded(length), padding = 0;
	const uint32_t start[] = {type, FW_PCAPNG_FRAMING + fields_length + padded};
	uint8_t *at = fw_writer_reserve(file, start[1]);

	if (at == NULL)
		return;
	at = mempcpy(at, start, sizeof(start));
	at = mempcpy(at, fields, fields_length);
	at = length > 0 ? mempcpy(at, data, length) : at;
	at = mempcpy(at, &padding, padded - length);
	memcpy(at, &start[1], sizeof(start[1]));
	fw_writer_commit(file);
}

/* An interface from a pcap file has no options, so they are made of what its header said. */
static void
add_interface(struct fw_writer *file, const struct fw_interface *interface)
{
	const uint32_t fields[] = {(uint16_t)interface->link_type, interface->snap_length};
	const uint32_t made[] = {
		FW_PCAPNG_RESOLUTION | 1 << 16,
		interface->resolution,
		FW_PCAPNG_FCS_LENGTH | 1 << 16,
		2 * (interface->link_type >> FW_PCAP_FCS_SHIFT),
	};
	uint32_t length = interface->link_type & FW_PCAP_HAS_FCS ? sizeof(made) : sizeof(made) / 2;
	uint8_t *options;

	length = interface->options != NULL ? interface->options_length : length;
	/* The end marker is a word of zeros. */
	options = fw_calloc(length + sizeof(uint32_t), 1);
	memcpy(options, interface->options != NULL ? interface->options : (const void *)made,
	       length);
	add_block(file, FW_PCAPNG_INTERFACE, fields, sizeof(fields), options,
		  length + sizeof(uint32_t));
	free(options);
}

static struct fw_capture_writer *
start_pcapng(struct fw_writer *file, const struct fw_interface *interfaces, uint32_t count)
{
	/* Version 1.0, of unknown length. */
	const uint32_t section[] = {FW_PCAPNG_BYTE_ORDER, 1, UINT32_MAX, UINT32_MAX};
	struct fw_capture_writer *writer = fw_calloc(1, sizeof(*writer));

	*writer = (struct fw_capture_writer){.file = file, .pcapng = true};
	add_block(file, FW_PCAPNG_SECTION, section, sizeof(section), NULL, 0);
	for (uint32_t index = 0; index < count; index++)
		add_interface(file, &interfaces[index]);
	return writer;
}

static struct fw_capture_writer *
start_pcap(struct fw_writer *file, const struct fw_interface *interface)
{
	const bool nanoseconds = interface->resolution > FW_MICROSECONDS;
	const struct fw_pcap_header header = {
		.magic = nanoseconds ? FW_PCAP_NANOSECONDS : FW_PCAP_MICROSECONDS,
		.major = 2,
		.minor = 4,
		.snap_length = interface->snap_length,
		.link_type = interface->link_type,
	};
	struct fw_capture_writer *writer = fw_calloc(1, sizeof(*writer));

	*writer = (struct fw_capture_writer){.file = file, .tick = nanoseconds ? 1 : FW_US};
	fw_writer_add(file, &header, sizeof(header));
	return writer;
}

struct fw_capture_writer *
fw_capture_writer_create(struct fw_writer *file)
{
	return file == NULL ? NULL : start_pcap(file, &ethernet);
}

struct fw_capture_writer *
fw_capture_writer_open_ethernet(const char *path, struct fw_error *error)
{
	return fw_capture_writer_create(fw_writer_open(path, 0, error));
}

struct fw_capture_writer *
fw_capture_writer_open(const char *path, const struct fw_capture_needs *needs,
		       const struct fw_interface *interfaces, uint32_t interface_count,
		       struct fw_error *error)
{
	struct fw_writer *file = fw_writer_open(path, 0, error);

	if (file == NULL || interface_count == 0)
		return fw_capture_writer_create(file);
	if (needs->pcapng || fw_has_extension(path, ".pcapng"))
		return start_pcapng(file, interfaces, interface_count);
	return start_pcap(file, needs->has_packets ? &needs->classic : interfaces);
}

/* The record's time is no earlier than `*latest`, which then becomes that time. */
static void
add_record(struct fw_capture_writer *writer, fw_time time, fw_time *latest, const uint8_t *bytes,
	   uint32_t length, uint32_t wire_length)
{
	uint8_t *at = fw_writer_reserve(writer->file, PCAP_RECORD_HEADER + length);

	if (at == NULL)
		return;
	*latest = time = FW_MAX(*latest, time);
	const uint32_t fields[] = {time / FW_SECOND, time % FW_SECOND / writer->tick, length,
				   wire_length};

	memcpy(mempcpy(at, fields, sizeof(fields)), bytes, length);
	fw_writer_commit(writer->file);
}

void
fw_capture_writer_add_packet(struct fw_capture_writer *writer, const struct fw_packet *packet)
{
	const uint32_t fields[] = {packet->interface_number, packet->ticks >> 32, packet->ticks,
				   packet->length, packet->wire_length};

	if (writer->pcapng)
		add_block(writer->file, FW_PCAPNG_PACKET, fields, sizeof(fields), packet->bytes,
			  packet->length);
	else
		add_record(writer, fw_packet_time(packet), &(fw_time){0}, packet->bytes,
			   packet->length, packet->wire_length);
}

void
fw_capture_writer_add(struct fw_capture_writer *writer, fw_time since_1970, const uint8_t *bytes,
		      size_t length)
{
	add_record(writer, since_1970, &(fw_time){0}, bytes, length, length);
}

void
fw_capture_writer_add_in_order(struct fw_capture_writer *writer, fw_time since_1970,
			       const uint8_t *bytes, size_t length)
{
	add_record(writer, since_1970, &writer->latest, bytes, length, length);
}

int
fw_capture_writer_close(struct fw_capture_writer *writer, struct fw_error *error)
{
	const int result = writer == NULL ? 0 : fw_writer_close(writer->file, error);

	free(writer);
	return result;
}
