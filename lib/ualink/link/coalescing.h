/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Lets what nobody is waiting for go with the next frame, as TCP delays its acknowledgements. It
 * runs on the link's worker.
 *
 * In memory, a frame of acknowledgements, credits and such responses costs both ends as much as one
 * of data, and may wake a process. So a link there that has no rate holds them for a moment, unless
 * its peer is running short of credits or of room for replay. A run of requests takes along as many
 * responses as ride with it, and any other transaction takes them all.
 */
#pragma once

#include "ualink/node.h"

#define FW_LONGEST_HOLD (200 * FW_US)
/* About half of the replay window. */
#define FW_MOST_FLITS_TO_ACKNOWLEDGE (9 * FW_MAX_FRAME_FLITS)
/* Of each kind. Whatever its credits, a sender has only so many tags. */
#define FW_MOST_CREDITS_TO_HOLD 512

static inline bool
fw_link_coalesces(const struct fw_link *link)
{
	return link->port->is_lossless && link->pacer.flit_time == 0;
}

static inline bool
fw_link_has_queued(const struct fw_link *link, enum fw_txn_kind kind)
{
	for (unsigned int left = link->egress.active; left != 0; left &= left - 1) {
		if (link->egress.classes[__builtin_ctz(left)].queues[kind].front.head != NULL)
			return true;
	}
	return link->encoder.ready[kind].head != NULL;
}

/* Whether all the payload that it has may wait. */
static inline bool
fw_link_may_hold(struct fw_link *link)
{
	if (!fw_link_coalesces(link) || !link->up || link->drained ||
	    link->handshake.outbox.count > 0 || link->unsent_rest.tail > 0 ||
	    link->encoder.holding || fw_link_has_queued(link, FW_REQUEST))
		return false;
	if (link->node->now >= link->feedback.held_until ||
	    fw_rx_credits_spent(&link->rx_credits) >
		    FW_MIN(link->rx_credits.capacity / 2, FW_MOST_CREDITS_TO_HOLD)) {
		link->egress.is_awaited = fw_link_has_queued(link, FW_RESPONSE);
		return false;
	}
	link->egress.is_awaited &= fw_link_has_queued(link, FW_RESPONSE);
	return !link->egress.is_awaited;
}
