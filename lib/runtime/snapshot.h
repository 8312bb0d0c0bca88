/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The state and counters of links and nodes at one moment, from which come the report, `ctl` and
 * metrics. Counters are plain fields of their workers, so each worker copies those of its own
 * contexts between two polls. Any thread then adds the copies up, by link and by node.
 */
#pragma once

#include "runtime/context.h"

/* What befalls a link's frames outside the protocol. A shared port is counted at its first link. */
#define FW_FRAME_COUNTERS(X)                                                            \
	X(cable_lost_frames, "Frames lost to the link's impairment, either way.")       \
	X(dead_frames, "Frames dropped while the link was down or silenced.")           \
	X(ring_dropped_frames, "Frames that found the ring or the shared memory full.") \
	X(port_dropped_frames, "Frames that the port would not take for sending.")      \
	X(port_missed_frames, "Frames that arrived when the port had no room.")         \
	X(port_ignored_frames, "Frames of other protocols that arrived at the port.")

struct fw_end_counters {
	FW_LINK_COUNTERS(FW_DECLARE_COUNTER)
	FW_FRAME_COUNTERS(FW_DECLARE_COUNTER)
};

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

struct fw_end_snapshot {
	struct fw_end_counters counters;
	uint64_t lost_arriving; /* frames */
	enum fw_service_state state;
	bool is_empty;
	bool is_drained; /* by an operator, at either end */
	uint8_t halvings;
	uint64_t queued; /* transactions */
	fw_time round_trip;
	enum fw_limit limit, usual_limit; /* now, and for most of the time so far */
	char cause[256];		  /* why it is not up, or "" */
};

/* What one side of a link has sent. Of a side in another process, only what arrived is known. */
struct fw_direction_snapshot {
	const struct fw_end_snapshot *end; /* NULL if it is in another process */
	uint64_t flits;			   /* of payload */
	uint64_t frames_lost;
	fw_time round_trip;
	bool credits_home; /* only in results: it holds every credit of its peer's buffers */
};

struct fw_link_snapshot {
	bool local; /* an end of it is here */
	bool up;    /* only in results */
	enum fw_service_state state;
	struct fw_end_counters counters; /* of the ends that are here */
	struct fw_direction_snapshot ends[2];
};

struct fw_node_snapshot {
	bool local, crashed;
	struct fw_switch_counters switched;
	struct fw_engine_counters engine;
	struct fw_balancer_counters balanced;
	struct fw_accelerator_counters accelerated;
};

struct fw_context_snapshot {
	const struct fw_context *context;
	fw_time at;
	uint64_t events_dropped;
	struct fw_node_snapshot node;
	struct fw_end_snapshot ends[]; /* as the context's */
};

/* One whose ends are down, and whose counters are zero. Release it with free(). */
struct fw_context_snapshot *fw_context_snapshot_create(const struct fw_context *context);

/* On the context's worker, or when that has stopped. Counters go on across restarts. */
void fw_context_snapshot_take(struct fw_context_snapshot *copy, const struct fw_context *context,
			      fw_time now);

/* Adds a copy to arrays by link and by node, which start as zeros and then point into it. */
void fw_context_snapshot_add(const struct fw_context_snapshot *copy, struct fw_link_snapshot *links,
			     struct fw_node_snapshot *nodes);

/* On the link's worker: the transactions that wait to leave. */
uint32_t fw_link_queued(const struct fw_link *link);
