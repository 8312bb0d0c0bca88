/* SPDX-License-Identifier: Apache-2.0 */
/* Schedules an output's classes by priority, weight, rate and credits, on the link's worker. */
#include "ualink/link/egress.h"

/* A class's turn is one of the largest writes, and a flow's turn two. */
#define QUANTUM 256
/* A link without a rate is as fast as its core, which would be slowed by cutting runs so short. */
#define QUANTUM_WITHOUT_RATE 4096
#define VIRTUAL_TIME_PER_BYTE (1 << 16)
/* A capped class that has been waiting may make up for a core that was this late. */
#define CATCH_UP (100 * FW_US)
/* A run that is cut stays so on every later link, so one that lacks credits waits so long. If they
 * do not come, none waits again until a long run has gone. */
#define CREDIT_WAIT (50 * FW_US)

void
fw_egress_init(struct fw_egress *egress, const struct fw_schedule *schedule, fw_time lifetime,
	       uint64_t rate, struct fw_txn_pool *pool)
{
	egress->schedule = schedule;
	egress->lifetime = lifetime;
	egress->quantum = rate == FW_UNLIMITED ? QUANTUM_WITHOUT_RATE : QUANTUM;
	for (unsigned int index = 0; index < schedule->class_count; index++) {
		for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
			struct fw_flows *flows = &egress->flows[index][kind];

			flows->pool = pool;
			flows->quantum = 2 * egress->quantum;
			egress->classes[index].queues[kind].flows = flows;
		}
	}
}

static void
update_active(struct fw_egress *egress, unsigned int index)
{
	struct fw_egress_class *class = &egress->classes[index];

	if (class->queues[FW_REQUEST].front.head == NULL &&
	    class->queues[FW_RESPONSE].front.head == NULL) {
		egress->active &= ~(1 << index);
		class->backlogged = false;
	}
}

/* The shared pool's TX credits for one kind. They go first, to spare the channels' reserves. */
struct pool_credits {
	int32_t *commands, *data;
};

/* Sends all of `front`, if the budget and the pool cover it. Returns the bytes. */
FW_INLINE uint32_t
serve_whole(struct fw_fair_queue *queue, struct pool_credits pool, struct fw_txn_list *ready,
	    uint32_t budget)
{
	const int32_t count = queue->front.count, beats = fw_load_beats(queue->load);
	const uint32_t bytes = fw_load_cost(queue->load, count);

	if (bytes > budget || count > *pool.commands || beats > *pool.data)
		return 0;
	*pool.commands -= count;
	*pool.data -= beats;
	queue->load = 0;
	fw_txn_splice(ready, &queue->front);
	return bytes;
}

/*
 * Sends from `front` until it is empty, lacks credits or has used `budget`, and returns the bytes.
 * A run is cut only if it passes that by more than `slack`, or lacks credits and may not wait.
 */
static uint32_t
serve_part(struct fw_fair_queue *queue, struct fw_tx_credits *tx_credits, struct fw_txn_pool *pool,
	   struct fw_txn_list *ready, uint32_t budget, uint32_t slack, bool may_wait)
{
	uint32_t bytes = 0;

	while (queue->front.head != NULL && bytes < budget) {
		struct fw_txn *txn = queue->front.head;
		const int credit_pool = fw_tx_credits_choose(tx_credits, &txn->header);
		uint32_t count;

		if (credit_pool < 0)
			break;
		count = fw_tx_credits_afford(tx_credits, &txn->header, credit_pool,
					     fw_txn_count(txn));
		if (may_wait && count < fw_txn_count(txn))
			break;
		count = FW_MIN(count, fw_count_to_reach(txn, budget - bytes + slack));
		txn = fw_run_pop(pool, &queue->front, count);
		txn->header.credit_pool = credit_pool;
		fw_tx_credits_spend(tx_credits, &txn->header, (int32_t)count);
		bytes += count * fw_txn_cost(txn);
		queue->load -= fw_load_of(txn);
		fw_txn_append(ready, txn);
	}
	return bytes;
}

