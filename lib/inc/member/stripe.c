/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Joins a stripe to its lane's tree, and to another when that attempt is lost, on the accelerator's
 * worker. The link state says where to go, and whether any tree is left.
 */
#include "inc/member/stripe.h"

#include "base/alloc.h"

/* After "busy", a member waits a random time of up to so many round trips, doubling. */
#define FIRST_BACKOFF 4
#define MOST_DOUBLINGS 6
/* In round trips: how long an engine waits for a link, doubling. Meanwhile it asks the others. */
#define FIRST_LINK_WAIT 16
#define LONGEST_LINK_WAIT (25 * FW_MS)
/* Without progress, besides one for each member: they may change keys one by one. */
#define MOST_REKEYINGS 64
/* A link that has refused this member's key is tried again after so long. */
#define REFUSAL_LASTS (100 * FW_MS)
/* An engine has room for about so many blocks of all its children together. */
#define EAGER_BLOCKS_OF_ALL 32768

static bool
is_primitive(const struct fw_call *call)
{
	return fw_collective_is_primitive(call->signature.type);
}

static uint32_t
number_of(const struct fw_stripe *stripe)
{
	return stripe - stripe->call->stripes;
}

static const struct fw_link *
link_of(const struct fw_stripe *stripe)
{
	return stripe->call->group->node->link_at[stripe->circuit->port];
}

static fw_time
round_trips(const struct fw_stripe *stripe, uint64_t count, uint32_t doublings)
{
	return (link_of(stripe)->clock.round_trip + 1) * count << FW_MIN(doublings, MOST_DOUBLINGS);
}

uint32_t
fw_stripe_next_own(const struct fw_stripe *stripe, uint32_t position, bool is_result)
{
	const struct fw_stripe_layout *layout = &stripe->layout;
	const struct fw_group *group = stripe->call->group;
	const bool is_root = stripe->call->signature.root == group->node->config->id;

	if (is_result ? fw_is_multicast(layout->type) : layout->type == FW_READ_REDUCE)
		return layout->blocks;
	if (group->size == 1 ||
	    (is_result ? layout->type == FW_ALL_REDUCE : fw_layout_all_give(layout)))
		return position;
	for (struct fw_segment segment; position < layout->blocks; position = segment.end) {
		segment = fw_layout_segment(layout, position);
		/* Of data that is only moved, a member gets all but its own. */
		if ((layout->parts > 1 ? segment.part == group->position : is_root) !=
		    (is_result && fw_layout_all_get(layout)))
			break;
	}
	return position;
}

struct fw_message
fw_stripe_message(const struct fw_stripe *stripe, enum fw_message_kind kind)
{
	const struct fw_call *call = stripe->call;
	struct fw_message message = fw_call_message(call, kind);

	message.handle = stripe->handle;
	message.stripe = number_of(stripe);
	message.stripe_count = call->stripe_count;
	message.tree = stripe->route.tree;
	message.detour = stripe->route.detour;
	message.key = fw_attempt_key(call->key, message.stripe, &message.tree);
	if (kind != FW_MESSAGE_JOIN)
		return message;
	/* The engine cannot know the ranks of a primitive's other members, so all go by ID. */
	message.rank = is_primitive(call) ? call->signature.root : call->group->rank;
	message.timeout = call->collective->timeout;
	if (is_primitive(call))
		message.address = call->collective->address;
	message.members = call->group->members;
	return message;
}

void
fw_stripe_post(const struct fw_stripe *stripe, const struct fw_message *message)
{
	fw_circuit_post(fw_member_circuit(stripe->call->member, stripe->circuit->port),
			(struct fw_sending){stripe->call->collective->vc, .cookie = stripe->handle},
			message);
}

