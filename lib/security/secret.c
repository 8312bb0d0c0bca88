/* SPDX-License-Identifier: Apache-2.0 */
/* Allocates memory that is wiped and left out of core dumps, for any thread. */
#include "security/secret.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/owner.h"

#define SLAB (1U << 20)
#define MOST_SHARED_LINES 256 /* larger objects have mappings of their own */

struct spare {
	struct spare *next;
};

/* Slabs are kept for the life of the process. */
static struct {
	pthread_mutex_t lock;
	uint8_t *unused;
	size_t unused_size;
	struct spare *spares[MOST_SHARED_LINES + 1]; /* by size in cache lines */
} arena = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t
lines_of(size_t size)
{
	return size == 0 ? 1 : (size - 1) / FW_CACHE_LINE + 1;
}

/* Not by fw_reserve(), since a slab belongs to no one owner. NULL if there is no room. */
static void *
map_secret(size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	madvise(start, size, MADV_DONTDUMP);
	return start;
}

static void *
take_lines(size_t lines)
{
	const size_t size = lines * FW_CACHE_LINE;
	struct spare *secret;

	pthread_mutex_lock(&arena.lock);
	secret = arena.spares[lines];
	if (secret == NULL && arena.unused_size < size) {
		arena.unused = map_secret(SLAB);
		arena.unused_size = arena.unused != NULL ? SLAB : 0;
	}
	if (secret != NULL) {
		arena.spares[lines] = secret->next;
		secret->next = NULL;
	} else if (arena.unused_size >= size) {
		arena.unused_size -= size;
		secret = (struct spare *)(arena.unused + arena.unused_size);
	}
	pthread_mutex_unlock(&arena.lock);
	return secret;
}

void *
fw_secret_alloc(size_t size)
{
	const size_t lines = lines_of(size);
	void *secret = lines > MOST_SHARED_LINES ? map_secret(size) : take_lines(lines);

	if (secret == NULL)
		fw_fatal("out of memory");
	fw_owner_add(secret, size, fw_secret_free);
	return secret;
}

void
fw_secret_free(void *secret, size_t size)
{
	const size_t lines = lines_of(size);
	struct spare *spare = secret;

	if (secret == NULL)
		return;
	fw_owner_forget(secret);
	explicit_bzero(secret, lines * FW_CACHE_LINE);
	if (lines > MOST_SHARED_LINES) {
		munmap(secret, size);
		return;
	}
	pthread_mutex_lock(&arena.lock);
	spare->next = arena.spares[lines];
	arena.spares[lines] = spare;
	pthread_mutex_unlock(&arena.lock);
}

/*
 * Linux ignores a limit of zero when cores go to a program such as systemd-coredump, but takes one
 * byte as an order to write none anywhere. PR_SET_DUMPABLE is the last resort, because it also
 * stops debuggers, and the copies between processes that an MPI host relies on.
 */
void
fw_forbid_core_dumps(void)
{
	const int filter = open("/proc/self/coredump_filter", O_WRONLY | O_CLOEXEC);
	const bool filtered = filter >= 0 && write(filter, "0", 1) == 1;
	struct rlimit limit = {0};

	if (filter >= 0)
		close(filter);
	getrlimit(RLIMIT_CORE, &limit);
	limit.rlim_cur = 1;
	if (setrlimit(RLIMIT_CORE, &limit) < 0 || !filtered)
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}
