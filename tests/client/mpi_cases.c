/* SPDX-License-Identifier: Apache-2.0 */
/*
 * mpi_cases [pause | SWITCH_PID]: an MPI program for four ranks, right with or without the preload.
 * Rank 0 prints the statistics that the preload should have. With an argument, it stops a rank for
 * a while; or for longer than the timeout, and then kills that switch.
 */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RANKS 4
#define COUNT 300
#define WORLD MPI_COMM_WORLD
#define REQUIRE(condition) require(condition, #condition, __LINE__)

static int rank;
static atomic_int switched, left;
static int in[RANKS * COUNT], out[2 * RANKS * COUNT];

static void
require(bool holds, const char *condition, int line)
{
	if (!holds) {
		fprintf(stderr, "rank %d, line %d: not true: %s\n", rank, line, condition);
		MPI_Abort(WORLD, 1);
	}
}

static void
fill(void)
{
	for (int i = 0; i < RANKS * COUNT; i++)
		in[i] = i * (rank + 1);
	memset(out, 0, sizeof(out));
}

/* `values` are the sums of what fill() gave, from element `first` on. */
static void
require_sums(const int *values, int first)
{
	for (int i = 0; i < COUNT; i++)
		REQUIRE(values[i] == 10 * (first + i));
	switched++;
}

static void
require_inputs_from(int first)
{
	for (int i = first; i < RANKS * COUNT; i++)
		REQUIRE(in[i] == i * (rank + 1));
}

static void
reduce_plainly_and_in_place(void)
{
	const int counts[RANKS] = {COUNT, COUNT, COUNT, COUNT};

	fill();
	MPI_Allreduce(in, out, COUNT, MPI_INT, MPI_SUM, WORLD);
	require_sums(out, 0);
	MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, WORLD);
	require_sums(out, rank * COUNT);
	MPI_Reduce_scatter_block(MPI_IN_PLACE, in, COUNT, MPI_INT, MPI_SUM, WORLD);
	require_sums(in, rank * COUNT);
	require_inputs_from(COUNT);
	fill();
	MPI_Reduce_scatter(MPI_IN_PLACE, in, counts, MPI_INT, MPI_SUM, WORLD);
	require_sums(in, rank * COUNT);
	require_inputs_from(COUNT);
	fill();
	MPI_Reduce(rank == 0 ? MPI_IN_PLACE : in, rank == 0 ? in : NULL, COUNT, MPI_INT, MPI_SUM, 0,
		   WORLD);
	if (rank == 0)
		require_sums(in, 0);
	else
		REQUIRE(in[1] == rank + 1);
	fill();
	MPI_Allreduce(MPI_IN_PLACE, in, COUNT, MPI_INT, MPI_SUM, WORLD);
	require_sums(in, 0);
}

static void
reduce_other_types(void)
{
	unsigned short high = rank == 1 ? 0x8000 : 1;
	unsigned char bits = 1 << rank;
	long long low = rank - 2LL;
	double factor = rank + 0.5;

	MPI_Allreduce(MPI_IN_PLACE, &high, 1, MPI_UNSIGNED_SHORT, MPI_MAX, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_BYTE, MPI_BXOR, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &low, 1, MPI_LONG_LONG, MPI_MIN, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &factor, 1, MPI_DOUBLE, MPI_PROD, WORLD);
	REQUIRE(high == 0x8000 && bits == 15 && low == -2 && factor == 6.5625);
	switched += 4;
}

static void
add_and_count(void *from, void *to, int *count, __attribute__((unused)) MPI_Datatype *datatype)
{
	for (int i = 0; i < *count; i++)
		((int *)to)[i] += ((int *)from)[i] + 1;
}

static void
leave_the_rest_to_mpi(void)
{
	int pair[2] = {-rank, rank}, one = 1;
	long double wide = rank;
	MPI_Op op;

	MPI_Op_create(add_and_count, 1, &op);
	MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, op, WORLD);
	MPI_Op_free(&op);
	MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2INT, MPI_MINLOC, WORLD);
	MPI_Allreduce(MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
	REQUIRE(one == 7 && pair[0] == -3 && pair[1] == 3 && wide == 6);
	fill();
	MPI_Reduce_scatter(in, out, (int[]){1, 1, 1, 2}, MPI_INT, MPI_SUM, WORLD);
	REQUIRE(out[0] == 10 * rank);
	left += 4;
}

/* Odd ranks keep their integers two apart, and even ranks side by side. */
static void
move_between_layouts(void)
{
	const int step = rank % 2 == 0 ? 1 : 2, count = step == 1 ? COUNT : 1;
	MPI_Datatype vector, spaced, type;

	MPI_Type_vector(COUNT, 1, 2, MPI_INT, &vector);
	MPI_Type_create_resized(vector, 0, sizeof(int[2 * COUNT]), &spaced);
	MPI_Type_commit(&spaced);
	type = step == 1 ? MPI_INT : spaced;
	for (int root = 0; root < 2; root++) {
		fill();
		for (int i = 0; i < COUNT && rank == root; i++)
			out[i * step] = i + 1;
		MPI_Bcast(out, count, type, root, WORLD);
		for (int i = 0; i < COUNT * step; i++)
			REQUIRE(out[i] == (i % step == 0 ? i / step + 1 : 0));
	}
	for (int in_place = 0; in_place < 2; in_place++) {
		fill();
		for (int i = 0; i < COUNT && in_place; i++)
			out[(rank * COUNT + i) * step] = in[i];
		MPI_Allgather(in_place ? MPI_IN_PLACE : in, COUNT, MPI_INT, out, count, type,
			      WORLD);
		for (int i = 0; i < RANKS * COUNT; i++)
			REQUIRE(out[i * step] == i % COUNT * (i / COUNT + 1));
	}
	MPI_Type_free(&spaced);
	MPI_Type_free(&vector);
	switched += 4;
}

