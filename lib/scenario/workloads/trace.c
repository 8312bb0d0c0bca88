/* SPDX-License-Identifier: Apache-2.0 */
/* Runs the `trace` workload on an accelerator's worker: it sends what the player hands it. */
#include "scenario/traces/player.h"
#include "ualink/tl/stream.h"

#define COOKIE_OF_PLAYER 31, 0
#define COOKIE_BYTES 47, 32
#define COOKIE_MEASURED 48, 48

static struct fw_task *
task_of(struct fw_source *source)
{
	return FW_CONTAINER(source, struct fw_task, source);
}

/* Waiting for a recorded time is no stall, so it shows progress often enough to say so. */
static void
wait_until(struct fw_task *task, fw_time due)
{
	struct fw_node *node = &task->accelerator->node;

	if (due == FW_NEVER) {
		task->due = FW_NEVER;
	} else if (task->due <= node->now || task->due > due) {
		task->due = FW_MIN(due, node->now + task->source.timeout / 2 + 1);
		fw_node_note_progress(node, 1);
	}
}

static bool
issue(struct fw_source *source)
{
	struct fw_task *task = task_of(source);
	struct fw_player *player = task->plan->player;
	const fw_time now = task->accelerator->node.now;
	struct fw_next_request next_request = {.due = FW_NEVER};
	const struct fw_txn_header *header;
	struct fw_txn *request;
	enum fw_readiness readiness;

	if (task->exhausted)
		return false;
	readiness = player->ops->next(player, task->id, now, &next_request);
	task->exhausted = readiness == FW_READY_NEVER;
	wait_until(task, next_request.due);
	if (readiness != FW_READY_NOW)
		return false;
	header = &next_request.request->header;
	if (fw_accelerator_begin(task->accelerator, header->dst, header->vc, &request) != FW_ROOM)
		return false;
	request->header = *header;
	request->header.traffic_class = header->vc;
	fw_copy_halves(request->payload, next_request.request->payload, header->halves);
	player->ops->issued(player, task->id);
	if (next_request.measured)
		task->stats.began_at = FW_MIN(task->stats.began_at, now);
	fw_accelerator_submit(task->accelerator, source, request,
			      fw_put_bits(next_request.cookie, COOKIE_OF_PLAYER) |
				      fw_put_bits(next_request.bytes, COOKIE_BYTES) |
				      fw_put_bits(next_request.measured, COOKIE_MEASURED));
	return true;
}

static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	struct fw_task *task = task_of(source);
	struct fw_player *player = task->plan->player;
	struct fw_completion counted = *completion;
	uint32_t bytes = fw_get_bits(completion->cookie, COOKIE_BYTES);

	if (player->ops->complete(player, fw_get_bits(completion->cookie, COOKIE_OF_PLAYER),
				  completion->status, completion->data, completion->beats) &&
	    completion->status != FW_STATUS_OK) {
		counted.status = FW_STATUS_OK;
		bytes = 0;
	}
	fw_task_count(task, &counted, bytes, fw_get_bits(completion->cookie, COOKIE_MEASURED));
}

static void
start(struct fw_task *task)
{
	task->source.issue = issue;
	task->source.complete = complete;
}

static enum fw_ownership
check(struct fw_task *task, const struct fw_txn *request)
{
	struct fw_player *player = task->plan->player;
	const enum fw_ownership ownership =
		player->ops->arrive == NULL ? FW_NOT_MINE : player->ops->arrive(player, request);

	task->stats.verified += ownership == FW_MINE;
	return ownership;
}

const struct fw_task_ops fw_trace_task = {
	.size = sizeof(struct fw_task),
	.start = start,
	.check = check,
	.checks_reads = true,
};
