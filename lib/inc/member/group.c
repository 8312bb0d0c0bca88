/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Creates and retires a member's groups, and records how their calls end, on the accelerator's
 * worker.
 */
#include "inc/member/group.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/small.h"

/* Groups that have been destroyed, and that a member still remembers. */
#define MOST_RETIRED 1024
#define FEWEST_NAME_PLACES 8

static int
check_members(const struct fw_node *node, const uint16_t *ids, uint32_t count,
	      struct fw_id_set *members, struct fw_error *error)
{
	const struct fw_pod *pod = node->pod;
	const struct fw_pod_node *own = node->config;

	if (count == 0 || count > FW_MAX_ACCELERATORS)
		return fw_fail(error, "a group has 1 to %d members, not %u", FW_MAX_ACCELERATORS,
			       count);
	for (uint32_t rank = 0; rank < count; rank++) {
		const uint16_t id = ids[rank];
		const struct fw_pod_node *other;

		if (id >= FW_MAX_ACCELERATORS || pod->node_of_id[id] == FW_NONE)
			return fw_fail(error, "the pod has no accelerator with ID %u", id);
		other = &pod->nodes[pod->node_of_id[id]];
		if (other->kind == FW_NODE_EXTERNAL)
			return fw_fail(error, "%s is external, and cannot be in a group",
				       other->name);
		if (id != own->id && !fw_pod_may_talk(pod, own->id, id))
			return fw_fail(error, "%s is not in the vpod of %s", other->name,
				       own->name);
		if (fw_id_set_has(members, id))
			return fw_fail(error, "%s is in the group twice", other->name);
		fw_id_set_add(members, id);
	}
	return fw_id_set_has(members, own->id)
		       ? 0
		       : fw_fail(error, "%s is not in the group", own->name);
}

static void
release(struct fw_group *group)
{
	free(group->generation.reports);
	free(group->ids);
	free(group->rank_of_position);
	free(group->lanes);
	fw_fifo_free(&group->backlog);
	fw_fifo_free(&group->early);
	free(group);
}

static void
enter_name(struct fw_member *member, struct fw_group *group)
{
	LIST_INSERT_HEAD(&member->by_name[group->name & (member->name_places - 1)], group, by_name);
}

static void
add_name_places(struct fw_member *member)
{
	struct fw_group *group;

	free(member->by_name);
	member->name_places = FW_MAX(2 * member->name_places, FEWEST_NAME_PLACES);
	member->by_name = fw_calloc(member->name_places, sizeof(*member->by_name));
	TAILQ_FOREACH(group, &member->live, in_list)
		enter_name(member, group);
	TAILQ_FOREACH(group, &member->retired, in_list)
		enter_name(member, group);
}

void
fw_kept_expect_no_end(struct fw_kept_result *kept)
{
	if (kept->circuit != NULL)
		TAILQ_REMOVE(&kept->group->member->unended, kept, in_unended);
	kept->circuit = NULL;
}

void
fw_kept_drop(struct fw_kept_result *kept)
{
	fw_kept_expect_no_end(kept);
	TAILQ_REMOVE(&kept->group->kept, kept, in_group);
	kept->group->kept_count--;
	free(kept);
}

/* Those of the calls that no member can have open once the call before `before` has succeeded. */
static void
drop_results(struct fw_group *group, uint64_t before)
{
	FW_FOREACH_KEPT(kept, &group->kept, in_group) {
		if (kept->number + FW_DONE_CALLS < before)
			fw_kept_drop(kept);
	}
}

static void
forget_oldest(struct fw_member *member)
{
	struct fw_group *group = TAILQ_FIRST(&member->retired);

	TAILQ_REMOVE(&member->retired, group, in_list);
	LIST_REMOVE(group, by_name);
	member->retired_count--;
	member->group_count--;
	drop_results(group, FW_EVERY_CALL);
	release(group);
}

