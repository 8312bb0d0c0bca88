/* SPDX-License-Identifier: Apache-2.0 */
/*
 * library_host POD CASES: what the library leaves to its host's children, and takes from its
 * locale. Each case opens gpu0 in a process of its own, since one with ports opens only once.
 */
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "library_pod.h"

#define MOST_DESCRIPTORS 256
#define FORKS 40

/* In a child, where cmocka cannot report. */
#define REQUIRE(condition)                                                         \
	((condition) ? (void)0                                                     \
		     : (fprintf(stderr, "line %d: %s; %s\n", __LINE__, #condition, \
				flitway_last_error()),                             \
			_exit(1)))

static struct flitway_node *node;
/* Helpers live until its writing end is closed. */
static int lifeline[2];

static int
status_of(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child ? status : -1;
}

static int
status_in_child(void (*body)(void))
{
	const pid_t child = fork();

	if (child == 0) {
		alarm(2 * PATIENCE_US / 1000000);
		body();
		_exit(0);
	}
	return status_of(child);
}

static void
open_and_read(void)
{
	uint64_t word;

	REQUIRE(flitway_open(pod_file, "gpu0", PATIENCE_US, &node) == FLITWAY_OK);
	REQUIRE(flitway_read(node, 1, 0, &word, sizeof(word), NULL) == FLITWAY_OK);
}

static int
count_descriptors(bool only_sockets)
{
	struct stat status;
	int count = 0;

	for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++)
		count += fstat(descriptor, &status) == 0 &&
			 (!only_sockets || S_ISSOCK(status.st_mode));
	return count;
}

static bool
maps_a_link(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	bool found = false;
	char line[512];

	while (fgets(line, sizeof(line), maps) != NULL)
		found |= strstr(line, "flitway-link") != NULL;
	fclose(maps);
	return found;
}

static int descriptors_before;
static struct flitway_group *group;
static struct flitway_request *request;

static void
look_at_what_was_inherited(void)
{
	REQUIRE(count_descriptors(false) == descriptors_before && !maps_a_link());
	REQUIRE(flitway_write(node, 1, 0, "x", 1, NULL) == FLITWAY_INVALID);
	REQUIRE(strstr(flitway_last_error(), "forked") != NULL);
	REQUIRE(flitway_barrier(group, NULL) == FLITWAY_INVALID);
	REQUIRE(flitway_wait(&request, FLITWAY_FOREVER) == FLITWAY_INVALID);
	REQUIRE(flitway_close(node) == FLITWAY_INVALID);
	REQUIRE(flitway_open(pod_file, "gpu0", 0, &node) == FLITWAY_TAKEN);
}

static void
open_another(void)
{
	REQUIRE(flitway_open(pod_file, "gpu2", PATIENCE_US, &node) == FLITWAY_OK);
	REQUIRE(flitway_atomic(node, 0, 8, 8, FLITWAY_ATOMIC_ADD, 1, 0, NULL, NULL) == FLITWAY_OK);
	REQUIRE(flitway_close(node) == FLITWAY_OK);
}

static void *
count_up(void *stop)
{
	for (uint64_t old, count = 0; !atomic_load((atomic_bool *)stop); count++)
		REQUIRE(flitway_atomic(node, 1, 64, 8, FLITWAY_ATOMIC_ADD, 1, 0, &old, NULL) == 0 &&
			old == count);
	return NULL;
}

static void
fork_beside_a_busy_thread(void)
{
	atomic_bool stop = false;
	pthread_t thread;

	descriptors_before = count_descriptors(false);
	open_and_read();
	REQUIRE(maps_a_link());
	REQUIRE(flitway_group_create(node, NULL, 1, 0, &group) == FLITWAY_OK);
	REQUIRE(flitway_fence(node, &request) == FLITWAY_OK);
	REQUIRE(pthread_create(&thread, NULL, count_up, &stop) == 0);
	for (int round = 0; round < FORKS; round++)
		REQUIRE(status_in_child(look_at_what_was_inherited) == 0);
	REQUIRE(status_in_child(open_another) == 0);
	REQUIRE(((uint64_t *)flitway_memory(node, NULL))[1] == 1);
	atomic_store(&stop, true);
	pthread_join(thread, NULL);
	REQUIRE(flitway_close(node) == FLITWAY_OK);
}

