/* SPDX-License-Identifier: Apache-2.0 */
/* Carries flits in Ethernet frames, on any thread. UALink itself has serial lanes instead. */
#pragma once

#include "base/frame.h"
#include "ualink/dl/flit.h"

#define FW_ETHERTYPE 0x88b5
#define FW_CARRIER_BYTES 18
#define FW_CARRIER_VERSION 1
#define FW_CODED_FLIT 680
#define FW_MAX_FRAME_FLITS 14

enum fw_carrier_flag {
	FW_CARRIER_ROWS_BY_SOURCE = 1 << 0,
	FW_CARRIER_SECURE = 1 << 1,
	FW_CARRIER_CLEAN_START = 1 << 2,
	FW_CARRIER_CODED = 1 << 3,
	FW_CARRIER_ADMIN_DOWN = 1 << 4,
	FW_CARRIER_NO_CRCS = 1 << 7, /* only in memory: see fw_port.is_lossless */
};

/* These may change within a session. */
#define FW_CARRIER_FLAGS_OF_FRAME (FW_CARRIER_CLEAN_START | FW_CARRIER_NO_CRCS)

struct fw_carrier {
	uint8_t flags;
	uint8_t count;
	uint16_t channel;
	uint32_t session, peer_session;
	uint32_t position;
	const uint8_t *flits; /* set by parsing: within the parsed bytes */
};

/* What follows the Ethernet header and any VLAN tags; NULL if the frame is of another protocol. */
const uint8_t *fw_carrier_find(const uint8_t *frame, size_t length);

/* Reads a carrier header and checks that its flits are there. Returns NULL, or what is wrong. */
const char *fw_carrier_parse(const uint8_t *body, size_t length, struct fw_carrier *carrier);

/* Writes the first FW_FRAME_HEADERS bytes of a frame. */
void fw_carrier_write(uint8_t *frame, const uint8_t *destination, const uint8_t *source,
		      const struct fw_carrier *carrier);

/* The code that reads a frame prefetches so many flits ahead. */
#define FW_FLITS_AHEAD 3

/* Fetches the headers and those first flits. */
static inline void
fw_carrier_prefetch(const uint8_t *frame, size_t length)
{
	length = FW_MIN(length, FW_FRAME_HEADERS + FW_FLITS_AHEAD * FW_FLIT);
	for (size_t at = 0; at < length; at += FW_CACHE_LINE)
		__builtin_prefetch(frame + at);
}

/* Whether a frame from a lossless port has left its CRCs out. */
bool fw_carrier_lacks_crcs(const uint8_t *frame, size_t length);

/* Makes such a frame the one that a wire would have carried. */
void fw_carrier_add_crcs(uint8_t *frame, size_t length);

unsigned int fw_flits_per_frame(uint32_t mtu);
unsigned int fw_coded_flits_per_frame(uint32_t mtu);
