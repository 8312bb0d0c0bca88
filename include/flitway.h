/* SPDX-License-Identifier: Apache-2.0 */
/*
 * libflitway: joins a program to a running pod, as one of its accelerators.
 *
 * A function that returns int gives a negative enum flitway_status if it fails, and
 * flitway_last_error() then says why. Any thread may make any call, but nothing may use a handle
 * during or after the call that releases it. Times are in microseconds.
 *
 * An operation's last argument is `request`. If that is NULL, the call blocks and returns the
 * outcome. Otherwise it only starts the operation, whose buffers are the library's until
 * flitway_test() or flitway_wait() has given the outcome. If it cannot start, *request is NULL.
 *
 * The library never ends the process. If it cannot go on, as when memory has run out, the node
 * leaves the pod, and its operations give FLITWAY_SYSTEM. In a child of fork(), those on the
 * parent's handles give FLITWAY_INVALID. Either way flitway_close() still releases the node.
 */
#ifndef FLITWAY_H
#define FLITWAY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

struct flitway_node;
struct flitway_group;
struct flitway_request;

/* Later versions may add values to every enum here, and will change none. */
enum flitway_status {
	FLITWAY_OK = 0,
	FLITWAY_PENDING = 1,	   /* the request has not ended yet */
	FLITWAY_INVALID = -1,	   /* a bad argument; nothing was sent */
	FLITWAY_BAD_POD = -2,	   /* the pod file cannot be read, or is wrong */
	FLITWAY_TAKEN = -3,	   /* the accelerator is running already */
	FLITWAY_SYSTEM = -4,	   /* this machine lacks a port, a file, memory or the like */
	FLITWAY_NO_SWITCH = -5,	   /* the switch did not come, or was lost */
	FLITWAY_MISSING = -6,	   /* another accelerator did not come or answer in time */
	FLITWAY_MISMATCH = -7,	   /* the members of a collective gave different arguments */
	FLITWAY_REFUSED = -8,	   /* no memory is there, it is read-only, or a filter denies it */
	FLITWAY_BUSY = -9,	   /* the switch had no room for the whole timeout */
	FLITWAY_CANCELLED = -10,   /* it was behind a fence that failed, or was cancelled */
	FLITWAY_OUT_OF_STEP = -11, /* an earlier collective succeeded at only some members */
	FLITWAY_LOWEST_STATUS = -0x7fff
};

#define FLITWAY_FOREVER (-1) /* a timeout */

/* The text of this thread's last failure. It lasts until the thread's next. */
const char *flitway_last_error(void);

/* Of the library that is loaded, as in "0.1.0". */
const char *flitway_version(void);

/*
 * Joining. A pod's accelerators have the ranks below flitway_size(), in the file's order. Hosts and
 * external accelerators have the numbers that follow.
 */

/*
 * Waits up to `timeout` for one of the accelerator's links, and then half a second for the others,
 * which may also come later. On failure, *node is NULL.
 */
int flitway_open(const char *pod_file, const char *name, int64_t timeout,
		 struct flitway_node **node);
int flitway_open_rank(const char *pod_file, int rank, int64_t timeout, struct flitway_node **node);

/*
 * Finishes what is under way, leaves the pod, and releases the node with its groups and requests.
 * Returns the first failure that nobody had collected. NULL is allowed.
 */
int flitway_close(struct flitway_node *node);

int flitway_rank(const struct flitway_node *node);
int flitway_size(const struct flitway_node *node);
int flitway_find(const struct flitway_node *node, const char *name); /* gives a rank */
const char *flitway_name(const struct flitway_node *node, int rank); /* or NULL */

/*
 * How long the operations that start from now on may go without progress. At first, a minute. Time
 * for which this process is stopped does not count, except in a collective that a switch has begun.
 */
int flitway_set_timeout(struct flitway_node *node, int64_t timeout);

/*
 * Reads the key files of the accelerator's vpod again, while traffic goes on. The key before is
 * still accepted until the next call, so programs may change in turn. A failure changes nothing.
 */
