/* SPDX-License-Identifier: Apache-2.0 */
/* Issues a workload's requests to its targets in turn, on the sender's worker. */
#include "scenario/workloads/sender.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "endpoint/runs.h"
#include "scenario/workloads/payload.h"

#define COOKIE_LENGTH 15, 0
#define COOKIE_MISALIGNMENT 17, 16 /* a request's address is that of a word */
#define COOKIE_MEASURED 18, 18
#define COOKIE_FLOW 28, 19

/*
 * A target can tell passes apart only while fewer than half of them are lost in a row. So a flow of
 * writes has only so many under way, and claims no more order once so many have failed.
 */
#define PASSES_UNDER_WAY 11
#define PASSES_FAILED 3

static bool
picks_at_random(const struct fw_sender *sender)
{
	return sender->task.plan->workload->pattern == FW_PATTERN_RANDOM;
}

/* Each target gets a fixed share, so what memory ends up holding does not depend on timing. */
static void
begin_repetition(struct fw_sender *sender)
{
	struct fw_task *task = &sender->task;
	const struct fw_pod_workload *workload = task->plan->workload;

	sender->left = fw_plan_transactions(task->plan, task->sender);
	task->exhausted = sender->left == 0 ||
			  sender->repetitions_begun >= workload->warmup + workload->repeat;
	if (task->exhausted)
		return;
	if (sender->repetitions_begun++ == workload->warmup)
		task->stats.began_at = task->accelerator->node.now;
	for (uint32_t index = 0; index < sender->flow_count; index++)
		sender->flows[index].left =
			picks_at_random(sender)
				? UINT64_MAX
				: sender->left / sender->flow_count +
					  (index < sender->left % sender->flow_count);
}

/* The bytes that do not fill a transaction go last, and to the first target unless it is random. */
static uint32_t
length_of_next(const struct fw_sender *sender, const struct fw_flow *flow)
{
	bool is_last = picks_at_random(sender) ? sender->left == 1 : flow->left == 1;

	return is_last ? flow->last_length : sender->length;
}

static uint64_t
cookie_for(const struct fw_sender *sender, const struct fw_flow *flow, uint64_t address,
	   uint32_t length)
{
	return fw_put_bits(length, COOKIE_LENGTH) | fw_put_bits(address % 4, COOKIE_MISALIGNMENT) |
	       fw_put_bits(flow - sender->flows, COOKIE_FLOW) |
	       fw_put_bits(sender->task.stats.began_at != FW_NEVER, COOKIE_MEASURED);
}

static void
note_sent(struct fw_sender *sender, struct fw_flow *flow, uint32_t count)
{
	flow->left -= count;
	flow->outstanding += count;
	flow->slot += count;
	if (flow->slot >= sender->task.plan->slots) {
		flow->slot = 0;
		if (flow->pass != FW_UNORDERED)
			flow->pass = (flow->pass + 1) % FW_UNORDERED;
	}
	sender->left -= count;
	if (sender->left == 0)
		begin_repetition(sender);
}

static enum fw_room
send_single(struct fw_sender *sender, struct fw_flow *flow)
{
	struct fw_task *task = &sender->task;
	struct fw_txn *request;
	const enum fw_room room = fw_accelerator_begin(task->accelerator, flow->dst,
						       task->plan->workload->vc, &request);
	uint64_t address;
	uint32_t length;

	if (room != FW_ROOM)
		return room;
	length = length_of_next(sender, flow);
	address = fw_plan_address(task->plan, task->sender, flow->slot);
	task->ops->build(task, request, flow, address, length);
	fw_accelerator_submit(task->accelerator, &task->source, request,
			      cookie_for(sender, flow, address, length));
	note_sent(sender, flow, 1);
	return FW_ROOM;
}

