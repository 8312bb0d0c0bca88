/* SPDX-License-Identifier: Apache-2.0 */
/* Reads single values of a pod file, on the caller's thread. */
#include "config/field.h"

#include <stdarg.h>
#include <string.h>

#include "base/units.h"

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

int
fw_blame(struct fw_field field)
{
	return fw_document_blame(field.document, field.path);
}

int
fw_refuse(struct fw_field field, const char *format, ...)
{
	struct fw_error *error = field.document->error;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return fw_blame(field);
}

static int
refuse_type(struct fw_field field, const char *expected)
{
	static const char *const found[] = {
		[JSON_OBJECT] = "an object",	  [JSON_ARRAY] = "a list",
		[JSON_STRING] = "a single value", [JSON_INTEGER] = "a number",
		[JSON_REAL] = "a number",	  [JSON_TRUE] = "true",
		[JSON_FALSE] = "false",		  [JSON_NULL] = "null",
	};

	return fw_refuse(field, "expected %s, not %s", expected, found[json_typeof(field.json)]);
}

int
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
	return fw_blame(field);
}

int
fw_expect_object(struct fw_field field)
{
	if (field.json != NULL && !json_is_object(field.json))
		return refuse_type(field, "an object in { }");
	return 0;
}

int
fw_expect_list(struct fw_field field, size_t least, size_t most)
{
	if (field.json == NULL)
		return 0;
	if (!json_is_array(field.json))
		return refuse_type(field, "a list in [ ]");
	if (json_array_size(field.json) < least)
		return fw_refuse(field, "the list is empty");
	if (json_array_size(field.json) > most)
		return fw_refuse(field, "%zu entries are past the limit of %zu",
				 json_array_size(field.json), most);
	return 0;
}

int
fw_expect_items(struct fw_field field, size_t most)
{
	return json_is_array(field.json) ? fw_expect_list(field, 1, most) : 0;
}

/* A string, or an integer as its digits in `room`. NULL after an error. */
static const char *
scalar_text(struct fw_field field, const char *expected, struct fw_text *room)
{
	if (json_is_string(field.json))
		return json_string_value(field.json);
	if (!json_is_integer(field.json)) {
		refuse_type(field, expected);
		return NULL;
	}
	snprintf(room->text, sizeof(room->text), "%" JSON_INTEGER_FORMAT,
		 json_integer_value(field.json));
	return room->text;
}

int
fw_read_chance(struct fw_field field, double *chance)
{
	struct fw_text room;
	const char *text;

	if (field.json == NULL)
		return 0;
	text = scalar_text(field, "a chance", &room);
	if (text == NULL)
		return -1;
	return fw_parse_chance(text, chance, field.document->error) < 0 ? fw_blame(field) : 0;
}

int
fw_read_text(struct fw_field field, const char **text)
{
	if (field.json == NULL)
		return 0;
	if (!json_is_string(field.json))
		return refuse_type(field, "text in quotes");
	if (json_string_length(field.json) == 0)
		return fw_refuse(field, "the text is empty");
	*text = json_string_value(field.json);
	return 0;
}

static int
read_choice(struct fw_field field, const char *noun, const char *const *words, uint64_t *index)
{
	const char *word = "";

	if (fw_read_text(field, &word) < 0)
		return -1;
	for (*index = 0; words[*index] != NULL; ++*index)
		if (strcasecmp(words[*index], word) == 0)
			return 0;
	return fw_refuse_word(field, noun, words, word);
}

static int
read_flag(struct fw_field field, bool negated, uint64_t *flag)
{
	static const char *const words[] = {"false", "true", NULL};

	if (json_is_boolean(field.json))
		*flag = json_is_true(field.json);
	else if (!json_is_string(field.json))
		return refuse_type(field, "true or false");
	else if (read_choice(field, "value", words, flag) < 0)
		return -1;
	*flag ^= negated;
	return 0;
}

static int
read_quantity(struct fw_field field, const struct fw_pod_key *key, uint64_t *number)
{
	struct fw_text room, (*format)(uint64_t value) = units[key->type].format;
	const char *text = scalar_text(field, "a number", &room);
	struct fw_error *error = field.document->error;

	if (text == NULL)
		return -1;
	*number = 0;
	if (key->zero != NULL && strcasecmp(text, key->zero) == 0)
		return 0;
	if (units[key->type].parse(text, number, error) < 0)
		return fw_blame(field);
	if (*number >= key->least && *number <= key->most)
		return 0;
	fw_fail(error, "%s is out of range: give %s to %s", format(*number).text,
		format(key->least).text, format(key->most).text);
	if (key->zero != NULL)
		fw_error_append(error, ", or \"%s\"", key->zero);
	return fw_blame(field);
}

int
fw_read_number(struct fw_field field, const struct fw_pod_key *key, uint64_t *number)
{
	if (field.json == NULL)
		return 0;
	if (key->type == FW_VALUE_CHOICE)
		return read_choice(field, key->noun, key->words, number);
	if (key->type == FW_VALUE_FLAG || key->type == FW_VALUE_NEGATED_FLAG ||
	    (key->or_flag && json_is_boolean(field.json)))
		return read_flag(field, key->type == FW_VALUE_NEGATED_FLAG, number);
	return read_quantity(field, key, number);
}

int
fw_read_count(struct fw_field field, uint64_t least, uint64_t most, uint64_t *count)
{
	const struct fw_pod_key key = {.type = FW_VALUE_COUNT, .least = least, .most = most};

	return fw_read_number(field, &key, count);
}

int
fw_read_name(struct fw_field field, char name[FW_MAX_NAME + 1])
{
	struct fw_text room;
	const char *text;

	if (field.json == NULL)
		return 0;
	text = scalar_text(field, "a name", &room);
	if (text == NULL)
		return -1;
	if (fw_name_check(text, field.document->error) < 0)
		return fw_blame(field);
	snprintf(name, FW_MAX_NAME + 1, "%s", text);
	return 0;
}

int
fw_read_names(struct fw_field field, uint32_t limit, struct fw_names *names)
{
	if (fw_expect_items(field, limit) < 0)
		return -1;
	for (size_t i = 0; i < fw_item_count(field); i++) {
		struct fw_field item = fw_item(field, i);
		struct fw_text room;
		const char *list = scalar_text(item, "a name", &room);

		if (list == NULL)
			return -1;
		if (fw_names_expand(names, list, limit, field.document->error) < 0)
			return fw_blame(item);
	}
	return 0;
}
