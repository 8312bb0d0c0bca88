/* SPDX-License-Identifier: Apache-2.0 */
/* Routes each transaction to an output, or answers it with an error, on its core's worker. */
#include "lb/paths.h"
#include "switch/receipts.h"

void
fw_switch_split(struct fw_switch_core *core, struct fw_txn *txn, struct fw_txn_list *singles)
{
	if (!fw_txn_is_run(txn)) {
		fw_txn_append(singles, txn);
		return;
	}
	fw_run_split(&core->node.pool, txn, singles);
	fw_settle(core, txn, false);
}

static struct fw_txn_list
singles_of(struct fw_switch_core *core, struct fw_txn *txn)
{
	struct fw_txn_list singles = {0};

	fw_switch_split(core, txn, &singles);
	return singles;
}

FW_INLINE void
send_by(struct fw_switch_core *core, struct fw_txn *txn, uint16_t port)
{
	struct fw_link *link = core->node.link_at[port];

	if (fw_likely(link != NULL))
		fw_link_send(link, txn);
	else
		fw_hand_over(core, txn, core->owner->core_of_port[port], port);
}

void
fw_switch_drop_for_engine(struct fw_switch_core *core, struct fw_txn *txn)
{
	core->counters.dropped_for_engine += fw_txn_count(txn);
	fw_return_buffer(core, txn);
}

/* The engine's requests and answers are for one neighbour, and can take no other way. */
static bool
is_the_engines(const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;

	return txn->credit.port == FW_NO_PORT || (header->has_source && header->src == header->dst);
}

/* What its originator can send again does not wait for a suspect link, holding others' credits. */
static bool
may_queue(const struct fw_switch_core *core, const struct fw_txn *txn, uint16_t port)
{
	const struct fw_txn_header *header = &txn->header;

	return fw_port_accepts(&core->next_hops, port, header->kind, header->vc) ||
	       (fw_port_is_usable(&core->next_hops, port, header->kind) &&
		!fw_txn_is_recoverable(core->node.pod, txn));
}

/* A sealed request's tag is ciphertext, so its notice names only its connection and its epoch. */
static void
refuse_one(struct fw_switch_core *core, struct fw_txn *txn, enum fw_status status,
	   enum fw_notice notice)
{
	const struct fw_txn_header *header = &txn->header;
	uint16_t port = FW_NO_PORT;

	if (header->kind == FW_REQUEST) {
		const bool wants_notice =
			header->src != header->dst && fw_pod_is_native(core->node.pod, header->src);
		const uint16_t token = wants_notice ? fw_notice_token(txn, notice) : 0;

		core->counters.dropped_sealed += fw_txn_is_sealed(txn);
		if (fw_txn_is_sealed(txn) && !wants_notice) {
			fw_return_buffer(core, txn);
			return;
		}
		fw_txn_refuse(txn, status);
		txn->header.token = token;
		port = txn->credit.port;
		if (!may_queue(core, txn, port))
			port = fw_next_hop(&core->next_hops, header);
	}
	if (port != FW_NO_PORT && may_queue(core, txn, port)) {
		send_by(core, txn, port);
	} else {
		core->counters.dropped_responses++;
		fw_return_buffer(core, txn);
	}
}

static void
refuse(struct fw_switch_core *core, struct fw_txn *txn, enum fw_status status,
       enum fw_notice notice)
{
	for (struct fw_txn_list singles = singles_of(core, txn); singles.head != NULL;)
		refuse_one(core, fw_txn_pop(&singles), status, notice);
}

void
fw_switch_refuse(struct fw_switch_core *core, struct fw_txn *txn, enum fw_status status)
{
	refuse(core, txn, status, FW_NOTICE_ANSWER);
}

static void
hand_back(struct fw_switch_core *core, struct fw_txn *txn)
{
	core->counters.handed_back += fw_txn_count(txn);
	refuse(core, txn, FW_STATUS_TIMEOUT, FW_NOTICE_TRY_AGAIN);
}

