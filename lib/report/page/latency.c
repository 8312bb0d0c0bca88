/* SPDX-License-Identifier: Apache-2.0 */
/* Draws each workload's latencies as a cumulative curve, on the control thread after the run. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "report/page/page.h"

#define LEFT 40.0
#define RIGHT FW_PLOT_RIGHT
#define TOP 10.0
#define BOTTOM 150.0
#define HEIGHT 174.0
#define MARGIN 0.25 /* powers of ten, beside the curves */
#define POINTS 200
#define MOST_CURVES 8 /* classes c0 and up in page.css */

/* The powers of ten, in nanoseconds, at its ends. */
struct axis {
	double low, high;
};

static double
power_of(fw_time time)
{
	return log10((double)FW_MAX(time, 1));
}

static double
x_of(const struct axis *axis, fw_time time)
{
	return LEFT + (RIGHT - LEFT) * (power_of(time) - axis->low) / (axis->high - axis->low);
}

static int
slower_first(const void *first, const void *second)
{
	const struct fw_workload_result *a = *(const struct fw_workload_result *const *)first;
	const struct fw_workload_result *b = *(const struct fw_workload_result *const *)second;

	if (a->stats.latency.max != b->stats.latency.max)
		return a->stats.latency.max > b->stats.latency.max ? -1 : 1;
	return (a > b) - (a < b);
}

static void
draw_grid(FILE *out, const struct axis *axis)
{
	static const unsigned int multiples[] = {1, 2, 5, 3, 4, 7}; /* the more room, the more */
	const double decades = axis->high - axis->low;
	const size_t in_decade = decades > 5 ? 1 : decades > 1.5 ? 3 : FW_COUNT(multiples);

	for (int percent = 0; percent <= 100; percent += 25) {
		const double y = BOTTOM - (BOTTOM - TOP) * percent / 100;

		fprintf(out, "<path class='grid' d='M%.0f %.1fH%.0f'/>", LEFT, y, RIGHT);
		fprintf(out, "<text class='name end' x='%.0f' y='%.1f'>%d%%</text>\n", LEFT - 8, y,
			percent);
	}
	for (fw_time decade = 1; power_of(decade) <= axis->high; decade *= 10) {
		for (size_t index = 0; index < in_decade; index++) {
			const fw_time time = decade * multiples[index];
			const double x = x_of(axis, time);

			if (x < LEFT - 1 || x > RIGHT + 1)
				continue;
			fprintf(out, "<path class='grid' d='M%.1f %.0fV%.0f'/>", x, TOP,
				BOTTOM + 5);
			fprintf(out, "<text class='name middle' x='%.1f' y='%.0f'>%s</text>\n", x,
				BOTTOM + 14, fw_time_text(time).text);
		}
	}
}

static void
draw_curve(FILE *out, const struct axis *axis, const struct fw_histogram *latency, const char *name,
	   uint32_t colour)
{
	fprintf(out, "<g class='curve c%u'><title>%s: at most %s</title><path d='M%.1f %.0f",
		colour, name, fw_time_figure(latency->max).text,
		x_of(axis, fw_histogram_quantile(latency, 0)), BOTTOM);
	for (int point = 1; point <= POINTS; point++) {
		const double fraction = (double)point / POINTS;
		/* Of the middle of the step, so that a lone outlier stays in the tail. */
		const fw_time time = fw_histogram_quantile(latency, fraction - 0.5 / POINTS);

		fprintf(out, "H%.1fV%.1f", x_of(axis, time), BOTTOM - (BOTTOM - TOP) * fraction);
	}
	fprintf(out, "H%.1f'/><circle cx='%.1f' cy='%.0f' r='3.5'/></g>\n",
		x_of(axis, latency->max), x_of(axis, latency->max), TOP);
}

static void
draw_curves(FILE *out, const struct fw_results *results, const struct fw_workload_result **shown,
	    uint32_t count)
{
	const struct fw_pod_workload *workloads = results->pod->scenario->workloads;
	struct axis axis = {INFINITY, 0};

	for (uint32_t index = 0; index < count; index++) {
		const struct fw_histogram *latency = &shown[index]->stats.latency;

		axis.low = fmin(axis.low, power_of(fw_histogram_quantile(latency, 0)) - MARGIN);
		axis.high = fmax(axis.high, power_of(latency->max) + MARGIN);
		fprintf(out, "<span class='key'><i class='c%u'></i>%s</span> ", index,
			workloads[shown[index] - results->workloads].name);
	}
	fputs("</p>\n", out);
	fw_draw_begin(out, "latency", "Distributions of latency", HEIGHT);
	draw_grid(out, &axis);
	for (uint32_t index = 0; index < count; index++)
		draw_curve(out, &axis, &shown[index]->stats.latency,
			   workloads[shown[index] - results->workloads].name, index);
	fputs("</svg>\n", out);
}

void
fw_draw_latency(FILE *out, const struct fw_results *results)
{
	const struct fw_workload_result **timed =
		fw_calloc(results->pod->scenario->workload_count, sizeof(*timed));
	uint32_t count = 0;

	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++) {
		if (results->workloads[index].stats.latency.count > 0)
			timed[count++] = &results->workloads[index];
	}
	fputs("<p class='caption'>", out);
	if (count > MOST_CURVES) {
		qsort(timed, count, sizeof(*timed), slower_first);
		fprintf(out, "The slowest %u of %u workloads. ", MOST_CURVES, count);
	}
	if (count > 0) {
		fputs("The share that was done within each time; a dot is the slowest. ", out);
		draw_curves(out, results, timed, FW_MIN(count, MOST_CURVES));
	} else {
		fputs("Nothing that this process sent was timed.</p>\n", out);
	}
	free(timed);
}
