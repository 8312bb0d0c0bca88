/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Creates a job at its place in the tree, sends its messages and ends it, on the engine's worker.
 */
#include "inc/engine/job.h"

#include <stdlib.h>

#include "base/alloc.h"

/* This engine's vertex at the edge by which a message has come, or FW_NONE. */
static uint32_t
find_own_vertex(const struct fw_engine *engine, uint32_t sender, uint8_t detour)
{
	const struct fw_tree *tree = &engine->tree;
	const uint32_t own = engine->node->index;

	for (uint32_t index = 1; index < tree->count; index++) {
		const struct fw_vertex *vertex = &tree->vertices[index];
		const uint32_t above = tree->vertices[vertex->parent].node;

		if (vertex->members == 0 || vertex->detour != detour)
			continue;
		if (vertex->node == own && above == sender)
			return index;
		if (vertex->node == sender && above == own)
			return vertex->parent;
	}
	return FW_NONE;
}

/* The node at the far end of the edge above a vertex. */
static struct fw_neighbour
neighbour_by(struct fw_job *job, const struct fw_vertex *vertex)
{
	const struct fw_node *node = job->engine->node;
	const struct fw_pod_link *link = &node->pod->links[vertex->link];
	const unsigned int side = fw_link_side(link, node->index);

	return (struct fw_neighbour){
		job, link->nodes[!side], link->ports[side], .detour = vertex->detour,
		.is_engine = link->nodes[!side] >= node->pod->accelerator_count};
}

/* Walks up from a member. If the way passes this engine's vertex, the one before it is a child. */
static void
place_member(struct fw_job *job, uint32_t own, uint32_t position, uint16_t id)
{
	const struct fw_tree *tree = &job->engine->tree;
	uint32_t height = 0;

	job->child_of_position[position] = FW_NO_CHILD;
	for (uint32_t index = tree->vertex_of[tree->pod->node_of_id[id]]; index != 0;
	     index = tree->vertices[index].parent) {
		uint16_t *child = &job->engine->child_of_vertex[index];

		height++;
		job->tree_height = FW_MAX(job->tree_height, height);
		if (tree->vertices[index].parent != own)
			continue;
		job->height = FW_MAX(job->height, height);
		if (*child == FW_NO_CHILD) {
			*child = job->child_count++;
			job->children[*child] = neighbour_by(job, &tree->vertices[index]);
			job->children[*child].id = job->children[*child].rank = id;
		}
		job->child_of_position[position] = *child;
	}
}

static void
enter_tables(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;
	struct fw_engine_tables *tables = engine->tables;

	TAILQ_INSERT_TAIL(&engine->jobs, job, by_age);
	engine->job_count++;
	do
		job->serial = ++engine->last_serial;
	while (tables->by_handle[job->serial % FW_MOST_JOBS] != NULL);
	tables->by_handle[job->serial % FW_MOST_JOBS] = job;
	LIST_INSERT_HEAD(&tables->by_key[job->params.key % FW_MOST_JOBS], job, by_key);
}

/* A job and its arrays are one allocation, since a small call should cost little. */
static struct fw_job *
allocate(uint32_t ranks, uint32_t most_children)
{
	struct fw_job *job = fw_calloc(1, sizeof(*job) + most_children * sizeof(*job->children) +
						  2 * ranks * sizeof(*job->order));

	job->ranks = ranks;
	job->children = (struct fw_neighbour *)(job + 1);
	job->order = (uint16_t *)(job->children + most_children);
	job->child_of_position = job->order + ranks;
	return job;
}

struct fw_job *
fw_job_create(struct fw_engine *engine, const struct fw_message *params,
	      const struct fw_txn_header *header, uint32_t sender)
{
	struct fw_tree *tree = &engine->tree;
	const uint32_t own = fw_tree_grow(tree, &params->members, &params->tree)
				     ? find_own_vertex(engine, sender, params->detour)
				     : FW_NONE;
	struct fw_job *job;
	uint32_t position = 0;

	if (own == FW_NONE)
		return NULL;
	job = allocate(tree->vertices->members,
		       FW_MIN(tree->vertices[own].members,
			      engine->node->config->links.count + FW_AVOIDED_EDGES));
	job->engine = engine;
	job->params = *params;
	job->params.outcome = FW_DONE;
	job->params.flags &= FW_FLAG_SOLICIT | FW_FLAG_UNSETTLED;
	job->params.rank = UINT16_MAX;
	job->params.held = UINT32_MAX;
	job->params.finished = 0;
	job->link_wait_until = job->gather_until = FW_NEVER;
	job->trunk_id = fw_engine_trunk_id(tree->pod, fw_id_set_next(&params->members, 0));
	job->vc = header->vc;
	job->traffic_class = header->traffic_class;
	job->parent = own == 0 ? (struct fw_neighbour){job, FW_NONE, .port = FW_NO_PORT}
			       : neighbour_by(job, &tree->vertices[own]);
	memset(engine->child_of_vertex, 0xff, tree->count * sizeof(*engine->child_of_vertex));
	for (uint32_t id = 0; (id = fw_id_set_next(&params->members, id)) != FW_NONE; id++) {
		if (id == params->signature.root)
			job->root_position = position;
		place_member(job, own, position++, id);
	}
	fw_job_plan(job);
	enter_tables(job);
	fw_job_set_state(job, FW_JOB_GATHERING);
	return job;
}

