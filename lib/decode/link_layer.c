/* SPDX-License-Identifier: Apache-2.0 */
/* Looks behind Ethernet and Linux cooked headers, on any thread. */
#include <linux/if_ether.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include "decode/decoder.h"
#include "ualink/carrier/carrier.h"

#define LINK_TYPE_RAW 101 /* the one common type that libpcap numbers otherwise */
#define ETHERTYPE_AT (2 * FW_MAC_BYTES)

/* A cooked header is longer than Ethernet's, so its end can stand in for one. */
static const uint8_t *
find_after(const struct fw_packet *packet, size_t type_at)
{
	size_t skipped = type_at - ETHERTYPE_AT;

	if (packet->length < type_at)
		return NULL;
	return fw_carrier_find(packet->bytes + skipped, packet->length - skipped);
}

/* Here the type comes first, and any tag's second half after the header. */
static const uint8_t *
find_after_cooked_v2(const struct fw_packet *packet)
{
	uint16_t type;

	if (packet->length < SLL2_HDR_LEN)
		return NULL;
	type = packet->bytes[0] << 8 | packet->bytes[1];
	if (type == ETH_P_8021Q || type == ETH_P_8021AD)
		return find_after(packet, SLL2_HDR_LEN + 2);
	return type == FW_ETHERTYPE ? packet->bytes + SLL2_HDR_LEN : NULL;
}

const uint8_t *
fw_packet_carrier(const struct fw_packet *packet)
{
	switch ((uint16_t)packet->interface->link_type) {
	case DLT_EN10MB:
		return find_after(packet, ETHERTYPE_AT);
	case DLT_LINUX_SLL:
		return find_after(packet, offsetof(struct sll_header, sll_protocol));
	case DLT_LINUX_SLL2:
		return find_after_cooked_v2(packet);
	default:
		return NULL;
	}
}

const char *
fw_link_type_name(uint32_t link_type)
{
	uint16_t type = link_type;
	const char *name = pcap_datalink_val_to_description(type == LINK_TYPE_RAW ? DLT_RAW : type);

	return name != NULL ? name : "unknown";
}
