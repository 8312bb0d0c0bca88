/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Each of the switch's cores has a thread, which also runs the accelerators on that core's ports.
 * With the clock stopped, they check what has come and prepare all the frames that their credits
 * allow. Then the clock runs until the switch has forwarded those. That is the pod's clock too,
 * or each accelerator would seem silent while the others take their turns.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_lcore.h>
#include <rte_pause.h>

#include "base/alloc.h"
#include "config/config.h"
#include "dataplane/dataplane.h"
#include "forward.h"
#include "report/telemetry.h"
#include "scenario/results.h"
#include "scenario/run.h"

/* The first part of a run is not timed, since it touches each page for the first time. */
#define WARM_UP_SHARE 4
/* Nor is the time in which each pair of accelerators opens its connection. */
#define WARM_UP_PER_PAIR (20 * FW_US)
/* A thread that runs for less of the time than this has lost its CPU to something else. */
#define LEAST_CPU_SHARE 0.95

struct rig {
	struct fw_dataplane *dataplane;
	struct fw_runtime *runtime;
	uint32_t threads;
	fw_time warm_up, duration; /* in real time */
	struct forward_conditions *met;
	bool is_over; /* these are the first thread's to write */
	fw_time now;  /* the pod's */
	fw_time began_at;
	fw_time busy;
	uint64_t untimed_progress;
	atomic_uint_fast64_t arrivals FW_ALIGNED;
	/* The last odd and even meetings before which some core of the switch had work. */
	atomic_uint_fast64_t worked_before[2];
};

/* One thread's part. */
struct seat {
	struct rig *rig;
	uint32_t pair;
	uint64_t meetings;
};

static bool
step(const struct seat *seat, enum fw_stepped_core core)
{
	return fw_dataplane_step(seat->rig->dataplane, seat->pair * FW_STEPPED_PAIR + core);
}

static void
set_clock(const struct seat *seat, enum fw_stepped_core core)
{
	fw_dataplane_set_clock(seat->rig->dataplane, seat->pair * FW_STEPPED_PAIR + core,
			       seat->rig->now, core == FW_CORE_OF_SWITCHES);
}

/*
 * Waits until every thread has come as far, and perhaps runs the switch's core meanwhile. Returns
 * whether that had work. It never yields the CPU, which would hide the wait from the clock.
 */
static bool
meet(struct seat *seat, bool forwarding)
{
	const uint64_t all = ++seat->meetings * seat->rig->threads;
	bool worked = false;

	atomic_fetch_add(&seat->rig->arrivals, 1);
	while (atomic_load(&seat->rig->arrivals) < all) {
		if (forwarding && step(seat, FW_CORE_OF_SWITCHES))
			worked = true;
		else
			rte_pause();
	}
	return worked;
}

/*
 * Cores give each other work, so the turn lasts until none has had any between two meetings. It is
 * a function of its own, so that a profile can tell the switch's work from the accelerators'.
 */
static __attribute__((noinline)) void
take_switch_turn(struct seat *seat)
{
	atomic_uint_fast64_t *worked_before;
	bool worked = false;

	do {
		while (step(seat, FW_CORE_OF_SWITCHES))
			worked = true;
		if (seat->rig->threads == 1)
			return;
		worked_before = &seat->rig->worked_before[seat->meetings % 2];
		if (worked)
			atomic_store(worked_before, seat->meetings + 1);
		worked = meet(seat, true);
	} while (atomic_load(worked_before) == seat->meetings);
}

/* The thread's CPU time takes a microsecond to read, so it counts only if the CPU was taken away.
 */
static fw_time
time_switch_turn(struct seat *seat)
{
	const fw_time cpu_start = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID);
	const fw_time start = fw_dataplane_now(seat->rig->dataplane);
	fw_time taken, cpu_taken;

	set_clock(seat, FW_CORE_OF_SWITCHES);
	take_switch_turn(seat);
	taken = fw_dataplane_now(seat->rig->dataplane) - start;
	cpu_taken = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
	return FW_MIN(taken, cpu_taken);
}

static void
note_turn(struct rig *rig, fw_time taken)
{
	struct fw_runtime *runtime = rig->runtime;
	const fw_time real = fw_dataplane_now(rig->dataplane);

	rig->now += taken;
	if (runtime->began_at == FW_NEVER)
		rig->began_at = real;
	if (real - rig->began_at < rig->warm_up)
		rig->untimed_progress = fw_runtime_progress(runtime);
	else
		rig->busy += taken;
	if (real - rig->began_at >= rig->warm_up + rig->duration)
		runtime->options.duration =
			FW_MIN(runtime->options.duration, fw_runtime_elapsed(runtime, rig->now));
	fw_runtime_update(runtime, rig->now);
	rig->is_over = fw_runtime_is_over(runtime);
}

