/* SPDX-License-Identifier: Apache-2.0 */
/* A job's life: its place in the tree, the joining of its children, and its end. */
#include "inc/job.h"

#include <stdlib.h>

#include "base/alloc.h"

static bool
is_primitive(const struct fw_job *job)
{
	return fw_collective_is_primitive(job->terms.signature.type);
}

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
		job->children[*child] = (struct fw_child){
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

/* The engine nearest a missing member gives up first, so that all hear the right name. */
static fw_time
deadline_of(const struct fw_job *job)
{
	/* Only members may take as long as they like to come. All else is the fabric's own work. */
	const fw_time stalled = 2 * job->engine->node->pod->lifetime;
	const fw_time timeout = job->state == FW_JOB_RUNNING || is_primitive(job)
					? FW_MIN(job->terms.timeout, stalled)
					: job->terms.timeout;
	bool waits_for_child = job->state == FW_JOB_GATHERING;

	for (uint32_t index = 0; index < job->child_count && !waits_for_child; index++)
		waits_for_child = job->children[index].unanswered > 0;
	return fw_eighths_after(job->active_at, timeout,
				waits_for_child ? FW_MIN(4 + job->height, 7) : 8);
}

void
fw_job_set_state(struct fw_job *job, enum fw_job_state state)
{
	struct fw_engine *engine = job->engine;
	const fw_time soonest = FW_MIN(job->terms.timeout, 2 * engine->node->pod->lifetime) / 2;

	job->state = state;
	job->active_at = engine->node->now;
	engine->check_at = FW_MIN(engine->check_at, job->active_at + soonest + 1);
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
			  terms->salt) ||
	    tree->depth[own] == 0)
		return NULL;
	job = fw_calloc(1, sizeof(*job));
	job->engine = engine;
	job->terms = *terms;
	job->terms.outcome = FW_DONE;
	job->vc = header->vc;
	job->traffic_class = header->traffic_class;
	job->ranks = fw_id_set_count(&terms->members);
	job->parent_port = tree->depth[own] == 1 ? FW_NO_PORT : fw_tree_port(tree, own, own);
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

static void
send_message(struct fw_job *job, uint16_t port, enum fw_message_kind kind, uint32_t handle)
{
	const bool answer_matters = job->terms.outcome == FW_DONE &&
				    (kind == FW_MESSAGE_JOIN || kind == FW_MESSAGE_INVITE);
	struct fw_txn *request = fw_engine_begin(job, port);

	job->terms.kind = kind;
	job->terms.handle = handle;
	fw_request_message(request, &job->terms);
	fw_engine_submit(job->engine, port, request,
			 (struct fw_errand){.job = answer_matters ? job->handle : FW_NONE,
					    .kind = FW_ERRAND_MESSAGE});
}

