/* SPDX-License-Identifier: Apache-2.0 */
/* Fills, runs and checks one rank's collectives, on its accelerator's worker. */
#include "scenario/workloads/collective.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/member.h"
#include "scenario/workloads/payload.h"

/* What is filled or checked between two polls of the links. */
#define SLICE_BYTES (UINT64_C(64) << 10)
#define POISON 0xa5

/* Each run goes from POISONING to CHECKING. The first is filled while the workload is prepared. */
enum step {
	QUEUED,	   /* until the member has room for another collective */
	POISONING, /* the output, or a run that wrote nothing would pass */
	FILLING,
	READY,
	UNDER_WAY,
	CHECKING,
	ENDED,
};

struct collective_task {
	struct fw_task task;
	const struct fw_pod_workload *workload;
	struct fw_group *group;
	struct fw_collective collective;
	struct fw_buffers buffers;
	enum step step;
	uint64_t done_bytes; /* of this step */
	uint64_t runs;	     /* completed, with the warm-up */
	fw_time started_at;
	bool cancelled;
	enum fw_algorithm algorithm;
	uint64_t busy_retries, retries;
	bool is_repeating; /* a run that a member was missing from */
	char *error;	   /* the first */
	uint32_t missing;  /* the rank that it names */
	fw_time failed_at;
};

static struct collective_task *
collective_task_of(const struct fw_task *task)
{
	return FW_CONTAINER(task, struct collective_task, task);
}

static void
go_to(struct collective_task *own, enum step step)
{
	own->step = step;
	own->done_bytes = 0;
}

static void
fail(struct collective_task *own, const struct fw_error *error)
{
	fw_task_reach(&own->task, FW_CALL_FAILED);
	if (own->error == NULL) {
		own->error = fw_format("%s", error->text);
		own->failed_at = own->task.accelerator->node.now;
		own->missing = own->collective.outcome == FW_MISSING ? own->collective.failed_rank
								     : FW_NONE;
	}
	own->task.stats.failed += !own->is_repeating;
	go_to(own, ENDED);
}

/* Whether there is reason to wait for a member that is missing. A loop always has one. */
static bool
expects_restarts(const struct fw_pod *pod, const struct fw_pod_workload *workload)
{
	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		if (pod->scenario->faults[index].action == FW_ACTION_RESTART &&
		    pod->scenario->faults[index].node < pod->accelerator_count)
			return true;
	}
	return pod->outage > 0 || workload->repeat > 1;
}

static bool
is_measured(const struct collective_task *own)
{
	return own->runs >= own->workload->warmup;
}

static void
done(struct fw_collective *collective)
{
	struct collective_task *own = FW_CONTAINER(collective, struct collective_task, collective);
	const fw_time now = own->task.accelerator->node.now;
	struct fw_task_stats *stats = &own->task.stats;
	struct fw_error error;

	own->busy_retries += collective->busy_retries;
	own->retries += collective->retries;
	if (own->cancelled || collective->outcome == FW_CANCELLED) {
		own->cancelled = true;
		go_to(own, ENDED);
		return;
	}
	/* All runs are alike, and the ranks at which one has failed have counted that. */
	if (fw_collective_is_out_of_step(collective)) {
		fw_group_resume(own->group);
		go_to(own, POISONING);
		return;
	}
	if (is_measured(own))
		stats->ended_at = now;
	if (collective->outcome != FW_DONE) {
		fw_collective_explain(own->group, collective, &error);
		fail(own, &error);
		own->is_repeating =
			!own->is_repeating && collective->outcome == FW_MISSING &&
			!own->task.exhausted &&
			expects_restarts(own->task.accelerator->node.pod, own->workload);
		if (own->is_repeating)
			go_to(own, POISONING);
		return;
	}
	own->is_repeating = false;
	if (is_measured(own))
		fw_histogram_add(&stats->latency, now - own->started_at, 1);
	own->algorithm = collective->used_switch ? FW_ALGORITHM_SWITCH : FW_ALGORITHM_RING;
	fw_task_reach(&own->task, FW_CALL_SUCCEEDED);
	go_to(own, CHECKING);
}

