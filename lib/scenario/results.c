/* SPDX-License-Identifier: Apache-2.0 */
/* Sums each workload's tasks into its result, on the control thread. */
#include "scenario/results.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "scenario/diagnosis.h"
#include "scenario/traces/traces.h"

static bool
all_are_here(const struct fw_scheduler *scheduler, const struct fw_index_list *accelerators)
{
	for (uint32_t index = 0; index < accelerators->count; index++) {
		if (scheduler->runtime->contexts_of[accelerators->items[index]] == NULL)
			return false;
	}
	return true;
}

/* Its ranks do one thing together, so it counts once. */
static void
sum_collective(const struct fw_scheduler *scheduler, uint32_t index,
	       struct fw_workload_result *result)
{
	const struct fw_pod_workload *workload = &scheduler->pod->scenario->workloads[index];
	const uint32_t lost = scheduler->items[index].lost;
	struct fw_collective_summary *summary = &result->collective;

	if (summary->ranks == 0) {
		summary->algorithm = workload->collective.algorithm;
		return;
	}
	result->tally.completed = summary->runs;
	result->tally.bytes = summary->runs * fw_workload_buffer_bytes(workload);
	if (summary->error == NULL)
		return;
	/* A rank that is a run ahead misses those that still wait for the dead one. */
	if (lost != FW_NONE && summary->missing != FW_NONE &&
	    !scheduler->given_up[workload->from.items[summary->missing]])
		result->error = fw_format(
			"rank %u (%s) is missing: it crashed or left",
			scheduler->plans[index].sender_of_id[scheduler->pod->nodes[lost].id],
			scheduler->pod->nodes[lost].name);
	else
		result->error = fw_format("%s", summary->error);
}

static void
sum_workload(const struct fw_runner *runner, uint32_t index, struct fw_workload_result *result)
{
	const struct fw_scheduler *scheduler = &runner->scheduler;
	const struct fw_pod_workload *workload = &scheduler->pod->scenario->workloads[index];
	const struct fw_scheduled_workload *item = &scheduler->items[index];
	struct fw_tally *tally = &result->tally;

	free(result->error);
	*result = (struct fw_workload_result){.tally.began_at = FW_NEVER};
	for (uint32_t accelerator = 0; accelerator < scheduler->pod->accelerator_count;
	     accelerator++) {
		const struct fw_agent *agent = fw_agent_of(runner->runtime, accelerator);
		const struct fw_task *task = agent == NULL ? NULL : agent->tasks[index];

		if (task == NULL)
			continue;
		fw_tally_merge(tally, &task->tally);
		tally->failed += task->source.outstanding;
		tally->by_status[FW_STATUS_TIMEOUT] += task->source.outstanding;
		if (fw_workload_is_collective(workload))
			fw_collective_summarize(task, &result->collective);
	}
	if (fw_workload_is_collective(workload))
		sum_collective(scheduler, index, result);
	/* A write that was acknowledged but that no target saw went to the wrong place. */
	if (workload->type == FW_WORKLOAD_WRITE && all_are_here(scheduler, &workload->to)) {
		uint64_t seen = tally->verified + tally->corrupt + tally->reordered;

		tally->corrupt += tally->succeeded - FW_MIN(seen, tally->succeeded);
	}
	if (result->error == NULL && item->lost != FW_NONE)
		result->error = fw_format(
			"%s %s before it had finished", scheduler->pod->nodes[item->lost].name,
			runner->runtime->stalled[item->lost] ? "stalled" : "crashed or left");
	result->finished = item->unfinished == 0 && !item->cut_short &&
			   !result->collective.cut_short && result->error == NULL;
	result->ok = tally->failed + tally->corrupt + tally->duplicated + tally->reordered == 0 &&
		     result->error == NULL &&
		     (result->finished || runner->error == FW_RUN_NO_ERROR);
}

void
fw_scenario_conclude(struct fw_application *application, struct fw_results *results)
{
	const struct fw_runner *runner = FW_CONTAINER(application, struct fw_runner, application);

	if (runner->faults.failure.text[0] != '\0')
		results->failure = fw_format("%s", runner->faults.failure.text);
	else if (runner->error != FW_RUN_NO_ERROR)
		results->failure = fw_scenario_diagnose(runner);
	results->ok = results->failure == NULL;
	results->workloads = runner->results;
	for (uint32_t workload = 0; workload < results->pod->scenario->workload_count; workload++) {
		sum_workload(runner, workload, &runner->results[workload]);
		results->ok &= runner->results[workload].ok;
	}
	fw_traces_conclude(runner->traces, runner->results, results);
}
