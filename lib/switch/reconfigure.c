/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Classifies again what waits in a switch, or a flow would overtake itself in its new class. It
 * runs on the thread that reloads the pod, while the workers are paused.
 */
#include "switch/reconfigure.h"

#include "switch/pipeline.h"

static void
reclassify(const struct fw_pipeline *pipeline, struct fw_txn *txn)
{
	struct fw_txn_header *header = &txn->header;

	/* A collective keeps the class that it began in. */
	if (txn->credit.port == FW_NO_PORT ||
	    (header->kind == FW_RESPONSE && header->has_source && header->src == header->dst))
		return;
	header->traffic_class = pipeline->schedule.default_class;
	for (uint32_t index = 0; index < pipeline->stage_count; index++) {
		if (pipeline->stages[index].kind == FW_STAGE_CLASSIFY)
			fw_classify(&pipeline->stages[index], header);
	}
}

static void
requeue(const struct fw_pipeline *pipeline, struct fw_link *link)
{
	struct fw_egress *egress = &link->egress;
	const fw_time now = link->node->now;
	struct fw_txn_list waiting = {0};

	fw_egress_init(egress, &pipeline->schedule, egress->lifetime, link->config->rate,
		       &link->node->pool);
	/* A class runs up a debt even while it has no rate. */
	for (unsigned int index = 0; index < FW_MAX_CLASSES; index++) {
		egress->classes[index].tokens = 0;
		egress->classes[index].tokens_at = now;
	}
	if (pipeline->schedule.class_count == 1)
		return;
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++)
		fw_egress_drain(egress, kind, &waiting);
	FW_TXN_FOREACH(txn, &waiting) {
		const fw_time queued_at = txn->queued_at;

		reclassify(pipeline, txn);
		fw_link_send(link, txn);
		txn->queued_at = queued_at;
	}
}

/* The sending core already knows of any backlog, since there is no more of it than before. */
static void
repost(const struct fw_pipeline *pipeline, struct fw_mailbox *mailbox)
{
	struct fw_fifo taken = FW_FIFO_OF(struct fw_txn *);
	struct fw_txn *txn;

	do {
		while (fw_mailbox_take(mailbox, &txn, 1) == 1)
			*(struct fw_txn **)fw_fifo_push(&taken) = txn;
	} while (fw_mailbox_flush(mailbox) > 0);
	for (uint32_t index = 0; index < taken.count; index++) {
		txn = *(struct fw_txn **)fw_fifo_at(&taken, index);
		reclassify(pipeline, txn);
		*(struct fw_txn **)fw_mailbox_post(mailbox) = txn;
	}
	fw_mailbox_flush(mailbox);
	fw_fifo_free(&taken);
}

void
fw_switch_reconfigure(struct fw_switch *sw)
{
	const struct fw_pipeline *pipeline = sw->config->pipeline;
	const uint32_t cores = sw->config->cores;

	for (uint32_t number = 0; number < cores; number++) {
		struct fw_node *node = &sw->cores[number]->node;

		for (uint32_t index = 0; index < node->link_count; index++)
			requeue(pipeline, &node->links[index]);
	}
	for (uint32_t index = 0; index < cores * cores && pipeline->schedule.class_count > 1;
	     index++) {
		if (index / cores != index % cores)
			repost(pipeline, &sw->mailboxes[index]);
	}
}
