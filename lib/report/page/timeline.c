/* SPDX-License-Identifier: Apache-2.0 */
/* Draws charts over one axis of time, with the faults marked on them, on the caller's thread. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "report/page/page.h"

#define LEFT 180.0
#define RIGHT FW_PLOT_RIGHT
#define CHART_GAP 18.0
#define TICK_SPACING 16.0 /* or more */
#define STRIPS_HEADING 34.0
#define AXIS_HEIGHT 22.0
#define STRIP_HEIGHT 14.0
#define MOST_STRIPS 12
#define MARK_ROWS 2
#define MARK_ROW_HEIGHT 14.0
#define MARK_SPACING 4.0 /* closer events share a mark */

struct timeline {
	FILE *out;
	const struct fw_results *results;
	const struct fw_history *history;
	double top; /* of what is drawn next */
};

typedef double series(const struct fw_history *history, uint32_t bin);

struct chart {
	const char *id, *title, *unit;
	const char *meaning; /* of `area` */
	series *area;
	series *line; /* a mean, drawn where a bin has several intervals; or NULL */
	double height;
	bool whole; /* its values are counts */
};

static double
peak_throughput(const struct fw_history *history, uint32_t bin)
{
	return fw_history_gbps(history, (double)history->bins[bin].entered_peak);
}

static double
mean_throughput(const struct fw_history *history, uint32_t bin)
{
	const uint64_t left = history->intervals - ((uint64_t)bin << history->shift);
	const uint64_t intervals = FW_MIN(left, UINT64_C(1) << history->shift);

	return fw_history_gbps(history, (double)history->bins[bin].entered / (double)intervals);
}

static double
deepest_queue(const struct fw_history *history, uint32_t bin)
{
	return history->bins[bin].queue_peak;
}

static double
credit_stalls(const struct fw_history *history, uint32_t bin)
{
	return (double)history->bins[bin].credit_stalls;
}

static const struct chart charts[] = {
	{"throughput", "Throughput", " Gb/s", "into the fabric", peak_throughput, mean_throughput,
	 100, false},
	{"queue", "Queue depth", "", "at the fullest port", deepest_queue, NULL, 70, true},
	{"stalls", "Credit stalls", " in a step", "at all ports", credit_stalls, NULL, 40, true},
};

static double
x_of_time(const struct timeline *timeline, double time)
{
	const struct fw_history *history = timeline->history;
	const double across = time / (double)(history->intervals * history->interval);

	return LEFT + (RIGHT - LEFT) * fmax(0, fmin(across, 1));
}

static double
x_of_bin(const struct timeline *timeline, uint64_t bin)
{
	return x_of_time(timeline,
			 (double)((bin << timeline->history->shift) * timeline->history->interval));
}

static void
trace_steps(const struct timeline *timeline, series *value, double bottom, double scale)
{
	double last = 0;

	fprintf(timeline->out, " d='M%.0f %.1f", LEFT, bottom);
	for (uint32_t bin = 0; bin < fw_history_bin_count(timeline->history); bin++) {
		const double height = round(10 * scale * value(timeline->history, bin)) / 10;

		if (height != last)
			fprintf(timeline->out, "H%.1fV%.1f", x_of_bin(timeline, bin),
				bottom - height);
		last = height;
	}
	fprintf(timeline->out, "H%.0fV%.1f'/>\n", RIGHT, bottom);
}

/* The names are in the margin, where no mark crosses them. */
static void
draw_chart(struct timeline *timeline, const struct chart *chart)
{
	const struct fw_history *history = timeline->history;
	const double top = timeline->top + CHART_GAP, bottom = top + chart->height;
	double peak = 0, step, scale;
	FILE *out = timeline->out;

	for (uint32_t bin = 0; bin < fw_history_bin_count(history); bin++)
		peak = fmax(peak, chart->area(history, bin));
	scale = peak > 0 ? chart->height / peak : 0;
	step = fw_round_step(fmax(peak * TICK_SPACING / chart->height, chart->whole ? 1 : 1e-9));
	fprintf(out, "<g id='%s'><text class='title' y='%.0f'>%s</text>", chart->id, top + 9,
		chart->title);
	fprintf(out, "<text y='%.0f'>%s</text><text y='%.0f'>peak %.*f%s</text>\n", top + 24,
		chart->meaning, top + 39, chart->whole || peak >= 100 ? 0 : 2, peak, chart->unit);
	for (int tick = 0; tick * step <= peak; tick++) {
		const double y = bottom - scale * tick * step;

		fprintf(out, "<path class='grid' d='M%.0f %.1fH%.0f'/>", LEFT, y, RIGHT);
		fprintf(out, "<text class='name end' x='%.0f' y='%.1f'>%.10g</text>\n", LEFT - 8, y,
			tick * step);
	}
	fputs("<path class='area'", out);
	trace_steps(timeline, chart->area, bottom, scale);
	if (chart->line != NULL && history->shift > 0) {
		fputs("<path class='mean'", out);
		trace_steps(timeline, chart->line, bottom, scale);
	}
	fputs("</g>\n", out);
	timeline->top = bottom;
}

