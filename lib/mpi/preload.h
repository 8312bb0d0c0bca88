/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The inside of libflitway-mpi.so, for any thread that calls MPI. Whether a call goes through the
 * switch may depend only on what the MPI standard makes equal on all of its ranks, and on what they
 * have agreed, or one of them would wait for ever.
 */
#pragma once

#include <dlfcn.h>
#include <mpi.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/common.h"
#include "flitway.h"

/* The most that a collective carries in one buffer. */
#define FW_MPI_MOST_BYTES (UINT64_C(8) << 30)

/* In the place of an MPI error code: nothing was done, and the call is for MPI. */
#define FW_MPI_DECLINED (-1)

/* The definition of a function that the preload's own hides. */
#define FW_MPI_NEXT(name)                                         \
	({                                                        \
		static typeof(name) *_Atomic cached;              \
		typeof(name) *found = cached;                     \
		if (fw_unlikely(found == NULL))                   \
			cached = found = dlsym(RTLD_NEXT, #name); \
		found;                                            \
	})

/* A communicator whose collectives can go through the switch. */
struct fw_mpi_route {
	int rank, size;
	atomic_uint users; /* the communicator, and each call that has not ended */
	uint64_t label;
	/* MPI lets only one thread at a time start a collective on it, so these need no lock. */
	uint64_t duplicates;
	struct flitway_group *group; /* NULL until the first call */
	int members[];		     /* their ranks in the pod */
};

/* The arguments that describe one rank's part of a buffer. */
struct fw_mpi_layout {
	char *buffer;
	int count;
	MPI_Datatype datatype;
	size_t bytes;
	MPI_Aint stride; /* to the next rank's part */
	bool plain;	 /* its bytes lie in order, with no gaps */
};

struct fw_mpi_call {
	struct fw_mpi_route *route;
	/* Starts it in libflitway, with the arguments below, and returns that library's status. */
	int (*start)(struct fw_mpi_call *call, struct flitway_group *group);
	const void *input;
	void *output;
	size_t count;
	enum flitway_type type;
	enum flitway_op op;
	int root;
	struct flitway_request *started;

	/* A buffer from malloc(), or NULL. So many parts of it go to `destination` at the end. */
	char *staging;
	int parts;
	struct fw_mpi_layout destination;

	/* The rest is call.c's. */
	MPI_Request request; /* of a non-blocking call */
	int result;
	TAILQ_ENTRY(fw_mpi_call) in_list;
};

/* session.c: after MPI_Init and after MPI_Finalize. Each acts only the first time. */
void fw_mpi_join(void);
void fw_mpi_leave(void);

/* Counts a collective that gave this, and returns whether it is left to MPI. */
bool fw_mpi_is_left(int result);

/* route.c: communicators get routes from now on, or no longer if `node` is NULL. */
void fw_mpi_routes_use(struct flitway_node *node, uint64_t first_label);

/* Collective: the ranks of a new communicator agree on its route, unless it has one. */
void fw_mpi_route_make(MPI_Comm comm);

/* NULL if the communicator's calls are for MPI. */
struct fw_mpi_route *fw_mpi_route_of(MPI_Comm comm);

/* Makes the route's group if it has none, and returns libflitway's status. */
int fw_mpi_route_open(struct fw_mpi_route *route);
void fw_mpi_route_release(struct fw_mpi_route *route);

/* call.c: runs a call, and blocks if `request` is NULL. It takes over the staging buffer. */
int fw_mpi_submit(struct fw_mpi_call *call, MPI_Comm comm, MPI_Request *request);

/* Runs a blocking call that has no output, and may return before its end with a copy of its input.
 */
int fw_mpi_submit_input(struct fw_mpi_call *call, size_t bytes, MPI_Comm comm);

/* If the request is a recent one of ours, waits as a blocking call does. MPI still releases it. */
void fw_mpi_await(MPI_Request request);

/* After MPI_Init. Returns false if calls could not advance in Open MPI's progress engine. */
bool fw_mpi_calls_init(void);

/* wait.c: Open MPI will call `callback` in each pass, for the number of calls that it has ended. */
bool fw_mpi_join_progress_engine(int (*callback)(void));

/* For a thread with nothing to do, after so many pauses in this wait. MPI's callbacks may run. */
void fw_mpi_pause(uint64_t earlier);

/* For the end of a blocking call, since a series of them may never pause. */
void fw_mpi_serve_if_overdue(void);

/* Runs one pass of Open MPI's progress engine. */
void fw_mpi_serve(void);

/* Ends the callback: gives what it must return, and yields if it is idle and Open MPI will not. */
int fw_mpi_report_pass(int ended, bool has_pending);

/* Gives an error to the communicator's handler, and returns it. */
static inline int
fw_mpi_raise(MPI_Comm comm, int code)
{
	PMPI_Comm_call_errhandler(comm, code);
	return code;
}

/* MPI's collectives, which block if `request` is NULL. They may give FW_MPI_DECLINED. */
int fw_mpi_barrier(MPI_Comm comm, MPI_Request *request);
int fw_mpi_broadcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm,
		     MPI_Request *request);
int fw_mpi_all_gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
		      int recvcount, MPI_Datatype recvtype, MPI_Comm comm, MPI_Request *request);
int fw_mpi_all_reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
		      MPI_Op op, MPI_Comm comm, MPI_Request *request);
int fw_mpi_reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
		  int root, MPI_Comm comm, MPI_Request *request);
int fw_mpi_reduce_scatter_block(const void *sendbuf, void *recvbuf, int count,
				MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
				MPI_Request *request);
int fw_mpi_reduce_scatter(const void *sendbuf, void *recvbuf, const int *recvcounts,
			  MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request *request);
