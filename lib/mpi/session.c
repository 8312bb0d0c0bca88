/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Joins the pod at MPI_Init, makes a group for each communicator, and waits for requests without
 * stalling MPI. It runs on the thread that calls MPI.
 */
#include "mpi/session.h"

#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define MOST_RANKS 1024
#define MICROSECONDS 1e6
#define DEFAULT_WAIT_US 10000000
/* A rank that waits for the switch lets MPI work this often. */
#define PROGRESS_INTERVAL_US 1000
#define LONGEST_SECONDS 1e6

static struct {
	struct flitway_node *node; /* NULL unless every rank has joined */
	int rank, size;
	int keyval;
	MPI_Comm silent; /* nothing is ever sent on it */
	_Atomic uint64_t next_label;
	_Atomic uint64_t switched, left;
	char error[1100]; /* why this rank cannot use the switch */
} session;

static bool
note_error(const char *text)
{
	snprintf(session.error, sizeof(session.error), "%s", text);
	return false;
}

static bool
succeeds(int status)
{
	return status == FLITWAY_OK || note_error(flitway_last_error());
}

static bool
read_seconds(const char *variable, int64_t *microseconds)
{
	const char *text = getenv(variable);
	locale_t plain;
	double seconds;
	char *end;

	if (text == NULL || text[0] == '\0')
		return true;
	/* The program's locale may write fractions with a comma. */
	plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (plain == (locale_t)0)
		return note_error("out of memory");
	seconds = strtod_l(text, &end, plain);
	freelocale(plain);
	if (*end == '\0' && seconds >= 1 / MICROSECONDS && seconds <= LONGEST_SECONDS) {
		*microseconds = (int64_t)(seconds * MICROSECONDS);
		return true;
	}
	snprintf(session.error, sizeof(session.error),
		 "%s is \"%s\", and not a number of seconds above 0 and up to a million", variable,
		 text);
	return false;
}

/* Whether every rank can. If not, the lowest that cannot says why. */
static bool
all_agree(bool can)
{
	int lowest = can ? session.size : session.rank;

	PMPI_Allreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
	if (lowest == session.rank)
		fprintf(stderr, "flitway-mpi: every call is left to MPI: rank %d: %s\n",
			session.rank, session.error);
	return lowest == session.size;
}

/* A label that no other group of these members has had, in this job or in an earlier one. */
static uint64_t
agree_on_label(MPI_Comm comm)
{
	uint64_t label = atomic_fetch_add(&session.next_label, 1);

	PMPI_Bcast(&label, 1, MPI_UINT64_T, 0, comm);
	return label;
}

/* Ranks that name different pods or instances may each have joined one, and yet never meet. */
static bool
ranks_meet(struct flitway_node *node, int64_t wait)
{
	const uint64_t label = agree_on_label(MPI_COMM_WORLD);
	struct flitway_group *world = NULL;
	const bool met = succeeds(flitway_set_timeout(node, wait)) &&
			 succeeds(flitway_group_create(node, NULL, session.size, label, &world)) &&
			 succeeds(flitway_barrier(world, NULL));

	flitway_group_destroy(world);
	return met;
}

static int
forget_route(FW_UNUSED MPI_Comm comm, FW_UNUSED int keyval, void *attribute, FW_UNUSED void *state)
{
	struct fw_mpi_route *route = attribute;

	if (route != NULL) {
		flitway_group_destroy(route->group);
		free(route);
	}
	return MPI_SUCCESS;
}

/* Given the result of MPI's own start, which it passes on. */
static int
join(int result)
{
	const char *pod = getenv("FLITWAY_POD");
	int64_t wait = DEFAULT_WAIT_US, timeout = FLITWAY_FOREVER;
	struct flitway_node *node = NULL;
	uint64_t first_label = 0;
	bool ready;

	if (result != MPI_SUCCESS)
		return result;
	PMPI_Comm_rank(MPI_COMM_WORLD, &session.rank);
	PMPI_Comm_size(MPI_COMM_WORLD, &session.size);
	ready = ((pod != NULL && pod[0] != '\0') || note_error("FLITWAY_POD is not set")) &&
		(getentropy(&first_label, sizeof(first_label)) == 0 ||
		 note_error("cannot get random numbers")) &&
		read_seconds("FLITWAY_MPI_WAIT", &wait) &&
		read_seconds("FLITWAY_MPI_TIMEOUT", &timeout);
	session.next_label = first_label;
	if (!all_agree(ready) ||
	    !all_agree(succeeds(flitway_open_rank(pod, session.rank, wait, &node))) ||
	    !all_agree(ranks_meet(node, wait))) {
		flitway_close(node);
		return result;
	}
	flitway_set_timeout(node, timeout);
	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_route, &session.keyval, NULL);
	PMPI_Comm_dup(MPI_COMM_SELF, &session.silent);
	session.node = node;
	return result;
}

