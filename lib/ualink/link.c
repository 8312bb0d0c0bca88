/* SPDX-License-Identifier: Apache-2.0 */
/* A link's life: set-up, restarts, time-outs and isolation. */
#include "ualink/link.h"

#include <stdarg.h>
#include <stdio.h>

#include "ualink/dl_message.h"
#include "ualink/node.h"

#define LONGEST_SETTLING (20 * FW_MS)
/* News goes out, and the last transactions come in, each across three tiers up and down. */
#define HOPS_TO_SETTLE 12

static const char *const kind_names[FW_TXN_KINDS] = {"request", "response"};

static struct fw_identity
identity_of(const struct fw_pod_node *node)
{
	return (struct fw_identity){node->kind != FW_NODE_SWITCH, node->id};
}

/* Until a round trip has been timed: the wire both ways, and a frame ahead of ours each way. */
static fw_time
first_round_trip(const struct fw_link *link)
{
	return 2 * link->config->delay + (2 * link->flits_per_frame * link->pacer.flit_time >> 16) +
	       link->config->timeout / 65536;
}

/* `unsent` holds what had already left the queues; it is older, so it is handed back first. */
static void
set_usable(struct fw_link *link, uint8_t usable, struct fw_txn_list unsent)
{
	struct fw_node *node = link->node;
	bool changed = usable != link->usable;

	link->usable = usable;
	if (changed && node->ops->link_changed != NULL)
		node->ops->link_changed(node, link);
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		if (!(usable >> kind & 1))
			fw_egress_drain(&link->egress, kind, &unsent);
	}
	if (unsent.head != NULL)
		node->ops->reject(node, &unsent, false);
}

static bool
peer_is_external(const struct fw_link *link)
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
	if (!peer_is_external(link))
		fw_handshake_post(&link->handshake, FW_DL_LINK_STATUS | status_bits(link->status));
	fw_link_activate(link);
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
	link->feedback = (struct fw_link_feedback){.ack_due = true};
	link->clock = (struct fw_link_clock){.round_trip = first_round_trip(link)};
	link->wallet = (struct fw_credit_wallet){0};
	fw_handshake_restart(&link->handshake);
	link->counters.abandoned_flits += fw_replay_outstanding(&link->replay);
	fw_replay_clear(&link->replay);
	fw_tl_rest_clear(&link->received_rest);
	fw_tl_rest_clear(&link->unsent_rest);
	fw_tl_encoder_restart(&link->encoder, &unsent);
	fw_tl_parser_restart(&link->parser, &partial);
	fw_ledger_restart(&link->ledger);
	fw_node_release_all(node, &partial);
	link->peer_status = (struct fw_link_status){0};
	link->activity.flits = 0;
	if (status_bits(link->status) != 0)
		tell_status(link);
	set_usable(link, 0, unsent);
	apply_statuses(link);
	fw_link_activate(link);
}

void
fw_link_init(struct fw_link *link, struct fw_node *node, uint16_t number, struct fw_port *port,
	     const struct fw_schedule *schedule)
{
	const struct fw_pod *pod = node->pod;
	const struct fw_pod_link *config = &pod->links[node->config->links.items[number]];
	struct fw_identity own = identity_of(node->config);
	struct fw_identity peer =
		identity_of(&pod->nodes[config->nodes[!fw_link_side(config, node->index)]]);

	link->node = node;
	link->config = config;
	link->port = port;
	link->number = number;
	link->flags = !own.is_accelerator && peer.is_accelerator ? FW_CARRIER_ROWS_BY_SOURCE : 0;
	link->flags |= config->secure ? FW_CARRIER_SECURE : 0;
	link->flits_per_frame = fw_flits_per_frame(config->mtu);
	link->state = FW_LINK_IDLE;
	link->other_channel = FW_NONE;
	set_pace(link);
	fw_egress_init(&link->egress, schedule, pod->lifetime);
	link->encoder.ledger = &link->ledger;
	link->encoder.rows_by_source = link->flags & FW_CARRIER_ROWS_BY_SOURCE;
	link->encoder.forwards = !own.is_accelerator;
	link->encoder.keep_source = pod->responses_keep_source;
	link->encoder.secure = link->parser.secure = config->secure;
	link->parser.pool = &node->pool;
	link->parser.permitted = &link->ledger.permitted;
	link->parser.wallet = &link->wallet;
	link->parser.port = number;
	fw_ledger_init(&link->ledger, config->credits);
	fw_handshake_init(&link->handshake, own, peer, number);
	start_session(link, 0);
}

