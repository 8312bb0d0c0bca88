/* SPDX-License-Identifier: Apache-2.0 */
/* library_cases POD [SWITCH_PID]: libflitway through its header; with a PID, its failures. */
#include <fenv.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "library_pod.h"

#define COUNT 1003
#define LARGE 300007
#define MANY 50 /* collectives: more than an accelerator runs at once */
#define THREADS 3
#define ADDS 200
#ifdef __SANITIZE_THREAD__
#define OTHER_THREADS 2
#else
#define OTHER_THREADS 1
#endif

static uint8_t region[LARGE], sent[LARGE], received[LARGE];
static int32_t inputs[RANKS][RANKS * COUNT], outputs[RANKS][RANKS * COUNT];

static int32_t
input_at(int rank, int index)
{
	return 7 * index + 100000 * rank;
}

static int32_t
sum_at(int index)
{
	return input_at(0, index) + input_at(1, index) + input_at(2, index) + input_at(3, index);
}

static void
fill(void)
{
	memset(outputs, 0, sizeof(outputs));
	for (int i = 0; i < RANKS * RANKS * COUNT; i++)
		inputs[i % RANKS][i / RANKS] = input_at(i % RANKS, i / RANKS);
}

/* DPDK would have added threads of its own. */
CASE(a_node_has_one_thread_which_takes_no_signal)
{
	sigset_t wanted;
	glob_t threads;

	assert_int_equal(glob("/proc/self/task/*", 0, NULL, &threads), 0);
	assert_int_equal(threads.gl_pathc, OTHER_THREADS + RANKS);
	globfree(&threads);
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &wanted, NULL);
	/* Any thread that took it would end the process. */
	kill(getpid(), SIGUSR1);
	assert_int_equal(sigwaitinfo(&wanted, NULL), SIGUSR1);
}

CASE(hosts_come_after_the_ranks)
{
	assert_int_equal(flitway_size(nodes[2]), RANKS);
	assert_int_equal(flitway_rank(nodes[2]), 2);
	assert_int_equal(flitway_find(nodes[0], "gpu3"), 3);
	assert_int_equal(flitway_find(nodes[0], "cpu"), RANKS);
	assert_string_equal(flitway_name(nodes[0], 0), "gpu0");
	assert_ok(flitway_write(nodes[0], RANKS, 3, "parked", 7, NULL));
	assert_ok(flitway_read(nodes[1], RANKS, 3, received, 7, NULL));
	assert_string_equal((char *)received, "parked");
}

/* Rank 1 makes no call meanwhile, so its sleeping thread serves; the second time, rank 1 itself. */
CASE(bytes_move_at_any_alignment)
{
	static const size_t spans[][2] = {{0, 0},   {0, 1},	{3, 2},		{255, 2},
					  {64, 64}, {61, 1000}, {5, LARGE - 5}, {LARGE - 1, 1}};

	assert_ok(flitway_register(nodes[1], REGION, region, LARGE));
	for (size_t i = 0; i < 2 * sizeof(spans) / sizeof(spans[0]); i++) {
		const size_t offset = spans[i / 2][0], length = spans[i / 2][1];

		memset(sent, 0, LARGE);
		memset(region, 0, LARGE);
		memset(received, 0, LARGE);
		for (size_t byte = offset; byte < offset + length; byte++)
			sent[byte] = 1 + (byte + i) % 251;
		assert_ok(flitway_write(nodes[i % 2], 1, REGION + offset, sent + offset, length,
					NULL));
		assert_memory_equal(region, sent, LARGE);
		memset(region, 0xff, offset);
		assert_ok(flitway_read(nodes[i % 2], 1, REGION + offset, received + offset, length,
				       NULL));
		assert_memory_equal(received, sent, LARGE);
	}
	assert_fails(flitway_read(nodes[0], 1, REGION + LARGE - 1, received, 2, NULL),
		     FLITWAY_REFUSED, "rank 1 (gpu1)");
	assert_ok(flitway_unregister(nodes[1], REGION));
	assert_fails(flitway_write(nodes[0], 1, REGION, sent, LARGE, NULL), FLITWAY_REFUSED,
		     "no memory");
}

