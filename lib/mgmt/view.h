/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the contexts hold at one moment. Counters are plain fields of their workers, so each worker
 * copies its own between two polls. A context that does not answer keeps its last copy.
 */
#pragma once

#include <jansson.h>

#include "base/counters.h"
#include "mgmt/state.h"

/* Besides FW_LINK_COUNTERS. A port that links share is counted at the first of them. */
#define FW_CARRIAGE_COUNTERS(X)                                                         \
	X(cable_lost_frames, "Frames lost to the link's impairment, either way.")       \
	X(dead_frames, "Frames dropped while the link was down or silenced.")           \
	X(ring_dropped_frames, "Frames that found the ring or the shared memory full.") \
	X(port_dropped_frames, "Frames that the port would not take for sending.")      \
	X(port_missed_frames, "Frames that arrived when the port had no room.")         \
	X(port_ignored_frames, "Frames of other protocols that arrived at the port.")

#define FW_END_COUNTERS(X) FW_LINK_COUNTERS(X) FW_CARRIAGE_COUNTERS(X)
#define FW_CORE_COUNTERS(X) FW_SWITCH_COUNTERS(X) FW_ENGINE_COUNTERS(X) FW_BALANCER_COUNTERS(X)

struct fw_end_counters {
	FW_END_COUNTERS(FW_DECLARE_COUNTER)
};

union fw_node_counters {
	struct {
		FW_CORE_COUNTERS(FW_DECLARE_COUNTER)
	} of_switch;
	struct fw_accelerator_counters of_accelerator;
};

/* In the order of the fields, and then NULL. */
extern const char *const fw_end_counter_names[], *const fw_switch_counter_names[],
							 *const fw_accelerator_counter_names[];

/* Worse is higher. A link is as bad as its worse end. */
enum fw_service_state {
	FW_STATE_UP,
	FW_STATE_DRAINING,
	FW_STATE_DRAINED, /* and empty */
	FW_STATE_QUARANTINED,
	FW_STATE_SUSPECT, /* up, but its peer is silent or returns no credits */
	FW_STATE_ISOLATED,
	FW_STATE_DOWN,
	FW_STATE_REMOVED,
	FW_SERVICE_STATES,
};

extern const char *const fw_service_state_names[FW_SERVICE_STATES];

struct fw_end_view {
	struct fw_end_counters counters;
	enum fw_service_state state;
	bool is_emptied, is_unplugged;
	bool drained_here, drained_there; /* by an operator */
	uint8_t halvings;
	uint32_t queued; /* transactions */
	fw_time round_trip;
	enum fw_limit limit;
	char cause[256]; /* why it is not up, or "" */
};

struct fw_context_view {
	const struct fw_context *context;
	bool answered; /* this time */
	bool crashed;
	uint32_t worker;
	fw_time at, busy; /* `busy` is of its worker */
	uint64_t events_dropped;
	union fw_node_counters counters;
	struct fw_end_view *ends; /* as the context's */
	json_t *detail;		  /* of the fw_inquiry, or NULL */
};

/* Asks more of each context than its counters. It runs on the worker, so it must be brief. */
struct fw_inquiry {
	json_t *(*describe)(struct fw_local_context *context);
	const bool *nodes;
};

struct fw_view {
	const struct fw_manager *manager;
	struct fw_context_view *contexts; /* as the fabric's */
	uint32_t context_count;
	uint32_t *first_context; /* by node; FW_NONE if it is not here */
	bool control_answered;
	bool is_healthy; /* the control thread and every context have answered */
	enum fw_phase phase;
	bool is_stopping;
	fw_time now, epoch;
	struct fw_slot_of_view *slots;
};

struct fw_view *fw_view_create(const struct fw_manager *manager);
void fw_view_destroy(struct fw_view *view);

/*
 * Takes the manager's lock, and looks again. That takes at most twice FW_ANSWER_TIME, and no time
 * for a thread that is already known to be stuck. `inquiry` may be NULL.
 */
const struct fw_view *fw_view_open(struct fw_manager *manager, const struct fw_inquiry *inquiry);
void fw_view_close(struct fw_manager *manager);

/* NULL if that end is not in this process. */
const struct fw_end_view *fw_view_end(const struct fw_view *view, uint32_t link, unsigned int side);
bool fw_view_has_link(const struct fw_view *view, uint32_t link);
enum fw_service_state fw_view_link_state(const struct fw_view *view, uint32_t link);

/* Of a node that is here: the sum over its cores of the counter `index`. */
uint64_t fw_view_node_counter(const struct fw_view *view, uint32_t node, size_t index);

/* Fails unless the view is healthy, and names a thread that has not answered. */
int fw_view_check(const struct fw_view *view, struct fw_error *error);

/* "starting", "running" or "stopping". */
const char *fw_view_phase_name(const struct fw_view *view);
