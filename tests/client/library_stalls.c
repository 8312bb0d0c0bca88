/* SPDX-License-Identifier: Apache-2.0 */
/* library_stalls POD SWITCH_PID GPU3_PID: a target, a switch or the program itself is stopped. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "library_pod.h"

#define STUCK 3
#define BRIEF_US 200000
/* Well over the pod's link timeout, and twice its lifetime. */
#define STALL_US 1000000
#define LARGE (4 << 20)
#define QUEUED 100

static pid_t switch_process, target_process;
static uint8_t sent[LARGE], received[LARGE];

static int64_t
now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* The signal takes effect a little after kill() has returned, so this waits for a silence. */
static void
stop(pid_t process)
{
	uint64_t word;
	int status;

	assert_int_equal(kill(process, SIGSTOP), 0);
	assert_ok(flitway_set_timeout(nodes[0], BRIEF_US));
	while ((status = flitway_read(nodes[0], STUCK, 0, &word, 8, NULL)) == FLITWAY_OK)
		continue;
	assert_fails(status, FLITWAY_MISSING, "gpu3");
	assert_ok(flitway_set_timeout(nodes[0], FLITWAY_FOREVER));
}

static void
expect_sent_in(int rank)
{
	assert_ok(flitway_set_timeout(nodes[0], PATIENCE_US));
	memset(received, 0, LARGE);
	assert_ok(flitway_read(nodes[0], rank, 0, received, LARGE, NULL));
	assert_memory_equal(received, sent, LARGE);
}

CASE(a_stopped_target_fails_nothing_and_holds_up_no_other)
{
	memset(sent, 1, LARGE);
	stop(target_process);
	assert_ok(flitway_write(nodes[0], STUCK, 0, sent, LARGE, &requests[0]));
	assert_int_equal(flitway_wait(&requests[0], STALL_US), FLITWAY_PENDING);
	assert_ok(flitway_set_timeout(nodes[0], PATIENCE_US));
	assert_ok(flitway_write(nodes[0], 1, 0, sent, LARGE, NULL));
	expect_sent_in(1);
	assert_int_equal(kill(target_process, SIGCONT), 0);
	assert_ok(flitway_wait(&requests[0], PATIENCE_US));
	expect_sent_in(STUCK);
}

CASE(a_stopped_switch_is_not_lost)
{
	memset(sent, 2, LARGE);
	stop(switch_process);
	assert_ok(flitway_write(nodes[0], 1, 0, sent, LARGE, &requests[0]));
	assert_int_equal(flitway_wait(&requests[0], STALL_US), FLITWAY_PENDING);
	assert_ok(flitway_set_timeout(nodes[0], BRIEF_US));
	assert_fails(flitway_read(nodes[0], STUCK, 0, received, 8, NULL), FLITWAY_MISSING, "gpu3");
	assert_int_equal(kill(switch_process, SIGCONT), 0);
	assert_ok(flitway_wait(&requests[0], PATIENCE_US));
	expect_sent_in(1);
}

/* They wait for the same block, and the second half also behind a write that has no timeout. */
CASE(queued_requests_time_out_together)
{
	struct flitway_request *queued[2 * QUEUED];
	int64_t began;

	memset(sent, 3, LARGE);
	memset(received, 0xee, LARGE);
	stop(target_process);
	began = now_us();
	for (int i = 0; i < 2 * QUEUED; i++) {
		if (i == QUEUED) {
			assert_ok(flitway_set_timeout(nodes[0], FLITWAY_FOREVER));
			assert_ok(flitway_write(nodes[0], STUCK, 0, sent, LARGE, &requests[0]));
		}
		assert_ok(flitway_set_timeout(nodes[0], BRIEF_US));
		assert_ok(flitway_atomic(nodes[0], STUCK, LARGE, 8, FLITWAY_ATOMIC_ADD, 1, 0,
					 (uint64_t *)received + i, &queued[i]));
	}
	for (int i = 0; i < 2 * QUEUED; i++)
		assert_fails(flitway_wait(&queued[i], PATIENCE_US), FLITWAY_MISSING, "atomic on");
	assert_in_range(now_us() - began, BRIEF_US, QUEUED / 4 * BRIEF_US);
	assert_int_equal(kill(target_process, SIGCONT), 0);
	assert_ok(flitway_wait(&requests[0], PATIENCE_US));
	for (int i = 0; i < 2 * QUEUED * 8; i++)
		assert_int_equal(received[i], 0xee);
	expect_sent_in(STUCK);
}

