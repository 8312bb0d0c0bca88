/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Has a job's inputs combined, and passes them on, a run at a time, on the engine's worker. Blocks
 * are combined only when every child's have come, in the order of their ranks, so timing changes no
 * bit. A result is made once, in a slab that the writes to all of its receivers share.
 */
#include "inc/engine/job.h"
#include "ualink/tl/blocks.h"

/* A sender is told of more room when this part of the window has come free. */
#define GRANTS_PER_WINDOW 4

/* Some of a job's neighbours, which lie in a row. */
struct party {
	struct fw_neighbour *first, *end;
};

#define FOREACH_IN(neighbour, party)                                                       \
	for (struct fw_neighbour * (neighbour) = (party).first; (neighbour) < (party).end; \
	     (neighbour)++)

/* The next blocks that go one way. */
struct step {
	struct fw_flow *flow;
	struct fw_segment segment;
	struct party senders, receivers;
	const struct fw_neighbour *skipped; /* a member, which is not sent its own data; or NULL */
	bool combines;
	uint32_t widening; /* of what is sent */
	uint32_t count;
};

static bool
reads_memory(const struct fw_neighbour *neighbour)
{
	return neighbour->job->layout.type == FW_READ_REDUCE && !neighbour->is_engine;
}

static struct party
parent_of(struct fw_job *job)
{
	return (struct party){&job->parent, &job->parent + 1};
}

/* All children; or the one that has the root below it, or the member whose part this is. */
static struct party
children_for(const struct fw_job *job, uint32_t part, bool all)
{
	const uint16_t child =
		job->child_of_position[job->layout.parts > 1 ? part : job->root_position];

	if (all || child == FW_NO_CHILD)
		return (struct party){job->children, job->children + all * job->child_count};
	return (struct party){job->children + child, job->children + child + 1};
}

static bool
sends(const struct fw_neighbour *neighbour, uint32_t part)
{
	const struct fw_job *job = neighbour->job;
	const bool is_parent = neighbour == &job->parent;
	const struct party party = children_for(
		job, part, (is_parent ? fw_layout_all_get : fw_layout_all_give)(&job->layout));

	return is_parent ? party.first < party.end
			 : neighbour >= party.first && neighbour < party.end;
}

/* Expects a neighbour's first block from `position` on. */
static void
expect_from(struct fw_neighbour *neighbour, uint32_t position)
{
	const struct fw_stripe_layout *layout = &neighbour->job->layout;
	uint32_t end = position;

	for (; position < layout->blocks; position = end) {
		const struct fw_segment segment = fw_layout_segment(layout, position);

		end = segment.end;
		if (sends(neighbour, segment.part))
			break;
	}
	neighbour->received = position * neighbour->widening;
	neighbour->chunk_end = end * neighbour->widening;
}

void
fw_job_rewind(struct fw_job *job, uint32_t from)
{
	job->up.position = job->down.position = from;
	FW_CHILD_FOREACH(child, job)
		expect_from(child, from);
	if (!fw_job_is_top(job))
		expect_from(&job->parent, from);
}

void
fw_job_queue(struct fw_job *job, struct fw_jobs *queue)
{
	if (job->queue == queue)
		return;
	if (job->queue != NULL)
		TAILQ_REMOVE(job->queue, job, in_queue);
	job->queue = queue;
	if (queue != NULL)
		TAILQ_INSERT_TAIL(queue, job, in_queue);
}

static struct fw_flow *
flow_from(const struct fw_neighbour *sender)
{
	return sender == &sender->job->parent ? &sender->job->down : &sender->job->up;
}

/* The end of the blocks that there is room for. */
static uint32_t
room_end(const struct fw_job *job, const struct fw_flow *flow)
{
	return FW_MIN(flow->position + job->window, job->layout.blocks);
}

static void
grant(struct fw_neighbour *sender, uint8_t flags)
{
	const struct fw_job *job = sender->job;
	const struct fw_flow *flow = flow_from(sender);
	struct fw_message message = {
		FW_MESSAGE_GRANT,	 .stripe = job->params.stripe, .flags = flags,
		.key = job->params.key,	 .group = job->params.group,   .number = job->params.number,
		.tree = job->params.tree};

	message.from = flow->position;
	message.until = sender->granted = room_end(job, flow);
	fw_job_post(sender, message, FW_PENDING_NOTHING);
}

