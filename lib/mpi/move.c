/* SPDX-License-Identifier: Apache-2.0 */
/*
 * MPI's collectives that only move data, on the thread that calls MPI. Ranks may describe the same
 * bytes by different datatypes, so only the number of bytes decides; a rank whose datatype is not a
 * plain run packs them. Open MPI's packed form is just those bytes.
 */
#include <limits.h>
#include <stdlib.h>

#include "mpi/session.h"

/* The arguments that describe one rank's part. */
struct layout {
	char *buffer;
	int count;
	MPI_Datatype datatype;
	int bytes;
	MPI_Aint stride; /* to the next rank's part */
	bool plain;
};

/* False if there are no bytes, more than MPI_Pack() takes, or errors for MPI to report. */
static bool
describe(struct layout *layout, const void *buffer, int count, MPI_Datatype datatype)
{
	int integers, addresses, datatypes, combiner;
	MPI_Aint lower_bound, extent;
	MPI_Count size;

	if (count <= 0 || datatype == MPI_DATATYPE_NULL || buffer == MPI_IN_PLACE ||
	    PMPI_Type_size_x(datatype, &size) != MPI_SUCCESS || size <= 0 || size > INT_MAX / count)
		return false;
	PMPI_Type_get_extent(datatype, &lower_bound, &extent);
	PMPI_Type_get_envelope(datatype, &integers, &addresses, &datatypes, &combiner);
	*layout = (struct layout){
		.buffer = (char *)buffer,
		.count = count,
		.datatype = datatype,
		.bytes = (int)size * count,
		.stride = extent * count,
		/* A derived type with no holes may still list its members in another order. */
		.plain = combiner == MPI_COMBINER_NAMED && extent == size,
	};
	return true;
}

static int
pack(const struct layout *from, char *to, MPI_Comm comm)
{
	int position = 0;

	return PMPI_Pack(from->buffer, from->count, from->datatype, to, from->bytes, &position,
			 comm);
}

static int
unpack(const char *from, const struct layout *to, int parts, MPI_Comm comm)
{
	int result = MPI_SUCCESS;

	for (int part = 0; part < parts && result == MPI_SUCCESS; part++) {
		int position = 0;

		result = PMPI_Unpack(from + (size_t)part * to->bytes, to->bytes, &position,
				     to->buffer + part * to->stride, to->count, to->datatype, comm);
	}
	return result;
}

int
MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
	struct fw_mpi_route *route = fw_mpi_route_of(comm);
	struct layout data;
	char *bytes = buffer, *packed = NULL;
	int result = MPI_SUCCESS;

	if (route == NULL || root < 0 || root >= route->size ||
	    !describe(&data, buffer, count, datatype))
		return fw_mpi_left(PMPI_Bcast(buffer, count, datatype, root, comm));
	if (!data.plain && (bytes = packed = malloc(data.bytes)) == NULL)
		return fw_mpi_raise(route, MPI_ERR_NO_MEM);
	if (packed != NULL && route->rank == root)
		result = pack(&data, packed, comm);
	if (result == MPI_SUCCESS)
		result = fw_mpi_finish(route, flitway_broadcast(route->group, bytes, data.bytes,
								root, &route->request));
	if (result == MPI_SUCCESS && packed != NULL && route->rank != root)
		result = unpack(packed, &data, 1, comm);
	free(packed);
	return result;
}

static int
gather(struct fw_mpi_route *route, const struct layout *own, const struct layout *all)
{
	char *packed = NULL, *bytes = all->buffer, *input = own->buffer;
	int result = MPI_SUCCESS;

	if (!all->plain && (bytes = packed = malloc((size_t)route->size * all->bytes)) == NULL)
		return fw_mpi_raise(route, MPI_ERR_NO_MEM);
	if (!own->plain) {
		input = bytes + (size_t)route->rank * own->bytes;
		result = pack(own, input, route->comm);
	}
	if (result == MPI_SUCCESS)
		result = fw_mpi_finish(route, flitway_all_gather(route->group, input, bytes,
								 own->bytes, &route->request));
	if (result == MPI_SUCCESS && packed != NULL)
		result = unpack(packed, all, route->size, route->comm);
	free(packed);
	return result;
}

int
MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
	      int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
	struct fw_mpi_route *route = fw_mpi_route_of(comm);
	struct layout own, all;
	bool fits = route != NULL && describe(&all, recvbuf, recvcount, recvtype) &&
		    (uint64_t)all.bytes * route->size <= FW_MPI_MOST_BYTES;

	if (fits && sendbuf == MPI_IN_PLACE) {
		own = all;
		own.buffer += route->rank * all.stride;
	} else if (!fits || !describe(&own, sendbuf, sendcount, sendtype) ||
		   own.bytes != all.bytes) {
		return fw_mpi_left(PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount,
						  recvtype, comm));
	}
	return gather(route, &own, &all);
}

int
MPI_Barrier(MPI_Comm comm)
{
	struct fw_mpi_route *route = fw_mpi_route_of(comm);

	if (route == NULL)
		return fw_mpi_left(PMPI_Barrier(comm));
	return fw_mpi_finish(route, flitway_barrier(route->group, &route->request));
}
