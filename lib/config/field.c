/* SPDX-License-Identifier: Apache-2.0 */
/* Reads single values of a pod file, on the caller's thread. */
#include "config/field.h"

#include <stdarg.h>
#include <string.h>

static const struct {
	int (*parse)(const char *text, uint64_t *value, struct fw_error *error);
	struct fw_text (*format)(uint64_t value);
} units[] = {
	[FW_VALUE_COUNT] = {fw_parse_count, fw_count_text},
	[FW_VALUE_SIZE] = {fw_parse_size, fw_size_text},
	[FW_VALUE_BYTES] = {fw_parse_size, fw_size_text},
	[FW_VALUE_ADDRESS] = {fw_parse_size, fw_size_text},
	[FW_VALUE_TIME] = {fw_parse_time, fw_time_text},
	[FW_VALUE_RATE] = {fw_parse_rate, fw_rate_text},
};

static struct fw_field
descend(struct fw_field field, const char *step, json_t *json)
{
	size_t used = strlen(field.path);

	snprintf(field.path + used, sizeof(field.path) - used, "%s%s", used > 0 ? "." : "", step);
	field.json = json;
	return field;
}

struct fw_field
fw_member(struct fw_field object, const char *key)
{
	json_t *json = json_object_get(object.json, key);

	return descend(object, key, json_is_null(json) ? NULL : json);
}

bool
fw_has(struct fw_field object, const char *key)
{
	return fw_member(object, key).json != NULL;
}

size_t
fw_item_count(struct fw_field field)
{
	return json_is_array(field.json) ? json_array_size(field.json) : field.json != NULL;
}

struct fw_field
fw_item(struct fw_field field, size_t index)
{
	if (!json_is_array(field.json))
		return field;
	return descend(field, fw_count_text(index).text, json_array_get(field.json, index));
}

struct fw_field
fw_substitute(struct fw_field field, json_t *json)
{
	json_array_append_new(field.document->substitutes, json);
	field.json = json;
	return field;
}

void
fw_blame_if_failed(struct fw_field field, int status)
{
	if (status < 0)
		fw_blame(field);
}

void
fw_refuse(struct fw_field field, const char *format, ...)
{
	struct fw_error *error = field.document->error;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	fw_blame(field);
}

static _Noreturn void
refuse_type(struct fw_field field, const char *expected)
{
	static const char *const found[] = {
		[JSON_OBJECT] = "an object",	  [JSON_ARRAY] = "a list",
		[JSON_STRING] = "a single value", [JSON_INTEGER] = "a number",
		[JSON_REAL] = "a number",	  [JSON_TRUE] = "true",
		[JSON_FALSE] = "false",		  [JSON_NULL] = "null",
	};

	fw_refuse(field, "expected %s, not %s", expected, found[json_typeof(field.json)]);
}

void
fw_refuse_word(struct fw_field field, const char *noun, const char *const *words, const char *word)
{
	struct fw_error *error = field.document->error;
	struct fw_nearest nearest = {.wanted = word};

	for (size_t i = 0; words[i] != NULL; i++)
		fw_nearest_offer(&nearest, words[i]);
	fw_nearest_fail(&nearest, noun, error);
	for (size_t i = 0; words[i] != NULL; i++)
		fw_error_append(error, "%s%s", i == 0 ? " (valid: " : ", ", words[i]);
	fw_error_append(error, ")");
	fw_blame(field);
}

void
fw_expect_object(struct fw_field field)
{
	if (field.json != NULL && !json_is_object(field.json))
		refuse_type(field, "an object in { }");
}

void
fw_expect_list(struct fw_field field, size_t least, size_t most)
{
	if (field.json == NULL)
		return;
	if (!json_is_array(field.json))
		refuse_type(field, "a list in [ ]");
	if (json_array_size(field.json) < least)
		fw_refuse(field, "the list is empty");
	if (json_array_size(field.json) > most)
		fw_refuse(field, "%zu entries are past the limit of %zu",
			  json_array_size(field.json), most);
}

