/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/accelerator.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "endpoint/completer.h"
#include "security/node_keys.h"
#include "ualink/dl_message.h"

/* For each link and channel: a little over a frame of writes. Longer would only add latency. */
#define MOST_QUEUED 40
/* Requests with no path fail at this pace, so that a short outage does not use up a workload. */
#define PATHLESS_DELAY FW_US

/* Kept from sources: a hello needs a tag, and so does a request that goes again. */
#define TAGS_FOR_RECOVERY 64

enum way {
	UNKNOWN_WAY,
	ONE_PATH,
	MANY_PATHS,
	CONNECTED,
};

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

static enum way
way_to(struct fw_accelerator *accelerator, uint16_t dst)
{
	const struct fw_node *node = &accelerator->node;

	if (fw_likely(accelerator->ways[dst] != UNKNOWN_WAY))
		return accelerator->ways[dst];
	if (accelerator->party.keys != NULL
		    ? dst != node->config->id
		    : fw_pod_can_recover(node->pod, node->config->id, dst)) {
		accelerator->has_connections = true;
		return accelerator->ways[dst] = CONNECTED;
	}
	return accelerator->ways[dst] =
		       fw_pod_has_many_paths(node->pod, node->index, dst) ? MANY_PATHS : ONE_PATH;
}

/* Tags that were lost rest for long, so after a loss no more than half of the others are risked. */
static uint32_t
tags_to_keep(const struct fw_accelerator *accelerator)
{
	const uint32_t resting = accelerator->originator.tags_resting;

	if (!accelerator->has_connections)
		return 0;
	return resting < TAGS_FOR_RECOVERY ? TAGS_FOR_RECOVERY : (FW_TAGS - resting) / 2;
}

enum fw_room
fw_accelerator_begin_by(struct fw_accelerator *accelerator, uint16_t port, uint16_t dst, uint8_t vc,
			struct fw_txn **request)
{
	struct fw_originator *originator = &accelerator->originator;
	struct fw_node *node = &accelerator->node;
	struct fw_txn_header *header;

