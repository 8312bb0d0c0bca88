/* SPDX-License-Identifier: Apache-2.0 */
/* Completes a trace workload, and applies the options for one, on the caller's thread. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/loader.h"

static int
read_raw_link(const struct fw_pod *pod, struct fw_field field, uint32_t *link)
{
	const char *name = NULL;

	*link = FW_NONE;
	if (fw_read_text(field, &name) < 0)
		return -1;
	if (name == NULL)
		return 0;
	*link = fw_pod_find_link(pod, name);
	if (*link == FW_NONE) {
		fw_fail_unknown_link(pod, name, field.document->error);
		return fw_blame(field);
	}
	if (pod->nodes[pod->links[*link].nodes[1]].kind == FW_NODE_EXTERNAL)
		return fw_refuse(field, "the link's \"to\" end is external");
	return 0;
}

static int
read_one_accelerator(struct fw_field field, uint32_t *node)
{
	struct fw_index_list nodes = {0};
	int status = fw_read_nodes(field, FW_ONLY_ACCELERATORS, &nodes);

	*node = nodes.count > 0 ? nodes.items[0] : FW_NONE;
	free(nodes.items);
	if (status == 0 && nodes.count > 1)
		return fw_refuse(field, "packets are carried from one accelerator to one other");
	return status;
}

/* Only the file tells who sends, so every accelerator that can is a sender. */
static int
choose_nodes(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_pod_trace *trace = &workload->trace;

	if (read_one_accelerator(fw_member(field, "from"), &trace->from) ||
	    read_one_accelerator(fw_member(field, "to"), &trace->to))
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
fw_finish_trace(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_pod_trace *trace = &workload->trace;

	if (read_raw_link(pod, fw_member(field, "raw"), &trace->raw_link) < 0)
		return -1;
	if (trace->raw_link != FW_NONE && (trace->output != NULL || trace->expect != NULL))
		return fw_refuse(
			fw_member(field, trace->output != NULL ? "output" : "expect"),
			"a raw trace has no output; --capture shows what the link answers");
	if (trace->raw_link != FW_NONE)
		pod->links[trace->raw_link].plays_raw_trace = true;
	return choose_nodes(pod, field, workload);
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
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++) {
		if (pod->scenario->workloads[i].type == FW_WORKLOAD_TRACE && count++ == 0)
			trace = &pod->scenario->workloads[i].trace;
	}
	if (trace == NULL || (count > 1 && has_results))
		return fw_fail(error, "%s needs --trace, or a pod with one trace workload", option);
	if (trace->raw_link != FW_NONE && has_results)
		return fw_fail(error, "%s: a raw trace has no output", option);
	if (replace_path(&trace->file, "--trace", options->trace, error) ||
	    replace_path(&trace->output, "--trace-out", options->trace_output, error))
		return -1;
	return replace_path(&trace->expect, "--expect", options->trace_expect, error);
}
