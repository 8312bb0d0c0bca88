/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs an engine's tasks on the switch's other cores. What the engine sends waits for the tasks
 * that it has begun before, so it can go on as if each were done at once. All but fw_tasks_run() is
 * called on the worker of the engine's core.
 */
#pragma once

#include "switch/switch.h"

void fw_tasks_init(struct fw_switch *sw);
/* The workers have left the switch. Call it before the engine is destroyed. */
void fw_tasks_free(struct fw_switch *sw);

/* These two keep their order. The first takes over a transaction or a run. */
void fw_tasks_send(struct fw_switch_core *core, struct fw_txn *txn, uint16_t port);
void fw_tasks_post(struct fw_switch_core *core, const struct fw_engine_task *task);

/* On another core: runs a few of the tasks in its mailbox, and returns whether more may wait. */
bool fw_tasks_run(struct fw_switch_core *core, struct fw_mailbox *mailbox);

/* Ends the tasks that have run, and sends what has waited for them. */
void fw_tasks_collect(struct fw_switch_core *core);
