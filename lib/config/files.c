/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Checks that a run can read its inputs, overwrites none of them, and writes no file twice, on the
 * caller's thread.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/config.h"

#define MIRROR_ROLE "a mirror's capture,"

struct claims {
	const struct fw_pod *pod;
	const bool *local;
	json_t *roles; /* by identity: what each file is for. Made when it is first needed */
	struct fw_error *error;
};

/* Without opening it: a pipe would wait for its writer, and then lose it. */
static int
check_load(const struct fw_pod_node *node, struct fw_error *error)
{
	struct stat status;

	if (stat(node->load, &status) < 0 || eaccess(node->load, R_OK) < 0)
		return fw_fail(error, "cannot read %s: %s", node->load, strerror(errno));
	if (!S_ISREG(status.st_mode))
		return fw_fail(error, "%s is not an ordinary file", node->load);
	if ((uint64_t)status.st_size > node->memory)
		return fw_fail(error, "%s has %s, and the memory only %s", node->load,
			       fw_size_text(status.st_size).text, fw_size_text(node->memory).text);
	return 0;
}

static int
check_readable(const char *path, struct fw_error *error)
{
	if (path == NULL || strcmp(path, "-") == 0 || eaccess(path, R_OK) == 0)
		return 0;
	return fw_fail(error, "cannot read %s: %s", path, strerror(errno));
}

int
fw_config_check_files(const struct fw_pod *pod, const bool *local, struct fw_error *error)
{
	bool has_accelerators = false;

	for (uint32_t i = 0; i < pod->accelerator_count; i++)
		has_accelerators |= local == NULL || local[i];
	for (uint32_t i = 0; i < pod->scenario->workload_count && has_accelerators; i++) {
		const struct fw_pod_workload *workload = &pod->scenario->workloads[i];

		if (check_readable(workload->trace.file, error) ||
		    check_readable(workload->trace.expect, error))
			return fw_fail_within(error, "%s: workload %s", pod->path, workload->name);
	}
	for (uint32_t i = 0; i < pod->node_count; i++) {
		const struct fw_pod_node *node = &pod->nodes[i];

		if (node->load != NULL && (local == NULL || local[i]) &&
		    check_load(node, error) < 0)
			return fw_fail_within(error, "%s: \"load\" of %s", pod->path, node->name);
	}
	return 0;
}

/* Where a path will lead once its missing folders are made. To be freed. */
static char *
resolve(const char *path)
{
	char *copy = fw_format("%s", path), *rest = copy;
	char *resolved = fw_format("%s", *path == '/' ? "/" : ".");

	for (const char *step; (step = strsep(&rest, "/")) != NULL;) {
		char *longer = fw_format("%s/%s", resolved, step);
		char *real = realpath(longer, NULL), *slash = strrchr(resolved, '/');

		if (real == NULL && strcmp(step, "..") == 0 && slash != NULL) {
			slash[slash == resolved] = '\0';
		} else if (real != NULL || (*step != '\0' && strcmp(step, ".") != 0)) {
			free(resolved);
			resolved = fw_format("%s", real != NULL ? real : longer);
		}
		free(real);
		free(longer);
	}
	free(copy);
	return resolved;
}

