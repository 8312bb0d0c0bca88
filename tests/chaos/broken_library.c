/* SPDX-License-Identifier: Apache-2.0 */
/* Preloaded, it breaks one promise of libflitway, so that process_chaos can be seen to notice. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "flitway.h"

#define PERIOD 40 /* of a thread's calls of one function, the last misbehaves */
#define LONGEST_WRITE 4096
#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static bool
breaks(const char *what, unsigned int call)
{
	const char *wanted = getenv("BROKEN");

	return call % PERIOD == 0 && wanted != NULL && strcmp(wanted, what) == 0;
}

int
flitway_read(struct flitway_node *node, int rank, uint64_t address, void *data, size_t length,
	     struct flitway_request **request)
{
	static _Thread_local unsigned int calls;

	if (breaks("failed-read", ++calls))
		return FLITWAY_MISSING;
	if (breaks("wrong-read", calls))
		address -= address % 4096;
	return REAL(flitway_read)(node, rank, address, data, length, request);
}

int
flitway_write(struct flitway_node *node, int rank, uint64_t address, const void *data,
	      size_t length, struct flitway_request **request)
{
	static _Thread_local unsigned char old_data[LONGEST_WRITE];
	static _Thread_local uint64_t old_address;
	static _Thread_local unsigned int calls;

	if (breaks("lost-write", ++calls)) {
		*request = NULL;
		return FLITWAY_OK;
	}
	if (breaks("repeated-write", calls + PERIOD / 2) && length <= sizeof(old_data)) {
		memcpy(old_data, data, length);
		old_address = address;
	}
	if (breaks("repeated-write", calls) && length <= sizeof(old_data))
		REAL(flitway_write)(node, rank, old_address, old_data, length, NULL);
	return REAL(flitway_write)(node, rank, address, data, length, request);
}

int
flitway_atomic(struct flitway_node *node, int rank, uint64_t address, size_t bytes,
	       enum flitway_atomic_op op, uint64_t value, uint64_t compare, uint64_t *old,
	       struct flitway_request **request)
{
	static _Thread_local unsigned int calls;
	const int status =
		REAL(flitway_atomic)(node, rank, address, bytes, op, value, compare, old, request);

	if (breaks("repeated-atomic", ++calls))
		REAL(flitway_atomic)(node, rank, address, bytes, op, value, compare, NULL, NULL);
	return status;
}

int
flitway_all_reduce(struct flitway_group *group, const void *input, void *output, size_t count,
		   enum flitway_type type, enum flitway_op op, struct flitway_request **request)
{
	static _Thread_local unsigned int calls;

	if (breaks("mixed-steps", ++calls) && flitway_group_rank(group) == 0)
		REAL(flitway_all_reduce)(group, input, output, count, type, op, NULL);
	return REAL(flitway_all_reduce)(group, input, output, count, type, op, request);
}
