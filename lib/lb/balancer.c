/* SPDX-License-Identifier: Apache-2.0 */
/* Originates and floods link-state advertisements, and applies them, on the node's worker. */
#include "lb/balancer.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "lb/lsa.h"

/* A link that fails again is avoided for its timeout, up to this, and twice as long each time. */
#define LONGEST_FIRST_HOLD (10 * FW_MS)
#define MOST_DOUBLINGS 4
#define HOLDS_TO_DECAY 64

static bool
is_switch(const struct fw_balancer *balancer)
{
	return balancer->node->config->kind == FW_NODE_SWITCH;
}

/* An accelerator with one link has no choice to make, unless it has sealed streams to move. */
static void
add_adjacencies(struct fw_balancer *balancer, bool announced)
{
	const struct fw_node *node = balancer->node;
	const struct fw_index_list *links = &node->config->links;
	const struct fw_pod *pod = node->pod;

	for (uint32_t port = 0; port < links->count; port++) {
		const struct fw_pod_link *link = &pod->links[links->items[port]];
		const struct fw_pod_node *far =
			&pod->nodes[fw_pod_neighbour(pod, node->index, port)];

		if (fw_link_is_announced(pod, link) != announced)
			continue;
		balancer->adjacencies[balancer->adjacency_count++] = (struct fw_adjacency){
			.index = links->items[port],
			.side = fw_link_side(link, node->index),
			.link = node->link_at[port],
			.is_sent_to = far->kind != FW_NODE_EXTERNAL && is_switch(balancer) &&
				      (announced || fw_pod_secure_vpod(pod, far->id) != NULL),
		};
	}
}

struct fw_balancer *
fw_balancer_create(struct fw_node *node, struct fw_lsdb *lsdb, enum fw_policy policy)
{
	const struct fw_index_list *links = &node->config->links;
	const struct fw_pod *pod = node->pod;
	struct fw_balancer *balancer = fw_calloc(1, sizeof(*balancer));

	balancer->node = node;
	balancer->lsdb = lsdb;
	balancer->started_at = FW_NEVER;
	balancer->adjacencies = fw_calloc(links->count, sizeof(*balancer->adjacencies));
	balancer->seen = fw_calloc(lsdb->announced.count, sizeof(*balancer->seen));
	balancer->reported_avoided = fw_calloc(lsdb->announced.count, sizeof(bool));
	add_adjacencies(balancer, true);
	balancer->announced_count = balancer->adjacency_count;
	add_adjacencies(balancer, false);
	fw_weights_init(&balancer->weights, pod, node->index, policy);
	if (balancer->announced_count > 0)
		return balancer;
	fw_balancer_destroy(balancer);
	return NULL;
}

void
fw_balancer_destroy(struct fw_balancer *balancer)
{
	if (balancer == NULL)
		return;
	for (uint32_t id = 0; id < FW_MAX_ACCELERATORS; id++)
		free(balancer->pinned[id]);
	fw_weights_free(&balancer->weights);
	free(balancer->adjacencies);
	free(balancer->seen);
	free(balancer->reported_avoided);
	free(balancer);
}

static void
note_failure(struct fw_adjacency *adjacency, fw_time now)
{
	const fw_time first_hold = FW_MIN(adjacency->link->config->timeout, LONGEST_FIRST_HOLD);
	const bool has_decayed = now - adjacency->failed_at > HOLDS_TO_DECAY * first_hold;

	adjacency->flaps = has_decayed ? 1 : FW_MIN(adjacency->flaps + 1, MOST_DOUBLINGS + 2);
	adjacency->failed_at = now;
}

/* The link is one of this core's. */
static struct fw_adjacency *
adjacency_of(struct fw_balancer *balancer, const struct fw_link *link)
{
	struct fw_adjacency *adjacency = balancer->adjacencies;

	while (adjacency->link != link)
		adjacency++;
	return adjacency;
}

void
fw_balancer_link_changed(struct fw_balancer *balancer, const struct fw_link *link)
{
	const bool usable = link->usable == FW_ALL_KINDS;
	const fw_time now = balancer->node->now;
	struct fw_adjacency *adjacency = adjacency_of(balancer, link);

	if (adjacency->was_usable && !usable)
		note_failure(adjacency, now);
	if (usable && !adjacency->was_usable && adjacency->flaps > 1)
		adjacency->held_until = now + (FW_MIN(link->config->timeout, LONGEST_FIRST_HOLD)
					       << (adjacency->flaps - 2));
	if (link->reported_up && !link->up)
		adjacency->is_subscribed = false;
	adjacency->needs_sync |= usable && !adjacency->was_usable;
	adjacency->was_usable = usable;
	adjacency->has_changed |= usable;
	balancer->review_at = 0;
}

