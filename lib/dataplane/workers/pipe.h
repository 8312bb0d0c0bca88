/* SPDX-License-Identifier: Apache-2.0 */
/* Passes frames by reference from a worker to another or to itself, through an rte_ring. */
#pragma once

#include "dataplane/workers/core.h"

/* A window of one-flit frames, and as many acknowledgements. */
#define FW_PIPE_SLOTS 512
/* The most frames in one read: a window of them at MTU 1500. Each read costs a poll. */
#define FW_PIPE_BURST 128

struct fw_pipe;

struct fw_pipe_config {
	struct fw_core *from, *to;
	/* Called on `to`. Takes the references over. */
	void (*deliver)(void *receiver, struct fw_frame **frames, uint32_t count, fw_time now);
	void *receiver;
	uint64_t *drops; /* counts, atomically and on `from`, the frames that found the pipe full */
};

struct fw_pipe *fw_pipe_create(const struct fw_pipe_config *config);

/* Releases the frames that are under way. NULL is allowed. */
void fw_pipe_destroy(struct fw_pipe *pipe);

/* Called on `from`. Takes the reference over. */
void fw_pipe_send(struct fw_pipe *pipe, struct fw_frame *frame);

/* Makes a pipe carry what `end` sends to its peer, which lives in this process. */
struct fw_pipe *fw_pipe_join(struct fw_end *end);
