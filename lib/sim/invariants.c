/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/invariants.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "sim/excuses.h"

const char *const fw_invariant_names[] = {
	[FW_INVARIANT_BYTES] = "bytes",	      [FW_INVARIANT_ONCE] = "exactly once",
	[FW_INVARIANT_ORDER] = "order",	      [FW_INVARIANT_SURVIVAL] = "survival",
	[FW_INVARIANT_PROGRESS] = "progress", [FW_INVARIANT_CREDITS] = "credits",
};

void
fw_trial_breach(struct fw_trial *trial, enum fw_invariant invariant, const char *format, ...)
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
	for (uint32_t index = 0; index < pod->workload_count; index++) {
		if (pod->workloads[index].type == FW_WORKLOAD_TRACE)
			return true;
	}
	return false;
}

/* Whether only this atomic workload can change its counters. */
static bool
owns_its_counters(const struct fw_pod *pod, const struct fw_pod_workload *atomics)
{
	for (uint32_t index = 0; index < pod->workload_count; index++) {
		const struct fw_pod_workload *other = &pod->workloads[index];

		if (other == atomics || other->address >= atomics->address + atomics->span)
			continue;
		if (fw_workload_is_collective(other)
			    ? other->collective.has_address
			    : other->address + other->span > atomics->address)
			return false;
	}
	return !has_trace(pod);
}

static uint64_t
digest_counters(const struct fw_fabric *fabric, const struct fw_pod_workload *atomics)
{
	uint64_t digest = 0;

	for (uint32_t index = 0; index < atomics->to.count; index++) {
		const uint32_t target = atomics->to.items[index];
		uint64_t counter = 0;

		if (fabric->pod->nodes[target].kind != FW_NODE_EXTERNAL)
			memcpy(&counter, fw_fabric_memory(fabric, target)->bytes + atomics->address,
			       atomics->span);
		digest = fw_subseed(digest, counter);
	}
	return digest;
}

static struct fw_yardstick
measure(const struct fw_fabric *fabric, uint32_t index)
{
	const struct fw_workload_result *result = &fw_fabric_results(fabric)->workloads[index];
	const struct fw_pod_workload *workload = &fabric->pod->workloads[index];

	if (!result->ok || !result->finished)
		return (struct fw_yardstick){.ok = result->ok};
	if (workload->type == FW_WORKLOAD_ATOMIC && owns_its_counters(fabric->pod, workload))
		return (struct fw_yardstick){true, true, digest_counters(fabric, workload)};
	/* Stochastic rounding follows the seed. */
	return (struct fw_yardstick){true,
				     fw_workload_is_collective(workload) &&
					     workload->collective.rounding != FW_ROUND_STOCHASTIC,
				     result->tally.digest};
}

void
fw_take_yardsticks(const struct fw_fabric *fabric, struct fw_yardstick *yardsticks)
{
	for (uint32_t index = 0; index < fabric->pod->workload_count; index++)
		yardsticks[index] = measure(fabric, index);
}

static void
check_arrivals(const struct fw_tally *tally, const char *name, struct fw_trial *trial)
{
	if (tally->duplicated > 0)
		fw_trial_breach(trial, FW_INVARIANT_ONCE, "%s: %" PRIu64 " carried out twice", name,
				tally->duplicated);
	if (tally->reordered > 0)
		fw_trial_breach(trial, FW_INVARIANT_ORDER, "%s: %" PRIu64 " overtaken", name,
				tally->reordered);
	if (tally->corrupt > 0)
		fw_trial_breach(trial, FW_INVARIANT_BYTES, "%s: %" PRIu64 " corrupt or lost", name,
				tally->corrupt);
}

/*
 * What succeeded has arrived once, and what failed at most once. Workloads of one type are taken
 * together, since a target cannot tell their requests apart where they are alike.
 */
static void
balance_books(const struct fw_results *results, enum fw_workload_type type, const char *noun,
	      struct fw_trial *trial)
{
	uint64_t arrived = 0, succeeded = 0, failed = 0, digest = 0;

	for (uint32_t index = 0; index < results->pod->workload_count; index++) {
		const struct fw_tally *tally = &results->workloads[index].tally;

		if (results->pod->workloads[index].type != type)
			continue;
		arrived += tally->verified;
		succeeded += tally->succeeded;
		failed += tally->failed;
		digest += tally->digest;
	}
	if (arrived < succeeded || arrived > succeeded + failed)
		fw_trial_breach(trial, FW_INVARIANT_ONCE,
				"%" PRIu64 " %s were carried out, but %" PRIu64
				" succeeded and %" PRIu64 " failed",
				arrived, noun, succeeded, failed);
	else if (failed == 0 && digest != 0)
		fw_trial_breach(trial, FW_INVARIANT_BYTES,
				"%s fetched other values than their targets held", noun);
}

static void
check_outcome(const struct fw_fabric *fabric, uint32_t index, const struct fw_yardstick *yardstick,
	      struct fw_trial *trial)
{
	const struct fw_workload_result *result = &fw_fabric_results(fabric)->workloads[index];
	const struct fw_pod_workload *workload = &fabric->pod->workloads[index];
	const struct fw_yardstick own = measure(fabric, index);

	if (result->error != NULL)
		fw_trial_breach(trial, FW_INVARIANT_SURVIVAL, "%s: %s", workload->name,
				result->error);
	if (result->tally.failed > 0)
		fw_trial_breach(trial, FW_INVARIANT_SURVIVAL,
				"%s: %" PRIu64 " failed, though a path was left", workload->name,
				result->tally.failed);
	if (own.has_digest && yardstick->has_digest && own.digest != yardstick->digest)
		fw_trial_breach(trial, FW_INVARIANT_BYTES,
				"%s: its %s differ from those without faults", workload->name,
				workload->type == FW_WORKLOAD_ATOMIC ? "counters" : "results");
}

void
fw_judge(const struct fw_fabric *fabric, const struct fw_yardstick *yardsticks,
	 struct fw_trial *trial)
{
	const struct fw_results *results = fw_fabric_results(fabric);
	const struct fw_pod *pod = fabric->pod;
	bool excused[FW_MAX_WORKLOADS];
	bool any_excused = fw_find_excuses(pod, excused);

	trial->duration = results->duration;
	for (uint32_t index = 0; index < pod->workload_count; index++) {
		trial->completed += results->workloads[index].tally.completed;
		check_arrivals(&results->workloads[index].tally, pod->workloads[index].name, trial);
	}
	if (!has_trace(pod)) {
		balance_books(results, FW_WORKLOAD_WRITE, "writes", trial);
		balance_books(results, FW_WORKLOAD_ATOMIC, "atomics", trial);
	}
	for (uint32_t index = 0; index < pod->workload_count; index++) {
		any_excused |= !yardsticks[index].ok;
		if (excused[index] || !yardsticks[index].ok)
			trial->excused += results->workloads[index].tally.failed;
		else
			check_outcome(fabric, index, &yardsticks[index], trial);
	}
	if (results->trouble != NULL && !any_excused)
		fw_trial_breach(trial, FW_INVARIANT_PROGRESS, "%s", results->trouble);
}
