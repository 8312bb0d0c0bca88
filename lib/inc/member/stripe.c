/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Joins a stripe to a tree, and retries on others when attempts are lost, on the accelerator's
 * worker.
 */
#include "inc/member/stripe.h"

#include "inc/member/planes.h"

/* After "busy", a member waits a random time: up to this many of the link's round trips, doubling.
 */
#define FIRST_BACKOFF 4
#define MOST_DOUBLINGS 6
/* In round trips: how long an engine waits for a link once all trees have been tried, doubling. */
#define FIRST_PATIENCE 16
#define LONGEST_PATIENCE (25 * FW_MS)
/* And how long a course stays away from home, or on drained links, before it tries again. */
#define STAY 128
#define LONGEST_STAY (100 * FW_MS)
/* Without progress, besides one for each member: they may change keys one by one. */
#define MOST_REKEYINGS 64

static bool
is_primitive(const struct fw_call *call)
{
	return fw_collective_is_primitive(call->signature.type);
}

static const struct fw_link *
link_of(const struct fw_call *call, const struct fw_stripe *stripe)
{
	return call->group->node->link_at[stripe->route.port];
}

static fw_time
round_trips(const struct fw_call *call, const struct fw_stripe *stripe, uint64_t count)
{
	return (link_of(call, stripe)->clock.round_trip + 1) * count;
}

static fw_time
stay_of(const struct fw_call *call, const struct fw_stripe *stripe)
{
	return FW_MIN(round_trips(call, stripe, STAY), LONGEST_STAY);
}

/* It changes when something that was sent by the link may have been lost. */
static uint64_t
link_stamp(const struct fw_call *call, const struct fw_stripe *stripe)
{
	const struct fw_link *link = link_of(call, stripe);

	return link->counters.restarts << 1 | link->up;
}

/* NULL in an open vpod. */
static const struct fw_tunnel *
tunnel_of(const struct fw_call *call, const struct fw_stripe *stripe)
{
	struct fw_member_guard *guard = call->member->guard;

	return guard == NULL ? NULL : fw_guard_tunnel(guard, stripe->route.port);
}

/* What has become of the tunnel of a link that holds, as the flags of a verdict. */
static uint8_t
tunnel_trouble(const struct fw_call *call, const struct fw_stripe *stripe)
{
	const struct fw_tunnel *tunnel = tunnel_of(call, stripe);

	if (tunnel == NULL || tunnel->epoch == stripe->epoch ||
	    stripe->stamp != link_stamp(call, stripe))
		return 0;
	return tunnel->is_refused ? FW_FLAG_KEYS_DIFFER : FW_FLAG_REKEYED;
}

struct fw_message *
fw_stripe_post(struct fw_call *call, const struct fw_stripe *stripe, enum fw_message_kind kind)
{
	const struct fw_group *group = call->group;
	const uint16_t id = group->ids[group->rank];
	struct fw_letter *letter = fw_call_post(call, kind, id);
	struct fw_message *message = &letter->message;

	fw_letter_to_engine(call->member, letter, stripe->route.port);
	letter->handle = message->handle = stripe->handle;
	message->key = fw_attempt_key(call->key, stripe->plane, stripe->route.ballot);
	message->ballot = stripe->route.ballot;
	message->stripe = stripe->plane;
	if (kind != FW_MESSAGE_JOIN)
		return message;
	/* The engine cannot know the ranks of a primitive's other members, so all go by ID. */
	message->rank = is_primitive(call) ? id : group->rank;
	message->window = UINT16_MAX;
	message->top = stripe->route.top;
	message->salt = stripe->route.salt;
	message->timeout = call->collective->timeout;
	message->first_chunk = stripe->first_byte / FW_CHUNK;
	message->bytes = stripe->bytes;
	if (is_primitive(call))
		message->address = call->collective->address;
	message->members = group->members;
	return message;
}

