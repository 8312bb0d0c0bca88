/* SPDX-License-Identifier: Apache-2.0 */
/* Drains and folds: what each end wants of a link, and what follows from both. */
#include "ualink/dl/message.h"
#include "ualink/node.h"

/* Several time slices of a busy CPU. A slow or long link gets its frames and delays besides. */
#define DETECTION_TIME (32 * FW_MS)
#define DETECTION_FRAMES 24
#define DETECTION_DELAYS 20
#define LONGEST_SETTLING (20 * FW_MS)
/* News goes out, and the last transactions come in, each across three tiers up and down. */
#define HOPS_TO_SETTLE 12

bool
fw_link_peer_is_external(const struct fw_link *link)
{
	const struct fw_node *node = link->node;

	return node->pod->nodes[fw_pod_neighbour(node->pod, node->index, link->number)].kind ==
	       FW_NODE_EXTERNAL;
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
	/* A timeout allows for four frames. It stays long after a fold: slow ones are under way. */
	frame_time = link->flits_per_frame * (flit_time >> 16);
	link->patience =
		FW_MAX(link->patience,
		       link->config->timeout + 4 * (frame_time - (frame_time >> link->halvings)));
	link->liveness.detection_time =
		FW_MIN(link->patience, DETECTION_TIME + DETECTION_FRAMES * frame_time +
					       DETECTION_DELAYS * link->config->delay);
}

static void
note_activity(struct fw_link *link)
{
	link->activity = (struct fw_link_activity){link->node->now, link->replay.sent};
}

/* Makes the link what its two ends want, and returns whether that changes it. */
static bool
combine_statuses(struct fw_link *link)
{
	const struct fw_link_status *own = &link->status, *peer = &link->peer_status;
	const bool drained = own->drained || own->quarantined || peer->drained || peer->quarantined;
	const uint8_t halvings = FW_MAX(own->halvings, peer->halvings);

	if (drained == link->drained && halvings == link->halvings)
		return false;
	link->drained = drained;
	link->halvings = halvings;
	set_pace(link);
	note_activity(link);
	return true;
}

static void
apply_statuses(struct fw_link *link)
{
	if (combine_statuses(link) && link->node->ops->link_changed != NULL)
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
tell_status(struct fw_link *link)
{
	if (!fw_link_peer_is_external(link))
		fw_handshake_post(&link->handshake, FW_DL_LINK_STATUS | status_bits(link->status));
	fw_link_activate(link);
}

void
fw_link_send_echo(struct fw_link *link, uint32_t bit)
{
	fw_link_post(link, FW_DL_LINK_STATUS | status_bits(link->status) | bit);
}

static void
hear_echo(struct fw_link *link, uint32_t word)
{
	if (word & FW_LINK_ECHO_REQUEST)
		link->liveness.owes_echo = link->node->owes_echoes = true;
	if (word & FW_LINK_ECHO) {
		link->liveness.awaits_echo = false;
		link->liveness.echoed_at = link->node->now;
	}
}

static void
set_status(struct fw_link *link, struct fw_link_status status)
{
	if (status_bits(status) == status_bits(link->status))
		return;
	link->status = status;
	tell_status(link);
	apply_statuses(link);
}

void
fw_link_restart_status(struct fw_link *link)
{
	link->peer_status = (struct fw_link_status){0};
	link->activity.flits = 0;
	if (status_bits(link->status) != 0)
		tell_status(link);
	apply_statuses(link);
}

void
fw_link_quarantine(struct fw_link *link, bool quarantined)
{
	struct fw_link_status status = link->status;

	status.quarantined = quarantined;
	set_status(link, status);
}

void
fw_link_drain(struct fw_link *link, bool drained)
{
	struct fw_link_status status = link->status;

	status.drained = drained;
	set_status(link, status);
}

void
fw_link_fold(struct fw_link *link, unsigned int factor)
{
	struct fw_link_status status = link->status;

	status.halvings = FW_MIN(factor / 2, FW_MOST_HALVINGS);
	set_status(link, status);
}

void
fw_link_retune(struct fw_link *link)
{
	const fw_time now = link->node->now;

	link->patience = 0;
	set_pace(link);
	/* The peer has kept its silences by the old timeout. */
	link->clock.heard_at = link->clock.freed_at = now;
	fw_link_activate(link);
}

void
fw_link_hear(struct fw_link *link, uint32_t word)
{
	const unsigned int message_class = fw_get_bits(word, FW_DL_CLASS);

	if ((word & FW_DL_KIND_MASK) == FW_DL_NOTICE && link->handshake.takes_tl) {
		fw_link_report(link, FW_EVENT_NOTICE, fw_get_bits(word, FW_DL_NOTICE_VALUE), "%s",
			       "");
	} else if ((word & FW_DL_KIND_MASK) == FW_DL_LINK_STATUS &&
		   !fw_link_peer_is_external(link)) {
		link->peer_status = (struct fw_link_status){
			.drained = fw_get_bits(word, FW_DL_STATUS_DRAINED),
			.quarantined = fw_get_bits(word, FW_DL_STATUS_QUARANTINED),
			.halvings =
				FW_MIN(fw_get_bits(word, FW_DL_STATUS_HALVINGS), FW_MOST_HALVINGS),
		};
		hear_echo(link, word);
		apply_statuses(link);
	} else if (message_class >= FW_DL_FOLD_CLASS && message_class <= FW_DL_LINK_STATE_CLASS &&
		   link->node->ops->hear != NULL) {
		link->node->ops->hear(link->node, link, word);
	}
}

static bool
holds_transactions(const struct fw_link *link)
{
	return link->egress.active != 0 || link->encoder.ready_cost > 0 || link->encoder.holding ||
	       link->unsent_rest.tail > 0 || fw_ledger_owes(&link->ledger) ||
	       fw_ledger_in_use(&link->ledger) > 0;
}

/* What arrives holds a buffer, or is owed its credits, until this is next called. */
fw_time
fw_link_transmit_drained(struct fw_link *link)
{
	const uint64_t transactions = link->counters.transactions;
	const bool was_busy = holds_transactions(link);
	const fw_time due = fw_link_transmit(link);

	if (was_busy || link->counters.transactions != transactions)
		note_activity(link);
	return due;
}

bool
fw_link_is_quiet(const struct fw_link *link)
{
	return !link->up || (!holds_transactions(link) && link->handshake.outbox.count == 0 &&
			     fw_replay_outstanding(&link->replay) == 0 && !link->feedback.ack_due);
}

bool
fw_link_is_emptied(const struct fw_link *link, fw_time now)
{
	const fw_time settling = FW_MIN(link->patience, LONGEST_SETTLING) +
				 HOPS_TO_SETTLE * link->node->pod->longest_delay;

	return !link->up || (link->drained && !holds_transactions(link) &&
			     link->replay.acknowledged >= link->activity.flits &&
			     now >= link->activity.at + settling);
}
