/* SPDX-License-Identifier: Apache-2.0 */
/* One poll of a node context, on its worker, and its calls and events to other threads. */
#include "runtime/context.h"

#include <stdlib.h>

#include "base/alloc.h"

#define CALL_SLOTS 256
#define EVENT_SLOTS 64
#define CALL_BURST 32
/* If the control thread stops, a flapping link must not take all memory. */
#define MOST_EVENTS_WAITING 65536

bool
fw_context_flush(struct fw_context *context)
{
	if (fw_mailbox_has_backlog(&context->calls) && fw_mailbox_flush(&context->calls) > 0)
		context->wake(context);
	return fw_mailbox_has_backlog(&context->calls);
}

static void
run_calls(struct fw_context *context)
{
	struct fw_rpc calls[CALL_BURST];

	for (uint32_t count; (count = fw_mailbox_take(&context->calls, calls, CALL_BURST)) > 0;) {
		for (uint32_t index = 0; index < count; index++)
			calls[index].run(context, &calls[index]);
		atomic_fetch_add_explicit(&context->calls_run, count, memory_order_release);
		context->control->wake(context->control);
	}
}

static bool
is_quiet(const struct fw_context *context)
{
	if (fw_context_is_halted(context))
		return true;
	for (uint32_t index = 0; index < context->end_count; index++) {
		const struct fw_link *link = context->ends[index].link;

		if (!link->peer_is_leaving && !fw_link_is_quiet(link))
			return false;
	}
	return !context->awaits_answers || context->accelerator == NULL ||
	       context->accelerator->connections.source.outstanding == 0;
}

static fw_time
send_events(struct fw_context *context, fw_time now)
{
	if (fw_mailbox_flush(&context->events) > 0)
		context->control->wake(context->control);
	return fw_mailbox_has_backlog(&context->events) ? now + FW_MAILBOX_RETRY : FW_NEVER;
}

fw_time
fw_context_poll(struct fw_context *context, fw_time now)
{
	const struct fw_context_hooks *hooks = context->hooks;
	fw_time due = FW_NEVER;

	fw_context_sample(context, now);
	context->node->now = now;
	run_calls(context);
	if (fw_unlikely(hooks != NULL && hooks->before_node != NULL))
		due = hooks->before_node(context, now);
	for (struct fw_timer timer; (timer = fw_timers_first(&context->cables)).due <= now;)
		fw_timers_set(&context->cables, timer.owner,
			      fw_end_empty_cables(&context->ends[timer.owner], now));
	if (fw_likely(!context->crashed))
		due = fw_earlier(due, context->node->ops->poll(context->node));
	if (hooks != NULL && hooks->after_node != NULL)
		due = fw_earlier(due, hooks->after_node(context, now));
	if (fw_unlikely(context->reports_quiet) && is_quiet(context)) {
		context->reports_quiet = false;
		fw_node_report(context->node, FW_EVENT_QUIET, 0);
	}
	if (fw_unlikely(fw_mailbox_has_backlog(&context->events)))
		due = fw_earlier(due, send_events(context, now));
	due = fw_earlier(due, fw_timers_first(&context->cables).due);
	if (fw_unlikely(context->probe != NULL))
		context->probe->context_due = due;
	return due;
}

static void
emit(struct fw_event_sink *sink, const struct fw_event *event)
{
	struct fw_context *context = FW_CONTAINER(sink, struct fw_context, sink);

	if (context->events.backlog.count < MOST_EVENTS_WAITING)
		*(struct fw_event *)fw_mailbox_post(&context->events) = *event;
	else
		context->events_dropped++;
}

static void
wake(struct fw_waker *waker)
{
	struct fw_context *context = FW_CONTAINER(waker, struct fw_context, waker);

	context->wake(context);
}

struct fw_context *
fw_context_create(const struct fw_pod *pod, uint32_t node, unsigned int core, uint64_t seed,
		  struct fw_waker *control)
{
	const struct fw_pod_node *config = &pod->nodes[node];
	const uint32_t most_ends = (config->links.count + config->cores - 1) / config->cores;
	struct fw_context *context = fw_calloc(1, sizeof(*context));

	context->pod = pod;
	context->config = config;
	context->core = core;
	context->ends = fw_calloc(most_ends, sizeof(*context->ends));
	context->sink.emit = emit;
	context->waker.wake = wake;
	context->control = control;
	fw_timers_init(&context->cables, most_ends);
	fw_mailbox_init(&context->calls, sizeof(struct fw_rpc), CALL_SLOTS);
	fw_mailbox_init(&context->events, sizeof(struct fw_event), EVENT_SLOTS);
	/* A switch deals its ports out to its cores in turn. */
	for (uint32_t port = core; port < config->links.count; port += config->cores)
		fw_end_init(&context->ends[context->end_count++], context,
			    config->links.items[port], seed);
	return context;
}

void
fw_context_set_node(struct fw_context *context, struct fw_node *node)
{
	context->node = node;
	if (node->config->kind != FW_NODE_SWITCH)
		context->accelerator = FW_CONTAINER(node, struct fw_accelerator, node);
	for (struct fw_end *end = context->ends; end < context->ends + context->end_count; end++)
		end->link = node->link_at[end->config->ports[end->side]];
}

void
fw_context_destroy(struct fw_context *context)
{
	for (uint32_t index = 0; index < context->end_count; index++)
		fw_end_free(&context->ends[index]);
	fw_mailbox_free(&context->calls);
	fw_mailbox_free(&context->events);
	fw_timers_free(&context->cables);
	free(context->past);
	free(context->ends);
	free(context);
}