static bool
has_more_to_send(const struct fw_neighbour *neighbour)
{
	return !reads_memory(neighbour) &&
	       neighbour->received < neighbour->job->layout.blocks * neighbour->widening;
}

static void
grant_more(struct fw_job *job, struct fw_flow *flow, struct party senders)
{
	const uint32_t end = room_end(job, flow);

	if (end <= flow->granted ||
	    (end - flow->granted < job->window / GRANTS_PER_WINDOW && end < job->layout.blocks))
		return;
	flow->granted = end;
	FOREACH_IN(sender, senders) {
		/* Such a member takes its results for grants, once it knows the window. */
		const bool slides = job->layout.type == FW_ALL_REDUCE && !sender->is_engine &&
				    fw_job_is_top(job) && sender->granted >= job->window;

		if (has_more_to_send(sender) && sender->granted < end && !slides)
			grant(sender, 0);
	}
}

void
fw_job_start(struct fw_job *job, bool rewinds, uint32_t from)
{
	fw_job_set_state(job, FW_JOB_RUNNING);
	job->reported_at = job->active_at;
	fw_job_queue(job, &job->engine->ready);
	if (job->layout.blocks == 0)
		return;
	if (rewinds)
		fw_job_rewind(job, from);
	FW_CHILD_FOREACH(child, job) {
		child->granted = rewinds ? from : child->granted;
		child->unanswered = child->is_engine;
		job->unanswered += child->is_engine;
		if (!child->is_engine)
			child->limit = UINT32_MAX;
		if (child->is_engine || (rewinds && has_more_to_send(child)))
			grant(child, rewinds ? FW_FLAG_REWIND : 0);
	}
	job->parent.granted = job->params.window;
}

static void
note_received(struct fw_neighbour *sender, uint32_t count)
{
	sender->received += count;
	if (sender->received == sender->chunk_end)
		expect_from(sender, sender->received / sender->widening);
}

void
fw_job_take_blocks(struct fw_neighbour *sender, const struct fw_txn *writes)
{
	struct fw_job *job = sender->job;
	const struct fw_flow *flow = flow_from(sender);
	const uint32_t end = room_end(job, flow) * sender->widening;
	/* A task stays within one run's place in the ring. */
	const uint32_t longest = FW_MIN(job->window, FW_LONGEST_RUN) * sender->widening;

	if (job->buffers == NULL || job->state >= FW_JOB_LEAVING ||
	    (job->must_rewind && job->state != FW_JOB_RUNNING))
		return;
	for (uint32_t index = 0, count; index < fw_txn_count(writes) && sender->received < end;
	     index += count) {
		count = 1;
		if (fw_txn_address_at(writes, index) % FW_SENDERS_HANDLE / FW_BLOCK !=
		    sender->received)
			continue;
		count = FW_MIN(FW_MIN(fw_txn_blocks_in_a_row(writes, index),
				      FW_MIN(end, sender->chunk_end) - sender->received),
			       longest - (sender->received & (longest - 1)));
		fw_job_begin_task(&(struct fw_engine_task){
			job, fw_job_core_at(job, sender->received / sender->widening), index,
			count * writes->header.length, 1,
			fw_place_in_ring(sender, sender->received), .writes = writes});
		note_received(sender, count);
	}
	if (job->state == FW_JOB_GATHERING)
		return;
	job->active_at = job->engine->node->now;
	if (flow->blocker == sender)
		fw_job_queue(job, &job->engine->ready);
}

/* The bytes of a member's memory that a block of a read-reduce stands for. */
static struct fw_addresses
memory_of(const struct fw_job *job, uint32_t position)
{
	const struct fw_segment segment = fw_layout_segment(&job->layout, position);
	const uint64_t first = job->params.address + segment.at;

	return (struct fw_addresses){first, first + FW_MIN(segment.bytes, FW_BLOCK)};
}