static bool
route_whole(struct fw_switch_core *core, struct fw_txn *txn)
{
	const struct fw_next_hops *hops = &core->next_hops;
	const bool is_routed = fw_txn_is_source_routed(&txn->header);
	uint16_t port;

	if (fw_unlikely(fw_routes_to(hops->routes, txn->header.dst)->count == 0)) {
		core->counters.unroutable += fw_txn_count(txn);
		fw_switch_refuse(core, txn, FW_STATUS_DECODE_ERROR);
		return false;
	}
	port = fw_unlikely(is_routed) ? fw_path_follow(hops, txn) : fw_switch_next_hop(hops, txn);
	if (fw_likely(port != FW_NO_PORT && may_queue(core, txn, port))) {
		send_by(core, txn, port);
		return true;
	}
	if (port == FW_NO_PORT ? !is_routed : !fw_port_is_usable(hops, port, txn->header.kind)) {
		const bool is_dead = is_routed ? fw_port_is_dead(hops, port)
					       : fw_next_hops_are_dead(hops, txn->header.dst);

		core->counters.unreachable += fw_txn_count(txn);
		refuse(core, txn, FW_STATUS_TIMEOUT,
		       is_dead ? FW_NOTICE_NO_PATH : FW_NOTICE_TRY_AGAIN);
	} else {
		hand_back(core, txn);
	}
	return false;
}

/*
 * A run takes one path if its links have no rate, and so are as fast as their cores. Other links
 * are balanced a transaction at a time. A hello may name its own path, and an external node's
 * single beats keep to that of their tag.
 */
static bool
may_stay_whole(const struct fw_switch_core *core, const struct fw_txn_header *header)
{
	const struct fw_node *node = &core->node;
	const struct fw_index_list *ports = fw_routes_to(core->next_hops.routes, header->dst);

	if (header->kind == FW_REQUEST ? header->command == FW_WRITE_MSG
				       : header->beats == 1 && header->token == 0)
		return false;
	return header->run_length == 1 || ports->count <= 1 ||
	       node->pod->links[node->config->links.items[ports->items[0]]].rate == FW_UNLIMITED;
}

/* Returns how many of its transactions were not sent on. */
static uint32_t
route(struct fw_switch_core *core, struct fw_txn *txn)
{
	const uint32_t count = fw_txn_count(txn);
	uint32_t refused = 0;

	if (may_stay_whole(core, &txn->header))
		return route_whole(core, txn) ? 0 : count;
	for (struct fw_txn_list singles = singles_of(core, txn); singles.head != NULL;)
		refused += !route_whole(core, fw_txn_pop(&singles));
	return refused;
}

/* A connection's request never changes queues: a probe that flushes one relies on that. */
void
fw_switch_reroute(struct fw_switch_core *core, struct fw_txn *txn)
{
	if (is_the_engines(txn))
		fw_switch_drop_for_engine(core, txn);
	else if (txn->header.kind == FW_REQUEST && fw_txn_is_recoverable(core->node.pod, txn))
		hand_back(core, txn);
	else
		route(core, txn);
}

/* Sends a transaction on if it has only one next hop, and that accepts it. */
FW_INLINE bool
send_directly(struct fw_switch_core *core, struct fw_txn *txn, fw_time now)
{
	struct fw_link *link = core->direct[txn->header.dst];
	uint16_t port;

	if (fw_likely(link != NULL))
		return fw_link_try_send(link, txn, now);
	port = core->remote[txn->header.dst];
	if (port == FW_NO_PORT ||
	    !fw_port_accepts(&core->next_hops, port, txn->header.kind, txn->header.vc))
		return false;
	fw_hand_over(core, txn, core->owner->core_of_port[port], port);
	return true;
}

void
fw_switch_forward(struct fw_switch_core *core, struct fw_txn_list *burst)
{
	const fw_time now = core->node.now;

	core->counters.forwarded += burst->count;
	FW_TXN_FOREACH(txn, burst) {
		if (fw_unlikely(!send_directly(core, txn, now)))
			core->counters.forwarded -= route(core, txn);
	}
}

void
fw_switch_reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired)
{
	struct fw_switch_core *core = fw_switch_core_of(node);

	FW_TXN_FOREACH(txn, unsent) {
		if (expired && !is_the_engines(txn)) {
			core->counters.expired += fw_txn_count(txn);
			refuse(core, txn, FW_STATUS_TIMEOUT, FW_NOTICE_TRY_AGAIN);
		} else {
			fw_switch_reroute(core, txn);
		}
	}
}
