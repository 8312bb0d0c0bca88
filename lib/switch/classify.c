/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `classify` stage gives transactions their traffic class, on the core's worker. Rules see only
 * what a flow shares, so a flow stays in one queue, in order.
 */
#include "switch/pipeline.h"

void
fw_classify(const struct fw_pod_stage *stage, struct fw_txn_header *header)
{
	for (uint32_t index = 0; index < stage->rule_count; index++) {
		if (fw_match_holds(&stage->rules[index].match, header)) {
			header->traffic_class = stage->rules[index].traffic_class;
			return;
		}
	}
}

void
fw_stage_classify(const struct fw_pod_stage *stage, struct fw_switch_core *core FW_UNUSED,
		  struct fw_txn_list *burst)
{
	FW_TXN_FOREACH(txn, burst)
		fw_classify(stage, &txn->header);
}
