/* SPDX-License-Identifier: Apache-2.0 */
/* The verbs that show states and counters: status, links, nodes and events. */
#include <stdlib.h>
#include <unistd.h>

#include "mgmt/commands/capture.h"
#include "mgmt/commands/commands.h"
#include "mgmt/control_server.h"
#include "mgmt/http.h"
#include "mgmt/view.h"
#include "report/report.h"
#include "report/text.h"

#define FOLLOWING_INTERVAL (20 * FW_MS)
/* So that followers leave room for commands. */
#define MOST_FOLLOWERS (FW_MOST_CLIENTS / 2)

json_t *
fw_command_conclude(struct fw_request *request, const struct fw_view *view, json_t *answer)
{
	struct fw_error trouble;

	if (fw_view_check(view, &trouble) < 0)
		json_object_update_new(answer, json_pack("{sb sb ss}", "ok", false, "valid", true,
							 "error", trouble.text));
	fw_view_close(request->manager);
	return answer;
}

static json_t *
link_totals_json(const struct fw_view *view)
{
	uint32_t counts[FW_SERVICE_STATES] = {0};
	json_t *totals = json_object();

	for (uint32_t link = 0; link < view->manager->pod->link_count; link++) {
		if (fw_view_has_link(view, link))
			counts[fw_view_link_state(view, link)]++;
	}
	for (unsigned int state = 0; state < FW_SERVICE_STATES; state++)
		fw_json_set_count(totals, fw_service_state_names[state], counts[state]);
	return totals;
}

static json_t *
node_names_json(const struct fw_view *view)
{
	json_t *names = json_array();

	for (uint32_t node = 0; node < view->manager->pod->node_count; node++) {
		if (view->first_context[node] != FW_NONE)
			json_array_append_new(names,
					      json_string(view->manager->pod->nodes[node].name));
	}
	return names;
}

json_t *
fw_command_status(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	json_t *captures = fw_live_captures_json(manager);
	const struct fw_view *view = fw_view_open(manager, NULL);
	json_t *answer = json_pack(
		"{sb ss si so ss sf so so so so* ss*}", "ok", true, "version", FLITWAY_VERSION,
		"pid", getpid(), "pod", fw_json_text(manager->pod->path), "state",
		fw_view_phase_name(view), "seconds", (double)view->now / FW_SECOND, "nodes",
		node_names_json(view), "links", link_totals_json(view), "captures", captures,
		"control",
		manager->server != NULL ? fw_json_text(fw_control_server_name(manager->server))
					: NULL,
		"metrics", manager->http != NULL ? fw_http_address(manager->http) : NULL);

	if (manager->telemetry_socket != NULL)
		json_object_set_new(answer, "dpdk_telemetry",
				    fw_json_text(manager->telemetry_socket));
	fw_json_set_count(answer, "events", fw_event_log_count(&manager->events));
#define SET_COUNTER(name, help) fw_json_set_count(answer, #name, manager->counters.name);
	FW_MANAGER_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
	return fw_command_conclude(request, view, answer);
}

static json_t *
end_json(const struct fw_end_view *end)
{
	json_t *json = json_pack(
		"{ss ss* si sf ss}", "state", fw_service_state_names[end->state], "cause",
		end->cause[0] != '\0' ? end->cause : NULL, "queued", end->queued, "rtt_us",
		(double)end->round_trip / FW_US, "limited_by",
		fw_limit_name(&(struct fw_end_result){.local = true, .limited_by = end->limit}));

	for (size_t index = 0; fw_end_counter_names[index] != NULL; index++)
		fw_json_set_count(json, fw_end_counter_names[index],
				  fw_counter_at(&end->counters, index));
	return json;
}

