/* SPDX-License-Identifier: Apache-2.0 */
/* Builds the JSON of counters, events and results, on any thread. */
#include "report/json.h"

#include "report/report.h"
#include "report/text.h"

const struct fw_counter fw_end_counter_table[] = {
	FW_LINK_COUNTERS(FW_DESCRIBE_COUNTER) FW_FRAME_COUNTERS(FW_DESCRIBE_COUNTER){0}};
const struct fw_counter fw_engine_counter_table[] = {FW_ENGINE_COUNTERS(FW_DESCRIBE_COUNTER){0}};
static const struct fw_counter link_table[] = {FW_LINK_COUNTERS(FW_DESCRIBE_COUNTER){0}};
static const struct fw_counter switch_table[] = {FW_SWITCH_COUNTERS(FW_DESCRIBE_COUNTER){0}};
static const struct fw_counter balancer_table[] = {FW_BALANCER_COUNTERS(FW_DESCRIBE_COUNTER){0}};
static const struct fw_counter accelerator_table[] = {
	FW_ACCELERATOR_COUNTERS(FW_DESCRIBE_COUNTER){0}};
static const struct fw_counter task_table[] = {FW_TASK_COUNTERS(FW_DESCRIBE_COUNTER){0}};

const struct fw_node_counter_set fw_node_counter_sets[] = {
	{true, offsetof(struct fw_node_snapshot, switched), switch_table},
	{true, offsetof(struct fw_node_snapshot, engine), fw_engine_counter_table},
	{true, offsetof(struct fw_node_snapshot, balanced), balancer_table},
	{false, offsetof(struct fw_node_snapshot, accelerated), accelerator_table},
	{0},
};

json_t *
fw_json_add_counters(json_t *object, const struct fw_counter *table, const void *counters)
{
	for (size_t index = 0; table[index].name != NULL; index++)
		fw_json_set_count(object, table[index].name, fw_counter_at(counters, index));
	return object;
}

static double
microseconds(fw_time time)
{
	return (double)time / FW_US;
}

static json_t *
workload_json(const struct fw_pod_workload *workload, const struct fw_workload_result *result)
{
	const struct fw_task_stats *stats = &result->stats;
	const fw_time duration = fw_workload_duration(stats);
	json_t *statuses = json_object();
	json_t *object =
		json_pack("{ss sb sb sf sf}", "name", workload->name, "ok", result->ok, "finished",
			  result->finished, "seconds", (double)duration / FW_SECOND, "gbps",
			  fw_gbps(stats->bytes, duration));

	fw_json_add_counters(object, task_table, stats);
	for (unsigned int status = 0; status < FW_STATUSES; status++) {
		const char *name = fw_status_name(status);

		/* The reserved ones share a name. */
		if (stats->by_status[status] > 0)
			fw_json_set_count(statuses, name,
					  json_integer_value(json_object_get(statuses, name)) +
						  stats->by_status[status]);
	}
	if (fw_workload_is_collective(workload)) {
		json_object_set_new(
			object, "algorithm",
			json_string(workload->type == FW_WORKLOAD_ALL_TO_ALL
					    ? "direct"
					    : fw_algorithm_words[result->collective.algorithm]));
		fw_json_set_count(object, "busy_retries", result->collective.busy_retries);
		fw_json_set_count(object, "retries", result->collective.retries);
	}
	if (result->error != NULL)
		json_object_set_new(object, "error", fw_json_text(result->error));
	json_object_set_new(object, "failures", statuses);
	json_object_set_new(object, "latency_us",
			    json_pack("{sf sf sf}", "p50",
				      microseconds(fw_histogram_quantile(&stats->latency, 0.5)),
				      "p99",
				      microseconds(fw_histogram_quantile(&stats->latency, 0.99)),
				      "max", microseconds(stats->latency.max)));
	return object;
}

