/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps, sends and fetches the results of small calls, on the accelerator's worker. */
#include "inc/member/small.h"

#include "base/alloc.h"

/* A member that has had no piece for so many round trips asks the next. */
#define ASK_PAUSE 64
#define LONGEST_ASK_PAUSE (25 * FW_MS)

static bool
is_broadcast_root(const struct fw_call *call)
{
	return call->signature.type == FW_BROADCAST && call->group->rank == call->collective->root;
}

void
fw_small_begin(struct fw_call *call)
{
	const struct fw_stripe_layout layout =
		fw_layout_of(&call->signature, call->group->size, 0, 1);
	const uint32_t bytes = layout.parts * layout.bytes;
	struct fw_kept_result *kept = fw_realloc(NULL, 1, sizeof(*kept) + bytes);

	*kept = (struct fw_kept_result){
		.group = call->group, .bytes = bytes, .is_whole = is_broadcast_root(call)};
	if (kept->is_whole || layout.type == FW_ALL_GATHER)
		memcpy(kept->data + (kept->is_whole ? 0 : call->group->rank * call->part_bytes),
		       call->collective->input, call->part_bytes);
	call->kept = kept;
}

void
fw_small_finish(struct fw_call *call, const struct fw_stripe *stripe, bool all_have_it)
{
	const struct fw_collective *collective = call->collective;
	const bool is_root = call->group->rank == collective->root;
	struct fw_kept_result *kept = call->kept;

	/* In place, the memory of a broadcast's root may be read-only. */
	if (collective->type == FW_REDUCE_SCATTER)
		memcpy(collective->output, kept->data + call->group->rank * call->part_bytes,
		       call->part_bytes);
	else if (collective->output != NULL && (collective->type != FW_REDUCE || is_root) &&
		 !(is_broadcast_root(call) && collective->output == collective->input))
		memcpy(collective->output, kept->data, kept->bytes);
	fw_call_end(call, FW_DONE, FW_NONE);
	if (all_have_it)
		return;
	kept->number = call->number;
	kept->signature = call->signature;
	if (stripe != NULL) {
		kept->circuit = stripe->circuit;
		kept->epoch = stripe->epoch;
		kept->key = fw_attempt_key(call->key, 0, &stripe->route.tree);
		TAILQ_INSERT_TAIL(&call->member->unended, kept, in_unended);
	}
	TAILQ_INSERT_TAIL(&call->group->kept, kept, in_group);
	call->group->kept_count++;
	call->kept = NULL;
}

static void
send_piece(const struct fw_kept_result *kept, uint32_t at, uint16_t peer)
{
	const struct fw_group *group = kept->group;
	struct fw_message *piece =
		&fw_group_post(group, FW_MESSAGE_PIECE,
			       fw_call_key(group->generation.name, kept->number), peer, group->vc)
			 ->message;

	piece->number = kept->number;
	piece->signature = kept->signature;
	piece->from = at / FW_PIECE_BYTES;
	memcpy(piece->piece, kept->data + at, FW_MIN(kept->bytes - at, FW_PIECE_BYTES));
}

/* Those who had yet to join a broadcast would wait for its root. A piece makes them fetch the rest.
 */
static void
lose_end(struct fw_kept_result *kept)
{
	const struct fw_group *group = kept->group;

	fw_kept_expect_no_end(kept);
	if (kept->signature.type != FW_BROADCAST || kept->signature.root != group->node->config->id)
		return;
	for (uint32_t rank = 0; rank < group->size; rank++) {
		if (rank != group->rank)
			send_piece(kept, 0, group->ids[rank]);
	}
}

void
fw_small_poll(struct fw_member *member)
{
	FW_FOREACH_KEPT(kept, &member->unended, in_unended) {
		if (fw_member_circuit(member, kept->circuit->port)->epoch == kept->epoch)
			return;
		lose_end(kept);
	}
}

void
fw_small_take_end(struct fw_member *member, const struct fw_message *message)
{
	const bool is_done = message->kind == FW_MESSAGE_END && message->outcome == FW_DONE;

	FW_FOREACH_KEPT(kept, &member->unended, in_unended) {
		if (kept->key != message->key)
			continue;
		kept->group->shortest_timeout = is_done ? message->timeout : 0;
		if (is_done)
			fw_kept_drop(kept);
		else
			lose_end(kept);
		return;
	}
}

bool
fw_small_awaits_end(struct fw_member *member, uint64_t key)
{
	FW_FOREACH_KEPT(kept, &member->unended, in_unended) {
		if ((key == FW_EVERY_CALL || kept->key == key) &&
		    !member->owner.node->link_at[kept->circuit->port]->suspect &&
		    fw_member_circuit(member, kept->circuit->port)->epoch == kept->epoch)
			return true;
	}
	return false;
}

const struct fw_kept_result *
fw_small_find(const struct fw_group *group, uint64_t number)
{
	FW_FOREACH_KEPT(kept, &group->kept, in_group) {
		if (kept->number == number)
			return kept;
	}
	return NULL;
}

