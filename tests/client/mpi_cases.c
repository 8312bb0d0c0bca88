/* SPDX-License-Identifier: Apache-2.0 */
/*
 * mpi_cases [single | pause | mismatch | SWITCH_PID]: an MPI program for four ranks, for the
 * preload. Rank 0 prints the statistics that the preload should have. With `single` it has only one
 * thread. With `pause` it stops a rank for a while. With `mismatch` a reduction fails after it has
 * returned. With a number, it stops a rank for longer than the timeout, and then kills that switch.
 */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define RANKS 4
#define COUNT 300
#define WORLD MPI_COMM_WORLD
#define MANY 40
#define REQUIRE(condition) require(condition, #condition, __LINE__)

/* Runs a collective in the form that is being tested. */
#define RUN(blocking, nonblocking, ...) \
	(blocks ? MPI_##blocking(__VA_ARGS__) : finish(MPI_##nonblocking(__VA_ARGS__, &pending)))

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few of the non-blocking calls. */
static bool blocks = true;
static MPI_Request pending;
static int rank;
static sigset_t go_on;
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

static int
finish(int result)
{
	return result != MPI_SUCCESS ? result : MPI_Wait(&pending, MPI_STATUS_IGNORE);
}

/* A barrier that does not use the switch. */
static void
meet(MPI_Comm comm)
{
	MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_LOR, comm);
	left++;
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
	RUN(Allreduce, Iallreduce, in, out, COUNT, MPI_INT, MPI_SUM, WORLD);
	require_sums(out, 0);
	RUN(Reduce_scatter, Ireduce_scatter, in, out, counts, MPI_INT, MPI_SUM, WORLD);
	require_sums(out, rank * COUNT);
	RUN(Reduce_scatter_block, Ireduce_scatter_block, MPI_IN_PLACE, in, COUNT, MPI_INT, MPI_SUM,
	    WORLD);
	require_sums(in, rank * COUNT);
	require_inputs_from(COUNT);
	fill();
	RUN(Reduce_scatter, Ireduce_scatter, MPI_IN_PLACE, in, counts, MPI_INT, MPI_SUM, WORLD);
	require_sums(in, rank * COUNT);
	require_inputs_from(COUNT);
	fill();
	RUN(Reduce, Ireduce, rank == 0 ? MPI_IN_PLACE : in, rank == 0 ? in : NULL, COUNT, MPI_INT,
	    MPI_SUM, 0, WORLD);
	if (rank == 0)
		require_sums(in, 0);
	else
		REQUIRE(in[1] == rank + 1);
	fill();
	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, in, COUNT, MPI_INT, MPI_SUM, WORLD);
	require_sums(in, 0);
}

static void
reduce_other_types(void)
{
	unsigned short high = rank == 1 ? 0x8000 : 1;
	unsigned char bits = 1 << rank;
	long long low = rank - 2LL;
	double factor = rank + 0.5;

	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, &high, 1, MPI_UNSIGNED_SHORT, MPI_MAX, WORLD);
	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, &bits, 1, MPI_BYTE, MPI_BXOR, WORLD);
	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, &low, 1, MPI_LONG_LONG, MPI_MIN, WORLD);
	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, &factor, 1, MPI_DOUBLE, MPI_PROD, WORLD);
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
	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, &one, 1, MPI_INT, op, WORLD);
	MPI_Op_free(&op);
	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, pair, 1, MPI_2INT, MPI_MINLOC, WORLD);
	RUN(Allreduce, Iallreduce, MPI_IN_PLACE, &wide, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
	REQUIRE(one == 7 && pair[0] == -3 && pair[1] == 3 && wide == 6);
	fill();
	RUN(Reduce_scatter, Ireduce_scatter, in, out, (int[]){1, 1, 1, 2}, MPI_INT, MPI_SUM, WORLD);
	REQUIRE(out[0] == 10 * rank);
	left += 4;
}

/* Each rank gives its number to each that the collective lets it reach. */
static void
require_ranks(int first, int count)
{
	for (int i = 0; i < count; i++)
		REQUIRE(out[i] == first + i);
	memset(out, -1, sizeof(int[RANKS]));
	left++;
}

