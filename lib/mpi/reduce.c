/* SPDX-License-Identifier: Apache-2.0 */
/*
 * MPI's reductions, on the thread that calls MPI. All ranks of one give the same count, datatype
 * and operation.
 */
#include <stdlib.h>
#include <string.h>

#include "mpi/preload.h"

/* Types of one kind are numbered by the logarithm of their size, from these. */
enum kind {
	SIGNED = FLITWAY_INT8,
	UNSIGNED = FLITWAY_UINT8,
	REAL = FLITWAY_FP32 - 2,
};

static bool
find_kind(MPI_Datatype datatype, enum kind *kind)
{
	static const struct {
		MPI_Datatype datatype;
		enum kind kind;
	} known[] = {
		{MPI_DOUBLE, REAL},
		{MPI_FLOAT, REAL},
		{MPI_INT, SIGNED},
		{MPI_LONG, SIGNED},
		{MPI_LONG_LONG, SIGNED},
		{MPI_SHORT, SIGNED},
		{MPI_SIGNED_CHAR, SIGNED},
		{MPI_INT8_T, SIGNED},
		{MPI_INT16_T, SIGNED},
		{MPI_INT32_T, SIGNED},
		{MPI_INT64_T, SIGNED},
		{MPI_AINT, SIGNED},
		{MPI_OFFSET, SIGNED},
		{MPI_COUNT, SIGNED},
		{MPI_UNSIGNED, UNSIGNED},
		{MPI_UNSIGNED_LONG, UNSIGNED},
		{MPI_UNSIGNED_LONG_LONG, UNSIGNED},
		{MPI_UNSIGNED_SHORT, UNSIGNED},
		{MPI_UNSIGNED_CHAR, UNSIGNED},
		{MPI_UINT8_T, UNSIGNED},
		{MPI_UINT16_T, UNSIGNED},
		{MPI_UINT32_T, UNSIGNED},
		{MPI_UINT64_T, UNSIGNED},
		{MPI_BYTE, UNSIGNED},
		{MPI_DOUBLE_PRECISION, REAL},
		{MPI_REAL, REAL},
		{MPI_INTEGER, SIGNED},
/* Open MPI has these only if its Fortran compiler had. */
#ifdef MPI_INTEGER1
		{MPI_REAL4, REAL},
		{MPI_REAL8, REAL},
		{MPI_INTEGER1, SIGNED},
		{MPI_INTEGER2, SIGNED},
		{MPI_INTEGER4, SIGNED},
		{MPI_INTEGER8, SIGNED},
#endif
	};
	int integers, addresses, datatypes, combiner;

	for (size_t index = 0; index < FW_COUNT(known); index++) {
		if (known[index].datatype == datatype) {
			*kind = known[index].kind;
			return true;
		}
	}
	if (datatype == NULL || datatype == MPI_DATATYPE_NULL)
		return false;
	/* What Fortran selects by precision or range, another rank may give by its name. */
	PMPI_Type_get_envelope(datatype, &integers, &addresses, &datatypes, &combiner);
	*kind = combiner == MPI_COMBINER_F90_REAL ? REAL : SIGNED;
	return combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_INTEGER;
}

static bool
find_op(MPI_Op wanted, enum flitway_op *op)
{
	static const MPI_Op known[] = {
		[FLITWAY_SUM] = MPI_SUM,  [FLITWAY_PROD] = MPI_PROD, [FLITWAY_MIN] = MPI_MIN,
		[FLITWAY_MAX] = MPI_MAX,  [FLITWAY_AND] = MPI_BAND,  [FLITWAY_OR] = MPI_BOR,
		[FLITWAY_XOR] = MPI_BXOR,
	};

	for (size_t index = 0; index < FW_COUNT(known); index++) {
		if (index != FLITWAY_AVG && known[index] == wanted) {
			*op = index;
			return true;
		}
	}
	return false;
}

/*
 * Fills in a call that has its route, and returns the bytes of `count` elements. That is 0 if the
 * call is for MPI, which then also reports what is wrong with the arguments.
 */
