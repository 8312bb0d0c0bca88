/* SPDX-License-Identifier: Apache-2.0 */
/* The verbs that do what a fault of the pod file can: link, node and rekey. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "base/units.h"
#include "mgmt/commands/commands.h"
#include "mgmt/view.h"

#define DEFAULT_TIMEOUT (10 * FW_SECOND)
#define LOOKING_INTERVAL (5 * FW_MS)

struct order {
	enum fw_action action;
	bool *links, *nodes; /* `nodes` is NULL unless it is about them */
};

static const struct action {
	const char *name;
	enum fw_action action;
	bool is_of_nodes;
} actions[] = {
	{"drain", FW_ACTION_DRAIN, true},
	{"restore", FW_ACTION_RESTORE, true},
	{"down", FW_ACTION_DOWN, false},
	{"up", FW_ACTION_UP, false},
};

static int
read_action(struct fw_request *request, bool of_nodes, enum fw_action *chosen)
{
	struct fw_nearest nearest = {.wanted = fw_request_text(request, "action")};

	if (json_object_get(request->json, "names") == NULL)
		return fw_fail(&request->error, "the request has no \"names\"");
	for (const struct action *action = actions; action < actions + FW_COUNT(actions);
	     action++) {
		if (of_nodes && !action->is_of_nodes)
			continue;
		*chosen = action->action;
		if (strcmp(action->name, nearest.wanted) == 0)
			return 0;
		fw_nearest_offer(&nearest, action->name);
	}
	return fw_nearest_fail(&nearest, "action", &request->error);
}

/* Why the action has yet to take effect at this end, or NULL. */
static const char *
hindrance(const struct fw_end_view *end, enum fw_action action)
{
	if (action == FW_ACTION_DRAIN)
		return end->is_emptied ? NULL : "it still has traffic, which may have no other way";
	if (action == FW_ACTION_DOWN)
		return end->state == FW_STATE_DOWN ? NULL : "it is still up";
	if (action == FW_ACTION_UP)
		return end->state != FW_STATE_DOWN ? NULL : end->cause;
	if (end->state == FW_STATE_DOWN || !(end->drained_here || end->drained_there))
		return NULL;
	return "it is still drained, with a node or by the process at its far end";
}

static int
check_links(const struct fw_view *view, const bool *links, enum fw_action action,
	    struct fw_error *error)
{
	const struct fw_pod *pod = view->manager->pod;

	for (uint32_t index = 0; index < 2 * pod->link_count; index++) {
		const struct fw_end_view *end =
			links[index / 2] ? fw_view_end(view, index / 2, index % 2) : NULL;
		const char *cause = end != NULL ? hindrance(end, action) : NULL;

		if (cause != NULL)
			return fw_fail(error, "link %s: %s", pod->links[index / 2].name, cause);
	}
	return 0;
}

int
fw_await_links(struct fw_request *request, const bool *links, enum fw_action action,
	       fw_time timeout)
{
	struct fw_patience patience = fw_patience_of(request->manager, timeout);
	int result;

	do {
		const struct fw_view *view = fw_view_open(request->manager, NULL);

		result = fw_view_check(view, &request->error);
		if (result == 0)
			result = check_links(view, links, action, &request->error);
		fw_view_close(request->manager);
	} while (result < 0 && fw_request_pause(request, LOOKING_INTERVAL) &&
		 fw_patience_lasts(&patience));
	return result;
}

/* A node is restored even though some of its links stay drained for reasons of their own. */
static void
leave_out_drained(const struct fw_manager *manager, bool *links)
{
	const struct fw_faults *faults = &manager->local->director.faults;

	for (uint32_t link = 0; link < manager->pod->link_count; link++) {
		const uint32_t *nodes = manager->pod->links[link].nodes;

		links[link] &= !faults->link_drained[link] && !faults->node_drained[nodes[0]] &&
			       !faults->node_drained[nodes[1]];
	}
}

static int
give_order(struct fw_manager *manager, void *argument, fw_time now, struct fw_error *error)
{
	const struct order *order = argument;
	const bool *chosen = order->nodes != NULL ? order->nodes : order->links;
	const uint32_t count =
		order->nodes != NULL ? manager->pod->node_count : manager->pod->link_count;

	for (uint32_t index = 0; index < count; index++) {
		struct fw_pod_fault fault = FW_NO_FAULT;

		fault.action = order->action;
		*(order->nodes != NULL ? &fault.node : &fault.link) = index;
		if (chosen[index] &&
		    fw_faults_apply(&manager->local->director, &fault, now, error) < 0)
			return -1;
	}
	if (order->nodes != NULL && order->action == FW_ACTION_RESTORE)
		leave_out_drained(manager, order->links);
	return 0;
}