static json_t *
link_json(const struct fw_view *view, uint32_t index)
{
	const struct fw_pod *pod = view->manager->pod;
	const struct fw_pod_link *link = &pod->links[index];
	const struct fw_end_view *ends[] = {fw_view_end(view, index, 0),
					    fw_view_end(view, index, 1)};
	json_t *by_node = json_object();
	json_t *json = json_pack("{ss ss sI}", "name", link->name, "state",
				 fw_service_state_names[fw_view_link_state(view, index)], "rate",
				 (json_int_t)link->rate);

	for (size_t counter = 0; fw_end_counter_names[counter] != NULL; counter++) {
		uint64_t sum = 0;

		for (unsigned int side = 0; side < 2; side++)
			sum += ends[side] != NULL ? fw_counter_at(&ends[side]->counters, counter)
						  : 0;
		fw_json_set_count(json, fw_end_counter_names[counter], sum);
	}
	for (unsigned int side = 0; side < 2; side++) {
		if (ends[side] == NULL)
			continue;
		json_object_set_new(by_node, pod->nodes[link->nodes[side]].name,
				    end_json(ends[side]));
		fw_json_set_count(json, "fold", 1U << ends[side]->halvings);
		if (ends[side]->cause[0] != '\0')
			json_object_set_new(json, "cause", json_string(ends[side]->cause));
	}
	json_object_set_new(json, "ends", by_node);
	return json;
}

static json_t *
node_json(const struct fw_view *view, uint32_t index)
{
	const struct fw_pod_node *node = &view->manager->pod->nodes[index];
	const bool is_switch = node->kind == FW_NODE_SWITCH;
	const char *const *names =
		is_switch ? fw_switch_counter_names : fw_accelerator_counter_names;
	json_t *json = json_pack("{ss ss si ss}", "name", node->name, "kind",
				 is_switch ? "switch" : "accelerator", "id", node->id, "state",
				 view->contexts[view->first_context[index]].crashed ? "crashed"
										    : "running");

	for (size_t counter = 0; names[counter] != NULL; counter++)
		fw_json_set_count(json, names[counter], fw_view_node_counter(view, index, counter));
	return json;
}

/* Takes `chosen` over. */
static json_t *
list(struct fw_request *request, const char *key, bool *chosen, uint32_t count,
     json_t *(*describe)(const struct fw_view *view, uint32_t index))
{
	const struct fw_view *view;
	json_t *items;

	if (chosen == NULL)
		return NULL;
	items = json_array();
	view = fw_view_open(request->manager, NULL);
	for (uint32_t index = 0; index < count; index++) {
		if (chosen[index])
			json_array_append_new(items, describe(view, index));
	}
	free(chosen);
	return fw_command_conclude(request, view, json_pack("{so}", key, items));
}

json_t *
fw_command_links(struct fw_request *request)
{
	return list(request, "links", fw_request_links(request), request->manager->pod->link_count,
		    link_json);
}

json_t *
fw_command_nodes(struct fw_request *request)
{
	return list(request, "nodes", fw_request_nodes(request), request->manager->pod->node_count,
		    node_json);
}

/* Up to a logful of the events from `*next` on. */
static json_t *
events_json(struct fw_manager *manager, uint64_t *next)
{
	const fw_time origin = fw_dataplane_origin(manager->dataplane);
	const uint64_t first = *next;
	json_t *events = json_array();
	struct fw_event event;

	for (; json_array_size(events) < FW_EVENTS_KEPT &&
	       fw_event_log_read(&manager->events, next, &event);
	     ++*next) {
		json_t *json = json_pack("{sI sf}", "number", (json_int_t)*next, "time",
					 (double)(origin + event.at) / FW_SECOND);

		json_object_update_new(json, fw_event_json(manager->pod, &event));
		json_array_append_new(events, json);
	}
	return json_pack("{so sI}", "events", events, "missed",
			 (json_int_t)(*next - first - json_array_size(events)));
}

static void
follow(struct fw_request *request)
{
	uint64_t next = 0;

	do {
		json_t *answer;

		if (next == fw_event_log_count(&request->manager->events))
			continue;
		answer = events_json(request->manager, &next);
		json_object_set_new(answer, "more", json_true());
		if (fw_request_send(request, answer) < 0)
			return;
	} while (!request->manager->closing &&
		 (fw_request_pause(request, FOLLOWING_INTERVAL) || request->manager->closing));
}

json_t *
fw_command_events(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	uint64_t next = 0;
	json_t *answer = NULL;

	if (!json_is_true(json_object_get(request->json, "follow")))
		return events_json(manager, &next);
	if (++manager->followers <= MOST_FOLLOWERS) {
		follow(request);
		answer = json_object();
	} else {
		manager->counters.refused_clients++;
		fw_fail(&request->error, "%d clients already follow the events", MOST_FOLLOWERS);
		fw_request_unfulfilled(request);
	}
	manager->followers--;
	return answer;
}
