/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the nearest word by edit distance, on any thread. */
#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#define LONGEST_WORD 134 /* a link's name */

/* Levenshtein's, ignoring case and whatever is past the longest word. */
static size_t
edit_distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, LONGEST_WORD), columns = strnlen(b, LONGEST_WORD);
	size_t costs[LONGEST_WORD + 1];

	for (size_t column = 0; column <= columns; column++)
		costs[column] = column;
	for (size_t row = 0; row < rows; row++) {
		size_t diagonal = costs[0]++;

		for (size_t column = 0; column < columns; column++) {
			size_t replace = diagonal + (tolower((unsigned char)a[row]) !=
						     tolower((unsigned char)b[column]));
			size_t skip = FW_MIN(costs[column], costs[column + 1]) + 1;

			diagonal = costs[column + 1];
			costs[column + 1] = FW_MIN(replace, skip);
		}
	}
	return costs[columns];
}

void
fw_nearest_offer(struct fw_nearest *nearest, const char *candidate)
{
	size_t distance = edit_distance(nearest->wanted, candidate);

	if (nearest->best == NULL || distance < nearest->distance) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}

int
fw_nearest_fail(const struct fw_nearest *nearest, const char *noun, struct fw_error *error)
{
	fw_fail(error, "unknown %s \"%.*s\"", noun, LONGEST_WORD, nearest->wanted);
	if (nearest->best != NULL)
		fw_error_append(error, "; the nearest is \"%s\"", nearest->best);
	return -1;
}
