/* SPDX-License-Identifier: Apache-2.0 */
/* Gives out tags, times requests out and completes them, on the accelerator's worker. */
#include "endpoint/originator.h"

/* For each link. Default credits exceed it by more than a link's round trip. */
#define BASE_WINDOW 512
/* What a 256-byte write takes of a link, with its share of headers. */
#define WIRE_BITS (276 * 8)

#define PREFETCH_AHEAD 2

/* Of an external node's. Beyond this the oldest is used again, so that its losses stop nothing. */
#define MOST_UNANSWERED (FW_TAGS / 2)

static struct fw_window_rule
window_rule(const struct fw_node *node)
{
	double per_ns = 0, largest = BASE_WINDOW * node->link_count;

	for (uint32_t index = 0; index < node->link_count; index++) {
		if (node->links[index].config->rate == FW_UNLIMITED)
			return (struct fw_window_rule){FW_MIN(largest, FW_TAGS), 0};
		per_ns += (double)node->links[index].config->rate / WIRE_BITS / FW_SECOND;
	}
	return (struct fw_window_rule){
		.largest = FW_MIN(largest + 2 * node->pod->longest_delay * per_ns, FW_TAGS),
		.full_round_trip = largest / per_ns + 2 * node->pod->longest_delay,
	};
}

static void
free_tag(struct fw_originator *originator, uint16_t tag)
{
	originator->tags[tag].state = FW_TAG_FREE;
	originator->tags[tag].connection = NULL;
	fw_free_tags_put(&originator->free_tags, tag, 1);
}

/* No answer can come any more for a tag that is FW_TAG_UNANSWERED. */
static void
reclaim(struct fw_originator *originator, struct fw_tag *record)
{
	fw_tag_list_move(record, NULL, false);
	free_tag(originator, record - originator->tags);
}

/* Its request has no more use for it. A connection knows a late answer by its token. */
static void
retire_tag(struct fw_originator *originator, uint16_t tag)
{
	struct fw_tag *record = &originator->tags[tag];
	struct fw_tag_list *unanswered = &originator->unanswered;

	if (record->state == FW_TAG_QUEUED) {
		record->state = FW_TAG_ABANDONED;
	} else if (record->state == FW_TAG_HELD || record->connection != NULL) {
		free_tag(originator, tag);
	} else {
		record->state = FW_TAG_UNANSWERED;
		fw_tag_list_move(record, unanswered, false);
		if (unanswered->count > MOST_UNANSWERED)
			reclaim(originator, TAILQ_FIRST(&unanswered->records));
	}
}

void
fw_originator_init(struct fw_originator *originator, struct fw_node *node,
		   struct fw_accelerator_counters *counters)
{
	const struct fw_pod *pod = node->pod;
	uint16_t first = 0;

	/* A destination that comes back is used again within a link's timeout, or sooner. */
	originator->longest_backoff = FW_MIN(fw_longest_link_timeout(pod), FW_LONGEST_BACKOFF);
	originator->node = node;
	originator->counters = counters;
	originator->rule = window_rule(node);
	/* Only its tag tells an external node's answer to our last incarnation from a new one. */
	if (fw_pod_has_external(pod))
		first = fw_random_below(&node->random, FW_TAGS);
	fw_free_tags_init(&originator->free_tags, first);
}

void
fw_originator_track(struct fw_originator *originator, struct fw_source *source,
		    struct fw_txn *request, uint64_t cookie)
{
	const uint16_t tag = fw_free_tags_take(&originator->free_tags, 1);

	fw_originator_prefetch(originator, (tag + PREFETCH_AHEAD) % FW_TAGS);
	fw_originator_record(originator, source, request, tag, cookie);
}

