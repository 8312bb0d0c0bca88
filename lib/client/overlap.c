/* SPDX-License-Identifier: Apache-2.0 */
/* Which buffers of one operation may overlap. */
#include "client/client.h"

/* How a buffer lies to a range of this accelerator's own memory. */
enum overlap {
	APART,
	SAME,
	BUFFER_BELOW,
	BUFFER_ABOVE,
	IRREGULAR, /* the range is in several regions that do not lie side by side */
};

static bool
intersect(const void *one, uint64_t one_length, const void *other, uint64_t other_length)
{
	return (uintptr_t)one - (uintptr_t)other < other_length ||
	       (uintptr_t)other - (uintptr_t)one < one_length;
}

static enum overlap
compare(struct flitway_node *node, uint64_t address, const void *buffer, uint64_t length)
{
	bool overlaps = false, regular = true;
	uintptr_t start = 0;

	for (uint64_t offset = 0; offset < length;) {
		struct fw_region part =
			fw_memory_from(&node->accelerator->memory, address + offset, false);

		if (part.length == 0)
			break;
		part.length = FW_MIN(part.length, length - offset);
		if (offset == 0)
			start = (uintptr_t)part.bytes;
		regular &= (uintptr_t)part.bytes == start + offset;
		overlaps |= intersect(part.bytes, part.length, buffer, length);
		offset += part.length;
	}
	if (!overlaps || !regular)
		return overlaps ? IRREGULAR : APART;
	if ((uintptr_t)buffer == start)
		return SAME;
	return (uintptr_t)buffer < start ? BUFFER_BELOW : BUFFER_ABOVE;
}

/* As memmove() does, it starts at the end from which nothing is overwritten before it is read. */
static int
check_transfer(struct flitway_request *request)
{
	struct fw_transfer *transfer = &request->transfer;
	const enum overlap overlap =
		compare(request->node, transfer->address, transfer->data, transfer->length);

	if (overlap == IRREGULAR)
		return fw_report(FLITWAY_INVALID,
				 "`data` overlaps the memory that is accessed, which lies in "
				 "several separate regions");
	transfer->backward =
		overlap == (request->operation == FW_OPERATION_READ ? BUFFER_ABOVE : BUFFER_BELOW);
	return FLITWAY_OK;
}

/* After a fault a primitive is done again, so its source must stay as it was. */
static int
check_primitive(struct flitway_request *request, uint64_t length)
{
	const struct fw_collective *primitive = &request->collective;
	const bool reads = primitive->type == FW_READ_REDUCE;
	const void *buffer = reads ? primitive->output : primitive->input;
	const enum overlap overlap = compare(request->node, primitive->address, buffer, length);

	if (overlap == APART || (overlap == SAME && !reads))
		return FLITWAY_OK;
	return fw_report(FLITWAY_INVALID, "%s",
			 reads ? "`output` overlaps this member's own memory at `address`"
			       : "`data` overlaps this member's own memory at `address`, "
				 "and does not start there");
}

static int
check_collective(const struct flitway_request *request, uint64_t part)
{
	const struct fw_collective *collective = &request->collective;
	const uint32_t ranks = request->group->count;
	const uint64_t input_length = part * fw_collective_input_parts(collective->type, ranks);
	const uint64_t output_length = part * fw_collective_output_parts(collective->type, ranks);
	const uintptr_t input = (uintptr_t)collective->input,
			output = (uintptr_t)collective->output;
	const uint64_t own = input_length == output_length ? 0 : request->group->rank * part;

	if (input == 0 || output == 0 ||
	    !intersect(collective->input, input_length, collective->output, output_length) ||
	    (input_length < output_length ? input - output : output - input) == own)
		return FLITWAY_OK;
	if (input_length == output_length)
		return fw_report(FLITWAY_INVALID,
				 "`input` and `output` overlap; in place, they must be equal");
	return fw_report(FLITWAY_INVALID,
			 "`input` and `output` overlap; in place, `%s` must be part %d of `%s`",
			 input_length < output_length ? "input" : "output", request->group->rank,
			 input_length < output_length ? "output" : "input");
}

int
fw_check_overlap(struct flitway_request *request)
{
	const struct fw_collective *collective = &request->collective;
	uint64_t part;

	if (request->operation == FW_OPERATION_READ || request->operation == FW_OPERATION_WRITE)
		return request->transfer.rank == request->node->rank ? check_transfer(request)
								     : FLITWAY_OK;
	/* lib/inc refuses what is too large. */
	if (request->operation != FW_OPERATION_GROUP || collective->count == 0 ||
	    collective->count > FW_MAX_COLLECTIVE_BYTES)
		return FLITWAY_OK;
	part = collective->count * fw_dtype_size(collective->reduction.dtype);
	return fw_collective_is_primitive(collective->type) ? check_primitive(request, part)
							    : check_collective(request, part);
}
