/* SPDX-License-Identifier: Apache-2.0 */
/* The `filter` stage: a denied request is answered with a protection violation. */
#include "switch/pipeline.h"

/* Between engines, IDs name no accelerator. The member's own switch has filtered what it asked. */
static bool
is_filtered(const struct fw_node *node, const struct fw_txn *txn)
{
	return txn->header.kind == FW_REQUEST &&
	       (txn->header.src != txn->header.dst ||
		fw_pod_neighbour(node->pod, node->index, txn->credit.port) <
			node->pod->accelerator_count);
}

bool
fw_filter_denies_any(const struct fw_pod_stage *stage, const struct fw_txn_header *request,
		     uint64_t bytes)
{
	for (const struct fw_rule *rule = stage->rules; rule < stage->rules + stage->rule_count;
	     rule++) {
		const struct fw_match *match = &rule->match;
		struct fw_txn_header first_hit = *request;

		first_hit.address = FW_MAX(request->address, match->first_address);
		first_hit.length = 1;
		if (first_hit.address >= request->address + bytes ||
		    !fw_match_holds(match, &first_hit))
			continue;
		if (rule->deny)
			return true;
		if (first_hit.address == request->address &&
		    match->last_address >= request->address + bytes - 1)
			break;
	}
	return false;
}

void
fw_stage_filter(const struct fw_pod_stage *stage, struct fw_switch_core *core,
		struct fw_txn_list *burst)
{
	struct fw_txn_list allowed = {0};

	FW_TXN_FOREACH(txn, burst) {
		const struct fw_rule *rule = is_filtered(&core->node, txn)
						     ? fw_stage_find_rule(stage, &txn->header)
						     : NULL;

		if (rule != NULL && rule->deny) {
			core->counters.denied++;
			fw_switch_refuse(core, txn, FW_STATUS_PROTECTION_VIOLATION);
		} else {
			fw_txn_append(&allowed, txn);
		}
	}
	*burst = allowed;
}
