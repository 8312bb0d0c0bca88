/* SPDX-License-Identifier: Apache-2.0 */
/* Strips comments from JSON and finds the line of a key in it, on the caller's thread. */
#include "base/syntax.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define SAFE_DIGITS 18 /* any such integer fits jansson's */
#define DIGITS "0123456789"

struct cleaner {
	struct fw_lexer in;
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

/* With its quotes. One that is not closed ends with its line. */
static size_t
string_length(const char *text)
{
	size_t length = 1;

	while (text[length] != '\0' && text[length] != '\n' && text[length] != '"')
		length += 1 + (text[length] == '\\' && text[length + 1] != '\0');
	return length + (text[length] == '"');
}

FW_INLINE bool
pass(struct fw_lexer *lexer, const char *text)
{
	const size_t length = strlen(text);

	if (length > lexer->length - lexer->at ||
	    memcmp(lexer->text + lexer->at, text, length) != 0)
		return false;
	lexer->at += length;
	return true;
}

/* Passes one byte of a string or comment, and all that follow it and cannot end either. */
static void
pass_contents(struct fw_lexer *lexer)
{
	static const bool matters[UINT8_MAX + 1] = {
		['\n'] = 1, ['\r'] = 1, ['"'] = 1, ['\\'] = 1, ['*'] = 1};

	while (++lexer->at < lexer->length && !matters[lexer->text[lexer->at]])
		continue;
}

int
fw_lexer_step(struct fw_lexer *lexer)
{
	if (pass(lexer, "\r\n") || pass(lexer, "\n") || pass(lexer, "\r")) {
		if (lexer->context != FW_IN_BLOCK_COMMENT)
			lexer->context = FW_IN_CODE;
		return '\n';
	}
	if (lexer->context == FW_IN_STRING) {
		if (pass(lexer, "\""))
			lexer->context = FW_IN_CODE;
		else if (!pass(lexer, "\\\"") && !pass(lexer, "\\\\"))
			pass_contents(lexer);
		return FW_LEXER_IN_STRING;
	}
	if (lexer->context == FW_IN_BLOCK_COMMENT && pass(lexer, "*/")) {
		lexer->context = FW_IN_CODE;
	} else if (lexer->context != FW_IN_CODE) {
		pass_contents(lexer);
	} else if (pass(lexer, "#") || pass(lexer, "//")) {
		lexer->context = FW_IN_LINE_COMMENT;
	} else if (pass(lexer, "/*")) {
		lexer->context = FW_IN_BLOCK_COMMENT;
	} else if (!pass(lexer, "\t") && !pass(lexer, "\f") && !pass(lexer, "\x1a") &&
		   !pass(lexer, "\ufeff") && !pass(lexer, "\u00a0")) {
		lexer->context = lexer->text[lexer->at] == '"' ? FW_IN_STRING : FW_IN_CODE;
		return lexer->text[lexer->at++];
	}
	return ' ';
}

/* Its first character has been passed. */
static void
copy_number(struct cleaner *cleaner)
{
	struct fw_lexer *in = &cleaner->in;
	const uint8_t *start = in->text + in->at - 1;
	size_t length = 1;
	bool quote = false;

	for (; in->at < in->length && strchr(DIGITS "+-.xXabcdefABCDEF", start[length]) != NULL;
	     in->at++)
		quote |= strchr(DIGITS, start[length++]) == NULL;
	quote |= length - (*start == '-') > SAFE_DIGITS;
	if (quote)
		*cleaner->out++ = '"';
	cleaner->out = mempcpy(cleaner->out, start, length);
	if (quote)
		*cleaner->out++ = '"';
}

static int
copy_token(struct cleaner *cleaner, char first, struct fw_error *error)
{
	bool follows_value = cleaner->last != NULL && strchr("[{,:", *cleaner->last) == NULL;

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
		*cleaner->out++ = first;
	cleaner->last = cleaner->out - 1;
	return 0;
}

/* `line` is that of the last token, or of the start of the last comment. */
static int
clean(struct cleaner *cleaner, unsigned int *line, struct fw_error *error)
{
	struct fw_lexer *in = &cleaner->in;

	for (unsigned int lines = 1; in->at < in->length;) {
		const size_t start = in->at;
		int letter;

		*line = in->context == FW_IN_BLOCK_COMMENT ? *line : lines;
		letter = fw_lexer_step(in);
		lines += letter == '\n';
		if (letter == '\n')
			*cleaner->out++ = '\n';
		else if (letter == ' ')
			cleaner->out =
				(char *)memset(cleaner->out, ' ', in->at - start) + in->at - start;
		else if (letter == FW_LEXER_IN_STRING)
			cleaner->out = mempcpy(cleaner->out, in->text + start, in->at - start);
		else if (copy_token(cleaner, (char)letter, error) < 0)
			return -1;
	}
	*cleaner->out = '\0';
	return in->context == FW_IN_BLOCK_COMMENT ? fw_fail(error, "this comment is never closed")
						  : 0;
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

char *
fw_syntax_clean(const char *text, size_t length, unsigned int *line, struct fw_error *error)
{
	struct cleaner cleaner = {.in = {.text = (const uint8_t *)text, .length = length}};
	char *cleaned;

	*line = 0;
	if (check_encoding(text, length, error) < 0)
		return NULL;
	/* A number that gains two quotes has at least two characters. */
	cleaner.out = cleaned = fw_realloc(NULL, length + 1, 2);
	if (clean(&cleaner, line, error) == 0)
		return cleaned;
	free(cleaned);
	return NULL;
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
