/* SPDX-License-Identifier: Apache-2.0 */
/* What the parts of the loader share. Each reads one section, in the order below. */
#pragma once

#include "config/field.h"
#include "ualink/tl/txn.h"

#define FW_FILE_VERSION 1
#define FW_MAX_NODES (FW_MAX_ACCELERATORS + FW_MAX_SWITCHES)
#define FW_MAX_ADDRESS ((UINT64_C(1) << FW_ADDRESS_BITS) - 1)
#define FW_DEFAULT_MEMORY (UINT64_C(16) << 20)

#define FW_AUTOMATIC_MTU "auto"

#define FW_RATE_BOUNDS ((struct fw_bounds){FW_UNIT_RATE, 1000, UINT64_C(100000000000000), true})

struct fw_loader {
	struct fw_pod *pod;
	bool simulated;
	json_t *node_indexes; /* by name */
	uint64_t total_memory;
	uint64_t references; /* to nodes so far, with ranges expanded */
};

/* In fw_kind_words. A host is an accelerator with a flag, not a kind of node. */
#define FW_KIND_HOST (FW_NODE_EXTERNAL + 1)

/* Indexed by the enumerations of pod.h. */
extern const char *const fw_kind_words[];
extern const char *const fw_stage_words[];
extern const char *const fw_filter_words[];
extern const char *const fw_workload_words[];
extern const char *const fw_pattern_words[];
extern const char *const fw_action_words[];
extern const char *const fw_timing_words[];

/* Words for sets of commands, wider sets first, and the mask of each. */
extern const char *const fw_command_words[];
extern const uint64_t fw_command_masks[];

int fw_load_accelerators(struct fw_loader *loader, struct fw_field list);
int fw_load_vpods(struct fw_loader *loader, struct fw_field list);
int fw_load_switches(struct fw_loader *loader, struct fw_field list);
int fw_load_links(struct fw_loader *loader, struct fw_field list);
int fw_load_workloads(struct fw_loader *loader, struct fw_field list);
int fw_load_faults(struct fw_loader *loader, struct fw_field list);

/* Reads the keys that only collectives have. */
int fw_read_collective(struct fw_loader *loader, struct fw_field field,
		       struct fw_pod_workload *workload);

/* What can be checked only once the type and the count are known. */
int fw_check_collective(const struct fw_pod *pod, const struct fw_pod_workload *workload,
			struct fw_error *error);

int fw_read_trace(struct fw_loader *loader, struct fw_field field,
		  struct fw_pod_workload *workload);
int fw_apply_trace_options(struct fw_pod *pod, const struct fw_config_options *options,
			   struct fw_error *error);

/* A path beside the pod file; for the second, also "-". To be freed. */
int fw_read_file_path(const struct fw_pod *pod, struct fw_field field, char **path);
int fw_read_path(struct fw_loader *loader, struct fw_field field, char **path);

int fw_read_impairment(struct fw_field field, struct fw_impairment *impairment);

int fw_read_vpod(const struct fw_pod *pod, struct fw_field field, const struct fw_vpod **vpod);

/* An object's `key_file` and `switch_key_file`. The caller frees both, also after a failure. */
int fw_read_key_files(const struct fw_pod *pod, struct fw_field object, char **key_file,
		      char **switch_key_file);

/* Refuses a link between accelerators of different vpods. */
int fw_check_direct_links(const struct fw_pod *pod, struct fw_field links);

/* Reads the `vpod` of a match, and keeps only its members in `from`. */
int fw_narrow_match(const struct fw_pod *pod, struct fw_field field, struct fw_match *match);

/* Checks that the parties named so far are in one vpod. `allowed` is who its defaults include. */
int fw_confine_workload(const struct fw_pod *pod, struct fw_field field,
			const struct fw_pod_workload *workload, struct fw_id_set *allowed);

/* Leaves `policy` alone if the field is absent. */
int fw_read_policy(struct fw_field field, enum fw_policy *policy);

/* Adds one to the pod's `pipelines`. */
int fw_load_pipeline(struct fw_loader *loader, struct fw_field list);

enum fw_node_rule {
	FW_ANY_NODES,
	FW_ONLY_ACCELERATORS,
	FW_ACCELERATORS_OR_IDS, /* and one may come twice */
};

/* Adds the nodes that the field names. The caller frees `nodes`, also after a failure. */
int fw_read_nodes(struct fw_loader *loader, struct fw_field field, enum fw_node_rule rule,
		  struct fw_index_list *nodes);

/* Fails, with the nearest name among the pod's first `count` nodes. */
int fw_fail_unknown_node(const struct fw_pod *pod, uint32_t count, const char *name,
			 struct fw_error *error);

/* Whether a match leaves these IDs open. */
bool fw_id_set_is_full(const struct fw_id_set *ids);
