/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps traffic inside its vpod. The switch by which a transaction enters the pod decides. */
#include "switch/pipeline.h"

FW_INLINE bool
crosses(const struct fw_pod *pod, uint16_t id, bool is_secure, const struct fw_txn_header *header)
{
	/* The port says who sent it. Under another's ID a request's answer would go to that one,
	 * and a response would shut that one's stream. In clear, nothing relies on a response's
	 * source. */
	if (header->src != id && (is_secure || header->kind == FW_REQUEST))
		return true;
	return !fw_pod_may_talk(pod, id, header->dst) && id != header->dst &&
	       pod->node_of_id[header->dst] != FW_NONE;
}

void
fw_keep_within_vpods(struct fw_switch_core *core, struct fw_txn_list *burst)
{
	/* A burst has come by one link. */
	const struct fw_pod *pod = core->node.pod;
	const uint32_t sender = fw_pod_neighbour(pod, core->node.index, burst->head->credit.port);
	const uint16_t id = pod->nodes[sender].id;
	const struct fw_txn *first = burst->head;
	struct fw_txn_list inside = {0};
	bool is_secure;

	if (sender >= pod->accelerator_count)
		return;
	is_secure = fw_pod_secure_vpod(pod, id) != NULL;
	while (first != NULL && !crosses(pod, id, is_secure, &first->header))
		first = first->next;
	if (fw_likely(first == NULL))
		return;
	FW_TXN_FOREACH(txn, burst) {
		if (crosses(pod, id, is_secure, &txn->header)) {
			core->counters.crossed_vpods++;
			fw_switch_refuse(core, txn, FW_STATUS_PROTECTION_VIOLATION);
		} else {
			fw_txn_append(&inside, txn);
		}
	}
	*burst = inside;
}
