/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Brings the code that libflitway shares with the `flitway` command under the library's rules. The
 * linker sends that code's calls here (see meson.build), and leaves the host's alone. Any thread
 * may call these.
 */
#include <jansson.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/fatal.h"
#include "base/owner.h"

void real_free(void *memory) __asm__("__real_free");
void on_free(void *memory) __asm__("__wrap_free");
_Noreturn void on_abort(void) __asm__("__wrap_abort");
_Noreturn void on_assert(const char *condition, const char *file, unsigned int line,
			 const char *function) __asm__("__wrap___assert_fail");
_Noreturn void on_panic(const char *function, const char *format,
			...) __asm__("__wrap___rte_panic");

void
on_free(void *memory)
{
	fw_owner_forget(memory);
	real_free(memory);
}

void
on_abort(void)
{
	fw_fatal("an internal check failed");
}

void
on_assert(const char *condition, const char *file, unsigned int line,
	  FW_UNUSED const char *function)
{
	fw_fatal("an internal check failed at %s:%u: %s", file, line, condition);
}

void
on_panic(const char *function, FW_UNUSED const char *format, ...)
{
	fw_fatal("a check of DPDK's failed in %s", function);
}

/* Jansson has one allocator for the whole process, so the host's calls are passed on. */
static json_malloc_t hosts_malloc;
static json_free_t hosts_free;

static void *
allocate_json(size_t size)
{
	return fw_owner_current() != NULL ? fw_realloc(NULL, size, 1) : hosts_malloc(size);
}

static void
free_json(void *memory)
{
	if (fw_owner_current() != NULL)
		free(memory);
	else
		hosts_free(memory);
}

static __attribute__((constructor)) void
install(void)
{
	json_get_alloc_funcs(&hosts_malloc, &hosts_free);
	json_set_alloc_funcs(allocate_json, free_json);
}
