/* SPDX-License-Identifier: Apache-2.0 */
/* Loads a pod file section by section, on the caller's thread. */
#include "config/config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/loader.h"

#define MAX_FILE_MIB 16
#define MAX_FILE ((size_t)MAX_FILE_MIB << 20)

#define SIM_LIFETIME (20 * FW_MS)
#define RUN_LIFETIME (5 * FW_SECOND)
/* What one accelerator can have outstanding: every tag, on a full transaction with its fields. */
#define BACKLOG_BYTES ((uint64_t)FW_TAGS * 300)

/* Each credit carries one transaction in a round trip. */
static fw_time
time_for_credits(const struct fw_pod_link *link, uint64_t transactions)
{
	return FW_MIN((unsigned __int128)transactions * 2 * link->delay / link->credits,
		      FW_MAX_TIME);
}

/* Only a fault may outlast it: neither a link's silence nor the worst incast does. */
static fw_time
default_lifetime(const struct fw_pod *pod, enum fw_mode mode)
{
	uint64_t backlog = 2 * BACKLOG_BYTES * pod->accelerator_count;
	fw_time lifetime = mode == FW_MODE_SIM ? SIM_LIFETIME : RUN_LIFETIME;

	for (uint32_t i = 0; i < pod->link_count; i++) {
		lifetime = FW_MAX(lifetime, 2 * pod->links[i].timeout);
		lifetime = FW_MAX(lifetime, fw_time_to_send(backlog, pod->links[i].rate));
		lifetime = FW_MAX(lifetime, time_for_credits(&pod->links[i],
							     backlog / BACKLOG_BYTES * FW_TAGS));
	}
	for (uint32_t i = 0; i < pod->pipeline_count; i++) {
		const struct fw_schedule *schedule = &pod->pipelines[i]->schedule;

		for (uint32_t j = 0; j < schedule->class_count; j++)
			lifetime = FW_MAX(lifetime,
					  fw_time_to_send(backlog, schedule->classes[j].rate));
	}
	return FW_MIN(lifetime, FW_MAX_TIME);
}

static void
load_sections(struct fw_pod *pod, struct fw_field root)
{
	const struct fw_field version = fw_member(root, "version");
	const struct fw_field links = fw_member(root, "links");

	if (fw_read_count(version, 0, UINT64_MAX, FW_FILE_VERSION) != FW_FILE_VERSION)
		fw_refuse(version, "this program reads only version %d", FW_FILE_VERSION);
	fw_read_object(root, FW_IN_POD, pod);
	fw_load_accelerators(pod, fw_member(root, "accelerators"));
	fw_load_vpods(pod, fw_member(root, "vpods"));
	fw_load_switches(pod, fw_member(root, "switches"));
	fw_load_links(pod, links);
	fw_check_direct_links(pod, links);
	fw_blame_if_failed(links, fw_pod_route(pod, root.document->error));
	if (!fw_has(root, "lifetime"))
		pod->lifetime = default_lifetime(pod, root.document->options->mode);
	fw_load_faults(pod, fw_member(root, "faults"));
	fw_load_workloads(pod, fw_member(root, "workloads"));
}

static int
load(struct fw_document *document, const char *text, size_t length)
{
	if (setjmp(document->on_refusal) != 0)
		return -1;
	load_sections(document->pod, fw_document_parse(document, text, length));
	return fw_apply_trace_options(document->pod, document->options, document->error);
}

struct fw_pod *
fw_config_parse(const char *name, const char *text, size_t length,
		const struct fw_config_options *options, struct fw_error *error)
{
	struct fw_document document = {.options = options, .error = error};
	struct fw_pod *pod;

	if (length > MAX_FILE) {
		fw_fail(error, "%s: the file is larger than the limit of %d MiB", name,
			MAX_FILE_MIB);
		return NULL;
	}
	document.node_indexes = json_object();
	document.substitutes = json_array();
	document.pod = pod = fw_calloc(1, sizeof(*pod));
	pod->path = fw_pod_keep(pod, fw_format("%s", name));
	pod->scenario = fw_pod_keep(pod, fw_calloc(1, sizeof(*pod->scenario)));
	if (load(&document, text, length) < 0) {
		fw_config_free(pod);
		pod = NULL;
	}
	json_decref(document.node_indexes);
	json_decref(document.substitutes);
	json_decref(document.root);
	free(document.names.items);
	free(document.text);
	return pod;
}

/* Reads all into `text`. It allocates nothing, so no failure can leave the file open. */
static int
read_file(const char *path, const char *name, char *text, size_t *length, struct fw_error *error)
{
	FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	int result = 0;

	if (stream == NULL)
		return fw_fail(error, "%s: cannot open the pod file: %s", name, strerror(errno));
	*length = fread(text, 1, MAX_FILE + 1, stream);
	if (ferror(stream))
		result = fw_fail(error, "%s: cannot read the pod file: %s", name, strerror(errno));
	if (stream != stdin)
		fclose(stream);
	return result;
}

struct fw_pod *
fw_config_load(const char *path, const struct fw_config_options *options, struct fw_error *error)
{
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
	/* One byte more tells a file at the limit from one past it. Unused pages cost nothing. */
	char *text = fw_realloc(NULL, MAX_FILE + 1, 1);
	struct fw_pod *pod = NULL;
	size_t length = 0;

	if (read_file(path, name, text, &length, error) == 0)
		pod = fw_config_parse(name, text, length, options, error);
	free(text);
	return pod;
}

void
fw_config_free(struct fw_pod *pod)
{
	if (pod == NULL)
		return;
	free(pod->scenario->faults);
	fw_pod_destroy(pod);
}
