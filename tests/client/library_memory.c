/* SPDX-License-Identifier: Apache-2.0 */
/*
 * library_memory POD [STEP]: the library's n-th allocation fails, for every n. It is linked
 * statically, so that the linker can send its allocations here. gpu1 is another process.
 */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "library_pod.h"

#define MOST_DESCRIPTORS 256
#define BYTES 3000
#define UNFAILED 77 /* an exit status */

static atomic_long until_failure; /* none if it is not above zero */
static atomic_long mapped_bytes;
static atomic_bool breaks_invariant;
static _Atomic pid_t failing_thread;

static bool
fails(void)
{
	assert(!atomic_exchange(&breaks_invariant, false));
	if (atomic_fetch_sub(&until_failure, 1) != 1 && gettid() != failing_thread)
		return false;
	errno = ENOMEM;
	return true;
}

#define WRAP(type, name, parameters)                          \
	type real_##name parameters __asm__("__real_" #name); \
	type wrap_##name parameters __asm__("__wrap_" #name); \
	type wrap_##name parameters

WRAP(void *, malloc, (size_t size))
{
	return fails() ? NULL : real_malloc(size);
}

WRAP(void *, calloc, (size_t count, size_t size))
{
	return fails() ? NULL : real_calloc(count, size);
}

WRAP(void *, reallocarray, (void *old, size_t count, size_t size))
{
	return fails() ? NULL : real_reallocarray(old, count, size);
}

WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t size))
{
	return fails() ? ENOMEM : real_posix_memalign(memory, alignment, size);
}

WRAP(int, vasprintf, (char **text, const char *format, va_list arguments))
{
	return fails() ? -1 : real_vasprintf(text, format, arguments);
}

WRAP(void *, mmap64, (void *start, size_t size, int rights, int flags, int file, off_t offset))
{
	/* Without a link's memory, the two ends only stay apart. */
	if (file < 0 && fails())
		return MAP_FAILED;
	mapped_bytes += (long)size;
	return real_mmap64(start, size, rights, flags, file, offset);
}

WRAP(int, munmap, (void *start, size_t size))
{
	mapped_bytes -= (long)size;
	return real_munmap(start, size);
}

static int
count_descriptors(void)
{
	int count = 0;

	for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
		count += fcntl(descriptor, F_GETFD) >= 0;
	return count;
}

static bool
went_well(int status)
{
	if (status != FLITWAY_OK)
		assert_fails(status, FLITWAY_SYSTEM, "memory");
	return status == FLITWAY_OK;
}

static void
work(struct flitway_node *node)
{
	static const uint8_t sent[BYTES] = {1, 2, [BYTES - 1] = 3};
	static uint8_t received[BYTES], sum[BYTES];
	struct flitway_request *request;
	struct flitway_group *group;

	memset(received, 0, BYTES);
	memset(sum, 0, BYTES);
	if (went_well(flitway_register(node, REGION, (void *)sent, BYTES)) &&
	    went_well(flitway_write(node, 1, 0, sent, BYTES, &request)) &&
	    went_well(flitway_fence(node, NULL)) &&
	    went_well(flitway_wait(&request, PATIENCE_US)) &&
	    went_well(flitway_read(node, 1, 0, received, BYTES, NULL)) &&
	    went_well(flitway_group_create(node, NULL, 1, 0, &group)) &&
	    went_well(flitway_all_reduce(group, received, sum, BYTES, FLITWAY_UINT8, FLITWAY_SUM,
					 NULL)) &&
	    (access("red.key", F_OK) < 0 || went_well(flitway_reload_keys(node))))
		assert_memory_equal(sum, sent, BYTES);
}

/* Returns whether there was an n-th allocation. */
static bool
live_failing(long n)
{
	struct flitway_node *node;

	until_failure = n;
	if (went_well(flitway_open(pod_file, "gpu0", PATIENCE_US, &node))) {
		work(node);
		went_well(flitway_close(node));
	}
	return atomic_exchange(&until_failure, 0) <= 0;
}

/* A sanitizer has a heap of its own, and looks for leaks by itself. */
CASE(any_allocation_may_fail_and_nothing_leaks)
{
	const int descriptors = count_descriptors();
	size_t heap;
	long n = 1, mapped;

	/* The first life makes what is kept for the whole process. */
	live_failing(0);
	heap = mallinfo2().uordblks;
	mapped = mapped_bytes;
	for (; live_failing(n); n++) {
		assert_int_equal(count_descriptors(), descriptors);
		assert_int_equal(mapped_bytes, mapped);
		assert_in_range(mallinfo2().uordblks, 0, heap + 1024);
	}
	assert_in_range(n, 100, 100000);
}