static json_t *
link_json(const struct fw_results *results, uint32_t index)
{
	const struct fw_pod_link *link = &results->pod->links[index];
	const struct fw_link_snapshot *result = &results->links[index];
	json_t *object =
		json_pack("{ss ss}", "name", link->name, "state", result->up ? "up" : "down");
	json_t *ends = json_object();

	fw_json_add_counters(object, link_table, &result->counters);
	fw_json_set_count(object, "dead_frames", result->counters.dead_frames);
	fw_json_set_count(object, "port_ignored_frames", result->counters.port_ignored_frames);
	if (result->ends[0].end != NULL && result->ends[1].end != NULL)
		json_object_set_new(
			object, "credits_home",
			json_boolean(result->ends[0].credits_home && result->ends[1].credits_home));
	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_direction_snapshot *sent = &result->ends[side];
		const uint64_t drops =
			sent->end != NULL ? sent->end->counters.ring_dropped_frames : 0;

		json_object_set_new(ends, results->pod->nodes[link->nodes[side]].name,
				    json_pack("{sf sf sI sI sI ss}", "gbps",
					      fw_gbps(sent->flits * FW_FLIT, results->duration),
					      "rtt_us", microseconds(sent->round_trip),
					      "payload_flits", (json_int_t)sent->flits,
					      "frames_lost", (json_int_t)sent->frames_lost,
					      "nic_drops", (json_int_t)drops, "limited_by",
					      fw_usual_limit_name(sent)));
	}
	json_object_set_new(object, "ends", ends);
	return object;
}

json_t *
fw_node_json(const struct fw_pod_node *node, const struct fw_node_snapshot *snapshot)
{
	json_t *object = json_pack("{ss}", "name", node->name);

	for (const struct fw_node_counter_set *set = fw_node_counter_sets; set->counters != NULL;
	     set++) {
		if (set->of_switch == (node->kind == FW_NODE_SWITCH))
			fw_json_add_counters(object, set->counters,
					     (const char *)snapshot + set->offset);
	}
	return object;
}

json_t *
fw_event_json(const struct fw_pod *pod, const struct fw_event *event)
{
	return json_pack("{ss ss* ss* so*}", "event", fw_event_name(event->kind), "link",
			 event->link == FW_NONE ? NULL : pod->links[event->link].name, "node",
			 event->node == FW_NONE ? NULL : pod->nodes[event->node].name, "cause",
			 event->cause[0] == '\0' ? NULL : fw_json_text(event->cause));
}

static json_t *
event_json(const struct fw_results *results, const struct fw_event *event)
{
	json_t *json = json_pack("{sf}", "at_us", fw_event_microseconds(results, event));

	json_object_update_new(json, fw_event_json(results->pod, event));
	return json;
}

json_t *
fw_report_json(const struct fw_results *results)
{
	const struct fw_pod *pod = results->pod;
	json_t *workloads = json_array(), *links = json_array(), *events = json_array();
	json_t *switches = json_array(), *accelerators = json_array();

	for (uint32_t index = 0; index < pod->scenario->workload_count; index++)
		json_array_append_new(workloads, workload_json(&pod->scenario->workloads[index],
							       &results->workloads[index]));
	for (uint32_t index = 0; index < pod->link_count; index++) {
		if (results->links[index].local)
			json_array_append_new(links, link_json(results, index));
	}
	for (uint32_t index = 0; index < pod->node_count; index++) {
		if (results->nodes[index].local)
			json_array_append_new(
				index < pod->accelerator_count ? accelerators : switches,
				fw_node_json(&pod->nodes[index], &results->nodes[index]));
	}
	for (uint32_t index = 0; index < results->event_count; index++)
		json_array_append_new(events, event_json(results, &results->events[index]));
	return json_pack("{sb so* sf so so so so so sI}", "ok", results->ok, "error",
			 fw_json_text(results->failure), "seconds",
			 (double)results->duration / FW_SECOND, "workloads", workloads, "links",
			 links, "switches", switches, "accelerators", accelerators, "events",
			 events, "events_dropped", (json_int_t)results->events_dropped);
}
