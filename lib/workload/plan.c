/* SPDX-License-Identifier: Apache-2.0 */
/* Derives a workload's senders, targets and addresses, on the control thread before the run. */
#include "workload/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

static uint64_t
saturating_product(uint64_t a, uint64_t b)
{
	uint64_t product;

	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

/* Each sender's target follows it in `order`; a sender that is no target counts from its position.
 */
static void
follow_cycle(struct fw_plan *plan, const uint16_t *order)
{
	const uint32_t targets = plan->workload->to.count;
	uint16_t place_of[FW_MAX_ACCELERATORS];

	for (uint32_t place = 0; place < targets; place++)
		place_of[order[place]] = place;
	for (uint32_t sender = 0; sender < plan->workload->from.count; sender++) {
		uint16_t self = plan->target_of_id[fw_plan_sender_id(plan, sender)];

		plan->only_target[sender] =
			order[((self == FW_NOT_LISTED ? sender : place_of[self]) + 1) % targets];
	}
}

static void
choose_only_targets(struct fw_plan *plan)
{
	const struct fw_pod_workload *workload = plan->workload;
	struct fw_random random = {fw_subseed(plan->seed, plan->index)};
	uint16_t order[FW_MAX_ACCELERATORS] = {0};

	plan->only_target = fw_calloc(workload->from.count, sizeof(*plan->only_target));
	for (uint32_t place = 0; place < workload->to.count; place++) {
		uint32_t other = workload->pattern == FW_PATTERN_PERMUTATION
					 ? fw_random_below(&random, place + 1)
					 : place;

		order[place] = order[other];
		order[other] = place;
	}
	if (workload->pattern == FW_PATTERN_PAIRS)
		memcpy(plan->only_target, order, workload->from.count * sizeof(*order));
	else if (workload->to.count > 0)
		follow_cycle(plan, order);
}

void
fw_plan_init(struct fw_plan *plan, const struct fw_pod *pod, uint32_t index, uint64_t seed)
{
	const struct fw_pod_workload *workload = &pod->scenario->workloads[index];

	*plan = (struct fw_plan){.pod = pod, .workload = workload, .index = index, .seed = seed};
	memset(plan->sender_of_id, 0xff, sizeof(plan->sender_of_id));
	memset(plan->target_of_id, 0xff, sizeof(plan->target_of_id));
	for (uint32_t sender = 0; sender < workload->from.count; sender++)
		plan->sender_of_id[fw_plan_sender_id(plan, sender)] = sender;
	for (uint32_t target = 0; target < workload->to.count; target++)
		plan->target_of_id[fw_plan_target_id(plan, target)] = target;
	for (uint32_t rank = 0; fw_workload_is_collective(workload) && rank < workload->from.count;
	     rank++)
		plan->members += fw_mix(workload->from.items[rank] + 1);
	while ((plan - index)[plan->first_alike].members != plan->members)
		plan->first_alike++;
	if (fw_workload_is_collective(workload) && fw_workload_is_settled(workload)) {
		plan->layout = fw_layout_choose(pod, index);
		if (workload->collective.input == NULL)
			plan->sample = fw_sample_create(workload, index);
	}
	if (workload->type != FW_WORKLOAD_WRITE && workload->type != FW_WORKLOAD_READ)
		return;
	plan->stride = fw_workload_stride(workload);
	plan->slots = workload->span / plan->stride / FW_MAX(workload->from.count, 1);
	if (workload->pattern != FW_PATTERN_ALL_TO_ALL && workload->pattern != FW_PATTERN_RANDOM)
		choose_only_targets(plan);
}

void
fw_plan_free(struct fw_plan *plan)
{
	free(plan->only_target);
	free(plan->sample);
}

bool
fw_plan_sends_to(const struct fw_plan *plan, uint32_t sender, uint32_t target)
{
	return fw_plan_sender_id(plan, sender) != fw_plan_target_id(plan, target) &&
	       (plan->only_target == NULL || plan->only_target[sender] == target);
}

uint32_t
fw_plan_target_count(const struct fw_plan *plan, uint32_t sender)
{
	if (plan->only_target != NULL)
		return fw_plan_sends_to(plan, sender, plan->only_target[sender]);
	return plan->workload->to.count -
	       (plan->target_of_id[fw_plan_sender_id(plan, sender)] != FW_NOT_LISTED);
}

uint64_t
fw_plan_transactions(const struct fw_plan *plan, uint32_t sender)
{
	const struct fw_pod_workload *workload = plan->workload;
	const uint32_t targets = fw_plan_target_count(plan, sender);

	if (targets == 0)
		return 0;
	if (workload->type == FW_WORKLOAD_ATOMIC)
		return workload->count == FW_UNLIMITED
			       ? UINT64_MAX
			       : saturating_product(workload->count, targets);
	return workload->bytes == FW_UNLIMITED ? UINT64_MAX
					       : (workload->bytes - 1) / workload->size + 1;
}

uint64_t
fw_plan_most_per_target(const struct fw_plan *plan, uint32_t sender)
{
	const struct fw_pod_workload *workload = plan->workload;
	const uint32_t targets = fw_plan_target_count(plan, sender);
	uint64_t each_run = fw_plan_transactions(plan, sender);

	if (targets > 0 && each_run != UINT64_MAX && workload->pattern != FW_PATTERN_RANDOM)
		each_run = (each_run - 1) / targets + 1;
	return saturating_product(each_run, workload->warmup + workload->repeat);
}
