/* SPDX-License-Identifier: Apache-2.0 */
/* Memory that may not be written, and buffers and labels that collide. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "library_pod.h"

#define PAGE ((size_t)4096)
#define PART ((size_t)1000)
#define ADDS 100000
#define LONG_MOVE ((size_t)600000) /* takes several turns */

static uint8_t data[RANKS][2 * RANKS * PART];

static uint8_t *
map_pages(size_t count)
{
	uint8_t *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

/* The region starts at an odd byte, so one word has bytes of both kinds. */
CASE(read_only_pages_refuse_writes_and_atomics)
{
	const uint64_t edge = REGION + PAGE - 1;
	uint8_t *pages = map_pages(3), byte;

	pages[PAGE] = 42;
	assert_int_equal(mprotect(pages + PAGE, PAGE, PROT_READ), 0);
	assert_ok(flitway_register(nodes[1], REGION, pages + 1, 3 * PAGE - 1));
	for (int from = 0; from < 2; from++) {
		assert_ok(flitway_read(nodes[from], 1, edge, &byte, 1, NULL));
		assert_int_equal(byte, 42);
		assert_fails(flitway_write(nodes[from], 1, edge, "x", 1, NULL), FLITWAY_REFUSED,
			     "read-only");
		assert_fails(flitway_write(nodes[from], 1, edge + 1, data, 256, NULL),
			     FLITWAY_REFUSED, "read-only");
		assert_fails(flitway_atomic(nodes[from], 1, edge - 7, 8, FLITWAY_ATOMIC_CAS, 1, 0,
					    NULL, NULL),
			     FLITWAY_REFUSED, "read-only");
		assert_ok(flitway_write(nodes[from], 1, edge - 1, "a", 1, NULL));
		assert_ok(flitway_atomic(nodes[from], 1, edge + PAGE, 1, FLITWAY_ATOMIC_ADD, 1, 0,
					 NULL, NULL));
	}
	assert_int_equal(pages[PAGE - 1], 'a');
	assert_int_equal(pages[2 * PAGE], 2);
	for (int rank = 0; rank < RANKS; rank++) {
		if (rank != 1)
			assert_ok(flitway_register(nodes[rank], REGION + PAGE, data[rank], 8));
	}
	assert_fails(flitway_multicast_write(groups[0], REGION + PAGE, "x", 1, NULL),
		     FLITWAY_REFUSED, "gpu1");
	assert_ok(flitway_unregister(nodes[1], REGION));
	assert_ok(flitway_register(nodes[1], REGION + PAGE, pages, PAGE));
	assert_ok(flitway_multicast_write(groups[0], REGION + PAGE, "x", 1, NULL));
	assert_int_equal(pages[0], 'x');
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_unregister(nodes[rank], REGION + PAGE));
	munmap(pages, 3 * PAGE);
}

CASE(memory_that_cannot_be_read_is_not_registered)
{
	const int file = memfd_create("one-page", MFD_CLOEXEC);
	uint8_t *pages = map_pages(3);

	assert_int_equal(mprotect(pages + PAGE, PAGE, PROT_NONE), 0);
	assert_fails(flitway_register(nodes[0], REGION, pages, 3 * PAGE), FLITWAY_INVALID,
		     "cannot be read");
	assert_int_equal(ftruncate(file, PAGE), 0);
	assert_ptr_equal(mmap(pages, 3 * PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0), pages);
	assert_fails(flitway_register(nodes[0], REGION, pages, PAGE + 1), FLITWAY_INVALID,
		     "end of a file");
	assert_int_equal(munmap(pages + PAGE, PAGE), 0);
	assert_fails(flitway_register(nodes[0], REGION, pages, PAGE + 1), FLITWAY_INVALID,
		     "not mapped");
	assert_fails(flitway_read(nodes[1], 0, REGION, data, 1, NULL), FLITWAY_REFUSED,
		     "no memory");
	assert_ok(flitway_register(nodes[0], REGION, pages, PAGE));
	assert_ok(flitway_unregister(nodes[0], REGION));
	munmap(pages, 3 * PAGE);
	close(file);
}