static void
tell_children(struct fw_job *job)
{
	for (struct fw_child *child = job->children; child < job->children + job->child_count;
	     child++) {
		if (child->listens)
			send_message(job, child->port, FW_MESSAGE_END, child->handle);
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
		if (tell_parent && job->parent_port != FW_NO_PORT)
			send_message(job, job->parent_port,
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
			.address = job->terms.address + job->terms.first_byte,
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

	if (job->joined_count < job->child_count)
		return;
	fw_job_plan(job);
	if (is_primitive(job) && (denied = first_denied(job)) != FW_NONE) {
		fw_job_end(job, FW_REFUSED, denied, true);
		return;
	}
	/* A primitive cannot be repeated once a part has run, so every engine takes its buffers
	 * first. */
	if ((job->parent_port == FW_NO_PORT || is_primitive(job)) && !fw_job_reserve(job)) {
		fw_job_end(job, FW_BUSY, job->children[0].id, true);
		return;
	}
	if (job->parent_port == FW_NO_PORT) {
		fw_job_set_state(job, FW_JOB_RUNNING);
	} else {
		job->parent_state = fw_engine_port_state(job->engine, job->parent_port);
		send_message(job, job->parent_port, FW_MESSAGE_JOIN, job->handle);
		fw_job_set_state(job, FW_JOB_JOINED);
	}
	if (fw_job_check_links(job) && job->parent_port == FW_NO_PORT)
		fw_job_advance(job);
}

static void
note_joined(struct fw_job *job, struct fw_child *child)
{
	child->joined = true;
	child->port_state = fw_engine_port_state(job->engine, child->port);
	job->joined_count++;
}

void
fw_job_join(struct fw_job *job, struct fw_child *child, const struct fw_message *message)
{
	struct fw_message *terms = &job->terms;

	note_joined(job, child);
	child->listens = message->outcome == FW_DONE;
	child->handle = message->handle;
	child->rank = message->rank;
	terms->rank = FW_MIN(terms->rank, message->rank);
	terms->window = FW_MIN(terms->window, message->window);
	if (job->joined_count == 1)
		job->first_id = child->id;
	if (message->outcome != FW_DONE || job->state == FW_JOB_FAILED)
		fw_job_end_as_told(job, message, true);
	else if (fw_signatures_differ(&message->signature, &terms->signature, job->first_id,
				      &terms->mismatch) ||
		 memcmp(&terms->members, &message->members, sizeof(terms->members)) != 0 ||
		 terms->first_byte != message->first_byte || terms->bytes != message->bytes)
		fw_job_end(job, FW_MISMATCH, child->id, true);
	else
		fw_job_gather(job);
}

void
fw_job_invite(struct fw_job *job, uint16_t except_port)
{
	job->terms.rank = job->children[0].id;
	for (struct fw_child *child = job->children; child < job->children + job->child_count;
	     child++) {
		if (child->port == except_port)
			continue;
		child->port_state = fw_engine_port_state(job->engine, child->port);
		if (child->is_engine)
			send_message(job, child->port, FW_MESSAGE_INVITE, job->handle);
		else
			note_joined(job, child);
	}
}

static bool
link_holds(const struct fw_job *job, uint16_t port, uint8_t state)
{
	return fw_engine_port_state(job->engine, port) == state &&
	       (state & FW_ALL_KINDS) == FW_ALL_KINDS;
}

/* Ends a job without waiting for the children that have yet to come. */
static void
abandon(struct fw_job *job, enum fw_outcome outcome, uint16_t culprit, bool tell_parent)
{
	job->joined_count = job->child_count;
	fw_job_end(job, outcome, culprit, tell_parent);
}

bool
fw_job_check_links(struct fw_job *job)
{
	for (const struct fw_child *child = job->children; child < job->children + job->child_count;
	     child++) {
		if ((child->joined || is_primitive(job)) &&
		    !link_holds(job, child->port, child->port_state)) {
			abandon(job, child->is_engine ? FW_NO_SWITCH : FW_MISSING, child->id, true);
			return false;
		}
	}
	if ((job->state == FW_JOB_JOINED || job->state == FW_JOB_RUNNING) &&
	    job->parent_port != FW_NO_PORT &&
	    !link_holds(job, job->parent_port, job->parent_state)) {
		abandon(job, FW_NO_SWITCH, job->children[0].id, false);
		return false;
	}
	return true;
}

/* The child that the job waits for; of several, one whose link is down. NULL if there is none. */
static const struct fw_child *
find_late(const struct fw_job *job)
{
	const struct fw_child *late = NULL;

	for (const struct fw_child *child = job->children; child < job->children + job->child_count;
	     child++) {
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
	struct fw_engine *engine = job->engine;
	const fw_time deadline = deadline_of(job);
	const struct fw_child *late;

	if (deadline > engine->node->now) {
		engine->check_at = FW_MIN(engine->check_at, deadline);
		return;
	}
	late = find_late(job);
	if (job->state == FW_JOB_FAILED)
		fw_job_free(job);
	else if (late != NULL)
		fw_job_end(job, FW_MISSING, late->id, true);
	else
		fw_job_end(job, FW_NO_SWITCH, job->children[0].id, true);
}
