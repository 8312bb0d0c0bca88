/* SPDX-License-Identifier: Apache-2.0 */
/* Creates an engine, lists its jobs, and acts on timers and on links, on the engine's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/job.h"

/* `jobs` and `by_handle`. */
#define TABLE_BYTES (sizeof(struct fw_job *) * 2 * FW_MOST_JOBS)

static void
check_links(struct fw_engine *engine)
{
	fw_engine_follow_sessions(engine);
	for (uint32_t index = 0; index < engine->job_limit; index++) {
		if (engine->jobs[index] != NULL && fw_job_check_links(engine->jobs[index]))
			fw_job_gather(engine->jobs[index]);
	}
}

static void
check_times(struct fw_engine *engine)
{
	engine->check_at = FW_NEVER;
	for (uint32_t index = 0; index < engine->job_limit; index++) {
		if (engine->jobs[index] != NULL)
			fw_job_check_time(engine->jobs[index]);
	}
}

fw_time
fw_engine_poll(struct fw_engine *engine, bool links_changed)
{
	const fw_time now = engine->node->now;

	engine->links_changed |= links_changed;
	for (;;) {
		if (engine->links_changed) {
			engine->links_changed = false;
			engine->tunnels_due = 0;
			check_links(engine);
		} else if (engine->tunnels_due <= now) {
			fw_engine_poll_tunnels(engine);
		} else if (engine->check_at <= now) {
			check_times(engine);
		} else {
			return FW_MIN(engine->check_at, engine->tunnels_due);
		}
	}
}

struct fw_engine *
fw_engine_create(struct fw_node *node, fw_port_state *ports, struct fw_engine_host *host,
		 struct fw_error *error)
{
	const struct fw_engine_limits *limits = &node->config->pipeline->engine;
	const uint32_t port_count = node->config->links.count;
	uint8_t *memory = fw_reserve(limits->memory + TABLE_BYTES, error);
	struct fw_engine *engine;

	if (memory == NULL)
		return NULL;
	engine = fw_calloc(1, sizeof(*engine));
	*engine = (struct fw_engine){
		.node = node,
		.host = host,
		.port_states = ports,
		.limits = *limits,
		.ports = fw_calloc(port_count, sizeof(*engine->ports)),
		.jobs = (struct fw_job **)memory,
		.by_handle = (struct fw_job **)memory + FW_MOST_JOBS,
		.check_at = FW_NEVER,
		.tunnels_due = FW_NEVER,
		.memory = memory + TABLE_BYTES,
		.operands = fw_calloc(port_count, sizeof(*engine->operands)),
	};
	for (uint32_t port = 0; port < port_count; port++) {
		const struct fw_pod_node *far =
			&node->pod->nodes[fw_pod_neighbour(node->pod, node->index, port)];

		engine->ports[port].id = far->kind == FW_NODE_SWITCH ? FW_TRUNK : far->id;
		engine->ports[port].child = FW_NO_CHILD;
	}
	fw_tree_init(&engine->tree, node->pod);
	fw_engine_rekey(engine, node->keys, FW_NONE);
	return engine;
}

void
fw_engine_destroy(struct fw_engine *engine)
{
	if (engine == NULL)
		return;
	while (engine->job_limit > 0) {
		/* Its links may be gone, so nobody is answered. */
		engine->jobs[engine->job_limit - 1]->parent.port = FW_NO_PORT;
		fw_job_free(engine->jobs[engine->job_limit - 1]);
	}
	fw_engine_free_ports(engine);
	fw_tree_free(&engine->tree);
	fw_unreserve(engine->jobs, engine->limits.memory + TABLE_BYTES);
	free(engine->operands);
	free(engine);
}

bool
fw_engine_list(const struct fw_engine *engine, uint32_t *cursor, struct fw_engine_entry *entry)
{
	static const char *const states[] = {"gathering", "joined", "running", "leaving", "failed"};
	const struct fw_job *job = NULL;

	while (job == NULL && *cursor < engine->job_limit)
		job = engine->jobs[(*cursor)++];
	if (job == NULL)
		return false;
	*entry = (struct fw_engine_entry){
		.group = fw_job_is_primitive(job) ? 0 : job->params.group,
		.number = fw_job_is_primitive(job) ? 0 : job->params.number % FW_CALL_SERIES,
		.members = &job->params.members,
		.type = job->params.signature.type,
		.dtype = job->params.signature.dtype,
		.state = states[job->state],
		.top = engine->node->pod->accelerator_count + job->params.top,
		.children = job->child_count,
		.joined = job->joined_count,
		.bytes = job->params.bytes,
		.buffer_bytes = job->slots == NULL ? 0 : fw_job_buffer_bytes(job),
		.idle_for = engine->node->now - job->active_at,
	};
	return true;
}

const struct fw_engine_counters *
fw_engine_counters(const struct fw_engine *engine)
{
	return &engine->counters;
}