static int
sum_of_ranks(MPI_Comm comm)
{
	int sum;

	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
	return sum;
}

static void
use_parts_of_the_world(void)
{
	MPI_Comm half, between;
	int members[2];

	MPI_Comm_split(WORLD, rank % 2, -rank, &half);
	MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, half);
	REQUIRE(members[0] == rank % 2 + 2 && members[1] == rank % 2);
	MPI_Intercomm_create(half, 0, WORLD, 3 - rank % 2, 0, &between);
	REQUIRE(sum_of_ranks(between) == (rank % 2 == 0 ? 4 : 2));
	REQUIRE(sum_of_ranks(MPI_COMM_SELF) == rank);
	MPI_Comm_free(&between);
	MPI_Comm_free(&half);
	switched++;
	left += 2;
}

static void *
reduce_on_a_duplicate(void *comm)
{
	for (int i = 0; i < 20; i++, switched++)
		REQUIRE(sum_of_ranks(comm) == 6);
	return NULL;
}

static void
use_duplicates_at_once(void)
{
	MPI_Comm duplicate;
	pthread_t thread;
	double value;

	MPI_Comm_dup(WORLD, &duplicate);
	REQUIRE(pthread_create(&thread, NULL, reduce_on_a_duplicate, duplicate) == 0);
	for (int i = 0; i < 20; i++, switched++) {
		value = rank == 1 ? i : -1;
		MPI_Bcast(&value, 1, MPI_DOUBLE, 1, WORLD);
		REQUIRE(value == i);
	}
	pthread_join(thread, NULL);
	MPI_Comm_free(&duplicate);
}

/* Rank 1 comes to the barrier only if rank 0 goes on sending from within it. */
static void
send_across_a_barrier(void)
{
	static char message[8 << 20];
	const bool sends = rank == 0;
	MPI_Request request;

	message[sizeof(message) - 1] = sends ? 'x' : 0;
	if (sends)
		MPI_Isend(message, sizeof(message), MPI_CHAR, 1, 0, WORLD, &request);
	if (rank == 1)
		MPI_Recv(message, sizeof(message), MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
	if (sends)
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	REQUIRE(rank > 1 || message[sizeof(message) - 1] == 'x');
	switched++;
}

static void
require_barrier_to_blame(const char *culprit)
{
	const int code = MPI_Barrier(WORLD);
	char text[MPI_MAX_ERROR_STRING];
	int class, length;

	MPI_Error_class(code, &class);
	MPI_Error_string(code, text, &length);
	require(class == MPI_ERR_OTHER && strstr(text, culprit) != NULL, text, __LINE__);
}

/* For longer than its link's timeout. */
static void
pause_a_rank(void)
{
	struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
	timer_t timer;

	fill();
	if (rank == 3) {
		REQUIRE(timer_create(CLOCK_MONOTONIC, &wake, &timer) == 0);
		REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 3}, NULL) ==
			0);
		raise(SIGSTOP);
	}
	MPI_Allreduce(MPI_IN_PLACE, in, COUNT, MPI_INT, MPI_SUM, WORLD);
	require_sums(in, 0);
}

/* It stays stopped for all of FLITWAY_MPI_TIMEOUT, and mpirun does not end the job for that. */
static void
lose_a_rank(void)
{
	int pid = getpid();
	MPI_Comm others;

	MPI_Bcast(&pid, 1, MPI_INT, 3, WORLD);
	MPI_Comm_split(WORLD, rank == 3, 0, &others);
	PMPI_Barrier(WORLD);
	if (rank == 3)
		raise(SIGSTOP);
	else
		require_barrier_to_blame("rank 3 (gpu3)");
	PMPI_Barrier(others);
	REQUIRE(rank != 0 || kill(pid, SIGCONT) == 0);
	MPI_Comm_free(&others);
}

static void
lose_the_switch(int pid)
{
	REQUIRE(rank != 0 || (pid > 1 && kill(pid, SIGKILL) == 0));
	PMPI_Barrier(WORLD);
	require_barrier_to_blame("switch");
}

int
main(int argc, char **argv)
{
	int provided;

	MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(WORLD, &rank);
	REQUIRE(provided == MPI_THREAD_MULTIPLE);
	if (argc > 1 && strcmp(argv[1], "pause") == 0) {
		pause_a_rank();
		return MPI_Finalize();
	}
	if (argc > 1) {
		MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
		lose_a_rank();
		lose_the_switch((int)strtol(argv[1], NULL, 10));
		return MPI_Finalize();
	}
	reduce_plainly_and_in_place();
	reduce_other_types();
	leave_the_rest_to_mpi();
	move_between_layouts();
	use_parts_of_the_world();
	use_duplicates_at_once();
	send_across_a_barrier();
	if (rank == 0)
		printf("sent %d calls through the switch, and left %d to MPI\n", switched, left);
	return MPI_Finalize();
}
