/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `read` workload. Each target first fills what will be read; each reader checks every byte. It
 * runs on the accelerator's worker.
 */
#include "scenario/workloads/payload.h"
#include "scenario/workloads/sender.h"
#include "ualink/tl/request.h"

/* Blocks between two polls, so that filling much memory does not let the links time out. */
#define FILL_BURST 2048

struct read_task {
	struct fw_sender sender;
	uint32_t filling; /* the sender whose slice is being filled */
	uint64_t filled;  /* bytes of it */
};

/* A read's bytes, and which of them are known to be right. */
struct read_data {
	const uint8_t *data;
	uint64_t address;
	uint32_t length;
	bool explained[FW_BLOCK];
};

static bool
prepare(struct fw_task *task)
{
	struct read_task *read = FW_CONTAINER(task, struct read_task, sender.task);
	const struct fw_plan *plan = task->plan;
	unsigned int budget = FILL_BURST;

	for (; task->target != FW_NOT_LISTED && read->filling < plan->workload->from.count;
	     read->filling++, read->filled = 0) {
		uint64_t slots = fw_plan_most_per_target(plan, read->filling);
		uint64_t bytes = FW_MIN(slots, plan->slots) * plan->stride;

		while (read->filled < bytes &&
		       fw_plan_sends_to(plan, read->filling, task->target)) {
			uint64_t address = fw_plan_address(plan, read->filling, 0) + read->filled;
			uint32_t length =
				FW_MIN(bytes - read->filled, FW_BLOCK - address % FW_BLOCK);

			if (budget-- == 0)
				return false;
			fw_payload_make(fw_memory_for_writing(&task->accelerator->memory, address),
					fw_fill_key(plan, task->id, address), address % FW_BLOCK,
					length);
			read->filled += length;
		}
	}
	return true;
}

/* Others are reading already, so the new memory is filled before any link comes up. */
static void
rejoin(struct fw_task *task)
{
	struct read_task *read = FW_CONTAINER(task, struct read_task, sender.task);

	fw_sender_rejoin(task);
	read->filling = read->filled = 0;
	for (bool done = task->state == FW_TASK_PREPARING; !done;)
		done = prepare(task);
}

static void
build(struct fw_task *task FW_UNUSED, struct fw_txn *request, const struct fw_flow *flow FW_UNUSED,
      uint64_t address, uint32_t length)
{
	fw_request_read(request, address, length);
}

/* Compares the read with `length` bytes that `key` would put at `address`; marks equal ones if
 * asked. */
static uint32_t
compare(struct read_data *read, uint64_t key, uint64_t address, uint32_t length, bool mark)
{
	uint64_t end = FW_MIN(address + length, read->address + read->length);
	uint8_t expected[FW_BLOCK];
	uint32_t equal = 0;

	fw_payload_make(expected, key, 0, FW_BLOCK);
	for (uint64_t byte = FW_MAX(address, read->address); byte < end; byte++) {
		bool same = read->data[byte - read->address] == expected[byte - address];

		read->explained[byte - read->address] |= same && mark;
		equal += same;
	}
	return equal;
}

static void
explain_by_slot(struct read_data *read, const struct fw_plan *writes, uint16_t dst, uint64_t slot)
{
	const uint64_t address = fw_plan_address(writes, 0, slot);
	const uint64_t hash =
		fw_slot_hash(writes, fw_plan_sender_id(writes, slot / writes->slots), dst, address);
	const uint32_t size = writes->workload->size;
	uint32_t first = 0, best = 0, best_equal = 0;

	/* The slot's first byte names its pass, unless the read lacks it or it was overwritten. */
	if (address >= read->address)
		first = fw_write_pass(hash, read->data[address - read->address]);
	for (uint32_t step = 0; step < FW_PASSES && best_equal < size; step++) {
		uint32_t pass = (first + step) % FW_PASSES;
		uint32_t equal =
			compare(read, fw_write_key(writes, hash, pass), address, size, false);

		if (equal > best_equal) {
			best_equal = equal;
			best = pass;
		}
	}
	compare(read, fw_write_key(writes, hash, best), address, size, true);
}

static void
explain_by_workload(struct read_data *read, const struct fw_plan *other, uint16_t dst)
{
	const struct fw_pod_workload *workload = other->workload;
	const uint64_t end = read->address + read->length;
	uint64_t first = FW_MAX(read->address, workload->address);

	if (workload->type == FW_WORKLOAD_ATOMIC) {
		for (; first < FW_MIN(end, workload->address + workload->width / 8); first++)
			read->explained[first - read->address] = true;
	} else if (workload->type == FW_WORKLOAD_WRITE) {
		for (uint64_t slot = (first - workload->address) / other->stride;
		     slot < other->slots * workload->from.count &&
		     fw_plan_address(other, 0, slot) < end;
		     slot++)
			explain_by_slot(read, other, dst, slot);
	}
}

/* Other workloads may write where this one reads. Each byte must then be the fill's, or theirs. */
static bool
is_explained(const struct fw_task *task, uint16_t dst, struct read_data *read)
{
	const uint64_t block = read->address - read->address % FW_BLOCK;

	compare(read, fw_fill_key(task->plan, dst, block), block, FW_BLOCK, true);
	for (uint32_t index = 0; index < task->plan->pod->scenario->workload_count; index++) {
		if (task->plans[index].target_of_id[dst] != FW_NOT_LISTED)
			explain_by_workload(read, &task->plans[index], dst);
	}
	return memchr(read->explained, false, read->length) == NULL;
}

static void
inspect(struct fw_task *task, const struct fw_completion *completion, uint64_t address,
	uint32_t length)
{
	const struct fw_pod *pod = task->plan->pod;
	const uint8_t *data = completion->data + address % FW_BEAT;
	const uint16_t dst = completion->dst;

	/* Nobody has filled an external accelerator's memory. */
	if (pod->nodes[pod->node_of_id[dst]].kind == FW_NODE_EXTERNAL)
		return;
	if (fw_likely(fw_payload_matches(data, fw_fill_key(task->plan, dst, address),
					 address % FW_BLOCK, length)) ||
	    is_explained(task, dst,
			 &(struct read_data){.data = data, .address = address, .length = length}))
		task->stats.verified++;
	else
		task->stats.corrupt++;
}

const struct fw_task_ops fw_read_task = {
	.size = sizeof(struct read_task),
	.destroy = fw_sender_destroy,
	.prepare = prepare,
	.start = fw_sender_start,
	.build = build,
	.inspect = inspect,
	.rejoin = rejoin,
};
