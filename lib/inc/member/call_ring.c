/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs a call on the ring (ring.h), on the accelerator's worker: how members find each other ready,
 * find one missing, and agree on the end.
 */
#include "inc/member/ring.h"

/* After a loss, a member that cannot be reached is asked again so many times within the timeout. */
#define READY_TRIES 64
#define LONGEST_READY_PAUSE (25 * FW_MS)
/* A member that gets nowhere asks those that it waits for whether they are there. */
#define PROBES 4
#define LONGEST_PROBE_PAUSE (100 * FW_MS)

/* The member that has that flow to this one. */
static uint16_t
sender_of(const struct fw_call *call, uint32_t flow)
{
	return fw_ring_id_after(call, call->ring->size - 1 - flow);
}

static void
lose_peer(struct fw_call *call, uint16_t peer)
{
	if (fw_node_is_cut_off(call->group->node))
		fw_call_fail(call, FW_NO_SWITCH, FW_NONE);
	else
		fw_call_fail(call, FW_MISSING, peer);
}

/*
 * A message is sent again once, since it may have gone to its receiver's last incarnation. A call
 * that repeats a broken one keeps trying: it waits for the member to start again.
 */
static void
miss_message(struct fw_call *call, const struct fw_completion *completion)
{
	const uint16_t peer = completion->dst;
	struct fw_ring *ring = call->ring;
	const fw_time pause = FW_MIN(call->collective->timeout / READY_TRIES, LONGEST_READY_PAUSE);
	const fw_time now = fw_call_now(call);

	if (!fw_id_set_has(&ring->missed, peer))
		ring->ready_again_at = ring->missed_at = now;
	else if (completion->issued_at < ring->missed_at)
		ring->ready_again_at = now;
	else if (call->group->is_repeating && !call->is_touched &&
		 !fw_node_is_cut_off(call->group->node))
		ring->ready_again_at = FW_MIN(ring->ready_again_at, now + pause + 1);
	else
		lose_peer(call, peer);
	fw_id_set_add(&ring->missed, peer);
}

static void
count_vote(struct fw_ring *ring, uint16_t id)
{
	ring->votes += !fw_id_set_has(&ring->voters, id);
	fw_id_set_add(&ring->voters, id);
}

static void
complete(struct fw_call *call, struct fw_stripe *stripe FW_UNUSED,
	 const struct fw_completion *completion)
{
	struct fw_ring *ring = call->ring;
	const uint64_t kind = completion->cookie >> FW_COOKIE_KIND_SHIFT;

	ring->unanswered_readies -= kind == FW_MESSAGE_READY;
	if (kind == FW_MESSAGE_PROBE)
		fw_id_set_remove(&ring->probed, completion->dst);
	if (ring->has_voted) {
		/* One that is only silent has not voted, even when the message times out. */
		if (completion->status != FW_STATUS_OK &&
		    fw_call_now(call) - completion->issued_at < call->collective->timeout) {
			count_vote(ring, completion->dst);
			ring->out_of_reach = completion->dst;
		}
	} else if (completion->status == FW_STATUS_PROTECTION_VIOLATION) {
		fw_call_fail(call, FW_REFUSED, completion->dst);
	} else if (kind != FW_COOKIE_DATA) {
		if (completion->status != FW_STATUS_OK)
			miss_message(call, completion);
	} else if (completion->status == FW_STATUS_OK) {
		ring->unanswered--;
		call->active_at = fw_call_now(call);
	} else if (completion->status != FW_STATUS_TARGET_ABORT) {
		/* After a target abort the peer has given up, and its ABORT says why. */
		lose_peer(call, completion->dst);
	}
}

/* One that has voted may not fail for a death, so it passes the news to those that may. */
static void
take_probe(struct fw_call *call, const struct fw_envelope *probe)
{
	struct fw_message *vote;

	if (!call->ring->has_voted && (probe->message.flags & FW_FLAG_OUT_OF_REACH)) {
		fw_call_fail(call, FW_MISSING, probe->message.failed_id);
		return;
	}
	vote = &fw_call_post(call, FW_MESSAGE_VOTE, probe->peer)->message;
	vote->flags = call->ring->has_voted ? 0 : FW_FLAG_NOT_YET;
	vote->idle_for = fw_call_now(call) - call->active_at;
}

/* A message whose response was lost comes again. It is no progress, or those who wait would keep
 * each other waiting. */
