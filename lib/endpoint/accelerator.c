/* SPDX-License-Identifier: Apache-2.0 */
/* Creates an accelerator, and runs its poll on its worker. */
#include "endpoint/accelerator.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "endpoint/rxtx.h"
#include "lb/lsa.h"

/* So that a poll ends well before the peers send again. */
#define POLLS_PER_RTO 2

/* A class for each channel, so that one without credits does not hold up the others. */
static const struct fw_schedule by_channel = {
	.classes = {{.weight = 1}, {.weight = 1}, {.weight = 1}, {.weight = 1}},
	.class_count = FW_CHANNELS,
};

static void
link_changed(struct fw_node *node, struct fw_link *link)
{
	struct fw_accelerator *accelerator = fw_accelerator_of(node);

	fw_port_publish(&accelerator->next_hops, link);
	fw_link_view_link_changed(accelerator, link);
	accelerator->polls_again = true;
	fw_connections_note_link_change(&accelerator->connections);
	if (accelerator->originator.free_tags.count == FW_TAGS)
		return;
	if (!link->up)
		fw_tx_lose_port(accelerator, link->number);
	else if (link->suspect && node->link_count > 1)
		fw_connections_lose_port(&accelerator->connections, link->number);
}

static void
hear(struct fw_node *node, const struct fw_link *link, uint32_t word)
{
	struct fw_accelerator *accelerator = fw_accelerator_of(node);

	if (accelerator->next_hops.balancer != NULL)
		fw_balancer_receive(accelerator->next_hops.balancer, link, word);
	else if (accelerator->lsdb != NULL)
		fw_lsa_receive(accelerator->lsdb, link, word);
	if (fw_lsa_steers(word))
		fw_connections_note_link_change(&accelerator->connections);
}

void
fw_accelerator_rekey(struct fw_accelerator *accelerator, struct fw_node_keys *keys)
{
	accelerator->node.keys = keys;
	fw_endpoint_rekey(&accelerator->endpoint);
	accelerator->connections.generation++;
	if (accelerator->service != NULL && accelerator->service->rekey != NULL)
		accelerator->service->rekey(accelerator->service);
}

void
fw_accelerator_forget_tenant(struct fw_accelerator *accelerator)
{
	fw_memory_clear(&accelerator->memory);
	fw_responder_free(&accelerator->responder);
	accelerator->endpoint.incarnation = fw_random_next(&accelerator->node.random) | 1;
}

/*
 * Each source in turn sends one request; or as many as a run has, where links have no rate and runs
 * are the rule. The turn stays with the first that found no room.
 */
static void
feed(struct fw_node *node)
{
	struct fw_accelerator *accelerator = fw_accelerator_of(node);
	const uint32_t turn = fw_originator_has_rate(&accelerator->originator) ? 1 : FW_LONGEST_RUN;

	for (uint32_t refusals = 0; refusals < accelerator->source_count &&
				    !fw_poll_budget_is_spent(&accelerator->budget);) {
		struct fw_source *source = accelerator->sources;
		const uint32_t outstanding = source->outstanding;

		refusals = source->issue(source) ? 0 : refusals + 1;
		if (refusals == 0) {
			const uint32_t count =
				FW_MAX((int32_t)(source->outstanding - outstanding), 1);

			accelerator->issued_in_turn += count;
			accelerator->budget.spent += count;
		}
		if (refusals > 0 || accelerator->issued_in_turn >= turn) {
			accelerator->sources = source->next;
			accelerator->issued_in_turn = 0;
		}
	}
}

static fw_time
expire_requests(struct fw_accelerator *accelerator)
{
	struct fw_source *source = accelerator->sources;
	fw_time due =
		fw_originator_expire(&accelerator->originator, &accelerator->connections.source);

	for (uint32_t index = 0; index < accelerator->source_count; index++, source = source->next)
		due = fw_earlier(due, fw_originator_expire(&accelerator->originator, source));
	return due;
}

