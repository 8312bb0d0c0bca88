/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the workloads of a pod file, with the options for a trace, on the caller's thread. */
#include <inttypes.h>

#include "config/loader.h"
#include "workload/plan.h"

static bool
has_traffic(const struct fw_pod_workload *workload)
{
	const struct fw_index_list *from = &workload->from, *to = &workload->to;

	for (uint32_t i = 0; i < from->count; i++)
		for (uint32_t j = 0; j < to->count; j++)
			if (from->items[i] != to->items[j] &&
			    (workload->pattern != FW_PATTERN_PAIRS || i == j))
				return true;
	return false;
}

/* Fills in the senders or members and the targets that the file leaves out. `vpod` may be NULL. */
static void
add_default_nodes(struct fw_pod *pod, const struct fw_vpod *vpod, struct fw_pod_workload *workload)
{
	const bool is_collective = fw_workload_is_collective(workload);
	struct fw_index_list senders = {0}, targets = {0};

	for (uint32_t i = 0; i < pod->accelerator_count; i++) {
		const struct fw_pod_node *node = &pod->nodes[i];

		if (vpod != NULL && !fw_id_set_has(&vpod->members, node->id))
			continue;
		if (node->kind != FW_NODE_EXTERNAL && !(is_collective && node->host))
			fw_index_list_add(&senders, i);
		fw_index_list_add(&targets, i);
	}
	fw_pod_keep(pod, senders.items);
	fw_pod_keep(pod, targets.items);
	if (workload->from.count == 0)
		workload->from = senders;
	if (workload->to.count == 0 && !is_collective)
		workload->to = targets;
}

static void
check_senders(const struct fw_pod *pod, struct fw_field field,
	      const struct fw_pod_workload *workload)
{
	const bool is_collective = fw_workload_is_collective(workload);

	for (uint32_t i = 0; i < workload->from.count; i++) {
		const struct fw_pod_node *node = &pod->nodes[workload->from.items[i]];

		if (node->kind == FW_NODE_EXTERNAL)
			fw_refuse(fw_member(field, is_collective ? "members" : "from"),
				  "%s is external, so no workload can make it %s", node->name,
				  is_collective ? "join" : "send");
	}
}

/* For writes, reads and atomics. Needs the size. */
static void
check_traffic(struct fw_field field, const struct fw_pod_workload *workload)
{
	const uint32_t stride = fw_workload_stride(workload);

	if (workload->pattern == FW_PATTERN_PAIRS && workload->from.count != workload->to.count)
		fw_refuse(field,
			  "pairs needs equally long lists, but \"from\" has %u and \"to\" has %u",
			  workload->from.count, workload->to.count);
	if (!has_traffic(workload))
		fw_refuse(field, "nobody has anyone to send to: a sender skips itself");
	if (workload->address % stride != 0)
		fw_refuse(fw_member(field, "address"),
			  "0x%" PRIx64 " must be a multiple of %u for transactions of %u bytes",
			  workload->address, stride, workload->size);
}

/* Nothing is known about an external accelerator's memory, so any address may be tried on it. */
static void
check_targets(const struct fw_pod *pod, struct fw_field field,
	      const struct fw_pod_workload *workload)
{
	uint64_t last = workload->address + workload->span - 1;

	if (last > FW_MAX_ADDRESS)
		fw_refuse(field, "0x%" PRIx64 " is past the last address of a request", last);
	for (uint32_t i = 0; i < workload->to.count; i++) {
		const struct fw_pod_node *target = &pod->nodes[workload->to.items[i]];
		const bool starts_within =
			workload->address < target->memory && workload->type != FW_WORKLOAD_ATOMIC;

		if (target->kind != FW_NODE_EXTERNAL && last >= target->memory)
			fw_refuse(fw_member(field, starts_within ? "span" : "address"),
				  "0x%" PRIx64 " is outside the %s memory of %s",
				  FW_MAX(workload->address, target->memory),
				  fw_size_text(target->memory).text, target->name);
	}
}

static uint64_t
default_span(const struct fw_pod *pod, const struct fw_pod_workload *workload)
{
	uint64_t span = UINT64_MAX;

	for (uint32_t i = 0; i < workload->to.count; i++) {
		uint64_t memory = pod->nodes[workload->to.items[i]].memory;

		if (memory > workload->address)
			span = FW_MIN(span, memory - workload->address);
	}
	return span != UINT64_MAX ? span : FW_DEFAULT_MEMORY;
}

static void
finish_transfer(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_field span = fw_member(field, "span");

	if (span.json == NULL)
		workload->span = default_span(pod, workload);
	if (workload->burst > 1 && workload->pattern == FW_PATTERN_RANDOM)
		fw_refuse(
			fw_member(field, "burst"),
			"the pattern \"random\" picks a target for each transaction, so it has no bursts");
	if (workload->burst > 1 && workload->size % FW_BEAT != 0)
		fw_refuse(fw_member(field, "burst"),
			  "bursts need a \"size\" that is a multiple of %d, and it is %u", FW_BEAT,
			  workload->size);
	check_traffic(field, workload);
	check_targets(pod, field, workload);
	if (workload->span / fw_workload_stride(workload) < workload->from.count)
		fw_refuse(span, "%s is too small: each of %u senders needs %u bytes of its own",
			  fw_size_text(workload->span).text, workload->from.count,
			  fw_workload_stride(workload));
}

