/* SPDX-License-Identifier: Apache-2.0 */
/* Cuts and splits runs, on the worker that has them. */
#include "ualink/tl/run.h"

#include "ualink/tl/stream.h"

struct fw_addresses
fw_run_span(const struct fw_txn *run)
{
	/* The address is at the top of an item. */
	fw_run_item lowest = UINT64_MAX, highest = 0;

	for (unsigned int index = 0; index < run->header.run_length; index++) {
		lowest = FW_MIN(lowest, run->items[index]);
		highest = FW_MAX(highest, run->items[index]);
	}
	return (struct fw_addresses){fw_item_address(&run->header, lowest),
				     fw_item_address(&run->header, highest) + run->header.length};
}

FW_VECTORIZED uint32_t
fw_run_count_steps(const struct fw_txn *run, uint32_t from, uint64_t mask, uint64_t step)
{
	const fw_run_item *items = run->items + from;
	const uint32_t most = run->header.run_length - from;
	const uint64_t first = *items & mask;
	fw_four_words expected = {first, first + step, first + 2 * step, first + 3 * step};
	fw_four_words wrong = {0};
	uint32_t count = 0;

	for (; count + 4 <= most; count += 4, expected += 4 * step)
		wrong |= (*(const fw_four_words *)&items[count] & mask) ^ expected;
	if ((wrong[0] | wrong[1] | wrong[2] | wrong[3]) != 0)
		count = 1;
	while (count < most && (items[count] & mask) == first + count * step)
		count++;
	return count;
}

FW_VECTORIZED void
fw_run_extract(const struct fw_txn *run, unsigned int index, struct fw_txn *single)
{
	single->header = run->header;
	single->header.run_length = 0;
	fw_item_apply(&single->header, run->items[index]);
	if (run->header.halves > 0)
		fw_copy_halves(single->payload, fw_run_data(run, index), run->header.halves);
	fw_store64(single->auth_tag, fw_txn_is_sealed(run) ? fw_run_auth_tags(run)[index] : 0);
}

FW_VECTORIZED struct fw_txn *
fw_run_cut(struct fw_txn_pool *pool, struct fw_txn *run, unsigned int count)
{
	struct fw_txn *front = fw_txn_get(pool);

	fw_copy_fixed((uint8_t *)front, (const uint8_t *)run, sizeof(*run));
	front->header.run_length = count;

	/* This moves the authentication tags too. */
	memcpy(run->items, front->items + count, sizeof(run->items) - count * sizeof(*run->items));
	run->header.run_length -= count;
	fw_item_apply(&run->header, front->items[count]);
	run->own_tag += count;
	return front;
}

void
fw_run_split(struct fw_txn_pool *pool, const struct fw_txn *run, struct fw_txn_list *singles)
{
	for (unsigned int index = 0; index < run->header.run_length; index++) {
		struct fw_txn *single = fw_txn_get(pool);

		fw_run_extract(run, index, single);
		single->queued_at = run->queued_at;
		single->credit = run->credit;
		single->output = run->output;
		single->own_tag = run->own_tag + index;
		fw_txn_append(singles, single);
	}
}
