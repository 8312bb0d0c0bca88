/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Joins a stripe to a tree, and retries on others when attempts are lost, on the accelerator's
 * worker.
 */
#include "inc/member/stripe.h"

/* After "busy", a member waits a random time of up to so many round trips, doubling. */
#define FIRST_BACKOFF 4
#define MOST_DOUBLINGS 6
/* In round trips: how long an engine waits for a link once all trees have been tried, doubling. */
#define FIRST_LINK_WAIT 16
#define LONGEST_LINK_WAIT (25 * FW_MS)
/* And how long a plane stays on another tree, or on drained links, before it tries its own. */
#define REVERT_DELAY 128
#define LONGEST_REVERT_DELAY (100 * FW_MS)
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
revert_delay(const struct fw_call *call, const struct fw_stripe *stripe)
{
	return FW_MIN(round_trips(call, stripe, REVERT_DELAY), LONGEST_REVERT_DELAY);
}

/* It changes when something that was sent by the link may have been lost. */
static uint64_t
link_stamp(const struct fw_call *call, const struct fw_stripe *stripe)
{
	const struct fw_link *link = link_of(call, stripe);

	return link->counters.restarts << 1 | link->up;
}

/* What has become of the tunnel of a link that holds, as the flags of a RESULT. */
static uint8_t
tunnel_fault(const struct fw_call *call, const struct fw_stripe *stripe)
{
	const struct fw_tunnel *tunnel = fw_tunnels_at(call->member, stripe->route.port);

	if (tunnel == NULL || tunnel->resets == stripe->tunnel_resets ||
	    stripe->stamp != link_stamp(call, stripe))
		return 0;
	return tunnel->is_refused ? FW_FLAG_KEYS_DIFFER : FW_FLAG_REKEYED;
}