static void
take_turns(void *context, uint32_t number)
{
	struct seat seat = {.rig = context, .pair = number};
	/* As a worker does, for a cache of frames. */
	const bool registered = rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0;
	const fw_time start = fw_kernel_time(CLOCK_MONOTONIC);
	const fw_time cpu_start = fw_kernel_time(CLOCK_THREAD_CPUTIME_ID);

	for (fw_time taken = 0;; taken = time_switch_turn(&seat)) {
		set_clock(&seat, FW_CORE_OF_ACCELERATORS);
		step(&seat, FW_CORE_OF_ACCELERATORS);
		if (seat.rig->threads > 1)
			forward_ping_pong(seat.rig->met, number, seat.rig->threads);
		meet(&seat, false);
		if (number == 0)
			note_turn(seat.rig, taken);
		meet(&seat, false);
		if (seat.rig->is_over)
			break;
	}
	if ((double)(fw_kernel_time(CLOCK_THREAD_CPUTIME_ID) - cpu_start) <
	    LEAST_CPU_SHARE * (double)(fw_kernel_time(CLOCK_MONOTONIC) - start))
		seat.rig->met->lost_cpu = true;
	if (registered)
		rte_thread_unregister();
}

static int
run(const struct bench *bench, struct rig *rig, double *gbps, struct fw_error *error)
{
	const struct fw_results *results;
	uint64_t progress;

	if (forward_on_cpus(bench, rig->threads, take_turns, rig, error) < 0)
		return -1;
	progress = fw_runtime_progress(rig->runtime);
	fw_runtime_conclude(rig->runtime, rig->now);
	results = rig->runtime->results;
	if (!results->ok)
		return fw_fail(error, "the traffic did not all arrive intact");
	if (progress == rig->untimed_progress)
		return fw_fail(error, "nothing was delivered in time; give a longer --duration");
	*gbps = (double)results->workloads[0].stats.bytes * 8 *
		(1 - (double)rig->untimed_progress / (double)progress) / (double)rig->busy;
	return 0;
}

static struct fw_pod *
make_pod(const struct forward_case *item, int key_file, struct fw_error *error)
{
	const struct fw_config_options defaults = {.mode = FW_MODE_RUN};
	const uint32_t last = (item->ports ?: 4) - 1, last_plane = (item->planes ?: 1) - 1;
	char *vpods = bench_keyed_vpod(last + 1, key_file);
	char *text = fw_format(
		"{\"version\": 1, %s \"switches\": [{\"name\": \"sw[0-%u]\", \"cores\": %u}],"
		" \"accelerators\": [{\"name\": \"gpu[0-%u]\"}],"
		" \"links\": [{\"from\": \"gpu[0-%u]\", \"to\": \"sw[0-%u]\", \"mtu\": %u, \"credits\": %u}],"
		" \"workloads\": [{%s}]}",
		vpods, last_plane, item->cores ?: 1, last, last, last_plane, item->mtu ?: 9000,
		item->credits ?: FW_DEFAULT_CREDITS, item->workload ?: FORWARD_WRITES(256));
	struct fw_pod *pod = fw_config_parse("bench", text, strlen(text), &defaults, error);

	free(vpods);
	free(text);
	return pod;
}

static int
measure_pod(const struct bench *bench, const struct forward_case *item, struct fw_pod *pod,
	    struct forward_conditions *met, double *gbps, struct fw_error *error)
{
	const struct fw_dataplane_options cores = {.stepped_pairs = forward_threads(item)};
	const struct fw_telemetry_options sampling = {item->sampling, .csv = "/dev/null"};
	const uint64_t senders = pod->scenario->workloads[0].from.count;
	struct rig rig = {
		.dataplane = fw_dataplane_open(pod, &cores, error),
		.threads = forward_threads(item),
		.warm_up = bench->duration / WARM_UP_SHARE + senders * senders * WARM_UP_PER_PAIR,
		.duration = bench->duration,
		.met = met,
	};
	const struct fw_runtime_options options = {
		.seed = 1, .duration = rig.warm_up + bench->duration, .wait = 10 * FW_SECOND};
	struct fw_telemetry *telemetry = NULL;
	int result = -1;

	if (rig.dataplane != NULL &&
	    (rig.runtime = fw_scenario_run_create(pod, &options, error)) != NULL &&
	    fw_dataplane_attach(rig.dataplane, rig.runtime, error) == 0 &&
	    (item->sampling == 0 ||
	     (telemetry = fw_telemetry_start(rig.runtime, &sampling, error)) != NULL))
		result = run(bench, &rig, gbps, error);
	fw_telemetry_destroy(telemetry);
	fw_scenario_run_destroy(rig.runtime);
	fw_dataplane_close(rig.dataplane);
	return result;
}

int
forward_measure_probing(const struct bench *bench, const struct forward_case *item,
			struct forward_conditions *met, double *gbps, struct fw_error *error)
{
	const int key_file = item->encrypted ? bench_key_file(error) : -1;
	struct fw_pod *pod =
		item->encrypted && key_file < 0 ? NULL : make_pod(item, key_file, error);
	const int result = pod == NULL ? -1 : measure_pod(bench, item, pod, met, gbps, error);

	fw_config_free(pod);
	if (key_file >= 0)
		close(key_file);
	return result;
}

int
forward_measure(const struct bench *bench, const void *context, double *gbps,
		struct fw_error *error)
{
	return forward_measure_probing(bench, context, &(struct forward_conditions){0}, gbps,
				       error);
}
