/* SPDX-License-Identifier: Apache-2.0 */
/* One collective at one engine, and the engine's inside, for the rest of lib/inc. */
#pragma once

#include "inc/engine/engine.h"
#include "inc/member/arguments.h"
#include "inc/tree.h"
#include "inc/tunnel.h"

/* Handles are given out in turn, and their low bits find the job. */
#define FW_MOST_JOBS (1 << 14)

#define FW_NO_CHILD UINT16_MAX
#define FW_TRUNK UINT16_MAX
#define FW_BLOCKS_PER_CHUNK (FW_CHUNK / FW_BLOCK)

/* A job's child, or its parent. */
struct fw_neighbour {
	uint32_t node;
	uint16_t port;
	uint16_t id; /* a member's; of an engine below, that of a member below it */
	uint16_t rank;
	bool is_engine;
	bool joined;	     /* a parent: this engine has joined it */
	bool summoned;	     /* a summons or an invitation has passed between the two */
	bool listens;	     /* it has joined by a message, and has not been told of the end */
	bool is_invited;     /* a member: as a multicast's target */
	uint32_t port_state; /* when it joined, or was summoned */
	uint32_t epoch;	     /* of its tunnel, then */
	uint32_t handle;
	uint32_t input_at; /* in a slot's buffer */
	uint32_t unanswered;
};

/* A chunk under way. */
struct fw_slot {
	uint64_t chunk;	  /* UINT64_MAX at first */
	bool pulled;	  /* its reads have been sent */
	uint8_t finished; /* bit n: a member had the result of block n, so it is not combined */
	uint32_t reads_left, writes_left;
	uint16_t writes_left_of[FW_BLOCKS_PER_CHUNK];
	/* The parent's requests that wait for an answer: a bit for each block, and their tags. */
	uint16_t asked;
	uint16_t read_tags[FW_CHUNK_STRIDE / FW_BLOCK], write_tags[FW_BLOCKS_PER_CHUNK];
};

enum fw_job_state {
	FW_JOB_GATHERING, /* its children */
	FW_JOB_JOINED,	  /* its parent, which has asked for nothing yet */
	FW_JOB_RUNNING,
	FW_JOB_LEAVING, /* it cannot go on, but only its parent knows whether that matters */
	FW_JOB_FAILED,	/* and stays to tell the children that have yet to come */
};

struct fw_job {
	struct fw_engine *engine;
	uint32_t handle;
	uint32_t place; /* among the engine's jobs */
	enum fw_job_state state;
	struct fw_message terms; /* as the first to join gave them, with the outcome */
	uint16_t trunk_id;	 /* of its traffic between engines */
	bool is_secure;
	uint8_t vc, traffic_class;
	uint8_t parent_vc; /* of its requests: members need not agree on a channel */
	uint32_t ranks, root_position;
	uint32_t height, tree_height; /* in engines */
	struct fw_neighbour parent;   /* its port is FW_NO_PORT at the top */
	fw_time patient_until;	      /* with a link that it needs and cannot have; or FW_NEVER */
	fw_time active_at;
	fw_time gather_until; /* the first deadline of those who have joined */

	struct fw_neighbour *children;
	uint32_t child_count, joined_count;
	uint16_t *order;	     /* of the children, by rank */
	uint16_t *child_of_position; /* by member, in order of ID; FW_NO_CHILD if it is not below */

	uint32_t parts, widening, slot_bytes, window;
	uint64_t chunks, next_chunk, chunks_done;
	uint32_t pulling;      /* chunks, at the top */
	struct fw_slot *slots; /* NULL until it has buffers */
	uint8_t *buffers;
	struct fw_job *next_by_buffer;
};

enum fw_errand_kind {
	FW_ERRAND_FREE,
	FW_ERRAND_READ,
	FW_ERRAND_WRITE,
	FW_ERRAND_MESSAGE,
	FW_ERRAND_SUMMONS,
	FW_ERRAND_INVITATION, /* of a target */
};

#define FW_SLOT_BITS 14

/* What an engine remembers of one of its requests. It is one word, and so stays in a register. */
struct fw_errand {
	uint64_t job : 32; /* a handle, or FW_NONE for a message whose answer does not matter */
	uint64_t slot : FW_SLOT_BITS, child : 11, block : 4;
	uint64_t kind : 3;
};