static void
count_what_is_never_offloaded(void)
{
	const int own[] = {rank, rank, rank, rank}, ones[] = {1, 1, 1, 1}, order[] = {0, 1, 2, 3};
	const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
	const int offsets[] = {0, 4, 8, 12}, gathered = rank == 0 ? RANKS : 0, next = rank ^ 1;
	const MPI_Aint start[] = {0};
	MPI_Comm pairs;

	RUN(Gather, Igather, own, 1, MPI_INT, out, 1, MPI_INT, 0, WORLD);
	require_ranks(0, gathered);
	RUN(Gatherv, Igatherv, own, 1, MPI_INT, out, ones, order, MPI_INT, 0, WORLD);
	require_ranks(0, gathered);
	RUN(Scatter, Iscatter, order, 1, MPI_INT, out, 1, MPI_INT, 1, WORLD);
	require_ranks(rank, 1);
	RUN(Scatterv, Iscatterv, order, ones, order, MPI_INT, out, 1, MPI_INT, 1, WORLD);
	require_ranks(rank, 1);
	RUN(Allgatherv, Iallgatherv, own, 1, MPI_INT, out, ones, order, MPI_INT, WORLD);
	require_ranks(0, RANKS);
	RUN(Alltoall, Ialltoall, own, 1, MPI_INT, out, 1, MPI_INT, WORLD);
	require_ranks(0, RANKS);
	RUN(Alltoallv, Ialltoallv, own, ones, order, MPI_INT, out, ones, order, MPI_INT, WORLD);
	require_ranks(0, RANKS);
	RUN(Alltoallw, Ialltoallw, own, ones, offsets, types, out, ones, offsets, types, WORLD);
	require_ranks(0, RANKS);
	RUN(Scan, Iscan, ones, out, 1, MPI_INT, MPI_SUM, WORLD);
	require_ranks(rank + 1, 1);
	RUN(Exscan, Iexscan, ones, out, 1, MPI_INT, MPI_SUM, WORLD);
	require_ranks(rank, rank > 0);

	MPI_Dist_graph_create_adjacent(WORLD, 1, &next, ones, 1, &next, ones, MPI_INFO_NULL, 0,
				       &pairs);
	RUN(Neighbor_allgather, Ineighbor_allgather, own, 1, MPI_INT, out, 1, MPI_INT, pairs);
	require_ranks(next, 1);
	RUN(Neighbor_allgatherv, Ineighbor_allgatherv, own, 1, MPI_INT, out, ones, order, MPI_INT,
	    pairs);
	require_ranks(next, 1);
	RUN(Neighbor_alltoall, Ineighbor_alltoall, own, 1, MPI_INT, out, 1, MPI_INT, pairs);
	require_ranks(next, 1);
	RUN(Neighbor_alltoallv, Ineighbor_alltoallv, own, ones, order, MPI_INT, out, ones, order,
	    MPI_INT, pairs);
	require_ranks(next, 1);
	RUN(Neighbor_alltoallw, Ineighbor_alltoallw, own, ones, start, types, out, ones, start,
	    types, pairs);
	require_ranks(next, 1);
	RUN(Barrier, Ibarrier, pairs);
	switched++;
	MPI_Comm_free(&pairs);
}

