/* SPDX-License-Identifier: Apache-2.0 */
/* Finds things in a pod and frees it, on the caller's thread. */
#include "pod/pod.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

const char *const fw_algorithm_words[] = {
	[FW_ALGORITHM_SWITCH] = "switch",
	[FW_ALGORITHM_RING] = "ring",
	NULL,
};

static void
free_node(struct fw_pod_node *node)
{
	for (uint32_t i = 0; i < node->routes.group_count; i++)
		free(node->routes.groups[i].items);
	free(node->routes.groups);
	free(node->links.items);
	free(node->cpus.items);
	free(node->load);
}

static void
free_link(struct fw_pod_link *link)
{
	free(link->name);
	free(link->file_stem);
	free(link->devices[0]);
	free(link->devices[1]);
}

static void
destroy_pipeline(struct fw_pipeline *pipeline)
{
	for (uint32_t i = 0; i < pipeline->stage_count; i++) {
		free(pipeline->stages[i].rules);
		free(pipeline->stages[i].file);
	}
	free(pipeline->stages);
	free(pipeline);
}

void
fw_pod_destroy(struct fw_pod *pod)
{
	if (pod == NULL)
		return;
	for (uint32_t i = 0; i < pod->node_count; i++)
		free_node(&pod->nodes[i]);
	for (uint32_t i = 0; i < pod->link_count; i++)
		free_link(&pod->links[i]);
	for (uint32_t i = 0; i < pod->pipeline_count; i++)
		destroy_pipeline(pod->pipelines[i]);
	for (uint32_t i = 0; i < pod->workload_count; i++) {
		free(pod->workloads[i].from.items);
		free(pod->workloads[i].to.items);
		free(pod->workloads[i].trace.file);
		free(pod->workloads[i].trace.output);
		free(pod->workloads[i].trace.expect);
		free(pod->workloads[i].collective.input);
		free(pod->workloads[i].collective.output);
	}
	for (uint32_t i = 0; i < pod->vpod_count; i++) {
		free(pod->vpods[i].key_file);
		free(pod->vpods[i].switch_key_file);
	}
	for (uint32_t i = 0; i < pod->fault_count; i++) {
		free(pod->faults[i].key_file);
		free(pod->faults[i].switch_key_file);
	}
	free(pod->nodes);
	free(pod->links);
	free(pod->pipelines);
	free(pod->workloads);
	free(pod->faults);
	free(pod->vpods);
	free(pod->path);
	free(pod);
}

uint32_t
fw_pod_find_node(const struct fw_pod *pod, const char *name)
{
	for (uint32_t i = 0; i < pod->node_count; i++)
		if (strcmp(pod->nodes[i].name, name) == 0)
			return i;
	return FW_NONE;
}

uint32_t
fw_pod_find_link(const struct fw_pod *pod, const char *name)
{
	for (uint32_t i = 0; i < pod->link_count; i++)
		if (strcmp(pod->links[i].name, name) == 0)
			return i;
	return FW_NONE;
}

void
fw_pod_add_fault(struct fw_pod *pod, struct fw_pod_fault fault)
{
	uint32_t place = pod->fault_count;

	pod->faults = fw_grow(pod->faults, pod->fault_count++, sizeof(*pod->faults));
	for (; place > 0 && pod->faults[place - 1].at > fault.at; place--)
		pod->faults[place] = pod->faults[place - 1];
	pod->faults[place] = fault;
}

static char *
fill_in(const char *pattern, const char *placeholder, const char *text)
{
	char *path = fw_format("%s", pattern);

	for (const char *mark; (mark = strstr(path, placeholder)) != NULL;) {
		char *filled = fw_format("%.*s%s%s", (int)(mark - path), path, text,
					 mark + strlen(placeholder));

		free(path);
		path = filled;
	}
	return path;
}

char *
fw_rank_path(const char *pattern, uint32_t rank)
{
	char digits[16];

	snprintf(digits, sizeof(digits), "%u", rank);
	return fill_in(pattern, FW_RANK_MARK, digits);
}

char *
fw_mirror_path(const struct fw_pod_node *node, const struct fw_pod_stage *stage)
{
	return fill_in(stage->file, "{switch}", node->name);
}

static uint64_t
part_bytes(const struct fw_pod_workload *workload)
{
	return workload->collective.count * fw_dtype_size(workload->collective.dtype);
}

uint64_t
fw_workload_input_bytes(const struct fw_pod_workload *workload)
{
	return part_bytes(workload) *
	       fw_collective_input_parts(workload->collective.type, workload->from.count);
}

uint64_t
fw_workload_output_bytes(const struct fw_pod_workload *workload)
{
	return part_bytes(workload) *
	       fw_collective_output_parts(workload->collective.type, workload->from.count);
}

uint64_t
fw_workload_buffer_bytes(const struct fw_pod_workload *workload)
{
	const uint64_t input = fw_workload_input_bytes(workload);
	const uint64_t output = fw_workload_output_bytes(workload);

	return FW_MAX(input, output);
}

void
fw_index_list_add(struct fw_index_list *list, uint32_t item)
{
	list->items = fw_grow(list->items, list->count, sizeof(*list->items));
	list->items[list->count++] = item;
}

void *
fw_grow(void *array, uint32_t count, size_t size)
{
	if ((count & (count - 1)) == 0)
		array = fw_realloc(array, FW_MAX(2 * (size_t)count, 1), size);
	memset((char *)array + count * size, 0, size);
	return array;
}

fw_time
fw_time_to_send(uint64_t bytes, uint64_t rate)
{
	unsigned __int128 time;

	if (rate == FW_UNLIMITED)
		return 0;
	time = ((unsigned __int128)bytes * 8 * FW_SECOND + rate - 1) / rate;
	return FW_MIN(time, FW_MAX_TIME);
}

fw_time
fw_longest_link_timeout(const struct fw_pod *pod)
{
	fw_time timeout = 0;

	for (uint32_t link = 0; link < pod->link_count; link++)
		timeout = FW_MAX(timeout, pod->links[link].timeout);
	return timeout;
}