void
fw_link_free(struct fw_link *link)
{
	fw_replay_clear(&link->replay);
	fw_handshake_free(&link->handshake);
}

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

void
fw_link_restart(struct fw_link *link, uint32_t echo, const char *cause)
{
	if (link->up) {
		link->up = false;
		link->counters.restarts++;
		fw_link_report(link, FW_EVENT_LINK_DOWN, 0, "%s", cause);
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
	} else if ((word & FW_DL_KIND_MASK) == FW_DL_LINK_STATUS && !peer_is_external(link)) {
		link->peer_status = (struct fw_link_status){
			.drained = fw_get_bits(word, FW_DL_STATUS_DRAINED),
			.quarantined = fw_get_bits(word, FW_DL_STATUS_QUARANTINED),
			.halvings =
				FW_MIN(fw_get_bits(word, FW_DL_STATUS_HALVINGS), FW_MOST_HALVINGS),
		};
		apply_statuses(link);
	} else if (message_class >= FW_DL_FOLD_CLASS && message_class <= FW_DL_LINK_STATE_CLASS &&
		   link->node->ops->hear != NULL) {
		link->node->ops->hear(link->node, link, word);
	}
}

void
fw_link_post(struct fw_link *link, uint32_t word)
{
	if (!link->up)
		return;
	fw_handshake_post(&link->handshake, word);
	fw_link_activate(link);
}

void
fw_link_update(struct fw_link *link)
{
	bool up = link->state == FW_LINK_UP && link->handshake.may_send_tl &&
		  link->wallet.complete && link->encoder.announced;
	uint8_t usable = up ? link->usable : 0;

	if (up != link->up) {
		link->up = up;
		usable = up ? FW_ALL_KINDS : 0;
		fw_link_report(link, up ? FW_EVENT_LINK_UP : FW_EVENT_LINK_DOWN, 0, "%s",
			       up ? "" : "the TL channel went offline");
	}
	for (unsigned int kind = 0; up && kind < FW_TXN_KINDS; kind++) {
		const struct fw_txn_header largest = {
			.kind = kind,
			.vc = link->isolated_vc[kind],
			.beats = FW_MAX_BEATS,
		};

		if (!(usable >> kind & 1) && fw_wallet_choose(&link->wallet, &largest) >= 0) {
			usable |= 1 << kind;
			fw_link_report(link, FW_EVENT_RESUMED, 0, "%s credits came",
				       kind_names[kind]);
		}
	}
	set_usable(link, usable, (struct fw_txn_list){0});
}

/* An output that frees nothing for a lifetime is isolated, so that it blocks no one behind it. */
static void
isolate_if_stuck(struct fw_link *link, enum fw_txn_kind kind)
{
	const struct fw_egress *egress = &link->egress;
	const struct fw_txn *blocked = fw_egress_blocked(egress, &link->wallet, kind);

	if (blocked == NULL ||
	    link->node->now - FW_MAX(blocked->queued_at, egress->served_at[kind]) <
		    egress->lifetime)
		return;
	link->isolated_vc[kind] = blocked->header.vc;
	fw_link_report(link, FW_EVENT_ISOLATED, 0, "timed out waiting for %s credits on channel %u",
		       kind_names[kind], blocked->header.vc);
	set_usable(link, link->usable & ~(1 << kind), (struct fw_txn_list){0});
}

static void
sweep_queues(struct fw_link *link)
{
	struct fw_node *node = link->node;
	struct fw_txn_list expired = {0};

	isolate_if_stuck(link, FW_REQUEST);
	isolate_if_stuck(link, FW_RESPONSE);
	fw_egress_expire(&link->egress, node->now, &expired);
	link->counters.expired += expired.count;
	node->ops->reject(node, &expired, true);
	link->clock.sweep_at = node->now + link->egress.lifetime / 8 + 1;
}

