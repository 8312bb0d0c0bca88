/* SPDX-License-Identifier: Apache-2.0 */
/* Gives what a transaction held back to the core that owns it, on the worker that is done with it.
 */
#pragma once

#include "switch/handoff.h"

FW_INLINE void
fw_take_receipt(struct fw_switch_core *core, const struct fw_receipt *receipt)
{
	if (receipt->credit.port == FW_NO_PORT) {
		fw_engine_note_gone(core->owner->engine, receipt->has_left * receipt->count);
	} else if (receipt->has_left) {
		struct fw_link *link = core->node.link_at[receipt->credit.port];

		fw_rx_credits_free(&link->rx_credits, &receipt->credit, receipt->count);
		fw_link_activate(link);
	}
	if (receipt->slab != NULL)
		fw_slab_release(&core->node.pool.slabs, receipt->slab, receipt->count);
	if (receipt->buffer != NULL)
		fw_txn_put(&core->node.pool, receipt->buffer);
}

void fw_send_receipt(struct fw_switch_core *core, uint32_t to, const struct fw_receipt *receipt);

/* The slow part of fw_settle(). */
void fw_settle_between_cores(struct fw_switch_core *core, struct fw_receipt *receipt);

FW_INLINE void
fw_settle(struct fw_switch_core *core, struct fw_txn *txn, bool has_left)
{
	struct fw_receipt receipt = {txn, fw_txn_is_run(txn) ? txn->slab : NULL, txn->credit,
				     fw_txn_count(txn), has_left};

	/* A tunnel's hello is not among the requests that the engine has counted. */
	if (txn->credit.port == FW_NO_PORT && fw_txn_is_hello(&txn->header))
		receipt.count = 0;
	if (core->owner->config->cores == 1)
		fw_take_receipt(core, &receipt);
	else
		fw_settle_between_cores(core, &receipt);
}

/* Frees a transaction or a run, or sends what it holds back to the core that owns that. */
FW_INLINE void
fw_return_buffer(struct fw_switch_core *core, struct fw_txn *txn)
{
	fw_settle(core, txn, true);
}