static int
join_group(struct collective_task *own, struct fw_error *error)
{
	struct fw_task *task = &own->task;
	uint16_t ids[FW_MAX_ACCELERATORS];

	if (task->membership->member == NULL)
		task->membership->member = fw_member_create(task->accelerator);
	for (uint32_t rank = 0; rank < own->workload->from.count; rank++)
		ids[rank] = fw_plan_sender_id(task->plan, rank);
	own->group = fw_group_create(task->membership->member, ids, own->workload->from.count,
				     task->plan->index, error);
	return own->group == NULL ? -1 : 0;
}

static int
create(struct fw_task *task, struct fw_error *error)
{
	struct collective_task *own = collective_task_of(task);
	const struct fw_pod_workload *workload = task->plan->workload;
	const struct fw_pod_collective *wanted = &workload->collective;

	own->workload = workload;
	if (!fw_workload_is_settled(workload))
		return fw_fail(error, "its input files have not been looked at");
	if (join_group(own, error) < 0 ||
	    fw_buffers_init(&own->buffers, workload, task->plan->layout, task->sender,
			    &task->accelerator->memory, error) < 0)
		return -1;
	own->algorithm = fw_group_has_engine(own->group) ? wanted->algorithm : FW_ALGORITHM_RING;
	own->collective = (struct fw_collective){
		.type = wanted->type,
		.algorithm = wanted->algorithm,
		.reduction = {wanted->dtype, wanted->op, wanted->rounding,
			      .seed = task->plan->seed},
		.root = wanted->root,
		.count = wanted->count,
		.input = own->buffers.input,
		.output = own->buffers.output,
		.vc = workload->vc,
		.timeout = workload->timeout,
		.done = done,
	};
	return 0;
}

static void
destroy(struct fw_task *task)
{
	struct collective_task *own = collective_task_of(task);

	fw_group_destroy(own->group);
	fw_buffers_free(&own->buffers);
	free(own->error);
}

typedef void slice_function(struct collective_task *own, uint64_t offset, uint64_t bytes);

/* Does the next slice of `total` bytes, and returns whether that was the last. */
static bool
do_slice(struct collective_task *own, slice_function *function, uint64_t total)
{
	const uint64_t bytes = FW_MIN(total - own->done_bytes, SLICE_BYTES);

	if (bytes > 0)
		function(own, own->done_bytes, bytes);
	own->done_bytes += bytes;
	fw_node_note_progress(&own->task.accelerator->node, 1);
	return own->done_bytes == total;
}

static void
poison(struct collective_task *own, uint64_t offset, uint64_t bytes)
{
	memset(own->buffers.output + offset, POISON, bytes);
}

static void
fill(struct collective_task *own, uint64_t offset, uint64_t bytes)
{
	const size_t size = fw_dtype_size(own->workload->collective.dtype);

	if (own->buffers.original != NULL)
		memcpy(own->buffers.input + offset, own->buffers.original + offset, bytes);
	else
		fw_sample_fill(own->task.plan->sample, own->task.sender, own->buffers.input,
			       offset / size, bytes / size);
}

static void
check(struct collective_task *own, uint64_t offset, uint64_t bytes)
{
	const size_t size = fw_dtype_size(own->workload->collective.dtype);
	const struct fw_sample *sample = own->task.plan->sample;
	uint64_t wrong;

	if (own->buffers.result != NULL)
		memcpy(own->buffers.result + offset, own->buffers.output + offset, bytes);
	if (sample == NULL) {
		own->task.stats.digest +=
			fw_payload_digest(own->buffers.output + offset, offset, bytes);
		return;
	}
	wrong = fw_sample_check(sample, own->task.sender, own->buffers.output, offset / size,
				bytes / size);
	own->task.stats.corrupt += wrong;
	own->task.stats.verified += bytes / size - wrong;
}

static bool
prepare(struct fw_task *task)
{
	struct collective_task *own = collective_task_of(task);

	return do_slice(own, fill, own->buffers.input_bytes);
}

