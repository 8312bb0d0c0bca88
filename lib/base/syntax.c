/* SPDX-License-Identifier: Apache-2.0 */
#include "base/syntax.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define SAFE_DIGITS 18 /* any such integer fits jansson's */
#define DIGITS "0123456789"

struct cleaner {
	const char *in; /* ends with a zero byte, and has \n for line ends */
	char *out;
	char *last;	   /* the last character of the last token */
	char *spare_comma; /* a comma that follows a value, with no token after it yet */
	unsigned int depth;
	unsigned int values;
};

/* A walk over the keys and elements of cleaned text. */
struct outline {
	const char *next;
	unsigned int line;
	unsigned int depth;
	bool member_due;
	struct level {
		bool is_list;
		size_t index;
		size_t path_length;
	} levels[FW_MAX_NESTING + 1];
	char path[FW_MAX_PATH];
};

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* With its quotes. One that is not closed ends with its line. */
static size_t
string_length(const char *text)
{
	size_t length = 1;

	while (text[length] != '\0' && text[length] != '\n' && text[length] != '"')
		length += 1 + (text[length] == '\\' && text[length + 1] != '\0');
	return length + (text[length] == '"');
}

/* Of a comment, or of a space that JSON does not know; 0 if neither, or a comment is not closed. */
static size_t
blank_length(const char *text)
{
	static const char *const spaces[] = {"\ufeff", "\u00a0", "\f", "\x1a"};

	if (*text == '#' || starts_with(text, "//"))
		return strchrnul(text, '\n') - text;
	if (starts_with(text, "/*")) {
		for (size_t length = 2; text[length] != '\0'; length++)
			if (text[length] == '*' && text[length + 1] == '/')
				return length + 2;
		return 0;
	}
	for (size_t i = 0; i < FW_COUNT(spaces); i++)
		if (*text == *spaces[i] && starts_with(text, spaces[i]))
			return strlen(spaces[i]);
	return *text == ' ' || *text == '\t' || *text == '\n';
}

static void
copy(struct cleaner *cleaner, size_t length)
{
	cleaner->out = mempcpy(cleaner->out, cleaner->in, length);
	cleaner->in += length;
}

static void
copy_number(struct cleaner *cleaner)
{
	size_t sign = *cleaner->in == '-', digits = strspn(cleaner->in + sign, DIGITS);
	size_t length = strspn(cleaner->in, DIGITS "+-.xXabcdefABCDEF");
	bool quote = digits > SAFE_DIGITS || length > sign + digits;

	if (quote)
		*cleaner->out++ = '"';
	copy(cleaner, length);
	if (quote)
		*cleaner->out++ = '"';
}

static int
copy_token(struct cleaner *cleaner, struct fw_error *error)
{
	char first = *cleaner->in;
	bool follows_value = cleaner->last != NULL && strchr("[{,:", *cleaner->last) == NULL;

	if (starts_with(cleaner->in, "/*"))
		return fw_fail(error, "this comment is never closed");
	if ((first == '[' || first == '{') && ++cleaner->depth > FW_MAX_NESTING)
		return fw_fail(error, "nested deeper than the limit of %d", FW_MAX_NESTING);
	if (strchr("[{,", first) != NULL && ++cleaner->values > FW_MAX_VALUES)
		return fw_fail(error, "more values than the limit of %d", FW_MAX_VALUES);
	if (first == ']' || first == '}') {
		cleaner->depth -= cleaner->depth > 0;
		if (cleaner->spare_comma != NULL)
			*cleaner->spare_comma = ' ';
	}
	cleaner->spare_comma = first == ',' && follows_value ? cleaner->out : NULL;
	if (strchr(DIGITS "-", first) != NULL)
		copy_number(cleaner);
	else
		copy(cleaner, first == '"' ? string_length(cleaner->in) : 1);
	cleaner->last = cleaner->out - 1;
	return 0;
}

static int
clean(struct cleaner *cleaner, struct fw_error *error)
{
	while (*cleaner->in != '\0') {
		size_t blank = blank_length(cleaner->in);

		if (blank == 0 && copy_token(cleaner, error) < 0)
			return -1;
		for (; blank > 0; blank--)
			*cleaner->out++ = *cleaner->in++ == '\n' ? '\n' : ' ';
	}
	*cleaner->out = '\0';
	return 0;
}

