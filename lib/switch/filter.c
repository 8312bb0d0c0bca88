/* SPDX-License-Identifier: Apache-2.0 */
/* The `filter` stage: a denied request is answered with a protection violation. */
#include "switch/pipeline.h"

void
fw_stage_filter(const struct fw_pod_stage *stage, struct fw_switch_core *core,
		struct fw_txn_list *burst)
{
	struct fw_txn_list allowed = {0};

	FW_TXN_FOREACH(txn, burst) {
		const struct fw_rule *rule = txn->header.kind == FW_REQUEST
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
