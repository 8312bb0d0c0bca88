/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Times an fp32 all-reduce twice in one job: as MPI_Allreduce, which the preload takes, and as
 * PMPI_Allreduce, which is always MPI's own. mpi_bench.sh runs it.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RUNS 5
#define LARGEST (16 << 20)

typedef int all_reduce_fn(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);

static float input[LARGEST / sizeof(float)], output[LARGEST / sizeof(float)];
static int rank, size;
static long wrong;

/* Microseconds a call, at the slowest rank. Sums of these small integers are exact in any order. */
static double
measure(all_reduce_fn *all_reduce, int count, int calls, int run)
{
	const int sum_of_ranks = size * (size - 1) / 2;
	double time;

	for (int i = 0; i < count; i++)
		input[i] = (float)((i + run) % 1000 + rank);
	all_reduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
	memset(output, 0, count * sizeof(float));
	PMPI_Barrier(MPI_COMM_WORLD);
	time = MPI_Wtime();
	for (int call = 0; call < calls; call++)
		all_reduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
	time = (MPI_Wtime() - time) / calls * 1e6;
	PMPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		wrong += output[i] != (float)((i + run) % 1000 * size + sum_of_ranks);
	return time;
}

static int
compare(const void *left, const void *right)
{
	const double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double
median(double *times)
{
	qsort(times, RUNS, sizeof(*times), compare);
	return times[RUNS / 2];
}

int
main(int argc, char **argv)
{
	static const struct {
		int bytes, calls;
	} cases[] = {{8, 500}, {64 << 10, 100}, {LARGEST, 2}};

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank == 0)
		printf("%10s %14s %14s %8s %7s\n", "bytes", "flitway (us)", "MPI/TCP (us)",
		       "speed-up", "#wrong");
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		const int count = cases[i].bytes / (int)sizeof(float);
		double ours[RUNS], theirs[RUNS];
		long all_wrong;

		for (int run = 0; run < RUNS; run++) {
			ours[run] = measure(MPI_Allreduce, count, cases[i].calls, run);
			theirs[run] = measure(PMPI_Allreduce, count, cases[i].calls, run);
		}
		PMPI_Allreduce(&wrong, &all_wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		if (rank == 0)
			printf("%10d %14.1f %14.1f %8.2f %7ld\n", cases[i].bytes, median(ours),
			       median(theirs), median(theirs) / median(ours), all_wrong);
	}
	MPI_Finalize();
	return wrong > 0;
}
