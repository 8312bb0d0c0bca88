/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Starts a member's calls, and takes requests, responses and polls to them, on the accelerator's
 * worker.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/ring.h"
#include "inc/member/stripe.h"

static bool
take_from_engine(struct fw_member *member, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;
	struct fw_stripe *stripe;
	struct fw_call *call = fw_call_of(member, message->handle, &stripe);

	if (message->kind != FW_MESSAGE_JOIN_REQUEST && message->kind != FW_MESSAGE_GRANT &&
	    message->kind != FW_MESSAGE_END && message->kind != FW_MESSAGE_RESULT)
		return false;
	if (message->kind != FW_MESSAGE_JOIN_REQUEST && call != NULL &&
	    call->ops == &fw_switch_call) {
		if (fw_call_matches(call, message, message->failed_id))
			fw_switch_call.receive(call, stripe, envelope);
	} else if (message->kind == FW_MESSAGE_END || message->kind == FW_MESSAGE_RESULT) {
		fw_small_take_end(member, message);
	} else if (message->kind == FW_MESSAGE_JOIN_REQUEST ||
		   ((message->flags & FW_FLAG_REWIND) &&
		    fw_small_awaits_end(member, message->key))) {
		fw_member_dispatch(member, envelope);
	}
	return true;
}

static bool
is_of_generation(uint64_t kind)
{
	return kind >= FW_MESSAGE_QUERY && kind <= FW_MESSAGE_VIEW;
}

static bool
take_message(struct fw_member *member, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	struct fw_envelope envelope = {.peer = header->src, .port = FW_NO_PORT, .vc = header->vc};

	if (!fw_message_read(request, &envelope.message))
		return false;
	if (header->src == header->dst) {
		envelope.port = request->credit.port;
		return take_from_engine(member, &envelope);
	}
	if (envelope.message.kind < FW_MESSAGE_READY ||
	    envelope.message.kind == FW_MESSAGE_JOIN_REQUEST ||
	    envelope.message.kind == FW_MESSAGE_GRANT)
		return false;
	if (is_of_generation(envelope.message.kind))
		fw_generation_receive(member, &envelope);
	else
		fw_member_dispatch(member, &envelope);
	return true;
}

/* Only calls of that algorithm have a window for its sender. */
static enum fw_status
carry_out(struct fw_member *member, const struct fw_txn *request, const struct fw_call_ops *ops)
{
	const uint64_t address = request->header.address;
	struct fw_stripe *stripe;
	struct fw_call *call = fw_call_of(member, fw_get_bits(address, FW_WINDOW_HANDLE), &stripe);
	enum fw_status status;

	if (!fw_is_window_write(&request->header))
		return take_message(member, request) ? FW_STATUS_OK : FW_STATUS_TARGET_ABORT;
	if (call == NULL || call->ops != ops)
		return FW_STATUS_TARGET_ABORT;
	status = ops->serve(call, stripe, fw_get_bits(address, FW_WINDOW_OFFSET), request);
	if (status == FW_STATUS_OK)
		call->active_at = fw_call_now(call);
	return status;
}

static void
serve(struct fw_service *service, struct fw_txn *request)
{
	fw_txn_answer(request, carry_out(FW_CONTAINER(service, struct fw_member, service), request,
					 &fw_ring_call));
}

static enum fw_status
serve_engine(struct fw_member *member, const struct fw_txn *request)
{
	enum fw_status status = FW_STATUS_PROTECTION_VIOLATION;

	/* The collective key opens nothing but the windows that a member has lent. */
	if (request->header.address & FW_WINDOW_SPACE)
		status = fw_target_serve(member->target, request);
	member->circuits[request->credit.port]->is_awaited = status != FW_STATUSES;
	return status != FW_STATUSES ? status : carry_out(member, request, &fw_switch_call);
}

static void
stop_sending(struct fw_call *call)
{
	if (call->is_sender)
		TAILQ_REMOVE(&call->member->senders, call, in_senders);
	call->is_sender = false;
}

static bool
issue(struct fw_source *source)
{
	struct fw_member *member = FW_CONTAINER(source, struct fw_member, source);

	if (member->outbox.count > 0 && fw_member_send_queued(member))
		return true;
	for (struct fw_call *call = TAILQ_FIRST(&member->senders), *next; call != NULL;
	     call = next) {
		bool lacks_room = false;

		if (!call->over && call->ops != NULL && call->ops->issue != NULL &&
		    call->ops->issue(call, &lacks_room)) {
			stop_sending(call);
			fw_call_wake(call);
			return true;
		}
		next = TAILQ_NEXT(call, in_senders);
		if (!lacks_room)
			stop_sending(call);
	}
	return false;
}

static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	struct fw_member *member = FW_CONTAINER(source, struct fw_member, source);
	struct fw_stripe *stripe;
	struct fw_call *call = fw_call_of(member, completion->cookie, &stripe);

	if (is_of_generation(completion->cookie >> FW_COOKIE_KIND_SHIFT))
		fw_generation_complete(member, completion);
	else if (call != NULL && call->ops->complete != NULL)
		call->ops->complete(call, stripe, completion);
}

