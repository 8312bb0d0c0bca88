/* SPDX-License-Identifier: Apache-2.0 */
/* Selects a process's part of a pod, and checks the files it needs, on the caller's thread. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

typedef int chooser(const struct fw_pod *pod, const char *name, bool *chosen,
		    struct fw_error *error);

static int
choose_node(const struct fw_pod *pod, const char *name, bool *chosen, struct fw_error *error)
{
	uint32_t node = fw_pod_find_node(pod, name);

	if (node == FW_NONE)
		return fw_fail_unknown(FW_NAMED(pod->nodes, pod->node_count), "node", name, error);
	if (pod->nodes[node].kind == FW_NODE_EXTERNAL)
		return fw_fail(error, "%s is external: another program runs it", name);
	chosen[node] = true;
	return 0;
}

/* FROM:TO or FROM:TO:N. */
static bool
choose_links_called(const struct fw_pod *pod, const char *name, bool *chosen)
{
	size_t length = strlen(name);
	bool found = false;

	for (uint32_t i = 0; i < pod->link_count; i++) {
		const char *candidate = pod->links[i].name;

		if (strncmp(candidate, name, length) == 0 &&
		    (candidate[length] == '\0' || candidate[length] == ':'))
			found = chosen[i] = true;
	}
	return found;
}

static int
choose_link(const struct fw_pod *pod, const char *name, bool *chosen, struct fw_error *error)
{
	const char *colon = strchr(name, ':');

	if (colon != NULL) {
		const char *rest = strchrnul(colon + 1, ':');
		char *reversed = fw_format("%.*s:%.*s%s", (int)(rest - colon - 1), colon + 1,
					   (int)(colon - name), name, rest);
		bool found = choose_links_called(pod, name, chosen) ||
			     choose_links_called(pod, reversed, chosen);

		free(reversed);
		if (found)
			return 0;
	}
	return fw_fail_unknown_link(pod, name, error);
}

static int
choose_all(const struct fw_pod *pod, const char *list, chooser *choose, bool *chosen,
	   struct fw_error *error)
{
	struct fw_names names = {0};
	int status = fw_names_expand(&names, list, FW_MAX_LINKS, error);

	for (uint32_t i = 0; i < names.count && status == 0; i++)
		status = choose(pod, names.items[i], chosen, error);
	free(names.items);
	return status;
}

int
fw_config_select_nodes(const struct fw_pod *pod, const char *names, bool *chosen,
		       struct fw_error *error)
{
	return choose_all(pod, names, choose_node, chosen, error);
}

int
fw_config_select_links(const struct fw_pod *pod, const char *names, bool *chosen,
		       struct fw_error *error)
{
	return choose_all(pod, names, choose_link, chosen, error);
}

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
