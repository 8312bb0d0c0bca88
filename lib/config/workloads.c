/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the workloads of a pod file, and checks their order, on the caller's thread. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"
#include "workload/overlap.h"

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

/* Checks the senders or members and the targets, and fills in those that the file leaves out. */
static int
choose_nodes(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	const bool is_collective = fw_workload_is_collective(workload);
	const struct fw_field from = fw_member(field, is_collective ? "members" : "from");
	const bool needs_targets = !is_collective && !fw_has(field, "to");
	struct fw_id_set allowed;

	if (fw_confine_workload(pod, field, workload, &allowed) < 0)
		return -1;
	for (uint32_t i = 0; i < workload->from.count; i++) {
		const struct fw_pod_node *node = &pod->nodes[workload->from.items[i]];

		if (node->kind == FW_NODE_EXTERNAL)
			return fw_refuse(from, "%s is external, so no workload can make it %s",
					 node->name, is_collective ? "join" : "send");
	}
	for (uint32_t i = 0; i < pod->accelerator_count; i++) {
		const struct fw_pod_node *node = &pod->nodes[i];

		if (!fw_id_set_has(&allowed, node->id))
			continue;
		if (from.json == NULL && node->kind != FW_NODE_EXTERNAL &&
		    !(is_collective && node->host))
			fw_index_list_add(&workload->from, i);
		if (needs_targets)
			fw_index_list_add(&workload->to, i);
	}
	return 0;
}

/* For writes, reads and atomics. Needs the size. */
static int
check_traffic(struct fw_field field, const struct fw_pod_workload *workload)
{
	const uint32_t stride = fw_workload_stride(workload);

	if (workload->pattern == FW_PATTERN_PAIRS && workload->from.count != workload->to.count)
		return fw_refuse(
			field,
			"pairs needs equally long lists, but \"from\" has %u and \"to\" has %u",
			workload->from.count, workload->to.count);
	if (!has_traffic(workload))
		return fw_refuse(field, "nobody has anyone to send to: a sender skips itself");
	if (workload->address % stride != 0)
		return fw_refuse(fw_member(field, "address"),
				 "0x%" PRIx64
				 " must be a multiple of %u for transactions of %u bytes",
				 workload->address, stride, workload->size);
	return 0;
}

