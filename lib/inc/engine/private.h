/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The data structures that the files of an engine share. Only the engine's worker changes them.
 * A task on another core reads its job's children, layout and signature, which are fixed by then.
 *
 * A job is one attempt at one collective, at this engine. Each of these files calls only those
 * before it: buffers, circuits, tasks, job_data, job, job_links, job_join, receive, engine.
 */
#pragma once

#include <sys/queue.h>

#include "inc/circuit.h"
#include "inc/engine/engine.h"
#include "inc/layout.h"

/* Handles are given out in turn, and their low bits find the job. */
#define FW_MOST_JOBS (1 << 14)

#define FW_NO_CHILD UINT16_MAX

/* A job's child, or its parent. */
struct fw_neighbour {
	struct fw_job *job;
	uint32_t node;
	uint16_t port;
	uint16_t id; /* a member's; of an engine below, that of a member below it */
	uint16_t rank;
	uint8_t detour; /* of the edge between the two */
	bool is_engine;
	bool joined;	 /* a parent: this engine has joined it */
	bool solicited;	 /* a join request or an invitation has passed between the two */
	bool awaits_end; /* it has joined by a message, and has not been told of the end */
	bool is_invited; /* a member: as a multicast's target */
	struct fw_circuit *circuit; /* once it has joined, or was solicited */
	uint32_t epoch, link_epoch; /* of the circuit, by then */
	uint32_t handle;
	LIST_ENTRY(fw_neighbour) by_window; /* a child that has joined by a message */

	/* Its stream to this engine, which waits in a ring of the job's `window` blocks. */
	uint8_t *ring;
	uint32_t widening;  /* so many blocks on the wire make one of the stream */
	uint32_t received;  /* on the wire: the next that it is to send */
	uint32_t chunk_end; /* likewise; it may have no part in the chunk after */
	uint32_t granted;   /* it may send so far; or so far has been read from it */
	uint32_t finished;  /* as in its JOIN */
	/* This engine's stream to it. */
	uint32_t limit;
	uint32_t unanswered; /* a member's writes and invitation; one for an engine that is at work
			      */
};

/* How far inputs have gone up, or results down. At the top they do so in one step, as `up`. */
struct fw_flow {
	uint32_t position, granted;
	struct fw_neighbour *blocker; /* that it last had to wait for; or NULL */
};

enum fw_job_state {
	FW_JOB_GATHERING, /* its children */
	FW_JOB_JOINED,	  /* its parent, which has asked for nothing yet */
	FW_JOB_RUNNING,
	FW_JOB_LEAVING, /* it cannot go on, but only its parent knows whether that matters */
	FW_JOB_FAILED,	/* and stays to tell the children that have yet to come */
	FW_JOB_GONE,	/* but other cores still have tasks of it */
};

struct fw_job {
	struct fw_engine *engine;
	uint32_t serial; /* its low bits are its handle */
	TAILQ_ENTRY(fw_job) by_age;
	LIST_ENTRY(fw_job) by_key;
	TAILQ_ENTRY(fw_job) in_queue;
	struct fw_jobs *queue; /* the engine's `ready` or `stalled`; or NULL */
	enum fw_job_state state;
	struct fw_message params; /* as the first to join gave them, with the outcome */
	uint16_t trunk_id;	  /* of its traffic between engines */
	uint8_t vc, traffic_class;
	uint32_t ranks, root_position;
	uint32_t height, tree_height; /* in engines */
	struct fw_neighbour parent;   /* its node is FW_NONE at the top */
	fw_time link_wait_until;      /* for a link that it needs and lacks; or FW_NEVER */
	fw_time active_at, reported_at;
	fw_time gather_until; /* the first deadline of those who have joined */
	bool is_overdue;      /* that has passed, and the engines below have been told */

	struct fw_neighbour *children;
	uint32_t child_count, joined_count;
	uint16_t *order;	     /* of the children, by rank */
	uint16_t *child_of_position; /* by member, in order of ID; FW_NO_CHILD if it is not below */

	struct fw_stripe_layout layout;
	uint32_t widening; /* of its partial results */
	uint32_t window;   /* a power of two */
	bool must_rewind;  /* some child has not sent its first blocks, or they found no room */
	struct fw_flow up, down;
	uint32_t unanswered; /* of all children */
	uint32_t tasks;	     /* that other cores have; until they end, it keeps its buffers */
	size_t buffer_bytes;
	uint8_t *buffers; /* or NULL */
	struct fw_job *next_by_buffer;
};

