/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Joins the pod at MPI_Init, leaves it at MPI_Finalize, and counts the collectives in between. It
 * runs on the thread that calls MPI.
 */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "mpi/preload.h"

#define MICROSECONDS 1e6
#define DEFAULT_WAIT_US 10000000
#define LONGEST_SECONDS 1e6

static struct {
	bool is_open;		   /* between MPI_Init and MPI_Finalize */
	struct flitway_node *node; /* NULL unless every rank has joined */
	int rank, size;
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

	FW_MPI_NEXT(PMPI_Allreduce)(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
	if (lowest == session.rank)
		fprintf(stderr, "flitway-mpi: every call is left to MPI: rank %d: %s\n",
			session.rank, session.error);
	return lowest == session.size;
}

/* Ranks that name different pods or instances may each have joined one, and yet never meet. */
static bool
ranks_meet(struct flitway_node *node, uint64_t label, int64_t wait)
{
	struct flitway_group *world = NULL;
	bool met;

	FW_MPI_NEXT(PMPI_Bcast)(&label, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
	met = succeeds(flitway_set_timeout(node, wait)) &&
	      succeeds(flitway_group_create(node, NULL, session.size, label, &world)) &&
	      succeeds(flitway_barrier(world, NULL));
	flitway_group_destroy(world);
	return met;
}

void
fw_mpi_join(void)
{
	const char *pod = getenv("FLITWAY_POD");
	int64_t wait = DEFAULT_WAIT_US, timeout = FLITWAY_FOREVER;
	struct flitway_node *node = NULL;
	/* At random, so that no group of this job or an earlier one has the same. */
	uint64_t label = 0;
	bool ready;

	if (session.is_open)
		return;
	session.is_open = true;
	PMPI_Comm_rank(MPI_COMM_WORLD, &session.rank);
	PMPI_Comm_size(MPI_COMM_WORLD, &session.size);
	ready = ((pod != NULL && pod[0] != '\0') || note_error("FLITWAY_POD is not set")) &&
		(getentropy(&label, sizeof(label)) == 0 ||
		 note_error("cannot get random numbers")) &&
		read_seconds("FLITWAY_MPI_WAIT", &wait) &&
		read_seconds("FLITWAY_MPI_TIMEOUT", &timeout) &&
		(fw_mpi_calls_init() ||
		 note_error("cannot register with Open MPI's progress engine"));
	if (!all_agree(ready) ||
	    !all_agree(succeeds(flitway_open_rank(pod, session.rank, wait, &node))) ||
	    !all_agree(ranks_meet(node, label, wait))) {
		flitway_close(node);
		return;
	}
	flitway_set_timeout(node, timeout);
	session.node = node;
	fw_mpi_routes_use(node, label + 1);
}

void
fw_mpi_leave(void)
{
	const char *wanted = getenv("FLITWAY_MPI_STATS");

	if (!session.is_open)
		return;
	session.is_open = false;
	fw_mpi_routes_use(NULL, 0);
	flitway_close(session.node);
	if (session.rank == 0 && wanted != NULL && wanted[0] != '\0' && strcmp(wanted, "0") != 0)
		fprintf(stderr,
			"flitway-mpi: rank 0 sent %ju calls through the switch, and left %ju to MPI\n",
			(uintmax_t)session.switched, (uintmax_t)session.left);
}

bool
fw_mpi_is_left(int result)
{
	const bool is_left = result == FW_MPI_DECLINED;

	atomic_fetch_add_explicit(is_left ? &session.left : &session.switched, 1,
				  memory_order_relaxed);
	return is_left;
}
