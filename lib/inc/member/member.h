/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An accelerator's side of collectives. All calls are made on the accelerator's worker, with
 * `node.now` set, and not from a source's callbacks. Poll the accelerator afterwards.
 */
#pragma once

#include "endpoint/accelerator.h"
#include "inc/outcome.h"
#include "pod/collective.h"
#include "ualink/tl/request.h"

/* That one group runs at once. Any more wait in its backlog, at every member alike. */
#define FW_MAX_COLLECTIVES 16

struct fw_member;
struct fw_group;

/* The caller's, and untouched by it from fw_member_start() until `done`, as are its buffers. */
struct fw_collective {
	enum fw_collective_type type;
	enum fw_algorithm algorithm;
	struct fw_reduction reduction; /* but for `ranks`; to move data, only its `dtype` */
	uint32_t root;		       /* a rank: of reduce and broadcast */
	/* Elements of one part: see fw_collective_input_parts(). Parts lie in rank order. */
	uint64_t count;
	/*
	 * At any alignment, and NULL where this rank has none. In place, they are equal; or for
	 * reduce-scatter and all-gather, the smaller is this rank's part of the larger.
	 */
	const void *input;
	void *output;
	/* Primitives: in every member's memory. A multiple of 256, unless all lies in one block. */
	uint64_t address;
	struct fw_atomic atomic; /* FW_MULTICAST_ATOMIC; it fetches nothing */
	uint8_t vc;
	fw_time timeout; /* without progress, waiting for other members included; or FW_NEVER */
	/* Called once, from a poll of the accelerator. It may start another collective. */
	void (*done)(struct fw_collective *collective);

	enum fw_outcome outcome;
	uint32_t failed_rank; /* a rank, or FW_NONE */
	struct fw_mismatch mismatch;
	uint32_t busy_retries; /* times that a full engine sent it back */
	uint32_t retries;      /* times that a fault made it move data again */
	uint64_t number;       /* in its group; the same at every member, if it has succeeded */
	bool used_switch;
};

/* An accelerator has at most one. Destroy it before the accelerator; `done` is then not called. */
struct fw_member *fw_member_create(struct fw_accelerator *accelerator);

/* Nothing waits for the others to be running before it makes its calls, as a scenario does. */
void fw_member_expect_late_starts(struct fw_member *member);
void fw_member_destroy(struct fw_member *member);

/*
 * `ids` are accelerators in rank order, this one among them. `label` tells apart groups with the
 * same members. It sends nothing: each member makes its own, with the same arguments. A program
 * that has started again makes it in the same way, and its first call meets the others' next.
 * A group that is destroyed and made again is a new one, which every member must make again.
 */
struct fw_group *fw_group_create(struct fw_member *member, const uint16_t *ids, uint32_t count,
				 uint64_t label, struct fw_error *error);

/*
 * Starts the agreement on a generation now, and not with the first call. So if this member has
 * started again, the others know of that before their next call, which then need not fail.
 */
void fw_group_announce(struct fw_group *group);

/* It has no collective under way. NULL is allowed. */
void fw_group_destroy(struct fw_group *group);

uint32_t fw_group_rank(const struct fw_group *group);

/* Collectives that have succeeded; once it has met the others, those before a restart too. */
uint64_t fw_group_successes(const struct fw_group *group);

/*
 * Lets calls succeed again after fw_collective_is_out_of_step(). Every member calls it between the
 * same two collectives, with none under way.
 */
void fw_group_resume(struct fw_group *group);

/* Whether engines serve it. Every member gets the same answer. */
bool fw_group_has_engine(const struct fw_group *group);

int fw_collective_check(const struct fw_group *group, const struct fw_collective *collective,
			struct fw_error *error);

/* Fails, and does not call `done`, if that check does. */
int fw_member_start(struct fw_member *member, struct fw_group *group,
		    struct fw_collective *collective, struct fw_error *error);

/* Ends a collective for the other members too. `done` follows from a later poll. */
void fw_group_cancel(struct fw_group *group, struct fw_collective *collective);

/*
 * For a member that is about to leave the pod. Another may have missed the end of their last
 * collective, and would find nobody left to ask, so this tells them all. Returns whether it
 * also sends results that they may lack, and so must stay until it is idle or `timeout` has passed.
 */
bool fw_member_leave_groups(struct fw_member *member, fw_time timeout);

/* Whether nothing is under way, and every message has been answered. */
bool fw_member_is_idle(struct fw_member *member);

/* Whether it failed because an earlier one succeeded at some members and failed at others. */
bool fw_collective_is_out_of_step(const struct fw_collective *collective);

/* Says why it failed, and names the failed member as "rank 2 (gpu2)". */
void fw_collective_explain(const struct fw_group *group, const struct fw_collective *collective,
			   struct fw_error *error);
