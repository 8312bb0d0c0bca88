/* SPDX-License-Identifier: Apache-2.0 */
#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/local_context.h"
#include "scenario/traces/raw_player.h"
#include "ualink/dl/message.h"

#define ORDER_SLOTS 256
#define EVENT_SLOTS 64
#define ORDER_BURST 32
#define FULL_MAILBOX_RETRY FW_US
/* If the control thread stops, a flapping link must not take all memory. */
#define MOST_EVENTS_WAITING 65536

static fw_time
enter_cable(struct fw_local_end *local, struct fw_cable *cable, struct fw_frame *frame,
	    fw_time departs)
{
	fw_time due;

	fw_cable_send(cable, frame, departs, local->end.port.frames);
	due = fw_cable_due(cable);
	fw_timers_advance(&fw_local_context(local->end.context)->cables, local->number, due);
	return due;
}

static void
transmit(struct fw_port *port, struct fw_frame *frame, fw_time departs)
{
	struct fw_local_end *local = FW_CONTAINER(port, struct fw_local_end, end.port);

	if (fw_unlikely(local->capture != NULL))
		fw_link_capture_add(local->capture, local->link->node->now, frame->bytes,
				    frame->length);
	if (fw_unlikely(local->dead)) {
		local->dead_frames++;
		fw_frame_release(frame);
	} else if (fw_unlikely(local->impairs_outgoing)) {
		enter_cable(local, &local->outgoing, frame, departs);
	} else {
		local->end.send(&local->end, frame, departs);
	}
}

fw_time
fw_end_expect(struct fw_end *end, struct fw_frame *frame, fw_time departs)
{
	return enter_cable(fw_local_end(end), &fw_local_end(end)->incoming, frame, departs);
}

FW_INLINE void
show_to_probe(struct fw_local_context *context, fw_time now)
{
	if (fw_unlikely(context->probe != NULL && now >= context->probe->at))
		context->probe->look(context->probe, context, now);
}

/* A sender in this process has captured the frame already. */
static void
capture_arrival(const struct fw_local_end *local, const uint8_t *bytes, size_t length, fw_time now)
{
	if (fw_unlikely(local->capture != NULL && local->end.peer == NULL))
		fw_link_capture_add(local->capture, now, bytes, length);
}

void
fw_end_receive(struct fw_end *end, struct fw_frame *frame, fw_time now)
{
	if (fw_local_end(end)->cabled) {
		capture_arrival(fw_local_end(end), frame->bytes, frame->length, now);
		fw_end_expect(end, frame, now);
		return;
	}
	fw_end_receive_bytes(end, frame->bytes, frame->length, now);
	fw_frame_release(frame);
}

void
fw_end_receive_bytes(struct fw_end *end, const uint8_t *bytes, size_t length, fw_time now)
{
	struct fw_local_end *local = fw_local_end(end);
	struct fw_frame *copy;

	show_to_probe(fw_local_context(end->context), now);
	capture_arrival(local, bytes, length, now);
	if (fw_unlikely(local->dead)) {
		local->dead_frames++;
		return;
	}
	if (!local->cabled) {
		local->link->node->now = now;
		fw_link_receive(local->link, bytes, length);
		return;
	}
	copy = fw_frame_copy(end->port.frames, bytes, length);
	if (copy != NULL)
		fw_end_expect(end, copy, now);
	else
		local->incoming.frames_lost++;
}

void
fw_end_signal(struct fw_end *end, bool present, fw_time now)
{
	struct fw_local_end *local = fw_local_end(end);
	struct fw_frame *frame;

	local->link->node->now = now;
	/* The loss of signal travels behind the peer's last frames. */
	while (!present && (frame = fw_cable_take(&local->incoming, FW_NEVER)) != NULL) {
		if (!local->dead && !fw_local_context(end->context)->crashed)
			fw_link_receive(local->link, frame->bytes, frame->length);
		else
			local->dead_frames++;
		fw_frame_release(frame);
	}
	local->lacks_signal = !present;
	fw_end_show_condition(local);
}

