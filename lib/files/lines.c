/* SPDX-License-Identifier: Apache-2.0 */
/* Finds each object of a JSON lines file and converts its values, on the caller's thread. */
#include "files/lines.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/nearest.h"
#include "base/syntax.h"
#include "base/units.h"

static const char *const key_names[FW_KEYS + 1] = {
#define NAME_KEY(name) #name,
	FW_LINE_KEYS(NAME_KEY)
#undef NAME_KEY
};

const char *
fw_key_name(enum fw_line_key key)
{
	return key_names[key];
}

int
fw_lines_refuse(const struct fw_lines *lines, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(lines->error->text, sizeof(lines->error->text), format, arguments);
	va_end(arguments);
	/* The message may quote the file, which must not be able to drive a terminal. */
	for (char *letter = lines->error->text; *letter != '\0'; letter++)
		*letter = (unsigned char)*letter < ' ' ? '?' : *letter;
	return fw_fail_within(lines->error, "%s: line %" PRIu64, lines->input->name, lines->line);
}

/* Puts the place and the key before the error's text. */
static int
refuse_key(const struct fw_lines *lines, enum fw_line_key key)
{
	const struct fw_error cause = *lines->error;

	return fw_lines_refuse(lines, "%s: %s", key_names[key], cause.text);
}

/* Returns as fw_lexer_step() does, or EOF. It only finds where objects are; jansson parses them. */
static int
step(struct fw_lines *lines, struct fw_lexer *scan)
{
	int letter;

	if (scan->at + FW_LEXER_LOOKAHEAD > scan->length)
		scan->length =
			fw_input_peek(lines->input, scan->at + FW_LEXER_LOOKAHEAD, &scan->text);
	if (scan->at == scan->length)
		return EOF;
	letter = fw_lexer_step(scan);
	lines->lines_passed += letter == '\n';
	return letter;
}

static int
refuse_end(struct fw_lines *lines, const char *cause)
{
	lines->cut_off = lines->input->failure != NULL || lines->lines_passed < lines->line;
	return fw_lines_refuse(lines, "%s",
			       lines->input->failure != NULL ? lines->input->failure : cause);
}

static int
refuse_stray(struct fw_lines *lines, const struct fw_lexer *scan)
{
	struct fw_error cause;
	unsigned int line;
	char *cleaned;

	/* Only the start of the file tells its encoding. */
	if (lines->objects > 0)
		return fw_lines_refuse(lines, "expected an object that starts with {");
	cleaned = fw_syntax_clean((const char *)scan->text,
				  FW_MIN(scan->length, FW_LEXER_LOOKAHEAD), &line, &cause);
	free(cleaned);
	if (cleaned == NULL && line == 0)
		return fw_fail(lines->error, "%s: %s", lines->input->name, cause.text);
	return fw_lines_refuse(
		lines, "not a capture, and not JSON lines: expected an object that starts with {");
}

/* Leaves the input at the object's opening brace. */
static int
find_start(struct fw_lines *lines)
{
	struct fw_lexer scan = {0};

	lines->line = lines->lines_passed + 1;
	for (int letter; (letter = step(lines, &scan)) != EOF;) {
		if (letter == '{')
			return 1;
		if (letter == '\0' || strchr(" \n,[]", letter) == NULL)
			return refuse_stray(lines, &scan);
		if (scan.context != FW_IN_BLOCK_COMMENT)
			lines->line = lines->lines_passed + 1;
		fw_input_skip(lines->input, scan.at);
		scan.at = scan.length = 0;
	}
	if (scan.context == FW_IN_BLOCK_COMMENT)
		return fw_lines_refuse(lines, "this comment is never closed");
	if (lines->input->failure != NULL)
		return refuse_end(lines, NULL);
	if (lines->input->offset == 0)
		return fw_fail(lines->error, "%s: the file is empty", lines->input->name);
	return 0;
}