static int
check_encoding(const char *text, size_t length, struct fw_error *error)
{
	if (length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
			    (text[0] == '\0') != (text[1] == '\0')))
		return fw_fail(error, "the file is UTF-16; save it as UTF-8");
	if (memchr(text, '\0', length) != NULL)
		return fw_fail(error, "the file has zero bytes, so it is not UTF-8 text");
	return 0;
}

static char *
with_plain_line_ends(const char *text, size_t length)
{
	char *plain = fw_calloc(length + 1, 1), *out = plain;

	for (size_t i = 0; i < length; i++) {
		if (text[i] != '\r')
			*out++ = text[i];
		else if (i + 1 == length || text[i + 1] != '\n')
			*out++ = '\n';
	}
	return plain;
}

char *
fw_syntax_clean(const char *text, size_t length, unsigned int *line, struct fw_error *error)
{
	struct cleaner cleaner = {0};
	char *plain, *cleaned;

	*line = 0;
	if (check_encoding(text, length, error) < 0)
		return NULL;
	cleaner.in = plain = with_plain_line_ends(text, length);
	/* A number that gains two quotes has at least two characters. */
	cleaner.out = cleaned = fw_realloc(NULL, length + 1, 2);
	if (clean(&cleaner, error) < 0) {
		*line = 1;
		for (const char *letter = plain; letter < cleaner.in; letter++)
			*line += *letter == '\n';
		free(cleaned);
		cleaned = NULL;
	}
	free(plain);
	return cleaned;
}

static void
enter_member(struct outline *outline)
{
	struct level *level = &outline->levels[outline->depth];
	char *end = outline->path + level->path_length;
	size_t room = sizeof(outline->path) - level->path_length;
	const char *dot = outline->depth > 1 ? "." : "";

	if (level->is_list)
		snprintf(end, room, "%s%zu", dot, level->index++);
	else if (*outline->next == '"')
		snprintf(end, room, "%s%.*s", dot, (int)FW_MAX(string_length(outline->next), 2) - 2,
			 outline->next + 1);
}

/* Stops at the start of the next key or element. False at the end of the text. */
static bool
outline_next(struct outline *outline)
{
	for (; *outline->next != '\0'; outline->next++) {
		char letter = *outline->next;

		if (letter == ' ' || letter == '\n') {
			outline->line += letter == '\n';
		} else if (letter == ']' || letter == '}') {
			outline->depth -= outline->depth > 0;
			outline->member_due = false;
		} else if (outline->member_due) {
			outline->member_due = false;
			enter_member(outline);
			return true;
		} else if (letter == '"') {
			outline->next += string_length(outline->next) - 1;
		} else if (letter == ',') {
			outline->member_due = true;
		} else if ((letter == '[' || letter == '{') && outline->depth < FW_MAX_NESTING) {
			outline->levels[++outline->depth] =
				(struct level){letter == '[', 0, strlen(outline->path)};
			outline->member_due = true;
		}
	}
	return false;
}

bool
fw_path_within(const char *path, const char *outer, size_t length)
{
	return strncmp(path, outer, length) == 0 && (path[length] == '\0' || path[length] == '.');
}

unsigned int
fw_syntax_line_of(const char *text, const char *path, bool *exact)
{
	struct outline outline = {.next = text, .line = 1};
	unsigned int line = 0;

	*exact = false;
	while (!*exact && outline_next(&outline)) {
		if (fw_path_within(path, outline.path, strlen(outline.path))) {
			line = outline.line;
			*exact = strcmp(path, outline.path) == 0;
		}
	}
	return line;
}

void
fw_syntax_path_at(const char *text, size_t offset, char path[FW_MAX_PATH])
{
	struct outline outline = {.next = text};

	path[0] = '\0';
	while (outline_next(&outline) && (size_t)(outline.next - text) < offset)
		memcpy(path, outline.path, FW_MAX_PATH);
}
