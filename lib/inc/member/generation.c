/* SPDX-License-Identifier: Apache-2.0 */
/* Agrees on a group's generation, and stops and resumes its calls, on the accelerator's worker. */
#include "inc/member/generation.h"

#include "base/alloc.h"
#include "inc/member/small.h"

/* A member without a view asks again after so many round trips, and then ever less often. */
#define FIRST_PAUSE 32
#define LONGEST_PAUSE (25 * FW_MS)
#define LEAST_ASKS 8

/* What the leader has of one member. */
struct fw_member_status {
	struct fw_nonce nonce;
	bool has_come;
};

static uint16_t
leader_of(const struct fw_group *group)
{
	return fw_id_set_next(&group->members, 0);
}

static struct fw_member_status *
report_of(const struct fw_group *group, uint16_t id)
{
	return &group->generation.reports[fw_id_set_position(&group->members, id)];
}

static uint64_t
draw_token(struct fw_member *member)
{
	return fw_random_next(&member->random) | 1;
}

static struct fw_message *
post(struct fw_group *group, enum fw_message_kind kind, uint16_t peer, struct fw_nonce nonce)
{
	struct fw_envelope *envelope =
		fw_group_post(group, kind, group->generation.token, peer, group->vc);

	fw_id_set_add(&group->generation.unanswered, peer);
	envelope->handle = (uint32_t)group->name;
	envelope->message.nonce = nonce;
	return &envelope->message;
}

/* The number that the group's next call would get, after those in the backlog. */
static uint64_t
next_to_submit(const struct fw_group *group)
{
	uint64_t number = group->calls;

	for (uint32_t index = 0; index < group->backlog.count; index++) {
		const struct fw_submission *waiting = fw_fifo_at(&group->backlog, index);

		number += !fw_collective_is_primitive(waiting->collective->type);
	}
	return number;
}

/*
 * A call that was meant for a member's last incarnation fails. One that was started after a failure
 * is a repetition, which waits for the new one. A member that has met nobody yet asks for nothing:
 * to it, a new incarnation is only late.
 */
static uint64_t
resume_at(const struct fw_group *group)
{
	uint64_t first = FW_MAX(group->failed_before, group->generation.resume_at);

	if (!group->has_succeeded)
		return group->first_call;
	if (!group->is_repeating)
		return FW_MAX(first, next_to_submit(group));
	FW_FOREACH_CALL(call, group) {
		if (call->is_touched)
			first = FW_MAX(first, call->number + 1);
	}
	return first;
}

static struct fw_call_progress
own_progress(const struct fw_group *group)
{
	struct fw_call_progress progress = {
		.done = group->done,
		.may_be_done_before = group->generation.name == 0 ? UINT64_MAX : group->done.before,
		.resume_at = resume_at(group),
	};

	FW_FOREACH_CALL(call, group) {
		if (call->may_be_done)
			progress.may_be_done_before =
				FW_MAX(progress.may_be_done_before, call->number + 1);
	}
	return progress;
}

static void
send_status(struct fw_group *group, uint8_t flags)
{
	struct fw_message *status =
		post(group, FW_MESSAGE_STATUS, leader_of(group), group->generation.nonce);

	status->flags = flags | (group->generation.is_running ? 0 : FW_FLAG_STOP);
	status->progress = own_progress(group);
}

static void
stop(struct fw_group *group)
{
	struct fw_generation *generation = &group->generation;

	if (!generation->is_running)
		return;
	generation->is_running = false;
	generation->awaited = leader_of(group);
	generation->ask_at = generation->pause = 0;
	generation->cut_off_since = FW_NEVER;
	FW_FOREACH_CALL(call, group) {
		if (call->ops != NULL)
			call->may_be_done = call->ops->stop(call);
		fw_call_reset(call);
		fw_call_wake(call);
	}
}

