/* SPDX-License-Identifier: Apache-2.0 */
/* Run it once for each accelerator. Each reads a neighbour's memory, and all sum their ranks. */
#include <stdio.h>
#include <stdlib.h>

#include <flitway.h>

#define ADDRESS (UINT64_C(1) << 40)

static void
check(int status)
{
	if (status < 0) {
		fprintf(stderr, "hello: %s\n", flitway_last_error());
		exit(1);
	}
}

int
main(int argc, char **argv)
{
	char mine[64] = "", theirs[64];
	struct flitway_group *all;
	struct flitway_node *node;
	int32_t rank, sum;

	if (argc != 3)
		return fputs("Usage: hello POD NAME\n", stderr), 2;
	check(flitway_open(argv[1], argv[2], 5000000, &node));
	rank = flitway_rank(node);
	snprintf(mine, sizeof(mine), "hello from %s", argv[2]);
	check(flitway_register(node, ADDRESS, mine, sizeof(mine)));
	check(flitway_group_create(node, NULL, flitway_size(node), 0, &all));
	check(flitway_barrier(all, NULL)); /* now every rank has registered */
	check(flitway_read(node, (rank + 1) % flitway_size(node), ADDRESS, theirs, 64, NULL));
	check(flitway_all_reduce(all, &rank, &sum, 1, FLITWAY_INT32, FLITWAY_SUM, NULL));
	printf("%s read \"%s\"; the ranks add up to %d\n", argv[2], theirs, sum);
	check(flitway_close(node));
	return 0;
}
