/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The part of a pod that lives in this process: its contexts, and the director that starts the
 * workloads and decides when the run is over. Both runtimes drive one of these.
 *
 * A runtime creates the fabric, fills in the hooks of every context and end, and then polls the
 * contexts and, from one control thread, calls fw_runtime_tend() until fw_runtime_is_over(). It
 * stops its workers, and calls fw_runtime_conclude(). Only then may results be read.
 */
#pragma once

#include "base/event.h"
#include "runtime/context.h"

struct fw_runtime_options {
	const bool *local; /* by node: whether it lives here. NULL: all but external ones do */
	uint64_t seed;	   /* of traffic and impairments */
	uint64_t entropy;  /* of sessions: a restarted process must not repeat it */
	fw_time duration;  /* or FW_NEVER */
	fw_time wait;	   /* for links and peers to come */
	bool serve;	   /* go on until stopped, while peers come and go */
	bool isolated; /* nothing can attach: wait for no external node, and not long for links */
	bool hosted;   /* a program holds the accelerator, so a `restart` only restarts its links */
	const char *capture_directory; /* or NULL */
	const bool *captured;	       /* by link. NULL: all */
	fw_time capture_origin;	       /* the time of day at time zero, since 1970 */
};

/* Whoever manages a running fabric. Both are called on the control thread. */
struct fw_attendant {
	/* First in each fw_runtime_tend(), so the orders that it gives go out at once. */
	void (*attend)(struct fw_attendant *attendant, fw_time now);
	/* Each event for the report, also once the report has no room for more. */
	void (*hear)(struct fw_attendant *attendant, const struct fw_event *event);
};

struct fw_runtime {
	const struct fw_pod *pod;
	struct fw_context **contexts; /* in node order; a switch's in core order */
	uint32_t context_count;
	struct fw_end *(*ends)[2]; /* by link and side; NULL where the node is not here */

	struct fw_attendant *attendant; /* or NULL */

	/* Set by the runtime: has fw_runtime_tend() called soon. Called from any thread. */
	void (*wake)(struct fw_runtime *runtime);
	void *runner; /* the runtime's own */
};

/* `pod` and what `options` points to must outlive the fabric. */
struct fw_runtime *fw_runtime_create(const struct fw_pod *pod,
				     const struct fw_runtime_options *options,
				     struct fw_error *error);

/* Releases the frames that it holds, so their pools must still exist. NULL is allowed. */
void fw_runtime_destroy(struct fw_runtime *runtime);

/* Does the director's work, and returns when it next has some. Call it at first, and after `wake`.
 */
fw_time fw_runtime_tend(struct fw_runtime *runtime, fw_time now);

/* Ends the run in good order: senders stop, and what is under way may finish. */
void fw_runtime_stop(struct fw_runtime *runtime, fw_time now);

bool fw_runtime_is_over(const struct fw_runtime *runtime);

/* The simulator may also call it between steps, for the results so far. */
void fw_runtime_conclude(struct fw_runtime *runtime, fw_time now);

/* For a display of progress: the time since the links came up or FW_NEVER, and work done so far. */
fw_time fw_runtime_elapsed(const struct fw_runtime *runtime, fw_time now);
uint64_t fw_runtime_progress(const struct fw_runtime *runtime);

/* After the end: completes the captures, writes the outputs of collectives that succeeded, and
 * each accelerator's memory if `dump_directory` is set. */
int fw_runtime_write_files(struct fw_runtime *runtime, const char *dump_directory,
			   struct fw_error *error);

/* What a runtime asks of the program that uses it, on the control thread. */
struct fw_supervisor {
	/* Called ten times a second of real time, or more. True asks for fw_runtime_stop(). */
	bool (*check_in)(struct fw_supervisor *supervisor, struct fw_runtime *runtime, fw_time now);
};