static void
resume_calls(struct fw_group *group, const struct fw_call_progress *view)
{
	FW_FOREACH_CALL(call, group) {
		if ((call->may_be_done || call->kept != NULL) &&
		    fw_done_calls_have(view->done, call->number))
			fw_call_conclude(call, FW_NONE);
	}
	FW_FOREACH_CALL(call, group) {
		call->may_be_done = false;
		if (call->ops == NULL && (call->is_touched || call->number < view->resume_at))
			fw_call_end(call, FW_MISSING, group->generation.restarted);
	}
	fw_done_calls_add(&group->done, view->done);
	group->departed = (struct fw_id_set){0};
	fw_group_solicit(group);
	fw_group_wake(group);
	fw_dispatch_early(group);
}

static void
install(struct fw_group *group, uint64_t name, uint16_t restarted,
	const struct fw_call_progress *view)
{
	struct fw_generation *generation = &group->generation;

	/* Surviving members keep their numbers, and a new incarnation starts at theirs. */
	if (generation->name == 0)
		fw_group_shift(group, view);
	generation->name = name;
	generation->is_running = true;
	generation->nonce.serial++;
	generation->resume_at = view->resume_at;
	generation->restarted = restarted;
	resume_calls(group, view);
}

static void
fail_calls(const struct fw_group *group, enum fw_outcome outcome, uint32_t failed_id)
{
	FW_FOREACH_CALL(call, group)
		fw_call_fail(call, outcome, failed_id);
}

/* The leader's side. */

static void
query(struct fw_group *group, uint16_t peer, struct fw_nonce nonce)
{
	post(group, FW_MESSAGE_QUERY, peer, nonce)->flags =
		group->generation.is_collecting ? FW_FLAG_STOP : 0;
}

static void
query_the_rest(struct fw_group *group)
{
	for (uint32_t id = leader_of(group);
	     (id = fw_id_set_next(&group->members, id + 1)) != FW_NONE;) {
		if (!report_of(group, id)->has_come &&
		    !fw_id_set_has(&group->generation.unanswered, id))
			query(group, id, report_of(group, id)->nonce);
	}
}

static void
send_view(struct fw_group *group, uint16_t peer, uint64_t name)
{
	struct fw_message *view = post(group, FW_MESSAGE_VIEW, peer, report_of(group, peer)->nonce);

	view->key = name;
	view->failed_id = group->generation.restarted;
	view->progress = group->generation.merged;
}

static void
merge(struct fw_generation *generation, const struct fw_call_progress *progress, uint16_t id)
{
	struct fw_call_progress *merged = &generation->merged;

	fw_done_calls_add(&merged->done, progress->done);
	merged->may_be_done_before =
		FW_MIN(merged->may_be_done_before, progress->may_be_done_before);
	merged->resume_at = FW_MAX(merged->resume_at, progress->resume_at);
	if (progress->may_be_done_before == UINT64_MAX)
		generation->restarted = id;
}

static void
finish_round(struct fw_group *group)
{
	struct fw_generation *generation = &group->generation;
	struct fw_call_progress *merged = &generation->merged;
	const struct fw_call_progress own = own_progress(group);
	const uint64_t name = generation->token;

	merge(generation, &own, leader_of(group));
	/* If a call has succeeded at some and must fail at others, the next fails at all. */
	merged->resume_at =
		FW_MAX(merged->resume_at,
		       merged->done.before + (merged->may_be_done_before < merged->done.before));
	generation->is_collecting = false;
	generation->token = draw_token(group->member);
	for (uint32_t id = leader_of(group);
	     (id = fw_id_set_next(&group->members, id + 1)) != FW_NONE;)
		send_view(group, id, name);
	install(group, name, generation->restarted, merged);
}

static void
note_awaited(struct fw_group *group)
{
	uint32_t id = group->generation.awaited;

	while (id == leader_of(group) || report_of(group, id)->has_come)
		id = fw_id_set_next(&group->members, id + 1);
	group->generation.awaited = id;
}

