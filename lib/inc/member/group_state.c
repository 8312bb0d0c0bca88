/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps what a member remembers of each of its groups, on the accelerator's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/private.h"

/* Of groups that have been destroyed. */
#define MOST_RETIRED 1024

void
fw_history_summon(struct fw_history *history)
{
	for (uint32_t index = 0; index < history->course_count; index++)
		history->courses[index].summon_before = UINT64_MAX;
}

static void
destroy(struct fw_history *history)
{
	free(history->generation.reports);
	free(history);
}

/* Takes a retired history of that name out of the list, and drops the oldest if there are many. */
static struct fw_history *
take_retired(struct fw_history **list, uint64_t name)
{
	uint32_t retired = 0;

	for (struct fw_history *history; (history = *list) != NULL;) {
		if (history->group != NULL || (history->name != name && ++retired < MOST_RETIRED)) {
			list = &history->next;
			continue;
		}
		*list = history->next;
		if (history->name == name)
			return history;
		destroy(history);
	}
	return NULL;
}

/* The calls that its last group did not make have failed, for a member that makes them yet. */
static void
start_series(struct fw_history *history, uint16_t own)
{
	history->calls += FW_CALL_SERIES - history->calls % FW_CALL_SERIES;
	history->failed_before = history->calls;
	history->forgotten = (struct fw_failure){history->calls, own, FW_MISSING};
	fw_history_summon(history);
}

void
fw_history_attach(struct fw_member *member, struct fw_group *group)
{
	struct fw_history **list = &member->histories;
	struct fw_history *history = take_retired(list, group->name);

	if (history == NULL || history->course_count != group->plane_count + 1) {
		if (history != NULL)
			destroy(history);
		history = fw_calloc(1, sizeof(*history) +
					       (group->plane_count + 1) * sizeof(struct fw_course));
		history->name = group->name;
		history->member = member;
		history->node = group->node;
		history->members = group->members;
		history->serial = member->histories_made++;
		history->is_repeating = true;
		history->course_count = group->plane_count + 1;
		history->generation.nonce.incarnation = fw_random_next(&member->random) | 1;
		history->generation.awaited = fw_id_set_next(&group->members, 0);
		history->generation.cut_off_since = FW_NEVER;
	} else {
		start_series(history, group->ids[group->rank]);
	}
	history->group = group;
	history->next = *list;
	*list = group->history = history;
}

void
fw_history_free_all(struct fw_history **list)
{
	for (struct fw_history *history; (history = *list) != NULL; destroy(history)) {
		if (history->group != NULL)
			history->group->history = NULL;
		*list = history->next;
	}
}

struct fw_history *
fw_history_find(struct fw_history *list, uint64_t name)
{
	while (list != NULL && list->name != name)
		list = list->next;
	return list;
}

void
fw_history_record(struct fw_history *history, uint64_t number, enum fw_outcome outcome,
		  uint16_t culprit, const struct fw_mismatch *mismatch)
{
	struct fw_failure *place;

	if (outcome == FW_DONE) {
		fw_done_calls_add(&history->done, (struct fw_done_calls){number + 1, 1});
		history->successes++;
		history->has_succeeded = true;
		history->is_repeating &= number < history->failed_before;
		return;
	}
	place = &history->failures[history->failure_count++ % FW_REMEMBERED_FAILURES];
	if (place->next_call > history->forgotten.next_call)
		history->forgotten = *place;
	*place = (struct fw_failure){number + 1, culprit, outcome};
	history->failed_before = FW_MAX(history->failed_before, number + 1);
	history->is_repeating = true;
	if (outcome == FW_MISMATCH)
		history->mismatch = *mismatch;
	/* A member that has not seen this call yet hears of it only by asking. */
	fw_history_summon(history);
}

void
fw_history_shift(struct fw_history *history, uint64_t first)
{
	history->first_call = first;
	history->calls = fw_shifted_number(history->calls, first);
	history->failed_before = fw_shifted_number(history->failed_before, first);
	if (history->forgotten.next_call > 0)
		history->forgotten.next_call =
			fw_shifted_number(history->forgotten.next_call, first);
	for (size_t index = 0; index < FW_MIN(history->failure_count, FW_REMEMBERED_FAILURES);
	     index++)
		history->failures[index].next_call =
			fw_shifted_number(history->failures[index].next_call, first);
}

void
fw_history_recall(const struct fw_history *history, uint64_t number, struct fw_message *verdict)
{
	const struct fw_failure *failure =
		number < history->forgotten.next_call && !fw_done_calls_have(history->done, number)
			? &history->forgotten
			: NULL;

	for (size_t index = 0; index < FW_COUNT(history->failures); index++) {
		if (history->failures[index].next_call == number + 1)
			failure = &history->failures[index];
	}
	verdict->outcome = failure == NULL ? FW_DONE : failure->outcome;
	verdict->culprit = failure == NULL ? 0 : failure->culprit;
	verdict->mismatch = history->mismatch;
}

void
fw_course_adopt(struct fw_course *course, uint32_t ballot, fw_time now)
{
	if (!fw_ballot_is_later(ballot, course->ballot))
		return;
	course->ballot = ballot;
	course->summon_before = UINT64_MAX;
	course->chosen_at = now;
}
