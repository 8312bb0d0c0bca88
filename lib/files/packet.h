/* SPDX-License-Identifier: Apache-2.0 */
/* Describes a record of a capture and the interface that it was taken on, for any thread. */
#pragma once

#include "base/common.h"

#define FW_MAX_PACKET 262144
#define FW_MAX_INTERFACES 65536

#define FW_LINK_TYPE_ETHERNET 1
/* As pcapng writes them: negative powers of ten, or of two if the top bit is set. */
#define FW_MICROSECONDS 6
#define FW_NANOSECONDS 9

struct fw_interface {
	uint32_t link_type; /* as in pcap, the upper half may give the length of a frame's checksum
			     */
	uint32_t snap_length;
	uint8_t resolution;
	int64_t offset_seconds; /* to be added to each time */
	uint8_t *options; /* as in pcapng, in this machine's byte order and with no end marker */
	uint32_t options_length;
};

struct fw_packet {
	const uint8_t *bytes;
	uint32_t length;      /* captured */
	uint32_t wire_length; /* as recorded, even if that is less */
	uint64_t ticks;	      /* of the interface's resolution */
	uint64_t number;      /* from 1 */
	uint32_t interface_number;
	const struct fw_interface *interface;
};

/* Nanoseconds since 1970, or FW_NEVER if they do not fit. */
fw_time fw_packet_time(const struct fw_packet *packet);

void fw_interfaces_free(struct fw_interface *interfaces, uint32_t count);
