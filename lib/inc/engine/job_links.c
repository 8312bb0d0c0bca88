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
condition_at(const struct fw_engine *engine, uint16_t port)
{
	if (!fw_engine_port_is_well(engine, port))
		return is_dead(engine, port) ? FW_OUT_OF_SERVICE : FW_SUSPECT;
	/* News of a link may be older than the link. */
	return FW_MIN(engine->host->condition(engine->node, port), FW_LAST_RESORT);
}

/* When a link would have carried this job, and what is left of those that it has. */
static double
load_at(const struct fw_job *own, uint16_t port)
{
	const struct fw_engine *engine = own->engine;
	const struct fw_node *node = engine->node;
	uint64_t blocks = own->layout.blocks + 1;

	FW_JOB_FOREACH(job, engine) {
		if (job->parent.joined && job->parent.port == port)
			blocks += job->layout.blocks - FW_MIN(job->up.position, job->down.position);
	}
	return (double)blocks /
	       (double)fw_folded_rate(&node->pod->links[node->config->links.items[port]], 0);
}

uint16_t
fw_job_best_port(const struct fw_neighbour *neighbour)
{
	const struct fw_engine *engine = neighbour->job->engine;
	const struct fw_pod *pod = engine->node->pod;
	const uint32_t ports = engine->node->config->links.count;
	uint16_t best = neighbour->port;

	for (uint32_t step = 0; step < ports && pod->nodes[neighbour->node].links.count > 1;
	     step++) {
		const uint16_t port = (step + neighbour->job->serial) % ports;

		if (port == best ||
		    fw_pod_neighbour(pod, engine->node->index, port) != neighbour->node)
			continue;
		if (condition_at(engine, port) != condition_at(engine, best)
			    ? condition_at(engine, port) < condition_at(engine, best)
			    : load_at(neighbour->job, port) < load_at(neighbour->job, best))
			best = port;
	}
	return best;
}

/* The children, and then the parent if there is one. NULL after the last. */
static struct fw_neighbour *
neighbour_at(struct fw_job *job, uint32_t index)
{
	if (index < job->child_count)
		return &job->children[index];
	return index == job->child_count && !fw_job_is_top(job) ? &job->parent : NULL;
}

static bool
is_bound(const struct fw_neighbour *neighbour)
{
	return neighbour->joined || neighbour->solicited;
}

/* Members leave a tree that has a suspect edge. But they do not know which link of a trunk it has,
 * nor of a primitive's target. */
static bool
is_to_be_left(const struct fw_neighbour *neighbour)
{
	const struct fw_job *job = neighbour->job;

	return fw_engine_port_is_suspect(job->engine, neighbour->port) &&
	       (neighbour->is_engine || fw_job_is_primitive(job)) &&
	       fw_engine_port_is_well(job->engine, fw_job_best_port(neighbour));
}

/* It may choose another of several parallel links. */
static bool
can_reach(struct fw_neighbour *neighbour)
{
	const struct fw_engine *engine = neighbour->job->engine;

	if (is_bound(neighbour))
		return fw_job_link_holds(neighbour) && !is_to_be_left(neighbour);
	neighbour->port = fw_job_best_port(neighbour);
	return fw_engine_port_is_well(engine, neighbour->port);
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
	fw_job_bind(neighbour, neighbour->port);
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
		if (!can_reach(neighbour) && (lacking == NULL || !neighbour->is_engine))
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
		if (!is_bound(neighbour) && (lacking == NULL || can_reach(neighbour)))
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
		    (!fw_job_link_holds(neighbour) || is_to_be_left(neighbour))) {
			fw_job_lose(job, neighbour);
			return false;
		}
	}
	return true;
}

/* Why a neighbour is lacking, as the flags of a RESULT. */
static uint8_t
cause_of(const struct fw_job *job, const struct fw_neighbour *lacking)
{
	const uint8_t whose =
		lacking->is_engine ? 0
				   : FW_FLAG_MEMBER_LINK | (lacking->joined ? 0 : FW_FLAG_ABSENT);

	/* The next attempt may take any of the parallel links. */
	if (!fw_engine_port_is_well(job->engine, lacking->port) ||
	    (is_bound(lacking) && lacking->link_epoch != lacking->circuit->link_epoch))
		return whose |
		       (is_dead(job->engine, fw_job_best_port(lacking)) ? 0 : FW_FLAG_SUSPECT);
	if (!is_bound(lacking) || fw_job_link_holds(lacking))
		return 0;
	return lacking->circuit->tunnel_resets % 2 == 1 ? FW_FLAG_KEYS_DIFFER | whose
							: FW_FLAG_REKEYED;
}

void
fw_job_lose(struct fw_job *job, const struct fw_neighbour *lacking)
{
	struct fw_message result = {
		.kind = FW_MESSAGE_RESULT,
		.outcome = FW_LOST,
		.key = job->params.key,
		.tree = job->params.tree,
	};

	if (job->state == FW_JOB_FAILED) {
		fw_job_free(job);
		return;
	}
	if (lacking != NULL) {
		result.failed_id = lacking->id;
		result.flags = cause_of(job, lacking);
		result.lacking_link = job->engine->node->config->links.items[lacking->port];
	}
	fw_job_tear_down(job, &result, false);
}
