/* SPDX-License-Identifier: Apache-2.0 */
/* Sends an accelerator's transactions and dispatches those that reach it, on its worker. */
#include "endpoint/rxtx.h"

#include "endpoint/completer.h"
#include "lb/paths.h"

enum way {
	UNKNOWN_WAY,
	ONE_PATH,
	MANY_PATHS,
	CONNECTED,
};

static enum way
find_way(struct fw_accelerator *accelerator, uint16_t dst)
{
	const struct fw_node *node = &accelerator->node;
	const bool has_many_paths = fw_pod_has_many_paths(node->pod, node->index, dst);

	if (dst == node->config->id ||
	    (accelerator->endpoint.keys == NULL && !fw_pod_is_native(node->pod, dst)))
		return has_many_paths ? MANY_PATHS : ONE_PATH;
	if (!has_many_paths)
		fw_id_set_add(&accelerator->originator.order.on_one_path, dst);
	return CONNECTED;
}

/* For a destination that has only been refused: sets `port` to none, unless this is the probe. */
static enum fw_room
back_off(struct fw_accelerator *accelerator, struct fw_window *window, uint16_t *port)
{
	const fw_time now = accelerator->node.now;

	if (now < window->probing_until || accelerator->pathless.count >= FW_MOST_QUEUED)
		return FW_NO_ROOM_FOR_DESTINATION;
	if (now < window->backoff_until)
		*port = FW_NO_PORT;
	else
		window->probing_until = now + accelerator->originator.longest_backoff;
	return FW_ROOM;
}

enum fw_room
fw_accelerator_begin_by(struct fw_accelerator *accelerator, uint16_t port, uint16_t dst, uint8_t vc,
			struct fw_txn **request)
{
	struct fw_originator *originator = &accelerator->originator;
	struct fw_node *node = &accelerator->node;
	struct fw_txn_header *header;

	if (fw_originator_spare_tags(originator) == 0)
		return FW_NO_ROOM;
	if (fw_unlikely(accelerator->ways[dst] == UNKNOWN_WAY))
		accelerator->ways[dst] = find_way(accelerator, dst);
	if (accelerator->ways[dst] == CONNECTED &&
	    fw_connections_backlog(&accelerator->connections, dst, vc) >= FW_MOST_QUEUED)
		return FW_NO_ROOM_FOR_DESTINATION;
	if (fw_originator_room_for(originator, dst) == 0)
		return FW_NO_ROOM_FOR_DESTINATION;
	header = &fw_txn_peek(&node->pool)->header;
	*header = (struct fw_txn_header){
		.src = node->config->id, .dst = dst, .vc = vc, .traffic_class = vc};
	if (port == FW_NO_PORT)
		port = fw_next_hop(&accelerator->next_hops, header);
	else if (!fw_port_is_usable(&accelerator->next_hops, port, FW_REQUEST))
		port = FW_NO_PORT;
	if (port == FW_NO_PORT) {
		if (accelerator->pathless.count >= FW_MOST_QUEUED &&
		    accelerator->ways[dst] != CONNECTED)
			return FW_NO_ROOM_FOR_DESTINATION;
	} else if (fw_tx_is_backlogged(accelerator, port, vc)) {
		return node->link_count == 1 ? FW_NO_ROOM : FW_NO_ROOM_FOR_DESTINATION;
	} else if (fw_unlikely(originator->windows[dst].refusals == FW_REFUSALS_TO_BACK_OFF) &&
		   back_off(accelerator, &originator->windows[dst], &port) != FW_ROOM) {
		return FW_NO_ROOM_FOR_DESTINATION;
	}
	*request = fw_txn_get(&node->pool);
	(*request)->credit.port = FW_NO_PORT;
	(*request)->output = port;
	fw_store64((*request)->auth_tag, 0);
	return FW_ROOM;
}

/*
 * What is sealed, or for or from a switch's engine, means nothing on another link. A connection's
 * request never changes queues: a probe that flushes one relies on that.
 */
static uint16_t
other_port(const struct fw_accelerator *accelerator, const struct fw_txn_header *header)
{
	const struct fw_next_hops *hops = &accelerator->next_hops;
	uint16_t port;

	if (header->src == header->dst || accelerator->endpoint.keys != NULL ||
	    (header->kind == FW_REQUEST && accelerator->ways[header->dst] == CONNECTED))
		return FW_NO_PORT;
	port = fw_next_hop(hops, header);
	return port != FW_NO_PORT && (header->token == 0 ||
				      fw_port_accepts(hops, port, header->kind, header->vc))
		       ? port
		       : FW_NO_PORT;
}

static void
send_by(struct fw_accelerator *accelerator, struct fw_txn *txn, uint16_t port)
{
	if (fw_likely(port != FW_NO_PORT)) {
		fw_link_send(accelerator->node.link_at[port], txn);
	} else if (txn->header.kind == FW_RESPONSE) {
		accelerator->counters.dropped_responses += fw_txn_count(txn);
		fw_node_release(&accelerator->node, txn);
	} else {
		if (accelerator->pathless.head == NULL)
			accelerator->pathless_due = accelerator->node.now + FW_PATHLESS_DELAY;
		fw_txn_append(&accelerator->pathless, txn);
	}
}

