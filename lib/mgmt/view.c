/* SPDX-License-Identifier: Apache-2.0 */
#include "mgmt/view.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "dataplane/ports/traffic.h"
#include "dataplane/state.h"

#define NAME(name, help) #name,
const char *const fw_end_counter_names[] = {FW_END_COUNTERS(NAME) NULL};
const char *const fw_switch_counter_names[] = {FW_CORE_COUNTERS(NAME) NULL};
const char *const fw_accelerator_counter_names[] = {FW_ACCELERATOR_COUNTERS(NAME) NULL};
#undef NAME

const char *const fw_service_state_names[FW_SERVICE_STATES] = {
	"up", "draining", "drained", "quarantined", "suspect", "isolated", "down", "removed",
};

/* While `is_pending`, all of it belongs to the context's worker. */
struct fw_slot_of_view {
	struct fw_context_task task;
	atomic_bool is_pending;
	bool is_asked; /* for the view that is being opened */
	json_t *(*describe)(struct fw_local_context *context);
	const struct fw_device **devices; /* by end: the port that is counted there, or NULL */
	struct fw_context_view copy;
};

static enum fw_service_state
state_of(const struct fw_link *link, bool is_emptied)
{
	if (!link->up)
		return FW_STATE_DOWN;
	if (link->usable != FW_ALL_KINDS)
		return FW_STATE_ISOLATED;
	if (link->suspect)
		return FW_STATE_SUSPECT;
	if (link->status.quarantined || link->peer_status.quarantined)
		return FW_STATE_QUARANTINED;
	if (link->drained)
		return is_emptied ? FW_STATE_DRAINED : FW_STATE_DRAINING;
	return FW_STATE_UP;
}

static void
count_end(const struct fw_local_end *end, const struct fw_device *device,
	  struct fw_end_counters *counters)
{
#define COPY(name, help) counters->name = end->link->counters.name;
	FW_LINK_COUNTERS(COPY)
#undef COPY
	counters->cable_lost_frames = end->incoming.frames_lost + end->outgoing.frames_lost;
	counters->dead_frames = end->dead_frames;
	counters->ring_dropped_frames = end->end.nic_drops;
	if (device != NULL) {
		const struct fw_port_counters port = fw_device_traffic_counters(device);

		counters->port_dropped_frames = port.dropped_frames;
		counters->port_ignored_frames = port.ignored_frames;
	}
}

static void
copy_end(const struct fw_local_end *end, bool crashed, struct fw_end_view *copy)
{
	const struct fw_link *link = end->link;

	copy->is_emptied = crashed || fw_link_is_emptied(link, link->node->now);
	copy->state = crashed ? FW_STATE_DOWN : state_of(link, copy->is_emptied);
	copy->is_unplugged = end->dead;
	copy->drained_here = link->status.drained;
	copy->drained_there = link->peer_status.drained;
	copy->halvings = link->halvings;
	copy->round_trip = link->clock.round_trip;
	copy->limit = link->pacer.limit;
	copy->queued = 0;
	for (unsigned int index = 0; index < FW_MAX_CLASSES * FW_TXN_KINDS; index++)
		copy->queued += fw_fair_queue_length(
			&link->egress.classes[index / FW_TXN_KINDS].queues[index % FW_TXN_KINDS]);
	if (copy->state < FW_STATE_SUSPECT ||
	    !fw_link_explain(link, copy->cause, sizeof(copy->cause)))
		copy->cause[0] = '\0';
}

static void
count_core(const struct fw_switch_core *core, union fw_node_counters *counters)
{
#define COPY(name, help) counters->of_switch.name = from->name;
	{
		const struct fw_switch_counters *from = &core->counters;

		FW_SWITCH_COUNTERS(COPY)
	}
	if (core->number == FW_ENGINE_CORE && core->owner->engine != NULL) {
		const struct fw_engine_counters *from = fw_engine_counters(core->owner->engine);

		FW_ENGINE_COUNTERS(COPY)
	}
	if (core->next_hops.balancer != NULL) {
		const struct fw_balancer_counters *from = &core->next_hops.balancer->counters;

		FW_BALANCER_COUNTERS(COPY)
	}
#undef COPY
}

static const struct fw_core *
worker_of(const struct fw_context *context)
{
	return ((const struct fw_seat *)context->runner)->wake.core;
}

