/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `flitway decode` beside tshark with our dissector: whole processes, on one file, with no output.
 * It runs on the main thread.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "bench.h"
#include "capture.h"
#include "child.h"

/* At the default duration, tshark spends longer on the file than on starting. */
#define ROUND_TIME (2 * FW_MS)
#define MOST_ROUNDS 10000

struct workbench {
	struct bench_capture capture;
	char *program, *script;
};

static int
time_program(const struct workbench *work, const char *const *words, double *speed,
	     struct fw_error *error)
{
	const fw_time start = fw_kernel_time(CLOCK_MONOTONIC);
	struct child child;
	const int status = child_run(&child, &(struct child_request){.words = words}, error);

	*speed = work->capture.megabytes * FW_SECOND /
		 (double)(fw_kernel_time(CLOCK_MONOTONIC) - start);
	return status;
}

static int
measure_decode(const struct bench *bench FW_UNUSED, const void *context, double *speed,
	       struct fw_error *error)
{
	const struct workbench *work = context;

	return time_program(work,
			    (const char *[]){work->program, "decode", work->capture.path, NULL},
			    speed, error);
}

static int
measure_tshark(const struct bench *bench FW_UNUSED, const void *context, double *speed,
	       struct fw_error *error)
{
	const struct workbench *work = context;

	return time_program(work,
			    (const char *[]){"tshark", "-n", "-X", work->script, "-r",
					     work->capture.path, NULL},
			    speed, error);
}

/* The build keeps a copy of the dissector near the program, and so does an installation. */
static int
find_dissector(struct workbench *work, struct fw_error *error)
{
	static const char *const places[] = {"app", "../share/flitway"};

	work->program = realpath("/proc/self/exe", NULL);
	for (size_t index = 0; index < FW_COUNT(places) && work->program != NULL; index++) {
		free(work->script);
		work->script = fw_format("lua_script:%.*s/%s/flitway.lua",
					 (int)(strrchr(work->program, '/') - work->program),
					 work->program, places[index]);
		if (access(strchr(work->script, ':') + 1, R_OK) == 0)
			return 0;
	}
	return fw_fail(error, "decode: the dissector, flitway.lua, is not installed");
}

int
bench_decode(struct bench *bench, struct fw_error *error)
{
	struct workbench work = {0};
	const struct bench_case text = {
		.name = "decode",
		.unit = "MB/s",
		.baseline = "tshark with flitway.lua",
		.measure = measure_decode,
		.measure_baseline = measure_tshark,
		.context = &work,
	};
	int result;

	if (!child_exists("tshark", "--version"))
		return bench_leave_out(bench, "decode", "its baseline, tshark, is not installed",
				       error);
	result = find_dissector(&work, error) ||
				 bench_capture_make(
					 &work.capture,
					 FW_MIN(bench->duration / ROUND_TIME + 1, MOST_ROUNDS),
					 error)
			 ? -1
			 : bench_compare(bench, &text, error);
	bench_capture_free(&work.capture);
	free(work.program);
	free(work.script);
	return result;
}
