/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Plays one trace workload for all accelerators of a process. The main thread opens and finishes a
 * player, and each accelerator calls it from its worker, with its own ID. Workers touch no file:
 * reader threads fetch the trace and the golden file, and a writer thread stores the output.
 */
#pragma once

#include "runtime/runtime.h"
#include "scenario/traces/trace_file.h"
#include "scenario/workloads/task.h"

enum fw_readiness {
	FW_READY_NOW,
	FW_READY_LATER, /* at the next request's `due`, or when the accelerator is woken */
	FW_READY_NEVER,
};

struct fw_next_request {
	const struct fw_txn *request; /* valid until it is issued */
	uint32_t cookie;
	uint16_t bytes; /* of payload */
	bool measured;
	fw_time due;
};

struct fw_player;

/* Only `set_up`, `next` and `finish` are needed by a kind of player that issues nothing. */
struct fw_player_ops {
	size_t size; /* of the kind's own struct, which begins with its fw_player */
	int (*set_up)(struct fw_player *player, struct fw_error *error);
	enum fw_readiness (*next)(struct fw_player *player, uint16_t id, fw_time now,
				  struct fw_next_request *next_request);
	/* The next request has gone. */
	void (*issued)(struct fw_player *player, uint16_t id);
	/* Returns whether the status is the expected one. */
	bool (*complete)(struct fw_player *player, uint32_t cookie, uint8_t status,
			 const uint8_t *data, unsigned int beats);
	/* Optional: sees each request that reaches an accelerator. */
	enum fw_ownership (*arrive)(struct fw_player *player, const struct fw_txn *request);
	/*
	 * Sets any failure, completes the output, and releases what the kind has opened. It is
	 * called after the run, which may have been stopped, and again as `stopped` before the
	 * player is freed.
	 */
	int (*finish)(struct fw_player *player, bool stopped, struct fw_error *error);
};

/*
 * The first plays requests, and the second carries ordinary packets. The third takes the place of a
 * link's `from` end, and plays captured frames to the other end.
 */
extern const struct fw_player_ops fw_request_player, fw_packet_player, fw_raw_player;

/* Goes through a trace once for each of a workload's runs, and keeps its times in order. */
struct fw_trace_cursor {
	const struct fw_player *player;
	struct fw_trace_reader reader;
	uint64_t runs_begun;
	bool reading, found_any;
	bool is_measured; /* the warm-up is over */
	fw_time origin;	  /* in the trace's own time: of its first item */
	fw_time run_start, elapsed;
	struct fw_error failure; /* or empty */
};

struct fw_player {
	const struct fw_player_ops *ops;
	struct fw_runtime *runtime;
	const struct fw_pod *pod;
	const struct fw_pod_workload *workload;
	struct fw_trace_file file;     /* the run adds to its failure */
	struct fw_trace_cursor cursor; /* of what is sent */
	struct fw_trace_file golden_file;
	struct fw_trace_reader golden;
	uint64_t corrupt;
};

/* The first failure stands. */
void fw_player_fail(struct fw_player *player, const char *format, ...) FW_PRINTF(2, 3);

/* Has an accelerator of this process polled soon. Any thread may call it. */
void fw_player_wake(const struct fw_player *player, uint16_t id);

static inline bool
fw_player_hosts(const struct fw_player *player, uint32_t node)
{
	return player->runtime->contexts_of[node] != NULL;
}

/* Starts its reader thread before the run, so that no worker has to. */
int fw_trace_cursor_open(struct fw_trace_cursor *cursor, const struct fw_player *player,
			 struct fw_error *error);

/* Each returns false after the last run. */
bool fw_trace_cursor_request(struct fw_trace_cursor *cursor, struct fw_entry *entry);
bool fw_trace_cursor_packet(struct fw_trace_cursor *cursor, struct fw_packet *packet);
