/* SPDX-License-Identifier: Apache-2.0 */
/* A link's life: set-up, restarts, time-outs and isolation. */
#include "ualink/link/link.h"

#include <stdarg.h>
#include <stdio.h>

#include "ualink/node.h"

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
	link->hoarding = (struct fw_link_hoarding){.since = FW_NEVER};
	link->liveness.tick_at = FW_NEVER;
	link->liveness.awaits_echo = link->liveness.owes_echo = false;
	fw_handshake_restart(&link->handshake);
	link->counters.abandoned_flits += fw_replay_outstanding(&link->replay);
	fw_replay_clear(&link->replay);
	fw_tl_rest_clear(&link->received_rest);
	fw_tl_rest_clear(&link->unsent_rest);
	fw_tl_encoder_restart(&link->encoder, &unsent);
	fw_tl_parser_restart(&link->parser, &partial);
	fw_ledger_restart(&link->ledger);
	fw_node_release_all(node, &partial);
	fw_link_set_service(link, 0, unsent);
	fw_link_restart_status(link);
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
	link->flags |= config->fec ? FW_CARRIER_CODED : 0;
	link->flits_per_frame = config->fec ? fw_coded_flits_per_frame(config->mtu)
					    : fw_flits_per_frame(config->mtu);
	link->state = FW_LINK_IDLE;
	link->other_channel = FW_NONE;
	fw_link_retune(link);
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
	const bool was_up = link->up, was_suspect = link->suspect;
	/* Nothing could recover what is lost on the way to an external node. */
	const bool is_silent = (was_up || was_suspect) && link->state != FW_LINK_FAULT &&
			       !fw_link_peer_is_external(link);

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
fw_link_post(struct fw_link *link, uint32_t word)
{
	if (!link->up)
		return;
	fw_handshake_post(&link->handshake, word);
	fw_link_activate(link);
}

void
fw_link_count_credits(struct fw_link *link)
{
	struct fw_link_hoarding *hoarding = &link->hoarding;
	/* A stuck peer may keep its buffers from before this session, and so never grant them. */
	const bool lacks_some = fw_link_covered_queues(link) != UINT8_MAX;
	uint64_t held = 0;

	for (unsigned int stock = 0; stock < FW_STOCKS; stock++)
		held += link->wallet.counts.of[FW_REQUEST_COMMANDS][stock] +
			link->wallet.counts.of[FW_RESPONSE_COMMANDS][stock];
	if ((held >= hoarding->most_held && !lacks_some) ||
	    held + link->counters.transactions > hoarding->most_granted) {
		hoarding->since = FW_NEVER;
		hoarding->isolated = false;
	}
	hoarding->most_held = FW_MAX(hoarding->most_held, held);
	hoarding->most_granted = FW_MAX(hoarding->most_granted, held + link->counters.transactions);
	if (held < hoarding->most_held || lacks_some)
		hoarding->since = FW_MIN(hoarding->since, link->node->now);
}

void
fw_link_update(struct fw_link *link)
{
	bool up = link->state == FW_LINK_UP && link->handshake.may_send_tl &&
		  link->wallet.complete && link->encoder.announced;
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
	for (unsigned int kind = 0; up && !link->hoarding.isolated && kind < FW_TXN_KINDS; kind++) {
		const struct fw_txn_header largest = {
			.kind = kind,
			.vc = link->isolated_vc[kind],
			.beats = FW_MAX_BEATS,
		};

		if (!(usable >> kind & 1) && fw_wallet_choose(&link->wallet, &largest) >= 0) {
			usable |= 1 << kind;
			fw_link_report(link, FW_EVENT_RESUMED, 0, "%s credits came",
				       fw_txn_kind_name(kind));
		}
	}
	fw_link_set_service(link, usable, (struct fw_txn_list){0});
}

/* An output that frees nothing for a lifetime is isolated, so that it blocks no one behind it. */
static void
isolate_if_stuck(struct fw_link *link, enum fw_txn_kind kind, fw_time longest_wait)
{
	const struct fw_egress *egress = &link->egress;
	const struct fw_txn *blocked = fw_egress_blocked(egress, &link->wallet, kind);

	if (!(link->usable >> kind & 1))
		return;
	if (blocked != NULL) {
		if (link->node->now - FW_MAX(blocked->queued_at, egress->served_at[kind]) <
		    longest_wait)
			return;
		link->isolated_vc[kind] = blocked->header.vc;
	} else if (longest_wait > 0 || !(link->liveness.starved >> kind & 1)) {
		return;
	}
	fw_link_report(link, FW_EVENT_ISOLATED, 0, "timed out waiting for %s credits on channel %u",
		       fw_txn_kind_name(kind), link->isolated_vc[kind]);
	fw_link_set_service(link, link->usable & ~(1 << kind), (struct fw_txn_list){0});
}

/*
 * Senders' caps may keep a stuck accelerator from ever being given all of its credits' worth. An
 * external one is spared, since it may return credits in batches.
 */
static bool
is_hoarding(struct fw_link *link)
{
	const struct fw_node *node = link->node;
	const uint32_t far = fw_pod_neighbour(node->pod, node->index, link->number);

	if (link->usable != FW_ALL_KINDS || node->pod->nodes[far].kind != FW_NODE_ACCELERATOR)
		return false;
	fw_link_count_credits(link);
	return link->hoarding.since != FW_NEVER &&
	       node->now - link->hoarding.since >= FW_MAX(link->egress.lifetime, link->patience);
}

static void
isolate(struct fw_link *link)
{
	const bool hoarding = is_hoarding(link);

	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++)
		isolate_if_stuck(link, kind, hoarding ? 0 : link->egress.lifetime);
	if (!hoarding || link->usable != FW_ALL_KINDS)
		return;
	link->hoarding.isolated = true;
	fw_link_report(link, FW_EVENT_ISOLATED, 0, "no credit has come back for a lifetime");
	fw_link_set_service(link, 0, (struct fw_txn_list){0});
}

static void
sweep_queues(struct fw_link *link)
{
	struct fw_node *node = link->node;
	struct fw_txn_list expired = {0};

	isolate(link);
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

fw_time
fw_link_service(struct fw_link *link)
{
	const struct fw_link_counters *counters = &link->counters;
	const fw_time now = link->node->now;
	fw_time due, probe_due = FW_NEVER;

	if (fw_unlikely(link->state == FW_LINK_FAULT))
		return FW_NEVER;
	if (fw_unlikely(now >= give_up_at(link)))
		fw_link_restart(link, 0,
				now >= link->clock.heard_at + link->patience
					? "nothing was heard for the link's timeout"
					: "nothing was acknowledged for the link's timeout");
	if (fw_unlikely(now >= link->clock.sweep_at))
		sweep_queues(link);
	if (fw_unlikely((counters->crc_errors | counters->gaps | counters->fec_corrected) != 0))
		probe_due = fw_link_review_health(link);
	if (fw_unlikely(now >= link->liveness.tick_at || link->suspect))
		fw_link_review_liveness(link);
	due = fw_unlikely(link->drained) ? fw_link_transmit_drained(link) : fw_link_transmit(link);
	if (fw_unlikely(link->liveness.tick_at == FW_NEVER))
		fw_link_review_liveness(link);
	due = FW_MIN(due, link->liveness.tick_at);
	if (link->egress.active != 0 || (link->liveness.stalled && link->usable == FW_ALL_KINDS))
		due = FW_MIN(due, link->clock.sweep_at);
	due = FW_MIN(due, probe_due);
	return FW_MIN(due, give_up_at(link));
}
