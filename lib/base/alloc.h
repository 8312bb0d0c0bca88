/* SPDX-License-Identifier: Apache-2.0 */
/* Allocates memory, on any thread. The small allocators call fw_fatal() if none is left. */
#pragma once

#include "base/error.h"

/* Zeroed and aligned to a cache line. Release with free(). */
void *fw_calloc(size_t count, size_t size) __attribute__((returns_nonnull));

void *fw_realloc(void *old, size_t count, size_t size) __attribute__((returns_nonnull));

char *fw_format(const char *format, ...) FW_PRINTF(1, 2) __attribute__((returns_nonnull));

/* Adds a line to an allocated message, or to NULL. Lines after the first are indented. */
void fw_append_line(char **text, const char *format, ...) FW_PRINTF(2, 3);

/* Zeroed address space that costs only the pages that are touched. For sizes that users choose. */
void *fw_reserve(size_t size, struct fw_error *error);

void fw_unreserve(void *start, size_t size);
