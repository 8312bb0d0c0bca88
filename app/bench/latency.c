/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench latency`: from the issue of a 256-byte write to its completion, one at a time, on real
 * cores. The load is other accelerators' writes through the same switch core, on links whose rate
 * lets them send half of what they could. It runs on the main thread.
 */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "bench.h"
#include "pod.h"

#define LOADERS 4
/* Of a link's flit bytes, in 256-byte writes and their responses. */
#define PAYLOAD_SHARE 0.93
#define PROBE \
	"{\"type\": \"write\", \"from\": \"gpu0\", \"to\": \"gpu1\", \"window\": 1, \"span\": \"64KiB\"}"

enum path {
	DIRECT,
	IDLE,
	LOADED,
	PATHS,
};

enum figure {
	P50,
	P99,
	P999,
	LOAD,
	FIGURES,
};

struct samples {
	double of[PATHS][FIGURES][BENCH_MOST_RUNS];
	double full_load[BENCH_MOST_RUNS];
};

static const char direct_pod[] =
	"{\"accelerators\": [{\"name\": \"gpu[0-1]\"}],"
	" \"links\": [{\"from\": \"gpu0\", \"to\": \"gpu1\"}], \"workloads\": [" PROBE "]}";

static const char idle_pod[] =
	"{\"switches\": [{\"name\": \"sw0\"}], \"accelerators\": [{\"name\": \"gpu[0-1]\"}],"
	" \"links\": [{\"from\": \"gpu[0-1]\", \"to\": \"sw0\"}], \"workloads\": [" PROBE "]}";

/* `rate` is a key and its comma, or empty. */
static char *
loaded_pod(const char *rate)
{
	return fw_format(
		"{\"switches\": [{\"name\": \"sw0\"}],"
		" \"accelerators\": [{\"name\": \"gpu[0-5]\"}],"
		" \"links\": [{\"from\": \"gpu[0-1]\", \"to\": \"sw0\"},"
		" {%s \"from\": \"gpu[2-5]\", \"to\": \"sw0\"}],"
		" \"workloads\": [" PROBE ", {\"type\": \"write\", \"from\": \"gpu[2-5]\","
		" \"to\": \"gpu[2-5]\", \"window\": 256, \"burst\": 32, \"span\": \"64KiB\"}]}",
		rate);
}

static int
measure_pod(const struct bench *bench, const char *text, double figures[FIGURES],
	    struct fw_error *error)
{
	static const double quantiles[] = {[P50] = 0.5, [P99] = 0.99, [P999] = 0.999};
	struct bench_pod run = {.duration = bench->duration};
	const int status = bench_pod_run(&run, text, error);

	if (status == 0) {
		const struct fw_workload_result *workloads = run.results->workloads;

		for (size_t figure = 0; figure < FW_COUNT(quantiles); figure++)
			figures[figure] = (double)fw_histogram_quantile(&workloads[0].stats.latency,
									quantiles[figure]) /
					  FW_US;
		figures[LOAD] =
			(double)workloads[run.pod->scenario->workload_count - 1].stats.bytes * 8 /
			(double)bench->duration;
	}
	bench_pod_free(&run);
	return status;
}

static int
measure_loaded(const struct bench *bench, double figures[FIGURES], double *full_load,
	       struct fw_error *error)
{
	char *text = loaded_pod(""), *rate;
	int status = measure_pod(bench, text, figures, error);

	free(text);
	if (status < 0)
		return -1;
	*full_load = figures[LOAD];
	rate = fw_format("\"rate\": \"%.0fMbps\",",
			 *full_load * 1000 / 2 / LOADERS / PAYLOAD_SHARE + 1);
	text = loaded_pod(rate);
	status = measure_pod(bench, text, figures, error);
	free(text);
	free(rate);
	return status;
}

static int
take_samples(const struct bench *bench, struct samples *samples, struct fw_error *error)
{
	for (uint64_t run = 0; run < bench->runs; run++) {
		double figures[PATHS][FIGURES] = {0};

		if (measure_pod(bench, direct_pod, figures[DIRECT], error) ||
		    measure_pod(bench, idle_pod, figures[IDLE], error) ||
		    measure_loaded(bench, figures[LOADED], &samples->full_load[run], error))
			return fw_fail_within(error, "latency");
		for (unsigned int each = 0; each < PATHS * FIGURES; each++)
			samples->of[each / FIGURES][each % FIGURES][run] =
				figures[each / FIGURES][each % FIGURES];
	}
	return 0;
}

int
bench_latency(struct bench *bench, struct fw_error *error)
{
	static const char *const names[PATHS][LOAD] = {
		[IDLE] = {"latency", "latency/p99", "latency/p99.9"},
		[LOADED] = {"latency/half-load-p50", "latency/half-load-p99",
			    "latency/half-load-p99.9"},
	};
	static const char *const baselines[PATHS] = {
		[IDLE] = "the same with no switch", [LOADED] = "the same with no load"};
	static const struct bench_case load = {
		.name = "latency/half-load", .unit = "Gb/s", .baseline = "full load"};
	struct samples *samples = fw_calloc(1, sizeof(*samples));
	const int status = take_samples(bench, samples, error);

	for (enum path path = IDLE; path < PATHS && status == 0; path++) {
		for (enum figure figure = P50; figure < LOAD; figure++) {
			const struct bench_case item = {.name = names[path][figure],
							.unit = "us",
							.baseline = baselines[path]};

			bench_report(bench, &item, samples->of[path][figure],
				     samples->of[path - 1][figure]);
		}
	}
	if (status == 0)
		bench_report(bench, &load, samples->of[LOADED][LOAD], samples->full_load);
	free(samples);
	return status;
}
