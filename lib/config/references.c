/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the nodes, links and vpods that a pod file or a command names, on the caller's thread. */
#include <stdlib.h>

#include "config/loader.h"

#define MAX_REFERENCES 4000000 /* keeps a file of nothing but ranges quick to load */

uint32_t
fw_find_name(struct fw_named_array array, const char *name)
{
	for (uint32_t i = 0; i < array.count; i++)
		if (strcmp(array.first + i * array.stride, name) == 0)
			return i;
	return FW_NONE;
}

int
fw_fail_unknown(struct fw_named_array array, const char *noun, const char *name,
		struct fw_error *error)
{
	struct fw_nearest nearest = {.wanted = name};

	for (uint32_t i = 0; i < array.count; i++)
		fw_nearest_offer(&nearest, array.first + i * array.stride);
	return fw_nearest_fail(&nearest, noun, error);
}

int
fw_fail_unknown_link(const struct fw_pod *pod, const char *name, struct fw_error *error)
{
	struct fw_nearest nearest = {.wanted = name};

	for (uint32_t i = 0; i < pod->link_count; i++)
		fw_nearest_offer(&nearest, pod->links[i].name);
	return fw_nearest_fail(&nearest, "link", error);
}

uint32_t
fw_read_reference(struct fw_field field, struct fw_named_array array, const char *noun)
{
	const char *name;
	uint32_t index;

	if (field.json == NULL)
		return FW_NONE;
	name = fw_read_name(field);
	if (array.count == 0)
		fw_refuse(field, "the pod has no \"%ss\"", noun);
	index = fw_find_name(array, name);
	if (index != FW_NONE)
		return index;
	fw_fail_unknown(array, noun, name, field.document->error);
	fw_blame(field);
}

static uint32_t
resolve(struct fw_field field, const char *name, enum fw_node_rule rule)
{
	const struct fw_pod *pod = field.document->pod;
	const uint32_t count = rule == FW_ANY_NODES ? pod->node_count : pod->accelerator_count;
	const json_t *node = json_object_get(field.document->node_indexes, name);
	struct fw_error *error = field.document->error;
	uint64_t id;

	if (node != NULL && json_integer_value(node) < count)
		return json_integer_value(node);
	if (node != NULL)
		fw_refuse(field, "%s is a switch, not an accelerator", name);
	if (rule != FW_ACCELERATORS_OR_IDS || fw_parse_count(name, &id, error) < 0) {
		fw_fail_unknown(FW_NAMED(pod->nodes, count),
				count < pod->node_count ? "accelerator" : "node", name, error);
		fw_blame(field);
	}
	if (id >= FW_MAX_ACCELERATORS || pod->node_of_id[id] == FW_NONE)
		fw_refuse(field, "no accelerator has ID %s", name);
	return pod->node_of_id[id];
}

struct fw_index_list
fw_read_nodes(struct fw_field field, enum fw_node_rule rule)
{
	const struct fw_names *names = fw_read_names(field, FW_MAX_NODES);
	uint32_t *nodes = fw_pod_keep(field.document->pod, fw_calloc(names->count, sizeof(*nodes)));
	bool seen[FW_MAX_NODES] = {false};

	field.document->references += names->count;
	if (field.document->references > MAX_REFERENCES)
		fw_refuse(field, "the file's ranges are past the limit of %d names in all",
			  MAX_REFERENCES);
	for (uint32_t i = 0; i < names->count; i++) {
		nodes[i] = resolve(field, names->items[i], rule);
		if (seen[nodes[i]] && rule != FW_ACCELERATORS_OR_IDS)
			fw_refuse(field, "%s is named twice", names->items[i]);
		seen[nodes[i]] = true;
	}
	return (struct fw_index_list){nodes, names->count};
}

typedef int chooser(const struct fw_pod *pod, const char *name, bool *chosen,
		    struct fw_error *error);

static int
choose_node(const struct fw_pod *pod, const char *name, bool *chosen, struct fw_error *error)
{
	uint32_t node = fw_pod_find_node(pod, name);

	if (node == FW_NONE)
		return fw_fail_unknown(FW_NAMED(pod->nodes, pod->node_count), "node", name, error);
	if (pod->nodes[node].kind == FW_NODE_EXTERNAL)
		return fw_fail(error, "%s is external: another program runs it", name);
	chosen[node] = true;
	return 0;
}

/* FROM:TO or FROM:TO:N. */
static bool
choose_links_called(const struct fw_pod *pod, const char *name, bool *chosen)
{
	size_t length = strlen(name);
	bool found = false;

	for (uint32_t i = 0; i < pod->link_count; i++) {
		const char *candidate = pod->links[i].name;

		if (strncmp(candidate, name, length) == 0 &&
		    (candidate[length] == '\0' || candidate[length] == ':'))
			found = chosen[i] = true;
	}
	return found;
}

static int
choose_link(const struct fw_pod *pod, const char *name, bool *chosen, struct fw_error *error)
{
	const char *colon = strchr(name, ':');

	if (colon != NULL) {
		const char *rest = strchrnul(colon + 1, ':');
		char *reversed = fw_format("%.*s:%.*s%s", (int)(rest - colon - 1), colon + 1,
					   (int)(colon - name), name, rest);
		bool found = choose_links_called(pod, name, chosen) ||
			     choose_links_called(pod, reversed, chosen);

		free(reversed);
		if (found)
			return 0;
	}
	return fw_fail_unknown_link(pod, name, error);
}

static int
choose_all(const struct fw_pod *pod, const char *list, chooser *choose, bool *chosen,
	   struct fw_error *error)
{
	struct fw_names names = {0};
	int status = fw_names_expand(&names, list, FW_MAX_LINKS, error);

	for (uint32_t i = 0; i < names.count && status == 0; i++)
		status = choose(pod, names.items[i], chosen, error);
	free(names.items);
	return status;
}

int
fw_config_select_nodes(const struct fw_pod *pod, const char *names, bool *chosen,
		       struct fw_error *error)
{
	return choose_all(pod, names, choose_node, chosen, error);
}

int
fw_config_select_links(const struct fw_pod *pod, const char *names, bool *chosen,
		       struct fw_error *error)
{
	return choose_all(pod, names, choose_link, chosen, error);
}