/* The time that a further stripe would need on a link, beside the call's others. */
static double
load_at(const struct fw_call *call, uint16_t port)
{
	uint32_t stripes = 1;

	for (const struct fw_stripe *stripe = call->stripes;
	     stripe < call->stripes + call->stripe_count; stripe++)
		stripes += stripe->state == FW_STRIPE_JOINED && !stripe->is_ending &&
			   stripe->circuit->port == port;
	return stripes / (double)fw_link_view_rate(call->member->accelerator,
						   call->group->node->config->links.items[port]);
}

static unsigned int
badness_of(const struct fw_link *link)
{
	return 2 * link->suspect + link->drained;
}

/* Of the links to a switch that are up, the least loaded of the best; or FW_NO_PORT. */
static uint16_t
best_port(const struct fw_call *call, uint32_t via)
{
	const struct fw_node *node = call->group->node;
	uint16_t best = FW_NO_PORT;

	for (uint32_t step = 0; step < node->link_count; step++) {
		const uint16_t port = (step + call->key % node->link_count) % node->link_count;
		const struct fw_link *link = node->link_at[port];

		if (!link->up || fw_pod_neighbour(node->pod, node->index, port) != via)
			continue;
		if (best == FW_NO_PORT ||
		    (badness_of(link) != badness_of(node->link_at[best])
			     ? badness_of(link) < badness_of(node->link_at[best])
			     : load_at(call, port) < load_at(call, best)))
			best = port;
	}
	return best;
}

/* A member proposes once for each change of the link state, unless it cannot reach the tree. */
static struct fw_lane *
lane_of(const struct fw_stripe *stripe)
{
	struct fw_lane *lane = fw_group_lane(stripe->call->group, number_of(stripe));

	if (!fw_routes_agree(&lane->current, &lane->best) &&
	    (lane->proposed_for != lane->best.version || is_primitive(stripe->call) ||
	     best_port(stripe->call, lane->current.via) == FW_NO_PORT))
		fw_lane_propose(lane);
	lane->proposed_for = lane->best.version;
	return lane;
}

static void
name_multicast(struct fw_call *call, struct fw_message *join)
{
	/* Its place is the lowest that no other has, so that targets remember few. */
	for (uint32_t index = 0;
	     call->multicast.attempt == 0 && index < call->member->call_count;) {
		const struct fw_call *other = call->member->calls[index];
		const bool is_taken =
			other->multicast.attempt != 0 && other->number == call->number;

		call->number += is_taken;
		index = is_taken ? 0 : index + 1;
	}
	call->multicast.incarnation = call->member->incarnation;
	call->multicast.attempt = ++call->member->multicast_attempts;
	if (!call->is_touched)
		call->multicast.first_attempt = call->multicast.attempt;
	join->multicast = call->multicast;
	join->number = call->number;
}

/*
 * A member that has given the call up would be a call behind a root that has not waited. None has,
 * if the call before began within half of the shortest timeout, and no engine has asked for this
 * one. Nor may an earlier call be open, since its failure would fail this one at the others. Where
 * a tree has detours, they may have no route by which to fetch the data.
 */
static bool
may_leave_at_once(const struct fw_stripe *stripe)
{
	const struct fw_call *call = stripe->call;
	struct fw_group *group = call->group;

	return call->kept != NULL && call->kept->is_whole && group->size > 1 &&
	       !group->is_repeating && !(stripe->route.tree.top & FW_TREE_DETOURS) &&
	       call->number >= group->awaited_before && fw_call_is_settled(call) &&
	       fw_call_now(call) - group->began_at < group->shortest_timeout / 2 &&
	       stripe->limit >= stripe->layout.blocks && fw_small_has_room(group) &&
	       fw_circuit_room(stripe->circuit, call->collective->vc) > stripe->layout.blocks;
}

