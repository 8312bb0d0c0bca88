/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `collectives` stage passes the engine its transactions, on any core's worker. The engine runs
 * on the first core's, and the functions at the end of this file serve it there.
 */
#include "switch/handoff.h"
#include "switch/pipeline.h"

FW_INLINE bool
may_be_the_engines(const struct fw_txn_header *header)
{
	return fw_unlikely(header->src == header->dst) &&
	       (header->kind == FW_REQUEST || header->has_source);
}

void
fw_stage_collectives(const struct fw_pod_stage *stage FW_UNUSED, struct fw_switch_core *core,
		     struct fw_txn_list *burst)
{
	const struct fw_pod *pod = core->node.pod;
	struct fw_txn_list passing = {0};
	enum fw_node_kind far;

	/* A burst has come by one link. */
	if (burst->head == NULL ||
	    !core->node.link_at[burst->head->credit.port]->parser.saw_self_addressed)
		return;
	far = pod->nodes[fw_pod_neighbour(pod, core->node.index, burst->head->credit.port)].kind;
	FW_TXN_FOREACH(txn, burst) {
		if (!may_be_the_engines(&txn->header) ||
		    !fw_engine_claims(pod, far, &txn->header)) {
			fw_txn_append(&passing, txn);
			continue;
		}
		txn->own_tag = fw_port_session(fw_port_read(&core->next_hops, txn->credit.port));
		if (core->number == FW_ENGINE_CORE)
			fw_engine_take(core->owner->engine, txn);
		else
			fw_hand_over(core, txn, FW_ENGINE_CORE, FW_FOR_THE_ENGINE);
	}
	*burst = passing;
}

static struct fw_switch_core *
core_of_host(struct fw_engine_host *host)
{
	return FW_CONTAINER(host, struct fw_switch, engine_host)->cores[FW_ENGINE_CORE];
}

static void
send(struct fw_engine_host *host, struct fw_txn *txn, uint16_t port)
{
	fw_switch_send(core_of_host(host), txn, port);
}

static void
release(struct fw_engine_host *host, struct fw_txn *txn)
{
	fw_return_buffer(core_of_host(host), txn);
}

static bool
allows(struct fw_engine_host *host, const struct fw_txn_header *request, uint64_t bytes)
{
	const struct fw_pipeline *pipeline = core_of_host(host)->node.config->pipeline;

	for (uint32_t index = 0; index < pipeline->stage_count; index++) {
		if (pipeline->stages[index].kind == FW_STAGE_FILTER &&
		    fw_filter_denies_any(&pipeline->stages[index], request, bytes))
			return false;
	}
	return true;
}

static enum fw_lsa_state
link_state(struct fw_engine_host *host, uint16_t port)
{
	const struct fw_switch_core *core = core_of_host(host);
	const struct fw_balancer *balancer = core->next_hops.balancer;

	return balancer == NULL
		       ? FW_IN_SERVICE
		       : balancer->weights.link_states[core->node.config->links.items[port]];
}

const struct fw_engine_host fw_switch_as_host = {send, release, allows, link_state};
