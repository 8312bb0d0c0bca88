/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Completes and checks a collective workload, on the caller's thread: from the pod file, and later
 * with the type and count of its input files.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/loader.h"
#include "files/array_file.h"
#include "workload/plan.h"

struct input {
	char *path;
	struct fw_array_info info;
};

static uint32_t
read_root(const struct fw_pod *pod, struct fw_field field, const struct fw_index_list *members)
{
	const char *name = json_string_value(field.json);
	struct fw_nearest nearest = {.wanted = name};
	uint64_t number;

	if (name == NULL || fw_parse_count(name, &number, field.document->error) == 0)
		return fw_read_count(field, 0, members->count - 1, 0);
	for (uint32_t rank = 0; rank < members->count; rank++) {
		if (strcmp(pod->nodes[members->items[rank]].name, name) == 0)
			return rank;
		fw_nearest_offer(&nearest, pod->nodes[members->items[rank]].name);
	}
	fw_nearest_fail(&nearest, "member", field.document->error);
	fw_blame(field);
}

static int
check_memory(const struct fw_pod *pod, const struct fw_pod_workload *workload,
	     struct fw_error *error)
{
	const uint64_t bytes = fw_workload_buffer_bytes(workload);

	for (uint32_t rank = 0; rank < workload->from.count; rank++) {
		const struct fw_pod_node *member = &pod->nodes[workload->from.items[rank]];

		if (workload->address + bytes > member->memory)
			return fw_fail(error,
				       "%s at address 0x%" PRIx64
				       " do not fit in the %s memory of %s",
				       fw_size_text(bytes).text, workload->address,
				       fw_size_text(member->memory).text, member->name);
	}
	return 0;
}

/* What can be checked only once the type and the count are known. */
static int
check_alone(const struct fw_pod *pod, const struct fw_pod_workload *workload,
	    struct fw_error *error)
{
	const struct fw_pod_collective *collective = &workload->collective;

	if (fw_collective_reduces(collective->type) &&
	    !fw_op_applies(collective->dtype, collective->op))
		return fw_fail(error, "the operation %s is for integers, and the dtype is %s",
			       fw_reduce_op_names[collective->op],
			       fw_dtype_names[collective->dtype]);
	if (collective->count > FW_MAX_COLLECTIVE_BYTES ||
	    fw_workload_buffer_bytes(workload) > FW_MAX_COLLECTIVE_BYTES)
		return fw_fail(error, "a count of %" PRIu64 " is past the limit of %s for a buffer",
			       collective->count, fw_size_text(FW_MAX_COLLECTIVE_BYTES).text);
	return collective->has_address ? check_memory(pod, workload, error) : 0;
}

void
fw_finish_collective(const struct fw_pod *pod, struct fw_field field,
		     struct fw_pod_workload *workload)
{
	struct fw_pod_collective *collective = &workload->collective;
	struct fw_field output = fw_member(field, "output");

	collective->type = (enum fw_collective_type)(workload->type - FW_WORKLOAD_ALL_REDUCE);
	collective->has_address = fw_has(field, "address");
	if (workload->from.count == 0)
		fw_refuse(fw_member(field, "members"),
			  "the pod has only hosts and external nodes; name the members");
	collective->root = read_root(pod, fw_member(field, "root"), &workload->from);
	if (collective->type == FW_BARRIER && (collective->input != NULL || output.json != NULL))
		fw_refuse(collective->input != NULL ? fw_member(field, "input") : output,
			  "a barrier carries no data");
	if (collective->output != NULL && strstr(collective->output, FW_RANK_MARK) == NULL &&
	    collective->type != FW_REDUCE && workload->from.count > 1)
		fw_refuse(output, "%u ranks would write this one file; put %s in its name",
			  workload->from.count, FW_RANK_MARK);
	if (collective->input != NULL)
		return;
	if (collective->type == FW_BARRIER)
		collective->count = 0;
	if (collective->count == FW_COUNT_OF_INPUT)
		fw_refuse(field, "give \"count\" or \"input\"");
	if (collective->dtype == FW_DTYPES)
		collective->dtype = FW_FP32;
	fw_blame_if_failed(field, check_alone(pod, workload, field.document->error));
}

static bool
is_local(const struct fw_pod_workload *workload, const bool *local, uint32_t rank)
{
	return local == NULL || local[workload->from.items[rank]];
}

static bool
agree(const struct fw_array_info *a, const struct fw_array_info *b)
{
	return a->dtype == b->dtype && a->count == b->count &&
	       (!a->is_npy || !b->is_npy || fw_shape_equal(&a->shape, &b->shape));
}

/* One that most others agree with, if there is such a one (Boyer and Moore's vote). */
static const struct input *
most_usual(const struct input *inputs, uint32_t count)
{
	const struct input *candidate = inputs;
	uint32_t lead = 0, alike = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (lead == 0)
			candidate = &inputs[i];
		lead += agree(&candidate->info, &inputs[i].info) ? 1 : -1;
	}
	for (uint32_t i = 0; i < count; i++)
		alike += agree(&candidate->info, &inputs[i].info);
	return 2 * alike > count ? candidate : inputs;
}

