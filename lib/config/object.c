/* SPDX-License-Identifier: Apache-2.0 */
/* Reads one object of a pod file by the table of keys, on the caller's thread. */
#include <limits.h>

#include "config/loader.h"

#define MOST_KEYS 64 /* of a family */

static _Noreturn void
refuse_unknown_key(struct fw_field field, uint64_t kind, const char *name)
{
	const char *valid[MOST_KEYS + 1] = {NULL};
	size_t count = 0;

	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kind, key)) != NULL;)
		if (count < MOST_KEYS && fw_find_key(kind, key->name) == key)
			valid[count++] = key->name;
	fw_refuse_word(fw_member(field, name), "key", valid, name);
}

/* The selector's word for the first of `kinds`. */
static const char *
word_of(uint64_t family, uint64_t kinds)
{
	return fw_selector_key(family)->words[__builtin_ctzll(kinds) - __builtin_ctzll(family)];
}

static void
check_keys(struct fw_field field, uint64_t family, uint64_t kind)
{
	const char *name;
	json_t *value;

	json_object_foreach(field.json, name, value) {
		const struct fw_pod_key *key = fw_find_key(family, name);

		if (fw_find_key(kind, name) != NULL)
			continue;
		if (key == NULL || family == FW_IN_STAGES)
			refuse_unknown_key(field, kind, name);
		if (family == FW_IN_WORKLOADS)
			fw_refuse(fw_member(field, name), "this key is for type %s, not %s",
				  word_of(family, key->objects), word_of(family, kind));
		if (!key->subject && !json_is_null(value))
			fw_refuse(fw_member(field, name), "this key is for \"%s\", not \"%s\"",
				  word_of(family, key->objects), word_of(family, kind));
	}
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kind, key)) != NULL;)
		if (key->required && (key->objects & kind) == kind && !fw_has(field, key->name))
			fw_refuse(field, "\"%s\" is missing", key->name);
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
fw_path_beside(struct fw_pod *pod, const char *path)
{
	const char *slash = strrchr(pod->path, '/');

	if (*path == '/' || slash == NULL || is_descriptor(pod->path))
		return fw_pod_keep(pod, fw_format("%s", path));
	return fw_pod_keep(pod, fw_format("%.*s/%s", (int)(slash - pod->path), pod->path, path));
}

static char *
read_path(struct fw_field field, bool may_be_stream)
{
	const char *text = fw_read_text(field);

	if (strlen(text) >= PATH_MAX)
		fw_refuse(field, "the path is too long");
	if (may_be_stream && strcmp(text, "-") == 0)
		return fw_pod_keep(field.document->pod, fw_format("-"));
	return fw_path_beside(field.document->pod, text);
}

static void /* NOLINTNEXTLINE(misc-no-recursion): no object holds one of its own kind */
read_key(struct fw_field field, const struct fw_pod_key *key, void *object)
{
	void *place = (char *)object + key->offset;

	if (key->has_default)
		fw_store_number(key, object, key->default_value);
	if (key->type == FW_VALUE_LIST)
		fw_expect_list(field, key->least, key->most);
	if (key->type == FW_VALUE_OBJECT && key->size > 0)
		fw_read_object(field, key->inner, place);
	if (key->type >= FW_VALUE_OBJECT || key->size == 0 || field.json == NULL)
		return;
	if (key->type == FW_VALUE_CHANCE)
		*(double *)place = fw_read_chance(field);
	else if (key->type == FW_VALUE_NAME)
		snprintf(place, key->size, "%s", fw_read_name(field));
	else if (key->type == FW_VALUE_PATH || key->type == FW_VALUE_STREAM)
		*(char **)place = read_path(field, key->type == FW_VALUE_STREAM);
	else if (key->type == FW_VALUE_NODES)
		*(struct fw_index_list *)place = fw_read_nodes(field, FW_ANY_NODES);
	else if (key->type == FW_VALUE_ACCELERATORS)
		*(struct fw_index_list *)place = fw_read_nodes(field, FW_ONLY_ACCELERATORS);
	else
		fw_store_number(key, object, fw_read_number(field, key));
}

void /* NOLINTNEXTLINE(misc-no-recursion) */
fw_read_object(struct fw_field field, uint64_t kinds, void *object)
{
	const struct fw_pod_key *selector = fw_selector_key(kinds);
	uint64_t kind = kinds;

	fw_expect_object(field);
	if (selector != NULL && fw_has(field, selector->name))
		kind = FW_KIND_OF(kinds,
				  fw_read_number(fw_member(field, selector->name), selector));
	check_keys(field, kinds, kind);
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kind, key)) != NULL;)
		read_key(fw_member(field, key->name), key, object);
}
