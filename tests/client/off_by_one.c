/* SPDX-License-Identifier: Apache-2.0 */
/*
 * In the place of libflitway, it passes each call on wrongly, so that `bench rma` can be seen to
 * notice. It runs on the caller's thread.
 */
#include <dlfcn.h>

#include "flitway.h"

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

int
flitway_write(struct flitway_node *node, int rank, uint64_t address, const void *data,
	      size_t length, struct flitway_request **request)
{
	return REAL(flitway_write)(node, rank, address, data, length - 1, request);
}

int
flitway_read(struct flitway_node *node, int rank, uint64_t address, void *data, size_t length,
	     struct flitway_request **request)
{
	return REAL(flitway_read)(node, rank, address, data, length + 1, request);
}

int
flitway_atomic(struct flitway_node *node, int rank, uint64_t address, size_t bytes,
	       enum flitway_atomic_op op, uint64_t value, uint64_t compare, uint64_t *old,
	       struct flitway_request **request)
{
	REAL(flitway_atomic)(node, rank, address, bytes, op, value, compare, old, NULL);
	return REAL(flitway_atomic)(node, rank, address, bytes, op, value, compare, old, request);
}
