/* SPDX-License-Identifier: Apache-2.0 */
/* Sets a link up and serves it, on its worker: it acts on timeouts, and then transmits. */
#include "ualink/link/link.h"

#include "ualink/node.h"

#define LONGEST_SETTLING (20 * FW_MS)
/* Link state goes out, and the last transactions come in, each across three tiers up and down. */
#define HOPS_TO_SETTLE 12

static struct fw_identity
identity_of(const struct fw_pod_node *node)
{
	return (struct fw_identity){node->kind != FW_NODE_SWITCH, node->id};
}

void
fw_link_init(struct fw_link *link, struct fw_node *node, uint16_t number, struct fw_port *port,
	     const struct fw_schedule *schedule)
{
	const struct fw_pod *pod = node->pod;
	const struct fw_pod_link *config = &pod->links[node->config->links.items[number]];
	const struct fw_pod_node *far = &pod->nodes[fw_pod_neighbour(pod, node->index, number)];
	const struct fw_identity own = identity_of(node->config), peer = identity_of(far);

	link->node = node;
	link->config = config;
	link->port = port;
	link->number = number;
	link->peer_kind = far->kind;
	link->flags = !own.is_accelerator && peer.is_accelerator ? FW_CARRIER_ROWS_BY_SOURCE : 0;
	link->flags |= config->secure ? FW_CARRIER_SECURE : 0;
	link->flags |= config->fec ? FW_CARRIER_CODED : 0;
	link->flits_per_frame = config->fec ? fw_coded_flits_per_frame(config->mtu)
					    : fw_flits_per_frame(config->mtu);
	link->state = FW_LINK_IDLE;
	link->other_channel = FW_NONE;
	link->egress.schedule = schedule;
	fw_link_retune(link);
	link->encoder.rx_credits = &link->rx_credits;
	link->encoder.rows_by_source = link->flags & FW_CARRIER_ROWS_BY_SOURCE;
	link->encoder.keep_source = pod->responses_keep_source;
	link->encoder.secure = link->parser.secure = config->secure;
	link->encoder.pool = link->parser.pool = &node->pool;
	link->parser.permitted = &link->rx_credits.permitted;
	link->parser.tx_credits = &link->tx_credits;
	link->parser.port = number;
	fw_rx_credits_init(&link->rx_credits, config->credits);
	fw_handshake_init(&link->handshake, own, peer, number);
	fw_link_restart(link, 0, "");
}

void
fw_link_free(struct fw_link *link)
{
	fw_replay_clear(&link->replay);
	fw_handshake_free(&link->handshake);
}

/* An output that frees nothing for a lifetime is isolated, so that it blocks no one behind it. */
static void
isolate_if_stuck(struct fw_link *link, enum fw_txn_kind kind, fw_time longest_wait)
{
	const struct fw_egress *egress = &link->egress;
	const struct fw_txn *blocked = fw_egress_blocked(egress, &link->tx_credits, kind);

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
is_credit_stalled(struct fw_link *link)
{
	if (link->usable != FW_ALL_KINDS || link->peer_kind != FW_NODE_ACCELERATOR)
		return false;
	fw_link_count_credits(link);
	return link->credit_stall.since != FW_NEVER &&
	       link->node->now - link->credit_stall.since >=
		       FW_MAX(link->egress.lifetime, link->timeout);
}

static void
isolate(struct fw_link *link)
{
	const bool credit_stall = is_credit_stalled(link);

	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++)
		isolate_if_stuck(link, kind, credit_stall ? 0 : link->egress.lifetime);
	if (!credit_stall || link->usable != FW_ALL_KINDS)
		return;
	link->credit_stall.isolated = true;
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

static bool
holds_transactions(const struct fw_link *link)
{
	return link->egress.active != 0 || link->encoder.ready_cost > 0 || link->encoder.holding ||
	       link->unsent_rest.tail > 0 || link->received_rest.tail >= FW_TL_FLIT ||
	       fw_rx_credits_owes(&link->rx_credits) || fw_rx_credits_in_use(&link->rx_credits) > 0;
}

/* What arrives holds a buffer, or is owed its credits, until this is next called. */
static fw_time
transmit_drained(struct fw_link *link)
{
	const uint64_t transactions = link->counters.transactions;
	const bool was_busy = holds_transactions(link);
	const fw_time due = fw_link_transmit(link);

	if (was_busy || link->counters.transactions != transactions)
		link->activity = (struct fw_link_activity){link->node->now, link->replay.sent};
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
	const fw_time settling = FW_MIN(link->timeout, LONGEST_SETTLING) +
				 HOPS_TO_SETTLE * link->node->pod->longest_delay;

	return !link->up || (link->drained && !holds_transactions(link) &&
			     link->replay.acknowledged >= link->activity.flits &&
			     now >= link->activity.at + settling);
}

/* When a bound link gives its peer up. */
static fw_time
give_up_at(const struct fw_link *link)
{
	const struct fw_link_clock *clock = &link->clock;

	if (!link->session.bound)
		return FW_NEVER;
	if (fw_replay_outstanding(&link->replay) > 0)
		return FW_MIN(clock->heard_at, clock->freed_at) + link->timeout;
	return clock->heard_at + link->timeout;
}

fw_time
fw_link_service(struct fw_link *link)
{
	const struct fw_link_counters *counters = &link->counters;
	const fw_time now = link->node->now;
	fw_time due, probe_due = FW_NEVER;

	if (fw_unlikely(link->state == FW_LINK_FAULT))
		return link->flags & FW_CARRIER_ADMIN_DOWN ? fw_link_transmit(link) : FW_NEVER;
	if (fw_unlikely(now >= give_up_at(link)))
		fw_link_restart(link, 0,
				now >= link->clock.heard_at + link->timeout
					? "nothing was heard for the link's timeout"
					: "nothing was acknowledged for the link's timeout");
	if (fw_unlikely(now >= link->clock.sweep_at))
		sweep_queues(link);
	if (fw_unlikely((counters->crc_errors | counters->gaps | counters->fec_corrected) != 0))
		probe_due = fw_link_review_health(link);
	if (fw_unlikely(now >= link->liveness.tick_at || link->suspect))
		fw_link_review_liveness(link);
	due = fw_unlikely(link->drained) ? transmit_drained(link) : fw_link_transmit(link);
	if (fw_unlikely(link->liveness.tick_at == FW_NEVER))
		fw_link_review_liveness(link);
	due = FW_MIN(due, link->liveness.tick_at);
	if (link->egress.active != 0 || (link->liveness.stalled && link->usable == FW_ALL_KINDS))
		due = FW_MIN(due, link->clock.sweep_at);
	due = FW_MIN(due, probe_due);
	return FW_MIN(due, give_up_at(link));
}
