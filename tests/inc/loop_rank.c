/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One rank of an all-reduce loop, in place, for tests/e2e/loop_ranks.sh. It repeats a
 * step that fails, and learns the step from the others if it has started again. SIGUSR1 has it
 * print a line of JSON, and SIGTERM, at any rank, ends the loop for all. A third argument has it
 * use the ring.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <flitway.h>

#define WORDS 4096
#define COMPUTING_NS 1000000
#define TIMEOUT_US 60000000

enum {
	STEP,
	STOP,
	FIRST_TERM
};

static volatile sig_atomic_t asked, stopped;

static void
note_signal(int number)
{
	*(number == SIGUSR1 ? &asked : &stopped) = 1;
}

static double
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void
require(int holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "%s: %s\n", what, flitway_last_error());
		exit(1);
	}
}

/* Sums that a repeated addition would spoil. A rank that is new gives step 0, and says so. */
static int
take_step(struct flitway_group *group, uint64_t ranks, uint64_t *step, int *stops)
{
	static uint64_t words[WORDS];
	int status;

	words[STEP] = *step == 0 ? 0 : *step << 16 | 1;
	words[STOP] = stopped;
	for (uint64_t index = FIRST_TERM; index < WORDS; index++)
		words[index] = index;
	status = flitway_all_reduce(group, words, words, WORDS, FLITWAY_UINT64, FLITWAY_SUM, NULL);
	if (status != FLITWAY_OK)
		return status;
	for (uint64_t index = FIRST_TERM; index < WORDS; index++)
		require(words[index] == index * ranks, "a wrong sum");
	if (*step == 0 && words[STEP] != 0)
		*step = (words[STEP] >> 16) / (uint16_t)words[STEP];
	require(words[STEP] >> 16 == *step * (uint16_t)words[STEP], "the ranks are out of step");
	++*step;
	*stops = words[STOP] > 0;
	return FLITWAY_OK;
}

int
main(int count, char **arguments)
{
	const double started_at = now_ms();
	double stepped_at = 0, first_step = 0, longest_pause = 0;
	struct flitway_group *group;
	struct flitway_node *node = NULL;
	uint64_t step = 0;
	int failures = 0;

	signal(SIGUSR1, note_signal);
	signal(SIGTERM, note_signal);
	require(count >= 3 &&
			flitway_open(arguments[1], arguments[2], TIMEOUT_US, &node) == FLITWAY_OK,
		"open");
	require(flitway_set_timeout(node, TIMEOUT_US) == FLITWAY_OK, "timeout");
	require(flitway_group_create(node, NULL, flitway_size(node), 0, &group) == FLITWAY_OK,
		"group");
	require(flitway_group_set(group, FLITWAY_USE_RING, count > 3) == FLITWAY_OK, "algorithm");
	for (int stops = 0; !stops;) {
		const int status = take_step(group, flitway_size(node), &step, &stops);
		const double now = now_ms();

		require(status == FLITWAY_OK || status == FLITWAY_MISSING, "all-reduce");
		failures += status != FLITWAY_OK;
		if (status != FLITWAY_OK)
			continue;
		if (stepped_at == 0)
			first_step = now - started_at;
		else if (now - stepped_at > longest_pause)
			longest_pause = now - stepped_at;
		if (asked || stepped_at == 0) {
			asked = 0;
			printf("{\"failures\": %d, \"first_step_ms\": %.1f, \"longest_pause_ms\": %.1f}\n",
			       failures, first_step, longest_pause);
			fflush(stdout);
			longest_pause = 0;
		}
		stepped_at = now;
		if (flitway_rank(node) == 0)
			nanosleep(&(struct timespec){.tv_nsec = COMPUTING_NS}, NULL);
	}
	require(flitway_close(node) == FLITWAY_OK, "close");
	return 0;
}
