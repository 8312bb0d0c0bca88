/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Starts each collective in libflitway, and sees it to its end, on any thread that calls MPI.
 *
 * A blocking call polls for itself. A non-blocking one is a generalized request, which Open MPI's
 * progress engine advances with all of its own. A deferred one is a blocking call that has returned
 * before its end, and that engine collects it too.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mpi/preload.h"

/* So a pass of the progress engine takes no longer if many requests are pending. */
#define MOST_PER_PASS 8
/* As many as a group runs at once. */
#define MOST_DEFERRED 16
/* Longer ones gain nothing by it. */
#define MOST_DEFERRED_BYTES 4096

TAILQ_HEAD(calls, fw_mpi_call);

static struct {
	pthread_mutex_t lock;
	struct calls requests, deferred;
	atomic_uint request_count, deferred_count;
	atomic_bool may_defer;
} engine = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.requests = TAILQ_HEAD_INITIALIZER(engine.requests),
	.deferred = TAILQ_HEAD_INITIALIZER(engine.deferred),
};

/* All failures share a code of class MPI_ERR_OTHER, with the latest one's string. */
static void
note_status(struct fw_mpi_call *call, int status)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static int code = MPI_ERR_OTHER;
	char text[MPI_MAX_ERROR_STRING];

	if (status >= 0)
		return;
	snprintf(text, sizeof(text), "flitway: %s", flitway_last_error());
	pthread_mutex_lock(&lock);
	if (code == MPI_ERR_OTHER)
		PMPI_Add_error_code(MPI_ERR_OTHER, &code);
	PMPI_Add_error_string(code, text);
	call->result = code;
	pthread_mutex_unlock(&lock);
}

/* A call that cannot start ends at its first poll. */
static void
start(struct fw_mpi_call *call)
{
	const int status = fw_mpi_route_open(call->route);

	call->route->users++;
	note_status(call, status < 0 ? status : call->start(call, call->route->group));
}

static void
start_in_list(struct fw_mpi_call *call, struct calls *list, atomic_uint *count)
{
	start(call);
	pthread_mutex_lock(&engine.lock);
	TAILQ_INSERT_TAIL(list, call, in_list);
	++*count;
	pthread_mutex_unlock(&engine.lock);
}

static bool
has_ended(struct fw_mpi_call *call)
{
	const int status = flitway_poll(&call->started);

	note_status(call, status);
	return status != FLITWAY_PENDING;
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
}

/* Each pass goes on where the last one stopped. Returns how many calls have ended. */
static int
collect_requests(void)
{
	struct calls ended = TAILQ_HEAD_INITIALIZER(ended);
	int count = 0;

	if (engine.request_count == 0 || pthread_mutex_trylock(&engine.lock) != 0)
		return 0;
	for (unsigned int pending = 0; pending < FW_MIN(engine.request_count, MOST_PER_PASS);) {
		struct fw_mpi_call *call = TAILQ_FIRST(&engine.requests);

		TAILQ_REMOVE(&engine.requests, call, in_list);
		if (has_ended(call)) {
			TAILQ_INSERT_TAIL(&ended, call, in_list);
			engine.request_count--;
		} else {
			TAILQ_INSERT_TAIL(&engine.requests, call, in_list);
			pending++;
		}
	}
	pthread_mutex_unlock(&engine.lock);
	for (struct fw_mpi_call *call = TAILQ_FIRST(&ended), *next; call != NULL; call = next) {
		next = TAILQ_NEXT(call, in_list);
		finish(call);
		PMPI_Grequest_complete(call->request);
		count++;
	}
	return count;
}

/* As MPI_ERRORS_ARE_FATAL would, had the call not returned. Its communicator may be gone. */
static void
abort_job(int code)
{
	char text[MPI_MAX_ERROR_STRING];

	PMPI_Error_string(code, text, &(int){0});
	fprintf(stderr, "flitway-mpi: an earlier MPI_Reduce has failed: %s\n", text);
	PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_OTHER);
}

/* Collects the oldest deferred call, and returns whether that had ended. */
static bool
collect_deferred(void)
{
	struct fw_mpi_call *call;

	if (engine.deferred_count == 0 || pthread_mutex_trylock(&engine.lock) != 0)
		return false;
	if ((call = TAILQ_FIRST(&engine.deferred)) == NULL || !has_ended(call)) {
		pthread_mutex_unlock(&engine.lock);
		return false;
	}
	TAILQ_REMOVE(&engine.deferred, call, in_list);
	pthread_mutex_unlock(&engine.lock);
	if (call->result != MPI_SUCCESS)
		abort_job(call->result);
	finish(call);
	free(call);
	engine.deferred_count--;
	return true;
}

