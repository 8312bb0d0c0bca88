/* SPDX-License-Identifier: Apache-2.0 */
/* Expands and folds host lists, on any thread. */
#include "config/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MOST_DIGITS 18
#define COUNTLESS UINT32_MAX /* counts stop here, so a product of two cannot overflow */

struct range {
	unsigned long long first, last;
	int width; /* of the first number as written: 08-10 keeps its zero */
};

/* The names that one item of a list stands for, while they are written from left to right. */
struct batch {
	char (*items)[FW_MAX_LINK_NAME + 1];
	uint32_t count;
	uint32_t run; /* this many neighbours are still the same */
};

static const char *
skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

/* These scanners return where they stopped, or NULL if the text is malformed. */
static const char *
scan_number(const char *text, unsigned long long *number, int *width)
{
	size_t digits;

	text = skip_spaces(text);
	digits = strspn(text, DIGITS);
	if (digits == 0 || digits > MOST_DIGITS)
		return NULL;
	*number = strtoull(text, NULL, 10);
	*width = (int)digits;
	return skip_spaces(text + digits);
}

static const char *
scan_range(const char *text, struct range *range)
{
	int width;

	text = scan_number(text, &range->first, &range->width);
	if (text == NULL)
		return NULL;
	range->last = range->first;
	if (*text == '-')
		text = scan_number(text + 1, &range->last, &width);
	return range->last >= range->first ? text : NULL;
}

/* From [ to past ]. */
static const char *
scan_group(const char *text, uint64_t *size)
{
	struct range range;

	*size = 0;
	do {
		text = scan_range(text + 1, &range);
		if (text == NULL)
			return NULL;
		*size = FW_MIN(*size + range.last - range.first + 1, COUNTLESS);
	} while (*text == ',');
	return *text == ']' ? text + 1 : NULL;
}

static bool
ends_item(char letter)
{
	return letter == '\0' || letter == ',' || letter == ' ' || letter == '\t';
}

static const char *
scan_item(const char *text, uint64_t *count)
{
	*count = 1;
	while (text != NULL && !ends_item(*text)) {
		uint64_t size = 1;

		text = *text == '[' ? scan_group(text, &size) : *text == ']' ? NULL : text + 1;
		*count = FW_MIN(*count * size, COUNTLESS);
	}
	return text;
}

/* Adds `length` bytes to each name whose turn is `turn` out of `turns`. False if one is full. */
static bool
append(const struct batch *batch, uint32_t turn, uint32_t turns, const char *text, size_t length)
{
	for (uint32_t start = turn * batch->run; start < batch->count;
	     start += turns * batch->run) {
		for (uint32_t i = start; i < start + batch->run; i++) {
			size_t used = strlen(batch->items[i]);

			if (used + length > FW_MAX_LINK_NAME)
				return false;
			memcpy(batch->items[i] + used, text, length);
		}
	}
	return true;
}

static const char *
write_group(struct batch *batch, const char *text)
{
	struct range range = {0};
	uint32_t turn = 0;
	uint64_t size;

	if (scan_group(text, &size) == NULL)
		return NULL;
	batch->run /= size;
	while (text != NULL && *text != ']') {
		text = scan_range(text + 1, &range);
		for (unsigned long long number = range.first; number <= range.last; number++) {
			char digits[MOST_DIGITS + 3];
			int length =
				snprintf(digits, sizeof(digits), "%0*llu", range.width, number);

			if (!append(batch, turn++, size, digits, length))
				return NULL;
		}
	}
	return text != NULL ? text + 1 : NULL;
}

/* The item has passed scan_item(), so this fails only if a name is too long. */
static bool
write_item(struct batch *batch, const char *text)
{
	while (text != NULL && !ends_item(*text)) {
		size_t length = strcspn(text, "[, \t");

		if (length == 0)
			text = write_group(batch, text);
		else
			text = append(batch, 0, 1, text, length) ? text + length : NULL;
	}
	return text != NULL;
}

