/* SPDX-License-Identifier: Apache-2.0 */
/* Applies --set PATH=VALUE to a parsed pod file, on the caller's thread. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/document.h"

static bool
is_index(const char *key)
{
	size_t digits = strspn(key, "0123456789");

	return digits > 0 && (key[digits] == '\0' || key[digits] == '.');
}

static json_t *
parse_json(const char *text, struct fw_error *error)
{
	unsigned int line;
	char *cleaned = fw_syntax_clean(text, strlen(text), &line, error);
	json_error_t fault;
	json_t *value;

	if (cleaned == NULL)
		return NULL;
	value = json_loads(cleaned, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
	if (value == NULL)
		fw_fail(error, "not valid JSON: %s", fault.text);
	free(cleaned);
	return value;
}

static json_t *
parse_value(const char *text, struct fw_error *error)
{
	json_t *value;

	if (*text == '{' || *text == '[' || *text == '"')
		return parse_json(text, error);
	value = json_loads(text, JSON_DECODE_ANY, NULL);
	if (value != NULL && !json_is_real(value))
		return value;
	json_decref(value);
	value = json_string(text);
	if (value == NULL)
		fw_fail(error, "the value is not UTF-8");
	return value;
}

static json_t *
get(json_t *parent, const char *key)
{
	if (json_is_array(parent) && is_index(key))
		return json_array_get(parent, strtoul(key, NULL, 10));
	return json_object_get(parent, key);
}

/* Adds a reference to `value`. */
static int
put(json_t *parent, const char *key, json_t *value, struct fw_error *error)
{
	size_t length = json_array_size(parent), index = strtoul(key, NULL, 10);

	if (*key == '\0')
		return fw_fail(error, "the path has an empty key");
	if (json_is_object(parent))
		return json_object_set(parent, key, value) < 0
			       ? fw_fail(error, "the path is not UTF-8")
			       : 0;
	if (!json_is_array(parent))
		return fw_fail(error, "what comes before \"%.64s\" is a single value, with no keys",
			       key);
	if (!is_index(key) || index > length)
		return fw_fail(error,
			       "\"%.64s\" is no position in a list of %zu; %zu adds to its end",
			       key, length, length);
	if (index == length)
		return json_array_append(parent, value);
	return json_array_set(parent, index, value);
}

static int
put_at_path(json_t *parent, char *path, json_t *value, struct fw_error *error)
{
	for (unsigned int depth = 0; depth < FW_MAX_NESTING; depth++) {
		const char *key = strsep(&path, ".");
		json_t *child;

		if (path == NULL)
			return put(parent, key, value, error);
		child = get(parent, key);
		if (child == NULL || json_is_null(child)) {
			int status;

			child = is_index(path) ? json_array() : json_object();
			status = put(parent, key, child, error);
			json_decref(child);
			if (status < 0)
				return -1;
		}
		parent = child;
	}
	return fw_fail(error, "nested deeper than the limit of %d", FW_MAX_NESTING);
}

int
fw_setting_apply(json_t *root, const char *setting, struct fw_error *error)
{
	const char *equals = strchr(setting, '=');
	json_t *value;
	char *path;
	int status;

	if (equals == NULL)
		return fw_fail(error, "expected PATH=VALUE, as in links.0.mtu=1500");
	value = parse_value(equals + 1, error);
	if (value == NULL)
		return -1;
	path = fw_format("%.*s", (int)(equals - setting), setting);
	status = put_at_path(root, path, value, error);
	free(path);
	json_decref(value);
	return status;
}
