/* SPDX-License-Identifier: Apache-2.0 */
/* Computes the weights of next hops from the states of links, on the node's worker. */
#include "lb/weights.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "ualink/link/link.h"

/* Each counts for so little that it gets no share while there is any better way. */
#define LAST_RESORT_FACTOR 1e-21
#define FLAPPING_FACTOR 1e-42
#define SUSPECT_FACTOR 1e-63
#define LEAST_REAL_BANDWIDTH 1.0

/* The switch that an accelerator hangs on, if it has just one link and that is not to `node`. */
static uint32_t
sole_switch(const struct fw_pod *pod, uint32_t accelerator, uint32_t node)
{
	const uint32_t far = fw_pod_neighbour(pod, accelerator, 0);

	return pod->nodes[accelerator].links.count == 1 && far != node ? far : FW_NONE;
}

static void
add_tables(struct fw_weights *weights, uint16_t *table_of_switch, bool of_switch)
{
	const struct fw_pod *pod = weights->pod;

	for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++) {
		const uint16_t id = pod->nodes[accelerator].id;
		const struct fw_index_list *ports =
			fw_routes_to(&pod->nodes[weights->node].routes, id);
		const uint32_t last = sole_switch(pod, accelerator, weights->node);

		if (ports->count < 2 || of_switch != (last != FW_NONE))
			continue;
		if (of_switch && table_of_switch[last] != 0) {
			weights->table_of_id[id] = table_of_switch[last] - 1;
			continue;
		}
		weights->table_of_id[id] = weights->table_count;
		weights->tables[weights->table_count++] = (struct fw_shares){
			.ports = ports, .first_step = of_switch ? 0 : accelerator, .id = id};
		if (of_switch)
			table_of_switch[last] = weights->table_count;
	}
}

void
fw_weights_init(struct fw_weights *weights, const struct fw_pod *pod, uint32_t node,
		enum fw_policy policy)
{
	uint16_t *table_of_switch = fw_calloc(pod->node_count, sizeof(*table_of_switch));

	*weights = (struct fw_weights){
		.pod = pod,
		.node = node,
		.policy = policy,
		.link_states = fw_calloc(pod->link_count, sizeof(*weights->link_states)),
		.halvings = fw_calloc(pod->link_count, sizeof(*weights->halvings)),
		.generation = 1,
		.tables = fw_calloc(pod->accelerator_count, sizeof(*weights->tables)),
		.reach = fw_calloc(pod->node_count, sizeof(*weights->reach)),
		.reach_stamp = fw_calloc(pod->node_count, sizeof(*weights->reach_stamp)),
		.scratch = fw_calloc(pod->nodes[node].links.count, sizeof(*weights->scratch)),
	};
	add_tables(weights, table_of_switch, true);
	weights->switch_table_count = weights->table_count;
	add_tables(weights, table_of_switch, false);
	free(table_of_switch);
}

void
fw_weights_free(struct fw_weights *weights)
{
	for (uint32_t index = 0; index < weights->table_count; index++) {
		free(weights->tables[index].running_sums);
		free(weights->tables[index].leads_on);
	}
	free(weights->tables);
	free(weights->link_states);
	free(weights->halvings);
	free(weights->reach);
	free(weights->reach_stamp);
	free(weights->scratch);
}

static double
bandwidth_of(const struct fw_weights *weights, uint32_t node, uint32_t port)
{
	static const double factors[] = {[FW_IN_SERVICE] = 1,
					 [FW_LAST_RESORT] = LAST_RESORT_FACTOR,
					 [FW_SUSPECT] = SUSPECT_FACTOR,
					 [FW_OUT_OF_SERVICE] = 0};
	const uint32_t link = weights->pod->nodes[node].links.items[port];

	return (double)fw_folded_rate(&weights->pod->links[link], weights->halvings[link]) *
	       FW_MIN(factors[weights->link_states[link]],
		      weights->halvings[link] == FW_FLAPPING ? FLAPPING_FACTOR : 1);
}

/* The links to one neighbour, which lie side by side in a list of next hops. */
struct bundle {
	uint32_t neighbour, end;
	double bandwidth;
};

