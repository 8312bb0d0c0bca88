/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Creates a job at its place in the tree, sends its messages and ends it, on the engine's worker.
 */
#include "inc/engine/job.h"

#include <stdlib.h>

#include "base/alloc.h"

/* Walks up from a member. If the way passes this engine, the node before it is a child. */
static void
place_member(struct fw_job *job, uint32_t position, uint16_t id)
{
	struct fw_engine *engine = job->engine;
	const struct fw_tree *tree = &engine->tree;
	const uint32_t own = engine->node->index, member = tree->pod->node_of_id[id];
	uint32_t node = member;
	uint16_t *child;

	job->tree_height = FW_MAX(job->tree_height, tree->depth[member] - 1);
	job->child_of_position[position] = FW_NO_CHILD;
	while (tree->depth[node] > tree->depth[own] + 1)
		node = fw_tree_parent(tree, node);
	if (tree->depth[node] <= tree->depth[own] || fw_tree_parent(tree, node) != own)
		return;
	job->height = FW_MAX(job->height, tree->depth[member] - tree->depth[own]);
	child = &engine->ports[fw_tree_port(tree, node, own)].child;
	if (*child == FW_NO_CHILD) {
		*child = job->child_count++;
		job->children[*child] = (struct fw_neighbour){
			.node = node,
			.port = fw_tree_port(tree, node, own),
			.id = id,
			.rank = id,
			.is_engine = node != member,
		};
	}
	job->child_of_position[position] = *child;
}

static void
take_handle(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;

	while (engine->jobs[job->place] != NULL)
		job->place++;
	engine->job_limit = FW_MAX(engine->job_limit, job->place + 1);
	do
		engine->last_handle = (engine->last_handle + 1) % FW_HANDLES;
	while (engine->by_handle[engine->last_handle % FW_MOST_JOBS] != NULL);
	job->handle = engine->last_handle;
	engine->jobs[job->place] = engine->by_handle[job->handle % FW_MOST_JOBS] = job;
}

struct fw_job *
fw_job_create(struct fw_engine *engine, const struct fw_message *params,
	      const struct fw_txn_header *header)
{
	const uint32_t own = engine->node->index;
	struct fw_tree *tree = &engine->tree;
	struct fw_job *job;
	uint32_t position = 0;

	if (!fw_tree_grow(tree, &params->members, params->top, params->salt, params->tree_seq) ||
	    tree->depth[own] == 0)
		return NULL;
	job = fw_calloc(1, sizeof(*job));
	job->engine = engine;
	job->params = *params;
	job->params.outcome = FW_DONE;
	job->params.flags &= FW_FLAG_SOLICIT | FW_FLAG_LAST_RESORT | FW_FLAG_MOVABLE;
	job->params.rank = UINT16_MAX;
	job->params.held_chunks = UINT32_MAX;
	job->link_wait_until = job->gather_until = FW_NEVER;
	job->trunk_id = fw_engine_trunk_id(tree->pod, fw_id_set_next(&params->members, 0));
	job->is_secure = fw_pod_secure_vpod(tree->pod, job->trunk_id) != NULL;
	job->vc = header->vc;
	job->traffic_class = header->traffic_class;
	job->ranks = fw_id_set_count(&params->members);
	job->parent = (struct fw_neighbour){.node = FW_NONE, .port = FW_NO_PORT, .is_engine = true};
	if (tree->depth[own] > 1) {
		job->parent.node = fw_tree_parent(tree, own);
		job->parent.port = fw_tree_port(tree, own, own);
	}
	job->children = fw_calloc(FW_MIN(job->ranks, engine->node->config->links.count),
				  sizeof(*job->children));
	job->order = fw_calloc(job->ranks, sizeof(*job->order));
	job->child_of_position = fw_calloc(job->ranks, sizeof(*job->child_of_position));
	for (uint32_t id = 0; (id = fw_id_set_next(&params->members, id)) != FW_NONE; id++) {
		if (id == params->signature.root)
			job->root_position = position;
		place_member(job, position++, id);
	}
	for (uint32_t index = 0; index < job->child_count; index++)
		engine->ports[job->children[index].port].child = FW_NO_CHILD;
	take_handle(job);
	fw_job_set_state(job, FW_JOB_GATHERING);
	if (job->child_count > 0)
		return job;
	fw_job_free(job);
	return NULL;
}

