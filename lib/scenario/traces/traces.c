/* SPDX-License-Identifier: Apache-2.0 */
/* Opens a player for each trace, and gathers their outcomes, on the control thread. */
#include "scenario/traces/traces.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "scenario/traces/raw_player.h"

struct fw_traces {
	struct fw_player_host host;
	struct fw_runtime *runtime;
	struct fw_plan *plans;
	bool unwritten;
	struct fw_error why_unwritten;
};

static void
wake(const struct fw_player_host *host, uint16_t id)
{
	const struct fw_runtime *runtime = FW_CONTAINER(host, struct fw_traces, host)->runtime;
	struct fw_context *context = runtime->contexts_of[host->pod->node_of_id[id]][0];

	context->wake(context);
}

static struct fw_player *
open_player(struct fw_traces *traces, const struct fw_pod_workload *workload,
	    struct fw_error *error)
{
	const struct fw_player_host *host = &traces->host;
	struct fw_survey *survey = fw_survey_create(workload->trace.file, error);

	if (survey == NULL)
		return NULL;
	if (workload->trace.raw_link != FW_NONE)
		return fw_raw_player_open(host, workload, survey, traces->runtime, error);
	if (survey->is_capture && !survey->has_flits)
		return fw_packet_player_open(host, workload, survey, error);
	return fw_request_player_open(host, workload, survey, error);
}

int
fw_traces_open(struct fw_traces **traces, struct fw_runtime *runtime, struct fw_plan *plans,
	       struct fw_error *error)
{
	const struct fw_pod *pod = runtime->pod;
	const bool has_accelerators = runtime->contexts[0]->accelerator != NULL;

	*traces = fw_calloc(1, sizeof(**traces));
	**traces = (struct fw_traces){{pod, runtime->options.local, wake}, runtime, .plans = plans};
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->scenario->workloads[index];

		if (workload->type == FW_WORKLOAD_TRACE &&
		    (has_accelerators || workload->trace.raw_link != FW_NONE) &&
		    (plans[index].player = open_player(*traces, workload, error)) == NULL)
			return -1;
	}
	return 0;
}

static void
add_line(char **text, const struct fw_pod_workload *workload, const struct fw_error *line)
{
	char *before = *text;

	if (line->text[0] == '\0')
		return;
	*text = fw_format("%s%s%s: %s", before != NULL ? before : "", before != NULL ? "\n  " : "",
			  workload->name, line->text);
	free(before);
}

void
fw_traces_conclude(struct fw_traces *traces, struct fw_workload_result *workloads,
		   struct fw_results *results)
{
	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++) {
		struct fw_workload_result *result = &workloads[index];
		struct fw_player *player = traces->plans[index].player;

		if (player == NULL)
			continue;
		traces->unwritten |=
			player->ops->finish(player, !result->finished, &traces->why_unwritten) < 0;
		result->tally.skipped = player->result.skipped;
		result->tally.corrupt += player->result.corrupt;
		result->ok &= player->result.failure.text[0] == '\0' && player->result.corrupt == 0;
		results->ok &= result->ok;
		add_line(&results->failure, player->workload, &player->result.failure);
		add_line(&results->notes, player->workload, &player->result.note);
	}
}

int
fw_traces_check_written(const struct fw_traces *traces, struct fw_error *error)
{
	return traces->unwritten ? fw_fail(error, "%s", traces->why_unwritten.text) : 0;
}

void
fw_traces_destroy(struct fw_traces *traces)
{
	for (uint32_t index = 0;
	     traces != NULL && index < traces->host.pod->scenario->workload_count; index++)
		fw_player_destroy(traces->plans[index].player);
	free(traces);
}
