/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Defines every MPI function that the preload takes, on the thread that calls it. It takes them by
 * their PMPI names, which are what profilers and the Fortran bindings call. In Open MPI the MPI
 * name is an alias that would bypass that, so it is taken too, and goes to the profiler if one is
 * loaded behind the preload.
 */
#include "mpi/preload.h"

/* Takes a list of parameters out of its parentheses, so that it can be added to. */
#define EACH(...) __VA_ARGS__

#define HAS_PROFILER(name) (FW_MPI_NEXT(MPI_##name) != FW_MPI_NEXT(PMPI_##name))

#define ALIAS(name, parameters, ...)                                                              \
	int MPI_##name parameters                                                                 \
	{                                                                                         \
		return (HAS_PROFILER(name) ? FW_MPI_NEXT(MPI_##name) : PMPI_##name)(__VA_ARGS__); \
	}

#define TAKE(name, may_offload, attempt, parameters, ...)                                       \
	int PMPI_##name parameters                                                              \
	{                                                                                       \
		int result = FW_MPI_DECLINED;                                                   \
		if (may_offload)                                                                \
			result = attempt;                                                       \
		return fw_mpi_is_left(result) ? FW_MPI_NEXT(PMPI_##name)(__VA_ARGS__) : result; \
	}                                                                                       \
	ALIAS(name, parameters, __VA_ARGS__)

/* A collective's blocking and non-blocking forms. */
#define COLLECTIVE(name, nonblocking, offload, parameters, ...)               \
	TAKE(name, true, offload(__VA_ARGS__, NULL), parameters, __VA_ARGS__) \
	TAKE(nonblocking, request != NULL, offload(__VA_ARGS__, request),     \
	     (EACH parameters, MPI_Request * request), __VA_ARGS__, request)

/* In the place of `offload`, for a collective that is only counted. */
#define DECLINE(...) FW_MPI_DECLINED

#define THEN(name, sequel, parameters, ...)                        \
	int name parameters                                        \
	{                                                          \
		const int result = FW_MPI_NEXT(name)(__VA_ARGS__); \
		if (result == MPI_SUCCESS)                         \
			(sequel);                                  \
		return result;                                     \
	}

/* A function that MPI does, with a sequel that may come twice: once for each name. */
#define FOLLOW(name, ...) THEN(MPI_##name, __VA_ARGS__) THEN(PMPI_##name, __VA_ARGS__)

/* The ranks agree on a route now, since a non-blocking first call could not wait for that. */
#define CONSTRUCTOR(name, parameters, ...)                                                      \
	FOLLOW(name, fw_mpi_route_make(*made), (EACH parameters, MPI_Comm * made), __VA_ARGS__, \
	       made)

int
PMPI_Wait(MPI_Request *request, MPI_Status *status)
{
	if (request != NULL)
		fw_mpi_await(*request);
	return FW_MPI_NEXT(PMPI_Wait)(request, status);
}

/* clang-format off */

/* The parameters that several collectives share, and their names. */
#define ONE(side) int side##count, MPI_Datatype side##type
#define ONE_(side) side##count, side##type
#define MANY(side) const int side##counts[], const int side##places[], MPI_Datatype side##type
#define MANY_(side) side##counts, side##places, side##type
#define MIXED(side, place) \
	const int side##counts[], const place side##places[], const MPI_Datatype side##type[]
#define BUFFERS(sent, received) const void *sendbuf, sent, void *recvbuf, received
#define BUFFERS_(sent, received) sendbuf, sent(send), recvbuf, received(recv)
#define REDUCED(counts) const void *sendbuf, void *recvbuf, counts, MPI_Datatype datatype, MPI_Op op
#define REDUCED_ sendbuf, recvbuf, count, datatype, op

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): mpi.h has no one scheme. */
FOLLOW(Init, fw_mpi_join(), (int *argc, char ***argv), argc, argv)
FOLLOW(Init_thread, fw_mpi_join(), (int *argc, char ***argv, int required, int *provided),
       argc, argv, required, provided)
/* Only afterwards, since the program's own clean-up may run collectives from within it. */
FOLLOW(Finalize, fw_mpi_leave(), (void))

ALIAS(Wait, (MPI_Request *request, MPI_Status *status), request, status)

COLLECTIVE(Barrier, Ibarrier, fw_mpi_barrier, (MPI_Comm comm), comm)
COLLECTIVE(Bcast, Ibcast, fw_mpi_broadcast, (void *buffer, ONE(data), int root, MPI_Comm comm),
	   buffer, ONE_(data), root, comm)
COLLECTIVE(Allgather, Iallgather, fw_mpi_all_gather, (BUFFERS(ONE(send), ONE(recv)), MPI_Comm comm),
	   BUFFERS_(ONE_, ONE_), comm)
COLLECTIVE(Allreduce, Iallreduce, fw_mpi_all_reduce, (REDUCED(int count), MPI_Comm comm),
	   REDUCED_, comm)
COLLECTIVE(Reduce, Ireduce, fw_mpi_reduce, (REDUCED(int count), int root, MPI_Comm comm),
	   REDUCED_, root, comm)
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, fw_mpi_reduce_scatter_block,
	   (REDUCED(int count), MPI_Comm comm), REDUCED_, comm)
COLLECTIVE(Reduce_scatter, Ireduce_scatter, fw_mpi_reduce_scatter,
	   (REDUCED(const int count[]), MPI_Comm comm), REDUCED_, comm)

#define ROOTED(name, nonblocking, sent, received)                                  \
	COLLECTIVE(name, nonblocking, DECLINE,                                     \
		   (BUFFERS(sent(send), received(recv)), int root, MPI_Comm comm), \
		   BUFFERS_(sent##_, received##_), root, comm)
#define EXCHANGE(name, nonblocking, sent, received)                                                  \
	COLLECTIVE(name, nonblocking, DECLINE, (BUFFERS(sent(send), received(recv)), MPI_Comm comm), \
		   BUFFERS_(sent##_, received##_), comm)

ROOTED(Gather, Igather, ONE, ONE)
ROOTED(Gatherv, Igatherv, ONE, MANY)
ROOTED(Scatter, Iscatter, ONE, ONE)
ROOTED(Scatterv, Iscatterv, MANY, ONE)
EXCHANGE(Allgatherv, Iallgatherv, ONE, MANY)
EXCHANGE(Alltoall, Ialltoall, ONE, ONE)
EXCHANGE(Alltoallv, Ialltoallv, MANY, MANY)
EXCHANGE(Neighbor_allgather, Ineighbor_allgather, ONE, ONE)
EXCHANGE(Neighbor_allgatherv, Ineighbor_allgatherv, ONE, MANY)
EXCHANGE(Neighbor_alltoall, Ineighbor_alltoall, ONE, ONE)
EXCHANGE(Neighbor_alltoallv, Ineighbor_alltoallv, MANY, MANY)
COLLECTIVE(Alltoallw, Ialltoallw, DECLINE,
	   (BUFFERS(MIXED(send, int), MIXED(recv, int)), MPI_Comm comm), BUFFERS_(MANY_, MANY_), comm)
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, DECLINE,
	   (BUFFERS(MIXED(send, MPI_Aint), MIXED(recv, MPI_Aint)), MPI_Comm comm),
	   BUFFERS_(MANY_, MANY_), comm)
COLLECTIVE(Scan, Iscan, DECLINE, (REDUCED(int count), MPI_Comm comm), REDUCED_, comm)
COLLECTIVE(Exscan, Iexscan, DECLINE, (REDUCED(int count), MPI_Comm comm), REDUCED_, comm)

/* A duplicate gets its route when MPI copies the attributes. */
CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group group), comm, group)
CONSTRUCTOR(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag), comm, group, tag)
CONSTRUCTOR(Comm_split, (MPI_Comm comm, int color, int key), comm, color, key)
CONSTRUCTOR(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info),
	    comm, type, key, info)
CONSTRUCTOR(Intercomm_merge, (MPI_Comm comm, int high), comm, high)
CONSTRUCTOR(Cart_create, (MPI_Comm comm, int count, const int sizes[], const int periods[], int reorder),
	    comm, count, sizes, periods, reorder)
CONSTRUCTOR(Cart_sub, (MPI_Comm comm, const int kept[]), comm, kept)
CONSTRUCTOR(Graph_create, (MPI_Comm comm, int count, const int index[], const int edges[], int reorder),
	    comm, count, index, edges, reorder)
CONSTRUCTOR(Dist_graph_create,
	    (MPI_Comm comm, int count, const int nodes[], const int degrees[], const int targets[],
	     const int weights[], MPI_Info info, int reorder),
	    comm, count, nodes, degrees, targets, weights, info, reorder)
CONSTRUCTOR(Dist_graph_create_adjacent,
	    (MPI_Comm comm, int indegree, const int sources[], const int inweights[], int outdegree,
	     const int targets[], const int outweights[], MPI_Info info, int reorder),
	    comm, indegree, sources, inweights, outdegree, targets, outweights, info, reorder)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
