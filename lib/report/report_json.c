/* SPDX-License-Identifier: Apache-2.0 */
#include "report/report.h"

#include "report/text.h"

static double
microseconds(fw_time time)
{
	return (double)time / FW_US;
}

static json_t *
workload_json(const struct fw_pod_workload *workload, const struct fw_workload_result *result)
{
	const struct fw_tally *tally = &result->tally;
	const fw_time duration = fw_workload_duration(tally);
	json_t *statuses = json_object();
	json_t *object =
		json_pack("{ss sb sb sf sf}", "name", workload->name, "ok", result->ok, "finished",
			  result->finished, "seconds", (double)duration / FW_SECOND, "gbps",
			  fw_gbps(tally->bytes, duration));

#define SET_COUNTER(name, help) fw_json_set_count(object, #name, tally->name);
	FW_TALLY_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
	for (unsigned int status = 0; status < FW_STATUSES; status++) {
		const char *name = fw_status_name(status);

		/* The reserved ones share a name. */
		if (tally->by_status[status] > 0)
			fw_json_set_count(statuses, name,
					  json_integer_value(json_object_get(statuses, name)) +
						  tally->by_status[status]);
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
		json_object_set_new(object, "error", json_string(result->error));
	json_object_set_new(object, "failures", statuses);
	json_object_set_new(object, "latency_us",
			    json_pack("{sf sf sf}", "p50",
				      microseconds(fw_histogram_quantile(&tally->latency, 0.5)),
				      "p99",
				      microseconds(fw_histogram_quantile(&tally->latency, 0.99)),
				      "max", microseconds(tally->latency.max)));
	return object;
}

static json_t *
link_json(const struct fw_results *results, uint32_t index)
{
	const struct fw_pod_link *link = &results->pod->links[index];
	const struct fw_link_result *result = &results->links[index];
	json_t *object =
		json_pack("{ss ss}", "name", link->name, "state", result->up ? "up" : "down");
	json_t *ends = json_object();

#define SET_COUNTER(name, help) fw_json_set_count(object, #name, result->counters.name);
	FW_LINK_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
	fw_json_set_count(object, "dead_frames", result->dead_frames);
	fw_json_set_count(object, "port_ignored_frames", result->port_ignored_frames);
	if (result->ends[0].local && result->ends[1].local)
		json_object_set_new(
			object, "credits_home",
			json_boolean(result->ends[0].credits_home && result->ends[1].credits_home));
	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_end_result *end = &result->ends[side];

		json_object_set_new(ends, results->pod->nodes[link->nodes[side]].name,
				    json_pack("{sf sf sI sI sI ss}", "gbps",
					      fw_gbps(end->flits * FW_FLIT, results->duration),
					      "rtt_us", microseconds(end->round_trip),
					      "payload_flits", (json_int_t)end->flits,
					      "frames_lost", (json_int_t)end->frames_lost,
					      "nic_drops", (json_int_t)end->nic_drops, "limited_by",
					      fw_limit_name(end)));
	}
	json_object_set_new(object, "ends", ends);
	return object;
}

static json_t *
node_json(const struct fw_pod_node *node, const struct fw_node_result *result)
{
	json_t *object = json_pack("{ss}", "name", node->name);

	if (node->kind == FW_NODE_SWITCH) {
#define SET_COUNTER(name, help) fw_json_set_count(object, #name, result->switched.name);
		FW_SWITCH_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
#define SET_COUNTER(name, help) fw_json_set_count(object, #name, result->engine.name);
		FW_ENGINE_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
#define SET_COUNTER(name, help) fw_json_set_count(object, #name, result->balanced.name);
		FW_BALANCER_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
		return object;
	}
#define SET_COUNTER(name, help) fw_json_set_count(object, #name, result->accelerated.name);
	FW_ACCELERATOR_COUNTERS(SET_COUNTER)
#undef SET_COUNTER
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

	for (uint32_t index = 0; index < pod->workload_count; index++)
		json_array_append_new(workloads, workload_json(&pod->workloads[index],
							       &results->workloads[index]));
	for (uint32_t index = 0; index < pod->link_count; index++) {
		if (results->links[index].local)
			json_array_append_new(links, link_json(results, index));
	}
	for (uint32_t index = 0; index < pod->node_count; index++) {
		if (results->nodes[index].local)
			json_array_append_new(
				index < pod->accelerator_count ? accelerators : switches,
				node_json(&pod->nodes[index], &results->nodes[index]));
	}
	for (uint32_t index = 0; index < results->event_count; index++)
		json_array_append_new(events, event_json(results, &results->events[index]));
	return json_pack("{sb ss* sf so so so so so sI}", "ok", results->ok, "error",
			 results->trouble, "seconds", (double)results->duration / FW_SECOND,
			 "workloads", workloads, "links", links, "switches", switches,
			 "accelerators", accelerators, "events", events, "events_dropped",
			 (json_int_t)results->events_dropped);
}