CASE(atomics_give_the_old_value)
{
	uint64_t old;

	for (size_t bytes = 1; bytes <= 8; bytes *= 2) {
		const uint64_t address = 1024 * bytes + 40 + bytes;

		assert_ok(flitway_atomic(nodes[0], 2, address, bytes, FLITWAY_ATOMIC_ADD, 5, 0,
					 NULL, NULL));
		assert_ok(flitway_atomic(nodes[1], 2, address, bytes, FLITWAY_ATOMIC_CAS, 9, 5,
					 &old, NULL));
		assert_int_equal(old, 5);
		assert_ok(flitway_atomic(nodes[2], 2, address, bytes, FLITWAY_ATOMIC_SIGNED_MIN,
					 UINT64_MAX, 0, &old, NULL));
		assert_int_equal(old, 9);
		assert_ok(flitway_atomic(nodes[3], 2, address, bytes, FLITWAY_ATOMIC_SWAP, 0, 0,
					 &old, NULL));
		assert_int_equal(old, UINT64_MAX >> (64 - 8 * bytes));
	}
}

/* Each thread counts on one word, and runs all-reduces on a group of its own. */
static void *
count_and_reduce(void *group)
{
	struct flitway_node *node = nodes[flitway_group_rank(group)];

	for (int32_t i = 0, sum; i < ADDS; i++) {
		if (flitway_atomic(node, 0, 0, 8, FLITWAY_ATOMIC_ADD, 1, 0, NULL, NULL) < 0 ||
		    flitway_all_reduce(group, &i, &sum, 1, FLITWAY_INT32, FLITWAY_SUM, NULL) < 0 ||
		    sum != 2 * i)
			return NULL;
	}
	return group;
}

CASE(threads_share_a_node)
{
	struct flitway_group *pair;
	pthread_t threads[2 * THREADS];
	void *result;

	for (int i = 0; i < 2 * THREADS; i++) {
		assert_ok(flitway_group_create(nodes[i % 2], NULL, 2, i / 2, &pair));
		assert_int_equal(pthread_create(&threads[i], NULL, count_and_reduce, pair), 0);
	}
	for (int i = 0; i < 2 * THREADS; i++) {
		pthread_join(threads[i], &result);
		assert_non_null(result);
		assert_ok(flitway_group_destroy(result));
	}
	assert_int_equal(*(uint64_t *)flitway_memory(nodes[0], NULL), 2 * THREADS * ADDS);
}

CASE(a_fence_orders_targets_and_passes_failure_on)
{
	struct flitway_request *data, *fence, *flag;
	uint8_t *flags = flitway_memory(nodes[2], NULL);

	memset(sent, 0x5a, LARGE);
	assert_ok(flitway_write(nodes[0], 1, 1 << 20, sent, LARGE, &data));
	assert_ok(flitway_fence(nodes[0], &fence));
	assert_ok(flitway_write(nodes[0], 2, 0, "\1", 1, NULL));
	assert_ok(flitway_test(&data));
	assert_ok(flitway_test(&fence));

	assert_ok(flitway_write(nodes[0], 1, REGION, sent, LARGE, &data));
	assert_ok(flitway_fence(nodes[0], &fence));
	assert_ok(flitway_write(nodes[0], 2, 0, "\2", 1, &flag));
	assert_fails(flitway_wait(&flag, FLITWAY_FOREVER), FLITWAY_CANCELLED, "fence");
	assert_fails(flitway_test(&fence), FLITWAY_REFUSED, "gpu1");
	assert_fails(flitway_test(&data), FLITWAY_REFUSED, "gpu1");
	assert_int_equal(flags[0], 1);
	assert_ok(flitway_fence(nodes[0], NULL));
}

