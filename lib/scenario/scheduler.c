/* SPDX-License-Identifier: Apache-2.0 */
/* Counts each workload's progress on the control thread, and calls the agents on their workers. */
#include "scenario/scheduler.h"

#include "base/alloc.h"
#include "scenario/participant.h"

static bool
sends(const struct fw_scheduler *scheduler, uint32_t workload, uint32_t accelerator)
{
	return scheduler->plans[workload].sender_of_id[scheduler->pod->nodes[accelerator].id] !=
	       FW_NOT_LISTED;
}

/* An external accelerator knows nothing of workloads, so none waits for it. */
static bool
takes_part(const struct fw_scheduler *scheduler, uint32_t workload, uint32_t accelerator)
{
	const struct fw_pod_node *node = &scheduler->pod->nodes[accelerator];

	return node->kind != FW_NODE_EXTERNAL &&
	       fw_plan_involves(&scheduler->plans[workload], node->id);
}

static void
record(struct fw_scheduler *scheduler, uint32_t accelerator, uint32_t workload,
       enum fw_progress progress, fw_time now)
{
	struct fw_scheduled_workload *item = &scheduler->items[workload];

	if (progress <= item->progress[accelerator] ||
	    !takes_part(scheduler, workload, accelerator))
		return;
	item->unprepared -= item->progress[accelerator] == FW_UNPREPARED;
	item->progress[accelerator] = progress;
	if (progress == FW_FINISHED && sends(scheduler, workload, accelerator) &&
	    --item->unfinished == 0) {
		item->finished_at = now;
		if (--scheduler->unfinished == 0 && !scheduler->runtime->options.serve)
			scheduler->runtime->work_is_done = true;
	}
}

static void
peer_progressed(struct fw_peer_listener *listener, uint32_t accelerator, uint32_t workload,
		enum fw_progress progress, fw_time now)
{
	struct fw_scheduler *scheduler = FW_CONTAINER(listener, struct fw_scheduler, listener);

	if (workload >= scheduler->pod->scenario->workload_count)
		return;
	scheduler->left_at[accelerator] = FW_NEVER;
	record(scheduler, accelerator, workload, progress, now);
}

/* On an accelerator's worker. */
static void
run_command(struct fw_context *context, const struct fw_rpc *rpc)
{
	fw_agent_command(fw_participant_of(context)->agent, rpc->value >> 16, (uint16_t)rpc->value);
}

static void
command(const struct fw_scheduler *scheduler, uint32_t accelerator, enum fw_agent_command which,
	uint16_t operand)
{
	fw_runtime_call_node(scheduler->runtime, accelerator,
			     (struct fw_rpc){run_command, .value = which << 16 | operand});
}

static void
command_all(const struct fw_scheduler *scheduler, enum fw_agent_command which, uint16_t operand)
{
	for (uint32_t accelerator = 0; accelerator < scheduler->pod->accelerator_count;
	     accelerator++)
		command(scheduler, accelerator, which, operand);
}

static void
peer_left(struct fw_peer_listener *listener, uint32_t accelerator, fw_time now)
{
	struct fw_scheduler *scheduler = FW_CONTAINER(listener, struct fw_scheduler, listener);

	scheduler->left_at[accelerator] = now;
	command_all(scheduler, FW_AGENT_FORGET, scheduler->pod->nodes[accelerator].id);
}

void
fw_scheduler_init(struct fw_scheduler *scheduler, struct fw_runtime *runtime,
		  const struct fw_plan *plans)
{
	const struct fw_pod *pod = runtime->pod;

	*scheduler = (struct fw_scheduler){
		.listener = {peer_progressed, peer_left},
		.pod = pod,
		.plans = plans,
		.runtime = runtime,
		.items = fw_calloc(pod->scenario->workload_count, sizeof(*scheduler->items)),
		.unfinished = pod->scenario->workload_count,
	};
	fw_peers_listen(&runtime->peers, &scheduler->listener, pod->scenario->workload_count,
			!runtime->options.serve);
	for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++)
		scheduler->left_at[accelerator] = FW_NEVER;
	for (uint32_t workload = 0; workload < pod->scenario->workload_count; workload++) {
		struct fw_scheduled_workload *item = &scheduler->items[workload];

		item->lost = FW_NONE;
		item->unfinished = pod->scenario->workloads[workload].from.count;
		for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++)
			item->unprepared += takes_part(scheduler, workload, accelerator);
	}
}