/* Those with the deepest queues first, and then the busiest. */
static int
hotter_first(const void *first, const void *second)
{
	const struct fw_port_history *a = *(const struct fw_port_history *const *)first;
	const struct fw_port_history *b = *(const struct fw_port_history *const *)second;

	if (a->queue_peak != b->queue_peak)
		return a->queue_peak > b->queue_peak ? -1 : 1;
	if (a->flits != b->flits)
		return a->flits > b->flits ? -1 : 1;
	return (a > b) - (a < b);
}

/* FW_LOAD_LEVELS where the port sent nothing. */
static unsigned int
level_at(const struct timeline *timeline, uint32_t port, uint32_t bin, double unlimited_gbps)
{
	const struct fw_history *history = timeline->history;
	const uint32_t flits = history->ports[port].peaks[bin];

	return flits == 0 ? FW_LOAD_LEVELS
			  : fw_load_level(&timeline->results->pod->links[port / 2],
					  fw_history_gbps(history, flits), unlimited_gbps);
}

static void
draw_strip(struct timeline *timeline, uint32_t port, double unlimited_gbps)
{
	const struct fw_history *history = timeline->history;
	const struct fw_pod *pod = timeline->results->pod;
	const struct fw_pod_link *link = &pod->links[port / 2];
	const char *from = pod->nodes[link->nodes[port % 2]].name;
	const char *to = pod->nodes[link->nodes[!(port % 2)]].name;
	const uint32_t bins = fw_history_bin_count(history);
	const double middle = timeline->top + STRIP_HEIGHT / 2;
	FILE *out = timeline->out;

	fprintf(out, "<g class='strip'><title>%s on %s: at most %.2f Gb/s, and %u queued</title>",
		from, link->name, fw_history_gbps(history, history->ports[port].peak),
		history->ports[port].queue_peak);
	fprintf(out, "<text class='name end' x='%.0f' y='%.1f'>%s &#8594; %s</text>\n", LEFT - 8,
		middle, fw_label_within(from, 11).text, fw_label_within(to, 11).text);
	fprintf(out, "<path class='idle' d='M%.0f %.1fH%.0f'/>", LEFT, middle, RIGHT);
	/* A path for each colour. The darkest come last, and a lone step is at least a pixel. */
	for (unsigned int level = 0; level < FW_LOAD_LEVELS; level++) {
		fprintf(out, "<path class='l%u' d='", level);
		for (uint32_t bin = 0, end; bin < bins; bin = end + 1) {
			for (end = bin;
			     end < bins && level_at(timeline, port, end, unlimited_gbps) == level;)
				end++;
			if (end > bin)
				fprintf(out, "M%.1f %.0fH%.1f", x_of_bin(timeline, bin), middle,
					fmin(x_of_bin(timeline, end) + 0.6, RIGHT));
		}
		fputs("'/>", out);
	}
	fputs("</g>\n", out);
	timeline->top += STRIP_HEIGHT;
}

static void
draw_strips(struct timeline *timeline)
{
	const struct fw_history *history = timeline->history;
	const struct fw_port_history **ports = fw_calloc(history->port_count, sizeof(*ports));
	uint32_t count = 0, unlimited_peak = 0;

	for (uint32_t port = 0; port < history->port_count; port++) {
		if (history->ports[port].peaks != NULL)
			ports[count++] = &history->ports[port];
		if (timeline->results->pod->links[port / 2].rate == FW_UNLIMITED)
			unlimited_peak = FW_MAX(unlimited_peak, history->ports[port].peak);
	}
	qsort(ports, count, sizeof(*ports), hotter_first);
	timeline->top += STRIPS_HEADING;
	fprintf(timeline->out, "<text y='%.0f'><tspan class='title'>Hottest ports</tspan>",
		timeline->top - 8);
	if (count > MOST_STRIPS)
		fprintf(timeline->out, ": %u of %u", MOST_STRIPS, count);
	fputs(count == 0 ? ": none sent</text>\n" : "</text>\n", timeline->out);
	for (uint32_t index = 0; index < FW_MIN(count, MOST_STRIPS); index++)
		draw_strip(timeline, ports[index] - history->ports,
			   fw_history_gbps(history, unlimited_peak));
	free(ports);
}

static void
draw_axis(struct timeline *timeline)
{
	const fw_time span = timeline->history->intervals * timeline->history->interval;
	const fw_time step = (fw_time)fw_round_step((double)span / 10);

	for (fw_time time = 0; time <= span; time += step) {
		const double x = x_of_time(timeline, (double)time);

		fprintf(timeline->out, "<path class='tick' d='M%.1f %.1fv5'/>", x, timeline->top);
		fprintf(timeline->out, "<text class='name middle' x='%.1f' y='%.1f'>%s</text>\n", x,
			timeline->top + 14, time == 0 ? "0" : fw_time_text(time).text);
	}
	timeline->top += AXIS_HEIGHT;
}

static bool
is_repair(const struct fw_event *event)
{
	return event->kind == FW_EVENT_REPAIRED || event->kind == FW_EVENT_RESTORED ||
	       event->kind == FW_EVENT_HEALED;
}