/* Tells the source. The caller decides what becomes of the tag. */
static void
finish(struct fw_originator *originator, struct fw_tag *record, uint8_t status, const uint8_t *data)
{
	struct fw_source *source = record->source;

	fw_originator_stop_clock(originator, record);
	source->outstanding--;
	originator->overhead -= source->is_overhead;
	fw_block_order_finish(&originator->order, record - originator->tags,
			      &originator->unblocked);
	originator->windows[record->completion.dst].outstanding -= !source->is_overhead;
	if (record->connection != NULL)
		originator->release(originator, record);
	record->completion.status = status;
	record->completion.data = data;
	if (data == NULL)
		record->completion.beats = 0;
	source->complete(source, &record->completion);
	if (fw_unlikely(record->assembly != NULL))
		fw_txn_put(&originator->node->pool, record->assembly);
}

void
fw_originator_sent(struct fw_originator *originator, uint16_t tag, uint32_t count)
{
	struct fw_tag *record = fw_originator_run_of(originator, tag);
	/* The cap follows the fabric's queues. Our own would cost a busy sender its share. */
	const fw_time now = originator->node->now;

	if (record != NULL) {
		struct fw_tag_run *progress = &originator->runs[record - originator->tags];

		record->sent_at = now;
		progress->sent += count;
		if (progress->sent == record->request->header.run_length)
			record->state = FW_TAG_SENT;
		return;
	}
	for (record = &originator->tags[tag]; count > 0; count--, record++) {
		const bool is_abandoned = record->state == FW_TAG_ABANDONED;

		record->sent_at = now;
		record->state = FW_TAG_SENT;
		if (fw_unlikely(is_abandoned))
			retire_tag(originator, record - originator->tags);
	}
}

void
fw_originator_give_up(struct fw_originator *originator, uint16_t tag)
{
	if (originator->tags[tag].state == FW_TAG_QUEUED)
		finish(originator, &originator->tags[tag], FW_STATUS_TIMEOUT, NULL);
	free_tag(originator, tag);
}

void
fw_originator_complete(struct fw_originator *originator, struct fw_tag *record, uint8_t status)
{
	finish(originator, record, status, NULL);
	retire_tag(originator, record - originator->tags);
}

struct fw_tag *
fw_originator_retag(struct fw_originator *originator, struct fw_tag *record)
{
	const uint16_t old = record - originator->tags,
		       tag = fw_free_tags_take(&originator->free_tags, 1);
	struct fw_tag *moved = &originator->tags[tag];

	*moved = *record;
	moved->state = FW_TAG_HELD;
	moved->request->header.tag = tag;
	*fw_tag_newer_of(originator, moved->source, moved->older) =
		*fw_tag_older_of(originator, moved->source, moved->newer) = tag;
	TAILQ_INSERT_BEFORE(record, moved, in_list);
	TAILQ_REMOVE(&record->list->records, record, in_list);
	fw_block_order_retag(&originator->order, old, tag);
	record->request = NULL;
	record->list = NULL;
	retire_tag(originator, old);
	return moved;
}

/* Adds one beat of a read that comes in pieces. Returns the whole when it is complete. */
static const struct fw_txn *
assemble(struct fw_originator *originator, struct fw_tag *record, const struct fw_txn *beat)
{
	const struct fw_txn_header *header = &beat->header;
	const unsigned int all = (1 << record->completion.beats) - 1, mark = 1 << header->offset;
	struct fw_txn *whole = record->assembly;

	if (header->beats != 1 || !(all & ~record->beats_seen & mark)) {
		originator->counters->stray_responses++;
		return NULL;
	}
	if (whole == NULL) {
		whole = record->assembly = fw_txn_get(&originator->node->pool);
		whole->header = (struct fw_txn_header){0};
	}
	memcpy(whole->payload + header->offset * FW_BEAT, beat->payload, FW_BEAT);
	whole->header.poisoned |= header->poisoned;
	if (header->status != FW_STATUS_OK)
		whole->header.status = header->status;
	record->beats_seen |= mark;
	return record->beats_seen == all ? whole : NULL;
}

