/* SPDX-License-Identifier: Apache-2.0 */
/* Checks a trial's totals and links when it has ended, on the simulator's thread. */
#include "sim/chaos/invariants.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/random.h"
#include "sim/chaos/timeline.h"

const char *const fw_invariant_names[] = {
	[FW_INVARIANT_BYTES] = "bytes",	      [FW_INVARIANT_ONCE] = "exactly once",
	[FW_INVARIANT_ORDER] = "order",	      [FW_INVARIANT_ANSWERS] = "own answer",
	[FW_INVARIANT_STEPS] = "same step",   [FW_INVARIANT_SURVIVAL] = "survival",
	[FW_INVARIANT_PROGRESS] = "progress", [FW_INVARIANT_CREDITS] = "credits",
};

void
fw_trial_fail(struct fw_trial *trial, enum fw_invariant invariant, const char *format, ...)
{
	va_list arguments;

	if (trial->broken != FW_ALL_HOLD)
		return;
	trial->broken = invariant;
	va_start(arguments, format);
	vsnprintf(trial->cause.text, sizeof(trial->cause.text), format, arguments);
	va_end(arguments);
}

static bool
has_trace(const struct fw_pod *pod)
{
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		if (pod->scenario->workloads[index].type == FW_WORKLOAD_TRACE)
			return true;
	}
	return false;
}

/* Whether only this atomic workload can change its counters. */
static bool
owns_its_counters(const struct fw_pod *pod, const struct fw_pod_workload *atomics)
{
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_pod_workload *other = &pod->scenario->workloads[index];

		if (other == atomics || other->address >= atomics->address + atomics->span)
			continue;
		if (fw_workload_is_collective(other)
			    ? other->collective.has_address
			    : other->address + other->span > atomics->address)
			return false;
	}
	return !has_trace(pod);
}

uint64_t
fw_digest_counters(const struct fw_runtime *runtime, uint32_t workload)
{
	const struct fw_results *results = runtime->results;
	const struct fw_pod_workload *atomics = &runtime->pod->scenario->workloads[workload];
	uint64_t digest = 0;

	if (atomics->type != FW_WORKLOAD_ATOMIC || !results->workloads[workload].ok ||
	    !results->workloads[workload].finished || !owns_its_counters(runtime->pod, atomics))
		return 0;
	for (uint32_t index = 0; index < atomics->to.count; index++) {
		const uint32_t target = atomics->to.items[index];
		uint64_t counter = 0;

		if (runtime->pod->nodes[target].kind == FW_NODE_EXTERNAL ||
		    fw_last_restart(runtime->pod, target, FW_NEVER) != FW_NEVER)
			return 0;
		memcpy(&counter,
		       runtime->contexts_of[target][0]->accelerator->memory.bytes +
			       atomics->address,
		       atomics->span);
		digest = fw_subseed(digest, counter);
	}
	return digest;
}

static void
check_arrivals(const struct fw_task_stats *stats, const char *name, struct fw_trial *trial)
{
	if (stats->duplicated > 0)
		fw_trial_fail(trial, FW_INVARIANT_ONCE, "%s: %" PRIu64 " carried out twice", name,
			      stats->duplicated);
	if (stats->reordered > 0)
		fw_trial_fail(trial, FW_INVARIANT_ORDER, "%s: %" PRIu64 " overtaken", name,
			      stats->reordered);
	if (stats->corrupt > 0)
		fw_trial_fail(trial, FW_INVARIANT_BYTES, "%s: %" PRIu64 " corrupt or lost", name,
			      stats->corrupt);
}

/*
 * What succeeded has arrived once, and what failed at most once. Workloads of one type are taken
 * together, since a target cannot tell their requests apart where they are alike.
 */
static void
check_counts(const struct fw_results *results, enum fw_workload_type type, const char *noun,
	     struct fw_trial *trial)
{
	uint64_t arrived = 0, succeeded = 0, failed = 0;

	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = &results->workloads[index].stats;

		if (results->pod->scenario->workloads[index].type != type)
			continue;
		arrived += stats->verified;
		succeeded += stats->succeeded;
		failed += stats->failed;
	}
	if (arrived < succeeded || arrived > succeeded + failed)
		fw_trial_fail(trial, FW_INVARIANT_ONCE,
			      "%" PRIu64 " %s were carried out, but %" PRIu64
			      " succeeded and %" PRIu64 " failed",
			      arrived, noun, succeeded, failed);
}

void
fw_check_totals(const struct fw_runtime *runtime, const uint64_t *counters, struct fw_trial *trial)
{
	const struct fw_results *results = runtime->results;
	const struct fw_pod *pod = runtime->pod;

	for (uint32_t index = 0; index < pod->scenario->workload_count; index++)
		check_arrivals(&results->workloads[index].stats,
			       pod->scenario->workloads[index].name, trial);
	if (!has_trace(pod)) {
		check_counts(results, FW_WORKLOAD_WRITE, "writes", trial);
		check_counts(results, FW_WORKLOAD_ATOMIC, "atomics", trial);
	}
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const uint64_t digest = fw_digest_counters(runtime, index);

		if (digest != 0 && counters[index] != 0 && digest != counters[index])
			fw_trial_fail(trial, FW_INVARIANT_BYTES,
				      "%s: its counters differ from those without faults",
				      pod->scenario->workloads[index].name);
	}
}

/* Whether its own node still routes around a link that nobody has drained. */
static bool
is_avoided(const struct fw_end *end)
{
	const struct fw_balancer *balancer = fw_context_next_hops(end->context)->balancer;

	return balancer != NULL && !end->link->drained &&
	       balancer->weights.link_states[end->config - end->context->pod->links] !=
		       FW_IN_SERVICE;
}

void
fw_check_links(const struct fw_runtime *runtime, struct fw_trial *trial)
{
	const bool any_stalled = memchr(runtime->stalled, true, runtime->pod->node_count) != NULL;

	for (uint32_t index = 0; index < 2 * runtime->pod->link_count; index++) {
		const struct fw_end *end = runtime->ends[index / 2][index % 2];

		if (end == NULL || end->peer == NULL || runtime->severed[index / 2])
			continue;
		if (!end->link->up || (!any_stalled && is_avoided(end)))
			fw_trial_fail(trial, FW_INVARIANT_PROGRESS,
				      "%s stays out of use, though nothing is wrong with it",
				      end->config->name);
		else if (!any_stalled && !fw_end_holds_all_credits(end))
			fw_trial_fail(trial, FW_INVARIANT_CREDITS,
				      "%s does not get all of its credits back", end->config->name);
	}
}
