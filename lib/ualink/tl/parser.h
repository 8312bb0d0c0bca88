/* SPDX-License-Identifier: Apache-2.0 */
/* Parses any bytes safely into transactions and credits, on a worker or a tool's thread. */
#pragma once

#include "ualink/tl/address_cache.h"
#include "ualink/tl/credits.h"
#include "ualink/tl/stream.h"

/* Zero it, set the first six members, and call fw_tl_parser_restart(). */
struct fw_tl_parser {
	struct fw_txn_pool *pool; /* has a buffer for every command that `permitted` allows */
	struct fw_credit_counts *permitted; /* what the sender may spend; each field is charged */
	struct fw_tx_credits *tx_credits;   /* takes the credits that the sender grants */
	uint16_t port;			    /* is noted in each transaction's credit */
	bool rows_by_source;
	bool secure;

	uint8_t allowance[FW_TXN_KINDS];
	uint32_t owed;		    /* halves, for all that wait */
	uint32_t filled;	    /* halves that the first of them has */
	struct fw_txn_list waiting; /* for halves, or behind one that does */
	struct fw_address_cache cache;
};

/* Starts a session. Transactions that were not whole are moved to `partial`. */
void fw_tl_parser_restart(struct fw_tl_parser *parser, struct fw_txn_list *partial);

/*
 * Takes every whole flit from the stream, a field at a time, and adds the single transactions that
 * they complete to `done`, in order. Returns NULL, or the rule that the flit at the stream's head
 * breaks; then the parser must be restarted.
 */
const char *fw_tl_parse(struct fw_tl_parser *parser, struct fw_tl_stream *stream,
			struct fw_txn_list *done);

/*
 * The same, but it gives runs, and keeps only the order of each flow: one kind between two ends. On
 * an open link, all responses without a token to one destination are a flow, and those with a token
 * are others. The stream lies in the room that the pool's slabs last offered, and its data stays
 * there. A control half is left in the stream until all of its data has come; either function can
 * go on from there.
 */
const char *fw_tl_parse_runs(struct fw_tl_parser *parser, struct fw_tl_stream *stream,
			     struct fw_txn_list *done);

/* The rest is what those two share. */

/* Takes a transaction's or a run's credits. Returns NULL, or the rule that it breaks instead. */
FW_INLINE const char *
fw_tl_charge(struct fw_tl_parser *parser, struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	const int32_t count = (int32_t)fw_txn_count(txn), beats = count * header->beats;
	int32_t *commands = &parser->permitted->of[header->kind][header->credit_pool];
	int32_t *data = &parser->permitted->of[FW_REQUEST_DATA + header->kind][header->credit_pool];

	if (fw_unlikely(*commands < count || *data < beats))
		return header->kind == FW_REQUEST ? "a request was sent without a credit"
						  : "a response was sent without a credit";
	*commands -= count;
	*data -= beats;
	txn->credit = (struct fw_txn_credit){parser->port, header->kind, header->credit_pool,
					     header->beats};
	return NULL;
}

static inline const char *
fw_tl_pacing_fault(enum fw_txn_kind kind)
{
	return kind == FW_REQUEST ? "requests come faster than pacing allows"
				  : "responses come faster than pacing allows";
}

#define FW_TL_NO_ROOM_FOR_TAGS "no room for authentication tags"

FW_INLINE const char *
fw_tl_check_unused(const uint8_t *half)
{
	if ((fw_load64(half) | fw_load64(half + 8) | fw_load64(half + 16) | fw_load64(half + 24)) ==
	    0)
		return NULL;
	return "an upper half holds something though nothing is owed";
}

/* Takes one half that is owed to the transactions that wait, and passes on those that are whole. */
void fw_tl_take_owed_half(struct fw_tl_parser *parser, const uint8_t *half,
			  struct fw_txn_list *done);