FW_INLINE uint32_t
serve_queue(struct fw_fair_queue *queue, enum fw_txn_kind kind, struct fw_tx_credits *tx_credits,
	    struct fw_tl_encoder *encoder, uint32_t budget, uint32_t slack, bool may_wait)
{
	struct fw_txn_list *ready = &encoder->ready[kind];
	const struct pool_credits pool = {
		&tx_credits->counts.of[kind][FW_POOL],
		&tx_credits->counts
			 .of[fw_tx_credits_data_class(tx_credits, kind, FW_POOL)][FW_POOL]};
	uint32_t bytes = 0;

	while (queue->front.head != NULL && bytes < budget) {
		bytes += serve_whole(queue, pool, ready, budget - bytes)
				 ?: serve_part(queue, tx_credits, encoder->pool, ready,
					       budget - bytes, slack, may_wait);
		if (queue->front.head != NULL || queue->in_flows == 0)
			break;
		fw_fair_queue_refill(queue);
	}
	return bytes;
}

/* Requests and responses get half of the bytes each, and either takes what the other leaves. */
static uint32_t
serve_class(struct fw_egress *egress, unsigned int index, struct fw_tx_credits *tx_credits,
	    struct fw_tl_encoder *encoder, uint32_t budget, fw_time now)
{
	struct fw_egress_class *class = &egress->classes[index];
	int32_t share = FW_MAX((int32_t)budget + class->request_lead, 0) / 2;
	const bool keeps_runs =
		encoder->favours_runs && egress->schedule->classes[index].rate == FW_UNLIMITED;
	const uint32_t slack = keeps_runs ? FW_LONGEST_RUN * (FW_BLOCK + FW_FIELD_COST) : 0;
	uint32_t bytes[FW_TXN_KINDS] = {0}, total = 0;

	for (unsigned int turn = 0; turn < 3 && total < budget; turn++) {
		enum fw_txn_kind kind = turn == 1 ? FW_REQUEST : FW_RESPONSE;
		const uint32_t paid = encoder->ready[kind].count;
		fw_time *whole_until = &class->keeps_whole_until[kind];
		uint32_t served = serve_queue(&class->queues[kind], kind, tx_credits, encoder,
					      turn == 0 ? (uint32_t)share : budget - total, slack,
					      now < *whole_until);

		if (keeps_runs && egress->awaits_credits &&
		    encoder->ready[kind].count - paid >= FW_LONGEST_SEALED_RUN)
			*whole_until = FW_NEVER;
		if (now < *whole_until && class->queues[kind].front.head != NULL) {
			*whole_until = FW_MIN(*whole_until, now + CREDIT_WAIT);
			egress->throttled_until = FW_MIN(egress->throttled_until, *whole_until);
		}
		if (served > 0)
			egress->served_at[kind] = now;
		bytes[kind] += served;
		total += served;
	}
	class->request_lead += (int32_t)bytes[FW_REQUEST] - (int32_t)bytes[FW_RESPONSE];
	class->request_lead = FW_MAX(FW_MIN(class->request_lead, 2 * QUANTUM), -2 * QUANTUM);
	encoder->ready_cost += total;
	update_active(egress, index);
	return total;
}

/* Whether a capped class may send now; if not, notes when it may. */
static bool
within_rate(struct fw_egress *egress, unsigned int index, fw_time now)
{
	struct fw_egress_class *class = &egress->classes[index];
	double bytes_per_ns = (double)egress->schedule->classes[index].rate / 8 / FW_SECOND;
	double most = QUANTUM + (class->backlogged ? bytes_per_ns * CATCH_UP : 0);

	class->tokens += (double)(now - class->tokens_at) * bytes_per_ns;
	class->tokens = FW_MIN(class->tokens, most);
	class->tokens_at = now;
	class->backlogged = true;
	if (class->tokens > 0)
		return true;
	egress->throttled_until =
		FW_MIN(egress->throttled_until, now + 1 + (fw_time)(-class->tokens / bytes_per_ns));
	return false;
}

/* The highest priority, and within it the class that is furthest behind its weight. */
static unsigned int
choose_class(struct fw_egress *egress, unsigned int candidates)
{
	const struct fw_class *config = egress->schedule->classes;
	unsigned int best;

	if (candidates & egress->overdue)
		candidates &= egress->overdue;
	for (best = __builtin_ctz(candidates); candidates != 0; candidates &= candidates - 1) {
		unsigned int index = __builtin_ctz(candidates);

		if (config[index].priority != config[best].priority
			    ? config[index].priority > config[best].priority
			    : (int64_t)(egress->classes[index].finish -
					egress->classes[best].finish) < 0)
			best = index;
	}
	return best;
}

