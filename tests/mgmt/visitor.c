/* SPDX-License-Identifier: Apache-2.0 */
/* visitor POD NAME TARGET HEX|-: writes a word to the target's memory, reads it, and says how it
 * went. */
#include <flitway.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JOINING_US 20000000
#define OPERATION_US 500000

int
main(int argc, char **argv)
{
	struct flitway_node *node;
	int status = FLITWAY_OK, target;
	uint64_t word;

	if (argc != 5 || flitway_open(argv[1], argv[2], JOINING_US, &node) < 0) {
		fprintf(stderr, "visitor: %s\n", argc != 5 ? "bad usage" : flitway_last_error());
		return 2;
	}
	flitway_set_timeout(node, OPERATION_US);
	target = flitway_find(node, argv[3]);
	word = strtoull(argv[4], NULL, 16);
	if (strcmp(argv[4], "-") != 0)
		status = flitway_write(node, target, 0, &word, sizeof(word), NULL);
	word = UINT64_MAX;
	if (status == FLITWAY_OK)
		status = flitway_read(node, target, 0, &word, sizeof(word), NULL);
	if (status == FLITWAY_OK)
		printf("done %016" PRIx64 "\n", word);
	else
		puts(status == FLITWAY_REFUSED ? "refused" : "failed");
	flitway_close(node);
	return 0;
}
