/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the accelerators and switches of a pod file, on the caller's thread. */
#include "config/loader.h"

#define MAX_OF_A_KIND FW_MAX_ACCELERATORS
#define MAX_TOTAL_MEMORY (64 * FW_MAX_MEMORY)
#define MAX_CPU_LIST 4096

_Static_assert(FW_MAX_SWITCHES == MAX_OF_A_KIND, "one limit serves both kinds of node");

static void
add_node(struct fw_pod *pod, struct fw_field field, const char *name,
	 const struct fw_pod_node *model)
{
	const uint32_t position = pod->node_count - pod->accelerator_count;
	json_t *indexes = field.document->node_indexes;
	struct fw_pod_node *node;

	fw_blame_if_failed(field, fw_name_check(name, field.document->error));
	if (json_object_get(indexes, name) != NULL)
		fw_refuse(field, "the name %s is already taken", name);
	if (position == MAX_OF_A_KIND)
		fw_refuse(field, "%s is past the limit of %d %s", name, MAX_OF_A_KIND,
			  model->kind == FW_NODE_SWITCH ? "switches" : "accelerators");
	json_object_set_new(indexes, name, json_integer(pod->node_count));
	pod->nodes = fw_grow(pod->nodes, pod->node_count, sizeof(*pod->nodes));
	node = &pod->nodes[pod->node_count++];
	*node = *model;
	memcpy(node->name, name, strlen(name) + 1);
	node->id = position;
}

static bool
has_ranges(struct fw_field field)
{
	return json_is_string(field.json) && strpbrk(json_string_value(field.json), ",-") != NULL;
}

/* A number, or text such as "2-5,8", which is the inside of a host list's brackets. */
static void
read_cpu_item(struct fw_field field, struct fw_index_list *cpus)
{
	const struct fw_names *names;
	uint64_t cpu;

	if (!has_ranges(field)) {
		cpus->items[cpus->count++] = fw_read_count(field, 0, FW_MAX_CPU, 0);
		return;
	}
	field = fw_substitute(field, json_sprintf("[%s]", json_string_value(field.json)));
	names = fw_read_names(field, MAX_CPU_LIST - cpus->count);
	for (uint32_t i = 0; i < names->count; i++) {
		fw_blame_if_failed(field,
				   fw_parse_count(names->items[i], &cpu, field.document->error));
		if (cpu > FW_MAX_CPU)
			fw_refuse(field, "CPU %s is past the limit of %d", names->items[i],
				  FW_MAX_CPU);
		cpus->items[cpus->count++] = cpu;
	}
}

static void
read_cpus(struct fw_field field, struct fw_index_list *cpus)
{
	fw_expect_items(field, MAX_CPU_LIST);
	for (size_t i = 0; i < fw_item_count(field); i++) {
		if (cpus->count == MAX_CPU_LIST)
			fw_refuse(field, "more CPUs than the limit of %d", MAX_CPU_LIST);
		read_cpu_item(fw_item(field, i), cpus);
	}
}

/* For the nodes from `first` on. */
static void
load_cores(struct fw_pod *pod, struct fw_field field, uint32_t first)
{
	struct fw_index_list cpus = {.items = (uint32_t[MAX_CPU_LIST]){0}};
	uint32_t cores, dealt = 0;

	if (json_is_array(field.json) || has_ranges(field)) {
		read_cpus(field, &cpus);
		cores = FW_MAX(cpus.count / FW_MAX(pod->node_count - first, 1), 1);
	} else {
		cores = fw_read_count(field, 1, FW_MAX_CORES, pod->nodes[first].cores);
	}
	if (pod->nodes[first].kind != FW_NODE_SWITCH)
		cores = 1;
	if (cores > FW_MAX_CORES)
		fw_refuse(field, "%u CPUs for one switch are past the limit of %d", cores,
			  FW_MAX_CORES);
	for (uint32_t i = first; i < pod->node_count; i++) {
		pod->nodes[i].cores = cores;
		for (uint32_t core = 0; core < cores && cpus.count > 0; core++)
			fw_index_list_add(&pod->nodes[i].cpus, cpus.items[dealt++ % cpus.count]);
		fw_pod_keep(pod, pod->nodes[i].cpus.items);
	}
}

/* Adds a node like `model` for each name of the entry. */
static void
add_nodes(struct fw_pod *pod, struct fw_field entry, const struct fw_pod_node *model)
{
	const struct fw_field field = fw_member(entry, "name");
	const struct fw_names *names = fw_read_names(field, MAX_OF_A_KIND);
	const uint32_t first = pod->node_count;

	for (uint32_t i = 0; i < names->count; i++)
		add_node(pod, field, names->items[i], model);
	load_cores(pod, fw_member(entry, "cores"), first);
}

static void
assign_ids(struct fw_pod *pod, struct fw_field field, uint32_t first, uint32_t id)
{
	for (uint32_t i = first; i < pod->node_count; i++, id++) {
		struct fw_pod_node *node = &pod->nodes[i];

		if (id == FW_MAX_ACCELERATORS)
			fw_refuse(field, "%s would have ID %u, and the last is %u", node->name, id,
				  id - 1);
		if (pod->node_of_id[id] != FW_NONE)
			fw_refuse(field, "%s and %s both have ID %u",
				  pod->nodes[pod->node_of_id[id]].name, node->name, id);
		node->id = id;
		pod->node_of_id[id] = i;
	}
}

void
fw_load_accelerators(struct fw_pod *pod, struct fw_field list)
{
	uint64_t memory = 0;

	memset(pod->node_of_id, 0xff, sizeof(pod->node_of_id));
	for (size_t i = 0; i < fw_item_count(list); i++) {
		const struct fw_field entry = fw_item(list, i);
		const uint32_t first = pod->node_count;
		struct fw_pod_node model = {.id = first};

		fw_read_object(entry, FW_IN_ACCELERATOR, &model);
		model.host = model.kind == FW_KIND_HOST;
		if (model.host)
			model.kind = FW_NODE_ACCELERATOR;
		if (model.load != NULL && model.kind == FW_NODE_EXTERNAL)
			fw_refuse(fw_member(entry, "load"),
				  "an external accelerator's memory cannot be loaded from here");
		add_nodes(pod, entry, &model);
		assign_ids(pod, fw_member(entry, "id"), first, model.id);
		memory += model.memory * (pod->node_count - first);
		if (memory > MAX_TOTAL_MEMORY)
			fw_refuse(fw_member(entry, "memory"),
				  "the pod's memory in all is past the limit of %s",
				  fw_size_text(MAX_TOTAL_MEMORY).text);
	}
	pod->accelerator_count = pod->node_count;
}

void
fw_load_switches(struct fw_pod *pod, struct fw_field list)
{
	for (size_t i = 0; i < fw_item_count(list); i++) {
		const struct fw_field entry = fw_item(list, i);
		struct fw_pod_node model = {.kind = FW_NODE_SWITCH};
		const uint32_t first = pod->node_count;
		const struct fw_pipeline *pipeline;

		fw_read_object(entry, FW_IN_SWITCH, &model);
		add_nodes(pod, entry, &model);
		pipeline = fw_load_pipeline(pod, fw_member(entry, "pipeline"));
		for (uint32_t node = first; node < pod->node_count; node++)
			pod->nodes[node].pipeline = pipeline;
	}
}
