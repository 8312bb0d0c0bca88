/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The collective engine of a switch. Members and the engines below join a collective, and write
 * their inputs to it within the window that it grants. It combines them and passes them up the
 * tree, and the top writes the results back down.
 *
 * It holds no link's credit while it waits. Collectives that not all have joined may have only half
 * of its buffers, so they never keep one that can run to its end from that.
 *
 * One core's worker makes all of its decisions. The work on the data is cut into tasks, of which
 * each core of the switch runs a share.
 */
#pragma once

#include "base/counters.h"
#include "lb/next_hop.h"
#include "ualink/node.h"

/* Of its switch, on which it makes its decisions. */
#define FW_ENGINE_CORE 0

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
	X(engine_stray_responses, "Responses that matched no request on their link.")   \
	X(engine_refused_hellos, "Handshakes that had another key, or were replayed.")  \
	X(engine_integrity_failures, "Transactions that failed authentication.")        \
	X(engine_keyless, "Transactions of a secure vpod with no open stream.")         \
	X(engine_unsent,                                                                \
	  "Requests that never left, because their link went down or its keys changed.")

struct fw_engine_counters {
	FW_ENGINE_COUNTERS(FW_DECLARE_COUNTER)
};

/* Copies blocks into a ring, or makes results from the rings. */
struct fw_engine_task {
	struct fw_job *job;
	uint32_t core;
	uint32_t first; /* the place of its first block, in `writes` or else in the stream */
	uint32_t bytes, widening;
	uint8_t *to;
	struct fw_slab *slab;		 /* in which results lie; or NULL */
	const struct fw_txn *writes;	 /* NULL if it makes results */
	const struct fw_neighbour *from; /* whose blocks are the results; NULL if it combines */
};

struct fw_circuit;

/* What the switch does for its engine. The first three are as in struct fw_circuit_ops. */
struct fw_engine_host {
	/* It seals if need be, and drops what no longer has the fw_engine_stamp() in `own_tag`. */
	void (*send)(struct fw_circuit *circuit, struct fw_txn *txn);
	void (*release)(struct fw_circuit *circuit, struct fw_txn *txn);
	void (*split)(struct fw_circuit *circuit, struct fw_txn *run, struct fw_txn_list *singles);
	/* Has another core run a task, after its earlier ones and before anything later is sent. */
	void (*delegate)(struct fw_node *node, const struct fw_engine_task *task);
	/* Whether the filters would pass such requests for all of `bytes`, from its address on. */
	bool (*allows)(struct fw_node *node, const struct fw_txn_header *request, uint64_t bytes);
	/* What the pod has heard of the link at `port`. */
	enum fw_lsa_state (*condition)(struct fw_node *node, uint16_t port);
};

struct fw_engine;

/* The buffers that an engine needs in its node's pool. */
size_t fw_engine_buffers(const struct fw_pod_node *config);

struct fw_engine *fw_engine_create(struct fw_node *node, fw_port_state *ports,
				   const struct fw_engine_host *host, struct fw_error *error);
void fw_engine_destroy(struct fw_engine *engine);

/* Whether a transaction that names one ID as SRC and DST, and came from a neighbour of that kind,
 * is for the engine. */
bool fw_engine_claims(const struct fw_pod *pod, enum fw_node_kind far,
		      const struct fw_txn_header *header);

/* The ID that a member's collectives have on trunks. */
uint16_t fw_engine_trunk_id(const struct fw_pod *pod, uint16_t member);

/* On any core: a number that changes when a link, or its tunnel for that ID, starts anew. */
uint16_t fw_engine_stamp(const struct fw_engine *engine, uint16_t port, uint16_t id);
/* On the link's core: only the tunnel has. The engine's next poll must look at the links. */
void fw_engine_note_reset(struct fw_engine *engine, uint16_t port, uint16_t id, bool is_refused);

/* Takes over such a transaction or run, in clear. Its `own_tag` is the stamp with which it came. */
void fw_engine_take(struct fw_engine *engine, struct fw_txn *txn);

/* Combines and sends what it has been given. Its poll does so too, but this finds it cached. */
void fw_engine_work(struct fw_engine *engine);

/* The first is called on the task's core, with its counters, and then the second on the engine's.
 */
void fw_engine_run_task(const struct fw_engine_task *task, struct fw_engine_counters *counters);
void fw_engine_end_task(const struct fw_engine_task *task);

/* So many of its own requests have left, or were dropped. */
void fw_engine_note_gone(struct fw_engine *engine, uint32_t count);

/* Acts on time-outs and, if some have changed, on links. Returns its next deadline. */
fw_time fw_engine_poll(struct fw_engine *engine, bool links_changed);

/* One collective at an engine. `members` is valid until the engine is next called. */
struct fw_engine_entry {
	const struct fw_job *job;
	const struct fw_id_set *members;
	enum fw_collective_type type;
	const char *state;	   /* "gathering", "joined", "running", "leaving" or "failed" */
	uint32_t children, joined; /* members and engines just below this one */
	uint64_t bytes;		   /* of each part, that go by this tree */
	uint64_t buffer_bytes;
	fw_time idle_for;
};

/* On the engine's core: moves on to the next entry, from a zeroed one. False if there is none. */
bool fw_engine_list(const struct fw_engine *engine, struct fw_engine_entry *entry);

/* They lack what the other cores and the tunnels have counted. */
struct fw_engine_counters fw_engine_counters(const struct fw_engine *engine);
