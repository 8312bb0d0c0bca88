/* SPDX-License-Identifier: Apache-2.0 */
/* Accelerators and switches, and references to them. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

#define MAX_OF_A_KIND FW_MAX_ACCELERATORS
#define MAX_TOTAL_MEMORY (64 * FW_MAX_MEMORY)
#define MAX_CPU 1023 /* the last that a cpu_set_t holds */
#define MAX_CPU_LIST 4096
#define MAX_REFERENCES 4000000 /* keeps a file of nothing but ranges quick to load */

_Static_assert(FW_MAX_SWITCHES == MAX_OF_A_KIND, "one limit serves both kinds of node");

const char *const fw_kind_words[] = {
	[FW_NODE_ACCELERATOR] = "accelerator",
	[FW_NODE_EXTERNAL] = "external",
	[FW_KIND_HOST] = "host",
	NULL,
};

static const char *const accelerator_keys[] = {"name", "id",   "cores", "memory",
					       "load", "kind", NULL};
static const char *const switch_keys[] = {"name", "cores", "pipeline", NULL};

static uint32_t
find_node(const struct fw_loader *loader, const char *name)
{
	json_t *index = json_object_get(loader->node_indexes, name);

	return index != NULL ? (uint32_t)json_integer_value(index) : FW_NONE;
}

static int
add_node(struct fw_loader *loader, struct fw_field field, const char *name, enum fw_node_kind kind)
{
	struct fw_pod *pod = loader->pod;
	uint32_t position = pod->node_count - (kind == FW_NODE_SWITCH ? pod->accelerator_count : 0);
	struct fw_pod_node *node;

	if (fw_name_check(name, field.document->error) < 0)
		return fw_blame(field);
	if (find_node(loader, name) != FW_NONE)
		return fw_refuse(field, "the name %s is already taken", name);
	if (position == MAX_OF_A_KIND)
		return fw_refuse(field, "%s is past the limit of %d %s", name, MAX_OF_A_KIND,
				 kind == FW_NODE_SWITCH ? "switches" : "accelerators");
	json_object_set_new(loader->node_indexes, name, json_integer(pod->node_count));
	pod->nodes = fw_grow(pod->nodes, pod->node_count, sizeof(*pod->nodes));
	node = &pod->nodes[pod->node_count++];
	memcpy(node->name, name, strlen(name) + 1);
	node->kind = kind;
	node->id = position;
	node->cores = 1;
	return 0;
}

static int
add_nodes(struct fw_loader *loader, struct fw_field entry, enum fw_node_kind kind)
{
	struct fw_field field = fw_member(entry, "name");
	struct fw_names names = {0};
	int status;

	if (fw_require(entry, "name") < 0)
		return -1;
	status = fw_read_names(field, MAX_OF_A_KIND, &names);
	for (uint32_t i = 0; i < names.count && status == 0; i++)
		status = add_node(loader, field, names.items[i], kind);
	free(names.items);
	return status;
}

/* "2-5,8" is the inside of a host list's brackets. */
static int
read_cpu_ranges(struct fw_field field, struct fw_index_list *cpus)
{
	char *list = fw_format("[%s]", json_string_value(field.json));
	struct fw_error *error = field.document->error;
	struct fw_names names = {0};
	int status = fw_names_expand(&names, list, MAX_CPU_LIST - cpus->count, error);

	for (uint32_t i = 0; i < names.count && status == 0; i++) {
		uint64_t cpu = 0;

		status = fw_parse_count(names.items[i], &cpu, error);
		if (cpu > MAX_CPU)
			status = fw_fail(error, "CPU %s is past the limit of %d", names.items[i],
					 MAX_CPU);
		fw_index_list_add(cpus, cpu);
	}
	free(names.items);
	free(list);
	return status < 0 ? fw_blame(field) : 0;
}

