/* SPDX-License-Identifier: Apache-2.0 */
/* A member's traffic: the way of requests and messages to its calls, and from them. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/call.h"

/* Every other member's READY, for every call that it may have started. */
#define MOST_EARLY (FW_MAX_COLLECTIVES * FW_MAX_ACCELERATORS)
#define MOST_OVERTAKEN 64

static struct fw_call *
call_of(struct fw_member *member, uint32_t handle)
{
	struct fw_call *call = &member->calls[fw_get_bits(handle, FW_HANDLE_CALL)];
	const uint32_t plane = fw_get_bits(handle, FW_HANDLE_PLANE);

	if (handle >= FW_HANDLES || call->ops == NULL || call->over ||
	    plane >= call->stripe_count ||
	    call->stripes[plane].generation != fw_get_bits(handle, FW_HANDLE_GENERATION))
		return NULL;
	return call;
}

struct fw_letter *
fw_member_post(struct fw_member *member, uint16_t peer, uint8_t vc)
{
	struct fw_letter *letter = fw_fifo_push(&member->outbox);

	*letter = (struct fw_letter){.peer = peer, .port = FW_NO_PORT, .vc = vc, .handle = FW_NONE};
	return letter;
}

void
fw_letter_to_engine(struct fw_member *member, struct fw_letter *letter, uint16_t port)
{
	letter->port = port;
	if (member->guard != NULL)
		letter->epoch = fw_guard_tunnel(member->guard, port)->epoch;
}

static bool
is_about(const struct fw_message *message, const struct fw_call *call)
{
	return message->group == call->group->name && message->number == call->number &&
	       !fw_collective_is_primitive(call->signature.type);
}

struct fw_call *
fw_member_find_call(struct fw_member *member, const struct fw_message *message)
{
	FW_FOREACH_CALL(call, member) {
		if (is_about(message, call))
			return call;
	}
	return NULL;
}

void
fw_call_take_early(struct fw_call *call)
{
	struct fw_fifo *early = &call->member->early;

	for (uint32_t left = early->count; left > 0; left--) {
		const struct fw_letter letter = *(struct fw_letter *)fw_fifo_at(early, 0);

		fw_fifo_drop(early, 1);
		if (call->ops != NULL && is_about(&letter.message, call))
			fw_call_hear(call, &letter.message, letter.peer);
		else if (letter.message.group != call->group->name ||
			 letter.message.number >= call->number ||
			 fw_member_find_call(call->member, &letter.message) != NULL)
			*(struct fw_letter *)fw_fifo_push(early) = letter;
	}
}

/* On a ring, some may finish a call that fails for others. Their next one would lack the same
 * member. */
static void
fail_next_call(struct fw_member *member, const struct fw_message *abort)
{
	struct fw_message next = *abort;
	struct fw_call *call;

	next.number++;
	call = fw_member_find_call(member, &next);
	if (call != NULL && call->ops == &fw_ring_call &&
	    call->group->history->done_before == next.number)
		fw_call_fail(call, FW_MISSING, abort->culprit);
}

static void
hear_from_member(struct fw_member *member, const struct fw_txn *request,
		 const struct fw_message *message)
{
	struct fw_call *call = fw_member_find_call(member, message);

	if (call != NULL && call->ops != NULL && !call->over) {
		fw_call_hear(call, message, request->header.src);
	} else if (fw_member_recall(member, request, message)) {
		if (message->kind == FW_MESSAGE_ABORT && message->outcome == FW_MISSING)
			fail_next_call(member, message);
	} else if (message->kind != FW_MESSAGE_VERDICT) {
		if (member->early.count == MOST_EARLY)
			fw_fifo_drop(&member->early, 1);
		*(struct fw_letter *)fw_fifo_push(&member->early) =
			(struct fw_letter){.peer = request->header.src, .message = *message};
	}
}

static bool
take_message(struct fw_member *member, const struct fw_txn *request)
{
	const bool is_from_engine = request->header.src == request->header.dst;
	struct fw_message message;
	struct fw_call *call;

	if (!fw_message_read(request, &message))
		return false;
	if (is_from_engine && message.kind == FW_MESSAGE_SUMMONS) {
		fw_member_take_summons(member, request, &message);
	} else if (is_from_engine &&
		   (message.kind == FW_MESSAGE_END || message.kind == FW_MESSAGE_VERDICT)) {
		call = call_of(member, message.handle);
		if (call != NULL && call->ops == &fw_switch_call)
			call->ops->hear(call, &message, request->header.src);
	} else if (!is_from_engine && message.kind == FW_MESSAGE_FAREWELL) {
		fw_member_take_farewell(member, &message, request->header.src);
	} else if (!is_from_engine &&
		   (message.kind == FW_MESSAGE_READY || message.kind == FW_MESSAGE_ABORT ||
		    message.kind == FW_MESSAGE_ROLL_CALL || message.kind == FW_MESSAGE_VERDICT)) {
		hear_from_member(member, request, &message);
	} else {
		return message.kind == FW_MESSAGE_PROBE;
	}
	return true;
}

