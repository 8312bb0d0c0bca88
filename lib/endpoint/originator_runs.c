/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Tracks a run of requests in the record of its first tag, on the accelerator's worker. That serves
 * while the requests leave and succeed. For anything else the run is split, each request gets a
 * record of its own, and recovery need not know that there was a run.
 */
#include "endpoint/originator.h"

FW_INLINE uint32_t
lowest_bits(uint32_t count)
{
	return (UINT64_C(1) << count) - 1;
}

struct fw_tag *
fw_originator_track_run(struct fw_originator *originator, struct fw_source *source,
			struct fw_txn *run, uint64_t cookie)
{
	const uint32_t count = run->header.run_length;
	const uint16_t first = fw_free_tags_take(&originator->free_tags, count);

	for (uint32_t index = 0; index < count; index++) {
		run->items[index] |= fw_put_bits(first + index, FW_ITEM_TAG);
		originator->place_in_run[first + index] = index + 1;
	}
	fw_originator_record(originator, source, run, first, cookie);
	fw_originator_start_clock(originator, first);
	originator->runs[first] = (struct fw_tag_run){.unanswered = lowest_bits(count)};
	return &originator->tags[first];
}

/* Takes a record from its lists, without a word to its source. */
static void
forget(struct fw_originator *originator, struct fw_tag *record)
{
	fw_originator_stop_clock(originator, record);
	fw_tag_list_move(record, NULL, false);
	record->state = FW_TAG_FREE;
	record->connection = NULL;
}

/* Gives the tag a copy of the record of an earlier one, and puts it behind that in both lists. */
static struct fw_tag *
copy_record(struct fw_originator *originator, struct fw_tag *earlier, uint16_t tag)
{
	struct fw_tag *record = &originator->tags[tag];

	*record = *earlier;
	record->older = earlier - originator->tags;
	earlier->newer = *fw_tag_older_of(originator, record->source, record->newer) = tag;
	record->source->timed++;
	TAILQ_INSERT_AFTER(&record->list->records, earlier, record, in_list);
	record->list->count++;
	return record;
}

void
fw_originator_split_run(struct fw_originator *originator, struct fw_tag *head)
{
	const uint16_t first = head - originator->tags;
	const struct fw_tag_run progress = originator->runs[first];
	struct fw_txn_pool *pool = &originator->node->pool;
	struct fw_txn *run = head->request;
	struct fw_tag *record = head;

	fw_block_order_finish_run(&originator->order, first);
	memset(&originator->place_in_run[first], 0, run->header.run_length);
	for (uint16_t index = 0; index < run->header.run_length; index++) {
		const uint16_t tag = first + index;

		if (!(progress.unanswered >> index & 1)) {
			fw_free_tags_put(&originator->free_tags, tag, 1);
			continue;
		}
		if (index > 0)
			record = copy_record(originator, record, tag);
		record->state = index < progress.sent ? FW_TAG_SENT : FW_TAG_QUEUED;
		record->request = fw_txn_get(pool);
		fw_run_extract(run, index, record->request);
		record->completion.address = record->request->header.address;
		fw_block_order_adopt(&originator->order, &record->request->header);
	}
	if (!(progress.unanswered & 1))
		forget(originator, head);
	fw_txn_free(pool, run);
}

uint32_t
fw_originator_count_answers(const struct fw_originator *originator, const struct fw_tag *head,
			    const struct fw_txn *responses, uint32_t from)
{
	const uint16_t first = head - originator->tags, tag = fw_item_tag(responses->items[from]);
	const struct fw_tag_run *progress = &originator->runs[first];
	const uint64_t awaited =
		(progress->unanswered & lowest_bits(progress->sent)) >> (tag - first);

	return FW_MIN((uint32_t)__builtin_ctzll(~awaited), fw_run_tags_in_a_row(responses, from));
}

void
fw_originator_take_answers(struct fw_originator *originator, struct fw_tag *head,
			   const struct fw_txn *responses, uint32_t from, uint32_t count)
{
	const uint16_t first = head - originator->tags;
	const uint32_t index = fw_item_tag(responses->items[from]) - first;
	struct fw_window *window = &originator->windows[head->completion.dst];
	struct fw_completion completion = head->completion;
	struct fw_source *source = head->source;
	struct fw_node *node = originator->node;
	struct fw_txn *run = head->request;

	fw_node_note_progress(node, count);
	for (uint32_t left = count; left > 0 && fw_originator_has_rate(originator); left--)
		fw_window_measure(window, &originator->rule, node->now - head->sent_at);
	window->refusals = 0;
	window->outstanding -= count;
	source->outstanding -= count;
	completion.address = fw_item_address(&run->header, run->items[index]);
	originator->runs[first].unanswered &= ~(lowest_bits(count) << index);
	if (originator->runs[first].unanswered == 0) {
		fw_block_order_finish_run(&originator->order, first);
		memset(&originator->place_in_run[first], 0, run->header.run_length);
		fw_free_tags_put(&originator->free_tags, first, run->header.run_length);
		forget(originator, head);
		fw_txn_free(&node->pool, run);
	}
	source->complete_run(source, &completion, responses, from, count);
}
