/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Makes a first pass over a trace, so that a bad one is refused before any traffic. It runs on the
 * main thread before the run.
 */
#pragma once

#include "scenario/traces/trace_file.h"
#include "workload/scenario.h"

struct fw_survey {
	struct fw_trace_file file;
	bool is_capture, has_flits;
	uint64_t skipped;	 /* what a reader passes over, and packets without flits */
	struct fw_error failure; /* how the file falls short, as by being cut off; or empty */
	struct fw_error note;	 /* what else of it goes unused; or empty */

	/* A capture of several links shows a request on each. The nearest to its source counts. */
	uint8_t nearest_hop[FW_MAX_ACCELERATORS];
	uint64_t first_place[FW_MAX_ACCELERATORS]; /* of each source's requests, or 0 */
	uint64_t secure_frame;

	struct fw_capture_needs needs;
	struct fw_interface *interfaces;
	uint32_t interface_count;
};

struct fw_survey *fw_survey_create(const char *path, struct fw_error *error);

/* NULL is allowed. */
void fw_survey_destroy(struct fw_survey *survey);
