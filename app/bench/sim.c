/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench sim`: the verified transactions that the simulator completes in a second of CPU time. It
 * runs on the main thread.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "bench.h"
#include "pod.h"

struct topology {
	const char *name;
	const char *nodes; /* keys of the pod, as JSON */
	const char *workload;
};

/* Ends a run when it has had its share of CPU time. */
struct stopwatch {
	struct fw_supervisor supervisor;
	fw_time allowance;
	fw_time began; /* when the links were up, or FW_NEVER */
};

static bool
has_had_its_time(struct fw_supervisor *supervisor, struct fw_runtime *runtime, fw_time now)
{
	struct stopwatch *watch = FW_CONTAINER(supervisor, struct stopwatch, supervisor);

	return fw_runtime_elapsed(runtime, now) != FW_NEVER && fw_runtime_progress(runtime) > 0 &&
	       fw_kernel_time(CLOCK_PROCESS_CPUTIME_ID) - watch->began >= watch->allowance;
}

/* Setting the pod up counts too. */
static int
measure(const struct bench *bench, const struct topology *topology, bool simulated,
	double *millions, struct fw_error *error)
{
	struct stopwatch watch = {
		{has_had_its_time}, bench->duration, fw_kernel_time(CLOCK_PROCESS_CPUTIME_ID)};
	struct bench_pod run = {.simulated = simulated, .supervisor = &watch.supervisor};
	char *text = fw_format("{%s, \"workloads\": [{%s, \"span\": \"256KiB\"}]}", topology->nodes,
			       topology->workload);
	const int status = bench_pod_run(&run, text, error);

	if (status == 0)
		*millions = (double)run.results->workloads[0].stats.completed * 1e3 /
			    (double)(fw_kernel_time(CLOCK_PROCESS_CPUTIME_ID) - watch.began);
	bench_pod_free(&run);
	free(text);
	return status;
}

static int
measure_sim(const struct bench *bench, const void *topology, double *millions,
	    struct fw_error *error)
{
	return measure(bench, topology, true, millions, error);
}

static int
measure_run(const struct bench *bench, const void *topology, double *millions,
	    struct fw_error *error)
{
	return measure(bench, topology, false, millions, error);
}

#define STAR                                                                                 \
	"\"switches\": [{\"name\": \"sw0\"}], \"accelerators\": [{\"name\": \"gpu[0-3]\"}]," \
	" \"links\": [{\"from\": \"gpu[0-3]\", \"to\": \"sw0\"}]"
#define LEAF_SPINE                                                               \
	"\"switches\": [{\"name\": \"leaf[0-1]\"}, {\"name\": \"spine[0-3]\"}]," \
	" \"accelerators\": [{\"name\": \"gpu[0-15]\"}],"                        \
	" \"links\": [{\"from\": \"gpu[0-7]\", \"to\": \"leaf0\"},"              \
	" {\"from\": \"gpu[8-15]\", \"to\": \"leaf1\"},"                         \
	" {\"from\": \"leaf[0-1]\", \"to\": \"spine[0-3]\"}]"

int
bench_sim(struct bench *bench, struct fw_error *error)
{
	static const struct topology topologies[] = {
		{"sim", STAR, "\"type\": \"write\""},
		{"sim/reads", STAR, "\"type\": \"read\""},
		{"sim/leaf-spine", LEAF_SPINE, "\"type\": \"write\", \"pattern\": \"permutation\""},
	};

	for (size_t index = 0; index < (bench_is_named(bench) ? FW_COUNT(topologies) : 1);
	     index++) {
		const struct bench_case item = {
			.name = topologies[index].name,
			.unit = "M/s",
			.baseline = "`run` on the same pod, in CPU time",
			.measure = measure_sim,
			.measure_baseline = measure_run,
			.context = &topologies[index],
		};

		if (bench_compare(bench, &item, error) < 0)
			return -1;
	}
	return 0;
}