static void
wake_all(struct fw_member *member)
{
	for (uint32_t place = 0; place < member->call_count; place++)
		fw_call_wake(member->calls[place]);
}

static void
add_call(struct fw_member *member, struct fw_call *call)
{
	if (member->call_count == member->timers.count) {
		member->calls = fw_realloc((void *)member->calls, 2 * member->call_count,
					   sizeof(*member->calls));
		fw_timers_free(&member->timers);
		fw_timers_init(&member->timers, 2 * member->call_count);
		wake_all(member);
	}
	call->place = member->call_count++;
	member->calls[call->place] = call;
	fw_call_wake(call);
}

static void
start_call(struct fw_group *group, const struct fw_submission *submission)
{
	struct fw_collective *collective = submission->collective;
	struct fw_call *call = fw_calloc(1, sizeof(*call));

	call->member = group->member;
	call->group = group;
	call->collective = collective;
	call->algorithm = collective->used_switch ? &fw_switch_call : &fw_ring_call;
	call->signature = fw_collective_signature(group, collective);
	if (!collective->used_switch)
		call->signature.algorithm = FW_ALGORITHM_RING;
	call->part_bytes = fw_signature_part_bytes(&call->signature);
	call->stripes = &call->only_stripe;
	call->failed_in_backlog = submission->outcome == FW_MISSING;
	call->active_at = fw_call_now(call);
	if (!fw_collective_is_primitive(collective->type)) {
		call->number = group->calls++;
		fw_group_add_to_history(call);
	}
	if (collective->used_switch &&
	    fw_call_is_small(&call->signature, group->size, fw_switch_call_stripes(call)))
		fw_small_begin(call);
	group->vc = collective->vc;
	group->open_count++;
	TAILQ_INSERT_TAIL(&group->open_calls, call, in_group);
	add_call(group->member, call);
	fw_call_begin(call);
	fw_dispatch_early(group);
	/* Skipping it would put this member's calls out of step with the others'. */
	if (submission->outcome != FW_DONE)
		fw_call_fail(call, submission->outcome, submission->failed_id);
}

static void
start_backlog(struct fw_group *group)
{
	for (; group->backlog.count > 0 && group->open_count < FW_MAX_COLLECTIVES;
	     fw_fifo_drop(&group->backlog, 1))
		start_call(group, fw_fifo_at(&group->backlog, 0));
}

int
fw_member_start(struct fw_member *member FW_UNUSED, struct fw_group *group,
		struct fw_collective *collective, struct fw_error *error)
{
	if (fw_collective_check(group, collective, error) < 0)
		return -1;
	collective->outcome = FW_DONE;
	collective->failed_rank = FW_NONE;
	collective->mismatch = (struct fw_mismatch){0};
	collective->busy_retries = collective->retries = 0;
	/* All-to-all has nothing to combine or copy, so its data goes straight to each member. */
	collective->used_switch = fw_collective_is_primitive(collective->type) ||
				  (collective->algorithm == FW_ALGORITHM_SWITCH &&
				   fw_group_has_engine(group) && collective->type != FW_ALL_TO_ALL);
	*(struct fw_submission *)fw_fifo_push(&group->backlog) =
		(struct fw_submission){.collective = collective};
	start_backlog(group);
	return 0;
}

void
fw_group_cancel(struct fw_group *group, struct fw_collective *collective)
{
	const uint16_t own = group->ids[group->rank];
	struct fw_call *call;

	TAILQ_FOREACH(call, &group->open_calls, in_group) {
		if (call->collective == collective)
			fw_call_fail(call, FW_CANCELLED, own);
	}
	for (uint32_t index = 0; index < group->backlog.count; index++) {
		struct fw_submission *waiting = fw_fifo_at(&group->backlog, index);

		if (waiting->collective == collective)
			*waiting = (struct fw_submission){collective, FW_CANCELLED, own};
	}
}

/* So a program that repeats a failed call has nothing left under way from before the loss. */
static void
fail_later_calls(const struct fw_call *call)
{
	const struct fw_group *group = call->group;
	const struct fw_fifo *backlog = &group->backlog;

	FW_FOREACH_CALL(later, group) {
		if (later->number > call->number && later->ops != &fw_fetch_call)
			fw_call_fail(later, FW_MISSING, fw_call_failed_id(call));
	}
	for (uint32_t index = 0; index < backlog->count && !call->failed_in_backlog; index++) {
		struct fw_submission *later = fw_fifo_at(backlog, index);

		if (later->outcome != FW_CANCELLED &&
		    !fw_collective_is_primitive(later->collective->type)) {
			later->outcome = FW_MISSING;
			later->failed_id = fw_call_failed_id(call);
		}
	}
}

static fw_time
await_generation(struct fw_call *call)
{
	struct fw_group *group = call->group;
	const fw_time timeout = call->collective->timeout;
	const fw_time deadline = fw_deadline(call->active_at, timeout, 0);
	const fw_time due = fw_generation_poll(group, timeout);

	if (!group->generation.is_running && deadline <= fw_call_now(call))
		fw_call_fail(call, FW_MISSING, group->generation.awaited);
	return FW_MIN(due, deadline);
}