/* Only the first request of a session is answered, so that a peer cannot fill the outbox. */
static void
subscribe(struct fw_balancer *balancer, const struct fw_link *link)
{
	struct fw_adjacency *adjacency = adjacency_of(balancer, link);

	if (!is_switch(balancer) || link->peer_kind != FW_NODE_ACCELERATOR ||
	    adjacency->is_subscribed)
		return;
	adjacency->is_subscribed = adjacency->needs_sync = true;
	balancer->review_at = 0;
}

void
fw_balancer_receive(struct fw_balancer *balancer, const struct fw_link *link, uint32_t word)
{
	if ((word & FW_DL_KIND_MASK) == FW_DL_SUBSCRIBE)
		subscribe(balancer, link);
	else if (fw_get_bits(word, FW_DL_CLASS) != FW_DL_CONGESTION_CLASS)
		balancer->changed_lsdb |= fw_lsa_receive(balancer->lsdb, link, word);
	else if (fw_lsa_is_credible(link, word))
		fw_congestion_record(balancer, fw_get_bits(word, FW_DL_LINK),
				     fw_get_bits(word, FW_DL_SIDE), fw_get_bits(word, FW_DL_LEVEL));
}

/* An accelerator has no use for the difference between dead and silent, unless it subscribes. */
static bool
wants(const struct fw_adjacency *adjacency, enum fw_lsa_type type)
{
	return adjacency->is_subscribed ||
	       (adjacency->is_sent_to &&
		(type != FW_LSA_DEAD || adjacency->link->peer_kind == FW_NODE_SWITCH));
}

static void
advertise(struct fw_balancer *balancer, const struct fw_adjacency *adjacency, struct fw_lsa_key key,
	  uint16_t lsa)
{
	if (adjacency->link == NULL || !adjacency->link->up || !wants(adjacency, key.type))
		return;
	fw_link_post(adjacency->link, fw_lsa_message(key, lsa));
	balancer->counters.link_messages++;
}

/* A neighbour whose link has just come up may have missed anything. */
static void
sync_database(struct fw_balancer *balancer, struct fw_adjacency *adjacency)
{
	const struct fw_index_list *announced = &balancer->lsdb->announced;

	adjacency->needs_sync = false;
	for (uint32_t place = 0; place < announced->count && balancer->seen_changes != 0; place++) {
		for (unsigned int entry = 0; entry < 2 * FW_LSA_TYPES; entry++) {
			const struct fw_lsa_key key = {announced->items[place], entry % 2,
						       entry / 2};
			const uint16_t lsa = balancer->seen[place][key.side][key.type];

			if (lsa != 0)
				advertise(balancer, adjacency, key, lsa);
		}
	}
}

/* Every link starts down, which is advertised only if it does not find its peer in time. */
static fw_time
end_of_grace_period(const struct fw_balancer *balancer, const struct fw_adjacency *adjacency)
{
	const struct fw_link *link = adjacency->link;

	if (adjacency->has_changed || link->state == FW_LINK_FAULT)
		return 0;
	return balancer->started_at +
	       (link->session.bound ? link->config->timeout
				    : 2 * link->config->delay + link->config->timeout / 32);
}

static void
originate(struct fw_balancer *balancer, const struct fw_adjacency *adjacency, enum fw_lsa_type type,
	  unsigned int value)
{
	const struct fw_lsa_key key = {adjacency->index, adjacency->side, type};

	balancer->changed_lsdb |= fw_lsdb_originate(balancer->lsdb, key, value);
}