static void
send_join(struct fw_stripe *stripe, bool solicits, bool was_sent_back)
{
	struct fw_call *call = stripe->call;
	const fw_time now = fw_call_now(call), timeout = call->collective->timeout;
	const bool leaves = may_leave_at_once(stripe);
	struct fw_message join = fw_stripe_message(stripe, FW_MESSAGE_JOIN);

	join.mismatch.other = join.failed_id;
	if (fw_is_multicast(call->signature.type))
		name_multicast(call, &join);
	join.window = stripe->limit;
	join.held = fw_is_multicast(call->signature.type) ? 0 : stripe->held;
	if (call->signature.type == FW_ALL_REDUCE && call->kept == NULL &&
	    call->collective->input == call->collective->output)
		join.finished = stripe->held;
	/* After "busy" all come back at random times, so a late one is not at fault. */
	if (!was_sent_back)
		join.waited = fw_waited(fw_deadline(call->active_at, timeout, 0), timeout, now);
	join.link_wait =
		fw_level_of(FW_MIN(round_trips(stripe, FIRST_LINK_WAIT, stripe->retry.losses),
				   FW_MIN(LONGEST_LINK_WAIT, timeout / 16)) +
			    1);
	join.flags = (solicits ? FW_FLAG_SOLICIT : 0) | (stripe->limit > 0 ? FW_FLAG_EAGER : 0) |
		     (leaves ? FW_FLAG_HAS_ENDED : 0) |
		     (fw_call_is_settled(call) ? 0 : FW_FLAG_UNSETTLED);
	fw_stripe_post(stripe, &join);
	if (!leaves)
		return;
	fw_circuit_write(stripe->circuit,
			 (struct fw_sending){call->collective->vc, .cookie = FW_NONE},
			 fw_window_address(stripe->handle, FW_SENDERS_HANDLE), call->kept->data,
			 call->kept->bytes, NULL);
	fw_small_finish(call, stripe, false);
}

/* Its switch has no more children than it has links, however large the group is. */
static uint32_t
eager_blocks(const struct fw_stripe *stripe)
{
	const struct fw_group *group = stripe->call->group;
	const uint32_t children =
		FW_MIN(group->size, group->pod->nodes[stripe->route.via].links.count);

	return FW_MIN(EAGER_BLOCKS_OF_ALL / children, FW_EAGER_BLOCKS);
}

static void
join(struct fw_stripe *stripe)
{
	struct fw_call *call = stripe->call;
	const struct fw_lane *lane = lane_of(stripe);
	const bool was_sent_back = stripe->state == FW_STRIPE_WAITING;
	uint16_t port;

	call->collective->retries += stripe->is_touched;
	fw_call_renew_handle(call, stripe);
	stripe->state = FW_STRIPE_CUT_OFF;
	stripe->is_touched = stripe->is_ending = false;
	stripe->joined_at = fw_call_now(call);
	stripe->route = lane->current;
	port = best_port(call, stripe->route.via);
	if (port == FW_NO_PORT)
		return;
	/* Each attempt at a primitive is a new one, which no remnant of the last can disturb. */
	if (is_primitive(call))
		call->key = fw_random_next(&call->member->random);
	stripe->state = FW_STRIPE_JOINED;
	stripe->circuit = fw_member_circuit(call->member, port);
	stripe->epoch = stripe->circuit->epoch;
	stripe->link_epoch = stripe->circuit->link_epoch;
	/* A later attempt goes on from what all members hold, which only the top knows. */
	stripe->sent = fw_stripe_next_own(stripe, 0, false);
	stripe->limit = stripe->was_joined || is_primitive(call) ? 0 : eager_blocks(stripe);
	stripe->reach = stripe->limit;
	stripe->was_joined = true;
	/* After "busy", other members may have had their result, or given up unheard. */
	send_join(stripe,
		  was_sent_back || call->number < lane->solicit_before ||
			  lane->best.condition == FW_LINK_DEAD || call->group->cut_off != FW_NONE,
		  was_sent_back);
}