/* Sends up to `most` transactions as a run, which does not wrap around the slice. */
static enum fw_room
send_burst(struct fw_sender *sender, struct fw_flow *flow, uint64_t most)
{
	struct fw_task *task = &sender->task;
	const struct fw_plan *plan = task->plan;
	const uint64_t whole = flow->left - (flow->last_length != sender->length);
	struct fw_run_request run = {
		.dst = flow->dst,
		.vc = plan->workload->vc,
		.command = task->ops->fill != NULL ? FW_WRITE_FULL : FW_READ,
		.address = fw_plan_address(plan, task->sender, flow->slot),
		.length = sender->length,
		.stride = plan->stride,
		.count = FW_MIN(FW_MIN(most, whole), plan->slots - flow->slot),
	};
	const enum fw_room room =
		run.count > 0 ? fw_accelerator_begin_run(task->accelerator, &run) : FW_ONLY_SINGLY;

	if (room != FW_ROOM)
		return room;
	for (uint32_t index = 0; task->ops->fill != NULL && index < run.count; index++)
		task->ops->fill(task, run.data + index * run.length, flow,
				run.address + index * run.stride, run.length);
	fw_accelerator_submit_run(task->accelerator, &task->source, &run,
				  cookie_for(sender, flow, run.address, run.length));
	note_sent(sender, flow, run.count);
	return FW_ROOM;
}

/* How many more of a flow's transactions the workload itself lets go now. */
static uint64_t
count_wanted(const struct fw_sender *sender, const struct fw_flow *flow)
{
	const struct fw_pod_workload *workload = sender->task.plan->workload;
	uint64_t most = FW_MIN(flow->left, sender->burst);

	if (workload->window != FW_UNLIMITED)
		most = FW_MIN(most, workload->window - sender->task.source.outstanding);
	if (workload->type == FW_WORKLOAD_WRITE)
		most = FW_MIN(most,
			      PASSES_UNDER_WAY * sender->task.plan->slots - flow->outstanding);
	return most;
}

static void
pass_turn(struct fw_sender *sender)
{
	if (picks_at_random(sender))
		sender->turn = fw_random_below(&sender->random, sender->flow_count);
	else if (++sender->turn == sender->flow_count)
		sender->turn = 0;
}

static bool
issue(struct fw_source *source)
{
	struct fw_sender *sender = FW_CONTAINER(source, struct fw_sender, task.source);
	const struct fw_pod_workload *workload = sender->task.plan->workload;

	if (sender->task.exhausted ||
	    (workload->window != FW_UNLIMITED && source->outstanding >= workload->window))
		return false;
	for (uint32_t tries = 0; tries < sender->flow_count; tries++) {
		struct fw_flow *flow = &sender->flows[sender->turn];
		const uint64_t most = count_wanted(sender, flow);
		enum fw_room room = most == 0		? FW_NO_ROOM_FOR_DESTINATION
				    : sender->burst > 1 ? send_burst(sender, flow, most)
							: FW_ONLY_SINGLY;

		if (room == FW_ONLY_SINGLY)
			room = send_single(sender, flow);
		if (room == FW_NO_ROOM || (room != FW_ROOM && picks_at_random(sender)))
			return false;
		pass_turn(sender);
		if (room == FW_ROOM)
			return true;
	}
	return false;
}

static void
note_failures(const struct fw_sender *sender, struct fw_flow *flow, uint32_t count)
{
	flow->failed_in_a_row += count;
	if (flow->failed_in_a_row > PASSES_FAILED * sender->task.plan->slots)
		flow->pass = FW_UNORDERED;
}

static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	struct fw_sender *sender = FW_CONTAINER(source, struct fw_sender, task.source);
	const uint64_t cookie = completion->cookie;
	const uint32_t length = fw_get_bits(cookie, COOKIE_LENGTH);
	struct fw_flow *flow = &sender->flows[fw_get_bits(cookie, COOKIE_FLOW)];

	flow->outstanding--;
	if (fw_likely(completion->status == FW_STATUS_OK))
		flow->failed_in_a_row = 0;
	else
		note_failures(sender, flow, 1);

	if (fw_task_count(&sender->task, completion, length,
			  fw_get_bits(cookie, COOKIE_MEASURED)) &&
	    sender->task.ops->inspect != NULL)
		sender->task.ops->inspect(
			&sender->task, completion,
			completion->address + fw_get_bits(cookie, COOKIE_MISALIGNMENT), length);
}