static void
begin_round(struct fw_group *group)
{
	struct fw_generation *generation = &group->generation;

	if (generation->reports == NULL) {
		generation->reports = fw_calloc(group->size, sizeof(*generation->reports));
		generation->token = draw_token(group->member);
	}
	stop(group);
	generation->is_collecting = true;
	generation->refusal = FW_DONE;
	generation->reports_left = group->size - 1;
	generation->merged = (struct fw_call_progress){.may_be_done_before = UINT64_MAX};
	generation->unanswered = (struct fw_id_set){0};
	for (uint32_t position = 0; position < group->size; position++)
		generation->reports[position].has_come = false;
	if (group->size == 1) {
		finish_round(group);
		return;
	}
	note_awaited(group);
	query_the_rest(group);
}

static void
take_report(struct fw_group *group, const struct fw_message *status, uint16_t src)
{
	struct fw_generation *generation = &group->generation;
	struct fw_member_status *report = report_of(group, src);

	generation->reports_left -= !report->has_come;
	*report = (struct fw_member_status){status->nonce, true};
	merge(generation, &status->progress, src);
	if (generation->reports_left == 0)
		finish_round(group);
	else
		note_awaited(group);
}

static void
ask(struct fw_group *group, fw_time timeout)
{
	struct fw_generation *generation = &group->generation;
	const fw_time pause = FW_MAX(2 * generation->pause,
				     FIRST_PAUSE * (group->node->links[0].clock.round_trip + 1));

	generation->pause = FW_MIN(pause, FW_MIN(LONGEST_PAUSE, timeout / LEAST_ASKS + 1));
	generation->ask_at = group->node->now + generation->pause;
	generation->link_version = fw_member_link_version(group->member);
	if (generation->is_collecting)
		query_the_rest(group);
	else if (leader_of(group) == group->node->config->id)
		begin_round(group);
	else if (fw_id_set_has(&generation->unanswered, leader_of(group)))
		generation->awaited = leader_of(group);
	else
		send_status(group, FW_FLAG_WAITS);
}

void
fw_group_announce(struct fw_group *group)
{
	if (group->generation.name != 0)
		return;
	if (leader_of(group) == group->node->config->id)
		begin_round(group);
	else
		send_status(group, 0);
}

/* A member that waits is told for whom, and keeps the leader asking. */
static void
answer_wait(struct fw_group *group, const struct fw_message *status, uint16_t src)
{
	struct fw_generation *generation = &group->generation;
	struct fw_message *pending = post(group, FW_MESSAGE_PENDING, src, status->nonce);

	pending->failed_id = generation->awaited;
	pending->outcome = generation->refusal;
	if (generation->ask_at <= group->node->now)
		ask(group, FW_NEVER);
}

static void
take_status(struct fw_group *group, const struct fw_message *status, uint16_t src)
{
	struct fw_generation *generation = &group->generation;
	const bool is_stopped = status->flags & FW_FLAG_STOP;
	const struct fw_member_status *report;
	bool is_known;

	if (generation->reports == NULL)
		begin_round(group);
	report = report_of(group, src);
	is_known = report->nonce.incarnation == status->nonce.incarnation;
	if ((is_known && status->nonce.serial < report->nonce.serial) ||
	    (!is_stopped && !generation->is_collecting))
		return;
	if (is_known && status->nonce.serial == report->nonce.serial &&
	    !generation->is_collecting) {
		send_view(group, src, generation->name);
	} else if (status->key != generation->token || !is_stopped) {
		query(group, src, status->nonce);
	} else {
		if (!generation->is_collecting)
			begin_round(group);
		take_report(group, status, src);
		if (generation->is_collecting && (status->flags & FW_FLAG_WAITS))
			answer_wait(group, status, src);
	}
}

/* The other members' side. */