static void
check_reductions(void)
{
	fill();
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_reduce(groups[rank], inputs[rank], outputs[rank], COUNT,
					 FLITWAY_INT32, FLITWAY_MAX, 1, &requests[rank]));
	finish_all();
	assert_memory_equal(outputs[1], inputs[3], COUNT * sizeof(int32_t));
	assert_int_equal(outputs[0][1], 0);
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_reduce_scatter(groups[rank], inputs[rank], outputs[rank], COUNT,
						 FLITWAY_INT32, FLITWAY_SUM, &requests[rank]));
	finish_all();
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_all_reduce(groups[rank], inputs[rank], inputs[rank], COUNT,
					     FLITWAY_INT32, FLITWAY_SUM, &requests[rank]));
	finish_all();
	for (int i = 0; i < RANKS * COUNT; i++) {
		assert_int_equal(outputs[i / COUNT][i % COUNT], sum_at(i));
		assert_int_equal(inputs[i / COUNT][i % COUNT], sum_at(i % COUNT));
	}
}

static void
check_moves(void)
{
	const size_t part = COUNT * sizeof(int32_t);

	fill();
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_all_gather(groups[rank], inputs[rank], outputs[rank], part,
					     &requests[rank]));
	finish_all();
	for (int i = 0; i < RANKS * RANKS; i++)
		assert_memory_equal(&outputs[i / RANKS][i % RANKS * COUNT], inputs[i % RANKS],
				    part);
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_all_to_all(groups[rank], inputs[rank], outputs[rank], part,
					     &requests[rank]));
	finish_all();
	for (int i = 0; i < RANKS * RANKS; i++)
		assert_memory_equal(&outputs[i / RANKS][i % RANKS * COUNT],
				    &inputs[i % RANKS][i / RANKS * COUNT], part);
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_broadcast(groups[rank], inputs[rank], part, 2, &requests[rank]));
	finish_all();
	for (int i = 0; i < RANKS * COUNT; i++)
		assert_int_equal(inputs[i / COUNT][i % COUNT], input_at(2, i % COUNT));
}

CASE(collectives_work_by_ring_and_by_switch)
{
	for (int ring = 1; ring >= 0; ring--) {
		for (int rank = 0; rank < RANKS; rank++)
			assert_ok(flitway_group_set(groups[rank], FLITWAY_USE_RING, ring));
		check_reductions();
		check_moves();
	}
}

CASE(many_collectives_queue_in_order)
{
	struct flitway_request *many[RANKS * MANY];

	fill();
	for (int i = 0; i < RANKS * MANY; i++) {
		const int rank = i / MANY, index = i % MANY;

		assert_ok(flitway_all_reduce(groups[rank], &inputs[rank][index],
					     &outputs[rank][index], 1, FLITWAY_INT32, FLITWAY_SUM,
					     &many[i]));
		if (rank == 0)
			assert_int_equal(flitway_wait(&many[i], 10), FLITWAY_PENDING);
	}
	for (int i = RANKS * MANY - 1; i >= 0; i--) {
		assert_ok(flitway_wait(&many[i], FLITWAY_FOREVER));
		assert_int_equal(outputs[i / MANY][i % MANY], sum_at(i % MANY));
	}
}

CASE(polling_ends_a_collective_and_never_waits)
{
	int status = FLITWAY_PENDING;

	fill();
	for (int rank = 0; rank < RANKS; rank++) {
		if (rank > 0)
			assert_int_equal(flitway_poll(&requests[0]), FLITWAY_PENDING);
		assert_ok(flitway_all_reduce(groups[rank], inputs[rank], outputs[rank], COUNT,
					     FLITWAY_INT32, FLITWAY_SUM, &requests[rank]));
	}
	while (status == FLITWAY_PENDING)
		status = flitway_poll(&requests[0]);
	assert_ok(status);
	assert_null(requests[0]);
	for (int i = 0; i < COUNT; i++)
		assert_int_equal(outputs[0][i], sum_at(i));
	assert_ok(flitway_poll(&requests[0]));
	assert_fails(flitway_poll(NULL), FLITWAY_INVALID, "`request` is NULL");
	finish_all();
}

