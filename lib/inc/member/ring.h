/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The ring algorithm, which members run on their workers. Each block of 256 bytes goes round alone:
 * from its origin it gathers every member's input, and from where that ends it is spread. So all
 * links are busy at once, with no steps to wait for. All-to-all sends each block to its receiver.
 *
 * What a member holds is bounded, however slow the next one is. An origin has only a window of its
 * blocks in the ring, and the member where they end gives it credit. In an all-to-all in place, a
 * member sends only a window more than it has received, so the other saves no more than that of the
 * input that it overwrites. The other's READY says how many blocks that is.
 *
 * A member votes when it has finished, and the call succeeds there once each other member has voted
 * or is out of reach. Only one that has not voted fails for a death, and so all then do.
 */
#pragma once

#include "inc/member/call.h"

extern const struct fw_call_ops fw_ring_call;

/* A member that this one writes to. */
struct fw_ring_flow {
	uint32_t handle; /* or FW_NONE, until it is ready */
	uint64_t sent;	 /* blocks that begin here */
	uint64_t window; /* so many more may be sent than are credited */
	uint64_t credited;
	uint64_t saved; /* blocks before this one have been sent, or lie in `staging` */
};

struct fw_ring {
	enum fw_collective_type type;
	struct fw_reduction reduction;
	uint32_t size, rank, root;
	const uint8_t *input;
	uint8_t *output;
	uint32_t widening;	     /* of a partial result, which fills a block */
	uint64_t part_bytes, blocks; /* of one part */
	uint64_t to_send;	     /* on each flow */
	uint64_t to_come, unsent, unanswered;
	uint32_t unanswered_readies;
	uint64_t ended;		    /* blocks whose way has ended here */
	struct fw_ring_flow *flows; /* by distance round the ring, less one */
	uint32_t flow_count, unready, turn;
	struct fw_fifo passing;
	uint8_t *staging; /* for each flow, `staged_blocks` of the input; or NULL */
	uint32_t staged_blocks;
	uint32_t origin;	 /* the ID that has been given credit, or FW_NONE */
	struct fw_id_set missed; /* those to whom a message has been lost */
	fw_time missed_at, ready_again_at, probed_at;
	struct fw_id_set probed;  /* those who have not answered a probe */
	struct fw_id_set present; /* those from whom a message of this call has come */
	struct fw_id_set voters;  /* and, once this member has voted, those out of its reach */
	uint32_t votes;
	uint32_t out_of_reach; /* one of those, or FW_NONE */
	bool has_voted;
	uint8_t dummy; /* what goes round when there is no data, so that all still meet */
};

static inline uint32_t
fw_ring_rank_after(const struct fw_ring *ring, uint32_t rank, uint32_t steps)
{
	return (rank + steps) % ring->size;
}

/* The ID of the member that is so many steps on from this one. */
static inline uint16_t
fw_ring_id_after(const struct fw_call *call, uint32_t steps)
{
	return call->group->ids[fw_ring_rank_after(call->ring, call->ring->rank, steps)];
}

/* The flow to a rank. It is `flow_count` or more if there is none. */
static inline uint32_t
fw_ring_flow_to(const struct fw_ring *ring, uint32_t rank)
{
	return fw_ring_rank_after(ring, rank, 2 * ring->size - 1 - ring->rank);
}

/* ring_data.c: its blocks. */

/* Sets `call->ring`. Of a group of one, it also does the work. */
void fw_ring_create(struct fw_call *call);
void fw_ring_free(struct fw_call *call);

/* Tells the origin how many of its blocks have ended here. */
void fw_ring_give_credit(struct fw_call *call);

/* As in struct fw_call_ops. */
enum fw_status fw_ring_serve(struct fw_call *call, struct fw_stripe *stripe, uint64_t offset,
			     const struct fw_txn *request);
bool fw_ring_issue(struct fw_call *call, bool *lacks_room);
