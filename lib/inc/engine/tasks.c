/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Copies and combines a job's blocks. The engine's worker begins and ends a task, and any core's
 * may run it. Each run's place in the rings belongs to one core, which fills it, reads it and fills
 * it again in the order of its tasks. So no task waits for another core's.
 */
#include <stdlib.h>

#include "inc/engine/job.h"
#include "ualink/tl/blocks.h"

/* The first is the engine's own, so a call of one run never waits for another core. */
uint32_t
fw_job_core_at(const struct fw_job *job, uint32_t position)
{
	return (position & (job->window - 1)) / FW_LONGEST_RUN % job->engine->node->config->cores;
}

static void
combine(const struct fw_engine_task *task)
{
	const struct fw_job *job = task->job;
	const struct fw_signature *signature = &job->params.signature;
	const struct fw_reduction reduction = fw_signature_reduction(signature, job->ranks);
	const struct fw_segment segment = fw_layout_segment(&job->layout, task->first);
	const size_t size = fw_dtype_size(signature->dtype);
	struct fw_operand operands[FW_MAX_ACCELERATORS];

	for (uint32_t index = 0; index < job->child_count; index++) {
		const struct fw_neighbour *child = &job->children[job->order[index]];

		operands[index] = (struct fw_operand){
			fw_place_in_ring(child, task->first * child->widening), child->is_engine};
	}
	fw_reduce(&reduction, task->to, !fw_job_is_top(job), operands, job->child_count,
		  (segment.part * job->layout.part_bytes + segment.at) / size, task->bytes / size);
}

/* Each block goes in the first of those that stand for it on the wire. */
static void
widen(const struct fw_engine_task *task)
{
	for (uint32_t index = 0; index * FW_BLOCK < task->bytes; index++) {
		uint8_t *to = task->to + index * task->widening * FW_BLOCK;

		memcpy(to,
		       fw_place_in_ring(task->from, (task->first + index) * task->from->widening),
		       FW_BLOCK);
		memset(to + FW_BLOCK, 0, (task->widening - 1) * FW_BLOCK);
	}
}

void
fw_engine_run_task(const struct fw_engine_task *task, struct fw_engine_counters *counters)
{
	if (task->writes != NULL) {
		fw_txn_copy_blocks(task->to, task->writes, task->first, task->bytes, 0);
	} else if (task->from == NULL) {
		combine(task);
		counters->reduced_bytes += (uint64_t)task->bytes * task->job->child_count;
	} else if (task->widening == 1 && task->from->widening == 1) {
		memcpy(task->to, fw_place_in_ring(task->from, task->first), task->bytes);
	} else {
		widen(task);
		return;
	}
	/* Or another collective's data would show through. */
	if (task->bytes % FW_BLOCK != 0)
		memset(task->to + task->bytes * task->widening, 0,
		       -task->bytes % FW_BLOCK * task->widening);
}

void
fw_job_begin_task(struct fw_engine_task *task)
{
	struct fw_engine *engine = task->job->engine;

	if (task->core == FW_ENGINE_CORE) {
		fw_engine_run_task(task, &engine->counters);
		return;
	}
	/* The descriptor itself becomes the answer, which keeps the slab until the task has run. */
	if (task->writes != NULL)
		task->writes = memcpy(fw_txn_get(&engine->node->pool), task->writes,
				      sizeof(*task->writes));
	if (task->slab != NULL)
		task->slab->users++;
	task->job->tasks++;
	engine->host->delegate(engine->node, task);
}

void
fw_engine_end_task(const struct fw_engine_task *task)
{
	struct fw_job *job = task->job;
	struct fw_txn_pool *pool = &job->engine->node->pool;

	if (task->writes != NULL)
		fw_txn_put(pool, (struct fw_txn *)task->writes);
	else
		fw_slab_release(&pool->slabs, task->slab, 1);
	if (--job->tasks > 0)
		return;
	job->engine->has_new_room = true;
	if (job->state >= FW_JOB_LEAVING)
		fw_job_unreserve(job);
	if (job->state == FW_JOB_GONE)
		free(job);
}
