/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `classify` stage gives transactions their traffic class, on the core's worker. Rules see only
 * what a flow shares, so a flow stays in one queue, in order.
 */
#include "switch/pipeline.h"

void
fw_stage_classify(const struct fw_pod_stage *stage, struct fw_switch_core *core FW_UNUSED,
		  struct fw_txn_list *burst)
{
	FW_TXN_FOREACH(txn, burst) {
		const struct fw_rule *rule = fw_stage_find_rule(stage, &txn->header);

		if (rule != NULL)
			txn->header.traffic_class = rule->traffic_class;
	}
}
