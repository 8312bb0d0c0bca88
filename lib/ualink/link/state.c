/* SPDX-License-Identifier: Apache-2.0 */
/* Brings a link up and down, and tells its node what it accepts, on the link's worker. */
#include <stdarg.h>
#include <stdio.h>

#include "ualink/node.h"

void
fw_link_report(struct fw_link *link, enum fw_event_kind kind, uint32_t value, const char *format,
	       ...)
{
	struct fw_node *node = link->node;
	struct fw_event event = {
		.at = node->now,
		.kind = kind,
		.node = node->index,
		.link = link->config - node->pod->links,
		.value = value,
	};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(event.cause, sizeof(event.cause), format, arguments);
	va_end(arguments);
	node->events->emit(node->events, &event);
}

/* The queues whose largest transaction it has credits for. */
static uint8_t
covered_queues(const struct fw_link *link)
{
	uint8_t covered = 0;

	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
			if (fw_tx_credits_covers(&link->tx_credits, kind, FW_POOL, FW_MAX_BEATS) ||
			    fw_tx_credits_covers(&link->tx_credits, kind, vc, FW_MAX_BEATS))
				covered |= fw_queue_bit(kind, vc);
		}
	}
	return covered;
}

static uint8_t
accepting_queues(const struct fw_link *link)
{
	uint8_t accepting = 0;

	for (unsigned int kind = 0; kind < FW_TXN_KINDS && !link->liveness.silent; kind++) {
		/* A channel that still has credits may share its queue with one that has none. */
		if (link->liveness.stalled &&
		    fw_egress_blocked(&link->egress, &link->tx_credits, kind) != NULL)
			continue;
		for (unsigned int vc = 0; vc < FW_CHANNELS && (link->usable >> kind & 1); vc++)
			accepting |= fw_queue_bit(kind, vc);
	}
	return link->liveness.stalled ? accepting & covered_queues(link) : accepting;
}

/* What stays keeps its order and its age. */
static void
take_unwanted(struct fw_link *link, struct fw_txn_list *taken)
{
	struct fw_txn_list queued = {0};

	if (link->liveness.silent)
		fw_tl_encoder_take_back(&link->encoder, &link->tx_credits, &queued);
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++)
		fw_egress_drain(&link->egress, kind, &queued);
	FW_TXN_FOREACH(txn, &queued) {
		const uint8_t kind = txn->header.kind;

		if (fw_link_may_queue(link, txn)) {
			fw_egress_push(&link->egress, txn, txn->queued_at);
			continue;
		}
		if (link->liveness.stalled && !link->liveness.silent &&
		    (link->usable >> kind & 1)) {
			link->liveness.starved |= 1 << kind;
			link->isolated_vc[kind] = txn->header.vc;
		}
		fw_txn_append(taken, txn);
	}
}

void
fw_link_set_service(struct fw_link *link, uint8_t usable, struct fw_txn_list unsent)
{
	const uint8_t was_usable = link->usable, was_accepting = link->accepting;
	const bool was_suspect = link->suspect;
	struct fw_node *node = link->node;

	link->usable = usable;
	link->suspect = link->liveness.silent || link->liveness.stalled;
	link->accepting = accepting_queues(link);
	link->counters.suspicions += link->up && link->suspect && !was_suspect;
	if (!link->liveness.stalled)
		link->liveness.starved = 0;
	if ((usable != was_usable || link->accepting != was_accepting ||
	     link->suspect != was_suspect || link->up != link->reported_up) &&
	    node->ops->link_changed != NULL)
		node->ops->link_changed(node, link);
	link->reported_up = link->up;
	if (!link->up || (was_usable & ~usable) != 0 || (was_accepting & ~link->accepting) != 0)
		take_unwanted(link, &unsent);
	if (unsent.head != NULL)
		node->ops->reject(node, &unsent, false);
}

void
fw_link_count_credits(struct fw_link *link)
{
	struct fw_link_credit_stall *credit_stall = &link->credit_stall;
	/* A stuck peer may keep its buffers from before this session, and so never grant them. */
	const bool lacks_some = covered_queues(link) != UINT8_MAX;
	uint64_t held = 0;

	for (unsigned int credit_pool = 0; credit_pool < FW_CREDIT_POOLS; credit_pool++)
		held += link->tx_credits.counts.of[FW_REQUEST_COMMANDS][credit_pool] +
			link->tx_credits.counts.of[FW_RESPONSE_COMMANDS][credit_pool];
	if ((held >= credit_stall->most_held && !lacks_some) ||
	    held + link->counters.transactions > credit_stall->most_granted) {
		credit_stall->since = FW_NEVER;
		credit_stall->isolated = false;
	}
	credit_stall->most_held = FW_MAX(credit_stall->most_held, held);
	credit_stall->most_granted =
		FW_MAX(credit_stall->most_granted, held + link->counters.transactions);
	if (held < credit_stall->most_held || lacks_some)
		credit_stall->since = FW_MIN(credit_stall->since, link->node->now);
}

