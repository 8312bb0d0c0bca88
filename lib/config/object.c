/* SPDX-License-Identifier: Apache-2.0 */
/* Reads one object of a pod file by the table of keys, on the caller's thread. */
#include <limits.h>

#include "base/alloc.h"
#include "config/loader.h"

#define MOST_KEYS 64 /* of a family */

static int
refuse_unknown_key(struct fw_field field, uint64_t kind, const char *name)
{
	const char *valid[MOST_KEYS + 1] = {NULL};
	size_t count = 0;

	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kind, key)) != NULL;)
		if (count < MOST_KEYS && fw_find_key(kind, key->name) == key)
			valid[count++] = key->name;
	return fw_refuse_word(fw_member(field, name), "key", valid, name);
}

/* The selector's word for the first of `kinds`. */
static const char *
word_of(uint64_t family, uint64_t kinds)
{
	return fw_selector_key(family)->words[__builtin_ctzll(kinds) - __builtin_ctzll(family)];
}

static int
check_keys(struct fw_field field, uint64_t family, uint64_t kind)
{
	const char *name;
	json_t *value;

	json_object_foreach(field.json, name, value) {
		const struct fw_pod_key *key = fw_find_key(family, name);

		if (fw_find_key(kind, name) != NULL)
			continue;
		if (key == NULL || family == FW_IN_STAGES)
			return refuse_unknown_key(field, kind, name);
		if (family == FW_IN_WORKLOADS)
			return fw_refuse(fw_member(field, name), "this key is for type %s, not %s",
					 word_of(family, key->objects), word_of(family, kind));
		if (!key->subject && !json_is_null(value))
			return fw_refuse(fw_member(field, name),
					 "this key is for \"%s\", not \"%s\"",
					 word_of(family, key->objects), word_of(family, kind));
	}
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kind, key)) != NULL;)
		if (key->required && (key->objects & kind) == kind && !fw_has(field, key->name))
			return fw_refuse(field, "\"%s\" is missing", key->name);
	return 0;
}

static int
read_path(struct fw_field field, bool may_be_stream, char **path)
{
	const char *text = "";

	if (fw_read_text(field, &text) < 0)
		return -1;
	if (strlen(text) >= PATH_MAX)
		return fw_refuse(field, "the path is too long");
	*path = may_be_stream && strcmp(text, "-") == 0
			? fw_format("-")
			: fw_path_beside(field.document->name, text);
	return 0;
}

static int /* NOLINTNEXTLINE(misc-no-recursion): no object holds one of its own kind */
read_key(struct fw_field field, const struct fw_pod_key *key, void *object)
{
	void *place = (char *)object + key->offset;
	uint64_t number = 0;

	if (key->has_default)
		fw_store_number(key, object, key->default_value);
	if (key->type == FW_VALUE_LIST)
		return fw_expect_list(field, key->least, key->most);
	if (key->size == 0 || key->type > FW_VALUE_LIST)
		return 0;
	if (key->type == FW_VALUE_OBJECT)
		return fw_read_object(field, key->inner, place);
	if (field.json == NULL)
		return 0;
	switch (key->type) {
	case FW_VALUE_CHANCE:
		return fw_read_chance(field, place);
	case FW_VALUE_NAME:
		return fw_read_name(field, place);
	case FW_VALUE_PATH:
	case FW_VALUE_STREAM:
		return read_path(field, key->type == FW_VALUE_STREAM, place);
	case FW_VALUE_NODES:
		return fw_read_nodes(field, FW_ANY_NODES, place);
	case FW_VALUE_ACCELERATORS:
		return fw_read_nodes(field, FW_ONLY_ACCELERATORS, place);
	default:
		if (fw_read_number(field, key, &number) < 0)
			return -1;
		fw_store_number(key, object, number);
		return 0;
	}
}

int /* NOLINTNEXTLINE(misc-no-recursion) */
fw_read_object(struct fw_field field, uint64_t kinds, void *object)
{
	const struct fw_pod_key *selector = fw_selector_key(kinds);
	uint64_t kind = kinds;

	if (fw_expect_object(field) < 0)
		return -1;
	if (selector != NULL && fw_has(field, selector->name)) {
		if (read_key(fw_member(field, selector->name), selector, object) < 0)
			return -1;
		kind = FW_KIND_OF(kinds, fw_load_number(selector, object));
	}
	if (check_keys(field, kinds, kind) < 0)
		return -1;
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kind, key)) != NULL;)
		if (read_key(fw_member(field, key->name), key, object) < 0)
			return -1;
	return 0;
}
