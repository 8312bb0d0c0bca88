/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/accelerator.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "endpoint/completer.h"

/* For each link and channel: a little over a frame of writes. Longer would only add latency. */
#define MOST_QUEUED 40
/* Requests with no path fail at this pace, so that a short outage does not use up a workload. */
#define PATHLESS_DELAY FW_US

/* A class for each channel, so that one without credits does not hold up the others. */
static const struct fw_schedule by_channel = {
	.classes = {{.weight = 1}, {.weight = 1}, {.weight = 1}, {.weight = 1}},
	.class_count = FW_CHANNELS,
};

static struct fw_accelerator *
accelerator_of(struct fw_node *node)
{
	return FW_CONTAINER(node, struct fw_accelerator, node);
}

enum fw_room
fw_accelerator_begin_by(struct fw_accelerator *accelerator, uint16_t port, uint16_t dst, uint8_t vc,
			struct fw_txn **request)
{
	struct fw_originator *originator = &accelerator->originator;
	struct fw_node *node = &accelerator->node;
	struct fw_txn_header *header;

	if (originator->free_tags.count == 0)
		return FW_NO_ROOM;
	if (!fw_window_is_open(&originator->windows[dst], &originator->rule) ||
	    (fw_unlikely(dst == node->config->id) && !fw_originator_find_own_tag(originator)))
		return FW_NO_ROOM_FOR_DESTINATION;
	header = &fw_txn_peek(&node->pool)->header;
	*header = (struct fw_txn_header){
		.src = node->config->id, .dst = dst, .vc = vc, .traffic_class = vc};
	if (port == FW_NO_PORT)
		port = fw_next_hop(&accelerator->next_hops, header);
	else if (!fw_port_is_usable(&accelerator->next_hops, port, FW_REQUEST))
		port = FW_NO_PORT;
	if (port == FW_NO_PORT) {
		if (accelerator->pathless.count >= MOST_QUEUED)
			return FW_NO_ROOM;
	} else if (fw_fair_queue_length(
			   &node->link_at[port]->egress.classes[vc].queues[FW_REQUEST]) >=
		   MOST_QUEUED) {
		return node->link_count == 1 ? FW_NO_ROOM : FW_NO_ROOM_FOR_DESTINATION;
	}
	*request = fw_txn_get(&node->pool);
	(*request)->credit.port = FW_NO_PORT;
	(*request)->output = port;
	return FW_ROOM;
}

/* What is for or from a switch's engine means nothing on another link. */
static uint16_t
other_port(const struct fw_accelerator *accelerator, const struct fw_txn_header *header)
{
	return header->src == header->dst ? FW_NO_PORT
					  : fw_next_hop(&accelerator->next_hops, header);
}

static void
send_by(struct fw_accelerator *accelerator, struct fw_txn *txn, uint16_t port)
{
	if (fw_likely(port != FW_NO_PORT)) {
		fw_link_send(accelerator->node.link_at[port], txn);
	} else if (txn->header.kind == FW_RESPONSE) {
		accelerator->dropped_responses++;
		fw_node_release(&accelerator->node, txn);
	} else {
		if (accelerator->pathless.head == NULL)
			accelerator->pathless_due = accelerator->node.now + PATHLESS_DELAY;
		fw_txn_append(&accelerator->pathless, txn);
	}
}

static bool
has_many_paths(struct fw_accelerator *accelerator, uint16_t dst)
{
	const struct fw_pod *pod = accelerator->node.pod;

	for (uint32_t node = accelerator->node.index; fw_unlikely(accelerator->paths[dst] == 0);) {
		const struct fw_index_list *ports = fw_routes_to(&pod->nodes[node].routes, dst);

		if (ports->count == 1)
			node = fw_pod_neighbour(pod, node, ports->items[0]);
		if (ports->count != 1 || node < pod->accelerator_count)
			accelerator->paths[dst] = ports->count > 1 ? 2 : 1;
	}
	return accelerator->paths[dst] > 1;
}

static void
launch(struct fw_accelerator *accelerator, struct fw_txn *request, uint16_t port)
{
	fw_originator_start_clock(&accelerator->originator, request->header.tag);
	send_by(accelerator, request, port);
}

static void
send_unblocked(struct fw_accelerator *accelerator)
{
	while (accelerator->originator.unblocked.head != NULL) {
		struct fw_txn *request = fw_txn_pop(&accelerator->originator.unblocked);

		launch(accelerator, request,
		       fw_next_hop(&accelerator->next_hops, &request->header));
	}
}

void
fw_accelerator_submit(struct fw_accelerator *accelerator, struct fw_source *source,
		      struct fw_txn *request, uint64_t cookie)
{
	fw_originator_track(&accelerator->originator, source, request, cookie);
	/* Each block of a collective's window is written once, so it needs no order. */
	if (!has_many_paths(accelerator, request->header.dst) ||
	    (request->header.address & FW_WINDOW_SPACE) ||
	    fw_block_order_admit(&accelerator->originator.order, request))
		launch(accelerator, request, request->output);
}

/* The answer takes the request's buffer, so the credit returns only when it has left. */
static void
serve(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	uint16_t port = txn->credit.port;

	if (fw_unlikely(txn->header.dst != accelerator->node.config->id)) {
		fw_txn_answer(txn, FW_STATUS_DECODE_ERROR);
	} else if ((txn->header.address & FW_WINDOW_SPACE) && accelerator->service != NULL) {
		accelerator->service->serve(accelerator->service, txn);
	} else {
		if (accelerator->observer != NULL)
			accelerator->observer->see(accelerator->observer, txn);
		fw_complete(&accelerator->memory, txn);
	}
	accelerator->served++;
	txn->header.traffic_class = txn->header.vc;
	if (fw_unlikely(!fw_port_is_usable(&accelerator->next_hops, port, FW_RESPONSE)))
		port = other_port(accelerator, &txn->header);
	send_by(accelerator, txn, port);
}