static void
publish(struct fw_scheduler *scheduler, uint32_t accelerator, uint32_t workload,
	enum fw_progress progress)
{
	if (progress > scheduler->items[workload].progress[accelerator])
		fw_peers_publish(&scheduler->runtime->peers, accelerator, workload, progress);
	record(scheduler, accelerator, workload, progress, scheduler->runtime->now);
}

void
fw_scheduler_note(struct fw_scheduler *scheduler, uint32_t accelerator, uint32_t workload,
		  enum fw_progress progress)
{
	if (progress == FW_PREPARED)
		scheduler->local_preparing--;
	else
		scheduler->local_senders--;
	/* A stop may have cut the preparation short. */
	if (progress == FW_FINISHED || !scheduler->stopped)
		publish(scheduler, accelerator, workload, progress);
}

bool
fw_scheduler_is_prepared(const struct fw_scheduler *scheduler)
{
	for (uint32_t accelerator = 0; accelerator < scheduler->pod->accelerator_count;
	     accelerator++) {
		if (fw_scheduler_awaits(scheduler, accelerator, true) &&
		    !scheduler->runtime->peers.cut_off[accelerator])
			return false;
	}
	return true;
}

static bool
runs_here(const struct fw_scheduler *scheduler, uint32_t accelerator)
{
	return scheduler->runtime->contexts_of[accelerator] != NULL &&
	       !scheduler->given_up[accelerator];
}

static void
prepare(struct fw_scheduler *scheduler, uint32_t workload)
{
	scheduler->items[workload].state = FW_WORKLOAD_PREPARING;
	for (uint32_t accelerator = 0; accelerator < scheduler->pod->accelerator_count;
	     accelerator++) {
		if (runs_here(scheduler, accelerator) &&
		    takes_part(scheduler, workload, accelerator)) {
			command(scheduler, accelerator, FW_AGENT_PREPARE, workload);
			scheduler->local_preparing++;
		}
	}
}

static void
start(struct fw_scheduler *scheduler, uint32_t workload)
{
	const struct fw_index_list *senders = &scheduler->pod->scenario->workloads[workload].from;

	scheduler->items[workload].state = FW_WORKLOAD_STARTED;
	for (uint32_t index = 0; index < senders->count; index++) {
		if (runs_here(scheduler, senders->items[index])) {
			command(scheduler, senders->items[index], FW_AGENT_START, workload);
			scheduler->local_senders++;
		}
	}
}

fw_time
fw_scheduler_advance(struct fw_scheduler *scheduler)
{
	const fw_time began_at = scheduler->runtime->began_at;
	fw_time due = FW_NEVER;

	for (uint32_t index = 0;
	     index < scheduler->pod->scenario->workload_count && !scheduler->stopped; index++) {
		const struct fw_pod_workload *workload =
			&scheduler->pod->scenario->workloads[index];
		const struct fw_scheduled_workload *item = &scheduler->items[index];
		const struct fw_scheduled_workload *before =
			workload->after == FW_NONE ? NULL : &scheduler->items[workload->after];
		fw_time start_at;

		if (item->state == FW_WORKLOAD_WAITING &&
		    (before == NULL || before->unfinished == 0))
			prepare(scheduler, index);
		if (item->state != FW_WORKLOAD_PREPARING || item->unprepared > 0 ||
		    began_at == FW_NEVER)
			continue;
		start_at = (before == NULL ? began_at : before->finished_at) + workload->start;
		if (start_at <= scheduler->runtime->now)
			start(scheduler, index);
		else
			due = FW_MIN(due, start_at);
	}
	return due;
}

