/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Watches a job's links, on the engine's worker. An engine repairs nothing: when its tree lacks a
 * link it says so, and the members go to another tree. There it sends a join request to those who
 * have not come, so that all meet on the same one.
 */
#include "inc/engine/job.h"

static bool
is_dead(const struct fw_engine *engine, uint16_t port)
{
	return fw_port_state_is_dead(fw_engine_port_state(engine, port));
}

static enum fw_lsa_state
condition_at(const void *owner, uint16_t port)
{
	const struct fw_engine *engine = owner;

	if (!fw_engine_port_is_well(engine, port))
		return is_dead(engine, port) ? FW_OUT_OF_SERVICE : FW_SUSPECT;
	/* News of a link may be older than the link. */
	return FW_MIN(engine->host->condition(engine->host, port), FW_LAST_RESORT);
}

/* The children, and then the parent if there is one. NULL after the last. */
static struct fw_neighbour *
neighbour_at(struct fw_job *job, uint32_t index)
{
	if (index < job->child_count)
		return &job->children[index];
	return index == job->child_count && job->parent.port != FW_NO_PORT ? &job->parent : NULL;
}

static bool
is_bound(const struct fw_neighbour *neighbour)
{
	return neighbour->joined || neighbour->solicited;
}

/*
 * Whether a link that is suspect is worth leaving. A member judges its own: it knows whether it has
 * a better one, and if it is only paused, no tree has.
 */
static bool
is_to_be_left(const struct fw_job *job, const struct fw_neighbour *neighbour)
{
	const struct fw_engine *engine = job->engine;
	uint16_t other = neighbour->port;

	if (!fw_engine_port_is_suspect(engine, neighbour->port) ||
	    (!neighbour->is_engine && !fw_job_is_primitive(job)))
		return false;
	return (job->params.flags & FW_FLAG_MOVABLE) ||
	       fw_best_port(engine->node->pod, engine->node->index, &other, condition_at, engine) <=
		       FW_LAST_RESORT;
}

/* It may choose another of several parallel links. */
static bool
can_reach(const struct fw_job *job, struct fw_neighbour *neighbour)
{
	const struct fw_engine *engine = job->engine;
	const enum fw_lsa_state condition =
		is_bound(neighbour) ? condition_at(engine, neighbour->port)
				    : fw_best_port(engine->node->pod, engine->node->index,
						   &neighbour->port, condition_at, engine);

	if (is_bound(neighbour) && fw_engine_port_is_suspect(engine, neighbour->port))
		return !is_to_be_left(job, neighbour);
	return condition <=
	       (job->params.flags & FW_FLAG_LAST_RESORT ? FW_LAST_RESORT : FW_IN_SERVICE);
}

void
fw_job_note_joined(struct fw_job *job, struct fw_neighbour *child)
{
	child->joined = true;
	job->joined_count++;
	job->params.rank = FW_MIN(job->params.rank, child->rank);
}

/* A primitive's other members take no part, so they have joined as soon as they can be reached. */
static void
solicit(struct fw_job *job, struct fw_neighbour *neighbour)
{
	if (fw_job_is_primitive(job) && neighbour == &job->parent)
		return;
	fw_job_bind(job, neighbour, neighbour->port);
	if (fw_job_is_primitive(job) && !neighbour->is_engine) {
		fw_job_note_joined(job, neighbour);
		return;
	}
	neighbour->solicited = true;
	fw_job_send(job, neighbour,
		    fw_job_is_primitive(job) ? FW_MESSAGE_INVITE : FW_MESSAGE_JOIN_REQUEST);
}

bool
fw_job_solicit(struct fw_job *job)
{
	const bool solicits = (job->params.flags & FW_FLAG_SOLICIT) || fw_job_is_primitive(job);
	const fw_time now = job->engine->node->now;
	struct fw_neighbour *neighbour, *lacking = NULL;

	if (!solicits && job->joined_count < job->child_count)
		return true;
	for (uint32_t index = 0; (neighbour = neighbour_at(job, index)) != NULL; index++) {
		if (!can_reach(job, neighbour) && (lacking == NULL || !neighbour->is_engine))
			lacking = neighbour;
	}
	job->link_wait_until = lacking == NULL ? FW_NEVER
					       : FW_MIN(job->link_wait_until,
							now + fw_delay_of(job->params.link_wait));
	if (job->link_wait_until <= now) {
		fw_job_lose(job, lacking);
		return false;
	}
	/* Even on a tree that is not whole, one of them may know that the call has ended. */
	for (uint32_t index = 0; solicits && (neighbour = neighbour_at(job, index)) != NULL;
	     index++) {
		if (!is_bound(neighbour) && (lacking == NULL || can_reach(job, neighbour)))
			solicit(job, neighbour);
	}
	fw_engine_check_by(job->engine, job->link_wait_until);
	return lacking == NULL;
}

