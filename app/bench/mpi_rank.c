/* SPDX-License-Identifier: Apache-2.0 */
/*
 * flitway-bench-mpi PIPE [POD]: a rank of `bench mpi`, which times and verifies one round after
 * another, and sleeps in between. It is a program of its own, so that flitway needs no MPI. It has
 * one thread.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <flitway.h>

#include "mpi_job.h"

/* The sum of four numbers below this is exact in every type, and in any order. */
#define VALUES 61
#define ROOT 0
#define WORLD MPI_COMM_WORLD

#define FUNCTIONS(X)                 \
	X(MPI_Allreduce)             \
	X(MPI_Iallreduce)            \
	X(MPI_Reduce)                \
	X(MPI_Ireduce)               \
	X(MPI_Reduce_scatter_block)  \
	X(MPI_Ireduce_scatter_block) \
	X(MPI_Bcast)                 \
	X(MPI_Ibcast)                \
	X(MPI_Allgather)             \
	X(MPI_Iallgather)            \
	X(MPI_Barrier)               \
	X(MPI_Ibarrier)

#define MEMBER(name) typeof(name) *(name);
static struct functions {
	FUNCTIONS(MEMBER)
} preloaded, open_mpi;

static int rank;
static struct flitway_node *node;
static struct flitway_group *group;

static void
require(bool holds, const char *otherwise)
{
	if (holds)
		return;
	fprintf(stderr, "rank %d: %s\n", rank, otherwise);
	exit(EXIT_FAILURE);
}

static void
check(int status)
{
	require(status >= 0, flitway_last_error());
}

/* Open MPI's own are found in its library, which is the one that has a function the preload lacks.
 */
static void
find_functions(void)
{
	Dl_info place;
	void *library;

	require(dladdr(dlsym(RTLD_NEXT, "PMPI_Wtime"), &place) != 0, "cannot find libmpi");
	library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	require(library != NULL, "cannot open libmpi");
#define FIND(name) preloaded.name = (name), open_mpi.name = dlsym(library, #name);
	FUNCTIONS(FIND)
}

