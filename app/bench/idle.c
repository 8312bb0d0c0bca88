/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench idle`: the CPU that a switch takes while its links, to another process, only stay alive.
 * It runs on the main thread.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "bench.h"
#include "child.h"
#include "pod.h"

#define SETTLING (300 * FW_MS)
/* Keep-alives come twice a second, so a measurement is this many times --duration. */
#define STRETCH 5
#define LIMIT_PERCENT 2

struct meter {
	struct fw_supervisor supervisor;
	struct child *peers;
	fw_time length;
	fw_time began, cpu_before; /* `began` is zero until the switch has settled */
	double percent;		   /* negative until it is known */
	struct fw_error *error;
};

static bool
read_meter(struct fw_supervisor *supervisor, struct fw_runtime *runtime, fw_time now)
{
	struct meter *meter = FW_CONTAINER(supervisor, struct meter, supervisor);
	const fw_time linked_for = fw_runtime_elapsed(runtime, now);
	const fw_time cpu = fw_kernel_time(CLOCK_PROCESS_CPUTIME_ID);

	if (meter->percent >= 0 || meter->peers->id == 0 ||
	    child_check(meter->peers, meter->error) < 0)
		return true;
	if (meter->began == 0 && linked_for != FW_NEVER && linked_for >= SETTLING) {
		meter->began = now;
		meter->cpu_before = cpu;
	} else if (meter->began != 0 && now - meter->began >= meter->length) {
		meter->percent =
			100 * (double)(cpu - meter->cpu_before) / (double)(now - meter->began);
	}
	return meter->percent >= 0;
}

static int
check_links(const struct fw_results *results, struct fw_error *error)
{
	for (uint32_t link = 0; link < results->pod->link_count; link++) {
		if (!results->links[link].up || results->links[link].counters.restarts > 0)
			return fw_fail(error, "link %s did not stay up",
				       results->pod->links[link].name);
	}
	return 0;
}

/* The workload never starts. It only keeps the run from ending. Names keep two benchmarks apart. */
static int
measure_idle(const struct bench *bench, const void *context, double *percent,
	     struct fw_error *error)
{
	char *accelerators = fw_format("gpu[0-%u]", *(const uint32_t *)context - 1);
	char *name = fw_format("sw%d", getpid());
	char *text = fw_format(
		"{\"switches\": [{\"name\": \"%s\"}], \"accelerators\": [{\"name\": \"%s\"}],"
		" \"links\": [{\"from\": \"%s\", \"to\": \"%s\"}], \"workloads\": [{\"type\": \"write\","
		" \"from\": \"gpu0\", \"to\": \"gpu1\", \"start\": \"86400s\"}]}",
		name, accelerators, accelerators, name);
	const char *const words[] = {CHILD_FLITWAY, "run",	  "-", "--serve",
				     "--node",	    accelerators, NULL};
	struct child peers = {0};
	struct meter meter = {
		{read_meter}, &peers, STRETCH * bench->duration, .percent = -1, .error = error};
	struct bench_pod run = {.nodes = name, .supervisor = &meter.supervisor};
	struct fw_error cut_short;
	int status = child_start(&peers, &(struct child_request){words, .input = text}, error);

	if (status == 0) {
		bench_pod_run(&run, text, &cut_short);
		if (meter.percent < 0 && peers.id != 0)
			*error = cut_short;
		status = meter.percent < 0 || run.results == NULL ? -1
								  : check_links(run.results, error);
	}
	*percent = meter.percent;
	child_kill(&peers);
	bench_pod_free(&run);
	free(text);
	free(name);
	free(accelerators);
	return status;
}

static int
give_limit(const struct bench *bench FW_UNUSED, const void *context FW_UNUSED, double *percent,
	   struct fw_error *error FW_UNUSED)
{
	*percent = LIMIT_PERCENT;
	return 0;
}

int
bench_idle(struct bench *bench, struct fw_error *error)
{
	static const struct {
		const char *name;
		uint32_t links;
	} cases[] = {{"idle", 4}, {"idle/1024-links", FW_MAX_ACCELERATORS}};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		const struct bench_case item = {
			.name = cases[index].name,
			.unit = "% CPU",
			.baseline = "the most that it should take",
			.measure = measure_idle,
			.measure_baseline = give_limit,
			.context = &cases[index].links,
		};

		if (bench_compare(bench, &item, error) < 0)
			return -1;
	}
	return 0;
}
