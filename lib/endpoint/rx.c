/* SPDX-License-Identifier: Apache-2.0 */
/* Dispatches the requests and responses that reach an accelerator, on its worker. */
#include "endpoint/completer.h"
#include "endpoint/rxtx.h"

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
	fw_tx_respond(accelerator, txn, fw_responder_respond(&reply, txn));
}

/* The collective key opens nothing but the windows that a member has lent. */
static void
take_from_engine(struct fw_accelerator *accelerator, struct fw_txn *txn)
{
	if (accelerator->tunnel_ops == NULL ||
	    !accelerator->tunnel_ops->open(accelerator->tunnel_ops, txn)) {
		accelerator->counters.keyless++;
	} else if (txn->header.kind == FW_RESPONSE) {
		fw_originator_take_plain_response(&accelerator->originator, txn);
	} else {
		if (txn->header.address & FW_WINDOW_SPACE)
			carry_out(accelerator, txn);
		else
			fw_txn_answer(txn, FW_STATUS_PROTECTION_VIOLATION);
		if (fw_tx_seal_for_engine(accelerator, txn, txn->credit.port)) {
			fw_tx_respond(accelerator, txn, txn->credit.port);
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

void
fw_rx_deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_accelerator *accelerator = fw_accelerator_of(node);
	const bool is_secure = accelerator->endpoint.keys != NULL;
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
			   ((header->meta != 0 || *fw_request_epoch(&txn->header) != 0) &&
			    header->src != id && header->dst == id)) {
			serve_connected(accelerator, txn);
		} else {
			carry_out(accelerator, txn);
			fw_tx_respond(accelerator, txn, txn->credit.port);
		}
	}
	fw_node_note_progress(node, accelerator->counters.served - served);
}

void
fw_rx_serve_looped(struct fw_accelerator *accelerator)
{
	while (accelerator->looped.head != NULL) {
		struct fw_txn *txn = fw_txn_pop(&accelerator->looped);

		fw_originator_sent(&accelerator->originator, txn->own_tag);
		carry_out(accelerator, txn);
		fw_originator_take_response(&accelerator->originator, txn);
		fw_node_release(&accelerator->node, txn);
	}
}
