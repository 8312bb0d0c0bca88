/* SPDX-License-Identifier: Apache-2.0 */
/* The calls of one member: their start and end, and the way of requests and messages to them. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/call.h"

/* Every other member's READY, for every call that it may have started. */
#define MOST_EARLY (FW_MAX_COLLECTIVES * FW_MAX_ACCELERATORS)

static struct fw_call *
call_of(struct fw_member *member, uint32_t handle)
{
	struct fw_call *call = &member->calls[fw_get_bits(handle, FW_HANDLE_CALL)];
	const uint32_t plane = fw_get_bits(handle, FW_HANDLE_PLANE);

	if (call->ops == NULL || call->over || plane >= call->stripe_count ||
	    call->stripes[plane].generation != fw_get_bits(handle, FW_HANDLE_GENERATION))
		return NULL;
	return call;
}

void
fw_call_end(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit)
{
	if (call->over)
		return;
	call->over = true;
	call->collective->outcome = outcome;
	call->collective->culprit =
		culprit == FW_NONE ? FW_NONE : fw_group_rank_of(call->group, culprit);
}

void
fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit)
{
	if (call->over)
		return;
	fw_call_end(call, outcome, culprit);
	call->ops->give_up(call);
}

struct fw_letter *
fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer)
{
	const struct fw_collective *collective = call->collective;
	const struct fw_group *group = call->group;
	struct fw_letter *letter = fw_fifo_push(&call->member->outbox);
	const uint32_t handle = fw_call_handle(call, 0, call->stripes[0].generation);

	*letter = (struct fw_letter){
		.peer = peer, .port = FW_NO_PORT, .vc = collective->vc, .handle = handle};
	letter->message = (struct fw_message){
		.kind = kind,
		.outcome = collective->outcome,
		.culprit = group->ids[collective->culprit == FW_NONE ? group->rank
								     : collective->culprit],
		.handle = handle,
		.key = call->key,
		.signature = call->signature,
		.mismatch = collective->mismatch,
	};
	return letter;
}

void
fw_call_take_early(struct fw_call *call)
{
	struct fw_fifo *early = &call->member->early;

	for (uint32_t left = early->count; left > 0; left--) {
		const struct fw_letter letter = *(struct fw_letter *)fw_fifo_at(early, 0);

		fw_fifo_drop(early, 1);
		if (letter.message.key != call->key)
			*(struct fw_letter *)fw_fifo_push(early) = letter;
		else if (!call->over)
			call->ops->hear(call, &letter.message, letter.peer);
	}
}

static void
hear_from_member(struct fw_member *member, const struct fw_message *message, uint16_t src)
{
	for (uint32_t left = member->active; left != 0; left &= left - 1) {
		struct fw_call *call = &member->calls[__builtin_ctz(left)];

		/* A member that is missing from the call before this one will not come to this one
		 * either. */
		if (message->kind == FW_MESSAGE_ABORT && message->outcome == FW_MISSING &&
		    call->ops == &fw_ring_call && call->previous_key == message->key)
			fw_call_end(call, FW_MISSING, message->culprit);
		if (call->key == message->key && call->ops == &fw_ring_call) {
			if (!call->over)
				call->ops->hear(call, message, src);
			return;
		}
	}
	if (member->early.count == MOST_EARLY)
		fw_fifo_drop(&member->early, 1);
	*(struct fw_letter *)fw_fifo_push(&member->early) =
		(struct fw_letter){.peer = src, .message = *message};
}

static bool
take_message(struct fw_member *member, const struct fw_txn *request)
{
	struct fw_message message;
	struct fw_call *call;

	if (!fw_message_read(request, &message) || message.outcome >= FW_OUTCOMES)
		return false;
	if (message.kind == FW_MESSAGE_READY || message.kind == FW_MESSAGE_ABORT ||
	    message.kind == FW_MESSAGE_ROLL_CALL)
		hear_from_member(member, &message, request->header.src);
	else if (message.kind != FW_MESSAGE_END)
		return message.kind == FW_MESSAGE_PROBE;
	else if ((call = call_of(member, message.handle)) != NULL && call->ops == &fw_switch_call)
		call->ops->hear(call, &message, request->header.src);
	return true;
}

static void
serve(struct fw_service *service, struct fw_txn *request)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	const uint64_t address = request->header.address;
	const uint32_t handle = fw_get_bits(address, FW_WINDOW_HANDLE);
	struct fw_call *call = call_of(member, handle);
	bool done;

	if (!fw_is_window_access(&request->header)) {
		done = take_message(member, request);
	} else {
		done = call != NULL &&
		       call->ops->serve(call, fw_get_bits(handle, FW_HANDLE_PLANE),
					fw_get_bits(address, FW_WINDOW_OFFSET), request);
		if (done)
			call->active_at = fw_call_now(call);
	}
	fw_txn_answer(request, done ? FW_STATUS_OK : FW_STATUS_TARGET_ABORT);
}

static bool
send_letter(struct fw_member *member)
{
	const struct fw_letter *letter = fw_fifo_at(&member->outbox, 0);
	struct fw_txn *request;

	if (fw_accelerator_begin_by(member->accelerator, letter->port, letter->peer, letter->vc,
				    &request) != FW_ROOM)
		return false;
	fw_request_message(request, &letter->message);
	fw_accelerator_submit(member->accelerator, &member->source, request, letter->handle);
	fw_fifo_drop(&member->outbox, 1);
	return true;
}

