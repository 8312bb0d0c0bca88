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
#define SEPARATORS ", \t"
#define MOST_DIGITS 18
#define COUNTLESS UINT32_MAX /* counts stop here, so a product of two cannot overflow */

struct range {
	unsigned long long first, last;
	int width; /* of the first number as written: 08-10 keeps its zero */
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

static const char *
scan_item(const char *text, uint64_t *count)
{
	*count = 1;
	while (text != NULL && *text != '\0' && strchr(SEPARATORS, *text) == NULL) {
		uint64_t size = 1;

		text = *text == '[' ? scan_group(text, &size) : *text == ']' ? NULL : text + 1;
		*count = FW_MIN(*count * size, COUNTLESS);
	}
	return text;
}

void
fw_names_add(struct fw_names *names, const char *name)
{
	names->items = fw_grow(names->items, names->count, sizeof(*names->items));
	snprintf(names->items[names->count++], sizeof(*names->items), "%.*s", FW_MAX_LINK_NAME,
		 name);
}

/*
 * Adds the names that begin with `start` and go on as `text` says, which is the rest of an item
 * that has passed scan_item(). False if one is too long.
 */
static bool /* NOLINTNEXTLINE(misc-no-recursion): each call makes the name longer */
add_names(struct fw_names *names, const char *start, const char *text)
{
	const char *group = text + strcspn(text, "[" SEPARATORS), *rest;
	char name[FW_MAX_LINK_NAME + 1 + MOST_DIGITS];
	const int length = snprintf(name, sizeof(name), "%s%.*s", start, (int)(group - text), text);

	if (length > FW_MAX_LINK_NAME)
		return false;
	if (*group != '[') {
		fw_names_add(names, name);
		return true;
	}
	rest = strchr(group, ']') + 1;
	for (struct range range = {0}; group != NULL && *group != ']';) {
		group = scan_range(group + 1, &range);
		for (unsigned long long number = range.first; number <= range.last; number++) {
			snprintf(name + length, MOST_DIGITS + 1, "%0*llu", range.width, number);
			if (!add_names(names, name, rest))
				return false;
		}
	}
	return true;
}

int
fw_names_expand(struct fw_names *names, const char *list, uint32_t limit, struct fw_error *error)
{
	const char *item = list + strspn(list, SEPARATORS);

	if (*item == '\0')
		return fw_fail(error, "a name is needed");
	while (*item != '\0') {
		uint64_t count;
		const char *end = scan_item(item, &count);

		if (end == NULL)
			return fw_fail(
				error,
				"\"%.64s\" has a bad range; ranges count upward, as in [0-3,8]",
				list);
		if (names->count + count > limit)
			return fw_fail(error, "\"%.64s\" takes the list past the limit of %u", list,
				       limit);
		if (!add_names(names, "", item))
			return fw_fail(error,
				       "\"%.64s\" is too long; a name has at most %d characters",
				       list, FW_MAX_NAME);
		item = end + strspn(end, SEPARATORS);
	}
	return 0;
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