struct fw_engine_port;
struct fw_engine_tunnel;

struct fw_engine {
	struct fw_node *node;
	struct fw_engine_host *host;
	fw_port_state *port_states;
	struct fw_engine_limits limits;
	struct fw_engine_counters counters;
	struct fw_tree tree;
	uint16_t *child_at_port; /* while a job is being shaped */
	uint16_t *id_at_port;	 /* a member's, or FW_TRUNK */
	struct fw_engine_port **ports;
	size_t buffers_in_use;

	struct fw_job **jobs; /* up to `job_limit`, with gaps */
	struct fw_job **by_handle;
	uint32_t job_limit, last_handle;
	fw_time check_at;

	uint8_t *memory;
	struct fw_job *by_buffer; /* those that have buffers, lowest first */
	uint32_t running;
	struct fw_operand *operands;

	struct fw_engine_tunnel **tunnels; /* a list for each port */
	fw_time tunnels_due;
	bool links_changed; /* or a tunnel has a new epoch, and the jobs have yet to look */
	struct fw_vpod_keys *keys[FW_MAX_ACCELERATORS]; /* by a vpod's ID on trunks */
};

static inline uint32_t
fw_engine_port_state(const struct fw_engine *engine, uint16_t port)
{
	return atomic_load_explicit(&engine->port_states[port], memory_order_relaxed);
}

static inline bool
fw_engine_port_is_suspect(const struct fw_engine *engine, uint16_t port)
{
	return fw_port_state_is_suspect(fw_engine_port_state(engine, port));
}

static inline bool
fw_engine_port_is_well(const struct fw_engine *engine, uint16_t port)
{
	return fw_get_bits(fw_engine_port_state(engine, port), FW_PORT_UP) &&
	       !fw_engine_port_is_suspect(engine, port);
}

static inline struct fw_job *
fw_engine_job(const struct fw_engine *engine, uint32_t handle)
{
	struct fw_job *job = engine->by_handle[handle % FW_MOST_JOBS];

	return job != NULL && job->handle == handle ? job : NULL;
}

static inline bool
fw_job_is_primitive(const struct fw_job *job)
{
	return fw_collective_is_primitive(job->terms.signature.type);
}

static inline void
fw_engine_check_by(struct fw_engine *engine, fw_time time)
{
	engine->check_at = FW_MIN(engine->check_at, time);
}

/* engine_port.c: requests to neighbours, and their tags. A `number` is a port's. */

struct fw_txn *fw_engine_buffer(struct fw_engine *engine, uint16_t id, uint8_t vc,
				uint8_t traffic_class);
/* A buffer with the header of a request to the neighbour at `port`, for the caller to build. */
struct fw_txn *fw_engine_begin(struct fw_job *job, uint16_t port);
/* Sends it as soon as a tag is free. */
void fw_engine_submit(struct fw_engine *engine, uint16_t number, struct fw_txn *request,
		      struct fw_errand errand);
/* Frees a response's tag, and returns its errand; of kind FW_ERRAND_FREE if it has none. */
struct fw_errand fw_engine_settle(struct fw_engine *engine, const struct fw_txn *response);
/* Drops a job's reads and writes that still wait for a tag. */
void fw_engine_withdraw(struct fw_engine *engine, uint16_t number, uint32_t job);
/* Gives up every request of that ID: no answer can come. */
void fw_engine_abandon(struct fw_engine *engine, uint16_t number, uint16_t id);
/* Frees the tags of links whose session has ended. */
void fw_engine_follow_sessions(struct fw_engine *engine);
/* Whether so many of its buffers are in use that it must take on no more. */
bool fw_engine_is_congested(const struct fw_engine *engine);
void fw_engine_free_ports(struct fw_engine *engine);

/* engine_messages.c: checks a message and acts on it. Returns the status of its response. */
enum fw_status fw_engine_take_message(struct fw_engine *engine, const struct fw_txn *request);

/* engine_keys.c: the traffic of secure vpods. */

void fw_engine_init_keys(struct fw_engine *engine);
void fw_engine_free_keys(struct fw_engine *engine);
/* The ID that a member's collectives have on trunks. */
uint16_t fw_engine_trunk_id(const struct fw_pod *pod, uint16_t member);
const struct fw_tunnel *fw_engine_tunnel(struct fw_engine *engine, uint16_t port, uint16_t id);
/* Opens it in place. If it is a hello or does not open, takes it over and returns false. */
bool fw_engine_open(struct fw_engine *engine, struct fw_txn *txn);
void fw_engine_send_sealed(struct fw_engine *engine, struct fw_txn *txn, uint16_t port);
void fw_engine_poll_tunnels(struct fw_engine *engine);