static int
find_end(struct fw_lines *lines, struct fw_lexer *scan)
{
	for (int letter; (letter = step(lines, scan)) != EOF;) {
		if (letter == '}')
			return 0;
		if (letter == '{')
			return fw_lines_refuse(lines,
					       "the object lacks its }, or holds another object");
		if (scan->at > FW_MAX_LINE)
			return fw_lines_refuse(lines,
					       "the object is longer than the limit of 64 KiB");
	}
	return refuse_end(lines, "the file ends before the object's }");
}

static bool
is_same_word(const char *typed, const char *word)
{
	for (;; typed++, word++) {
		while (*typed == ' ' || *typed == '_' || *typed == '-')
			typed++;
		word += *word == '_' || *word == ' ';
		if (*typed != *word && (*typed < 'A' || (*typed | 0x20) != (*word | 0x20)))
			return false;
		if (*typed == '\0')
			return true;
	}
}

static int
find_word(const char *typed, const char *const *words, const char *noun, struct fw_error *error)
{
	struct fw_nearest nearest = {.wanted = typed};

	for (int index = 0; words[index] != NULL; index++) {
		if (is_same_word(typed, words[index]))
			return index;
	}
	for (; *words != NULL; words++)
		fw_nearest_offer(&nearest, *words);
	return fw_nearest_fail(&nearest, noun, error);
}

static int
index_values(struct fw_lines *lines)
{
	struct fw_error cause;
	const char *name;
	json_t *value;

	json_object_foreach(lines->object, name, value) {
		int key = find_word(name, key_names, "key", &cause);

		if (key < 0)
			return fw_lines_refuse(lines, "%s", cause.text);
		if (lines->values[key] != NULL)
			return fw_lines_refuse(lines, "\"%s\" is given twice", key_names[key]);
		lines->values[key] = json_is_null(value) ? NULL : value;
	}
	return 1;
}

int
fw_lines_next(struct fw_lines *lines)
{
	struct fw_lexer scan = {.at = 1};
	json_error_t syntax;
	struct fw_error cause;
	unsigned int line;
	char *cleaned;
	int found;

	fw_lines_free(lines);
	found = find_start(lines);
	if (found <= 0 || find_end(lines, &scan) < 0)
		return found == 0 ? 0 : -1;
	lines->objects++;
	cleaned = fw_syntax_clean((const char *)scan.text, scan.at, &line, &cause);
	fw_input_skip(lines->input, scan.at);
	if (cleaned == NULL)
		return fw_lines_refuse(lines, "%s", cause.text);
	lines->object = json_loads(cleaned, JSON_REJECT_DUPLICATES, &syntax);
	free(cleaned);
	if (lines->object != NULL)
		return index_values(lines);
	lines->line += FW_MAX(syntax.line, 1) - 1;
	return fw_lines_refuse(lines, "%s", syntax.text);
}

void
fw_lines_free(struct fw_lines *lines)
{
	json_decref(lines->object);
	lines->object = NULL;
	memset(lines->values, 0, sizeof(lines->values));
}

static int
read_magnitude(const struct fw_lines *lines, enum fw_line_key key, bool *negative,
	       uint64_t *magnitude)
{
	const json_t *value = lines->values[key];
	const char *text = json_string_value(value);

	if (json_is_integer(value)) {
		*magnitude = json_integer_value(value);
		*negative = json_integer_value(value) < 0;
		*magnitude = *negative ? -*magnitude : *magnitude;
		return 0;
	}
	if (text == NULL)
		return fw_lines_refuse(lines, "%s: expected a number", key_names[key]);
	*negative = *text == '-';
	return fw_parse_count(text + *negative, magnitude, lines->error) < 0
		       ? refuse_key(lines, key)
		       : 0;
}

