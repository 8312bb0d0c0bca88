/* SPDX-License-Identifier: Apache-2.0 */
/* Parses a pod file, and puts the place before each error, on the caller's thread. */
#include "config/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* Messages quote the file, which must not be able to drive a terminal. */
static int
fail_at(const struct fw_document *document, unsigned int line, const char *path)
{
	struct fw_error *error = document->error;

	if (*path != '\0')
		fw_fail_within(error, "%s", path);
	if (line > 0)
		fw_fail_within(error, "%s:%u", document->name, line);
	else
		fw_fail_within(error, "%s", document->name);
	for (char *letter = error->text; *letter != '\0'; letter++)
		if ((unsigned char)*letter < ' ' || *letter == '\x7f')
			*letter = '?';
	return -1;
}

static int
fail_in_setting(const struct fw_document *document, const char *setting)
{
	fw_fail_within(document->error, "--set %.200s", setting);
	return fail_at(document, 0, "");
}

static int
explain_syntax(const struct fw_document *document, const json_error_t *fault)
{
	char path[FW_MAX_PATH] = "";

	if (document->text[strspn(document->text, " \n")] == '\0') {
		fw_fail(document->error, "the file is empty");
		return fail_at(document, 0, "");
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
	return fail_at(document, FW_MAX(fault->line, 0), path);
}

int
fw_document_open(struct fw_document *document, const char *text, size_t length)
{
	const struct fw_config_options *options = document->options;
	json_error_t fault;
	unsigned int line;

	document->text = fw_syntax_clean(text, length, &line, document->error);
	if (document->text == NULL)
		return fail_at(document, line, "");
	document->root =
		json_loads(document->text, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
	if (document->root == NULL)
		return explain_syntax(document, &fault);
	if (!json_is_object(document->root)) {
		fw_fail(document->error, "a pod file is one JSON object, in { and }");
		return fail_at(document, 0, "");
	}
	/* The path is filled in later: it need not be UTF-8, and is not relative to the pod. */
	if (options->trace != NULL)
		json_object_set_new(document->root, "workloads",
				    json_pack("[{ssss}]", "type", "trace", "file", "-"));
	for (size_t i = 0; i < options->setting_count; i++)
		if (fw_setting_apply(document->root, options->settings[i], document->error) < 0)
			return fail_in_setting(document, options->settings[i]);
	return 0;
}

void
fw_document_close(struct fw_document *document)
{
	json_decref(document->root);
	free(document->text);
}

int
fw_document_blame(const struct fw_document *document, const char *path)
{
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
		return fail_in_setting(document, setting);
	}
	return fail_at(document, line, path);
}

/* Such a name says nothing about where the file is kept. */
static bool
is_descriptor(const char *name)
{
	static const char *const starts[] = {"/dev/stdin", "/dev/fd/", "/proc/self/fd/"};

	for (size_t i = 0; i < FW_COUNT(starts); i++)
		if (strncmp(name, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

char *
fw_path_beside(const char *name, const char *path)
{
	const char *slash = strrchr(name, '/');

	if (*path == '/' || slash == NULL || is_descriptor(name))
		return fw_format("%s", path);
	return fw_format("%.*s/%s", (int)(slash - name), name, path);
}
