/* SPDX-License-Identifier: Apache-2.0 */
/* Creates a runtime, and takes it from its start to its end, on the control thread. */
#include "runtime/runtime.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/admin.h"

#define EVENT_BURST 16

static int
add_node(struct fw_runtime *runtime, uint32_t node, struct fw_error *error)
{
	const struct fw_pod *pod = runtime->pod;

	runtime->contexts_of[node] = runtime->contexts + runtime->context_count;
	for (uint32_t core = 0; core < pod->nodes[node].cores; core++) {
		struct fw_context *context =
			fw_context_create(pod, node, core, runtime->options.seed, &runtime->waker);

		runtime->contexts[runtime->context_count++] = context;
		for (struct fw_end *end = context->ends; end < context->ends + context->end_count;
		     end++) {
			struct fw_end **ends = runtime->ends[end->config - pod->links];

			ends[end->side] = end;
			if ((end->peer = ends[!end->side]) != NULL)
				end->peer->peer = end;
		}
	}
	if (fw_instances_start(&runtime->instances, runtime->contexts_of[node], error) < 0)
		return fw_fail_within(error, "%s: %s", pod->path, pod->nodes[node].name);
	return 0;
}

struct fw_runtime *
fw_runtime_create(const struct fw_pod *pod, const struct fw_runtime_options *options,
		  struct fw_error *error)
{
	struct fw_runtime *runtime = fw_calloc(1, sizeof(*runtime));
	uint32_t cores = 0;

	for (uint32_t node = 0; node < pod->node_count; node++)
		cores += pod->nodes[node].cores;
	*runtime = (struct fw_runtime){
		.pod = pod,
		.options = *options,
		.contexts = fw_calloc(cores, sizeof(*runtime->contexts)),
		.contexts_of = fw_calloc(pod->node_count, sizeof(*runtime->contexts_of)),
		.ends = fw_calloc(pod->link_count, sizeof(*runtime->ends)),
		.longest_timeout = fw_longest_link_timeout(pod),
		.began_at = FW_NEVER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.created_at = FW_NEVER,
		.links = fw_calloc(pod->link_count, sizeof(*runtime->links)),
		.severed = fw_calloc(pod->link_count, sizeof(*runtime->severed)),
		.topology_version = 1,
		.instances = {pod, options->seed, options->entropy, .keyring.pod = pod,
			      .newest = fw_calloc(pod->node_count, sizeof(struct fw_instance))},
	};
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (fw_pod_is_local(pod, options->local, node) &&
		    add_node(runtime, node, error) < 0) {
			fw_runtime_destroy(runtime);
			return NULL;
		}
	}
	fw_convergence_init(&runtime->convergence, pod, runtime->contexts, runtime->context_count);
	fw_peers_init(&runtime->peers, pod, runtime->contexts, runtime->context_count);
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (pod->links[link].disabled && !options->embedded)
			fw_admin_preset_cable(runtime, link, FW_CABLE_UNPLUGGED);
	}
	return runtime;
}

void
fw_runtime_destroy(struct fw_runtime *runtime)
{
	if (runtime == NULL)
		return;
	fw_peers_free(&runtime->peers);
	fw_convergence_free(&runtime->convergence);
	fw_instances_free(&runtime->instances);
	for (uint32_t index = 0; index < runtime->context_count; index++)
		fw_context_destroy(runtime->contexts[index]);
	fw_event_log_free(&runtime->log);
	free(runtime->severed);
	free(runtime->links);
	free(runtime->ends);
	free(runtime->contexts_of);
	free(runtime->contexts);
	free(runtime);
}

static void
note_link(struct fw_runtime *runtime, struct fw_end *end, const struct fw_event *event)
{
	const bool up = event->kind == FW_EVENT_LINK_UP;
	bool *ends = runtime->links[event->link].up;
	/* A link is up when both ends are, and is logged once. */
	const bool is_change = end->peer == NULL || ends[!end->side];

	if (!up && event->value)
		fw_peers_link_fell_silent(&runtime->peers, end, event->at);
	else
		fw_peers_link_changed(&runtime->peers, end, up, event->at);
	if (runtime->work_is_done)
		return;
	ends[end->side] = up;
	if (is_change && (!up || runtime->phase == FW_PHASE_RUNNING))
		fw_event_log_add(&runtime->log, event);
}

static void
note_rerouting(struct fw_runtime *runtime, const struct fw_context *context,
	       const struct fw_event *event)
{
	struct fw_event converged;

	if (fw_convergence_note(&runtime->convergence, context, event, &converged) &&
	    runtime->phase == FW_PHASE_RUNNING && !runtime->work_is_done &&
	    /* A link that comes into use before anything has happened was only slow to start. */
	    (converged.value || runtime->log.count > 0))
		fw_event_log_add(&runtime->log, &converged);
}

static struct fw_end *
end_of(const struct fw_runtime *runtime, const struct fw_event *event)
{
	return runtime
		->ends[event->link][fw_link_side(&runtime->pod->links[event->link], event->node)];
}

static void
handle(struct fw_runtime *runtime, const struct fw_context *context, const struct fw_event *event)
{
	switch (event->kind) {
	case FW_EVENT_QUIET:
		runtime->unsettled--;
		break;
	case FW_EVENT_PREPARED:
	case FW_EVENT_FINISHED:
		runtime->application->handle(runtime->application, event);
		break;
	case FW_EVENT_STEERED:
		note_rerouting(runtime, context, event);
		break;
	case FW_EVENT_NOTICE:
		fw_peers_receive(&runtime->peers, end_of(runtime, event), event->value,
				 runtime->now);
		break;
	case FW_EVENT_LINK_DEAD:
		fw_peers_link_changed(&runtime->peers, end_of(runtime, event), false, runtime->now);
		break;
	case FW_EVENT_LINK_UP:
	case FW_EVENT_LINK_DOWN:
		note_link(runtime, end_of(runtime, event), event);
		break;
	default:
		fw_event_log_add(&runtime->log, event);
	}
}

