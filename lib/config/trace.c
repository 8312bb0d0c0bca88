/* SPDX-License-Identifier: Apache-2.0 */
/* The keys of a `trace` workload, and the options that stand for some of them. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/loader.h"

const char *const fw_timing_words[] = {[false] = "fast", [true] = "recorded", NULL};

int
fw_read_file_path(const struct fw_pod *pod, struct fw_field field, char **path)
{
	const char *text = NULL;

	if (fw_read_text(field, &text) < 0)
		return -1;
	if (text == NULL)
		return 0;
	if (strlen(text) >= PATH_MAX)
		return fw_refuse(field, "the path is too long");
	*path = fw_path_beside(pod->path, text);
	return 0;
}

int
fw_read_path(struct fw_loader *loader, struct fw_field field, char **path)
{
	const char *text = json_string_value(field.json);

	if (text == NULL || strcmp(text, "-") != 0)
		return fw_read_file_path(loader->pod, field, path);
	*path = fw_format("-");
	return 0;
}

static int
read_raw_link(const struct fw_pod *pod, struct fw_field field, uint32_t *link)
{
	struct fw_nearest nearest = {0};

	*link = FW_NONE;
	if (fw_read_text(field, &nearest.wanted) < 0)
		return -1;
	if (nearest.wanted == NULL)
		return 0;
	*link = fw_pod_find_link(pod, nearest.wanted);
	if (*link != FW_NONE && pod->nodes[pod->links[*link].nodes[1]].kind == FW_NODE_EXTERNAL)
		return fw_refuse(field, "the link's \"to\" end is external");
	if (*link != FW_NONE)
		return 0;
	for (uint32_t i = 0; i < pod->link_count; i++)
		fw_nearest_offer(&nearest, pod->links[i].name);
	fw_nearest_fail(&nearest, "link", field.document->error);
	return fw_blame(field);
}

static int
read_one_accelerator(struct fw_loader *loader, struct fw_field field, uint32_t *node)
{
	struct fw_index_list nodes = {0};
	int status = fw_read_nodes(loader, field, FW_ONLY_ACCELERATORS, &nodes);

	*node = nodes.count > 0 ? nodes.items[0] : FW_NONE;
	free(nodes.items);
	if (status == 0 && nodes.count > 1)
		return fw_refuse(field, "packets are carried from one accelerator to one other");
	return status;
}

/* Only the file tells who sends, so every accelerator that can is a sender. */
static int
read_parties(struct fw_loader *loader, struct fw_field field, struct fw_pod_workload *workload)
{
	const struct fw_pod *pod = loader->pod;
	struct fw_pod_trace *trace = &workload->trace;

	if (read_one_accelerator(loader, fw_member(field, "from"), &trace->from) ||
	    read_one_accelerator(loader, fw_member(field, "to"), &trace->to))
		return -1;
	if (trace->from != FW_NONE && pod->nodes[trace->from].kind == FW_NODE_EXTERNAL)
		return fw_refuse(fw_member(field, "from"),
				 "%s is external, so no workload can make it send",
				 pod->nodes[trace->from].name);
	if (trace->from != FW_NONE && trace->from == trace->to)
		return fw_refuse(field, "\"from\" and \"to\" are the same accelerator");
	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		fw_index_list_add(&workload->to, node);
		if (pod->nodes[node].kind == FW_NODE_EXTERNAL)
			continue;
		fw_index_list_add(&workload->from, node);
		if (trace->from == FW_NONE && node != trace->to)
			trace->from = node;
	}
	for (uint32_t node = 0; node < pod->accelerator_count && trace->to == FW_NONE; node++)
		trace->to = node != trace->from ? node : FW_NONE;
	return trace->from != FW_NONE ? 0 : fw_refuse(field, "no accelerator of the pod can send");
}

int
fw_read_trace(struct fw_loader *loader, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_pod_trace *trace = &workload->trace;
	uint32_t recorded = false;

	if (fw_require(field, "file") ||
	    fw_read_path(loader, fw_member(field, "file"), &trace->file) ||
	    fw_read_path(loader, fw_member(field, "output"), &trace->output) ||
	    fw_read_path(loader, fw_member(field, "expect"), &trace->expect) ||
	    fw_read_choice(fw_member(field, "timing"), "timing", fw_timing_words, &recorded) ||
	    read_raw_link(loader->pod, fw_member(field, "raw"), &trace->raw_link))
		return -1;
	trace->recorded = recorded;
	if (trace->raw_link != FW_NONE && (trace->output != NULL || trace->expect != NULL))
		return fw_refuse(
			fw_member(field, trace->output != NULL ? "output" : "expect"),
			"a raw trace has no output; --capture shows what the link answers");
	return read_parties(loader, field, workload);
}

static int
replace_path(char **path, const char *option, const char *given, struct fw_error *error)
{
	if (given == NULL)
		return 0;
	if (*given == '\0')
		return fw_fail(error, "%s: the file's name is empty", option);
	free(*path);
	*path = fw_format("%s", given);
	return 0;
}

int
fw_apply_trace_options(struct fw_pod *pod, const struct fw_config_options *options,
		       struct fw_error *error)
{
	const char *option = options->trace_output != NULL ? "--trace-out" : "--expect";
	const bool has_results = options->trace_output != NULL || options->trace_expect != NULL;
	struct fw_pod_trace *trace = NULL;
	uint32_t count = 0;

	if (options->trace == NULL && !has_results)
		return 0;
	for (uint32_t i = 0; i < pod->workload_count; i++) {
		if (pod->workloads[i].type == FW_WORKLOAD_TRACE && count++ == 0)
			trace = &pod->workloads[i].trace;
	}
	if (trace == NULL || (count > 1 && has_results))
		return fw_fail(error, "%s needs --trace, or a pod with one trace workload", option);
	if (trace->raw_link != FW_NONE && has_results)
		return fw_fail(error, "%s: a raw trace has no output", option);
	return replace_path(&trace->file, "--trace", options->trace, error) ||
			       replace_path(&trace->output, "--trace-out", options->trace_output,
					    error) ||
			       replace_path(&trace->expect, "--expect", options->trace_expect,
					    error)
		       ? -1
		       : 0;
}
