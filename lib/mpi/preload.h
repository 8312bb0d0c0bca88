/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The inside of libflitway-mpi.so, for any thread that calls MPI. Whether a call goes through the
 * switch may depend only on what the MPI standard makes equal on all of its ranks, or one of them
 * would wait for ever.
 */
#pragma once

#include <mpi.h>

#include "base/common.h"
#include "flitway.h"

/* The most that a collective carries in one buffer. */
#define FW_MPI_MOST_BYTES (UINT64_C(8) << 30)

/* A communicator whose collectives can go through the switch. */
struct fw_mpi_route {
	MPI_Comm comm;
	struct flitway_group *group;
	struct flitway_request *request; /* MPI allows it only one collective at a time */
	int rank, size;
};

/* NULL if the communicator is MPI's alone. The first call for one is collective. */
struct fw_mpi_route *fw_mpi_route_of(MPI_Comm comm);

/* Counts a call that was left to MPI, and passes its result on. */
int fw_mpi_left(int result);

/* Given what a call of libflitway returned, waits for `route->request`. Returns an MPI error code.
 */
int fw_mpi_finish(struct fw_mpi_route *route, int status);

/* Gives an error to the communicator's handler, and returns it. */
int fw_mpi_raise(const struct fw_mpi_route *route, int code);
