/* SPDX-License-Identifier: Apache-2.0 */
/* Counters, events and a run's results as JSON, for the report and for `ctl`. For any thread. */
#pragma once

#include <jansson.h>

#include "scenario/results.h"

/* One of the sets of counters in a struct fw_node_snapshot. */
struct fw_node_counter_set {
	bool of_switch;
	size_t offset;
	const struct fw_counter *counters; /* NULL ends fw_node_counter_sets */
};

extern const struct fw_node_counter_set fw_node_counter_sets[];
extern const struct fw_counter fw_end_counter_table[], fw_engine_counter_table[];

/* Adds each counter of the structure that `table` describes, and returns `object`. */
json_t *fw_json_add_counters(json_t *object, const struct fw_counter *table, const void *counters);

/* Its name and its counters. */
json_t *fw_node_json(const struct fw_pod_node *node, const struct fw_node_snapshot *snapshot);

/* Without its time. */
json_t *fw_event_json(const struct fw_pod *pod, const struct fw_event *event);

json_t *fw_report_json(const struct fw_results *results);
