/* SPDX-License-Identifier: Apache-2.0 */
/* A run's results as text, and the names and figures that every form of them shows. For any
 * thread. */
#pragma once

#include <stdio.h>

#include "scenario/results.h"

/* A short table. Of many links it shows the worst. */
void fw_report_print(const struct fw_results *results, FILE *out);

fw_time fw_workload_duration(const struct fw_task_stats *stats);
double fw_gbps(uint64_t bytes, fw_time duration);
const char *fw_limit_name(enum fw_limit limit);
const char *fw_usual_limit_name(const struct fw_direction_snapshot *sent);
const char *fw_service_state_name(enum fw_service_state state);
const char *fw_event_name(enum fw_event_kind kind);
double fw_event_microseconds(const struct fw_results *results, const struct fw_event *event);

/* For people: three digits, and the unit that suits them. */
struct fw_figure {
	char text[24];
};

struct fw_figure fw_time_figure(fw_time time);
struct fw_figure fw_size_figure(uint64_t bytes);

/* One line: "ok", or "FAILED" and the counts that say why. */
void fw_print_result(const struct fw_workload_result *result, FILE *out);
