/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Measures queues and reports them to the neighbours, on the core's worker, so that a policy can
 * avoid long ones here and at the next switch.
 */
#include "lb/balancer.h"

#include "ualink/dl/message.h"

/* A queue of a few frames is what a busy link has anyway. */
#define LEAST_REPORTED FW_US
#define LEAST_CHANGE 2 /* in levels: about a fifth */
#define INTERVALS_PER_TIMEOUT 12
#define LONGEST_INTERVAL (100 * FW_US)
#define INTERVALS_TO_REPEAT 8
#define INTERVALS_TO_LAPSE 24
#define MOST_LINKS_COMPARED 4

static fw_time
interval_of(const struct fw_pod_link *link)
{
	return FW_MIN(link->timeout / INTERVALS_PER_TIMEOUT + 1, LONGEST_INTERVAL);
}

void
fw_congestion_record(struct fw_balancer *balancer, uint32_t link, unsigned int side, uint8_t level)
{
	const struct fw_node *node = balancer->node;

	fw_lsdb_set_level(balancer->lsdb, link, side, level,
			  node->now + INTERVALS_TO_LAPSE * interval_of(&node->pod->links[link]));
}

/* One message for each neighbour: to parallel links, which lie side by side, a single one goes. */
static void
send_report(struct fw_balancer *balancer, const struct fw_adjacency *about, uint8_t level)
{
	const struct fw_pod *pod = balancer->node->pod;
	const uint32_t beyond = pod->links[about->index].nodes[!about->side];
	uint32_t last = beyond;

	for (const struct fw_adjacency *adjacency = balancer->adjacencies;
	     adjacency < balancer->adjacencies + balancer->announced_count; adjacency++) {
		const uint32_t far = pod->links[adjacency->index].nodes[!adjacency->side];

		if (far == last || far == beyond || !adjacency->is_sent_to ||
		    adjacency->link == NULL || !adjacency->link->up)
			continue;
		last = far;
		fw_link_post(adjacency->link, fw_put_bits(FW_DL_CONGESTION_CLASS, FW_DL_CLASS) |
						      fw_put_bits(about->index, FW_DL_LINK) |
						      fw_put_bits(about->side, FW_DL_SIDE) |
						      fw_put_bits(level, FW_DL_LEVEL));
		balancer->counters.congestion_messages++;
	}
}

/* Returns the link's level. Each core measures its own links, and tells its neighbours of all. */
static uint8_t
report_link(struct fw_balancer *balancer, struct fw_adjacency *adjacency, fw_time interval)
{
	const fw_time now = balancer->node->now;
	uint8_t level;

	if (adjacency->link != NULL) {
		const fw_time delay = fw_egress_delay(&adjacency->link->egress, now);

		fw_congestion_record(balancer, adjacency->index, adjacency->side,
				     delay < LEAST_REPORTED ? 0 : fw_level_of(delay));
	}
	level = fw_lsdb_level(balancer->lsdb, adjacency->index, adjacency->side, now);
	if (level + LEAST_CHANGE <= adjacency->reported_level ||
	    level >= adjacency->reported_level + LEAST_CHANGE ||
	    (level > 0 && now - adjacency->reported_at >= INTERVALS_TO_REPEAT * interval)) {
		send_report(balancer, adjacency, level);
		adjacency->reported_level = level;
		adjacency->reported_at = now;
	}
	return level;
}

fw_time
fw_congestion_report(struct fw_balancer *balancer)
{
	const fw_time interval =
		interval_of(&balancer->node->pod->links[balancer->adjacencies[0].index]);

	if (balancer->node->now >= balancer->report_at) {
		balancer->report_at = balancer->node->now + interval;
		balancer->reported_congestion = false;
		for (uint32_t index = 0; index < balancer->announced_count; index++)
			balancer->reported_congestion |=
				report_link(balancer, &balancer->adjacencies[index], interval) > 0;
	}
	/* A queue grows only by arrivals, and those bring polls of their own. */
	return balancer->reported_congestion ? balancer->report_at : FW_NEVER;
}

static fw_time
reported_delay(const struct fw_balancer *balancer, uint32_t node, uint32_t port)
{
	const struct fw_pod *pod = balancer->node->pod;
	const uint32_t link = pod->nodes[node].links.items[port];

	if (balancer->weights.link_states[link] != FW_IN_SERVICE)
		return FW_SECOND;
	return fw_delay_of(fw_lsdb_level(
		balancer->lsdb, link, fw_link_side(&pod->links[link], node), balancer->node->now));
}

/* What has been queued since the last measurement counts too, or a burst would all go one way. */
static fw_time
own_delay(const struct fw_balancer *balancer, uint16_t port, const struct fw_txn_header *header)
{
	const struct fw_link *link = balancer->node->link_at[port];
	const fw_time measured = reported_delay(balancer, balancer->node->index, port);
	double bits;

	if (link == NULL)
		return measured;
	bits = 8.0 * (header->halves * FW_HALF + FW_FIELD_COST) *
	       fw_fair_queue_length(
		       &link->egress.classes[header->traffic_class].queues[header->kind]);
	bits *= FW_SECOND / (double)fw_folded_rate(link->config, link->halvings);
	return FW_MAX(measured, (fw_time)bits);
}

fw_time
fw_congestion_ahead(const struct fw_balancer *balancer, uint16_t port,
		    const struct fw_txn_header *header)
{
	const struct fw_pod *pod = balancer->node->pod;
	const uint32_t next = fw_pod_neighbour(pod, balancer->node->index, port);
	const struct fw_index_list *onward = fw_routes_to(&pod->nodes[next].routes, header->dst);
	fw_time least = next < pod->accelerator_count ? 0 : FW_SECOND;

	for (uint32_t place = 0; least > 0 && place < FW_MIN(onward->count, MOST_LINKS_COMPARED);
	     place++) {
		const fw_time delay = reported_delay(balancer, next, onward->items[place]);

		least = FW_MIN(least, delay);
	}
	return own_delay(balancer, port, header) + least;
}