static void
let_mpi_refuse_bad_arguments(void)
{
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	REQUIRE(RUN(Bcast, Ibcast, in, 1, MPI_INT, RANKS, WORLD) == MPI_ERR_ROOT);
	REQUIRE(RUN(Bcast, Ibcast, in, 1, MPI_DATATYPE_NULL, 0, WORLD) == MPI_ERR_TYPE);
	REQUIRE(RUN(Allreduce, Iallreduce, in, out, -1, MPI_INT, MPI_SUM, WORLD) == MPI_ERR_COUNT);
	REQUIRE(RUN(Allreduce, Iallreduce, in, out, 1, MPI_FLOAT, MPI_BOR, WORLD) == MPI_ERR_OP);
	REQUIRE(RUN(Barrier, Ibarrier, MPI_COMM_NULL) == MPI_ERR_COMM);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
	left += 5;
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
		RUN(Bcast, Ibcast, out, count, type, root, WORLD);
		for (int i = 0; i < COUNT * step; i++)
			REQUIRE(out[i] == (i % step == 0 ? i / step + 1 : 0));
	}
	for (int in_place = 0; in_place < 2; in_place++) {
		fill();
		for (int i = 0; i < COUNT && in_place; i++)
			out[(rank * COUNT + i) * step] = in[i];
		RUN(Allgather, Iallgather, in_place ? MPI_IN_PLACE : in, COUNT, MPI_INT, out, count,
		    type, WORLD);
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

/* Each rank starts its calls before the next has begun, and then lets that one begin. */
static void
mix_requests(void)
{
	enum {
		CALLS = 20,
		REQUESTS = CALLS + 2
	};
	MPI_Request requests[REQUESTS];
	int sums[CALLS], token = 0, index, count, indices[REQUESTS];
	MPI_Comm fresh;

	for (int way = 0; way < 4; way++, switched += CALLS) {
		MPI_Comm_dup(WORLD, &fresh);
		if (rank > 0)
			MPI_Recv(&token, 1, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
		for (int i = 0; i < CALLS; i++) {
			sums[i] = rank * i;
			MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, fresh,
				       &requests[i]);
		}
		MPI_Test(&requests[0], &count, MPI_STATUS_IGNORE);
		REQUIRE(!count || rank == RANKS - 1);
		MPI_Isend(&way, 1, MPI_INT, (rank + 1) % RANKS, 0, WORLD, &requests[CALLS]);
		MPI_Irecv(&token, 1, MPI_INT, rank == 0 ? RANKS - 1 : MPI_PROC_NULL, 0, WORLD,
			  &requests[CALLS + 1]);
		if (way == 0)
			MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
		for (index = 0; way == 1 && index != MPI_UNDEFINED;)
			MPI_Waitany(REQUESTS, requests, &index, MPI_STATUS_IGNORE);
		for (count = 0; way == 2 && count != MPI_UNDEFINED;)
			MPI_Testsome(REQUESTS, requests, &count, indices, MPI_STATUSES_IGNORE);
		for (int i = REQUESTS - 1; way == 3 && i >= 0; i--)
			MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
		for (int i = 0; i < CALLS; i++)
			REQUIRE(sums[i] == 6 * i && requests[i] == MPI_REQUEST_NULL);
		REQUIRE(token == way);
		MPI_Comm_free(&fresh);
	}
}

static void
free_the_arguments_early(void)
{
	int values[3] = {rank + 1, rank + 1, rank + 1};
	MPI_Datatype ends;
	MPI_Comm comm;

	MPI_Comm_dup(WORLD, &comm);
	MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
	MPI_Type_commit(&ends);
	MPI_Ibcast(values, 1, ends, 2, comm, &pending);
	MPI_Type_free(&ends);
	MPI_Comm_free(&comm);
	finish(MPI_SUCCESS);
	REQUIRE(values[0] == 3 && values[1] == rank + 1 && values[2] == 3);
	switched++;
}

/* MPI's own collectives for the duplicate come between ours, at a different place on each rank. */
static void
reduce_while_duplicating(void)
{
	MPI_Request duplication;
	MPI_Comm comm;

	MPI_Comm_idup(WORLD, &comm, &duplication);
	for (int i = 0; i < 20; i++, switched++)
		REQUIRE(sum_of_ranks(WORLD) == 6);
	MPI_Wait(&duplication, MPI_STATUS_IGNORE);
	finish(MPI_Ibarrier(comm, &pending));
	REQUIRE(sum_of_ranks(comm) == 6);
	finish(MPI_Ibarrier(comm, &pending));
	MPI_Comm_free(&comm);
	switched += 3;
}

/* The others run ahead of the root, change their input, and free the communicator. */
static void
reduce_in_a_series(void)
{
	const int root = 1;
	MPI_Comm comm;

	MPI_Comm_dup(WORLD, &comm);
	for (int i = 0; i < MANY; i++, switched++) {
		int value = rank * i, sum = -1;

		MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, root, comm);
		*(volatile int *)&value = -1;
		REQUIRE(sum == (rank == root ? 6 * i : -1));
	}
	MPI_Comm_free(&comm);
}

