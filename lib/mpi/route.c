/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Decides which communicators use the switch, and keeps a group for each, on any thread that calls
 * MPI.
 *
 * MPI lets ranks start the collectives of different communicators in any order, but libflitway
 * queues those beyond its limit, and two such queues could wait for each other. So a communicator
 * runs one call at a time, in a slot that all of its ranks have reserved. One more slot serves the
 * blocking calls of all other communicators, if none of their ranks can make two at once.
 */
#include <stdlib.h>
#include <string.h>

#include "mpi/preload.h"

#define MOST_RANKS 1024

static struct {
	struct flitway_node *node; /* NULL unless every rank has joined */
	int keyval;
	_Atomic uint64_t next_label;
	atomic_int free_slots;
} routes = {.free_slots = FLITWAY_CONCURRENT_COLLECTIVES - 1};

static bool
reserve_slot(void)
{
	int count = routes.free_slots;

	while (count > 0 && !atomic_compare_exchange_weak(&routes.free_slots, &count, count - 1))
		continue;
	return count > 0;
}

void
fw_mpi_route_release(struct fw_mpi_route *route)
{
	if (route == NULL || atomic_fetch_sub(&route->users, 1) > 1)
		return;
	flitway_group_destroy(route->group);
	routes.free_slots += route->has_slot;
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
make_route(MPI_Comm comm)
{
	/* The ranks take the highest of each. No rank proposes a label twice. */
	enum {
		LABEL,
		LACKS_SLOT,
		CANNOT_SHARE,
		TERMS
	};
	int members[MOST_RANKS], is_inter, size, threads;
	struct fw_mpi_route *route;
	uint64_t terms[TERMS];
	bool reserved;

	PMPI_Comm_test_inter(comm, &is_inter);
	PMPI_Comm_size(comm, &size);
	if (is_inter || size == 1 || size > MOST_RANKS || !find_world_ranks(comm, size, members))
		return NULL;
	PMPI_Query_thread(&threads);
	route = calloc(1, sizeof(*route) + size * sizeof(*members));
	reserved = route != NULL && reserve_slot();
	terms[LABEL] = routes.next_label++;
	terms[LACKS_SLOT] = !reserved;
	terms[CANNOT_SHARE] = route == NULL || threads == MPI_THREAD_MULTIPLE;
	FW_MPI_NEXT(PMPI_Allreduce)(MPI_IN_PLACE, terms, TERMS, MPI_UINT64_T, MPI_MAX, comm);
	routes.free_slots += reserved && terms[LACKS_SLOT];
	if (route == NULL || (terms[LACKS_SLOT] && terms[CANNOT_SHARE])) {
		free(route);
		return NULL;
	}
	PMPI_Comm_rank(comm, &route->rank);
	route->size = size;
	route->has_slot = !terms[LACKS_SLOT];
	route->users = 1;
	route->label = terms[LABEL];
	STAILQ_INIT(&route->queue);
	memcpy(route->members, members, size * sizeof(*members));
	return route;
}

struct fw_mpi_route *
fw_mpi_route_of(MPI_Comm comm, bool blocking)
{
	struct fw_mpi_route *route = NULL;
	int found;

	if (routes.node == NULL || comm == NULL || comm == MPI_COMM_NULL ||
	    PMPI_Comm_get_attr(comm, routes.keyval, &route, &found) != MPI_SUCCESS)
		return NULL;
	if (!blocking)
		return found && route != NULL && route->has_slot ? route : NULL;
	if (!found) {
		route = make_route(comm);
		PMPI_Comm_set_attr(comm, routes.keyval, route);
	}
	return route;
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
	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_route, &routes.keyval, NULL);
	fw_mpi_route_of(MPI_COMM_WORLD, true);
}
