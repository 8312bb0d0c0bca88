/* SPDX-License-Identifier: Apache-2.0 */
/* Asks the workers for their counters, and waits for them, on a management thread. */
#include "mgmt/view.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "dataplane/ports/traffic.h"
#include "dataplane/state.h"

/* Until the call of `ticket` has run, the rest belongs to the context's worker. */
struct fw_view_request {
	uint64_t ticket;
	bool is_current; /* it was made for the view that is being opened */
	json_t *(*describe)(struct fw_context *context);
	const struct fw_core *core;
	struct fw_context_view answer;
};

/* On the worker. */
static void
answer(struct fw_context *context, const struct fw_rpc *rpc)
{
	struct fw_view_request *request = rpc->argument;

	fw_context_snapshot_take(request->answer.snapshot, context, context->node->now);
	request->answer.busy = request->core->busy;
	if (request->describe != NULL)
		request->answer.detail = request->describe(context);
}

struct fw_view *
fw_view_create(struct fw_manager *manager)
{
	const struct fw_runtime *runtime = manager->runtime;
	struct fw_view *view = fw_calloc(1, sizeof(*view));

	view->manager = manager;
	view->links = fw_calloc(manager->pod->link_count, sizeof(*view->links));
	view->nodes = fw_calloc(manager->pod->node_count, sizeof(*view->nodes));
	view->workers = fw_calloc(manager->dataplane->core_count, sizeof(*view->workers));
	view->context_count = runtime->context_count;
	view->contexts = fw_calloc(view->context_count, sizeof(*view->contexts));
	view->requests = fw_calloc(view->context_count, sizeof(*view->requests));
	view->missed_frames =
		fw_calloc(manager->dataplane->wiring.device_count, sizeof(*view->missed_frames));
	for (uint32_t index = 0; index < view->context_count; index++) {
		const struct fw_context *context = runtime->contexts[index];

		view->contexts[index].snapshot = fw_context_snapshot_create(context);
		view->requests[index].answer.snapshot = fw_context_snapshot_create(context);
		view->requests[index].core = &manager->dataplane->cores[context->worker];
	}
	return view;
}

void
fw_view_destroy(struct fw_view *view)
{
	if (view == NULL)
		return;
	for (uint32_t index = 0; index < view->context_count; index++) {
		json_decref(view->requests[index].answer.detail);
		free(view->requests[index].answer.snapshot);
		free(view->contexts[index].snapshot);
	}
	free(view->missed_frames);
	free(view->requests);
	free(view->contexts);
	free(view->workers);
	free(view->nodes);
	free(view->links);
	free(view);
}

/* With the runtime's lock. */
static void
ask(struct fw_view *view, const struct fw_query *query)
{
	const struct fw_runtime *runtime = view->manager->runtime;
	const struct fw_wiring *wiring = &view->manager->dataplane->wiring;

	view->now = runtime->now;
	for (uint32_t index = 0; index < wiring->device_count; index++)
		view->missed_frames[index] = fw_device_traffic_missed(wiring->devices[index]);
	for (uint32_t index = 0; index < view->context_count; index++) {
		struct fw_context *context = runtime->contexts[index];
		struct fw_view_request *request = &view->requests[index];

		if (!fw_context_has_run(context, request->ticket))
			continue;
		/* Of an answer that came too late. */
		json_decref(request->answer.detail);
		request->answer.detail = NULL;
		request->describe = query != NULL && query->nodes[fw_context_node_index(context)]
					    ? query->describe
					    : NULL;
		request->is_current = true;
		request->ticket =
			fw_context_call(context, (struct fw_rpc){answer, .argument = request});
	}
}

static bool
collect(struct fw_view *view, uint32_t index, struct fw_backoff *backoff)
{
	const struct fw_context_view older = view->contexts[index];
	struct fw_view_request *request = &view->requests[index];

	if (!request->is_current)
		return false;
	request->is_current = false;
	while (!fw_context_has_run(older.snapshot->context, request->ticket)) {
		if (!fw_backoff_sleep(backoff))
			return false;
	}
	view->contexts[index] = request->answer;
	request->answer = older;
	return true;
}

static void
add_up(struct fw_view *view)
{
	const struct fw_manager *manager = view->manager;
	const struct fw_wiring *wiring = &manager->dataplane->wiring;
	const struct fw_runtime *runtime = manager->runtime;

	for (uint32_t index = 0; index < wiring->device_count; index++) {
		const struct fw_port_counters port =
			fw_device_traffic_counters(wiring->devices[index]);
		const struct fw_end *end = fw_device_traffic_owner(wiring->devices[index]);
		struct fw_end_counters *counters =
			&fw_view_context(view, fw_context_node_index(end->context),
					 end->context->core)
				 ->snapshot->ends[end - end->context->ends]
				 .counters;

		counters->port_dropped_frames = port.dropped_frames;
		counters->port_missed_frames = view->missed_frames[index];
		counters->port_ignored_frames = port.ignored_frames;
	}
	memset(view->links, 0, runtime->pod->link_count * sizeof(*view->links));
	memset(view->nodes, 0, runtime->pod->node_count * sizeof(*view->nodes));
	memset(view->workers, 0, manager->dataplane->core_count * sizeof(*view->workers));
	for (uint32_t index = 0; index < view->context_count; index++) {
		const struct fw_context_snapshot *copy = view->contexts[index].snapshot;
		struct fw_worker_view *worker = &view->workers[copy->context->worker];

		fw_context_snapshot_add(copy, view->links, view->nodes);
		worker->at = FW_MAX(worker->at, copy->at);
		worker->busy = FW_MAX(worker->busy, view->contexts[index].busy);
		for (uint32_t end = 0; end < copy->context->end_count; end++)
			worker->flits += copy->ends[end].counters.payload_flits;
	}
	for (uint32_t link = 0; link < runtime->pod->link_count; link++) {
		if (manager->removed[link])
			view->links[link].state = FW_STATE_REMOVED;
	}
}

const struct fw_view *
fw_view_open(struct fw_manager *manager, const struct fw_query *query)
{
	struct fw_view *view = manager->view;
	struct fw_backoff backoff;

	pthread_mutex_lock(&manager->lock);
	view->problem.text[0] = '\0';
	if (fw_manager_enter(manager, false, &view->problem) == 0) {
		ask(view, query);
		fw_manager_leave(manager);
	}
	backoff = fw_backoff_start(manager, FW_ANSWER_TIME);
	for (uint32_t index = 0; index < view->context_count; index++) {
		const struct fw_context *context = manager->runtime->contexts[index];

		if (!collect(view, index, &backoff) && fw_view_is_healthy(view))
			fw_fail(&view->problem, "worker %u, which runs %s, does not answer",
				context->worker, context->config->name);
	}
	if (!fw_view_is_healthy(view) && fw_runtime_is_over(manager->runtime))
		fw_fail(&view->problem, "the run has ended");
	add_up(view);
	return view;
}

void
fw_view_close(struct fw_manager *manager)
{
	for (uint32_t index = 0; index < manager->view->context_count; index++) {
		json_decref(manager->view->contexts[index].detail);
		manager->view->contexts[index].detail = NULL;
	}
	pthread_mutex_unlock(&manager->lock);
}