static void
join(const char *pod)
{
	int ranks[JOB_RANKS];

	for (int each = 0; each < JOB_RANKS; each++)
		ranks[each] = JOB_RANKS + each;
	check(flitway_open_rank(pod, ranks[rank], JOB_TIMEOUT_SECONDS * 1000000L / 2, &node));
	check(flitway_group_create(node, ranks, JOB_RANKS, 0, &group));
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not follow function pointers. */
static void
call_mpi(const struct job_round *round, const void *in, void *out)
{
	static const MPI_Datatype types[JOB_TYPES] = {
		[JOB_FP32] = MPI_FLOAT, [JOB_FP64] = MPI_DOUBLE, [JOB_INT32] = MPI_INT32_T};
	const struct functions *mpi = round->path == JOB_PRELOAD ? &preloaded : &open_mpi;
	MPI_Datatype type = types[round->type];
	const int count = (int)round->count;
	MPI_Request request;

#define CALL(blocking, started, ...)                                    \
	(round->nonblocking ? mpi->MPI_##started(__VA_ARGS__, &request) \
			    : mpi->MPI_##blocking(__VA_ARGS__))
	if (round->collective == JOB_ALL_REDUCE)
		CALL(Allreduce, Iallreduce, in, out, count, type, MPI_SUM, WORLD);
	else if (round->collective == JOB_REDUCE)
		CALL(Reduce, Ireduce, in, out, count, type, MPI_SUM, ROOT, WORLD);
	else if (round->collective == JOB_REDUCE_SCATTER)
		CALL(Reduce_scatter_block, Ireduce_scatter_block, in, out, count, type, MPI_SUM,
		     WORLD);
	else if (round->collective == JOB_BROADCAST)
		CALL(Bcast, Ibcast, rank == ROOT ? (void *)in : out, count, type, ROOT, WORLD);
	else if (round->collective == JOB_ALL_GATHER)
		CALL(Allgather, Iallgather, in, count, type, out, count, type, WORLD);
	else
		CALL(Barrier, Ibarrier, WORLD);
	if (round->nonblocking)
		MPI_Wait(&request, MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void
call(const struct job_round *round, const void *in, void *out)
{
	if (round->path != JOB_LIBRARY)
		call_mpi(round, in, out);
	else if (round->collective == JOB_BARRIER)
		check(flitway_barrier(group, NULL));
	else
		check(flitway_all_reduce(group, in, out, round->count,
					 round->type == JOB_BF16 ? FLITWAY_BF16 : FLITWAY_FP32,
					 FLITWAY_SUM, NULL));
}

static void
encode(enum job_type type, int value, char *place)
{
	const float single = (float)value;

	if (type == JOB_FP64)
		memcpy(place, &(double){value}, sizeof(double));
	else if (type == JOB_INT32)
		memcpy(place, &value, sizeof(value));
	else /* A bf16 is the upper half of an fp32. */
		memcpy(place, (const char *)(&single + 1) - job_type_size(type),
		       job_type_size(type));
}

/* Elements `first` and up of the sum of the inputs of some ranks. Each repeats after VALUES. */
static void
generate(const struct job_round *round, int lowest_rank, int ranks, size_t first, size_t count,
	 char *place)
{
	const size_t size = job_type_size(round->type), period = FW_MIN(count, VALUES);

	for (size_t index = 0; index < period; index++) {
		int sum = 0;

		for (int each = lowest_rank; each < lowest_rank + ranks; each++)
			sum += (int)((first + index + round->seed) * (each + 1) % VALUES);
		encode(round->type, sum, place + index * size);
	}
	for (size_t done = period; done < count; done *= 2)
		memcpy(place + done * size, place, FW_MIN(done, count - done) * size);
}

/* Writes over `expected` what the collective writes over this rank's output. */
static void
expect(const struct job_round *round, char *expected)
{
	const size_t count = round->count, bytes = count * job_type_size(round->type);
	const enum job_collective collective = round->collective;

	if (collective == JOB_ALL_REDUCE || (collective == JOB_REDUCE && rank == ROOT))
		generate(round, 0, JOB_RANKS, 0, count, expected);
	if (collective == JOB_REDUCE_SCATTER)
		generate(round, 0, JOB_RANKS, rank * count, count, expected);
	if (collective == JOB_BROADCAST && rank != ROOT)
		generate(round, ROOT, 1, 0, count, expected);
	for (int each = 0; collective == JOB_ALL_GATHER && each < JOB_RANKS; each++)
		generate(round, each, 1, 0, count, expected + each * bytes);
}

static void
run(const struct job_round *round)
{
	/* They are kept, so that no round but the first of a size meets new pages. */
	static char *input, *output, *expected;
	static size_t capacity;
	const size_t elements = (size_t)round->count * job_parts(round->collective);
	/* One more, which no call may touch. */
	const size_t bytes = (elements + 1) * job_type_size(round->type);
	double time;

	if (input == NULL || bytes > capacity) {
		capacity = (bytes + FW_CACHE_LINE) & -FW_CACHE_LINE;
		free(input);
		input = aligned_alloc(FW_CACHE_LINE, 3 * capacity);
		require(input != NULL, "out of memory");
		output = input + capacity;
		expected = output + capacity;
	}
	generate(round, rank, 1, 0, elements, input);
	memset(expected, -1, bytes);
	memset(output, -1, bytes);
	call(&(struct job_round){.collective = JOB_BARRIER, .path = round->path}, NULL, NULL);
	time = MPI_Wtime();
	for (uint32_t done = 0; done < round->calls; done++)
		call(round, input, output);
	time = MPI_Wtime() - time;
	/* No rank verifies while another is timed, and no other job starts while one verifies. */
	open_mpi.MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, WORLD);
	expect(round, expected);
	require(memcmp(output, expected, bytes) == 0, "its result is wrong");
	open_mpi.MPI_Barrier(WORLD);
	if (rank == 0)
		printf(JOB_ANSWER_FORMAT, time * FW_SECOND);
	fflush(stdout);
}

int
main(int argc, char **argv)
{
	struct job_round round;
	int size, rounds;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	rounds = argc > 1 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	require(size == JOB_RANKS && rounds >= 0,
		"this program is for 'flitway bench mpi' to start");
	find_functions();
	if (argc > 2)
		join(argv[2]);
	/* A round needs every rank, so none can come back for another's copy. */
	while (read(rounds, &round, sizeof(round)) == sizeof(round))
		run(&round);
	flitway_close(node);
	return MPI_Finalize();
}