void
fw_small_send(const struct fw_kept_result *kept, uint16_t peer)
{
	for (uint32_t at = 0; at < kept->bytes; at += FW_PIECE_BYTES)
		send_piece(kept, at, peer);
}

uint16_t
fw_small_holder(const struct fw_call *call)
{
	return call->ops == &fw_fetch_call ? call->kept->holder : call->group->node->config->id;
}

static uint16_t
member_after(const struct fw_group *group, uint32_t id)
{
	const uint32_t next = fw_id_set_next(&group->members, id + 1);

	return next != FW_NONE ? next : fw_id_set_next(&group->members, 0);
}

void
fw_call_conclude(struct fw_call *call, uint32_t holder)
{
	struct fw_kept_result *kept = call->kept;

	if (kept == NULL) {
		fw_call_end(call, FW_DONE, FW_NONE);
	} else if (kept->is_whole) {
		fw_small_finish(call, NULL, false);
	} else {
		fw_call_reset(call);
		call->ops = &fw_fetch_call;
		call->stripe_count = 1;
		fw_call_renew_handle(call, call->stripes);
		call->key = fw_call_key(call->group->generation.name, call->number);
		call->is_touched = true;
		call->active_at = fw_call_now(call);
		if (holder == FW_NONE)
			holder = call->signature.type == FW_BROADCAST
					 ? call->signature.root
					 : fw_id_set_next(&call->group->members, 0);
		kept->holder = holder;
		kept->pieces_left = (kept->bytes + FW_PIECE_BYTES - 1) / FW_PIECE_BYTES;
		memset(kept->pieces, 0, sizeof(kept->pieces));
		kept->ask_at = 0;
		kept->lacks_holder = kept->has_restarted = false;
	}
}

static fw_time
ask_pause(const struct fw_call *call)
{
	return FW_MIN(ASK_PAUSE * (call->group->node->links[0].clock.round_trip + 1),
		      LONGEST_ASK_PAUSE);
}

static void
take_piece(struct fw_call *call, struct fw_stripe *stripe FW_UNUSED,
	   const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;
	struct fw_kept_result *kept = call->kept;
	const uint64_t at = (uint64_t)message->from * FW_PIECE_BYTES;
	const uint64_t bit = UINT64_C(1) << message->from % 64;

	if (message->kind == FW_MESSAGE_RESULT && message->outcome == FW_MISSING &&
	    envelope->peer == kept->holder)
		kept->has_restarted = true;
	if (message->kind != FW_MESSAGE_PIECE || at >= kept->bytes ||
	    (kept->pieces[message->from / 64] & bit))
		return;
	kept->pieces[message->from / 64] |= bit;
	memcpy(kept->data + at, message->piece, FW_MIN(kept->bytes - at, FW_PIECE_BYTES));
	call->active_at = fw_call_now(call);
	kept->ask_at = call->active_at + ask_pause(call);
	kept->lacks_holder = false;
	if (--kept->pieces_left == 0)
		fw_small_finish(call, NULL, false);
}

static void
note_answer(struct fw_call *call, struct fw_stripe *stripe FW_UNUSED,
	    const struct fw_completion *completion)
{
	struct fw_kept_result *kept = call->kept;

	if (completion->dst == kept->holder &&
	    kept->lacks_holder != (completion->status != FW_STATUS_OK || kept->has_restarted)) {
		kept->lacks_holder = !kept->lacks_holder;
		kept->tried = (struct fw_id_set){0};
	}
	fw_id_set_add(&kept->tried, completion->dst);
}

/* The first that it asks may have died, or be fetching too. So it asks each in turn, ever less
 * often, until all have answered or are out of reach. One that is silent may still have it. */
static fw_time
poll_fetch(struct fw_call *call)
{
	struct fw_kept_result *kept = call->kept;
	const fw_time now = fw_call_now(call);
	const fw_time deadline = fw_deadline(call->active_at, call->collective->timeout, 0);

	if (deadline <= now || (kept->ask_at <= now && kept->lacks_holder &&
				fw_id_set_count(&kept->tried) == call->group->size - 1))
		fw_call_fail(call, FW_MISSING, kept->holder);
	if (call->over || kept->ask_at > now)
		return FW_MIN(deadline, kept->ask_at);
	kept->asked = kept->ask_at == 0 ? kept->holder : member_after(call->group, kept->asked);
	if (kept->asked == call->group->node->config->id)
		kept->asked = member_after(call->group, kept->asked);
	fw_call_post(call, FW_MESSAGE_FETCH, kept->asked);
	kept->ask_at = now + FW_MAX(ask_pause(call), (now - call->active_at) / 8);
	return FW_MIN(deadline, kept->ask_at);
}

static void
tell_nobody(struct fw_call *call FW_UNUSED)
{
}

static bool
has_succeeded_elsewhere(struct fw_call *call FW_UNUSED)
{
	return true;
}

const struct fw_call_ops fw_fetch_call = {
	.receive = take_piece,
	.complete = note_answer,
	.poll = poll_fetch,
	.give_up = tell_nobody,
	.stop = has_succeeded_elsewhere,
};
