/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One rank's calls in one group. Each element of an input carries the number of its call in a field
 * of that rank's own, so a result tells which call of every member went into each of its elements.
 */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "chaos/model.h"

#define FIELD_BITS (64 / RANKS)
#define FIELD_MASK ((UINT64_C(1) << FIELD_BITS) - 1)
#define ALL_RANKS ((1U << RANKS) - 1)
#define LONGEST_PART 16384 /* elements */
#define TIMEOUT (60 * FW_SECOND)
#define SHORT_TIMEOUT (300 * FW_MS)

enum type {
	ALL_REDUCE,
	REDUCE,
	REDUCE_SCATTER,
	ALL_GATHER,
	BROADCAST,
	ALL_TO_ALL,
	TYPES,
};

static const char *const type_names[TYPES][2] = {
	{"an all-reduce", "a ring all-reduce"},	       {"a reduce", "a ring reduce"},
	{"a reduce-scatter", "a ring reduce-scatter"}, {"an all-gather", "a ring all-gather"},
	{"a broadcast", "a ring broadcast"},	       {"an all-to-all", "an all-to-all"},
};

enum role {
	IN_THE_SWITCH,
	ON_A_RING,
	OF_ANY_TYPE,
	OF_A_PAIR, /* which must not notice what becomes of the third rank */
	IMPATIENT, /* its calls time out whenever a member is stopped for long, or starts late */
};

/* A new incarnation must call as the others do, so a group keeps to one kind of call. */
struct kind {
	enum type type;
	bool on_ring, in_place;
	int root;
	size_t count;
};

struct member {
	struct activity *activity;
	unsigned int number;
	int size;
	struct kind kind;
	struct flitway_group *group;
	struct member_records *records; /* by rank */
	uint64_t *input, *output;
	uint64_t call;
	/* By rank: how far its calls are ahead of this one's. Only a kill may change that. */
	uint64_t leads[RANKS];
};

unsigned int
group_members(unsigned int group)
{
	return group == OF_A_PAIR ? ALL_RANKS >> 1 : ALL_RANKS;
}

static struct kind
kind_of(const struct session *session, unsigned int group)
{
	struct fw_random random = {fw_subseed(session->seed, UINT32_MAX + group)};
	struct kind kind = {.type = ALL_REDUCE};

	if (group == OF_ANY_TYPE)
		kind.type = 1 + fw_random_below(&random, TYPES - 1);
	kind.on_ring =
		group == ON_A_RING || (group != IN_THE_SWITCH && fw_random_chance(&random, 0.4));
	kind.in_place = kind.type == ALL_REDUCE && fw_random_chance(&random, 0.5);
	kind.root = (int)fw_random_below(&random, RANKS);
	kind.count = 1 + fw_random_below(&random, LONGEST_PART >> 2 * fw_random_below(&random, 5));
	return kind;
}

const char *
group_name(const struct session *session, unsigned int group)
{
	const struct kind kind = kind_of(session, group);

	return type_names[kind.type][kind.on_ring];
}

/* It makes an element that has gone astray look like one of another call. */
static uint64_t
mask_of(const struct member *member, int rank, size_t element)
{
	return fw_subseed(member->number * RANKS + rank, element);
}

static int
start_call(struct member *member, struct flitway_request **request)
{
	const struct kind *kind = &member->kind;
	const size_t bytes = kind->count * sizeof(uint64_t);
	const int rank = member->activity->rank;
	const bool scatters = kind->type == REDUCE_SCATTER || kind->type == ALL_TO_ALL;
	uint64_t *input = kind->in_place || (kind->type == BROADCAST && rank == kind->root)
				  ? member->output
				  : member->input;

	memset(member->output, 0, bytes * member->size);
	for (size_t element = 0; element < kind->count * (scatters ? member->size : 1); element++)
		input[element] = ((member->call + mask_of(member, rank, element)) & FIELD_MASK)
				 << rank * FIELD_BITS;
	switch (kind->type) {
	case REDUCE:
		return flitway_reduce(member->group, input, member->output, kind->count,
				      FLITWAY_UINT64, FLITWAY_SUM, kind->root, request);
	case REDUCE_SCATTER:
		return flitway_reduce_scatter(member->group, input, member->output, kind->count,
					      FLITWAY_UINT64, FLITWAY_SUM, request);
	case ALL_GATHER:
		return flitway_all_gather(member->group, input, member->output, bytes, request);
	case BROADCAST:
		return flitway_broadcast(member->group, member->output, bytes, kind->root, request);
	case ALL_TO_ALL:
		return flitway_all_to_all(member->group, input, member->output, bytes, request);
	default:
		return flitway_all_reduce(member->group, input, member->output, kind->count,
					  FLITWAY_UINT64, FLITWAY_SUM, request);
	}
}

