/* SPDX-License-Identifier: Apache-2.0 */
/* Allocates memory on the caller's thread, and records it for that thread's owner. */
#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/fatal.h"
#include "base/owner.h"

static void
release(void *memory, FW_UNUSED size_t size)
{
	free(memory);
}

static void *
owned(void *memory)
{
	if (memory == NULL)
		fw_fatal("out of memory");
	fw_owner_add(memory, 0, release);
	return memory;
}

void *
fw_calloc(size_t count, size_t size)
{
	void *memory = NULL;
	size_t total;

	if (__builtin_mul_overflow(count, size, &total) ||
	    posix_memalign(&memory, FW_CACHE_LINE, FW_MAX(total, 1)) != 0)
		memory = NULL;
	return memset(owned(memory), 0, total);
}

void *
fw_realloc(void *old, size_t count, size_t size)
{
	void *memory;

	fw_owner_forget(old);
	memory = reallocarray(old, FW_MAX(count, 1), size);
	if (memory == NULL && old != NULL)
		owned(old);
	return owned(memory);
}

FW_PRINTF(1, 0)
static char *
format_list(const char *format, va_list arguments)
{
	char *text;

	return owned(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *
fw_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = format_list(format, arguments);
	va_end(arguments);
	return text;
}

void
fw_append_line(char **text, const char *format, ...)
{
	char *before = *text, *line;
	va_list arguments;

	va_start(arguments, format);
	line = format_list(format, arguments);
	va_end(arguments);
	*text = before != NULL ? fw_format("%s\n  %s", before, line) : fw_format("%s", line);
	free(before);
	free(line);
}

void *
fw_reserve(size_t size, struct fw_error *error)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start == MAP_FAILED) {
		fw_fail(error, "cannot reserve %zu bytes of address space: %s", size,
			strerror(errno));
		return NULL;
	}
	fw_owner_add(start, size, fw_unreserve);
	return start;
}

void
fw_unreserve(void *start, size_t size)
{
	if (start == NULL)
		return;
	fw_owner_forget(start);
	munmap(start, size);
}