static void
forget_refusals(struct fw_member *member)
{
	if (member->refused_at == FW_NEVER)
		return;
	memset(member->is_refused, 0, member->owner.node->pod->link_count * sizeof(bool));
	member->refused_at = FW_NEVER;
	member->refusals++;
}

void
fw_stripes_open(struct fw_call *call)
{
	uint8_t busy[FW_MAX_SWITCHES];

	if (!call->stripes->was_joined && call->member->refused_at != FW_NEVER &&
	    fw_call_now(call) > call->member->refused_at + REFUSAL_LASTS)
		forget_refusals(call->member);
	memset(busy, 0, call->group->pod->node_count - call->group->pod->accelerator_count);
	call->may_open = false;
	for (uint32_t index = 0; index < call->stripe_count && !call->over; index++) {
		struct fw_stripe *stripe = &call->stripes[index];
		const struct fw_route *route = stripe->state == FW_STRIPE_QUEUED
						       ? &lane_of(stripe)->current
						       : &stripe->route;
		uint8_t *count = &busy[route->tree.top % FW_MAX_SWITCHES];

		if (stripe->state == FW_STRIPE_QUEUED && *count < FW_MAX(route->width, 1))
			join(stripe);
		*count += stripe->state != FW_STRIPE_ENDED && !stripe->is_ending;
	}
}

/* Whether that member has a live link to a plane of which this one has news. */
static bool
is_seen(const struct fw_call *call, uint32_t id)
{
	const struct fw_node *own = call->group->node;
	const struct fw_pod *pod = own->pod;
	const uint32_t node = pod->node_of_id[id];

	for (uint32_t port = 0; port < pod->nodes[node].links.count; port++) {
		if (fw_link_view_condition(call->member->accelerator,
					   pod->nodes[node].links.items[port]) == FW_LINK_DEAD)
			continue;
		for (const struct fw_link *link = own->links; link < own->links + own->link_count;
		     link++) {
			if (link->up &&
			    pod->nodes[fw_pod_neighbour(pod, own->index, link->number)].plane ==
				    pod->nodes[fw_pod_neighbour(pod, node, port)].plane)
				return true;
		}
	}
	return false;
}

/* A member that has come back meanwhile, and so has a tree again, is still the cause. */
static void
give_up(struct fw_stripe *stripe)
{
	const struct fw_retry_state *retry = &stripe->retry;
	struct fw_call *call = stripe->call;

	stripe->state = FW_STRIPE_ENDED;
	call->has_no_tree = true;
	forget_refusals(call->member);
	if (retry->keys_differ)
		fw_call_fail(call, FW_KEY_MISMATCH,
			     retry->failed_id == FW_NONE ? call->group->node->config->id
							 : retry->failed_id);
	else if (retry->failed_id == FW_NONE ||
		 (call->group->ports > 1 && is_seen(call, retry->failed_id) &&
		  call->group->lanes[number_of(stripe)].best.condition == FW_LINK_DEAD))
		fw_call_fail(call, FW_NO_SWITCH, FW_NONE);
	else
		fw_call_fail(call, FW_MISSING, retry->failed_id);
}

static void
note_refusal(struct fw_stripe *stripe, uint32_t link)
{
	struct fw_member *member = stripe->call->member;
	const uint32_t links = member->owner.node->pod->link_count;

	if (member->is_refused == NULL)
		member->is_refused = fw_calloc(links, sizeof(*member->is_refused));
	member->is_refused[link % links] = stripe->retry.keys_differ = true;
	member->refused_at = fw_call_now(stripe->call);
	member->refusals++;
}

/* Why this member's own circuit has lost the attempt, as the flags of a RESULT. */
static uint8_t
own_fault(const struct fw_stripe *stripe)
{
	if (stripe->link_epoch != stripe->circuit->link_epoch)
		return FW_FLAG_SUSPECT;
	return stripe->circuit->tunnel->is_refused ? FW_FLAG_KEYS_DIFFER : FW_FLAG_REKEYED;
}

