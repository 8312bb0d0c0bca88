/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench mpi`: the collectives of four MPI ranks through `flitway run`, beside Open MPI's own over
 * TCP in the same job. Open MPI chooses one transport for a whole job, so shared memory has a
 * second one, and the two take turns. No process is pinned. It runs on the main thread.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "bench.h"
#include "child.h"
#include "mpi_job.h"

#define RANK_PROGRAM "flitway-bench-mpi"
#define HEADLINE "mpi/allreduce-fp32-16MiB"
#define LONGEST_NAME 42
/* There are many cases, so a measurement is this share of --duration. */
#define DURATION_SHARE 10
#define MOST_CALLS 10000000
/* Smaller buffers are reported as calls a second. */
#define LEAST_FOR_GBPS 65536

static const struct size {
	const char *name;
	uint32_t bytes;
	bool is_main;
} sizes[] = {
	{"-8B", 8, true},
	{"-64B", 64, false},
	{"-512B", 512, false},
	{"-4KiB", 4 << 10, false},
	{"-16KiB", 16 << 10, false},
	{"-64KiB", 64 << 10, true},
	{"-256KiB", 256 << 10, false},
	{"-1MiB", 1 << 20, false},
	{"-4MiB", 4 << 20, false},
	{"-16MiB", 16 << 20, true},
};

struct job {
	struct child mpirun;
	int rounds[2]; /* a pipe to all the ranks */
};

/* The processes start with the first case that is wanted, and last for all that share a key. */
struct rig {
	struct bench *bench;
	char folder[PATH_MAX]; /* of the libraries and the ranks' program */
	bool keyed;
	int pod_file, key_file;
	struct child the_switch;
	struct job over_tcp, over_memory;
	uint32_t seed;
};

/* One way to do a case. */
struct side {
	const char *name;
	const char *suffix; /* of the row that has it as the baseline */
	struct job *job;
	struct job_round round;
	double rates[BENCH_MOST_RUNS];
};

/* `pod` is NULL for a job without flitway. */
static int
start_job(const struct rig *rig, struct job *job, const char *pod, struct fw_error *error)
{
	const char *inherited = getenv("LD_LIBRARY_PATH");
	char *libraries = fw_format("LD_LIBRARY_PATH=%s%s%s", rig->folder,
				    inherited != NULL ? ":" : "", inherited ?: "");
	char *program = fw_format("%s/" RANK_PROGRAM, rig->folder);
	char *setting = fw_format("FLITWAY_POD=%s", pod ?: "");
	char *ranks = fw_format("%d", JOB_RANKS);
	char *rounds = fw_format(BENCH_FILE_PATH, getpid(), job->rounds[0]);
	/* clang-format off */
	const char *const words[] = {
		"mpirun", "-n", ranks, "--quiet", "--allow-run-as-root",
		"--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1",
		"--mca", "pml", "ob1", "--mca", "btl", pod != NULL ? "self,tcp" : "self,vader",
		"--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo",
		/* By name, since LD_PRELOAD cannot hold a path with a space. */
		"-x", libraries, "-x", pod != NULL ? "LD_PRELOAD=libflitway-mpi.so" : "LD_PRELOAD=",
		"-x", "FLITWAY_MPI_STATS=1", program, rounds, pod, NULL,
	};
	/* clang-format on */
	const struct child_request request = {words, .setting = setting, .talks = true,
					      .cleans_up = true};
	const int status = child_start(&job->mpirun, &request, error);

	free(rounds);
	free(ranks);
	free(setting);
	free(program);
	free(libraries);
	return status;
}

static int
start_rig(struct rig *rig, struct fw_error *error)
{
	char pod[64];

	if (pipe2(rig->over_tcp.rounds, O_CLOEXEC) < 0 ||
	    pipe2(rig->over_memory.rounds, O_CLOEXEC) < 0)
		return fw_fail(error, "cannot make a pipe: %s", strerror(errno));
	if ((rig->keyed && (rig->key_file = bench_key_file(error)) < 0) ||
	    bench_start_switch(rig->bench, 2 * JOB_RANKS, rig->key_file, &rig->the_switch,
			       &rig->pod_file, error) < 0)
		return -1;
	snprintf(pod, sizeof(pod), BENCH_FILE_PATH, getpid(), rig->pod_file);
	return start_job(rig, &rig->over_tcp, pod, error);
}

/* Passes on `status`, unless the job fails at its end, or does not say `wanted` then. */
static int
stop_job(struct job *job, const char *wanted, int status, struct fw_error *error)
{
	struct fw_error ending;

	fw_close(&job->rounds[0]);
	fw_close(&job->rounds[1]);
	if (status == 0 && job->mpirun.id != 0 &&
	    (child_finish(&job->mpirun, &ending) < 0 || strstr(ending.text, wanted) == NULL))
		status = fw_fail(error, "mpi: the figures are void: %s", ending.text);
	child_kill(&job->mpirun);
	return status;
}

/* Given the status of the cases. */
static int
stop_rig(struct rig *rig, int status, struct fw_error *error)
{
	/* If the switch has ended, that is the cause of whatever the ranks said. */
	if (status < 0 && rig->the_switch.id != 0)
		child_check(&rig->the_switch, error);
	status = stop_job(&rig->over_tcp, "and left 0 to MPI", status, error);
	status = stop_job(&rig->over_memory, "", status, error);
	child_kill(&rig->the_switch);
	fw_close(&rig->pod_file);
	fw_close(&rig->key_file);
	return status;
}

/* Finds the nanoseconds that a call takes. */
static int
measure(struct rig *rig, struct side *side, double *time, struct fw_error *error)
{
	const fw_time timeout = JOB_TIMEOUT_SECONDS * FW_SECOND + rig->bench->duration;
	char answer[JOB_ANSWER_BYTES + 1] = "";

	side->round.seed = ++rig->seed;
	for (int rank = 0; rank < JOB_RANKS; rank++) {
		if (write(side->job->rounds[1], &side->round, sizeof(side->round)) < 0)
			return fw_fail(error, "cannot write to the ranks: %s", strerror(errno));
	}
	if (child_read(&side->job->mpirun, answer, JOB_ANSWER_BYTES, timeout, error) < 0)
		return fw_fail_within(error, "%s", side->name);
	*time = FW_MAX(strtod(answer, NULL), 1) / side->round.calls;
	return 0;
}

/* All ranks must make as many calls, so rounds of growing length find how many fill the time. */
static int
warm_up(struct rig *rig, struct side *side, struct fw_error *error)
{
	const double duration = (double)rig->bench->duration / DURATION_SHARE;
	double time = 0, fitting;

	/* Only now that the first has answered: two mpiruns race to make their common folder. */
	if (side->job->mpirun.id == 0 && start_job(rig, side->job, NULL, error) < 0)
		return -1;
	side->round.calls = 1;
	if (measure(rig, side, &time, error) < 0)
		return -1;
	do {
		side->round.calls = time < duration ? 4 * side->round.calls : 1;
		if (measure(rig, side, &time, error) < 0)
			return -1;
		fitting = FW_MIN(duration / time, MOST_CALLS);
	} while (fitting > 4 * side->round.calls);
	side->round.calls = (uint32_t)FW_MAX(fitting, 1);
	return 0;
}

/* The first side is flitway, and each other is the baseline of a row. */
static int
compare(struct rig *rig, const char *name, struct side *sides, size_t count, struct fw_error *error)
{
	const struct job_round *round = &sides->round;
	const double bytes =
		(double)round->count * job_parts(round->collective) * job_type_size(round->type);
	double time = 0;

	if (rig->over_tcp.mpirun.id == 0 && start_rig(rig, error) < 0)
		return -1;
	for (struct side *side = sides; side < sides + count; side++) {
		if (warm_up(rig, side, error) < 0)
			return -1;
	}
	for (uint64_t turn = 0; turn < rig->bench->runs * count; turn++) {
		if (measure(rig, &sides[turn % count], &time, error) < 0)
			return -1;
		sides[turn % count].rates[turn / count] =
			(bytes >= LEAST_FOR_GBPS ? 8 * bytes : FW_MS) / time;
	}
	for (struct side *side = sides + 1; side < sides + count; side++) {
		char *row = fw_format("%s%s", name, side->suffix);
		const struct bench_case item = {.name = row,
						.unit = bytes >= LEAST_FOR_GBPS ? "Gb/s" : "k/s",
						.baseline = side->name};

		bench_report(rig->bench, &item, sides->rates, side->rates);
		free(row);
	}
	return 0;
}

static int
run_case(struct rig *rig, const char *name, struct job_round round, struct fw_error *error)
{
	struct side sides[] = {
		{"through the switch", "", &rig->over_tcp, round, {0}},
		{"Open MPI over TCP", "", &rig->over_tcp, round, {0}},
		{"Open MPI over shared memory", "/shm", &rig->over_memory, round, {0}},
	};

	if (round.type != JOB_BF16) {
		sides[1].round.path = sides[2].round.path = JOB_OPEN_MPI;
		return compare(rig, name, sides, FW_COUNT(sides), error);
	}
	sides[0].round.path = sides[1].round.path = JOB_LIBRARY;
	sides[1].name = "fp32 through libflitway";
	sides[1].round.type = JOB_FP32;
	sides[1].round.count /= 2;
	return compare(rig, name, sides, 2, error);
}

/* `size` is that of the larger buffer, though each rank's part has at least one element. */
static int
consider(struct rig *rig, struct job_round round, const struct size *size, bool odd,
	 struct fw_error *error)
{
	static const char *const collectives[JOB_COLLECTIVES] = {
		"allreduce", "reduce", "reduce-scatter", "bcast", "allgather", "barrier"};
	static const char *const types[JOB_TYPES] = {"-fp32", "-fp64", "-int32", "-bf16"};
	const bool is_quick = option_value(rig->bench->arguments, "quick") != NULL;
	char name[LONGEST_NAME];

	if (is_quick && (!size->is_main || odd || rig->keyed || round.nonblocking ||
			 round.type == JOB_FP64 || round.type == JOB_INT32))
		return 0;
	round.count = size->bytes / job_parts(round.collective) / job_type_size(round.type);
	round.count = FW_MAX(round.count, 1) | odd;
	snprintf(name, sizeof(name), "mpi/%s%s%s%s%s%s", round.nonblocking ? "i" : "",
		 collectives[round.collective],
		 round.collective == JOB_ALL_REDUCE ? types[round.type] : "", size->name,
		 odd ? "-odd" : "", rig->keyed ? "-keyed" : "");
	if (!bench_wants(rig->bench, name) &&
	    !(strcmp(name, HEADLINE) == 0 && bench_wants(rig->bench, "mpi")))
		return 0;
	return run_case(rig, name, round, error) < 0 ? fw_fail_within(error, "%s", name) : 0;
}

static int
run_sizes(struct rig *rig, struct job_round round, bool odd, struct fw_error *error)
{
	if (round.collective == JOB_BARRIER)
		return consider(rig, round, &(struct size){"", 0, true}, false, error);
	for (const struct size *size = sizes; size < sizes + FW_COUNT(sizes); size++) {
		if ((size->is_main || !round.nonblocking) &&
		    consider(rig, round, size, odd, error) < 0)
			return -1;
	}
	return 0;
}

static int
run_cases(struct rig *rig, struct fw_error *error)
{
	for (enum job_type type = 0; type < JOB_TYPES; type++) {
		const struct job_round round = {.collective = JOB_ALL_REDUCE, .type = type};

		if (run_sizes(rig, round, false, error) < 0 ||
		    (type != JOB_BF16 && run_sizes(rig, round, true, error) < 0))
			return -1;
	}
	/* The other blocking forms, and then all the non-blocking ones. */
	for (int form = JOB_ALL_REDUCE + 1; form < 2 * JOB_COLLECTIVES; form++) {
		const struct job_round round = {.collective = form % JOB_COLLECTIVES,
						.nonblocking = form >= JOB_COLLECTIVES};

		if (run_sizes(rig, round, false, error) < 0)
			return -1;
	}
	return 0;
}

/* They lie beside the libflitway that this program would load, unless --build says otherwise. */
static int
find_programs(struct rig *rig, struct fw_error *error)
{
	const char *build = option_value(rig->bench->arguments, "build");
	void *library = build == NULL ? dlopen("libflitway.so.0", RTLD_LAZY) : NULL;
	char *program;
	bool found;

	if (build != NULL)
		snprintf(rig->folder, sizeof(rig->folder), "%s", build);
	else if (library == NULL || dlinfo(library, RTLD_DI_ORIGIN, rig->folder) < 0)
		return fw_fail(error, "mpi: %s", dlerror());
	program = fw_format("%s/" RANK_PROGRAM, rig->folder);
	found = access(program, X_OK) == 0;
	if (!found)
		fw_fail(error, "mpi: %s is missing; install Open MPI, and build everything",
			program);
	free(program);
	return found ? 0 : -1;
}

int
bench_mpi(struct bench *bench, struct fw_error *error)
{
	struct rig rig = {.bench = bench,
			  .pod_file = -1,
			  .key_file = -1,
			  .over_tcp.rounds = {-1, -1},
			  .over_memory.rounds = {-1, -1}};
	int status = find_programs(&rig, error);

	if (bench->name_width < LONGEST_NAME) {
		bench->name_width = LONGEST_NAME;
		bench->has_heading = false;
	}
	for (int keyed = 0; keyed < 2 && status == 0; keyed++) {
		rig.keyed = keyed;
		status = stop_rig(&rig, run_cases(&rig, error), error);
	}
	return status;
}
