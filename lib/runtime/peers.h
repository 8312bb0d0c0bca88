/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the processes of one pod tell each other, in DL messages: how far each accelerator has got
 * with each workload. News of an accelerator is believed only from links that lead toward it, so it
 * cannot circle, and it is withdrawn when those links go down. Used by the director's thread alone.
 */
#pragma once

#include "runtime/runtime.h"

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

struct fw_peers;

struct fw_peers *fw_peers_create(struct fw_runtime *runtime, struct fw_peer_listener *listener);
void fw_peers_destroy(struct fw_peers *peers);

/* Whether the far end of a link is a flitway process other than this one. */
bool fw_end_faces_peer(const struct fw_end *end, const struct fw_pod *pod);

/* A link is down, but only suspect. What its far end said still holds. */
void fw_peers_link_fell_silent(struct fw_peers *peers, const struct fw_end *end, fw_time now);
/* Gives up the neighbours that have been silent for `timeout`. Returns when the next has. */
fw_time fw_peers_forget_silent(struct fw_peers *peers, fw_time timeout, fw_time now);
void fw_peers_link_changed(struct fw_peers *peers, const struct fw_end *end, bool up, fw_time now);
void fw_peers_hear(struct fw_peers *peers, const struct fw_end *end, uint32_t notice, fw_time now);

/* Finds the ways that news takes, without the links in `dead`. Call it first, and after faults. */
void fw_peers_avoid(struct fw_peers *peers, const bool *dead, fw_time now);
bool fw_peers_is_cut_off(const struct fw_peers *peers, uint32_t accelerator);

/* Tells the neighbours that this process's links are up. */
void fw_peers_say_linked(struct fw_peers *peers);
bool fw_peers_heard_linked(const struct fw_peers *peers, const struct fw_end *end);

/* Starts passing news on. Until then it is held back, so that no traffic meets a missing link. */
void fw_peers_open(struct fw_peers *peers);

/* From now on, a process whose link comes up is told that it need not wait for its other links. */
void fw_peers_set_under_way(struct fw_peers *peers);
bool fw_peers_are_under_way(const struct fw_peers *peers);

/* News of an accelerator of this process. */
void fw_peers_publish(struct fw_peers *peers, uint32_t accelerator, uint32_t workload,
		      enum fw_progress progress);

/* Says goodbye: the neighbours withdraw all that they heard from here. */
void fw_peers_leave(struct fw_peers *peers);