/* Whether every tree is known to be dead. The link state has nothing of a member's only link. */
static bool
is_hopeless(struct fw_stripe *stripe, uint8_t flags)
{
	const struct fw_call *call = stripe->call;
	const struct fw_pod *pod = call->group->pod;
	const struct fw_lane *lane = fw_group_lane(call->group, number_of(stripe));
	struct fw_retry_state *retry = &stripe->retry;

	if (call->group->cut_off != FW_NONE &&
	    call->group->cut_off != call->group->node->config->id)
		retry->failed_id = call->group->cut_off;
	else if (call->group->cut_off != FW_NONE || lane->best.condition == FW_LINK_DEAD)
		return true;
	else if ((flags & (FW_FLAG_MEMBER_LINK | FW_FLAG_SUSPECT)) != FW_FLAG_MEMBER_LINK ||
		 pod->nodes[pod->node_of_id[retry->failed_id]].links.count > 1)
		return false;
	/* A member that has had no part in this call may be starting again, and is only late. */
	return lane->best.condition == FW_LINK_DEAD || retry->keys_differ || stripe->is_broken ||
	       call->is_touched || is_primitive(call);
}

void
fw_stripe_lose(struct fw_stripe *stripe, const struct fw_message *result)
{
	struct fw_call *call = stripe->call;
	struct fw_retry_state *retry = &stripe->retry;
	struct fw_lane *lane = &call->group->lanes[number_of(stripe)];
	const uint8_t flags = result != NULL ? result->flags : own_fault(stripe);
	const bool is_redirected =
		result != NULL && fw_tree_is_later(&result->tree, &stripe->route.tree);
	const bool is_rekeyed = (flags & FW_FLAG_REKEYED) &&
				retry->rekeyings++ < MOST_REKEYINGS + call->group->size;

	if (flags & FW_FLAG_KEYS_DIFFER)
		note_refusal(stripe, result != NULL
					     ? result->lacking_link
					     : link_of(stripe)->config - call->group->pod->links);
	if ((flags & FW_FLAG_MEMBER_LINK) &&
	    fw_id_set_has(&call->group->members, result->failed_id))
		retry->failed_id = result->failed_id;
	/* That member was back, so this is a new fault, with a whole outage to be repaired in. */
	if ((flags & (FW_FLAG_MEMBER_LINK | FW_FLAG_ABSENT | FW_FLAG_KEYS_DIFFER)) ==
	    FW_FLAG_MEMBER_LINK) {
		stripe->is_broken = true;
		retry->hopeless_since = FW_NEVER;
	}
	retry->losses += !is_redirected && !is_rekeyed;
	if (is_hopeless(stripe, retry->failed_id == FW_NONE ? 0 : flags) ||
	    ((flags & FW_FLAG_REKEYED) && !is_rekeyed))
		retry->hopeless_since = FW_MIN(retry->hopeless_since, fw_call_now(call));
	else if (!is_redirected)
		retry->hopeless_since = FW_NEVER;
	/* The last attempt asks the others whether the call has ended. Keys are not worth waiting
	 * for. */
	if (retry->hopeless_since != FW_NEVER && retry->losses > 1 &&
	    stripe->joined_at >=
		    retry->hopeless_since + (retry->keys_differ ? 0 : call->group->pod->outage)) {
		give_up(stripe);
		return;
	}
	if (is_redirected)
		fw_lane_advance(lane, &result->tree);
	else if (!fw_tree_is_later(&lane->current.tree, &stripe->route.tree))
		fw_lane_propose(lane);
	retry->losses += is_redirected && retry->hopeless_since != FW_NEVER;
	join(stripe);
}

void
fw_stripe_withdraw(const struct fw_stripe *stripe, const struct fw_tree_name *tree)
{
	struct fw_message result;

	if (stripe->state != FW_STRIPE_JOINED)
		return;
	result = fw_stripe_message(stripe, FW_MESSAGE_RESULT);
	result.outcome = FW_LOST;
	result.tree = *tree;
	fw_stripe_post(stripe, &result);
}