/* A class that was idle or blocked saves up no turns: it is never behind one of its rank that
 * sends. */
static void
charge_class(struct fw_egress *egress, unsigned int index, uint32_t bytes)
{
	const struct fw_schedule *schedule = egress->schedule;
	struct fw_egress_class *class = &egress->classes[index];

	for (unsigned int other = 0; other < schedule->class_count; other++) {
		if (schedule->classes[other].priority == schedule->classes[index].priority &&
		    (int64_t)(egress->classes[other].finish - class->finish) < 0)
			egress->classes[other].finish = class->finish;
	}
	class->finish += (uint64_t)bytes * VIRTUAL_TIME_PER_BYTE / schedule->classes[index].weight;
	class->tokens -= bytes;
}

uint32_t
fw_egress_schedule(struct fw_egress *egress, struct fw_tx_credits *tx_credits,
		   struct fw_tl_encoder *encoder, uint32_t budget, fw_time now)
{
	unsigned int candidates = egress->active;
	uint32_t total = 0;

	egress->starved = false;
	egress->throttled_until = FW_NEVER;
	while (candidates != 0 && total < budget) {
		unsigned int index = choose_class(egress, candidates);
		bool capped = egress->schedule->classes[index].rate != FW_UNLIMITED;
		uint32_t turn = capped			    ? QUANTUM
				: candidates != 1U << index ? egress->quantum
							    : budget - total;
		uint32_t bytes = 0;

		if (!capped || within_rate(egress, index, now)) {
			bytes = serve_class(egress, index, tx_credits, encoder, turn, now);
			egress->starved |= bytes < turn && (egress->active >> index & 1);
		}
		if (bytes > 0)
			charge_class(egress, index, bytes);
		if (bytes < turn)
			candidates &= ~(1U << index);
		candidates &= egress->active;
		total += bytes;
	}
	return total;
}

void
fw_egress_expire(struct fw_egress *egress, fw_time now, struct fw_txn_list *expired)
{
	egress->overdue = 0;
	for (unsigned int index = 0; index < egress->schedule->class_count; index++) {
		for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
			struct fw_fair_queue *queue = &egress->classes[index].queues[kind];

			if (now >= egress->lifetime)
				fw_fair_queue_take_older(queue, now - egress->lifetime + 1,
							 expired);
			if (queue->front.head != NULL &&
			    now - queue->front.head->queued_at >= egress->lifetime / 4)
				egress->overdue |= 1 << index;
		}
		update_active(egress, index);
	}
}

void
fw_egress_drain(struct fw_egress *egress, enum fw_txn_kind kind, struct fw_txn_list *drained)
{
	for (unsigned int index = 0; index < egress->schedule->class_count; index++) {
		fw_fair_queue_take_older(&egress->classes[index].queues[kind], FW_NEVER, drained);
		update_active(egress, index);
	}
}

const struct fw_txn *
fw_egress_blocked(const struct fw_egress *egress, const struct fw_tx_credits *tx_credits,
		  enum fw_txn_kind kind)
{
	const struct fw_txn *oldest = NULL;

	for (unsigned int index = 0; index < egress->schedule->class_count; index++) {
		const struct fw_txn *head = egress->classes[index].queues[kind].front.head;

		if (head != NULL && fw_tx_credits_choose(tx_credits, &head->header) < 0 &&
		    (oldest == NULL || head->queued_at < oldest->queued_at))
			oldest = head;
	}
	return oldest;
}

fw_time
fw_egress_delay(const struct fw_egress *egress, fw_time now)
{
	fw_time earliest = now;

	for (unsigned int left = egress->active; left != 0; left &= left - 1) {
		const unsigned int index = __builtin_ctz(left);

		for (unsigned int kind = 0;
		     kind < FW_TXN_KINDS && egress->schedule->classes[index].rate == FW_UNLIMITED;
		     kind++) {
			const struct fw_txn *next = egress->classes[index].queues[kind].front.head;

			earliest = next == NULL ? earliest : FW_MIN(earliest, next->queued_at);
		}
	}
	return now - earliest;
}
