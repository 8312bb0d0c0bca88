/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs each collective as a generalized request, which Open MPI's progress engine advances with all
 * of its own. So a thread that waits for anything serves everything. It runs on any thread that
 * calls MPI.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/kernel_time.h"
#include "mpi/preload.h"

/* Open MPI yields only if its own ranks outnumber the CPUs, but the switch may need one too. */
#define POLLS_BETWEEN_YIELDS 8
/*
 * Polling MPI's sockets is a system call, which would add much to a small collective. So a blocking
 * call that is alone begins by waiting this long for the switch only.
 */
#define PRIORITY_US 50

TAILQ_HEAD(calls, fw_mpi_call);

static struct {
	pthread_mutex_t lock;
	struct calls started;
	atomic_bool is_busy; /* `started` is not empty */
	unsigned int idle_polls;
	int error_code;
} engine = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.started = TAILQ_HEAD_INITIALIZER(engine.started),
	.error_code = MPI_ERR_OTHER,
};

/* With the lock. All failures share a code of class MPI_ERR_OTHER, with the latest one's string. */
static void
note_status(struct fw_mpi_call *call, int status)
{
	char text[MPI_MAX_ERROR_STRING];

	if (status == FLITWAY_OK)
		return;
	snprintf(text, sizeof(text), "flitway: %s", flitway_last_error());
	if (engine.error_code == MPI_ERR_OTHER)
		PMPI_Add_error_code(MPI_ERR_OTHER, &engine.error_code);
	PMPI_Add_error_string(engine.error_code, text);
	call->result = engine.error_code;
}

/* With the lock. A call that cannot start ends at the next poll. */
static void
start(struct fw_mpi_call *call)
{
	const int status = fw_mpi_route_open(call->route);

	note_status(call, status < 0 ? status : call->start(call, call->route->group));
	TAILQ_INSERT_TAIL(&engine.started, call, among_started);
}

static void
enqueue(struct fw_mpi_call *call)
{
	struct fw_mpi_route *route = call->route;

	route->users++;
	pthread_mutex_lock(&engine.lock);
	STAILQ_INSERT_TAIL(&route->queue, call, in_route);
	if (STAILQ_FIRST(&route->queue) == call)
		start(call);
	engine.idle_polls = 0;
	atomic_store_explicit(&engine.is_busy, true, memory_order_relaxed);
	pthread_mutex_unlock(&engine.lock);
}

static int
unstage(const struct fw_mpi_call *call)
{
	const struct fw_mpi_layout *to = &call->destination;
	int result = MPI_SUCCESS;

	for (int part = 0; part < call->parts && result == MPI_SUCCESS; part++) {
		const char *from = call->staging + part * to->bytes;
		char *place = to->buffer + part * to->stride;
		int position = 0;

		if (to->plain)
			memcpy(place, from, to->bytes);
		else
			result = PMPI_Unpack(from, (int)to->bytes, &position, place, to->count,
					     to->datatype, MPI_COMM_SELF);
	}
	return result;
}

static bool
unpacks(const struct fw_mpi_call *call)
{
	return call->parts > 0 && !call->destination.plain;
}

/* Without the lock, since freeing a datatype may run the program's own code. */
static void
finish(struct fw_mpi_call *call)
{
	if (call->result == MPI_SUCCESS)
		call->result = unstage(call);
	if (unpacks(call))
		PMPI_Type_free(&call->destination.datatype);
	free(call->staging);
	fw_mpi_route_release(call->route);
	PMPI_Grequest_complete(call->request);
}

static int
poll_call(struct fw_mpi_call *call)
{
	const bool waits = call->has_priority && TAILQ_FIRST(&engine.started) == call &&
			   TAILQ_NEXT(call, among_started) == NULL;

	call->has_priority = false;
	return waits ? flitway_wait(&call->started, PRIORITY_US) : flitway_poll(&call->started);
}

