/* SPDX-License-Identifier: Apache-2.0 */
/* The command `capture`, and the captures that it has started, on the management threads. The
 * client opens the file and passes its descriptor, so the switch needs no right to any folder. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "files/capture_writer.h"
#include "files/paths.h"
#include "mgmt/commands/commands.h"
#include "report/text.h"
#include "runtime/mirrors.h"

#define MOST_CAPTURES 16
#define DEFAULT_BYTES (UINT64_C(1) << 30)
#define WAITING_INTERVAL (2 * FW_MS)
#define OPENING_TIME (60 * FW_SECOND) /* for the client: a pipe waits for its reader */
#define STOPPING_TIME (5 * FW_SECOND)

enum stage {
	RUNNING,
	DETACHING,
	ENDED,
};

struct fw_live_capture {
	struct fw_live_capture *next;
	struct fw_link_capture hook; /* its `next` is that of --capture, or NULL */
	struct fw_writer *writer;    /* of `hook` */
	enum stage stage;
	uint32_t link;
	char *file;
	uint32_t waiters;
	uint64_t tickets[2]; /* by side: of the last call to that end */
};

/* On the worker. */
static void
set_capture(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	rpc->end->capture = rpc->argument;
	/* So that a decoder can follow from the first frame. */
	rpc->end->link->clean_start_at = 0;
}

static int
redirect(struct fw_manager *manager, struct fw_live_capture *capture,
	 const struct fw_link_capture *to, struct fw_error *error)
{
	if (fw_manager_enter(manager, false, error) < 0)
		return -1;
	for (unsigned int side = 0; side < 2; side++) {
		struct fw_end *end = manager->runtime->ends[capture->link][side];

		if (end != NULL)
			capture->tickets[side] = fw_context_call(
				end->context,
				(struct fw_rpc){set_capture, end, .argument = (void *)to});
	}
	fw_manager_leave(manager);
	return 0;
}

static bool
is_redirected(const struct fw_manager *manager, const struct fw_live_capture *capture,
	      unsigned int side)
{
	const struct fw_end *end = manager->runtime->ends[capture->link][side];

	return end == NULL || fw_context_has_run(end->context, capture->tickets[side]);
}

static json_t *
capture_json(const struct fw_manager *manager, const struct fw_live_capture *capture)
{
	const struct fw_writer_totals totals = fw_writer_totals(capture->writer);

	return json_pack("{ss so sI sI sI}", "link", manager->pod->links[capture->link].name,
			 "file", fw_json_text(capture->file), "frames", (json_int_t)totals.records,
			 "bytes", (json_int_t)totals.bytes, "left_out",
			 (json_int_t)totals.left_out);
}

static void
tell_of_failure(struct fw_manager *manager, uint32_t link, const struct fw_error *error)
{
	manager->counters.failed_captures++;
	fw_manager_warn("a capture has stopped: %s", error->text);
	fw_manager_log(manager, FW_EVENT_CAPTURE_STOPPED, link, error->text);
}

static void
conclude(struct fw_manager *manager, struct fw_live_capture *capture)
{
	const struct fw_writer_totals totals = fw_writer_totals(capture->writer);
	struct fw_error outcome;

	capture->stage = ENDED;
	manager->counters.uncaptured_frames += totals.left_out;
	if (fw_writer_check(capture->writer, &outcome) < 0) {
		tell_of_failure(manager, capture->link, &outcome);
		return;
	}
	fw_fail(&outcome, "%" PRIu64 " frames, and %" PRIu64 " left out, in %s", totals.records,
		totals.left_out, capture->file);
	fw_manager_log(manager, FW_EVENT_CAPTURE_STOPPED, capture->link, outcome.text);
}

/* Takes a capture off the list at `place`. */
static void
clear(struct fw_live_capture **place)
{
	struct fw_live_capture *capture = *place;
	struct fw_error ignored;

	*place = capture->next;
	fw_capture_writer_close(capture->hook.writer, &ignored);
	free(capture->file);
	free(capture);
}

static void
advance(struct fw_manager *manager, struct fw_live_capture *capture)
{
	struct fw_error ignored;

	if (capture->stage == RUNNING && fw_writer_has_ended(capture->writer) &&
	    redirect(manager, capture, capture->hook.next, &ignored) == 0)
		capture->stage = DETACHING;
	if (capture->stage == DETACHING && is_redirected(manager, capture, 0) &&
	    is_redirected(manager, capture, 1))
		conclude(manager, capture);
}

