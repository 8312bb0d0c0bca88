/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run is one descriptor for several transactions of one flow, so that what they share is worked
 * out once. Its header is that of the first. Each transaction has an item, one word with all that
 * may differ between them, and its data lies in a slab. One worker has a run at a time.
 *
 * Nothing in a run is poisoned. Code that has no use for runs splits them into single transactions.
 */
#pragma once

#include "ualink/tl/field.h"
#include "ualink/tl/txn.h"

/* A sealed run is half as long, because each item has an authentication tag. */
#define FW_LONGEST_RUN 32
#define FW_LONGEST_SEALED_RUN (FW_LONGEST_RUN / 2)
/* Where those lie among the items. Both are stored four at a time, and so may have three too many.
 */
#define FW_RUN_AUTH_TAGS (FW_LONGEST_SEALED_RUN + 3)

_Static_assert(sizeof(((struct fw_txn *)NULL)->items) == 2 * FW_RUN_AUTH_TAGS * sizeof(fw_run_item),
	       "a descriptor has room for a run");

/* The addresses of a run lie in one region, which is also what the address cache holds. */
#define FW_REGION_SHIFT 20
#define FW_REGION (UINT64_C(1) << FW_REGION_SHIFT)

/* An item. META, ATTR and TAG lie as far apart as in a long request, so one shift moves them all.
 */
#define FW_ITEM_PLACE 10, 0 /* of its data in the slab, in halves */
#define FW_ITEM_META 18, 11
#define FW_ITEM_ATTR 32, 25
#define FW_ITEM_TAG 44, 34
#define FW_ITEM_ADDR 63, 46 /* bits 19:2 of the address */

/*
 * These move the parts of an item between it and a field. They take one word, or a vector of words.
 * FW_MOVE_BITS() is given the two places, and moves as many bits as the narrower has.
 */
#define FW_MOVE_BITS(word, from, to) FW_MOVE_BITS_(word, from, to)
#define FW_MOVE_BITS_(word, from_high, from_low, to_high, to_low)                           \
	(((word) >> FW_MAX((from_low) - (to_low), 0) << FW_MAX((to_low) - (from_low), 0)) & \
	 ((UINT64_C(2) << FW_MIN((from_high) - (from_low), (to_high) - (to_low))) - 1)      \
		 << (to_low))

#define FW_ITEM_LINE 63, 50 /* bits 19:6 of the address, as in a short request */
#define FW_LONG_REQUEST_SHIFT 5
/* In the upper word of a long request. */
#define FW_LONG_REQUEST_ITEM                                                                   \
	((uint64_t)((fw_put_bits(FW_TAGS - 1, FW_REQUEST_TAG) |                                \
		     fw_put_bits(255, FW_REQUEST_ATTR) | fw_put_bits(255, FW_REQUEST_META)) >> \
		    64))

#define FW_ITEM_OF_LONG_REQUEST(low, high)                        \
	(((high)&FW_LONG_REQUEST_ITEM) >> FW_LONG_REQUEST_SHIFT | \
	 FW_MOVE_BITS(low, FW_REQUEST_ADDR, FW_ITEM_ADDR))
#define FW_ITEM_OF_SHORT_REQUEST(field)                             \
	(FW_MOVE_BITS(field, FW_SHORT_REQUEST_TAG, FW_ITEM_TAG) |   \
	 FW_MOVE_BITS(field, FW_SHORT_REQUEST_META, FW_ITEM_META) | \
	 FW_MOVE_BITS(field, FW_SHORT_REQUEST_ADDR, FW_ITEM_LINE))
#define FW_SHORT_REQUEST_OF_ITEM(item)                             \
	(FW_MOVE_BITS(item, FW_ITEM_TAG, FW_SHORT_REQUEST_TAG) |   \
	 FW_MOVE_BITS(item, FW_ITEM_META, FW_SHORT_REQUEST_META) | \
	 FW_MOVE_BITS(item, FW_ITEM_LINE, FW_SHORT_REQUEST_ADDR))

_Static_assert(FW_SLAB_BYTES / FW_HALF <= 1 << 11, "an item can name every half of a slab");

FW_INLINE bool
fw_txn_is_run(const struct fw_txn *txn)
{
	return txn->header.run_length != 0;
}

/* Without a place. A response's item has only the tag. */
FW_INLINE fw_run_item
fw_item_of(const struct fw_txn_header *header)
{
	const fw_run_item tag = fw_put_bits(header->tag, FW_ITEM_TAG);

	if (header->kind != FW_REQUEST)
		return tag;
	return tag | fw_put_bits(header->meta, FW_ITEM_META) |
	       fw_put_bits(header->attr, FW_ITEM_ATTR) |
	       fw_put_bits(header->address % FW_REGION / 4, FW_ITEM_ADDR);
}

FW_INLINE fw_run_item
fw_item_place(const struct fw_slab *slab, const uint8_t *data)
{
	return fw_put_bits((size_t)(data - slab->bytes) / FW_HALF, FW_ITEM_PLACE);
}