void
fw_link_update(struct fw_link *link)
{
	bool up = link->state == FW_LINK_UP && link->handshake.may_send_tl &&
		  link->tx_credits.complete && link->encoder.announced;
	uint8_t usable = up ? link->usable : 0;

	if (up != link->up) {
		link->up = up;
		link->liveness.silent = link->liveness.stalled = false;
		usable = up ? FW_ALL_KINDS : 0;
		fw_link_report(link, up ? FW_EVENT_LINK_UP : FW_EVENT_LINK_DOWN, 0, "%s",
			       up ? "" : "the TL channel went offline");
	}
	if (up)
		fw_link_count_credits(link);
	for (unsigned int kind = 0; up && !link->credit_stall.isolated && kind < FW_TXN_KINDS;
	     kind++) {
		const struct fw_txn_header largest = {
			.kind = kind,
			.vc = link->isolated_vc[kind],
			.beats = FW_MAX_BEATS,
		};

		if (!(usable >> kind & 1) &&
		    fw_tx_credits_choose(&link->tx_credits, &largest) >= 0) {
			usable |= 1 << kind;
			fw_link_report(link, FW_EVENT_RESUMED, 0, "%s credits came",
				       fw_txn_kind_name(kind));
		}
	}
	fw_link_set_service(link, usable, (struct fw_txn_list){0});
}

/* Until a round trip has been timed: the wire both ways, and a frame ahead of ours each way. */
static fw_time
first_round_trip(const struct fw_link *link)
{
	return 2 * link->config->delay + (2 * link->flits_per_frame * link->pacer.flit_time >> 16) +
	       link->config->timeout / 65536;
}

static void
start_session(struct fw_link *link, uint32_t echo)
{
	struct fw_node *node = link->node;
	struct fw_txn_list unsent = {0}, partial = {0};

	fw_session_restart(&link->session, fw_random_next(&node->random), echo);
	link->state = link->state == FW_LINK_FAULT ? FW_LINK_FAULT : FW_LINK_IDLE;
	link->nops_sent = link->good_in_a_row = 0;
	link->answers_queued = 0;
	link->clean_start_at = 0;
	link->sequence = FW_SEQUENCE_START;
	link->feedback = (struct fw_link_feedback){.ack_due = true, .held_until = FW_NEVER};
	link->clock = (struct fw_link_clock){.round_trip = first_round_trip(link)};
	link->tx_credits = (struct fw_tx_credits){0};
	link->credit_stall = (struct fw_link_credit_stall){.since = FW_NEVER};
	link->liveness.tick_at = FW_NEVER;
	link->liveness.awaits_echo = link->liveness.owes_echo = false;
	fw_handshake_restart(&link->handshake);
	link->counters.abandoned_flits += fw_replay_outstanding(&link->replay);
	fw_replay_clear(&link->replay);
	fw_tl_rest_clear(&link->received_rest);
	fw_tl_rest_clear(&link->unsent_rest);
	fw_tl_encoder_restart(&link->encoder, &unsent);
	fw_tl_parser_restart(&link->parser, &partial);
	fw_rx_credits_restart(&link->rx_credits);
	FW_TXN_FOREACH(txn, &partial)
		fw_node_release(node, txn);
	fw_link_set_service(link, 0, unsent);
	fw_link_restart_status(link);
	fw_link_activate(link);
}

void
fw_link_restart(struct fw_link *link, uint32_t echo, const char *cause)
{
	const bool was_up = link->up, was_suspect = link->suspect;
	/* An accelerator's memory ends with its process, but a switch is worth waiting for. */
	const bool is_gone =
		link->peer_is_down || (link->peer_is_leaving && link->peer_kind != FW_NODE_SWITCH);
	/* Nothing could recover what is lost on the way to an external node. */
	const bool is_silent = (was_up || was_suspect) && link->state != FW_LINK_FAULT &&
			       !is_gone && link->peer_kind != FW_NODE_EXTERNAL;

	link->up = false;
	link->liveness.silent = is_silent;
	link->liveness.stalled = false;
	if (was_up) {
		link->counters.restarts++;
		fw_link_report(link, FW_EVENT_LINK_DOWN, is_silent, "%s", cause);
	} else if (was_suspect && !is_silent) {
		fw_link_report(link, FW_EVENT_LINK_DEAD, 0, "%s", cause);
	}
	start_session(link, echo);
}

void
fw_link_signal(struct fw_link *link, bool present)
{
	if (present == (link->state != FW_LINK_FAULT))
		return;
	link->state = present ? FW_LINK_IDLE : FW_LINK_FAULT;
	fw_link_restart(link, 0, "the port lost its signal");
}

void
fw_link_announce_down(struct fw_link *link, bool announces)
{
	if (announces == !!(link->flags & FW_CARRIER_ADMIN_DOWN) ||
	    link->peer_kind == FW_NODE_EXTERNAL)
		return;
	link->flags ^= FW_CARRIER_ADMIN_DOWN;
	fw_link_activate(link);
}

void
fw_link_take_down(struct fw_link *link)
{
	link->peer_is_down = true;
	link->other_channel = FW_NONE;
	if (link->session.bound || link->suspect)
		fw_link_restart(link, 0, FW_PEER_IS_DOWN);
}