/* A text that only the paths of one file share; NULL for a device or pipe. To be freed. */
static char *
identity_of(const char *path, bool *is_folder)
{
	char *spelled = fw_format("%s%s", *path == '/' ? "" : "./", path);
	char *resolved = resolve(spelled);
	struct stat status;

	free(spelled);
	*is_folder = path[strlen(path) - 1] == '/';
	if (stat(path, &status) < 0 && stat(resolved, &status) < 0)
		return resolved;
	free(resolved);
	*is_folder = S_ISDIR(status.st_mode);
	if (!S_ISREG(status.st_mode))
		return NULL;
	return fw_format("%jx:%jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static void
claim(struct claims *claims, const char *path, const char *role)
{
	bool is_folder;
	char *identity, *text;

	if (path == NULL)
		return;
	path = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
	identity = identity_of(path, &is_folder);
	text = fw_format("%s %s", role, path);
	if (identity != NULL)
		json_object_set_new_nocheck(claims->roles, identity, json_string_nocheck(text));
	free(identity);
	free(text);
}

static void
claim_inputs(struct claims *claims)
{
	const struct fw_pod *pod = claims->pod;

	claims->roles = json_object();
	claim(claims, pod->path, "the pod file");
	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		claim(claims, pod->nodes[node].load, "the input");
	for (uint32_t i = 0; i < pod->vpod_count; i++) {
		claim(claims, pod->vpods[i].key_file, "the key");
		claim(claims, pod->vpods[i].switch_key_file, "the key");
	}
	for (uint32_t i = 0; i < pod->scenario->fault_count; i++) {
		claim(claims, pod->scenario->faults[i].key_file, "the key");
		claim(claims, pod->scenario->faults[i].switch_key_file, "the key");
	}
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++) {
		const struct fw_pod_workload *workload = &pod->scenario->workloads[i];
		const char *input = workload->collective.input;

		claim(claims, workload->trace.file, "the input");
		claim(claims, workload->trace.expect, "the input");
		for (uint32_t rank = 0; input != NULL && rank < workload->from.count; rank++) {
			char *path = fw_rank_path(input, rank);

			claim(claims, path, "the input");
			free(path);
		}
	}
}

/* Takes `path` over. Mirrors may share a file. */
static int
claim_output(struct claims *claims, char *path, bool is_mirror)
{
	bool is_folder;
	char *identity = identity_of(path, &is_folder);
	const char *owner;
	int status = 0;

	if (claims->roles == NULL)
		claim_inputs(claims);
	owner = json_string_value(json_object_get(claims->roles, identity));
	if (owner != NULL && !(is_mirror && strncmp(owner, MIRROR_ROLE, strlen(MIRROR_ROLE)) == 0))
		status = fw_fail(claims->error, "the output %s would replace %s", path, owner);
	else if (is_folder)
		status = fw_fail(claims->error, "the output %s is a folder", path);
	else if (strcmp(path, "-") == 0)
		status = fw_fail(claims->error, "the output cannot be -: the report goes there");
	else
		claim(claims, path, is_mirror ? MIRROR_ROLE : "another output,");
	free(identity);
	free(path);
	return status;
}

static int
claim_for_workload(struct claims *claims, const struct fw_pod_workload *workload)
{
	const char *array = workload->collective.output;

	for (uint32_t rank = 0; rank < workload->from.count; rank++) {
		if (!fw_pod_is_local(claims->pod, claims->local, workload->from.items[rank]))
			continue;
		if (workload->trace.output != NULL)
			return claim_output(claims, fw_format("%s", workload->trace.output), false);
		if (array != NULL && fw_workload_has_output(workload, rank) &&
		    claim_output(claims, fw_rank_path(array, rank), false) < 0)
			return -1;
	}
	return 0;
}

static int
claim_for_node(struct claims *claims, const struct fw_pod_node *node, const char *dumps)
{
	if (node->kind != FW_NODE_SWITCH && dumps != NULL &&
	    claim_output(claims, fw_dump_path(dumps, node), false) < 0)
		return fw_fail_within(claims->error, "--dump");
	for (uint32_t i = 0; node->kind == FW_NODE_SWITCH && i < node->pipeline->stage_count; i++) {
		const struct fw_pod_stage *stage = &node->pipeline->stages[i];

		if (stage->kind == FW_STAGE_MIRROR &&
		    claim_output(claims, fw_mirror_path(node, stage), true) < 0)
			return fw_fail_within(claims->error, "%s: the mirror of %s",
					      claims->pod->path, node->name);
	}
	return 0;
}

static int
claim_option(struct claims *claims, const char *option, const char *path)
{
	if (path == NULL)
		return 0;
	if (*path == '\0')
		return fw_fail(claims->error, "%s: the file's name is empty", option);
	if (claim_output(claims, fw_format("%s", path), false) < 0)
		return fw_fail_within(claims->error, "%s", option);
	return 0;
}

static int
claim_outputs(struct claims *claims, const struct fw_output_folders *folders)
{
	const struct fw_pod *pod = claims->pod;

	if (claim_option(claims, "--telemetry", folders->telemetry) < 0 ||
	    claim_option(claims, "--report", folders->page) < 0)
		return -1;
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++)
		if (claim_for_workload(claims, &pod->scenario->workloads[i]) < 0)
			return fw_fail_within(claims->error, "%s: workloads.%u", pod->path, i);
	for (uint32_t node = 0; node < pod->node_count; node++)
		if (fw_pod_is_local(pod, claims->local, node) &&
		    claim_for_node(claims, &pod->nodes[node], folders->dumps) < 0)
			return -1;
	for (uint32_t i = 0; i < pod->link_count && folders->captures != NULL; i++) {
		const struct fw_pod_link *link = &pod->links[i];

		if ((folders->captured == NULL || folders->captured[i]) &&
		    (fw_pod_is_local(pod, claims->local, link->nodes[0]) ||
		     fw_pod_is_local(pod, claims->local, link->nodes[1])) &&
		    claim_output(claims, fw_capture_path(folders->captures, link), false) < 0)
			return fw_fail_within(claims->error, "--capture");
	}
	return 0;
}

int
fw_config_check_outputs(const struct fw_pod *pod, const bool *local,
			const struct fw_output_folders *folders, struct fw_error *error)
{
	struct claims claims = {.pod = pod, .local = local, .error = error};
	int status = claim_outputs(&claims, folders);

	json_decref(claims.roles);
	return status;
}