static size_t
plan(struct fw_mpi_call *call, const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
     MPI_Op op)
{
	enum kind kind;
	int size;

	if (call->route == NULL || count <= 0 || !find_kind(datatype, &kind) ||
	    !find_op(op, &call->op))
		return 0;
	if (call->op >= FLITWAY_AND ? kind == REAL : datatype == MPI_BYTE)
		return 0;
	PMPI_Type_size(datatype, &size);
	if (size < 1 || size > (int)sizeof(uint64_t) || (uint64_t)count * size > FW_MPI_MOST_BYTES)
		return 0;
	call->type = kind + __builtin_ctz(size);
	call->input = sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf;
	call->output = recvbuf;
	call->count = count;
	return call->count * size;
}

static int
start_all_reduce(struct fw_mpi_call *call, struct flitway_group *group)
{
	return flitway_all_reduce(group, call->input, call->output, call->count, call->type,
				  call->op, &call->started);
}

int
fw_mpi_all_reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
		  MPI_Comm comm, MPI_Request *request)
{
	struct fw_mpi_call call = {.route = fw_mpi_route_of(comm), .start = start_all_reduce};

	if (plan(&call, sendbuf, recvbuf, count, datatype, op) == 0 || recvbuf == MPI_IN_PLACE)
		return FW_MPI_DECLINED;
	return fw_mpi_submit(&call, comm, request);
}

static int
start_reduce(struct fw_mpi_call *call, struct flitway_group *group)
{
	return flitway_reduce(group, call->input, call->output, call->count, call->type, call->op,
			      call->root, &call->started);
}

int
fw_mpi_reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
	      int root, MPI_Comm comm, MPI_Request *request)
{
	struct fw_mpi_route *route = fw_mpi_route_of(comm);
	struct fw_mpi_call call = {.route = route, .start = start_reduce, .root = root};
	const size_t bytes = plan(&call, sendbuf, recvbuf, count, datatype, op);

	if (bytes == 0 || root < 0 || root >= route->size ||
	    (route->rank == root ? recvbuf : sendbuf) == MPI_IN_PLACE)
		return FW_MPI_DECLINED;
	if (request == NULL && route->rank != root)
		return fw_mpi_submit_input(&call, bytes, comm);
	return fw_mpi_submit(&call, comm, request);
}

static int
start_reduce_scatter(struct fw_mpi_call *call, struct flitway_group *group)
{
	return flitway_reduce_scatter(group, call->input, call->output, call->count, call->type,
				      call->op, &call->started);
}

int
fw_mpi_reduce_scatter_block(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
			    MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
	struct fw_mpi_call call = {.route = fw_mpi_route_of(comm), .start = start_reduce_scatter};
	const size_t bytes = plan(&call, sendbuf, recvbuf, count, datatype, op);

	if (bytes == 0 || bytes * call.route->size > FW_MPI_MOST_BYTES || recvbuf == MPI_IN_PLACE)
		return FW_MPI_DECLINED;
	/* In place, MPI changes only the first block, which is still an input until the end. */
	if (sendbuf == MPI_IN_PLACE) {
		if ((call.output = call.staging = malloc(bytes)) == NULL)
			return fw_mpi_raise(comm, MPI_ERR_NO_MEM);
		call.parts = 1;
		call.destination =
			(struct fw_mpi_layout){.buffer = recvbuf, .bytes = bytes, .plain = true};
	}
	return fw_mpi_submit(&call, comm, request);
}

int
fw_mpi_reduce_scatter(const void *sendbuf, void *recvbuf, const int *recvcounts,
		      MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request)
{
	const struct fw_mpi_route *route = fw_mpi_route_of(comm);

	if (route == NULL || recvcounts == NULL ||
	    memcmp(recvcounts, recvcounts + 1, (route->size - 1) * sizeof(*recvcounts)) != 0)
		return FW_MPI_DECLINED;
	return fw_mpi_reduce_scatter_block(sendbuf, recvbuf, recvcounts[0], datatype, op, comm,
					   request);
}
