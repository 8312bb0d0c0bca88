/* SPDX-License-Identifier: Apache-2.0 */
/*
 * From a pod file to a validated pod, and back, on the caller's thread. Errors name the file, the
 * place and the cause.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "workload/scenario.h"

/* Links and time-outs have different defaults in real and in virtual time. */
enum fw_mode {
	FW_MODE_RUN,
	FW_MODE_SIM,
};

struct fw_config_options {
	enum fw_mode mode;
	const char *const *settings; /* PATH=VALUE, as given to --set; applied in order */
	size_t setting_count;
	/* --trace, which replaces the workloads before the settings apply; --trace-out; --expect */
	const char *trace, *trace_output, *trace_expect;
};

/* Opens no file but `path`; "-" is standard input. Release the pod with fw_config_free(). */
struct fw_pod *fw_config_load(const char *path, const struct fw_config_options *options,
			      struct fw_error *error);

/* Frees the pod and its scenario. NULL is allowed. */
void fw_config_free(struct fw_pod *pod);

/* As fw_config_load(), for text in memory. `name` stands for its path, in errors and for relative
 * paths. */
struct fw_pod *fw_config_parse(const char *name, const char *text, size_t length,
			       const struct fw_config_options *options, struct fw_error *error);

/*
 * `chosen` has an element for every node or link. These set the ones that the host list `names`
 * holds. An external node cannot be chosen. A link's ends may come in either order, and
 * FROM:TO stands for all of its parallel links.
 */
int fw_config_select_nodes(const struct fw_pod *pod, const char *names, bool *chosen,
			   struct fw_error *error);
int fw_config_select_links(const struct fw_pod *pod, const char *names, bool *chosen,
			   struct fw_error *error);

/* Checks that the files of the nodes in `local` (NULL: all) can be read, and fit. */
int fw_config_check_files(const struct fw_pod *pod, const bool *local, struct fw_error *error);

/*
 * Takes each collective's `dtype` and `count` from the input files of its members in `local`
 * (NULL: all), which must agree. A pod with such files needs this before it can run.
 */
int fw_config_settle_arrays(struct fw_pod *pod, const bool *local, struct fw_error *error);

/* Of --dump, --capture and --capture-links. Each may be NULL. */
struct fw_output_folders {
	const char *dumps, *captures;
	const bool *captured;
	const char *telemetry, *page; /* files, or NULL */
};

/* Checks that no file which the nodes in `local` write is an input, or is written twice. */
int fw_config_check_outputs(const struct fw_pod *pod, const bool *local,
			    const struct fw_output_folders *folders, struct fw_error *error);

/* A pod file with every default filled in and absolute paths. The caller owns the reference. */
json_t *fw_config_to_json(const struct fw_pod *pod);
json_t *fw_config_fault_to_json(const struct fw_pod *pod, const struct fw_pod_fault *fault);

/* One entry of "links", for the `count` parallel links that begin with `link`. */
json_t *fw_config_link_to_json(const struct fw_pod *pod, const struct fw_pod_link *link,
			       uint32_t count);

/* The JSON Schema of pod files. The caller owns the reference. */
json_t *fw_config_schema(void);

/* The pod for people, with like nodes and links on one line. */
void fw_config_print(const struct fw_pod *pod, FILE *stream);

/* The accelerators of a set, as a host list. */
json_t *fw_config_members_to_json(const struct fw_pod *pod, const struct fw_id_set *ids);