static void
complete_run(struct fw_source *source, const struct fw_completion *first,
	     const struct fw_txn *responses, uint32_t from, uint32_t count)
{
	struct fw_sender *sender = FW_CONTAINER(source, struct fw_sender, task.source);
	struct fw_flow *flow = &sender->flows[fw_get_bits(first->cookie, COOKIE_FLOW)];
	struct fw_task *task = &sender->task;
	struct fw_completion each = *first;

	flow->outstanding -= count;
	flow->failed_in_a_row = 0;
	fw_task_count_many(task, first, count, sender->length,
			   fw_get_bits(first->cookie, COOKIE_MEASURED));
	if (task->auditor == NULL && task->ops->inspect == NULL)
		return;
	for (uint32_t index = from; index < from + count; index++) {
		each.data = each.beats > 0 ? fw_run_data(responses, index) : NULL;
		fw_task_audit(task, &each);
		if (task->ops->inspect != NULL)
			task->ops->inspect(task, &each, each.address, sender->length);
		each.address += task->plan->stride;
	}
}

/*
 * Runs spare the CPU, which is the limit where links have no rate. Elsewhere they would only make
 * the traffic uneven.
 */
static uint32_t
choose_burst(const struct fw_sender *sender)
{
	const struct fw_pod_workload *workload = sender->task.plan->workload;

	if (workload->type == FW_WORKLOAD_ATOMIC || sender->length % FW_BEAT != 0 ||
	    picks_at_random(sender))
		return 1;
	if (workload->burst != 0)
		return workload->burst;
	return fw_originator_has_rate(&sender->task.accelerator->originator) ? 1 : FW_LONGEST_RUN;
}

void
fw_sender_start(struct fw_task *task)
{
	struct fw_sender *sender = FW_CONTAINER(task, struct fw_sender, task);
	const struct fw_plan *plan = task->plan;
	const uint32_t length = plan->workload->type == FW_WORKLOAD_ATOMIC
					? plan->workload->width / 8
					: plan->workload->size;
	const uint32_t targets = plan->workload->to.count;
	const uint32_t rest = plan->workload->bytes % length;

	task->source.issue = issue;
	task->source.complete = complete;
	task->source.complete_run = complete_run;
	sender->length = length;
	sender->burst = choose_burst(sender);
	sender->random.state = fw_subseed(fw_subseed(plan->seed, plan->index), task->id);
	sender->flows = fw_calloc(fw_plan_target_count(plan, task->sender), sizeof(*sender->flows));
	/* Senders begin with different targets, so that they do not all fall on one. */
	for (uint32_t step = 1; step <= targets; step++) {
		uint32_t target = (task->sender + step) % targets;
		bool takes_rest = rest != 0 && (sender->flow_count == 0 || picks_at_random(sender));

		if (fw_plan_sends_to(plan, task->sender, target))
			sender->flows[sender->flow_count++] = (struct fw_flow){
				.dst = fw_plan_target_id(plan, target),
				.last_length = takes_rest ? rest : length,
			};
	}
	if (picks_at_random(sender))
		pass_turn(sender);
	begin_repetition(sender);
}

void
fw_sender_rejoin(struct fw_task *task)
{
	struct fw_sender *sender = FW_CONTAINER(task, struct fw_sender, task);

	for (uint32_t index = 0; index < sender->flow_count; index++) {
		struct fw_flow *flow = &sender->flows[index];

		note_failures(sender, flow, flow->outstanding);
		flow->outstanding = 0;
	}
}

void
fw_sender_destroy(struct fw_task *task)
{
	free(FW_CONTAINER(task, struct fw_sender, task)->flows);
}