static void
serve(struct fw_service *service, struct fw_txn *request)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	const uint64_t address = request->header.address;
	const uint32_t handle = fw_get_bits(address, FW_WINDOW_HANDLE);
	struct fw_call *call = call_of(member, handle);
	enum fw_status status = FW_STATUS_TARGET_ABORT;

	if (member->guard != NULL && fw_guard_answer_hello(member->guard, request))
		return;
	if (!fw_is_window_access(&request->header)) {
		if (take_message(member, request))
			status = FW_STATUS_OK;
	} else if (call != NULL &&
		   (call->ops == &fw_switch_call) == (request->header.src == request->header.dst)) {
		status = call->ops->serve(call, fw_get_bits(handle, FW_HANDLE_PLANE),
					  fw_get_bits(address, FW_WINDOW_OFFSET), request);
		if (status != FW_STATUS_TARGET_ABORT) {
			call->active_at = fw_call_now(call);
			call->group->history->is_newcomer &=
				fw_collective_is_primitive(call->signature.type);
		}
	}
	fw_window_answer(request, status);
}

static bool
is_keyed(struct fw_member *member, const struct fw_letter *letter)
{
	return member->guard == NULL || letter->port == FW_NO_PORT ||
	       fw_tunnel_is_ready(fw_guard_tunnel(member->guard, letter->port), letter->vc);
}

/* A letter that finds no room holds up only those to the same place. */
static bool
send_letter(struct fw_member *member)
{
	struct fw_fifo *outbox = &member->outbox;

	for (uint32_t index = 0; index < FW_MIN(outbox->count, MOST_OVERTAKEN); index++) {
		const struct fw_letter *letter = fw_fifo_at(outbox, index);
		struct fw_txn *request;

		if (!is_keyed(member, letter) ||
		    fw_accelerator_begin_by(member->accelerator, letter->port, letter->peer,
					    letter->vc, &request) != FW_ROOM)
			continue;
		fw_request_message(request, &letter->message);
		fw_accelerator_submit(member->accelerator, &member->source, request,
				      letter->handle | (uint64_t)letter->message.kind
							       << FW_COOKIE_KIND_SHIFT);
		for (; index > 0; index--)
			memcpy(fw_fifo_at(outbox, index), fw_fifo_at(outbox, index - 1),
			       sizeof(*letter));
		fw_fifo_drop(outbox, 1);
		return true;
	}
	return false;
}

static bool
issue(struct fw_source *source)
{
	struct fw_member *member = FW_CONTAINER(source, struct fw_member, source);

	if ((member->guard != NULL && fw_guard_say_hello(member->guard, source)) ||
	    (member->outbox.count > 0 && send_letter(member)))
		return true;
	for (uint32_t left = member->active; left != 0;) {
		const uint32_t later = left >> member->turn << member->turn;
		const uint32_t index = __builtin_ctz(later != 0 ? later : left);
		struct fw_call *call = &member->calls[index];

		if (!call->over && call->ops != NULL && call->ops->issue != NULL &&
		    call->ops->issue(call)) {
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

/* Drops the letters that were meant for a tunnel's last epoch, and has keys made for the rest. */
static fw_time
prepare_tunnels(struct fw_member *member)
{
	struct fw_fifo *outbox = &member->outbox;

	for (uint32_t left = outbox->count; left > 0; left--) {
		const struct fw_letter letter = *(struct fw_letter *)fw_fifo_at(outbox, 0);
		struct fw_tunnel *tunnel = letter.port == FW_NO_PORT
						   ? NULL
						   : fw_guard_tunnel(member->guard, letter.port);

		fw_fifo_drop(outbox, 1);
		if (tunnel != NULL && letter.epoch != tunnel->epoch)
			continue;
		if (tunnel != NULL)
			fw_tunnel_is_ready(tunnel, letter.vc);
		*(struct fw_letter *)fw_fifo_push(outbox) = letter;
	}
	return fw_guard_poll(member->guard);
}

static fw_time
poll(struct fw_service *service)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	fw_time due = FW_NEVER;

	if (member->guard != NULL)
		fw_guard_poll(member->guard);
	FW_FOREACH_CALL(call, member) {
		const fw_time next = fw_call_poll(call);

		due = FW_MIN(due, next);
	}
	if (member->guard != NULL) {
		const fw_time next = prepare_tunnels(member);

		due = FW_MIN(due, next);
	}
	if (member->is_source == fw_member_is_idle(member)) {
		member->is_source = !member->is_source;
		if (member->is_source)
			fw_accelerator_add_source(member->accelerator, &member->source);
		else
			fw_accelerator_remove_source(member->accelerator, &member->source);
	}
	return due;
}

bool
fw_member_is_idle(const struct fw_member *member)
{
	return member->active == 0 && member->outbox.count == 0 &&
	       member->source.outstanding == 0 &&
	       (member->guard == NULL || !fw_guard_has_hello(member->guard));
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
	member->guard = fw_guard_create(accelerator);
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
	FW_FOREACH_CALL(call, member)
		fw_call_release(call);
	fw_history_free_all(&member->histories);
	if (member->is_source)
		fw_accelerator_remove_source(member->accelerator, &member->source);
	member->accelerator->service = NULL;
	fw_guard_destroy(member->guard);
	fw_fifo_free(&member->outbox);
	fw_fifo_free(&member->early);
	free(member);
}
