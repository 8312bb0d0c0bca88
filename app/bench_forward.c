/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench forward`: the payload that one switch core delivers in a second of its own time. Real
 * accelerators make and verify the traffic. They take turns with the switch on one CPU, and the
 * clock runs for the whole of the switch's poll loop.
 */
#include <stdlib.h>
#include <string.h>

#include <isa-l/crc.h>

#include "base/alloc.h"
#include "bench_forward.h"
#include "config/config.h"
#include "dataplane/dataplane.h"
#include "fabric/results.h"
#include "telemetry/telemetry.h"

/* The floor's input, a queue that it does not use, and its output make 1 MiB. */
#define FLOOR_FLITS ((1 << 20) / 3 / FW_FLIT)
#define FLOOR_BODY (FW_FLIT - sizeof(uint32_t))
#define STEPS_PER_TENDING 16

#define WRITES(size) "\"type\": \"write\", \"span\": \"64KiB\", \"size\": " #size

/* Through a pointer, so that it is the C library's and not the compiler's "rep movs". */
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;

static void
seal(uint8_t *flit)
{
	fw_store32(flit + FLOOR_BODY, crc32_gzip_refl(0, flit, FLOOR_BODY));
}

/* The least that any switch does to a flit: check its CRC, copy it, and make a new CRC. */
static int
measure_floor(const struct bench *bench, const void *context FW_UNUSED, double *gbps,
	      struct fw_error *error)
{
	uint8_t(*in)[FW_FLIT] = fw_calloc(2 * FLOOR_FLITS, FW_FLIT),
	(*out)[FW_FLIT] = in + FLOOR_FLITS;
	struct fw_random random = {1};
	uint64_t flits = 0, damaged = 0;
	fw_time start, elapsed;

	for (size_t flit = 0; flit < FLOOR_FLITS; flit++) {
		for (size_t at = 0; at < FW_FLIT; at += sizeof(uint64_t))
			fw_store64(in[flit] + at, fw_random_next(&random));
		seal(in[flit]);
	}
	start = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID);
	do {
		for (size_t flit = 0; flit < FLOOR_FLITS; flit++) {
			damaged += crc32_gzip_refl(0, in[flit], FLOOR_BODY) !=
				   fw_load32(in[flit] + FLOOR_BODY);
			copy(out[flit], in[flit], FLOOR_BODY);
			seal(out[flit]);
		}
		flits += FLOOR_FLITS;
	} while ((elapsed = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID) - start) < bench->duration / 2);
	damaged += memcmp(in, out, FLOOR_FLITS * FW_FLIT) != 0;
	free(in);
	*gbps = (double)flits * FW_FLIT * 8 / (double)elapsed;
	return damaged == 0 ? 0 : fw_fail(error, "the floor damaged a flit");
}

/* A function of its own, so that a profile can tell the switch's work from the accelerators'. */
static __attribute__((noinline)) fw_time
time_switch_turn(struct fw_dataplane *dataplane)
{
	const fw_time start = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID);

	fw_dataplane_step(dataplane, FW_CORE_OF_SWITCHES);
	return fw_kernel_time(CLOCK_THREAD_CPUTIME_ID) - start;
}

/* Returns the time that the switch's core took, from when the links were up. */
static fw_time
take_turns(struct fw_dataplane *dataplane, struct fw_fabric *fabric)
{
	fw_time busy = 0;

	while (!fw_fabric_is_over(fabric)) {
		bool running;

		fw_fabric_tend(fabric, fw_dataplane_now(dataplane));
		running = fw_fabric_elapsed(fabric, fw_dataplane_now(dataplane)) != FW_NEVER;
		for (unsigned int step = 0; step < STEPS_PER_TENDING; step++) {
			fw_dataplane_step(dataplane, FW_CORE_OF_ACCELERATORS);
			busy += time_switch_turn(dataplane) * running;
		}
	}
	fw_fabric_conclude(fabric, fw_dataplane_now(dataplane));
	return busy;
}

static struct fw_pod *
make_pod(const struct forward_case *item, struct fw_error *error)
{
	const struct fw_config_options defaults = {.runtime = FW_RUNTIME_RUN};
	const uint32_t ports = item->ports ?: 4;
	char *text = fw_format(
		"{\"version\": 1, %s \"switches\": [{\"name\": \"sw0\"}],"
		" \"accelerators\": [{\"name\": \"gpu[0-%u]\"}],"
		" \"links\": [{\"from\": \"gpu[0-%u]\", \"to\": \"sw0\", \"mtu\": %u, \"credits\": %u}],"
		" \"workloads\": [{%s}]}",
		item->more ?: "", ports - 1, ports - 1, item->mtu ?: 9000, item->credits ?: 96,
		item->workload ?: WRITES(256));
	struct fw_pod *pod = fw_config_parse("bench", text, strlen(text), &defaults, error);

	free(text);
	return pod;
}

int
forward_measure(const struct bench *bench, const void *context, double *gbps,
		struct fw_error *error)
{
	const struct forward_case *item = context;
	const struct fw_dataplane_options cores = {.stepped = true};
	struct fw_fabric_options options = {
		.seed = 1, .duration = bench->duration, .wait = FW_SECOND * 10};
	struct fw_pod *pod = make_pod(item, error);
	struct fw_dataplane *dataplane = pod == NULL ? NULL : fw_dataplane_open(pod, &cores, error);
	const struct fw_telemetry_options sampling = {item->sampling, .csv = "/dev/null"};
	struct fw_telemetry *telemetry = NULL;
	struct fw_fabric *fabric;
	int result;

	if (item->adjust != NULL)
		item->adjust(item, &options);
	fabric = dataplane == NULL ? NULL : fw_fabric_create(pod, &options, error);
	result = fabric == NULL ? -1 : fw_dataplane_attach(dataplane, fabric, error);
	if (result == 0 && item->sampling > 0 &&
	    (telemetry = fw_telemetry_start(fabric, &sampling, error)) == NULL)
		result = -1;
	if (result == 0) {
		const fw_time busy = take_turns(dataplane, fabric);
		const struct fw_results *results = fw_fabric_results(fabric);

		*gbps = (double)results->workloads[0].tally.bytes * 8 / (double)FW_MAX(busy, 1);
		if (!results->ok)
			result = fw_fail(error, "the traffic did not all arrive intact");
	}
	fw_telemetry_destroy(telemetry);
	fw_fabric_destroy(fabric);
	fw_dataplane_close(dataplane);
	fw_pod_destroy(pod);
	return result;
}

int
forward_measure_default(const struct bench *bench, const void *context FW_UNUSED, double *gbps,
			struct fw_error *error)
{
	return forward_measure(bench, &(struct forward_case){0}, gbps, error);
}

int
bench_forward(struct bench *bench, struct fw_error *error)
{
	const struct bench_case writes = {
		.name = "forward",
		.unit = "Gb/s",
		.baseline = "check CRC, copy, make CRC",
		.measure = forward_measure_default,
		.measure_baseline = measure_floor,
	};
	const struct bench_case sampled = {
		.name = "forward/sampled",
		.unit = "Gb/s",
		.baseline = "without telemetry every 10us",
		.measure = forward_measure,
		.measure_baseline = forward_measure_default,
		.context = &(const struct forward_case){.sampling = 10 * FW_US},
	};

	if (bench_compare(bench, &writes, error) < 0)
		return -1;
	return bench_is_named(bench) ? bench_compare(bench, &sampled, error) : 0;
}
