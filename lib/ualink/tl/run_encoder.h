/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Encodes a long run at once, on the link's worker.
 *
 * The groups of a run of whole blocks come in pairs. The first of a pair has three or four of the
 * run's fields, and their data, which ends in a lower half. That place goes to the second, which
 * has up to four fields of the other kind that carry no data. Each field takes two sectors, and a
 * last word that is spare has credits. This is ordinary TL, but so regular that both ends need few
 * instructions for it. A run without data that has nothing to ride with takes a flit for each
 * field, as pacing demands.
 */
#pragma once

#include "ualink/tl/encoder.h"

/* From this length on, every run divides into groups of three and four with some room to spare. */
#define FW_SHORTEST_LONG_RUN 12

enum fw_run_encoding {
	FW_RUN_ENCODED,
	FW_RUN_UNSUITED,
	FW_RUN_AWAITS_STREAM, /* it would fit an empty one, and is worth keeping whole */
};

FW_INLINE bool
fw_run_suits_pairs(const struct fw_txn *txn)
{
	return txn->header.run_length >= FW_SHORTEST_LONG_RUN &&
	       txn->header.halves == FW_BLOCK / FW_HALF && txn->header.beats == FW_MAX_BEATS;
}

FW_INLINE bool
fw_run_suits_lone_flits(const struct fw_txn *txn)
{
	return txn->header.run_length >= FW_SHORTEST_LONG_RUN && txn->header.halves == 0;
}

/* Encodes a run that is first among the ready, without passing `goal`, and moves it to `sent`. The
 * encoder owes no half. */
enum fw_run_encoding fw_tl_encode_run(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream,
				      uint32_t goal, struct fw_txn_list *sent);

/* Its way on a secure link: see sealed_encoder.c. */
enum fw_run_encoding fw_tl_encode_sealed_run(struct fw_tl_encoder *encoder,
					     struct fw_tl_stream *stream, uint32_t goal,
					     const struct fw_txn *run, struct fw_txn_list *sent);

/* The rest is what the encoders share. */

/* A run's authentication tags, which are zeros if it goes in clear. They may be read in fours. */
FW_INLINE const uint64_t *
fw_tl_tags_to_send(const struct fw_txn *run)
{
	static const uint64_t in_clear[FW_LONGEST_RUN + 4];

	return fw_txn_is_sealed(run) ? fw_run_auth_tags(run) : in_clear;
}

FW_INLINE void
fw_tl_move_to_sent(struct fw_tl_encoder *encoder, enum fw_txn_kind kind, uint32_t most,
		   struct fw_txn_list *sent)
{
	struct fw_txn *txn = fw_run_pop(encoder->pool, &encoder->ready[kind], most);

	encoder->ready_cost -= fw_txn_count(txn) * fw_txn_cost(txn);
	fw_txn_append(sent, txn);
}