/* `slab` is its bytes. */
FW_INLINE const uint8_t *
fw_item_data(const uint8_t *slab, fw_run_item item)
{
	return slab + fw_get_bits(item, FW_ITEM_PLACE) * FW_HALF;
}

FW_INLINE uint16_t
fw_item_tag(fw_run_item item)
{
	return fw_get_bits(item, FW_ITEM_TAG);
}

/* `header` is that of the item's run. */
FW_INLINE uint64_t
fw_item_address(const struct fw_txn_header *header, fw_run_item item)
{
	return (header->address & -FW_REGION) | fw_get_bits(item, FW_ITEM_ADDR) * 4;
}

/* Turns the header of a run into that of the item's transaction, but for `run_length`. */
FW_INLINE void
fw_item_apply(struct fw_txn_header *header, fw_run_item item)
{
	header->tag = fw_item_tag(item);
	if (header->kind != FW_REQUEST)
		return;
	header->address = fw_item_address(header, item);
	header->meta = fw_get_bits(item, FW_ITEM_META);
	header->attr = fw_get_bits(item, FW_ITEM_ATTR);
}

/* Whether a transaction differs from a run only in what an item holds. */
FW_INLINE bool
fw_run_admits(const struct fw_txn_header *run, const struct fw_txn_header *header)
{
	return run->dst == header->dst && run->src == header->src &&
	       (run->address ^ header->address) < FW_REGION && run->length == header->length &&
	       run->kind == header->kind && run->vc == header->vc && run->beats == header->beats &&
	       run->command == header->command && run->asi == header->asi &&
	       run->read_beats == header->read_beats && run->status == header->status &&
	       run->offset == header->offset && run->last == header->last &&
	       run->has_source == header->has_source && run->credit_pool == header->credit_pool;
}

/* The beats and byte enables of one transaction, aligned to a half. The run must have data. */
FW_INLINE uint8_t *
fw_run_data(const struct fw_txn *run, unsigned int index)
{
	return run->slab->bytes + fw_get_bits(run->items[index], FW_ITEM_PLACE) * FW_HALF;
}

/* These take a run, or a single transaction with `index` zero. */
FW_INLINE const uint8_t *
fw_txn_data_at(const struct fw_txn *txn, unsigned int index)
{
	return fw_txn_is_run(txn) ? fw_run_data(txn, index) : txn->payload;
}

FW_INLINE uint64_t
fw_txn_address_at(const struct fw_txn *txn, unsigned int index)
{
	return fw_txn_is_run(txn) ? fw_item_address(&txn->header, txn->items[index])
				  : txn->header.address;
}

/* Of a run that is sealed, which it is if its own `auth_tag` is not zero: then none of these is. */
FW_INLINE uint64_t *
fw_run_auth_tags(const struct fw_txn *run)
{
	return (uint64_t *)run->items + FW_RUN_AUTH_TAGS;
}

struct fw_addresses {
	uint64_t first, end;
};

/* From the lowest address that a run of requests names to past the highest. */
struct fw_addresses fw_run_span(const struct fw_txn *run);

/* For how many items, from `from` on, the bits of `mask` grow by `step` from each to the next. */
uint32_t fw_run_count_steps(const struct fw_txn *run, uint32_t from, uint64_t mask, uint64_t step)
	__attribute__((pure));

static inline uint32_t
fw_run_tags_in_a_row(const struct fw_txn *run, uint32_t from)
{
	return fw_run_count_steps(run, from, fw_put_bits(FW_TAGS - 1, FW_ITEM_TAG),
				  fw_put_bits(1, FW_ITEM_TAG));
}

/* Sets the header, payload and auth_tag of `single` to those of one transaction of a run. */
void fw_run_extract(const struct fw_txn *run, unsigned int index, struct fw_txn *single);

/* Moves the first `count` transactions of a longer run to a new one, which it returns. */
struct fw_txn *fw_run_cut(struct fw_txn_pool *pool, struct fw_txn *run, unsigned int count);

/*
 * Takes the first descriptor of a list that is not empty. From a run that has more than `most`
 * transactions, it takes only so many.
 */
FW_INLINE struct fw_txn *
fw_run_pop(struct fw_txn_pool *pool, struct fw_txn_list *list, uint32_t most)
{
	if (fw_likely(list->head->header.run_length <= most))
		return fw_txn_pop(list);
	list->count -= most;
	return fw_run_cut(pool, list->head, most);
}

/*
 * Adds a run's transactions to `singles`, each in a buffer of its own. They take over its credits,
 * and the caller frees the run and its share of its slab.
 */
void fw_run_split(struct fw_txn_pool *pool, const struct fw_txn *run, struct fw_txn_list *singles);

/* Frees a transaction's or a run's buffer, and a run's share of a slab. Both are the pool's. */
FW_INLINE void
fw_txn_free(struct fw_txn_pool *pool, struct fw_txn *txn)
{
	if (fw_txn_is_run(txn) && txn->slab != NULL)
		fw_slab_release(&pool->slabs, txn->slab, txn->header.run_length);
	fw_txn_put(pool, txn);
}