static bool
has_ranges(struct fw_field field)
{
	return json_is_string(field.json) && strpbrk(json_string_value(field.json), ",-") != NULL;
}

static int
read_cpus(struct fw_field field, struct fw_index_list *cpus)
{
	if (fw_expect_items(field, MAX_CPU_LIST) < 0)
		return -1;
	for (size_t i = 0; i < fw_item_count(field); i++) {
		struct fw_field item = fw_item(field, i);
		uint32_t cpu = 0;

		if (cpus->count == MAX_CPU_LIST)
			return fw_refuse(field, "more CPUs than the limit of %d", MAX_CPU_LIST);
		if (has_ranges(item)) {
			if (read_cpu_ranges(item, cpus) < 0)
				return -1;
			continue;
		}
		if (fw_read_small(item, fw_between(0, MAX_CPU), &cpu) < 0)
			return -1;
		fw_index_list_add(cpus, cpu);
	}
	return 0;
}

/* For the nodes from `first` on. */
static int
load_cores(struct fw_pod *pod, struct fw_field field, uint32_t first)
{
	struct fw_index_list cpus = {0};
	uint32_t cores = 1, dealt = 0;
	int status;

	if (json_is_array(field.json) || has_ranges(field)) {
		status = read_cpus(field, &cpus);
		cores = FW_MAX(cpus.count / FW_MAX(pod->node_count - first, 1), 1);
	} else {
		status = fw_read_small(field, fw_between(1, FW_MAX_CORES), &cores);
	}
	if (pod->nodes[first].kind != FW_NODE_SWITCH)
		cores = 1;
	if (status == 0 && cores > FW_MAX_CORES)
		status = fw_refuse(field, "%u CPUs for one switch are past the limit of %d", cores,
				   FW_MAX_CORES);
	for (uint32_t i = first; i < pod->node_count && status == 0; i++) {
		pod->nodes[i].cores = cores;
		for (uint32_t core = 0; core < cores && cpus.count > 0; core++)
			fw_index_list_add(&pod->nodes[i].cpus, cpus.items[dealt++ % cpus.count]);
	}
	free(cpus.items);
	return status;
}

