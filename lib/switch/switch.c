/* SPDX-License-Identifier: Apache-2.0 */
#include "switch/switch.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "lb/paths.h"
#include "switch/handoff.h"
#include "switch/pipeline.h"

/* The other core is busy with a full mailbox, and does not say when it has emptied it. */
#define FULL_MAILBOX_RETRY FW_US

static struct fw_switch_core *
core_of(struct fw_node *node)
{
	return FW_CONTAINER(node, struct fw_switch_core, node);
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
fw_switch_release(struct fw_switch_core *core, struct fw_txn *txn)
{
	fw_return_buffer(core, txn);
}

static void
drop_for_engine(struct fw_switch_core *core, struct fw_txn *txn)
{
	core->counters.dropped_for_engine++;
	fw_return_buffer(core, txn);
}

void
fw_switch_send(struct fw_switch_core *core, struct fw_txn *txn, uint16_t port)
{
	if (fw_likely(fw_port_is_up(&core->next_hops, port)))
		send_by(core, txn, port);
	else
		drop_for_engine(core, txn);
}

void
fw_switch_hand_to_engine(struct fw_switch_core *core, struct fw_txn *txn)
{
	fw_hand_over(core, txn, FW_ENGINE_CORE, FW_FOR_THE_ENGINE);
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
refuse(struct fw_switch_core *core, struct fw_txn *txn, enum fw_status status,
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

void
fw_switch_refuse(struct fw_switch_core *core, struct fw_txn *txn, enum fw_status status)
{
	refuse(core, txn, status, FW_NOTICE_ANSWER);
}

static void
hand_back(struct fw_switch_core *core, struct fw_txn *txn)
{
	core->counters.handed_back++;
	refuse(core, txn, FW_STATUS_TIMEOUT, FW_NOTICE_TRY_AGAIN);
}

static bool
route(struct fw_switch_core *core, struct fw_txn *txn)
{
	const struct fw_next_hops *hops = &core->next_hops;
	const bool is_routed = fw_txn_is_source_routed(&txn->header);
	uint16_t port;

	if (fw_unlikely(fw_routes_to(hops->routes, txn->header.dst)->count == 0)) {
		core->counters.unroutable++;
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

		core->counters.unreachable++;
		refuse(core, txn, FW_STATUS_TIMEOUT,
		       is_dead ? FW_NOTICE_NO_PATH : FW_NOTICE_TRY_AGAIN);
	} else {
		hand_back(core, txn);
	}
	return false;
}

/* A connection's request never changes queues: a probe that flushes one relies on that. */
void
fw_switch_reroute(struct fw_switch_core *core, struct fw_txn *txn)
{
	if (is_the_engines(txn))
		drop_for_engine(core, txn);
	else if (txn->header.kind == FW_REQUEST && fw_txn_is_recoverable(core->node.pod, txn))
		hand_back(core, txn);
	else
		route(core, txn);
}

/* What came by an open link may leave by a secure one, and its buffer may have held a tag. */
static void
clear_stale_tags(const struct fw_switch_core *core, const struct fw_txn_list *burst)
{
	if (core->node.link_at[burst->head->credit.port]->parser.secure)
		return;
	FW_TXN_FOREACH(txn, burst)
		memset(txn->auth_tag, 0, sizeof(txn->auth_tag));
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

static void
deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_switch_core *core = core_of(node);
	const fw_time now = node->now;

	if (fw_unlikely(core->has_secure_link))
		clear_stale_tags(core, burst);
	fw_pipeline_run(node->config->pipeline, core, burst);
	core->counters.forwarded += burst->count;
	FW_TXN_FOREACH(txn, burst) {
		if (fw_unlikely(!send_directly(core, txn, now)))
			core->counters.forwarded -= !route(core, txn);
	}
}

/* Transactions leave in runs that came together, and a run's credits are freed at once. */
static void
retire(struct fw_node *node, struct fw_txn_list *gone)
{
	for (struct fw_txn *txn = gone->head; txn != NULL;) {
		const struct fw_txn_credit credit = txn->credit;
		struct fw_link *link =
			credit.port == FW_NO_PORT ? NULL : node->link_at[credit.port];
		struct fw_txn **free = node->pool.free;
		uint32_t beats = 0;

		if (link == NULL) {
			struct fw_txn *next = txn->next;

			fw_return_buffer(core_of(node), txn);
			txn = next;
			continue;
		}
		do {
			beats += txn->credit.beats;
			*--free = txn;
			txn = txn->next;
		} while (txn != NULL && fw_credits_are_alike(&txn->credit, &credit));
		fw_ledger_free_many(&link->ledger, &credit, node->pool.free - free, beats);
		node->pool.free = free;
		fw_link_activate(link);
	}
}

static void
reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired)
{
	struct fw_switch_core *core = core_of(node);

	FW_TXN_FOREACH(txn, unsent) {
		if (expired && !is_the_engines(txn)) {
			core->counters.expired++;
			refuse(core, txn, FW_STATUS_TIMEOUT, FW_NOTICE_TRY_AGAIN);
		} else {
			fw_switch_reroute(core, txn);
		}
	}
}

static void
link_changed(struct fw_node *node, struct fw_link *link)
{
	struct fw_switch *sw = core_of(node)->owner;

	fw_port_publish(&core_of(node)->next_hops, link);
	if (sw->engine != NULL) {
		/* Release pairs with the engine's acquire, so that it sees the port's new state. */
		atomic_store_explicit(&sw->links_changed, true, memory_order_release);
		sw->cores[FW_ENGINE_CORE]->waker->wake(sw->cores[FW_ENGINE_CORE]->waker);
	}
}

static void
hear(struct fw_node *node, const struct fw_link *link, uint32_t word)
{
	if (core_of(node)->next_hops.balancer != NULL)
		fw_balancer_hear(core_of(node)->next_hops.balancer, link, word);
}

static fw_time
poll_balancer(struct fw_switch_core *core)
{
	struct fw_balancer *balancer = core->next_hops.balancer;
	fw_time due;

	if (balancer == NULL)
		return FW_NEVER;
	due = fw_balancer_poll(balancer);
	for (uint32_t other = 0; balancer->changed_lsdb && other < core->owner->config->cores;
	     other++) {
		if (other != core->number)
			core->owner->cores[other]->waker->wake(core->owner->cores[other]->waker);
	}
	balancer->changed_lsdb = false;
	return due;
}

static fw_time
poll_engine(struct fw_switch_core *core)
{
	struct fw_switch *sw = core->owner;

	if (core->number != FW_ENGINE_CORE || sw->engine == NULL)
		return FW_NEVER;
	return fw_engine_poll(
		sw->engine,
		atomic_load_explicit(&sw->links_changed, memory_order_relaxed) &&
			atomic_exchange_explicit(&sw->links_changed, false, memory_order_acquire));
}

static void
relieve(struct fw_node *node)
{
	fw_handoff_flush(core_of(node));
	fw_handoff_read(core_of(node));
	fw_node_send_full_frames(node);
}

static fw_time
poll(struct fw_node *node)
{
	struct fw_switch_core *core = core_of(node);
	fw_time due, engine_due, balancer_due;
	bool more;

	if (fw_unlikely(node->owes_echoes))
		fw_node_send_echoes(node);
	fw_handoff_flush(core);
	more = fw_handoff_read(core);
	engine_due = poll_engine(core);
	/* Serving a link may find it dead, and the neighbours hear of that in the same poll. */
	do {
		balancer_due = poll_balancer(core);
		due = fw_node_service(node);
	} while (core->next_hops.balancer != NULL &&
		 core->next_hops.balancer->review_at <= node->now);
	due = FW_MIN(due, FW_MIN(engine_due, balancer_due));
	fw_handoff_flush(core);
	if (core->unflushed != 0)
		due = FW_MIN(due, node->now + FULL_MAILBOX_RETRY);
	return more ? node->now : due;
}

struct fw_switch *
fw_switch_create(const struct fw_pod_node *config)
{
	struct fw_switch *sw = fw_calloc(1, sizeof(*sw));
	const uint32_t cores = config->cores;

	sw->config = config;
	sw->ports = fw_calloc(config->links.count, sizeof(*sw->ports));
	sw->core_of_port = fw_calloc(config->links.count, sizeof(*sw->core_of_port));
	for (uint32_t port = 0; port < config->links.count; port++)
		sw->core_of_port[port] = port % cores;
	fw_handoff_create(sw);
	return sw;
}

struct fw_node *
fw_switch_add_core(struct fw_switch *sw, uint32_t number, const struct fw_node_setup *setup,
		   struct fw_waker *waker, struct fw_error *error)
{
	static const struct fw_node_ops ops = {deliver, retire, reject, link_changed,
					       NULL,	poll,	hear};
	const bool has_engine = number == FW_ENGINE_CORE && sw->config->pipeline->engine.groups > 0;
	struct fw_switch_core *core = fw_calloc(1, sizeof(*core));

	sw->cores[number] = core;
	core->owner = sw;
	core->number = number;
	core->waker = waker;
	core->next_hops = (struct fw_next_hops){
		.routes = &sw->config->routes,
		.ports = sw->ports,
		.salt = fw_subseed(setup->seed, setup->index),
	};
	if (fw_node_init(&core->node, &ops, setup, &sw->config->pipeline->schedule,
			 has_engine ? fw_engine_buffers(sw->config) : 0, error) < 0)
		return NULL;
	for (uint32_t port = 0; port < sw->config->links.count; port++)
		core->has_secure_link |= setup->pod->links[sw->config->links.items[port]].secure;
	core->node.relieve = relieve;
	/* A link without a rate is as fast as this core, whose buffers then outrun the TLB. */
	if (core->node.link_count > 0 && core->node.links->config->rate == FW_UNLIMITED)
		fw_txn_pool_use_huge_pages(&core->node.pool);
	if (sw->link_map == NULL)
		sw->link_map = fw_link_map_create(setup->pod);
	core->next_hops.balancer =
		fw_balancer_create(&core->node, sw->link_map, sw->config->pipeline->policy);
	for (uint16_t id = 0; id < FW_MAX_ACCELERATORS; id++) {
		const struct fw_index_list *ports = fw_routes_to(&sw->config->routes, id);

		core->direct[id] = ports->count == 1 ? core->node.link_at[ports->items[0]] : NULL;
		core->remote[id] = ports->count == 1 && core->direct[id] == NULL ? ports->items[0]
										 : FW_NO_PORT;
	}
	if (has_engine) {
		sw->engine_host = fw_switch_as_host;
		sw->engine = fw_engine_create(&core->node, sw->ports, &sw->engine_host, error);
		if (sw->engine == NULL)
			return NULL;
	}
	return &core->node;
}

void
fw_switch_destroy(struct fw_switch *sw)
{
	if (sw == NULL)
		return;
	fw_engine_destroy(sw->engine);
	for (uint32_t number = 0; number < sw->config->cores; number++) {
		if (sw->cores[number] == NULL)
			continue;
		fw_balancer_destroy(sw->cores[number]->next_hops.balancer);
		fw_node_free(&sw->cores[number]->node);
		free(sw->cores[number]);
	}
	fw_link_map_destroy(sw->link_map);
	fw_handoff_destroy(sw);
	free(sw->core_of_port);
	free((void *)sw->ports);
	free(sw);
}