void
fw_scheduler_stop(struct fw_scheduler *scheduler)
{
	if (scheduler->stopped)
		return;
	scheduler->stopped = true;
	command_all(scheduler, FW_AGENT_STOP, 0);
	for (uint32_t workload = 0; workload < scheduler->pod->scenario->workload_count;
	     workload++) {
		const struct fw_index_list *senders =
			&scheduler->pod->scenario->workloads[workload].from;
		struct fw_scheduled_workload *item = &scheduler->items[workload];

		item->cut_short = item->unfinished > 0;
		for (uint32_t index = 0;
		     index < senders->count && item->state != FW_WORKLOAD_STARTED; index++) {
			if (scheduler->runtime->contexts_of[senders->items[index]] != NULL)
				publish(scheduler, senders->items[index], workload, FW_FINISHED);
		}
	}
}

static bool
has_yet_to_send(const struct fw_scheduler *scheduler, uint32_t workload, uint32_t accelerator)
{
	return sends(scheduler, workload, accelerator) &&
	       scheduler->items[workload].progress[accelerator] != FW_FINISHED;
}

/* A process that has only switches never hears from an accelerator that uses other planes. */
static bool
uses_other_planes(const struct fw_runtime *runtime, uint32_t accelerator)
{
	return runtime->contexts[0]->accelerator == NULL && runtime->peers.cut_off[accelerator] &&
	       !runtime->crashed[accelerator] && !runtime->stalled[accelerator];
}

void
fw_scheduler_give_up(struct fw_scheduler *scheduler, uint32_t accelerator)
{
	if (scheduler->given_up[accelerator])
		return;
	scheduler->given_up[accelerator] = true;
	command(scheduler, accelerator, FW_AGENT_GIVE_UP, 0);
	for (uint32_t workload = 0; workload < scheduler->pod->scenario->workload_count;
	     workload++) {
		struct fw_scheduled_workload *item = &scheduler->items[workload];

		if (item->lost == FW_NONE && has_yet_to_send(scheduler, workload, accelerator) &&
		    (item->progress[accelerator] != FW_UNPREPARED ||
		     !uses_other_planes(scheduler->runtime, accelerator)))
			item->lost = accelerator;
		record(scheduler, accelerator, workload, FW_FINISHED, scheduler->runtime->now);
	}
}

bool
fw_scheduler_needs(const struct fw_scheduler *scheduler, uint32_t accelerator,
		   bool with_collectives)
{
	const uint16_t id = scheduler->pod->nodes[accelerator].id;

	for (uint32_t workload = 0; workload < scheduler->pod->scenario->workload_count;
	     workload++) {
		const struct fw_plan *plan = &scheduler->plans[workload];

		if (scheduler->items[workload].unfinished > 0 &&
		    (with_collectives || !fw_workload_is_collective(plan->workload)) &&
		    (plan->target_of_id[id] != FW_NOT_LISTED ||
		     has_yet_to_send(scheduler, workload, accelerator)))
			return !scheduler->given_up[accelerator];
	}
	return false;
}

bool
fw_scheduler_awaits(const struct fw_scheduler *scheduler, uint32_t accelerator, bool with_later)
{
	for (uint32_t workload = 0; workload < scheduler->pod->scenario->workload_count;
	     workload++) {
		const struct fw_scheduled_workload *item = &scheduler->items[workload];

		if (item->state == FW_WORKLOAD_PREPARING &&
		    item->progress[accelerator] == FW_UNPREPARED &&
		    takes_part(scheduler, workload, accelerator) &&
		    (with_later || scheduler->pod->scenario->workloads[workload].after == FW_NONE))
			return true;
	}
	return false;
}
