/* SPDX-License-Identifier: Apache-2.0 */
/* Creates an engine, lists its jobs, and acts on timers and on links, on the engine's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/job.h"

static void
check_links(struct fw_engine *engine)
{
	FW_CIRCUIT_FOREACH(circuit, &engine->owner)
		fw_engine_follow(engine, circuit);
	for (uint32_t index = 0; index < engine->job_limit; index++) {
		if (engine->tables->jobs[index] != NULL &&
		    fw_job_check_links(engine->tables->jobs[index]))
			fw_job_gather(engine->tables->jobs[index]);
	}
}

static void
check_times(struct fw_engine *engine)
{
	engine->check_at = FW_NEVER;
	for (uint32_t index = 0; index < engine->job_limit; index++) {
		if (engine->tables->jobs[index] != NULL)
			fw_job_check_time(engine->tables->jobs[index]);
	}
}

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
		check_links(engine);
		fw_engine_work(engine);
	}
	while (engine->check_at <= engine->node->now) {
		check_times(engine);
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
fw_engine_create(struct fw_node *node, fw_port_state *ports, struct fw_engine_host *host,
		 struct fw_error *error)
{
	const struct fw_engine_limits *limits = &node->config->pipeline->engine;
	struct fw_engine_tables *tables = fw_reserve(reserved_bytes(node->config, limits), error);
	struct fw_engine *engine;

	if (tables == NULL)
		return NULL;
	engine = fw_calloc(1, sizeof(*engine));
	*engine = (struct fw_engine){
		.owner = {&fw_engine_circuit_ops, .node = node},
		.node = node,
		.host = host,
		.port_states = ports,
		.limits = *limits,
		.ports = (struct fw_engine_port *)(tables + 1),
		.tables = tables,
		.check_at = FW_NEVER,
	};
	engine->memory = (uint8_t *)(engine->ports + node->config->links.count);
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
	while (engine->job_limit > 0)
		fw_job_free(engine->tables->jobs[engine->job_limit - 1]);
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
fw_engine_list(const struct fw_engine *engine, uint32_t *cursor, struct fw_engine_entry *entry)
{
	static const char *const states[] = {"gathering", "joined", "running", "leaving", "failed"};
	const struct fw_job *job = NULL;

	while (job == NULL && *cursor < engine->job_limit)
		job = engine->tables->jobs[(*cursor)++];
	if (job == NULL)
		return false;
	*entry = (struct fw_engine_entry){
		.group = fw_job_is_primitive(job) ? 0 : job->params.group,
		.number = fw_job_is_primitive(job) ? 0 : job->params.number % FW_CALL_SERIES,
		.members = &job->params.members,
		.type = job->params.signature.type,
		.dtype = job->params.signature.dtype,
		.state = states[job->state],
		.top = engine->node->pod->accelerator_count +
		       job->params.tree.top % FW_TREE_DETOURS,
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
