/* SPDX-License-Identifier: Apache-2.0 */
/* Allocates an engine's buffers and its jobs' slots, on the engine's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/job.h"

/* Chunks under way for each tier: enough to fill a 200 Gb/s link, there and back twice. */
#define WINDOW_PER_TIER 256
/* No job takes more than this share of the memory, unless a single slot needs it. */
#define MEMORY_SHARE 4

/* Its messages and answers, beyond the reads and writes that its memory bounds. */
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
	return engine->buffers_in_use >
	       data_buffers(engine->node->config) + spare_buffers(engine->node->config);
}

struct fw_txn *
fw_engine_buffer(struct fw_engine *engine, uint16_t id, uint8_t vc, uint8_t traffic_class)
{
	struct fw_txn *txn = fw_txn_get(&engine->node->pool);

	engine->buffers_in_use++;
	txn->header = (struct fw_txn_header){
		.src = id, .dst = id, .vc = vc, .traffic_class = traffic_class};
	txn->credit.port = FW_NO_PORT;
	memset(txn->auth_tag, 0, sizeof(txn->auth_tag));
	return txn;
}

void
fw_engine_recycle(struct fw_engine *engine, struct fw_txn *txn)
{
	engine->buffers_in_use--;
	fw_txn_put(&engine->node->pool, txn);
}

static int
by_rank(const void *first, const void *second, void *children)
{
	const struct fw_neighbour *all = children;
	const uint16_t a = *(const uint16_t *)first, b = *(const uint16_t *)second;

	return all[a].rank != all[b].rank ? all[a].rank - all[b].rank : a - b;
}

void
fw_job_plan(struct fw_job *job)
{
	const enum fw_dtype dtype = job->params.signature.dtype;
	uint64_t window;

	job->parts = fw_engine_parts(job->params.signature.type, job->ranks);
	job->chunks = (job->params.bytes + FW_CHUNK - 1) / FW_CHUNK * job->parts;
	job->next_chunk = job->chunks_done =
		FW_MIN((uint64_t)job->params.held_chunks * job->parts, job->chunks);
	job->widening = fw_partial_size(dtype, job->params.signature.op) / fw_dtype_size(dtype);
	job->slot_bytes = FW_CHUNK * job->widening;
	for (uint32_t index = 0; index < job->child_count; index++) {
		job->order[index] = index;
		job->children[index].input_at = job->slot_bytes;
		job->slot_bytes += FW_CHUNK * (job->children[index].is_engine ? job->widening : 1);
	}
	qsort_r(job->order, job->child_count, sizeof(*job->order), by_rank, job->children);
	window = FW_MIN(job->engine->limits.memory / MEMORY_SHARE / job->slot_bytes,
			WINDOW_PER_TIER * job->tree_height);
	window = FW_MIN(window, 1 << FW_SLOT_BITS);
	window = FW_MIN(window, FW_MIN(job->chunks, job->params.window));
	job->window = job->params.window = FW_MAX(window, 1);
}

size_t
fw_job_buffer_bytes(const struct fw_job *job)
{
	return (size_t)job->window * job->slot_bytes;
}

bool
fw_job_reserve(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;
	struct fw_job **next = &engine->by_buffer;
	uint8_t *start = engine->memory;

	for (; *next != NULL && (size_t)((*next)->buffers - start) < fw_job_buffer_bytes(job);
	     next = &(*next)->next_by_buffer)
		start = (*next)->buffers + fw_job_buffer_bytes(*next);
	if (engine->running == engine->limits.groups ||
	    (size_t)(start - engine->memory) + fw_job_buffer_bytes(job) > engine->limits.memory) {
		engine->counters.busy++;
		return false;
	}
	job->buffers = start;
	job->next_by_buffer = *next;
	*next = job;
	engine->running++;
	engine->counters.engine_bytes_in_use += fw_job_buffer_bytes(job);
	job->slots = fw_calloc(job->window, sizeof(*job->slots));
	for (uint32_t index = 0; index < job->window; index++)
		job->slots[index].chunk = UINT64_MAX;
	return true;
}

void
fw_job_unreserve(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;
	struct fw_job **next = &engine->by_buffer;

	while (*next != job)
		next = &(*next)->next_by_buffer;
	*next = job->next_by_buffer;
	engine->running--;
	engine->counters.engine_bytes_in_use -= fw_job_buffer_bytes(job);
	free(job->slots);
	job->slots = NULL;
}
