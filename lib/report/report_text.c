/* SPDX-License-Identifier: Apache-2.0 */
/* Prints a run's results as short tables, on the control thread after the run. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "report/report.h"

#define MOST_LINKS 8
#define MOST_EVENTS 10

/* Three digits, and the unit that suits them. */
static struct fw_figure
scaled(double value, double step, const char *const *units)
{
	struct fw_figure figure;
	int decimals = 0;

	for (; value >= 999.5 && units[1] != NULL; units++) {
		value /= step;
		decimals = value < 9.995 ? 2 : value < 99.95;
	}
	snprintf(figure.text, sizeof(figure.text), "%.*f %s", decimals, value, *units);
	return figure;
}

struct fw_figure
fw_time_figure(fw_time time)
{
	return scaled((double)time, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct fw_figure
fw_size_figure(uint64_t bytes)
{
	return scaled((double)bytes, 1024,
		      (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

static void
print_fault(FILE *out, const char **separator, uint64_t count, const char *what)
{
	if (count == 0)
		return;
	fprintf(out, "%s%" PRIu64 " %s", *separator, count, what);
	*separator = ", ";
}

void
fw_print_result(const struct fw_workload_result *result, FILE *out)
{
	const struct fw_task_stats *stats = &result->stats;
	const char *separator = ": ";

	fputs(result->ok ? "ok" : "FAILED", out);
	for (unsigned int status = 0; status < FW_STATUSES; status++)
		print_fault(out, &separator, stats->by_status[status], fw_status_name(status));
	print_fault(out, &separator, stats->corrupt, "corrupt");
	print_fault(out, &separator, stats->duplicated, "duplicated");
	print_fault(out, &separator, stats->reordered, "reordered");
	fputs(result->finished || result->error != NULL ? "\n" : " (stopped)\n", out);
}

static void
print_workloads(const struct fw_results *results, FILE *out)
{
	const struct fw_pod *pod = results->pod;
	int width = (int)strlen("workload");

	for (uint32_t index = 0; index < pod->scenario->workload_count; index++)
		width = FW_MAX(width, (int)strlen(pod->scenario->workloads[index].name));
	fprintf(out, "%-*s %9s %8s %8s %10s %10s %8s %8s  result\n", width, "workload", "payload",
		"time", "Gb/s", "completed", "verified", "p50", "p99");
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = &results->workloads[index].stats;
		const fw_time duration = fw_workload_duration(stats);

		fprintf(out, "%-*s %9s %8s %8.2f %10" PRIu64 " %10" PRIu64 " %8s %8s  ", width,
			pod->scenario->workloads[index].name, fw_size_figure(stats->bytes).text,
			fw_time_figure(duration).text, fw_gbps(stats->bytes, duration),
			stats->completed, stats->verified,
			fw_time_figure(fw_histogram_quantile(&stats->latency, 0.5)).text,
			fw_time_figure(fw_histogram_quantile(&stats->latency, 0.99)).text);
		fw_print_result(&results->workloads[index], out);
	}
	fputc('\n', out);
}

static int
compare_counts(uint64_t a, uint64_t b)
{
	return (a < b) - (a > b);
}

/* Down before up, then by errors, then by stalls, then by load; else in the file's order. */
static int
worse_first(const void *first, const void *second)
{
	const struct fw_link_snapshot *a = *(const struct fw_link_snapshot *const *)first;
	const struct fw_link_snapshot *b = *(const struct fw_link_snapshot *const *)second;
	const int keys[] = {
		a->up - b->up,
		compare_counts(a->counters.restarts, b->counters.restarts),
		compare_counts(a->counters.crc_errors + a->counters.replays,
			       b->counters.crc_errors + b->counters.replays),
		compare_counts(a->counters.credit_stalls, b->counters.credit_stalls),
		compare_counts(a->counters.payload_flits, b->counters.payload_flits),
	};

	for (size_t key = 0; key < FW_COUNT(keys); key++) {
		if (keys[key] != 0)
			return keys[key];
	}
	return (a > b) - (a < b);
}

static void
print_link(const struct fw_results *results, const struct fw_link_snapshot *link, int width,
	   FILE *out)
{
	const struct fw_direction_snapshot *ends = link->ends;

	fprintf(out, "%-*s %5s %8.2f %8.2f %10" PRIu64 " %8" PRIu64 " %8" PRIu64 "  %s, %s\n",
		width, results->pod->links[link - results->links].name, link->up ? "up" : "DOWN",
		fw_gbps(ends[0].flits * FW_FLIT, results->duration),
		fw_gbps(ends[1].flits * FW_FLIT, results->duration), link->counters.crc_errors,
		link->counters.replays, link->counters.credit_stalls, fw_usual_limit_name(&ends[0]),
		fw_usual_limit_name(&ends[1]));
}

static void
print_links(const struct fw_results *results, FILE *out)
{
	const struct fw_pod *pod = results->pod;
	const struct fw_link_snapshot **links = fw_calloc(pod->link_count, sizeof(*links));
	int width = (int)strlen("link");
	uint32_t count = 0;

	for (uint32_t index = 0; index < pod->link_count; index++) {
		if (results->links[index].local) {
			links[count++] = &results->links[index];
			width = FW_MAX(width, (int)strlen(pod->links[index].name));
		}
	}
	if (count > MOST_LINKS)
		qsort(links, count, sizeof(*links), worse_first);
	fprintf(out, "%-*s %5s %8s %8s %10s %8s %8s  limited by\n", width, "link", "state",
		"Gb/s ->", "Gb/s <-", "CRC errors", "replays", "stalls");
	for (uint32_t index = 0; index < FW_MIN(count, MOST_LINKS); index++)
		print_link(results, links[index], width, out);
	if (count > MOST_LINKS)
		fprintf(out,
			"(%u of %u links, those with the most errors, stalls or traffic; --json has them all)\n",
			MOST_LINKS, count);
	fputc('\n', out);
	free(links);
}

static void
print_events(const struct fw_results *results, FILE *out)
{
	const uint64_t total = results->event_count + results->events_dropped;

	for (uint32_t index = 0; index < FW_MIN(results->event_count, MOST_EVENTS); index++) {
		const struct fw_event *event = &results->events[index];

		fprintf(out, "%12.1f us  %s%s%s%s%s%s%s\n", fw_event_microseconds(results, event),
			fw_event_name(event->kind), event->link == FW_NONE ? "" : " ",
			event->link == FW_NONE ? "" : results->pod->links[event->link].name,
			event->node == FW_NONE ? "" : " at ",
			event->node == FW_NONE ? "" : results->pod->nodes[event->node].name,
			event->cause[0] == '\0' ? "" : ": ", event->cause);
	}
	if (total > MOST_EVENTS)
		fprintf(out, "(the first %u of %" PRIu64 " events; --json has more)\n", MOST_EVENTS,
			total);
	fputc('\n', out);
}

void
fw_report_print(const struct fw_results *results, FILE *out)
{
	if (results->pod->scenario->workload_count > 0)
		print_workloads(results, out);
	print_links(results, out);
	if (results->event_count > 0)
		print_events(results, out);
	fprintf(out, "%s after %s\n", results->ok ? "ok" : "FAILED",
		fw_time_figure(results->duration).text);
}
