/* SPDX-License-Identifier: Apache-2.0 */
/* Creates an engine, lists its jobs, and acts on timers and on links, on the engine's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/job.h"

static void
check_links(struct fw_engine *engine)
{
	fw_engine_poll_circuits(engine);
	engine->links_changed = false;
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
	const fw_time now = engine->node->now;

	engine->links_changed |= links_changed;
	for (;;) {
		fw_engine_work(engine);
		if (engine->links_changed)
			check_links(engine);
		else if (engine->circuits_due <= now)
			fw_engine_poll_circuits(engine);
		else if (engine->check_at <= now)
			check_times(engine);
		else
			return FW_MIN(engine->check_at, engine->circuits_due);
	}
}

struct fw_engine *
fw_engine_create(struct fw_node *node, fw_port_state *ports, struct fw_engine_host *host,
		 struct fw_error *error)
{
	const struct fw_engine_limits *limits = &node->config->pipeline->engine;
	const uint32_t port_count = node->config->links.count;
	uint8_t *memory = fw_reserve(limits->memory + sizeof(struct fw_engine_tables), error);
	struct fw_engine *engine;

	if (memory == NULL)
		return NULL;
	engine = fw_calloc(1, sizeof(*engine));
	*engine = (struct fw_engine){
		.owner = {&fw_engine_circuit_ops, .node = node},
		.node = node,
		.host = host,
		.port_states = ports,
		.limits = *limits,
		.ports = fw_calloc(port_count, sizeof(*engine->ports)),
		.tables = (struct fw_engine_tables *)memory,
		.check_at = FW_NEVER,
		.circuits_due = FW_NEVER,
		.memory = memory + sizeof(struct fw_engine_tables),
		.operands = fw_calloc(port_count + FW_AVOIDED_EDGES, sizeof(*engine->operands)),
	};
	for (uint32_t port = 0; port < port_count; port++) {
		const struct fw_pod_node *far =
			&node->pod->nodes[fw_pod_neighbour(node->pod, node->index, port)];

		engine->ports[port].id = far->kind == FW_NODE_SWITCH ? FW_TRUNK : far->id;
	}
	TAILQ_INIT(&engine->ready);
	TAILQ_INIT(&engine->stalled);
	fw_tree_init(&engine->tree, node->pod);
	engine->child_of_vertex =
		fw_calloc(engine->tree.capacity, sizeof(*engine->child_of_vertex));
	fw_engine_rekey(engine, node->keys, FW_NONE);
	return engine;
}

void
fw_engine_destroy(struct fw_engine *engine)
{
	if (engine == NULL)
		return;
	while (engine->job_limit > 0)
		fw_job_free(engine->tables->jobs[engine->job_limit - 1]);
	fw_engine_free_circuits(engine);
	free(engine->child_of_vertex);
	fw_tree_free(&engine->tree);
	fw_unreserve(engine->tables, engine->limits.memory + sizeof(struct fw_engine_tables));
	free(engine->operands);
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

const struct fw_engine_counters *
fw_engine_counters(struct fw_engine *engine)
{
	engine->counters.engine_keyless = engine->owner.keyless;
	engine->counters.engine_integrity_failures = engine->owner.forged;
	engine->counters.engine_refused_hellos = engine->owner.refused_hellos;
	engine->counters.engine_stray_responses = engine->owner.stray_responses;
	engine->counters.engine_unsent = engine->owner.unsent;
	return &engine->counters;
}
