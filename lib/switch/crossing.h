/* SPDX-License-Identifier: Apache-2.0 */
/* What crosses between a switch's cores: transactions on their way out, and their buffers back. */
#pragma once

#include "switch/switch.h"

/* A transaction whose `output` is one of the receiver's ports, or this. */
#define FW_FOR_THE_ENGINE (FW_NO_PORT - 1)
typedef struct fw_txn *fw_handoff;

/* A buffer to be freed. Its credit comes along, since the buffer is in another core's cache. */
struct fw_homecoming {
	struct fw_txn *txn;
	struct fw_txn_credit credit;
};

void fw_crossings_create(struct fw_switch *sw);
void fw_crossings_destroy(struct fw_switch *sw);

/* Takes a bounded burst from each other core, and returns whether more may wait. */
bool fw_crossings_read(struct fw_switch_core *core);

/* Publishes what this core has posted, and wakes its receivers. */
void fw_crossings_flush(struct fw_switch_core *core);

FW_INLINE size_t
fw_crossing_index(const struct fw_switch *sw, uint32_t from, uint32_t to)
{
	return to * sw->config->cores + from;
}

FW_INLINE void *
fw_crossing_post(struct fw_switch_core *core, struct fw_mailbox *mailboxes, uint32_t other)
{
	core->unflushed |= UINT64_C(1) << other;
	return fw_mailbox_post(&mailboxes[fw_crossing_index(core->owner, core->number, other)]);
}

FW_INLINE void
fw_hand_over(struct fw_switch_core *core, struct fw_txn *txn, uint32_t other, uint16_t output)
{
	txn->output = output;
	*(fw_handoff *)fw_crossing_post(core, core->owner->mailboxes, other) = txn;
}

FW_INLINE void
fw_free_at_home(struct fw_switch_core *core, struct fw_homecoming buffer)
{
	struct fw_link *link;

	if (fw_unlikely(buffer.credit.port == FW_NO_PORT)) {
		fw_engine_recycle(core->owner->engine, buffer.txn);
		return;
	}
	link = core->node.link_at[buffer.credit.port];
	fw_ledger_free(&link->ledger, &buffer.credit);
	fw_link_activate(link);
	fw_txn_put(&core->node.pool, buffer.txn);
}

/* Frees a buffer, or sends it home. */
FW_INLINE void
fw_send_home(struct fw_switch_core *core, struct fw_txn *txn)
{
	const struct fw_homecoming buffer = {txn, txn->credit};
	const uint32_t home = txn->credit.port == FW_NO_PORT
				      ? FW_ENGINE_CORE
				      : core->owner->core_of_port[txn->credit.port];

	if (home == core->number)
		fw_free_at_home(core, buffer);
	else
		*(struct fw_homecoming *)fw_crossing_post(core, core->owner->returns, home) =
			buffer;
}
