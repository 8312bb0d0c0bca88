/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The originator tracks an accelerator's own requests, on its worker: their tags, their windows,
 * their answers and their timeouts. A tag's state changes only through these functions.
 */
#pragma once

#include <sys/queue.h>

#include "endpoint/block_order.h"
#include "endpoint/counters.h"
#include "endpoint/free_tags.h"
#include "endpoint/window.h"
#include "ualink/node.h"

#define FW_NO_TAG UINT16_MAX
#define FW_TAGS_FOR_RECOVERY 64
#define FW_HELD_PER_SPARE_TAG 4
/* Requests with no path fail at this pace, so that a short outage does not use up a workload. */
#define FW_PATHLESS_DELAY FW_US

struct fw_completion {
	uint64_t cookie;
	uint64_t address; /* as in the request's header */
	fw_time issued_at;
	uint16_t dst;
	uint8_t status;
	uint8_t beats;	     /* that the response carried */
	const uint8_t *data; /* those beats; valid during the call */
};

/* Whoever issues requests. Zero it, and set `issue`, `complete` and `timeout`. */
struct fw_source {
	/* Submits one request or run, or returns false if it cannot now. It is asked at each poll.
	 */
	bool (*issue)(struct fw_source *source);
	/* Called once for each request. It submits none. */
	void (*complete)(struct fw_source *source, const struct fw_completion *completion);
	/*
	 * For a source that sends runs: in place of `complete`, for consecutive requests of one run
	 * that have succeeded. `first` lacks its data. Their responses are the items from `from`
	 * on.
	 */
	void (*complete_run)(struct fw_source *source, const struct fw_completion *first,
			     const struct fw_txn *responses, uint32_t from, uint32_t count);
	fw_time timeout; /* or FW_NEVER. It is read as each request may go */
	/* Its requests are one job. Once one has timed out, the others to that destination do not
	 * wait again, until it answers. */
	bool shares_deadline;

	bool is_overhead; /* its requests count in no window, and are no progress */
	uint32_t outstanding;
	uint32_t timed;		 /* records of those, but for the ones that wait for their block */
	uint16_t oldest, newest; /* tags, of the timed ones */
	struct fw_source *next;
};

enum fw_tag_state {
	FW_TAG_FREE,
	FW_TAG_HELD, /* by its connection, and no copy is under way */
	FW_TAG_QUEUED,
	FW_TAG_SENT,
	FW_TAG_ABANDONED,  /* its request has ended or moved, and a copy is still queued */
	FW_TAG_UNANSWERED, /* its request has ended, and only the tag would tell a late answer */
};

/* All zero is empty. */
struct fw_tag_list {
	TAILQ_HEAD(fw_tag_records, fw_tag) records;
	uint32_t count;
};

struct fw_connection;

struct fw_tag {
	struct fw_completion completion;
	fw_time sent_at;
	fw_time expires_at; /* zero while it waits for its block */
	struct fw_source *source;
	struct fw_txn *assembly; /* of a read that is answered beat by beat */
	uint16_t older, newer;	 /* among its source's */
	uint8_t state;
	uint8_t beats_seen;
	uint16_t port;

	/* The rest is for connections. */
	struct fw_connection *connection; /* or NULL */
	struct fw_txn *request; /* the request in clear, unless it is the connection's own */
	struct fw_tag_list *list;
	TAILQ_ENTRY(fw_tag) in_list;
	uint16_t result_tag; /* under which an AtomicR was done, or FW_NO_TAG */
	uint16_t token;	     /* that its answer will have; of a hello, its digest */
	uint8_t refusal;     /* the status of a notice about the last copy, or zero */
	uint8_t losses;
	bool was_sent;
	bool is_withdrawn; /* it fails when its turn comes, and is not sent */
} FW_ALIGNED;

_Static_assert(sizeof(struct fw_tag) == 2 * FW_CACHE_LINE, "a record is two lines");

/* How far a run has come. Its first tag's record stands for all of it, and the others' are unused.
 */
struct fw_tag_run {
	uint32_t unanswered; /* a bit for each request */
	uint32_t sent;
};

