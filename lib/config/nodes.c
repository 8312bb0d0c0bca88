/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the accelerators and switches of a pod file, on the caller's thread. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

#define MAX_OF_A_KIND FW_MAX_ACCELERATORS
#define MAX_TOTAL_MEMORY (64 * FW_MAX_MEMORY)
#define MAX_CPU_LIST 4096

_Static_assert(FW_MAX_SWITCHES == MAX_OF_A_KIND, "one limit serves both kinds of node");

static int
add_node(struct fw_pod *pod, struct fw_field field, const char *name,
	 const struct fw_pod_node *model)
{
	const uint32_t position = pod->node_count - pod->accelerator_count;
	json_t *indexes = field.document->node_indexes;
	struct fw_pod_node *node;

	if (fw_name_check(name, field.document->error) < 0)
		return fw_blame(field);
	if (json_object_get(indexes, name) != NULL)
		return fw_refuse(field, "the name %s is already taken", name);
	if (position == MAX_OF_A_KIND)
		return fw_refuse(field, "%s is past the limit of %d %s", name, MAX_OF_A_KIND,
				 model->kind == FW_NODE_SWITCH ? "switches" : "accelerators");
	json_object_set_new(indexes, name, json_integer(pod->node_count));
	pod->nodes = fw_grow(pod->nodes, pod->node_count, sizeof(*pod->nodes));
	node = &pod->nodes[pod->node_count++];
	*node = *model;
	memcpy(node->name, name, strlen(name) + 1);
	node->id = position;
	node->load = model->load != NULL ? fw_format("%s", model->load) : NULL;
	return 0;
}

static bool
has_ranges(struct fw_field field)
{
	return json_is_string(field.json) && strpbrk(json_string_value(field.json), ",-") != NULL;
}

/* A number, or text such as "2-5,8", which is the inside of a host list's brackets. */
static int
read_cpu_item(struct fw_field field, struct fw_index_list *cpus)
{
	struct fw_error *error = field.document->error;
	struct fw_names names = {0};
	uint64_t cpu = 0;
	char *list;
	int status;

	if (!has_ranges(field)) {
		status = fw_read_count(field, 0, FW_MAX_CPU, &cpu);
		fw_index_list_add(cpus, cpu);
		return status;
	}
	list = fw_format("[%s]", json_string_value(field.json));
	status = fw_names_expand(&names, list, MAX_CPU_LIST - cpus->count, error);
	for (uint32_t i = 0; i < names.count && status == 0; i++) {
		status = fw_parse_count(names.items[i], &cpu, error);
		if (cpu > FW_MAX_CPU)
			status = fw_fail(error, "CPU %s is past the limit of %d", names.items[i],
					 FW_MAX_CPU);
		fw_index_list_add(cpus, cpu);
	}
	free(names.items);
	free(list);
	return status < 0 ? fw_blame(field) : 0;
}

static int
read_cpus(struct fw_field field, struct fw_index_list *cpus)
{
	int status = fw_expect_items(field, MAX_CPU_LIST);

	for (size_t i = 0; i < fw_item_count(field) && status == 0; i++) {
		if (cpus->count == MAX_CPU_LIST)
			return fw_refuse(field, "more CPUs than the limit of %d", MAX_CPU_LIST);
		status = read_cpu_item(fw_item(field, i), cpus);
	}
	return status;
}

/* For the nodes from `first` on. */
static int
load_cores(struct fw_pod *pod, struct fw_field field, uint32_t first)
{
	struct fw_index_list cpus = {0};
	uint64_t cores = pod->nodes[first].cores, dealt = 0;
	int status;

	if (json_is_array(field.json) || has_ranges(field)) {
		status = read_cpus(field, &cpus);
		cores = FW_MAX(cpus.count / FW_MAX(pod->node_count - first, 1), 1);
	} else {
		status = fw_read_count(field, 1, FW_MAX_CORES, &cores);
	}
	if (pod->nodes[first].kind != FW_NODE_SWITCH)
		cores = 1;
	if (status == 0 && cores > FW_MAX_CORES)
		status = fw_refuse(field, "%u CPUs for one switch are past the limit of %d",
				   (unsigned int)cores, FW_MAX_CORES);
	for (uint32_t i = first; i < pod->node_count && status == 0; i++) {
		pod->nodes[i].cores = cores;
		for (uint32_t core = 0; core < cores && cpus.count > 0; core++)
			fw_index_list_add(&pod->nodes[i].cpus, cpus.items[dealt++ % cpus.count]);
	}
	free(cpus.items);
	return status;
}

