/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Counts credits for flow control (section 5.8), on the link's worker. TX credits say what this end
 * may send, and RX credits what it has let its peer send.
 */
#pragma once

#include "ualink/tl/field.h"
#include "ualink/tl/txn.h"

/* Each virtual channel has a credit pool of its own, and FW_POOL is the one that all share. */
#define FW_POOL FW_CHANNELS
#define FW_STOCKS (FW_CHANNELS + 1)

/* In the order of a credit field. The first two are numbered as enum fw_txn_kind. */
enum fw_credit_class {
	FW_REQUEST_COMMANDS,
	FW_RESPONSE_COMMANDS,
	FW_REQUEST_DATA,
	FW_RESPONSE_DATA,
	FW_CREDIT_CLASSES,
};

/* Far above any real buffer, and far below overflow. */
#define FW_MOST_CREDITS_HELD (1 << 24)

/* In a field, a count is led by its channel, and that by a bit that is clear for the pool. */
static const struct {
	uint8_t high, low;
} fw_credit_places[FW_CREDIT_CLASSES] = {
	{FW_CREDITS_REQUEST_COMMANDS},
	{FW_CREDITS_RESPONSE_COMMANDS},
	{FW_CREDITS_REQUEST_DATA},
	{FW_CREDITS_RESPONSE_DATA},
};

FW_INLINE unsigned int
fw_credit_count_bits(enum fw_credit_class which)
{
	return fw_credit_places[which].high - fw_credit_places[which].low + 1 - 3;
}

struct fw_credit_counts {
	int32_t of[FW_CREDIT_CLASSES][FW_STOCKS];
};

/* What the peer has granted this end. All zero at first. */
struct fw_credit_wallet {
	struct fw_credit_counts counts;
	bool complete;	  /* the peer's initial credits have all come */
	bool shared_data; /* its shared data credits serve both classes */
};

/* This end's buffers. Each is free and `owed`, `permitted` to the peer, or holds a transaction. */
struct fw_credit_ledger {
	struct fw_credit_counts permitted, owed;
	int32_t owed_total[FW_CREDIT_CLASSES];
	uint32_t capacity; /* transactions of each kind */
};

/* Buffers for `capacity` transactions of 256 bytes of each kind, all owed. */
void fw_ledger_init(struct fw_credit_ledger *ledger, uint32_t capacity);

/* A new session: what the peer held is owed again. Buffers in use follow as they are freed. */
void fw_ledger_restart(struct fw_credit_ledger *ledger);

/* Grants as much of what is owed as one credit field holds, and returns that field. */
uint32_t fw_ledger_grant(struct fw_credit_ledger *ledger);

/* How many transactions hold buffers. */
uint32_t fw_ledger_in_use(const struct fw_credit_ledger *ledger);

static inline bool
fw_ledger_owes(const struct fw_credit_ledger *ledger)
{
	const int32_t *total = ledger->owed_total;

	return (total[0] | total[1] | total[2] | total[3]) != 0;
}

/* Whether two transactions hold credits of one link, kind and credit pool. */
FW_INLINE bool
fw_credits_are_alike(const struct fw_txn_credit *a, const struct fw_txn_credit *b)
{
	return memcmp(a, b, offsetof(struct fw_txn_credit, beats)) == 0;
}

/* Frees the buffers of `count` transactions with like credits, and `beats` in all. */
FW_INLINE void
fw_ledger_free_many(struct fw_credit_ledger *ledger, const struct fw_txn_credit *credit,
		    uint32_t count, uint32_t beats)
{
	const unsigned int kind = credit->kind, stock = credit->stock;

	ledger->owed.of[kind][stock] += count;
	ledger->owed.of[FW_REQUEST_DATA + kind][stock] += beats;
	ledger->owed_total[kind] += count;
	ledger->owed_total[FW_REQUEST_DATA + kind] += beats;
}

FW_INLINE void
fw_ledger_free(struct fw_credit_ledger *ledger, const struct fw_txn_credit *credit)
{
	fw_ledger_free_many(ledger, credit, 1, credit->beats);
}

/* What a control half has granted so far. All zero at its start. */
struct fw_credits_seen {
	uint32_t of_pool;     /* not zero in the place of each class that had a count */
	uint32_t of_channels; /* a bit for each class and channel */
};

/* The slow part of fw_wallet_add(). */
const char *fw_wallet_add_any(struct fw_credit_wallet *wallet, uint32_t field,
			      struct fw_credits_seen *seen);

/* Adds one credit field. Returns the rule that the field breaks, or NULL. */
FW_INLINE const char *
fw_wallet_add(struct fw_credit_wallet *wallet, uint32_t field, struct fw_credits_seen *seen)
{
	uint32_t leads = 0, held = 0;

#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		leads |= 7U << (fw_credit_places[which].high - 2);
		held |= wallet->counts.of[which][FW_POOL];
	}
	if (fw_unlikely((field & leads) != 0 || seen->of_pool != 0 ||
			held >= FW_MOST_CREDITS_HELD || wallet->shared_data))
		return fw_wallet_add_any(wallet, field, seen);
#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++)
		wallet->counts.of[which][FW_POOL] += fw_get_bits(
			field, fw_credit_places[which].high, fw_credit_places[which].low);
	seen->of_pool = field;
	return NULL;
}

/* The peer's message that its initial credits are complete. */
void fw_wallet_complete(struct fw_credit_wallet *wallet, bool shared_data);

FW_INLINE enum fw_credit_class
fw_wallet_data_class(const struct fw_credit_wallet *wallet, unsigned int kind, unsigned int stock)
{
	return wallet->shared_data && stock == FW_POOL ? FW_REQUEST_DATA : FW_REQUEST_DATA + kind;
}

FW_INLINE bool
fw_wallet_covers(const struct fw_credit_wallet *wallet, unsigned int kind, unsigned int stock,
		 unsigned int beats)
{
	return wallet->counts.of[kind][stock] > 0 &&
	       wallet->counts.of[fw_wallet_data_class(wallet, kind, stock)][stock] >=
		       (int32_t)beats;
}

/* The credit pool that can pay, or -1. The shared one goes first, to spare the reserves. */
FW_INLINE int
fw_wallet_choose(const struct fw_credit_wallet *wallet, const struct fw_txn_header *header)
{
	if (fw_wallet_covers(wallet, header->kind, FW_POOL, header->beats))
		return FW_POOL;
	return fw_wallet_covers(wallet, header->kind, header->vc, header->beats) ? header->vc : -1;
}

/* Takes a transaction's credits from the credit pool that its header names. */
FW_INLINE void
fw_wallet_spend(struct fw_credit_wallet *wallet, const struct fw_txn_header *header)
{
	unsigned int kind = header->kind, stock = header->stock, beats = header->beats;

	wallet->counts.of[kind][stock]--;
	wallet->counts.of[fw_wallet_data_class(wallet, kind, stock)][stock] -= beats;
}

FW_INLINE void
fw_wallet_refund(struct fw_credit_wallet *wallet, const struct fw_txn_header *header)
{
	unsigned int kind = header->kind, stock = header->stock;

	wallet->counts.of[kind][stock]++;
	wallet->counts.of[fw_wallet_data_class(wallet, kind, stock)][stock] += header->beats;
}