CASE(an_access_that_overlaps_itself_works_as_memmove)
{
	static const int shifts[] = {-1000, -256, -3, 0, 1, 100, 256, 70000};
	static uint8_t model[2 * LONG_MOVE];
	uint8_t *memory = flitway_memory(nodes[0], NULL);
	const size_t from = 1001;

	for (size_t i = 0; i < 2 * sizeof(shifts) / sizeof(shifts[0]); i++) {
		const size_t to = from + shifts[i / 2];

		for (size_t byte = 0; byte < sizeof(model); byte++)
			memory[byte] = model[byte] = byte % 251;
		memmove(model + to, model + from, LONG_MOVE);
		assert_ok(i % 2 ? flitway_read(nodes[0], 0, from, memory + to, LONG_MOVE, NULL)
				: flitway_write(nodes[0], 0, to, memory + from, LONG_MOVE, NULL));
		assert_memory_equal(memory, model, sizeof(model));
	}
	assert_ok(flitway_register(nodes[0], REGION, model + 256, 256));
	assert_ok(flitway_register(nodes[0], REGION + 256, model, 256));
	assert_fails(flitway_write(nodes[0], 0, REGION, model, 512, NULL), FLITWAY_INVALID,
		     "overlaps");
	assert_ok(flitway_write(nodes[0], 0, REGION, model + 512, 512, NULL));
	assert_ok(flitway_unregister(nodes[0], REGION));
	assert_ok(flitway_unregister(nodes[0], REGION + 256));
}

static void *
add_until_stopped(void *shared)
{
	_Atomic uint64_t *words = shared;

	while (words[1] == 0) {
		words[0]++;
		words[2]++;
	}
	return NULL;
}

CASE(atomics_and_the_cpus_own_share_a_word)
{
	static _Atomic uint64_t words[3]; /* the sum, a flag to stop, and the thread's part */
	pthread_t thread;

	assert_ok(flitway_register(nodes[0], REGION, words, sizeof(words)));
	assert_int_equal(pthread_create(&thread, NULL, add_until_stopped, words), 0);
	for (int i = 0; i < ADDS; i++)
		assert_ok(flitway_atomic(nodes[0], 0, REGION, 8, FLITWAY_ATOMIC_ADD, 1, 0, NULL,
					 NULL));
	words[1] = 1;
	pthread_join(thread, NULL);
	assert_int_equal(words[0], words[2] + ADDS);
	assert_ok(flitway_unregister(nodes[0], REGION));
}

static int
reduce_scatter(int rank, size_t output)
{
	return flitway_reduce_scatter(groups[rank], data[rank], data[rank] + output, PART,
				      FLITWAY_UINT8, FLITWAY_SUM, &requests[rank]);
}

static int
all_gather(int rank, size_t input)
{
	return flitway_all_gather(groups[rank], data[rank] + input, data[rank], PART,
				  &requests[rank]);
}