/* Adds a node like `model` for each name of the entry. */
static int
add_nodes(struct fw_pod *pod, struct fw_field entry, const struct fw_pod_node *model)
{
	const struct fw_field field = fw_member(entry, "name");
	const uint32_t first = pod->node_count;
	struct fw_names names = {0};
	int status = fw_read_names(field, MAX_OF_A_KIND, &names);

	for (uint32_t i = 0; i < names.count && status == 0; i++)
		status = add_node(pod, field, names.items[i], model);
	free(names.items);
	return status < 0 ? -1 : load_cores(pod, fw_member(entry, "cores"), first);
}

static int
assign_ids(struct fw_pod *pod, struct fw_field field, uint32_t first, uint32_t id)
{
	for (uint32_t i = first; i < pod->node_count; i++, id++) {
		struct fw_pod_node *node = &pod->nodes[i];

		if (id == FW_MAX_ACCELERATORS)
			return fw_refuse(field, "%s would have ID %u, and the last is %u",
					 node->name, id, id - 1);
		if (pod->node_of_id[id] != FW_NONE)
			return fw_refuse(field, "%s and %s both have ID %u",
					 pod->nodes[pod->node_of_id[id]].name, node->name, id);
		node->id = id;
		pod->node_of_id[id] = i;
	}
	return 0;
}

static int
load_accelerator(struct fw_pod *pod, struct fw_field entry, struct fw_pod_node *model)
{
	const uint32_t first = pod->node_count;

	model->id = first;
	if (fw_read_object(entry, FW_IN_ACCELERATOR, model) < 0)
		return -1;
	model->host = model->kind == FW_KIND_HOST;
	if (model->host)
		model->kind = FW_NODE_ACCELERATOR;
	if (model->load != NULL && model->kind == FW_NODE_EXTERNAL)
		return fw_refuse(fw_member(entry, "load"),
				 "an external accelerator's memory cannot be loaded from here");
	if (add_nodes(pod, entry, model) < 0)
		return -1;
	return assign_ids(pod, fw_member(entry, "id"), first, model->id);
}

int
fw_load_accelerators(struct fw_pod *pod, struct fw_field list)
{
	uint64_t memory = 0;

	for (size_t i = 0; i < fw_item_count(list); i++) {
		const uint32_t first = pod->node_count;
		struct fw_pod_node model = {0};
		const int status = load_accelerator(pod, fw_item(list, i), &model);

		free(model.load);
		if (status < 0)
			return -1;
		memory += model.memory * (pod->node_count - first);
		if (memory > MAX_TOTAL_MEMORY)
			return fw_refuse(fw_member(fw_item(list, i), "memory"),
					 "the pod's memory in all is past the limit of %s",
					 fw_size_text(MAX_TOTAL_MEMORY).text);
	}
	pod->accelerator_count = pod->node_count;
	return 0;
}

int
fw_load_switches(struct fw_pod *pod, struct fw_field list)
{
	for (size_t i = 0; i < fw_item_count(list); i++) {
		const struct fw_field entry = fw_item(list, i);
		struct fw_pod_node model = {.kind = FW_NODE_SWITCH};
		const uint32_t first = pod->node_count;

		if (fw_read_object(entry, FW_IN_SWITCH, &model) || add_nodes(pod, entry, &model) ||
		    fw_load_pipeline(pod, fw_member(entry, "pipeline")))
			return -1;
		for (uint32_t node = first; node < pod->node_count; node++)
			pod->nodes[node].pipeline = pod->pipelines[pod->pipeline_count - 1];
	}
	return 0;
}
