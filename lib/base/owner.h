/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Records the memory that is allocated while a thread works for one owner. After fw_fatal() no
 * destructor can be trusted, and the record is then what frees it all.
 *
 * The allocators of alloc.h add to it. A program that sets an owner must have free() call
 * fw_owner_forget(), as libflitway does; so must code that keeps memory for the whole process.
 */
#pragma once

#include "base/common.h"

typedef void fw_release(void *memory, size_t size);

/* All zero is empty. One thread at a time may use it. */
struct fw_owner {
	struct fw_owned *slots; /* a hash table, at most half full */
	size_t capacity, count;
};

/* Makes it this thread's owner, and returns the one before. NULL is none. */
struct fw_owner *fw_owner_set(struct fw_owner *owner);
struct fw_owner *fw_owner_current(void);

/* These two do nothing in a thread that has no owner. The first may end in fw_fatal(). */
void fw_owner_add(void *memory, size_t size, fw_release *release);
void fw_owner_forget(const void *memory);

/* Frees all that is on the record, and the record. It is no thread's owner. */
void fw_owner_release_all(struct fw_owner *owner);

/* Frees only the record. */
void fw_owner_free(struct fw_owner *owner);