static fw_time
poll(struct fw_node *node)
{
	struct fw_accelerator *accelerator = fw_accelerator_of(node);
	fw_time due;

	if (fw_unlikely(node->owes_echoes))
		fw_node_send_echoes(node);
	fw_poll_budget_renew(&accelerator->budget, node->now);
	fw_tx_fail_pathless(accelerator);
	fw_rx_serve_looped(accelerator);
	expire_requests(accelerator);
	do {
		due = FW_NEVER;
		accelerator->polls_again = false;
		if (accelerator->next_hops.balancer != NULL)
			due = fw_balancer_poll(accelerator->next_hops.balancer);
		fw_link_view_poll(accelerator);
		fw_tx_send_unblocked(accelerator);
		fw_connections_poll(&accelerator->connections, &accelerator->budget);
		if (accelerator->service != NULL)
			due = fw_earlier(due, accelerator->service->poll(accelerator->service));
		due = fw_earlier(due, fw_node_service(node));
		feed(node);
	} while (node->first_active != NULL || accelerator->polls_again ||
		 accelerator->originator.unblocked.head != NULL ||
		 (fw_connections_due(&accelerator->connections) <= node->now &&
		  !fw_poll_budget_is_spent(&accelerator->budget)));
	due = fw_earlier(due, expire_requests(accelerator));
	due = fw_earlier(due, fw_connections_due(&accelerator->connections));
	if (accelerator->looped.head != NULL)
		due = fw_earlier(due, node->now + FW_PATHLESS_DELAY);
	if (accelerator->pathless.head != NULL)
		due = fw_earlier(due, accelerator->pathless_due);
	return fw_poll_budget_is_spent(&accelerator->budget) ? node->now : due;
}

void
fw_accelerator_add_source(struct fw_accelerator *accelerator, struct fw_source *source)
{
	if (accelerator->source_count++ == 0)
		accelerator->sources = source->next = source;
	source->next = accelerator->sources->next;
	accelerator->sources->next = source;
}

void
fw_accelerator_remove_source(struct fw_accelerator *accelerator, struct fw_source *source)
{
	struct fw_source *before = source;

	while (before->next != source)
		before = before->next;
	before->next = source->next;
	if (accelerator->sources == source)
		accelerator->sources = source->next;
	accelerator->source_count--;
}

struct fw_accelerator *
fw_accelerator_create(const struct fw_node_setup *setup, struct fw_error *error)
{
	static const struct fw_node_ops ops = {
		fw_rx_deliver, fw_tx_retire, fw_tx_reject, link_changed, feed, poll, hear};
	const struct fw_pod_node *config = &setup->pod->nodes[setup->index];
	struct fw_accelerator *accelerator = fw_reserve(sizeof(*accelerator), error);

	if (accelerator == NULL)
		return NULL;
	accelerator->next_hops = (struct fw_next_hops){
		.routes = &config->routes,
		.ports = fw_calloc(config->links.count, sizeof(fw_port_state)),
		.salt = fw_subseed(setup->seed, setup->index),
	};
	if (fw_memory_init(&accelerator->memory, config->memory, error) < 0 ||
	    fw_node_init(&accelerator->node, &ops, setup, &by_channel,
			 2 * FW_TAGS + config->links.count * FW_TAGS, error) < 0) {
		fw_accelerator_destroy(accelerator);
		return NULL;
	}
	fw_endpoint_init(&accelerator->endpoint, &accelerator->node, &accelerator->counters,
			 setup->entropy);
	fw_originator_init(&accelerator->originator, &accelerator->node, &accelerator->counters);
	fw_connections_init(&accelerator->connections, &accelerator->endpoint,
			    &accelerator->originator, &accelerator->next_hops);
	accelerator->budget =
		fw_originator_has_rate(&accelerator->originator)
			? FW_NO_POLL_BUDGET
			: fw_poll_budget_of(accelerator->originator.rule.largest / 2,
					    accelerator->connections.min_rto / POLLS_PER_RTO);
	accelerator->responder.endpoint = &accelerator->endpoint;
	if (config->links.count > 1) {
		accelerator->lsdb = fw_lsdb_create(setup->pod, true);
		accelerator->next_hops.balancer = fw_balancer_create(
			&accelerator->node, accelerator->lsdb, setup->pod->policy);
	}
	return accelerator;
}

void
fw_accelerator_destroy(struct fw_accelerator *accelerator)
{
	if (accelerator == NULL)
		return;
	fw_balancer_destroy(accelerator->next_hops.balancer);
	fw_lsdb_destroy(accelerator->lsdb);
	free(accelerator->link_view.links);
	fw_responder_free(&accelerator->responder);
	fw_connections_free(&accelerator->connections);
	fw_endpoint_free(&accelerator->endpoint);
	fw_node_free(&accelerator->node);
	fw_memory_free(&accelerator->memory);
	free((void *)accelerator->next_hops.ports);
	fw_unreserve(accelerator, sizeof(*accelerator));
}
