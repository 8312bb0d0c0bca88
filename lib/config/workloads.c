/* SPDX-License-Identifier: Apache-2.0 */
/* Workloads: what all of them share, each type's own keys, and their order. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"
#include "workload/overlap.h"

#define MAX_BYTES (UINT64_C(1) << 50)
#define MAX_OPERATIONS UINT64_C(1000000000000)
#define MAX_RUNS 1000000000

const char *const fw_workload_words[] = {
	[FW_WORKLOAD_WRITE] = "write",
	[FW_WORKLOAD_READ] = "read",
	[FW_WORKLOAD_ATOMIC] = "atomic",
	[FW_WORKLOAD_TRACE] = "trace",
	[FW_WORKLOAD_ALL_REDUCE] = "all-reduce",
	[FW_WORKLOAD_REDUCE] = "reduce",
	[FW_WORKLOAD_REDUCE_SCATTER] = "reduce-scatter",
	[FW_WORKLOAD_ALL_GATHER] = "all-gather",
	[FW_WORKLOAD_BROADCAST] = "broadcast",
	[FW_WORKLOAD_ALL_TO_ALL] = "all-to-all",
	[FW_WORKLOAD_BARRIER] = "barrier",
	NULL,
};

const char *const fw_pattern_words[] = {
	[FW_PATTERN_ALL_TO_ALL] = "all-to-all",
	[FW_PATTERN_PAIRS] = "pairs",
	[FW_PATTERN_RING] = "ring",
	[FW_PATTERN_PERMUTATION] = "permutation",
	[FW_PATTERN_RANDOM] = "random",
	NULL,
};

#define COMMON_KEYS "type", "name", "start", "after", "vc", "repeat", "warmup", "timeout"
#define TRAFFIC_KEYS COMMON_KEYS, "vpod", "from", "to", "window", "address"

static const char *const transfer_keys[] = {TRAFFIC_KEYS, "pattern", "bytes", "size", "span", NULL};
static const char *const atomic_keys[] = {TRAFFIC_KEYS, "op",	 "value", "compare",
					  "width",	"count", NULL};
static const char *const collective_keys[] = {
	COMMON_KEYS, "vpod",	  "members", "root",   "dtype",	   "op",      "count",
	"rounding",  "algorithm", "input",   "output", "in_place", "address", NULL,
};
static const char *const trace_keys[] = {COMMON_KEYS, "file", "timing", "output", "expect",
					 "raw",	      "from", "to",	NULL};

typedef int workload_reader(struct fw_loader *loader, struct fw_field field,
			    struct fw_pod_workload *workload);

static workload_reader read_transfer, read_atomic;

static const struct workload_type {
	const char *const *keys;
	workload_reader *read;
} workload_types[] = {
	[FW_WORKLOAD_WRITE] = {transfer_keys, read_transfer},
	[FW_WORKLOAD_READ] = {transfer_keys, read_transfer},
	[FW_WORKLOAD_ATOMIC] = {atomic_keys, read_atomic},
	[FW_WORKLOAD_TRACE] = {trace_keys, fw_read_trace},
	[FW_WORKLOAD_ALL_REDUCE] = {collective_keys, fw_read_collective},
	[FW_WORKLOAD_REDUCE] = {collective_keys, fw_read_collective},
	[FW_WORKLOAD_REDUCE_SCATTER] = {collective_keys, fw_read_collective},
	[FW_WORKLOAD_ALL_GATHER] = {collective_keys, fw_read_collective},
	[FW_WORKLOAD_BROADCAST] = {collective_keys, fw_read_collective},
	[FW_WORKLOAD_ALL_TO_ALL] = {collective_keys, fw_read_collective},
	[FW_WORKLOAD_BARRIER] = {collective_keys, fw_read_collective},
};

static bool
is_external(const struct fw_pod *pod, uint32_t node)
{
	return pod->nodes[node].kind == FW_NODE_EXTERNAL;
}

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

static int
read_parties(struct fw_loader *loader, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_field from = fw_member(field, "from"), to = fw_member(field, "to");
	const struct fw_pod *pod = loader->pod;
	struct fw_id_set allowed;

	if (fw_read_nodes(loader, from, FW_ONLY_ACCELERATORS, &workload->from) ||
	    fw_read_nodes(loader, to, FW_ONLY_ACCELERATORS, &workload->to) ||
	    fw_confine_workload(pod, field, workload, &allowed))
		return -1;
	for (uint32_t i = 0; i < workload->from.count; i++)
		if (is_external(pod, workload->from.items[i]))
			return fw_refuse(from, "%s is external, so no workload can make it send",
					 pod->nodes[workload->from.items[i]].name);
	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		if (!fw_id_set_has(&allowed, pod->nodes[node].id))
			continue;
		if (from.json == NULL && !is_external(pod, node))
			fw_index_list_add(&workload->from, node);
		if (to.json == NULL)
			fw_index_list_add(&workload->to, node);
	}
	if (workload->pattern == FW_PATTERN_PAIRS && workload->from.count != workload->to.count)
		return fw_refuse(
			field,
			"pairs needs equally long lists, but \"from\" has %u and \"to\" has %u",
			workload->from.count, workload->to.count);
	if (!has_traffic(workload))
		return fw_refuse(field, "nobody has anyone to send to: a sender skips itself");
	return 0;
}

/* Needs the pattern and the size. */
static int
read_traffic(struct fw_loader *loader, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_field address = fw_member(field, "address");
	uint32_t stride = fw_workload_stride(workload);

	if (read_parties(loader, field, workload) ||
	    fw_read_small(fw_member(field, "window"), fw_or_unlimited(fw_between(1, FW_TAGS)),
			  &workload->window) ||
	    fw_read_number(address, fw_size_between(0, FW_MAX_ADDRESS), &workload->address))
		return -1;
	if (workload->address % stride != 0)
		return fw_refuse(address,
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
read_transfer(struct fw_loader *loader, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_field span = fw_member(field, "span");
	uint32_t pattern = FW_PATTERN_ALL_TO_ALL;

	workload->size = FW_BLOCK;
	if (fw_read_choice(fw_member(field, "pattern"), "pattern", fw_pattern_words, &pattern) ||
	    fw_read_small(fw_member(field, "size"), fw_size_between(1, FW_BLOCK),
			  &workload->size) ||
	    fw_read_number(fw_member(field, "bytes"),
			   fw_or_unlimited(fw_size_between(1, MAX_BYTES)), &workload->bytes))
		return -1;
	workload->pattern = pattern;
	if (read_traffic(loader, field, workload) < 0)
		return -1;
	workload->span = default_span(loader->pod, workload);
	if (fw_read_number(span, fw_size_between(1, FW_MAX_MEMORY), &workload->span) ||
	    check_targets(loader->pod, field, workload))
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
		if (fw_read_number(field, fw_between(0, UINT64_MAX), &magnitude) < 0)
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
read_atomic(struct fw_loader *loader, struct fw_field field, struct fw_pod_workload *workload)
{
	struct fw_field compare = fw_member(field, "compare");
	uint32_t op = FW_ATOMIC_ADD, width = 64;

	if (fw_read_choice(fw_member(field, "op"), "operation", fw_atomic_words, &op) ||
	    fw_read_small(fw_member(field, "width"), fw_between(0, UINT32_MAX), &width) ||
	    fw_read_number(fw_member(field, "count"),
			   fw_or_unlimited(fw_between(1, MAX_OPERATIONS)), &workload->count))
		return -1;
	if (width != 8 && width != 16 && width != 32 && width != 64)
		return fw_refuse(fw_member(field, "width"), "the width is 8, 16, 32 or 64 bits");
	if (op == FW_ATOMIC_CAS && compare.json == NULL)
		return fw_refuse(field, "cas needs \"compare\"");
	if (op != FW_ATOMIC_CAS && compare.json != NULL)
		return fw_refuse(compare, "only cas compares, and the operation is %s",
				 fw_atomic_words[op]);
	workload->op = op;
	workload->width = width;
	workload->span = workload->size = width / 8;
	workload->value = 1;
	if (read_operand(fw_member(field, "value"), width, &workload->value) ||
	    read_operand(compare, width, &workload->compare) ||
	    read_traffic(loader, field, workload))
		return -1;
	return check_targets(loader->pod, field, workload);
}

static int
check_keys(struct fw_field field, uint32_t type)
{
	const char *key;
	json_t *value;

	json_object_foreach(field.json, key, value) {
		if (fw_word_index(workload_types[type].keys, key) != FW_NONE)
			continue;
		for (size_t other = 0; other < FW_COUNT(workload_types); other++)
			if (fw_word_index(workload_types[other].keys, key) != FW_NONE)
				return fw_refuse(fw_member(field, key),
						 "this key is for type %s, not %s",
						 fw_workload_words[other], fw_workload_words[type]);
	}
	return fw_expect_object(field, workload_types[type].keys);
}

static uint32_t
find_workload(const struct fw_pod *pod, const char *name)
{
	for (uint32_t i = 0; i < pod->workload_count; i++)
		if (strcmp(pod->workloads[i].name, name) == 0)
			return i;
	return FW_NONE;
}

static int
load_workload(struct fw_loader *loader, struct fw_field field, uint32_t position)
{
	struct fw_pod_workload *workload = &loader->pod->workloads[position];
	uint32_t type = 0, vc = 0;

	if (fw_expect_object(field, NULL) || fw_require(field, "type") ||
	    fw_read_choice(fw_member(field, "type"), "workload type", fw_workload_words, &type) ||
	    check_keys(field, type))
		return -1;
	snprintf(workload->name, sizeof(workload->name), "%s%u", fw_workload_words[type], position);
	workload->type = type;
	workload->after = FW_NONE;
	workload->repeat = 1;
	workload->timeout = FW_MIN(2 * loader->pod->lifetime + loader->pod->outage, FW_MAX_TIME);
	if (fw_read_name(fw_member(field, "name"), workload->name) ||
	    fw_read_number(fw_member(field, "start"), fw_time_between(0, FW_MAX_TIME),
			   &workload->start) ||
	    fw_read_number(fw_member(field, "timeout"), fw_time_between(1, FW_MAX_TIME),
			   &workload->timeout) ||
	    fw_read_number(fw_member(field, "repeat"), fw_between(1, MAX_RUNS),
			   &workload->repeat) ||
	    fw_read_number(fw_member(field, "warmup"), fw_between(0, MAX_RUNS),
			   &workload->warmup) ||
	    fw_read_small(fw_member(field, "vc"), fw_between(0, FW_CHANNELS - 1), &vc) ||
	    workload_types[type].read(loader, field, workload))
		return -1;
	workload->vc = vc;
	if (find_workload(loader->pod, workload->name) != position)
		return fw_refuse(fw_member(field, "name"), "two workloads are called %s",
				 workload->name);
	if (fw_workload_is_endless(workload) && (workload->repeat > 1 || workload->warmup > 0))
		return fw_refuse(fw_member(field, workload->repeat > 1 ? "repeat" : "warmup"),
				 "the first run never ends; give \"%s\"",
				 type == FW_WORKLOAD_ATOMIC ? "count" : "bytes");
	return 0;
}

static int
load_after(struct fw_pod *pod, struct fw_field field, uint32_t position)
{
	char name[FW_MAX_NAME + 1];
	struct fw_nearest nearest = {.wanted = name};
	uint32_t after;

	if (field.json == NULL)
		return 0;
	if (fw_read_name(field, name) < 0)
		return -1;
	after = find_workload(pod, name);
	if (after == FW_NONE) {
		for (uint32_t i = 0; i < pod->workload_count; i++)
			fw_nearest_offer(&nearest, pod->workloads[i].name);
		fw_nearest_fail(&nearest, "workload", field.document->error);
		return fw_blame(field);
	}
	/* The waits so far have no cycle, so this walk ends. */
	for (uint32_t earlier = after; earlier != FW_NONE; earlier = pod->workloads[earlier].after)
		if (earlier == position)
			return fw_refuse(field, "a cycle: by waiting for %s, %s waits for itself",
					 name, pod->workloads[position].name);
	if (fw_workload_is_endless(&pod->workloads[after]))
		return fw_refuse(field, "%s never ends, so nothing can come after it", name);
	pod->workloads[position].after = after;
	return 0;
}

int
fw_load_workloads(struct fw_loader *loader, struct fw_field list)
{
	struct fw_pod *pod = loader->pod;

	if (fw_expect_list(list, FW_MAX_WORKLOADS) < 0)
		return -1;
	pod->workload_count = fw_item_count(list);
	pod->workloads = fw_calloc(pod->workload_count, sizeof(*pod->workloads));
	for (uint32_t i = 0; i < pod->workload_count; i++)
		if (load_workload(loader, fw_item(list, i), i) < 0)
			return -1;
	for (uint32_t i = 0; i < pod->workload_count; i++)
		if (load_after(pod, fw_member(fw_item(list, i), "after"), i) < 0)
			return -1;
	for (uint32_t i = 0; i < pod->workload_count; i++)
		if (fw_check_overlaps(pod, &pod->workloads[i], list.document->error) < 0)
			return fw_blame(fw_member(fw_item(list, i), "address"));
	return 0;
}