/* None until every tree has had its chance. Once the outage is over it starts low again. */
static fw_time
patience_of(struct fw_call *call, const struct fw_stripe *stripe)
{
	const struct fw_streak *streak = &stripe->streak;
	const uint32_t trees = streak->losses == 0 ? 1 : fw_group_trees(call->group, stripe->plane);
	const uint32_t laps =
		(streak->late_losses > 0 ? streak->late_losses : streak->losses) / trees;

	if (streak->losses < trees)
		return 0;
	return FW_MIN(round_trips(call, stripe, FIRST_PATIENCE << FW_MIN(laps, MOST_DOUBLINGS)),
		      FW_MIN(LONGEST_PATIENCE, call->collective->timeout / 16)) +
	       1;
}

/* One member is enough to lead the way home: the others follow its summons. */
static void
reconsider(struct fw_call *call, const struct fw_stripe *stripe)
{
	struct fw_course *course = stripe->course;
	const fw_time now = fw_call_now(call);

	if (stripe->streak.losses > 0 || now - course->chosen_at < stay_of(call, stripe))
		return;
	course->last_resort = false;
	if (call->group->rank == 0 || is_primitive(call))
		fw_course_adopt(course,
				fw_group_way_home(call->group, stripe->plane, course->ballot), now);
}

static bool
choose_route(struct fw_call *call, struct fw_stripe *stripe)
{
	struct fw_course *course = stripe->course;

	reconsider(call, stripe);
	stripe->patience = patience_of(call, stripe);
	course->last_resort |= stripe->patience > 0;
	if (course->last_resort || !fw_group_route(call->group, stripe->plane, course->ballot,
						   FW_IN_SERVICE, &stripe->route)) {
		if (!fw_group_route(call->group, stripe->plane, course->ballot, FW_LAST_RESORT,
				    &stripe->route))
			return false;
		course->last_resort = true;
	}
	fw_course_adopt(course, stripe->route.ballot, fw_call_now(call));
	return true;
}

static void
begin_streak(struct fw_streak *streak, fw_time now)
{
	*streak = (struct fw_streak){
		.since = now, .rekeyings = streak->rekeyings, .culprit = FW_NONE};
}

static void
note_loss(struct fw_call *call, struct fw_stripe *stripe, uint8_t flags)
{
	struct fw_streak *streak = &stripe->streak;
	const fw_time now = fw_call_now(call);
	const bool keys_differ = flags & FW_FLAG_KEYS_DIFFER;
	const bool has_lasted =
		now - stripe->joined_at > 2 * stripe->patience + stay_of(call, stripe);
	const bool is_break = (flags & (FW_FLAG_BLAMES | FW_FLAG_ABSENT)) == FW_FLAG_BLAMES;

	/* Each of the last two shows a new fault, which has a whole outage to be mended in. */
	if (streak->losses == 0 || (!keys_differ && (has_lasted || is_break)))
		begin_streak(streak, now);
	stripe->is_broken |= is_break;
	streak->losses++;
	streak->keys_differ |= keys_differ;
	/* While some tree may only be paused, no lack of one is known, and no outage has begun. */
	if (!keys_differ && ((flags & FW_FLAG_SUSPECT) || fw_group_awaits_link(call->group))) {
		streak->since = now;
		streak->late_losses = 0;
		return;
	}
	/* No outage mends a key. */
	streak->late_losses +=
		keys_differ || stripe->joined_at >= streak->since + call->group->pod->outage;
}

static void
name_multicast(struct fw_call *call, struct fw_message *join)
{
	call->multicast.incarnation = call->member->incarnation;
	call->multicast.attempt = ++call->member->multicast_attempts;
	if (!call->is_touched)
		call->multicast.first_attempt = call->multicast.attempt;
	join->multicast = call->multicast;
	join->number = call - call->member->calls;
}

