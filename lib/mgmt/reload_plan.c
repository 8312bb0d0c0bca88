/* SPDX-License-Identifier: Apache-2.0 */
/* Compares the exports of a running pod and of its new file, on a management thread. */
#include "mgmt/reload_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/config.h"
#include "config/keys.h"
#include "pod/graph.h"
#include "pod/roster.h"

#define LONGEST_VALUE 60

struct comparison {
	struct fw_reload_plan *plan;
	const struct fw_running_pod *running;
	const struct fw_pod *old, *new;
	struct fw_error *error;
};

static void
note(const struct comparison *comparison, json_t *change)
{
	json_array_append_new(comparison->plan->changes, change);
}

static int
refuse_value(const char *place, const char *key, const json_t *old, const json_t *new,
	     struct fw_error *error)
{
	const size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII;
	char *before = json_dumps(json_object_get(old, key), flags);
	char *after = json_dumps(json_object_get(new, key), flags);

	if (before != NULL && after != NULL &&
	    FW_MAX(strlen(before), strlen(after)) <= LONGEST_VALUE)
		fw_fail(error, "%s\"%s\" changes from %s to %s", place, key, before, after);
	else
		fw_fail(error, "%s\"%s\" changes", place, key);
	if (strcmp(key, "lifetime") == 0)
		fw_error_append(error, " (unless the file sets it, it follows timeouts and rates)");
	free(before);
	free(after);
	return -1;
}

static bool
differs(const json_t *old, const json_t *new, const char *key)
{
	old = json_object_get(old, key);
	new = json_object_get(new, key);
	return old != new && !json_equal(old, new);
}

/* Notes or refuses each difference, as the table of keys says. */
static int
compare_objects(const struct comparison *comparison, const char *place, uint64_t kinds,
		const json_t *old, const json_t *new)
{
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kinds, key)) != NULL;) {
		if (key->reload == FW_RELOAD_EXAMINED || !differs(old, new, key->name))
			continue;
		if (key->reload == FW_RELOAD_NEVER)
			return refuse_value(place, key->name, old, new, comparison->error);
		note(comparison,
		     json_sprintf("%s%s%s", place,
				  json_is_false(json_object_get(new, key->name)) ? "not " : "",
				  key->name));
	}
	return 0;
}

static int
compare_lists(const struct comparison *comparison, const char *key, uint64_t kinds)
{
	const json_t *old = json_object_get(comparison->running->exported, key);
	const json_t *new = json_object_get(comparison->plan->exported, key);

	if (json_array_size(old) != json_array_size(new))
		return fw_fail(comparison->error, "the number of %s changes from %zu to %zu", key,
			       json_array_size(old), json_array_size(new));
	for (size_t index = 0; index < json_array_size(old); index++) {
		const json_t *item = json_array_get(old, index);
		const char *name = json_string_value(json_object_get(item, "name"));
		char place[2 * FW_MAX_NAME];

		if (name != NULL)
			snprintf(place, sizeof(place), "%s: %s: ", key, name);
		else
			snprintf(place, sizeof(place), "%s.%zu: ", key, index);
		if (compare_objects(comparison, place, kinds, item, json_array_get(new, index)) < 0)
			return -1;
	}
	return 0;
}

static int
compare_pipelines(const struct comparison *comparison)
{
	const json_t *before = json_object_get(comparison->running->exported, "switches");
	const json_t *after = json_object_get(comparison->plan->exported, "switches");

	for (size_t index = 0; index < json_array_size(before); index++) {
		const uint32_t node = comparison->old->accelerator_count + index;
		const struct fw_pod_node *old = &comparison->old->nodes[node];
		const struct fw_engine_limits *engine =
			&comparison->new->nodes[node].pipeline->engine;

		if (engine->groups != old->pipeline->engine.groups ||
		    engine->memory != old->pipeline->engine.memory)
			return fw_fail(comparison->error,
				       "switches: %s: the collectives stage changes", old->name);
		if (differs(json_array_get(before, index), json_array_get(after, index),
			    "pipeline"))
			note(comparison, json_sprintf("switch %s: pipeline", old->name));
	}
	return 0;
}

/* Between engines, an encrypted vpod goes by its lowest ID. */
static bool
names_its_vpod(const struct fw_pod *pod, uint16_t id)
{
	for (uint16_t lower = 0; lower < id; lower++) {
		if (pod->vpod_of_id[lower] == pod->vpod_of_id[id])
			return false;
	}
	return true;
}

static int
compare_vpods(const struct comparison *comparison)
{
	if (!differs(comparison->running->exported, comparison->plan->exported, "vpods"))
		return 0;
	for (uint32_t index = 0; index < comparison->old->accelerator_count; index++) {
		const struct fw_pod_node *node = &comparison->old->nodes[index];
		const bool was_secure = fw_pod_secure_vpod(comparison->old, node->id) != NULL;

		if (was_secure != (fw_pod_secure_vpod(comparison->new, node->id) != NULL))
			return fw_fail(comparison->error, "vpods: %s %s being encrypted",
				       node->name, was_secure ? "stops" : "starts");
		if (was_secure && names_its_vpod(comparison->old, node->id) !=
					  names_its_vpod(comparison->new, node->id))
			return fw_fail(
				comparison->error,
				"vpods: the lowest ID of an encrypted vpod changes, from or to %s's",
				node->name);
		comparison->plan->changes_keys |= was_secure;
		if (fw_roster_moves(comparison->old, comparison->new, node->id))
			fw_id_set_add(&comparison->plan->moved, node->id);
	}
	note(comparison, json_string(comparison->plan->changes_keys ? "vpods and keys" : "vpods"));
	return 0;
}

