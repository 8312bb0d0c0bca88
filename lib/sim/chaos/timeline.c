/* SPDX-License-Identifier: Apache-2.0 */
/* Works out from the faults when each link and path works, on the simulator's thread. */
#include "sim/chaos/timeline.h"

#include <stdlib.h>

#include "base/alloc.h"

struct fw_timeline {
	const struct fw_pod *pod;
	struct fw_paths *paths;
	fw_time recovery_time;
	struct fw_spans *working, *present; /* by link */
	fw_time *recoveries;		    /* rising: when a path may become good */
	uint32_t recovery_count;
	/* These are worked out when first needed. */
	struct fw_availability *pairs[FW_MAX_ACCELERATORS]; /* by the two nodes, the lower first */
	struct fw_availability *workloads;
};

struct node_state {
	bool crashed, stalled;
};

static void
apply_to_node(struct node_state *node, enum fw_action action)
{
	node->crashed = action == FW_ACTION_CRASH || (node->crashed && action != FW_ACTION_RESTART);
	node->stalled =
		action == FW_ACTION_STALL ||
		(node->stalled && action != FW_ACTION_RESTART && action != FW_ACTION_RESTORE);
}

static bool
is_halted(struct node_state node)
{
	return node.crashed || node.stalled;
}

static void
trace_link(const struct fw_timeline *timeline, uint32_t link)
{
	const struct fw_pod *pod = timeline->pod;
	const struct fw_pod_link *config = &pod->links[link];
	fw_time working_from = config->disabled ? FW_NEVER : 0, present_from = working_from;
	struct node_state ends[2] = {0};
	bool is_dead = config->disabled;

	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[index];
		bool is_bad;

		if (fault->node == config->nodes[0] || fault->node == config->nodes[1])
			apply_to_node(&ends[fw_link_side(config, fault->node)], fault->action);
		else if (fault->link == link)
			is_dead = fw_fault_kills_link(fault) ||
				  (is_dead && fault->action != FW_ACTION_UP);
		else
			continue;
		is_bad = is_dead || is_halted(ends[0]) || is_halted(ends[1]);
		if (working_from < fault->at)
			present_from = FW_MIN(present_from, working_from);
		if (is_bad || fault->action == FW_ACTION_RESTART) {
			fw_spans_add(&timeline->working[link], working_from, fault->at);
			working_from = FW_NEVER;
		}
		/* One that is silent from the start has never come up. */
		if (fault->action == FW_ACTION_DOWN || fault->action == FW_ACTION_RESTART ||
		    (fault->action == FW_ACTION_SILENCE && fault->at == 0)) {
			fw_spans_add(&timeline->present[link], present_from, fault->at);
			present_from = FW_NEVER;
		}
		if (!is_bad && working_from == FW_NEVER)
			working_from = fault->at + timeline->recovery_time;
	}
	fw_spans_add(&timeline->working[link], working_from, FW_NEVER);
	fw_spans_add(&timeline->present[link], FW_MIN(present_from, working_from), FW_NEVER);
}

struct fw_timeline *
fw_timeline_create(const struct fw_pod *pod, struct fw_paths *paths)
{
	struct fw_timeline *timeline = fw_calloc(1, sizeof(*timeline));

	*timeline = (struct fw_timeline){
		.pod = pod,
		.paths = paths,
		.recovery_time = fw_recovery_time(pod),
		.working = fw_calloc(pod->link_count, sizeof(*timeline->working)),
		.present = fw_calloc(pod->link_count, sizeof(*timeline->present)),
		.recoveries =
			fw_calloc(1 + pod->scenario->fault_count, sizeof(*timeline->recoveries)),
		.recovery_count = 1,
		.workloads = fw_calloc(pod->scenario->workload_count, sizeof(*timeline->workloads)),
	};
	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[index];

		if (fw_fault_repairs(fault) || fault->action == FW_ACTION_RESTORE)
			timeline->recoveries[timeline->recovery_count++] =
				fault->at + timeline->recovery_time;
	}
	for (uint32_t link = 0; link < pod->link_count; link++)
		trace_link(timeline, link);
	return timeline;
}

static void
free_availabilities(struct fw_availability *list, uint32_t count)
{
	for (uint32_t index = 0; list != NULL && index < count; index++) {
		free(list[index].working.items);
		free(list[index].present.items);
	}
	free(list);
}

void
fw_timeline_destroy(struct fw_timeline *timeline)
{
	const struct fw_pod *pod = timeline->pod;

	for (uint32_t link = 0; link < pod->link_count; link++) {
		free(timeline->working[link].items);
		free(timeline->present[link].items);
	}
	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		free_availabilities(timeline->pairs[node], pod->accelerator_count);
	free_availabilities(timeline->workloads, pod->scenario->workload_count);
	free(timeline->working);
	free(timeline->present);
	free(timeline->recoveries);
	free(timeline);
}

static fw_time
pair_until(const struct fw_timeline *timeline, const struct fw_spans *links, fw_time time,
	   uint32_t one, uint32_t other)
{
	return fw_earlier(fw_paths_route_until(timeline->paths, links, time, one, other),
			  fw_paths_route_until(timeline->paths, links, time, other, one));
}

