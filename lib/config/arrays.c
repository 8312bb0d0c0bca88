/* SPDX-License-Identifier: Apache-2.0 */
/* Takes a collective's type and count from its input files, on the caller's thread. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "config/loader.h"
#include "files/array_file.h"

struct input {
	char *path;
	struct fw_array_info info;
};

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
	if (probe_inputs(workload, local, error) < 0)
		return -1;
	return fw_check_collective(pod, workload, error);
}

int
fw_config_settle_arrays(struct fw_pod *pod, const bool *local, struct fw_error *error)
{
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++)
		if (settle(pod, &pod->scenario->workloads[i], local, error) < 0)
			return fw_fail_within(error, "%s: workloads.%u", pod->path, i);
	return 0;
}
