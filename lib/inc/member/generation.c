/* SPDX-License-Identifier: Apache-2.0 */
#include "inc/member/generation.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/call.h"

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

void
fw_generation_init(struct fw_history *history, uint64_t incarnation)
{
	history->generation = (struct fw_generation){.nonce.incarnation = incarnation,
						     .awaited = leader_of(history),
						     .cut_off_since = FW_NEVER};
}

void
fw_generation_free(struct fw_generation *generation)
{
	free(generation->reports);
}

static struct fw_message *
post(struct fw_member *member, struct fw_history *history, enum fw_message_kind kind, uint16_t peer,
     struct fw_nonce nonce)
{
	struct fw_letter *letter = fw_member_post(member, peer, history->vc);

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

static void
say_status(struct fw_member *member, struct fw_history *history, uint8_t flags)
{
	struct fw_message *status = post(member, history, FW_MESSAGE_STATUS, leader_of(history),
					 history->generation.nonce);

	status->flags = flags | (history->generation.is_running ? 0 : FW_FLAG_STOP);
	status->standing = fw_member_standing(member, history);
}

static void
stop(struct fw_member *member, struct fw_history *history)
{
	struct fw_generation *generation = &history->generation;

	if (!generation->is_running)
		return;
	generation->is_running = false;
	generation->awaited = leader_of(history);
	generation->ask_at = generation->pause = 0;
	generation->cut_off_since = FW_NEVER;
	fw_member_stop_calls(member, history);
}

static void
install(struct fw_member *member, struct fw_history *history, uint64_t name, uint16_t newcomer,
	const struct fw_standing *view)
{
	struct fw_generation *generation = &history->generation;

	if (generation->name == 0)
		fw_member_shift_calls(member, history, view->resume_at);
	generation->name = name;
	generation->is_running = true;
	generation->nonce.serial++;
	generation->resume_at = view->resume_at;
	generation->newcomer = newcomer;
	fw_member_resume_calls(member, history, view);
}

static void
fail_calls(struct fw_member *member, const struct fw_history *history, enum fw_outcome outcome,
	   uint32_t culprit)
{
	FW_FOREACH_CALL(call, member) {
		if (fw_call_is_of(call, history))
			fw_call_fail(call, outcome, culprit);
	}
}

/* The leader's side. */

static void
query(struct fw_member *member, struct fw_history *history, uint16_t peer, struct fw_nonce nonce)
{
	post(member, history, FW_MESSAGE_QUERY, peer, nonce)->flags =
		history->generation.is_collecting ? FW_FLAG_STOP : 0;
}

static void
query_the_rest(struct fw_member *member, struct fw_history *history)
{
	for (uint32_t id = leader_of(history);
	     (id = fw_id_set_next(&history->members, id + 1)) != FW_NONE;) {
		if (!report_of(history, id)->is_in &&
		    !fw_id_set_has(&history->generation.unanswered, id))
			query(member, history, id, report_of(history, id)->nonce);
	}
}

static void
send_view(struct fw_member *member, struct fw_history *history, uint16_t peer, uint64_t name)
{
	struct fw_message *view =
		post(member, history, FW_MESSAGE_VIEW, peer, report_of(history, peer)->nonce);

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
finish_round(struct fw_member *member, struct fw_history *history)
{
	struct fw_generation *generation = &history->generation;
	struct fw_standing *merged = &generation->merged;
	const struct fw_standing own = fw_member_standing(member, history);
	const uint64_t name = generation->token;

	merge(generation, &own, leader_of(history));
	/* If a call has succeeded at some and must fail at others, the next fails at all. */
	merged->resume_at =
		FW_MAX(merged->resume_at,
		       merged->done.before + (merged->may_be_done_before < merged->done.before));
	generation->is_collecting = false;
	generation->token = draw_token(member);
	for (uint32_t id = leader_of(history);
	     (id = fw_id_set_next(&history->members, id + 1)) != FW_NONE;)
		send_view(member, history, id, name);
	install(member, history, name, generation->newcomer, merged);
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
begin_round(struct fw_member *member, struct fw_history *history)
{
	struct fw_generation *generation = &history->generation;
	const uint32_t count = fw_id_set_count(&history->members);

	if (generation->reports == NULL) {
		generation->reports = fw_calloc(count, sizeof(*generation->reports));
		generation->token = draw_token(member);
	}
	stop(member, history);
	generation->is_collecting = true;
	generation->refusal = FW_DONE;
	generation->reports_left = count - 1;
	generation->merged = (struct fw_standing){.may_be_done_before = UINT64_MAX};
	generation->unanswered = (struct fw_id_set){0};
	for (uint32_t position = 0; position < count; position++)
		generation->reports[position].is_in = false;
	if (count == 1) {
		finish_round(member, history);
		return;
	}
	note_awaited(history);
	query_the_rest(member, history);
}

static void
take_report(struct fw_member *member, struct fw_history *history, const struct fw_message *status,
	    uint16_t src)
{
	struct fw_generation *generation = &history->generation;
	struct fw_report *report = report_of(history, src);

	generation->reports_left -= !report->is_in;
	*report = (struct fw_report){status->nonce, true};
	merge(generation, &status->standing, src);
	if (generation->reports_left == 0)
		finish_round(member, history);
	else
		note_awaited(history);
}

static void
ask(struct fw_member *member, struct fw_history *history, fw_time timeout)
{
	const struct fw_node *node = &member->accelerator->node;
	struct fw_generation *generation = &history->generation;
	const fw_time pause =
		FW_MAX(2 * generation->pause, FIRST_PAUSE * (node->links[0].clock.round_trip + 1));

	generation->pause = FW_MIN(pause, FW_MIN(LONGEST_PAUSE, timeout / LEAST_ASKS + 1));
	generation->ask_at = node->now + generation->pause;
	if (generation->is_collecting)
		query_the_rest(member, history);
	else if (leader_of(history) == node->config->id)
		begin_round(member, history);
	else if (fw_id_set_has(&generation->unanswered, leader_of(history)))
		generation->awaited = leader_of(history);
	else
		say_status(member, history, FW_FLAG_WAITS);
}

void
fw_group_announce(struct fw_member *member, const struct fw_group *group)
{
	struct fw_history *history = group->history;

	if (history->generation.name != 0)
		return;
	if (leader_of(history) == member->accelerator->node.config->id)
		begin_round(member, history);
	else
		say_status(member, history, 0);
}

/* A member that waits is told for whom, and keeps the leader asking. */
static void
answer_wait(struct fw_member *member, struct fw_history *history, const struct fw_message *status,
	    uint16_t src)
{
	struct fw_generation *generation = &history->generation;
	struct fw_message *pending = post(member, history, FW_MESSAGE_PENDING, src, status->nonce);

	pending->culprit = generation->awaited;
	pending->outcome = generation->refusal;
	if (generation->ask_at <= member->accelerator->node.now)
		ask(member, history, FW_NEVER);
}

static void
take_status(struct fw_member *member, struct fw_history *history, const struct fw_message *status,
	    uint16_t src)
{
	struct fw_generation *generation = &history->generation;
	const bool is_stopped = status->flags & FW_FLAG_STOP;
	const struct fw_report *report;
	bool is_known;

	if (generation->reports == NULL)
		begin_round(member, history);
	report = report_of(history, src);
	is_known = report->nonce.incarnation == status->nonce.incarnation;
	if ((is_known && status->nonce.serial < report->nonce.serial) ||
	    (!is_stopped && !generation->is_collecting))
		return;
	if (is_known && status->nonce.serial == report->nonce.serial &&
	    !generation->is_collecting) {
		send_view(member, history, src, generation->name);
	} else if (status->key != generation->token || !is_stopped) {
		query(member, history, src, status->nonce);
	} else {
		if (!generation->is_collecting)
			begin_round(member, history);
		take_report(member, history, status, src);
		if (generation->is_collecting && (status->flags & FW_FLAG_WAITS))
			answer_wait(member, history, status, src);
	}
}

/* The other members' side. */

static void
take_from_leader(struct fw_member *member, struct fw_history *history,
		 const struct fw_message *message)
{
	struct fw_generation *generation = &history->generation;
	const bool is_fresh =
		memcmp(&message->nonce, &generation->nonce, sizeof(message->nonce)) == 0;

	if (message->kind == FW_MESSAGE_QUERY) {
		if (is_fresh && (message->flags & FW_FLAG_STOP))
			stop(member, history);
		/* So only a view that rests on its latest report will do. */
		generation->nonce.serial += message->key != generation->token;
		generation->token = message->key;
		say_status(member, history, 0);
	} else if (!is_fresh || generation->is_running) {
		return;
	} else if (message->kind == FW_MESSAGE_VIEW) {
		install(member, history, message->key, message->culprit, &message->standing);
	} else {
		generation->awaited = message->culprit;
		if (message->outcome != FW_DONE)
			fail_calls(member, history, message->outcome, message->culprit);
	}
}

void
fw_generation_hear(struct fw_member *member, const struct fw_letter *letter)
{
	struct fw_history *history = fw_history_find(member->histories, letter->message.group);
	const bool is_status = letter->message.kind == FW_MESSAGE_STATUS;

	if (history == NULL || !fw_id_set_has(&history->members, letter->peer) ||
	    leader_of(history) != (is_status ? member->accelerator->node.config->id : letter->peer))
		return;
	history->vc = letter->vc;
	if (is_status)
		take_status(member, history, &letter->message, letter->peer);
	else
		take_from_leader(member, history, &letter->message);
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
		fail_calls(member, history, FW_REFUSED, peer);
	if (peer == history->generation.awaited)
		history->generation.refusal =
			completion->status == FW_STATUS_PROTECTION_VIOLATION ? FW_REFUSED : FW_DONE;
}

/* Returns when the lack of any link will have lasted for the outage. */
static fw_time
watch_links(struct fw_member *member, struct fw_history *history)
{
	const struct fw_node *node = &member->accelerator->node;
	fw_time *since = &history->generation.cut_off_since;

	if (!fw_node_is_cut_off(node))
		return *since = FW_NEVER;
	*since = FW_MIN(*since, node->now);
	if (node->now >= *since + node->pod->outage)
		fail_calls(member, history, FW_NO_SWITCH, FW_NONE);
	return *since + node->pod->outage;
}

fw_time
fw_generation_seek(struct fw_member *member, struct fw_history *history, fw_time timeout)
{
	const struct fw_node *node = &member->accelerator->node;
	struct fw_generation *generation = &history->generation;
	fw_time due;

	if (generation->ask_at <= node->now)
		ask(member, history, timeout);
	if (generation->is_running)
		return node->now;
	due = watch_links(member, history);
	return FW_MIN(due, generation->ask_at);
}
