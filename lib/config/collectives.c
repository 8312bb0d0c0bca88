/* SPDX-License-Identifier: Apache-2.0 */
/* The keys of a collective workload. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "config/loader.h"
#include "workload/overlap.h"

static int
read_members(struct fw_loader *loader, struct fw_field entry, struct fw_pod_workload *workload)
{
	struct fw_field field = fw_member(entry, "members");
	struct fw_index_list *members = &workload->from;
	const struct fw_pod *pod = loader->pod;
	struct fw_id_set allowed;

	if (fw_read_nodes(loader, field, FW_ONLY_ACCELERATORS, members) ||
	    fw_confine_workload(pod, entry, workload, &allowed))
		return -1;
	for (uint32_t rank = 0; rank < members->count; rank++)
		if (pod->nodes[members->items[rank]].kind == FW_NODE_EXTERNAL)
			return fw_refuse(field, "%s is external, so no workload can make it join",
					 pod->nodes[members->items[rank]].name);
	for (uint32_t node = 0; field.json == NULL && node < pod->accelerator_count; node++)
		if (pod->nodes[node].kind == FW_NODE_ACCELERATOR && !pod->nodes[node].host &&
		    fw_id_set_has(&allowed, pod->nodes[node].id))
			fw_index_list_add(members, node);
	if (members->count == 0)
		return fw_refuse(field,
				 "the pod has only hosts and external nodes; name the members");
	return 0;
}

static int
read_root(const struct fw_pod *pod, struct fw_field field, struct fw_pod_workload *workload)
{
	const struct fw_index_list *members = &workload->from;
	const char *name = json_string_value(field.json);
	struct fw_nearest nearest = {.wanted = name};
	uint64_t number;

	if (name == NULL || fw_parse_count(name, &number, field.document->error) == 0)
		return fw_read_small(field, fw_between(0, members->count - 1),
				     &workload->collective.root);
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
read_choices(struct fw_field field, struct fw_pod_collective *collective)
{
	uint32_t dtype = FW_DTYPES, op = FW_OP_SUM, rounding = FW_ROUND_NEAREST;
	uint32_t algorithm = FW_ALGORITHM_SWITCH;

	if (fw_read_choice(fw_member(field, "dtype"), "dtype", fw_dtype_names, &dtype) ||
	    fw_read_choice(fw_member(field, "op"), "operation", fw_reduce_op_names, &op) ||
	    fw_read_choice(fw_member(field, "rounding"), "rounding", fw_rounding_names,
			   &rounding) ||
	    fw_read_choice(fw_member(field, "algorithm"), "algorithm", fw_algorithm_words,
			   &algorithm))
		return -1;
	collective->dtype = dtype;
	collective->op = op;
	collective->rounding = rounding;
	collective->algorithm = algorithm;
	return fw_read_flag(fw_member(field, "in_place"), &collective->in_place);
}

static int
read_path(const struct fw_pod *pod, struct fw_field field, enum fw_collective_type type,
	  char **path)
{
	const char *text = NULL;

	if (fw_read_text(field, &text) < 0)
		return -1;
	if (text == NULL)
		return 0;
	if (type == FW_BARRIER)
		return fw_refuse(field, "a barrier carries no data");
	if (strlen(text) >= PATH_MAX)
		return fw_refuse(field, "the path is too long");
	*path = fw_path_beside(pod->path, text);
	return 0;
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
fw_read_collective(struct fw_loader *loader, struct fw_field field,
		   struct fw_pod_workload *workload)
{
	struct fw_field output = fw_member(field, "output"), address = fw_member(field, "address");
	struct fw_pod_collective *collective = &workload->collective;
	const struct fw_pod *pod = loader->pod;

	collective->type = (enum fw_collective_type)(workload->type - FW_WORKLOAD_ALL_REDUCE);
	collective->count = FW_COUNT_OF_INPUT;
	collective->has_address = address.json != NULL;
	if (read_members(loader, field, workload) ||
	    read_root(pod, fw_member(field, "root"), workload) || read_choices(field, collective) ||
	    fw_read_number(fw_member(field, "count"), fw_between(0, FW_MAX_COLLECTIVE_BYTES),
			   &collective->count) ||
	    fw_read_number(address, fw_size_between(0, FW_MAX_ADDRESS), &workload->address) ||
	    read_path(pod, fw_member(field, "input"), collective->type, &collective->input) ||
	    read_path(pod, output, collective->type, &collective->output))
		return -1;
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
