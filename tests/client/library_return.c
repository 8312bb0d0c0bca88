/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The pod's vpod has the key red.key, and its links an hour's timeout: only a loss of signal can
 * tell of a death in time. The host, `cpu`, is a process of its own.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "library_pod.h"

#define HOST RANKS
#define RETRY_US 5000

static const char *program;
static bool waits_for_path;
static pid_t switch_process, host_process;

static pid_t
start_node(const char *name)
{
	const pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execl(program, program, "run", pod_file, "--serve", "--node", name, NULL);
		_exit(127);
	}
	assert_true(child > 0);
	return child;
}

static void
kill_node(pid_t process)
{
	assert_int_equal(kill(process, SIGKILL), 0);
	assert_int_equal(waitpid(process, NULL, 0), process);
}

static void
wait_for_path(int from, int to)
{
	uint64_t word;
	int status;

	for (int tries = 0; (status = flitway_read(nodes[from], to, 0, &word, 8, NULL)) < 0 &&
			    tries < PATIENCE_US / RETRY_US;
	     tries++)
		usleep(RETRY_US);
	assert_ok(status);
}

/* Adds one to a word while `process` is dead. That fails at once, or else is done exactly once. */
static void
add_across_death(pid_t *process, const char *name, int target, int failure)
{
	uint64_t old = UINT64_MAX;

	wait_for_path(0, target);
	kill_node(*process);
	assert_ok(flitway_atomic(nodes[0], target, 0, 8, FLITWAY_ATOMIC_ADD, 1, 0, &old,
				 &requests[0]));
	if (!waits_for_path)
		assert_fails(flitway_wait(&requests[0], PATIENCE_US), failure, "atomic on");
	*process = start_node(name);
	assert_ok(flitway_wait(&requests[0], PATIENCE_US));
	wait_for_path(0, target);
	assert_ok(flitway_read(nodes[0], target, 0, &old, 8, NULL));
	assert_int_equal(old, waits_for_path);
}

static void
check_sum(void)
{
	int32_t values[RANKS];

	for (int rank = 0; rank < RANKS; rank++)
		wait_for_path(rank, HOST);
	for (int rank = 0; rank < RANKS; rank++) {
		values[rank] = 1 << rank;
		assert_ok(flitway_all_reduce(groups[rank], &values[rank], &values[rank], 1,
					     FLITWAY_INT32, FLITWAY_SUM, &requests[rank]));
	}
	finish_all();
	for (int rank = 0; rank < RANKS; rank++)
		assert_int_equal(values[rank], (1 << RANKS) - 1);
}

CASE(a_killed_switch_comes_back)
{
	add_across_death(&switch_process, "sw0", 1, FLITWAY_NO_SWITCH);
	check_sum();
}

CASE(a_killed_accelerator_comes_back)
{
	wait_for_path(0, HOST);
	kill_node(host_process);
	if (!waits_for_path)
		assert_fails(flitway_write(nodes[0], HOST, 0, "", 1, NULL), FLITWAY_MISSING, "cpu");
	host_process = start_node("cpu");
	check_sum();
}

/* Without an outage the data is lost, but closing still ends. */
CASE(a_root_that_closes_hands_its_broadcast_over)
{
	uint64_t word = 42;

	check_sum();
	check_sum();
	assert_ok(flitway_broadcast(groups[0], &word, sizeof(word), 0, NULL));
	kill_node(switch_process);
	switch_process = start_node("sw0");
	assert_ok(flitway_close(nodes[0]));
	for (int rank = 1; rank < RANKS && waits_for_path; rank++) {
		word = 0;
		assert_ok(flitway_broadcast(groups[rank], &word, sizeof(word), 0, NULL));
		assert_int_equal(word, 42);
	}
	assert_ok(flitway_open_rank(pod_file, 0, PATIENCE_US, &nodes[0]));
	for (int rank = 0; rank < RANKS; rank++)
		wait_for_path(rank, 0);
}

CASE(keys_change_in_turn)
{
	uint64_t word;

	assert_int_equal(rename("red.key", "old.key"), 0);
	assert_fails(flitway_reload_keys(nodes[0]), FLITWAY_SYSTEM, "red.key");
	assert_ok(flitway_read(nodes[0], 1, 0, &word, 8, NULL));
	assert_int_equal(link("new.key", "red.key"), 0);
	for (int rank = 0; rank < 2; rank++) {
		assert_ok(flitway_reload_keys(nodes[rank]));
		assert_ok(flitway_read(nodes[0], 1, 0, &word, 8, NULL));
		assert_ok(flitway_read(nodes[1], 0, 0, &word, 8, NULL));
	}
	/* Now gpu0 forgets the old key, which is all that gpu2 has. */
	assert_ok(flitway_reload_keys(nodes[0]));
	assert_ok(flitway_set_timeout(nodes[2], 20 * RETRY_US));
	assert_true(flitway_read(nodes[2], 0, 0, &word, 8, NULL) < 0);
	assert_ok(flitway_read(nodes[1], 0, 0, &word, 8, NULL));
	assert_int_equal(rename("old.key", "red.key"), 0);
}

static int
start_all(void **state)
{
	switch_process = start_node("sw0");
	host_process = start_node("cpu");
	return join_all(state);
}

int
run_returns(const char *flitway, bool has_outage)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_killed_switch_comes_back),
		cmocka_unit_test(a_killed_accelerator_comes_back),
		cmocka_unit_test(a_root_that_closes_hands_its_broadcast_over),
		cmocka_unit_test(keys_change_in_turn),
	};

	program = flitway;
	waits_for_path = has_outage;
	return cmocka_run_group_tests(tests, start_all, leave_all);
}
