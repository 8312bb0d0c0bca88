/* SPDX-License-Identifier: Apache-2.0 */
/* The commands `routes` and `groups`, on a management thread. The describe_ functions run on
 * the workers. */
#include <stdlib.h>

#include "base/alloc.h"
#include "config/config.h"
#include "config/keys.h"
#include "mgmt/commands/commands.h"
#include "report/json.h"
#include "report/report.h"

static json_t *
shares_json(const struct fw_shares *table)
{
	json_t *shares = json_array();

	for (uint32_t place = 0, before = 0; place < table->ports->count; place++) {
		json_array_append_new(
			shares,
			json_real((double)(table->running_sums[place] - before) / FW_WHOLE_SHARE));
		before = table->running_sums[place];
	}
	return shares;
}

/* By accelerator: the shares of its next hops, or null if there is no choice. */
static json_t *
describe_shares(struct fw_context *context)
{
	const struct fw_next_hops *hops = fw_context_next_hops(context);
	const struct fw_pod *pod = context->node->pod;
	json_t *of_table[FW_MAX_ACCELERATORS] = {0}, *all;

	if (context->core != 0 || hops->balancer == NULL)
		return NULL;
	all = json_array();
	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		struct fw_weights *weights = &hops->balancer->weights;
		const uint16_t id = pod->nodes[node].id;
		json_t **shares = &of_table[weights->table_of_id[id]];

		if (fw_routes_to(hops->routes, id)->count < 2)
			json_array_append_new(all, json_null());
		else if (*shares != NULL)
			json_array_append(all, *shares);
		else
			json_array_append_new(all,
					      *shares = shares_json(fw_weights_for(weights, id)));
	}
	return all;
}

static json_t *
hops_json(const struct fw_view *view, uint32_t node, const struct fw_index_list *ports,
	  const json_t *shares)
{
	const struct fw_pod *pod = view->manager->pod;
	json_t *hops = json_array();

	for (uint32_t place = 0; place < ports->count; place++) {
		const uint32_t link = pod->nodes[node].links.items[ports->items[place]];
		const enum fw_service_state state = view->links[link].state;
		const double share = json_is_array(shares)
					     ? json_real_value(json_array_get(shares, place))
					     : (double)(state < FW_STATE_ISOLATED) / ports->count;

		json_array_append_new(hops, json_pack("{ss ss sf}", "link", pod->links[link].name,
						      "state", fw_service_state_name(state),
						      "share", share));
	}
	return hops;
}

/* Destinations that have the same next hops and shares are one route. */
static void
add_routes(json_t *list, const struct fw_view *view, uint32_t node)
{
	const struct fw_pod *pod = view->manager->pod;
	const struct fw_routes *routes = &pod->nodes[node].routes;
	const json_t *shares = fw_view_context(view, node, 0)->detail;
	bool is_listed[FW_MAX_ACCELERATORS] = {0};

	for (uint32_t first = 0; first < pod->accelerator_count; first++) {
		const struct fw_index_list *ports = fw_routes_to(routes, pod->nodes[first].id);
		const json_t *own = json_array_get(shares, first);
		struct fw_id_set to = {0};

		if (is_listed[first] || first == node || ports->count == 0)
			continue;
		for (uint32_t other = first; other < pod->accelerator_count; other++) {
			if (other != node && fw_routes_to(routes, pod->nodes[other].id) == ports &&
			    (own == NULL || json_equal(own, json_array_get(shares, other)))) {
				is_listed[other] = true;
				fw_id_set_add(&to, pod->nodes[other].id);
			}
		}
		json_array_append_new(list,
				      json_pack("{ss so so}", "node", pod->nodes[node].name, "to",
						fw_config_members_to_json(pod, &to), "next_hops",
						hops_json(view, node, ports, own)));
	}
}

static const char *
type_name(enum fw_collective_type type)
{
	static const char *const primitives[] = {"read-reduce", "multicast-write",
						 "multicast-atomic"};

	if (type >= FW_COLLECTIVE_TYPES)
		return "unknown";
	return fw_collective_is_primitive(type) ? primitives[type - FW_READ_REDUCE]
						: fw_workload_words[FW_WORKLOAD_ALL_REDUCE + type];
}

static json_t *
describe_jobs(struct fw_context *context)
{
	const struct fw_engine *engine = fw_context_engine(context);
	struct fw_engine_entry job = {0};
	json_t *jobs;

	if (engine == NULL)
		return NULL;
	jobs = json_array();
	while (fw_engine_list(engine, &job))
		json_array_append_new(
			jobs, json_pack("{ss ss ss si si sI sI sf so}", "switch",
					context->config->name, "type", type_name(job.type), "state",
					job.state, "children", job.children, "joined", job.joined,
					"bytes", (json_int_t)job.bytes, "buffer_bytes",
					(json_int_t)job.buffer_bytes, "idle_us",
					(double)job.idle_for / FW_US, "members",
					json_stringn_nocheck((const char *)job.members,
							     sizeof(*job.members))));
	return jobs;
}

/* The worker has left only the bytes of the set. */
static void
name_members(const struct fw_pod *pod, json_t *job)
{
	struct fw_id_set members;

	memcpy(&members, json_string_value(json_object_get(job, "members")), sizeof(members));
	json_object_set_new(job, "members", fw_config_members_to_json(pod, &members));
}

json_t *
fw_command_routes(struct fw_request *request)
{
	const struct fw_runtime *runtime = request->manager->runtime;
	const struct fw_pod *pod = runtime->pod;
	bool *chosen = fw_request_select(request, FW_BY_NODE);
	const struct fw_view *view;
	json_t *routes;

	if (chosen == NULL)
		return NULL;
	/* Unless they are named, accelerators are shown only by a process that has no switch. */
	if (json_object_get(request->json, "names") == NULL &&
	    runtime->contexts[runtime->context_count - 1]->config->kind == FW_NODE_SWITCH)
		memset(chosen, false, pod->accelerator_count * sizeof(*chosen));
	routes = json_array();
	view = fw_view_open(request->manager, &(struct fw_query){describe_shares, chosen});
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (chosen[node])
			add_routes(routes, view, node);
	}
	free(chosen);
	return fw_command_conclude(request, view, json_pack("{so}", "routes", routes));
}

json_t *
fw_command_groups(struct fw_request *request)
{
	bool *chosen = fw_request_select(request, FW_BY_NODE);
	const struct fw_view *view;
	json_t *groups, *engines;

	if (chosen == NULL)
		return NULL;
	groups = json_array();
	engines = json_array();
	view = fw_view_open(request->manager, &(struct fw_query){describe_jobs, chosen});
	for (const struct fw_context_view *seen = view->contexts;
	     seen < view->contexts + view->context_count; seen++) {
		json_t *engine;

		if (seen->detail == NULL)
			continue;
		engine = json_pack("{ss si}", "switch", seen->snapshot->context->config->name,
				   "groups", (int)json_array_size(seen->detail));
		fw_json_add_counters(
			engine, fw_engine_counter_table,
			&view->nodes[fw_context_node_index(seen->snapshot->context)].engine);
		json_array_append_new(engines, engine);
		json_array_extend(groups, seen->detail);
	}
	for (size_t index = 0; index < json_array_size(groups); index++)
		name_members(request->manager->pod, json_array_get(groups, index));
	free(chosen);
	return fw_command_conclude(request, view,
				   json_pack("{so so}", "engines", engines, "groups", groups));
}
