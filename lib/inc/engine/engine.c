/* SPDX-License-Identifier: Apache-2.0 */
/* Takes what arrives to its job, and acts on timers and on links, on the engine's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/messages.h"

/* `jobs` and `by_handle`. */
#define TABLE_BYTES (sizeof(struct fw_job *) * 2 * FW_MOST_JOBS)

bool
fw_engine_claims(const struct fw_pod *pod, enum fw_node_kind far,
		 const struct fw_txn_header *header)
{
	if (far == FW_NODE_EXTERNAL)
		return false;
	/* What an accelerator sends itself crosses no trunk, and in a secure vpod no link. */
	if (far == FW_NODE_SWITCH || fw_pod_secure_vpod(pod, header->src) != NULL)
		return true;
	return header->kind == FW_RESPONSE
		       ? header->tag >= FW_FIRST_ENGINE_TAG
		       : header->command == FW_INC_MESSAGE && header->address == FW_WINDOW_SPACE;
}

static void
take_data(struct fw_job *job, struct fw_pending pending, const struct fw_txn *response)
{
	const enum fw_outcome outcome = fw_job_take_response(job, pending, response);

	if (outcome == FW_DONE)
		fw_job_end(job, FW_DONE, 0, false);
	else if (outcome == FW_REFUSED)
		fw_job_end(job, FW_REFUSED, job->children[pending.child].id, true);
	else if (outcome == FW_LOST)
		fw_job_lose(job, NULL);
}

static void
take_response(struct fw_engine *engine, const struct fw_txn *response)
{
	const struct fw_pending pending = fw_engine_settle(engine, response);
	struct fw_job *job =
		pending.kind == FW_PENDING_FREE ? NULL : fw_engine_job(engine, pending.job);

	if (job == NULL)
		engine->counters.engine_stray_responses += pending.kind < FW_PENDING_MESSAGE;
	else if (pending.kind < FW_PENDING_MESSAGE)
		take_data(job, pending, response);
	else if (pending.kind == FW_PENDING_INVITATION)
		fw_job_take_target(job, &job->children[pending.child],
				   response->header.status == FW_STATUS_OK);
	else if (pending.kind == FW_PENDING_JOIN_REQUEST &&
		 response->header.status == FW_STATUS_BUSY && job->state == FW_JOB_GATHERING)
		fw_job_lose(job, NULL);
	else if (pending.kind == FW_PENDING_MESSAGE && response->header.status != FW_STATUS_OK)
		fw_job_end(job, response->header.status == FW_STATUS_BUSY ? FW_BUSY : FW_NO_SWITCH,
			   job->children[0].id, response->credit.port != job->parent.port);
}

void
fw_engine_take(struct fw_engine *engine, struct fw_txn *txn)
{
	enum fw_status status = FW_STATUS_TARGET_ABORT;

	/* Its link has started anew while it waited for this core, so its tag means nothing now. */
	if (txn->own_tag != fw_port_session(fw_engine_port_state(engine, txn->credit.port))) {
		engine->counters.engine_stale_messages++;
		engine->host->release(engine->host, txn);
		return;
	}
	if (fw_pod_secure_vpod(engine->node->pod, txn->header.src) != NULL &&
	    !fw_engine_open(engine, txn))
		return;
	if (txn->header.kind == FW_RESPONSE) {
		take_response(engine, txn);
		engine->host->release(engine->host, txn);
		return;
	}
	if (fw_is_window_access(&txn->header)) {
		struct fw_job *job =
			fw_engine_job(engine, fw_get_bits(txn->header.address, FW_WINDOW_HANDLE));

		if (job != NULL && job->parent.port == txn->credit.port &&
		    job->trunk_id == txn->header.src && !fw_engine_is_congested(engine))
			status = fw_job_take_request(job, txn);
		if (status == FW_STATUS_OK) {
			engine->host->release(engine->host, txn);
			return;
		}
		if (status == FW_STATUS_BUSY)
			fw_job_end(job, FW_BUSY, job->children[0].id, true);
		status = FW_STATUS_TARGET_ABORT;
		engine->counters.engine_refused_accesses++;
	} else {
		status = fw_engine_take_message(engine, txn);
		engine->counters.engine_bad_messages += status == FW_STATUS_TARGET_ABORT;
	}
	fw_txn_answer(txn, status);
	fw_engine_send(engine, txn, txn->credit.port);
}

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
		.child_at_port = fw_calloc(port_count, sizeof(*engine->child_at_port)),
		.id_at_port = fw_calloc(port_count, sizeof(*engine->id_at_port)),
		.ports = fw_calloc(port_count, sizeof(*engine->ports)),
		.jobs = (struct fw_job **)memory,
		.by_handle = (struct fw_job **)memory + FW_MOST_JOBS,
		.check_at = FW_NEVER,
		.abandon = fw_engine_drop_requests,
		.memory = memory + TABLE_BYTES,
		.operands = fw_calloc(port_count, sizeof(*engine->operands)),
	};
	memset(engine->child_at_port, 0xff, port_count * sizeof(*engine->child_at_port));
	for (uint32_t port = 0; port < port_count; port++) {
		const struct fw_pod_node *far =
			&node->pod->nodes[fw_pod_neighbour(node->pod, node->index, port)];

		engine->id_at_port[port] = far->kind == FW_NODE_SWITCH ? FW_TRUNK : far->id;
	}
	fw_tree_init(&engine->tree, node->pod);
	fw_engine_init_keys(engine);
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
	fw_engine_free_keys(engine);
	fw_engine_free_ports(engine);
	fw_tree_free(&engine->tree);
	fw_unreserve(engine->jobs, engine->limits.memory + TABLE_BYTES);
	free(engine->child_at_port);
	free(engine->id_at_port);
	free(engine->ports);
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