/* A connection's requests wait for its hellos. */
static void
note_refusal(struct fw_originator *originator, const struct fw_tag *record, uint8_t status)
{
	struct fw_window *window = &originator->windows[record->completion.dst];
	const fw_time now = originator->node->now;

	if (fw_likely(status != FW_STATUS_TIMEOUT)) {
		window->refusals = 0;
	} else if (record->connection == NULL) {
		window->refusals += window->refusals < FW_REFUSALS_TO_BACK_OFF;
		window->probing_until = 0;
		window->backoff_until =
			now + FW_MIN(FW_BACKOFF_ROUND_TRIPS * (now - record->sent_at),
				     originator->longest_backoff);
	}
}

void
fw_originator_take_response(struct fw_originator *originator, const struct fw_txn *response)
{
	const uint16_t tag = response->header.tag;
	struct fw_tag *record = &originator->tags[tag];
	uint8_t status;

	if (fw_unlikely(record->state != FW_TAG_SENT)) {
		originator->counters->stray_responses++;
		return;
	}
	if (fw_unlikely(response->header.beats != record->completion.beats)) {
		response = assemble(originator, record, response);
		if (response == NULL)
			return;
	}
	status = response->header.status;
	if (fw_unlikely(response->header.poisoned && status == FW_STATUS_OK))
		status = FW_STATUS_TARGET_ABORT;
	/* A fabric that only says "timed out" is getting nowhere. */
	if (fw_likely(!record->source->is_overhead)) {
		fw_node_note_progress(originator->node, status != FW_STATUS_TIMEOUT);
		fw_window_measure(&originator->windows[record->completion.dst], &originator->rule,
				  originator->node->now - record->sent_at);
		note_refusal(originator, record, status);
	}
	finish(originator, record, status, response->payload);
	free_tag(originator, tag);
}

/* An external node may leave out SRC, or fill it in as it likes, but never sends a token. */
static bool
may_answer(const struct fw_tag *record, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;

	return record->connection == NULL && !fw_txn_is_self_addressed(header) &&
	       (header->token == 0 || header->src == record->completion.dst);
}

void
fw_originator_take_plain_response(struct fw_originator *originator, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	struct fw_tag *record = &originator->tags[header->tag];

	if (!may_answer(record, response))
		originator->counters->stray_responses++;
	else if (record->state != FW_TAG_UNANSWERED)
		fw_originator_take_response(originator, response);
	else if (header->beats == 0 || header->last)
		reclaim(originator, record);
}

fw_time
fw_originator_expire(struct fw_originator *originator, struct fw_source *source)
{
	while (source->timed > 0) {
		struct fw_tag *record = &originator->tags[source->oldest];

		if (record->expires_at > originator->node->now)
			return record->expires_at;
		if (fw_originator_run_of(originator, source->oldest) != NULL) {
			fw_originator_split_run(originator, record);
			continue;
		}
		originator->counters->timeouts += !source->is_overhead;
		fw_originator_complete(originator, record, FW_STATUS_TIMEOUT);
	}
	return FW_NEVER;
}

static bool
is_outstanding(const struct fw_tag *record)
{
	return record->state == FW_TAG_HELD || record->state == FW_TAG_QUEUED ||
	       record->state == FW_TAG_SENT;
}

void
fw_originator_withdraw(struct fw_originator *originator, const struct fw_source *source,
		       uint64_t cookie)
{
	for (uint16_t tag = 0; tag < FW_TAGS; tag++) {
		struct fw_tag *record = &originator->tags[tag];

		if (!is_outstanding(record) || record->source != source ||
		    record->completion.cookie != cookie)
			continue;
		/* That frees this tag if it is a run's first, and has had its answer. */
		fw_originator_single_out(originator, tag);
		if (!is_outstanding(record))
			continue;
		record->is_withdrawn = true;
		if (record->expires_at != 0) {
			originator->counters->timeouts++;
			fw_originator_complete(originator, record, FW_STATUS_TIMEOUT);
		}
	}
}
