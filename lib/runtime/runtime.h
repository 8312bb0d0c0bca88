/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The part of a pod that is in this process: its node contexts, their administrative state, and
 * the log of their events. A driver (the dataplane or the simulator) fills in the hooks of every
 * context and end, and polls the contexts on its workers. Its control thread calls
 * fw_runtime_update() until fw_runtime_is_over().
 *
 * By itself a runtime only serves, until it is stopped. A scenario is added as its application.
 */
#pragma once

#include <pthread.h>

#include "runtime/context.h"
#include "runtime/convergence.h"
#include "runtime/event_log.h"
#include "runtime/instances.h"
#include "runtime/peers.h"

/* How long a process that serves says that it is starting, if some of its links stay down. */
#define FW_STARTING_TIME (500 * FW_MS)

struct fw_runtime_options {
	const bool *local; /* by node: whether it is here. NULL: all but external ones are */
	uint64_t seed;	   /* of traffic and impairments */
	uint64_t entropy;  /* of sessions: a restarted process must not repeat it */
	fw_time duration;  /* or FW_NEVER */
	fw_time wait;	   /* for links and peers to come, unless it serves */
	bool serve;	   /* go on until stopped, while peers come and go */
	bool isolated; /* nothing can attach: wait for no external node, and not long for links */
	bool embedded; /* nobody can enable a link here, so its far end alone decides */
	const char *capture_directory; /* or NULL */
	const bool *captured;	       /* by link. NULL: all */
	fw_time capture_origin;	       /* the time of day at time zero, since 1970 */
};

enum fw_phase {
	FW_PHASE_STARTING,
	FW_PHASE_RUNNING,
	FW_PHASE_SETTLING, /* until the last credits and notices are acknowledged */
	FW_PHASE_OVER,
};

struct fw_results;

/* What decides when a run begins and ends, in place of the runtime. For the control thread. */
struct fw_application {
	/* Does its work, and returns when it next has some. */
	fw_time (*update)(struct fw_application *application);
	/* Takes each FW_EVENT_PREPARED and FW_EVENT_FINISHED. */
	void (*handle)(struct fw_application *application, const struct fw_event *event);
	/* Adds its own part to the results. */
	void (*conclude)(struct fw_application *application, struct fw_results *results);
};

struct fw_link_record {
	struct fw_link_setting setting; /* `drained` is for the link's own sake */
	bool up[2];			/* by side, as at the end of the workloads */
};

struct fw_runtime {
	/* Fixed once it runs. */
	const struct fw_pod *pod;
	struct fw_runtime_options options;
	struct fw_context **contexts; /* in node order; a switch's in core order */
	uint32_t context_count;
	struct fw_context ***contexts_of; /* by node: one for each core; NULL if it is elsewhere */
	struct fw_end *(*ends)[2];	  /* by link and side; NULL where the node is elsewhere */
	struct fw_application *application; /* or NULL */
	struct fw_link_capture *captures;   /* by link, of --capture; some have no writer */
	fw_time longest_timeout;	    /* of the links, at the start */
	/* Set by the driver. Any thread may call `waker`, to have the runtime updated soon. */
	struct fw_waker waker;
	void *driver;

	/* Any thread may read these. */
	_Atomic fw_time created_at; /* when it was first updated; or FW_NEVER */
	_Atomic fw_time began_at;   /* time zero of workloads, faults and reports; or FW_NEVER */
	_Atomic enum fw_phase phase;
	atomic_bool is_stopping;

	/* Guards the rest, if there is more than the control thread. No worker takes it. */
	pthread_mutex_t lock;
	fw_time now; /* whoever takes the lock brings it up to date */
	fw_time ended_at;
	bool stop_requested;
	bool work_is_done;  /* so peers take their links with them, and that is not logged */
	uint32_t unsettled; /* contexts */
	struct fw_link_record *links;
	bool crashed[FW_MAX_NODES], stalled[FW_MAX_NODES], drained[FW_MAX_NODES];
	bool *severed; /* by link: its cable is not connected, or its node has crashed */
	uint64_t topology_version, surveyed_version;
	struct fw_instances instances;
	struct fw_convergence convergence;
	struct fw_peers peers;
	struct fw_mirrors *mirrors; /* or NULL */
	struct fw_event_log log;
	struct fw_results *results; /* or NULL */
};

/* `pod` and what `options` points to must outlive the runtime. */
struct fw_runtime *fw_runtime_create(const struct fw_pod *pod,
				     const struct fw_runtime_options *options,
				     struct fw_error *error);

/* Releases the frames that it holds, so their pools must still exist. NULL is allowed. */
void fw_runtime_destroy(struct fw_runtime *runtime);

/* Does the control thread's work, and returns when it next has some. Call it at first, and after
 * `waker`. */
fw_time fw_runtime_update(struct fw_runtime *runtime, fw_time now);

/* Ends the run in good order: senders stop, and what is under way may finish. */
void fw_runtime_stop(struct fw_runtime *runtime);

/* Whether some link of it is up, and any process at the far end has said that it is ready. */
bool fw_runtime_has_ready_link(const struct fw_runtime *runtime, const struct fw_context *context);

/* Whether every link that is expected is up; and with `ready`, whether it is ready too. */
bool fw_runtime_links_are_up(const struct fw_runtime *runtime, bool ready);

/* For an application. It may end a run that has failed without letting it settle. */
void fw_runtime_begin(struct fw_runtime *runtime);
void fw_runtime_end(struct fw_runtime *runtime, bool settle);

/* When the run's `duration` is over, or FW_NEVER. */
fw_time fw_runtime_deadline(const struct fw_runtime *runtime);

static inline void
fw_runtime_wake(struct fw_runtime *runtime)
{
	runtime->waker.wake(&runtime->waker);
}

/* Calls each core of a node, if that is in this process. */
static inline void
fw_runtime_call_node(const struct fw_runtime *runtime, uint32_t node, struct fw_rpc rpc)
{
	struct fw_context **contexts = runtime->contexts_of[node];

	for (uint32_t core = 0; contexts != NULL && core < runtime->pod->nodes[node].cores; core++)
		fw_context_call(contexts[core], rpc);
}

static inline bool
fw_runtime_is_over(const struct fw_runtime *runtime)
{
	return runtime->phase == FW_PHASE_OVER;
}

/* The time since the run began, or FW_NEVER. */
static inline fw_time
fw_runtime_elapsed(const struct fw_runtime *runtime, fw_time now)
{
	const fw_time began_at = runtime->began_at;

	return began_at == FW_NEVER ? FW_NEVER : now - began_at;
}

/* Transactions that have got somewhere, so far. */
static inline uint64_t
fw_runtime_progress(const struct fw_runtime *runtime)
{
	return fw_instances_progress(&runtime->instances);
}

/* What a driver asks of the program that uses it, on the control thread. */
struct fw_supervisor {
	/* Called ten times a second of real time, or more, with the lock. True stops the run. */
	bool (*check_in)(struct fw_supervisor *supervisor, struct fw_runtime *runtime, fw_time now);
};
