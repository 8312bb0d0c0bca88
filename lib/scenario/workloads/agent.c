/* SPDX-License-Identifier: Apache-2.0 */
/* Prepares, starts and polls one accelerator's tasks, and checks what arrives, on its worker. */
#include "scenario/workloads/agent.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/member.h"
#include "scenario/workloads/collective.h"

static const struct fw_task_ops *const task_types[] = {
	[FW_WORKLOAD_WRITE] = &fw_write_task,
	[FW_WORKLOAD_READ] = &fw_read_task,
	[FW_WORKLOAD_ATOMIC] = &fw_atomic_task,
	[FW_WORKLOAD_TRACE] = &fw_trace_task,
};

/* Ranges may overlap, so a request is at fault only if no task finds it right. */
static const struct fw_task *
find_owner(struct fw_agent *agent, const struct fw_txn *request)
{
	enum fw_ownership strongest = FW_NOT_MINE;
	struct fw_task *suspect = NULL;

	for (uint32_t index = 0; index < agent->checking_count; index++) {
		struct fw_task *task = agent->checking[index];
		enum fw_ownership claim = task->ops->check(task, request);

		if (fw_likely(claim == FW_MINE)) {
			agent->checking[index] = agent->checking[0];
			agent->checking[0] = task;
			return task;
		}
		if (claim > strongest) {
			strongest = claim;
			suspect = task;
		}
	}
	if (strongest == FW_LOOKS_MINE)
		suspect->stats.corrupt++;
	else if (strongest == FW_MINE_TOO_OFTEN)
		suspect->stats.duplicated++;
	return NULL;
}

static void
see(struct fw_observer *observer, const struct fw_txn *request)
{
	struct fw_agent *agent = FW_CONTAINER(observer, struct fw_agent, observer);
	const struct fw_task *owner = find_owner(agent, request);

	if (fw_unlikely(agent->auditor != NULL))
		agent->auditor->arrived(agent->auditor, agent->accelerator, owner, request);
}

/* The task that had the last request is the likeliest to have these. */
static void
see_run(struct fw_observer *observer, const struct fw_txn *run)
{
	struct fw_agent *agent = FW_CONTAINER(observer, struct fw_agent, observer);
	struct fw_txn single;

	if (agent->auditor == NULL &&
	    (run->header.command == FW_READ ? !agent->checks_reads : agent->checking_count == 0))
		return;
	for (uint32_t index = 0; index < run->header.run_length; index++) {
		if (agent->auditor == NULL && agent->checking[0]->ops->check_run != NULL)
			index += agent->checking[0]->ops->check_run(agent->checking[0], run, index);
		if (index < run->header.run_length) {
			fw_run_extract(run, index, &single);
			see(observer, &single);
		}
	}
}

static int
add_task(struct fw_agent *agent, const struct fw_plan *plans, uint32_t workload,
	 struct fw_error *error)
{
	const struct fw_plan *plan = &plans[workload];
	const struct fw_task_ops *ops = fw_workload_is_collective(plan->workload)
						? &fw_collective_task
						: task_types[plan->workload->type];
	struct fw_task *task = fw_calloc(1, ops->size);

	agent->tasks[workload] = task;
	task->ops = ops;
	task->plan = plan;
	task->plans = plans;
	task->accelerator = agent->accelerator;
	task->membership = &agent->membership;
	task->id = agent->accelerator->node.config->id;
	task->sender = plan->sender_of_id[task->id];
	task->target = plan->target_of_id[task->id];
	task->source.timeout = plan->workload->timeout;
	task->source.shares_deadline = true;
	task->due = task->stats.began_at = FW_NEVER;
	if (ops->create != NULL && ops->create(task, error) < 0)
		return fw_fail_within(error, "workload %s", plan->workload->name);
	return 0;
}

struct fw_agent *
fw_agent_create(struct fw_accelerator *accelerator, const struct fw_plan *plans,
		struct fw_error *error)
{
	struct fw_agent *agent = fw_calloc(1, sizeof(*agent));

