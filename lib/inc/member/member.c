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

	if (message->kind == FW_MESSAGE_JOIN_REQUEST)
		fw_member_dispatch(member, envelope);
	else if (message->kind != FW_MESSAGE_END && message->kind != FW_MESSAGE_RESULT)
		return false;
	else if (call != NULL && call->ops == &fw_switch_call)
		call->ops->receive(call, stripe, envelope);
	return true;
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
	    envelope.message.kind == FW_MESSAGE_JOIN_REQUEST)
		return false;
	if (envelope.message.kind >= FW_MESSAGE_QUERY)
		fw_generation_receive(member, &envelope);
	else
		fw_member_dispatch(member, &envelope);
	return true;
}

static void
serve(struct fw_service *service, struct fw_txn *request)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	const uint64_t address = request->header.address;
	struct fw_stripe *stripe;
	struct fw_call *call = fw_call_of(member, fw_get_bits(address, FW_WINDOW_HANDLE), &stripe);
	enum fw_status status = FW_STATUS_TARGET_ABORT;

	if (member->serves_hello) {
		fw_tunnel_answer(fw_tunnels_at(member, request->credit.port), request);
		return;
	}
	if (member->tunnels == NULL && fw_target_serve(member->target, request))
		return;
	if (!fw_is_window_access(&request->header)) {
		if (take_message(member, request))
			status = FW_STATUS_OK;
	} else if (call != NULL &&
		   (call->ops == &fw_switch_call) == (request->header.src == request->header.dst)) {
		status = call->ops->serve(call, stripe, fw_get_bits(address, FW_WINDOW_OFFSET),
					  request);
		if (status != FW_STATUS_TARGET_ABORT)
			call->active_at = fw_call_now(call);
	}
	fw_window_answer(request, status);
}

static bool
issue(struct fw_source *source)
{
	struct fw_member *member = FW_CONTAINER(source, struct fw_member, source);

	if ((member->tunnels != NULL && fw_tunnels_send_hello(member)) ||
	    (member->outbox.count > 0 && fw_member_send_queued(member)))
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
	struct fw_stripe *stripe;
	struct fw_call *call = fw_call_of(member, completion->cookie, &stripe);

	if (kind >= FW_MESSAGE_QUERY && kind < FW_MESSAGE_KINDS)
		fw_generation_complete(member, completion);
	else if (call != NULL)
		call->ops->complete(call, stripe, completion);
}

static void
start_call(struct fw_call *call, const struct fw_submission *submission)
{
	struct fw_group *group = call->group = submission->group;
	const struct fw_collective *collective = call->collective = submission->collective;

	call->algorithm = collective->used_switch ? &fw_switch_call : &fw_ring_call;
	call->signature = fw_collective_signature(group, collective);
	call->part_bytes = fw_signature_part_bytes(&call->signature);
	call->over = call->is_touched = call->may_be_done = false;
	call->failed_in_backlog = submission->outcome == FW_MISSING;
	call->active_at = fw_call_now(call);
	call->number = fw_collective_is_primitive(collective->type) ? 0 : group->calls++;
	group->vc = collective->vc;
	fw_call_begin(call);
	fw_dispatch_early(group);
	/* Skipping it would put this member's calls out of step with the others'. */
	if (submission->outcome != FW_DONE)
		fw_call_fail(call, submission->outcome, submission->failed_id);
}

static void
start_backlog(struct fw_member *member)
{
	while (member->backlog.count > 0 && member->active != (1U << FW_MAX_COLLECTIVES) - 1) {
		const uint32_t place = __builtin_ctz(~member->active);

		member->active |= 1U << place;
		member->calls[place].member = member;
		start_call(&member->calls[place], fw_fifo_at(&member->backlog, 0));
		fw_fifo_drop(&member->backlog, 1);
	}
}

int
fw_member_start(struct fw_member *member, struct fw_group *group, struct fw_collective *collective,
		struct fw_error *error)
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
	*(struct fw_submission *)fw_fifo_push(&member->backlog) =
		(struct fw_submission){.group = group, .collective = collective};
	start_backlog(member);
	return 0;
}

