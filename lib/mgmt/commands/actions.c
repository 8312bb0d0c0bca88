/* SPDX-License-Identifier: Apache-2.0 */
/* The commands `link`, `node` and `rekey`, which call the administration API from a management
 * thread. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/nearest.h"
#include "base/units.h"
#include "mgmt/commands/commands.h"
#include "runtime/admin.h"

#define DEFAULT_TIMEOUT (10 * FW_SECOND)
#define POLLING_INTERVAL (5 * FW_MS)

struct change {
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
obstacle(const struct fw_end_snapshot *end, enum fw_action action)
{
	if (action == FW_ACTION_DRAIN)
		return end->is_empty ? NULL : "it still has traffic, which may have no other way";
	if (action == FW_ACTION_DOWN)
		return end->state == FW_STATE_DOWN ? NULL : "it is still up";
	if (action == FW_ACTION_UP)
		return end->state != FW_STATE_DOWN ? NULL : end->cause;
	if (end->state == FW_STATE_DOWN || !end->is_drained)
		return NULL;
	return "it is still drained, with a node or by the process at its far end";
}

static int
check_links(const struct fw_view *view, const bool *links, enum fw_action action,
	    struct fw_error *error)
{
	const struct fw_pod *pod = view->manager->pod;

	for (uint32_t index = 0; index < 2 * pod->link_count; index++) {
		const struct fw_end_snapshot *end =
			links[index / 2] ? view->links[index / 2].ends[index % 2].end : NULL;
		const char *cause = end != NULL ? obstacle(end, action) : NULL;

		if (cause != NULL)
			return fw_fail(error, "link %s: %s", pod->links[index / 2].name, cause);
	}
	return 0;
}

int
fw_await_links(struct fw_request *request, const bool *links, enum fw_action action,
	       fw_time timeout)
{
	struct fw_backoff backoff = fw_backoff_start(request->manager, timeout);
	int result;

	do {
		const struct fw_view *view = fw_view_open(request->manager, NULL);

		result = fw_view_check(view, &request->error);
		if (result == 0)
			result = check_links(view, links, action, &request->error);
		fw_view_close(request->manager);
	} while (result < 0 && fw_request_pause(request, POLLING_INTERVAL) &&
		 fw_backoff_sleep(&backoff));
	return result;
}

static void
apply(struct fw_runtime *runtime, const struct change *change)
{
	const bool drain = change->action == FW_ACTION_DRAIN;

	for (uint32_t node = 0; change->nodes != NULL && node < runtime->pod->node_count; node++) {
		if (change->nodes[node])
			fw_admin_drain_node(runtime, node, drain);
	}
	for (uint32_t link = 0; link < runtime->pod->link_count; link++) {
		if (!change->links[link])
			continue;
		/* A node is restored even if a link of it stays drained for another reason. */
		if (change->nodes != NULL)
			change->links[link] = drain || !fw_admin_is_drained(runtime, link);
		else if (change->action == FW_ACTION_UP)
			fw_admin_set_cable(runtime, link, FW_CABLE_CONNECTED);
		else if (change->action == FW_ACTION_DOWN)
			fw_admin_set_cable(runtime, link, FW_CABLE_UNPLUGGED);
		else
			fw_admin_drain_link(runtime, link, drain);
	}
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
carry_out(struct fw_request *request, struct change *change)
{
	const fw_time timeout = fw_request_time(request, "timeout", DEFAULT_TIMEOUT);
	struct fw_manager *manager = request->manager;
	json_t *names;
	int result;

	pthread_mutex_lock(&manager->changing);
	result = change->nodes != NULL ? 0 : refuse_removed(request, change->links);
	request->was_valid = result == 0;
	if (result == 0 && (result = fw_manager_enter(manager, false, &request->error)) == 0) {
		apply(manager->runtime, change);
		fw_manager_leave(manager);
	}
	pthread_mutex_unlock(&manager->changing);
	if (result < 0)
		return NULL;
	if (timeout > 0 && fw_await_links(request, change->links, change->action, timeout) < 0) {
		fw_fail_within(&request->error, "the change stands, but is not done after %s",
			       fw_time_text(timeout).text);
		return NULL;
	}
	names = json_array();
	for (uint32_t link = 0; link < manager->pod->link_count; link++) {
		if (change->links[link])
			json_array_append_new(names, json_string(manager->pod->links[link].name));
	}
	return json_pack("{ss so}", "action", fw_request_text(request, "action"), "links", names);
}

json_t *
fw_command_link(struct fw_request *request)
{
	struct change change = {0};
	json_t *answer;

	if (read_action(request, false, &change.action) < 0 ||
	    (change.links = fw_request_select(request, FW_BY_LINK)) == NULL)
		return NULL;
	answer = carry_out(request, &change);
	free(change.links);
	return answer;
}

json_t *
fw_command_node(struct fw_request *request)
{
	const struct fw_pod *pod = request->manager->pod;
	struct change change = {0};
	json_t *answer;

	if (read_action(request, true, &change.action) < 0 ||
	    (change.nodes = fw_request_select(request, FW_BY_NODE)) == NULL)
		return NULL;
	change.links = fw_calloc(pod->link_count, sizeof(*change.links));
	for (uint32_t link = 0; link < pod->link_count; link++)
		change.links[link] = change.nodes[pod->links[link].nodes[0]] ||
				     change.nodes[pod->links[link].nodes[1]];
	answer = carry_out(request, &change);
	free(change.links);
	free(change.nodes);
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

json_t *
fw_command_rekey(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	struct fw_error *error = &request->error;
	struct fw_rekey rekey = {0};
	int result;

	pthread_mutex_lock(&manager->changing);
	result = fw_manager_enter(manager, false, error);
	/* Any later failure is that of the request: its vpod, or its key file. */
	request->was_valid = result < 0;
	if (result == 0) {
		result = find_secure_vpod(manager->pod, fw_request_text(request, "vpod"),
					  &rekey.vpod, error);
		if (result == 0)
			result = fw_admin_rekey(manager->runtime, &rekey, error);
		fw_manager_leave(manager);
	}
	pthread_mutex_unlock(&manager->changing);
	if (result < 0)
		return NULL;
	/* A context that answers has run the calls before, and so has its keys. */
	return fw_command_conclude(request, fw_view_open(manager, NULL),
				   json_pack("{ss}", "vpod", fw_request_text(request, "vpod")));
}
