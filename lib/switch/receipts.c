/* SPDX-License-Identifier: Apache-2.0 */
/* Sends receipts to a switch's other cores, on the worker that is done with a transaction. */
#include "switch/receipts.h"

void
fw_send_receipt(struct fw_switch_core *core, uint32_t to, const struct fw_receipt *receipt)
{
	if (to == core->number)
		fw_take_receipt(core, receipt);
	else
		*(struct fw_receipt *)fw_handoff_post(core, core->owner->returns, to) = *receipt;
}

void
fw_settle_between_cores(struct fw_switch_core *core, struct fw_receipt *receipt)
{
	const struct fw_switch *sw = core->owner;
	const uint32_t receiver = receipt->credit.port == FW_NO_PORT
					  ? FW_ENGINE_CORE
					  : sw->core_of_port[receipt->credit.port];
	struct fw_slab_pool *slabs = &core->node.pool.slabs;
	uint32_t owner = core->number;

	/* What the engine sends sealed is in a slab of the core that it leaves by. */
	if (receipt->credit.port == FW_NO_PORT &&
	    (uintptr_t)receipt->slab - (uintptr_t)slabs->slabs <
		    slabs->capacity * sizeof(*slabs->slabs)) {
		fw_slab_release(slabs, receipt->slab, receipt->count);
		receipt->slab = NULL;
	}
	/* What was cut or split from a run is in a buffer of the core that did that. */
	if (!fw_txn_pool_owns(&sw->cores[receiver]->node.pool, receipt->buffer)) {
		while (!fw_txn_pool_owns(&sw->cores[owner]->node.pool, receipt->buffer))
			owner = (owner + 1) % sw->config->cores;
		fw_send_receipt(core, owner, &(struct fw_receipt){.buffer = receipt->buffer});
		receipt->buffer = NULL;
	}
	fw_send_receipt(core, receiver, receipt);
}
