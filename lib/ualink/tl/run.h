/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run is one descriptor for several transactions of one flow, so that what they share is worked
 * out once. Its header is that of the first. Each transaction has an item, one word with all that
 * may differ between them, and its data lies in a slab. One worker has a run at a time.
 *
 * Nothing in a run is poisoned. Code that has no use for runs splits them into single transactions.
 */
#pragma once

#include "ualink/tl/txn.h"

/* A sealed run is half as long, because each item has an authentication tag. */
#define FW_LONGEST_RUN 32
#define FW_LONGEST_SEALED_RUN (FW_LONGEST_RUN / 2)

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

/* The beats and byte enables of one transaction, aligned to a half. The run must have data. */
FW_INLINE uint8_t *
fw_run_data(const struct fw_txn *run, unsigned int index)
{
	return run->slab->bytes + fw_get_bits(run->items[index], FW_ITEM_PLACE) * FW_HALF;
}

/* Of a run that is sealed, which it is if its own `auth_tag` is not zero: then none of these is. */
FW_INLINE uint64_t *
fw_run_auth_tags(const struct fw_txn *run)
{
	return (uint64_t *)run->items + FW_LONGEST_SEALED_RUN;
}

/* Sets the header, payload and auth_tag of `single` to those of one transaction of a run. */
void fw_run_extract(const struct fw_txn *run, unsigned int index, struct fw_txn *single);
