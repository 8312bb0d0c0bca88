/* SPDX-License-Identifier: Apache-2.0 */
/* Agrees on a group's generation, and stops and resumes its calls, on the accelerator's worker. */
#include "inc/member/generation.h"

#include "base/alloc.h"
#include "inc/member/call.h"
#include "inc/member/dispatch.h"

/* A member without a view asks again after so many round trips, and then ever less often. */
#define FIRST_PAUSE 32
#define LONGEST_PAUSE (25 * FW_MS)
#define LEAST_ASKS 8

/* What the leader has of one member. */
struct fw_report {
	struct fw_nonce nonce;
	bool is_in;
};

static uint16_t
leader_of(const struct fw_history *history)
{
	return fw_id_set_next(&history->members, 0);
}

static struct fw_report *
report_of(const struct fw_history *history, uint16_t id)
{
	return &history->generation.reports[fw_id_set_position(&history->members, id)];
}

static uint64_t
draw_token(struct fw_member *member)
{
	return fw_random_next(&member->random) | 1;
}

static struct fw_message *
post(struct fw_history *history, enum fw_message_kind kind, uint16_t peer, struct fw_nonce nonce)
{
	struct fw_letter *letter = fw_member_post(history->member, peer, history->vc);

	fw_id_set_add(&history->generation.unanswered, peer);
	letter->handle = history->serial;
	letter->message = (struct fw_message){
		.kind = kind,
		.key = history->generation.token,
		.group = history->name,
	};
	letter->message.nonce = nonce;
	return &letter->message;
}

/* The number that the group's next call would get, after those in the backlog. */
static uint64_t
next_to_submit(const struct fw_history *history)
{
	uint64_t number = history->calls;

	for (uint32_t index = 0; index < history->member->backlog.count; index++) {
		const struct fw_submission *waiting = fw_fifo_at(&history->member->backlog, index);

		number += fw_is_numbered_in(history, waiting->group, waiting->collective);
	}
	return number;
}

/*
 * A call that was meant for a member's last incarnation fails. One that was started after a failure
 * is a repetition, which waits for the new one. A member that has met nobody yet asks for nothing:
 * to it, a new incarnation is only late.
 */
static uint64_t
resume_at(const struct fw_history *history)
{
	uint64_t first = FW_MAX(history->failed_before, history->generation.resume_at);

	if (!history->has_succeeded)
		return history->first_call;
	if (!history->is_repeating)
		return FW_MAX(first, next_to_submit(history));
	FW_FOREACH_CALL(call, history) {
		if (call->is_touched)
			first = FW_MAX(first, call->number + 1);
	}
	return first;
}

static struct fw_standing
own_standing(const struct fw_history *history)
{
	struct fw_standing standing = {
		.done = history->done,
		.may_be_done_before =
			history->generation.name == 0 ? UINT64_MAX : history->done.before,
		.resume_at = resume_at(history),
		.successes = history->successes,
	};

	FW_FOREACH_CALL(call, history) {
		if (call->may_be_done)
			standing.may_be_done_before =
				FW_MAX(standing.may_be_done_before, call->number + 1);
	}
	return standing;
}

static void
say_status(struct fw_history *history, uint8_t flags)
{
	struct fw_message *status =
		post(history, FW_MESSAGE_STATUS, leader_of(history), history->generation.nonce);

	status->flags = flags | (history->generation.is_running ? 0 : FW_FLAG_STOP);
	status->standing = own_standing(history);
}

static void
stop(struct fw_history *history)
{
	struct fw_generation *generation = &history->generation;

	if (!generation->is_running)
		return;
	generation->is_running = false;
	generation->awaited = leader_of(history);
	generation->ask_at = generation->pause = 0;
	generation->cut_off_since = FW_NEVER;
	FW_FOREACH_CALL(call, history) {
		if (call->ops != NULL)
			call->may_be_done = call->ops->stop(call);
		fw_call_reset(call);
	}
}

static void
resume_calls(struct fw_history *history, const struct fw_standing *view)
{
	FW_FOREACH_CALL(call, history) {
		if (call->may_be_done && fw_done_calls_have(view->done, call->number))
			fw_call_end(call, FW_DONE, FW_NONE);
	}
	FW_FOREACH_CALL(call, history) {
		call->may_be_done = false;
		if (call->is_touched || call->number < view->resume_at)
			fw_call_end(call, FW_MISSING, history->generation.newcomer);
	}
	fw_done_calls_add(&history->done, view->done);
	history->successes = FW_MAX(history->successes, view->successes);
	history->departed = (struct fw_id_set){0};
	fw_history_summon(history);
	fw_dispatch_early(history);
}

static void
install(struct fw_history *history, uint64_t name, uint16_t newcomer,
	const struct fw_standing *view)
{
	struct fw_generation *generation = &history->generation;

	/* Members that live on keep their numbers, and a new incarnation starts where they go on.
	 */
	if (generation->name == 0) {
		fw_history_shift(history, view->resume_at);
		FW_FOREACH_CALL(call, history)
			call->number = fw_shifted_number(call->number, view->resume_at);
	}
	generation->name = name;
	generation->is_running = true;
	generation->nonce.serial++;
	generation->resume_at = view->resume_at;
	generation->newcomer = newcomer;
	resume_calls(history, view);
}

