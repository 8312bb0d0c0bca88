/* SPDX-License-Identifier: Apache-2.0 */
#include "scenario/traces/traces.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/mirrors.h"
#include "scenario/traces/raw_player.h"

struct fw_traces {
	struct fw_player_host host;
	struct fw_context *context_of_id[FW_MAX_ACCELERATORS];
	bool unwritten;
	struct fw_error why_unwritten;
};

static void
wake(const struct fw_player_host *host, uint16_t id)
{
	struct fw_context *context = FW_CONTAINER(host, struct fw_traces, host)->context_of_id[id];

	context->wake(context);
}

static struct fw_player *
open_player(struct fw_local_runtime *local, const struct fw_pod_workload *workload,
	    struct fw_error *error)
{
	const struct fw_player_host *host = &local->traces->host;
	struct fw_survey *survey = fw_survey_create(workload->trace.file, error);

	if (survey == NULL)
		return NULL;
	if (workload->trace.raw_link != FW_NONE)
		return fw_injector_open(host, workload, survey, &local->runtime, error);
	if (survey->is_capture && !survey->has_flits)
		return fw_packet_player_open(host, workload, survey, error);
	return fw_request_player_open(host, workload, survey, error);
}

int
fw_traces_open(struct fw_local_runtime *local, struct fw_error *error)
{
	const struct fw_pod *pod = local->runtime.pod;
	struct fw_traces *traces = fw_calloc(1, sizeof(*traces));
	bool has_accelerators = false;

	local->traces = traces;
	traces->host = (struct fw_player_host){pod, local->options.local, wake};
	for (uint32_t index = 0; index < local->runtime.context_count; index++) {
		struct fw_context *context = local->runtime.contexts[index];

		if (context->config->kind != FW_NODE_SWITCH) {
			traces->context_of_id[context->config->id] = context;
			has_accelerators = true;
		}
	}
	for (uint32_t index = 0; index < pod->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->workloads[index];

		if (workload->type == FW_WORKLOAD_TRACE &&
		    (has_accelerators || workload->trace.raw_link != FW_NONE) &&
		    (local->plans[index].player = open_player(local, workload, error)) == NULL)
			return -1;
	}
	local->mirrors =
		fw_mirrors_open(pod, local->switches, local->options.capture_origin, error);
	return local->mirrors == NULL ? -1 : 0;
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
fw_traces_conclude(struct fw_local_runtime *local)
{
	struct fw_results *results = &local->results;
	struct fw_traces *traces = local->traces;

	for (uint32_t index = 0; index < results->pod->workload_count; index++) {
		struct fw_workload_result *result = &results->workloads[index];
		struct fw_player *player = local->plans[index].player;

		if (player == NULL)
			continue;
		traces->unwritten |=
			player->ops->finish(player, !result->finished, &traces->why_unwritten) < 0;
		result->tally.skipped = player->verdict.skipped;
		result->tally.corrupt += player->verdict.corrupt;
		result->ok &=
			player->verdict.failure.text[0] == '\0' && player->verdict.corrupt == 0;
		results->ok &= result->ok;
		add_line(&results->trouble, player->workload, &player->verdict.failure);
		add_line(&results->notes, player->workload, &player->verdict.note);
	}
}

int
fw_traces_write(struct fw_local_runtime *local, struct fw_error *error)
{
	struct fw_traces *traces = local->traces;
	int result = fw_mirrors_close(local->mirrors, error);

	local->mirrors = NULL;
	return traces->unwritten ? fw_fail(error, "%s", traces->why_unwritten.text) : result;
}

void
fw_traces_free(struct fw_local_runtime *local)
{
	struct fw_error ignored;

	if (local->traces == NULL)
		return;
	fw_mirrors_close(local->mirrors, &ignored);
	for (uint32_t index = 0; index < local->runtime.pod->workload_count; index++)
		fw_player_destroy(local->plans[index].player);
	free(local->traces);
}
