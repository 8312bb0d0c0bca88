/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The originator tracks an accelerator's own requests, on its worker: their tags, their windows,
 * their answers and their timeouts. A tag's state changes only through these functions.
 */
#pragma once

#include <sys/queue.h>

#include "endpoint/block_order.h"
#include "endpoint/counters.h"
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
	/* Submits one request, or returns false if it cannot now. It is asked at each poll. */
	bool (*issue)(struct fw_source *source);
	/* Called once for each request. It submits none. */
	void (*complete)(struct fw_source *source, const struct fw_completion *completion);
	fw_time timeout; /* or FW_NEVER. It is read as each request may go */
	/* Its requests are one job. Once one has timed out, the others to that destination do not
	 * wait again, until it answers. */
	bool shares_deadline;

	bool is_overhead; /* its requests count in no window, and are no progress */
	uint32_t outstanding;
	uint32_t timed;		 /* of those, all but the ones that wait for their block */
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
	fw_time sent_at, expires_at;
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
} FW_ALIGNED;

_Static_assert(sizeof(struct fw_tag) == 2 * FW_CACHE_LINE, "a record is two lines");

struct fw_originator {
	struct fw_node *node;
	struct fw_window_rule rule;
	struct fw_accelerator_counters *counters;
	/* Called before a request of a connection is completed. */
	void (*release)(struct fw_originator *originator, struct fw_tag *record);
	fw_time longest_backoff;
	struct fw_fifo free_tags; /* used in turn, so that a tag comes back as late as it can */
	struct fw_tag_list unanswered; /* oldest first */
	uint32_t overhead;	       /* outstanding requests of sources that are so */
	struct fw_window windows[FW_MAX_ACCELERATORS];
	struct fw_tag tags[FW_TAGS];
	struct fw_txn_list unblocked; /* requests whose turn has come, to be sent */
	struct fw_block_order order;
};

/* `originator` is zeroed. It takes at most two buffers for each tag from the node. */
void fw_originator_init(struct fw_originator *originator, struct fw_node *node,
			struct fw_accelerator_counters *counters);
void fw_originator_free(struct fw_originator *originator);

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
 * Whether a request to this destination may be added to those outstanding. The fewer tags are left,
 * the fewer one destination may hold, so that those which do not answer leave some to the others.
 */
static inline bool
fw_originator_has_room_for(const struct fw_originator *originator, uint16_t dst)
{
	const struct fw_window *window = &originator->windows[dst];
	const uint32_t free = originator->free_tags.count;

	return window->outstanding < FW_HELD_PER_SPARE_TAG * fw_originator_spare_tags(originator) &&
	       fw_window_is_open(window, &originator->rule,
				 FW_TAGS - free - originator->unanswered.count);
}

/* Makes the next tag one that a request to this accelerator itself may have, if any is free. */
bool fw_originator_find_own_tag(struct fw_originator *originator);

/* Gives a request a tag, of which one must be free. */
void fw_originator_track(struct fw_originator *originator, struct fw_source *source,
			 struct fw_txn *request, uint64_t cookie);

/* A request may go. Its time counts from here, or it could run out with the request just sent. */
void fw_originator_start_clock(struct fw_originator *originator, uint16_t tag);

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

/* A request has left. */
void fw_originator_sent(struct fw_originator *originator, uint16_t tag);

/* A request will never leave: it fails, and its tag is free at once. */
void fw_originator_give_up(struct fw_originator *originator, uint16_t tag);

/* Completes a request that has had no answer. */
void fw_originator_complete(struct fw_originator *originator, struct fw_tag *record,
			    uint8_t status);

/* Moves a request to a new tag, of which one must be free, while a copy is queued under the old. */
struct fw_tag *fw_originator_retag(struct fw_originator *originator, struct fw_tag *record);

/* Fails the requests that await the engine at a port, whose answers can no longer come. */
void fw_originator_abandon_engine(struct fw_originator *originator, uint16_t port);

/* Takes a tag from its list, if it is in one, and adds it to `list` unless that is NULL. */
void fw_tag_list_move(struct fw_tag *record, struct fw_tag_list *list, bool in_front);

/* The caller has made sure that the response is that of its tag's request. */
void fw_originator_take_response(struct fw_originator *originator, const struct fw_txn *response);

/* For a response that belongs to no connection: of an engine, or of an external node. */
void fw_originator_take_plain_response(struct fw_originator *originator,
				       const struct fw_txn *response);

/* Fails a source's requests that have timed out, and returns when the next one will. */
fw_time fw_originator_expire(struct fw_originator *originator, struct fw_source *source);
