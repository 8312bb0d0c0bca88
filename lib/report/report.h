/* SPDX-License-Identifier: Apache-2.0 */
/* A run's results, for programs and for people. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "runtime/results.h"

json_t *fw_report_json(const struct fw_results *results);

/* Without its time. */
json_t *fw_event_json(const struct fw_pod *pod, const struct fw_event *event);

/* A short table. Of many links it shows the worst. */
void fw_report_print(const struct fw_results *results, FILE *out);

/* Figures that both forms show. */
fw_time fw_workload_duration(const struct fw_tally *tally);
double fw_gbps(uint64_t bytes, fw_time duration);
const char *fw_limit_name(const struct fw_end_result *end);
const char *fw_event_name(enum fw_event_kind kind);
double fw_event_microseconds(const struct fw_results *results, const struct fw_event *event);

/* For people: three digits, and the unit that suits them. */
struct fw_figure {
	char text[24];
};

struct fw_figure fw_time_figure(fw_time time);
struct fw_figure fw_size_figure(uint64_t bytes);

/* One line: "ok", or "FAILED" and the counts that say why. */
void fw_print_verdict(const struct fw_workload_result *result, FILE *out);
