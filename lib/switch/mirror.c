/* SPDX-License-Identifier: Apache-2.0 */
/* The `mirror` stage shows matching transactions to a sink, on the core's worker. */
#include "switch/pipeline.h"

void
fw_stage_mirror(const struct fw_pod_stage *stage, struct fw_switch_core *core,
		struct fw_txn_list *burst)
{
	const struct fw_switch *sw = core->owner;
	struct fw_mirror *mirror = sw->mirrors[stage - sw->config->pipeline->stages];
	const struct fw_match *match = &stage->rules[0].match;
	/* A response has neither command nor address. */
	const bool only_requests = match->commands != UINT64_MAX || match->first_address != 0 ||
				   match->last_address != UINT64_MAX;

	for (const struct fw_txn *txn = burst->head; txn != NULL && mirror != NULL;
	     txn = txn->next) {
		if ((txn->header.kind == FW_REQUEST || !only_requests) &&
		    fw_match_holds(match, &txn->header))
			mirror->see(mirror, txn, core->node.now);
	}
}
