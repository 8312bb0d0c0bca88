/* SPDX-License-Identifier: Apache-2.0 */
/* A job's life: its place in the tree, the joining of its children, and its end. */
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
	child = &engine->child_at_port[fw_tree_port(tree, node, own)];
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

/* For how long a job is kept that no caller waits for. */
static fw_time
lingering_of(const struct fw_job *job)
{
	return FW_MIN(job->terms.timeout, 2 * job->engine->node->pod->lifetime);
}

/* When it looks for those who have not come, though nobody has asked it to. */
static fw_time
summons_due(const struct fw_job *job)
{
	return job->state == FW_JOB_GATHERING && !(job->terms.flags & FW_FLAG_SUMMON)
		       ? job->active_at + lingering_of(job) / 4
		       : FW_NEVER;
}

/*
 * Only a caller's timeout ends a job. The engine nearest a missing member gives up first, so that
 * all hear the right name.
 */
static fw_time
deadline_of(const struct fw_job *job)
{
	const fw_time timeout = job->terms.timeout;
	bool waits_for_child = job->state == FW_JOB_GATHERING;
	unsigned int grace;

	if (job->state == FW_JOB_FAILED || job->joined_count == 0)
		return job->active_at + lingering_of(job);
	for (uint32_t index = 0; index < job->child_count && !waits_for_child; index++)
		waits_for_child = job->children[index].unanswered > 0;
	grace = waits_for_child ? FW_MIN(job->height - 1, FW_MOST_GRACE - 1) : FW_MOST_GRACE;
	if (job->state != FW_JOB_GATHERING || job->gather_until == FW_NEVER)
		return fw_deadline(job->active_at, timeout, grace);
	return job->gather_until + fw_deadline(0, timeout, grace) - timeout;
}

void
fw_job_set_state(struct fw_job *job, enum fw_job_state state)
{
	job->state = state;
	job->active_at = job->engine->node->now;
	fw_engine_check_by(job->engine, job->active_at + lingering_of(job) / 4);
}

struct fw_job *
fw_job_create(struct fw_engine *engine, const struct fw_message *terms,
	      const struct fw_txn_header *header)
{
	const uint32_t own = engine->node->index;
	struct fw_tree *tree = &engine->tree;
	struct fw_job *job;
	uint32_t position = 0;

	if (!fw_tree_grow(tree, tree->pod->accelerator_count + terms->top, &terms->members,
			  fw_leaning_of(tree->pod, terms->salt, terms->ballot)) ||
	    tree->depth[own] == 0)
		return NULL;
	job = fw_calloc(1, sizeof(*job));
	job->engine = engine;
	job->terms = *terms;
	job->terms.outcome = FW_DONE;
	job->terms.flags &= FW_FLAG_SUMMON | FW_FLAG_LAST_RESORT | FW_FLAG_MOVABLE;
	job->terms.rank = UINT16_MAX;
	job->terms.held_chunks = UINT32_MAX;
	job->patient_until = job->gather_until = FW_NEVER;
	job->trunk_id = fw_engine_trunk_id(tree->pod, fw_id_set_next(&terms->members, 0));
	job->is_secure = fw_pod_secure_vpod(tree->pod, job->trunk_id) != NULL;
	job->vc = header->vc;
	job->traffic_class = header->traffic_class;
	job->ranks = fw_id_set_count(&terms->members);
	job->parent = (struct fw_neighbour){.node = FW_NONE, .port = FW_NO_PORT, .is_engine = true};
	if (tree->depth[own] > 1) {
		job->parent.node = fw_tree_parent(tree, own);
		job->parent.port = fw_tree_port(tree, own, own);
	}
	job->children = fw_calloc(FW_MIN(job->ranks, engine->node->config->links.count),
				  sizeof(*job->children));
	job->order = fw_calloc(job->ranks, sizeof(*job->order));
	job->child_of_position = fw_calloc(job->ranks, sizeof(*job->child_of_position));
	for (uint32_t id = 0; (id = fw_id_set_next(&terms->members, id)) != FW_NONE; id++) {
		if (id == terms->signature.root)
			job->root_position = position;
		place_member(job, position++, id);
	}
	for (uint32_t index = 0; index < job->child_count; index++)
		engine->child_at_port[job->children[index].port] = FW_NO_CHILD;
	take_handle(job);
	fw_job_set_state(job, FW_JOB_GATHERING);
	if (job->child_count > 0)
		return job;
	fw_job_free(job);
	return NULL;
}

