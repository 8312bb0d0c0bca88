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
#define FW_CREDIT_POOLS (FW_CHANNELS + 1)
/* Each channel has this share of the buffers to itself, so a blocked one cannot stop the others. */
#define FW_RESERVED_SHARE 16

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
	int32_t of[FW_CREDIT_CLASSES][FW_CREDIT_POOLS];
};

/* What the peer has granted this end. All zero at first. */
struct fw_tx_credits {
	struct fw_credit_counts counts;
	bool complete;	  /* the peer's initial credits have all come */
	bool shared_data; /* its shared data credits serve both classes */
};

/* This end's buffers. Each is free and `owed`, `permitted` to the peer, or holds a transaction. */
struct fw_rx_credits {
	struct fw_credit_counts permitted, owed;
	int32_t owed_total[FW_CREDIT_CLASSES];
	uint32_t capacity; /* transactions of each kind */
};

/* Buffers for `capacity` transactions of 256 bytes of each kind, all owed. */
void fw_rx_credits_init(struct fw_rx_credits *rx_credits, uint32_t capacity);

/* A new session: what the peer held is owed again. Buffers in use follow as they are freed. */
void fw_rx_credits_restart(struct fw_rx_credits *rx_credits);

/* Grants as much of what is owed as one credit field holds, and returns that field. */
uint32_t fw_rx_credits_grant(struct fw_rx_credits *rx_credits);

/* Likewise for so many fields, each in a word. Those that are not needed are zero. */
void fw_rx_credits_grant_many(struct fw_rx_credits *rx_credits, uint64_t *fields, uint32_t count);

/* How many transactions hold buffers. */
uint32_t fw_rx_credits_in_use(const struct fw_rx_credits *rx_credits);

/* The shared pool has what the channels' reserves leave. */
static inline uint32_t
fw_rx_credits_in_pool(uint32_t capacity)
{
	return capacity - FW_CHANNELS * (capacity / FW_RESERVED_SHARE);
}

/* How many of the pool's commands the peer lacks, of the kind that it has fewest of. */
static inline uint32_t
fw_rx_credits_spent(const struct fw_rx_credits *rx_credits)
{
	return fw_rx_credits_in_pool(rx_credits->capacity) -
	       FW_MIN(rx_credits->permitted.of[FW_REQUEST_COMMANDS][FW_POOL],
		      rx_credits->permitted.of[FW_RESPONSE_COMMANDS][FW_POOL]);
}

static inline bool
fw_rx_credits_owes(const struct fw_rx_credits *rx_credits)
{
	const int32_t *total = rx_credits->owed_total;

	return (total[0] | total[1] | total[2] | total[3]) != 0;
}

/* Frees the buffers of `count` transactions that each hold these credits. */
FW_INLINE void
fw_rx_credits_free(struct fw_rx_credits *rx_credits, const struct fw_txn_credit *credit,
		   uint32_t count)
{
	const unsigned int kind = credit->kind, credit_pool = credit->credit_pool;
	const uint32_t beats = count * credit->beats;

	rx_credits->owed.of[kind][credit_pool] += count;
	rx_credits->owed.of[FW_REQUEST_DATA + kind][credit_pool] += beats;
	rx_credits->owed_total[kind] += count;
	rx_credits->owed_total[FW_REQUEST_DATA + kind] += beats;
}

/* What a control half has granted so far. All zero at its start. */
struct fw_credits_seen {
	uint32_t of_pool;     /* not zero in the place of each class that had a count */
	uint32_t of_channels; /* a bit for each class and channel */
};

/* The slow part of fw_tx_credits_add(). */
const char *fw_tx_credits_add_any(struct fw_tx_credits *tx_credits, uint32_t field,
				  struct fw_credits_seen *seen);

/* The bits that a credit field may have if it grants only to the pool. */
#define FW_POOL_CREDIT_COUNTS 0x01c71f1fU

/* The sum of up to a frame of such fields, with room for each class to grow. */
typedef uint64_t fw_credit_sum;

FW_INLINE fw_credit_sum
fw_credit_sum_of(uint32_t field)
{
	/* Every other count moves up, which leaves room between them. */
	return (field & 0x0007001fU) | (uint64_t)(field & 0x01c01f00U) << 24;
}

