/* SPDX-License-Identifier: Apache-2.0 */
/*
 * MPI's reductions, on the thread that calls MPI. All ranks of one give the same count, datatype
 * and operation.
 */
#include <stdlib.h>
#include <string.h>

#include "mpi/session.h"

struct reduction {
	struct fw_mpi_route *route;
	enum flitway_type type;
	enum flitway_op op;
	size_t bytes; /* of `count` elements */
};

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
	};

	for (size_t index = 0; index < FW_COUNT(known); index++) {
		if (known[index].datatype == datatype) {
			*kind = known[index].kind;
			return true;
		}
	}
	return false;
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

/* False if it is for MPI, which then also reports what is wrong with the arguments. */
static bool
plan(struct reduction *reduction, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	enum kind kind;
	int size;

	if (count <= 0 || !find_kind(datatype, &kind) || !find_op(op, &reduction->op))
		return false;
	if (reduction->op >= FLITWAY_AND ? kind == REAL : datatype == MPI_BYTE)
		return false;
	reduction->route = fw_mpi_route_of(comm);
	if (reduction->route == NULL)
		return false;
	PMPI_Type_size(datatype, &size);
	reduction->type = kind + __builtin_ctz(size);
	reduction->bytes = (size_t)count * size;
	return reduction->bytes <= FW_MPI_MOST_BYTES;
}

static const void *
input_of(const void *sendbuf, const void *recvbuf)
{
	return sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf;
}

int
MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
	      MPI_Comm comm)
{
	struct reduction wanted;
	int status;

	if (!plan(&wanted, count, datatype, op, comm) || recvbuf == MPI_IN_PLACE)
		return fw_mpi_left(PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm));
	status = flitway_all_reduce(wanted.route->group, input_of(sendbuf, recvbuf), recvbuf, count,
				    wanted.type, wanted.op, &wanted.route->request);
	return fw_mpi_finish(wanted.route, status);
}

int
MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
	   int root, MPI_Comm comm)
{
	struct reduction wanted;
	int status;

	if (!plan(&wanted, count, datatype, op, comm) || root < 0 || root >= wanted.route->size ||
	    (wanted.route->rank == root ? recvbuf : sendbuf) == MPI_IN_PLACE)
		return fw_mpi_left(PMPI_Reduce(sendbuf, recvbuf, count, datatype, op, root, comm));
	status = flitway_reduce(wanted.route->group, input_of(sendbuf, recvbuf), recvbuf, count,
				wanted.type, wanted.op, root, &wanted.route->request);
	return fw_mpi_finish(wanted.route, status);
}

static bool
can_scatter(const struct reduction *wanted, const void *recvbuf)
{
	return wanted->bytes * wanted->route->size <= FW_MPI_MOST_BYTES && recvbuf != MPI_IN_PLACE;
}

/* In place, MPI changes only the first block, which is still an input until all have ended. */
static int
scatter(const struct reduction *wanted, const void *sendbuf, void *recvbuf, int count)
{
	void *block = NULL;
	int status, result;

	if (sendbuf == MPI_IN_PLACE && (block = malloc(wanted->bytes)) == NULL)
		return fw_mpi_raise(wanted->route, MPI_ERR_NO_MEM);
	status = flitway_reduce_scatter(wanted->route->group, input_of(sendbuf, recvbuf),
					block != NULL ? block : recvbuf, count, wanted->type,
					wanted->op, &wanted->route->request);
	result = fw_mpi_finish(wanted->route, status);
	if (result == MPI_SUCCESS && block != NULL)
		memcpy(recvbuf, block, wanted->bytes);
	free(block);
	return result;
}

int
MPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount, MPI_Datatype datatype,
			 MPI_Op op, MPI_Comm comm)
{
	struct reduction wanted;

	if (plan(&wanted, recvcount, datatype, op, comm) && can_scatter(&wanted, recvbuf))
		return scatter(&wanted, sendbuf, recvbuf, recvcount);
	return fw_mpi_left(
		PMPI_Reduce_scatter_block(sendbuf, recvbuf, recvcount, datatype, op, comm));
}

static bool
are_equal(const int *counts, int size)
{
	return memcmp(counts, counts + 1, (size - 1) * sizeof(*counts)) == 0;
}

int
MPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
		   MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
	struct reduction wanted;

	if (recvcounts != NULL && plan(&wanted, recvcounts[0], datatype, op, comm) &&
	    are_equal(recvcounts, wanted.route->size) && can_scatter(&wanted, recvbuf))
		return scatter(&wanted, sendbuf, recvbuf, recvcounts[0]);
	return fw_mpi_left(PMPI_Reduce_scatter(sendbuf, recvbuf, recvcounts, datatype, op, comm));
}
