/* SPDX-License-Identifier: Apache-2.0 */
/* A member's traffic: the way of requests and messages to its calls, and from them. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/call.h"

/* Every other member's READY, for every call that it may have started. */
#define MOST_EARLY (FW_MAX_COLLECTIVES * FW_MAX_ACCELERATORS)

static struct fw_call *
call_at(struct fw_member *member, uint32_t handle, uint32_t *index)
{
	const uint16_t place = member->stripe_at[handle % FW_HANDLE_PLACES];
	struct fw_call *call = &member->calls[place / FW_MAX_PLANES];

	*index = place % FW_MAX_PLANES;
	return call->ops != NULL && *index < call->stripe_count ? call : NULL;
}

/* NULL unless a stripe of an open call has that handle now. */
static struct fw_call *
call_of(struct fw_member *member, uint32_t handle, uint32_t *index)
{
	struct fw_call *call = call_at(member, handle, index);

	return call != NULL && !call->over && call->stripes[*index].handle == handle ? call : NULL;
}

static bool
is_place_taken(struct fw_member *member, uint32_t handle)
{
	uint32_t index;
	const struct fw_call *call = call_at(member, handle, &index);

	return call != NULL && (call->stripes[index].handle - handle) % FW_HANDLE_PLACES == 0;
}

void
fw_call_renew_handle(struct fw_call *call, uint32_t index)
{
	struct fw_member *member = call->member;

	do
		member->last_handle = (member->last_handle + 1) % FW_HANDLES;
	while (is_place_taken(member, member->last_handle));
	call->stripes[index].handle = member->last_handle;
	member->stripe_at[member->last_handle % FW_HANDLE_PLACES] =
		(call - member->calls) * FW_MAX_PLANES + index;
}

struct fw_letter *
fw_member_post(struct fw_member *member, uint16_t peer, uint8_t vc)
{
	struct fw_letter *letter = fw_fifo_push(&member->outbox);

	/* Whoever needs such a message asks for it again, so it need not wait for ever. */
	*letter = (struct fw_letter){.peer = peer,
				     .port = FW_NO_PORT,
				     .vc = vc,
				     .handle = FW_NONE,
				     .timeout = 2 * member->accelerator->node.pod->lifetime};
	return letter;
}

void
fw_member_submit(struct fw_member *member, struct fw_txn *request, uint64_t cookie, fw_time timeout)
{
	member->source.timeout = timeout;
	fw_accelerator_submit(member->accelerator, &member->source, request, cookie);
}

void
fw_letter_to_engine(struct fw_member *member, struct fw_letter *letter, uint16_t port)
{
	letter->port = port;
	if (member->guard != NULL)
		letter->epoch = fw_guard_tunnel(member->guard, port)->epoch;
}

static void
take_numbered(struct fw_member *member, const struct fw_letter *letter)
{
	if (fw_member_take_numbered(member, letter))
		return;
	if (member->early.count == MOST_EARLY)
		fw_fifo_drop(&member->early, 1);
	*(struct fw_letter *)fw_fifo_push(&member->early) = *letter;
}

void
fw_member_take_early(struct fw_member *member, const struct fw_history *history)
{
	struct fw_fifo *early = &member->early;

	for (uint32_t left = early->count; left > 0; left--) {
		const struct fw_letter letter = *(struct fw_letter *)fw_fifo_at(early, 0);

		fw_fifo_drop(early, 1);
		if (letter.message.group == history->name)
			take_numbered(member, &letter);
		else
			*(struct fw_letter *)fw_fifo_push(early) = letter;
	}
}

static bool
take_from_engine(struct fw_member *member, const struct fw_letter *letter)
{
	const struct fw_message *message = &letter->message;
	uint32_t index;
	struct fw_call *call = call_of(member, message->handle, &index);

	if (message->kind == FW_MESSAGE_SUMMONS)
		take_numbered(member, letter);
	else if (message->kind != FW_MESSAGE_END && message->kind != FW_MESSAGE_VERDICT)
		return false;
	else if (call != NULL && call->ops == &fw_switch_call)
		call->ops->hear(call, index, letter);
	return true;
}

static bool
take_message(struct fw_member *member, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	struct fw_letter letter = {.peer = header->src, .port = FW_NO_PORT, .vc = header->vc};

	if (!fw_message_read(request, &letter.message))
		return false;
	if (header->src == header->dst) {
		letter.port = request->credit.port;
		return take_from_engine(member, &letter);
	}
	if (letter.message.kind < FW_MESSAGE_READY || letter.message.kind == FW_MESSAGE_SUMMONS)
		return false;
	if (letter.message.kind >= FW_MESSAGE_QUERY)
		fw_generation_hear(member, &letter);
	else
		take_numbered(member, &letter);
	return true;
}

static void
serve(struct fw_service *service, struct fw_txn *request)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	const uint64_t address = request->header.address;
	uint32_t index;
	struct fw_call *call = call_of(member, fw_get_bits(address, FW_WINDOW_HANDLE), &index);
	enum fw_status status = FW_STATUS_TARGET_ABORT;

	if (member->guard != NULL ? fw_guard_answer_hello(member->guard, request)
				  : fw_target_serve(member->target, request))
		return;
	if (!fw_is_window_access(&request->header)) {
		if (take_message(member, request))
			status = FW_STATUS_OK;
	} else if (call != NULL &&
		   (call->ops == &fw_switch_call) == (request->header.src == request->header.dst)) {
		status = call->ops->serve(call, index, fw_get_bits(address, FW_WINDOW_OFFSET),
					  request);
		if (status != FW_STATUS_TARGET_ABORT)
			call->active_at = fw_call_now(call);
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

	for (uint32_t index = 0; index < outbox->count; index++) {
		const struct fw_letter *letter = fw_fifo_at(outbox, index);
		struct fw_txn *request;

		if (!is_keyed(member, letter) ||
		    fw_accelerator_begin_by(member->accelerator, letter->port, letter->peer,
					    letter->vc, &request) != FW_ROOM)
			continue;
		fw_request_message(request, &letter->message);
		fw_member_submit(member, request,
				 letter->handle | (uint64_t)letter->message.kind
							  << FW_COOKIE_KIND_SHIFT,
				 letter->timeout);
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
	struct fw_member *member = FW_CONTAINER(source, struct fw_member, source);
	const uint64_t kind = completion->cookie >> FW_COOKIE_KIND_SHIFT;
	uint32_t index;
	struct fw_call *call = call_of(member, completion->cookie, &index);

	if (kind >= FW_MESSAGE_QUERY && kind < FW_MESSAGE_KINDS)
		fw_generation_complete(member, completion);
	else if (call != NULL)
		call->ops->complete(call, index, completion);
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
	member->source = (struct fw_source){.issue = issue, .complete = complete};
	member->accelerator = accelerator;
	member->guard = fw_guard_create(accelerator);
	member->random.state = fw_subseed(accelerator->party.incarnation,
					  fw_random_next(&accelerator->node.random));
	member->target = fw_target_create(accelerator);
	member->incarnation = fw_random_next(&member->random);
	member->last_handle = fw_random_below(&member->random, FW_HANDLES);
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
	fw_target_destroy(member->target);
	fw_guard_destroy(member->guard);
	fw_fifo_free(&member->outbox);
	fw_fifo_free(&member->early);
	free(member);
}