/* When a bound link gives its peer up. */
static fw_time
give_up_at(const struct fw_link *link)
{
	const struct fw_link_clock *clock = &link->clock;

	if (!link->session.bound)
		return FW_NEVER;
	if (fw_replay_outstanding(&link->replay) > 0)
		return FW_MIN(clock->heard_at, clock->freed_at) + link->patience;
	return clock->heard_at + link->patience;
}

static bool
holds_transactions(const struct fw_link *link)
{
	return link->egress.active != 0 || link->encoder.ready_cost > 0 || link->encoder.holding ||
	       link->unsent_rest.tail > 0 || fw_ledger_owes(&link->ledger) ||
	       fw_ledger_in_use(&link->ledger) > 0;
}

/* What arrives holds a buffer, or is owed its credits, until this is next called. */
static fw_time
transmit_while_drained(struct fw_link *link)
{
	const uint64_t transactions = link->counters.transactions;
	const bool was_busy = holds_transactions(link);
	const fw_time due = fw_link_transmit(link);

	if (was_busy || link->counters.transactions != transactions)
		note_activity(link);
	return due;
}

fw_time
fw_link_service(struct fw_link *link)
{
	const fw_time now = link->node->now;
	fw_time due;

	if (fw_unlikely(link->state == FW_LINK_FAULT))
		return FW_NEVER;
	if (fw_unlikely(now >= give_up_at(link)))
		fw_link_restart(link, 0,
				now >= link->clock.heard_at + link->patience
					? "nothing was heard for the link's timeout"
					: "nothing was acknowledged for the link's timeout");
	if (fw_unlikely(now >= link->clock.sweep_at))
		sweep_queues(link);
	due = fw_unlikely(link->drained) ? transmit_while_drained(link) : fw_link_transmit(link);
	if (link->egress.active != 0)
		due = FW_MIN(due, link->clock.sweep_at);
	return FW_MIN(due, give_up_at(link));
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

static void
explain_miswiring(const struct fw_link *link, char *text, size_t size)
{
	const struct fw_pod *pod = link->node->pod;
	const struct fw_identity *heard = &link->handshake.heard;
	uint32_t node = heard->is_accelerator ? pod->node_of_id[heard->id]
					      : pod->accelerator_count + heard->id;

	snprintf(text, size, "the far end is %s %u (%s)",
		 heard->is_accelerator ? "accelerator" : "switch", heard->id,
		 node < pod->node_count ? pod->nodes[node].name : "not of this pod");
}

static void
explain_other_channel(const struct fw_link *link, char *text, size_t size)
{
	const struct fw_pod *pod = link->node->pod;
	const char *owner = "no link of this pod";

	for (uint32_t index = 0; index < pod->link_count; index++) {
		if (pod->links[index].channel == link->other_channel)
			owner = pod->links[index].name;
	}
	snprintf(text, size, "the port hears channel %u (%s), not %u", link->other_channel, owner,
		 link->config->channel);
}

static void
explain_down(const struct fw_link *link, char *text, size_t size)
{
	if (link->state == FW_LINK_FAULT)
		snprintf(text, size, "the port has no signal");
	else if (link->handshake.miswired)
		explain_miswiring(link, text, size);
	else if (link->refused_flags != 0)
		snprintf(text, size, "the far end uses %s, and this end does not",
			 link->refused_flags & FW_CARRIER_SECURE ? "encryption" : "FEC");
	else if (link->state == FW_LINK_IDLE && link->other_channel != FW_NONE)
		explain_other_channel(link, text, size);
	else if (link->state == FW_LINK_IDLE)
		snprintf(text, size, "%s",
			 link->session.peer == 0 ? "nothing is heard from the far end"
						 : "the far end is heard, but does not answer");
	else if (!link->handshake.may_send_tl)
		snprintf(text, size, "the far end has not put the TL channel online");
	else
		snprintf(text, size, "the initial credits have not been exchanged");
}

bool
fw_link_explain(const struct fw_link *link, char *text, size_t size)
{
	if (!link->up) {
		explain_down(link, text, size);
		return true;
	}
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		const struct fw_txn *blocked =
			fw_egress_blocked(&link->egress, &link->wallet, kind);

		if (blocked != NULL || !(link->usable >> kind & 1)) {
			snprintf(text, size, "no %s credits come for channel %u", kind_names[kind],
				 blocked != NULL ? blocked->header.vc : link->isolated_vc[kind]);
			return true;
		}
	}
	return false;
}
