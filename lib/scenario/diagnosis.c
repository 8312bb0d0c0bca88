/* SPDX-License-Identifier: Apache-2.0 */
/* Lists the links, peers and senders that a failed run waits for, on the control thread. */
#include "scenario/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"

#define MOST_LINES 16

struct diagnosis {
	char *text;
	uint32_t lines;
};

FW_PRINTF(2, 3)
static void
add_line(struct diagnosis *diagnosis, const char *format, ...)
{
	char line[512], *longer;
	va_list arguments;

	if (diagnosis->lines++ >= MOST_LINES)
		return;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	longer = fw_format("%s\n  %s", diagnosis->text, line);
	free(diagnosis->text);
	diagnosis->text = longer;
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
		else if (runtime->began_at == FW_NEVER && !fw_peers_is_ready(runtime->peers, end))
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

char *
fw_scenario_diagnose(const struct fw_runner *runner)
{
	struct diagnosis diagnosis = {0};
	char *whole;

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
	if (diagnosis.lines <= MOST_LINES)
		return diagnosis.text;
	whole = fw_format("%s\n  and %u more", diagnosis.text, diagnosis.lines - MOST_LINES);
	free(diagnosis.text);
	return whole;
}