void
fw_stripe_join(struct fw_call *call, struct fw_stripe *stripe)
{
	const struct fw_course *course = stripe->course;
	const bool was_sent_back = stripe->state == FW_STRIPE_WAITING;
	struct fw_message *message;

	fw_call_renew_handle(call, stripe);
	stripe->is_touched = false;
	stripe->joined_at = fw_call_now(call);
	if (!choose_route(call, stripe)) {
		if (stripe->state != FW_STRIPE_CUT_OFF || stripe->streak.is_silent)
			begin_streak(&stripe->streak, stripe->joined_at);
		stripe->streak.is_silent = fw_group_awaits_link(call->group);
		stripe->state = FW_STRIPE_CUT_OFF;
		stripe->all_stamp = fw_group_link_stamp(call->group);
		return;
	}
	/* Each attempt at a primitive is a new one, which no remnant of the last can disturb. */
	if (is_primitive(call))
		call->key = fw_random_next(&call->member->random);
	stripe->state = FW_STRIPE_JOINED;
	stripe->stamp = link_stamp(call, stripe);
	stripe->all_stamp = 0;
	stripe->epoch = call->member->guard == NULL ? 0 : tunnel_of(call, stripe)->epoch;
	message = fw_stripe_post(call, stripe, FW_MESSAGE_JOIN);
	message->mismatch.other = message->culprit;
	if (fw_is_multicast(call->signature.type))
		name_multicast(call, message);
	message->held_chunks = fw_call_has_result(call) || is_primitive(call)
				       ? stripe->held / FW_CHUNK
				       : UINT32_MAX;
	/* After "busy" all come back at random times, so one that the engine lacks is not to blame.
	 */
	if (!was_sent_back)
		message->waited = fw_waited(fw_deadline(call->active_at, message->timeout, 0),
					    message->timeout, fw_call_now(call));
	message->patience = fw_level_of(stripe->patience);
	message->flags = (call->number < course->summon_before ? FW_FLAG_SUMMON : 0) |
			 (course->last_resort ? FW_FLAG_LAST_RESORT : 0) |
			 (fw_group_trees(call->group, stripe->plane) > 1 ? FW_FLAG_MOVABLE : 0);
}

static void
give_up(struct fw_call *call, struct fw_stripe *stripe)
{
	const struct fw_streak *streak = &stripe->streak;
	const uint16_t own = call->group->ids[call->group->rank];

	stripe->state = FW_STRIPE_ENDED;
	if (streak->keys_differ)
		fw_call_fail(call, FW_KEY_MISMATCH,
			     streak->culprit == FW_NONE ? own : streak->culprit);
	else
		fw_call_fail(call, streak->culprit == FW_NONE ? FW_NO_SWITCH : FW_MISSING,
			     streak->culprit);
}

/* Two laps, since the first takes no drained link and waits for no answer. */
static bool
is_hopeless(struct fw_call *call, const struct fw_stripe *stripe)
{
	if (stripe->streak.late_losses < 2 * fw_group_trees(call->group, stripe->plane))
		return false;
	return !stripe->streak.is_absent || stripe->streak.keys_differ || stripe->is_broken ||
	       stripe->furthest > 0 || is_primitive(call);
}

static void
join_again(struct fw_call *call, struct fw_stripe *stripe)
{
	call->collective->retries += stripe->is_touched;
	fw_stripe_join(call, stripe);
}

/* Why this member's own link has lost the attempt, as the flags of a verdict. */
static uint8_t
own_trouble(const struct fw_call *call, const struct fw_stripe *stripe)
{
	const uint8_t flags = tunnel_trouble(call, stripe);

	return flags != 0 || fw_link_is_dead(link_of(call, stripe)) ? flags : FW_FLAG_SUSPECT;
}

void
fw_stripe_lose(struct fw_call *call, struct fw_stripe *stripe, const struct fw_message *verdict)
{
	struct fw_streak *streak = &stripe->streak;
	struct fw_course *course = stripe->course;
	const uint8_t flags = verdict != NULL ? verdict->flags : own_trouble(call, stripe);
	const bool is_summoned =
		verdict != NULL && fw_ballot_is_later(verdict->ballot, stripe->route.ballot);

	fw_course_adopt(course, is_summoned ? verdict->ballot : stripe->route.ballot + 1,
			fw_call_now(call));
	if (is_summoned ||
	    ((flags & FW_FLAG_REKEYED) && streak->rekeyings < MOST_REKEYINGS + call->group->size)) {
		streak->rekeyings += !is_summoned;
		join_again(call, stripe);
		return;
	}
	note_loss(call, stripe, flags);
	if (flags & FW_FLAG_BLAMES) {
		streak->culprit = verdict->culprit;
		streak->is_absent = flags & FW_FLAG_ABSENT;
	}
	if (is_hopeless(call, stripe))
		give_up(call, stripe);
	else
		join_again(call, stripe);
}

