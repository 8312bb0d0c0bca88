/* SPDX-License-Identifier: Apache-2.0 */
/* Creates an engine, lists its jobs, and acts on timers and on links, on the engine's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/job.h"

/* Every member below has all of its result. */
static void
note_delivered(struct fw_job *job)
{
	if (fw_job_is_top(job))
		fw_job_end(job, FW_DONE, 0, false);
	else
		fw_job_post(&job->parent,
			    (struct fw_message){FW_MESSAGE_GRANT, .flags = FW_FLAG_DELIVERED,
						.key = job->params.key},
			    FW_PENDING_NOTHING);
}

/* Jobs that have had some of a circuit's room go last, or one could wait for its whole timeout. */
void
fw_engine_work(struct fw_engine *engine)
{
	struct fw_jobs served = TAILQ_HEAD_INITIALIZER(served);
	struct fw_job *job;

	while (engine->has_new_room && (job = TAILQ_FIRST(&engine->stalled)) != NULL)
		fw_job_queue(job, &engine->ready);
	engine->has_new_room = false;
	while ((job = TAILQ_FIRST(&engine->ready)) != NULL) {
		const uint32_t before = job->up.position + job->down.position;

		if (fw_job_advance(job))
			note_delivered(job);
		else if (job->queue != NULL && job->up.position + job->down.position != before)
			fw_job_queue(job, &served);
	}
	while ((job = TAILQ_FIRST(&served)) != NULL)
		fw_job_queue(job, &engine->stalled);
}

fw_time
fw_engine_poll(struct fw_engine *engine, bool links_changed)
{
	fw_engine_work(engine);
	if (links_changed) {
		FW_CIRCUIT_FOREACH(circuit, &engine->owner)
			fw_engine_follow(engine, circuit);
		FW_JOB_FOREACH(job, engine) {
			if (fw_job_check_links(job))
				fw_job_gather(job);
		}
		fw_engine_work(engine);
	}
	while (engine->check_at <= engine->node->now) {
		engine->check_at = FW_NEVER;
		FW_JOB_FOREACH(job, engine)
			fw_job_check_time(job);
		fw_engine_work(engine);
	}
	return engine->check_at;
}

/* Its tables, its ports and its buffers. */
static size_t
reserved_bytes(const struct fw_pod_node *config, const struct fw_engine_limits *limits)
{
	return sizeof(struct fw_engine_tables) +
	       config->links.count * sizeof(struct fw_engine_port) + limits->memory;
}

struct fw_engine *
fw_engine_create(struct fw_node *node, fw_port_state *ports, const struct fw_engine_host *host,
		 struct fw_error *error)
{
	const struct fw_engine_limits *limits = &node->config->pipeline->engine;
	struct fw_engine_tables *tables = fw_reserve(reserved_bytes(node->config, limits), error);
	struct fw_engine *engine;

	if (tables == NULL)
		return NULL;
	engine = fw_calloc(1, sizeof(*engine));
	*engine = (struct fw_engine){
		.owner = {&engine->circuit_ops, .node = node},
		.node = node,
		.host = host,
		.circuit_ops = fw_engine_circuit_ops(host),
		.port_states = ports,
		.limits = *limits,
		.ports = (struct fw_engine_port *)(tables + 1),
		.tables = tables,
		.check_at = FW_NEVER,
	};
	engine->memory = (uint8_t *)(engine->ports + node->config->links.count);
	TAILQ_INIT(&engine->jobs);
	TAILQ_INIT(&engine->ready);
	TAILQ_INIT(&engine->stalled);
	fw_tree_init(&engine->tree, node->pod);
	engine->child_of_vertex =
		fw_calloc(engine->tree.capacity, sizeof(*engine->child_of_vertex));
	return engine;
}

void
fw_engine_destroy(struct fw_engine *engine)
{
	if (engine == NULL)
		return;
	FW_JOB_FOREACH(job, engine)
		fw_job_free(job);
	FW_CIRCUIT_FOREACH(circuit, &engine->owner) {
		fw_circuit_free(circuit);
		free(circuit);
	}
	free(engine->child_of_vertex);
	fw_tree_free(&engine->tree);
	fw_unreserve(engine->tables, reserved_bytes(engine->node->config, &engine->limits));
	free(engine);
}

bool
fw_engine_list(const struct fw_engine *engine, struct fw_engine_entry *entry)
{
	static const char *const states[] = {"gathering", "joined", "running", "leaving", "failed"};
	const struct fw_job *job =
		entry->job == NULL ? TAILQ_FIRST(&engine->jobs) : TAILQ_NEXT(entry->job, by_age);

	if (job == NULL)
		return false;
	*entry = (struct fw_engine_entry){
		.job = job,
		.members = &job->params.members,
		.type = job->params.signature.type,
		.state = states[job->state],
		.children = job->child_count,
		.joined = job->joined_count,
		.bytes = job->layout.bytes,
		.buffer_bytes = job->buffers == NULL ? 0 : job->buffer_bytes,
		.idle_for = engine->node->now - job->active_at,
	};
	return true;
}

struct fw_engine_counters
fw_engine_counters(const struct fw_engine *engine)
{
	struct fw_engine_counters counters = engine->counters;

	counters.engine_stray_responses = engine->owner.stray_responses;
	counters.engine_unsent = engine->owner.unsent;
	return counters;
}