struct fw_originator {
	struct fw_node *node;
	struct fw_window_rule rule;
	struct fw_accelerator_counters *counters;
	/* Called before a request of a connection is completed. */
	void (*release)(struct fw_originator *originator, struct fw_tag *record);
	fw_time longest_backoff;
	struct fw_free_tags free_tags;
	struct fw_tag_list unanswered; /* oldest first */
	uint32_t overhead;	       /* outstanding requests of sources that are so */
	struct fw_window windows[FW_MAX_ACCELERATORS];
	struct fw_tag tags[FW_TAGS];
	uint8_t place_in_run[FW_TAGS];	 /* counted from one; zero if the tag is in no run */
	struct fw_tag_run runs[FW_TAGS]; /* by first tag */
	struct fw_txn_list unblocked;	 /* requests whose turn has come, to be sent */
	struct fw_block_order order;
};

/* `originator` is zeroed. It takes at most two buffers for each tag from the node. */
void fw_originator_init(struct fw_originator *originator, struct fw_node *node,
			struct fw_accelerator_counters *counters);

/* Whether its links have one. If not, they are as fast as the CPU. */
static inline bool
fw_originator_has_rate(const struct fw_originator *originator)
{
	return originator->rule.full_round_trip != 0;
}

/* Tags are used in turn, so their records have left the cache by then. */
static inline void
fw_originator_prefetch(const struct fw_originator *originator, uint16_t tag)
{
	__builtin_prefetch(&originator->tags[tag], 1);
	__builtin_prefetch((const char *)&originator->tags[tag] + FW_CACHE_LINE, 1);
}

/* The free tags that are not kept for hellos. Those that hellos have count as kept. */
static inline uint32_t
fw_originator_spare_tags(const struct fw_originator *originator)
{
	const uint32_t kept =
		FW_TAGS_FOR_RECOVERY - FW_MIN(originator->overhead, FW_TAGS_FOR_RECOVERY * 3 / 4);

	return originator->free_tags.count - FW_MIN(originator->free_tags.count, kept);
}

/*
 * How many requests to this destination may be added to those outstanding. The fewer tags are left,
 * the fewer one destination may hold, so that those which do not answer leave some to the others.
 */
static inline uint32_t
fw_originator_room_for(const struct fw_originator *originator, uint16_t dst)
{
	const struct fw_window *window = &originator->windows[dst];
	const uint32_t spare = fw_originator_spare_tags(originator);
	const uint32_t room = fw_window_room(window, &originator->rule,
					     FW_TAGS - originator->free_tags.count -
						     originator->unanswered.count);

	if (window->outstanding >= FW_HELD_PER_SPARE_TAG * spare)
		return 0;
	/* Each that it takes is one fewer to spare. */
	return FW_MIN(room, (FW_HELD_PER_SPARE_TAG * spare - window->outstanding - 1) /
					    (FW_HELD_PER_SPARE_TAG + 1) +
				    1);
}

/* Starts the record of a request or a run, which has just been given this tag. */
static inline void
fw_originator_record(struct fw_originator *originator, struct fw_source *source,
		     struct fw_txn *request, uint16_t tag, uint64_t cookie)
{
	const uint32_t count = fw_txn_count(request);

	request->header.tag = request->own_tag = tag;
	originator->tags[tag] = (struct fw_tag){
		.completion.cookie = cookie,
		.completion.address = request->header.address,
		.completion.issued_at = originator->node->now,
		.completion.dst = request->header.dst,
		.completion.beats = fw_response_beats(&request->header),
		.source = source,
		.state = FW_TAG_QUEUED,
	};
	source->outstanding += count;
	if (fw_unlikely(source->is_overhead))
		originator->overhead += count;
	else
		originator->windows[request->header.dst].outstanding += count;
}

/* Gives a request a tag, of which one must be free. */
void fw_originator_track(struct fw_originator *originator, struct fw_source *source,
			 struct fw_txn *request, uint64_t cookie);

/* These give the places that name a tag's neighbours among its source's, or the two ends. */
static inline uint16_t *
fw_tag_newer_of(struct fw_originator *originator, struct fw_source *source, uint16_t tag)
{
	return tag == FW_NO_TAG ? &source->oldest : &originator->tags[tag].newer;
}

static inline uint16_t *
fw_tag_older_of(struct fw_originator *originator, struct fw_source *source, uint16_t tag)
{
	return tag == FW_NO_TAG ? &source->newest : &originator->tags[tag].older;
}

/* A request may go. Its time counts from here, or it could run out with the request just sent. */
static inline void
fw_originator_start_clock(struct fw_originator *originator, uint16_t tag)
{
	struct fw_tag *record = &originator->tags[tag];
	struct fw_source *source = record->source;

	record->expires_at =
		originator->node->now + FW_MIN(source->timeout, FW_NEVER - originator->node->now);
	record->older = source->timed++ == 0 ? FW_NO_TAG : source->newest;
	record->newer = FW_NO_TAG;
	*fw_tag_newer_of(originator, source, record->older) = source->newest = tag;
}

