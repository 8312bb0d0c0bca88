/* SPDX-License-Identifier: Apache-2.0 */
/* The library's collectives and group primitives, on the caller's thread. */
#include "client/client.h"

_Static_assert((int)FLITWAY_UINT8 == FW_UINT8 && (int)FLITWAY_BF16 == FW_BF16 &&
		       (int)FLITWAY_FP64 == FW_FP64,
	       "types are numbered alike");
_Static_assert((int)FLITWAY_AVG == FW_OP_AVG && (int)FLITWAY_XOR == FW_OP_XOR,
	       "operations are numbered alike");

static struct fw_collective
reducing(enum fw_collective_type kind, const void *input, void *output, size_t count,
	 enum flitway_type type, enum flitway_op op)
{
	return (struct fw_collective){
		.type = kind,
		.reduction = {.dtype = (enum fw_dtype)type, .op = (enum fw_reduce_op)op},
		.count = count,
		.input = input,
		.output = output,
	};
}

static struct fw_collective
moving(enum fw_collective_type kind, const void *input, void *output, size_t length)
{
	return reducing(kind, input, output, length, FLITWAY_UINT8, FLITWAY_SUM);
}

static int
submit(struct flitway_group *group, struct fw_collective collective,
       struct flitway_request **handle)
{
	struct flitway_request request = {
		.group = group, .operation = FW_OPERATION_GROUP, .collective = collective};

	if (group == NULL)
		return fw_request_refuse(handle, fw_report_null("group"));
	request.node = group->node;
	return fw_request_submit(&request, handle);
}

static bool
is_root(const struct flitway_group *group, int root)
{
	return group != NULL && group->rank == root;
}

int
flitway_all_reduce(struct flitway_group *group, const void *input, void *output, size_t count,
		   enum flitway_type type, enum flitway_op op, struct flitway_request **request)
{
	return submit(group, reducing(FW_ALL_REDUCE, input, output, count, type, op), request);
}

int
flitway_reduce(struct flitway_group *group, const void *input, void *output, size_t count,
	       enum flitway_type type, enum flitway_op op, int root,
	       struct flitway_request **request)
{
	struct fw_collective reduce =
		reducing(FW_REDUCE, input, is_root(group, root) ? output : NULL, count, type, op);

	reduce.root = root;
	return submit(group, reduce, request);
}

int
flitway_reduce_scatter(struct flitway_group *group, const void *input, void *output, size_t count,
		       enum flitway_type type, enum flitway_op op, struct flitway_request **request)
{
	return submit(group, reducing(FW_REDUCE_SCATTER, input, output, count, type, op), request);
}

int
flitway_all_gather(struct flitway_group *group, const void *input, void *output, size_t length,
		   struct flitway_request **request)
{
	return submit(group, moving(FW_ALL_GATHER, input, output, length), request);
}

int
flitway_broadcast(struct flitway_group *group, void *data, size_t length, int root,
		  struct flitway_request **request)
{
	struct fw_collective broadcast =
		moving(FW_BROADCAST, is_root(group, root) ? data : NULL, data, length);

	broadcast.root = root;
	return submit(group, broadcast, request);
}

int
flitway_all_to_all(struct flitway_group *group, const void *input, void *output, size_t length,
		   struct flitway_request **request)
{
	return submit(group, moving(FW_ALL_TO_ALL, input, output, length), request);
}

int
flitway_barrier(struct flitway_group *group, struct flitway_request **request)
{
	return submit(group, moving(FW_BARRIER, NULL, NULL, 0), request);
}

static struct fw_collective
at(uint64_t address, struct fw_collective primitive)
{
	primitive.address = address;
	return primitive;
}

int
flitway_read_reduce(struct flitway_group *group, uint64_t address, void *output, size_t count,
		    enum flitway_type type, enum flitway_op op, struct flitway_request **request)
{
	return submit(group, at(address, reducing(FW_READ_REDUCE, NULL, output, count, type, op)),
		      request);
}

int
flitway_multicast_write(struct flitway_group *group, uint64_t address, const void *data,
			size_t length, struct flitway_request **request)
{
	return submit(group, at(address, moving(FW_MULTICAST_WRITE, data, NULL, length)), request);
}

int
flitway_multicast_atomic(struct flitway_group *group, uint64_t address, size_t bytes,
			 enum flitway_atomic_op op, uint64_t value, uint64_t compare,
			 struct flitway_request **request)
{
	struct fw_collective word = at(address, moving(FW_MULTICAST_ATOMIC, NULL, NULL, 0));

	if (fw_read_atomic(address, bytes, op, value, compare, &word.atomic) < 0)
		return fw_request_refuse(request, FLITWAY_INVALID);
	return submit(group, word, request);
}
