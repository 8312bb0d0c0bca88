/* SPDX-License-Identifier: Apache-2.0 */
/* Sums each workload's tasks into its result, and explains a failed run, on the control thread. */
#include "scenario/results.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "scenario/runner.h"
#include "scenario/traces/traces.h"

#define MOST_LINES 16

struct diagnosis {
	char *text;
	uint32_t lines;
};

FW_PRINTF(2, 3)
static void
add_line(struct diagnosis *diagnosis, const char *format, ...)
{
	char line[512];
	va_list arguments;

	if (diagnosis->lines++ >= MOST_LINES)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	fw_append_line(&diagnosis->text, "%s", line);
}

static void
explain_links(struct diagnosis *diagnosis, const struct fw_runtime *runtime)
{
	const struct fw_pod *pod = runtime->pod;
	char cause[256];

	for (uint32_t index = 0; index < 2 * pod->link_count; index++) {
		struct fw_end *end = runtime->ends[index / 2][index % 2];
		const char *near, *far;

		if (end == NULL)
			continue;
		near = end->context->config->name;
		far = pod->nodes[end->config->nodes[!end->side]].name;
		if (fw_link_explain(end->link, cause, sizeof(cause)))
			add_line(diagnosis, "%s waits for %s on link %s: %s", near, far,
				 end->config->name, cause);
		else if (runtime->began_at == FW_NEVER && !fw_peers_is_ready(&runtime->peers, end))
			add_line(diagnosis, "%s waits for %s, whose other links are not all up",
				 near, far);
	}
}

static void
explain_peers(struct diagnosis *diagnosis, const struct fw_scheduler *scheduler)
{
	for (uint32_t accelerator = 0; accelerator < scheduler->pod->accelerator_count;
	     accelerator++) {
		const char *name = scheduler->pod->nodes[accelerator].name;

		if (scheduler->left_at[accelerator] != FW_NEVER &&
		    fw_scheduler_needs(scheduler, accelerator, true))
			add_line(diagnosis,
				 "%s has gone, or is cut off, and its workloads have not ended",
				 name);
		else if (fw_scheduler_awaits(scheduler, accelerator, true))
			add_line(diagnosis, "nothing has been heard of %s", name);
	}
}

static void
explain_sender(struct diagnosis *diagnosis, const struct fw_task *task)
{
	const struct fw_pod *pod = task->plan->pod;
	const struct fw_originator *originator = &task->accelerator->originator;
	const char *name = task->accelerator->node.config->name,
		   *workload = task->plan->workload->name;
	uint32_t target;

	if (fw_workload_is_collective(task->plan->workload)) {
		add_line(diagnosis, "%s waits for the other members of %s", name, workload);
		return;
	}
	if (task->source.outstanding == 0) {
		add_line(diagnosis, "%s waits to send for %s", name, workload);
		return;
	}
	if (task->source.timed == 0) {
		add_line(diagnosis,
			 "%s waits in %s for another workload's request to the same block", name,
			 workload);
		return;
	}
	target = pod->node_of_id[originator->tags[task->source.oldest].completion.dst];
	add_line(diagnosis, "%s waits for %u answers in %s, longest for one from %s", name,
		 task->source.outstanding, workload,
		 target == FW_NONE ? "an unknown ID" : pod->nodes[target].name);
}

static void
explain_senders(struct diagnosis *diagnosis, const struct fw_runtime *runtime)
{
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		const struct fw_agent *agent = fw_participant_of(runtime->contexts[index])->agent;

		for (uint32_t busy = 0; agent != NULL && busy < agent->busy_count; busy++) {
			if (agent->busy[busy]->state == FW_TASK_SENDING)
				explain_sender(diagnosis, agent->busy[busy]);
		}
	}
}

/* Says who waits for what, in a run that has had to end by itself. */
static char *
diagnose(const struct fw_runner *runner)
{
	struct diagnosis diagnosis = {0};

	if (runner->error == FW_RUN_INCOMPLETE)
		diagnosis.text = fw_format("the pod was not complete after %s:",
					   fw_time_text(runner->start_timeout).text);
	else if (runner->error == FW_RUN_STALLED)
		diagnosis.text =
			fw_format("no progress for %s:", fw_time_text(runner->stall_timeout).text);
	else
		diagnosis.text = fw_format("a peer left before the end:");
	explain_links(&diagnosis, runner->runtime);
	explain_peers(&diagnosis, &runner->scheduler);
	explain_senders(&diagnosis, runner->runtime);
	if (diagnosis.lines > MOST_LINES)
		fw_append_line(&diagnosis.text, "and %u more", diagnosis.lines - MOST_LINES);
	return diagnosis.text;
}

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
	result->stats.completed = summary->runs;
	result->stats.bytes = summary->runs * fw_workload_buffer_bytes(workload);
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
	struct fw_task_stats *stats = &result->stats;

	free(result->error);
	*result = (struct fw_workload_result){.stats.began_at = FW_NEVER};
	for (uint32_t accelerator = 0; accelerator < scheduler->pod->accelerator_count;
	     accelerator++) {
		const struct fw_agent *agent = fw_agent_of(runner->runtime, accelerator);
		const struct fw_task *task = agent == NULL ? NULL : agent->tasks[index];

		if (task == NULL)
			continue;
		fw_task_stats_merge(stats, &task->stats);
		stats->failed += task->source.outstanding;
		stats->by_status[FW_STATUS_TIMEOUT] += task->source.outstanding;
		if (fw_workload_is_collective(workload))
			fw_collective_summarize(task, &result->collective);
	}
	if (fw_workload_is_collective(workload))
		sum_collective(scheduler, index, result);
	/* A write that was acknowledged but that no target saw went to the wrong place. */
	if (workload->type == FW_WORKLOAD_WRITE && all_are_here(scheduler, &workload->to)) {
		uint64_t seen = stats->verified + stats->corrupt + stats->reordered;

		stats->corrupt += stats->succeeded - FW_MIN(seen, stats->succeeded);
	}
	if (result->error == NULL && item->lost != FW_NONE)
		result->error = fw_format(
			"%s %s before it had finished", scheduler->pod->nodes[item->lost].name,
			runner->runtime->stalled[item->lost] ? "stalled" : "crashed or left");
	result->finished = item->unfinished == 0 && !item->cut_short &&
			   !result->collective.cut_short && result->error == NULL;
	result->ok = stats->failed + stats->corrupt + stats->duplicated + stats->reordered == 0 &&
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
		results->failure = diagnose(runner);
	results->ok = results->failure == NULL;
	results->workloads = runner->results;
	for (uint32_t workload = 0; workload < results->pod->scenario->workload_count; workload++) {
		sum_workload(runner, workload, &runner->results[workload]);
		results->ok &= runner->results[workload].ok;
	}
	fw_traces_conclude(runner->traces, runner->results, results);
}