int flitway_reload_keys(struct flitway_node *node);

/* Memory that others can reach. */

/* The `memory` that the pod file gives this accelerator, from address 0. `size` may be NULL. */
void *flitway_memory(struct flitway_node *node, uint64_t *size);

/*
 * `address` is a multiple of 256, above flitway_memory() and below 2^56. Regions cannot overlap.
 * The memory must be readable, and its read-only pages refuse writes and atomics. It must stay
 * mapped, with no fewer rights, until it is unregistered.
 */
int flitway_register(struct flitway_node *node, uint64_t address, void *memory, size_t length);

/* Once it has returned, no other accelerator touches the region. */
int flitway_unregister(struct flitway_node *node, uint64_t address);

/*
 * Another accelerator's memory, or this one's. A write has ended when the data is there. In this
 * one's, `data` may overlap what is accessed, as in memmove(), if that is contiguous in the
 * process.
 */

enum flitway_atomic_op {
	FLITWAY_ATOMIC_ADD = 0,
	FLITWAY_ATOMIC_AND = 1,
	FLITWAY_ATOMIC_OR = 2,
	FLITWAY_ATOMIC_XOR = 3,
	FLITWAY_ATOMIC_SWAP = 4,
	FLITWAY_ATOMIC_MIN = 5,
	FLITWAY_ATOMIC_MAX = 6,
	FLITWAY_ATOMIC_SIGNED_MIN = 7,
	FLITWAY_ATOMIC_SIGNED_MAX = 8,
	FLITWAY_ATOMIC_CAS = 9 /* stores `value` if the word equals `compare` */
};

int flitway_read(struct flitway_node *node, int rank, uint64_t address, void *data, size_t length,
		 struct flitway_request **request);
int flitway_write(struct flitway_node *node, int rank, uint64_t address, const void *data,
		  size_t length, struct flitway_request **request);

/* On an aligned word of 1, 2, 4 or 8 bytes. `old` gets its earlier value, or is NULL. */
int flitway_atomic(struct flitway_node *node, int rank, uint64_t address, size_t bytes,
		   enum flitway_atomic_op op, uint64_t value, uint64_t compare, uint64_t *old,
		   struct flitway_request **request);

/*
 * Ends when all earlier reads, writes, atomics and group primitives have; later ones wait for it.
 * It fails if an earlier one has failed and is uncollected. Later ones are then cancelled, until
 * the fence's own outcome has been collected.
 */
int flitway_fence(struct flitway_node *node, struct flitway_request **request);

/*
 * These give FLITWAY_PENDING, or else collect the outcome, release the request and set *request to
 * NULL. For a request that is NULL already they give FLITWAY_OK.
 */
int flitway_test(struct flitway_request **request);
int flitway_wait(struct flitway_request **request, int64_t timeout);

/*
 * As flitway_test(), for a program that calls it over and over from a polling loop of its own. It
 * does the work that is ready, for up to 50 microseconds, and never waits. As after flitway_wait(),
 * the progress thread stands by for the next call.
 */
int flitway_poll(struct flitway_request **request);

/*
 * Gives up a group's operation, which then fails at the members that have not finished it. A read,
 * write or atomic is left to end, and is given up only if it goes a second without progress. The
 * request must still be collected.
 */
int flitway_cancel(struct flitway_request *request);

/* Groups. Within one, a member's rank is its place in `ranks`. */

enum flitway_group_option {
	FLITWAY_USE_RING = 0,		 /* 1: a ring on the accelerators, and not the switch */
	FLITWAY_STOCHASTIC_ROUNDING = 1, /* 1: for floats narrower than fp32 */
	FLITWAY_ROUNDING_SEED = 2
};

/*
 * Each member makes its own, with the same arguments, and waits for no other. If `ranks` is NULL,
 * they are 0 to count - 1. A group is refused while another has the same members, in any order, and
 * the same label.
 */
int flitway_group_create(struct flitway_node *node, const int *ranks, int count, uint64_t label,
			 struct flitway_group **group);

