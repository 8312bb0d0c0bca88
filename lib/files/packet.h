/* SPDX-License-Identifier: Apache-2.0 */
/* A record of a capture, and the interface that it was taken on. */
#pragma once

#include "base/common.h"

#define FW_MAX_PACKET 262144
#define FW_MAX_INTERFACES 65536

#define FW_LINK_TYPE_ETHERNET 1
/* As pcapng writes them: negative powers of ten, or of two if the top bit is set. */
#define FW_MICROSECONDS 6
#define FW_NANOSECONDS 9

struct fw_interface {
	uint32_t link_type; /* in pcap, the upper half may give the length of a frame's checksum */
	uint32_t snap_length;
	uint8_t resolution;
	int64_t offset_seconds; /* to be added to each time */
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

/* Where its carrier header starts; NULL if it is of another protocol. */
const uint8_t *fw_packet_carrier(const struct fw_packet *packet);

/* "Ethernet", "Raw IP" and so on. */
const char *fw_link_type_name(uint32_t link_type);
