/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the pod-file loader share. They all run on the caller's thread. */
#pragma once

#include "config/field.h"

#define FW_MAX_NODES (FW_MAX_ACCELERATORS + FW_MAX_SWITCHES)

/*
 * Checks the keys of an object of one kind or family, and reads those that have a place in its
 * struct. The caller frees the paths and lists in the struct, also after a failure.
 */
int fw_read_object(struct fw_field field, uint64_t kinds, void *object);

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
int fw_read_reference(struct fw_field field, struct fw_named_array array, const char *noun,
		      uint32_t *index);

/* These two fail with the nearest name. */
int fw_fail_unknown(struct fw_named_array array, const char *noun, const char *name,
		    struct fw_error *error);
int fw_fail_unknown_link(const struct fw_pod *pod, const char *name, struct fw_error *error);

enum fw_node_rule {
	FW_ANY_NODES,
	FW_ONLY_ACCELERATORS,
	FW_ACCELERATORS_OR_IDS, /* and one may come twice */
};

/* Adds the nodes that the field names. The caller frees `nodes`, also after a failure. */
int fw_read_nodes(struct fw_field field, enum fw_node_rule rule, struct fw_index_list *nodes);

/* Each adds one section to the pod, and they are called in this order. */
int fw_load_accelerators(struct fw_pod *pod, struct fw_field list);
int fw_load_vpods(struct fw_pod *pod, struct fw_field list);
int fw_load_switches(struct fw_pod *pod, struct fw_field list);
int fw_load_links(struct fw_pod *pod, struct fw_field list);
int fw_load_faults(struct fw_pod *pod, struct fw_field list);
int fw_load_workloads(struct fw_pod *pod, struct fw_field list);

/* Adds one to the pod's `pipelines`. */
int fw_load_pipeline(struct fw_pod *pod, struct fw_field list);

/* Reads the key "vpod" of an object. */
int fw_read_vpod(const struct fw_pod *pod, struct fw_field object, uint32_t *vpod);

/* Refuses a link between accelerators of different vpods. */
int fw_check_direct_links(const struct fw_pod *pod, struct fw_field links);

/* Checks that the nodes named so far are in one vpod. `allowed` is who its defaults include. */
int fw_confine_workload(const struct fw_pod *pod, struct fw_field field,
			const struct fw_pod_workload *workload, struct fw_id_set *allowed);

/* These two do what the table of keys cannot do for their type of workload. */
int fw_finish_collective(const struct fw_pod *pod, struct fw_field field,
			 struct fw_pod_workload *workload);
int fw_finish_trace(const struct fw_pod *pod, struct fw_field field,
		    struct fw_pod_workload *workload);

/* What can be checked only once the type and the count are known. */
int fw_check_collective(const struct fw_pod *pod, const struct fw_pod_workload *workload,
			struct fw_error *error);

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
