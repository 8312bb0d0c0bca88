/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench scale`: what more cores multiply a switch's rate by, beside what they multiply the floor
 * by. It runs on the main thread.
 */
#include <stdio.h>

#include "forward.h"
#include "pod/pod.h"

#define PORTS_PER_CORE 4

struct floors {
	const struct bench *bench;
	struct {
		double gbps;
		int result;
		struct fw_error error;
	} of[FW_MAX_CORES];
};

static void
measure_one_floor(void *context, uint32_t number)
{
	struct floors *floors = context;

	floors->of[number].result = forward_measure_floor(
		floors->bench, NULL, &floors->of[number].gbps, &floors->of[number].error);
}

static int
measure_floors(const struct bench *bench, const void *context, double *times,
	       struct fw_error *error)
{
	const struct forward_case *item = context;
	struct floors floors = {.bench = bench};
	double alone;

	if (forward_measure_floor(bench, NULL, &alone, error) < 0 ||
	    forward_on_cpus(bench, item->cores, measure_one_floor, &floors, error) < 0)
		return -1;
	*times = 0;
	for (uint32_t number = 0; number < item->cores; number++) {
		if (floors.of[number].result < 0) {
			*error = floors.of[number].error;
			return -1;
		}
		*times += floors.of[number].gbps / alone;
	}
	return 0;
}

static int
measure_switches(const struct bench *bench, const void *context, double *times,
		 struct fw_error *error)
{
	struct forward_case on_one = *(const struct forward_case *)context;
	double alone, together;

	on_one.cores = 1;
	if (forward_measure(bench, &on_one, &alone, error) < 0 ||
	    forward_measure(bench, context, &together, error) < 0)
		return -1;
	*times = together / alone;
	return 0;
}

static int
compare(struct bench *bench, uint32_t cores, const char *suffix, const char *workload,
	struct fw_error *error)
{
	char name[48];
	const struct bench_case item = {
		.name = name,
		.unit = "times",
		.baseline = "the floor on as many cores",
		.measure = measure_switches,
		.measure_baseline = measure_floors,
		.context = &(struct forward_case){.workload = workload,
						  .ports = PORTS_PER_CORE * cores,
						  .cores = cores},
	};

	snprintf(name, sizeof(name), "scale/%u-cores%s", cores, suffix);
	return bench_compare(bench, &item, error);
}

int
bench_scale(struct bench *bench, struct fw_error *error)
{
	const uint32_t most = FW_MIN(CPU_COUNT(&bench->cpus), FW_MAX_CORES);

	if (most < 2)
		return fw_fail(error, "scale: it needs two CPUs or more");
	for (uint32_t cores = 1; cores < most;) {
		cores = FW_MIN(2 * cores, most);
		/* Ports are dealt to the cores in turn, so in a ring every transaction crosses. */
		if (compare(bench, cores, "", FORWARD_WRITES(256), error) < 0 ||
		    compare(bench, cores, "-all-crossing",
			    FORWARD_WRITES(256) ", \"pattern\": \"ring\"", error) < 0)
			return -1;
	}
	return 0;
}