/* Whether it may be given such a sum. */
FW_INLINE bool
fw_tx_credits_take_sums(const struct fw_tx_credits *tx_credits)
{
	uint32_t held = 0;

#pragma GCC unroll 4
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++)
		held |= tx_credits->counts.of[which][FW_POOL];
	return held < FW_MOST_CREDITS_HELD / 2 && !tx_credits->shared_data;
}

FW_INLINE void
fw_tx_credits_add_sum(struct fw_tx_credits *tx_credits, fw_credit_sum sum)
{
	tx_credits->counts.of[FW_RESPONSE_DATA][FW_POOL] += fw_get_bits(sum, 15, 0);
	tx_credits->counts.of[FW_RESPONSE_COMMANDS][FW_POOL] += fw_get_bits(sum, 31, 16);
	tx_credits->counts.of[FW_REQUEST_DATA][FW_POOL] += fw_get_bits(sum, 45, 32);
	tx_credits->counts.of[FW_REQUEST_COMMANDS][FW_POOL] += fw_get_bits(sum, 63, 46);
}

/* Adds one credit field. Returns the rule that the field breaks, or NULL. */
FW_INLINE const char *
fw_tx_credits_add(struct fw_tx_credits *tx_credits, uint32_t field, struct fw_credits_seen *seen)
{
	if (fw_unlikely((field & ~FW_POOL_CREDIT_COUNTS) != 0 || seen->of_pool != 0 ||
			!fw_tx_credits_take_sums(tx_credits)))
		return fw_tx_credits_add_any(tx_credits, field, seen);
	fw_tx_credits_add_sum(tx_credits, fw_credit_sum_of(field));
	seen->of_pool = field;
	return NULL;
}

/* The peer's message that its initial credits are complete. */
void fw_tx_credits_complete(struct fw_tx_credits *tx_credits, bool shared_data);

FW_INLINE enum fw_credit_class
fw_tx_credits_data_class(const struct fw_tx_credits *tx_credits, unsigned int kind,
			 unsigned int credit_pool)
{
	return tx_credits->shared_data && credit_pool == FW_POOL ? FW_REQUEST_DATA
								 : FW_REQUEST_DATA + kind;
}

FW_INLINE bool
fw_tx_credits_covers(const struct fw_tx_credits *tx_credits, unsigned int kind,
		     unsigned int credit_pool, unsigned int beats)
{
	return tx_credits->counts.of[kind][credit_pool] > 0 &&
	       tx_credits->counts.of[fw_tx_credits_data_class(tx_credits, kind, credit_pool)]
				    [credit_pool] >= (int32_t)beats;
}

/* The credit pool that can pay, or -1. The shared one goes first, to spare the reserves. */
FW_INLINE int
fw_tx_credits_choose(const struct fw_tx_credits *tx_credits, const struct fw_txn_header *header)
{
	if (fw_tx_credits_covers(tx_credits, header->kind, FW_POOL, header->beats))
		return FW_POOL;
	return fw_tx_credits_covers(tx_credits, header->kind, header->vc, header->beats)
		       ? header->vc
		       : -1;
}

/* How many transactions with this header a credit pool can pay for, up to `most`. */
FW_INLINE uint32_t
fw_tx_credits_afford(const struct fw_tx_credits *tx_credits, const struct fw_txn_header *header,
		     unsigned int credit_pool, uint32_t most)
{
	const uint32_t count =
		FW_MIN(most, (uint32_t)tx_credits->counts.of[header->kind][credit_pool]);
	const uint32_t data = tx_credits->counts.of[fw_tx_credits_data_class(
		tx_credits, header->kind, credit_pool)][credit_pool];

	return count * header->beats <= data ? count : data / header->beats;
}

/* Takes the credits of `count` transactions from the credit pool that their header names. */
FW_INLINE void
fw_tx_credits_spend(struct fw_tx_credits *tx_credits, const struct fw_txn_header *header,
		    int32_t count)
{
	const unsigned int kind = header->kind, credit_pool = header->credit_pool;

	tx_credits->counts.of[kind][credit_pool] -= count;
	tx_credits->counts
		.of[fw_tx_credits_data_class(tx_credits, kind, credit_pool)][credit_pool] -=
		count * header->beats;
}