static void
read_events(struct fw_runtime *runtime, struct fw_context *context)
{
	struct fw_event events[EVENT_BURST];

	for (uint32_t count;
	     (count = fw_mailbox_take(&context->events, events, EVENT_BURST)) > 0;) {
		for (uint32_t index = 0; index < count; index++)
			handle(runtime, context, &events[index]);
	}
}

static bool
is_expected(const struct fw_runtime *runtime, const struct fw_end *end)
{
	const enum fw_node_kind far = runtime->pod->nodes[end->config->nodes[!end->side]].kind;

	if ((far == FW_NODE_EXTERNAL && runtime->options.isolated) || end->config->disabled ||
	    runtime->severed[end->config - runtime->pod->links])
		return false;
	/* The accelerators of a switch that serves come when they please. */
	return !runtime->options.serve || end->peer != NULL || far == FW_NODE_SWITCH ||
	       end->context->config->kind != FW_NODE_SWITCH;
}

static bool
is_up(const struct fw_runtime *runtime, const struct fw_end *end, bool ready)
{
	return runtime->links[end->config - runtime->pod->links].up[end->side] &&
	       (!ready || fw_peers_is_ready(&runtime->peers, end));
}

bool
fw_runtime_has_ready_link(const struct fw_runtime *runtime, const struct fw_context *context)
{
	for (uint32_t index = 0; index < context->end_count; index++) {
		if (is_up(runtime, &context->ends[index], true))
			return true;
	}
	return false;
}

bool
fw_runtime_links_are_up(const struct fw_runtime *runtime, bool ready)
{
	for (uint32_t index = 0; index < 2 * runtime->pod->link_count; index++) {
		const struct fw_end *end = runtime->ends[index / 2][index % 2];

		if (end != NULL && is_expected(runtime, end) && !is_up(runtime, end, ready))
			return false;
	}
	return true;
}

void
fw_runtime_begin(struct fw_runtime *runtime)
{
	runtime->began_at = runtime->now;
	runtime->phase = FW_PHASE_RUNNING;
}

static void
report_when_quiet(struct fw_context *context, const struct fw_rpc *rpc)
{
	context->reports_quiet = true;
	context->awaits_answers = rpc->value;
}

void
fw_runtime_end(struct fw_runtime *runtime, bool settle)
{
	/* Where the pod has other processes, those may leave before they answer. */
	bool is_alone = true;

	for (uint32_t link = 0; link < runtime->pod->link_count; link++)
		is_alone &= runtime->ends[link][0] != NULL && runtime->ends[link][1] != NULL;
	runtime->ended_at = runtime->now;
	runtime->phase = settle ? FW_PHASE_SETTLING : FW_PHASE_OVER;
	runtime->is_stopping = runtime->work_is_done = true;
	runtime->unsettled = runtime->context_count;
	fw_peers_leave(&runtime->peers);
	for (uint32_t index = 0; index < runtime->context_count; index++)
		fw_context_call(runtime->contexts[index],
				(struct fw_rpc){report_when_quiet, .value = is_alone});
}

void
fw_runtime_stop(struct fw_runtime *runtime)
{
	runtime->is_stopping = runtime->stop_requested = true;
	fw_runtime_wake(runtime);
}

fw_time
fw_runtime_deadline(const struct fw_runtime *runtime)
{
	fw_time from = runtime->began_at;

	if (from == FW_NEVER && runtime->options.serve)
		from = runtime->created_at;
	return runtime->options.duration == FW_NEVER || from == FW_NEVER
		       ? FW_NEVER
		       : from + runtime->options.duration;
}

/* In place of an application. Traffic does not wait for the run to begin; only the report does. */
static fw_time
serve(struct fw_runtime *runtime)
{
	const fw_time begin_by = runtime->created_at + FW_STARTING_TIME;

	if (runtime->phase == FW_PHASE_STARTING &&
	    (runtime->now >= begin_by || fw_runtime_links_are_up(runtime, true)))
		fw_runtime_begin(runtime);
	if (runtime->stop_requested || runtime->now >= fw_runtime_deadline(runtime))
		fw_runtime_end(runtime, true);
	return fw_earlier(runtime->phase == FW_PHASE_STARTING ? begin_by : FW_NEVER,
			  fw_runtime_deadline(runtime));
}

fw_time
fw_runtime_update(struct fw_runtime *runtime, fw_time now)
{
	struct fw_application *application = runtime->application;
	fw_time due = FW_NEVER;

	runtime->now = now;
	if (runtime->created_at == FW_NEVER)
		runtime->created_at = now;
	fw_instances_reap(&runtime->instances);
	fw_admin_survey(runtime);
	for (uint32_t index = 0; index < runtime->context_count; index++)
		read_events(runtime, runtime->contexts[index]);
	if (runtime->phase <= FW_PHASE_RUNNING)
		due = application != NULL ? application->update(application) : serve(runtime);
	if (runtime->phase == FW_PHASE_SETTLING) {
		due = runtime->ended_at + 2 * runtime->longest_timeout;
		if (runtime->unsettled == 0 || now >= due)
			runtime->phase = FW_PHASE_OVER;
	}
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		if (fw_context_flush(runtime->contexts[index]))
			due = FW_MIN(due, now + FW_MAILBOX_RETRY);
	}
	return due;
}