static struct bundle
bundle_at(const struct fw_weights *weights, uint32_t node, const struct fw_index_list *ports,
	  uint32_t first)
{
	struct bundle bundle = {fw_pod_neighbour(weights->pod, node, ports->items[first]), first,
				0};

	for (; bundle.end < ports->count &&
	       fw_pod_neighbour(weights->pod, node, ports->items[bundle.end]) == bundle.neighbour;
	     bundle.end++)
		bundle.bandwidth += bandwidth_of(weights, node, ports->items[bundle.end]);
	return bundle;
}

/* The bandwidth from a node to the destination: by each neighbour, the narrower of two parts. */
static double /* NOLINTNEXTLINE(misc-no-recursion): routes have no loop */
reach_of(struct fw_weights *weights, uint32_t node, uint16_t id)
{
	const struct fw_pod *pod = weights->pod;
	const struct fw_index_list *ports = fw_routes_to(&pod->nodes[node].routes, id);
	double total = 0;

	if (node == pod->node_of_id[id])
		return INFINITY;
	if (weights->reach_stamp[node] == weights->stamp)
		return weights->reach[node];
	for (uint32_t first = 0; first < ports->count;) {
		const struct bundle bundle = bundle_at(weights, node, ports, first);
		const double beyond = reach_of(weights, bundle.neighbour, id);

		/* A switch's trunks serve many destinations, so one's own link must not even them
		 * out. */
		if (isinf(beyond) && bundle.neighbour < pod->accelerator_count &&
		    weights->node >= pod->accelerator_count &&
		    bundle.bandwidth >= LEAST_REAL_BANDWIDTH)
			total = INFINITY;
		total += FW_MIN(bundle.bandwidth, beyond);
		first = bundle.end;
	}
	weights->reach_stamp[node] = weights->stamp;
	return weights->reach[node] = total;
}

static double
at_most_one(double bandwidth)
{
	return FW_MIN(bandwidth, LEAST_REAL_BANDWIDTH);
}

/* Sets `scratch` to each port's weight, and returns their sum. */
static double
weigh_ports(struct fw_weights *weights, const struct fw_shares *table)
{
	const enum fw_weighting weighting = fw_policy_needs[weights->policy].weighting;
	double total = 0;

	weights->stamp++;
	for (uint32_t place = 0; place < table->ports->count;) {
		const struct bundle bundle = bundle_at(weights, weights->node, table->ports, place);
		const double beyond = reach_of(weights, bundle.neighbour, table->id),
			     through = FW_MIN(bundle.bandwidth, beyond);

		for (; place < bundle.end; place++) {
			const double own =
				bandwidth_of(weights, weights->node, table->ports->items[place]);
			double weight = 0;

			if (weighting == FW_WEIGH_PORTS)
				weight = at_most_one(FW_MIN(own, beyond));
			else if (own > 0)
				weight = own / bundle.bandwidth *
					 (weighting == FW_WEIGH_NEIGHBOURS ? at_most_one(through)
									   : through);
			total += weights->scratch[place] = weight;
		}
	}
	return total;
}

void
fw_weights_refresh(struct fw_weights *weights, struct fw_shares *table)
{
	const double total = weigh_ports(weights, table);
	const bool is_new = table->running_sums == NULL;
	bool changed = false;
	double sum = 0;

	if (is_new) {
		table->running_sums = fw_calloc(table->ports->count, sizeof(*table->running_sums));
		table->leads_on = fw_calloc(table->ports->count, sizeof(*table->leads_on));
	}
	for (uint32_t place = 0; place < table->ports->count; place++) {
		const uint32_t before = table->running_sums[place];

		sum += weights->scratch[place];
		table->leads_on[place] = weights->scratch[place] > 0;
		table->running_sums[place] =
			total > 0 ? (uint32_t)lround(sum / total * FW_WHOLE_SHARE) : 0;
		changed |= table->running_sums[place] != before;
	}
	table->generation = weights->generation;
	weights->writes += changed && !is_new;
}

void
fw_weights_refresh_all(struct fw_weights *weights)
{
	for (uint32_t index = 0; index < weights->switch_table_count; index++) {
		if (weights->tables[index].generation != weights->generation)
			fw_weights_refresh(weights, &weights->tables[index]);
	}
}