static int
load_ids(struct fw_pod *pod, struct fw_field field, uint32_t first)
{
	uint32_t id = first;

	if (fw_read_small(field, fw_between(0, FW_MAX_ACCELERATORS - 1), &id) < 0)
		return -1;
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
load_memory(struct fw_loader *loader, struct fw_field entry, uint32_t first)
{
	struct fw_pod *pod = loader->pod;
	uint64_t memory = FW_DEFAULT_MEMORY;
	const char *load = NULL;

	if (fw_read_number(fw_member(entry, "memory"), fw_size_between(1, FW_MAX_MEMORY),
			   &memory) ||
	    fw_read_text(fw_member(entry, "load"), &load))
		return -1;
	if (load != NULL && pod->nodes[first].kind == FW_NODE_EXTERNAL)
		return fw_refuse(fw_member(entry, "load"),
				 "an external accelerator's memory cannot be loaded from here");
	if (load != NULL && strlen(load) >= PATH_MAX)
		return fw_refuse(fw_member(entry, "load"), "the path is too long");
	loader->total_memory += memory * (pod->node_count - first);
	if (loader->total_memory > MAX_TOTAL_MEMORY)
		return fw_refuse(fw_member(entry, "memory"),
				 "the pod's memory in all is past the limit of %s",
				 fw_size_text(MAX_TOTAL_MEMORY).text);
	for (uint32_t i = first; i < pod->node_count; i++) {
		pod->nodes[i].memory = memory;
		pod->nodes[i].load = load != NULL ? fw_path_beside(pod->path, load) : NULL;
	}
	return 0;
}

int
fw_load_accelerators(struct fw_loader *loader, struct fw_field list)
{
	struct fw_pod *pod = loader->pod;

	if (fw_expect_list(list, FW_MAX_ACCELERATORS) || fw_expect_items(list, FW_MAX_ACCELERATORS))
		return -1;
	for (size_t i = 0; i < fw_item_count(list); i++) {
		struct fw_field entry = fw_item(list, i);
		uint32_t kind = FW_NODE_ACCELERATOR, first = pod->node_count;

		if (fw_expect_object(entry, accelerator_keys) ||
		    fw_read_choice(fw_member(entry, "kind"), "kind", fw_kind_words, &kind) ||
		    add_nodes(loader, entry, kind == FW_KIND_HOST ? FW_NODE_ACCELERATOR : kind) ||
		    load_ids(pod, fw_member(entry, "id"), first) ||
		    load_cores(pod, fw_member(entry, "cores"), first) ||
		    load_memory(loader, entry, first))
			return -1;
		for (uint32_t node = first; node < pod->node_count; node++)
			pod->nodes[node].host = kind == FW_KIND_HOST;
	}
	pod->accelerator_count = pod->node_count;
	return 0;
}

int
fw_load_switches(struct fw_loader *loader, struct fw_field list)
{
	struct fw_pod *pod = loader->pod;

	if (fw_expect_list(list, FW_MAX_SWITCHES) < 0)
		return -1;
	for (size_t i = 0; i < fw_item_count(list); i++) {
		struct fw_field entry = fw_item(list, i);
		uint32_t first = pod->node_count;

		if (fw_expect_object(entry, switch_keys) ||
		    add_nodes(loader, entry, FW_NODE_SWITCH) ||
		    load_cores(pod, fw_member(entry, "cores"), first) ||
		    fw_load_pipeline(loader, fw_member(entry, "pipeline")))
			return -1;
		for (uint32_t node = first; node < pod->node_count; node++)
			pod->nodes[node].pipeline = pod->pipelines[pod->pipeline_count - 1];
	}
	return 0;
}

int
fw_fail_unknown_node(const struct fw_pod *pod, uint32_t count, const char *name,
		     struct fw_error *error)
{
	struct fw_nearest nearest = {.wanted = name};

	for (uint32_t i = 0; i < count; i++)
		fw_nearest_offer(&nearest, pod->nodes[i].name);
	return fw_nearest_fail(&nearest, count < pod->node_count ? "accelerator" : "node", error);
}

/* FW_NONE after an error. */
static uint32_t
resolve(const struct fw_loader *loader, const char *name, enum fw_node_rule rule,
	struct fw_error *error)
{
	const struct fw_pod *pod = loader->pod;
	uint32_t count = rule == FW_ANY_NODES ? pod->node_count : pod->accelerator_count;
	uint32_t node = find_node(loader, name);
	uint64_t id;

	if (node < count)
		return node;
	if (node != FW_NONE)
		fw_fail(error, "%s is a switch, not an accelerator", name);
	else if (rule != FW_ACCELERATORS_OR_IDS || fw_parse_count(name, &id, error) < 0)
		fw_fail_unknown_node(pod, count, name, error);
	else if (id < FW_MAX_ACCELERATORS && pod->node_of_id[id] != FW_NONE)
		return pod->node_of_id[id];
	else
		fw_fail(error, "no accelerator has ID %s", name);
	return FW_NONE;
}

int
fw_read_nodes(struct fw_loader *loader, struct fw_field field, enum fw_node_rule rule,
	      struct fw_index_list *nodes)
{
	bool seen[FW_MAX_NODES] = {false};
	struct fw_names names = {0};
	int status = fw_read_names(field, FW_MAX_NODES, &names);

	loader->references += names.count;
	if (status == 0 && loader->references > MAX_REFERENCES)
		status = fw_refuse(field, "the file's ranges are past the limit of %d names in all",
				   MAX_REFERENCES);
	for (uint32_t i = 0; i < names.count && status == 0; i++) {
		uint32_t node = resolve(loader, names.items[i], rule, field.document->error);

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