static void
empty_cables(struct fw_local_context *context, fw_time now)
{
	struct fw_timer timer;

	while ((timer = fw_timers_first(&context->cables)).due <= now) {
		struct fw_local_end *local = &context->ends[timer.owner];
		fw_time incoming_due, outgoing_due;
		struct fw_frame *frame;

		while ((frame = fw_cable_take(&local->incoming, now)) != NULL) {
			if (fw_likely(!context->crashed && !local->dead))
				fw_link_receive(local->link, frame->bytes, frame->length);
			else
				local->dead_frames++;
			fw_frame_release(frame);
		}
		while ((frame = fw_cable_take(&local->outgoing, now)) != NULL)
			local->end.send(&local->end, frame, now);
		incoming_due = fw_cable_due(&local->incoming);
		outgoing_due = fw_cable_due(&local->outgoing);
		fw_timers_set(&context->cables, timer.owner, FW_MIN(incoming_due, outgoing_due));
	}
}

static struct fw_local_end *
end_at(const struct fw_local_context *context, uint16_t port)
{
	return FW_CONTAINER(context->node->link_at[port]->port, struct fw_local_end, end.port);
}

static void
fold(struct fw_local_end *local, uint32_t factor)
{
	local->halvings = __builtin_ctz(factor);
	fw_end_show_condition(local);
}

static void
obey(struct fw_local_context *context, const struct fw_order *order)
{
	switch ((enum fw_order_kind)order->kind) {
	case FW_ORDER_PREPARE:
		fw_agent_prepare(context->agent, order->value);
		break;
	case FW_ORDER_START:
		fw_agent_start(context->agent, order->value);
		break;
	case FW_ORDER_STOP:
		fw_agent_stop(context->agent);
		break;
	case FW_ORDER_FORGET:
		fw_agent_forget(context->agent, order->value);
		break;
	case FW_ORDER_NOTICE:
		/* If the link is down, the director will say it all again when it is up. */
		fw_link_post(context->node->link_at[order->port],
			     FW_DL_NOTICE | fw_put_bits(order->value, FW_DL_NOTICE_VALUE));
		break;
	case FW_ORDER_DISREGARD:
		end_at(context, order->port)->disregarded = order->value;
		break;
	case FW_ORDER_REPORT_QUIET:
		context->reports_quiet = true;
		break;
	case FW_ORDER_CALL:
		order->task->run(order->task, context);
		break;
	case FW_ORDER_CRASH:
		fw_context_crash(context);
		break;
	case FW_ORDER_REVIVE:
		fw_context_revive(context);
		break;
	case FW_ORDER_STALL:
		fw_context_stall(context);
		break;
	case FW_ORDER_END_STALL:
		fw_context_end_stall(context);
		break;
	case FW_ORDER_GIVE_UP:
		fw_agent_give_up(context->agent);
		break;
	case FW_ORDER_LINK_FAULT:
		fw_end_suffer(end_at(context, order->port), order->value);
		break;
	case FW_ORDER_FOLD:
		fold(end_at(context, order->port), order->value);
		break;
	case FW_ORDER_IMPAIR:
		fw_end_impair(end_at(context, order->port), &order->impairment);
		break;
	}
}

/* Where the pod has other processes, those may leave before they answer. */
static bool
awaits_probes(const struct fw_local_context *context)
{
	const struct fw_runtime *runtime = context->runtime;

	if (context->accelerator == NULL ||
	    context->accelerator->connections.source.outstanding == 0)
		return false;
	for (uint32_t link = 0; link < runtime->pod->link_count; link++) {
		if (runtime->ends[link][0] == NULL || runtime->ends[link][1] == NULL)
			return false;
	}
	return true;
}

static bool
is_quiet(const struct fw_local_context *context)
{
	if (fw_context_is_halted(context))
		return true;
	for (uint32_t index = 0; index < context->context.end_count; index++) {
		if (!context->ends[index].disregarded &&
		    !fw_link_is_quiet(context->ends[index].link))
			return false;
	}
	return !awaits_probes(context);
}

fw_time
fw_context_poll(struct fw_context *context, fw_time now)
{
	struct fw_local_context *local = fw_local_context(context);
	struct fw_order orders[ORDER_BURST];
	fw_time due, injectors_due = FW_NEVER;
	uint32_t count;

	show_to_probe(local, now);
	local->node->now = now;
	while ((count = fw_mailbox_take(&local->orders, orders, ORDER_BURST)) > 0) {
		for (uint32_t index = 0; index < count; index++)
			obey(local, &orders[index]);
	}
	if (fw_unlikely(local->injectors != NULL))
		injectors_due = fw_injectors_poll(local->injectors, now);
	empty_cables(local, now);
	due = fw_unlikely(local->crashed) ? FW_NEVER : local->node->ops->poll(local->node);
	due = FW_MIN(due, injectors_due);
	if (local->agent != NULL && !fw_context_is_halted(local))
		due = fw_agent_poll(local->agent) ? now : FW_MIN(due, local->agent->due);
	if (fw_unlikely(local->reports_quiet) && is_quiet(local)) {
		local->reports_quiet = false;
		fw_node_report(local->node, FW_EVENT_QUIET, 0);
	}
	if (fw_unlikely(fw_mailbox_has_backlog(&local->events))) {
		if (fw_mailbox_flush(&local->events) > 0)
			local->runtime->wake(local->runtime);
		if (fw_mailbox_has_backlog(&local->events))
			due = FW_MIN(due, now + FULL_MAILBOX_RETRY);
	}
	due = FW_MIN(due, fw_timers_first(&local->cables).due);
	if (fw_unlikely(local->probe != NULL))
		local->probe->context_due = due;
	return due;
}

