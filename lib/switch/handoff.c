/* SPDX-License-Identifier: Apache-2.0 */
/* Empties and flushes the mailboxes between a switch's cores, on each core's worker. */
#include "switch/handoff.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "switch/receipts.h"
#include "switch/tasks.h"
#include "switch/tunnels.h"

/* A core may be polled seldom, among many accelerators. Each poll must carry every port's share. */
#define SLOTS_PER_PORT 64
#define FEWEST_SLOTS 2048
#define MAILBOX_BURST 256
#define PREFETCH_AHEAD 16

static uint32_t
mailbox_slots(const struct fw_switch *sw)
{
	uint32_t slots = FEWEST_SLOTS;

	while (slots * sw->config->cores < 2 * SLOTS_PER_PORT * sw->config->links.count)
		slots *= 2;
	return slots;
}

void
fw_handoff_create(struct fw_switch *sw)
{
	const uint32_t cores = sw->config->cores;

	sw->returns = fw_calloc(cores * cores, sizeof(*sw->returns));
	sw->mailboxes = fw_calloc(cores * cores, sizeof(*sw->mailboxes));
	sw->tasks = fw_calloc(cores * cores, sizeof(*sw->tasks));
	for (uint32_t index = 0; index < cores * cores; index++) {
		if (index / cores == index % cores)
			continue;
		fw_mailbox_init(&sw->mailboxes[index], sizeof(fw_handoff_slot), mailbox_slots(sw));
		fw_mailbox_init(&sw->returns[index], sizeof(struct fw_receipt), mailbox_slots(sw));
		if (index % cores == FW_ENGINE_CORE)
			fw_mailbox_init(&sw->tasks[index], sizeof(struct fw_engine_task),
					FEWEST_SLOTS);
	}
}

void
fw_handoff_destroy(struct fw_switch *sw)
{
	for (uint32_t index = 0; index < sw->config->cores * sw->config->cores; index++) {
		fw_mailbox_free(&sw->mailboxes[index]);
		fw_mailbox_free(&sw->returns[index]);
		fw_mailbox_free(&sw->tasks[index]);
	}
	free(sw->mailboxes);
	free(sw->returns);
	free(sw->tasks);
}

static void
take_handoff(struct fw_switch_core *core, struct fw_txn *txn)
{
	struct fw_link *link;

	if (fw_unlikely(txn->output & FW_FROM_THE_ENGINE)) {
		if (txn->output == FW_FOR_THE_ENGINE)
			fw_engine_take(core->owner->engine, txn);
		else
			fw_tunnels_send(core, txn, txn->output - FW_FROM_THE_ENGINE);
		return;
	}
	link = core->node.link_at[txn->output];
	if (fw_link_try_send(link, txn, core->node.now))
		return;
	if (fw_link_may_queue(link, txn))
		fw_link_send(link, txn);
	else
		fw_switch_reroute(core, txn);
}

/* These two take a bounded burst, and return whether more may wait. */
static bool
take_handoffs(struct fw_switch_core *core, struct fw_mailbox *mailbox)
{
	fw_handoff_slot burst[MAILBOX_BURST];
	const uint32_t count = fw_mailbox_take(mailbox, burst, MAILBOX_BURST);

	for (uint32_t index = 0; index < FW_MIN(count, PREFETCH_AHEAD); index++)
		fw_prefetch_to_write(burst[index], 0);
	for (uint32_t index = 0; index < count; index++) {
		if (index + PREFETCH_AHEAD < count)
			fw_prefetch_to_write(burst[index + PREFETCH_AHEAD], 0);
		take_handoff(core, burst[index]);
	}
	return count == MAILBOX_BURST;
}

static bool
take_returns(struct fw_switch_core *core, struct fw_mailbox *mailbox)
{
	struct fw_receipt burst[MAILBOX_BURST];
	const uint32_t count = fw_mailbox_take(mailbox, burst, MAILBOX_BURST);

	for (uint32_t index = 0; index < count; index++)
		fw_take_receipt(core, &burst[index]);
	return count == MAILBOX_BURST;
}

/* Up to a full mailbox, so that a busy sender cannot keep this core from its links. */
FW_INLINE bool
take_all(struct fw_switch_core *core, struct fw_mailbox *mailbox,
	 bool (*take)(struct fw_switch_core *, struct fw_mailbox *))
{
	for (uint32_t taken = MAILBOX_BURST; take(core, mailbox); taken += MAILBOX_BURST) {
		if (taken >= mailbox_slots(core->owner))
			return true;
	}
	return false;
}

bool
fw_handoff_read(struct fw_switch_core *core)
{
	const struct fw_switch *sw = core->owner;
	bool more = false;

	for (uint32_t other = 0; other < sw->config->cores; other++) {
		if (other == core->number)
			continue;
		more |= take_all(core, &sw->returns[fw_handoff_index(sw, other, core->number)],
				 take_returns);
		more |= take_all(core, &sw->mailboxes[fw_handoff_index(sw, other, core->number)],
				 take_handoffs);
		if (other == FW_ENGINE_CORE)
			more |= take_all(core,
					 &sw->tasks[fw_handoff_index(sw, other, core->number)],
					 fw_tasks_run);
	}
	return more;
}

void
fw_handoff_flush(struct fw_switch_core *core)
{
	const struct fw_switch *sw = core->owner;

	for (uint64_t left = core->unflushed; left != 0; left &= left - 1) {
		const uint32_t other = __builtin_ctzll(left);
		const size_t index = fw_handoff_index(sw, core->number, other);
		struct fw_mailbox *mailbox = &sw->mailboxes[index], *returns = &sw->returns[index];
		struct fw_mailbox *tasks = &sw->tasks[index];

		if (fw_mailbox_flush(mailbox) + fw_mailbox_flush(returns) +
			    fw_mailbox_flush(tasks) >
		    0)
			sw->cores[other]->waker->wake(sw->cores[other]->waker);
		if (!fw_mailbox_has_backlog(mailbox) && !fw_mailbox_has_backlog(returns) &&
		    !fw_mailbox_has_backlog(tasks))
			core->unflushed &= ~(UINT64_C(1) << other);
	}
}