/* What an answer is for. A cookie has that, a child and a job's serial. */
enum fw_pending_kind {
	FW_PENDING_NOTHING,
	FW_PENDING_READ,
	FW_PENDING_WRITE, /* to a member */
	FW_PENDING_MESSAGE,
	FW_PENDING_JOIN_REQUEST,
	FW_PENDING_INVITATION, /* of a target */
};

#define FW_COOKIE_SERIAL 31, 0
#define FW_COOKIE_CHILD 47, 32
#define FW_COOKIE_PENDING 55, 48

/* By ID. Few of its pages are ever touched. */
struct fw_engine_port {
	struct fw_circuit *circuits[FW_MAX_ACCELERATORS];
	atomic_uint resets[FW_MAX_ACCELERATORS]; /* of the tunnels; the link's core writes them */
};

struct fw_engine_tables {
	struct fw_job *by_handle[FW_MOST_JOBS];
	LIST_HEAD(, fw_job) by_key[FW_MOST_JOBS];
	LIST_HEAD(, fw_neighbour) by_window[FW_MOST_JOBS];
};

TAILQ_HEAD(fw_jobs, fw_job);

struct fw_engine {
	/* Other cores read these, so nothing that changes shares their cache line. */
	fw_port_state *port_states;
	struct fw_engine_port *ports;

	struct fw_circuit_owner owner FW_ALIGNED;
	struct fw_node *node;
	const struct fw_engine_host *host;
	struct fw_circuit_ops circuit_ops;
	struct fw_engine_limits limits;
	struct fw_engine_counters counters;
	struct fw_tree tree;
	uint16_t *child_of_vertex; /* while a job is being shaped */

	struct fw_engine_tables *tables;
	struct fw_jobs jobs; /* oldest first */
	uint32_t job_count, last_serial;
	fw_time check_at;
	struct fw_jobs ready; /* that may have blocks to pass on */
	struct fw_jobs
		stalled; /* that have some, and wait for a circuit's room or for their tasks */
	bool has_new_room;

	uint8_t *memory;
	struct fw_job *by_buffer; /* those that have buffers, lowest first */
	uint32_t running;
	uint8_t results[FW_LONGEST_RUN * FW_BLOCK] FW_ALIGNED; /* while no slab is free */
};

/* The body may free `job`. */
#define FW_JOB_FOREACH(job, engine)                                            \
	for (struct fw_job * (job) = TAILQ_FIRST(&(engine)->jobs), *following; \
	     (job) != NULL && (following = TAILQ_NEXT((job), by_age), true); (job) = following)

#define FW_CHILD_FOREACH(child, job)                          \
	for (struct fw_neighbour * (child) = (job)->children; \
	     (child) < (job)->children + (job)->child_count; (child)++)

static inline uint32_t
fw_engine_port_state(const struct fw_engine *engine, uint16_t port)
{
	return atomic_load_explicit(&engine->port_states[port], memory_order_relaxed);
}

static inline uint16_t
fw_stamp_of(uint32_t session, uint32_t resets)
{
	return session + resets / 2 * FW_PORT_SESSIONS;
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
	struct fw_job *job = engine->tables->by_handle[handle % FW_MOST_JOBS];

	return job != NULL && (job->serial - handle) % FW_HANDLES == 0 ? job : NULL;
}

/* In `by_window`. */
static inline uint32_t
fw_window_place(uint16_t port, uint32_t handle)
{
	return (handle + port * 61U) % FW_MOST_JOBS;
}

static inline bool
fw_job_is_top(const struct fw_job *job)
{
	return job->parent.node == FW_NONE;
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

/* For how long a job is kept that no caller waits for. */
static inline fw_time
fw_job_linger(const struct fw_job *job)
{
	return FW_MIN(job->params.timeout, 2 * job->engine->node->pod->lifetime);
}

/* When it asks those who have not joined, in case they have ended the call already. */
static inline fw_time
fw_job_solicits_at(const struct fw_job *job)
{
	return job->active_at + FW_MIN(fw_job_linger(job) / 4, 100 * FW_MS);
}

/* Also restarts its timer. */
static inline void
fw_job_set_state(struct fw_job *job, enum fw_job_state state)
{
	job->state = state;
	job->active_at = job->engine->node->now;
	fw_engine_check_by(job->engine, fw_job_solicits_at(job));
}
