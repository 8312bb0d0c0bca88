/* SPDX-License-Identifier: Apache-2.0 */
/* Prints a pod for people, from its export, on the caller's thread. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

#define LINE_WIDTH 100
#define INDENT 4

struct line {
	FILE *stream;
	int indent;
	int column;
	bool has_items;
};

/* Whether two entries say the same, apart from `key` and from an ID that is `steps` further. */
static bool
alike(json_t *first, json_t *other, const char *key, size_t steps)
{
	const char *name;
	json_t *value;

	json_object_foreach(first, name, value) {
		json_t *counterpart = json_object_get(other, name);

		if (strcmp(name, "id") == 0) {
			if (json_integer_value(counterpart) !=
			    json_integer_value(value) + (json_int_t)steps)
				return false;
		} else if (strcmp(name, key) != 0 && !json_equal(value, counterpart)) {
			return false;
		}
	}
	return json_object_size(first) == json_object_size(other);
}

/* Replaces each run of like entries by its first, with a host list under `key`. */
static void
merge_runs(json_t *pod, const char *section, const char *key)
{
	json_t *list = json_object_get(pod, section), *merged = json_array();

	for (size_t start = 0, end; start < json_array_size(list); start = end) {
		json_t *first = json_array_get(list, start), *id = json_object_get(first, "id");
		struct fw_names names = {0};
		char *folded;

		for (end = start; end < json_array_size(list); end++) {
			json_t *entry = json_array_get(list, end);

			if (!alike(first, entry, key, end - start))
				break;
			fw_names_add(&names, json_string_value(json_object_get(entry, key)));
		}
		folded = fw_names_fold(&names);
		json_object_set_new(first, key, json_string(folded));
		if (id != NULL && names.count > 1)
			json_object_set_new(
				first, "id",
				json_sprintf("%d-%d", (int)json_integer_value(id),
					     (int)(json_integer_value(id) + names.count - 1)));
		json_array_append(merged, first);
		free(folded);
		free(names.items);
	}
	json_object_set_new(pod, section, merged);
}

/* Leaves out what says nothing, and channels that no device needs. */
static void
trim_link(json_t *link)
{
	json_t *impair = json_object_get(link, "impair"), *value;
	const char *key;
	void *next;

	json_object_foreach_safe(impair, next, key, value) if (json_real_value(value) == 0)
		json_object_del(impair, key);
	if (json_object_size(json_object_get(link, "ports")) == 0)
		json_object_del(link, "channel");
}

/* Makes a link's title, FROM to TO. */
static void
join_ends(json_t *link)
{
	json_object_set_new(link, "from",
			    json_sprintf("%s to %s",
					 json_string_value(json_object_get(link, "from")),
					 json_string_value(json_object_get(link, "to"))));
	json_object_del(link, "to");
}

/* A number, a word, or a list of them. To be freed. */
static char *
value_text(json_t *value)
{
	char *text, *out;

	if (json_is_string(value))
		return fw_format("%s", json_string_value(value));
	text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(6));
	if (text == NULL)
		return fw_format("?");
	out = text;
	for (const char *letter = text; *letter != '\0'; letter++)
		if (*letter != '"')
			*out++ = *letter;
	*out = '\0';
	return text;
}

static void
print_item(struct line *line, const char *group, const char *key, json_t *value)
{
	char *text = value_text(value);
	char *item = fw_format("%s%s%s %s", group, *group != '\0' ? "." : "", key, text);

	for (char *letter = item; *letter != '\0'; letter++)
		if ((unsigned char)*letter < ' ')
			*letter = '?';
	if (line->has_items)
		line->column += fprintf(line->stream, ",");
	if (line->has_items && line->column + (int)strlen(item) + 2 > LINE_WIDTH)
		line->column = fprintf(line->stream, "\n%*s", line->indent + INDENT - 1, "") - 1;
	line->column += fprintf(line->stream, " %s", item);
	line->has_items = true;
	free(item);
	free(text);
}

static bool
is_section(json_t *value)
{
	return json_is_array(value) && !json_is_number(json_array_get(value, 0));
}

/* One line: the value of the key `title`, then its other keys. Lists of entries are left out. */
static void
print_entry(FILE *stream, int indent, json_t *entry, const char *title)
{
	const char *name = json_string_value(json_object_get(entry, title));
	struct line line = {.stream = stream, .indent = indent};
	const char *key, *inner_key;
	json_t *value, *inner;

	line.column = fprintf(stream, "%*s", indent - 1, "");
	if (name != NULL)
		line.column += fprintf(stream, " %s:", name);
	json_object_foreach(entry, key, value) {
		json_object_foreach(value, inner_key, inner)
			print_item(&line, key, inner_key, inner);
		if (!json_is_object(value) && !is_section(value) && strcmp(key, title) != 0)
			print_item(&line, "", key, value);
	}
	fputc('\n', stream);
}

static void
print_stage(FILE *stream, json_t *stage)
{
	const char *key;
	json_t *value;

	print_entry(stream, 2 * INDENT, stage, "stage");
	json_object_foreach(stage, key, value)
		for (size_t i = 0; is_section(value) && i < json_array_size(value); i++)
			print_entry(stream, 3 * INDENT, json_array_get(value, i), "name");
}

static void
print_section(FILE *stream, json_t *pod, const char *section, uint32_t count, const char *title)
{
	json_t *entry, *stage;
	size_t i, j;

	fprintf(stream, "%s: %u\n", section, count);
	json_array_foreach(json_object_get(pod, section), i, entry) {
		print_entry(stream, INDENT, entry, title);
		json_array_foreach(json_object_get(entry, "pipeline"), j, stage)
			print_stage(stream, stage);
	}
}

void
fw_config_print(const struct fw_pod *pod, FILE *stream)
{
	json_t *json = fw_config_to_json(pod), *link;
	size_t i;

	json_array_foreach(json_object_get(json, "links"), i, link)
		trim_link(link);
	merge_runs(json, "switches", "name");
	merge_runs(json, "accelerators", "name");
	merge_runs(json, "links", "to");
	merge_runs(json, "links", "from");
	json_array_foreach(json_object_get(json, "links"), i, link)
		join_ends(link);
	print_section(stream, json, "switches", pod->node_count - pod->accelerator_count, "name");
	print_section(stream, json, "accelerators", pod->accelerator_count, "name");
	print_section(stream, json, "links", pod->link_count, "from");
	if (pod->has_vpods)
		print_section(stream, json, "vpods", pod->vpod_count, "name");
	print_section(stream, json, "workloads", pod->scenario->workload_count, "name");
	if (pod->scenario->fault_count > 0)
		print_section(stream, json, "faults", pod->scenario->fault_count, "do");
	fprintf(stream, "routes: at most %u links and %s of delay\n", pod->most_hops,
		fw_time_text(pod->longest_delay).text);
	fprintf(stream, "policy: %s\n", fw_policy_words[pod->policy]);
	fprintf(stream, "lifetime: %s\n", fw_time_text(pod->lifetime).text);
	fprintf(stream, "outage: %s\n", fw_time_text(pod->outage).text);
	json_decref(json);
}