/* Each write waits for the read before it, so all but the first time out before their turn. */
CASE(a_write_that_timed_out_unsent_is_never_sent)
{
	struct flitway_request *queued[2 * QUEUED];
	uint8_t last;

	assert_ok(flitway_write(nodes[0], STUCK, 0, "", 1, NULL));
	stop(target_process);
	assert_ok(flitway_set_timeout(nodes[0], BRIEF_US));
	for (size_t i = 0; i < QUEUED; i++) {
		sent[i] = i + 1;
		assert_ok(flitway_write(nodes[0], STUCK, 0, &sent[i], 1, &queued[2 * i]));
		assert_ok(flitway_read(nodes[0], STUCK, 0, received, 1, &queued[2 * i + 1]));
	}
	for (int i = 0; i < 2 * QUEUED; i++)
		assert_fails(flitway_wait(&queued[i], PATIENCE_US), FLITWAY_MISSING, "gpu3");
	assert_int_equal(kill(target_process, SIGCONT), 0);
	assert_ok(flitway_set_timeout(nodes[0], PATIENCE_US));
	assert_ok(flitway_read(nodes[0], STUCK, 0, &last, 1, NULL));
	assert_in_range(last, 0, QUEUED / 4);
}

CASE(cancelling_ends_only_a_transfer_that_gets_no_answer)
{
	uint64_t word = 7;

	memset(sent, 4, LARGE);
	stop(target_process);
	assert_ok(flitway_read(nodes[1], STUCK, 0, &word, 8, &requests[0]));
	assert_ok(flitway_write(nodes[1], 0, 0, sent, LARGE, &requests[1]));
	for (int i = 0; i < 2; i++)
		assert_ok(flitway_cancel(requests[i]));
	assert_ok(flitway_wait(&requests[1], PATIENCE_US));
	assert_fails(flitway_wait(&requests[0], PATIENCE_US), FLITWAY_CANCELLED, "gpu3");
	assert_int_equal(kill(target_process, SIGCONT), 0);
	assert_ok(flitway_read(nodes[1], STUCK, 0, received, 8, NULL));
	assert_int_equal(word, 7);
	expect_sent_in(0);
}

/* The time that it was stopped is more than its timeout. */
CASE(a_program_that_was_stopped_goes_on)
{
	pid_t child;
	int status;

	memset(sent, 5, LARGE);
	child = fork();
	if (child == 0)
		_exit(flitway_open_rank(pod_file, 2, PATIENCE_US, &nodes[2]) < 0 ||
		      flitway_set_timeout(nodes[2], 2 * STALL_US) < 0 ||
		      flitway_write(nodes[2], 1, 0, sent, LARGE, &requests[2]) < 0 ||
		      raise(SIGSTOP) != 0 || flitway_wait(&requests[2], PATIENCE_US) != FLITWAY_OK);
	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	assert_true(WIFSTOPPED(status));
	usleep(5 * STALL_US / 2);
	assert_int_equal(kill(child, SIGCONT), 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	expect_sent_in(1);
}

static int
join_two(__attribute__((unused)) void **state)
{
	for (int rank = 0; rank < 2; rank++) {
		assert_ok(flitway_open_rank(pod_file, rank, PATIENCE_US, &nodes[rank]));
		assert_ok(flitway_set_timeout(nodes[rank], FLITWAY_FOREVER));
	}
	return 0;
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stopped_target_fails_nothing_and_holds_up_no_other),
		cmocka_unit_test(a_stopped_switch_is_not_lost),
		cmocka_unit_test(queued_requests_time_out_together),
		cmocka_unit_test(a_write_that_timed_out_unsent_is_never_sent),
		cmocka_unit_test(cancelling_ends_only_a_transfer_that_gets_no_answer),
		cmocka_unit_test(a_program_that_was_stopped_goes_on),
	};

	if (argc != 4)
		return 2;
	pod_file = argv[1];
	switch_process = (pid_t)strtol(argv[2], NULL, 10);
	target_process = (pid_t)strtol(argv[3], NULL, 10);
	if (switch_process <= 1 || target_process <= 1)
		return 2;
	return cmocka_run_group_tests(tests, join_two, leave_all);
}
