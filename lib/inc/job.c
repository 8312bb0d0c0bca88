/* SPDX-License-Identifier: Apache-2.0 */
/* A job's life: its place in the tree, the joining of its children, and its end. */
#include "inc/job.h"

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
	uint32_t index = 0;

	while (engine->jobs[index] != NULL)
		index++;
	engine->jobs[index] = job;
	engine->job_limit = FW_MAX(engine->job_limit, index + 1);
	job->handle = index | fw_put_bits(engine->jobs_made++ % (FW_HANDLES / FW_MOST_JOBS),
					  FW_HANDLE_JOB_GENERATION);
}

/* Only members may take as long as they like to come. All else is the fabric's own work. */
static fw_time
timeout_of_own_work(const struct fw_job *job)
{
	return FW_MIN(job->terms.timeout, 2 * job->engine->node->pod->lifetime);
}

/* When it looks for those who have not come, though nobody has asked it to. */
static fw_time
summons_due(const struct fw_job *job)
{
	return job->state == FW_JOB_GATHERING && !(job->terms.flags & FW_FLAG_SUMMON)
		       ? fw_eighths_after(job->active_at, timeout_of_own_work(job), 2)
		       : FW_NEVER;
}

/* The engine nearest a missing member gives up first, so that all hear the right name. */
static fw_time
deadline_of(const struct fw_job *job)
{
	const bool awaits_members = job->state != FW_JOB_RUNNING && job->state != FW_JOB_LEAVING &&
				    !fw_job_is_primitive(job) && job->joined_count > 0;
	const fw_time timeout = awaits_members ? job->terms.timeout : timeout_of_own_work(job);
	bool waits_for_child = job->state == FW_JOB_GATHERING;

	for (uint32_t index = 0; index < job->child_count && !waits_for_child; index++)
		waits_for_child = job->children[index].unanswered > 0;
	return fw_eighths_after(job->active_at, timeout,
				waits_for_child ? FW_MIN(4 + job->height, 7) : 8);
}

void
fw_job_set_state(struct fw_job *job, enum fw_job_state state)
{
	job->state = state;
	job->active_at = job->engine->node->now;
	fw_engine_check_by(job->engine,
			   fw_eighths_after(job->active_at, timeout_of_own_work(job), 2));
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
	job->terms.flags &= FW_FLAG_SUMMON | FW_FLAG_LAST_RESORT;
	job->terms.rank = UINT16_MAX;
	job->terms.held_chunks = UINT32_MAX;
	job->patient_until = FW_NEVER;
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
	engine->jobs[fw_get_bits(job->handle, FW_HANDLE_JOB)] = NULL;
	while (engine->job_limit > 0 && engine->jobs[engine->job_limit - 1] == NULL)
		engine->job_limit--;
	free(job->children);
	free(job->order);
	free(job->child_of_position);
	free(job);
}

void
fw_job_send(struct fw_job *job, uint16_t port, enum fw_message_kind kind, uint32_t handle)
{
	const bool answer_matters = job->terms.outcome == FW_DONE && kind != FW_MESSAGE_END;
	struct fw_txn *request = fw_engine_begin(job, port);

	job->terms.kind = kind;
	job->terms.handle = handle;
	fw_request_message(request, &job->terms);
	fw_engine_submit(job->engine, port, request,
			 (struct fw_errand){.job = answer_matters ? job->handle : FW_NONE,
					    .kind = kind == FW_MESSAGE_SUMMONS
							    ? FW_ERRAND_SUMMONS
							    : FW_ERRAND_MESSAGE});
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
	/* A result has every member's input in it, so one that never gave any has started again. */
	if (fw_collective_reduces(job->terms.signature.type) &&
	    (job->terms.flags & FW_FLAG_HOLDS) && (job->terms.flags & FW_FLAG_UNTOUCHED)) {
		fw_job_end(job, FW_MISSING, job->terms.culprit, true);
		return;
	}
	fw_job_plan(job);
	if (fw_job_is_primitive(job) && (denied = first_denied(job)) != FW_NONE) {
		job->engine->counters.engine_denied++;
		fw_job_end(job, FW_REFUSED, denied, true);
		return;
	}
	/* A primitive cannot be repeated once a part has run, so every engine takes its buffers
	 * first. */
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
	struct fw_message *terms = &job->terms;

	child->listens = message->outcome == FW_DONE;
	child->handle = message->handle;
	child->rank = message->rank;
	fw_job_note_joined(job, child);
	terms->held_chunks = FW_MIN(terms->held_chunks, message->held_chunks);
	terms->flags |= message->flags;
	terms->patience = FW_MAX(terms->patience, message->patience);
	if ((message->flags & FW_FLAG_UNTOUCHED) && job->state != FW_JOB_FAILED)
		terms->culprit = message->culprit;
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

/* The child that the job waits for; of several, one whose link is down. NULL if there is none. */
static const struct fw_neighbour *
find_late(const struct fw_job *job)
{
	const struct fw_neighbour *late = NULL;

	for (const struct fw_neighbour *child = job->children;
	     child < job->children + job->child_count; child++) {
		if ((!child->joined || child->unanswered > 0) &&
		    (late == NULL ||
		     (fw_engine_port_state(job->engine, child->port) & FW_ALL_KINDS) == 0))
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