/* The programs at a primitive's other members take no part, so nothing there would send. */
static bool
read_members(struct fw_job *job)
{
	bool has_read_all = true;

	FW_CHILD_FOREACH(child, job) {
		if (!reads_memory(child))
			continue;
		for (; child->granted < room_end(job, &job->up) &&
		       fw_circuit_room(child->circuit, job->vc) > 0;
		     child->granted++) {
			const struct fw_addresses memory = memory_of(job, child->granted);

			fw_circuit_read(child->circuit, fw_job_sending(child, FW_PENDING_READ),
					memory.first, memory.end - memory.first);
		}
		has_read_all &= child->granted == room_end(job, &job->up);
	}
	return has_read_all;
}

bool
fw_job_take_read(struct fw_neighbour *child, const struct fw_txn *responses, uint32_t index)
{
	const struct fw_addresses memory = memory_of(child->job, child->received);
	const uint32_t length = memory.end - memory.first;
	uint8_t *block = fw_place_in_ring(child, child->received);

	if (responses->header.status != FW_STATUS_OK || responses->header.poisoned ||
	    responses->header.beats != fw_beats_touched(memory.first, length))
		return false;
	/* The read left after the task that last used this place, so no core is at work on it. */
	memcpy(block, fw_txn_data_at(responses, index) + memory.first % FW_BEAT, length);
	memset(block + length, 0, FW_BLOCK - length);
	note_received(child, 1);
	return true;
}

static struct step
plan_step(struct fw_job *job, struct fw_flow *flow)
{
	const struct fw_stripe_layout *layout = &job->layout;
	struct step step = {flow, fw_layout_segment(layout, flow->position), .widening = 1};
	const struct party givers =
		children_for(job, step.segment.part, fw_layout_all_give(layout));
	const bool is_up = flow == &job->up;
	uint32_t longest;

	step.senders = is_up ? givers : parent_of(job);
	step.combines = is_up && fw_layout_all_give(layout);
	if (is_up && !fw_job_is_top(job)) {
		step.receivers = parent_of(job);
		step.widening = job->widening;
	} else {
		step.receivers = children_for(job, step.segment.part, fw_layout_all_get(layout));
		if (!fw_collective_reduces(layout->type) && !fw_job_is_primitive(job) &&
		    job->ranks > 1 && givers.first < givers.end && !givers.first->is_engine)
			step.skipped = givers.first;
	}
	/* Steps end where runs do, so one that came in pieces does not break up those after it. */
	longest = FW_MIN(FW_LONGEST_RUN / step.widening, job->window);
	step.count = FW_MIN(step.segment.end - flow->position,
			    longest - (flow->position & (longest - 1)));
	return step;
}

/* Lowers the step's count to what all can do now. Returns the neighbour that can do none, or NULL.
 */
static struct fw_neighbour *
limit_step(const struct fw_job *job, struct step *step, bool *lacks_room)
{
	const uint32_t position = step->flow->position;

	FOREACH_IN(sender, step->senders) {
		const uint32_t received = sender->received / sender->widening;

		if (received <= position)
			return sender;
		step->count = FW_MIN(step->count, received - position);
	}
	FOREACH_IN(receiver, step->receivers) {
		if (receiver == step->skipped)
			continue;
		if (receiver->limit <= position)
			return receiver;
		*lacks_room = fw_circuit_room(receiver->circuit, job->vc) == 0 ||
			      receiver->circuit->epoch != receiver->epoch ||
			      fw_engine_is_congested(job->engine);
		if (*lacks_room)
			return receiver;
		step->count = FW_MIN(step->count, receiver->limit - position);
	}
	return NULL;
}

/* A member that works in place has overwritten its first inputs with their results, which serve
 * too. */
static const struct fw_neighbour *
most_finished(const struct fw_job *job)
{
	const struct fw_neighbour *child = job->children;

	while (child->finished < job->params.finished)
		child++;
	return child;
}

