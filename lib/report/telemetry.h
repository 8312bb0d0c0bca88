/* SPDX-License-Identifier: Apache-2.0 */
/* Samples every port of a runtime, and makes of the samples a CSV file, a page, or both. The
 * control thread makes these calls. */
#pragma once

#include "report/sampler.h"

#define FW_SHORTEST_SAMPLING FW_US
#define FW_LONGEST_SAMPLING (10 * FW_SECOND)

struct fw_telemetry_options {
	fw_time interval;
	const char *csv, *page; /* paths, or NULL; they must outlive the telemetry */
	/* One thread runs every context, and may be kept waiting. Then no sample is lost. */
	bool simulated;
	/* Optional: told at once, from any thread, why the CSV file ends early. */
	void (*warn)(const char *text);
};

struct fw_telemetry;

/*
 * Call it before any context runs. It makes the files and their folders, and unless `simulated`
 * starts a thread that empties the rings.
 */
struct fw_telemetry *fw_telemetry_start(struct fw_runtime *runtime,
					const struct fw_telemetry_options *options,
					struct fw_error *error);

/* Once, after fw_runtime_conclude(): completes the CSV. It fails if that is not whole. */
int fw_telemetry_finish(struct fw_telemetry *telemetry, struct fw_sample_losses *losses,
			struct fw_error *error);

/* Last of all outputs, so that the page, if one is wanted, can show the others' failures. */
int fw_telemetry_write_page(struct fw_telemetry *telemetry, struct fw_error *error);

/* When no context runs any more; the runtime may be gone. NULL is allowed. */
void fw_telemetry_destroy(struct fw_telemetry *telemetry);
