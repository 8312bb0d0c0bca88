/* SPDX-License-Identifier: Apache-2.0 */
/* Opens a player for each trace, and gathers their outcomes, on the control thread. */
#include "scenario/traces/traces.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "scenario/traces/player.h"

struct fw_traces {
	const struct fw_scenario *scenario;
	struct fw_plan *plans;
	bool unwritten;
	struct fw_error why_unwritten;
};

/* Sets `place` even if the player cannot be set up. */
static int
open_player(struct fw_player **place, struct fw_runtime *runtime,
	    const struct fw_pod_workload *workload, struct fw_error *error)
{
	struct fw_trace_file file = {0};
	const int result = fw_trace_file_survey(&file, workload->trace.file, error);
	const struct fw_player_ops *ops = &fw_request_player;

	if (workload->trace.raw_link != FW_NONE)
		ops = &fw_raw_player;
	else if (file.is_capture && !file.has_flits)
		ops = &fw_packet_player;
	/* Its tables are large, and a short trace touches little of them. */
	if (result < 0 || (*place = fw_reserve(ops->size, error)) == NULL) {
		fw_trace_file_close(&file);
		return -1;
	}
	**place = (struct fw_player){ops, runtime, runtime->pod, workload, .file = file};
	return ops->set_up(*place, error);
}

int
fw_traces_open(struct fw_traces **traces, struct fw_runtime *runtime, struct fw_plan *plans,
	       struct fw_error *error)
{
	const struct fw_pod *pod = runtime->pod;
	const bool has_accelerators = runtime->contexts[0]->accelerator != NULL;

	*traces = fw_calloc(1, sizeof(**traces));
	**traces = (struct fw_traces){pod->scenario, .plans = plans};
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->scenario->workloads[index];

		if (workload->type == FW_WORKLOAD_TRACE &&
		    (has_accelerators || workload->trace.raw_link != FW_NONE) &&
		    open_player(&plans[index].player, runtime, workload, error) < 0)
			return -1;
	}
	return 0;
}

static void
add_line(char **text, const struct fw_pod_workload *workload, const struct fw_error *line)
{
	if (line->text[0] != '\0')
		fw_append_line(text, "%s: %s", workload->name, line->text);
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
		fw_player_fail(player, "%s", player->cursor.failure.text);
		traces->unwritten |=
			player->ops->finish(player, !result->finished, &traces->why_unwritten) < 0;
		result->stats.skipped = player->file.skipped;
		result->stats.corrupt += player->corrupt;
		result->ok &= player->file.failure.text[0] == '\0' && player->corrupt == 0;
		results->ok &= result->ok;
		add_line(&results->failure, player->workload, &player->file.failure);
		add_line(&results->notes, player->workload, &player->file.note);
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
	for (uint32_t index = 0; traces != NULL && index < traces->scenario->workload_count;
	     index++) {
		struct fw_player *player = traces->plans[index].player;

		if (player == NULL)
			continue;
		player->ops->finish(player, true, &traces->why_unwritten);
		fw_trace_reader_close(&player->cursor.reader);
		fw_trace_reader_close(&player->golden);
		fw_trace_file_close(&player->file);
		fw_trace_file_close(&player->golden_file);
		fw_unreserve(player, player->ops->size);
	}
	free(traces);
}
