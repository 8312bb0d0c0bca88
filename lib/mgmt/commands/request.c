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

bool *
fw_request_select(struct fw_request *request, enum fw_selection what)
{
	const struct fw_runtime *runtime = request->manager->runtime;
	const struct fw_pod *pod = runtime->pod;
	const bool names_some = json_object_get(request->json, "names") != NULL;
	const uint32_t count = what == FW_BY_LINK ? pod->link_count : pod->node_count;
	const char *names = fw_request_text(request, "names");
	bool *chosen = fw_calloc(count, sizeof(*chosen));
	int result = 0;

	if (names_some)
		result = what == FW_BY_LINK
				 ? fw_config_select_links(pod, names, chosen, &request->error)
				 : fw_config_select_nodes(pod, names, chosen, &request->error);
	for (uint32_t index = 0; index < count && result == 0; index++) {
		if (what == FW_BY_LINK
			    ? runtime->ends[index][0] != NULL || runtime->ends[index][1] != NULL
			    : runtime->contexts_of[index] != NULL)
			chosen[index] |= !names_some;
		else if (chosen[index] && what == FW_BY_LINK)
			result = fw_fail(&request->error, "link %s has no end in this process",
					 pod->links[index].name);
		else if (chosen[index])
			result = fw_fail(&request->error, "%s is not in this process",
					 pod->nodes[index].name);
	}
	if (result == 0)
		return chosen;
	free(chosen);
	return NULL;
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
