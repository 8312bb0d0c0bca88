/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Hears of every operation of the workloads, to judge it. Only the simulator's chaos has one. It is
 * called on the simulator's thread.
 */
#pragma once

#include "endpoint/accelerator.h"

struct fw_task;

enum fw_milestone {
	FW_SENDING_BEGAN,
	FW_SENDING_ENDED,
	/* Of one rank's call of a collective. One that is cancelled has no end. */
	FW_CALL_BEGAN,
	FW_CALL_SUCCEEDED,
	FW_CALL_FAILED,
};

struct fw_auditor {
	/* Before a request is carried out. `owner` is the task that has claimed it, or NULL. */
	void (*arrived)(struct fw_auditor *auditor, const struct fw_accelerator *target,
			const struct fw_task *owner, const struct fw_txn *request);
	void (*completed)(struct fw_auditor *auditor, const struct fw_task *task,
			  const struct fw_completion *completion);
	void (*reached)(struct fw_auditor *auditor, const struct fw_task *task,
			enum fw_milestone milestone);
};
