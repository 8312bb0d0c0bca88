/* SPDX-License-Identifier: Apache-2.0 */
/*
 * FEC, as a step on whole frames between a link and its port. The rest of a link, its replay buffer
 * too, knows only plain flits. Parity comes on top of the link's rate, as on UALink's lanes, where
 * 212.5 Gb/s carry 200 of flits.
 */
#pragma once

#include "ualink/link/link.h"

/* The slow parts of the two below. */
void fw_link_encode(struct fw_link *link, struct fw_frame *plain, fw_time departs);
const uint8_t *fw_link_decode(struct fw_link *link, const uint8_t *words, unsigned int count);

/* Gives a frame of sealed flits to the port, with the caller's reference. */
FW_INLINE void
fw_link_emit(struct fw_link *link, struct fw_frame *frame, fw_time departs)
{
	if (fw_unlikely(link->flags & FW_CARRIER_CODED))
		fw_link_encode(link, frame, departs);
	else
		link->port->transmit(link->port, frame, departs);
}

/*
 * Up to FW_MAX_FRAME_FLITS of a received frame's flits, back to back, until the next call. One that
 * could not be corrected has a wrong CRC.
 */
FW_INLINE const uint8_t *
fw_link_flits(struct fw_link *link, const struct fw_carrier *carrier, unsigned int first,
	      unsigned int count)
{
	if (fw_unlikely(carrier->flags & FW_CARRIER_CODED))
		return fw_link_decode(link, carrier->flits + first * FW_CODED_FLIT, count);
	return carrier->flits + first * FW_FLIT;
}
