/* SPDX-License-Identifier: Apache-2.0 */
/* The `mirror` stage shows matching transactions to a sink, on the core's worker. */
#include "switch/pipeline.h"

static void
show(const struct fw_match *match, struct fw_mirror *mirror, const struct fw_txn *txn, fw_time now)
{
	/* A response has neither command nor address. */
	const bool only_requests = match->commands != UINT64_MAX || match->first_address != 0 ||
				   match->last_address != UINT64_MAX;

	if ((txn->header.kind == FW_REQUEST || !only_requests) &&
	    fw_match_holds(match, &txn->header))
		mirror->see(mirror, txn, now);
}

void
fw_stage_mirror(const struct fw_pod_stage *stage, struct fw_switch_core *core,
		struct fw_txn_list *burst)
{
	const struct fw_switch *sw = core->owner;
	struct fw_mirror *mirror = sw->mirrors[stage - sw->config->pipeline->stages];
	const struct fw_match *match = &stage->rules[0].match;
	struct fw_txn single;

	for (const struct fw_txn *txn = burst->head; txn != NULL && mirror != NULL;
	     txn = txn->next) {
		if (!fw_match_holds_for_flow(match, &txn->header))
			continue;
		if (!fw_txn_is_run(txn))
			show(match, mirror, txn, core->node.now);
		for (unsigned int index = 0; index < txn->header.run_length; index++) {
			fw_run_extract(txn, index, &single);
			show(match, mirror, &single, core->node.now);
		}
	}
}
