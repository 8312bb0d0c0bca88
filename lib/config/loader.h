/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the pod-file loader share. They all run on the caller's thread. */
#pragma once

#include "base/alloc.h"
#include "config/field.h"

/*
 * Checks the keys of an object of one kind or family, and reads those that have a place in its
 * struct. The pod keeps the paths and lists in the struct.
 */
void fw_read_object(struct fw_field field, uint64_t kinds, void *object);

/* `path` of the pod's file, as seen from the working directory. The pod keeps it. */
char *fw_path_beside(struct fw_pod *pod, const char *path);

/* For a vpod or a stage, which may outlive the pod that keeps `path`. */
static inline char *
fw_copy_path(const char *path)
{
	return path != NULL ? fw_format("%s", path) : NULL;
}

/* The names in an array of structs that begin with their name. */
struct fw_named_array {
	const char *first;
	size_t stride;
	uint32_t count;
};

#define FW_NAMED(array, count) \
	((struct fw_named_array){(const char *)(array), sizeof(*(array)), count})

/* These two give an index, or FW_NONE. */
uint32_t fw_find_name(struct fw_named_array array, const char *name);
uint32_t fw_read_reference(struct fw_field field, struct fw_named_array array, const char *noun);

/* These two fail with the nearest name. */
int fw_fail_unknown(struct fw_named_array array, const char *noun, const char *name,
		    struct fw_error *error);
int fw_fail_unknown_link(const struct fw_pod *pod, const char *name, struct fw_error *error);

enum fw_node_rule {
	FW_ANY_NODES,
	FW_ONLY_ACCELERATORS,
	FW_ACCELERATORS_OR_IDS, /* and one may come twice */
};

/* The nodes that the field names, in a list that the pod keeps. */
struct fw_index_list fw_read_nodes(struct fw_field field, enum fw_node_rule rule);

/* Each adds one section to the pod, and they are called in this order. */
void fw_load_accelerators(struct fw_pod *pod, struct fw_field list);
void fw_load_vpods(struct fw_pod *pod, struct fw_field list);
void fw_load_switches(struct fw_pod *pod, struct fw_field list);
void fw_load_links(struct fw_pod *pod, struct fw_field list);
void fw_load_faults(struct fw_pod *pod, struct fw_field list);
void fw_load_workloads(struct fw_pod *pod, struct fw_field list);

/* Adds one to the pod's `pipelines`. */
const struct fw_pipeline *fw_load_pipeline(struct fw_pod *pod, struct fw_field list);

/* The key "vpod" of an object, or FW_NONE. */
uint32_t fw_read_vpod(const struct fw_pod *pod, struct fw_field object);

/* Refuses a link between accelerators of different vpods. */
void fw_check_direct_links(const struct fw_pod *pod, struct fw_field links);

/* The vpod that all nodes named so far must be in, or NULL if the pod has no vpods. */
const struct fw_vpod *fw_confine_workload(const struct fw_pod *pod, struct fw_field field,
					  const struct fw_pod_workload *workload);

/* Does what the table of keys cannot do for this type of workload. */
void fw_finish_collective(const struct fw_pod *pod, struct fw_field field,
			  struct fw_pod_workload *workload);

int fw_apply_trace_options(struct fw_pod *pod, const struct fw_config_options *options,
			   struct fw_error *error);

/* How the export writes a key that is kept as a number; NULL if `number` means "not given". */
json_t *fw_number_to_json(const struct fw_pod_key *key, uint64_t number);

/* Whether a match leaves these IDs open. */
static inline bool
fw_id_set_is_full(const struct fw_id_set *ids)
{
	for (size_t i = 0; i < FW_COUNT(ids->words); i++)
		if (ids->words[i] != UINT64_MAX)
			return false;
	return true;
}
