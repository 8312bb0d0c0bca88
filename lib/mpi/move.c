/* SPDX-License-Identifier: Apache-2.0 */
/*
 * MPI's collectives that only move data, on the thread that calls MPI. Ranks may describe the same
 * bytes by different datatypes, so only the number of bytes decides; a rank whose datatype is not a
 * plain run packs them. Open MPI's packed form is just those bytes.
 */
#include <limits.h>
#include <stdlib.h>

#include "mpi/preload.h"

/* False if there are no bytes, more than MPI_Pack() takes, or errors for MPI to report. */
static bool
describe(struct fw_mpi_layout *layout, const void *buffer, int count, MPI_Datatype datatype)
{
	int integers, addresses, datatypes, combiner;
	MPI_Aint lower_bound, extent;
	MPI_Count size;

	if (count <= 0 || datatype == NULL || datatype == MPI_DATATYPE_NULL ||
	    buffer == MPI_IN_PLACE || PMPI_Type_size_x(datatype, &size) != MPI_SUCCESS ||
	    size <= 0 || size > INT_MAX / count)
		return false;
	PMPI_Type_get_extent(datatype, &lower_bound, &extent);
	PMPI_Type_get_envelope(datatype, &integers, &addresses, &datatypes, &combiner);
	*layout = (struct fw_mpi_layout){
		.buffer = (char *)buffer,
		.count = count,
		.datatype = datatype,
		.bytes = size * count,
		.stride = extent * count,
		/* A derived type with no holes may still list its members in another order. */
		.plain = combiner == MPI_COMBINER_NAMED && extent == size,
	};
	return true;
}

/*
 * Submits a call whose output has so many parts, and is staged unless it is plain. What this rank
 * gives, if anything, is `own`, and is packed into that `place` of the output unless it is plain.
 */
static int
move(struct fw_mpi_call *call, int parts, const struct fw_mpi_layout *own, int place, MPI_Comm comm,
     MPI_Request *request)
{
	call->count = call->destination.bytes;
	call->output = call->destination.buffer;
	if (!call->destination.plain &&
	    (call->output = call->staging = malloc(parts * call->count)) == NULL)
		return fw_mpi_raise(comm, MPI_ERR_NO_MEM);
	if (own != NULL && own->plain) {
		call->input = own->buffer;
	} else if (own != NULL) {
		char *packed = (char *)call->output + place * call->count;
		const int result = PMPI_Pack(own->buffer, own->count, own->datatype, packed,
					     (int)own->bytes, &(int){0}, comm);

		if (result != MPI_SUCCESS) {
			free(call->staging);
			return result;
		}
		call->input = packed;
	}
	return fw_mpi_submit(call, comm, request);
}

static int
start_broadcast(struct fw_mpi_call *call, struct flitway_group *group)
{
	return flitway_broadcast(group, call->output, call->count, call->root, &call->started);
}

int
fw_mpi_broadcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
		 MPI_Request *request)
{
	struct fw_mpi_route *route = fw_mpi_route_of(comm);
	struct fw_mpi_call call = {.route = route, .start = start_broadcast, .root = root};
	struct fw_mpi_layout *data = &call.destination;

	if (route == NULL || root < 0 || root >= route->size ||
	    !describe(data, buffer, count, datatype))
		return FW_MPI_DECLINED;
	call.parts = !data->plain && route->rank != root;
	return move(&call, 1, route->rank == root ? data : NULL, 0, comm, request);
}

static int
start_all_gather(struct fw_mpi_call *call, struct flitway_group *group)
{
	return flitway_all_gather(group, call->input, call->output, call->count, &call->started);
}

int
fw_mpi_all_gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
		  int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request)
{
	struct fw_mpi_route *route = fw_mpi_route_of(comm);
	struct fw_mpi_call call = {.route = route, .start = start_all_gather};
	struct fw_mpi_layout own, *all = &call.destination;

	if (route == NULL || !describe(all, recvbuf, recvcount, recvtype) ||
	    all->bytes * route->size > FW_MPI_MOST_BYTES)
		return FW_MPI_DECLINED;
	if (sendbuf == MPI_IN_PLACE) {
		own = *all;
		own.buffer += route->rank * all->stride;
	} else if (!describe(&own, sendbuf, sendcount, sendtype) || own.bytes != all->bytes) {
		return FW_MPI_DECLINED;
	}
	call.parts = all->plain ? 0 : route->size;
	return move(&call, route->size, &own, route->rank, comm, request);
}

static int
start_barrier(struct fw_mpi_call *call, struct flitway_group *group)
{
	return flitway_barrier(group, &call->started);
}

int
fw_mpi_barrier(MPI_Comm comm, MPI_Request *request)
{
	struct fw_mpi_call call = {.route = fw_mpi_route_of(comm), .start = start_barrier};
	int result;

	if (call.route == NULL)
		return FW_MPI_DECLINED;
	result = fw_mpi_submit(&call, comm, request);
	/* Programs expect, though MPI does not promise, that what was sent before it has been seen.
	 */
	if (request == NULL)
		fw_mpi_serve();
	return result;
}
