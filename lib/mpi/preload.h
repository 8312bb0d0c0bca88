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
	bool has_slot;	   /* if not, only its blocking calls can */
	atomic_uint users; /* the communicator, and each call that has not ended */
	uint64_t label;
	/* The lock of call.c covers these two. */
	struct flitway_group *group;	  /* NULL until the first call */
	STAILQ_HEAD(, fw_mpi_call) queue; /* only the first has been started */
	int members[];			  /* their ranks in the pod */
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
	MPI_Request request;
	int result;
	bool has_priority; /* it blocks, and has not been polled yet */
	STAILQ_ENTRY(fw_mpi_call) in_route;
	TAILQ_ENTRY(fw_mpi_call) among_started;
};

/* session.c: after MPI_Init and after MPI_Finalize. Each acts only the first time. */
void fw_mpi_join(void);
void fw_mpi_leave(void);

/* Counts a collective that gave this, and returns whether it is left to MPI. */
bool fw_mpi_is_left(int result);

/* route.c: communicators get routes from now on, or no longer if `node` is NULL. */
void fw_mpi_routes_use(struct flitway_node *node, uint64_t first_label);

/* NULL if such a call is for MPI. The first blocking one for a communicator is collective. */
struct fw_mpi_route *fw_mpi_route_of(MPI_Comm comm, bool blocking);

/* Makes the route's group if it has none, and returns libflitway's status. */
int fw_mpi_route_open(struct fw_mpi_route *route);
void fw_mpi_route_release(struct fw_mpi_route *route);

/* call.c: runs a call, and blocks if `request` is NULL. It takes over the staging buffer. */
int fw_mpi_submit(struct fw_mpi_call *call, MPI_Comm comm, MPI_Request *request);

/* For Open MPI's progress engine. Returns how many calls have ended. */
int fw_mpi_progress(void);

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
