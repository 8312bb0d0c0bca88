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

	bool saw_self_addressed; /* SRC equal to DST, ever: until then no engine need look */
	uint8_t allowance[FW_TXN_KINDS];
	struct fw_credits_seen credits_seen;
	uint32_t owed;		    /* halves, for all that wait */
	uint32_t filled;	    /* halves that the first of them has */
	struct fw_txn_list waiting; /* for halves, or behind one that does */
	struct fw_address_cache cache;
};

/* Starts a session. Transactions that were not whole are moved to `partial`. */
void fw_tl_parser_restart(struct fw_tl_parser *parser, struct fw_txn_list *partial);

/*
 * Takes every whole flit from the stream, and adds the transactions that they complete to `done`,
 * in order. Returns NULL, or the rule that the flit at the stream's head breaks; then the parser
 * must be restarted.
 */
const char *fw_tl_parse(struct fw_tl_parser *parser, struct fw_tl_stream *stream,
			struct fw_txn_list *done);
