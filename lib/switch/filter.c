/* SPDX-License-Identifier: Apache-2.0 */
/* The `filter` stage: a denied request is answered with a protection violation. */
#include "switch/pipeline.h"

/* A sealed request shows only which range of this size it is in, so it is denied if any of that is.
 */
#define HIDDEN_ADDRESSES (UINT64_C(1) << 18)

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

/* Recovery's requests touch no memory of ours, and what a rule allows could not go without them. */
static bool
is_exempt(const struct fw_pod *pod, const struct fw_txn_header *request)
{
	return fw_txn_is_recovery(request) && pod->node_of_id[request->dst] != FW_NONE &&
	       pod->nodes[pod->node_of_id[request->dst]].kind != FW_NODE_EXTERNAL;
}

static bool
denies(const struct fw_pod_stage *stage, const struct fw_txn *txn)
{
	struct fw_txn_header anywhere = txn->header;
	const struct fw_rule *rule;

	if (fw_txn_is_sealed(txn)) {
		anywhere.address -= anywhere.address % HIDDEN_ADDRESSES;
		return fw_filter_denies_any(stage, &anywhere, HIDDEN_ADDRESSES);
	}
	rule = fw_stage_find_rule(stage, &txn->header);
	return rule != NULL && rule->deny;
}

void
fw_stage_filter(const struct fw_pod_stage *stage, struct fw_switch_core *core,
		struct fw_txn_list *burst)
{
	struct fw_txn_list allowed = {0};

	FW_TXN_FOREACH(txn, burst) {
		if (is_filtered(&core->node, txn) && denies(stage, txn) &&
		    !is_exempt(core->node.pod, &txn->header)) {
			core->counters.denied++;
			fw_switch_refuse(core, txn, FW_STATUS_PROTECTION_VIOLATION);
		} else {
			fw_txn_append(&allowed, txn);
		}
	}
	*burst = allowed;
}