/*
 * By `port` if that is usable, or else by another if the response may take one. The answer takes
 * the request's buffer, so the credit returns only when it has left.
 */
static void
respond(struct fw_accelerator *accelerator, struct fw_txn *txn, uint16_t port)
{
	txn->header.traffic_class = txn->header.vc;
	if (fw_unlikely(!fw_link_may_queue(accelerator->node.link_at[port], txn)))
		port = other_port(accelerator, &txn->header);
	send_by(accelerator, txn, port);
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
	send_by(accelerator, request, port);
}

void
fw_tx_send_unblocked(struct fw_accelerator *accelerator)
{
	struct fw_originator *originator = &accelerator->originator;

	while (originator->unblocked.head != NULL) {
		struct fw_txn *request = fw_txn_pop(&originator->unblocked);

		if (fw_likely(!originator->tags[request->own_tag].is_withdrawn)) {
			launch(accelerator, request,
			       fw_next_hop(&accelerator->next_hops, &request->header));
			continue;
		}
		fw_originator_start_clock(originator, request->own_tag);
		fw_originator_give_up(originator, request->own_tag);
		fw_txn_put(&accelerator->node.pool, request);
	}
}

/* Whether a request may go now. If not, it waits for those before it to its block. */
static bool
admit(struct fw_originator *originator, struct fw_txn *request)
{
	for (int tag; (tag = fw_block_order_find_run(&originator->order, &request->header)) >= 0;)
		fw_originator_single_out(originator, tag);
	return fw_block_order_admit(&originator->order, request);
}

void
fw_accelerator_submit(struct fw_accelerator *accelerator, struct fw_source *source,
		      struct fw_txn *request, uint64_t cookie)
{
	const struct fw_txn_header *header = &request->header;
	const bool is_for_window = header->address & FW_WINDOW_SPACE;

	fw_originator_track(&accelerator->originator, source, request, cookie);
	if (fw_unlikely(header->src == header->dst)) {
		fw_originator_start_clock(&accelerator->originator, header->tag);
		fw_txn_append(&accelerator->looped, request);
		return;
	}
	/* A write must not pass those to its block whose turn has just come. */
	fw_tx_send_unblocked(accelerator);
	/* Each block of a collective's window is written once, so it needs no order. */
	if (is_for_window || accelerator->ways[header->dst] == ONE_PATH ||
	    admit(&accelerator->originator, request))
		launch(accelerator, request, request->output);
}

void
fw_tx_retire(struct fw_node *node, struct fw_txn_list *gone)
{
	FW_TXN_FOREACH(txn, gone) {
		/* What is for an engine is the service's, and has no record. */
		if (txn->header.kind == FW_REQUEST && txn->header.src != txn->header.dst)
			fw_originator_sent(&fw_accelerator_of(node)->originator, txn->own_tag,
					   fw_txn_count(txn));
		fw_node_release(node, txn);
	}
}

void
fw_tx_reject(struct fw_node *node, struct fw_txn_list *unsent, bool expired)
{
	struct fw_accelerator *accelerator = fw_accelerator_of(node);

	fw_node_split_all(node, unsent);
	FW_TXN_FOREACH(txn, unsent) {
		const uint16_t port = expired ? FW_NO_PORT : other_port(accelerator, &txn->header);

		if (txn->header.kind == FW_REQUEST && txn->header.src == txn->header.dst) {
			fw_node_release(node, txn);
			continue;
		}
		if (txn->header.kind == FW_REQUEST)
			fw_originator_single_out(&accelerator->originator, txn->own_tag);
		if (txn->header.kind == FW_REQUEST && port != FW_NO_PORT)
			accelerator->originator.tags[txn->own_tag].port = port;
		send_by(accelerator, txn, port);
	}
}

void
fw_tx_fail_pathless(struct fw_accelerator *accelerator)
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