static void
watch_files(struct fw_manager *manager)
{
	struct fw_error error;

	for (uint32_t link = 0; link < manager->pod->link_count; link++) {
		const struct fw_capture_writer *writer = manager->runtime->captures[link].writer;

		if (writer != NULL && fw_writer_watch(writer->file, &error) < 0)
			tell_of_failure(manager, link, &error);
	}
	if (pthread_mutex_trylock(&manager->changing) != 0)
		return;
	while (fw_mirrors_watch(manager->runtime->mirrors, &error) < 0)
		tell_of_failure(manager, FW_NONE, &error);
	pthread_mutex_unlock(&manager->changing);
}

void
fw_live_captures_update(struct fw_manager *manager)
{
	pthread_mutex_lock(&manager->capturing);
	for (struct fw_live_capture **place = &manager->captures; *place != NULL;) {
		advance(manager, *place);
		if ((*place)->stage == ENDED && (*place)->waiters == 0)
			clear(place);
		else
			place = &(*place)->next;
	}
	pthread_mutex_unlock(&manager->capturing);
	watch_files(manager);
}

void
fw_live_captures_finish(struct fw_manager *manager)
{
	pthread_mutex_lock(&manager->capturing);
	for (struct fw_live_capture *capture = manager->captures; capture != NULL;
	     capture = capture->next) {
		struct fw_backoff backoff = fw_backoff_start(NULL, FW_MAX_TIME);

		if (capture->stage == ENDED)
			continue;
		fw_writer_stop(capture->writer);
		while (!fw_writer_has_ended(capture->writer) && fw_backoff_sleep(&backoff))
			continue;
		conclude(manager, capture);
	}
	pthread_mutex_unlock(&manager->capturing);
}

void
fw_live_captures_free(struct fw_manager *manager)
{
	while (manager->captures != NULL)
		clear(&manager->captures);
}

json_t *
fw_live_captures_json(struct fw_manager *manager)
{
	json_t *list = json_array();

	pthread_mutex_lock(&manager->capturing);
	for (struct fw_live_capture *capture = manager->captures; capture != NULL;
	     capture = capture->next) {
		if (capture->stage != ENDED)
			json_array_insert_new(list, 0, capture_json(manager, capture));
	}
	pthread_mutex_unlock(&manager->capturing);
	return list;
}

static int
check_room(struct fw_request *request, uint32_t link)
{
	uint32_t count = 0;

	for (struct fw_live_capture *other = request->manager->captures; other != NULL;
	     other = other->next) {
		if (other->stage != ENDED && other->link == link)
			return fw_fail(&request->error, "link %s is already being captured, to %s",
				       request->manager->pod->links[link].name, other->file);
		if (other->stage != ENDED &&
		    fw_same_file(other->file, fw_request_text(request, "file")))
			return fw_fail(&request->error, "another capture writes %s", other->file);
		count++;
	}
	return count < MOST_CAPTURES
		       ? 0
		       : fw_fail(&request->error, "%d captures already run", MOST_CAPTURES);
}

static int
check_file(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	const char *file = fw_request_text(request, "file");
	bool is_input = fw_same_file(file, manager->pod->path);

	pthread_mutex_lock(&manager->lock);
	for (uint32_t index = 0; index < 2 * manager->pod->vpod_count; index++) {
		const struct fw_vpod *vpod = &manager->pod->vpods[index / 2];
		const char *key = index % 2 ? vpod->switch_key_file : vpod->key_file;

		is_input |= key != NULL && fw_same_file(file, key);
	}
	pthread_mutex_unlock(&manager->lock);
	return is_input ? fw_fail(&request->error, "%s is the pod file, or a key", file) : 0;
}

/* Only now may the client open its file, since that replaces an old one. */
static int
ask_for_descriptor(struct fw_request *request, uint32_t link)
{
	json_t *reply;
	int result;

	pthread_mutex_lock(&request->manager->capturing);
	result = check_room(request, link);
	pthread_mutex_unlock(&request->manager->capturing);
	if (result < 0 || check_file(request) < 0 ||
	    fw_request_send(request, json_pack("{sb sb}", "more", true, "send_descriptor", true)) <
		    0)
		return -1;
	reply = fw_channel_receive(request->channel, OPENING_TIME, &request->error);
	if (reply == NULL)
		return -1;
	json_decref(reply);
	return request->channel->descriptor < 0 ? fw_fail(&request->error, "no descriptor came")
						: 0;
}

