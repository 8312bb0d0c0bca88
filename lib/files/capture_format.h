/* SPDX-License-Identifier: Apache-2.0 */
/* Defines the layouts of pcap and pcapng for the reader and the writer, on any thread. */
#pragma once

#include <stdint.h>

#define FW_PCAP_MICROSECONDS 0xa1b2c3d4
#define FW_PCAP_NANOSECONDS 0xa1b23c4d
#define FW_PCAP_MODIFIED 0xa1b2cd34 /* with longer record headers */

/* In the upper half of a link type: a flag, and the checksum's length in 16-bit words. */
#define FW_PCAP_HAS_FCS 0x04000000
#define FW_PCAP_FCS_SHIFT 28

struct fw_pcap_header {
	uint32_t magic;
	uint16_t major, minor;
	uint32_t unused[2];
	uint32_t snap_length, link_type;
};

/* A block is its type, its length, a body padded to whole words, and its length again. */
enum fw_pcapng_block {
	FW_PCAPNG_INTERFACE = 1,
	FW_PCAPNG_OLD_PACKET = 2,
	FW_PCAPNG_SIMPLE_PACKET = 3,
	FW_PCAPNG_PACKET = 6,
	FW_PCAPNG_SECTION = 0x0a0d0d0a,
};

#define FW_PCAPNG_BYTE_ORDER 0x1a2b3c4d
#define FW_PCAPNG_FRAMING 12

/* Of an interface. */
enum fw_pcapng_option {
	FW_PCAPNG_END = 0,
	FW_PCAPNG_RESOLUTION = 9,
	FW_PCAPNG_FCS_LENGTH = 13,
	FW_PCAPNG_TIME_OFFSET = 14,
};

static inline uint32_t
fw_pcapng_padded(uint32_t length)
{
	return (length + 3) & ~3U;
}
