/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The sending side that writes, reads and atomics share: whose turn it is, and how much is left. It
 * runs on the accelerator's worker.
 */
#pragma once

#include "base/random.h"
#include "scenario/workloads/task.h"

struct fw_flow {
	uint64_t left; /* in this repetition */
	uint64_t slot; /* of its next transaction, in the sender's slice */
	uint16_t dst;
	uint16_t last_length; /* of the last transaction in each repetition */
	uint8_t pass;
	uint16_t outstanding;
	uint64_t failed_in_a_row;
};

struct fw_sender {
	struct fw_task task;
	struct fw_flow *flows;
	uint32_t flow_count, turn;
	uint32_t length; /* of a transaction */
	uint32_t burst;	 /* the most that go to one target together, as a run of transactions */
	uint64_t left;	 /* in this repetition */
	uint64_t repetitions_begun;
	struct fw_random random;
};

/* For fw_task_ops.start, .rejoin and .destroy. */
void fw_sender_start(struct fw_task *task);
void fw_sender_rejoin(struct fw_task *task);
void fw_sender_destroy(struct fw_task *task);
