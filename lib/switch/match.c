/* SPDX-License-Identifier: Apache-2.0 */
/* Matches transactions against the rules of a stage, on the core's worker. */
#include "switch/pipeline.h"
#include "ualink/tl/request.h"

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