void
fw_expect_items(struct fw_field field, size_t most)
{
	if (json_is_array(field.json))
		fw_expect_list(field, 1, most);
}

/* A string, or the digits of an integer. */
static const char *
scalar_text(struct fw_field field, const char *expected)
{
	struct fw_text *digits = &field.document->digits;

	if (json_is_string(field.json))
		return json_string_value(field.json);
	if (!json_is_integer(field.json))
		refuse_type(field, expected);
	snprintf(digits->text, sizeof(digits->text), "%" JSON_INTEGER_FORMAT,
		 json_integer_value(field.json));
	return digits->text;
}

double
fw_read_chance(struct fw_field field)
{
	const char *text = scalar_text(field, "a chance");
	double chance;

	fw_blame_if_failed(field, fw_parse_chance(text, &chance, field.document->error));
	return chance;
}

const char *
fw_read_text(struct fw_field field)
{
	if (field.json == NULL)
		return NULL;
	if (!json_is_string(field.json))
		refuse_type(field, "text in quotes");
	if (json_string_length(field.json) == 0)
		fw_refuse(field, "the text is empty");
	return json_string_value(field.json);
}

static uint64_t
read_choice(struct fw_field field, const char *noun, const char *const *words)
{
	const char *word = fw_read_text(field);

	for (uint64_t index = 0; words[index] != NULL; index++)
		if (strcasecmp(words[index], word) == 0)
			return index;
	fw_refuse_word(field, noun, words, word);
}

static bool
read_flag(struct fw_field field)
{
	static const char *const words[] = {"false", "true", NULL};

	if (json_is_boolean(field.json))
		return json_is_true(field.json);
	if (!json_is_string(field.json))
		refuse_type(field, "true or false");
	return read_choice(field, "value", words);
}

static uint64_t
read_quantity(struct fw_field field, const struct fw_pod_key *key)
{
	struct fw_text (*format)(uint64_t value) = units[key->type].format;
	const char *text = scalar_text(field, "a number");
	struct fw_error *error = field.document->error;
	uint64_t number;

	if (key->zero != NULL && strcasecmp(text, key->zero) == 0)
		return 0;
	fw_blame_if_failed(field, units[key->type].parse(text, &number, error));
	if (number >= key->least && number <= key->most)
		return number;
	fw_fail(error, "%s is out of range: give %s to %s", format(number).text,
		format(key->least).text, format(key->most).text);
	if (key->zero != NULL)
		fw_error_append(error, ", or \"%s\"", key->zero);
	fw_blame(field);
}

uint64_t
fw_read_number(struct fw_field field, const struct fw_pod_key *key)
{
	if (field.json == NULL)
		return key->default_value;
	if (key->type == FW_VALUE_CHOICE)
		return read_choice(field, key->noun, key->words);
	if (key->type == FW_VALUE_NEGATED_FLAG)
		return !read_flag(field);
	if (key->type == FW_VALUE_FLAG || (key->or_flag && json_is_boolean(field.json)))
		return read_flag(field);
	return read_quantity(field, key);
}

uint64_t
fw_read_count(struct fw_field field, uint64_t least, uint64_t most, uint64_t if_absent)
{
	const struct fw_pod_key key = {.type = FW_VALUE_COUNT, .least = least, .most = most};

	return field.json != NULL ? read_quantity(field, &key) : if_absent;
}

const char *
fw_read_name(struct fw_field field)
{
	const char *name = scalar_text(field, "a name");

	fw_blame_if_failed(field, fw_name_check(name, field.document->error));
	return name;
}

const struct fw_names *
fw_read_names(struct fw_field field, uint32_t limit)
{
	struct fw_names *names = &field.document->names;

	fw_expect_items(field, limit);
	names->count = 0;
	for (size_t i = 0; i < fw_item_count(field); i++) {
		const struct fw_field item = fw_item(field, i);
		const char *list = scalar_text(item, "a name");

		fw_blame_if_failed(item,
				   fw_names_expand(names, list, limit, field.document->error));
	}
	return names;
}
