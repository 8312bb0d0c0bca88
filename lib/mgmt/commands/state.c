/* SPDX-License-Identifier: Apache-2.0 */
/* The commands `status`, `links`, `nodes` and `events`, on a management thread. */
#include <stdlib.h>
#include <unistd.h>

#include "mgmt/commands/commands.h"
#include "mgmt/servers.h"
#include "report/json.h"
#include "report/report.h"
#include "report/text.h"

#define FOLLOWING_INTERVAL (20 * FW_MS)
/* So that followers leave room for commands. */
#define MOST_FOLLOWERS (FW_MOST_CLIENTS / 2)

static json_t *
link_totals_json(const struct fw_view *view)
{
	uint32_t counts[FW_SERVICE_STATES] = {0};
	json_t *totals = json_object();

	for (uint32_t link = 0; link < view->manager->pod->link_count; link++) {
		if (view->links[link].local)
			counts[view->links[link].state]++;
	}
	for (unsigned int state = 0; state < FW_SERVICE_STATES; state++)
		fw_json_set_count(totals, fw_service_state_name(state), counts[state]);
	return totals;
}

static json_t *
node_names_json(const struct fw_view *view)
{
	json_t *names = json_array();

	for (uint32_t node = 0; node < view->manager->pod->node_count; node++) {
		if (view->nodes[node].local)
			json_array_append_new(names,
					      json_string(view->manager->pod->nodes[node].name));
	}
	return names;
}

static const char *
phase_name(const struct fw_runtime *runtime)
{
	if (runtime->is_stopping)
		return "stopping";
	return runtime->phase == FW_PHASE_STARTING ? "starting" : "running";
}

json_t *
fw_command_status(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	json_t *captures = fw_live_captures_json(manager);
	const struct fw_view *view = fw_view_open(manager, NULL);
	json_t *answer = json_pack(
		"{sb ss si so ss sf so so so so* ss* so*}", "ok", true, "version", FLITWAY_VERSION,
		"pid", getpid(), "pod", fw_json_text(manager->pod->path), "state",
		phase_name(manager->runtime), "seconds", (double)view->now / FW_SECOND, "nodes",
		node_names_json(view), "links", link_totals_json(view), "captures", captures,
		"control", fw_json_text(manager->control_name), "metrics", manager->metrics_address,
		"dpdk_telemetry", fw_json_text(manager->telemetry_socket));

	fw_json_set_count(answer, "events", manager->runtime->log.count);
#define SET_COUNTER(name, help) fw_json_set_count(answer, #name, manager->counters.name);
	FW_MANAGER_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
	return fw_command_conclude(request, view, answer);
}

static json_t *
end_json(const struct fw_end_snapshot *end)
{
	return fw_json_add_counters(
		json_pack("{ss ss* sI sf ss}", "state", fw_service_state_name(end->state), "cause",
			  end->cause[0] != '\0' ? end->cause : NULL, "queued",
			  (json_int_t)end->queued, "rtt_us", (double)end->round_trip / FW_US,
			  "limited_by", fw_limit_name(end->limit)),
		fw_end_counter_table, &end->counters);
}

static json_t *
link_json(const struct fw_view *view, uint32_t index)
{
	const struct fw_pod *pod = view->manager->pod;
	const struct fw_pod_link *link = &pod->links[index];
	json_t *by_node = json_object();
	json_t *json = json_pack("{ss ss sI}", "name", link->name, "state",
				 fw_service_state_name(view->links[index].state), "rate",
				 (json_int_t)link->rate);

	fw_json_add_counters(json, fw_end_counter_table, &view->links[index].counters);
	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_end_snapshot *end = view->links[index].ends[side].end;

		if (end == NULL)
			continue;
		json_object_set_new(by_node, pod->nodes[link->nodes[side]].name, end_json(end));
		fw_json_set_count(json, "fold", 1U << end->halvings);
		if (end->cause[0] != '\0')
			json_object_set_new(json, "cause", json_string(end->cause));
	}
	json_object_set_new(json, "ends", by_node);
	return json;
}

static json_t *
node_json(const struct fw_view *view, uint32_t index)
{
	const struct fw_pod_node *node = &view->manager->pod->nodes[index];
	json_t *json =
		json_pack("{ss ss si ss}", "name", node->name, "kind",
			  node->kind == FW_NODE_SWITCH ? "switch" : "accelerator", "id", node->id,
			  "state", view->nodes[index].crashed ? "crashed" : "running");

	json_object_update_new(json, fw_node_json(node, &view->nodes[index]));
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
	return list(request, "links", fw_request_select(request, FW_BY_LINK),
		    request->manager->pod->link_count, link_json);
}

json_t *
fw_command_nodes(struct fw_request *request)
{
	return list(request, "nodes", fw_request_select(request, FW_BY_NODE),
		    request->manager->pod->node_count, node_json);
}

/* The events from `*next` on that are still kept. */
static json_t *
events_json(struct fw_request *request, uint64_t *next)
{
	struct fw_manager *manager = request->manager;
	const struct fw_event_log *log = &manager->runtime->log;
	const fw_time origin = fw_dataplane_origin(manager->dataplane);
	const uint64_t first = *next;
	json_t *events;

	request->was_valid = true;
	if (fw_manager_enter(manager, true, &request->error) < 0)
		return NULL;
	events = json_array();
	for (*next = FW_MAX(first, fw_event_log_latest(log)); *next < log->count; ++*next) {
		const struct fw_event *event = fw_event_log_at(log, *next);
		json_t *json = json_pack("{sI sf}", "number", (json_int_t)*next, "time",
					 (double)(origin + event->at) / FW_SECOND);

		json_object_update_new(json, fw_event_json(manager->pod, event));
		json_array_append_new(events, json);
	}
	fw_manager_leave(manager);
	return json_pack("{so sI}", "events", events, "missed",
			 (json_int_t)(*next - first - json_array_size(events)));
}

static void
follow(struct fw_request *request)
{
	uint64_t next = 0;

	do {
		json_t *answer;

		if (next == request->manager->runtime->log.count ||
		    (answer = events_json(request, &next)) == NULL)
			continue;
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
		return events_json(request, &next);
	if (++manager->followers <= MOST_FOLLOWERS) {
		follow(request);
		answer = json_object();
	} else {
		manager->counters.refused_clients++;
		fw_fail(&request->error, "%d clients already follow the events", MOST_FOLLOWERS);
		request->was_valid = true;
	}
	manager->followers--;
	return answer;
}