void
fw_job_free(struct fw_job *job)
{
	struct fw_engine *engine = job->engine;

	fw_job_unreserve(job);
	engine->jobs[job->place] = engine->by_handle[job->handle % FW_MOST_JOBS] = NULL;
	while (engine->job_limit > 0 && engine->jobs[engine->job_limit - 1] == NULL)
		engine->job_limit--;
	free(job->children);
	free(job->order);
	free(job->child_of_position);
	free(job);
}

static void
send_terms(struct fw_job *job, uint16_t port, enum fw_message_kind kind, uint32_t handle,
	   struct fw_errand errand)
{
	struct fw_txn *request = fw_engine_begin(job, port);

	job->terms.kind = kind;
	job->terms.handle = handle;
	job->terms.waited =
		fw_waited(job->gather_until, job->terms.timeout, job->engine->node->now);
	fw_request_message(request, &job->terms);
	fw_engine_submit(job->engine, port, request, errand);
}

void
fw_job_send(struct fw_job *job, uint16_t port, enum fw_message_kind kind, uint32_t handle)
{
	const bool answer_matters = job->terms.outcome == FW_DONE && kind != FW_MESSAGE_END;

	send_terms(job, port, kind, handle,
		   (struct fw_errand){.job = answer_matters ? job->handle : FW_NONE,
				      .kind = kind == FW_MESSAGE_SUMMONS ? FW_ERRAND_SUMMONS
									 : FW_ERRAND_MESSAGE});
}

/* Returns whether all of a multicast's targets here have answered. */
static bool
invite_targets(struct fw_job *job)
{
	bool have_answered = true;

	for (uint32_t index = 0; index < job->child_count; index++) {
		struct fw_neighbour *child = &job->children[index];

		if (!child->is_engine && !child->is_invited) {
			child->is_invited = true;
			child->unanswered++;
			send_terms(job, child->port, FW_MESSAGE_INVITE, job->handle,
				   (struct fw_errand){.job = job->handle,
						      .child = index,
						      .kind = FW_ERRAND_INVITATION});
		}
		have_answered &= child->unanswered == 0;
	}
	return have_answered;
}

void
fw_job_take_target(struct fw_job *job, struct fw_neighbour *child, bool has_accepted)
{
	if (job->state != FW_JOB_GATHERING)
		return;
	child->unanswered--;
	if (has_accepted)
		fw_job_gather(job);
	else
		fw_job_end(job, FW_REFUSED, child->id, true);
}

static void
tell_children(struct fw_job *job)
{
	for (struct fw_neighbour *child = job->children; child < job->children + job->child_count;
	     child++) {
		if (child->listens)
			fw_job_send(job, child->port, FW_MESSAGE_END, child->handle);
		child->listens = false;
	}
}

void
fw_job_end(struct fw_job *job, enum fw_outcome outcome, uint16_t culprit, bool tell_parent)
{
	if (job->state != FW_JOB_FAILED) {
		job->terms.outcome = outcome;
		job->terms.culprit = culprit;
		job->engine->counters.collectives += outcome == FW_DONE;
		job->engine->counters.collectives_failed +=
			outcome != FW_DONE && outcome != FW_BUSY;
		if (tell_parent && job->parent.port != FW_NO_PORT)
			fw_job_send(job, job->parent.port,
				    job->state == FW_JOB_GATHERING ? FW_MESSAGE_JOIN
								   : FW_MESSAGE_LEAVE,
				    job->handle);
		fw_job_unreserve(job);
		fw_job_set_state(job, FW_JOB_FAILED);
	}
	tell_children(job);
	if (job->joined_count == job->child_count)
		fw_job_free(job);
}

void
fw_job_end_as_told(struct fw_job *job, const struct fw_message *message, bool tell_parent)
{
	if (job->state != FW_JOB_FAILED)
		job->terms.mismatch = message->mismatch;
	fw_job_end(job, message->outcome, message->culprit, tell_parent);
}

/* A primitive reads or writes the members' memory in its caller's name, so the filters have a say.
 */
static uint32_t
first_denied(const struct fw_job *job)
{
	const struct fw_signature *signature = &job->terms.signature;
	const bool is_atomic = signature->type == FW_MULTICAST_ATOMIC;
	const uint64_t bytes = is_atomic ? signature->atomic_bytes : job->terms.bytes;
	struct fw_engine_host *host = job->engine->host;

	for (uint32_t id = 0; (id = fw_id_set_next(&job->terms.members, id)) != FW_NONE; id++) {
		const struct fw_txn_header access = {
			.address = job->terms.address + fw_message_first_byte(&job->terms),
			.src = signature->root,
			.dst = id,
			.vc = job->vc,
			.command = signature->type == FW_READ_REDUCE ? FW_READ
				   : is_atomic			     ? FW_ATOMIC_NR
								     : FW_WRITE,
		};

		if (!host->allows(host, &access, bytes))
			return id;
	}
	return FW_NONE;
}