static struct fw_live_capture *
start(struct fw_request *request, uint32_t link)
{
	const struct fw_writer_limits limits = {
		.records = fw_request_count(request, "frames", UINT64_MAX),
		.bytes = fw_request_count(request, "bytes", DEFAULT_BYTES),
		.duration = fw_request_time(request, "duration", FW_MAX_TIME),
	};
	struct fw_manager *manager = request->manager;
	struct fw_live_capture *capture;
	const struct fw_link_capture *lasting = &manager->runtime->captures[link];
	struct fw_writer *writer;

	if (check_room(request, link) < 0)
		return NULL;
	request->was_valid = true;
	writer = fw_writer_start(request->channel->descriptor, fw_request_text(request, "file"),
				 FW_WRITER_LOSSY, &request->error);
	request->channel->descriptor = -1;
	if (writer == NULL)
		return NULL;
	capture = fw_calloc(1, sizeof(*capture));
	*capture = (struct fw_live_capture){
		.next = manager->captures,
		.hook = {fw_capture_writer_create(writer), fw_dataplane_origin(manager->dataplane),
			 lasting->writer != NULL ? lasting : NULL},
		.writer = writer,
		.link = link,
		.file = fw_format("%s", fw_request_text(request, "file")),
	};
	manager->captures = capture;
	fw_writer_limit(writer, &limits);
	if (redirect(manager, capture, &capture->hook, &request->error) == 0)
		return capture;
	clear(&manager->captures);
	return NULL;
}

/* Called with the lock, which it gives up while it waits. A client that leaves stops it. */
static json_t *
await_end(struct fw_request *request, struct fw_live_capture *capture, bool stop)
{
	struct fw_manager *manager = request->manager;
	struct fw_backoff backoff = fw_backoff_start(NULL, STOPPING_TIME);
	json_t *answer = NULL;

	capture->waiters++;
	for (bool lasts = true; lasts && capture->stage != ENDED; advance(manager, capture)) {
		pthread_mutex_unlock(&manager->capturing);
		if (!stop && fw_request_pause(request, WAITING_INTERVAL)) {
			backoff = fw_backoff_start(NULL, STOPPING_TIME);
		} else {
			fw_writer_stop(capture->writer);
			lasts = fw_backoff_sleep(&backoff);
		}
		pthread_mutex_lock(&manager->capturing);
	}
	request->was_valid = true;
	if (capture->stage != ENDED)
		fw_fail(&request->error, "the capture has been stopped, but is slow to end");
	else if (fw_writer_check(capture->writer, &request->error) == 0)
		answer = capture_json(manager, capture);
	capture->waiters--;
	return answer;
}

static struct fw_live_capture *
find(struct fw_request *request, uint32_t link)
{
	for (struct fw_live_capture *capture = request->manager->captures; capture != NULL;
	     capture = capture->next) {
		if (capture->stage != ENDED && capture->link == link)
			return capture;
	}
	fw_fail(&request->error, "link %s is not being captured",
		request->manager->pod->links[link].name);
	return NULL;
}

static uint32_t
one_link(struct fw_request *request)
{
	bool *chosen = fw_request_select(request, FW_BY_LINK);
	uint32_t link = FW_NONE, count = 0;

	for (uint32_t index = 0; chosen != NULL && index < request->manager->pod->link_count;
	     index++) {
		link = chosen[index] ? index : link;
		count += chosen[index];
	}
	if (chosen != NULL && count != 1)
		fw_fail(&request->error, "a capture is of one link, and \"%s\" names %u",
			fw_request_text(request, "names"), count);
	free(chosen);
	return count == 1 ? link : FW_NONE;
}

json_t *
fw_command_capture(struct fw_request *request)
{
	const bool stop = json_is_true(json_object_get(request->json, "stop"));
	struct fw_manager *manager = request->manager;
	const uint32_t link = one_link(request);
	struct fw_live_capture *capture;
	json_t *answer = NULL;

	if (link == FW_NONE || (!stop && ask_for_descriptor(request, link) < 0))
		return NULL;
	pthread_mutex_lock(&manager->capturing);
	capture = stop ? find(request, link) : start(request, link);
	if (capture != NULL && (stop || json_is_true(json_object_get(request->json, "wait"))))
		answer = await_end(request, capture, stop);
	else if (capture != NULL)
		answer = json_pack("{ss so sb}", "link", manager->pod->links[link].name, "file",
				   fw_json_text(capture->file), "running", true);
	pthread_mutex_unlock(&manager->capturing);
	return answer;
}