static void
receive(struct fw_call *call, struct fw_stripe *stripe FW_UNUSED,
	const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;
	struct fw_ring *ring = call->ring;
	const uint32_t flow = fw_ring_flow_to(ring, fw_group_rank_of(call->group, envelope->peer));

	fw_id_set_add(&ring->present, envelope->peer);
	if (message->kind == FW_MESSAGE_RESULT && ring->has_voted) {
		fw_call_end(call, FW_DONE, FW_NONE);
	} else if (message->kind == FW_MESSAGE_VOTE && !(message->flags & FW_FLAG_NOT_YET)) {
		count_vote(ring, envelope->peer);
	} else if (message->kind == FW_MESSAGE_VOTE && ring->has_voted) {
		/* That member's progress is ours. */
		if (message->idle_for < fw_call_now(call) - call->active_at)
			call->active_at = fw_call_now(call) - message->idle_for;
	} else if (message->kind == FW_MESSAGE_PROBE) {
		take_probe(call, envelope);
	} else if (message->kind == FW_MESSAGE_CREDIT) {
		ring->flows[0].credited = FW_MAX(ring->flows[0].credited, message->blocks);
	} else if (message->kind == FW_MESSAGE_READY && flow < ring->flow_count &&
		   ring->flows[flow].handle == FW_NONE) {
		ring->flows[flow].handle = message->handle;
		ring->unready--;
		if (ring->type == FW_ALL_TO_ALL)
			ring->flows[flow].window =
				message->window > 0 ? message->window : ring->blocks;
		call->active_at = fw_call_now(call);
	}
}

/* A member that has not said that it is ready, or FW_NONE. */
static uint32_t
first_unready(const struct fw_call *call)
{
	for (uint32_t flow = 0; flow < call->ring->flow_count; flow++) {
		if (call->ring->flows[flow].handle == FW_NONE)
			return fw_ring_id_after(call, flow + 1);
	}
	return FW_NONE;
}

/* One of these members that is not among those, or FW_NONE. */
static uint32_t
first_outside(const struct fw_id_set *these, const struct fw_id_set *those)
{
	uint32_t id = fw_id_set_next(these, 0);

	while (id != FW_NONE && fw_id_set_has(those, id))
		id = fw_id_set_next(these, id + 1);
	return id;
}

/* Asks so many of the members before this one, unless they have yet to answer. */
static void
probe(struct fw_call *call, uint32_t count)
{
	struct fw_ring *ring = call->ring;

	for (uint32_t flow = 0; flow < count; flow++) {
		const uint16_t peer = sender_of(call, flow);
		struct fw_message *message;

		if (fw_id_set_has(&ring->probed, peer))
			continue;
		fw_id_set_add(&ring->probed, peer);
		message = &fw_call_post(call, FW_MESSAGE_PROBE, peer)->message;
		if (ring->out_of_reach != FW_NONE && ring->out_of_reach != peer) {
			message->flags = FW_FLAG_OUT_OF_REACH;
			message->failed_id = ring->out_of_reach;
		}
	}
	ring->probed_at = fw_call_now(call);
}

/* A member that has not answered, or FW_NONE. */
static uint32_t
first_silent(const struct fw_call *call, bool probes_have_had_time)
{
	const struct fw_ring *ring = call->ring;

	if (ring->unanswered > 0 && ring->flow_count == 1)
		return fw_ring_id_after(call, 1);
	return probes_have_had_time ? first_outside(&ring->probed, &ring->voters) : FW_NONE;
}

/* A member that has sent nothing in this call, or else one that this member waits for. */
static uint32_t
last_suspect(const struct fw_call *call)
{
	const struct fw_ring *ring = call->ring;
	const uint32_t absent = first_outside(&call->group->members, &ring->present);

	if (absent != FW_NONE)
		return absent;
	return ring->has_voted ? first_outside(&call->group->members, &ring->voters)
			       : sender_of(call, 0);
}

/*
 * Everyone waits for a member that is gone. Its neighbours can tell which it is, and give up first.
 * If they have longer timeouts, this member must ask all the others who is there.
 */
