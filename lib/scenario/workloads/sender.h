/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The sending side that writes, reads and atomics share: whose turn it is, and how much is left. It
 * runs on the accelerator's worker.
 */
#pragma once

#include "base/random.h"
#include "scenario/workloads/task.h"

/* The next transaction of a flow. */
struct fw_step {
	uint16_t dst;
	uint32_t length;
	uint64_t slot; /* in the sender's slice */
	unsigned int pass;
};

struct fw_flow {
	uint64_t left; /* in this run */
	uint64_t slot;
	uint16_t dst;
	uint16_t last_length; /* of the last transaction in each run */
	uint8_t pass;
	uint16_t outstanding;
	uint64_t failed_in_a_row;
};

struct fw_sender {
	struct fw_task task;
	/* Fills in a request. */
	void (*build)(struct fw_sender *sender, struct fw_txn *request, const struct fw_step *step);
	/* Optional: checks the data of a successful response, which starts at `address`. */
	void (*inspect)(struct fw_sender *sender, const struct fw_completion *completion,
			uint64_t address, uint32_t length);
	struct fw_flow *flows;
	uint32_t flow_count, turn;
	uint32_t length; /* of a transaction */
	uint64_t left;	 /* in this run */
	uint64_t runs_begun;
	struct fw_random random;
};

/* For fw_task_ops.start, .rejoin and .destroy, once `build` and `inspect` are set. */
void fw_sender_start(struct fw_sender *sender, uint32_t length);
void fw_sender_rejoin(struct fw_task *task);
void fw_sender_destroy(struct fw_task *task);