static void
copy_context(struct fw_context_task *task, struct fw_local_context *context)
{
	struct fw_slot_of_view *slot = FW_CONTAINER(task, struct fw_slot_of_view, task);
	struct fw_context_view *copy = &slot->copy;

	copy->at = context->node->now;
	copy->busy = worker_of(&context->context)->busy;
	copy->crashed = context->crashed;
	copy->events_dropped = context->events_dropped;
	for (uint32_t end = 0; end < context->context.end_count; end++) {
		count_end(&context->ends[end], slot->devices[end], &copy->ends[end].counters);
		copy_end(&context->ends[end], context->crashed, &copy->ends[end]);
	}
	if (context->accelerator != NULL)
		copy->counters.of_accelerator = context->accelerator->counters;
	else
		count_core(FW_CONTAINER(context->node, struct fw_switch_core, node),
			   &copy->counters);
	if (slot->describe != NULL)
		copy->detail = slot->describe(context);
	slot->is_pending = false;
}

static uint32_t
node_of(const struct fw_view *view, const struct fw_context *context)
{
	return context->config - view->manager->pod->nodes;
}

static uint32_t
place_of(const struct fw_view *view, const struct fw_context *context)
{
	return view->first_context[node_of(view, context)] + context->core;
}

static void
add_context(struct fw_view *view, const struct fw_context *context)
{
	struct fw_context_view *seen = &view->contexts[view->context_count];
	struct fw_slot_of_view *slot = &view->slots[view->context_count];

	if (context->core == 0)
		view->first_context[node_of(view, context)] = view->context_count;
	view->context_count++;
	seen->context = context;
	seen->worker = worker_of(context) - view->manager->dataplane->cores;
	slot->copy = *seen;
	seen->ends = fw_calloc(context->end_count, sizeof(*seen->ends));
	for (uint32_t end = 0; end < context->end_count; end++)
		seen->ends[end].state = FW_STATE_DOWN;
	slot->copy.ends = fw_calloc(context->end_count, sizeof(*seen->ends));
	slot->devices = fw_calloc(context->end_count, sizeof(*slot->devices));
	slot->task.run = copy_context;
}

struct fw_view *
fw_view_create(const struct fw_manager *manager)
{
	const struct fw_runtime *runtime = &manager->local->runtime;
	const struct fw_wiring *wiring = &manager->dataplane->wiring;
	struct fw_view *view = fw_calloc(1, sizeof(*view));

	view->manager = manager;
	view->epoch = FW_NEVER;
	view->contexts = fw_calloc(runtime->context_count, sizeof(*view->contexts));
	view->slots = fw_calloc(runtime->context_count, sizeof(*view->slots));
	view->first_context = fw_calloc(runtime->pod->node_count, sizeof(*view->first_context));
	for (uint32_t node = 0; node < runtime->pod->node_count; node++)
		view->first_context[node] = FW_NONE;
	for (uint32_t index = 0; index < runtime->context_count; index++)
		add_context(view, runtime->contexts[index]);
	for (uint32_t index = 0; index < wiring->device_count; index++) {
		struct fw_end *end = fw_device_traffic_owner(wiring->devices[index]);

		view->slots[place_of(view, end->context)].devices[fw_local_end(end)->number] =
			wiring->devices[index];
	}
	return view;
}

void
fw_view_destroy(struct fw_view *view)
{
	if (view == NULL)
		return;
	for (uint32_t index = 0; index < view->context_count; index++) {
		json_decref(view->slots[index].copy.detail);
		free(view->slots[index].copy.ends);
		free(view->slots[index].devices);
		free(view->contexts[index].ends);
	}
	free(view->first_context);
	free(view->slots);
	free(view->contexts);
	free(view);
}

static void
ask_context(const struct fw_view *view, uint32_t index, const struct fw_inquiry *inquiry)
{
	struct fw_context *context = view->manager->local->runtime.contexts[index];
	struct fw_slot_of_view *slot = &view->slots[index];

	for (uint32_t end = 0; end < context->end_count; end++) {
		if (slot->devices[end] != NULL)
			slot->copy.ends[end].counters.port_missed_frames =
				fw_device_traffic_missed(slot->devices[end]);
	}
	/* Of an answer that came too late. */
	json_decref(slot->copy.detail);
	slot->copy.detail = NULL;
	slot->describe = inquiry != NULL && inquiry->nodes[node_of(view, context)]
				 ? inquiry->describe
				 : NULL;
	slot->is_asked = true;
	slot->is_pending = true;
	fw_context_call(context, &slot->task);
}

