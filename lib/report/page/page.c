/* SPDX-License-Identifier: Apache-2.0 */
/* Writes the HTML report, on the control thread after the run. */
#include <inttypes.h>

#include "report/page/page.h"
#include "report/page_style.h"

#define MOST_EVENTS 100

static void
write_head(FILE *out, const struct fw_pod *pod)
{
	fputs("<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
	      "<meta name='viewport' content='width=device-width'>\n"
	      "<meta http-equiv='Content-Security-Policy'"
	      " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>flitway: ",
	      out);
	fw_draw_text(out, pod->path);
	fputs("</title>\n<style>\n" PAGE_STYLE "</style>\n</head>\n<body>\n", out);
}

static void
write_count(FILE *out, uint32_t count, const char *one, const char *many)
{
	fprintf(out, "<li><b>%u</b> %s</li>", count, count == 1 ? one : many);
}

static void
write_notice(FILE *out, const char *class, const char *text)
{
	if (text == NULL)
		return;
	fprintf(out, "<p class='notice %s'>", class);
	fw_draw_text(out, text);
	fputs("</p>\n", out);
}

static void
write_summary(FILE *out, const struct fw_results *results, const struct fw_history *history)
{
	const struct fw_pod *pod = results->pod;
	struct fw_error losses;

	fputs("<header><h1>", out);
	fw_draw_text(out, pod->path);
	fprintf(out, "</h1>\n<ul><li class='verdict %s'>%s after %s</li>",
		results->ok ? "ok" : "failed", results->ok ? "ok" : "FAILED",
		fw_time_figure(results->duration).text);
	write_count(out, pod->accelerator_count, "accelerator", "accelerators");
	write_count(out, pod->node_count - pod->accelerator_count, "switch", "switches");
	write_count(out, pod->link_count, "link", "links");
	if (pod->plane_count > 1)
		write_count(out, pod->plane_count, "plane", "planes");
	fputs("</ul></header>\n", out);
	write_notice(out, "failed", results->failure);
	write_notice(out, "", results->notes);
	if (fw_sample_losses_check(&history->losses, &losses) < 0)
		write_notice(out, "", losses.text);
}

static bool
has_local_sender(const struct fw_results *results, const struct fw_pod_workload *workload)
{
	for (uint32_t index = 0; index < workload->from.count; index++) {
		if (results->nodes[workload->from.items[index]].local)
			return true;
	}
	return false;
}

static void
write_figures(FILE *out, const struct fw_task_stats *stats)
{
	const fw_time duration = fw_workload_duration(stats);

	fprintf(out, "<td>%s<td>%s<td>%.2f<td>%" PRIu64 "<td>%" PRIu64,
		fw_size_figure(stats->bytes).text, fw_time_figure(duration).text,
		fw_gbps(stats->bytes, duration), stats->completed, stats->verified);
	fprintf(out, "<td>%s<td>%s<td>%s",
		fw_time_figure(fw_histogram_quantile(&stats->latency, 0.5)).text,
		fw_time_figure(fw_histogram_quantile(&stats->latency, 0.99)).text,
		fw_time_figure(stats->latency.max).text);
}

static void
write_workload(FILE *out, const struct fw_results *results, uint32_t index)
{
	const struct fw_pod_workload *workload = &results->pod->scenario->workloads[index];
	const struct fw_workload_result *result = &results->workloads[index];

	fprintf(out, "<tr><th>%s", workload->name);
	if (has_local_sender(results, workload))
		write_figures(out, &result->stats);
	else
		fprintf(out,
			"<td colspan='4' class='aside'>sent from other processes<td>%" PRIu64
			"<td colspan='3'>",
			result->stats.verified);
	fprintf(out, "<td class='words %s'>", result->ok ? "ok" : "failed");
	fw_print_result(result, out);
	if (result->error != NULL) {
		fputs("<br>", out);
		fw_draw_text(out, result->error);
	}
}

static void
write_workloads(FILE *out, const struct fw_results *results)
{
	fputs("<table id='workloads'>\n<thead><tr><th>name<td>payload<td>time<td>Gb/s<td>completed"
	      "<td>verified<td>p50<td>p99<td>max<td class='words'>result</thead>\n",
	      out);
	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++)
		write_workload(out, results, index);
	fputs("</table>\n", out);
}

static void
write_events(FILE *out, const struct fw_results *results)
{
	const uint64_t total = results->event_count + results->events_dropped;
	const struct fw_pod *pod = results->pod;

	if (total > MOST_EVENTS)
		fprintf(out, "<p class='caption'>The first %u of %" PRIu64 ".</p>\n", MOST_EVENTS,
			total);
	fputs("<table id='events'>\n<thead><tr><td>time, us<th>event<th>link<th>node<th>cause"
	      "</thead>\n",
	      out);
	for (uint32_t index = 0; index < FW_MIN(results->event_count, MOST_EVENTS); index++) {
		const struct fw_event *event = &results->events[index];

		fprintf(out, "<tr><td>%.1f<th>%s<th>%s<th>%s<td class='words'>",
			fw_event_microseconds(results, event), fw_event_name(event->kind),
			event->link == FW_NONE ? "" : pod->links[event->link].name,
			event->node == FW_NONE ? "" : pod->nodes[event->node].name);
		fw_draw_text(out, event->cause);
		fputc('\n', out);
	}
	fputs("</table>\n", out);
}

void
fw_page_write(const struct fw_results *results, const struct fw_history *history, FILE *out)
{
	write_head(out, results->pod);
	write_summary(out, results, history);
	fputs("<section><h2>Topology</h2>\n", out);
	fw_draw_topology(out, results);
	fputs("</section>\n<section><h2>Over time</h2>\n", out);
	fw_draw_timeline(out, results, history);
	if (results->pod->scenario->workload_count > 0) {
		fputs("</section>\n<section><h2>Latency</h2>\n", out);
		fw_draw_latency(out, results);
		fputs("</section>\n<section><h2>Workloads</h2>\n", out);
		write_workloads(out, results);
	}
	if (results->event_count > 0) {
		fputs("</section>\n<section><h2>Events</h2>\n", out);
		write_events(out, results);
	}
	fputs("</section>\n<footer>flitway " FLITWAY_VERSION "</footer>\n</body>\n</html>\n", out);
}
