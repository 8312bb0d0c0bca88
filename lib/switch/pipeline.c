/* SPDX-License-Identifier: Apache-2.0 */
#include "switch/pipeline.h"

#include "ualink/tl/request.h"

static fw_stage_function *const stages[] = {
	[FW_STAGE_FILTER] = fw_stage_filter,
	[FW_STAGE_CLASSIFY] = fw_stage_classify,
	[FW_STAGE_COLLECTIVES] = fw_stage_collectives,
	[FW_STAGE_BALANCE] = NULL,  /* it acts as the burst is routed: see lb/next_hop.h */
	[FW_STAGE_SCHEDULE] = NULL, /* it acts at each output: see ualink/egress.h */
	[FW_STAGE_MIRROR] = fw_stage_mirror,
};

void
fw_pipeline_run(const struct fw_pipeline *pipeline, struct fw_switch_core *core,
		struct fw_txn_list *burst)
{
	if (pipeline->schedule.default_class != 0) {
		FW_TXN_FOREACH(txn, burst)
			txn->header.traffic_class = pipeline->schedule.default_class;
	}
	if (fw_pod_checks_vpods(core->node.pod))
		fw_keep_within_vpods(core, burst);
	for (uint32_t index = 0; index < pipeline->stage_count; index++) {
		const struct fw_pod_stage *stage = &pipeline->stages[index];

		if (stages[stage->kind] != NULL)
			stages[stage->kind](stage, core, burst);
	}
}

static bool
request_matches(const struct fw_match *match, const struct fw_txn_header *request)
{
	unsigned int touched = request->length;

	if (fw_command_is_atomic(request->command) &&
	    fw_atomic_operation(request->attr) == FW_ATOMIC_CAS)
		touched = FW_HALF;
	return fw_id_set_has(&match->from, request->src) &&
	       fw_id_set_has(&match->to, request->dst) &&
	       (match->commands >> request->command & 1) &&
	       request->address <= match->last_address &&
	       request->address + touched > match->first_address;
}

bool
fw_match_holds(const struct fw_match *match, const struct fw_txn_header *header)
{
	if (!(match->channels >> header->vc & 1))
		return false;
	if (header->kind == FW_REQUEST)
		return request_matches(match, header);
	return fw_id_set_has(&match->from, header->dst) &&
	       (!header->has_source || fw_id_set_has(&match->to, header->src));
}

const struct fw_rule *
fw_stage_find_rule(const struct fw_pod_stage *stage, const struct fw_txn_header *header)
{
	for (uint32_t index = 0; index < stage->rule_count; index++) {
		if (fw_match_holds(&stage->rules[index].match, header))
			return &stage->rules[index];
	}
	return NULL;
}
