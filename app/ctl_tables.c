/* SPDX-License-Identifier: Apache-2.0 */
/* The answers of a running flitway, as tables. It runs on the main thread. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "ctl.h"
#include "report/report.h"
#include "report/text.h"

#define MOST_COLUMNS 12
#define LINKS_IN_TOP 16
#define NAMES_IN_A_CELL 8

enum style {
	WORDS,
	WHOLE,
	DECIMAL,
	PERCENT,
	NEXT_HOPS,
	OTHER_COUNTERS, /* those that are not zero, and have no column */
};

struct column {
	const char *title, *key;
	enum style style;
};

#define COLUMNS(...) ((const struct column[]){__VA_ARGS__, {0}})

static const char *
text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

static double
number_of(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static void
print_words(const json_t *value, FILE *out)
{
	const size_t count = json_array_size(value);

	if (json_is_string(value))
		fputs(json_string_value(value), out);
	for (size_t index = 0; index < FW_MIN(count, NAMES_IN_A_CELL); index++)
		fprintf(out, "%s%s", index > 0 ? " " : "",
			json_string_value(json_array_get(value, index)));
	if (count > NAMES_IN_A_CELL)
		fprintf(out, " and %zu more", count - NAMES_IN_A_CELL);
}

static void
print_next_hops(const json_t *hops, FILE *out)
{
	for (size_t index = 0; index < json_array_size(hops); index++) {
		const json_t *hop = json_array_get(hops, index);

		fprintf(out, "%s%s %.0f%%", index > 0 ? ", " : "", text_of(hop, "link"),
			100 * number_of(hop, "share"));
		if (strcmp(text_of(hop, "state"), "up") != 0)
			fprintf(out, " (%s)", text_of(hop, "state"));
	}
}

static void
print_counters(const json_t *object, const struct column *but_for, FILE *out)
{
	const char *key, *separator = "";
	json_t *value;

	json_object_foreach((json_t *)object, key, value) {
		const struct column *column = but_for;

		while (column->title != NULL &&
		       (column->key == NULL || strcmp(column->key, key) != 0))
			column++;
		if (column->title != NULL || json_integer_value(value) == 0)
			continue;
		fprintf(out, "%s%lld %s", separator, json_integer_value(value), key);
		separator = ", ";
	}
}

/* To be freed. */
static char *
cell_of(const json_t *row, const struct column *columns, const struct column *column)
{
	const json_t *value = column->key != NULL ? json_object_get(row, column->key) : NULL;
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (out == NULL)
		return fw_format("%s", "?");
	if (column->style == WORDS)
		print_words(value, out);
	else if (column->style == NEXT_HOPS)
		print_next_hops(value, out);
	else if (column->style == OTHER_COUNTERS)
		print_counters(row, columns, out);
	else if (!json_is_number(value))
		fputc('-', out);
	else if (column->style == PERCENT)
		fprintf(out, "%.1f%%", 100 * json_number_value(value));
	else
		fprintf(out, "%.*f", column->style == DECIMAL ? 2 : 0, json_number_value(value));
	fclose(out);
	return text;
}

static void
print_row(const struct column *columns, const int *widths, char *const *cells, FILE *out)
{
	int owed = 0;

	for (size_t index = 0; columns[index].title != NULL; index++) {
		const char *cell = cells != NULL ? cells[index] : columns[index].title;
		const bool is_number =
			columns[index].style >= WHOLE && columns[index].style <= PERCENT;
		const int padding = widths[index] - (int)strlen(cell);

		if (cell[0] != '\0') {
			fprintf(out, "%*s%s", owed + (is_number ? padding : 0), "", cell);
			owed = 0;
		}
		owed += 2 + (is_number ? 0 : padding);
	}
	fputc('\n', out);
}

static void
print_table(const json_t *rows, size_t most, const struct column *columns, FILE *out)
{
	const size_t count = FW_MIN(json_array_size(rows), most);
	char *(*cells)[MOST_COLUMNS] = fw_calloc(count, sizeof(*cells));
	int widths[MOST_COLUMNS] = {0};

	for (size_t index = 0; columns[index].title != NULL; index++) {
		widths[index] = (int)strlen(columns[index].title);
		for (size_t row = 0; row < count; row++) {
			cells[row][index] =
				cell_of(json_array_get(rows, row), columns, &columns[index]);
			widths[index] = FW_MAX(widths[index], (int)strlen(cells[row][index]));
		}
	}
	print_row(columns, widths, NULL, out);
	for (size_t row = 0; row < count; row++) {
		print_row(columns, widths, cells[row], out);
		for (size_t index = 0; index < MOST_COLUMNS; index++)
			free(cells[row][index]);
	}
	if (count < json_array_size(rows))
		fprintf(out, "(the first %zu of %zu; --json has them all)\n", count,
			json_array_size(rows));
	free((void *)cells);
}

static void
print_totals(const json_t *capture, FILE *out)
{
	fprintf(out, "%s to %s: %.0f frames, %s", text_of(capture, "link"),
		text_of(capture, "file"), number_of(capture, "frames"),
		fw_size_figure(json_integer_value(json_object_get(capture, "bytes"))).text);
	if (number_of(capture, "left_out") > 0)
		fprintf(out, "; %.0f more were left out, since the file was too slow",
			number_of(capture, "left_out"));
	fputc('\n', out);
}

void
print_status(const json_t *answer, FILE *out)
{
	const json_t *captures = json_object_get(answer, "captures");

	fprintf(out, "flitway %s, process %.0f: %s, %.1f s since its start\npod      %s\nnodes    ",
		text_of(answer, "version"), number_of(answer, "pid"), text_of(answer, "state"),
		number_of(answer, "seconds"), text_of(answer, "pod"));
	print_words(json_object_get(answer, "nodes"), out);
	fputs("\nlinks    ", out);
	print_counters(json_object_get(answer, "links"), COLUMNS({0}), out);
	fprintf(out, "\ncontrol  %s\n", text_of(answer, "control"));
	if (text_of(answer, "metrics")[0] != '\0')
		fprintf(out, "metrics  http://%s/metrics\n", text_of(answer, "metrics"));
	if (text_of(answer, "dpdk_telemetry")[0] != '\0')
		fprintf(out, "DPDK     %s\n", text_of(answer, "dpdk_telemetry"));
	fprintf(out, "totals   %.0f events, %.0f reloads, %.0f refused reloads\n",
		number_of(answer, "events"), number_of(answer, "reloads"),
		number_of(answer, "refused_reloads"));
	for (size_t index = 0; index < json_array_size(captures); index++) {
		fputs("capture  ", out);
		print_totals(json_array_get(captures, index), out);
	}
}

void
print_links(const json_t *answer, FILE *out)
{
	print_table(json_object_get(answer, "links"), SIZE_MAX,
		    COLUMNS({"link", "name", WORDS}, {"state", "state", WORDS},
			    {"flits", "payload_flits", WHOLE}, {"CRC errors", "crc_errors", WHOLE},
			    {"gaps", "gaps", WHOLE}, {"replays", "replays", WHOLE},
			    {"stalls", "credit_stalls", WHOLE}, {"restarts", "restarts", WHOLE},
			    {"", "cause", WORDS}),
		    out);
}

void
print_nodes(const json_t *answer, FILE *out)
{
	json_t *nodes = json_deep_copy(json_object_get(answer, "nodes"));

	/* Only accelerators have IDs. */
	for (size_t index = 0; index < json_array_size(nodes); index++) {
		if (strcmp(text_of(json_array_get(nodes, index), "kind"), "switch") == 0)
			json_object_del(json_array_get(nodes, index), "id");
	}
	print_table(nodes, SIZE_MAX,
		    COLUMNS({"node", "name", WORDS}, {"kind", "kind", WORDS}, {"ID", "id", WHOLE},
			    {"state", "state", WORDS}, {"counters", NULL, OTHER_COUNTERS}),
		    out);
	json_decref(nodes);
}

void
print_routes(const json_t *answer, FILE *out)
{
	print_table(json_object_get(answer, "routes"), SIZE_MAX,
		    COLUMNS({"node", "node", WORDS}, {"to", "to", WORDS},
			    {"next hops", "next_hops", NEXT_HOPS}),
		    out);
}

void
print_groups(const json_t *answer, FILE *out)
{
	print_table(json_object_get(answer, "engines"), SIZE_MAX,
		    COLUMNS({"engine", "switch", WORDS}, {"groups", "groups", WHOLE},
			    {"counters", NULL, OTHER_COUNTERS}),
		    out);
	if (json_array_size(json_object_get(answer, "groups")) == 0)
		return;
	fputc('\n', out);
	print_table(json_object_get(answer, "groups"), SIZE_MAX,
		    COLUMNS({"engine", "switch", WORDS}, {"collective", "type", WORDS},
			    {"state", "state", WORDS}, {"joined", "joined", WHOLE},
			    {"of", "children", WHOLE}, {"bytes", "bytes", WHOLE},
			    {"idle us", "idle_us", WHOLE}, {"members", "members", WORDS}),
		    out);
}

void
print_cores(const json_t *answer, FILE *out)
{
	print_table(json_object_get(answer, "cores"), SIZE_MAX,
		    COLUMNS({"worker", "worker", WHOLE}, {"CPUs", "cpus", WORDS},
			    {"busy", "busy", PERCENT}, {"flits/s", "flits_per_second", WHOLE},
			    {"cycles/flit", "cycles_per_flit", WHOLE},
			    {"nodes", "stations", WORDS}),
		    out);
}

void
print_top(const json_t *answer, FILE *out)
{
	print_cores(answer, out);
	fputc('\n', out);
	print_table(json_object_get(answer, "links"), LINKS_IN_TOP,
		    COLUMNS({"link", "name", WORDS}, {"state", "state", WORDS},
			    {"Gb/s ->", "gbps_out", DECIMAL}, {"Gb/s <-", "gbps_back", DECIMAL},
			    {"queued", "queued", WHOLE}, {"stalls/s", "stalls_per_second", WHOLE},
			    {"errors/s", "errors_per_second", WHOLE}),
		    out);
}

static void
print_event(const json_t *event, FILE *out)
{
	static const char *const parts[][2] = {{"link", " "}, {"node", " at "}, {"cause", ": "}};
	const time_t seconds = (time_t)number_of(event, "time");
	char date[32] = "";
	struct tm local;

	if (localtime_r(&seconds, &local) != NULL)
		strftime(date, sizeof(date), "%F %T", &local);
	fprintf(out, "%s.%06d  %s", date, (int)((number_of(event, "time") - (double)seconds) * 1e6),
		text_of(event, "event"));
	for (size_t part = 0; part < FW_COUNT(parts); part++) {
		if (text_of(event, parts[part][0])[0] != '\0')
			fprintf(out, "%s%s", parts[part][1], text_of(event, parts[part][0]));
	}
	fputc('\n', out);
}

void
print_events(const json_t *answer, FILE *out)
{
	const json_t *events = json_object_get(answer, "events");

	if (number_of(answer, "missed") > 0)
		fprintf(out, "(%.0f events are no longer kept)\n", number_of(answer, "missed"));
	for (size_t index = 0; index < json_array_size(events); index++)
		print_event(json_array_get(events, index), out);
}

void
print_deed(const json_t *answer, FILE *out)
{
	const char *action = text_of(answer, "action");

	fprintf(out, "%s: ",
		strcmp(action, "drain") == 0	 ? "drained"
		: strcmp(action, "restore") == 0 ? "restored"
						 : action);
	print_words(json_object_get(answer, "links"), out);
	fputc('\n', out);
}

void
print_capture(const json_t *answer, FILE *out)
{
	const bool is_running = json_is_true(json_object_get(answer, "running"));

	if (is_running) {
		fprintf(out, "capturing %s to %s\n", text_of(answer, "link"),
			text_of(answer, "file"));
	} else {
		fputs("captured ", out);
		print_totals(answer, out);
	}
}

void
print_rekey(const json_t *answer, FILE *out)
{
	fprintf(out, "vpod %s now uses the key in its key file\n", text_of(answer, "vpod"));
}

void
print_reload(const json_t *answer, FILE *out)
{
	const json_t *changes = json_object_get(answer, "changes");

	if (json_array_size(changes) == 0)
		fputs("reloaded; nothing has changed\n", out);
	else
		fprintf(out, "reloaded; the workers paused for %s\n",
			fw_time_figure((fw_time)(number_of(answer, "pause_us") * FW_US)).text);
	for (size_t index = 0; index < json_array_size(changes); index++)
		fprintf(out, "  %s\n", json_string_value(json_array_get(changes, index)));
}