void
fw_stripe_move(struct fw_stripe *stripe)
{
	fw_stripe_withdraw(stripe, &lane_of(stripe)->current.tree);
	join(stripe);
}

void
fw_stripe_back_off(struct fw_stripe *stripe)
{
	struct fw_call *call = stripe->call;
	const fw_time longest = round_trips(stripe, FIRST_BACKOFF,
					    call->collective->busy_retries++ / call->stripe_count);

	fw_call_renew_handle(call, stripe);
	stripe->state = FW_STRIPE_WAITING;
	stripe->is_ending = false;
	stripe->join_at = fw_call_now(call) + 1 + fw_random_next(&call->member->random) % longest;
}

void
fw_stripe_finish(struct fw_stripe *stripe)
{
	struct fw_call *call = stripe->call;
	struct fw_lane *lane = &call->group->lanes[number_of(stripe)];

	stripe->state = FW_STRIPE_ENDED;
	call->may_open = true;
	call->stripes_left--;
	/* All know of this tree now, but may have joined a few more calls before they did. */
	if (lane->solicit_before == UINT64_MAX && !is_primitive(call) &&
	    !fw_tree_is_later(&lane->current.tree, &stripe->route.tree))
		lane->solicit_before = lane->current.tree.sequence == 0
					       ? 0
					       : call->group->calls + FW_MAX_COLLECTIVES;
}

/* It leaves a tree with a silent edge for a better one, and a silent link for a parallel one. */
static void
review_route(struct fw_stripe *stripe)
{
	struct fw_call *call = stripe->call;
	struct fw_lane *lane = fw_group_lane(call->group, number_of(stripe));
	const uint16_t port = best_port(call, stripe->route.via);

	fw_group_inspect(call->group, &stripe->route);
	if ((stripe->route.condition < FW_LINK_SILENT ||
	     lane->best.condition >= stripe->route.condition) &&
	    (!link_of(stripe)->suspect || port == FW_NO_PORT ||
	     call->group->node->link_at[port]->suspect))
		return;
	fw_lane_propose(lane);
	fw_stripe_move(stripe);
}

/* Returns when it will have had no link for the pod's outage, if none can be only paused. */
static fw_time
await_link(struct fw_stripe *stripe)
{
	const fw_time now = fw_call_now(stripe->call), outage = stripe->call->group->pod->outage;
	struct fw_retry_state *retry = &stripe->retry;

	retry->hopeless_since =
		is_hopeless(stripe, 0) ? FW_MIN(retry->hopeless_since, now) : FW_NEVER;
	if (retry->hopeless_since == FW_NEVER)
		return FW_NEVER;
	if (now >= retry->hopeless_since + outage || retry->keys_differ) {
		retry->failed_id = FW_NONE;
		give_up(stripe);
	}
	return retry->hopeless_since + outage;
}

fw_time
fw_stripe_poll(struct fw_stripe *stripe, bool links_changed)
{
	struct fw_call *call = stripe->call;

	if (stripe->state == FW_STRIPE_JOINED &&
	    fw_member_circuit(call->member, stripe->circuit->port)->epoch != stripe->epoch)
		fw_stripe_lose(stripe, NULL);
	else if (stripe->state == FW_STRIPE_JOINED && links_changed)
		review_route(stripe);
	else if ((stripe->state == FW_STRIPE_WAITING && stripe->join_at <= fw_call_now(call)) ||
		 (stripe->state == FW_STRIPE_CUT_OFF && links_changed))
		join(stripe);
	if (stripe->state == FW_STRIPE_CUT_OFF)
		return await_link(stripe);
	return stripe->state == FW_STRIPE_WAITING ? stripe->join_at : FW_NEVER;
}
