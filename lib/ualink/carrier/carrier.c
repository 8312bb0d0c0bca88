/* SPDX-License-Identifier: Apache-2.0 */
/* Reads and writes a frame's Ethernet and carrier headers, on any thread. */
#include "ualink/carrier/carrier.h"

#include <arpa/inet.h>

#include "ualink/dl/crc.h"

#define ETHERTYPE_VLAN 0x8100
#define ETHERTYPE_SERVICE_VLAN 0x88a8
#define VLAN_TAG_BYTES 4

/* It is read and written in place, a field at a time: a copy of it would stall the CPU. */
struct __attribute__((packed, may_alias)) wire_header {
	uint8_t version, flags;
	uint16_t channel;
	uint8_t count, reserved;
	uint32_t session, peer_session, position;
};

_Static_assert(sizeof(struct wire_header) == FW_CARRIER_BYTES, "the header has no padding");

const uint8_t *
fw_carrier_find(const uint8_t *frame, size_t length)
{
	for (size_t at = 2 * FW_MAC_BYTES; at + 2 <= length; at += VLAN_TAG_BYTES) {
		uint16_t type = frame[at] << 8 | frame[at + 1];

		if (type == FW_ETHERTYPE)
			return frame + at + 2;
		if (type != ETHERTYPE_VLAN && type != ETHERTYPE_SERVICE_VLAN)
			break;
	}
	return NULL;
}

const char *
fw_carrier_parse(const uint8_t *body, size_t length, struct fw_carrier *carrier)
{
	/* Another process may change the frame, so each field is read once. */
	const volatile struct wire_header *header = (const void *)body;

	if (length < sizeof(*header))
		return "the frame ends inside its carrier header";
	*carrier = (struct fw_carrier){
		.flags = header->flags,
		.count = header->count,
		.channel = ntohs(header->channel),
		.session = ntohl(header->session),
		.peer_session = ntohl(header->peer_session),
		.position = ntohl(header->position),
		.flits = body + sizeof(*header),
	};
	if (header->version != FW_CARRIER_VERSION)
		return "unknown carrier version";
	if (carrier->count == 0)
		return "the frame has no flits";
	if (carrier->session == 0)
		return "the session is zero";
	if (length - sizeof(*header) <
	    (size_t)carrier->count * (carrier->flags & FW_CARRIER_CODED ? FW_CODED_FLIT : FW_FLIT))
		return "the frame is shorter than its count of flits";
	return NULL;
}

void
fw_carrier_write(uint8_t *frame, const uint8_t *destination, const uint8_t *source,
		 const struct fw_carrier *carrier)
{
	const uint16_t type = htons(FW_ETHERTYPE);
	volatile struct wire_header *header = (void *)(frame + FW_FRAME_HEADERS - sizeof(*header));

	memcpy(frame, destination, FW_MAC_BYTES);
	memcpy(frame + FW_MAC_BYTES, source, FW_MAC_BYTES);
	memcpy(frame + 2 * FW_MAC_BYTES, &type, sizeof(type));
	header->version = FW_CARRIER_VERSION;
	header->flags = carrier->flags;
	header->channel = htons(carrier->channel);
	header->count = carrier->count;
	header->reserved = 0;
	header->session = htonl(carrier->session);
	header->peer_session = htonl(carrier->peer_session);
	header->position = htonl(carrier->position);
}

/* A lossless port adds no VLAN tags. */
#define FLAGS_AT (FW_FRAME_HEADERS - FW_CARRIER_BYTES + offsetof(struct wire_header, flags))

bool
fw_carrier_lacks_crcs(const uint8_t *frame, size_t length)
{
	return length >= FW_FRAME_HEADERS && (frame[FLAGS_AT] & FW_CARRIER_NO_CRCS);
}

void
fw_carrier_add_crcs(uint8_t *frame, size_t length)
{
	frame[FLAGS_AT] &= ~FW_CARRIER_NO_CRCS;
	fw_flits_seal(frame + FW_FRAME_HEADERS, (length - FW_FRAME_HEADERS) / FW_FLIT);
}

unsigned int
fw_flits_per_frame(uint32_t mtu)
{
	return FW_MIN((mtu - FW_CARRIER_BYTES) / FW_FLIT, FW_MAX_FRAME_FLITS);
}

unsigned int
fw_coded_flits_per_frame(uint32_t mtu)
{
	return FW_MIN((mtu - FW_CARRIER_BYTES) / FW_CODED_FLIT,
		      (FW_FRAME_LARGE - FW_FRAME_HEADERS) / FW_CODED_FLIT);
}
