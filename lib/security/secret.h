/* SPDX-License-Identifier: Apache-2.0 */
/* Memory for keys, and what keeps keys out of core dumps. Any thread may call these. */
#pragma once

#include "base/common.h"

/*
 * Zeroed, aligned to a cache line, and left out of core dumps, even of those that a debugger
 * takes. Small objects share pages. Calls fw_fatal() when memory is exhausted.
 */
void *fw_secret_alloc(size_t size) __attribute__((returns_nonnull));

/* Wipes it. `size` is what it was allocated with; NULL is allowed. */
void fw_secret_free(void *secret, size_t size);

/*
 * Keys pass through registers, stacks and OpenSSL's heap, so a process that reads one must not dump
 * core. This lasts for the life of the process, and its children inherit it.
 */
void fw_forbid_core_dumps(void);
