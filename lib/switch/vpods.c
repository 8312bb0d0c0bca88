/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps requests inside their vpod. The switch by which a request enters the pod decides. */
#include "switch/pipeline.h"

static bool
crosses(const struct fw_node *node, const struct fw_txn *txn)
{
	const struct fw_pod *pod = node->pod;
	const struct fw_txn_header *header = &txn->header;
	uint32_t sender;

	if (header->kind != FW_REQUEST)
		return false;
	sender = fw_pod_neighbour(pod, node->index, txn->credit.port);
	if (sender >= pod->accelerator_count)
		return false;
	/* The port says who sent it: under another's ID, the answer would go to that one. */
	if (header->src != pod->nodes[sender].id)
		return true;
	return header->src != header->dst && pod->node_of_id[header->dst] != FW_NONE &&
	       !fw_pod_may_talk(pod, header->src, header->dst);
}

void
fw_keep_within_vpods(struct fw_switch_core *core, struct fw_txn_list *burst)
{
	struct fw_txn_list inside = {0};

	FW_TXN_FOREACH(txn, burst) {
		if (fw_unlikely(crosses(&core->node, txn))) {
			core->counters.crossed_vpods++;
			fw_switch_refuse(core, txn, FW_STATUS_PROTECTION_VIOLATION);
		} else {
			fw_txn_append(&inside, txn);
		}
	}
	*burst = inside;
}
