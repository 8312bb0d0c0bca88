/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `write` workload. Each target checks every byte, and the order of the writes to each slot. It
 * runs on the accelerator's worker.
 */
#include "base/alloc.h"
#include "scenario/workloads/payload.h"
#include "scenario/workloads/sender.h"
#include "ualink/tl/request.h"

struct write_task {
	struct fw_sender sender;
	/*
	 * At a target: for each slot of each sender, its last pass plus one. Zero before the first
	 * write, which may be of any pass, since this process may have joined late.
	 */
	uint8_t *next_pass;
	size_t slot_count;
};

static struct write_task *
write_task_of(struct fw_task *task)
{
	return FW_CONTAINER(task, struct write_task, sender.task);
}

static int
create(struct fw_task *task, struct fw_error *error)
{
	struct write_task *write = write_task_of(task);

	if (task->target == FW_NOT_LISTED)
		return 0;
	write->slot_count = task->plan->slots * task->plan->workload->from.count;
	write->next_pass = fw_reserve(write->slot_count, error);
	return write->next_pass == NULL ? -1 : 0;
}

static void
destroy(struct fw_task *task)
{
	fw_unreserve(write_task_of(task)->next_pass, write_task_of(task)->slot_count);
	fw_sender_destroy(task);
}

static void
fill(struct fw_task *task, uint8_t *data, const struct fw_flow *flow, uint64_t address,
     uint32_t length)
{
	const uint64_t hash = fw_slot_hash(task->plan, task->id, flow->dst, address);

	fw_payload_make(data, fw_write_key(task->plan, hash, flow->pass), 0, length);
}

static void
build(struct fw_task *task, struct fw_txn *request, const struct fw_flow *flow, uint64_t address,
      uint32_t length)
{
	fill(task, fw_request_write(request, address, length), flow, address, length);
}

/* The bytes that a write enables; of length zero if they have a gap. */
static uint32_t
enabled_range(const struct fw_txn *request, uint64_t *address)
{
	const uint64_t end = request->header.address + request->header.length;
	uint32_t length = 0;

	*address = request->header.address;
	if (request->header.command == FW_WRITE_FULL)
		return request->header.length;
	for (uint64_t byte = *address; byte < end; byte++) {
		if (!fw_txn_is_enabled(request, byte))
			continue;
		if (length == 0)
			*address = byte;
		if (byte != *address + length++)
			return 0;
	}
	return length;
}

static void
check_order(struct fw_task_stats *stats, uint8_t *next_pass, unsigned int pass)
{
	unsigned int ahead = (pass + FW_UNORDERED - *next_pass) % FW_UNORDERED;

	/* A pass is skipped when its write fails, which the sender reports. */
	if (fw_likely(ahead < FW_PASSES / 2) || *next_pass == 0 || pass == FW_UNORDERED) {
		*next_pass = pass == FW_UNORDERED ? 0 : pass + 1;
		stats->verified++;
	} else if (ahead == FW_UNORDERED - 1) {
		stats->duplicated++;
	} else {
		stats->reordered++;
	}
}

/* Of a write that enables `length` bytes at `address`, which are at `data`. */
FW_INLINE enum fw_ownership
check_bytes(struct fw_task *task, const struct fw_txn_header *header, uint64_t address,
	    const uint8_t *data, uint32_t length)
{
	const struct fw_plan *plan = task->plan;
	const struct fw_pod_workload *workload = plan->workload;
	const uint32_t sender = plan->sender_of_id[header->src];
	const uint64_t slot = (address - workload->address) >> __builtin_ctz(plan->stride);
	uint64_t hash;
	uint32_t pass;

	if (header->vc != workload->vc || sender == FW_NOT_LISTED ||
	    slot - sender * plan->slots >= plan->slots)
		return FW_NOT_MINE;
	hash = fw_slot_hash(plan, header->src, task->id, address);
	pass = fw_write_pass(hash, data[0]);
	if (length == 0 ||
	    (length != workload->size && length != workload->bytes % workload->size) ||
	    !fw_payload_matches(data, fw_write_key(plan, hash, pass), 0, length))
		return FW_LOOKS_MINE;
	check_order(&task->stats, &write_task_of(task)->next_pass[slot], pass);
	return FW_MINE;
}

static enum fw_ownership
check(struct fw_task *task, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	uint64_t address;
	uint32_t length;

	if (header->command != FW_WRITE_FULL && header->command != FW_WRITE)
		return FW_NOT_MINE;
	length = enabled_range(request, &address);
	return check_bytes(
		task, header, address,
		request->payload + header->address % FW_BEAT + (address - header->address), length);
}

static uint32_t
check_run(struct fw_task *task, const struct fw_txn *run, uint32_t from)
{
	const struct fw_txn_header *header = &run->header;
	uint32_t index = from;

	while (header->command == FW_WRITE_FULL && index < header->run_length &&
	       check_bytes(task, header, fw_item_address(header, run->items[index]),
			   fw_run_data(run, index), header->length) == FW_MINE)
		index++;
	return index - from;
}

static void
forget(struct fw_task *task, uint32_t sender)
{
	const struct fw_plan *plan = task->plan;
	uint64_t used = fw_plan_most_per_target(plan, sender);

	memset(write_task_of(task)->next_pass + sender * plan->slots, 0, FW_MIN(used, plan->slots));
}

const struct fw_task_ops fw_write_task = {
	.size = sizeof(struct write_task),
	.create = create,
	.destroy = destroy,
	.start = fw_sender_start,
	.build = build,
	.fill = fill,
	.check = check,
	.check_run = check_run,
	.forget = forget,
	.rejoin = fw_sender_rejoin,
};
