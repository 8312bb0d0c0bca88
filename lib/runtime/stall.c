/* SPDX-License-Identifier: Apache-2.0 */
/* Stands in for a stalled node's operations, on its worker. */
#include "runtime/stall.h"

static struct fw_stall *
stall_of(const struct fw_node *node)
{
	return &FW_CONTAINER(node->events, struct fw_context, sink)->stall;
}

static void
hold(struct fw_node *node, struct fw_txn_list *burst)
{
	FW_TXN_FOREACH(txn, burst)
		fw_txn_append(&stall_of(node)->held, txn);
}

/* A link's restart ends what came by it: an engine would take late answers for those of new reads.
 */
static void
link_changed(struct fw_node *node, struct fw_link *link)
{
	struct fw_stall *stall = stall_of(node);
	struct fw_txn_list held = stall->held;

	stall->held = (struct fw_txn_list){0};
	FW_TXN_FOREACH(txn, &held)
		fw_txn_append(!link->up && txn->credit.port == link->number ? &stall->stale
									    : &stall->held,
			      txn);
	stall->healthy_ops->link_changed(node, link);
}

void
fw_stall_begin(struct fw_context *context, FW_UNUSED const struct fw_rpc *rpc)
{
	struct fw_stall *stall = &context->stall;

	if (stall->healthy_ops != NULL)
		return;
	stall->healthy_ops = context->node->ops;
	stall->ops = *stall->healthy_ops;
	stall->ops.deliver = hold;
	stall->ops.link_changed = link_changed;
	stall->ops.feed = NULL;
	stall->ops.poll = fw_node_service;
	context->node->ops = &stall->ops;
}

void
fw_stall_end(struct fw_context *context, FW_UNUSED const struct fw_rpc *rpc)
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