static void
free_call(struct fw_call *call)
{
	struct fw_member *member = call->member;
	struct fw_call *last = member->calls[--member->call_count];

	fw_timers_set(&member->timers, last->place, FW_NEVER);
	last->place = call->place;
	member->calls[last->place] = last;
	if (last != call)
		fw_call_wake(last);
	stop_sending(call);
	fw_call_reset(call);
	TAILQ_REMOVE(&call->group->open_calls, call, in_group);
	call->group->open_count--;
	free(call->kept);
	free(call);
}

static void
poll_call(struct fw_call *call)
{
	struct fw_collective *collective = call->collective;
	struct fw_group *group = call->group;
	fw_time due = FW_NEVER;

	if (call->ops == NULL && fw_call_begin(call))
		fw_dispatch_early(group);
	if (call->ops != NULL && !call->over)
		due = call->ops->poll(call);
	else if (!call->over && !group->generation.is_running)
		due = await_generation(call);
	if (!call->over) {
		fw_call_wake(call);
		fw_timers_set(&call->member->timers, call->place, due);
		return;
	}
	if (collective->outcome == FW_MISSING && !fw_collective_is_primitive(collective->type))
		fail_later_calls(call);
	free_call(call);
	/* The group may be destroyed as soon as its last call is done. */
	fw_group_wake(group);
	start_backlog(group);
	collective->done(collective);
}

/* Any call may depend on any link. */
static void
follow_links(struct fw_member *member)
{
	uint64_t seen = fw_member_link_version(member);

	for (uint32_t port = 0; port < member->owner.node->link_count; port++)
		seen += member->circuits[port] != NULL ? fw_member_circuit(member, port)->epoch : 0;
	if (seen != member->links_seen)
		wake_all(member);
	member->links_seen = seen;
}

static fw_time
poll(struct fw_service *service)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	fw_time due;

	fw_member_poll_circuits(member);
	fw_small_poll(member);
	if (member->call_count > 0)
		follow_links(member);
	/* Calls may start and end others without end, so the links get a turn in between. */
	for (uint32_t left = member->call_count;
	     left > 0 && fw_timers_first(&member->timers).due <= member->accelerator->node.now;
	     left--)
		poll_call(member->calls[fw_timers_first(&member->timers).owner]);
	due = fw_earlier(
		FW_MAX(fw_timers_first(&member->timers).due, member->accelerator->node.now),
		fw_member_poll_circuits(member));
	if (member->is_source != (member->call_count > 0 || member->outbox.count > 0 ||
				  member->source.outstanding > 0)) {
		member->is_source = !member->is_source;
		if (member->is_source)
			fw_accelerator_add_source(member->accelerator, &member->source);
		else
			fw_accelerator_remove_source(member->accelerator, &member->source);
	}
	return due;
}

bool
fw_member_is_idle(struct fw_member *member)
{
	return member->call_count == 0 && member->outbox.count == 0 &&
	       member->source.outstanding == 0 && fw_member_circuits_are_idle(member) &&
	       !fw_small_awaits_end(member, FW_EVERY_CALL);
}

struct fw_member *
fw_member_create(struct fw_accelerator *accelerator)
{
	struct fw_member *member = fw_calloc(1, sizeof(*member));

	member->service = (struct fw_service){.serve = serve, .poll = poll};
	member->source = (struct fw_source){.issue = issue, .complete = complete};
	member->serve_engine = serve_engine;
	member->accelerator = accelerator;
	fw_member_init_circuits(member);
	member->calls = fw_calloc(FW_MAX_COLLECTIVES, sizeof(*member->calls));
	fw_timers_init(&member->timers, FW_MAX_COLLECTIVES);
	TAILQ_INIT(&member->senders);
	TAILQ_INIT(&member->unended);
	TAILQ_INIT(&member->live);
	TAILQ_INIT(&member->retired);
	fw_tree_init(&member->tree, accelerator->node.pod);
	member->random.state = fw_subseed(accelerator->endpoint.incarnation,
					  fw_random_next(&accelerator->node.random));
	member->target = fw_target_create(accelerator);
	member->refused_at = FW_NEVER;
	member->incarnation = fw_random_next(&member->random);
	member->last_handle = fw_random_below(&member->random, FW_HANDLES);
	member->outbox = FW_FIFO_OF(struct fw_envelope);
	accelerator->service = &member->service;
	return member;
}

void
fw_member_expect_late_starts(struct fw_member *member)
{
	member->expects_late_starts = true;
}

void
fw_member_destroy(struct fw_member *member)
{
	if (member == NULL)
		return;
	for (uint32_t place = member->call_count; place-- > 0;)
		free_call(member->calls[place]);
	fw_groups_detach(member);
	if (member->is_source)
		fw_accelerator_remove_source(member->accelerator, &member->source);
	member->accelerator->service = NULL;
	fw_target_destroy(member->target);
	fw_member_free_circuits(member);
	fw_tree_free(&member->tree);
	fw_fifo_free(&member->outbox);
	fw_timers_free(&member->timers);
	free((void *)member->calls);
	free((void *)member->by_handle);
	free(member->is_refused);
	free(member);
}
