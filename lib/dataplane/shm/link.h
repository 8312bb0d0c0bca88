/* SPDX-License-Identifier: Apache-2.0 */
/*
 * This is one end of a link between two processes of one user: a shared queue and an eventfd each
 * way, and a socket whose closing says that the peer has gone. It needs no DPDK. One thread at a
 * time may use it, usually the end's worker, and no call blocks.
 *
 * Both ends listen. Side 0 connects to side 1 and hands it the memory. When side 1 starts, it
 * connects briefly to have side 0 do that. So they may start in any order, and come back, with no
 * timer.
 */
#pragma once

#include "base/frame.h"
#include "dataplane/shm/rendezvous.h"

struct fw_shared_link;

/* The link keeps its descriptors in the owner's epoll set, with these tags as their data. */
struct fw_shared_events {
	int epoll;
	uint64_t frames_tag; /* frames have come after fw_shared_link_wait() */
	uint64_t socket_tag; /* fw_shared_link_service() has work */
};

/*
 * Starts to listen, and tells the peer. The caller has claimed the end's node. Frames come from
 * `spare` while the shared memory has none to give.
 */
struct fw_shared_link *fw_shared_link_open(const struct fw_rendezvous *rendezvous, const char *name,
					   unsigned int side, const struct fw_shared_events *events,
					   struct fw_frame_pool *spare, struct fw_error *error);

/* NULL is allowed. No frame of the link may be used afterwards. */
void fw_shared_link_close(struct fw_shared_link *link);

/* In a child of fork(): lets go of the descriptors and the memory, and the link goes on. */
void fw_shared_link_disown(struct fw_shared_link *link);

/*
 * Connects to a peer that has come, and disconnects from one that has gone. That waits while frames
 * are unread, and the event then stays raised. False if it has met a peer whose memory has another
 * layout.
 */
bool fw_shared_link_service(struct fw_shared_link *link);

/* Zero while there is no peer, and a new number for each one. */
uint32_t fw_shared_link_connection_id(const struct fw_shared_link *link);

/* Frames that need no copy to be sent. They outlast a peer, and belong to the link's thread. */
struct fw_frame_pool *fw_shared_link_frames(struct fw_shared_link *link);

/* Takes over one reference to a frame of any pool. False if there is no room, or no peer. */
bool fw_shared_link_send(struct fw_shared_link *link, struct fw_frame *frame);

/* The peer may not see the last few frames until this. */
void fw_shared_link_flush(struct fw_shared_link *link);

/* After a flush: wakes the peer if it waits. */
void fw_shared_link_wake(struct fw_shared_link *link);

/*
 * Finds the next frame where it lies, and returns its length or 0. A faulty peer may change the
 * bytes at any time. One that has broken the queue is dropped.
 */
uint32_t fw_shared_link_peek(struct fw_shared_link *link, const uint8_t **bytes);

/* Gives that frame's memory back to the peer. */
void fw_shared_link_take(struct fw_shared_link *link);

/*
 * Asks for an event when frames next come. False if there are some already. A link that has become
 * idle also frees its memory.
 */
bool fw_shared_link_wait(struct fw_shared_link *link);

/* Spares the peer the system call for that event. */
void fw_shared_link_cancel_wait(struct fw_shared_link *link);
