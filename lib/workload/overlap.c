/* SPDX-License-Identifier: Apache-2.0 */
/* Finds workloads whose memory overlaps, on the thread that loads the pod file. */
#include <inttypes.h>

#include "workload/plan.h"

struct range {
	uint64_t start, end;
};

static struct range
common_part(struct range one, struct range other)
{
	return (struct range){FW_MAX(one.start, other.start), FW_MIN(one.end, other.end)};
}

/* Empty unless the file has fixed it: a collective with no `address` keeps out of others' way. */
static struct range
range_of_collective(const struct fw_pod *pod, const struct fw_pod_workload *workload)
{
	struct fw_layout layout;

	if (!fw_workload_is_collective(workload) || !workload->collective.has_address ||
	    !fw_workload_is_settled(workload))
		return (struct range){0};
	layout = fw_layout_choose(pod, workload - pod->scenario->workloads);
	return (struct range){workload->address,
			      workload->address + fw_buffers_footprint(workload, layout.in_place)};
}

static bool
comes_after(const struct fw_pod *pod, const struct fw_pod_workload *workload,
	    const struct fw_pod_workload *earlier)
{
	while (workload != earlier && workload->after != FW_NONE)
		workload = &pod->scenario->workloads[workload->after];
	return workload == earlier;
}

/* Of a read or a write. Some patterns choose targets by the seed, so any may be one. */
static struct range
find_slice(const struct fw_pod *pod, const struct fw_pod_workload *transfer, uint32_t target,
	   struct range wanted)
{
	const uint32_t node = transfer->to.items[target];
	struct range common = {0};
	struct fw_plan plan;

	fw_plan_init(&plan, pod, transfer - pod->scenario->workloads, 0);
	for (uint32_t sender = 0; sender < transfer->from.count && common.start >= common.end;
	     sender++) {
		const uint64_t slots = FW_MIN(fw_plan_most_per_target(&plan, sender), plan.slots);
		const struct range slice = {fw_plan_address(&plan, sender, 0),
					    fw_plan_address(&plan, sender, slots)};

		if (transfer->pattern == FW_PATTERN_PERMUTATION
			    ? transfer->from.items[sender] != node
			    : fw_plan_sends_to(&plan, sender, target))
			common = common_part(wanted, slice);
	}
	fw_plan_free(&plan);
	return common;
}

/* What a workload uses of `wanted`, at a position among its members or targets. */
static struct range
find_use(const struct fw_pod *pod, const struct fw_pod_workload *workload, uint32_t position,
	 struct range wanted)
{
	if (workload->type == FW_WORKLOAD_READ || workload->type == FW_WORKLOAD_WRITE)
		return find_slice(pod, workload, position, wanted);
	if (workload->type == FW_WORKLOAD_ATOMIC)
		return common_part(wanted, (struct range){workload->address,
							  workload->address + workload->span});
	return common_part(wanted, range_of_collective(pod, workload));
}

static int
check_against(const struct fw_pod *pod, const struct fw_pod_workload *other, const bool *is_member,
	      struct range own, struct fw_error *error)
{
	const struct fw_index_list *nodes =
		fw_workload_is_collective(other) ? &other->from : &other->to;

	for (uint32_t position = 0; position < nodes->count; position++) {
		struct range common;

		if (!is_member[nodes->items[position]])
			continue;
		common = find_use(pod, other, position, own);
		if (common.start < common.end)
			return fw_fail(error,
				       "the buffers at 0x%" PRIx64 "-0x%" PRIx64
				       " overlap what workload %s uses at 0x%" PRIx64
				       " in %s; give them separate addresses, or run one \"after\" "
				       "the other",
				       own.start, own.end - 1, other->name, common.start,
				       pod->nodes[nodes->items[position]].name);
		/* A collective uses the same range in every member. */
		if (fw_workload_is_collective(other))
			break;
	}
	return 0;
}

int
fw_check_overlaps(const struct fw_pod *pod, const struct fw_pod_workload *workload,
		  struct fw_error *error)
{
	const struct range own = range_of_collective(pod, workload);
	bool is_member[FW_MAX_ACCELERATORS] = {false};

	if (own.start == own.end)
		return 0;
	for (uint32_t rank = 0; rank < workload->from.count; rank++)
		is_member[workload->from.items[rank]] = true;
	for (const struct fw_pod_workload *other = pod->scenario->workloads;
	     other < pod->scenario->workloads + pod->scenario->workload_count; other++) {
		if (!comes_after(pod, workload, other) && !comes_after(pod, other, workload) &&
		    check_against(pod, other, is_member, own, error) < 0)
			return -1;
	}
	return 0;
}
