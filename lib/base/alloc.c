/* SPDX-License-Identifier: Apache-2.0 */
#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void *
or_exit(void *memory)
{
	if (memory == NULL) {
		fputs("flitway: out of memory\n", stderr);
		_Exit(1);
	}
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
	return memset(or_exit(memory), 0, total);
}

void *
fw_realloc(void *old, size_t count, size_t size)
{
	return or_exit(reallocarray(old, FW_MAX(count, 1), size));
}

char *
fw_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return or_exit(text);
}

void *
fw_reserve(size_t size, struct fw_error *error)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (start != MAP_FAILED)
		return start;
	fw_fail(error, "cannot reserve %zu bytes of address space: %s", size, strerror(errno));
	return NULL;
}

void
fw_unreserve(void *start, size_t size)
{
	if (start != NULL)
		munmap(start, size);
}
