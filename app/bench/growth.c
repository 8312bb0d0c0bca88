/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench growth`: what ten times the work costs, in whole processes. Times are CPU times, less that
 * of a process which does nothing, since that would flatter the larger job. It runs on the main
 * thread.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "bench.h"
#include "capture.h"
#include "child.h"

#define FACTOR 10
#define SMALL_POD 100
#define SIZES 2

struct job {
	const char *name, *memory_name; /* the second may be NULL */
	const char *command;
	uint32_t accelerators; /* of the small job, or zero if the trace is what grows */
	bool pod_grows;
};

struct cost {
	double seconds, megabytes;
};

struct workbench {
	struct bench *bench;
	struct bench_capture captures[SIZES];
	double seconds[SIZES][BENCH_MOST_RUNS], megabytes[SIZES][BENCH_MOST_RUNS];
};

static int
find_cost(const char *const *words, const char *pod, struct cost *cost, struct fw_error *error)
{
	const char *const nothing[] = {CHILD_FLITWAY, "--version", NULL};
	struct child idle, busy;

	if (child_run(&idle, &(struct child_request){nothing, .input = ""}, error) < 0 ||
	    child_run(&busy, &(struct child_request){words, .input = pod, .weighed = true}, error) <
		    0)
		return -1;
	cost->seconds = FW_MAX(child_seconds(&busy) - child_seconds(&idle), 0);
	cost->megabytes = (double)busy.peak_bytes / 1e6;
	return 0;
}

/* The small job takes about a third of `duration`. */
static char *
pod_text(const struct bench *bench, const struct job *job, uint64_t factor)
{
	const uint32_t small = FW_MAX(job->accelerators, 4);
	const uint64_t blocks = bench->duration / (2 * FW_US) / small + 1;

	return fw_format("{\"switches\": [{\"name\": \"sw0\"}],"
			 " \"accelerators\": [{\"name\": \"gpu[0-%" PRIu64 "]\"}],"
			 " \"links\": [{\"from\": \"gpu[0-%" PRIu64 "]\", \"to\": \"sw0\"}],"
			 " \"workloads\": [{\"type\": \"write\", \"pattern\": \"permutation\","
			 " \"bytes\": %" PRIu64 "}]}",
			 small * (job->pod_grows ? factor : 1) - 1,
			 small * (job->pod_grows ? factor : 1) - 1,
			 blocks * 256 * (job->pod_grows ? 1 : factor));
}

static int
measure(struct workbench *work, const struct job *job, unsigned int size, uint64_t run,
	struct fw_error *error)
{
	const uint64_t factor = size == 0 ? 1 : FACTOR;
	struct bench_capture *capture = &work->captures[size];
	const char *words[] = {CHILD_FLITWAY, job->command, "-", NULL, NULL, NULL};
	struct cost cost = {0};
	char *pod;
	int status;

	if (job->accelerators == 0) {
		if (capture->path == NULL &&
		    bench_capture_make(capture, (work->bench->duration / (FW_MS / 4)) * factor,
				       error) < 0)
			return -1;
		if (strcmp(job->command, "decode") == 0) {
			words[2] = capture->path;
		} else {
			words[3] = "--trace";
			words[4] = capture->path;
		}
	}
	pod = pod_text(work->bench, job, factor);
	status = find_cost(words, pod, &cost, error);
	free(pod);
	work->seconds[size][run] = cost.seconds;
	work->megabytes[size][run] = cost.megabytes;
	return status;
}

static int
compare_sizes(struct workbench *work, const struct job *job, struct fw_error *error)
{
	struct bench *bench = work->bench;
	const bool time_wanted = bench_wants(bench, job->name);
	const bool memory_wanted = job->memory_name != NULL && bench_wants(bench, job->memory_name);
	struct bench_case item = {
		.name = job->name, .unit = "s", .baseline = "a tenth of the work"};

	if (!time_wanted && !memory_wanted)
		return 0;
	for (uint64_t run = 0; run < bench->runs; run++) {
		if (measure(work, job, 0, run, error) < 0 || measure(work, job, 1, run, error) < 0)
			return fw_fail_within(error, "%s", job->name);
	}
	if (time_wanted)
		bench_report(bench, &item, work->seconds[1], work->seconds[0]);
	item.name = job->memory_name;
	item.unit = "MB";
	if (memory_wanted)
		bench_report(bench, &item, work->megabytes[1], work->megabytes[0]);
	return 0;
}

int
bench_growth(struct bench *bench, struct fw_error *error)
{
	static const struct job jobs[] = {
		{"growth", NULL, "sim", 4, false},
		{"growth/run-bytes", NULL, "run", 4, false},
		{"growth/accelerators", NULL, "sim", SMALL_POD, true},
		{"growth/trace", "growth/trace-memory", "sim", 0, false},
		{"growth/decode", "growth/decode-memory", "decode", 0, false},
	};
	struct workbench *work = fw_calloc(1, sizeof(*work));
	int status = 0;

	work->bench = bench;
	for (size_t index = 0; index < FW_COUNT(jobs) && status == 0; index++)
		status = compare_sizes(work, &jobs[index], error);
	for (unsigned int size = 0; size < SIZES; size++)
		bench_capture_free(&work->captures[size]);
	free(work);
	return status;
}