static int
ask_contexts(struct fw_manager *manager, void *inquiry, fw_time now,
	     FW_UNUSED struct fw_error *error)
{
	struct fw_view *view = manager->view;

	view->now = now;
	view->epoch = manager->local->director.epoch;
	view->phase = manager->local->director.phase;
	for (uint32_t index = 0; index < view->context_count; index++) {
		if (!view->slots[index].is_pending)
			ask_context(view, index, inquiry);
	}
	return 0;
}

static bool
collect(struct fw_slot_of_view *slot, struct fw_context_view *seen, struct fw_patience *patience)
{
	struct fw_end_view *spare = seen->ends;

	while (slot->is_asked && slot->is_pending && fw_patience_lasts(patience))
		continue;
	seen->answered = slot->is_asked && !slot->is_pending;
	slot->is_asked = false;
	if (!seen->answered)
		return false;
	*seen = slot->copy;
	seen->answered = true;
	slot->copy.ends = spare;
	slot->copy.detail = NULL;
	return true;
}

const struct fw_view *
fw_view_open(struct fw_manager *manager, const struct fw_inquiry *inquiry)
{
	struct fw_view *view = manager->view;
	struct fw_patience patience;
	struct fw_error ignored;

	pthread_mutex_lock(&manager->lock);
	view->control_answered =
		fw_manager_do(manager, ask_contexts, (void *)inquiry, &ignored) == 0;
	view->is_healthy = view->control_answered;
	view->is_stopping = manager->is_stopping;
	patience = fw_patience_of(manager, FW_ANSWER_TIME);
	for (uint32_t index = 0; index < view->context_count; index++)
		view->is_healthy &= collect(&view->slots[index], &view->contexts[index], &patience);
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

const struct fw_end_view *
fw_view_end(const struct fw_view *view, uint32_t link, unsigned int side)
{
	struct fw_end *end = view->manager->local->runtime.ends[link][side];

	if (end == NULL)
		return NULL;
	return &view->contexts[place_of(view, end->context)].ends[fw_local_end(end)->number];
}

bool
fw_view_has_link(const struct fw_view *view, uint32_t link)
{
	return fw_view_end(view, link, 0) != NULL || fw_view_end(view, link, 1) != NULL;
}

enum fw_service_state
fw_view_link_state(const struct fw_view *view, uint32_t link)
{
	enum fw_service_state worst = view->manager->removed[link] ? FW_STATE_REMOVED : FW_STATE_UP;
	bool is_draining = false;

	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_end_view *end = fw_view_end(view, link, side);

		if (end != NULL) {
			worst = FW_MAX(worst, end->state);
			is_draining |= !end->is_emptied;
		}
	}
	return worst == FW_STATE_DRAINED && is_draining ? FW_STATE_DRAINING : worst;
}

uint64_t
fw_view_node_counter(const struct fw_view *view, uint32_t node, size_t index)
{
	const struct fw_context_view *first = &view->contexts[view->first_context[node]];
	uint64_t sum = 0;

	for (uint32_t core = 0; core < view->manager->pod->nodes[node].cores; core++)
		sum += fw_counter_at(&first[core].counters, index);
	return sum;
}

int
fw_view_check(const struct fw_view *view, struct fw_error *error)
{
	if (view->is_healthy)
		return 0;
	if (view->manager->closing)
		return fw_fail(error, "the run has ended");
	for (uint32_t index = 0; index < view->context_count && view->control_answered; index++) {
		const struct fw_context_view *seen = &view->contexts[index];

		if (!seen->answered)
			return fw_fail(error, "worker %u, which runs %s, does not answer",
				       seen->worker, seen->context->config->name);
	}
	return fw_fail(error, "the control thread does not answer");
}

const char *
fw_view_phase_name(const struct fw_view *view)
{
	if (view->is_stopping)
		return "stopping";
	return view->phase < FW_PHASE_RUNNING ? "starting" : "running";
}
