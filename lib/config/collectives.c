/* SPDX-License-Identifier: Apache-2.0 */
/* Completes and checks a collective workload of a pod file, on the caller's thread. */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "config/loader.h"
#include "workload/overlap.h"

static int
read_root(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	const struct fw_index_list *members = &workload->from;
	const char *name = json_string_value(field.json);
	struct fw_nearest nearest = {.wanted = name};
	uint64_t number = 0;

	if (name == NULL || fw_parse_count(name, &number, field.document->error) == 0) {
		const int status = fw_read_count(field, 0, members->count - 1, &number);

		workload->collective.root = number;
		return status;
	}
	for (uint32_t rank = 0; rank < members->count; rank++) {
		if (strcmp(pod->nodes[members->items[rank]].name, name) == 0) {
			workload->collective.root = rank;
			return 0;
		}
		fw_nearest_offer(&nearest, pod->nodes[members->items[rank]].name);
	}
	fw_nearest_fail(&nearest, "member", field.document->error);
	return fw_blame(field);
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

int
fw_check_collective(const struct fw_pod *pod, const struct fw_pod_workload *workload,
		    struct fw_error *error)
{
	return check_alone(pod, workload, error) < 0 ? -1 : fw_check_overlaps(pod, workload, error);
}

int
fw_finish_collective(const struct fw_pod *pod, struct fw_field field,
		     struct fw_pod_workload *workload)
{
	struct fw_pod_collective *collective = &workload->collective;
	struct fw_field output = fw_member(field, "output");

	collective->type = (enum fw_collective_type)(workload->type - FW_WORKLOAD_ALL_REDUCE);
	collective->has_address = fw_has(field, "address");
	if (workload->from.count == 0)
		return fw_refuse(fw_member(field, "members"),
				 "the pod has only hosts and external nodes; name the members");
	if (read_root(pod, fw_member(field, "root"), workload) < 0)
		return -1;
	if (collective->type == FW_BARRIER && (collective->input != NULL || output.json != NULL))
		return fw_refuse(collective->input != NULL ? fw_member(field, "input") : output,
				 "a barrier carries no data");
	if (collective->output != NULL && strstr(collective->output, FW_RANK_MARK) == NULL &&
	    collective->type != FW_REDUCE && workload->from.count > 1)
		return fw_refuse(output, "%u ranks would write this one file; put %s in its name",
				 workload->from.count, FW_RANK_MARK);
	if (collective->input != NULL)
		return 0;
	if (collective->type == FW_BARRIER)
		collective->count = 0;
	if (collective->count == FW_COUNT_OF_INPUT)
		return fw_refuse(field, "give \"count\" or \"input\"");
	if (collective->dtype == FW_DTYPES)
		collective->dtype = FW_FP32;
	return check_alone(pod, workload, field.document->error) < 0 ? fw_blame(field) : 0;
}
