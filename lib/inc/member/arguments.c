/* SPDX-License-Identifier: Apache-2.0 */
/* Checks a collective's arguments and explains its failure, on the accelerator's worker. */
#include "inc/member/group.h"

/* Data that is only moved is compared as bytes, whatever type each member calls it. */
struct fw_signature
fw_collective_signature(const struct fw_group *group, const struct fw_collective *collective)
{
	const struct fw_reduction *reduction = &collective->reduction;
	const enum fw_collective_type type = collective->type;
	struct fw_signature signature = {.order = group->order, .type = type, .dtype = FW_UINT8};

	if (fw_collective_is_primitive(type))
		signature.root = group->ids[group->rank];
	else if (type == FW_REDUCE || type == FW_BROADCAST)
		signature.root = group->ids[collective->root];
	if (type == FW_MULTICAST_ATOMIC) {
		signature.count = sizeof(struct fw_atomic_operands);
		signature.atomic_op = FW_MIN((unsigned int)collective->atomic.op, FW_ATOMIC_OPS);
		signature.atomic_bytes = FW_MIN(collective->atomic.bytes, UINT8_MAX);
	} else if (fw_collective_reduces(type)) {
		signature.count = collective->count;
		signature.dtype = reduction->dtype;
		signature.op = reduction->op;
		signature.rounding = FW_MIN((unsigned int)reduction->rounding, FW_ROUNDINGS);
		signature.seed = reduction->rounding == FW_ROUND_STOCHASTIC ? reduction->seed : 0;
	} else if (type != FW_BARRIER) {
		signature.count = FW_MIN(collective->count, FW_MAX_COLLECTIVE_BYTES + 1) *
				  fw_dtype_size(reduction->dtype);
	}
	return signature;
}

static const char *
buffer_fault(const struct fw_group *group, const struct fw_collective *collective)
{
	const enum fw_collective_type type = collective->type;
	const bool is_root = group->rank == collective->root;

	if (type == FW_BARRIER || type == FW_MULTICAST_ATOMIC || collective->count == 0)
		return NULL;
	if (collective->input == NULL && type != FW_READ_REDUCE &&
	    (type != FW_BROADCAST || is_root))
		return "the input is missing";
	if (collective->output == NULL && type != FW_MULTICAST_WRITE &&
	    (type != FW_BROADCAST || !is_root) && (type != FW_REDUCE || is_root))
		return "the output is missing";
	return NULL;
}

int
fw_collective_check(const struct fw_group *group, const struct fw_collective *collective,
		    struct fw_error *error)
{
	const enum fw_collective_type type = collective->type;
	const struct fw_reduction *reduction = &collective->reduction;
	struct fw_signature signature;
	const char *fault;

	if ((unsigned int)type >= FW_COLLECTIVE_TYPES || collective->vc >= FW_CHANNELS)
		return fw_fail(error, "unknown collective or channel");
	if ((type == FW_REDUCE || type == FW_BROADCAST) && collective->root >= group->size)
		return fw_fail(error, "root %d is not among the group's %u ranks",
			       (int)collective->root, group->size);
	if ((unsigned int)reduction->dtype >= FW_DTYPES)
		return fw_fail(error, "there is no type %d", (int)reduction->dtype);
	if ((unsigned int)reduction->op >= FW_REDUCE_OPS)
		return fw_fail(error, "there is no operation %d", (int)reduction->op);
	if (fw_collective_reduces(type) && !fw_op_applies(reduction->dtype, reduction->op))
		return fw_fail(error, "%s does not apply to %s", fw_reduce_op_names[reduction->op],
			       fw_dtype_names[reduction->dtype]);
	if (fw_collective_is_primitive(type) && !fw_group_has_engine(group))
		return fw_fail(
			error,
			"it needs an engine, and no switch with a collectives stage serves this group");
	if (fw_collective_is_primitive(type) &&
	    fw_pod_secure_vpod(group->pod, group->ids[0]) != NULL)
		return fw_fail(
			error,
			"a secure vpod has no primitives: its switches may touch only the buffers of a collective");
	signature = fw_collective_signature(group, collective);
	fault = fw_signature_fault(&signature, group->size, collective->address);
	if (fault == NULL)
		fault = buffer_fault(group, collective);
	return fault == NULL ? 0 : fw_fail(error, "%s", fault);
}

bool
fw_collective_is_out_of_step(const struct fw_collective *collective)
{
	return collective->outcome == FW_MISMATCH &&
	       fw_mismatch_is_of_history(&collective->mismatch);
}

static void
append_rank(const struct fw_group *group, uint32_t rank, struct fw_error *error)
{
	if (rank == FW_NONE)
		fw_error_append(error, "a rank");
	else
		fw_error_append(error, "rank %u (%s)", rank,
				group->pod->nodes[group->pod->node_of_id[group->ids[rank]]].name);
}

void
fw_collective_explain(const struct fw_group *group, const struct fw_collective *collective,
		      struct fw_error *error)
{
	static const char *const texts[FW_LOST] = {
		[FW_DONE] = "it succeeded",
		[FW_MISSING] = "is missing: it did not come or answer in time, or its link is down",
		[FW_MISMATCH] = "has a mismatch with ",
		[FW_REFUSED] =
			"was refused: a filter or a vpod forbids it, the keys differ, or the address is not in its memory",
		[FW_NO_SWITCH] =
			"reaches no switch: it is gone, does not answer, or has no engine for this group",
		[FW_BUSY] = "the switch's engine was busy for the whole timeout",
		[FW_CANCELLED] = "cancelled it",
		[FW_KEY_MISMATCH] =
			"key mismatch: a switch has no collective key for this vpod, or not the same as ",
	};
	const enum fw_outcome outcome = collective->outcome;

	error->text[0] = '\0';
	if (outcome != FW_DONE && outcome != FW_BUSY && outcome != FW_KEY_MISMATCH) {
		append_rank(group, outcome == FW_NO_SWITCH ? group->rank : collective->failed_rank,
			    error);
		fw_error_append(error, " ");
	}
	fw_error_append(error, "%s", texts[outcome]);
	if (outcome == FW_KEY_MISMATCH)
		append_rank(group, collective->failed_rank, error);
	if (outcome == FW_MISMATCH) {
		append_rank(
			group,
			fw_group_rank_of(group, collective->mismatch.other % FW_MAX_ACCELERATORS),
			error);
		fw_mismatch_describe(&collective->mismatch, error);
	}
}
