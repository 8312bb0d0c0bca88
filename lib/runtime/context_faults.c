/* SPDX-License-Identifier: Apache-2.0 */
/* What faults do to a context, on its own thread. */
#include "runtime/local_context.h"

/* An external node's answers have no token, so after a restart those to the last life must pass. */
#define LONGEST_QUIET_TIME (10 * FW_MS)

static struct fw_local_context *
context_of(const struct fw_node *node)
{
	return FW_CONTAINER(node->events, struct fw_local_context, sink);
}

/* A crashed context drops frames as they leave the cable, which spares the fast path a test. */
void
fw_end_choose_way(struct fw_local_end *local)
{
	const struct fw_local_context *context = fw_local_context(local->end.context);
	const struct fw_pod_link *link = local->end.link;
	const bool imperfect =
		local->incoming.delay > 0 || fw_impairment_any(&local->incoming.impairment);

	local->cabled = imperfect || context->crashed || fw_cable_due(&local->incoming) != FW_NEVER;
	local->impairs_outgoing =
		(imperfect || fw_cable_due(&local->outgoing) != FW_NEVER) &&
		context->runtime->pod->nodes[link->nodes[!local->end.side]].kind ==
			FW_NODE_EXTERNAL;
}

void
fw_end_impair(struct fw_local_end *local, const struct fw_impairment *impairment)
{
	fw_cable_impair(&local->incoming, impairment);
	fw_cable_impair(&local->outgoing, impairment);
	fw_end_choose_way(local);
}

/* An end's condition outlasts its node, so it is kept beside the link. */
void
fw_end_show_condition(struct fw_local_end *local)
{
	if (fw_local_context(local->end.context)->crashed)
		return;
	if (local->link->status.drained != local->drained)
		fw_link_drain(local->link, local->drained);
	if (local->link->status.halvings != local->halvings)
		fw_link_fold(local->link, 1 << local->halvings);
	fw_link_signal(local->link, !local->unplugged && !local->lacks_signal);
}

void
fw_end_suffer(struct fw_local_end *local, enum fw_action action)
{
	if (action == FW_ACTION_DRAIN || action == FW_ACTION_RESTORE) {
		local->drained = action == FW_ACTION_DRAIN;
	} else {
		local->dead = action != FW_ACTION_UP;
		local->unplugged = action == FW_ACTION_DOWN;
	}
	fw_end_show_condition(local);
}

void
fw_context_crash(struct fw_local_context *context)
{
	context->crashed = true;
	for (uint32_t index = 0; index < context->context.end_count; index++)
		fw_end_choose_way(&context->ends[index]);
}

static void
hold(struct fw_node *node, struct fw_txn_list *burst)
{
	FW_TXN_FOREACH(txn, burst)
		fw_txn_append(&context_of(node)->stall.held, txn);
}

/* A link's restart ends what came by it: an engine would take late answers for those of new reads.
 */
static void
write_off(struct fw_node *node, struct fw_link *link)
{
	struct fw_stall *stall = &context_of(node)->stall;
	struct fw_txn_list held = stall->held;

	stall->held = (struct fw_txn_list){0};
	FW_TXN_FOREACH(txn, &held)
		fw_txn_append(!link->up && txn->credit.port == link->number ? &stall->stale
									    : &stall->held,
			      txn);
	stall->healthy_ops->link_changed(node, link);
}

/* Its links go on as before, but what they deliver keeps its buffers, and so its credits. */
void
fw_context_stall(struct fw_local_context *context)
{
	struct fw_stall *stall = &context->stall;

	if (stall->healthy_ops != NULL)
		return;
	stall->healthy_ops = context->node->ops;
	stall->ops = *stall->healthy_ops;
	stall->ops.deliver = hold;
	stall->ops.link_changed = write_off;
	stall->ops.feed = NULL;
	stall->ops.poll = fw_node_service;
	context->node->ops = &stall->ops;
}

void
fw_context_end_stall(struct fw_local_context *context)
{
	struct fw_stall stall = context->stall;

	if (stall.healthy_ops == NULL || context->crashed)
		return;
	context->stall = (struct fw_stall){0};
	context->node->ops = stall.healthy_ops;
	fw_node_release_all(context->node, &stall.stale);
	/* A switch relies on all of a burst having come by one link. */
	while (stall.held.head != NULL) {
		const uint16_t port = stall.held.head->credit.port;
		struct fw_txn_list burst = {0};

		while (stall.held.head != NULL && stall.held.head->credit.port == port)
			fw_txn_append(&burst, fw_txn_pop(&stall.held));
		context->node->ops->deliver(context->node, &burst);
	}
}

static void
reconnect(struct fw_local_context *context)
{
	context->crashed = false;
	for (uint32_t index = 0; index < context->context.end_count; index++) {
		fw_end_choose_way(&context->ends[index]);
		fw_end_show_condition(&context->ends[index]);
	}
}

void
fw_context_revive(struct fw_local_context *context)
{
	reconnect(context);
	for (uint32_t index = 0; index < context->context.end_count; index++)
		fw_link_restart(context->ends[index].link, 0, "its node has restarted");
	fw_context_end_stall(context);
}

void
fw_context_restart(struct fw_local_context *context, struct fw_node *node)
{
	const fw_time now = context->node->now;
	fw_time timeout = 0;

	for (uint32_t index = 0; index < context->context.end_count; index++) {
		struct fw_link *link = context->ends[index].link;

		if (link->up)
			fw_link_report(link, FW_EVENT_LINK_DOWN, 0, "its node has restarted");
		timeout = FW_MAX(timeout, link->config->timeout);
	}
	context->stall = (struct fw_stall){0};
	node->now = now;
	fw_context_set_node(context, node);
	reconnect(context);
	if (context->agent != NULL)
		fw_agent_move(context->agent, context->accelerator,
			      fw_pod_has_external(node->pod) ? FW_MIN(timeout, LONGEST_QUIET_TIME)
							     : 0,
			      timeout);
}