static void
send_results(struct fw_neighbour *to, const struct step *step, const uint8_t *results,
	     uint32_t length, struct fw_slab *slab)
{
	struct fw_job *job = to->job;
	const uint64_t offset = (uint64_t)step->flow->position * step->widening * FW_BLOCK;

	fw_circuit_write(
		to->circuit,
		fw_job_sending(to, to->is_engine ? FW_PENDING_NOTHING : FW_PENDING_WRITE),
		to == &job->parent || to->is_invited
			? fw_window_address(job->serial % FW_HANDLES, FW_SENDERS_HANDLE | offset)
			: fw_window_address(to->handle, offset),
		results, length, slab);
	to->unanswered += to->is_engine ? 0 : step->count;
	job->unanswered += to->is_engine ? 0 : step->count;
}

/* False if it must wait for the job's tasks. */
static bool
take_step(struct fw_job *job, struct step *step)
{
	struct fw_slab_pool *slabs = &job->engine->node->pool.slabs;
	const uint32_t position = step->flow->position;
	struct fw_engine_task task = {job, fw_job_core_at(job, position), position,
				      .widening = step->widening,
				      .from = step->combines ? NULL : step->senders.first};
	uint32_t length;

	if (step->combines && position < job->params.finished) {
		step->count = FW_MIN(step->count, job->params.finished - position);
		task.from = most_finished(job);
	}
	length = step->count * step->widening * FW_BLOCK;
	task.bytes = FW_MIN(step->segment.bytes, step->count * FW_BLOCK);
	task.to = fw_slab_room(slabs, length);
	/* A circuit copies such results at once, so they are made here. */
	if (task.core != FW_ENGINE_CORE && (task.to == NULL || task.bytes % FW_BLOCK != 0)) {
		if (job->tasks > 0)
			return false;
		task.core = FW_ENGINE_CORE;
	}
	if (task.to != NULL) {
		task.slab = slabs->current;
		fw_slab_take(slabs, task.to + length, 1);
	} else {
		task.to = job->engine->results;
	}
	fw_job_begin_task(&task);
	/* Partial results go as whole blocks, so that each of the stream's has as many. */
	FOREACH_IN(receiver, step->receivers) {
		if (receiver != step->skipped)
			send_results(receiver, step, task.to,
				     step->widening > 1 ? length : task.bytes, task.slab);
	}
	if (task.slab != NULL)
		fw_slab_release(slabs, task.slab, 1);
	step->flow->position += step->count;
	return true;
}

/* Returns whether it has stopped for want of room in a circuit, or for its tasks. */
static bool
advance_flow(struct fw_job *job, struct fw_flow *flow)
{
	bool lacks_room = false;

	for (flow->blocker = NULL;
	     flow->position < job->layout.blocks && flow->blocker == NULL && !lacks_room;) {
		struct step step = plan_step(job, flow);

		if (step.senders.first == step.senders.end ||
		    step.receivers.first == step.receivers.end)
			flow->position = step.segment.end;
		else if ((flow->blocker = limit_step(job, &step, &lacks_room)) == NULL)
			lacks_room = !take_step(job, &step);
	}
	if (job->state == FW_JOB_RUNNING)
		grant_more(job, flow,
			   flow == &job->up ? children_for(job, 0, true) : parent_of(job));
	return lacks_room;
}

/* A member whose input has all come might otherwise hear nothing for its whole timeout. */
static void
report_progress(struct fw_job *job)
{
	job->reported_at = job->engine->node->now;
	FW_CHILD_FOREACH(child, job) {
		if (child->awaits_end && !child->is_engine && !reads_memory(child))
			grant(child, 0);
	}
}

bool
fw_job_advance(struct fw_job *job)
{
	const bool has_down = !fw_job_is_top(job) && job->state == FW_JOB_RUNNING;
	bool lacks_room = advance_flow(job, &job->up);

	if (has_down)
		lacks_room |= advance_flow(job, &job->down);
	if (job->layout.type == FW_READ_REDUCE)
		lacks_room |= !read_members(job);
	if (lacks_room && job->state == FW_JOB_RUNNING &&
	    job->engine->node->now - job->reported_at > job->params.timeout / 4)
		report_progress(job);
	fw_job_queue(job, lacks_room ? &job->engine->stalled : NULL);
	return job->state == FW_JOB_RUNNING && job->unanswered == 0 &&
	       job->up.position == job->layout.blocks &&
	       (!has_down || job->down.position == job->layout.blocks);
}
