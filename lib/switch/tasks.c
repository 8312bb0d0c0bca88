/* SPDX-License-Identifier: Apache-2.0 */
/* Posts an engine's tasks and collects them on its core's worker, and runs them on the others'. */
#include "switch/tasks.h"

#include "switch/handoff.h"
#include "switch/tunnels.h"

/* Few, so that the first results leave while the later ones are made. */
#define TASK_BURST 16

/* A task that may not have run yet, or a transaction that follows one. */
struct pending {
	struct fw_txn *txn; /* NULL for a task */
	uint16_t port;
	uint32_t number; /* among the tasks of its core */
	struct fw_engine_task task;
};

void
fw_tasks_init(struct fw_switch *sw)
{
	sw->pending = FW_FIFO_OF(struct pending);
}

void
fw_tasks_free(struct fw_switch *sw)
{
	for (uint32_t index = 0; index < sw->pending.count; index++) {
		const struct pending *pending = fw_fifo_at(&sw->pending, index);

		if (pending->txn == NULL)
			fw_engine_end_task(&pending->task);
	}
	fw_fifo_free(&sw->pending);
}

static void
send_now(struct fw_switch_core *core, struct fw_txn *txn, uint16_t port)
{
	if (core->node.link_at[port] != NULL)
		fw_tunnels_send(core, txn, port);
	else
		fw_hand_over(core, txn, core->owner->core_of_port[port], FW_FROM_THE_ENGINE | port);
}

void
fw_tasks_send(struct fw_switch_core *core, struct fw_txn *txn, uint16_t port)
{
	struct fw_fifo *pending = &core->owner->pending;

	if (pending->count == 0)
		send_now(core, txn, port);
	else
		*(struct pending *)fw_fifo_push(pending) = (struct pending){txn, .port = port};
}

void
fw_tasks_post(struct fw_switch_core *core, const struct fw_engine_task *task)
{
	struct fw_switch *sw = core->owner;

	*(struct fw_engine_task *)fw_handoff_post(core, sw->tasks, task->core) = *task;
	*(struct pending *)fw_fifo_push(&sw->pending) =
		(struct pending){.number = sw->tasks_posted[task->core]++, .task = *task};
}

bool
fw_tasks_run(struct fw_switch_core *core, struct fw_mailbox *mailbox)
{
	struct fw_waker *waker = core->owner->cores[FW_ENGINE_CORE]->waker;
	struct fw_engine_task burst[TASK_BURST];
	const uint32_t count = fw_mailbox_take(mailbox, burst, TASK_BURST);

	if (count == 0)
		return false;
	for (uint32_t index = 0; index < count; index++)
		fw_engine_run_task(&burst[index], &core->engine_counters);
	/* Release pairs with the acquire below, so that what they wrote is seen. */
	atomic_fetch_add_explicit(&core->tasks_run, count, memory_order_release);
	waker->wake(waker);
	return count == TASK_BURST;
}

static bool
has_run(const struct fw_switch *sw, const struct pending *pending)
{
	const uint32_t count = atomic_load_explicit(&sw->cores[pending->task.core]->tasks_run,
						    memory_order_acquire);

	return (int32_t)(count - pending->number) > 0;
}

void
fw_tasks_collect(struct fw_switch_core *core)
{
	struct fw_switch *sw = core->owner;

	for (; sw->pending.count > 0; fw_fifo_drop(&sw->pending, 1)) {
		const struct pending *first = fw_fifo_at(&sw->pending, 0);

		if (first->txn != NULL)
			send_now(core, first->txn, first->port);
		else if (has_run(sw, first))
			fw_engine_end_task(&first->task);
		else
			return;
	}
}