int
MPI_Init(int *argc, char ***argv)
{
	return join(PMPI_Init(argc, argv));
}

int
MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
	return join(PMPI_Init_thread(argc, argv, required, provided));
}

int
MPI_Finalize(void)
{
	const char *wanted = getenv("FLITWAY_MPI_STATS");
	/* First, since the program's own clean-up may run collectives from within it. */
	const int result = PMPI_Finalize();

	flitway_close(session.node);
	session.node = NULL;
	if (session.rank == 0 && wanted != NULL && wanted[0] != '\0' && strcmp(wanted, "0") != 0)
		fprintf(stderr,
			"flitway-mpi: rank 0 sent %ju calls through the switch, and left %ju to MPI\n",
			(uintmax_t)session.switched, (uintmax_t)session.left);
	return result;
}

/* False if a member belongs to another job; it then finds the same of this one. */
static bool
find_world_ranks(MPI_Comm comm, int size, int *world_ranks)
{
	MPI_Group members, world;
	int ranks[MOST_RANKS];

	for (int rank = 0; rank < size; rank++)
		ranks[rank] = rank;
	PMPI_Comm_group(comm, &members);
	PMPI_Comm_group(MPI_COMM_WORLD, &world);
	PMPI_Group_translate_ranks(members, size, ranks, world, world_ranks);
	PMPI_Group_free(&members);
	PMPI_Group_free(&world);
	for (int rank = 0; rank < size; rank++) {
		if (world_ranks[rank] == MPI_UNDEFINED)
			return false;
	}
	return true;
}

static struct fw_mpi_route *
make_route(MPI_Comm comm)
{
	int world_ranks[MOST_RANKS], is_inter, size;
	struct fw_mpi_route *route;
	uint64_t label;
	int made;

	PMPI_Comm_test_inter(comm, &is_inter);
	PMPI_Comm_size(comm, &size);
	if (is_inter || size == 1 || size > session.size ||
	    !find_world_ranks(comm, size, world_ranks))
		return NULL;
	label = agree_on_label(comm);
	route = calloc(1, sizeof(*route));
	made = route != NULL &&
	       flitway_group_create(session.node, world_ranks, size, label, &route->group) == 0;
	PMPI_Allreduce(MPI_IN_PLACE, &made, 1, MPI_INT, MPI_LAND, comm);
	if (route == NULL || !made) {
		forget_route(comm, session.keyval, route, NULL);
		return NULL;
	}
	route->comm = comm;
	route->size = size;
	PMPI_Comm_rank(comm, &route->rank);
	return route;
}

struct fw_mpi_route *
fw_mpi_route_of(MPI_Comm comm)
{
	struct fw_mpi_route *route;
	int found;

	if (session.node == NULL || comm == MPI_COMM_NULL ||
	    PMPI_Comm_get_attr(comm, session.keyval, &route, &found) != MPI_SUCCESS)
		return NULL;
	if (!found) {
		route = make_route(comm);
		PMPI_Comm_set_attr(comm, session.keyval, route);
	}
	return route;
}

int
fw_mpi_left(int result)
{
	atomic_fetch_add_explicit(&session.left, 1, memory_order_relaxed);
	return result;
}

int
fw_mpi_raise(const struct fw_mpi_route *route, int code)
{
	PMPI_Comm_call_errhandler(route->comm, code);
	return code;
}

/* An error code of class MPI_ERR_OTHER, whose string is that of the latest failure. */
static int
code_of_last_error(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static int code = MPI_ERR_OTHER;
	char text[MPI_MAX_ERROR_STRING];

	snprintf(text, sizeof(text), "flitway: %s", flitway_last_error());
	pthread_mutex_lock(&lock);
	if (code == MPI_ERR_OTHER)
		PMPI_Add_error_code(MPI_ERR_OTHER, &code);
	PMPI_Add_error_string(code, text);
	pthread_mutex_unlock(&lock);
	return code;
}

/* A rank that has died is mpirun's to notice. One that is only stopped is waited for. */
int
fw_mpi_finish(struct fw_mpi_route *route, int status)
{
	int arrived;

	atomic_fetch_add_explicit(&session.switched, 1, memory_order_relaxed);
	if (status == FLITWAY_OK) {
		/* Another rank may need a message of ours before it can come. */
		while ((status = flitway_wait(&route->request, PROGRESS_INTERVAL_US)) ==
		       FLITWAY_PENDING)
			PMPI_Iprobe(0, 0, session.silent, &arrived, MPI_STATUS_IGNORE);
	}
	return status == FLITWAY_OK ? MPI_SUCCESS : fw_mpi_raise(route, code_of_last_error());
}