/* The call of `other` that all of the output comes from. */
static uint64_t
decode_call(const struct member *member, int other)
{
	const struct kind *kind = &member->kind;
	const bool gathers = kind->type == ALL_GATHER || kind->type == ALL_TO_ALL;
	const bool scatters = kind->type == REDUCE_SCATTER || kind->type == ALL_TO_ALL;
	const uint64_t *part = member->output + (gathers ? other * kind->count : 0);
	const size_t first = scatters ? member->activity->rank * kind->count : 0;
	const uint64_t begun = member->records[other].calls;
	uint64_t call = 0;

	for (size_t index = 0; index < kind->count; index++) {
		const uint64_t field =
			(part[index] >> other * FIELD_BITS) - mask_of(member, other, first + index);
		const uint64_t found = begun - ((begun - field) & FIELD_MASK);

		if (index > 0 && found != call)
			report_violation(member->activity,
					 "%s, call %" PRIu64
					 ": elements 0 and %zu are not of one call of gpu%d",
					 type_names[kind->type][kind->on_ring], member->call, index,
					 other);
		call = found;
	}
	return call;
}

static bool
any_member_was_killed(const struct member *member)
{
	bool killed = false;

	for (int rank = 0; rank < member->size; rank++)
		killed |= member->activity->model->rank_killed[rank];
	return killed;
}

/* What is wrong with this call having met that one, or NULL. */
static const char *
judge_meeting(struct member *member, int other, uint64_t call)
{
	const int rank = member->activity->rank;
	struct member_records *own = &member->records[rank];
	uint64_t theirs;

	if (call > member->records[other].calls || (other == rank && call != member->call))
		return "which is not under way";
	if (call <= own->last_met[other])
		return "which is no later than the one that it met before";
	own->last_met[other] = call;
	own->met[other][member->call % REMEMBERED_CALLS] = member->call << 32 | call;
	theirs = member->records[other].met[rank][call % REMEMBERED_CALLS];
	if (theirs >> 32 == call && (uint32_t)theirs != member->call)
		return "which has met another";
	if (any_member_was_killed(member))
		member->leads[other] = call - member->call;
	return call - member->call == member->leads[other] ? NULL : "which is of another step";
}

static void
check_output(struct member *member)
{
	const struct kind *kind = &member->kind;

	for (int other = 0; other < member->size; other++) {
		const char *problem;
		uint64_t call;

		if ((kind->type == BROADCAST && other != kind->root) ||
		    (kind->type == REDUCE && member->activity->rank != kind->root))
			continue;
		call = decode_call(member, other);
		problem = judge_meeting(member, other, call);
		if (problem != NULL)
			report_violation(member->activity,
					 "%s, call %" PRIu64 ", met call %" PRIu64 " of gpu%d, %s",
					 type_names[kind->type][kind->on_ring], member->call, call,
					 other, problem);
	}
}

static void
join(struct member *member)
{
	struct activity *activity = member->activity;

	member->input = fw_calloc(member->kind.count * member->size, sizeof(uint64_t));
	member->output = fw_calloc(member->kind.count * member->size, sizeof(uint64_t));
	if (flitway_group_create(activity->node, NULL, member->size, member->number,
				 &member->group) < 0 ||
	    flitway_group_set(member->group, FLITWAY_USE_RING, member->kind.on_ring) < 0)
		report_violation(activity, "cannot make a group: %s", flitway_last_error());
	if (member->number == IMPATIENT && fw_random_chance(&activity->random, 0.15))
		usleep(SHORT_TIMEOUT * 3 / 2 / FW_US);
}

void
run_group(struct activity *activity)
{
	struct model *model = activity->model;
	const unsigned int number = activity->number - RANKS;
	const fw_time timeout = number == IMPATIENT ? SHORT_TIMEOUT : TIMEOUT;
	struct member member = {
		.activity = activity,
		.number = number,
		.size = __builtin_popcount(group_members(number)),
		.kind = kind_of(&model->session, number),
		.records = model->members[number],
	};
	/* Any call that can have timed out for this one, at any member, began after this. */
	fw_time succeeded_from = 0;

	join(&member);
	for (;;) {
		const uint64_t epoch = model->epoch;
		const fw_time began_at = monotonic_now();
		struct flitway_request *request;
		int status;

		member.call = ++member.records[activity->rank].calls;
		begin_with_timeout(activity, timeout);
		status = start_call(&member, &request);
		end_with_timeout();
		if (status == FLITWAY_OK)
			status = flitway_wait(&request, FLITWAY_FOREVER);
		if (status == FLITWAY_OK) {
			check_output(&member);
			model->collectives++;
			succeeded_from = began_at;
		} else {
			judge_failure(activity, group_name(&model->session, number), status,
				      number == IMPATIENT &&
					      monotonic_now() - succeeded_from > timeout / 2);
		}
		if (status == FLITWAY_OUT_OF_STEP)
			flitway_group_resume(member.group);
		end_turn(activity, epoch, status == FLITWAY_OK);
	}
}