void
fw_job_bind(const struct fw_job *job, struct fw_neighbour *neighbour, uint16_t port)
{
	neighbour->port = port;
	neighbour->port_state = fw_engine_port_state(job->engine, port);
	if (job->is_secure)
		neighbour->tunnel_resets = fw_job_tunnel(job, neighbour)->resets;
}

bool
fw_job_port_holds(const struct fw_job *job, const struct fw_neighbour *neighbour)
{
	const uint32_t state = fw_engine_port_state(job->engine, neighbour->port);

	return fw_port_session(state) == fw_port_session(neighbour->port_state) &&
	       fw_get_bits(state & neighbour->port_state, FW_PORT_UP);
}

bool
fw_job_link_holds(const struct fw_job *job, const struct fw_neighbour *neighbour)
{
	return fw_job_port_holds(job, neighbour) &&
	       (!job->is_secure ||
		fw_job_tunnel(job, neighbour)->resets == neighbour->tunnel_resets);
}

void
fw_job_stop(struct fw_job *job)
{
	if (job->slots == NULL)
		return;
	for (uint32_t index = 0; index < job->child_count; index++) {
		if (job->children[index].unanswered > 0)
			fw_engine_withdraw(job->engine, job->children[index].port, job->handle);
		job->children[index].unanswered = 0;
	}
	/* The parent's tags come free only by an answer, and mean nothing in a new session. */
	if (job->parent.port != FW_NO_PORT && fw_job_link_holds(job, &job->parent))
		fw_job_refuse_parent(job);
	fw_job_unreserve(job);
}

void
fw_job_free(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;

	fw_job_stop(job);
	engine->jobs[job->place] = engine->by_handle[job->handle % FW_MOST_JOBS] = NULL;
	while (engine->job_limit > 0 && engine->jobs[engine->job_limit - 1] == NULL)
		engine->job_limit--;
	free(job->children);
	free(job->order);
	free(job->child_of_position);
	free(job);
}

void
fw_job_send(struct fw_job *job, const struct fw_neighbour *to, enum fw_message_kind kind)
{
	struct fw_txn *request = fw_engine_begin(job, to->port);
	struct fw_pending pending = {.job = job->handle, .kind = FW_PENDING_MESSAGE};

	if (job->params.outcome != FW_DONE || kind == FW_MESSAGE_END)
		pending.job = FW_NONE;
	if (kind == FW_MESSAGE_JOIN_REQUEST) {
		pending.kind = FW_PENDING_JOIN_REQUEST;
	} else if (kind == FW_MESSAGE_INVITE && !to->is_engine) {
		pending.kind = FW_PENDING_INVITATION;
		pending.child = to - job->children;
	}
	job->params.kind = kind;
	job->params.handle = kind == FW_MESSAGE_END ? to->handle : job->handle;
	job->params.waited =
		fw_waited(job->gather_until, job->params.timeout, job->engine->node->now);
	fw_request_message(request, &job->params);
	fw_engine_submit(job->engine, to->port, request, pending);
}

void
fw_job_end(struct fw_job *job, enum fw_outcome outcome, uint16_t failed_id, bool tell_parent)
{
	if (job->state != FW_JOB_FAILED) {
		job->params.outcome = outcome;
		job->params.failed_id = failed_id;
		job->engine->counters.collectives += outcome == FW_DONE;
		job->engine->counters.collectives_failed +=
			outcome != FW_DONE && outcome != FW_BUSY;
		if (tell_parent && job->parent.port != FW_NO_PORT)
			fw_job_send(job, &job->parent,
				    job->state == FW_JOB_GATHERING ? FW_MESSAGE_JOIN
								   : FW_MESSAGE_LEAVE);
		fw_job_stop(job);
		fw_job_set_state(job, FW_JOB_FAILED);
	}
	for (uint32_t index = 0; index < job->child_count; index++) {
		if (job->children[index].awaits_end)
			fw_job_send(job, &job->children[index], FW_MESSAGE_END);
		job->children[index].awaits_end = false;
	}
	if (job->joined_count == job->child_count)
		fw_job_free(job);
}

void
fw_job_end_by_message(struct fw_job *job, const struct fw_message *message, bool tell_parent)
{
	if (job->state != FW_JOB_FAILED)
		job->params.mismatch = message->mismatch;
	fw_job_end(job, message->outcome, message->failed_id, tell_parent);
}
