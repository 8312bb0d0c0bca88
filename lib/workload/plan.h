/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Who sends what to whom in one workload. Every process derives the same plan from pod and seed.
 * Any thread may read it.
 */
#pragma once

#include "workload/buffers.h"
#include "workload/sample.h"

#define FW_NOT_LISTED UINT16_MAX

/* Read-only once it is made. Senders and targets go by their positions in `from` and `to`. */
struct fw_plan {
	const struct fw_pod *pod;
	const struct fw_pod_workload *workload;
	uint32_t index;
	uint64_t seed; /* the run's */
	uint16_t sender_of_id[FW_MAX_ACCELERATORS], target_of_id[FW_MAX_ACCELERATORS];
	uint16_t *only_target; /* by sender, in patterns that have one; else NULL */
	uint32_t stride;
	uint64_t slots;		  /* in each sender's slice */
	struct fw_layout layout;  /* of a collective */
	uint64_t members;	  /* of a collective: a hash that ignores their order */
	uint32_t first_alike;	  /* the first collective that has the same */
	struct fw_sample *sample; /* of a collective that has no input files; else NULL */
	struct fw_player *player; /* of a trace: set by the fabric, which owns it */
};

/* `plan` lies at `index` in an array, whose earlier plans have been made. */
void fw_plan_init(struct fw_plan *plan, const struct fw_pod *pod, uint32_t index, uint64_t seed);
void fw_plan_free(struct fw_plan *plan);

static inline uint16_t
fw_plan_sender_id(const struct fw_plan *plan, uint32_t sender)
{
	return plan->pod->nodes[plan->workload->from.items[sender]].id;
}

static inline uint16_t
fw_plan_target_id(const struct fw_plan *plan, uint32_t target)
{
	return plan->pod->nodes[plan->workload->to.items[target]].id;
}

static inline uint64_t
fw_plan_address(const struct fw_plan *plan, uint32_t sender, uint64_t slot)
{
	return plan->workload->address + (sender * plan->slots + slot) * plan->stride;
}

/* Whether the accelerator with this ID is among the workload's senders or targets. */
static inline bool
fw_plan_involves(const struct fw_plan *plan, uint16_t id)
{
	return plan->sender_of_id[id] != FW_NOT_LISTED || plan->target_of_id[id] != FW_NOT_LISTED;
}

bool fw_plan_sends_to(const struct fw_plan *plan, uint32_t sender, uint32_t target);
uint32_t fw_plan_target_count(const struct fw_plan *plan, uint32_t sender);

/* A sender's transactions in one run, to all its targets; UINT64_MAX if there is no end. */
uint64_t fw_plan_transactions(const struct fw_plan *plan, uint32_t sender);

/* At least as many as it sends to any one target, in all runs. */
uint64_t fw_plan_most_per_target(const struct fw_plan *plan, uint32_t sender);

/*
 * Fails if this is a collective with an `address`, and another workload may use that memory while
 * it runs. A collective whose size is not known yet is passed over, on either side.
 */
int fw_check_overlaps(const struct fw_pod *pod, const struct fw_pod_workload *workload,
		      struct fw_error *error);