void
fw_job_gather(struct fw_job *job)
{
	uint32_t denied;

	if (job->state != FW_JOB_GATHERING || !fw_job_reach_out(job) ||
	    job->joined_count < job->child_count)
		return;
	fw_job_plan(job);
	if (fw_job_is_primitive(job) && (denied = first_denied(job)) != FW_NONE) {
		job->engine->counters.engine_denied++;
		fw_job_end(job, FW_REFUSED, denied, true);
		return;
	}
	if (fw_is_multicast(job->terms.signature.type) && !invite_targets(job)) {
		fw_job_check_links(job);
		return;
	}
	/* "Busy" must not come when a part of a primitive has run, so every engine takes its
	 * buffers first. */
	if ((job->parent.port == FW_NO_PORT || fw_job_is_primitive(job)) && !fw_job_reserve(job)) {
		fw_job_end(job, FW_BUSY, job->children[0].id, true);
		return;
	}
	if (job->parent.port == FW_NO_PORT) {
		fw_job_set_state(job, FW_JOB_RUNNING);
	} else {
		job->parent.joined = true;
		fw_job_bind(job, &job->parent, job->parent.port);
		fw_job_send(job, job->parent.port, FW_MESSAGE_JOIN, job->handle);
		fw_job_set_state(job, FW_JOB_JOINED);
	}
	if (fw_job_check_links(job) && job->parent.port == FW_NO_PORT)
		fw_job_advance(job);
}

void
fw_job_note_joined(struct fw_job *job, struct fw_neighbour *child)
{
	child->joined = true;
	job->joined_count++;
	job->terms.rank = FW_MIN(job->terms.rank, child->rank);
}

void
fw_job_join(struct fw_job *job, struct fw_neighbour *child, const struct fw_message *message)
{
	const fw_time deadline = fw_deadline(job->engine->node->now, message->timeout, 0);
	struct fw_message *terms = &job->terms;

	child->listens = message->outcome == FW_DONE;
	child->handle = message->handle;
	child->rank = message->rank;
	fw_job_note_joined(job, child);
	terms->held_chunks = FW_MIN(terms->held_chunks, message->held_chunks);
	terms->flags |= message->flags;
	terms->patience = FW_MAX(terms->patience, message->patience);
	terms->timeout = FW_MIN(terms->timeout, message->timeout);
	if (deadline != FW_NEVER)
		job->gather_until = FW_MIN(job->gather_until,
					   deadline - message->timeout / 256 * message->waited);
	fw_engine_check_by(job->engine, job->gather_until);
	terms->window = FW_MIN(terms->window, message->window);
	if (message->outcome != FW_DONE || job->state == FW_JOB_FAILED)
		fw_job_end_as_told(job, message, true);
	else if (fw_signatures_differ(&message->signature, &terms->signature, terms->mismatch.other,
				      &terms->mismatch) ||
		 memcmp(&terms->members, &message->members, sizeof(terms->members)) != 0 ||
		 terms->first_chunk != message->first_chunk || terms->bytes != message->bytes)
		fw_job_end(job, FW_MISMATCH, child->id, true);
	else
		fw_job_gather(job);
}

/* The child that the job waits for; of several, one whose link is silent or down. NULL if there is
 * none. */
static const struct fw_neighbour *
find_late(const struct fw_job *job)
{
	const struct fw_neighbour *late = NULL;

	for (const struct fw_neighbour *child = job->children;
	     child < job->children + job->child_count; child++) {
		if ((!child->joined || child->unanswered > 0) &&
		    (late == NULL || !fw_engine_port_is_well(job->engine, child->port)))
			late = child;
	}
	return late;
}

void
fw_job_check_time(struct fw_job *job)
{
	const fw_time now = job->engine->node->now;
	const fw_time deadline = deadline_of(job);
	const fw_time reach_out_at = job->state == FW_JOB_GATHERING
					     ? FW_MIN(summons_due(job), job->patient_until)
					     : FW_NEVER;
	const struct fw_neighbour *late = find_late(job);

	if (FW_MIN(deadline, reach_out_at) > now) {
		fw_engine_check_by(job->engine, FW_MIN(deadline, reach_out_at));
	} else if (reach_out_at <= now) {
		fw_engine_check_by(job->engine, deadline);
		job->terms.flags |= FW_FLAG_SUMMON;
		fw_job_gather(job);
	} else if (job->state == FW_JOB_FAILED || job->joined_count == 0) {
		fw_job_free(job);
	} else if (late != NULL) {
		fw_job_end(job, FW_MISSING, late->id, true);
	} else {
		fw_job_end(job, FW_NO_SWITCH, job->children[0].id, true);
	}
}