static void
emit(struct fw_event_sink *sink, const struct fw_event *event)
{
	struct fw_local_context *context = FW_CONTAINER(sink, struct fw_local_context, sink);

	if (context->events.backlog.count < MOST_EVENTS_WAITING)
		*(struct fw_event *)fw_mailbox_post(&context->events) = *event;
	else
		context->events_dropped++;
}

static void
wake(struct fw_waker *waker)
{
	struct fw_context *context = &FW_CONTAINER(waker, struct fw_local_context, waker)->context;

	context->wake(context);
}

struct fw_local_context *
fw_context_create(struct fw_runtime *runtime, uint32_t node, unsigned int core)
{
	const struct fw_pod_node *config = &runtime->pod->nodes[node];
	const uint32_t most_ends = (config->links.count + config->cores - 1) / config->cores;
	struct fw_local_context *context = fw_calloc(1, sizeof(*context));

	context->context.config = config;
	context->context.core = core;
	context->context.ends = fw_calloc(most_ends, sizeof(*context->context.ends));
	context->ends = fw_calloc(most_ends, sizeof(*context->ends));
	context->runtime = runtime;
	context->sink.emit = emit;
	context->waker.wake = wake;
	fw_timers_init(&context->cables, most_ends);
	fw_mailbox_init(&context->orders, sizeof(struct fw_order), ORDER_SLOTS);
	fw_mailbox_init(&context->events, sizeof(struct fw_event), EVENT_SLOTS);
	return context;
}

struct fw_end *
fw_context_add_end(struct fw_local_context *context, uint32_t link,
		   const struct fw_runtime_options *options)
{
	const struct fw_pod *pod = context->runtime->pod;
	const struct fw_pod_link *config = &pod->links[link];
	const uint32_t node = context->context.config - pod->nodes;
	const unsigned int side = fw_link_side(config, node);
	const uint64_t seed = fw_subseed(~options->seed, 2 * link + side);
	struct fw_local_end *local = &context->ends[context->context.end_count];

	local->end = (struct fw_end){
		.link = config,
		.side = side,
		.context = &context->context,
		/* Locally administered, and different for each end in the pod. */
		.port = {transmit, NULL, {0x02, 0xf1, node >> 8, node, link >> 8, link}},
	};
	local->number = context->context.end_count++;
	fw_cable_init(&local->incoming, &config->impairment, config->delay, seed);
	fw_cable_init(&local->outgoing, &config->impairment, config->delay, fw_mix(seed));
	local->incoming.spares_headers = local->outgoing.spares_headers = config->fec;
	fw_end_choose_way(local);
	context->context.ends[local->number] = &local->end;
	return &local->end;
}

void
fw_context_set_node(struct fw_local_context *context, struct fw_node *node)
{
	context->node = node;
	if (node->config->kind != FW_NODE_SWITCH)
		context->accelerator = FW_CONTAINER(node, struct fw_accelerator, node);
	for (uint32_t index = 0; index < context->context.end_count; index++) {
		struct fw_local_end *local = &context->ends[index];

		local->link = node->link_at[local->end.link->ports[local->end.side]];
	}
}

void
fw_context_destroy(struct fw_local_context *context)
{
	fw_agent_destroy(context->agent);
	for (uint32_t index = 0; index < context->context.end_count; index++) {
		fw_cable_free(&context->ends[index].incoming);
		fw_cable_free(&context->ends[index].outgoing);
	}
	fw_mailbox_free(&context->orders);
	fw_mailbox_free(&context->events);
	fw_timers_free(&context->cables);
	free(context->ends);
	free(context->context.ends);
	free(context);
}