static void
deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_accelerator *accelerator = accelerator_of(node);
	const uint64_t served = accelerator->served;

	FW_TXN_FOREACH(txn, burst) {
		if (txn->header.kind == FW_REQUEST) {
			serve(accelerator, txn);
			continue;
		}
		if (fw_likely(txn->header.dst == node->config->id))
			fw_originator_take_response(&accelerator->originator, txn);
		else
			accelerator->originator.stray_responses++;
		fw_node_release(node, txn);
	}
	fw_node_note_progress(node, accelerator->served - served);
}

static void
retire(struct fw_node *node, struct fw_txn_list *gone)
{
	FW_TXN_FOREACH(txn, gone) {
		if (txn->header.kind == FW_REQUEST)
			fw_originator_sent(&accelerator_of(node)->originator, txn->header.tag);
		fw_node_release(node, txn);
	}
}

static void
reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired)
{
	struct fw_accelerator *accelerator = accelerator_of(node);

	FW_TXN_FOREACH(txn, unsent)
		send_by(accelerator, txn,
			expired ? FW_NO_PORT : other_port(accelerator, &txn->header));
}

static void
link_changed(struct fw_node *node, struct fw_link *link)
{
	fw_port_publish(&accelerator_of(node)->next_hops, link);
	accelerator_of(node)->links_changed = true;
}

static void
hear(struct fw_node *node, const struct fw_link *link, uint32_t word)
{
	if (accelerator_of(node)->next_hops.balancer != NULL)
		fw_balancer_hear(accelerator_of(node)->next_hops.balancer, link, word);
}

/* One request from each source in turn. The turn stays with the first that found no room. */
static void
feed(struct fw_node *node)
{
	struct fw_accelerator *accelerator = accelerator_of(node);

	for (uint32_t refusals = 0; refusals < accelerator->source_count;) {
		struct fw_source *source = accelerator->sources;

		refusals = source->issue(source) ? 0 : refusals + 1;
		accelerator->sources = source->next;
	}
}

static void
fail_pathless(struct fw_accelerator *accelerator)
{
	if (accelerator->pathless_due > accelerator->node.now)
		return;
	while (accelerator->pathless.head != NULL) {
		struct fw_txn *request = fw_txn_pop(&accelerator->pathless);

		fw_originator_give_up(&accelerator->originator, request->header.tag);
		fw_node_release(&accelerator->node, request);
	}
}

static fw_time
expire_requests(struct fw_accelerator *accelerator)
{
	struct fw_source *source = accelerator->sources;
	fw_time due = FW_NEVER;

	for (uint32_t index = 0; index < accelerator->source_count;
	     index++, source = source->next) {
		fw_time next = fw_originator_expire(&accelerator->originator, source);

		due = FW_MIN(due, next);
	}
	return due;
}

static fw_time
poll(struct fw_node *node)
{
	struct fw_accelerator *accelerator = accelerator_of(node);
	fw_time links_due, requests_due, tags_due, service_due = FW_NEVER, balancer_due = FW_NEVER;

	fail_pathless(accelerator);
	expire_requests(accelerator);
	tags_due = fw_originator_wake_tags(&accelerator->originator);
	do {
		accelerator->links_changed = false;
		if (accelerator->next_hops.balancer != NULL)
			balancer_due = fw_balancer_poll(accelerator->next_hops.balancer);
		send_unblocked(accelerator);
		if (accelerator->service != NULL)
			service_due = accelerator->service->poll(accelerator->service);
		links_due = fw_node_service(node);
		feed(node);
	} while (node->first_active != NULL || accelerator->links_changed);
	requests_due = expire_requests(accelerator);
	requests_due = FW_MIN(requests_due, FW_MIN(service_due, balancer_due));
	if (accelerator->pathless.head != NULL)
		requests_due = FW_MIN(requests_due, accelerator->pathless_due);
	if (tags_due == FW_NEVER)
		tags_due = fw_originator_wake_tags(&accelerator->originator);
	return FW_MIN(links_due, FW_MIN(requests_due, tags_due));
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
	static const struct fw_node_ops ops = {deliver, retire, reject, link_changed,
					       feed,	poll,	hear};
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
	    fw_node_init(&accelerator->node, &ops, setup, &by_channel, FW_TAGS, error) < 0) {
		fw_accelerator_destroy(accelerator);
		return NULL;
	}
	fw_originator_init(&accelerator->originator, &accelerator->node);
	if (config->links.count > 1) {
		accelerator->link_map = fw_link_map_create(setup->pod);
		accelerator->next_hops.balancer = fw_balancer_create(
			&accelerator->node, accelerator->link_map, setup->pod->policy);
	}
	return accelerator;
}

void
fw_accelerator_destroy(struct fw_accelerator *accelerator)
{
	if (accelerator == NULL)
		return;
	fw_balancer_destroy(accelerator->next_hops.balancer);
	fw_link_map_destroy(accelerator->link_map);
	fw_originator_free(&accelerator->originator);
	fw_node_free(&accelerator->node);
	fw_memory_free(&accelerator->memory);
	free((void *)accelerator->next_hops.ports);
	fw_unreserve(accelerator, sizeof(*accelerator));
}
