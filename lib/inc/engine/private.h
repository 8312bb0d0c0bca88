/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The data structures that the files of an engine share. Only the engine's worker touches them.
 *
 * A job is one attempt at one collective, at this engine. Each of these files calls only those
 * before it: buffers, port, job_data, job, job_links, job_join, receive, engine.
 */
#pragma once

#include "inc/engine/engine.h"
#include "inc/protocol.h"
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
	bool joined;		/* a parent: this engine has joined it */
	bool solicited;		/* a join request or an invitation has passed between the two */
	bool awaits_end;	/* it has joined by a message, and has not been told of the end */
	bool is_invited;	/* a member: as a multicast's target */
	uint32_t port_state;	/* when it joined, or was solicited */
	uint32_t tunnel_resets; /* how often its tunnel had been reset by then */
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
	struct fw_message params; /* as the first to join gave them, with the outcome */
	uint16_t trunk_id;	  /* of its traffic between engines */
	bool is_secure;
	uint8_t vc, traffic_class;
	uint8_t parent_vc; /* of its requests: members need not agree on a channel */
	uint32_t ranks, root_position;
	uint32_t height, tree_height; /* in engines */
	struct fw_neighbour parent;   /* its port is FW_NO_PORT at the top */
	fw_time link_wait_until;      /* for a link that it needs and lacks; or FW_NEVER */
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

enum fw_pending_kind {
	FW_PENDING_FREE,
	FW_PENDING_READ,
	FW_PENDING_WRITE,
	FW_PENDING_MESSAGE,
	FW_PENDING_JOIN_REQUEST,
	FW_PENDING_INVITATION, /* of a target */
};

#define FW_SLOT_BITS 14

/* What an engine remembers of one of its requests. It is one word, and so stays in a register. */
struct fw_pending {
	uint64_t job : 32; /* a handle, or FW_NONE for a message whose answer does not matter */
	uint64_t slot : FW_SLOT_BITS, child : 11, block : 4;
	uint64_t kind : 3;
};

struct fw_engine_port {
	uint16_t id;			  /* a member's, or FW_TRUNK */
	uint16_t child;			  /* while a job is being shaped */
	struct fw_engine_tags *tags;	  /* NULL until it sends a request */
	struct fw_engine_tunnel *tunnels; /* a list */
};

struct fw_engine {
	struct fw_node *node;
	struct fw_engine_host *host;
	fw_port_state *port_states;
	struct fw_engine_limits limits;
	struct fw_engine_counters counters;
	struct fw_tree tree;
	struct fw_engine_port *ports;
	size_t buffers_in_use;

	struct fw_job **jobs; /* up to `job_limit`, with gaps */
	struct fw_job **by_handle;
	uint32_t job_limit, last_handle;
	fw_time check_at;

	uint8_t *memory;
	struct fw_job *by_buffer; /* those that have buffers, lowest first */
	uint32_t running;
	struct fw_operand *operands;

	fw_time tunnels_due;
	bool links_changed; /* or a tunnel has been reset, and the jobs have yet to look */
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
	return fw_collective_is_primitive(job->params.signature.type);
}

static inline void
fw_engine_check_by(struct fw_engine *engine, fw_time time)
{
	engine->check_at = FW_MIN(engine->check_at, time);
}

/* The SRC and DST of a job's traffic at a port. */
static inline uint16_t
fw_job_id_at(const struct fw_job *job, uint16_t port)
{
	const uint16_t id = job->engine->ports[port].id;

	return id == FW_TRUNK ? job->trunk_id : id;
}

/* For how long a job is kept that no caller waits for. */
static inline fw_time
fw_job_linger(const struct fw_job *job)
{
	return FW_MIN(job->params.timeout, 2 * job->engine->node->pod->lifetime);
}

/* Also restarts its timer. */
static inline void
fw_job_set_state(struct fw_job *job, enum fw_job_state state)
{
	job->state = state;
	job->active_at = job->engine->node->now;
	fw_engine_check_by(job->engine, job->active_at + fw_job_linger(job) / 4);
}
