/* SPDX-License-Identifier: Apache-2.0 */
#include "library_pod.h"

#include <unistd.h>

const char *pod_file;
struct flitway_node *nodes[RANKS];
struct flitway_group *groups[RANKS];
struct flitway_request *requests[RANKS];

void
expect_status(int status, int wanted, const char *text, const char *file, int line)
{
	if (status != wanted || strstr(flitway_last_error(), text) == NULL) {
		print_error("wanted %d \"%s\", and got %d \"%s\"\n", wanted, text, status,
			    flitway_last_error());
		_fail(file, line);
	}
}

int
join_all(__attribute__((unused)) void **state)
{
	for (int rank = 0; rank < RANKS; rank++) {
		assert_ok(flitway_open_rank(pod_file, rank, PATIENCE_US, &nodes[rank]));
		assert_ok(flitway_set_timeout(nodes[rank], PATIENCE_US));
		assert_ok(flitway_group_create(nodes[rank], NULL, RANKS, 0, &groups[rank]));
		assert_ok(flitway_barrier(groups[rank], &requests[rank]));
		/* The others start late, which must not look like a pod without a tree. */
		if (rank == 0)
			usleep(100000);
	}
	finish_all();
	return 0;
}

int
leave_all(__attribute__((unused)) void **state)
{
	for (int rank = 0; rank < RANKS; rank++)
		assert_ok(flitway_close(nodes[rank]));
	return 0;
}

void
finish_all(void)
{
	for (int rank = 0; rank < RANKS; rank++) {
		assert_ok(flitway_wait(&requests[rank], FLITWAY_FOREVER));
		assert_null(requests[rank]);
	}
}