/* Originates LSAs for this core's links, also to correct what others remember of them. */
static void
review_own_links(struct fw_balancer *balancer)
{
	const fw_time now = balancer->node->now;

	balancer->review_at = FW_NEVER;
	for (uint32_t index = 0; index < balancer->adjacency_count; index++) {
		if (balancer->adjacencies[index].needs_sync)
			sync_database(balancer, &balancer->adjacencies[index]);
	}
	for (struct fw_adjacency *adjacency = balancer->adjacencies;
	     adjacency < balancer->adjacencies + balancer->announced_count; adjacency++) {
		enum fw_lsa_state state = FW_IN_SERVICE;
		fw_time changes_at;

		if (adjacency->link == NULL)
			continue;
		changes_at = adjacency->was_usable ? adjacency->held_until
						   : end_of_grace_period(balancer, adjacency);
		if (!adjacency->was_usable && now >= changes_at)
			state = FW_OUT_OF_SERVICE;
		else if (adjacency->link->suspect)
			state = FW_SUSPECT;
		else if (adjacency->link->drained || now < adjacency->held_until)
			state = FW_LAST_RESORT;
		if (changes_at > now)
			balancer->review_at = FW_MIN(balancer->review_at, changes_at);
		originate(balancer, adjacency, FW_LSA_STATE, state);
		originate(balancer, adjacency, FW_LSA_FOLD,
			  now < adjacency->held_until ? FW_FLAPPING : adjacency->link->halvings);
		originate(balancer, adjacency, FW_LSA_DEAD,
			  state == FW_OUT_OF_SERVICE && fw_link_is_dead(adjacency->link));
	}
}

/* Passes on a link's new LSAs of one type, and returns the value of its worse side. */
static unsigned int
flood(struct fw_balancer *balancer, uint32_t place, enum fw_lsa_type type)
{
	unsigned int worst = 0;

	for (unsigned int side = 0; side < 2; side++) {
		const struct fw_lsa_key key = {balancer->lsdb->announced.items[place], side, type};
		const uint16_t lsa = fw_lsdb_lookup(balancer->lsdb, key);
		uint16_t *seen = &balancer->seen[place][side][type];

		for (uint32_t index = 0; lsa != *seen && index < balancer->adjacency_count; index++)
			advertise(balancer, &balancer->adjacencies[index], key, lsa);
		*seen = lsa;
		worst = FW_MAX(worst, fw_get_bits(lsa, FW_LSA_VALUE));
	}
	return worst;
}

static void
apply_changes(struct fw_balancer *balancer)
{
	const struct fw_index_list *announced = &balancer->lsdb->announced;
	struct fw_weights *weights = &balancer->weights;
	struct fw_node *node = balancer->node;
	const uint32_t generation = weights->generation;

	fw_weights_refresh_all(weights);
	for (uint32_t place = 0; place < announced->count; place++) {
		const uint32_t link = announced->items[place];
		const enum fw_lsa_state before = weights->link_states[link],
					now = flood(balancer, place, FW_LSA_STATE);
		const uint8_t halvings = flood(balancer, place, FW_LSA_FOLD);
		const struct fw_event steered = {node->now, FW_EVENT_STEERED,	  node->index,
						 link,	    now != FW_IN_SERVICE, ""};

		flood(balancer, place, FW_LSA_DEAD);
		if (now == before && halvings == weights->halvings[link])
			continue;
		weights->halvings[link] = halvings;
		weights->link_states[link] = now;
		weights->generation = generation + 1;
		/* Suspicions come and go on a busy machine, and are only counted. */
		if (!is_switch(balancer) || now == FW_SUSPECT ||
		    balancer->reported_avoided[place] == (now != FW_IN_SERVICE))
			continue;
		/* No transaction is routed between here and the rewriting of the tables below. */
		balancer->reported_avoided[place] = now != FW_IN_SERVICE;
		node->events->emit(node->events, &steered);
	}
	fw_weights_refresh_all(weights);
}

static bool
lsdb_has_changed(const struct fw_balancer *balancer)
{
	return atomic_load_explicit(&balancer->lsdb->changes, memory_order_relaxed) !=
	       balancer->seen_changes;
}

fw_time
fw_balancer_poll(struct fw_balancer *balancer)
{
	const fw_time now = balancer->node->now;
	fw_time report_at = FW_NEVER;

	balancer->started_at = FW_MIN(balancer->started_at, now);
	while (fw_unlikely(now >= balancer->review_at || lsdb_has_changed(balancer))) {
		review_own_links(balancer);
		if (!lsdb_has_changed(balancer))
			break;
		balancer->seen_changes =
			atomic_load_explicit(&balancer->lsdb->changes, memory_order_acquire);
		apply_changes(balancer);
	}
	balancer->counters.table_writes = balancer->weights.writes;
	if (fw_policy_needs[balancer->weights.policy].congestion_reports && is_switch(balancer))
		report_at = fw_congestion_report(balancer);
	return FW_MIN(balancer->review_at, report_at);
}