void
fw_tx_lose_port(struct fw_accelerator *accelerator, uint16_t port)
{
	fw_connections_lose_port(&accelerator->connections, port);
	/* These had one way to an external node and back. Left to time out, they would keep the
	 * window shut. */
	for (struct fw_tag *record = accelerator->originator.tags;
	     record < accelerator->originator.tags + FW_TAGS; record++) {
		if (record->state == FW_TAG_SENT && record->port == port &&
		    accelerator->ways[record->completion.dst] == ONE_PATH) {
			accelerator->counters.pathless++;
			fw_originator_complete(&accelerator->originator, record, FW_STATUS_TIMEOUT);
		}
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

static void
serve_connected(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	struct fw_reply reply = {0};
	const enum fw_responder_result result =
		fw_responder_take(&accelerator->responder, txn, &reply);

	if (fw_unlikely(result == FW_DROPPED)) {
		fw_node_release(&accelerator->node, txn);
		return;
	}
	if (result == FW_ACCEPTED)
		carry_out(accelerator, txn);
	else if (reply.incarnation != 0)
		fw_connections_note_incarnation(&accelerator->connections, txn->header.dst,
						reply.incarnation);
	respond(accelerator, txn, fw_responder_respond(&reply, txn));
}

static void
take_response(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	if (fw_unlikely(txn->header.dst != accelerator->node.config->id))
		accelerator->counters.stray_responses++;
	else if (accelerator->endpoint.keys != NULL ||
		 fw_txn_is_recoverable(accelerator->node.pod, txn))
		fw_connections_take(&accelerator->connections, txn);
	else
		fw_originator_take_plain_response(&accelerator->originator, txn);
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
take_single(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	const bool is_secure = accelerator->endpoint.keys != NULL;
	const uint16_t id = accelerator->node.config->id;

	if (txn->next != NULL && !is_secure)
		prefetch_for(accelerator, &txn->next->header);
	if (is_secure && header->src == id && header->dst == id) {
		accelerator->counters.keyless++;
		fw_node_release(&accelerator->node, txn);
	} else if (header->kind == FW_RESPONSE) {
		take_response(accelerator, txn);
	} else if (is_secure || ((header->meta != 0 || *fw_request_epoch(&txn->header) != 0) &&
				 header->src != id && header->dst == id)) {
		serve_connected(accelerator, txn);
	} else {
		carry_out(accelerator, txn);
		respond(accelerator, txn, txn->credit.port);
	}
}

/* The responder has accepted the run. */
static void
serve_run(struct fw_accelerator *accelerator, struct fw_txn *run, const struct fw_reply *reply)
{
	struct fw_txn_list singles = {0};
	struct fw_run_target target;

	if (fw_likely(fw_run_find_target(&accelerator->memory, &accelerator->node.pool.slabs, run,
					 &target))) {
		if (accelerator->observer != NULL)
			accelerator->observer->see_run(accelerator->observer, run);
		accelerator->counters.served += run->header.run_length;
		fw_complete_run(&target, &accelerator->node.pool.slabs, run);
		respond(accelerator, run, fw_responder_respond(reply, run));
		return;
	}
	fw_node_split(&accelerator->node, run, &singles);
	FW_TXN_FOREACH(txn, &singles) {
		carry_out(accelerator, txn);
		respond(accelerator, txn, fw_responder_respond(reply, txn));
	}
}

/* False if its transactions must be taken singly. */
static bool
take_run(struct fw_accelerator *accelerator, struct fw_txn *run)
{
	const struct fw_txn_header *header = &run->header;
	struct fw_reply reply = {0};

	if (header->dst != accelerator->node.config->id || fw_txn_is_self_addressed(header))
		return false;
	if (header->kind == FW_REQUEST) {
		if (!fw_responder_take_run(&accelerator->responder, run, &reply))
			return false;
		serve_run(accelerator, run, &reply);
		return true;
	}
	if (!fw_connections_take_run(&accelerator->connections, run))
		return false;
	fw_node_release(&accelerator->node, run);
	return true;
}

static void
take_singly(struct fw_accelerator *accelerator, struct fw_txn *run)
{
	struct fw_txn_list singles = {0};

	fw_node_split(&accelerator->node, run, &singles);
	FW_TXN_FOREACH(txn, &singles)
		take_single(accelerator, txn);
}

static bool
is_for_service(const struct fw_accelerator *accelerator, const struct fw_txn_header *header)
{
	return fw_txn_is_self_addressed(header) && header->dst == accelerator->node.config->id &&
	       accelerator->service != NULL && accelerator->service->take != NULL &&
	       (header->kind == FW_RESPONSE || (header->address & FW_WINDOW_SPACE) ||
		accelerator->endpoint.keys != NULL);
}

void
fw_rx_deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_accelerator *accelerator = fw_accelerator_of(node);
	const uint64_t served = accelerator->counters.served;

	FW_TXN_FOREACH(txn, burst) {
		if (is_for_service(accelerator, &txn->header))
			accelerator->service->take(accelerator->service, txn);
		else if (!fw_txn_is_run(txn))
			take_single(accelerator, txn);
		else if (!take_run(accelerator, txn))
			take_singly(accelerator, txn);
	}
	fw_node_note_progress(node, accelerator->counters.served - served);
}

void
fw_rx_serve_looped(struct fw_accelerator *accelerator)
{
	while (accelerator->looped.head != NULL) {
		struct fw_txn *txn = fw_txn_pop(&accelerator->looped);

		fw_originator_sent(&accelerator->originator, txn->own_tag, 1);
		carry_out(accelerator, txn);
		fw_originator_take_response(&accelerator->originator, txn);
		fw_node_release(&accelerator->node, txn);
	}
}