	if (originator->free_tags.count <= tags_to_keep(accelerator))
		return FW_NO_ROOM;
	if (way_to(accelerator, dst) == CONNECTED &&
	    fw_connections_backlog(&accelerator->connections, dst, vc) >= MOST_QUEUED)
		return FW_NO_ROOM_FOR_DESTINATION;
	if (!fw_originator_has_room_for(originator, dst) ||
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
	fw_store64((*request)->auth_tag, 0);
	return FW_ROOM;
}

/* What is sealed, or for or from a switch's engine, means nothing on another link. */
static uint16_t
other_port(const struct fw_accelerator *accelerator, const struct fw_txn_header *header)
{
	return header->src == header->dst || accelerator->party.keys != NULL
		       ? FW_NO_PORT
		       : fw_next_hop(&accelerator->next_hops, header);
}

static void
send_by(struct fw_accelerator *accelerator, struct fw_txn *txn, uint16_t port)
{
	if (fw_likely(port != FW_NO_PORT)) {
		fw_link_send(accelerator->node.link_at[port], txn);
	} else if (txn->header.kind == FW_RESPONSE) {
		accelerator->counters.dropped_responses++;
		fw_node_release(&accelerator->node, txn);
	} else {
		if (accelerator->pathless.head == NULL)
			accelerator->pathless_due = accelerator->node.now + PATHLESS_DELAY;
		fw_txn_append(&accelerator->pathless, txn);
	}
}

static bool
seal_for_engine(struct fw_accelerator *accelerator, struct fw_txn *txn, uint16_t port)
{
	return accelerator->party.keys == NULL ||
	       (port != FW_NO_PORT && accelerator->guard != NULL &&
		accelerator->guard->seal(accelerator->guard, txn, port));
}

static void
launch(struct fw_accelerator *accelerator, struct fw_txn *request, uint16_t port)
{
	fw_originator_start_clock(&accelerator->originator, request->own_tag);
	if (accelerator->ways[request->header.dst] == CONNECTED) {
		request->output = port;
		fw_connections_send(&accelerator->connections, request);
		return;
	}
	accelerator->originator.tags[request->own_tag].port = port;
	send_by(accelerator, request,
		seal_for_engine(accelerator, request, port) ? port : FW_NO_PORT);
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
	const struct fw_txn_header *header = &request->header;

	fw_originator_track(&accelerator->originator, source, request, cookie);
	/* Each block of a collective's window is written once, so it needs no order. */
	if (header->address & FW_WINDOW_SPACE) {
		launch(accelerator, request, request->output);
	} else if (fw_unlikely(header->src == header->dst) && accelerator->party.keys != NULL) {
		fw_originator_start_clock(&accelerator->originator, header->tag);
		fw_txn_append(&accelerator->looped, request);
	} else if (accelerator->ways[header->dst] == ONE_PATH ||
		   fw_block_order_admit(&accelerator->originator.order, request)) {
		launch(accelerator, request, request->output);
	}
}

static void
carry_out(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	if (fw_unlikely(txn->header.dst != accelerator->node.config->id)) {
		fw_txn_answer(txn, FW_STATUS_DECODE_ERROR);
	} else if ((txn->header.address & FW_WINDOW_SPACE) && accelerator->service != NULL) {
		accelerator->service->serve(accelerator->service, txn);
	} else {
		if (accelerator->observer != NULL)
			accelerator->observer->see(accelerator->observer, txn);
		fw_complete(&accelerator->memory, txn);
	}
	accelerator->counters.served++;
}

/* The answer takes the request's buffer, so the credit returns only when it has left. */
static void
send_response(struct fw_accelerator *accelerator, struct fw_txn *txn, uint16_t port)
{
	txn->header.traffic_class = txn->header.vc;
	if (fw_unlikely(!fw_port_is_usable(&accelerator->next_hops, port, FW_RESPONSE)))
		port = other_port(accelerator, &txn->header);
	send_by(accelerator, txn, port);
}

static void
serve_connected(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	struct fw_admitted admitted = {0};
	const enum fw_ruling verdict = fw_admission_take(&accelerator->admission, txn, &admitted);

	if (fw_unlikely(verdict == FW_DROPPED)) {
		fw_node_release(&accelerator->node, txn);
		return;
	}
	if (verdict == FW_ADMITTED)
		carry_out(accelerator, txn);
	send_response(accelerator, txn, fw_admission_respond(&admitted, txn));
}

/* The collective key opens nothing but the windows that a member has lent. */
static void
take_from_engine(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	if (accelerator->guard == NULL || !accelerator->guard->open(accelerator->guard, txn)) {
		accelerator->counters.keyless++;
	} else if (txn->header.kind == FW_RESPONSE) {
		if (accelerator->originator.tags[txn->header.tag].completion.dst == txn->header.dst)
			fw_originator_take_response(&accelerator->originator, txn);
		else
			accelerator->counters.stray_responses++;
	} else {
		if (txn->header.address & FW_WINDOW_SPACE)
			carry_out(accelerator, txn);
		else
			fw_txn_answer(txn, FW_STATUS_PROTECTION_VIOLATION);
		if (seal_for_engine(accelerator, txn, txn->credit.port)) {
			send_response(accelerator, txn, txn->credit.port);
			return;
		}
		accelerator->counters.dropped_responses++;
	}
	fw_node_release(&accelerator->node, txn);
}

static void
take_response(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	if (fw_unlikely(txn->header.dst != accelerator->node.config->id))
		accelerator->counters.stray_responses++;
	else if (accelerator->party.keys != NULL ||
		 accelerator->originator.tags[txn->header.tag].connection != NULL)
		fw_connections_take(&accelerator->connections, txn);
	else
		fw_originator_take_response(&accelerator->originator, txn);
	fw_node_release(&accelerator->node, txn);
}

static void
prefetch_for(const struct fw_accelerator *accelerator, const struct fw_txn_header *header)
{
	if (header->kind == FW_RESPONSE) {
		fw_originator_prefetch(&accelerator->originator, header->tag);
		return;
	}
	for (uint64_t at = header->address;
	     at < FW_MIN(header->address + header->length, accelerator->memory.size);
	     at += FW_CACHE_LINE)
		__builtin_prefetch(accelerator->memory.bytes + at, 1);
}

static void
deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_accelerator *accelerator = accelerator_of(node);
	const bool is_secure = accelerator->party.keys != NULL;
	const uint64_t served = accelerator->counters.served;
	const uint16_t id = node->config->id;

	FW_TXN_FOREACH(txn, burst) {
		const struct fw_txn_header *header = &txn->header;

		if (txn->next != NULL && !is_secure)
			prefetch_for(accelerator, &txn->next->header);

		if (is_secure && header->src == id && header->dst == id) {
			take_from_engine(accelerator, txn);
		} else if (header->kind == FW_RESPONSE) {
			take_response(accelerator, txn);
		} else if (is_secure ||
			   (header->meta != 0 && header->src != id && header->dst == id)) {
			serve_connected(accelerator, txn);
		} else {
			carry_out(accelerator, txn);
			send_response(accelerator, txn, txn->credit.port);
		}
	}
	fw_node_note_progress(node, accelerator->counters.served - served);
}

static void
retire(struct fw_node *node, struct fw_txn_list *gone)
{
	FW_TXN_FOREACH(txn, gone) {
		if (txn->header.kind == FW_REQUEST)
			fw_originator_sent(&accelerator_of(node)->originator, txn->own_tag);
		fw_node_release(node, txn);
	}
}

static void
reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired)
{
	struct fw_accelerator *accelerator = accelerator_of(node);

	FW_TXN_FOREACH(txn, unsent) {
		const uint16_t port = expired ? FW_NO_PORT : other_port(accelerator, &txn->header);

		if (txn->header.kind == FW_REQUEST)
			accelerator->originator.tags[txn->own_tag].port = port;
		send_by(accelerator, txn, port);
	}
}

