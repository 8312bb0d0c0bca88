/* SPDX-License-Identifier: Apache-2.0 */
#include <signal.h>
#include <unistd.h>

#include "library_pod.h"

#define BRIEF_US 200000

static int switch_process;
static float values[RANKS][8];

CASE(opening_says_what_is_wrong)
{
	struct flitway_node *node = nodes[0];

	assert_fails(flitway_open("absent.json", "gpu0", 0, &node), FLITWAY_BAD_POD, "absent.json");
	assert_null(node);
	assert_fails(flitway_open(pod_file, "sw0", 0, &node), FLITWAY_INVALID, "\"sw0\"");
	assert_fails(flitway_open(pod_file, "gpu1", 0, &node), FLITWAY_TAKEN, "gpu1");
	assert_fails(flitway_open_rank(pod_file, RANKS, 0, &node), FLITWAY_INVALID, "no rank 4");
	assert_fails(flitway_open(NULL, "gpu0", 0, &node), FLITWAY_INVALID, "pod_file");
	assert_fails(flitway_open(pod_file, "gpu0", -2, &node), FLITWAY_INVALID, "negative");
}

CASE(bad_arguments_start_nothing)
{
	struct flitway_group *group;

	assert_fails(flitway_read(NULL, 1, 0, values, 1, NULL), FLITWAY_INVALID, "node");
	assert_fails(flitway_read(nodes[0], -1, 0, values, 1, NULL), FLITWAY_INVALID, "rank -1");
	assert_fails(flitway_write(nodes[0], 1, 0, NULL, 1, NULL), FLITWAY_INVALID, "data");
	assert_fails(flitway_write(nodes[0], 1, 8, values, SIZE_MAX, NULL), FLITWAY_INVALID,
		     "2^56");
	assert_fails(flitway_atomic(nodes[0], 1, 4, 8, FLITWAY_ATOMIC_ADD, 1, 0, NULL, NULL),
		     FLITWAY_INVALID, "aligned");
	assert_fails(flitway_register(nodes[0], 0, values, 1), FLITWAY_INVALID, "own memory");
	assert_fails(flitway_group_create(nodes[0], (int[]){1, 2}, 2, 0, &group), FLITWAY_INVALID,
		     "gpu0");
	assert_fails(flitway_group_create(nodes[0], (int[]){0, 0}, 2, 0, &group), FLITWAY_INVALID,
		     "gpu0");
	assert_fails(flitway_broadcast(groups[0], values, 1, RANKS, NULL), FLITWAY_INVALID, "root");
	assert_fails(
		flitway_all_reduce(groups[0], values, values, 1, FLITWAY_FP32, FLITWAY_XOR, NULL),
		FLITWAY_INVALID, "fp32");
	assert_fails(flitway_all_reduce(groups[0], NULL, values, 1, FLITWAY_FP32, FLITWAY_SUM,
					&requests[0]),
		     FLITWAY_INVALID, "input");
	assert_null(requests[0]);
	assert_fails(flitway_all_gather(groups[0], values, values, SIZE_MAX, NULL), FLITWAY_INVALID,
		     "");
}

static void
start_sum(int rank, size_t count)
{
	assert_ok(flitway_all_reduce(groups[rank], values[rank], values[rank], count, FLITWAY_FP32,
				     FLITWAY_SUM, &requests[rank]));
}

static void
expect_of_ranks_below(int ranks, int status, const char *text)
{
	for (int rank = 0; rank < ranks; rank++)
		assert_fails(flitway_wait(&requests[rank], PATIENCE_US), status, text);
}

CASE(a_member_that_disagrees_is_named)
{
	for (int rank = 0; rank < RANKS; rank++)
		start_sum(rank, rank == 3 ? 7 : 8);
	expect_of_ranks_below(3, FLITWAY_MISMATCH, "rank 3 (gpu3)");
	assert_fails(flitway_wait(&requests[3], PATIENCE_US), FLITWAY_MISMATCH, "rank");
}

static void
restart_last_rank(uint64_t label)
{
	assert_ok(flitway_close(nodes[3]));
	assert_ok(flitway_open_rank(pod_file, 3, PATIENCE_US, &nodes[3]));
	assert_ok(flitway_group_create(nodes[3], NULL, RANKS, label, &groups[3]));
}

static void
check_sum(int32_t value)
{
	int32_t sums[RANKS];

	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_all_reduce(groups[rank], &value, &sums[rank], 1, FLITWAY_INT32,
					     FLITWAY_SUM, &requests[rank]));
	finish_all();
	for (int rank = 0; rank < RANKS; rank++)
		assert_int_equal(sums[rank], RANKS * value);
}

static void
make_groups(uint64_t label)
{
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_group_create(nodes[rank], NULL, RANKS, label, &groups[rank]));
	check_sum(1);
}