static struct batch
add_empty_names(struct fw_names *names, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		names->items = fw_grow(names->items, names->count++, sizeof(*names->items));
	return (struct batch){names->items + names->count - count, count, count};
}

int
fw_names_expand(struct fw_names *names, const char *list, uint32_t limit, struct fw_error *error)
{
	const char *item = list + strspn(list, ", \t");

	if (*item == '\0')
		return fw_fail(error, "a name is needed");
	while (*item != '\0') {
		uint64_t count;
		const char *end = scan_item(item, &count);
		struct batch batch;

		if (end == NULL)
			return fw_fail(
				error,
				"\"%.64s\" has a bad range; ranges count upward, as in [0-3,8]",
				list);
		if (names->count + count > limit)
			return fw_fail(error, "\"%.64s\" takes the list past the limit of %u", list,
				       limit);
		batch = add_empty_names(names, count);
		if (!write_item(&batch, item))
			return fw_fail(error,
				       "\"%.64s\" is too long; a name has at most %d characters",
				       list, FW_MAX_NAME);
		item = end + strspn(end, ", \t");
	}
	return 0;
}

void
fw_names_add(struct fw_names *names, const char *name)
{
	snprintf(add_empty_names(names, 1).items[0], sizeof(*names->items), "%s", name);
}

/* The length of the name without its final number. */
static size_t
stem_length(const char *name)
{
	size_t length = strlen(name), stem = length;

	while (stem > 0 && length - stem < MOST_DIGITS && isdigit((unsigned char)name[stem - 1]))
		stem--;
	return stem;
}

static bool
same_stem(const char *a, const char *b)
{
	size_t stem = stem_length(a);

	return stem == stem_length(b) && a[stem] != '\0' && b[stem] != '\0' &&
	       strncmp(a, b, stem) == 0;
}

/* Whether `number` is what a range from `first` has after `steps` steps. */
static bool
continues(const char *first, uint32_t steps, const char *number)
{
	char expected[MOST_DIGITS + 3];

	snprintf(expected, sizeof(expected), "%0*llu", (int)strlen(first),
		 strtoull(first, NULL, 10) + steps);
	return strcmp(expected, number) == 0;
}

/* Writes names `first` to `end`, which share their stem, as one item. */
static char *
fold_item(const struct fw_names *names, uint32_t first, uint32_t end, char *out)
{
	size_t stem = stem_length(names->items[first]);

	if (end - first == 1)
		return stpcpy(out, names->items[first]);
	out = mempcpy(out, names->items[first], stem);
	for (uint32_t i = first, next; i < end; i = next) {
		const char *start = names->items[i] + stem;

		next = i + 1;
		while (next < end && continues(start, next - i, names->items[next] + stem))
			next++;
		out += sprintf(out, "%c%s", i == first ? '[' : ',', start);
		if (next - i > 1)
			out += sprintf(out, "-%s", names->items[next - 1] + stem);
	}
	return stpcpy(out, "]");
}

char *
fw_names_fold(const struct fw_names *names)
{
	char *list = fw_calloc(names->count + 1, sizeof(*names->items) + 1), *out = list;

	for (uint32_t first = 0, end; first < names->count; first = end) {
		end = first + 1;
		while (end < names->count && same_stem(names->items[first], names->items[end]))
			end++;
		if (first > 0)
			*out++ = ',';
		out = fold_item(names, first, end, out);
	}
	return list;
}

int
fw_name_check(const char *name, struct fw_error *error)
{
	size_t length = strlen(name);

	if (length == 0 || *name == '-' || strspn(name, LETTERS DIGITS "-") != length)
		return fw_fail(error,
			       "\"%.64s\" is not a name: use letters, digits and - (not first)",
			       name);
	if (length > FW_MAX_NAME)
		return fw_fail(error, "\"%.64s\" is too long; a name has at most %d characters",
			       name, FW_MAX_NAME);
	return 0;
}