/* Something that was done to the pod. */
static bool
is_fault(const struct fw_event *event)
{
	return event->kind >= FW_EVENT_CRASH;
}

/* Those, and what it found broken by itself. */
static bool
is_marked(const struct fw_event *event)
{
	return is_fault(event) || event->kind == FW_EVENT_LINK_DOWN ||
	       event->kind == FW_EVENT_QUARANTINED || is_repair(event);
}

static double
x_of_event(const struct timeline *timeline, const struct fw_event *event)
{
	return x_of_time(timeline, FW_US * fw_event_microseconds(timeline->results, event));
}

/* As "down leaf0:spine1", or "down leaf0:spine1 +3" if more faults share its mark. To be freed. */
static char *
label_of(const struct timeline *timeline, const struct fw_event *event)
{
	const struct fw_results *results = timeline->results;
	const char *subject = event->link != FW_NONE   ? results->pod->links[event->link].name
			      : event->node != FW_NONE ? results->pod->nodes[event->node].name
						       : "";
	const double end = x_of_event(timeline, event) + MARK_SPACING;
	uint32_t more = 0;

	for (const struct fw_event *next = event + 1;
	     next < results->events + results->event_count && x_of_event(timeline, next) < end;
	     next++)
		more += is_fault(next) && is_repair(next) == is_repair(event);
	return fw_format("%s %s%s%.0u", fw_event_name(event->kind),
			 fw_label_within(subject, 24).text, more > 0 ? " +" : "", more);
}

/* A label goes in the first row that has room for it, or is left to the mark's title. */
static void
draw_mark(const struct timeline *timeline, const struct fw_event *event, double x,
	  double free_from[MARK_ROWS])
{
	char *label = label_of(timeline, event);
	const double length = FW_LETTER_WIDTH * (double)strlen(label) + MARK_SPACING;
	const bool leftward = x + length > FW_DRAWING_WIDTH;
	unsigned int row = 0;

	while (row < MARK_ROWS && free_from[row] > (leftward ? x - length : x))
		row++;
	fprintf(timeline->out,
		"<g class='mark%s'><title>%s at %.1f us</title><path d='M%.1f %.1fV%.1f'/>",
		is_repair(event) ? " repair" : "", label,
		fw_event_microseconds(timeline->results, event), x, MARK_ROW_HEIGHT * row,
		timeline->top - AXIS_HEIGHT);
	if (row < MARK_ROWS) {
		fprintf(timeline->out, "<text class='name halo%s' x='%.1f' y='%.1f'>%s</text>",
			leftward ? " end" : "", leftward ? x - MARK_SPACING : x + MARK_SPACING,
			MARK_ROW_HEIGHT * (row + 0.5), label);
		free_from[row] = leftward ? x : x + length;
	}
	fputs("</g>\n", timeline->out);
	free(label);
}

static void
draw_marks(const struct timeline *timeline)
{
	const struct fw_results *results = timeline->results;
	double free_from[MARK_ROWS] = {0}, last_x[2] = {0};

	for (uint32_t index = 0; index < results->event_count; index++) {
		const struct fw_event *event = &results->events[index];
		const double x = x_of_event(timeline, event);

		if (is_marked(event) && x >= last_x[is_repair(event)] + MARK_SPACING) {
			draw_mark(timeline, event, x, free_from);
			last_x[is_repair(event)] = x;
		}
	}
}

void
fw_draw_timeline(FILE *out, const struct fw_results *results, const struct fw_history *history)
{
	struct timeline timeline = {.out = out, .results = results, .history = history};
	double height = STRIPS_HEADING + AXIS_HEIGHT;
	uint32_t senders = 0;

	for (uint32_t index = 0; index < results->event_count; index++) {
		if (is_marked(&results->events[index]))
			timeline.top = MARK_ROWS * MARK_ROW_HEIGHT - CHART_GAP + MARK_SPACING;
	}
	for (size_t chart = 0; chart < FW_COUNT(charts); chart++)
		height += CHART_GAP + charts[chart].height;
	for (uint32_t port = 0; port < history->port_count; port++)
		senders += history->ports[port].peaks != NULL;
	height += timeline.top + STRIP_HEIGHT * FW_MIN(senders, MOST_STRIPS);

	fprintf(out, "<p class='caption'>Sampled every %s", fw_time_text(history->interval).text);
	if (history->shift > 0)
		fprintf(out, ", and drawn in steps of %s with their peaks (area) and means (line)",
			fw_time_text(history->interval << history->shift).text);
	fputs(". Ports by load: ", out);
	fw_draw_load_key(out, results->pod, "the highest peak");
	fputs("</p>\n", out);
	fw_draw_begin(out, "timeline", "Throughput, queue depth and stalls over time", height);
	for (size_t chart = 0; chart < FW_COUNT(charts); chart++)
		draw_chart(&timeline, &charts[chart]);
	draw_strips(&timeline);
	draw_axis(&timeline);
	draw_marks(&timeline);
	fputs("</svg>\n", out);
}
