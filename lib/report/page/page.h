/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run as one HTML page: static SVG and a style sheet, with no script and no other file. For the
 * control thread, after the run. Names in a pod are letters, digits and hyphens, and are written as
 * they are. Any other text goes through fw_draw_text().
 */
#pragma once

#include "report/history.h"
#include "report/report.h"

/* After fw_history_end(). The caller checks `out` for errors. */
void fw_page_write(const struct fw_results *results, const struct fw_history *history, FILE *out);

/* The rest is what the parts of the page share. */

/* In CSS pixels, at full size. */
#define FW_DRAWING_WIDTH 1120.0
#define FW_PLOT_RIGHT (FW_DRAWING_WIDTH - 20)
#define FW_LETTER_WIDTH 6.8 /* a generous mean, of labels */

/* Classes l0 and up in page.css. */
#define FW_LOAD_LEVELS 10

struct fw_label {
	char text[2 * FW_MAX_NAME + 16];
};

void fw_draw_text(FILE *out, const char *text);

/* Opens an SVG picture of the page's width. */
void fw_draw_begin(FILE *out, const char *id, const char *description, double height);

/* The key to the load's colours, as HTML. */
void fw_draw_load_key(FILE *out, const struct fw_pod *pod, const char *unlimited);

/* `text`, with its middle left out if it is longer than `most`. */
struct fw_label fw_label_within(const char *text, size_t most);

/* `unlimited_gbps` counts as full for a link without a rate. */
unsigned int fw_load_level(const struct fw_pod_link *link, double gbps, double unlimited_gbps);

/* The least of 1, 2, 5, 10, 20 and so on, or of 0.5, 0.2 and so on, that is `least` or more. */
double fw_round_step(double least);

/* Each writes the inside of its section. */
void fw_draw_topology(FILE *out, const struct fw_results *results);
void fw_draw_timeline(FILE *out, const struct fw_results *results,
		      const struct fw_history *history);
void fw_draw_latency(FILE *out, const struct fw_results *results);
