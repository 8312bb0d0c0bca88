/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the nodes, vpods and other things that a pod file names, on the caller's thread. */
#include <stdlib.h>

#include "base/units.h"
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

int
fw_read_reference(struct fw_field field, struct fw_named_array array, const char *noun,
		  uint32_t *index)
{
	char name[FW_MAX_NAME + 1];

	*index = FW_NONE;
	if (field.json == NULL)
		return 0;
	if (fw_read_name(field, name) < 0)
		return -1;
	if (array.count == 0)
		return fw_refuse(field, "the pod has no \"%ss\"", noun);
	*index = fw_find_name(array, name);
	if (*index != FW_NONE)
		return 0;
	fw_fail_unknown(array, noun, name, field.document->error);
	return fw_blame(field);
}

/* FW_NONE after an error. */
static uint32_t
resolve(const struct fw_document *document, const char *name, enum fw_node_rule rule)
{
	const struct fw_pod *pod = document->pod;
	const uint32_t count = rule == FW_ANY_NODES ? pod->node_count : pod->accelerator_count;
	const json_t *node = json_object_get(document->node_indexes, name);
	struct fw_error *error = document->error;
	uint64_t id;

	if (node != NULL && json_integer_value(node) < count)
		return json_integer_value(node);
	if (node != NULL)
		fw_fail(error, "%s is a switch, not an accelerator", name);
	else if (rule != FW_ACCELERATORS_OR_IDS || fw_parse_count(name, &id, error) < 0)
		fw_fail_unknown(FW_NAMED(pod->nodes, count),
				count < pod->node_count ? "accelerator" : "node", name, error);
	else if (id < FW_MAX_ACCELERATORS && pod->node_of_id[id] != FW_NONE)
		return pod->node_of_id[id];
	else
		fw_fail(error, "no accelerator has ID %s", name);
	return FW_NONE;
}

int
fw_read_nodes(struct fw_field field, enum fw_node_rule rule, struct fw_index_list *nodes)
{
	bool seen[FW_MAX_NODES] = {false};
	struct fw_names names = {0};
	int status = fw_read_names(field, FW_MAX_NODES, &names);

	field.document->references += names.count;
	if (status == 0 && field.document->references > MAX_REFERENCES)
		status = fw_refuse(field, "the file's ranges are past the limit of %d names in all",
				   MAX_REFERENCES);
	for (uint32_t i = 0; i < names.count && status == 0; i++) {
		uint32_t node = resolve(field.document, names.items[i], rule);

		if (node == FW_NONE) {
			status = fw_blame(field);
		} else if (!seen[node]) {
			seen[node] = true;
			fw_index_list_add(nodes, node);
		} else if (rule != FW_ACCELERATORS_OR_IDS) {
			status = fw_refuse(field, "%s is named twice", names.items[i]);
		}
	}
	free(names.items);
	return status;
}
