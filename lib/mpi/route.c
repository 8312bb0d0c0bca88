/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Decides which communicators use the switch, and keeps a group for each, on any thread that calls
 * MPI. The ranks of a communicator agree on a label for its group.
 */
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "mpi/preload.h"

#define MOST_RANKS 1024

static struct {
	struct flitway_node *node; /* NULL unless every rank has joined */
	int keyval;
	_Atomic uint64_t next_label;
} routes;

void
fw_mpi_route_release(struct fw_mpi_route *route)
{
	if (route == NULL || atomic_fetch_sub(&route->users, 1) > 1)
		return;
	flitway_group_destroy(route->group);
	free(route);
}

int
fw_mpi_route_open(struct fw_mpi_route *route)
{
	if (route->group != NULL)
		return FLITWAY_OK;
	return flitway_group_create(routes.node, route->members, route->size, route->label,
				    &route->group);
}

/* False if a member belongs to another job; it then finds the same of this one. */
static bool
find_world_ranks(MPI_Comm comm, int size, int *world_ranks)
{
	MPI_Group members, world;
	int ranks[MOST_RANKS];

	for (int rank = 0; rank < size; rank++)
		ranks[rank] = rank;
	PMPI_Comm_group(comm, &members);
	PMPI_Comm_group(MPI_COMM_WORLD, &world);
	PMPI_Group_translate_ranks(members, size, ranks, world, world_ranks);
	PMPI_Group_free(&members);
	PMPI_Group_free(&world);
	for (int rank = 0; rank < size; rank++) {
		if (world_ranks[rank] == MPI_UNDEFINED)
			return false;
	}
	return true;
}

static struct fw_mpi_route *
new_route(int rank, int size, const int *members)
{
	struct fw_mpi_route *route = calloc(1, sizeof(*route) + size * sizeof(*members));

	if (route == NULL)
		return NULL;
	route->rank = rank;
	route->size = size;
	route->users = 1;
	memcpy(route->members, members, size * sizeof(*members));
	return route;
}

static struct fw_mpi_route *
agree_on_route(MPI_Comm comm)
{
	/* The ranks take the highest of each. No rank proposes a label twice. */
	enum {
		LABEL,
		LACKS_MEMORY,
		TERMS
	};
	int members[MOST_RANKS], is_inter, rank, size;
	struct fw_mpi_route *route;
	uint64_t terms[TERMS];

	PMPI_Comm_test_inter(comm, &is_inter);
	PMPI_Comm_rank(comm, &rank);
	PMPI_Comm_size(comm, &size);
	if (is_inter || size == 1 || size > MOST_RANKS || !find_world_ranks(comm, size, members))
		return NULL;
	route = new_route(rank, size, members);
	terms[LABEL] = routes.next_label++;
	terms[LACKS_MEMORY] = route == NULL;
	FW_MPI_NEXT(PMPI_Allreduce)(MPI_IN_PLACE, terms, TERMS, MPI_UINT64_T, MPI_MAX, comm);
	if (route == NULL || terms[LACKS_MEMORY]) {
		free(route);
		return NULL;
	}
	route->label = terms[LABEL];
	return route;
}

/* Whether the communicator's route, or its lack of one, has been decided. */
static bool
look_up(MPI_Comm comm, struct fw_mpi_route **route)
{
	int found;

	*route = NULL;
	return routes.node == NULL || comm == NULL || comm == MPI_COMM_NULL ||
	       PMPI_Comm_get_attr(comm, routes.keyval, route, &found) != MPI_SUCCESS || found;
}

void
fw_mpi_route_make(MPI_Comm comm)
{
	struct fw_mpi_route *route;

	if (!look_up(comm, &route))
		PMPI_Comm_set_attr(comm, routes.keyval, agree_on_route(comm));
}

struct fw_mpi_route *
fw_mpi_route_of(MPI_Comm comm)
{
	struct fw_mpi_route *route;

	look_up(comm, &route);
	return route;
}

/* MPI_Comm_idup cannot wait for an agreement, but all ranks duplicate in the same order. */
static int
copy_route(FW_UNUSED MPI_Comm comm, FW_UNUSED int keyval, FW_UNUSED void *state, void *original,
	   void *place, int *is_copied)
{
	struct fw_mpi_route *route = original, *copy;

	*is_copied = route != NULL;
	if (route == NULL)
		return MPI_SUCCESS;
	if ((copy = new_route(route->rank, route->size, route->members)) == NULL)
		return MPI_ERR_NO_MEM;
	copy->label = fw_subseed(route->label, route->duplicates++);
	*(struct fw_mpi_route **)place = copy;
	return MPI_SUCCESS;
}

static int
forget_route(FW_UNUSED MPI_Comm comm, FW_UNUSED int keyval, void *route, FW_UNUSED void *state)
{
	fw_mpi_route_release(route);
	return MPI_SUCCESS;
}

void
fw_mpi_routes_use(struct flitway_node *node, uint64_t first_label)
{
	routes.node = node;
	routes.next_label = first_label;
	if (node == NULL)
		return;
	PMPI_Comm_create_keyval(copy_route, forget_route, &routes.keyval, NULL);
	fw_mpi_route_make(MPI_COMM_WORLD);
}