struct fw_message *
fw_stripe_post(struct fw_call *call, const struct fw_stripe *stripe, enum fw_message_kind kind)
{
	const struct fw_group *group = call->group;
	const uint16_t id = group->ids[group->rank];
	struct fw_envelope *envelope = fw_call_post(call, kind, id);
	struct fw_message *message = &envelope->message;

	fw_envelope_to_engine(call->member, envelope, stripe->route.port);
	envelope->handle = message->handle = stripe->handle;
	message->key = fw_attempt_key(call->key, stripe->plane, stripe->route.tree_seq);
	message->tree_seq = stripe->route.tree_seq;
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

/*
 * How long an engine waits for a link: not at all until every tree has been tried. Once the outage
 * is over it starts low again.
 */
static fw_time
link_wait_of(struct fw_call *call, const struct fw_stripe *stripe)
{
	const struct fw_retry_state *retry = &stripe->retry;
	const uint32_t trees = retry->losses == 0 ? 1 : fw_group_trees(call->group, stripe->plane);
	const uint32_t laps = (retry->late_losses > 0 ? retry->late_losses : retry->losses) / trees;

	if (retry->losses < trees)
		return 0;
	return FW_MIN(round_trips(call, stripe, FIRST_LINK_WAIT << FW_MIN(laps, MOST_DOUBLINGS)),
		      FW_MIN(LONGEST_LINK_WAIT, call->collective->timeout / 16)) +
	       1;
}

/* One member is enough to go back to the default tree: the others follow its join request. */
static void
try_reverting(struct fw_call *call, const struct fw_stripe *stripe)
{
	struct fw_current_tree *current = stripe->current;
	const fw_time now = fw_call_now(call);

	if (stripe->retry.losses > 0 || now - current->chosen_at < revert_delay(call, stripe))
		return;
	current->last_resort = false;
	if (call->group->rank == 0 || is_primitive(call))
		fw_current_tree_advance(
			current,
			fw_group_default_tree(call->group, stripe->plane, current->tree_seq), now);
}

static bool
choose_route(struct fw_call *call, struct fw_stripe *stripe)
{
	struct fw_current_tree *current = stripe->current;

	try_reverting(call, stripe);
	stripe->link_wait = link_wait_of(call, stripe);
	current->last_resort |= stripe->link_wait > 0;
	if (current->last_resort || !fw_group_route(call->group, stripe->plane, current->tree_seq,
						    FW_IN_SERVICE, &stripe->route)) {
		if (!fw_group_route(call->group, stripe->plane, current->tree_seq, FW_LAST_RESORT,
				    &stripe->route))
			return false;
		current->last_resort = true;
	}
	fw_current_tree_advance(current, stripe->route.tree_seq, fw_call_now(call));
	return true;
}

static void
reset_retry(struct fw_retry_state *retry, fw_time now)
{
	*retry = (struct fw_retry_state){
		.since = now, .rekeyings = retry->rekeyings, .failed_id = FW_NONE};
}

static void
note_loss(struct fw_call *call, struct fw_stripe *stripe, uint8_t flags)
{
	struct fw_retry_state *retry = &stripe->retry;
	const fw_time now = fw_call_now(call);
	const bool keys_differ = flags & FW_FLAG_KEYS_DIFFER;
	const bool has_lasted =
		now - stripe->joined_at > 2 * stripe->link_wait + revert_delay(call, stripe);
	const bool is_break =
		(flags & (FW_FLAG_MEMBER_LINK | FW_FLAG_ABSENT)) == FW_FLAG_MEMBER_LINK;

	/* Each of the last two shows a new fault, which has a whole outage to be repaired in. */
	if (retry->losses == 0 || (!keys_differ && (has_lasted || is_break)))
		reset_retry(retry, now);
	stripe->is_broken |= is_break;
	retry->losses++;
	retry->keys_differ |= keys_differ;
	/* While some tree may only be paused, no lack of one is known, and no outage has begun. */
	if (!keys_differ && ((flags & FW_FLAG_SUSPECT) || fw_group_awaits_link(call->group))) {
		retry->since = now;
		retry->late_losses = 0;
		return;
	}
	/* Keys that differ are not worth waiting for. */
	retry->late_losses +=
		keys_differ || stripe->joined_at >= retry->since + call->group->pod->outage;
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
	const struct fw_current_tree *current = stripe->current;
	const bool was_sent_back = stripe->state == FW_STRIPE_WAITING;
	struct fw_message *message;

	fw_call_renew_handle(call, stripe);
	stripe->is_touched = false;
	stripe->joined_at = fw_call_now(call);
	if (!choose_route(call, stripe)) {
		if (stripe->state != FW_STRIPE_CUT_OFF || stripe->retry.is_silent)
			reset_retry(&stripe->retry, stripe->joined_at);
		stripe->retry.is_silent = fw_group_awaits_link(call->group);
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
	if (call->member->tunnels != NULL)
		stripe->tunnel_resets = fw_tunnels_at(call->member, stripe->route.port)->resets;
	message = fw_stripe_post(call, stripe, FW_MESSAGE_JOIN);
	message->mismatch.other = message->failed_id;
	if (fw_is_multicast(call->signature.type))
		name_multicast(call, message);
	message->held_chunks = fw_call_has_result(call) || is_primitive(call)
				       ? stripe->held / FW_CHUNK
				       : UINT32_MAX;
	/* After "busy" all come back at random times, so a late one is not at fault. */
	if (!was_sent_back)
		message->waited = fw_waited(fw_deadline(call->active_at, message->timeout, 0),
					    message->timeout, fw_call_now(call));
	message->link_wait = fw_level_of(stripe->link_wait);
	message->flags = (call->number < current->solicit_before ? FW_FLAG_SOLICIT : 0) |
			 (current->last_resort ? FW_FLAG_LAST_RESORT : 0) |
			 (fw_group_trees(call->group, stripe->plane) > 1 ? FW_FLAG_MOVABLE : 0);
}

static void
give_up(struct fw_call *call, struct fw_stripe *stripe)
{
	const struct fw_retry_state *retry = &stripe->retry;
	const uint16_t own = call->group->ids[call->group->rank];

	stripe->state = FW_STRIPE_ENDED;
	if (retry->keys_differ)
		fw_call_fail(call, FW_KEY_MISMATCH,
			     retry->failed_id == FW_NONE ? own : retry->failed_id);
	else
		fw_call_fail(call, retry->failed_id == FW_NONE ? FW_NO_SWITCH : FW_MISSING,
			     retry->failed_id);
}

/* Two laps, since the first takes no drained link and waits for no answer. */
static bool
has_tried_all(struct fw_call *call, const struct fw_stripe *stripe)
{
	if (stripe->retry.late_losses < 2 * fw_group_trees(call->group, stripe->plane))
		return false;
	return !stripe->retry.is_absent || stripe->retry.keys_differ || stripe->is_broken ||
	       stripe->furthest > 0 || is_primitive(call);
}

static void
join_again(struct fw_call *call, struct fw_stripe *stripe)
{
	call->collective->retries += stripe->is_touched;
	fw_stripe_join(call, stripe);
}

/* Why this member's own link has lost the attempt, as the flags of a RESULT. */
static uint8_t
own_fault(const struct fw_call *call, const struct fw_stripe *stripe)
{
	const uint8_t flags = tunnel_fault(call, stripe);

	return flags != 0 || fw_link_is_dead(link_of(call, stripe)) ? flags : FW_FLAG_SUSPECT;
}

void
fw_stripe_lose(struct fw_call *call, struct fw_stripe *stripe, const struct fw_message *result)
{
	struct fw_retry_state *retry = &stripe->retry;
	struct fw_current_tree *current = stripe->current;
	const uint8_t flags = result != NULL ? result->flags : own_fault(call, stripe);
	const bool is_redirected =
		result != NULL && fw_seq_is_later(result->tree_seq, stripe->route.tree_seq);

	fw_current_tree_advance(current,
				is_redirected ? result->tree_seq : stripe->route.tree_seq + 1,
				fw_call_now(call));
	if (is_redirected ||
	    ((flags & FW_FLAG_REKEYED) && retry->rekeyings < MOST_REKEYINGS + call->group->size)) {
		retry->rekeyings += !is_redirected;
		join_again(call, stripe);
		return;
	}
	note_loss(call, stripe, flags);
	if (flags & FW_FLAG_MEMBER_LINK) {
		retry->failed_id = result->failed_id;
		retry->is_absent = flags & FW_FLAG_ABSENT;
	}
	if (has_tried_all(call, stripe))
		give_up(call, stripe);
	else
		join_again(call, stripe);
}

void
fw_stripe_withdraw(struct fw_call *call, const struct fw_stripe *stripe, uint32_t tree_seq)
{
	struct fw_message *result;

	if (stripe->state != FW_STRIPE_JOINED)
		return;
	result = fw_stripe_post(call, stripe, FW_MESSAGE_RESULT);
	result->outcome = FW_LOST;
	result->tree_seq = tree_seq;
}

void
fw_stripe_move(struct fw_call *call, struct fw_stripe *stripe)
{
	fw_stripe_withdraw(call, stripe, stripe->current->tree_seq);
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
	struct fw_current_tree *current = stripe->current;

	stripe->state = FW_STRIPE_ENDED;
	/* All know of this tree now, but may have joined a few more calls before they did. */
	if (current->solicit_before == UINT64_MAX && current->tree_seq == stripe->route.tree_seq)
		current->solicit_before =
			current->tree_seq == 0 ? 0 : call->group->calls + FW_MAX_COLLECTIVES;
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
	if (!fw_group_route(call->group, stripe->plane, stripe->route.tree_seq + 1, FW_LAST_RESORT,
			    &route))
		return;
	fw_current_tree_advance(stripe->current, route.tree_seq, fw_call_now(call));
	fw_stripe_move(call, stripe);
}

fw_time
fw_stripe_poll(struct fw_call *call, struct fw_stripe *stripe)
{
	const fw_time now = fw_call_now(call);

	if (stripe->state == FW_STRIPE_JOINED &&
	    (stripe->stamp != link_stamp(call, stripe) || tunnel_fault(call, stripe) != 0))
		fw_stripe_lose(call, stripe, NULL);
	else if (stripe->state == FW_STRIPE_JOINED && link_of(call, stripe)->suspect)
		avoid_link(call, stripe);
	else if (stripe->state == FW_STRIPE_WAITING && stripe->join_at <= now)
		fw_stripe_join(call, stripe);
	else if (stripe->state == FW_STRIPE_CUT_OFF &&
		 stripe->all_stamp != fw_group_link_stamp(call->group))
		join_again(call, stripe);
	if (stripe->state != FW_STRIPE_CUT_OFF || stripe->retry.is_silent)
		return stripe->state == FW_STRIPE_WAITING ? stripe->join_at : FW_NEVER;
	if (now >= stripe->retry.since + call->group->pod->outage) {
		stripe->retry.failed_id = FW_NONE;
		give_up(call, stripe);
	}
	return stripe->retry.since + call->group->pod->outage;
}
