/* SPDX-License-Identifier: Apache-2.0 */
/* Completes a trace workload, and applies the options for one, on the caller's thread. */
#include "config/loader.h"

static uint32_t
read_raw_link(const struct fw_pod *pod, struct fw_field field)
{
	const char *name = fw_read_text(field);
	uint32_t link;

	if (name == NULL)
		return FW_NONE;
	link = fw_pod_find_link(pod, name);
	if (link == FW_NONE) {
		fw_fail_unknown_link(pod, name, field.document->error);
		fw_blame(field);
	}
	if (pod->nodes[pod->links[link].nodes[1]].kind == FW_NODE_EXTERNAL)
		fw_refuse(field, "the link's \"to\" end is external");
	pod->links[link].plays_raw_trace = true;
	return link;
}

static uint32_t
read_one_accelerator(struct fw_field field)
{
	const struct fw_index_list nodes = fw_read_nodes(field, FW_ONLY_ACCELERATORS);

	if (nodes.count > 1)
		fw_refuse(field, "packets are carried from one accelerator to one other");
	return nodes.count > 0 ? nodes.items[0] : FW_NONE;
}

/* FW_NONE if there is no other. */
static uint32_t
first_other(const struct fw_index_list *nodes, uint32_t node)
{
	for (uint32_t i = 0; i < nodes->count; i++)
		if (nodes->items[i] != node)
			return nodes->items[i];
	return FW_NONE;
}

void
fw_finish_trace(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_pod_trace *trace = &workload->trace;

	trace->raw_link = read_raw_link(pod, fw_member(field, "raw"));
	if (trace->raw_link != FW_NONE && (trace->output != NULL || trace->expect != NULL))
		fw_refuse(fw_member(field, trace->output != NULL ? "output" : "expect"),
			  "a raw trace has no output; --capture shows what the link answers");
	trace->from = read_one_accelerator(fw_member(field, "from"));
	trace->to = read_one_accelerator(fw_member(field, "to"));
	if (trace->from == FW_NONE)
		trace->from = first_other(&workload->from, trace->to);
	if (trace->from == FW_NONE)
		fw_refuse(field, "no accelerator of the pod can send");
	if (pod->nodes[trace->from].kind == FW_NODE_EXTERNAL)
		fw_refuse(fw_member(field, "from"),
			  "%s is external, so no workload can make it send",
			  pod->nodes[trace->from].name);
	if (trace->from == trace->to)
		fw_refuse(field, "\"from\" and \"to\" are the same accelerator");
	if (trace->to == FW_NONE)
		trace->to = first_other(&workload->to, trace->from);
}

static int
replace_path(struct fw_pod *pod, char **path, const char *option, const char *given,
	     struct fw_error *error)
{
	if (given == NULL)
		return 0;
	if (*given == '\0')
		return fw_fail(error, "%s: the file's name is empty", option);
	*path = fw_pod_keep(pod, fw_format("%s", given));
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
	if (replace_path(pod, &trace->file, "--trace", options->trace, error) ||
	    replace_path(pod, &trace->output, "--trace-out", options->trace_output, error))
		return -1;
	return replace_path(pod, &trace->expect, "--expect", options->trace_expect, error);
}
