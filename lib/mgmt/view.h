/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Takes a snapshot of a running pod, for the management threads. Each worker is asked to copy its
 * contexts, and one that does not answer keeps its last copies.
 */
#pragma once

#include "mgmt/state.h"
#include "runtime/snapshot.h"

/* Asks more of each context than its counters. It runs on the worker, so it must be brief. */
struct fw_query {
	json_t *(*describe)(struct fw_context *context);
	const bool *nodes;
};

struct fw_context_view {
	struct fw_context_snapshot *snapshot;
	fw_time busy;	/* of its worker */
	json_t *detail; /* of the fw_query, or NULL */
};

struct fw_worker_view {
	fw_time at, busy;
	uint64_t flits; /* of payload, that it has sent */
};

struct fw_view {
	struct fw_manager *manager;
	struct fw_link_snapshot *links;
	struct fw_node_snapshot *nodes;
	struct fw_worker_view *workers;
	struct fw_context_view *contexts; /* as the runtime's */
	uint32_t context_count;
	fw_time now;
	struct fw_error problem; /* empty if the control thread and every worker have answered */
	struct fw_view_request *requests; /* by context */
	uint64_t *missed_frames;	  /* by device */
};

struct fw_view *fw_view_create(struct fw_manager *manager);
void fw_view_destroy(struct fw_view *view);

/*
 * Takes the manager's lock, and looks again. That takes at most twice FW_ANSWER_TIME, and no time
 * for a thread that is already known to be stuck. `query` may be NULL.
 */
const struct fw_view *fw_view_open(struct fw_manager *manager, const struct fw_query *query);
void fw_view_close(struct fw_manager *manager);

/* Of a node that is in this process. */
static inline const struct fw_context_view *
fw_view_context(const struct fw_view *view, uint32_t node, unsigned int core)
{
	const struct fw_runtime *runtime = view->manager->runtime;

	return &view->contexts[runtime->contexts_of[node] - runtime->contexts + core];
}

static inline bool
fw_view_is_healthy(const struct fw_view *view)
{
	return view->problem.text[0] == '\0';
}

/* Fails unless the view is healthy, and names a thread that has not answered. */
static inline int
fw_view_check(const struct fw_view *view, struct fw_error *error)
{
	return fw_view_is_healthy(view) ? 0 : fw_fail(error, "%s", view->problem.text);
}