static void
fail_calls(const struct fw_history *history, enum fw_outcome outcome, uint32_t culprit)
{
	FW_FOREACH_CALL(call, history)
		fw_call_fail(call, outcome, culprit);
}

/* The leader's side. */

static void
query(struct fw_history *history, uint16_t peer, struct fw_nonce nonce)
{
	post(history, FW_MESSAGE_QUERY, peer, nonce)->flags =
		history->generation.is_collecting ? FW_FLAG_STOP : 0;
}

static void
query_the_rest(struct fw_history *history)
{
	for (uint32_t id = leader_of(history);
	     (id = fw_id_set_next(&history->members, id + 1)) != FW_NONE;) {
		if (!report_of(history, id)->is_in &&
		    !fw_id_set_has(&history->generation.unanswered, id))
			query(history, id, report_of(history, id)->nonce);
	}
}

static void
send_view(struct fw_history *history, uint16_t peer, uint64_t name)
{
	struct fw_message *view =
		post(history, FW_MESSAGE_VIEW, peer, report_of(history, peer)->nonce);

	view->key = name;
	view->culprit = history->generation.newcomer;
	view->standing = history->generation.merged;
}

static void
merge(struct fw_generation *generation, const struct fw_standing *standing, uint16_t id)
{
	struct fw_standing *merged = &generation->merged;

	fw_done_calls_add(&merged->done, standing->done);
	merged->may_be_done_before =
		FW_MIN(merged->may_be_done_before, standing->may_be_done_before);
	merged->resume_at = FW_MAX(merged->resume_at, standing->resume_at);
	merged->successes = FW_MAX(merged->successes, standing->successes);
	if (standing->may_be_done_before == UINT64_MAX)
		generation->newcomer = id;
}

static void
finish_round(struct fw_history *history)
{
	struct fw_generation *generation = &history->generation;
	struct fw_standing *merged = &generation->merged;
	const struct fw_standing own = own_standing(history);
	const uint64_t name = generation->token;

	merge(generation, &own, leader_of(history));
	/* If a call has succeeded at some and must fail at others, the next fails at all. */
	merged->resume_at =
		FW_MAX(merged->resume_at,
		       merged->done.before + (merged->may_be_done_before < merged->done.before));
	generation->is_collecting = false;
	generation->token = draw_token(history->member);
	for (uint32_t id = leader_of(history);
	     (id = fw_id_set_next(&history->members, id + 1)) != FW_NONE;)
		send_view(history, id, name);
	install(history, name, generation->newcomer, merged);
}

static void
note_awaited(struct fw_history *history)
{
	uint32_t id = history->generation.awaited;

	while (id == leader_of(history) || report_of(history, id)->is_in)
		id = fw_id_set_next(&history->members, id + 1);
	history->generation.awaited = id;
}

static void
begin_round(struct fw_history *history)
{
	struct fw_generation *generation = &history->generation;
	const uint32_t count = fw_id_set_count(&history->members);

	if (generation->reports == NULL) {
		generation->reports = fw_calloc(count, sizeof(*generation->reports));
		generation->token = draw_token(history->member);
	}
	stop(history);
	generation->is_collecting = true;
	generation->refusal = FW_DONE;
	generation->reports_left = count - 1;
	generation->merged = (struct fw_standing){.may_be_done_before = UINT64_MAX};
	generation->unanswered = (struct fw_id_set){0};
	for (uint32_t position = 0; position < count; position++)
		generation->reports[position].is_in = false;
	if (count == 1) {
		finish_round(history);
		return;
	}
	note_awaited(history);
	query_the_rest(history);
}

static void
take_report(struct fw_history *history, const struct fw_message *status, uint16_t src)
{
	struct fw_generation *generation = &history->generation;
	struct fw_report *report = report_of(history, src);

	generation->reports_left -= !report->is_in;
	*report = (struct fw_report){status->nonce, true};
	merge(generation, &status->standing, src);
	if (generation->reports_left == 0)
		finish_round(history);
	else
		note_awaited(history);
}

static void
ask(struct fw_history *history, fw_time timeout)
{
	struct fw_generation *generation = &history->generation;
	const fw_time pause = FW_MAX(2 * generation->pause,
				     FIRST_PAUSE * (history->node->links[0].clock.round_trip + 1));

	generation->pause = FW_MIN(pause, FW_MIN(LONGEST_PAUSE, timeout / LEAST_ASKS + 1));
	generation->ask_at = history->node->now + generation->pause;
	if (generation->is_collecting)
		query_the_rest(history);
	else if (leader_of(history) == history->node->config->id)
		begin_round(history);
	else if (fw_id_set_has(&generation->unanswered, leader_of(history)))
		generation->awaited = leader_of(history);
	else
		say_status(history, FW_FLAG_WAITS);
}

