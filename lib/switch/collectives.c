/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `collectives` stage passes the engine its transactions, on any core's worker. The engine
 * decides on the first core's, and the functions at the end of this file serve it there.
 */
#include "switch/pipeline.h"
#include "switch/receipts.h"
#include "switch/tasks.h"
#include "switch/tunnels.h"

static bool
has_self_addressed(const struct fw_txn_list *burst)
{
	for (const struct fw_txn *txn = burst->head; txn != NULL; txn = txn->next) {
		if (fw_unlikely(fw_txn_is_self_addressed(&txn->header)))
			return true;
	}
	return false;
}

/* Passes a transaction or a run to the engine, if it is the engine's. */
static bool
claim(struct fw_switch_core *core, struct fw_txn *txn)
{
	const struct fw_pod *pod = core->node.pod;
	const struct fw_pod_node *far =
		&pod->nodes[fw_pod_neighbour(pod, core->node.index, txn->credit.port)];
	const uint16_t id = txn->header.src;

	if (!fw_engine_claims(pod, far->kind, &txn->header))
		return false;
	/* A member has its own ID, and a trunk one for each secure vpod. */
	if (fw_likely(id ==
		      (far->kind == FW_NODE_SWITCH ? fw_engine_trunk_id(pod, id) : far->id))) {
		fw_tunnels_receive(core, txn);
	} else {
		core->engine_counters.engine_stale_messages++;
		fw_return_buffer(core, txn);
	}
	return true;
}

void
fw_stage_collectives(const struct fw_pod_stage *stage FW_UNUSED, struct fw_switch_core *core,
		     struct fw_txn_list *burst)
{
	struct fw_txn_list passing = {0};

	if (!has_self_addressed(burst))
		return;
	FW_TXN_FOREACH(txn, burst) {
		if (!fw_txn_is_self_addressed(&txn->header) || !claim(core, txn))
			fw_txn_append(&passing, txn);
	}
	if (core->number == FW_ENGINE_CORE)
		fw_engine_work(core->owner->engine);
	*burst = passing;
}

static void
send(struct fw_circuit *circuit, struct fw_txn *txn)
{
	fw_tasks_send(fw_switch_core_of(circuit->owner->node), txn, circuit->port);
}

static void
delegate(struct fw_node *node, const struct fw_engine_task *task)
{
	fw_tasks_post(fw_switch_core_of(node), task);
}

static bool
allows(struct fw_node *node, const struct fw_txn_header *request, uint64_t bytes)
{
	const struct fw_pipeline *pipeline = node->config->pipeline;

	for (uint32_t index = 0; index < pipeline->stage_count; index++) {
		if (pipeline->stages[index].kind == FW_STAGE_FILTER &&
		    fw_filter_denies_any(&pipeline->stages[index], request, bytes))
			return false;
	}
	return true;
}

static enum fw_lsa_state
link_state(struct fw_node *node, uint16_t port)
{
	const struct fw_switch_core *core = fw_switch_core_of(node);
	const struct fw_balancer *balancer = core->next_hops.balancer;

	return balancer == NULL
		       ? FW_IN_SERVICE
		       : balancer->weights.link_states[core->node.config->links.items[port]];
}

const struct fw_engine_host fw_switch_as_host = {
	send, fw_switch_release_for, fw_switch_split_for, delegate, allows, link_state,
};
