/* SPDX-License-Identifier: Apache-2.0 */
/* Places a collective's buffers and reads and writes their files, on the control thread. */
#include "workload/buffers.h"

#include <libgen.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "files/paths.h"

uint64_t
fw_buffers_footprint(const struct fw_pod_workload *workload, bool in_place)
{
	return in_place ? fw_workload_buffer_bytes(workload)
			: fw_workload_input_bytes(workload) + fw_workload_output_bytes(workload);
}

static bool
lists_any(const struct fw_index_list *nodes, const bool *is_member)
{
	for (uint32_t index = 0; index < nodes->count; index++) {
		if (is_member[nodes->items[index]])
			return true;
	}
	return false;
}

/* Of collectives with no `address`, the first in the file has the memory. */
static bool
claims_memory(const struct fw_pod_workload *other, const struct fw_pod_workload *workload,
	      const bool *is_member, uint64_t bytes)
{
	if (other == workload || other->type == FW_WORKLOAD_BARRIER || other->address >= bytes)
		return false;
	if (!fw_workload_is_collective(other))
		return lists_any(&other->to, is_member);
	return (other->collective.has_address || other < workload) &&
	       lists_any(&other->from, is_member);
}

/* Whether no other workload, and no `load`, uses the first bytes of the members' memory. */
static bool
memory_is_free(const struct fw_pod *pod, const struct fw_pod_workload *workload, uint64_t bytes)
{
	bool is_member[FW_MAX_ACCELERATORS] = {false};

	for (uint32_t rank = 0; rank < workload->from.count; rank++) {
		if (pod->nodes[workload->from.items[rank]].load != NULL)
			return false;
		is_member[workload->from.items[rank]] = true;
	}
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		if (claims_memory(&pod->scenario->workloads[index], workload, is_member, bytes))
			return false;
	}
	return true;
}

struct fw_layout
fw_layout_choose(const struct fw_pod *pod, uint32_t index)
{
	const struct fw_pod_workload *workload = &pod->scenario->workloads[index];
	const struct fw_pod_collective *collective = &workload->collective;
	uint64_t room = UINT64_MAX;
	bool in_place;

	for (uint32_t rank = 0; rank < workload->from.count; rank++)
		room = FW_MIN(room,
			      pod->nodes[workload->from.items[rank]].memory - workload->address);
	in_place = collective->in_place || fw_buffers_footprint(workload, false) > room;
	if (collective->has_address ||
	    (fw_buffers_footprint(workload, in_place) <= room &&
	     memory_is_free(pod, workload, fw_buffers_footprint(workload, in_place))))
		return (struct fw_layout){.in_memory = true, .in_place = in_place};
	return (struct fw_layout){.in_place = collective->in_place};
}

static void
place(struct fw_buffers *buffers, const struct fw_pod_workload *workload, bool in_place,
      uint32_t rank, uint8_t *start)
{
	const uint64_t input_bytes = fw_workload_input_bytes(workload);
	const uint64_t output_bytes = fw_workload_output_bytes(workload);

	buffers->input = start;
	buffers->output = in_place ? start : start + input_bytes;
	if (in_place && input_bytes < output_bytes)
		buffers->input += rank * input_bytes;
	if (in_place && output_bytes < input_bytes)
		buffers->output += rank * output_bytes;
	if (!fw_workload_has_input(workload, rank))
		buffers->input = NULL;
	if (!fw_workload_has_output(workload, rank))
		buffers->output = NULL;
}

/* A rank that a broadcast reaches takes the shape from the root's file, if that is here. */
static int
read_input(struct fw_buffers *buffers, const struct fw_pod_workload *workload, uint32_t rank,
	   struct fw_error *error)
{
	const struct fw_pod_collective *collective = &workload->collective;
	const bool has_input = fw_workload_has_input(workload, rank);
	char *path = fw_rank_path(collective->input, has_input ? rank : collective->root);
	struct fw_array_info info;
	int status = 0;

	if (fw_array_probe(path, collective->dtype, &info, error) == 0)
		buffers->shape = info.shape;
	if (has_input)
		status = fw_array_read(path, collective->dtype, buffers->original,
				       buffers->input_bytes / fw_dtype_size(collective->dtype),
				       error);
	free(path);
	return status;
}

/* Now, so that a long run does not end with nowhere to put its result. */
static int
make_output_folder(const char *pattern, uint32_t rank, struct fw_error *error)
{
	char *path = fw_rank_path(pattern, rank);
	int status = fw_make_folders(dirname(path), error);

	free(path);
	return status;
}

static uint8_t *
take_memory(struct fw_memory *memory, uint64_t address, uint64_t bytes)
{
	for (uint64_t at = address; at < address + bytes; at = (at | (FW_MEMORY_EXTENT - 1)) + 1)
		fw_memory_for_writing(memory, at);
	return memory->bytes + address;
}

int
fw_buffers_init(struct fw_buffers *buffers, const struct fw_pod_workload *workload,
		struct fw_layout layout, uint32_t rank, struct fw_memory *memory,
		struct fw_error *error)
{
	const struct fw_pod_collective *collective = &workload->collective;
	const uint64_t bytes = fw_buffers_footprint(workload, layout.in_place);
	const uint64_t own_bytes = layout.in_memory ? 0 : bytes;
	uint64_t original_bytes;

	*buffers = (struct fw_buffers){.shape = {.dimensions = 1}};
	if (fw_workload_has_input(workload, rank))
		buffers->input_bytes = fw_workload_input_bytes(workload);
	if (fw_workload_has_output(workload, rank))
		buffers->output_bytes = fw_workload_output_bytes(workload);
	original_bytes = collective->input != NULL ? buffers->input_bytes : 0;
	/* A byte more, since nothing cannot be mapped. */
	buffers->space_bytes = own_bytes + original_bytes +
			       (collective->output != NULL ? buffers->output_bytes : 0) + 1;
	buffers->space = fw_reserve(buffers->space_bytes, error);
	if (buffers->space == NULL)
		return -1;
	place(buffers, workload, layout.in_place, rank,
	      layout.in_memory ? take_memory(memory, workload->address, bytes) : buffers->space);
	if (collective->input != NULL) {
		buffers->original = buffers->space + own_bytes;
		if (read_input(buffers, workload, rank, error) < 0)
			return -1;
	}
	if (collective->output == NULL || buffers->output == NULL)
		return 0;
	buffers->result = buffers->space + own_bytes + original_bytes;
	return make_output_folder(collective->output, rank, error);
}

void
fw_buffers_free(struct fw_buffers *buffers)
{
	fw_unreserve(buffers->space, buffers->space_bytes);
}

int
fw_buffers_save(const struct fw_buffers *buffers, const struct fw_pod_workload *workload,
		uint32_t rank, struct fw_error *error)
{
	const enum fw_dtype dtype = workload->collective.dtype;
	char *path = fw_rank_path(workload->collective.output, rank);
	int status = fw_array_write(path, dtype, buffers->result,
				    buffers->output_bytes / fw_dtype_size(dtype), &buffers->shape,
				    error);

	free(path);
	return status;
}
