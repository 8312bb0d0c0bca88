/* SPDX-License-Identifier: Apache-2.0 */
/* Serves a congested queue's sources in turns, on the link's worker. */
#include "ualink/link/fair_queue.h"

FW_INLINE struct fw_txn *
pop_flow(struct fw_fair_queue *queue, unsigned int flow, uint32_t most)
{
	struct fw_txn_list *list = &queue->flows->queues[flow];
	struct fw_txn *txn = fw_run_pop(queue->flows->pool, list, most);

	queue->in_flows -= fw_txn_count(txn);
	if (list->head == NULL && flow != FW_ENGINE_FLOW)
		queue->busy_flows &= ~(UINT64_C(1) << flow);
	return txn;
}

FW_INLINE void
give_turn(struct fw_fair_queue *queue, unsigned int flow)
{
	const struct fw_txn_list *list = &queue->flows->queues[flow];
	const uint32_t quantum = queue->flows->quantum;

	for (uint32_t bytes = 0; bytes < quantum && list->head != NULL;) {
		struct fw_txn *txn =
			pop_flow(queue, flow, fw_count_to_reach(list->head, quantum - bytes));

		bytes += fw_txn_count(txn) * fw_txn_cost(txn);
		fw_fair_queue_append(queue, txn);
	}
}

void
fw_fair_queue_refill(struct fw_fair_queue *queue)
{
	for (uint64_t left = queue->busy_flows; left != 0; left &= left - 1)
		give_turn(queue, __builtin_ctzll(left));
	if (queue->in_flows > 0)
		give_turn(queue, FW_ENGINE_FLOW);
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
		const unsigned int flow = __builtin_ctzll(left);
		const struct fw_txn_list *list = &queue->flows->queues[flow];

		while (list->head != NULL && is_older(list->head, time))
			fw_txn_append(taken, pop_flow(queue, flow, FW_LONGEST_RUN));
	}
	while (time == FW_NEVER && queue->in_flows > 0)
		fw_txn_append(taken, pop_flow(queue, FW_ENGINE_FLOW, FW_LONGEST_RUN));
	if (queue->front.head == NULL)
		fw_fair_queue_refill(queue);
}