/* The members agree on a generation through the one of the lowest ID, by ordinary routes. */
static fw_time
agreement_until(const struct fw_timeline *timeline, const struct fw_spans *links, fw_time time,
		const struct fw_index_list *members)
{
	const struct fw_pod_node *nodes = timeline->pod->nodes;
	uint32_t leader = members->items[0];
	fw_time until = FW_NEVER;

	for (uint32_t rank = 1; rank < members->count; rank++) {
		if (nodes[members->items[rank]].id < nodes[leader].id)
			leader = members->items[rank];
	}
	for (uint32_t rank = 0; rank < members->count; rank++)
		until = fw_earlier(until,
				   pair_until(timeline, links, time, leader, members->items[rank]));
	return until;
}

static fw_time
workload_until(const struct fw_timeline *timeline, const struct fw_spans *links, fw_time time,
	       const struct fw_pod_workload *workload)
{
	const struct fw_index_list *from = &workload->from,
				   *to = workload->to.count > 0 ? &workload->to : from;
	fw_time until;

	if (fw_workload_is_collective(workload) && workload->type != FW_WORKLOAD_ALL_TO_ALL &&
	    workload->collective.algorithm == FW_ALGORITHM_SWITCH &&
	    fw_paths_tree_until(timeline->paths, links, time, from, &until))
		return fw_earlier(until, agreement_until(timeline, links, time, from));
	until = FW_NEVER;
	for (uint32_t sender = 0; sender < from->count; sender++) {
		for (uint32_t target = 0; target < to->count && until > time; target++)
			until = fw_earlier(until,
					   pair_until(timeline, links, time, from->items[sender],
						      to->items[target]));
	}
	return until;
}

static void
find_spans(const struct fw_timeline *timeline, const struct fw_spans *links,
	   const struct fw_pod_workload *workload, struct fw_spans *spans)
{
	fw_time until = 0;

	for (uint32_t index = 0; index < timeline->recovery_count && until != FW_NEVER; index++) {
		const fw_time time = timeline->recoveries[index];

		until = workload_until(timeline, links, time, workload);
		fw_spans_add(spans, time, until);
	}
}

/* One that never has a path looks like one that is yet to be made, and is just made again. */
static const struct fw_availability *
complete(const struct fw_timeline *timeline, struct fw_availability *availability,
	 const struct fw_pod_workload *workload)
{
	if (availability->present.count == 0) {
		find_spans(timeline, timeline->working, workload, &availability->working);
		find_spans(timeline, timeline->present, workload, &availability->present);
	}
	return availability;
}

const struct fw_availability *
fw_timeline_pair(struct fw_timeline *timeline, uint32_t one, uint32_t other)
{
	struct fw_availability **row = &timeline->pairs[FW_MIN(one, other)];
	const struct fw_pod_workload pair = {
		.type = FW_WORKLOAD_WRITE, .from = {&one, 1}, .to = {&other, 1}};

	if (*row == NULL)
		*row = fw_calloc(timeline->pod->accelerator_count, sizeof(**row));
	return complete(timeline, &(*row)[FW_MAX(one, other)], &pair);
}

const struct fw_availability *
fw_timeline_workload(struct fw_timeline *timeline, uint32_t index)
{
	return complete(timeline, &timeline->workloads[index],
			&timeline->pod->scenario->workloads[index]);
}

fw_time
fw_last_restart(const struct fw_pod *pod, uint32_t node, fw_time time)
{
	for (uint32_t index = pod->scenario->fault_count; index-- > 0;) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[index];

		if (fault->node == node && fault->action == FW_ACTION_RESTART && fault->at <= time)
			return fault->at;
	}
	return FW_NEVER;
}

bool
fw_node_is_halted(const struct fw_pod *pod, uint32_t node, fw_time time)
{
	struct node_state state = {0};

	for (uint32_t index = 0;
	     index < pod->scenario->fault_count && pod->scenario->faults[index].at <= time;
	     index++) {
		if (pod->scenario->faults[index].node == node)
			apply_to_node(&state, pod->scenario->faults[index].action);
	}
	return is_halted(state);
}

/* Nobody can know that a lack of paths has ended until one works. */
static bool
outage_ran_out(const struct fw_availability *availability, struct fw_span life, fw_time outage)
{
	for (fw_time time = 0; time <= life.end && time != FW_NEVER;) {
		const fw_time present_until = fw_spans_until(&availability->present, time);
		const fw_time back_at = fw_spans_next(&availability->working, time);

		if (present_until > time)
			time = present_until;
		else if (back_at - time > outage && time + outage <= life.end &&
			 back_at >= life.begin)
			return true;
		else
			time = back_at;
	}
	return false;
}

/*
 * Three quarters of it are enough. A workload has one deadline for each destination, which may have
 * begun before this request.
 */
static bool
timeout_ran_out(const struct fw_spans *working, struct fw_span life, fw_time timeout,
		fw_time shortest_period)
{
	const struct fw_span window = {FW_MIN(life.begin, life.end - FW_MIN(life.end, timeout)),
				       life.end};

	return fw_spans_until(working, life.begin) <= life.end &&
	       fw_spans_longest_gap(working, window, shortest_period) >= timeout - timeout / 4;
}

bool
fw_failure_is_expected(const struct fw_availability *availability, struct fw_span life,
		       fw_time outage, fw_time timeout, fw_time shortest_period)
{
	return outage_ran_out(availability, life, outage) ||
	       timeout_ran_out(&availability->working, life, timeout, shortest_period);
}

bool
fw_workload_should_survive(struct fw_timeline *timeline, uint32_t index)
{
	const fw_time timeout = timeline->pod->scenario->workloads[index].timeout;

	return !fw_failure_is_expected(fw_timeline_workload(timeline, index),
				       (struct fw_span){0, FW_NEVER}, timeline->pod->outage,
				       timeout, timeout / 4);
}
