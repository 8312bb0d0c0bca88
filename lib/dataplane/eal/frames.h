/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps frames in mbufs, so that a port sends them with no copy. Any thread may get and put. The
 * pool starts empty and grows to what the links really hold; only growing takes a lock.
 */
#pragma once

#include "base/error.h"
#include "base/frame.h"

struct rte_mbuf;

/* Who may hold frames. */
struct fw_frame_demand {
	uint32_t ends;
	uint32_t queues; /* of devices */
	uint32_t threads;
	unsigned int domain; /* whose memory the frames should lie in */
	bool dma;	     /* a device reads frames itself, so they must be in DPDK's memory */
};

/* How much of DPDK's memory the pool needs, for the links to work at their full windows. */
size_t fw_mbuf_frames_memory(const struct fw_frame_demand *demand);

/* One for each domain at a time. */
struct fw_frame_pool *fw_mbuf_frames_create(const struct fw_frame_demand *demand,
					    struct fw_error *error);

/* No frame or mbuf of it may be used afterwards. */
void fw_mbuf_frames_destroy(struct fw_frame_pool *frames);

/* Trades a reference to a frame of this pool for one to its mbuf. */
struct rte_mbuf *fw_frame_to_mbuf(struct fw_frame *frame);