static void
take_from_leader(struct fw_group *group, const struct fw_message *message)
{
	struct fw_generation *generation = &group->generation;
	const bool is_fresh =
		memcmp(&message->nonce, &generation->nonce, sizeof(message->nonce)) == 0;

	if (message->kind == FW_MESSAGE_QUERY) {
		if (is_fresh && (message->flags & FW_FLAG_STOP))
			stop(group);
		/* So only a view that rests on its latest report will do. */
		generation->nonce.serial += message->key != generation->token;
		generation->token = message->key;
		send_status(group, 0);
	} else if (!is_fresh || generation->is_running) {
		return;
	} else if (message->kind == FW_MESSAGE_VIEW) {
		install(group, message->key, message->failed_id, &message->progress);
	} else {
		generation->awaited = message->failed_id;
		if (message->outcome != FW_DONE)
			fail_calls(group, message->outcome, message->failed_id);
	}
}

void
fw_generation_receive(struct fw_member *member, const struct fw_envelope *envelope)
{
	struct fw_group *group = fw_group_find(member, envelope->message.group);
	const bool is_status = envelope->message.kind == FW_MESSAGE_STATUS;

	if (group == NULL || !fw_id_set_has(&group->members, envelope->peer) ||
	    leader_of(group) != (is_status ? group->node->config->id : envelope->peer))
		return;
	group->vc = envelope->vc;
	if (is_status)
		take_status(group, &envelope->message, envelope->peer);
	else
		take_from_leader(group, &envelope->message);
}

static void
take_answer(struct fw_group *group, const struct fw_completion *completion)
{
	const uint16_t peer = completion->dst;

	fw_id_set_remove(&group->generation.unanswered, peer);
	if (group->generation.is_running)
		return;
	if (completion->status != FW_STATUS_OK && peer == leader_of(group))
		group->generation.awaited = peer;
	if (completion->status == FW_STATUS_PROTECTION_VIOLATION)
		fail_calls(group, FW_REFUSED, peer);
	if (peer == group->generation.awaited)
		group->generation.refusal =
			completion->status == FW_STATUS_PROTECTION_VIOLATION ? FW_REFUSED : FW_DONE;
}

/* The cookie has only half of a name. A group that shares it at worst asks once too often. */
void
fw_generation_complete(struct fw_member *member, const struct fw_completion *completion)
{
	for (struct fw_group *group = fw_group_bucket(member, completion->cookie); group != NULL;
	     group = LIST_NEXT(group, by_name)) {
		if ((uint32_t)group->name == (uint32_t)completion->cookie &&
		    fw_id_set_has(&group->members, completion->dst))
			take_answer(group, completion);
	}
}

/* Without a link no view can come. Without a tree none may, and a switch call could not run.
 * Returns when that will have lasted for the outage. */
static fw_time
watch_links(struct fw_group *group)
{
	const bool has_link = !fw_node_is_cut_off(group->node);
	fw_time *since = &group->generation.cut_off_since;

	/* Seen from only some planes, a member that has yet to start looks like a lack of trees. */
	if (has_link && (group->member->expects_late_starts || group->lane_count == 0 ||
			 fw_group_lane(group, 0)->best.condition != FW_LINK_DEAD))
		return *since = FW_NEVER;
	*since = FW_MIN(*since, group->node->now);
	if (group->node->now < *since + group->pod->outage)
		return *since + group->pod->outage;
	FW_FOREACH_CALL(call, group) {
		if (!has_link || (call->collective->used_switch && !call->may_be_done))
			fw_call_fail(call, FW_NO_SWITCH, FW_NONE);
	}
	return FW_NEVER;
}

fw_time
fw_generation_poll(struct fw_group *group, fw_time timeout)
{
	struct fw_generation *generation = &group->generation;
	fw_time due;

	/* The member that it waits for may be back. */
	if (generation->link_version != fw_member_link_version(group->member))
		generation->ask_at = generation->pause = 0;
	if (generation->ask_at <= group->node->now)
		ask(group, timeout);
	if (generation->is_running)
		return group->node->now;
	due = watch_links(group);
	return FW_MIN(due, generation->ask_at);
}