static int
refuse_odd(const struct input *odd, const struct input *usual, struct fw_error *error)
{
	char *odd_shape, *usual_shape;

	if (odd->info.dtype != usual->info.dtype)
		return fw_fail(error, "%s holds %s, but %s holds %s", odd->path,
			       fw_dtype_names[odd->info.dtype], usual->path,
			       fw_dtype_names[usual->info.dtype]);
	if (odd->info.count != usual->info.count)
		return fw_fail(error, "%s has %" PRIu64 " elements, but %s has %" PRIu64, odd->path,
			       odd->info.count, usual->path, usual->info.count);
	odd_shape = fw_shape_text(&odd->info.shape);
	usual_shape = fw_shape_text(&usual->info.shape);
	fw_fail(error, "%s has the shape %s, but %s has %s", odd->path, odd_shape, usual->path,
		usual_shape);
	free(odd_shape);
	free(usual_shape);
	return -1;
}

static int
adopt(struct fw_pod_workload *workload, const struct input *inputs, uint32_t count,
      struct fw_error *error)
{
	struct fw_pod_collective *collective = &workload->collective;
	const uint32_t parts = fw_collective_input_parts(collective->type, workload->from.count);
	const struct input *usual = most_usual(inputs, count);
	const uint64_t elements = usual->info.count;

	for (uint32_t i = 0; i < count; i++)
		if (!agree(&inputs[i].info, &usual->info))
			return refuse_odd(&inputs[i], usual, error);
	if (elements % parts != 0)
		return fw_fail(error,
			       "%s has %" PRIu64 " elements, which do not divide among %u ranks",
			       usual->path, elements, parts);
	if (collective->count != FW_COUNT_OF_INPUT && collective->count != elements / parts)
		return fw_fail(error,
			       "%s has %" PRIu64 " elements, but a \"count\" of %" PRIu64
			       " needs %" PRIu64,
			       usual->path, elements, collective->count, collective->count * parts);
	collective->dtype = usual->info.dtype;
	collective->count = elements / parts;
	return 0;
}

/* Those of local members; and a broadcast's, if it is here and has something to tell. */
static bool
is_consulted(const struct fw_pod_workload *workload, const bool *local, uint32_t rank,
	     const char *path)
{
	const struct fw_pod_collective *collective = &workload->collective;

	if (!fw_workload_has_input(workload, rank))
		return false;
	return is_local(workload, local, rank) ||
	       (collective->type == FW_BROADCAST && eaccess(path, F_OK) == 0 &&
		(collective->count == FW_COUNT_OF_INPUT || collective->dtype == FW_DTYPES));
}

static int
do_without_inputs(struct fw_pod_collective *collective, struct fw_error *error)
{
	if (collective->count == FW_COUNT_OF_INPUT)
		return fw_fail(error,
			       "the root's input is not here, so give \"count\" and \"dtype\"");
	if (collective->dtype == FW_DTYPES)
		collective->dtype = FW_FP32;
	return 0;
}

static int
probe_inputs(struct fw_pod_workload *workload, const bool *local, struct fw_error *error)
{
	struct fw_pod_collective *collective = &workload->collective;
	struct input *inputs = fw_calloc(workload->from.count, sizeof(*inputs));
	uint32_t count = 0;
	int status = 0;

	for (uint32_t rank = 0; rank < workload->from.count && status == 0; rank++) {
		char *path = fw_rank_path(collective->input, rank);

		if (!is_consulted(workload, local, rank, path)) {
			free(path);
			continue;
		}
		inputs[count].path = path;
		status = fw_array_probe(path, collective->dtype, &inputs[count++].info, error);
	}
	if (status == 0)
		status = count > 0 ? adopt(workload, inputs, count, error)
				   : do_without_inputs(collective, error);
	while (count > 0)
		free(inputs[--count].path);
	free(inputs);
	return status;
}

static int
settle(const struct fw_pod *pod, struct fw_pod_workload *workload, const bool *local,
       struct fw_error *error)
{
	bool has_local_member = false;

	for (uint32_t rank = 0; rank < workload->from.count; rank++)
		has_local_member |= is_local(workload, local, rank);
	if (!has_local_member || workload->collective.input == NULL)
		return 0;
	if (probe_inputs(workload, local, error) < 0 || check_alone(pod, workload, error) < 0)
		return -1;
	return fw_check_overlaps(pod, workload, error);
}

int
fw_config_settle_arrays(struct fw_pod *pod, const bool *local, struct fw_error *error)
{
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++)
		if (settle(pod, &pod->scenario->workloads[i], local, error) < 0)
			return fw_fail_within(error, "%s: workloads.%u", pod->path, i);
	return 0;
}