void
fw_group_announce(const struct fw_group *group)
{
	struct fw_history *history = group->history;

	if (history->generation.name != 0)
		return;
	if (leader_of(history) == history->node->config->id)
		begin_round(history);
	else
		say_status(history, 0);
}

/* A member that waits is told for whom, and keeps the leader asking. */
static void
answer_wait(struct fw_history *history, const struct fw_message *status, uint16_t src)
{
	struct fw_generation *generation = &history->generation;
	struct fw_message *pending = post(history, FW_MESSAGE_PENDING, src, status->nonce);

	pending->culprit = generation->awaited;
	pending->outcome = generation->refusal;
	if (generation->ask_at <= history->node->now)
		ask(history, FW_NEVER);
}

static void
take_status(struct fw_history *history, const struct fw_message *status, uint16_t src)
{
	struct fw_generation *generation = &history->generation;
	const bool is_stopped = status->flags & FW_FLAG_STOP;
	const struct fw_report *report;
	bool is_known;

	if (generation->reports == NULL)
		begin_round(history);
	report = report_of(history, src);
	is_known = report->nonce.incarnation == status->nonce.incarnation;
	if ((is_known && status->nonce.serial < report->nonce.serial) ||
	    (!is_stopped && !generation->is_collecting))
		return;
	if (is_known && status->nonce.serial == report->nonce.serial &&
	    !generation->is_collecting) {
		send_view(history, src, generation->name);
	} else if (status->key != generation->token || !is_stopped) {
		query(history, src, status->nonce);
	} else {
		if (!generation->is_collecting)
			begin_round(history);
		take_report(history, status, src);
		if (generation->is_collecting && (status->flags & FW_FLAG_WAITS))
			answer_wait(history, status, src);
	}
}

/* The other members' side. */

static void
take_from_leader(struct fw_history *history, const struct fw_message *message)
{
	struct fw_generation *generation = &history->generation;
	const bool is_fresh =
		memcmp(&message->nonce, &generation->nonce, sizeof(message->nonce)) == 0;

	if (message->kind == FW_MESSAGE_QUERY) {
		if (is_fresh && (message->flags & FW_FLAG_STOP))
			stop(history);
		/* So only a view that rests on its latest report will do. */
		generation->nonce.serial += message->key != generation->token;
		generation->token = message->key;
		say_status(history, 0);
	} else if (!is_fresh || generation->is_running) {
		return;
	} else if (message->kind == FW_MESSAGE_VIEW) {
		install(history, message->key, message->culprit, &message->standing);
	} else {
		generation->awaited = message->culprit;
		if (message->outcome != FW_DONE)
			fail_calls(history, message->outcome, message->culprit);
	}
}

void
fw_generation_hear(struct fw_member *member, const struct fw_letter *letter)
{
	struct fw_history *history = fw_history_find(member->histories, letter->message.group);
	const bool is_status = letter->message.kind == FW_MESSAGE_STATUS;

	if (history == NULL || !fw_id_set_has(&history->members, letter->peer) ||
	    leader_of(history) != (is_status ? history->node->config->id : letter->peer))
		return;
	history->vc = letter->vc;
	if (is_status)
		take_status(history, &letter->message, letter->peer);
	else
		take_from_leader(history, &letter->message);
}

void
fw_generation_complete(struct fw_member *member, const struct fw_completion *completion)
{
	struct fw_history *history = member->histories;
	const uint16_t peer = completion->dst;

	while (history != NULL && history->serial != (uint32_t)completion->cookie)
		history = history->next;
	if (history == NULL)
		return;
	fw_id_set_remove(&history->generation.unanswered, peer);
	if (history->generation.is_running)
		return;
	if (completion->status != FW_STATUS_OK && peer == leader_of(history))
		history->generation.awaited = peer;
	if (completion->status == FW_STATUS_PROTECTION_VIOLATION)
		fail_calls(history, FW_REFUSED, peer);
	if (peer == history->generation.awaited)
		history->generation.refusal =
			completion->status == FW_STATUS_PROTECTION_VIOLATION ? FW_REFUSED : FW_DONE;
}

/* Returns when the lack of any link will have lasted for the outage. */
static fw_time
watch_links(struct fw_history *history)
{
	fw_time *since = &history->generation.cut_off_since;

	if (!fw_node_is_cut_off(history->node))
		return *since = FW_NEVER;
	*since = FW_MIN(*since, history->node->now);
	if (history->node->now >= *since + history->node->pod->outage)
		fail_calls(history, FW_NO_SWITCH, FW_NONE);
	return *since + history->node->pod->outage;
}

fw_time
fw_generation_seek(struct fw_history *history, fw_time timeout)
{
	struct fw_generation *generation = &history->generation;
	fw_time due;

	if (generation->ask_at <= history->node->now)
		ask(history, timeout);
	if (generation->is_running)
		return history->node->now;
	due = watch_links(history);
	return FW_MIN(due, generation->ask_at);
}
