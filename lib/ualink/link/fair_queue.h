/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Shares an output evenly between sources, on the link's worker. While the output keeps up this is
 * a plain list. Once it falls behind, arrivals wait in flow queues, which feed that list in turns.
 */
#pragma once

#include "ualink/tl/credits.h"
#include "ualink/tl/run.h"

#define FW_FLOW_QUEUES 64
/* One more is for traffic with an engine. That only borrows an ID, and never expires, so what
 * waited behind it might expire every time. It has no bit in `busy_flows`. */
#define FW_ENGINE_FLOW FW_FLOW_QUEUES

/* What some transactions carry, in one word so that one addition keeps it. */
typedef uint64_t fw_load;

FW_INLINE fw_load
fw_load_of(const struct fw_txn *txn)
{
	return ((fw_load)txn->header.beats << 32 | txn->header.halves) * fw_txn_count(txn);
}

FW_INLINE uint32_t
fw_load_beats(fw_load load)
{
	return load >> 32;
}

/* The sum of fw_txn_cost() of the `count` transactions. */
FW_INLINE uint32_t
fw_load_cost(fw_load load, uint32_t count)
{
	return (uint32_t)load * FW_HALF + count * FW_FIELD_COST;
}

/* These are kept apart, as they are seldom used. */
struct fw_flows {
	struct fw_txn_pool *pool; /* for cutting runs */
	uint32_t quantum;	  /* bytes in a flow's turn */
	struct fw_txn_list queues[FW_FLOW_QUEUES + 1];
};

/* How many transactions like this one it takes to reach `bytes`, which is not zero. */
FW_INLINE uint32_t
fw_count_to_reach(const struct fw_txn *txn, uint32_t bytes)
{
	const uint32_t count = fw_txn_count(txn), cost = fw_txn_cost(txn);

	return (count - 1) * cost < bytes ? count : (bytes - 1) / cost + 1;
}

/* All zero is empty. `front` is empty only when every flow queue is. */
struct fw_fair_queue {
	struct fw_txn_list front; /* each marked for the shared credit pool */
	fw_load load;		  /* of `front`, so that it can be paid for without a walk */
	fw_time open_at;	  /* the instant in which arrivals may go straight to `front` */
	uint64_t busy_flows;
	uint32_t in_flows;
	struct fw_flows *flows;
} FW_ALIGNED;

FW_INLINE uint32_t
fw_fair_queue_length(const struct fw_fair_queue *queue)
{
	return queue->front.count + queue->in_flows;
}

FW_INLINE void
fw_fair_queue_append(struct fw_fair_queue *queue, struct fw_txn *txn)
{
	queue->load += fw_load_of(txn);
	txn->header.credit_pool = FW_POOL;
	fw_txn_append(&queue->front, txn);
}

/* Adds a transaction if the queue is not empty and has not fallen behind: the usual, short way. */
FW_INLINE bool
fw_fair_queue_join(struct fw_fair_queue *queue, struct fw_txn *txn, fw_time now)
{
	if (fw_unlikely(queue->open_at != now || queue->front.head == NULL))
		return false;
	fw_fair_queue_append(queue, txn);
	txn->queued_at = now;
	return true;
}

FW_INLINE void
fw_fair_queue_push(struct fw_fair_queue *queue, struct fw_txn *txn, fw_time now)
{
	const struct fw_txn_header *header = &txn->header;
	unsigned int flow;

	txn->queued_at = now;
	if (queue->front.head == NULL)
		queue->open_at = now;
	if (fw_likely(queue->open_at == now)) {
		fw_fair_queue_append(queue, txn);
		return;
	}
	/* What is queued again keeps its time, so that instant may come back. */
	queue->open_at = FW_NEVER;
	/* A response may not name its source, but the port that it came by is as good. */
	flow = (header->kind == FW_REQUEST ? header->src : txn->credit.port + header->dst) %
	       FW_FLOW_QUEUES;
	if (fw_txn_is_self_addressed(header))
		flow = FW_ENGINE_FLOW;
	else
		queue->busy_flows |= UINT64_C(1) << flow;
	fw_txn_append(&queue->flows->queues[flow], txn);
	queue->in_flows += fw_txn_count(txn);
}

/* Gives each flow a turn. Call it when taking from `front` has left that empty. */
void fw_fair_queue_refill(struct fw_fair_queue *queue);

/* Moves what was queued before `time` to `taken`, keeping each source's order. Traffic with an
 * engine moves only if `time` is FW_NEVER. */
void fw_fair_queue_take_older(struct fw_fair_queue *queue, fw_time time, struct fw_txn_list *taken);