/* With the lock. Moves the calls that have ended to `ended`, and starts those behind them. */
static void
poll_started(struct calls *ended)
{
	for (struct fw_mpi_call *call = TAILQ_FIRST(&engine.started), *next; call != NULL;
	     call = next) {
		const int status = poll_call(call);
		struct fw_mpi_route *route = call->route;

		next = TAILQ_NEXT(call, among_started);
		if (status == FLITWAY_PENDING)
			continue;
		note_status(call, status);
		TAILQ_REMOVE(&engine.started, call, among_started);
		TAILQ_INSERT_TAIL(ended, call, among_started);
		STAILQ_REMOVE_HEAD(&route->queue, in_route);
		if (!STAILQ_EMPTY(&route->queue))
			start(STAILQ_FIRST(&route->queue));
	}
	atomic_store_explicit(&engine.is_busy, !TAILQ_EMPTY(&engine.started), memory_order_relaxed);
}

int
fw_mpi_progress(void)
{
	struct calls ended = TAILQ_HEAD_INITIALIZER(ended);
	int count = 0;
	bool yields;

	if (!atomic_load_explicit(&engine.is_busy, memory_order_relaxed) ||
	    pthread_mutex_trylock(&engine.lock) != 0)
		return 0;
	poll_started(&ended);
	yields = TAILQ_EMPTY(&ended) && ++engine.idle_polls % POLLS_BETWEEN_YIELDS == 0;
	pthread_mutex_unlock(&engine.lock);
	if (yields)
		sched_yield();
	for (struct fw_mpi_call *call = TAILQ_FIRST(&ended), *next; call != NULL; call = next) {
		next = TAILQ_NEXT(call, among_started);
		finish(call);
		count++;
	}
	return count;
}

/* The state of a request is its call; or NULL for a blocking one, which reports by itself. */
static int
query_request(void *state, MPI_Status *status)
{
	const struct fw_mpi_call *call = state;

	*status = (MPI_Status){.MPI_SOURCE = MPI_ANY_SOURCE,
			       .MPI_TAG = MPI_ANY_TAG,
			       .MPI_ERROR = call != NULL ? call->result : MPI_SUCCESS};
	return status->MPI_ERROR;
}

static int
free_request(void *state)
{
	free(state);
	return MPI_SUCCESS;
}

/* MPI does not let a collective be cancelled. */
static int
cancel_request(FW_UNUSED void *state, FW_UNUSED int is_complete)
{
	return MPI_ERR_REQUEST;
}

/* The program may free its datatype before the call ends. */
static int
keep_datatype(MPI_Datatype *datatype)
{
	const int result = PMPI_Type_contiguous(1, *datatype, datatype);

	return result != MPI_SUCCESS ? result : PMPI_Type_commit(datatype);
}

/* A rank that has died is mpirun's to notice. One that is only stopped is waited for. */
static void
run_to_its_end(struct fw_mpi_call *call)
{
	static _Thread_local fw_time mpi_is_due;
	MPI_Request request = call->request;
	fw_time now;

	call->has_priority = true;
	enqueue(call);
	/* MPI_Wait polls nothing if the call has ended, so some calls of a series must end in it.
	 */
	now = fw_kernel_time(CLOCK_MONOTONIC);
	if (now < mpi_is_due)
		fw_mpi_progress();
	else
		mpi_is_due = now + PRIORITY_US * FW_US;
	PMPI_Wait(&request, MPI_STATUS_IGNORE);
}

int
fw_mpi_submit(struct fw_mpi_call *call, MPI_Comm comm, MPI_Request *request)
{
	struct fw_mpi_call *kept = request != NULL ? malloc(sizeof(*kept)) : NULL;

	if ((request != NULL && kept == NULL) ||
	    (unpacks(call) && keep_datatype(&call->destination.datatype) != MPI_SUCCESS) ||
	    PMPI_Grequest_start(query_request, free_request, cancel_request, kept,
				&call->request) != MPI_SUCCESS) {
		free(kept);
		free(call->staging);
		return fw_mpi_raise(comm, MPI_ERR_NO_MEM);
	}
	if (request != NULL) {
		*kept = *call;
		*request = call->request;
		enqueue(kept);
		return MPI_SUCCESS;
	}
	run_to_its_end(call);
	return call->result == MPI_SUCCESS ? MPI_SUCCESS : fw_mpi_raise(comm, call->result);
}
