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

const char *const fw_key_names[FW_KEYS + 1] = {
#define NAME_KEY(name) #name,
	FW_LINE_KEYS(NAME_KEY)
#undef NAME_KEY
};

int
fw_lines_refuse(struct fw_lines *lines, const char *format, ...)
{
	va_list arguments;

	if (lines->refused)
		return -1;
	lines->refused = true;
	va_start(arguments, format);
	vsnprintf(lines->error->text, sizeof(lines->error->text), format, arguments);
	va_end(arguments);
	/* The message may quote the file, which must not be able to drive a terminal. */
	for (char *letter = lines->error->text; *letter != '\0'; letter++)
		*letter = (unsigned char)*letter < ' ' ? '?' : *letter;
	return fw_fail_within(lines->error, "%s: line %" PRIu64, lines->input->name, lines->line);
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

/* Returns its index, or refuses it. */
static int
find_word(struct fw_lines *lines, const char *typed, const char *const *words, const char *noun)
{
	struct fw_nearest nearest = {.wanted = typed};
	struct fw_error cause;

	for (int index = 0; words[index] != NULL; index++) {
		if (is_same_word(typed, words[index]))
			return index;
	}
	for (; *words != NULL; words++)
		fw_nearest_offer(&nearest, *words);
	fw_nearest_fail(&nearest, noun, &cause);
	return fw_lines_refuse(lines, "%s", cause.text);
}

static int
index_values(struct fw_lines *lines)
{
	const char *name;
	json_t *value;

	json_object_foreach(lines->object, name, value) {
		int key = find_word(lines, name, fw_key_names, "key");

		if (key < 0)
			return -1;
		if (lines->values[key] != NULL)
			return fw_lines_refuse(lines, "\"%s\" is given twice", fw_key_names[key]);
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
	lines->refused = false;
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
parse_magnitude(const json_t *value, bool *negative, uint64_t *magnitude, struct fw_error *cause)
{
	const char *text = json_string_value(value);
	const uint64_t integer = json_integer_value(value);

	*negative = text != NULL ? *text == '-' : (int64_t)integer < 0;
	*magnitude = *negative ? -integer : integer;
	if (text != NULL)
		return fw_parse_count(text + *negative, magnitude, cause);
	return json_is_integer(value) ? 0 : fw_fail(cause, "expected a number");
}

uint64_t
fw_lines_number(struct fw_lines *lines, enum fw_line_key key, uint64_t most, uint64_t usual)
{
	struct fw_error cause;
	uint64_t number;
	bool negative;

	if (!fw_lines_has(lines, key))
		return usual;
	if (parse_magnitude(lines->values[key], &negative, &number, &cause) < 0)
		fw_lines_refuse(lines, "%s: %s", fw_key_names[key], cause.text);
	else if (negative || number > most)
		fw_lines_refuse(lines, "%s: %s%" PRIu64 " is not from 0 to %" PRIu64,
				fw_key_names[key], negative ? "-" : "", number, most);
	return lines->refused ? usual : number;
}

uint64_t
fw_lines_operand(struct fw_lines *lines, enum fw_line_key key, unsigned int bits, uint64_t usual)
{
	const uint64_t most = UINT64_MAX >> (64 - bits);
	struct fw_error cause;
	uint64_t magnitude;
	bool negative;

	if (!fw_lines_has(lines, key))
		return usual;
	if (parse_magnitude(lines->values[key], &negative, &magnitude, &cause) < 0)
		fw_lines_refuse(lines, "%s: %s", fw_key_names[key], cause.text);
	else if (magnitude > (negative ? most / 2 + 1 : most))
		fw_lines_refuse(lines, "%s: it does not fit in %u bits", fw_key_names[key], bits);
	return (negative ? -magnitude : magnitude) & most;
}

bool
fw_lines_flag(struct fw_lines *lines, enum fw_line_key key, bool usual)
{
	const json_t *value = lines->values[key];
	struct fw_error ignored;
	uint64_t number;
	bool negative;

	if (value == NULL || json_is_boolean(value))
		return value == NULL ? usual : json_is_true(value);
	if (parse_magnitude(value, &negative, &number, &ignored) < 0 || negative || number > 1)
		fw_lines_refuse(lines, "%s: expected true or false", fw_key_names[key]);
	return number != 0;
}

fw_time
fw_lines_time(struct fw_lines *lines, enum fw_line_key key, fw_time usual)
{
	const char *text = json_string_value(lines->values[key]);
	struct fw_error cause;
	fw_time time = usual;

	if (text == NULL && fw_lines_has(lines, key))
		return fw_lines_number(lines, key, UINT32_MAX, 0) * FW_SECOND;
	if (text != NULL && fw_parse_time(text, &time, &cause) < 0)
		fw_lines_refuse(lines, "%s: %s", fw_key_names[key], cause.text);
	return time;
}

unsigned int
fw_lines_choice(struct fw_lines *lines, enum fw_line_key key, const char *const *words,
		unsigned int usual)
{
	const char *text = json_string_value(lines->values[key]);
	const int found = text != NULL ? find_word(lines, text, words, fw_key_names[key]) : -1;

	if (text == NULL && fw_lines_has(lines, key))
		fw_lines_refuse(lines, "%s: expected a word such as \"%s\"", fw_key_names[key],
				words[0]);
	return found < 0 ? usual : (unsigned int)found;
}

static int
digit_value(char letter)
{
	if (letter >= '0' && letter <= '9')
		return letter - '0';
	letter |= 0x20;
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

size_t
fw_lines_bytes(struct fw_lines *lines, enum fw_line_key key, uint8_t *bytes, size_t most)
{
	const char *text = json_string_value(lines->values[key]);
	size_t length = 0;

	if (text == NULL && fw_lines_has(lines, key))
		fw_lines_refuse(lines, "%s: expected hexadecimal bytes in quotes",
				fw_key_names[key]);
	while (text != NULL && *text != '\0' && !lines->refused) {
		const int high = digit_value(text[0]), low = digit_value(text[1]);

		if (high >= 0 && low >= 0 && length == most) {
			fw_lines_refuse(lines, "%s: more than %zu bytes", fw_key_names[key], most);
		} else if (high >= 0 && low >= 0) {
			bytes[length++] = high << 4 | low;
			text += 2;
		} else if (strncasecmp(text, "0x", 2) == 0 || strncmp(text, "\u00a0", 2) == 0) {
			text += 2;
		} else if (strchr(" \t_:-", *text) != NULL) {
			text++;
		} else {
			fw_lines_refuse(lines, "%s: byte %zu is not two hexadecimal digits",
					fw_key_names[key], length + 1);
		}
	}
	return length;
}
