/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The `atomic` workload. Each target checks the operands, and that no sender exceeds its count. It
 * runs on the accelerator's worker.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "scenario/workloads/sender.h"
#include "ualink/tl/request.h"

struct atomic_task {
	struct fw_sender sender;
	struct fw_atomic atomic;
	uint64_t *arrived; /* at a target: from each sender */
	struct fw_txn expected;
};

static struct atomic_task *
atomic_task_of(struct fw_task *task)
{
	return FW_CONTAINER(task, struct atomic_task, sender.task);
}

static int
create(struct fw_task *task, struct fw_error *error FW_UNUSED)
{
	const struct fw_pod_workload *workload = task->plan->workload;
	struct atomic_task *own = atomic_task_of(task);

	own->atomic = (struct fw_atomic){
		.op = workload->op,
		.bytes = workload->width / 8,
		.value = workload->value,
		.compare = workload->compare,
		.fetch = true,
	};
	fw_request_atomic(&own->expected, workload->address, &own->atomic);
	if (task->target != FW_NOT_LISTED)
		own->arrived = fw_calloc(workload->from.count, sizeof(*own->arrived));
	return 0;
}

static void
destroy(struct fw_task *task)
{
	free(atomic_task_of(task)->arrived);
	fw_sender_destroy(task);
}

static void
build(struct fw_task *task, struct fw_txn *request, const struct fw_flow *flow FW_UNUSED,
      uint64_t address FW_UNUSED, uint32_t length FW_UNUSED)
{
	fw_request_atomic(request, task->plan->workload->address, &atomic_task_of(task)->atomic);
}

static enum fw_ownership
check(struct fw_task *task, const struct fw_txn *request)
{
	struct atomic_task *own = atomic_task_of(task);
	const struct fw_txn_header *header = &request->header, *expected = &own->expected.header;
	const uint32_t sender = task->plan->sender_of_id[header->src];

	if (header->command != expected->command || header->address != expected->address ||
	    header->vc != task->plan->workload->vc || sender == FW_NOT_LISTED)
		return FW_NOT_MINE;
	if (header->attr != expected->attr || header->length != expected->length ||
	    memcmp(request->payload, own->expected.payload, expected->halves * FW_HALF) != 0)
		return FW_LOOKS_MINE;
	/* Another workload may send the very same atomic, so it may claim this one. */
	if (own->arrived[sender] >= fw_plan_most_per_target(task->plan, sender))
		return FW_MINE_TOO_OFTEN;
	own->arrived[sender]++;
	task->stats.verified++;
	return FW_MINE;
}

static void
forget(struct fw_task *task, uint32_t sender)
{
	atomic_task_of(task)->arrived[sender] = 0;
}

const struct fw_task_ops fw_atomic_task = {
	.size = sizeof(struct atomic_task),
	.create = create,
	.destroy = destroy,
	.start = fw_sender_start,
	.build = build,
	.check = check,
	.forget = forget,
	.rejoin = fw_sender_rejoin,
};