/* The root has not begun when the others return, and they then call nothing until it has ended. */
static void
reduce_behind_the_program(void)
{
	int pid = getpid(), pids[RANKS], sum = 0, caught;
	MPI_Comm comm;

	MPI_Comm_dup(WORLD, &comm);
	if (rank != 0)
		MPI_Reduce(&rank, NULL, 1, MPI_INT, MPI_SUM, 0, comm);
	MPI_Gather(&pid, 1, MPI_INT, pids, 1, MPI_INT, 0, WORLD);
	if (rank == 0)
		MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, comm);
	for (int other = 1; other < RANKS && rank == 0; other++)
		REQUIRE(sum == 6 && kill(pids[other], SIGRTMIN) == 0);
	REQUIRE(rank == 0 || sigwait(&go_on, &caught) == 0);
	MPI_Comm_free(&comm);
	switched++;
	left++;
}

/* The root ignores the error, so only a rank that has returned already can report it. */
static void
fail_after_returning(void)
{
	if (rank == 0)
		MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Reduce(in, out, rank == 0 ? 2 : 1, MPI_INT, MPI_SUM, 0, WORLD);
}

static struct lane {
	MPI_Comm comm;
	int value;
	pthread_t thread;
} lanes[MANY];
static atomic_int lanes_begun;

static void *
reduce_in_a_lane(void *argument)
{
	struct lane *lane = argument;

	lanes_begun++;
	MPI_Allreduce(MPI_IN_PLACE, &lane->value, 1, MPI_INT, MPI_SUM, lane->comm);
	return NULL;
}

/* Even and odd ranks start the collectives of many communicators in opposite orders. */
static void
cross_many_communicators(bool has_threads)
{
	MPI_Request requests[MANY];

	for (int i = 0; i < MANY; i++) {
		MPI_Comm_dup(WORLD, &lanes[i].comm);
		lanes[i].value = i;
	}
	for (int step = 0; step < MANY; step++) {
		struct lane *lane = &lanes[rank % 2 == 0 ? step : MANY - 1 - step];

		MPI_Iallreduce(MPI_IN_PLACE, &lane->value, 1, MPI_INT, MPI_SUM, lane->comm,
			       &requests[step]);
	}
	for (int i = 0; i < MANY && !has_threads; i++, switched++)
		REQUIRE(sum_of_ranks(lanes[i].comm) == 6);
	MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
	for (int step = 0; step < MANY && has_threads; step++) {
		struct lane *lane = &lanes[rank % 2 == 0 ? step : MANY - 1 - step];

		REQUIRE(pthread_create(&lane->thread, NULL, reduce_in_a_lane, lane) == 0);
		while (lanes_begun <= step)
			sched_yield();
	}
	for (int i = 0; i < MANY && has_threads; i++)
		pthread_join(lanes[i].thread, NULL);
	for (int i = 0; i < MANY; i++) {
		REQUIRE(lanes[i].value == i * (has_threads ? RANKS * RANKS : RANKS));
		MPI_Comm_free(&lanes[i].comm);
	}
	switched += (1 + has_threads) * MANY;
}

static long
times_asleep(void)
{
	struct rusage usage;

	REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
	return usage.ru_nvcsw;
}

static void
add_to_rank_1(MPI_Win window, int times)
{
	for (int i = 0, old; i < times; i++) {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
		MPI_Fetch_and_op(&(int){1}, &old, MPI_INT, 1, 0, MPI_SUM, window);
		MPI_Win_unlock(1, window);
	}
}

/* MPI does not promise this, but mpi4py's tests rely on it. */
static void
see_an_epoch_end_before_a_barrier(MPI_Win window)
{
	MPI_Group world, peer;
	int has_ended = true;

	MPI_Comm_group(WORLD, &world);
	MPI_Group_incl(world, 1, &(int){rank ^ 1}, &peer);
	(rank % 2 == 0 ? MPI_Win_start : MPI_Win_post)(peer, 0, window);
	MPI_Barrier(WORLD);
	if (rank % 2 == 0)
		MPI_Win_complete(window);
	MPI_Barrier(WORLD);
	if (rank % 2 == 1)
		MPI_Win_test(window, &has_ended);
	REQUIRE(has_ended);
	MPI_Group_free(&peer);
	MPI_Group_free(&world);
	switched += 2;
}

