/* SPDX-License-Identifier: Apache-2.0 */
/* Hands transactions from one core's worker to another's, and sends their buffers back. */
#pragma once

#include "switch/switch.h"

/* A transaction whose `output` is one of the receiver's ports, perhaps with this bit; or else the
 * next. */
#define FW_FROM_THE_ENGINE (1 << 15)
#define FW_FOR_THE_ENGINE (FW_NO_PORT - 1)
typedef struct fw_txn *fw_handoff_slot;

/*
 * What a transaction or a run held of the core that received it. All of it is copied here, since
 * the buffer is in another core's cache.
 */
struct fw_receipt {
	struct fw_txn *buffer; /* or NULL */
	struct fw_slab *slab;  /* or NULL */
	struct fw_txn_credit credit;
	uint8_t count; /* of transactions; zero if only the buffer comes back */
	bool has_left; /* false if they were split from their run, and still hold their credits */
};

void fw_handoff_create(struct fw_switch *sw);
void fw_handoff_destroy(struct fw_switch *sw);

/* Takes what the other cores have published, and returns whether more may wait. */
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