/* Nothing is known about an external accelerator's memory, so any address may be tried on it. */
static int
check_targets(const struct fw_pod *pod, struct fw_field field,
	      const struct fw_pod_workload *workload)
{
	uint64_t last = workload->address + workload->span - 1;

	if (last > FW_MAX_ADDRESS)
		return fw_refuse(field, "0x%" PRIx64 " is past the last address of a request",
				 last);
	for (uint32_t i = 0; i < workload->to.count; i++) {
		const struct fw_pod_node *target = &pod->nodes[workload->to.items[i]];

		if (target->kind == FW_NODE_EXTERNAL || last < target->memory)
			continue;
		return fw_refuse(
			fw_member(field, workload->address < target->memory &&
							 workload->type != FW_WORKLOAD_ATOMIC
						 ? "span"
						 : "address"),
			"0x%" PRIx64 " is outside the %s memory of %s",
			FW_MAX(workload->address, target->memory),
			fw_size_text(target->memory).text, target->name);
	}
	return 0;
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

static int
finish_transfer(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_field span = fw_member(field, "span");

	if (span.json == NULL)
		workload->span = default_span(pod, workload);
	if (check_traffic(field, workload) || check_targets(pod, field, workload))
		return -1;
	if (workload->span / fw_workload_stride(workload) < workload->from.count)
		return fw_refuse(span,
				 "%s is too small: each of %u senders needs %u bytes of its own",
				 fw_size_text(workload->span).text, workload->from.count,
				 fw_workload_stride(workload));
	return 0;
}

/* Unsigned, or negative in two's complement. */
static int
read_operand(struct fw_field field, uint32_t width, uint64_t *operand)
{
	const char *text = json_string_value(field.json);
	uint64_t mask = UINT64_MAX >> (64 - width), magnitude = *operand;
	bool negative = text != NULL ? *text == '-' : json_integer_value(field.json) < 0;

	if (!negative) {
		if (fw_read_count(field, 0, UINT64_MAX, &magnitude) < 0)
			return -1;
	} else if (text == NULL) {
		magnitude = -(uint64_t)json_integer_value(field.json);
	} else if (fw_parse_count(text + 1, &magnitude, field.document->error) < 0) {
		return fw_blame(field);
	}
	if (magnitude > (negative ? mask / 2 + 1 : mask))
		return fw_refuse(field, "%s%" PRIu64 " does not fit in %u bits",
				 negative ? "-" : "", magnitude, width);
	*operand = (negative ? -magnitude : magnitude) & mask;
	return 0;
}

static int
finish_atomic(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_field compare = fw_member(field, "compare");
	uint64_t width = workload->width;

	if (fw_read_count(fw_member(field, "width"), 0, UINT32_MAX, &width) < 0)
		return -1;
	if (width != 8 && width != 16 && width != 32 && width != 64)
		return fw_refuse(fw_member(field, "width"), "the width is 8, 16, 32 or 64 bits");
	if (workload->op == FW_ATOMIC_CAS && compare.json == NULL)
		return fw_refuse(field, "cas needs \"compare\"");
	if (workload->op != FW_ATOMIC_CAS && compare.json != NULL)
		return fw_refuse(compare, "only cas compares, and the operation is %s",
				 fw_atomic_words[workload->op]);
	workload->width = width;
	workload->span = workload->size = width / 8;
	if (read_operand(fw_member(field, "value"), width, &workload->value) ||
	    read_operand(compare, width, &workload->compare) || check_traffic(field, workload))
		return -1;
	return check_targets(pod, field, workload);
}

static int
finish(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	if (workload->type == FW_WORKLOAD_TRACE)
		return fw_finish_trace(pod, field, workload);
	if (choose_nodes(pod, field, workload) < 0)
		return -1;
	if (fw_workload_is_collective(workload))
		return fw_finish_collective(pod, field, workload);
	if (workload->type == FW_WORKLOAD_ATOMIC)
		return finish_atomic(pod, field, workload);
	return finish_transfer(pod, field, workload);
}

static int
load_workload(struct fw_pod *pod, struct fw_field field, uint32_t position)
{
	struct fw_pod_workload *workload = &pod->scenario->workloads[position];

	workload->after = FW_NONE;
	workload->timeout = FW_MIN(2 * pod->lifetime + pod->outage, FW_MAX_TIME);
	if (fw_read_object(field, FW_IN_WORKLOADS, workload) || finish(pod, field, workload))
		return -1;
	if (!fw_has(field, "name"))
		snprintf(workload->name, sizeof(workload->name), "%s%u",
			 fw_workload_words[workload->type], position);
	if (fw_find_name(FW_NAMED(pod->scenario->workloads, position), workload->name) != FW_NONE)
		return fw_refuse(fw_member(field, "name"), "two workloads are called %s",
				 workload->name);
	if (fw_workload_is_endless(workload) && (workload->repeat > 1 || workload->warmup > 0))
		return fw_refuse(fw_member(field, workload->repeat > 1 ? "repeat" : "warmup"),
				 "the first run never ends; give \"%s\"",
				 workload->type == FW_WORKLOAD_ATOMIC ? "count" : "bytes");
	return 0;
}

static int
load_after(struct fw_pod *pod, struct fw_field field, uint32_t position)
{
	uint32_t after;

	if (fw_read_reference(field,
			      FW_NAMED(pod->scenario->workloads, pod->scenario->workload_count),
			      "workload", &after) < 0)
		return -1;
	if (after == FW_NONE)
		return 0;
	/* The waits so far have no cycle, so this walk ends. */
	for (uint32_t earlier = after; earlier != FW_NONE;
	     earlier = pod->scenario->workloads[earlier].after)
		if (earlier == position)
			return fw_refuse(field, "a cycle: by waiting for %s, %s waits for itself",
					 pod->scenario->workloads[after].name,
					 pod->scenario->workloads[position].name);
	if (fw_workload_is_endless(&pod->scenario->workloads[after]))
		return fw_refuse(field, "%s never ends, so nothing can come after it",
				 pod->scenario->workloads[after].name);
	pod->scenario->workloads[position].after = after;
	return 0;
}

int
fw_load_workloads(struct fw_pod *pod, struct fw_field list)
{
	pod->scenario->workload_count = fw_item_count(list);
	pod->scenario->workloads =
		fw_calloc(pod->scenario->workload_count, sizeof(*pod->scenario->workloads));
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++)
		if (load_workload(pod, fw_item(list, i), i) < 0)
			return -1;
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++)
		if (load_after(pod, fw_member(fw_item(list, i), "after"), i) < 0)
			return -1;
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++)
		if (fw_check_overlaps(pod, &pod->scenario->workloads[i], list.document->error) < 0)
			return fw_blame(fw_member(fw_item(list, i), "address"));
	return 0;
}
