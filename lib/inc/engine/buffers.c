/* SPDX-License-Identifier: Apache-2.0 */
/* Allocates an engine's buffers and its jobs' rings, on the engine's worker. */
#include "inc/engine/job.h"

/*
 * Blocks under way for each tier: enough to fill a 200 Gb/s link, there and back several times.
 * Without a rate, more would pass a link's replay window and leave the engine's cache.
 */
#define WINDOW_PER_TIER 512
#define LARGEST_WINDOW 32768
/* No job takes more than this share of the memory, unless a window of one block needs it. */
#define MEMORY_SHARE 4

/* Its messages and answers, beyond the writes that its memory bounds. */
static size_t
spare_buffers(const struct fw_pod_node *config)
{
	return (size_t)config->links.count * FW_TAGS + 4 * FW_MOST_JOBS;
}

static size_t
data_buffers(const struct fw_pod_node *config)
{
	return 2 * config->pipeline->engine.memory / FW_BLOCK;
}

size_t
fw_engine_buffers(const struct fw_pod_node *config)
{
	/* Once congested, it may need as much again for what it has taken on, and its ENDs. */
	return 2 * (data_buffers(config) + spare_buffers(config)) +
	       (size_t)config->links.count * FW_MOST_JOBS;
}

bool
fw_engine_is_congested(const struct fw_engine *engine)
{
	return engine->owner.queued >
	       data_buffers(engine->node->config) + spare_buffers(engine->node->config);
}

void
fw_engine_note_gone(struct fw_engine *engine, uint32_t count)
{
	engine->owner.queued -= count;
	engine->has_new_room = true;
}

/* Where data is only moved, each block has one sender, so the children share a ring. */
static size_t
place_rings(struct fw_job *job, uint8_t *buffers)
{
	const size_t ring = (size_t)job->window * FW_BLOCK;
	const bool is_shared = !fw_layout_all_give(&job->layout);
	size_t used = 0;

	FW_CHILD_FOREACH(child, job) {
		child->ring = buffers == NULL ? NULL : buffers + used;
		used += is_shared ? 0 : ring * child->widening;
	}
	used += is_shared * ring;
	job->parent.ring = buffers == NULL ? NULL : buffers + used;
	return used + !fw_job_is_top(job) * ring;
}

void
fw_job_plan(struct fw_job *job)
{
	const struct fw_signature *signature = &job->params.signature;
	const uint32_t most = FW_MIN(WINDOW_PER_TIER * job->tree_height, LARGEST_WINDOW);
	size_t bytes;

	job->layout =
		fw_layout_of(signature, job->ranks, job->params.stripe, job->params.stripe_count);
	job->widening =
		fw_partial_size(signature->dtype, signature->op) / fw_dtype_size(signature->dtype);
	if (!fw_layout_all_give(&job->layout))
		job->widening = 1;
	FW_CHILD_FOREACH(child, job)
		child->widening = child->is_engine ? job->widening : 1;
	job->window = job->parent.widening = 1;
	for (bytes = place_rings(job, NULL); job->window < FW_MIN(job->layout.blocks, most) &&
					     2 * bytes <= job->engine->limits.memory / MEMORY_SHARE;
	     bytes *= 2)
		job->window *= 2;
	job->buffer_bytes = bytes;
}

bool
fw_job_reserve(struct fw_job *job, bool is_early)
{
	struct fw_engine *engine = job->engine;
	struct fw_job **next = &engine->by_buffer;
	uint8_t *start = engine->memory;

	if (job->buffers != NULL || job->layout.blocks == 0)
		return true;
	for (; *next != NULL && (size_t)((*next)->buffers - start) < job->buffer_bytes;
	     next = &(*next)->next_by_buffer)
		start = (*next)->buffers + (*next)->buffer_bytes;
	if (engine->running >= engine->limits.groups >> is_early ||
	    (size_t)(start - engine->memory) + job->buffer_bytes > engine->limits.memory >>
		    is_early) {
		engine->counters.busy += !is_early;
		return false;
	}
	job->buffers = start;
	job->next_by_buffer = *next;
	*next = job;
	engine->running++;
	engine->counters.engine_bytes_in_use += place_rings(job, start);
	return true;
}

void
fw_job_unreserve(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;
	struct fw_job **next = &engine->by_buffer;

	if (job->buffers == NULL || job->tasks > 0)
		return;
	while (*next != job)
		next = &(*next)->next_by_buffer;
	*next = job->next_by_buffer;
	engine->running--;
	engine->counters.engine_bytes_in_use -= job->buffer_bytes;
	job->buffers = NULL;
}
