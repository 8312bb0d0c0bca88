/* SPDX-License-Identifier: Apache-2.0 */
/* Sets a switch up before it runs, and then polls each of its cores, on that core's worker. */
#include "switch/switch.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "switch/pipeline.h"
#include "switch/receipts.h"
#include "switch/tasks.h"
#include "switch/tunnels.h"

/* The other core is busy with a full mailbox, and does not say when it has emptied it. */
#define FULL_MAILBOX_RETRY FW_US

/* What came by an open link may leave by a secure one, and its buffer may have held a tag. */
static void
clear_stale_tags(const struct fw_switch_core *core, const struct fw_txn_list *burst)
{
	if (core->node.link_at[burst->head->credit.port]->parser.secure)
		return;
	FW_TXN_FOREACH(txn, burst)
		memset(txn->auth_tag, 0, sizeof(txn->auth_tag));
}

static void
deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_switch_core *core = fw_switch_core_of(node);

	if (fw_unlikely(core->has_secure_link))
		clear_stale_tags(core, burst);
	fw_pipeline_run(node->config->pipeline, core, burst);
	fw_switch_forward(core, burst);
}

static void
retire(struct fw_node *node, struct fw_txn_list *gone)
{
	FW_TXN_FOREACH(txn, gone)
		fw_return_buffer(fw_switch_core_of(node), txn);
}

static void
link_changed(struct fw_node *node, struct fw_link *link)
{
	struct fw_switch_core *core = fw_switch_core_of(node);

	fw_port_publish(&core->next_hops, link);
	if (core->owner->engine == NULL)
		return;
	fw_switch_alert_engine(core->owner);
	if (core->tunnels->owner.circuits != NULL) {
		core->tunnels->due = 0;
		core->waker->wake(core->waker);
	}
}

static void
receive_message(struct fw_node *node, const struct fw_link *link, uint32_t word)
{
	struct fw_balancer *balancer = fw_switch_core_of(node)->next_hops.balancer;

	if (balancer != NULL)
		fw_balancer_receive(balancer, link, word);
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

	if (core->tunnels->due <= core->node.now)
		fw_tunnels_poll(core);
	if (core->number != FW_ENGINE_CORE || sw->engine == NULL)
		return FW_NEVER;
	fw_tasks_collect(core);
	return fw_engine_poll(
		sw->engine,
		atomic_load_explicit(&sw->links_changed, memory_order_relaxed) &&
			atomic_exchange_explicit(&sw->links_changed, false, memory_order_acquire));
}

static void
flush_early(struct fw_node *node)
{
	struct fw_switch_core *core = fw_switch_core_of(node);

	fw_handoff_flush(core);
	fw_handoff_read(core);
	if (core->number == FW_ENGINE_CORE)
		fw_tasks_collect(core);
	fw_node_send_full_frames(node);
}

static fw_time
poll(struct fw_node *node)
{
	struct fw_switch_core *core = fw_switch_core_of(node);
	fw_time due, engine_due, balancer_due;
	bool more;

	if (fw_unlikely(node->owes_echoes))
		fw_node_send_echoes(node);
	fw_handoff_flush(core);
	more = fw_handoff_read(core);
	engine_due = poll_engine(core);
	fw_handoff_flush(core);
	/* Serving a link may find it dead, and the neighbours learn of that in the same poll. */
	do {
		balancer_due = poll_balancer(core);
		due = fw_node_service(node);
	} while (core->next_hops.balancer != NULL &&
		 core->next_hops.balancer->review_at <= node->now);
	due = FW_MIN(FW_MIN(due, balancer_due), FW_MIN(engine_due, core->tunnels->due));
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
	fw_tasks_init(sw);
	return sw;
}

/* A core may split every run that the others have received, and a freed buffer takes time to
 * return. */
static size_t
buffers_for_other_cores(const struct fw_switch *sw, const struct fw_pod *pod)
{
	size_t buffers = 0;

	for (uint32_t port = 0; port < sw->config->links.count && sw->config->cores > 1; port++)
		buffers += 2 * FW_TXN_KINDS * pod->links[sw->config->links.items[port]].credits;
	return buffers;
}

struct fw_node *
fw_switch_add_core(struct fw_switch *sw, uint32_t number, const struct fw_node_setup *setup,
		   struct fw_waker *waker, struct fw_error *error)
{
	static const struct fw_node_ops ops = {deliver, retire, fw_switch_reject, link_changed,
					       NULL,	poll,	receive_message};
	/* The engine's runs may be split on any core, so each needs buffers for them. */
	const bool has_engine = sw->config->pipeline->engine.groups > 0;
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
			 (has_engine ? fw_engine_buffers(sw->config) : 0) +
				 buffers_for_other_cores(sw, setup->pod),
			 error) < 0)
		return NULL;
	for (uint32_t port = 0; port < sw->config->links.count; port++)
		core->has_secure_link |= setup->pod->links[sw->config->links.items[port]].secure;
	core->node.flush_early = flush_early;
	/* A link without a rate is as fast as this core, whose buffers then outrun the TLB. */
	if (core->node.link_count > 0 && core->node.links->config->rate == FW_UNLIMITED)
		fw_txn_pool_use_huge_pages(&core->node.pool);
	if (sw->lsdb == NULL)
		sw->lsdb = fw_lsdb_create(setup->pod, true);
	core->next_hops.balancer =
		fw_balancer_create(&core->node, sw->lsdb, sw->config->pipeline->policy);
	for (uint16_t id = 0; id < FW_MAX_ACCELERATORS; id++) {
		const struct fw_index_list *ports = fw_routes_to(&sw->config->routes, id);

		core->direct[id] = ports->count == 1 ? core->node.link_at[ports->items[0]] : NULL;
		core->remote[id] = ports->count == 1 && core->direct[id] == NULL ? ports->items[0]
										 : FW_NO_PORT;
	}
	if (fw_tunnels_init(core, error) < 0)
		return NULL;
	if (has_engine && number == FW_ENGINE_CORE) {
		sw->engine = fw_engine_create(&core->node, sw->ports, &fw_switch_as_host, error);
		if (sw->engine == NULL)
			return NULL;
	}
	return &core->node;
}

struct fw_engine_counters
fw_switch_engine_counters(const struct fw_switch_core *core)
{
	const struct fw_circuit_owner *tunnels = &core->tunnels->owner;
	struct fw_engine_counters sum = {0};

	if (core->number == FW_ENGINE_CORE && core->owner->engine != NULL)
		sum = fw_engine_counters(core->owner->engine);
	FW_COUNTERS_ADD(&sum, &core->engine_counters);
	sum.engine_keyless += tunnels->keyless;
	sum.engine_integrity_failures += tunnels->forged;
	sum.engine_refused_hellos += tunnels->refused_hellos;
	sum.engine_unsent += tunnels->unsent;
	return sum;
}

void
fw_switch_destroy(struct fw_switch *sw)
{
	if (sw == NULL)
		return;
	fw_tasks_free(sw);
	fw_engine_destroy(sw->engine);
	for (uint32_t number = 0; number < sw->config->cores; number++) {
		if (sw->cores[number] == NULL)
			continue;
		fw_tunnels_free(sw->cores[number]);
		fw_balancer_destroy(sw->cores[number]->next_hops.balancer);
		fw_node_free(&sw->cores[number]->node);
		free(sw->cores[number]);
	}
	fw_lsdb_destroy(sw->lsdb);
	fw_handoff_destroy(sw);
	free(sw->core_of_port);
	free((void *)sw->ports);
	free(sw);
}
