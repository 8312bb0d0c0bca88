/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The notices that the processes of one pod send each other in DL messages (docs/wire.md): that one
 * is ready or is leaving, and how far each accelerator has got with each workload. A process
 * relays that progress whether or not it has workloads itself. It believes it only from links that
 * lead toward the accelerator, so it cannot loop, and withdraws it when those go down.
 *
 * For the holder of the runtime's lock.
 */
#pragma once

#include "runtime/context.h"

enum fw_progress {
	FW_UNPREPARED,
	FW_PREPARED,
	FW_FINISHED,
};

struct fw_peer_listener {
	void (*progressed)(struct fw_peer_listener *listener, uint32_t accelerator,
			   uint32_t workload, enum fw_progress progress, fw_time now);
	void (*left)(struct fw_peer_listener *listener, uint32_t accelerator, fw_time now);
};

struct fw_peers {
	const struct fw_pod *pod;
	struct fw_context *const *contexts;
	uint32_t context_count;
	struct fw_peer_listener *listener; /* or NULL */
	bool cut_off[FW_MAX_ACCELERATORS]; /* by position: no live link leads there */
	struct fw_neighbour *neighbours;
	uint32_t count;
	struct fw_neighbour **neighbour_of_link;
	uint8_t *known; /* enum fw_progress, by accelerator and workload */
	uint32_t workloads;
	bool ready, relaying;
	bool under_way; /* a process whose link comes up is told not to wait for its other links */
	bool came_late; /* a neighbour has said that its run is under way */
	bool heard_progress; /* an accelerator elsewhere has passed its own start barrier */
};

/* `contexts` are those of this process, and outlive it. */
void fw_peers_init(struct fw_peers *peers, const struct fw_pod *pod,
		   struct fw_context *const *contexts, uint32_t context_count);
void fw_peers_free(struct fw_peers *peers);

void fw_peers_link_changed(struct fw_peers *peers, struct fw_end *end, bool up, fw_time now);
/* A link is down, but only suspect. What its far end said still holds. */
void fw_peers_link_fell_silent(struct fw_peers *peers, const struct fw_end *end, fw_time now);
void fw_peers_receive(struct fw_peers *peers, struct fw_end *end, uint32_t notice, fw_time now);

/* Finds the paths that notices take, without the links in `dead`. Call it first, too. */
void fw_peers_reroute(struct fw_peers *peers, const bool *dead, fw_time now);

/* Whether the process at the far end has said that it is ready. True if there is none. */
bool fw_peers_is_ready(const struct fw_peers *peers, const struct fw_end *end);

/* Says that this process is leaving: its neighbours withdraw all that they heard from here. */
void fw_peers_leave(struct fw_peers *peers);

/* The rest is for a scenario. */

/* With `hold`, the process is not ready, and relays nothing, until the next two are called. */
void fw_peers_listen(struct fw_peers *peers, struct fw_peer_listener *listener, uint32_t workloads,
		     bool hold);
void fw_peers_say_ready(struct fw_peers *peers);
void fw_peers_start_relaying(struct fw_peers *peers);

/* The progress of an accelerator of this process. */
void fw_peers_publish(struct fw_peers *peers, uint32_t accelerator, uint32_t workload,
		      enum fw_progress progress);

/* Gives up the neighbours that have been silent for `timeout`. Returns when the next will have. */
fw_time fw_peers_forget_silent(struct fw_peers *peers, fw_time timeout, fw_time now);
