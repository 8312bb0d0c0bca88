/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Gathers a job's children, starts it when all have joined, and times it out, on the engine's
 * worker.
 */
#include <stdlib.h>

#include "inc/engine/job.h"

/* Returns whether all of a multicast's targets here have answered. */
static bool
invite_targets(struct fw_job *job)
{
	bool have_answered = true;

	FW_CHILD_FOREACH(child, job) {
		if (!child->is_engine && !child->is_invited) {
			child->is_invited = true;
			child->unanswered++;
			fw_job_send(job, child, FW_MESSAGE_INVITE);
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

/* A primitive accesses the members' memory in its caller's name, so the filters apply. */
static uint32_t
first_denied(const struct fw_job *job)
{
	const struct fw_signature *signature = &job->params.signature;
	const bool is_atomic = signature->type == FW_MULTICAST_ATOMIC;
	const uint64_t bytes = is_atomic ? signature->atomic_bytes : job->layout.bytes;

	for (uint32_t id = 0; (id = fw_id_set_next(&job->params.members, id)) != FW_NONE; id++) {
		const struct fw_txn_header access = {
			.address = job->params.address + job->layout.first_byte,
			.src = signature->root,
			.dst = id,
			.vc = job->vc,
			.command = signature->type == FW_READ_REDUCE ? FW_READ
				   : is_atomic			     ? FW_ATOMIC_NR
								     : FW_WRITE,
		};

		if (!job->engine->host->allows(job->engine->node, &access, bytes))
			return id;
	}
	return FW_NONE;
}

static int
by_rank(const void *first, const void *second, void *children)
{
	const struct fw_neighbour *all = children;
	const uint16_t a = *(const uint16_t *)first, b = *(const uint16_t *)second;

	return all[a].rank != all[b].rank ? all[a].rank - all[b].rank : a - b;
}

static void
join_parent(struct fw_job *job)
{
	job->params.window = job->buffers != NULL ? job->window : 0;
	job->params.flags |= job->must_rewind ? 0 : FW_FLAG_EAGER;
	job->parent.limit = job->must_rewind ? 0 : FW_MIN(job->window, FW_EAGER_BLOCKS);
	/* A join request may have passed by any link, but the data follows this message. */
	fw_job_bind(&job->parent, fw_job_best_port(&job->parent));
	job->parent.joined = true;
	fw_job_send(job, &job->parent, FW_MESSAGE_JOIN);
	fw_job_set_state(job, FW_JOB_JOINED);
	if (!job->must_rewind)
		fw_job_queue(job, &job->engine->ready);
}

void
fw_job_gather(struct fw_job *job)
{
	uint32_t denied;

	if (job->state != FW_JOB_GATHERING || !fw_job_solicit(job) ||
	    job->joined_count < job->child_count)
		return;
	job->must_rewind |= fw_job_is_primitive(job);
	for (uint32_t index = 0; index < job->child_count; index++)
		job->order[index] = index;
	qsort_r(job->order, job->child_count, sizeof(*job->order), by_rank, job->children);
	if (fw_job_is_primitive(job) && (denied = first_denied(job)) != FW_NONE) {
		job->engine->counters.engine_denied++;
		fw_job_end(job, FW_REFUSED, denied, true);
		return;
	}
	if (fw_is_multicast(job->params.signature.type) && !invite_targets(job)) {
		fw_job_check_links(job);
		return;
	}
	/* "Busy" must not come when a part of a primitive has run, so every engine takes its
	 * buffers first. */
	if ((fw_job_is_top(job) || fw_job_is_primitive(job)) && !fw_job_reserve(job, false)) {
		fw_job_end(job, FW_BUSY, job->children[0].id, true);
		return;
	}
	if (!fw_job_is_top(job))
		join_parent(job);
	if (fw_job_check_links(job) && fw_job_is_top(job))
		fw_job_start(job, job->must_rewind, FW_MIN(job->params.held, job->layout.blocks));
}

/* Waits for no answer that this child owes. */
static void
let_off(struct fw_neighbour *child)
{
	child->job->unanswered -= child->unanswered;
	child->unanswered = 0;
}

void
fw_job_take_grant(struct fw_neighbour *sender, const struct fw_message *grant)
{
	struct fw_job *job = sender->job;
	const bool rewinds = grant->flags & FW_FLAG_REWIND;

	if (job->state == FW_JOB_JOINED && sender == &job->parent &&
	    (rewinds || !job->must_rewind)) {
		/* Nothing irreversible has happened yet: results follow every child's input. */
		if (!fw_job_reserve(job, false)) {
			fw_job_end(job, FW_BUSY, job->children[0].id, true);
			return;
		}
		sender->limit = rewinds ? 0 : sender->limit;
		fw_job_start(job, rewinds, FW_MIN(grant->from, job->layout.blocks));
	}
	if (job->state != FW_JOB_RUNNING)
		return;
	sender->limit = FW_MAX(sender->limit, grant->until);
	if (grant->flags & FW_FLAG_DELIVERED)
		let_off(sender);
	job->active_at = job->engine->node->now;
	fw_job_queue(job, &job->engine->ready);
}

/* Whether some member may have ended a small call or a barrier. Only the top can know. */
static bool
may_have_succeeded(const struct fw_job *job)
{
	const struct fw_signature *signature = &job->params.signature;

	if ((job->state != FW_JOB_JOINED && job->state != FW_JOB_RUNNING) ||
	    (signature->type != FW_BARRIER &&
	     !fw_call_is_small(signature, job->ranks, job->params.stripe_count)))
		return false;
	return fw_job_is_top(job) ? job->up.position == job->layout.blocks
				  : fw_engine_port_is_well(job->engine, job->parent.port);
}

/* A call that has succeeded at one member goes on for all but the one that leaves. */
void
fw_job_take_leave(struct fw_neighbour *child, struct fw_message *leave)
{
	struct fw_job *job = child->job;

	if (!may_have_succeeded(job) || (child->is_engine && !(leave->flags & FW_FLAG_GOES_ON))) {
		child->awaits_end = child->is_engine && (leave->flags & FW_FLAG_GOES_ON);
		fw_job_end_by_message(job, leave, true);
		return;
	}
	leave->flags = FW_FLAG_GOES_ON;
	if (!fw_job_is_top(job))
		fw_job_post(&job->parent, *leave, FW_PENDING_NOTHING);
	if (child->is_engine)
		return;
	child->awaits_end = false;
	let_off(child);
	if (job->state == FW_JOB_RUNNING)
		fw_job_queue(job, &job->engine->ready);
}

/* Blocks may be right behind a JOIN. The first child to come finds room for those of all. */
static void
expect_blocks(struct fw_job *job, struct fw_neighbour *child, const struct fw_message *join)
{
	const bool is_eager = (join->flags & FW_FLAG_EAGER) && job->state == FW_JOB_GATHERING;

	if (is_eager && job->joined_count == 0 && fw_job_reserve(job, true))
		fw_job_rewind(job, 0);
	child->granted = FW_MIN(FW_MIN(join->window, FW_EAGER_BLOCKS), job->layout.blocks);
	child->limit = join->window;
	child->finished = join->finished;
	job->must_rewind |= job->layout.blocks > 0 &&
			    (!is_eager || job->buffers == NULL || child->granted > job->window);
	LIST_INSERT_HEAD(
		&job->engine->tables->by_window[fw_window_place(child->port, child->handle)], child,
		by_window);
}

/* A member may have yet to learn that an earlier call has failed. So all are to join again. */
static bool
may_come_to_agree(const struct fw_message *params, const struct fw_message *join)
{
	return join->signature.history != params->signature.history &&
	       (params->flags & (FW_FLAG_UNSETTLED | FW_FLAG_HAS_ENDED)) == FW_FLAG_UNSETTLED;
}

void
fw_job_join(struct fw_job *job, struct fw_neighbour *child, const struct fw_message *message)
{
	const fw_time deadline = fw_deadline(job->engine->node->now, message->timeout, 0);
	struct fw_message *params = &job->params;

	child->awaits_end = message->outcome == FW_DONE;
	child->handle = message->handle;
	child->rank = message->rank;
	expect_blocks(job, child, message);
	fw_job_note_joined(job, child);
	params->held = FW_MIN(params->held, message->held);
	params->finished = FW_MAX(params->finished, message->finished);
	params->flags |= message->flags & (FW_FLAG_SOLICIT | FW_FLAG_HAS_ENDED | FW_FLAG_UNSETTLED);
	params->link_wait = FW_MAX(params->link_wait, message->link_wait);
	params->timeout = FW_MIN(params->timeout, message->timeout);
	if (deadline != FW_NEVER)
		job->gather_until = FW_MIN(job->gather_until,
					   deadline - message->timeout / 256 * message->waited);
	fw_engine_check_by(job->engine, job->gather_until);
	if (message->outcome != FW_DONE || job->state == FW_JOB_FAILED)
		fw_job_end_by_message(job, message, true);
	else if (may_come_to_agree(params, message))
		fw_job_end(job, FW_BUSY, child->id, true);
	else if (fw_signatures_differ(&message->signature, &params->signature,
				      params->mismatch.other, &params->mismatch) ||
		 memcmp(&params->members, &message->members, sizeof(params->members)) != 0 ||
		 params->stripe != message->stripe || params->stripe_count != message->stripe_count)
		fw_job_end(job, FW_MISMATCH, child->id, true);
	else
		fw_job_gather(job);
}

/* When it looks for those who have not come: unasked, or again once a link has had its time. */
static fw_time
solicit_due(const struct fw_job *job)
{
	fw_time due = job->link_wait_until;

	if (job->state != FW_JOB_GATHERING)
		return FW_NEVER;
	if (!job->is_overdue && job->height > 1 && !fw_job_is_primitive(job))
		due = FW_MIN(due, job->gather_until);
	if (!(job->params.flags & FW_FLAG_SOLICIT))
		due = FW_MIN(due, fw_job_solicits_at(job));
	return due;
}

/* At its deadline it asks the engines below again, since only they know who is missing. */
static void
solicit_again(struct fw_job *job)
{
	if (job->gather_until <= job->engine->node->now && !job->is_overdue &&
	    !fw_job_is_primitive(job)) {
		job->is_overdue = true;
		FW_CHILD_FOREACH(child, job)
			child->solicited &= child->joined || !child->is_engine;
	}
	job->params.flags |= FW_FLAG_SOLICIT;
	fw_job_gather(job);
}

static bool
is_late(const struct fw_job *job, const struct fw_neighbour *child)
{
	if (job->state == FW_JOB_GATHERING)
		return !child->joined || child->unanswered > 0;
	if (job->state != FW_JOB_RUNNING)
		return false;
	if (child == job->up.blocker || child == job->down.blocker)
		return true;
	/* An engine below has work until it has had its last result. */
	return child->unanswered > 0 &&
	       (!child->is_engine || (job->up.blocker == NULL && job->down.blocker == NULL));
}

/* The ID of a child that it waits for, best one whose link is silent or down. Or FW_NONE. */
static uint32_t
find_late(const struct fw_job *job)
{
	uint32_t late = FW_NONE;

	FW_CHILD_FOREACH(child, job) {
		if (is_late(job, child) &&
		    (late == FW_NONE || !fw_engine_port_is_well(job->engine, child->port)))
			late = child->id;
	}
	return late;
}

/* Its blocks may only be queueing, for as long as those that it waits for move others. */
static fw_time
idle_since(const struct fw_job *job)
{
	fw_time heard_at = FW_NEVER;

	if (job->state != FW_JOB_RUNNING && job->state != FW_JOB_JOINED)
		return job->active_at;
	FW_CHILD_FOREACH(child, job) {
		if (is_late(job, child))
			heard_at = FW_MIN(heard_at, child->circuit->heard_at);
	}
	if (heard_at == FW_NEVER)
		heard_at = fw_job_is_top(job) ? 0 : job->parent.circuit->heard_at;
	return FW_MAX(job->active_at, heard_at);
}

/*
 * Only a caller's timeout ends a job. The engine nearest a missing member gives up first, so that
 * all learn the right name.
 */
static fw_time
deadline_of(const struct fw_job *job, bool waits_for_child)
{
	const fw_time timeout = job->params.timeout;
	unsigned int grace;

	if (job->state == FW_JOB_FAILED || job->joined_count == 0)
		return job->active_at + fw_job_linger(job);
	grace = waits_for_child ? FW_MIN(job->height - 1, FW_MOST_GRACE - 1) : FW_MOST_GRACE;
	if (job->state != FW_JOB_GATHERING || job->gather_until == FW_NEVER)
		return fw_deadline(idle_since(job), timeout, grace);
	return job->gather_until + fw_deadline(0, timeout, grace) - timeout;
}

void
fw_job_check_time(struct fw_job *job)
{
	const fw_time now = job->engine->node->now;
	const uint32_t late = find_late(job);
	const fw_time deadline =
		deadline_of(job, late != FW_NONE || job->state == FW_JOB_GATHERING);
	const fw_time solicit_at = solicit_due(job);

	if (FW_MIN(deadline, solicit_at) > now) {
		fw_engine_check_by(job->engine, FW_MIN(deadline, solicit_at));
	} else if (solicit_at <= now) {
		fw_engine_check_by(job->engine, now);
		solicit_again(job);
	} else if (job->state == FW_JOB_FAILED || job->joined_count == 0) {
		fw_job_free(job);
	} else if (late != FW_NONE) {
		fw_job_end(job, FW_MISSING, late, true);
	} else {
		fw_job_end(job, FW_NO_SWITCH, job->children[0].id, true);
	}
}
