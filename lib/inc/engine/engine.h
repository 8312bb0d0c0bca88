/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The collective engine of a switch. Members and the engines below join a collective, and write
 * their inputs to it within the window that it grants. It combines them and passes them up the
 * tree, and the top writes the results back down.
 *
 * It holds no link's credit while it waits. Collectives that not all have joined may have only half
 * of its buffers, so they never keep one that can run to its end from that. One worker runs it.
 */
#pragma once

#include "base/counters.h"
#include "lb/next_hop.h"
#include "ualink/node.h"

/* By the names that the report gives them. */
#define FW_ENGINE_COUNTERS(X)                                                           \
	X(collectives, "Collectives that succeeded.")                                   \
	X(busy, "Times that the engine had no room for a collective.")                  \
	X(reduced_bytes, "Bytes of input that were reduced.")                           \
	X(engine_bytes_in_use, "Bytes of the engine's buffers that are in use now.")    \
	X(collectives_failed, "Collectives that failed.")                               \
	X(collectives_moved, "Attempts that ended here to go on by another tree.")      \
	X(engine_bad_messages, "Messages that were malformed, or for another tree.")    \
	X(engine_crossed_vpods, "Messages refused because their group spans vpods.")    \
	X(engine_denied, "Collective requests that a filter denied.")                   \
	X(engine_stale_messages, "Messages about a collective that is no longer here.") \
	X(engine_refused_accesses, "Writes outside the engine's windows.")              \
	X(engine_stray_responses, "Responses to no request of a live collective.")      \
	X(engine_refused_hellos, "Handshakes that had another key, or were replayed.")  \
	X(engine_integrity_failures, "Transactions that failed authentication.")        \
	X(engine_keyless, "Transactions of a secure vpod with no open stream.")         \
	X(engine_unsent, "Requests whose link or collective ended before they left.")

struct fw_engine_counters {
	FW_ENGINE_COUNTERS(FW_DECLARE_COUNTER)
};

/* What the switch does for its engine. */
struct fw_engine_host {
	/* Takes over a transaction for the neighbour at `port`; drops it if the link is down. */
	void (*send)(struct fw_engine_host *host, struct fw_txn *txn, uint16_t port);
	void (*release)(struct fw_engine_host *host, struct fw_txn *txn);
	void (*split)(struct fw_engine_host *host, struct fw_txn *run, struct fw_txn_list *singles);
	/* Whether the filters would pass such requests for all of `bytes`, from its address on. */
	bool (*allows)(struct fw_engine_host *host, const struct fw_txn_header *request,
		       uint64_t bytes);
	/* What the pod has heard of the link at `port`. */
	enum fw_lsa_state (*condition)(struct fw_engine_host *host, uint16_t port);
};

struct fw_engine;

/* The buffers that an engine needs in its node's pool. */
size_t fw_engine_buffers(const struct fw_pod_node *config);

struct fw_engine *fw_engine_create(struct fw_node *node, fw_port_state *ports,
				   struct fw_engine_host *host, struct fw_error *error);
void fw_engine_destroy(struct fw_engine *engine);

/* Whether a transaction that names one ID as SRC and DST, and came from a neighbour of that kind,
 * is for the engine. */
bool fw_engine_claims(const struct fw_pod *pod, enum fw_node_kind far,
		      const struct fw_txn_header *header);

/* Takes over such a transaction or run. Its `own_tag` is the fw_port_session() in which it came. */
void fw_engine_take(struct fw_engine *engine, struct fw_txn *txn);

/* Combines and sends what it has been given. Its poll does so too, but this finds it cached. */
void fw_engine_work(struct fw_engine *engine);

/*
 * Gives the engine's node new keys, of which one vpod's is to be used, or with FW_NONE all; the old
 * may then be freed. That vpod's collectives go on under new masters. Its key before is accepted
 * until the next call.
 */
void fw_engine_rekey(struct fw_engine *engine, struct fw_node_keys *keys, uint32_t vpod);

/* So many of its own requests have left, or were dropped. */
void fw_engine_note_gone(struct fw_engine *engine, uint32_t count);

/* Acts on time-outs and, if some have changed, on links. Returns its next deadline. */
fw_time fw_engine_poll(struct fw_engine *engine, bool links_changed);

/* One collective at an engine. `members` is valid until the engine is next called. */
struct fw_engine_entry {
	uint64_t group, number; /* zero for a primitive */
	const struct fw_id_set *members;
	enum fw_collective_type type;
	enum fw_dtype dtype;
	const char *state;	   /* "gathering", "joined", "running", "leaving" or "failed" */
	uint32_t top;		   /* of its tree: a node */
	uint32_t children, joined; /* members and engines just below this one */
	uint64_t bytes;		   /* of each part, that go by this tree */
	uint64_t buffer_bytes;
	fw_time idle_for;
};

/* On the engine's core: fills in the next entry. `cursor` starts at 0. False if there is none. */
bool fw_engine_list(const struct fw_engine *engine, uint32_t *cursor,
		    struct fw_engine_entry *entry);

const struct fw_engine_counters *fw_engine_counters(struct fw_engine *engine);
