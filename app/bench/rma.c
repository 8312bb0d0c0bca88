/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench rma`: one program's blocking writes, reads and atomics on another's memory, through
 * `flitway run`, beside the same through a TCP relay. Each side is three processes, which last for
 * one case and are not pinned. It runs on the main thread.
 */
#include "rma.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "base/system.h"
#include "bench.h"
#include "child.h"

/* Makes `bench rma` one of its own processes. */
#define ROLE "FLITWAY_BENCH_RMA"
/* There are many cases, so a measurement is this share of --duration. */
#define DURATION_SHARE 6
#define HEADLINE "rma/write-12MB"
/* Shorter operations are reported as calls a second. */
#define LEAST_FOR_GBPS 65536
#define ODD_ADDRESS 77
#define ODD_BUFFER 19

static const struct size {
	const char *name;
	uint32_t bytes;
} sizes[] = {
	{"-8B", 8},	    {"-4KiB", 4 << 10},	 {"-100kB", 100000},
	{"-1MiB", 1 << 20}, {"-12MB", 12000000}, {"-16MiB", 16 << 20},
};

struct variant {
	enum rma_verb verb;
	struct size size;
	bool odd; /* the address and the buffer are odd, and the length is one less */
	bool keyed;
};

/* For libflitway, the relay is the switch. */
struct side {
	struct child of[RMA_ROLES];
};

struct trial {
	struct rma_setup setup;
	struct side *library, *tcp;
	struct fw_random *seeds;
};

/* Sends a step to one role, and takes its answer. */
static int
ask(struct child *child, enum rma_step step, struct rma_round *round, struct fw_error *error)
{
	round->step = step;
	if (child_write(child, round, sizeof(*round), error) < 0)
		return -1;
	return child_read(child, round, sizeof(*round), RMA_TIMEOUT + round->duration, error);
}

/* If the relay has ended, that is the cause of whatever the others said. */
static int
blame_relay(struct side *side, struct fw_error *error)
{
	if (side->of[RMA_RELAY].id != 0)
		child_check(&side->of[RMA_RELAY], error);
	return -1;
}

static int
measure(const struct bench *bench, const struct trial *trial, struct side *side, double *rate,
	struct fw_error *error)
{
	struct child *target = &side->of[RMA_TARGET], *initiator = &side->of[RMA_INITIATOR];
	struct rma_round round = {.seed = fw_random_next(trial->seeds),
				  .duration = bench->duration / DURATION_SHARE};
	const uint32_t length = trial->setup.operation.length;

	if (ask(target, RMA_FILL, &round, error) || ask(initiator, RMA_FILL, &round, error) ||
	    ask(initiator, RMA_REPEAT, &round, error) || ask(target, RMA_VERIFY, &round, error) ||
	    ask(initiator, RMA_VERIFY, &round, error))
		return blame_relay(side, error);
	*rate = (double)round.count / (double)round.duration *
		(length >= LEAST_FOR_GBPS ? 8.0 * length : FW_MS);
	return 0;
}

static int
measure_library(const struct bench *bench, const void *context, double *rate,
		struct fw_error *error)
{
	const struct trial *trial = context;

	return measure(bench, trial, trial->library, rate, error);
}

static int
measure_tcp(const struct bench *bench, const void *context, double *rate, struct fw_error *error)
{
	const struct trial *trial = context;

	return measure(bench, trial, trial->tcp, rate, error);
}

/* Starts each role that is not running yet, when the one before is ready. */
static int
start_roles(struct side *side, struct rma_setup setup, struct fw_error *error)
{
	const char *const words[] = {CHILD_FLITWAY, "bench", "rma", NULL};
	const struct child_request request = {words, .setting = ROLE "=1", .talks = true};

	for (setup.role = 0; setup.role < RMA_ROLES; setup.role++) {
		struct child *child = &side->of[setup.role];

		if (child->id == 0 &&
		    (child_start(child, &request, error) ||
		     child_write(child, &setup, sizeof(setup), error) ||
		     child_read(child, &setup.port, sizeof(setup.port), RMA_TIMEOUT, error)))
			return blame_relay(side, error);
	}
	return 0;
}

/* A first measurement of each side is dropped, since it touches each page for the first time. */
static int
start_and_warm_up(const struct bench *bench, struct trial *trial, int key_file,
		  struct fw_error *error)
{
	struct rma_setup over_tcp = trial->setup;
	double dropped;

	over_tcp.over_tcp = true;
	if (bench_start_switch(bench, 2, key_file, &trial->library->of[RMA_RELAY],
			       &trial->setup.pod_file, error) ||
	    start_roles(trial->tcp, over_tcp, error) ||
	    start_roles(trial->library, trial->setup, error) ||
	    measure_tcp(bench, trial, &dropped, error))
		return -1;
	return measure_library(bench, trial, &dropped, error);
}

static void
find_library(const struct bench *bench, char path[PATH_MAX])
{
	const char *build = option_value(bench->arguments, "build");

	snprintf(path, PATH_MAX, "%s%s" RMA_LIBRARY, build ?: "", build != NULL ? "/" : "");
}

static int
run_case(struct bench *bench, const char *name, const struct variant *variant,
	 struct fw_error *error)
{
	struct side library = {0}, tcp = {0};
	struct trial trial = {
		.setup = {.operation = {variant->verb, variant->odd ? ODD_ADDRESS : 0,
					variant->size.bytes - variant->odd},
			  .buffer_offset = variant->odd ? ODD_BUFFER : 0,
			  .pod_file = -1},
		.library = &library,
		.tcp = &tcp,
		.seeds = &(struct fw_random){1},
	};
	const struct bench_case item = {
		.name = name,
		.unit = trial.setup.operation.length >= LEAST_FOR_GBPS ? "Gb/s" : "k/s",
		.baseline = variant->keyed ? "a TCP relay, unencrypted" : "a TCP relay",
		.measure = measure_library,
		.measure_baseline = measure_tcp,
		.context = &trial,
	};
	int key_file = -1, status;

	find_library(bench, trial.setup.library);
	if ((variant->keyed && (key_file = bench_key_file(error)) < 0) ||
	    start_and_warm_up(bench, &trial, key_file, error) < 0)
		status = fw_fail_within(error, "%s", name);
	else
		status = bench_compare(bench, &item, error);
	for (enum rma_role role = 0; role < RMA_ROLES; role++) {
		child_kill(&library.of[role]);
		child_kill(&tcp.of[role]);
	}
	fw_close(&trial.setup.pod_file);
	fw_close(&key_file);
	return status;
}

static int
consider(struct bench *bench, const struct variant *variant, struct fw_error *error)
{
	static const char *const verbs[] = {
		[RMA_WRITE] = "write", [RMA_READ] = "read", [RMA_ATOMIC] = "atomic"};
	char name[48];

	snprintf(name, sizeof(name), "rma/%s%s%s%s", verbs[variant->verb], variant->size.name,
		 variant->odd ? "-odd" : "", variant->keyed ? "-keyed" : "");
	if (strcmp(name, HEADLINE) == 0 && bench_wants(bench, "rma"))
		return run_case(bench, "rma", variant, error);
	return bench_is_named(bench) && bench_wants(bench, name)
		       ? run_case(bench, name, variant, error)
		       : 0;
}

static int
run_cases(struct bench *bench, bool keyed, struct fw_error *error)
{
	for (enum rma_verb verb = RMA_WRITE; verb <= RMA_READ; verb++) {
		for (size_t each = 0; each < 2 * FW_COUNT(sizes); each++) {
			if (consider(bench,
				     &(struct variant){verb, sizes[each / 2], each % 2, keyed},
				     error) < 0)
				return -1;
		}
	}
	return consider(bench, &(struct variant){RMA_ATOMIC, {"", sizeof(uint64_t)}, false, keyed},
			error);
}

int
bench_rma(struct bench *bench, struct fw_error *error)
{
	char library[PATH_MAX];

	if (getenv(ROLE) != NULL)
		return rma_process_run(error);
	find_library(bench, library);
	if (dlopen(library, RTLD_LAZY) == NULL)
		return bench_leave_out(bench, "rma", dlerror(), error);
	return run_cases(bench, false, error) < 0 ? -1 : run_cases(bench, true, error);
}