	agent->observer = (struct fw_observer){see, see_run};
	agent->accelerator = accelerator;
	agent->workload_count = accelerator->node.pod->scenario->workload_count;
	agent->tasks = fw_calloc(agent->workload_count, sizeof(*agent->tasks));
	agent->membership.running =
		fw_calloc(agent->workload_count, sizeof(*agent->membership.running));
	agent->busy = fw_calloc(agent->workload_count, sizeof(*agent->busy));
	agent->checking = fw_calloc(agent->workload_count, sizeof(*agent->checking));
	accelerator->observer = &agent->observer;
	for (uint32_t workload = 0; workload < agent->workload_count; workload++) {
		if (fw_plan_involves(&plans[workload], accelerator->node.config->id) &&
		    add_task(agent, plans, workload, error) < 0) {
			fw_agent_destroy(agent);
			return NULL;
		}
	}
	return agent;
}

void
fw_agent_destroy(struct fw_agent *agent)
{
	if (agent == NULL)
		return;
	/* First, since it may have the tasks' collectives under way. */
	if (agent->membership.member != NULL)
		fw_member_destroy(agent->membership.member);
	for (uint32_t workload = 0; workload < agent->workload_count; workload++) {
		struct fw_task *task = agent->tasks[workload];

		if (task != NULL && task->ops->destroy != NULL)
			task->ops->destroy(task);
		free(task);
	}
	free(agent->tasks);
	free(agent->busy);
	free(agent->checking);
	free(agent->membership.running);
	free(agent);
}

void
fw_agent_audit(struct fw_agent *agent, struct fw_auditor *auditor)
{
	agent->auditor = auditor;
	for (uint32_t workload = 0; workload < agent->workload_count; workload++) {
		if (agent->tasks[workload] != NULL)
			agent->tasks[workload]->auditor = auditor;
	}
}

static void
prepare(struct fw_agent *agent, struct fw_task *task)
{
	agent->busy[agent->busy_count++] = task;
	if (task->target != FW_NOT_LISTED && task->ops->check != NULL) {
		agent->checking[agent->checking_count++] = task;
		agent->checks_reads |= task->ops->checks_reads;
	}
}

static void
start(struct fw_agent *agent, struct fw_task *task)
{
	task->state = FW_TASK_SENDING;
	fw_task_reach(task, FW_SENDING_BEGAN);
	agent->busy[agent->busy_count++] = task;
	if (task->ops->work != NULL)
		return;
	task->ops->start(task);
	if (!agent->paused)
		fw_accelerator_add_source(agent->accelerator, &task->source);
}

static void
stop(struct fw_agent *agent)
{
	for (uint32_t index = 0; index < agent->busy_count; index++)
		agent->busy[index]->exhausted = true;
}

static void
give_up(struct fw_agent *agent)
{
	for (uint32_t index = 0; index < agent->busy_count; index++) {
		struct fw_task *task = agent->busy[index];

		task->exhausted = true;
		fw_node_report(&agent->accelerator->node,
			       task->state == FW_TASK_PREPARING ? FW_EVENT_PREPARED
								: FW_EVENT_FINISHED,
			       task->plan->index);
	}
	agent->busy_count = 0;
}

static void
move_task(struct fw_task *task, struct fw_accelerator *accelerator)
{
	struct fw_source *source = &task->source;

	task->accelerator = accelerator;
	if (task->ops->rejoin != NULL)
		task->ops->rejoin(task);
	else
		task->exhausted |= source->outstanding > 0;
	task->stats.failed += source->outstanding;
	task->stats.by_status[FW_STATUS_TIMEOUT] += source->outstanding;
	*source = (struct fw_source){.issue = source->issue,
				     .complete = source->complete,
				     .complete_run = source->complete_run,
				     .timeout = source->timeout,
				     .shares_deadline = source->shares_deadline};
}

void
fw_agent_move(struct fw_agent *agent, struct fw_accelerator *accelerator, fw_time quiet_time,
	      fw_time link_wait)
{
	if (agent->membership.member != NULL)
		fw_member_destroy(agent->membership.member);
	agent->membership.member = NULL;
	memset(agent->membership.running, 0,
	       agent->workload_count * sizeof(*agent->membership.running));
	agent->accelerator = accelerator;
	accelerator->observer = &agent->observer;
	for (uint32_t workload = 0; workload < agent->workload_count; workload++) {
		if (agent->tasks[workload] != NULL)
			move_task(agent->tasks[workload], accelerator);
	}
	agent->paused = true;
	agent->quiet_time = quiet_time;
	agent->resume_at = FW_NEVER;
	agent->resume_by = accelerator->node.now + link_wait;
	agent->strays_seen = 0;
}