static void *
wait_for_ever(void *request)
{
	return flitway_wait(request, FLITWAY_FOREVER) == FLITWAY_SYSTEM ? request : NULL;
}

CASE(a_failed_node_leaves_the_pod_and_wakes_its_callers)
{
	struct flitway_group *other;
	pthread_t threads[2];
	uint8_t *memory;
	void *result;

	assert_ok(flitway_open(pod_file, "gpu0", PATIENCE_US, &nodes[0]));
	assert_ok(flitway_set_timeout(nodes[0], FLITWAY_FOREVER));
	memory = flitway_memory(nodes[0], NULL);
	memory[0] = 9;
	assert_ok(flitway_group_create(nodes[0], NULL, 2, 0, &groups[0]));
	for (int i = 0; i < 3; i++)
		assert_ok(flitway_barrier(groups[0], &requests[i]));
	for (int i = 0; i < 2; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, wait_for_ever, &requests[i]), 0);
	usleep(50000);
	breaks_invariant = true;
	assert_fails(flitway_group_create(nodes[0], NULL, 2, 1, &other), FLITWAY_SYSTEM,
		     "internal check");
	for (int i = 0; i < 2; i++) {
		pthread_join(threads[i], &result);
		assert_non_null(result);
	}
	assert_fails(flitway_test(&requests[2]), FLITWAY_SYSTEM, "has failed");
	assert_null(requests[2]);
	assert_fails(flitway_write(nodes[0], 1, 0, "x", 1, NULL), FLITWAY_SYSTEM, "has failed");
	assert_int_equal(memory[0], 9);
	assert_ok(flitway_open(pod_file, "gpu0", PATIENCE_US, &nodes[1]));
	assert_fails(flitway_close(nodes[0]), FLITWAY_SYSTEM, "has failed");
	work(nodes[1]);
	assert_ok(flitway_close(nodes[1]));
}

static pid_t
find_librarys_thread(void)
{
	pid_t found = 0;
	glob_t threads;

	assert_int_equal(glob("/proc/self/task/*", 0, NULL, &threads), 0);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		const pid_t thread = (pid_t)strtol(basename(threads.gl_pathv[i]), NULL, 10);

		if (thread != getpid())
			found = thread;
	}
	globfree(&threads);
	return found;
}

/* gpu0 must make room for a peer that it has not heard from before. */
CASE(a_failure_in_the_background_is_a_death_to_the_peers)
{
	uint64_t old;

	assert_ok(flitway_open(pod_file, "gpu0", PATIENCE_US, &nodes[0]));
	failing_thread = find_librarys_thread();
	assert_ok(flitway_open(pod_file, "gpu2", PATIENCE_US, &nodes[2]));
	assert_ok(flitway_set_timeout(nodes[2], FLITWAY_FOREVER));
	assert_fails(flitway_atomic(nodes[2], 0, 0, 8, FLITWAY_ATOMIC_ADD, 1, 0, &old, NULL),
		     FLITWAY_MISSING, "gpu0");
	assert_fails(flitway_close(nodes[0]), FLITWAY_SYSTEM, "out of memory");
	assert_ok(flitway_close(nodes[2]));
}

/* A process opens ports only once. DPDK starts slowly, so only every `step`-th fails. */
static int
fail_with_ports(long step)
{
	int status = 0;

	setenv("CMOCKA_TEST_ABORT", "1", 1);
	for (long n = 1; status == 0; n += step) {
		const pid_t child = fork();

		if (child == 0)
			_exit(live_failing(n) ? 0 : UNFAILED);
		waitpid(child, &status, 0);
		if (status != 0 && status != W_EXITCODE(UNFAILED, 0))
			fprintf(stderr, "allocation %ld: status 0x%x\n", n, status);
	}
	return status != W_EXITCODE(UNFAILED, 0);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_allocation_may_fail_and_nothing_leaks),
		cmocka_unit_test(a_failed_node_leaves_the_pod_and_wakes_its_callers),
		cmocka_unit_test(a_failure_in_the_background_is_a_death_to_the_peers),
	};

	pod_file = argv[1];
	if (argc > 2)
		return fail_with_ports(strtol(argv[2], NULL, 10));
	return cmocka_run_group_tests(tests, NULL, NULL);
}
