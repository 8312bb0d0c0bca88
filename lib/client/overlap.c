/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Checks that buffers overlap only as they may, within one operation and between collectives. It
 * runs on the caller's thread, with the node's lock.
 */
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
intersect(struct fw_user_buffer one, struct fw_user_buffer other)
{
	const uintptr_t distance = (uintptr_t)one.start - (uintptr_t)other.start;

	return one.length > 0 && other.length > 0 &&
	       (distance < other.length || -distance < one.length);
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
		overlaps |= intersect((struct fw_user_buffer){part.bytes, part.length},
				      (struct fw_user_buffer){buffer, length});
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

static uint64_t
part_bytes(const struct fw_collective *collective)
{
	return collective->count * fw_dtype_size(collective->reduction.dtype);
}

static void
find_buffers(struct flitway_request *request)
{
	const struct fw_collective *collective = &request->collective;
	const uint32_t inputs = fw_collective_input_parts(collective->type, request->group->count);
	const uint32_t outputs =
		fw_collective_output_parts(collective->type, request->group->count);

	if (collective->input != NULL)
		request->input.buffer =
			(struct fw_user_buffer){collective->input, inputs * part_bytes(collective)};
	/* A broadcast leaves its root's data as it is. */
	if (collective->output != NULL &&
	    (collective->type != FW_BROADCAST || collective->input == NULL))
		request->output.buffer = (struct fw_user_buffer){collective->output,
								 outputs * part_bytes(collective)};
}

static int
check_layout(const struct flitway_request *request)
{
	const struct fw_user_buffer input = request->input.buffer, output = request->output.buffer;
	const bool gathers = input.length < output.length;
	const uintptr_t smaller = (uintptr_t)(gathers ? input : output).start;
	const uintptr_t larger = (uintptr_t)(gathers ? output : input).start;
	const int rank = request->group->rank;

	if (!intersect(input, output))
		return FLITWAY_OK;
	if (input.length == output.length && smaller != larger)
		return fw_report(FLITWAY_INVALID,
				 "`input` and `output` overlap; in place, they must be equal");
	if (input.length != output.length &&
	    smaller - larger != rank * part_bytes(&request->collective))
		return fw_report(
			FLITWAY_INVALID,
			"`input` and `output` overlap; in place, `%s` must be part %d of `%s`",
			gathers ? "input" : "output", rank, gathers ? "output" : "input");
	return FLITWAY_OK;
}

/*
 * Collectives run side by side. One that has ended counts until it is collected, so that all
 * members come to the same answer.
 */
static int
check_others(const struct flitway_request *request)
{
	const struct flitway_node *node = request->node;

	if (fw_intervals_overlap(node->inputs, request->output.buffer) ||
	    fw_intervals_overlap(node->outputs, request->output.buffer) ||
	    fw_intervals_overlap(node->outputs, request->input.buffer))
		return fw_report(FLITWAY_INVALID,
				 "a buffer overlaps one of an earlier collective, and one of "
				 "the two is an output; wait for that collective first");
	return FLITWAY_OK;
}

int
fw_check_overlap(struct flitway_request *request)
{
	if (request->operation == FW_OPERATION_READ || request->operation == FW_OPERATION_WRITE)
		return request->transfer.rank == request->node->rank ? check_transfer(request)
								     : FLITWAY_OK;
	if (request->operation != FW_OPERATION_GROUP)
		return FLITWAY_OK;
	if (fw_collective_is_primitive(request->collective.type))
		return check_primitive(request, part_bytes(&request->collective));
	find_buffers(request);
	return check_layout(request) < 0 ? FLITWAY_INVALID : check_others(request);
}