static struct fw_group *
make_group(struct fw_member *member, const struct fw_id_set *members, uint64_t name)
{
	const struct fw_node *node = &member->accelerator->node;
	const uint32_t size = fw_id_set_count(members);
	struct fw_group *group = fw_calloc(1, sizeof(*group));

	*group = (struct fw_group){
		.pod = node->pod,
		.node = node,
		.member = member,
		.members = *members,
		.size = size,
		.ids = fw_calloc(size, sizeof(*group->ids)),
		.rank_of_position = fw_calloc(size, sizeof(*group->rank_of_position)),
		.name = name,
		.generation = {.nonce.incarnation = fw_random_next(&member->random) | 1,
			       .awaited = fw_id_set_next(members, 0),
			       .cut_off_since = FW_NEVER},
		.is_repeating = true,
		.position = fw_id_set_position(members, node->config->id),
		.backlog = FW_FIFO_OF(struct fw_submission),
		.early = FW_FIFO_OF(struct fw_envelope),
	};
	TAILQ_INIT(&group->open_calls);
	TAILQ_INIT(&group->kept);
	fw_link_view_follow(member->accelerator);
	fw_group_make_lanes(group);
	if (member->group_count++ == member->name_places)
		add_name_places(member);
	enter_name(member, group);
	return group;
}

/* The calls that it did not make before it retired have failed, for a member that makes them. */
static void
start_series(struct fw_group *group)
{
	TAILQ_REMOVE(&group->member->retired, group, in_list);
	group->member->retired_count--;
	group->is_retired = false;
	group->calls += FW_CALL_SERIES - group->calls % FW_CALL_SERIES;
	group->failed_before = group->calls;
	group->awaited_before = group->calls + 1;
	group->history = group->done.history = 0;
	group->forgotten = (struct fw_failure){group->calls, group->node->config->id, FW_MISSING};
	fw_group_solicit(group);
}

static void
set_ranks(struct fw_group *group, const uint16_t *ids)
{
	group->order = 0;
	for (uint32_t rank = 0; rank < group->size; rank++) {
		group->ids[rank] = ids[rank];
		group->order = fw_subseed(group->order, ids[rank]) | 1;
		group->rank_of_position[fw_id_set_position(&group->members, ids[rank])] = rank;
	}
	group->rank = fw_group_rank_of(group, group->node->config->id);
}

struct fw_group *
fw_group_create(struct fw_member *member, const uint16_t *ids, uint32_t count, uint64_t label,
		struct fw_error *error)
{
	struct fw_id_set members = {0};
	struct fw_group *group;
	uint64_t name = label;

	if (check_members(&member->accelerator->node, ids, count, &members, error) < 0)
		return NULL;
	for (uint32_t id = 0; (id = fw_id_set_next(&members, id)) != FW_NONE; id++)
		name = fw_subseed(name, id);
	/* Nothing on the wire would tell the two apart, in whatever order the members are. */
	if ((group = fw_group_find(member, name)) != NULL && !group->is_retired) {
		fw_fail(error,
			"a group with these members and label %" PRIu64
			" exists already; destroy it, or choose another label",
			label);
		return NULL;
	}
	if (group != NULL)
		start_series(group);
	else
		group = make_group(member, &members, name);
	set_ranks(group, ids);
	TAILQ_INSERT_TAIL(&member->live, group, in_list);
	while (member->retired_count >= MOST_RETIRED)
		forget_oldest(member);
	return group;
}

void
fw_group_destroy(struct fw_group *group)
{
	struct fw_member *member = group != NULL ? group->member : NULL;

	if (member != NULL) {
		group->is_retired = true;
		TAILQ_REMOVE(&member->live, group, in_list);
		TAILQ_INSERT_TAIL(&member->retired, group, in_list);
		member->retired_count++;
	} else if (group != NULL) {
		release(group);
	}
}

void
fw_groups_detach(struct fw_member *member)
{
	struct fw_group *group;

	while (member->retired_count > 0)
		forget_oldest(member);
	TAILQ_FOREACH(group, &member->live, in_list) {
		drop_results(group, FW_EVERY_CALL);
		group->member = NULL;
	}
	free(member->by_name);
}

struct fw_group *
fw_group_bucket(const struct fw_member *member, uint32_t name)
{
	return member->group_count == 0
		       ? NULL
		       : LIST_FIRST(&member->by_name[name & (member->name_places - 1)]);
}