static bool
joins_the_same(const struct fw_pod_link *link, const struct fw_pod_link *other)
{
	return link->nodes[0] == other->nodes[0] && link->nodes[1] == other->nodes[1];
}

/* Parallel links lie side by side, and go by their places: a lone one has no number in its name. */
static uint32_t
find_running_link(const struct comparison *comparison, const struct fw_pod_link *link)
{
	const struct fw_pod *old = comparison->old;
	const struct fw_index_list *links = &old->nodes[link->nodes[0]].links;
	uint32_t place = 0;

	while (link - place > comparison->new->links && joins_the_same(link - place - 1, link))
		place++;
	for (uint32_t port = 0; port < links->count; port++) {
		if (joins_the_same(&old->links[links->items[port]], link) && place-- == 0)
			return links->items[port];
	}
	return FW_NONE;
}

static int
compare_link(const struct comparison *comparison, uint32_t index)
{
	const struct fw_pod_link *old = &comparison->old->links[index];
	const struct fw_pod_link *new =
		&comparison->new->links[comparison->plan->counterparts[index]];
	const fw_time longest = comparison->running->longest_timeout;
	json_t *before = fw_config_link_to_json(comparison->old, old, 1);
	json_t *after = fw_config_link_to_json(comparison->new, new, 1);
	char place[4 * FW_MAX_NAME];
	int result;

	snprintf(place, sizeof(place), "link %s: ", old->name);
	if (comparison->running->removed[index])
		note(comparison, json_sprintf("%sput back", place));
	result = compare_objects(comparison, place, FW_IN_LINK, before, after);
	json_decref(before);
	json_decref(after);
	if (result < 0)
		return -1;
	if (old->channel != new->channel && strcmp(old->name, new->name) == 0)
		return fw_fail(comparison->error, "%s\"channel\" changes", place);
	if (new->secure && !old->secure)
		return fw_fail(comparison->error, "%sit would carry encrypted traffic", place);
	if (new->timeout > longest)
		return fw_fail(comparison->error,
			       "%s\"timeout\" rises above %s, the longest at the start", place,
			       fw_time_text(longest).text);
	return 0;
}

static int
compare_links(const struct comparison *comparison)
{
	uint32_t *counterparts = comparison->plan->counterparts;

	memset(counterparts, 0xff, comparison->old->link_count * sizeof(*counterparts));
	for (uint32_t index = 0; index < comparison->new->link_count; index++) {
		const struct fw_pod_link *link = &comparison->new->links[index];
		const uint32_t running = find_running_link(comparison, link);

		if (running == FW_NONE)
			return fw_fail(comparison->error, "link %s was not in the pod at the start",
				       link->name);
		counterparts[running] = index;
	}
	for (uint32_t index = 0; index < comparison->old->link_count; index++) {
		if (counterparts[index] != FW_NONE) {
			if (compare_link(comparison, index) < 0)
				return -1;
		} else if (!comparison->running->removed[index]) {
			note(comparison,
			     json_sprintf("link %s: removed", comparison->old->links[index].name));
		}
	}
	return 0;
}

/* The running routes stay, less the links that are gone. The file's own may go other ways. */
static int
check_routes(const struct comparison *comparison)
{
	const struct fw_pod *pod = comparison->old;
	bool *dead = fw_calloc(pod->link_count, sizeof(*dead));
	struct fw_bfs bfs = {.pod = pod, .dead = dead, .by_routes = true};
	int result = 0;

	for (uint32_t link = 0; link < pod->link_count; link++)
		dead[link] = comparison->plan->counterparts[link] == FW_NONE;
	for (uint32_t to = 0; to < pod->accelerator_count && result == 0; to++) {
		fw_bfs_run(&bfs, to, 1);
		for (uint32_t from = 0; from < pod->accelerator_count && result == 0; from++) {
			if (bfs.distance[from] == FW_NONE)
				result = fw_fail(comparison->error,
						 "links: %s would take a new route to %s",
						 pod->nodes[from].name, pod->nodes[to].name);
		}
	}
	free(dead);
	return result;
}

int
fw_reload_plan_make(struct fw_reload_plan *plan, const struct fw_running_pod *running,
		    const struct fw_pod *fresh, struct fw_error *error)
{
	const struct comparison comparison = {plan, running, running->pod, fresh, error};

	*plan = (struct fw_reload_plan){
		.exported = fw_config_to_json(fresh),
		.changes = json_array(),
		.counterparts = fw_calloc(running->pod->link_count, sizeof(*plan->counterparts)),
	};
	/* Causes before their effects: the defaults of workloads follow from all the rest. */
	if (compare_lists(&comparison, "accelerators", FW_IN_ACCELERATOR) ||
	    compare_lists(&comparison, "switches", FW_IN_SWITCH) ||
	    compare_pipelines(&comparison) || compare_vpods(&comparison) ||
	    compare_links(&comparison) ||
	    (fresh->link_count < running->pod->link_count && check_routes(&comparison)) ||
	    compare_objects(&comparison, "", FW_IN_POD, running->exported, plan->exported) ||
	    compare_lists(&comparison, "workloads", FW_IN_WORKLOADS) ||
	    compare_lists(&comparison, "faults", FW_IN_FAULTS)) {
		fw_error_append(error, ", which needs a restart");
		return -1;
	}
	return 0;
}

void
fw_reload_plan_free(struct fw_reload_plan *plan)
{
	json_decref(plan->exported);
	json_decref(plan->changes);
	free(plan->counterparts);
}