static bool
issue(struct fw_source *source)
{
	struct fw_member *member = FW_CONTAINER(source, struct fw_member, source);

	if (member->outbox.count > 0 && send_letter(member))
		return true;
	for (uint32_t left = member->active; left != 0;) {
		const uint32_t later = left >> member->turn << member->turn;
		const uint32_t index = __builtin_ctz(later != 0 ? later : left);
		struct fw_call *call = &member->calls[index];

		if (!call->over && call->ops->issue != NULL && call->ops->issue(call)) {
			member->turn = index + 1;
			return true;
		}
		left &= ~(1U << index);
	}
	return false;
}

static void
complete(struct fw_source *source, const struct fw_completion *completion)
{
	struct fw_call *call =
		call_of(FW_CONTAINER(source, struct fw_member, source), completion->cookie);

	if (call != NULL)
		call->ops->complete(call, completion);
}

static void
release_call(struct fw_call *call)
{
	if (call->ops->free != NULL)
		call->ops->free(call);
	call->ops = NULL;
	call->member->active &= ~(1U << (call - call->member->calls));
}

static fw_time
poll(struct fw_service *service)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	fw_time due = FW_NEVER;

	for (uint32_t left = member->active; left != 0; left &= left - 1) {
		struct fw_call *call = &member->calls[__builtin_ctz(left)];
		struct fw_collective *collective = call->collective;
		const fw_time next = call->over ? FW_NEVER : call->ops->poll(call);

		due = FW_MIN(due, next);
		if (call->over) {
			release_call(call);
			collective->done(collective);
			/* It may have started another, which has yet to be polled. */
			due = member->accelerator->node.now;
		}
	}
	if (member->is_source && fw_member_is_idle(member)) {
		fw_accelerator_remove_source(member->accelerator, &member->source);
		member->is_source = false;
	}
	return due;
}

bool
fw_member_is_idle(const struct fw_member *member)
{
	return member->active == 0 && member->outbox.count == 0 && member->source.outstanding == 0;
}

struct fw_member *
fw_member_create(struct fw_accelerator *accelerator)
{
	struct fw_member *member = fw_calloc(1, sizeof(*member));

	member->service = (struct fw_service){serve, poll};
	member->source = (struct fw_source){
		.issue = issue,
		.complete = complete,
		.timeout = 2 * accelerator->node.pod->lifetime,
	};
	member->accelerator = accelerator;
	member->random.state = fw_random_next(&accelerator->node.random);
	/* A program that starts again must not answer to its last life's handles. */
	member->generations = fw_random_next(&member->random);
	member->outbox = member->early = FW_FIFO_OF(struct fw_letter);
	accelerator->service = &member->service;
	return member;
}

void
fw_member_destroy(struct fw_member *member)
{
	if (member == NULL)
		return;
	while (member->active != 0)
		release_call(&member->calls[__builtin_ctz(member->active)]);
	if (member->is_source)
		fw_accelerator_remove_source(member->accelerator, &member->source);
	member->accelerator->service = NULL;
	fw_fifo_free(&member->outbox);
	fw_fifo_free(&member->early);
	free(member);
}

int
fw_member_start(struct fw_member *member, struct fw_group *group, struct fw_collective *collective,
		struct fw_error *error)
{
	const bool is_primitive = fw_collective_is_primitive(collective->type);
	struct fw_signature signature;
	struct fw_call *call;

	if (fw_collective_sign(group, collective, &signature, error) < 0)
		return -1;
	if (member->active == (1U << FW_MAX_COLLECTIVES) - 1)
		return fw_fail(error, "%d collectives are under way already", FW_MAX_COLLECTIVES);
	collective->outcome = FW_DONE;
	collective->culprit = FW_NONE;
	collective->mismatch = (struct fw_mismatch){0};
	collective->busy_retries = 0;
	/* All-to-all has nothing to combine or to copy, so its data goes straight to each member.
	 */
	collective->used_switch =
		is_primitive || (collective->algorithm == FW_ALGORITHM_SWITCH &&
				 fw_group_has_engine(group) && collective->type != FW_ALL_TO_ALL);
	call = &member->calls[__builtin_ctz(~member->active)];
	call->member = member;
	call->ops = collective->used_switch ? &fw_switch_call : &fw_ring_call;
	call->group = group;
	call->collective = collective;
	call->signature = signature;
	call->previous_key = fw_subseed(group->name, group->calls - 1);
	call->key = is_primitive ? 0 : fw_subseed(group->name, group->calls++);
	call->part_bytes = fw_signature_part_bytes(&signature);
	call->active_at = fw_call_now(call);
	call->over = false;
	member->active |= 1U << (call - member->calls);
	if (!member->is_source)
		fw_accelerator_add_source(member->accelerator, &member->source);
	member->is_source = true;
	call->ops->start(call);
	return 0;
}

void
fw_member_cancel(struct fw_member *member, struct fw_collective *collective)
{
	for (uint32_t left = member->active; left != 0; left &= left - 1) {
		struct fw_call *call = &member->calls[__builtin_ctz(left)];

		if (call->collective == collective)
			fw_call_fail(call, FW_CANCELLED, call->group->ids[call->group->rank]);
	}
}
