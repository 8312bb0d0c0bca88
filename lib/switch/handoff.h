/* SPDX-License-Identifier: Apache-2.0 */
/* Hands transactions from one core's worker to another's, and sends their buffers back. */
#pragma once

#include "switch/switch.h"

/* A transaction whose `output` is one of the receiver's ports, or this. */
#define FW_FOR_THE_ENGINE (FW_NO_PORT - 1)
typedef struct fw_txn *fw_handoff_slot;

/* A buffer to be freed. Its credit comes along, since the buffer is in another core's cache. */
struct fw_returned_buffer {
	struct fw_txn *txn;
	struct fw_txn_credit credit;
};

void fw_handoff_create(struct fw_switch *sw);
void fw_handoff_destroy(struct fw_switch *sw);

/* Takes a bounded burst from each other core, and returns whether more may wait. */
bool fw_handoff_read(struct fw_switch_core *core);

/* Publishes what this core has posted, and wakes its receivers. */
void fw_handoff_flush(struct fw_switch_core *core);

FW_INLINE size_t
fw_handoff_index(const struct fw_switch *sw, uint32_t from, uint32_t to)
{
	return to * sw->config->cores + from;
}

FW_INLINE void *
fw_handoff_post(struct fw_switch_core *core, struct fw_mailbox *mailboxes, uint32_t other)
{
	core->unflushed |= UINT64_C(1) << other;
	return fw_mailbox_post(&mailboxes[fw_handoff_index(core->owner, core->number, other)]);
}

FW_INLINE void
fw_hand_over(struct fw_switch_core *core, struct fw_txn *txn, uint32_t other, uint16_t output)
{
	txn->output = output;
	*(fw_handoff_slot *)fw_handoff_post(core, core->owner->mailboxes, other) = txn;
}

FW_INLINE void
fw_free_own_buffer(struct fw_switch_core *core, struct fw_returned_buffer buffer)
{
	struct fw_link *link;

	if (fw_unlikely(buffer.credit.port == FW_NO_PORT)) {
		fw_engine_recycle(core->owner->engine, buffer.txn);
		return;
	}
	link = core->node.link_at[buffer.credit.port];
	fw_rx_credits_free(&link->rx_credits, &buffer.credit);
	fw_link_activate(link);
	fw_txn_put(&core->node.pool, buffer.txn);
}

/* Frees a buffer, or sends it back to the core that owns it. */
FW_INLINE void
fw_return_buffer(struct fw_switch_core *core, struct fw_txn *txn)
{
	const struct fw_returned_buffer buffer = {txn, txn->credit};
	const uint32_t owner_core = txn->credit.port == FW_NO_PORT
					    ? FW_ENGINE_CORE
					    : core->owner->core_of_port[txn->credit.port];

	if (owner_core == core->number)
		fw_free_own_buffer(core, buffer);
	else
		*(struct fw_returned_buffer *)fw_handoff_post(core, core->owner->returns,
							      owner_core) = buffer;
}
