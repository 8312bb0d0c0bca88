/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Lays a run of whole blocks out for a secure link, on the link's worker. Each group has fields of
 * one kind: two requests, or four responses, or three and credits. After each group of the run come
 * fields of the other kind that carry no data, as many as pacing allows.
 */
#include "ualink/tl/fields_out.h"
#include "ualink/tl/open_run.h"
#include "ualink/tl/run_encoder.h"

#define WORDS 4 /* of a control half */
#define CREDIT_FIELDS 4

/* What is left of a descriptor. */
struct source {
	const fw_run_item *item;
	const uint64_t *tag;
	uint32_t left;
	uint64_t top, bottom; /* of its fields; a response has only the top */
	const uint8_t *slab;
};

struct pass {
	uint8_t *to;
	const uint64_t *credit; /* the next; it is zero once none is left */
	int32_t allowance[FW_TXN_KINDS];
};

FW_INLINE struct source
source_of(const struct fw_txn *run, enum fw_txn_kind kind)
{
	const struct fw_txn_header *header = &run->header;

	return (struct source){
		.item = run->items,
		.tag = fw_tl_tags_to_send(run),
		.left = header->run_length,
		.top = kind == FW_REQUEST ? fw_request_field_top(header)
					  : fw_response_field(header),
		.bottom = kind == FW_REQUEST ? fw_request_field_bottom(header) : 0,
		.slab = header->halves > 0 ? run->slab->bytes : NULL,
	};
}

FW_INLINE bool
may_ride(const struct fw_txn *txn)
{
	return txn != NULL && fw_txn_is_run(txn) && txn->header.halves == 0;
}

/* Without any field, a group of responses still has the credits. */
FW_INLINE void
put_group(struct pass *pass, struct source *source, enum fw_txn_kind kind, bool has_data)
{
	const uint32_t most = kind == FW_REQUEST ? WORDS / 2 : WORDS - (*pass->credit != 0);
	const uint32_t count = FW_MIN(source->left, most);
	uint8_t *to = pass->to;

	if (kind == FW_REQUEST) {
		*(fw_four_words *)to = (fw_four_words){0};
		for (uint32_t index = 0; index < count; index++)
			fw_store_long_request(to + index * sizeof(fw_u128), source->bottom,
					      source->top, source->item[index]);
	} else {
		*(fw_four_words *)to =
			((source->top | FW_MOVE_BITS(*(const fw_four_words *)source->item,
						     FW_ITEM_TAG, FW_RESPONSE_TAG)) &
			 fw_words_below(count)) |
			(fw_four_words){0, 0, 0, *pass->credit};
		pass->credit += *pass->credit != 0;
	}
	*(fw_four_words *)(to + FW_HALF) =
		*(const fw_four_words *)source->tag & fw_words_below(count);
	to += FW_TL_FLIT;
	for (uint32_t index = 0; has_data && index < count; index++, to += FW_BLOCK)
		fw_copy_fixed(to, fw_item_data(source->slab, source->item[index]), FW_BLOCK);
	source->item += count;
	source->tag += count;
	source->left -= count;
	pass->allowance[kind] -= (int32_t)count;
	fw_restore_allowance(pass->allowance, (to - pass->to) / FW_TL_FLIT);
	pass->to = to;
}

FW_INLINE void
put_run(struct fw_tl_encoder *encoder, struct pass *pass, enum fw_txn_kind kind,
	struct fw_txn_list *sent)
{
	static const uint64_t nothing[WORDS];
	const enum fw_txn_kind other = !kind;
	const struct fw_txn_list *waiting = &encoder->ready[other];
	struct source run = source_of(encoder->ready[kind].head, kind);
	struct source riders = {nothing, .tag = nothing};

	if (may_ride(waiting->head))
		riders = source_of(waiting->head, other);
	while (run.left > 0) {
		put_group(pass, &run, kind, true);
		for (uint32_t groups = 0; groups < (other == FW_REQUEST ? 2 : 1); groups++) {
			const bool has_riders = riders.left > 0;

			if (has_riders || (other == FW_RESPONSE && *pass->credit != 0))
				put_group(pass, &riders, other, false);
			if (!has_riders || riders.left > 0)
				continue;
			fw_tl_move_to_sent(encoder, other, FW_LONGEST_RUN, sent);
			/* A run that was cut would stay so on every link after this. */
			if (may_ride(waiting->head) && waiting->head->header.run_length <= run.left)
				riders = source_of(waiting->head, other);
			else
				riders = (struct source){nothing, .tag = nothing};
		}
	}
	if (riders.left > 0 && riders.left < waiting->head->header.run_length)
		fw_tl_move_to_sent(encoder, other, waiting->head->header.run_length - riders.left,
				   sent);
	fw_tl_move_to_sent(encoder, kind, FW_LONGEST_RUN, sent);
}

FW_VECTORIZED enum fw_run_encoding
fw_tl_encode_sealed_run(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
			const struct fw_txn *run, struct fw_txn_list *sent)
{
	const enum fw_txn_kind kind = run->header.kind;
	const struct fw_txn *other = encoder->ready[!kind].head;
	const uint32_t count = run->header.run_length;
	const uint32_t most_bytes = count * FW_BLOCK + (count + 2) * FW_TL_FLIT;
	uint64_t credits[CREDIT_FIELDS + 1] = {0};
	struct pass pass = {stream->bytes + stream->tail,
			    credits,
			    {encoder->allowance[FW_REQUEST], encoder->allowance[FW_RESPONSE]}};

	if (stream->tail + most_bytes > goal)
		return most_bytes <= goal ? FW_RUN_AWAITS_STREAM : FW_RUN_UNSUITED;
	if (pass.allowance[kind] < (kind == FW_REQUEST ? WORDS / 2 : WORDS) ||
	    (other != NULL && !may_ride(other) && !fw_run_suits_pairs(other)))
		return FW_RUN_UNSUITED;
	fw_rx_credits_grant_many(encoder->rx_credits, credits, CREDIT_FIELDS);
	if (kind == FW_REQUEST)
		put_run(encoder, &pass, FW_REQUEST, sent);
	else
		put_run(encoder, &pass, FW_RESPONSE, sent);
	stream->tail = pass.to - stream->bytes;
	encoder->allowance[FW_REQUEST] = pass.allowance[FW_REQUEST];
	encoder->allowance[FW_RESPONSE] = pass.allowance[FW_RESPONSE];
	encoder->last_run_kind = kind;
	return FW_RUN_ENCODED;
}