struct fw_group *
fw_group_find(const struct fw_member *member, uint64_t name)
{
	struct fw_group *group = fw_group_bucket(member, name);

	while (group != NULL && group->name != name)
		group = LIST_NEXT(group, by_name);
	return group;
}

uint32_t
fw_group_rank(const struct fw_group *group)
{
	return group->rank;
}

uint64_t
fw_group_successes(const struct fw_group *group)
{
	return group->done.count;
}

void
fw_group_resume(struct fw_group *group)
{
	group->history = group->done.history = fw_history_of(~group->calls);
}

bool
fw_group_has_engine(const struct fw_group *group)
{
	return group->lane_count > 0;
}

uint32_t
fw_group_rank_of(const struct fw_group *group, uint16_t id)
{
	return fw_id_set_has(&group->members, id)
		       ? group->rank_of_position[fw_id_set_position(&group->members, id)]
		       : FW_NONE;
}

void
fw_group_solicit(struct fw_group *group)
{
	for (uint32_t index = 0; index < group->lane_count; index++)
		group->lanes[index].solicit_before = UINT64_MAX;
}

void
fw_group_record(struct fw_group *group, uint64_t number, enum fw_outcome outcome,
		uint16_t failed_id, const struct fw_mismatch *mismatch)
{
	struct fw_failure *place;

	if (outcome == FW_DONE) {
		fw_done_calls_add(&group->done, (struct fw_done_calls){number + 1, .mask = 1});
		drop_results(group, group->done.before);
		group->has_succeeded = true;
		group->is_repeating &= number < group->failed_before;
		return;
	}
	place = &group->failures[group->failure_count++ % FW_REMEMBERED_FAILURES];
	if (place->next_call > group->forgotten.next_call)
		group->forgotten = *place;
	*place = (struct fw_failure){number + 1, failed_id, outcome};
	group->failed_before = FW_MAX(group->failed_before, number + 1);
	group->is_repeating = true;
	group->awaited_before = FW_MAX(group->awaited_before, group->calls + 1);
	group->history -= fw_history_of(number);
	FW_FOREACH_CALL(later, group)
		later->signature.history -= later->number > number ? fw_history_of(number) : 0;
	if (outcome == FW_MISMATCH)
		group->mismatch = *mismatch;
	/* A member that has not seen this call yet learns of it only by asking. */
	fw_group_solicit(group);
}

void
fw_group_add_to_history(struct fw_call *call)
{
	call->signature.history = call->group->history;
	call->group->history += fw_history_of(call->number);
}

/* What a call's number becomes when that of the member's first call becomes `first`. */
static uint64_t
shifted(uint64_t number, uint64_t first)
{
	return number + first - (number < FW_CALL_SERIES ? 0 : first % FW_CALL_SERIES);
}

void
fw_group_shift(struct fw_group *group, const struct fw_call_progress *view)
{
	const uint64_t first = view->resume_at;

	group->first_call = first;
	group->calls = shifted(group->calls, first);
	group->failed_before = shifted(group->failed_before, first);
	if (group->forgotten.next_call > 0)
		group->forgotten.next_call = shifted(group->forgotten.next_call, first);
	for (size_t index = 0; index < FW_MIN(group->failure_count, FW_REMEMBERED_FAILURES);
	     index++)
		group->failures[index].next_call = shifted(group->failures[index].next_call, first);
	group->history = view->done.before / FW_CALL_SERIES == group->calls / FW_CALL_SERIES
				 ? view->done.history
				 : 0;
	FW_FOREACH_CALL(call, group) {
		call->number = shifted(call->number, first);
		fw_group_add_to_history(call);
	}
}

void
fw_group_outcome_of(const struct fw_group *group, uint64_t number, struct fw_message *result)
{
	const struct fw_failure *failure =
		number < group->forgotten.next_call && !fw_done_calls_have(group->done, number)
			? &group->forgotten
			: NULL;

	for (size_t index = 0; index < FW_COUNT(group->failures); index++) {
		if (group->failures[index].next_call == number + 1)
			failure = &group->failures[index];
	}
	result->outcome = failure == NULL ? FW_DONE : failure->outcome;
	result->failed_id = failure == NULL ? group->node->config->id : failure->failed_id;
	result->mismatch = group->mismatch;
}