static void
await_fewer_deferred(unsigned int bound)
{
	for (uint64_t pauses = 0; engine.deferred_count >= bound;) {
		if (!collect_deferred())
			fw_mpi_pause(pauses++);
	}
}

static int
progress(void)
{
	int count = collect_requests();

	while (collect_deferred())
		count++;
	return fw_mpi_report_pass(count, engine.request_count + engine.deferred_count > 0);
}

static int
end_deferred(FW_UNUSED MPI_Comm comm, FW_UNUSED int keyval, FW_UNUSED void *value,
	     FW_UNUSED void *state)
{
	engine.may_defer = false;
	await_fewer_deferred(1);
	return MPI_SUCCESS;
}

/* MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while all of MPI still works. */
bool
fw_mpi_calls_init(void)
{
	int keyval;

	engine.may_defer = PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_deferred, &keyval,
						   NULL) == MPI_SUCCESS &&
			   PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL) == MPI_SUCCESS;
	return fw_mpi_join_progress_engine(progress);
}

static int
query_request(void *state, MPI_Status *status)
{
	const struct fw_mpi_call *call = state;

	*status = (MPI_Status){
		.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG, .MPI_ERROR = call->result};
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
await_end(struct fw_mpi_call *call)
{
	for (uint64_t pauses = 0; !has_ended(call); pauses++)
		fw_mpi_pause(pauses);
	finish(call);
	fw_mpi_serve_if_overdue();
}

/* It looks only at the end of the list, where a call that has just been started is. */
static struct fw_mpi_call *
take_request(MPI_Request request)
{
	struct fw_mpi_call *call;

	pthread_mutex_lock(&engine.lock);
	call = TAILQ_LAST(&engine.requests, calls);
	for (int seen = 1; call != NULL && call->request != request; seen++)
		call = seen < MOST_PER_PASS ? TAILQ_PREV(call, calls, in_list) : NULL;
	if (call != NULL) {
		TAILQ_REMOVE(&engine.requests, call, in_list);
		engine.request_count--;
	}
	pthread_mutex_unlock(&engine.lock);
	return call;
}

void
fw_mpi_await(MPI_Request request)
{
	struct fw_mpi_call *call = engine.request_count > 0 ? take_request(request) : NULL;

	if (call == NULL)
		return;
	await_end(call);
	PMPI_Grequest_complete(request);
}

static int
run_to_its_end(struct fw_mpi_call *call, MPI_Comm comm)
{
	start(call);
	await_end(call);
	return call->result == MPI_SUCCESS ? MPI_SUCCESS : fw_mpi_raise(comm, call->result);
}

static int
lack_memory(struct fw_mpi_call *call, MPI_Comm comm)
{
	free(call->staging);
	return fw_mpi_raise(comm, MPI_ERR_NO_MEM);
}

int
fw_mpi_submit(struct fw_mpi_call *call, MPI_Comm comm, MPI_Request *request)
{
	struct fw_mpi_call *kept;

	if (unpacks(call) && keep_datatype(&call->destination.datatype) != MPI_SUCCESS)
		return lack_memory(call, comm);
	if (request == NULL)
		return run_to_its_end(call, comm);
	if ((kept = malloc(sizeof(*kept))) == NULL ||
	    PMPI_Grequest_start(query_request, free_request, cancel_request, kept,
				&call->request) != MPI_SUCCESS) {
		free(kept);
		return lack_memory(call, comm);
	}
	*kept = *call;
	*request = call->request;
	start_in_list(kept, &engine.requests, &engine.request_count);
	return MPI_SUCCESS;
}

static bool
errors_are_fatal(MPI_Comm comm)
{
	MPI_Errhandler handler;
	bool is_fatal;

	if (PMPI_Comm_get_errhandler(comm, &handler) != MPI_SUCCESS)
		return false;
	is_fatal = handler == MPI_ERRORS_ARE_FATAL;
	PMPI_Errhandler_free(&handler);
	return is_fatal;
}

/* A program that handles errors must get each from the call that had it, so its calls wait. */
int
fw_mpi_submit_input(struct fw_mpi_call *call, size_t bytes, MPI_Comm comm)
{
	struct fw_mpi_call *kept;

	if (bytes > MOST_DEFERRED_BYTES || call->input == NULL || !engine.may_defer ||
	    !errors_are_fatal(comm) || (kept = malloc(sizeof(*kept) + bytes)) == NULL)
		return run_to_its_end(call, comm);
	*kept = *call;
	kept->input = memcpy(kept + 1, call->input, bytes);
	await_fewer_deferred(MOST_DEFERRED);
	start_in_list(kept, &engine.deferred, &engine.deferred_count);
	fw_mpi_serve_if_overdue();
	return MPI_SUCCESS;
}