static inline void
fw_originator_stop_clock(struct fw_originator *originator, const struct fw_tag *record)
{
	*fw_tag_newer_of(originator, record->source, record->older) = record->newer;
	*fw_tag_older_of(originator, record->source, record->newer) = record->older;
	record->source->timed--;
}

/* No copy of a request is under way: none was queued yet, or the last will have no answer. */
static inline void
fw_tag_hold(struct fw_tag *record)
{
	record->state = FW_TAG_HELD;
}

/* A copy of a connection's request has been queued. */
static inline void
fw_tag_queue(struct fw_tag *record, uint16_t port, fw_time now)
{
	record->state = FW_TAG_QUEUED;
	record->sent_at = now;
	record->refusal = FW_STATUS_OK;
	record->port = port;
}

/* Requests with so many tags from this one on have left. */
void fw_originator_sent(struct fw_originator *originator, uint16_t tag, uint32_t count);

/* A request will never leave: it fails, and its tag is free at once. */
void fw_originator_give_up(struct fw_originator *originator, uint16_t tag);

/* Completes a request that has had no answer. */
void fw_originator_complete(struct fw_originator *originator, struct fw_tag *record,
			    uint8_t status);

/* Moves a request to a new tag, of which one must be free, while a copy is queued under the old. */
struct fw_tag *fw_originator_retag(struct fw_originator *originator, struct fw_tag *record);

/* Takes a tag from its list, if it is in one, and adds it to `list` unless that is NULL. */
static inline void
fw_tag_list_move(struct fw_tag *record, struct fw_tag_list *list, bool in_front)
{
	if (record->list != NULL) {
		TAILQ_REMOVE(&record->list->records, record, in_list);
		record->list->count--;
	}
	record->list = list;
	if (list == NULL)
		return;
	/* A list that is still all zero has no tail to add to. */
	if (list->count++ == 0 || in_front)
		TAILQ_INSERT_HEAD(&list->records, record, in_list);
	else
		TAILQ_INSERT_TAIL(&list->records, record, in_list);
}

/* The caller has made sure that the response is that of its tag's request. */
void fw_originator_take_response(struct fw_originator *originator, const struct fw_txn *response);

/* For a response that belongs to no connection, and so is of an external node. */
void fw_originator_take_plain_response(struct fw_originator *originator,
				       const struct fw_txn *response);

/* Fails a source's requests that have timed out, and returns when the next one will. */
fw_time fw_originator_expire(struct fw_originator *originator, struct fw_source *source);

/*
 * The source no longer waits for its requests with this cookie. They time out now, or unsent when
 * their turn comes, so that none is carried out behind a later request.
 */
void fw_originator_withdraw(struct fw_originator *originator, const struct fw_source *source,
			    uint64_t cookie);

/* The rest is for runs, which only connections carry. */

/* Gives a run the next tags, which must be free, and starts its clock. Returns its record. */
struct fw_tag *fw_originator_track_run(struct fw_originator *originator, struct fw_source *source,
				       struct fw_txn *run, uint64_t cookie);

/* The record of the run that a tag is in, or NULL. */
static inline struct fw_tag *
fw_originator_run_of(struct fw_originator *originator, uint16_t tag)
{
	const uint8_t place = originator->place_in_run[tag];

	return place == 0 ? NULL : &originator->tags[tag - (place - 1)];
}

/* Gives each unanswered request of a run a record of its own, and frees the tags of the others. */
void fw_originator_split_run(struct fw_originator *originator, struct fw_tag *head);

/* Splits the run that a tag is in, if it is in one. */
static inline void
fw_originator_single_out(struct fw_originator *originator, uint16_t tag)
{
	if (fw_unlikely(originator->place_in_run[tag] != 0))
		fw_originator_split_run(originator, fw_originator_run_of(originator, tag));
}

/*
 * How many responses, from the item `from` on, are for consecutive requests that await them. The
 * first of them has a tag of the run.
 */
uint32_t fw_originator_count_answers(const struct fw_originator *originator,
				     const struct fw_tag *head, const struct fw_txn *responses,
				     uint32_t from);

/* Completes those requests. The caller has made sure that the responses are theirs, and good. */
void fw_originator_take_answers(struct fw_originator *originator, struct fw_tag *head,
				const struct fw_txn *responses, uint32_t from, uint32_t count);
