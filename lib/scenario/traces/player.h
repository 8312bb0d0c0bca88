/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Plays one trace workload for all accelerators of a process. The main thread opens and finishes a
 * player, and each accelerator calls it from its worker, with its own ID. Workers touch no file:
 * reader threads fetch the trace and the golden file, and a writer thread stores the output.
 */
#pragma once

#include "scenario/traces/survey.h"

enum fw_readiness {
	FW_READY_NOW,
	FW_READY_LATER, /* at the next_request's `due`, or when the accelerator is woken */
	FW_READY_NEVER,
};

struct fw_next_request {
	const struct fw_txn *request; /* valid until it is issued */
	uint32_t cookie;
	uint16_t bytes; /* of payload */
	bool measured;
	fw_time due;
};

enum fw_arrival {
	FW_ARRIVAL_FOREIGN,
	FW_ARRIVAL_INTACT,
	FW_ARRIVAL_REPEATED,
};

struct fw_player_result {
	struct fw_error failure; /* empty if all is well */
	struct fw_error note;	 /* or empty */
	uint64_t skipped, corrupt;
};

struct fw_player;

/* `arrive` is optional, and so are `issued` and `complete` for a player that issues nothing. */
struct fw_player_ops {
	enum fw_readiness (*next)(struct fw_player *player, uint16_t id, fw_time now,
				  struct fw_next_request *next_request);
	/* The next_request's request has gone. */
	void (*issued)(struct fw_player *player, uint16_t id);
	/* Returns whether the status is the expected one. */
	bool (*complete)(struct fw_player *player, uint32_t cookie, uint8_t status,
			 const uint8_t *data, unsigned int beats);
	/* Sees each request that reaches an accelerator. */
	enum fw_arrival (*arrive)(struct fw_player *player, const struct fw_txn *request);
	/* After the run, which may have been stopped: sets its result, and completes the output. */
	int (*finish)(struct fw_player *player, bool stopped, struct fw_error *error);
	void (*destroy)(struct fw_player *player);
};

/* What the runtime gives a player. It outlives the player. */
struct fw_player_host {
	const struct fw_pod *pod;
	const bool *local; /* by node; NULL: all */
	/* Has an accelerator of this process polled soon. Called from any thread. */
	void (*wake)(const struct fw_player_host *host, uint16_t id);
};

struct fw_player {
	const struct fw_player_ops *ops;
	const struct fw_player_host *host;
	const struct fw_pod_workload *workload;
	struct fw_survey *survey;
	struct fw_player_result result;
};

/* Each takes the survey over. The first plays requests, and the second carries ordinary packets. */
struct fw_player *fw_request_player_open(const struct fw_player_host *host,
					 const struct fw_pod_workload *workload,
					 struct fw_survey *survey, struct fw_error *error);
struct fw_player *fw_packet_player_open(const struct fw_player_host *host,
					const struct fw_pod_workload *workload,
					struct fw_survey *survey, struct fw_error *error);

/* NULL is allowed. */
void fw_player_destroy(struct fw_player *player);

/* For the kinds of player. `size` is that of a struct that begins with its fw_player. */
void *fw_player_create(size_t size, const struct fw_player_ops *ops,
		       const struct fw_player_host *host, const struct fw_pod_workload *workload,
		       struct fw_survey *survey);

/* The first failure stands. */
void fw_player_fail(struct fw_player *player, const char *format, ...) FW_PRINTF(2, 3);

static inline bool
fw_player_hosts(const struct fw_player *player, uint32_t node)
{
	return player->host->pod->nodes[node].kind != FW_NODE_EXTERNAL &&
	       (player->host->local == NULL || player->host->local[node]);
}

/* Goes through a trace once for each of a workload's runs, and keeps its times in order. */
struct fw_trace_cursor {
	struct fw_trace_reader reader;
	uint64_t runs_begun;
	bool reading, found_any;
	fw_time origin; /* in the trace's own time: of its first item */
	fw_time run_start, elapsed;
	struct fw_error failure; /* or empty */
};

/* Starts its reader thread before the run, so that no worker has to. */
int fw_trace_cursor_open(struct fw_trace_cursor *head, const struct fw_player *player,
			 struct fw_error *error);

/* Each returns false after the last run. */
bool fw_trace_cursor_request(struct fw_trace_cursor *head, const struct fw_player *player,
			     struct fw_entry *entry);
bool fw_trace_cursor_packet(struct fw_trace_cursor *head, const struct fw_player *player,
			    struct fw_packet *packet);

/* Closes its reader, and passes any failure on. */
void fw_trace_cursor_close(struct fw_trace_cursor *head, struct fw_player *player);

static inline bool
fw_trace_cursor_is_measured(const struct fw_trace_cursor *head, const struct fw_player *player)
{
	return head->runs_begun > player->workload->warmup;
}