/* The root does not wait, so the broadcast has succeeded there before the others differ from it. */
CASE(members_that_are_out_of_step_are_told_until_they_resume)
{
	int32_t word = 0;

	make_groups(11);
	check_sum(2);
	assert_ok(flitway_broadcast(groups[0], &word, sizeof(word), 0, NULL));
	for (int rank = 1; rank < RANKS; rank++)
		assert_fails(flitway_barrier(groups[rank], NULL), FLITWAY_MISMATCH, "rank");
	for (int turn = 0; turn < 2; turn++) {
		for (int rank = 0; rank < RANKS; rank++)
			start_sum(rank, 8);
		expect_of_ranks_below(RANKS, FLITWAY_OUT_OF_STEP, "out of step");
	}
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_group_resume(groups[rank]));
	check_sum(3);
}

CASE(a_restart_between_calls_fails_nothing)
{
	make_groups(7);
	restart_last_rank(7);
	/* No call shows when the others have heard of it. */
	sleep(1);
	check_sum(10);
}

CASE(queued_calls_fail_with_those_under_way)
{
	enum {
		CALLS = 20
	};
	static const int32_t old = 1000;
	struct flitway_request *calls[3][CALLS];
	int32_t sums[3][CALLS];

	make_groups(8);
	for (int rank = 0; rank < 3; rank++) {
		for (int call = 0; call < CALLS; call++)
			assert_ok(flitway_all_reduce(groups[rank], &old, &sums[rank][call], 1,
						     FLITWAY_INT32, FLITWAY_SUM,
						     &calls[rank][call]));
	}
	restart_last_rank(8);
	for (int rank = 0; rank < 3; rank++) {
		for (int call = 0; call < CALLS; call++)
			assert_fails(flitway_wait(&calls[rank][call], PATIENCE_US), FLITWAY_MISSING,
				     "gpu3");
	}
	check_sum(5);
}

CASE(a_member_that_stays_away_is_named)
{
	for (int rank = 0; rank < 3; rank++) {
		assert_ok(flitway_set_timeout(nodes[rank], 5 * BRIEF_US));
		start_sum(rank, 8);
	}
	expect_of_ranks_below(3, FLITWAY_MISSING, "rank 3 (gpu3)");
}

CASE(a_wait_with_no_timeout_can_be_cancelled)
{
	assert_ok(flitway_close(nodes[3]));
	nodes[3] = NULL;
	assert_ok(flitway_set_timeout(nodes[0], BRIEF_US));
	assert_fails(flitway_read(nodes[0], 3, 0, values, 8, NULL), FLITWAY_MISSING, "gpu3");
	for (int rank = 0; rank < 3; rank++) {
		assert_ok(flitway_set_timeout(nodes[rank], FLITWAY_FOREVER));
		assert_ok(flitway_group_create(nodes[rank], NULL, RANKS, 1, &groups[rank]));
		start_sum(rank, 8);
	}
	assert_ok(flitway_cancel(requests[1]));
	expect_of_ranks_below(3, FLITWAY_CANCELLED, "rank 1 (gpu1)");
}

CASE(a_switch_that_dies_fails_everything)
{
	struct flitway_request *read;

	assert_ok(flitway_group_create(nodes[0], NULL, 2, 0, &groups[0]));
	assert_int_equal(kill(switch_process, SIGSTOP), 0);
	start_sum(0, 8);
	assert_ok(flitway_read(nodes[1], 0, 0, values[1], 8, &read));
	assert_int_equal(kill(switch_process, SIGKILL), 0);
	expect_of_ranks_below(1, FLITWAY_NO_SWITCH, "switch");
	assert_fails(flitway_write(nodes[0], 1, 0, values, 8, NULL), FLITWAY_NO_SWITCH, "lost");
	assert_fails(flitway_barrier(groups[0], NULL), FLITWAY_NO_SWITCH, "switch");
	assert_fails(flitway_open(pod_file, "gpu3", BRIEF_US, &nodes[3]), FLITWAY_NO_SWITCH,
		     "is sw0 running?");
	assert_fails(flitway_close(nodes[1]), FLITWAY_NO_SWITCH, "read from rank 0");
	nodes[1] = NULL;
}

int
run_faults(int switch_pid)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(opening_says_what_is_wrong),
		cmocka_unit_test(bad_arguments_start_nothing),
		cmocka_unit_test(a_member_that_disagrees_is_named),
		cmocka_unit_test(members_that_are_out_of_step_are_told_until_they_resume),
		cmocka_unit_test(a_restart_between_calls_fails_nothing),
		cmocka_unit_test(queued_calls_fail_with_those_under_way),
		cmocka_unit_test(a_member_that_stays_away_is_named),
		cmocka_unit_test(a_wait_with_no_timeout_can_be_cancelled),
		cmocka_unit_test(a_switch_that_dies_fails_everything),
	};

	if (switch_pid <= 1)
		return 2;
	switch_process = switch_pid;
	return cmocka_run_group_tests(tests, join_all, leave_all);
}
