/* SPDX-License-Identifier: Apache-2.0 */
/* Drains a link or lowers its rate, as either of its ends asks, on the link's worker. */
#include "ualink/dl/message.h"
#include "ualink/node.h"

/* Several time slices of a busy CPU. A slow or long link gets its frames and delays besides. */
#define DETECTION_TIME (32 * FW_MS)
#define DETECTION_FRAMES 24
#define DETECTION_DELAYS 20

void
fw_link_post(struct fw_link *link, uint32_t word)
{
	if (!link->up)
		return;
	fw_handshake_post(&link->handshake, word);
	fw_link_activate(link);
}

static void
set_pace(struct fw_link *link)
{
	uint64_t flit_time = 0, frame_time;

	if (link->config->rate != FW_UNLIMITED || link->halvings > 0)
		flit_time = FW_MAX((FW_FLIT * 8 * FW_SECOND << 16) /
					   fw_folded_rate(link->config, link->halvings),
				   1);
	link->pacer.flit_time = flit_time;
	/* With a rate bytes count for more than instructions, and a mixed control half saves some.
	 */
	link->encoder.favours_runs = flit_time == 0;
	link->egress.awaits_credits =
		link->peer_kind != FW_NODE_EXTERNAL &&
		fw_rx_credits_in_pool(link->config->credits) >= FW_LONGEST_RUN;
	/* A timeout allows for four frames. It stays long after a fold: slow ones are under way. */
	frame_time = link->flits_per_frame * (flit_time >> 16);
	link->timeout =
		FW_MAX(link->timeout,
		       link->config->timeout + 4 * (frame_time - (frame_time >> link->halvings)));
	link->liveness.detection_time =
		FW_MIN(link->timeout, DETECTION_TIME + DETECTION_FRAMES * frame_time +
					      DETECTION_DELAYS * link->config->delay);
}

/* Makes the link what its two ends want, and tells the node if that changes it. */
static void
apply_statuses(struct fw_link *link)
{
	const struct fw_link_status *own = &link->status, *peer = &link->peer_status;
	const bool drained = own->drained || own->quarantined || peer->drained || peer->quarantined;
	const uint8_t halvings = FW_MAX(own->halvings, peer->halvings);

	if (drained == link->drained && halvings == link->halvings)
		return;
	link->drained = drained;
	link->halvings = halvings;
	set_pace(link);
	link->activity = (struct fw_link_activity){link->node->now, link->replay.sent};
	if (link->node->ops->link_changed != NULL)
		link->node->ops->link_changed(link->node, link);
}

static uint32_t
status_bits(struct fw_link_status status)
{
	return fw_put_bits(status.drained, FW_DL_STATUS_DRAINED) |
	       fw_put_bits(status.quarantined, FW_DL_STATUS_QUARANTINED) |
	       fw_put_bits(status.halvings, FW_DL_STATUS_HALVINGS);
}

/* If the link is not up, this goes ahead of the credits that bring it up. */
static void
send_status(struct fw_link *link)
{
	if (link->peer_kind != FW_NODE_EXTERNAL)
		fw_handshake_post(&link->handshake, FW_DL_LINK_STATUS | status_bits(link->status));
	fw_link_activate(link);
}

void
fw_link_send_echo(struct fw_link *link, uint32_t bit)
{
	fw_link_post(link, FW_DL_LINK_STATUS | status_bits(link->status) | bit);
}

void
fw_link_restart_status(struct fw_link *link)
{
	link->peer_status = (struct fw_link_status){0};
	link->activity.flits = 0;
	if (status_bits(link->status) != 0)
		send_status(link);
	apply_statuses(link);
}

/* Sets one member of `link->status`. */
static void
set_status(struct fw_link *link, uint8_t *member, uint8_t value)
{
	if (*member == value)
		return;
	*member = value;
	send_status(link);
	apply_statuses(link);
}

void
fw_link_quarantine(struct fw_link *link, bool quarantined)
{
	set_status(link, &link->status.quarantined, quarantined);
}

void
fw_link_drain(struct fw_link *link, bool drained)
{
	set_status(link, &link->status.drained, drained);
}

void
fw_link_fold(struct fw_link *link, unsigned int factor)
{
	set_status(link, &link->status.halvings, FW_MIN(factor / 2, FW_MOST_HALVINGS));
}

void
fw_link_retune(struct fw_link *link)
{
	const fw_time now = link->node->now;

	link->timeout = 0;
	set_pace(link);
	fw_egress_init(&link->egress, link->egress.schedule, link->node->pod->lifetime,
		       link->config->rate, &link->node->pool);
	/* The peer has kept its silences by the old timeout. */
	link->clock.heard_at = link->clock.freed_at = now;
	fw_link_activate(link);
}

void
fw_link_take_status(struct fw_link *link, uint32_t word)
{
	link->peer_status = (struct fw_link_status){
		.drained = fw_get_bits(word, FW_DL_STATUS_DRAINED),
		.quarantined = fw_get_bits(word, FW_DL_STATUS_QUARANTINED),
		.halvings = FW_MIN(fw_get_bits(word, FW_DL_STATUS_HALVINGS), FW_MOST_HALVINGS),
	};
	if (word & FW_LINK_ECHO_REQUEST)
		link->liveness.owes_echo = link->node->owes_echoes = true;
	if (word & FW_LINK_ECHO) {
		link->liveness.awaits_echo = false;
		link->liveness.echoed_at = link->node->now;
	}
	apply_statuses(link);
}