void
fw_member_cancel(struct fw_member *member, struct fw_collective *collective)
{
	const uint16_t own = member->accelerator->node.config->id;

	for (uint32_t place = 0; place < FW_MAX_COLLECTIVES; place++) {
		if (member->calls[place].collective == collective)
			fw_call_fail(&member->calls[place], FW_CANCELLED, own);
	}
	for (uint32_t index = 0; index < member->backlog.count; index++) {
		struct fw_submission *waiting = fw_fifo_at(&member->backlog, index);

		if (waiting->collective == collective)
			*waiting = (struct fw_submission){waiting->group, collective, FW_CANCELLED,
							  own};
	}
}

/* So a program that repeats a failed call has nothing left under way from before the loss. */
static void
fail_later_calls(const struct fw_call *call)
{
	const struct fw_group *group = call->group;
	const struct fw_fifo *backlog = &call->member->backlog;

	FW_FOREACH_CALL(later, group) {
		if (later->number > call->number)
			fw_call_fail(later, FW_MISSING, fw_call_failed_id(call));
	}
	for (uint32_t index = 0; index < backlog->count && !call->failed_in_backlog; index++) {
		struct fw_submission *later = fw_fifo_at(backlog, index);

		if (later->group == group && later->outcome != FW_CANCELLED &&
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

static fw_time
poll_call(struct fw_member *member, struct fw_call *call)
{
	struct fw_collective *collective = call->collective;
	fw_time due = FW_NEVER;

	if (call->ops == NULL && fw_call_begin(call))
		fw_dispatch_early(call->group);
	if (call->ops != NULL && !call->over)
		due = call->ops->poll(call);
	else if (!call->over && !call->group->generation.is_running)
		due = await_generation(call);
	if (!call->over)
		return due;
	if (collective->outcome == FW_MISSING && !fw_collective_is_primitive(collective->type))
		fail_later_calls(call);
	fw_call_reset(call);
	call->collective = NULL;
	member->active &= ~(1U << (call - member->calls));
	collective->done(collective);
	start_backlog(member);
	/* Another may have started, which has yet to be polled. */
	return member->accelerator->node.now;
}

static fw_time
poll(struct fw_service *service)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	fw_time due = FW_NEVER;

	if (member->tunnels != NULL)
		fw_tunnels_poll(member);
	for (uint32_t place = 0; member->active >> place != 0; place++) {
		const fw_time next = member->active >> place & 1
					     ? poll_call(member, &member->calls[place])
					     : FW_NEVER;

		due = FW_MIN(due, next);
	}
	if (member->tunnels != NULL) {
		const fw_time next = fw_member_prepare_tunnels(member);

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
	       (member->tunnels == NULL || !fw_tunnels_have_hello(member));
}

struct fw_member *
fw_member_create(struct fw_accelerator *accelerator)
{
	struct fw_member *member = fw_calloc(1, sizeof(*member));

	member->service = (struct fw_service){serve, poll};
	member->source = (struct fw_source){.issue = issue, .complete = complete};
	member->accelerator = accelerator;
	if (accelerator->node.keys != NULL)
		fw_tunnels_init(member);
	fw_tree_init(&member->tree, accelerator->node.pod);
	member->random.state = fw_subseed(accelerator->endpoint.incarnation,
					  fw_random_next(&accelerator->node.random));
	member->target = fw_target_create(accelerator);
	member->incarnation = fw_random_next(&member->random);
	member->last_handle = fw_random_below(&member->random, FW_HANDLES);
	member->outbox = member->early = FW_FIFO_OF(struct fw_envelope);
	member->backlog = FW_FIFO_OF(struct fw_submission);
	accelerator->service = &member->service;
	return member;
}

void
fw_member_destroy(struct fw_member *member)
{
	if (member == NULL)
		return;
	for (uint32_t place = 0; place < FW_MAX_COLLECTIVES; place++)
		fw_call_reset(&member->calls[place]);
	fw_groups_detach(member);
	if (member->is_source)
		fw_accelerator_remove_source(member->accelerator, &member->source);
	member->accelerator->service = NULL;
	fw_target_destroy(member->target);
	if (member->tunnels != NULL)
		fw_tunnels_free(member);
	fw_tree_free(&member->tree);
	fw_fifo_free(&member->outbox);
	fw_fifo_free(&member->early);
	fw_fifo_free(&member->backlog);
	free(member);
}