static bool
has_link(const struct fw_node *node)
{
	for (uint32_t index = 0; index < node->link_count; index++) {
		if (node->links[index].up)
			return true;
	}
	return false;
}

/* Returns whether the pause is over. */
static bool
try_to_resume(struct fw_agent *agent)
{
	struct fw_accelerator *accelerator = agent->accelerator;
	const uint64_t strays = accelerator->counters.stray_responses;
	const fw_time now = accelerator->node.now;

	if (agent->resume_at == FW_NEVER ? has_link(&accelerator->node)
					 : strays != agent->strays_seen)
		agent->resume_at = now + agent->quiet_time;
	agent->strays_seen = strays;
	agent->due = agent->resume_at == FW_NEVER ? agent->resume_by : agent->resume_at;
	if (now < agent->due)
		return false;
	agent->paused = false;
	for (uint32_t index = 0; index < agent->busy_count; index++) {
		struct fw_task *task = agent->busy[index];

		if (task->state == FW_TASK_SENDING && task->ops->work == NULL)
			fw_accelerator_add_source(accelerator, &task->source);
	}
	return true;
}

static void
forget(struct fw_agent *agent, uint16_t id)
{
	for (uint32_t index = 0; index < agent->checking_count; index++) {
		struct fw_task *task = agent->checking[index];

		if (task->ops->forget != NULL && task->plan->sender_of_id[id] != FW_NOT_LISTED)
			task->ops->forget(task, task->plan->sender_of_id[id]);
	}
}

void
fw_agent_command(struct fw_agent *agent, enum fw_agent_command command, uint16_t operand)
{
	if (command == FW_AGENT_PREPARE)
		prepare(agent, agent->tasks[operand]);
	else if (command == FW_AGENT_START)
		start(agent, agent->tasks[operand]);
	else if (command == FW_AGENT_STOP)
		stop(agent);
	else if (command == FW_AGENT_GIVE_UP)
		give_up(agent);
	else
		forget(agent, operand);
}

static enum fw_work
retire_source(struct fw_task *task)
{
	if (!task->exhausted || task->source.outstanding > 0)
		return FW_WORK_WAITS;
	fw_accelerator_remove_source(task->accelerator, &task->source);
	return FW_WORK_ENDED;
}

static enum fw_work
advance(struct fw_task *task)
{
	struct fw_node *node = &task->accelerator->node;
	enum fw_work work;

	if (task->state == FW_TASK_PREPARING) {
		fw_node_note_progress(node, 1);
		if (!task->exhausted && task->ops->prepare != NULL && !task->ops->prepare(task))
			return FW_WORK_GOES_ON;
		task->state = FW_TASK_PREPARED;
		fw_node_report(node, FW_EVENT_PREPARED, task->plan->index);
		return FW_WORK_ENDED;
	}
	work = task->ops->work != NULL ? task->ops->work(task) : retire_source(task);
	if (work == FW_WORK_ENDED) {
		task->state = FW_TASK_FINISHED;
		fw_task_reach(task, FW_SENDING_ENDED);
		fw_node_report(node, FW_EVENT_FINISHED, task->plan->index);
	}
	return work;
}

bool
fw_agent_poll(struct fw_agent *agent)
{
	bool more = false;
	uint32_t kept = 0;

	if (fw_unlikely(agent->paused))
		return try_to_resume(agent);
	agent->due = FW_NEVER;
	for (uint32_t index = 0; index < agent->busy_count; index++) {
		struct fw_task *task = agent->busy[index];
		const enum fw_work work = advance(task);

		if (work == FW_WORK_ENDED)
			continue;
		agent->busy[kept++] = task;
		more |= work == FW_WORK_GOES_ON;
		if (!task->exhausted)
			agent->due = FW_MIN(agent->due, task->due);
	}
	agent->busy_count = kept;
	return more;
}

void
fw_task_stats_merge(struct fw_task_stats *into, const struct fw_task_stats *from)
{
#define ADD_COUNTER(name, help) into->name += from->name;
	FW_TASK_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
	into->succeeded += from->succeeded;
	into->digest += from->digest;
	for (unsigned int status = 0; status < FW_STATUSES; status++)
		into->by_status[status] += from->by_status[status];
	into->began_at = FW_MIN(into->began_at, from->began_at);
	into->ended_at = FW_MAX(into->ended_at, from->ended_at);
	fw_histogram_merge(&into->latency, &from->latency);
}
