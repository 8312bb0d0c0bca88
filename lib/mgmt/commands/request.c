/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a request's arguments and sends its answers, on a management thread. */
#include <stdlib.h>

#include "base/alloc.h"
#include "config/config.h"
#include "mgmt/commands/commands.h"

/* For a client to read one answer. */
#define READING_TIME (10 * FW_SECOND)

const char *
fw_request_text(const struct fw_request *request, const char *key)
{
	const char *text = json_string_value(json_object_get(request->json, key));

	return text != NULL ? text : "";
}

uint64_t
fw_request_count(const struct fw_request *request, const char *key, uint64_t otherwise)
{
	const json_t *value = json_object_get(request->json, key);

	return json_is_integer(value) && json_integer_value(value) >= 0
		       ? (uint64_t)json_integer_value(value)
		       : otherwise;
}

fw_time
fw_request_time(const struct fw_request *request, const char *key, fw_time otherwise)
{
	const fw_time time = fw_request_count(request, key, otherwise);

	return FW_MIN(time, FW_MAX_TIME);
}

static bool
names_some(const struct fw_request *request)
{
	return json_object_get(request->json, "names") != NULL;
}

bool *
fw_request_links(struct fw_request *request)
{
	const struct fw_runtime *runtime = request->manager->runtime;
	const struct fw_pod *pod = runtime->pod;
	bool *chosen = fw_calloc(pod->link_count, sizeof(*chosen));
	int result = 0;

	if (names_some(request))
		result = fw_config_select_links(pod, fw_request_text(request, "names"), chosen,
						&request->error);
	for (uint32_t link = 0; link < pod->link_count && result == 0; link++) {
		const bool is_here =
			runtime->ends[link][0] != NULL || runtime->ends[link][1] != NULL;

		if (chosen[link] && !is_here)
			result = fw_fail(&request->error, "link %s has no end in this process",
					 pod->links[link].name);
		chosen[link] |= is_here && !names_some(request);
	}
	if (result == 0)
		return chosen;
	free(chosen);
	return NULL;
}

bool *
fw_request_nodes(struct fw_request *request)
{
	const struct fw_pod *pod = request->manager->pod;
	bool *chosen = fw_calloc(pod->node_count, sizeof(*chosen));
	int result = 0;

	if (names_some(request))
		result = fw_config_select_nodes(pod, fw_request_text(request, "names"), chosen,
						&request->error);
	for (uint32_t node = 0; node < pod->node_count && result == 0; node++) {
		if (request->manager->runtime->contexts_of[node] != NULL)
			chosen[node] |= !names_some(request);
		else if (chosen[node])
			result = fw_fail(&request->error, "%s is not in this process",
					 pod->nodes[node].name);
	}
	if (result < 0) {
		free(chosen);
		chosen = NULL;
	}
	return chosen;
}

json_t *
fw_command_conclude(struct fw_request *request, const struct fw_view *view, json_t *answer)
{
	if (!fw_view_is_healthy(view))
		json_object_update_new(answer, json_pack("{sb sb ss}", "ok", false, "valid", true,
							 "error", view->problem.text));
	fw_view_close(request->manager);
	return answer;
}

bool
fw_request_pause(const struct fw_request *request, fw_time span)
{
	return fw_manager_sleep(request->manager,
				request->channel != NULL ? request->channel->socket : -1, span);
}

int
fw_request_send(struct fw_request *request, json_t *answer)
{
	return fw_channel_send(request->channel, answer, -1, READING_TIME, &request->error);
}