static int
refuse_removed(struct fw_request *request, const bool *links)
{
	const struct fw_manager *manager = request->manager;

	for (uint32_t link = 0; link < manager->pod->link_count; link++) {
		if (links[link] && manager->removed[link])
			return fw_fail(&request->error,
				       "link %s is not in the pod file; put it back, and reload",
				       manager->pod->links[link].name);
	}
	return 0;
}

static json_t *
names_json(const struct fw_pod *pod, const bool *links)
{
	json_t *names = json_array();

	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (links[link])
			json_array_append_new(names, json_string(pod->links[link].name));
	}
	return names;
}

static json_t *
carry_out(struct fw_request *request, struct order *order)
{
	const fw_time timeout = fw_request_time(request, "timeout", DEFAULT_TIMEOUT);
	struct fw_manager *manager = request->manager;
	int result;

	pthread_mutex_lock(&manager->changing);
	result = order->nodes != NULL ? 0 : refuse_removed(request, order->links);
	request->was_valid = result == 0;
	if (result == 0)
		result = fw_manager_do(manager, give_order, order, &request->error);
	pthread_mutex_unlock(&manager->changing);
	if (result < 0)
		return NULL;
	if (timeout > 0 && fw_await_links(request, order->links, order->action, timeout) < 0) {
		fw_fail_within(&request->error, "the order stands, but is not done after %s",
			       fw_time_text(timeout).text);
		return NULL;
	}
	return json_pack("{ss so}", "action", fw_request_text(request, "action"), "links",
			 names_json(manager->pod, order->links));
}

json_t *
fw_command_link(struct fw_request *request)
{
	struct order order = {0};
	json_t *answer;

	if (read_action(request, false, &order.action) < 0 ||
	    (order.links = fw_request_links(request)) == NULL)
		return NULL;
	answer = carry_out(request, &order);
	free(order.links);
	return answer;
}

json_t *
fw_command_node(struct fw_request *request)
{
	const struct fw_pod *pod = request->manager->pod;
	struct order order = {0};
	json_t *answer;

	if (read_action(request, true, &order.action) < 0 ||
	    (order.nodes = fw_request_nodes(request)) == NULL)
		return NULL;
	order.links = fw_calloc(pod->link_count, sizeof(*order.links));
	for (uint32_t link = 0; link < pod->link_count; link++)
		order.links[link] = order.nodes[pod->links[link].nodes[0]] ||
				    order.nodes[pod->links[link].nodes[1]];
	answer = carry_out(request, &order);
	free(order.links);
	free(order.nodes);
	return answer;
}

static int
find_secure_vpod(const struct fw_pod *pod, const char *name, uint32_t *vpod, struct fw_error *error)
{
	struct fw_nearest nearest = {.wanted = name};

	for (*vpod = 0; *vpod < pod->vpod_count; ++*vpod) {
		if (strcmp(pod->vpods[*vpod].name, name) != 0)
			fw_nearest_offer(&nearest, pod->vpods[*vpod].name);
		else if (pod->vpods[*vpod].key_file == NULL)
			return fw_fail(error, "vpod %s has no \"key_file\"", name);
		else
			return 0;
	}
	return fw_nearest_fail(&nearest, "vpod", error);
}

/* Only here is a failure that of the request: its vpod, or its key file. */
static int
rekey(struct fw_manager *manager, void *argument, fw_time now, struct fw_error *error)
{
	struct fw_request *request = argument;
	struct fw_pod_fault fault = FW_NO_FAULT;

	fault.action = FW_ACTION_REKEY;
	request->was_valid = false;
	if (find_secure_vpod(manager->pod, fw_request_text(request, "vpod"), &fault.vpod, error) <
	    0)
		return -1;
	return fw_faults_apply(&manager->local->director, &fault, now, error);
}

json_t *
fw_command_rekey(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	int result;

	request->was_valid = true;
	pthread_mutex_lock(&manager->changing);
	result = fw_manager_do(manager, rekey, request, &request->error);
	pthread_mutex_unlock(&manager->changing);
	if (result < 0)
		return NULL;
	/* A context that answers has taken the orders before, and so its keys. */
	return fw_command_conclude(request, fw_view_open(manager, NULL),
				   json_pack("{ss}", "vpod", fw_request_text(request, "vpod")));
}
