/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps traffic inside its vpod. The switch by which a transaction enters the pod decides. */
#include "switch/pipeline.h"

static bool
crosses(const struct fw_node *node, const struct fw_txn *txn)
{
	const struct fw_pod *pod = node->pod;
	const struct fw_txn_header *header = &txn->header;
	const uint32_t sender = fw_pod_neighbour(pod, node->index, txn->credit.port);
	const uint16_t id = pod->nodes[sender].id;

	if (sender >= pod->accelerator_count)
		return false;
	/* The port says who sent it. Under another's ID a request's answer would go to that one,
	 * and a response would shut that one's stream. In clear, nothing relies on a response's
	 * source. */
	if (header->src != id &&
	    (header->kind == FW_REQUEST || fw_pod_secure_vpod(pod, id) != NULL))
		return true;
	return id != header->dst && pod->node_of_id[header->dst] != FW_NONE &&
	       !fw_pod_may_talk(pod, id, header->dst);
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