CASE(collectives_overlap_only_in_place)
{
	uint8_t *memory = flitway_memory(nodes[1], NULL);

	assert_fails(reduce_scatter(1, 0), FLITWAY_INVALID, "`output` must be part 1 of `input`");
	assert_fails(reduce_scatter(1, RANKS * PART - 1), FLITWAY_INVALID, "overlap");
	assert_fails(all_gather(1, 2 * PART), FLITWAY_INVALID,
		     "`input` must be part 1 of `output`");
	assert_fails(flitway_all_to_all(groups[1], data[1], data[1] + PART, PART, NULL),
		     FLITWAY_INVALID, "must be equal");
	assert_fails(flitway_all_reduce(groups[1], data[1] + 7, data[1], 2, FLITWAY_INT32,
					FLITWAY_SUM, NULL),
		     FLITWAY_INVALID, "must be equal");
	assert_fails(flitway_reduce(groups[1], data[1], data[1] + 1, 2, FLITWAY_INT8, FLITWAY_SUM,
				    1, NULL),
		     FLITWAY_INVALID, "must be equal");
	assert_fails(
		flitway_read_reduce(groups[1], 0, memory, PART, FLITWAY_INT8, FLITWAY_SUM, NULL),
		FLITWAY_INVALID, "own memory");
	assert_fails(flitway_multicast_write(groups[1], 0, memory + 1, PART, NULL), FLITWAY_INVALID,
		     "own memory");
	assert_ok(flitway_multicast_write(groups[1], 0, memory, PART, NULL));

	/* Those took no turn in the group's order. Odd ranks work in place, and even ones not. */
	memset(data, 1, sizeof(data));
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(reduce_scatter(rank, (rank % 2 ? rank : RANKS) * PART));
	finish_all();
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(all_gather(rank, (rank % 2 ? rank : RANKS) * PART));
	finish_all();
	for (size_t i = 0; i < RANKS * PART * RANKS; i++)
		assert_int_equal(data[i % RANKS][i / RANKS], RANKS);
}

static int
start_sum(int rank, size_t input, size_t output, struct flitway_request **request)
{
	return flitway_all_reduce(groups[rank], data[rank] + input, data[rank] + output, PART,
				  FLITWAY_UINT8, FLITWAY_SUM, request);
}

CASE(collectives_under_way_share_only_inputs)
{
	struct flitway_request *first[RANKS];

	memset(data, 1, sizeof(data));
	for (int rank = 0; rank < RANKS; rank++) {
		assert_ok(start_sum(rank, 0, PART, &first[rank]));
		assert_fails(start_sum(rank, PART, 2 * PART, NULL), FLITWAY_INVALID, "earlier");
		assert_fails(start_sum(rank, 0, 2 * PART - 1, NULL), FLITWAY_INVALID, "earlier");
		assert_fails(start_sum(rank, 0, 0, NULL), FLITWAY_INVALID, "earlier");
		assert_ok(start_sum(rank, 0, 2 * PART, &requests[rank]));
	}
	finish_all();
	for (int rank = 0; rank < RANKS; rank++) {
		assert_ok(flitway_wait(&first[rank], PATIENCE_US));
		assert_ok(start_sum(rank, PART, 2 * PART, &requests[rank]));
	}
	finish_all();
	assert_int_equal(data[0][3 * PART - 1], RANKS * RANKS);
}

CASE(live_groups_with_the_same_members_need_different_labels)
{
	struct flitway_group *first, *second;

	assert_ok(flitway_group_create(nodes[0], (int[]){0, 2}, 2, 7, &first));
	assert_fails(flitway_group_create(nodes[0], (int[]){2, 0}, 2, 7, &second), FLITWAY_INVALID,
		     "label 7");
	assert_null(second);
	assert_ok(flitway_group_create(nodes[0], (int[]){0, 2}, 2, 8, &second));
	assert_ok(flitway_group_create(nodes[0], (int[]){0, 3}, 2, 7, &second));
	assert_ok(flitway_group_destroy(first));
	assert_ok(flitway_group_create(nodes[0], (int[]){0, 2}, 2, 7, &first));
}

int
main(__attribute__((unused)) int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(read_only_pages_refuse_writes_and_atomics),
		cmocka_unit_test(memory_that_cannot_be_read_is_not_registered),
		cmocka_unit_test(an_access_that_overlaps_itself_works_as_memmove),
		cmocka_unit_test(atomics_and_the_cpus_own_share_a_word),
		cmocka_unit_test(collectives_overlap_only_in_place),
		cmocka_unit_test(collectives_under_way_share_only_inputs),
		cmocka_unit_test(live_groups_with_the_same_members_need_different_labels),
	};

	pod_file = argv[1];
	return cmocka_run_group_tests(tests, join_all, leave_all);
}