/* Waits for its operations to end. NULL is allowed. */
int flitway_group_destroy(struct flitway_group *group);

/*
 * If a collective succeeds at some members and fails at others, the later ones fail with
 * FLITWAY_OUT_OF_STEP until every member has called this between the same two collectives. The
 * program must then agree on where to go on. It waits for the group's operations to end, but for no
 * other member.
 */
int flitway_group_resume(struct flitway_group *group);

int flitway_group_rank(const struct flitway_group *group);

/* 1 if switches run its collectives; 0 if a ring does, and it has no primitives. */
int flitway_group_has_engine(const struct flitway_group *group);

/* For the operations that start from now on. Every option starts as 0, and members must agree. */
int flitway_group_set(struct flitway_group *group, enum flitway_group_option option,
		      uint64_t value);

/*
 * Collectives. Every member starts the same ones in the same order. A buffer that has a part for
 * each member holds them in rank order, and `count` or `length` is that of one part. To work in
 * place, pass the same buffer twice; or, where sizes differ, this member's part of the larger. Any
 * other overlap is refused, as is one with an uncollected collective, unless both are inputs.
 * Groups never wait for each other, so members may start those of different groups in any order.
 */

enum flitway_type {
	FLITWAY_INT8 = 0,
	FLITWAY_INT16 = 1,
	FLITWAY_INT32 = 2,
	FLITWAY_INT64 = 3,
	FLITWAY_UINT8 = 4,
	FLITWAY_UINT16 = 5,
	FLITWAY_UINT32 = 6,
	FLITWAY_UINT64 = 7,
	FLITWAY_FP8E4M3 = 8,
	FLITWAY_FP8E5M2 = 9,
	FLITWAY_BF16 = 10,
	FLITWAY_FP16 = 11,
	FLITWAY_FP32 = 12,
	FLITWAY_FP64 = 13
};

enum flitway_op {
	FLITWAY_SUM = 0,
	FLITWAY_PROD = 1,
	FLITWAY_MIN = 2,
	FLITWAY_MAX = 3,
	FLITWAY_AVG = 4,
	FLITWAY_AND = 5, /* these three for integers only */
	FLITWAY_OR = 6,
	FLITWAY_XOR = 7
};

int flitway_all_reduce(struct flitway_group *group, const void *input, void *output, size_t count,
		       enum flitway_type type, enum flitway_op op,
		       struct flitway_request **request);
/* Only the root's `output` is used. */
int flitway_reduce(struct flitway_group *group, const void *input, void *output, size_t count,
		   enum flitway_type type, enum flitway_op op, int root,
		   struct flitway_request **request);
int flitway_reduce_scatter(struct flitway_group *group, const void *input, void *output,
			   size_t count, enum flitway_type type, enum flitway_op op,
			   struct flitway_request **request);
int flitway_all_gather(struct flitway_group *group, const void *input, void *output, size_t length,
		       struct flitway_request **request);
/* A small one may end at its root before the others have begun it, and then fail only at them. */
int flitway_broadcast(struct flitway_group *group, void *data, size_t length, int root,
		      struct flitway_request **request);
int flitway_all_to_all(struct flitway_group *group, const void *input, void *output, size_t length,
		       struct flitway_request **request);
int flitway_barrier(struct flitway_group *group, struct flitway_request **request);

/*
 * Group primitives. One member acts on the same address of all members, itself included. The
 * address is a multiple of 256, unless the bytes lie within one block of 256. The buffer may not
 * overlap this member's own memory there, except that `data` may be exactly those bytes.
 */

int flitway_read_reduce(struct flitway_group *group, uint64_t address, void *output, size_t count,
			enum flitway_type type, enum flitway_op op,
			struct flitway_request **request);
int flitway_multicast_write(struct flitway_group *group, uint64_t address, const void *data,
			    size_t length, struct flitway_request **request);
int flitway_multicast_atomic(struct flitway_group *group, uint64_t address, size_t bytes,
			     enum flitway_atomic_op op, uint64_t value, uint64_t compare,
			     struct flitway_request **request);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
#endif
