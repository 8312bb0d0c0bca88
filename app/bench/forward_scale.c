/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench scale`: what more cores multiply a switch's rate by, beside what they multiply the floor
 * by. Runs whose CPUs shared an L3 cache are reported apart from the others. It runs on the main
 * thread.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "forward.h"

#define PORTS_PER_CORE 4
#define RING FORWARD_WRITES(256) ", \"pattern\": \"ring\""
/* A run is of one kind if this share of its ping-pongs agree. */
#define AGREEMENT 0.9

enum kind {
	SHARED_L3,
	SEPARATE_L3,
	MIXED,
	BUSY_CPUS,
	KINDS,
};

struct runs {
	uint64_t count;
	double total_ns;
	double times[BENCH_MOST_RUNS], floor_times[BENCH_MOST_RUNS];
};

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
measure_floors(const struct bench *bench, uint32_t cpus, double *times, struct fw_error *error)
{
	struct floors floors = {.bench = bench};
	double alone;

	if (forward_measure_floor(bench, NULL, &alone, error) < 0 ||
	    forward_on_cpus(bench, cpus, measure_one_floor, &floors, error) < 0)
		return -1;
	*times = 0;
	for (uint32_t number = 0; number < cpus; number++) {
		if (floors.of[number].result < 0) {
			*error = floors.of[number].error;
			return -1;
		}
		*times += floors.of[number].gbps / alone;
	}
	return 0;
}

static enum kind
classify(const struct forward_conditions *met)
{
	const double share = (double)met->within_l3 / (double)met->ping_pongs;

	if (met->lost_cpu)
		return BUSY_CPUS;
	if (share >= AGREEMENT)
		return SHARED_L3;
	return 1 - share >= AGREEMENT ? SEPARATE_L3 : MIXED;
}

static int
add_run(const struct bench *bench, const struct forward_case *item, struct runs by_kind[KINDS],
	struct fw_error *error)
{
	struct forward_conditions met = {0};
	struct forward_case on_one = *item;
	double floor_times, alone, together;
	struct runs *runs;

	on_one.cores = on_one.threads = 1;
	if (measure_floors(bench, forward_threads(item), &floor_times, error) < 0 ||
	    forward_measure(bench, &on_one, &alone, error) < 0 ||
	    forward_measure_probing(bench, item, &met, &together, error) < 0)
		return -1;
	runs = &by_kind[classify(&met)];
	runs->total_ns += met.total_ns / (double)met.ping_pongs;
	runs->floor_times[runs->count] = floor_times;
	runs->times[runs->count++] = together / alone;
	return 0;
}

static void
report(struct bench *bench, const char *name, struct runs by_kind[KINDS])
{
	static const char *const kinds[KINDS] = {
		[SHARED_L3] = "shared-l3",
		[SEPARATE_L3] = "separate-l3",
		[MIXED] = "mixed",
		[BUSY_CPUS] = "busy-cpus",
	};
	const struct bench_case row = {
		.name = name, .unit = "times", .baseline = "the floor on as many cores"};
	enum kind commonest = 0;

	for (enum kind kind = 0; kind < KINDS; kind++) {
		if (by_kind[kind].count > by_kind[commonest].count)
			commonest = kind;
	}
	for (enum kind kind = 0; kind < KINDS; kind++) {
		struct runs *runs = &by_kind[kind];

		if (runs->count > 0)
			bench_report_part(bench, &row,
					  &(struct bench_part){kinds[kind], runs->count,
							       runs->total_ns / (double)runs->count,
							       kind != commonest},
					  runs->times, runs->floor_times);
	}
}

/* The case is named after its number of cores and `suffix`. */
static int
compare(struct bench *bench, const char *suffix, struct forward_case item, struct fw_error *error)
{
	struct runs *by_kind;
	char name[48];
	int status = 0;

	snprintf(name, sizeof(name), "scale/%u-%s", forward_threads(&item), suffix);
	if (!bench_wants(bench, name))
		return 0;
	item.ports = PORTS_PER_CORE * forward_threads(&item);
	by_kind = fw_calloc(KINDS, sizeof(*by_kind));
	for (uint64_t run = 0; run < bench->runs && status == 0; run++)
		status = add_run(bench, &item, by_kind, error);
	if (status == 0)
		report(bench, name, by_kind);
	free(by_kind);
	return status < 0 ? fw_fail_within(error, "%s", name) : 0;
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
		if (compare(bench, "cores", (struct forward_case){.cores = cores}, error) < 0 ||
		    compare(bench, "cores-all-crossing",
			    (struct forward_case){RING, .cores = cores}, error) < 0)
			return -1;
	}
	return compare(bench, "planes", (struct forward_case){.planes = 2}, error);
}