void
fw_stripe_withdraw(struct fw_call *call, const struct fw_stripe *stripe, uint32_t ballot)
{
	struct fw_message *verdict;

	if (stripe->state != FW_STRIPE_JOINED)
		return;
	verdict = fw_stripe_post(call, stripe, FW_MESSAGE_VERDICT);
	verdict->outcome = FW_LOST;
	verdict->ballot = ballot;
}

void
fw_stripe_move(struct fw_call *call, struct fw_stripe *stripe)
{
	fw_stripe_withdraw(call, stripe, stripe->course->ballot);
	join_again(call, stripe);
}

void
fw_stripe_back_off(struct fw_call *call, struct fw_stripe *stripe)
{
	const uint32_t retries = call->collective->busy_retries++ / call->stripe_count;
	const fw_time longest =
		round_trips(call, stripe, FIRST_BACKOFF << FW_MIN(retries, MOST_DOUBLINGS));

	fw_call_renew_handle(call, stripe);
	stripe->state = FW_STRIPE_WAITING;
	stripe->join_at = fw_call_now(call) + 1 + fw_random_next(&call->member->random) % longest;
}

void
fw_stripe_finish(struct fw_call *call, struct fw_stripe *stripe)
{
	struct fw_course *course = stripe->course;

	stripe->state = FW_STRIPE_ENDED;
	/* All know of this tree now, but may have joined a few more calls before they did. */
	if (course->summon_before == UINT64_MAX && course->ballot == stripe->route.ballot)
		course->summon_before =
			course->ballot == 0 ? 0 : call->group->calls + FW_MAX_COLLECTIVES;
	if (--call->stripes_left == 0)
		fw_call_end(call, FW_DONE, FW_NONE);
}

/* Its link is suspect. It goes to another tree if it has a link to one, and else waits here. */
static void
avoid_link(struct fw_call *call, struct fw_stripe *stripe)
{
	const uint64_t all_stamp = fw_group_link_stamp(call->group);
	struct fw_route route;

	if (all_stamp == stripe->all_stamp)
		return;
	stripe->all_stamp = all_stamp;
	if (!fw_group_route(call->group, stripe->plane, stripe->route.ballot + 1, FW_LAST_RESORT,
			    &route))
		return;
	fw_course_adopt(stripe->course, route.ballot, fw_call_now(call));
	fw_stripe_move(call, stripe);
}

fw_time
fw_stripe_poll(struct fw_call *call, struct fw_stripe *stripe)
{
	const fw_time now = fw_call_now(call);

	if (stripe->state == FW_STRIPE_JOINED &&
	    (stripe->stamp != link_stamp(call, stripe) || tunnel_trouble(call, stripe) != 0))
		fw_stripe_lose(call, stripe, NULL);
	else if (stripe->state == FW_STRIPE_JOINED && link_of(call, stripe)->suspect)
		avoid_link(call, stripe);
	else if (stripe->state == FW_STRIPE_WAITING && stripe->join_at <= now)
		fw_stripe_join(call, stripe);
	else if (stripe->state == FW_STRIPE_CUT_OFF &&
		 stripe->all_stamp != fw_group_link_stamp(call->group))
		join_again(call, stripe);
	if (stripe->state != FW_STRIPE_CUT_OFF || stripe->streak.is_silent)
		return stripe->state == FW_STRIPE_WAITING ? stripe->join_at : FW_NEVER;
	if (now >= stripe->streak.since + call->group->pod->outage) {
		stripe->streak.culprit = FW_NONE;
		give_up(call, stripe);
	}
	return stripe->streak.since + call->group->pod->outage;
}
