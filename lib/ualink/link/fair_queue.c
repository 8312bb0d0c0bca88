/* SPDX-License-Identifier: Apache-2.0 */
/* Serves a congested queue's sources in turns, on the link's worker. */
#include "ualink/link/fair_queue.h"

/* Bytes in a flow's turn: two of the largest writes. */
#define QUANTUM 512

FW_INLINE struct fw_txn *
pop_flow(struct fw_fair_queue *queue, unsigned int flow)
{
	struct fw_txn *txn = fw_txn_pop(&queue->flows[flow]);

	queue->in_flows--;
	if (queue->flows[flow].head == NULL)
		queue->busy_flows &= ~(UINT64_C(1) << flow);
	return txn;
}

void
fw_fair_queue_refill(struct fw_fair_queue *queue)
{
	for (uint64_t left = queue->busy_flows; left != 0; left &= left - 1) {
		unsigned int flow = __builtin_ctzll(left);

		for (uint32_t bytes = 0; bytes < QUANTUM && queue->flows[flow].head != NULL;) {
			struct fw_txn *txn = pop_flow(queue, flow);

			bytes += fw_txn_cost(txn);
			fw_fair_queue_append(queue, txn);
		}
	}
}

static bool
is_older(const struct fw_txn *txn, fw_time time)
{
	return time == FW_NEVER ||
	       (txn->queued_at < time && !fw_txn_is_self_addressed(&txn->header));
}

void
fw_fair_queue_take_older(struct fw_fair_queue *queue, fw_time time, struct fw_txn_list *taken)
{
	const struct fw_txn_list all = queue->front;

	queue->front = (struct fw_txn_list){0};
	queue->load = 0;
	FW_TXN_FOREACH(txn, &all) {
		if (is_older(txn, time))
			fw_txn_append(taken, txn);
		else
			fw_fair_queue_append(queue, txn);
	}
	for (uint64_t left = queue->busy_flows; left != 0; left &= left - 1) {
		unsigned int flow = __builtin_ctzll(left);

		while (queue->flows[flow].head != NULL && is_older(queue->flows[flow].head, time))
			fw_txn_append(taken, pop_flow(queue, flow));
	}
	if (queue->front.head == NULL)
		fw_fair_queue_refill(queue);
}