/* Unsigned, or negative in two's complement. */
static void
read_operand(struct fw_field field, uint32_t width, uint64_t *operand)
{
	const char *text = json_string_value(field.json);
	uint64_t mask = UINT64_MAX >> (64 - width), magnitude;
	bool negative = text != NULL ? *text == '-' : json_integer_value(field.json) < 0;

	if (!negative)
		magnitude = fw_read_count(field, 0, UINT64_MAX, *operand);
	else if (text == NULL)
		magnitude = -(uint64_t)json_integer_value(field.json);
	else if (fw_parse_count(text + 1, &magnitude, field.document->error) < 0)
		fw_blame(field);
	if (magnitude > (negative ? mask / 2 + 1 : mask))
		fw_refuse(field, "%s%" PRIu64 " does not fit in %u bits", negative ? "-" : "",
			  magnitude, width);
	*operand = (negative ? -magnitude : magnitude) & mask;
}

static void
finish_atomic(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	const struct fw_field compare = fw_member(field, "compare");
	const uint32_t width =
		fw_read_count(fw_member(field, "width"), 0, UINT32_MAX, workload->width);

	if (width != 8 && width != 16 && width != 32 && width != 64)
		fw_refuse(fw_member(field, "width"), "the width is 8, 16, 32 or 64 bits");
	if (workload->op == FW_ATOMIC_CAS && compare.json == NULL)
		fw_refuse(field, "cas needs \"compare\"");
	if (workload->op != FW_ATOMIC_CAS && compare.json != NULL)
		fw_refuse(compare, "only cas compares, and the operation is %s",
			  fw_atomic_words[workload->op]);
	workload->width = width;
	workload->span = workload->size = width / 8;
	read_operand(fw_member(field, "value"), width, &workload->value);
	read_operand(compare, width, &workload->compare);
	check_traffic(field, workload);
	check_targets(pod, field, workload);
}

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

static void
finish_trace(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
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

static void
finish(struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	/* Only its file tells who takes part in a trace, so all do that can. */
	const bool is_trace = workload->type == FW_WORKLOAD_TRACE;

	add_default_nodes(pod, is_trace ? NULL : fw_confine_workload(pod, field, workload),
			  workload);
	check_senders(pod, field, workload);
	if (is_trace)
		finish_trace(pod, field, workload);
	else if (fw_workload_is_collective(workload))
		fw_finish_collective(pod, field, workload);
	else if (workload->type == FW_WORKLOAD_ATOMIC)
		finish_atomic(pod, field, workload);
	else
		finish_transfer(pod, field, workload);
}

static void
load_workload(struct fw_pod *pod, struct fw_field field, uint32_t position)
{
	struct fw_pod_workload *workload = &pod->scenario->workloads[position];

	workload->after = FW_NONE;
	workload->timeout = FW_MIN(2 * pod->lifetime + pod->outage, FW_MAX_TIME);
	fw_read_object(field, FW_IN_WORKLOADS, workload);
	finish(pod, field, workload);
	if (!fw_has(field, "name"))
		snprintf(workload->name, sizeof(workload->name), "%s%u",
			 fw_workload_words[workload->type], position);
	if (fw_find_name(FW_NAMED(pod->scenario->workloads, position), workload->name) != FW_NONE)
		fw_refuse(fw_member(field, "name"), "two workloads are called %s", workload->name);
	if (fw_workload_is_endless(workload) && (workload->repeat > 1 || workload->warmup > 0))
		fw_refuse(fw_member(field, workload->repeat > 1 ? "repeat" : "warmup"),
			  "the first run never ends; give \"%s\"",
			  workload->type == FW_WORKLOAD_ATOMIC ? "count" : "bytes");
}

static void
load_after(struct fw_scenario *scenario, struct fw_field field, uint32_t position)
{
	struct fw_pod_workload *workloads = scenario->workloads;
	const uint32_t after =
		fw_read_reference(field, FW_NAMED(workloads, scenario->workload_count), "workload");

	/* The waits so far have no cycle, so this walk ends. */
	for (uint32_t earlier = after; earlier != FW_NONE; earlier = workloads[earlier].after)
		if (earlier == position)
			fw_refuse(field, "a cycle: by waiting for %s, %s waits for itself",
				  workloads[after].name, workloads[position].name);
	if (after != FW_NONE && fw_workload_is_endless(&workloads[after]))
		fw_refuse(field, "%s never ends, so nothing can come after it",
			  workloads[after].name);
	workloads[position].after = after;
}

void
fw_load_workloads(struct fw_pod *pod, struct fw_field list)
{
	struct fw_scenario *scenario = pod->scenario;
	const uint32_t count = fw_item_count(list);

	scenario->workload_count = count;
	scenario->workloads = fw_pod_keep(pod, fw_calloc(count, sizeof(*scenario->workloads)));
	for (uint32_t i = 0; i < count; i++)
		load_workload(pod, fw_item(list, i), i);
	for (uint32_t i = 0; i < count; i++)
		load_after(scenario, fw_member(fw_item(list, i), "after"), i);
	for (uint32_t i = 0; i < count; i++)
		if (fw_check_overlaps(pod, &scenario->workloads[i], list.document->error) < 0)
			fw_blame(fw_member(fw_item(list, i), "address"));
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