static fw_time
give_up_in_turn(struct fw_call *call)
{
	enum {
		SILENT,
		UNREADY,
		ASK_ALL,
		LAST = FW_MOST_GRACE
	};
	const fw_time now = fw_call_now(call), timeout = call->collective->timeout;
	unsigned int turn = 0;
	uint32_t suspect;
	bool has_asked_all;

	while (turn <= LAST && fw_deadline(call->active_at, timeout, turn) <= now)
		turn++;
	if (turn == SILENT)
		return fw_deadline(call->active_at, timeout, turn);
	has_asked_all = call->ring->probed_at > call->active_at + timeout;
	suspect = first_silent(call, !has_asked_all || turn > LAST);
	if (suspect == FW_NONE && turn > UNREADY)
		suspect = first_unready(call);
	if (suspect == FW_NONE && turn > LAST)
		suspect = last_suspect(call);
	if (suspect != FW_NONE)
		fw_call_fail(call, FW_MISSING, suspect);
	else if (turn > ASK_ALL && !has_asked_all)
		probe(call, call->ring->size - 1);
	return fw_deadline(call->active_at, timeout, turn);
}

/* The last probe goes early enough for an answer to have come by the deadline. One that has voted
 * probes all the others, since the leader may have died. */
static fw_time
watch(struct fw_call *call)
{
	struct fw_ring *ring = call->ring;
	const fw_time now = fw_call_now(call), timeout = call->collective->timeout;
	const fw_time pause = FW_MIN(timeout / PROBES + 1, LONGEST_PROBE_PAUSE);
	const fw_time probe_at = FW_MAX(call->active_at, ring->probed_at) + pause;

	if (probe_at + pause / 2 >= fw_deadline(call->active_at, timeout, 0))
		return give_up_in_turn(call);
	if (now < probe_at)
		return probe_at;
	probe(call, ring->has_voted ? ring->size - 1 : ring->flow_count);
	return now + pause / 2 + 1;
}

static void
send_ready(struct fw_call *call)
{
	struct fw_ring *ring = call->ring;

	ring->ready_again_at = FW_NEVER;
	ring->unanswered_readies += ring->flow_count;
	for (uint32_t flow = 0; flow < ring->flow_count; flow++)
		fw_call_post(call, FW_MESSAGE_READY, sender_of(call, flow))->message.window =
			ring->staged_blocks;
	if (ring->origin != FW_NONE)
		fw_ring_give_credit(call);
}

static bool
has_result(struct fw_call *call)
{
	return call->ring->to_come + call->ring->unsent == 0;
}

/* On a ring the leader counts the votes, so that a member need not know all the others. */
static fw_time
poll(struct fw_call *call)
{
	struct fw_ring *ring = call->ring;
	const uint16_t own = call->group->node->config->id;
	const uint16_t leader = fw_id_set_next(&call->group->members, 0);
	fw_time due;

	/* Nobody would be left to repeat a READY. */
	if (!ring->has_voted && has_result(call) && ring->unanswered + ring->passing.count == 0 &&
	    ring->unready + ring->unanswered_readies == 0 && ring->ready_again_at == FW_NEVER) {
		ring->has_voted = true;
		call->active_at = fw_call_now(call);
		count_vote(ring, own);
		if (ring->type == FW_ALL_TO_ALL)
			fw_call_post_to_all(call, FW_MESSAGE_VOTE);
		else if (own != leader)
			fw_call_post(call, FW_MESSAGE_VOTE, leader);
	}
	if (ring->votes == ring->size) {
		fw_call_end(call, FW_DONE, FW_NONE);
		if (ring->type != FW_ALL_TO_ALL && own == leader)
			fw_call_post_to_all(call, FW_MESSAGE_RESULT);
		return FW_NEVER;
	}
	due = watch(call);
	if (!call->over && ring->ready_again_at <= fw_call_now(call))
		send_ready(call);
	return FW_MIN(due, ring->ready_again_at);
}

static void
start(struct fw_call *call)
{
	call->stripe_count = 1;
	fw_call_renew_handle(call, call->stripes);
	fw_ring_create(call);
	if (call->ring->size == 1)
		fw_call_end(call, FW_DONE, FW_NONE);
	else
		send_ready(call);
}

static void
give_up(struct fw_call *call)
{
	fw_call_post_to_all(call, FW_MESSAGE_ABORT);
}

const struct fw_call_ops fw_ring_call = {
	.start = start,
	.serve = fw_ring_serve,
	.receive = receive,
	.issue = fw_ring_issue,
	.complete = complete,
	.poll = poll,
	.give_up = give_up,
	.stop = has_result,
	.free = fw_ring_free,
};