bool
fw_job_check_links(struct fw_job *job)
{
	const struct fw_neighbour *neighbour;

	for (uint32_t index = job->state == FW_JOB_LEAVING ? job->child_count : 0;
	     (neighbour = neighbour_at(job, index)) != NULL; index++) {
		if (is_bound(neighbour) &&
		    (!fw_job_link_holds(job, neighbour) || is_to_be_left(job, neighbour))) {
			fw_job_lose(job, neighbour);
			return false;
		}
	}
	return true;
}

/* The next attempt may take any link of a trunk. */
static bool
is_cut_off(const struct fw_engine *engine, const struct fw_neighbour *neighbour)
{
	uint16_t port = neighbour->port;

	if (!neighbour->is_engine)
		return is_dead(engine, port);
	return fw_best_port(engine->node->pod, engine->node->index, &port, condition_at, engine) ==
	       FW_OUT_OF_SERVICE;
}

/* Why a neighbour is lacking, as the flags of a RESULT. */
static uint8_t
cause_of(const struct fw_job *job, const struct fw_neighbour *lacking)
{
	const uint8_t whose =
		lacking->is_engine ? 0
				   : FW_FLAG_MEMBER_LINK | (lacking->joined ? 0 : FW_FLAG_ABSENT);

	if (!fw_engine_port_is_well(job->engine, lacking->port) ||
	    (is_bound(lacking) && !fw_job_port_holds(job, lacking)))
		return whose | (is_cut_off(job->engine, lacking) ? 0 : FW_FLAG_SUSPECT);
	if (!is_bound(lacking) || fw_job_link_holds(job, lacking))
		return 0;
	return fw_job_tunnel(job, lacking)->is_refused ? FW_FLAG_KEYS_DIFFER | whose
						       : FW_FLAG_REKEYED;
}

void
fw_job_lose(struct fw_job *job, const struct fw_neighbour *lacking)
{
	struct fw_message result = {
		.kind = FW_MESSAGE_RESULT,
		.outcome = FW_LOST,
		.key = job->params.key,
		.tree_seq = job->params.tree_seq,
	};

	if (job->state == FW_JOB_FAILED) {
		fw_job_free(job);
		return;
	}
	if (lacking != NULL) {
		result.failed_id = lacking->id;
		result.flags = cause_of(job, lacking);
	}
	fw_job_tear_down(job, &result, false);
}

static void
pass_on(struct fw_job *job, const struct fw_neighbour *to, const struct fw_message *result)
{
	struct fw_txn *request = fw_engine_begin(job, to->port);
	struct fw_message copy = *result;

	copy.handle = to->handle;
	fw_request_message(request, &copy);
	fw_engine_submit(job->engine, to->port, request,
			 (struct fw_pending){.job = FW_NONE, .kind = FW_PENDING_MESSAGE});
}

void
fw_job_tear_down(struct fw_job *job, const struct fw_message *result, bool from_parent)
{
	if (!from_parent && job->parent.port != FW_NO_PORT && is_bound(&job->parent) &&
	    fw_job_link_holds(job, &job->parent)) {
		pass_on(job, &job->parent, result);
		/* The top may have finished already, and all must learn the same of it. */
		if (job->parent.joined &&
		    !fw_engine_port_is_suspect(job->engine, job->parent.port)) {
			fw_job_stop(job);
			fw_job_set_state(job, FW_JOB_LEAVING);
			return;
		}
	}
	for (const struct fw_neighbour *child = job->children;
	     child < job->children + job->child_count; child++) {
		if ((child->awaits_end || (child->solicited && child->is_engine)) &&
		    fw_job_link_holds(job, child))
			pass_on(job, child, result);
	}
	job->engine->counters.collectives_moved++;
	fw_job_free(job);
}
