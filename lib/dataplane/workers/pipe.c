/* SPDX-License-Identifier: Apache-2.0 */
/* Gathers frames into bursts on the sending worker, and delivers them on the receiving one. */
#include "dataplane/workers/pipe.h"

#include <stdlib.h>

/* The variant of the ring that ThreadSanitizer can follow. */
#define RTE_USE_C11_MEM_MODEL
#include <rte_ring.h>

#include "base/alloc.h"

struct fw_pipe {
	struct fw_pipe_config config;
	struct rte_ring *ring;
	struct fw_input input;

	struct fw_output output FW_ALIGNED;
	atomic_bool is_parked; /* its reader waits to be notified */
	uint32_t gathered_count;
	struct fw_frame *gathered[FW_BURST];
};

static void
release_all(struct fw_frame **frames, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		fw_frame_release(frames[i]);
}

static bool
read_pipe(struct fw_input *input, fw_time now)
{
	struct fw_pipe *pipe = FW_CONTAINER(input, struct fw_pipe, input);
	struct fw_frame *frames[FW_PIPE_BURST];
	uint32_t count =
		rte_ring_sc_dequeue_burst(pipe->ring, (void **)frames, FW_PIPE_BURST, NULL);

	if (count == 0)
		return false;
	pipe->config.deliver(pipe->config.receiver, frames, count, now);
	return true;
}

/* Both ends exchange the flag, so the reader sees the frames or the writer sees the flag. */
static bool
park_pipe(struct fw_input *input)
{
	struct fw_pipe *pipe = FW_CONTAINER(input, struct fw_pipe, input);

	atomic_exchange(&pipe->is_parked, true);
	/* As rte_ring_empty(), whose read is not atomic. */
	return __atomic_load_n(&pipe->ring->prod.tail, __ATOMIC_RELAXED) == pipe->ring->cons.tail;
}

static void
flush_pipe(struct fw_output *output)
{
	struct fw_pipe *pipe = FW_CONTAINER(output, struct fw_pipe, output);
	uint32_t count = pipe->gathered_count;
	uint32_t sent;

	rte_wmb();
	sent = rte_ring_sp_enqueue_burst(pipe->ring, (void **)pipe->gathered, count, NULL);
	if (atomic_exchange(&pipe->is_parked, false))
		fw_input_notify(&pipe->input);
	if (fw_unlikely(sent < count)) {
		__atomic_fetch_add(pipe->config.drops, count - sent, __ATOMIC_RELAXED);
		release_all(pipe->gathered + sent, count - sent);
	}
	pipe->gathered_count = 0;
}

void
fw_pipe_send(struct fw_pipe *pipe, struct fw_frame *frame)
{
	if (pipe->gathered_count == FW_BURST)
		flush_pipe(&pipe->output);
	pipe->gathered[pipe->gathered_count++] = frame;
	fw_core_defer(pipe->config.from, &pipe->output);
}

struct fw_pipe *
fw_pipe_create(const struct fw_pipe_config *config)
{
	struct fw_pipe *pipe = fw_calloc(1, sizeof(*pipe));

	pipe->config = *config;
	/* On the heap, because DPDK has names for only a few thousand rings of its own. */
	pipe->ring = fw_calloc(1, rte_ring_get_memsize(FW_PIPE_SLOTS));
	rte_ring_init(pipe->ring, "pipe", FW_PIPE_SLOTS, RING_F_SP_ENQ | RING_F_SC_DEQ);
	pipe->input.read = read_pipe;
	pipe->input.park = park_pipe;
	pipe->is_parked = true;
	pipe->output.flush = flush_pipe;
	fw_core_add_input(config->to, &pipe->input);
	return pipe;
}

void
fw_pipe_destroy(struct fw_pipe *pipe)
{
	if (pipe == NULL)
		return;
	release_all(pipe->gathered, pipe->gathered_count);
	for (void *frame; rte_ring_sc_dequeue(pipe->ring, &frame) == 0;)
		fw_frame_release(frame);
	free(pipe->ring);
	free(pipe);
}

static void
deliver_to_end(void *receiver, struct fw_frame **frames, uint32_t count, fw_time now)
{
	struct fw_end *end = receiver;

	for (uint32_t i = 1; i < count; i++)
		__builtin_prefetch(frames[i]);
	for (uint32_t i = 0; i < count; i++) {
		fw_carrier_prefetch(frames[i]->bytes, frames[i]->length);
		fw_end_receive(end, frames[i], now);
	}
	fw_core_end_burst(end);
}

static void
send_to_peer(struct fw_end *end, struct fw_frame *frame, FW_UNUSED fw_time departs)
{
	fw_pipe_send(end->carrier, frame);
}

struct fw_pipe *
fw_pipe_join(struct fw_end *end)
{
	end->carrier = fw_pipe_create(
		&(struct fw_pipe_config){fw_core_of(end), fw_core_of(end->peer), deliver_to_end,
					 end->peer, &end->nic_drops});
	end->send = send_to_peer;
	return end->carrier;
}