/* Takes over a transaction for the neighbour at `port`. */
static inline void
fw_engine_send(struct fw_engine *engine, struct fw_txn *txn, uint16_t port)
{
	if (fw_pod_secure_vpod(engine->node->pod, txn->header.src) != NULL)
		fw_engine_send_sealed(engine, txn, port);
	else
		engine->host->send(engine->host, txn, port);
}

/* The SRC and DST of a job's traffic at a port. */
static inline uint16_t
fw_job_id_at(const struct fw_job *job, uint16_t port)
{
	const uint16_t id = job->engine->id_at_port[port];

	return id == FW_TRUNK ? job->trunk_id : id;
}

/* job.c: a job's life. Any of these may free it. */

/* NULL if this engine is not in the tree that the message describes. */
struct fw_job *fw_job_create(struct fw_engine *engine, const struct fw_message *terms,
			     const struct fw_txn_header *header);
void fw_job_join(struct fw_job *job, struct fw_neighbour *child, const struct fw_message *message);
void fw_job_note_joined(struct fw_job *job, struct fw_neighbour *child);
/* A target has answered its invitation. */
void fw_job_take_target(struct fw_job *job, struct fw_neighbour *child, bool has_accepted);
/* Sends its terms, as a message of that kind. */
void fw_job_send(struct fw_job *job, uint16_t port, enum fw_message_kind kind, uint32_t handle);
/* Ends it and tells the children. `tell_parent` is false if the parent has ended it. */
void fw_job_end(struct fw_job *job, enum fw_outcome outcome, uint16_t culprit, bool tell_parent);
void fw_job_end_as_told(struct fw_job *job, const struct fw_message *message, bool tell_parent);
/* Goes on, if it is gathering and every child has joined. */
void fw_job_gather(struct fw_job *job);
/* Acts on its deadline if that has passed, and otherwise has the engine look again then. */
void fw_job_check_time(struct fw_job *job);
/* Also starts its time anew. */
void fw_job_set_state(struct fw_job *job, enum fw_job_state state);
void fw_job_free(struct fw_job *job);

/* job_links.c: its links, and what becomes of it without one. Any of these may free it. */

/* Takes `port` for the way to a neighbour, which lasts as long as the link's session. */
void fw_job_bind(const struct fw_job *job, struct fw_neighbour *neighbour, uint16_t port);
/* Whether nothing that has passed between the two since can have been lost. */
bool fw_job_link_holds(const struct fw_job *job, const struct fw_neighbour *neighbour);
/* Summons or invites those who have not come, if it is to. False if a link is lacking for now. */
bool fw_job_reach_out(struct fw_job *job);
/* False if a link that it relies on has changed, and so it has given up. */
bool fw_job_check_links(struct fw_job *job);
/* Gives this attempt up, for want of that neighbour; or with NULL, of none. */
void fw_job_lose(struct fw_job *job, const struct fw_neighbour *lacking);
/* Passes on a verdict that is its own, or has come from a neighbour. */
void fw_job_dissolve(struct fw_job *job, const struct fw_message *verdict, bool from_parent);

/* job_buffers.c: its memory. */

/* Sets the sizes of chunks and slots, once every child has joined. */
void fw_job_plan(struct fw_job *job);
/* False if the engine is full. */
bool fw_job_reserve(struct fw_job *job);
void fw_job_unreserve(struct fw_job *job);
size_t fw_job_buffer_bytes(const struct fw_job *job);

/* job_data.c: its chunks. */

/* Answers all that the parent has asked, with a failure. */
void fw_job_refuse_parent(struct fw_job *job);
/* At the top: starts the chunks that there are slots for. It may end the job. */
void fw_job_advance(struct fw_job *job);
/* A read or write from the parent, which is answered later. False refuses it. */
bool fw_job_take_request(struct fw_job *job, const struct fw_txn *request);
/* It may end the job. */
void fw_job_take_response(struct fw_job *job, struct fw_errand errand,
			  const struct fw_txn *response);
