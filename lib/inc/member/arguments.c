/* SPDX-License-Identifier: Apache-2.0 */
#include "inc/member/arguments.h"

#include <inttypes.h>

#include "inc/member/group.h"

#define ARGUMENT(member, name, words, count)                               \
	{                                                                  \
		name, words, count, offsetof(struct fw_signature, member), \
			sizeof(((struct fw_signature *)NULL)->member)      \
	}

static const char *const type_words[] = {"all-reduce", "reduce",     "reduce-scatter", "all-gather",
					 "broadcast",  "all-to-all", "barrier"};

/* In the order in which they are compared: a different type makes the others differ too. */
static const struct argument {
	const char *name;
	const char *const *words; /* for its values, or NULL */
	uint8_t word_count, offset, size;
} arguments[] = {
	ARGUMENT(type, "the collective", type_words, FW_COUNT(type_words)),
	ARGUMENT(order, "the hash of the members' order", NULL, 0),
	ARGUMENT(dtype, "dtype", fw_dtype_names, FW_DTYPES),
	ARGUMENT(count, "count (in bytes, if data is only moved)", NULL, 0),
	ARGUMENT(op, "op", fw_reduce_op_names, FW_REDUCE_OPS),
	ARGUMENT(root, "the root's ID", NULL, 0),
	ARGUMENT(rounding, "rounding", fw_rounding_names, FW_ROUNDINGS),
	ARGUMENT(seed, "the seed", NULL, 0),
};

bool
fw_signatures_differ(const struct fw_signature *odd, const struct fw_signature *usual,
		     uint16_t other, struct fw_mismatch *mismatch)
{
	if (memcmp(odd, usual, sizeof(*odd)) == 0)
		return false;
	for (uint32_t index = 0; index < FW_COUNT(arguments); index++) {
		*mismatch = (struct fw_mismatch){.other = other, .argument = index};
		memcpy(&mismatch->values[0], (const char *)odd + arguments[index].offset,
		       arguments[index].size);
		memcpy(&mismatch->values[1], (const char *)usual + arguments[index].offset,
		       arguments[index].size);
		if (mismatch->values[0] != mismatch->values[1])
			break;
	}
	return true;
}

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
	if (fw_collective_is_primitive(type) &&
	    fw_pod_secure_vpod(group->pod, group->ids[0]) != NULL)
		return fw_fail(
			error,
			"a secure vpod has no primitives: its switches may touch only the buffers of a collective");
	*signature = signature_of(group, collective);
	fault = fw_signature_fault(signature, group->size, collective->address);
	if (fault == NULL)
		fault = buffer_fault(group, collective);
	return fault == NULL ? 0 : fw_fail(error, "%s", fault);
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

static void
append_mismatch(const struct fw_group *group, const struct fw_mismatch *mismatch,
		struct fw_error *error)
{
	const struct argument *argument = &arguments[mismatch->argument % FW_COUNT(arguments)];

	append_rank(group, fw_group_rank_of(group, mismatch->other % FW_MAX_ACCELERATORS), error);
	if (mismatch->values[0] == mismatch->values[1])
		return;
	fw_error_append(error, ": %s is ", argument->name);
	for (unsigned int side = 0; side < 2; side++) {
		if (mismatch->values[side] < argument->word_count)
			fw_error_append(error, "%s", argument->words[mismatch->values[side]]);
		else
			fw_error_append(error, "%" PRIu64, mismatch->values[side]);
		fw_error_append(error, "%s", side == 0 ? " at the first, and " : " at the second");
	}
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
			"the switch is gone, does not answer, or has no engine for this group",
		[FW_BUSY] = "the switch's engine was busy for the whole timeout",
		[FW_CANCELLED] = "cancelled it",
		[FW_KEY_MISMATCH] =
			"key mismatch: a switch has no collective key for this vpod, or not the same as ",
	};
	const enum fw_outcome outcome = collective->outcome;

	error->text[0] = '\0';
	if (outcome != FW_DONE && outcome != FW_NO_SWITCH && outcome != FW_BUSY &&
	    outcome != FW_KEY_MISMATCH) {
		append_rank(group, collective->culprit, error);
		fw_error_append(error, " ");
	}
	fw_error_append(error, "%s", texts[outcome]);
	if (outcome == FW_KEY_MISMATCH)
		append_rank(group, collective->culprit, error);
	if (outcome == FW_MISMATCH)
		append_mismatch(group, &collective->mismatch, error);
}