CASE(fork_gives_a_child_nothing_and_leaves_the_parent_running)
{
	assert_int_equal(status_in_child(fork_beside_a_busy_thread), 0);
}

static void
start_helpers(void)
{
	posix_spawn_file_actions_t actions;
	pid_t spawned;
	char byte;

	if (fork() == 0) {
		close(lifeline[1]);
		_exit(read(lifeline[0], &byte, 1) != 0);
	}
	/* This way runs no fork handlers. */
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, lifeline[0], STDIN_FILENO);
	REQUIRE(posix_spawnp(&spawned, "cat", &actions, NULL, (char *[]){(char[]){"cat"}, NULL},
			     environ) == 0);
	posix_spawn_file_actions_destroy(&actions);
}

static void
close_and_open_beside_helpers(void)
{
	for (int round = 0; round < 5; round++) {
		open_and_read();
		start_helpers();
		REQUIRE(flitway_close(node) == FLITWAY_OK);
	}
}

CASE(fork_does_not_keep_a_closed_name)
{
	assert_int_equal(pipe2(lifeline, O_CLOEXEC), 0);
	assert_int_equal(status_in_child(close_and_open_beside_helpers), 0);
	close(lifeline[0]);
	close(lifeline[1]);
}

static void
has_no_new_socket(void)
{
	REQUIRE(count_descriptors(true) == descriptors_before);
}

static void
die_beside_helpers(void)
{
	descriptors_before = count_descriptors(true);
	open_and_read();
	REQUIRE(status_in_child(has_no_new_socket) == 0);
	start_helpers();
	raise(SIGKILL);
}

/* The links' timeout is an hour, so only the closing of a socket can tell the switch. */
CASE(helpers_do_not_hide_a_death)
{
	uint64_t word;

	assert_int_equal(pipe2(lifeline, O_CLOEXEC), 0);
	assert_int_equal(status_in_child(die_beside_helpers), SIGKILL);
	assert_ok(flitway_open(pod_file, "gpu2", PATIENCE_US, &node));
	assert_ok(flitway_set_timeout(node, FLITWAY_FOREVER));
	assert_ok(flitway_read(node, 0, 0, &word, sizeof(word), &request));
	assert_fails(flitway_wait(&request, PATIENCE_US), FLITWAY_MISSING, "gpu0");
	assert_int_equal(status_in_child(open_and_read), 0);
	assert_ok(flitway_close(node));
	close(lifeline[0]);
	close(lifeline[1]);
}

static void
open_under_a_file_limit(void)
{
	REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, 100000}) == 0);
	REQUIRE(flitway_open(pod_file, "gpu0", PATIENCE_US, &node) == FLITWAY_SYSTEM);
	REQUIRE(strstr(flitway_last_error(), "ulimit -f") != NULL);
}

CASE(limits_raise_no_signal)
{
	assert_int_equal(status_in_child(open_under_a_file_limit), 0);
}

/* Turkish has a decimal comma, and its capital I is not that of i. */
CASE(locale_changes_nothing_and_is_left_alone)
{
	char text[8];

	assert_non_null(setlocale(LC_ALL, "tr_TR"));
	assert_ok(flitway_open(pod_file, "gpu0", PATIENCE_US, &node));
	assert_ok(flitway_close(node));
	assert_fails(flitway_open("absent.json", "gpu0", 0, &node), FLITWAY_BAD_POD,
		     "No such file");
	assert_fails(flitway_open("fraction.json", "gpu0", 0, &node), FLITWAY_BAD_POD, "1.5");
	snprintf(text, sizeof(text), "%.1f", 1.5);
	assert_string_equal(text, "1,5");
}

int
main(__attribute__((unused)) int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fork_gives_a_child_nothing_and_leaves_the_parent_running),
		cmocka_unit_test(fork_does_not_keep_a_closed_name),
		cmocka_unit_test(helpers_do_not_hide_a_death),
		cmocka_unit_test(limits_raise_no_signal),
		cmocka_unit_test(locale_changes_nothing_and_is_left_alone),
	};

	pod_file = argv[1];
	cmocka_set_test_filter(argv[2]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
