/* SPDX-License-Identifier: Apache-2.0 */
#include "config/field.h"

#include <stdarg.h>
#include <string.h>

#include "base/units.h"

static const struct {
	int (*parse)(const char *text, uint64_t *value, struct fw_error *error);
	struct fw_text (*format)(uint64_t value);
} units[] = {
	[FW_UNIT_COUNT] = {fw_parse_count, fw_count_text},
	[FW_UNIT_SIZE] = {fw_parse_size, fw_size_text},
	[FW_UNIT_TIME] = {fw_parse_time, fw_time_text},
	[FW_UNIT_RATE] = {fw_parse_rate, fw_rate_text},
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
fw_require(struct fw_field object, const char *key)
{
	if (fw_member(object, key).json == NULL)
		return fw_refuse(object, "\"%s\" is missing", key);
	return 0;
}

uint32_t
fw_word_index(const char *const *words, const char *word)
{
	for (uint32_t i = 0; words[i] != NULL; i++)
		if (strcmp(words[i], word) == 0)
			return i;
	return FW_NONE;
}

static int
refuse_word(struct fw_field field, const char *noun, const char *const *words, const char *word)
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
fw_expect_object(struct fw_field field, const char *const *keys)
{
	const char *key;
	json_t *value;

	if (field.json != NULL && !json_is_object(field.json))
		return refuse_type(field, "an object in { }");
	json_object_foreach(field.json, key, value)
		if (keys != NULL && fw_word_index(keys, key) == FW_NONE)
			return refuse_word(fw_member(field, key), "key", keys, key);
	return 0;
}

int
fw_expect_list(struct fw_field field, size_t limit)
{
	if (field.json != NULL && !json_is_array(field.json))
		return refuse_type(field, "a list in [ ]");
	if (json_array_size(field.json) > limit)
		return fw_refuse(field, "%zu entries are past the limit of %zu",
				 json_array_size(field.json), limit);
	return 0;
}

int
fw_expect_items(struct fw_field field, size_t limit)
{
	if (!json_is_array(field.json))
		return 0;
	if (json_array_size(field.json) == 0)
		return fw_refuse(field, "the list is empty");
	return fw_expect_list(field, limit);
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
fw_read_number(struct fw_field field, struct fw_bounds bounds, uint64_t *number)
{
	struct fw_text room;
	const char *text;
	uint64_t value;

	if (field.json == NULL)
		return 0;
	text = scalar_text(field, "a number", &room);
	if (text == NULL)
		return -1;
	if (bounds.or_unlimited && strcasecmp(text, FW_UNLIMITED_WORD) == 0) {
		*number = FW_UNLIMITED;
		return 0;
	}
	if (units[bounds.unit].parse(text, &value, field.document->error) < 0)
		return fw_blame(field);
	if (value < bounds.least || value > bounds.most)
		return fw_refuse(field, "%s is out of range: give %s to %s%s",
				 units[bounds.unit].format(value).text,
				 units[bounds.unit].format(bounds.least).text,
				 units[bounds.unit].format(bounds.most).text,
				 bounds.or_unlimited ? ", or \"" FW_UNLIMITED_WORD "\"" : "");
	*number = value;
	return 0;
}

int
fw_read_small(struct fw_field field, struct fw_bounds bounds, uint32_t *number)
{
	uint64_t value = *number;
	int status = fw_read_number(field, bounds, &value);

	*number = value;
	return status;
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
fw_read_flag(struct fw_field field, bool *flag)
{
	static const char *const words[] = {"false", "true", NULL};
	uint32_t index = json_is_boolean(field.json) ? json_is_true(field.json) : *flag;

	if (json_is_string(field.json)) {
		if (fw_read_choice(field, "value", words, &index) < 0)
			return -1;
	} else if (field.json != NULL && !json_is_boolean(field.json)) {
		return refuse_type(field, "true or false");
	}
	*flag = index;
	return 0;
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

int
fw_read_choice(struct fw_field field, const char *noun, const char *const *words, uint32_t *index)
{
	const char *word = NULL;

	if (fw_read_text(field, &word) < 0)
		return -1;
	if (word == NULL)
		return 0;
	for (uint32_t i = 0; words[i] != NULL; i++) {
		if (strcasecmp(words[i], word) == 0) {
			*index = i;
			return 0;
		}
	}
	return refuse_word(field, noun, words, word);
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
