/* SPDX-License-Identifier: Apache-2.0 */
/* Queues and schedules what waits to leave by a link, by class and kind, on its worker. */
#pragma once

#include "pod/pod.h"
#include "ualink/link/fair_queue.h"
#include "ualink/tl/encoder.h"

struct fw_egress_class {
	struct fw_fair_queue queues[FW_TXN_KINDS];
	int32_t request_lead; /* bytes by which requests are ahead of responses */
	bool backlogged;
	uint64_t finish; /* in virtual time: bytes over weight */
	double tokens;	 /* bytes that its rate allows */
	fw_time tokens_at;
	fw_time keeps_whole_until[FW_TXN_KINDS]; /* its runs, if they lack credits */
};

struct fw_egress {
	const struct fw_schedule *schedule;
	fw_time lifetime;
	uint32_t quantum; /* bytes that a class sends in one turn while others wait */
	uint8_t active;	  /* bit n: class n has something queued */
	uint8_t overdue;  /* bit n: class n has waited so long that it goes before any priority */
	bool starved;	  /* the last round ended for want of credits */
	bool is_awaited;  /* the responses that it has must not wait: see coalescing.h */
	bool awaits_credits;	 /* the link sets it if its peer has enough for any run */
	fw_time throttled_until; /* when a rate cap or a wait for credits ends, or FW_NEVER */
	fw_time served_at[FW_TXN_KINDS];
	struct fw_egress_class classes[FW_MAX_CLASSES];
	struct fw_flows flows[FW_MAX_CLASSES][FW_TXN_KINDS];
};

/* `egress` is zeroed, or its schedule or rate has changed. `pool` is for cutting runs. */
void fw_egress_init(struct fw_egress *egress, const struct fw_schedule *schedule, fw_time lifetime,
		    uint64_t rate, struct fw_txn_pool *pool);

/* The caller is about to queue it there. */
FW_INLINE struct fw_fair_queue *
fw_egress_queue_for(struct fw_egress *egress, const struct fw_txn *txn)
{
	egress->is_awaited |=
		txn->header.kind == FW_RESPONSE ? !txn->header.may_wait : !fw_txn_is_run(txn);
	return egress->classes[txn->header.traffic_class].queues + txn->header.kind;
}

/*
 * Queues a transaction behind others of this instant, or returns false. Their link is usable, or
 * they would be gone, and it will be served for them; so neither needs a look.
 */
FW_INLINE bool
fw_egress_join(struct fw_egress *egress, struct fw_txn *txn, fw_time now)
{
	return fw_fair_queue_join(fw_egress_queue_for(egress, txn), txn, now);
}

FW_INLINE void
fw_egress_push(struct fw_egress *egress, struct fw_txn *txn, fw_time now)
{
	egress->active |= 1 << txn->header.traffic_class;
	fw_fair_queue_push(fw_egress_queue_for(egress, txn), txn, now);
}

/* Pays for about `budget` bytes of traffic, hands them to the encoder, and returns how many. */
uint32_t fw_egress_schedule(struct fw_egress *egress, struct fw_tx_credits *tx_credits,
			    struct fw_tl_encoder *encoder, uint32_t budget, fw_time now);

/* Moves what has been queued for its lifetime to `expired`, and marks the overdue classes. */
void fw_egress_expire(struct fw_egress *egress, fw_time now, struct fw_txn_list *expired);

/* Moves every transaction of one kind to `drained`. */
void fw_egress_drain(struct fw_egress *egress, enum fw_txn_kind kind, struct fw_txn_list *drained);

/* The oldest transaction of one kind that is first in its queue and lacks credits, or NULL. */
const struct fw_txn *fw_egress_blocked(const struct fw_egress *egress,
				       const struct fw_tx_credits *tx_credits,
				       enum fw_txn_kind kind);

/* How long the transactions that are next have waited, in the classes that no rate holds back. */
fw_time fw_egress_delay(const struct fw_egress *egress, fw_time now);