int
fw_lines_number(const struct fw_lines *lines, enum fw_line_key key, uint64_t most, uint64_t *number)
{
	bool negative = false;

	if (!fw_lines_has(lines, key))
		return 0;
	if (read_magnitude(lines, key, &negative, number) < 0)
		return -1;
	if (!negative && *number <= most)
		return 0;
	return fw_lines_refuse(lines, "%s: %s%" PRIu64 " is not from 0 to %" PRIu64, key_names[key],
			       negative ? "-" : "", *number, most);
}

int
fw_lines_operand(const struct fw_lines *lines, enum fw_line_key key, unsigned int bits,
		 uint64_t *operand)
{
	const uint64_t most = UINT64_MAX >> (64 - bits);
	bool negative = false;

	if (!fw_lines_has(lines, key))
		return 0;
	if (read_magnitude(lines, key, &negative, operand) < 0)
		return -1;
	if (*operand > (negative ? most / 2 + 1 : most))
		return fw_lines_refuse(lines, "%s: it does not fit in %u bits", key_names[key],
				       bits);
	*operand = negative ? -*operand & most : *operand;
	return 0;
}

int
fw_lines_flag(const struct fw_lines *lines, enum fw_line_key key, bool *flag)
{
	uint64_t number = *flag;

	if (json_is_boolean(lines->values[key]))
		number = json_is_true(lines->values[key]);
	else if (fw_lines_number(lines, key, 1, &number) < 0)
		return fw_lines_refuse(lines, "%s: expected true or false", key_names[key]);
	*flag = number;
	return 0;
}

int
fw_lines_time(const struct fw_lines *lines, enum fw_line_key key, fw_time *time)
{
	uint64_t seconds = 0;

	if (json_is_string(lines->values[key]))
		return fw_parse_time(json_string_value(lines->values[key]), time, lines->error) < 0
			       ? refuse_key(lines, key)
			       : 0;
	if (fw_lines_number(lines, key, UINT32_MAX, &seconds) < 0)
		return -1;
	*time = fw_lines_has(lines, key) ? seconds * FW_SECOND : *time;
	return 0;
}

int
fw_lines_choice(const struct fw_lines *lines, enum fw_line_key key, const char *const *words,
		uint64_t *index)
{
	const char *text = json_string_value(lines->values[key]);
	struct fw_error cause;
	int found;

	if (!fw_lines_has(lines, key))
		return 0;
	if (text == NULL)
		return fw_lines_refuse(lines, "%s: expected a word such as \"%s\"", key_names[key],
				       words[0]);
	found = find_word(text, words, key_names[key], &cause);
	if (found < 0)
		return fw_lines_refuse(lines, "%s", cause.text);
	*index = found;
	return 0;
}

static int
digit_value(char letter)
{
	if (letter >= '0' && letter <= '9')
		return letter - '0';
	letter |= 0x20;
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

int
fw_lines_bytes(const struct fw_lines *lines, enum fw_line_key key, uint8_t *bytes, size_t most,
	       size_t *length)
{
	const char *text = json_string_value(lines->values[key]);

	if (!fw_lines_has(lines, key))
		return 0;
	if (text == NULL)
		return fw_lines_refuse(lines, "%s: expected hexadecimal bytes in quotes",
				       key_names[key]);
	for (*length = 0; *text != '\0';) {
		const int high = digit_value(text[0]), low = digit_value(text[1]);

		if (high >= 0 && low >= 0) {
			if (*length == most)
				return fw_lines_refuse(lines, "%s: more than %zu bytes",
						       key_names[key], most);
			bytes[(*length)++] = high << 4 | low;
			text += 2;
		} else if (strncasecmp(text, "0x", 2) == 0 || strncmp(text, "\u00a0", 2) == 0) {
			text += 2;
		} else if (strchr(" \t_:-", *text) != NULL) {
			text++;
		} else {
			return fw_lines_refuse(lines, "%s: byte %zu is not two hexadecimal digits",
					       key_names[key], *length + 1);
		}
	}
	return 0;
}
