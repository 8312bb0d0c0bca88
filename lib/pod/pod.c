/* SPDX-License-Identifier: Apache-2.0 */
/* Finds things in a pod and frees it, on the caller's thread. */
#include "pod/pod.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

const char *const fw_algorithm_words[] = {
	[FW_ALGORITHM_SWITCH] = "switch",
	[FW_ALGORITHM_RING] = "ring",
	NULL,
};

void *
fw_pod_keep(struct fw_pod *pod, void *memory)
{
	pod->kept = fw_grow(pod->kept, pod->kept_count, sizeof(*pod->kept));
	pod->kept[pod->kept_count++] = memory;
	return memory;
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
	for (uint32_t i = 0; i < pod->kept_count; i++)
		free(pod->kept[i]);
	for (uint32_t i = 0; i < pod->node_count; i++) {
		free(pod->nodes[i].routes.groups);
		free(pod->nodes[i].links.items);
	}
	for (uint32_t i = 0; i < pod->pipeline_count; i++)
		destroy_pipeline(pod->pipelines[i]);
	for (uint32_t i = 0; i < pod->vpod_count; i++) {
		free(pod->vpods[i].key_file);
		free(pod->vpods[i].switch_key_file);
	}
	free(pod->nodes);
	free(pod->links);
	free(pod->pipelines);
	free(pod->vpods);
	free(pod->kept);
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

char *
fw_fill_in(const char *pattern, const char *placeholder, const char *text)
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
fw_mirror_path(const struct fw_pod_node *node, const struct fw_pod_stage *stage)
{
	return fw_fill_in(stage->file, "{switch}", node->name);
}

char *
fw_dump_path(const char *folder, const struct fw_pod_node *node)
{
	return fw_format("%s/%s.bin", folder, node->name);
}

char *
fw_capture_path(const char *folder, const struct fw_pod_link *link)
{
	return fw_format("%s/%s.pcap", folder, link->file_stem);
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
