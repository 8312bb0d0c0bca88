/* SPDX-License-Identifier: Apache-2.0 */
/* Encodes transactions and credits as TL flits, on the link's worker or a tool's thread. */
#pragma once

#include "ualink/tl/address_cache.h"
#include "ualink/tl/credits.h"
#include "ualink/tl/stream.h"

/* Zero it, set the first six members, and call fw_tl_encoder_restart(). */
struct fw_tl_encoder {
	struct fw_rx_credits *rx_credits; /* the credits that it returns */
	struct fw_txn_pool *pool;	  /* for cutting runs; NULL if it is given none */
	bool rows_by_source;
	bool keep_source;  /* never drop a response's SRC to make it short */
	bool secure;	   /* nothing is short, and each transaction's `auth_tag` goes with it */
	bool favours_runs; /* as run_encoder.h lays them out */

	bool announced; /* the initial credits and their closing message have gone */
	bool holding;	/* the last half is owed, and waits for the next control half */
	bool held_is_message;
	uint8_t next_way;
	uint8_t last_run_kind; /* that went in pairs */
	uint8_t allowance[FW_TXN_KINDS];
	uint32_t ready_cost;
	struct fw_txn_list ready[FW_TXN_KINDS]; /* paid for, and not yet encoded */
	uint8_t held[FW_HALF];
	struct fw_address_cache cache;
};

/* Queues a transaction or a run whose credits are spent, and whose header names their credit pool.
 */
FW_INLINE void
fw_tl_encoder_push(struct fw_tl_encoder *encoder, struct fw_txn *txn)
{
	encoder->ready_cost += fw_txn_count(txn) * fw_txn_cost(txn);
	fw_txn_append(&encoder->ready[txn->header.kind], txn);
}

FW_INLINE size_t
fw_tl_cache_row(const struct fw_tl_encoder *encoder, const struct fw_txn_header *request)
{
	return encoder->rows_by_source ? request->src : request->dst;
}

/* Makes a request's long field load the next way of the address cache, and returns that way. */
static inline unsigned int
fw_tl_load_cache(struct fw_tl_encoder *encoder, const struct fw_txn_header *request, uint8_t *field)
{
	const unsigned int way = encoder->next_way++ % FW_CACHE_WAYS;

	fw_address_cache_load(&encoder->cache, fw_tl_cache_row(encoder, request), way,
			      request->address);
	*field |= fw_put_bits(1, FW_REQUEST_CLOAD) | fw_put_bits(way, FW_REQUEST_CWAY);
	return way;
}

FW_INLINE bool
fw_tl_response_can_be_short(const struct fw_tl_encoder *encoder,
			    const struct fw_txn_header *response)
{
	/* SRC equal to DST marks an answer to a switch's engine, so there it must stay. */
	return response->token == 0 && response->status == FW_STATUS_OK &&
	       !(response->has_source &&
		 (encoder->keep_source || response->src == response->dst)) &&
	       (response->beats <= 1 || (response->offset == 0 && response->last));
}

/* Starts a session. What was ready is moved to `unsent`. */
void fw_tl_encoder_restart(struct fw_tl_encoder *encoder, struct fw_txn_list *unsent);

/* Moves what is ready to `unsent`, and refunds its TX credits. */
void fw_tl_encoder_take_back(struct fw_tl_encoder *encoder, struct fw_tx_credits *tx_credits,
			     struct fw_txn_list *unsent);

/*
 * Encodes ready transactions until none is left or the stream's tail reaches `goal`, and moves them
 * to `sent`. The tail may pass `goal` by less than FW_TL_REST_FLITS - 2 flits. It may also stop
 * before a run that is to have the next stream to itself.
 */
void fw_tl_encode(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
		  struct fw_txn_list *sent);

/* Sends owed credits as far as `goal`, and the message that follows the initial ones. */
void fw_tl_encode_credits(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream,
			  uint32_t goal);

/* Sends the owed half, if there is one, behind an empty control half. */
void fw_tl_finish(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream);