/* Rank 1 serves rank 0 from within one long collective, and then from within many short ones. */
static void
serve_one_sided_calls(void)
{
	enum {
		ADDITIONS = 100
	};
	static volatile int counter;
	MPI_Comm others;
	MPI_Win window;
	long sleeps;

	MPI_Comm_split(WORLD, rank == 0, 0, &others);
	MPI_Win_create((int *)&counter, sizeof(int), 1, MPI_INFO_NULL, WORLD, &window);
	sleeps = times_asleep();
	add_to_rank_1(window, rank == 0 ? ADDITIONS : 0);
	MPI_Barrier(WORLD);
	/* If it slept between its looks at MPI, each addition would have waited for it to wake. */
	REQUIRE(rank != 1 || (counter >= ADDITIONS && times_asleep() - sleeps < ADDITIONS));
	add_to_rank_1(window, rank == 0);
	for (int seen = 0; rank != 0 && seen <= ADDITIONS;) {
		seen = counter;
		MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT, MPI_MAX, others);
	}
	see_an_epoch_end_before_a_barrier(window);
	MPI_Win_free(&window);
	MPI_Comm_free(&others);
	switched++;
}

static void
require_barrier_to_blame(const char *culprit)
{
	const int code = RUN(Barrier, Ibarrier, WORLD);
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
	meet(WORLD);
	if (rank == 3)
		raise(SIGSTOP);
	else
		require_barrier_to_blame("rank 3 (gpu3)");
	meet(others);
	REQUIRE(rank != 0 || kill(pid, SIGCONT) == 0);
	MPI_Comm_free(&others);
}

static void
lose_the_switch(int pid)
{
	REQUIRE(rank != 0 || (pid > 1 && kill(pid, SIGKILL) == 0));
	meet(WORLD);
	require_barrier_to_blame("switch");
	blocks = false;
	require_barrier_to_blame("switch");
}

static void
run_all_cases(bool has_threads)
{
	for (int form = 0; form < 2; form++) {
		blocks = form == 0;
		reduce_plainly_and_in_place();
		reduce_other_types();
		leave_the_rest_to_mpi();
		count_what_is_never_offloaded();
		let_mpi_refuse_bad_arguments();
		move_between_layouts();
	}
	use_parts_of_the_world();
	send_across_a_barrier();
	mix_requests();
	free_the_arguments_early();
	reduce_while_duplicating();
	cross_many_communicators(has_threads);
	/* Open MPI's one-sided calls over TCP do not take threads. */
	if (has_threads)
		use_duplicates_at_once();
	else
		serve_one_sided_calls();
	reduce_behind_the_program();
	/* Last, so that MPI_Finalize finds calls that have not ended. */
	reduce_in_a_series();
	if (rank == 0)
		printf("sent %d calls through the switch, and left %d to MPI\n", switched, left);
}

int
main(int argc, char **argv)
{
	const bool is_single = argc > 1 && strcmp(argv[1], "single") == 0;
	const int required = is_single ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
	int provided;

	sigemptyset(&go_on);
	sigaddset(&go_on, SIGRTMIN);
	pthread_sigmask(SIG_BLOCK, &go_on, NULL);
	MPI_Init_thread(&argc, &argv, required, &provided);
	MPI_Comm_rank(WORLD, &rank);
	REQUIRE(provided == required);
	if (argc == 1 || is_single) {
		run_all_cases(!is_single);
	} else if (strcmp(argv[1], "pause") == 0) {
		pause_a_rank();
	} else if (strcmp(argv[1], "mismatch") == 0) {
		fail_after_returning();
	} else {
		MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
		lose_a_rank();
		lose_the_switch((int)strtol(argv[1], NULL, 10));
	}
	return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