/* Gives up the blocks that are under way, and their buffers. */
static void
stop(struct fw_job *job)
{
	fw_job_queue(job, NULL);
	fw_job_unreserve(job);
}

void
fw_job_free(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;

	stop(job);
	FW_CHILD_FOREACH(child, job) {
		if (child->by_window.le_prev != NULL)
			LIST_REMOVE(child, by_window);
	}
	LIST_REMOVE(job, by_key);
	engine->tables->by_handle[job->serial % FW_MOST_JOBS] = NULL;
	TAILQ_REMOVE(&engine->jobs, job, by_age);
	engine->job_count--;
	job->state = FW_JOB_GONE;
	if (job->tasks == 0)
		free(job);
}

void
fw_job_send(struct fw_job *job, struct fw_neighbour *to, enum fw_message_kind kind)
{
	enum fw_pending_kind pending = FW_PENDING_MESSAGE;

	if (job->params.outcome != FW_DONE || kind == FW_MESSAGE_END)
		pending = FW_PENDING_NOTHING;
	else if (kind == FW_MESSAGE_JOIN_REQUEST)
		pending = FW_PENDING_JOIN_REQUEST;
	else if (kind == FW_MESSAGE_INVITE && !to->is_engine)
		pending = FW_PENDING_INVITATION;
	job->params.kind = kind;
	job->params.waited =
		fw_waited(job->gather_until, job->params.timeout, job->engine->node->now);
	fw_job_post(to, job->params, pending);
}

void
fw_job_tear_down(struct fw_job *job, const struct fw_message *result, bool from_parent)
{
	/* One that does not name this job may have crossed its JOIN or its join request, for which
	 * the parent has then made a new job. */
	const bool parent_knows = from_parent && result->handle == job->serial % FW_HANDLES;

	if (!parent_knows && job->parent.circuit != NULL && fw_job_link_holds(&job->parent)) {
		fw_job_post(&job->parent, *result, FW_PENDING_NOTHING);
		/* The top may have finished already, and all must learn the same of it. */
		if (!from_parent && job->parent.joined &&
		    !fw_engine_port_is_suspect(job->engine, job->parent.port)) {
			stop(job);
			fw_job_set_state(job, FW_JOB_LEAVING);
			return;
		}
	}
	FW_CHILD_FOREACH(child, job) {
		if ((child->awaits_end || (child->solicited && child->is_engine)) &&
		    fw_job_link_holds(child))
			fw_job_post(child, *result, FW_PENDING_NOTHING);
	}
	job->engine->counters.collectives_moved++;
	fw_job_free(job);
}

void
fw_job_end(struct fw_job *job, enum fw_outcome outcome, uint16_t failed_id, bool tell_parent)
{
	/* It has succeeded at its root, so the others are to fetch the data from there. */
	if ((job->params.flags & FW_FLAG_HAS_ENDED) && job->state != FW_JOB_FAILED && tell_parent &&
	    outcome != FW_MISMATCH) {
		job->parent.joined = false;
		fw_job_tear_down(job,
				 &(struct fw_message){
					 FW_MESSAGE_RESULT, FW_DONE, job->params.signature.root,
					 .key = job->params.key, .signature = job->params.signature,
					 .tree = job->params.tree},
				 false);
		return;
	}
	if (job->state != FW_JOB_FAILED) {
		job->params.outcome = outcome;
		job->params.failed_id = failed_id;
		job->engine->counters.collectives += outcome == FW_DONE;
		job->engine->counters.collectives_failed +=
			outcome != FW_DONE && outcome != FW_BUSY;
		if (tell_parent && !fw_job_is_top(job))
			fw_job_send(job, &job->parent,
				    job->state == FW_JOB_GATHERING ? FW_MESSAGE_JOIN
								   : FW_MESSAGE_LEAVE);
		stop(job);
		fw_job_set_state(job, FW_JOB_FAILED);
	}
	FW_CHILD_FOREACH(child, job) {
		if (child->awaits_end)
			fw_job_send(job, child, FW_MESSAGE_END);
		else if (child->is_engine && child->solicited && !child->joined)
			fw_job_send(job, child, FW_MESSAGE_RESULT);
		child->solicited &= child->joined;
		child->awaits_end = false;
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