/* After a stop it is cancelled at once, which tells the members that are a run ahead. */
static void
begin_run(struct collective_task *own)
{
	struct fw_task *task = &own->task;
	struct fw_error error;

	own->started_at = task->accelerator->node.now;
	if (own->runs == own->workload->warmup)
		task->stats.began_at = own->started_at;
	go_to(own, UNDER_WAY);
	fw_task_reach(task, FW_CALL_BEGAN);
	if (fw_member_start(task->membership->member, own->group, &own->collective, &error) < 0) {
		fail(own, &error);
	} else if (task->exhausted) {
		own->cancelled = true;
		fw_group_cancel(own->group, &own->collective);
	}
}

static void
end_run(struct collective_task *own)
{
	own->runs++;
	/* A rank that has started again does only what the others have left to do. */
	if (fw_group_successes(own->group) >= own->workload->warmup + own->workload->repeat)
		go_to(own, ENDED);
	else
		go_to(own, own->task.exhausted ? READY : POISONING);
}

/* Only workloads with the same members take turns, so none waits for a member that is queueing. */
static uint16_t *
running_alike(const struct fw_task *task)
{
	return &task->membership->running[task->plan->first_alike];
}

/*
 * A task keeps its place through all its runs. Every member gives places out in the order in which
 * the workloads started, so none holds a place that the others cannot give.
 */
static enum fw_work
work(struct fw_task *task)
{
	struct collective_task *own = collective_task_of(task);
	const struct fw_buffers *buffers = &own->buffers;
	const struct fw_plan *plan = task->plan;

	switch (own->step) {
	case QUEUED:
		if (*running_alike(task) == FW_MAX_COLLECTIVES)
			return FW_WORK_WAITS;
		++*running_alike(task);
		begin_run(own);
		break;
	case POISONING:
		if (do_slice(own, poison, plan->sample != NULL ? buffers->output_bytes : 0))
			go_to(own, FILLING);
		break;
	case FILLING:
		if (do_slice(own, fill, plan->layout.in_place ? buffers->input_bytes : 0))
			go_to(own, READY);
		break;
	case READY:
		begin_run(own);
		break;
	case UNDER_WAY:
		return FW_WORK_WAITS;
	case CHECKING:
		if (do_slice(own, check, buffers->output_bytes))
			end_run(own);
		break;
	case ENDED:
		--*running_alike(task);
		return FW_WORK_ENDED;
	}
	return FW_WORK_GOES_ON;
}

/* The run that was under way begins again, with a new member and new buffers. */
static void
rejoin(struct fw_task *task)
{
	struct collective_task *own = collective_task_of(task);
	struct fw_error error;

	if (own->step == ENDED) {
		*running_alike(task) += task->state != FW_TASK_FINISHED;
		return;
	}
	destroy(task);
	*own = (struct collective_task){.task = *task,
					.runs = own->runs,
					.busy_retries = own->busy_retries,
					.retries = own->retries};
	if (create(task, &error) < 0) {
		++*running_alike(task);
		fail(own, &error);
		return;
	}
	for (bool filled = task->state == FW_TASK_PREPARING; !filled;)
		filled = prepare(task);
}

const struct fw_task_ops fw_collective_task = {
	.size = sizeof(struct collective_task),
	.create = create,
	.destroy = destroy,
	.prepare = prepare,
	.work = work,
	.rejoin = rejoin,
};

const struct fw_collective *
fw_collective_last_call(const struct fw_task *task)
{
	return &collective_task_of(task)->collective;
}

void
fw_collective_summarize(const struct fw_task *task, struct fw_collective_summary *summary)
{
	const struct collective_task *own = collective_task_of(task);
	const uint64_t runs = is_measured(own) ? own->runs - own->workload->warmup : 0;

	summary->runs = summary->ranks++ == 0 ? runs : FW_MIN(summary->runs, runs);
	summary->busy_retries += own->busy_retries;
	summary->retries += own->retries;
	summary->algorithm = own->algorithm;
	summary->cut_short |= own->cancelled;
	if (own->error != NULL && (summary->error == NULL || own->failed_at < summary->failed_at)) {
		summary->error = own->error;
		summary->failed_at = own->failed_at;
		summary->missing = own->missing;
	}
}

int
fw_collective_save(const struct fw_task *task, struct fw_error *error)
{
	const struct collective_task *own = collective_task_of(task);

	if (own->buffers.result == NULL || own->runs == 0)
		return 0;
	return fw_buffers_save(&own->buffers, own->workload, task->sender, error);
}
