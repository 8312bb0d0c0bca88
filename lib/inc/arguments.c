/* SPDX-License-Identifier: Apache-2.0 */
#include "inc/arguments.h"

#include "inc/group.h"

static const char *
primitive_fault(const struct fw_signature *signature, uint64_t address)
{
	const uint64_t bytes = fw_signature_part_bytes(signature);
	const unsigned int width = signature->atomic_bytes;

	if (address >= FW_WINDOW_SPACE - FW_MAX_COLLECTIVE_BYTES)
		return "the address is beyond any memory";
	if (signature->type != FW_MULTICAST_ATOMIC)
		return address % FW_BLOCK == 0 || address % FW_BLOCK + bytes <= FW_BLOCK
			       ? NULL
			       : "the address must be a multiple of 256, unless all lies in one such block";
	if (signature->atomic_op >= FW_ATOMIC_OPS || bytes != sizeof(struct fw_atomic_operands))
		return "unknown atomic operation";
	if (__builtin_popcount(width) != 1 || width > sizeof(uint64_t) || address % width != 0)
		return "an atomic has 1, 2, 4 or 8 bytes, and an address that is a multiple of that";
	return NULL;
}

const char *
fw_signature_fault(const struct fw_signature *signature, uint32_t ranks, uint64_t address)
{
	const enum fw_collective_type type = signature->type;
	uint32_t parts;

	if (type >= FW_COLLECTIVE_TYPES || signature->dtype >= FW_DTYPES ||
	    signature->rounding >= FW_ROUNDINGS)
		return "unknown collective, type or rounding";
	if (!fw_op_applies(signature->dtype, signature->op))
		return "the operation does not apply to the type";
	parts = FW_MAX(fw_collective_input_parts(type, ranks),
		       fw_collective_output_parts(type, ranks));
	if (signature->count > FW_MAX_COLLECTIVE_BYTES / fw_dtype_size(signature->dtype) / parts)
		return "a buffer is larger than the limit of 8GiB";
	return fw_collective_is_primitive(type) ? primitive_fault(signature, address) : NULL;
}

/* Data that is only moved is compared as bytes, whatever type each member calls it. */
static struct fw_signature
signature_of(const struct fw_group *group, const struct fw_collective *collective)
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
		signature.op = FW_MIN((unsigned int)reduction->op, FW_REDUCE_OPS);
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
fw_collective_sign(const struct fw_group *group, const struct fw_collective *collective,
		   struct fw_signature *signature, struct fw_error *error)
{
	const enum fw_collective_type type = collective->type;
	const char *fault;

	if ((unsigned int)type >= FW_COLLECTIVE_TYPES ||
	    (unsigned int)collective->reduction.dtype >= FW_DTYPES || collective->vc >= FW_CHANNELS)
		return fw_fail(error, "unknown collective, type or channel");
	if ((type == FW_REDUCE || type == FW_BROADCAST) && collective->root >= group->size)
		return fw_fail(error, "the root is %u, but the group has %u members",
			       collective->root, group->size);
	if (fw_collective_is_primitive(type) && !fw_group_has_engine(group))
		return fw_fail(
			error,
			"it needs an engine, and no switch with a collectives stage serves this group");
	*signature = signature_of(group, collective);
	fault = fw_signature_fault(signature, group->size, collective->address);
	if (fault == NULL)
		fault = buffer_fault(group, collective);
	return fault == NULL ? 0 : fw_fail(error, "%s", fault);
}

void
fw_collective_explain(const struct fw_group *group, const struct fw_collective *collective,
		      struct fw_error *error)
{
	static const char *const texts[FW_OUTCOMES] = {
		[FW_DONE] = "it succeeded",
		[FW_MISSING] = "is missing: it did not come or answer in time, or its link is down",
		[FW_MISMATCH] =
			"has a mismatch with another rank: the collective, count, dtype, op, root, rounding, seed and order of members must all agree",
		[FW_REFUSED] =
			"was refused: a filter denies it, or the address is not in its memory",
		[FW_NO_SWITCH] =
			"the switch is gone, does not answer, or has no engine for this group",
		[FW_BUSY] = "the switch's engine was busy for the whole timeout",
		[FW_CANCELLED] = "cancelled it",
	};
	const struct fw_pod *pod = group->pod;
	const enum fw_outcome outcome = collective->outcome;

	if (outcome == FW_DONE || outcome == FW_NO_SWITCH || outcome == FW_BUSY)
		fw_fail(error, "%s", texts[outcome]);
	else if (collective->culprit == FW_NONE)
		fw_fail(error, "a rank %s", texts[outcome]);
	else
		fw_fail(error, "rank %u (%s) %s", collective->culprit,
			pod->nodes[pod->node_of_id[group->ids[collective->culprit]]].name,
			texts[outcome]);
}