CASE(primitives_reach_registered_memory)
{
	const size_t bytes = COUNT * sizeof(int32_t);

	fill();
	assert_int_equal(flitway_group_has_engine(groups[0]), 1);
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_register(nodes[rank], REGION, inputs[rank], bytes));
	assert_ok(flitway_read_reduce(groups[1], REGION, outputs[1], COUNT, FLITWAY_INT32,
				      FLITWAY_SUM, NULL));
	for (int i = 0; i < COUNT; i++)
		assert_int_equal(outputs[1][i], sum_at(i));
	assert_ok(flitway_multicast_write(groups[1], REGION, outputs[1], bytes, NULL));
	assert_ok(flitway_multicast_atomic(groups[2], REGION + 12, 4, FLITWAY_ATOMIC_ADD, 5, 0,
					   NULL));
	outputs[1][3] += 5;
	for (int rank = 0; rank < RANKS; rank++)
		assert_memory_equal(inputs[rank], outputs[1], bytes);
	assert_ok(flitway_unregister(nodes[3], REGION));
	assert_fails(flitway_multicast_write(groups[1], REGION, sent, 8, NULL), FLITWAY_REFUSED,
		     "rank 3 (gpu3)");
}

CASE(closing_finishes_work_and_the_host_is_left_alone)
{
	const uint8_t *target = flitway_memory(nodes[1], NULL);
	sigset_t signals[2] = {0};
	cpu_set_t cpus[2];

	memset(sent, 0xa7, LARGE);
	assert_ok(flitway_write(nodes[0], 1, 0, sent, LARGE, &requests[0]));
	assert_ok(flitway_close(nodes[0]));
	assert_memory_equal(target, sent, LARGE);
	sched_getaffinity(0, sizeof(cpus[0]), &cpus[0]);
	pthread_sigmask(SIG_BLOCK, NULL, &signals[0]);
	feclearexcept(FE_ALL_EXCEPT);
	fesetround(FE_UPWARD);
	feenableexcept(FE_ALL_EXCEPT);
	assert_ok(flitway_open(pod_file, "gpu0", PATIENCE_US, &nodes[0]));
	assert_ok(flitway_read(nodes[0], 1, 0, received, LARGE, NULL));
	assert_int_equal(fedisableexcept(FE_ALL_EXCEPT), FE_ALL_EXCEPT);
	assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
	assert_int_equal(fegetround(), FE_UPWARD);
	fesetround(FE_TONEAREST);
	sched_getaffinity(0, sizeof(cpus[1]), &cpus[1]);
	pthread_sigmask(SIG_BLOCK, NULL, &signals[1]);
	assert_true(CPU_EQUAL(&cpus[0], &cpus[1]));
	assert_memory_equal(&signals[0], &signals[1], sizeof(signals[0]));
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_node_has_one_thread_which_takes_no_signal),
		cmocka_unit_test(hosts_come_after_the_ranks),
		cmocka_unit_test(bytes_move_at_any_alignment),
		cmocka_unit_test(atomics_give_the_old_value),
		cmocka_unit_test(threads_share_a_node),
		cmocka_unit_test(a_fence_orders_targets_and_passes_failure_on),
		cmocka_unit_test(collectives_work_by_ring_and_by_switch),
		cmocka_unit_test(many_collectives_queue_in_order),
		cmocka_unit_test(polling_ends_a_collective_and_never_waits),
		cmocka_unit_test(primitives_reach_registered_memory),
		cmocka_unit_test(closing_finishes_work_and_the_host_is_left_alone),
	};

	pod_file = argv[1];
	if (argc > 3)
		return run_returns(argv[2], strcmp(argv[3], "0s") != 0);
	if (argc > 2)
		return run_faults((int)strtol(argv[2], NULL, 10));
	return cmocka_run_group_tests(tests, join_all, leave_all);
}
