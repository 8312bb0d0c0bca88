/* SPDX-License-Identifier: Apache-2.0 */
/* Passes a burst through a switch's stages, on the worker of the core that received it. */
#include "switch/pipeline.h"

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

		switch (stage->kind) {
#define RUN_STAGE(kind, function)             \
	case kind:                            \
		function(stage, core, burst); \
		break;
			FW_STAGE_FUNCTIONS(RUN_STAGE)
		case FW_STAGE_BALANCE:	/* it acts as the burst is routed: see lb/next_hop.h */
		case FW_STAGE_SCHEDULE: /* it acts at each output: see ualink/link/egress.h */
			break;
		}
	}
}