void
fw_accelerator_abandon(struct fw_accelerator *accelerator, uint16_t port)
{
	for (uint32_t tag = 0; tag < FW_FIRST_ENGINE_TAG; tag++) {
		struct fw_tag *record = &accelerator->originator.tags[tag];

		if ((record->state != FW_TAG_SENT && record->state != FW_TAG_QUEUED) ||
		    record->port != port ||
		    record->completion.dst != accelerator->node.config->id ||
		    !(record->completion.address & FW_WINDOW_SPACE))
			continue;
		if (record->state == FW_TAG_SENT)
			record->state = FW_TAG_HELD;
		fw_originator_conclude(&accelerator->originator, record, FW_STATUS_TIMEOUT);
	}
}

static void
link_changed(struct fw_node *node, struct fw_link *link)
{
	struct fw_accelerator *accelerator = accelerator_of(node);

	fw_port_publish(&accelerator->next_hops, link);
	accelerator->links_changed = true;
	accelerator->connections.generation++;
	if (!link->up && accelerator->originator.free_tags.count < FW_TAGS) {
		fw_connections_lose_port(&accelerator->connections, link->number);
		fw_accelerator_abandon(accelerator, link->number);
	}
}

static void
hear(struct fw_node *node, const struct fw_link *link, uint32_t word)
{
	struct fw_accelerator *accelerator = accelerator_of(node);

	if (accelerator->next_hops.balancer != NULL)
		fw_balancer_hear(accelerator->next_hops.balancer, link, word);
	/* Streams keep their paths until a hello lets the switches choose again. */
	if (fw_get_bits(word, FW_DL_CLASS) != FW_DL_CONGESTION_CLASS)
		accelerator->connections.generation++;
}

void
fw_accelerator_rekey(struct fw_accelerator *accelerator, struct fw_node_keys *keys)
{
	accelerator->node.keys = keys;
	fw_vpod_keys_turn(accelerator->party.keys, &keys->vpod);
	accelerator->connections.generation++;
	if (accelerator->guard != NULL)
		accelerator->guard->rekey(accelerator->guard);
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

		if (accelerator->originator.tags[request->own_tag].connection != NULL) {
			fw_connections_unsent(&accelerator->connections, request->own_tag);
		} else {
			accelerator->counters.pathless++;
			fw_originator_give_up(&accelerator->originator, request->own_tag);
		}
		fw_node_release(&accelerator->node, request);
	}
}

static void
serve_looped(struct fw_accelerator *accelerator)
{
	while (accelerator->looped.head != NULL) {
		struct fw_txn *txn = fw_txn_pop(&accelerator->looped);

		fw_originator_sent(&accelerator->originator, txn->own_tag);
		carry_out(accelerator, txn);
		fw_originator_take_response(&accelerator->originator, txn);
		fw_node_release(&accelerator->node, txn);
	}
}

static fw_time
expire_requests(struct fw_accelerator *accelerator)
{
	struct fw_source *source = accelerator->sources;
	fw_time due =
		fw_originator_expire(&accelerator->originator, &accelerator->connections.source);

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
	serve_looped(accelerator);
	expire_requests(accelerator);
	tags_due = fw_originator_wake_tags(&accelerator->originator);
	do {
		accelerator->links_changed = false;
		if (accelerator->next_hops.balancer != NULL)
			balancer_due = fw_balancer_poll(accelerator->next_hops.balancer);
		send_unblocked(accelerator);
		fw_connections_poll(&accelerator->connections);
		if (accelerator->service != NULL)
			service_due = accelerator->service->poll(accelerator->service);
		links_due = fw_node_service(node);
		feed(node);
	} while (node->first_active != NULL || accelerator->links_changed ||
		 accelerator->originator.unblocked.head != NULL ||
		 fw_connections_due(&accelerator->connections) <= node->now);
	requests_due = expire_requests(accelerator);
	requests_due = FW_MIN(requests_due, FW_MIN(service_due, balancer_due));
	requests_due = FW_MIN(requests_due, fw_connections_due(&accelerator->connections));
	if (accelerator->looped.head != NULL)
		requests_due = FW_MIN(requests_due, node->now + PATHLESS_DELAY);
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
	    fw_node_init(&accelerator->node, &ops, setup, &by_channel, 2 * FW_TAGS, error) < 0) {
		fw_accelerator_destroy(accelerator);
		return NULL;
	}
	fw_party_init(&accelerator->party, &accelerator->node, &accelerator->counters,
		      setup->entropy);
	fw_originator_init(&accelerator->originator, &accelerator->node, &accelerator->counters);
	fw_connections_init(&accelerator->connections, &accelerator->party,
			    &accelerator->originator, &accelerator->next_hops);
	accelerator->admission.party = &accelerator->party;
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
	fw_admission_free(&accelerator->admission);
	fw_connections_free(&accelerator->connections);
	fw_party_free(&accelerator->party);
	fw_originator_free(&accelerator->originator);
	fw_node_free(&accelerator->node);
	fw_memory_free(&accelerator->memory);
	free((void *)accelerator->next_hops.ports);
	fw_unreserve(accelerator, sizeof(*accelerator));
}
