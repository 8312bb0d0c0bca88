/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Parses a pod file and applies --set PATH=VALUE to it, and so can say where each value came from,
 * on the caller's thread.
 */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/field.h"

/* Messages quote the file, which must not be able to drive a terminal. */
static _Noreturn void
fail_at(struct fw_document *document, unsigned int line, const char *path)
{
	struct fw_error *error = document->error;

	if (*path != '\0')
		fw_fail_within(error, "%s", path);
	if (line > 0)
		fw_fail_within(error, "%s:%u", document->pod->path, line);
	else
		fw_fail_within(error, "%s", document->pod->path);
	for (char *letter = error->text; *letter != '\0'; letter++)
		if ((unsigned char)*letter < ' ' || *letter == '\x7f')
			*letter = '?';
	longjmp(document->on_refusal, 1);
}

static _Noreturn void
fail_in_setting(struct fw_document *document, const char *setting)
{
	fw_fail_within(document->error, "--set %.200s", setting);
	fail_at(document, 0, "");
}

static _Noreturn void
explain_syntax(struct fw_document *document, const json_error_t *fault)
{
	char path[FW_MAX_PATH] = "";

	if (document->text[strspn(document->text, " \n")] == '\0') {
		fw_fail(document->error, "the file is empty");
		fail_at(document, 0, "");
	}
	if (json_error_code(fault) == json_error_duplicate_key) {
		fw_syntax_path_at(document->text, fault->position, path);
		fw_fail(document->error, "this key is repeated");
	} else if (json_error_code(fault) == json_error_invalid_utf8) {
		fw_fail(document->error, "%s; save the file as UTF-8", fault->text);
	} else if (json_error_code(fault) == json_error_null_character) {
		fw_fail(document->error, "text cannot hold the character \\u0000");
	} else {
		fw_fail(document->error, "not valid JSON: %s", fault->text);
	}
	fail_at(document, FW_MAX(fault->line, 0), path);
}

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

static int
apply_setting(json_t *root, const char *setting, struct fw_error *error)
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

struct fw_field
fw_document_parse(struct fw_document *document, const char *text, size_t length)
{
	const struct fw_config_options *options = document->options;
	json_error_t fault;
	unsigned int line;

	document->text = fw_syntax_clean(text, length, &line, document->error);
	if (document->text == NULL)
		fail_at(document, line, "");
	document->root =
		json_loads(document->text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
	if (document->root == NULL)
		explain_syntax(document, &fault);
	if (!json_is_object(document->root)) {
		fw_fail(document->error, "a pod file is one JSON object, in { and }");
		fail_at(document, 0, "");
	}
	/* The path is filled in later: it need not be UTF-8, and is not relative to the pod. */
	if (options->trace != NULL)
		json_object_set_new(document->root, "workloads",
				    json_pack("[{ssss}]", "type", "trace", "file", "-"));
	for (size_t i = 0; i < options->setting_count; i++)
		if (apply_setting(document->root, options->settings[i], document->error) < 0)
			fail_in_setting(document, options->settings[i]);
	return (struct fw_field){.document = document, .json = document->root};
}

void
fw_blame(struct fw_field field)
{
	struct fw_document *document = field.document;
	const char *path = field.path;
	bool in_file;
	unsigned int line = fw_syntax_line_of(document->text, path, &in_file);

	for (size_t i = document->options->setting_count; i-- > 0;) {
		const char *setting = document->options->settings[i];
		size_t length = strcspn(setting, "=");

		/* The setting gave this value, or made it on the way to its own. */
		if (!fw_path_within(path, setting, length) &&
		    (in_file || !fw_path_within(setting, path, strlen(path))))
			continue;
		if (length != strlen(path))
			fw_fail_within(document->error, "%s", path);
		fail_in_setting(document, setting);
	}
	fail_at(document, line, path);
}
