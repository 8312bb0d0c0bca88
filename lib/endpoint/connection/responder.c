/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/connection/responder.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "security/node_keys.h"

/* The hello that tells a restarted completer of the last token may itself be some epochs old. */
#define EPOCHS_SKIPPED 16

static struct fw_inbound *
find(const struct fw_responder *responder, const struct fw_txn_header *request)
{
	return responder->connections[fw_connection_index(request->src, request->vc)];
}

static struct fw_inbound *
find_or_make(struct fw_responder *responder, const struct fw_txn_header *request)
{
	const uint32_t index = fw_connection_index(request->src, request->vc);

	if (responder->connections[index] == NULL)
		responder->connections[index] = fw_calloc(
			1, sizeof(struct fw_inbound) + responder->endpoint->plane_count *
							       sizeof(struct fw_inbound_plane));
	responder->end = FW_MAX(responder->end, index + 1);
	return responder->connections[index];
}

static struct fw_inbound_plane *
plane_of(const struct fw_responder *responder, struct fw_inbound *inbound, const struct fw_txn *txn)
{
	return &inbound->planes[responder->endpoint->plane_of_port[txn->credit.port]];
}

static void
drop_streams(const struct fw_responder *responder, struct fw_inbound *inbound)
{
	for (uint32_t plane = 0; plane < responder->endpoint->plane_count; plane++)
		fw_streams_drop(&inbound->planes[plane].streams);
}

static bool
precedes(const struct fw_epoch *term, const struct fw_epoch *other)
{
	return term->incarnation == other->incarnation && (int32_t)(term->round - other->round) < 0;
}

/* Incarnations have no order. If a late hello puts out the living one, its next round brings it
 * back. */
static bool
is_past(const struct fw_inbound *inbound, const struct fw_epoch *term)
{
	return precedes(term, &inbound->term) || precedes(term, &inbound->earlier);
}

static void
begin_incarnation(const struct fw_responder *responder, struct fw_inbound *inbound,
		  const struct fw_epoch *term)
{
	const struct fw_endpoint *endpoint = responder->endpoint;

	inbound->earlier = inbound->term;
	for (struct fw_inbound_plane *plane = inbound->planes;
	     plane < inbound->planes + endpoint->plane_count; plane++) {
		if (plane->offered_term.incarnation != term->incarnation)
			fw_streams_drop(&plane->offered);
	}
}

/* From here on, nothing of the epoch before is carried out. */
static void
begin_epoch(const struct fw_responder *responder, struct fw_inbound *inbound,
	    const struct fw_epoch *term)
{
	if (term->incarnation != inbound->term.incarnation)
		begin_incarnation(responder, inbound, term);
	else if (term->round == inbound->term.round)
		return;
	inbound->term = *term;
	drop_streams(responder, inbound);
}

static bool
has_streams(const struct fw_responder *responder, const struct fw_inbound *inbound)
{
	for (uint32_t plane = 0; inbound != NULL && plane < responder->endpoint->plane_count;
	     plane++) {
		if (inbound->planes[plane].streams != NULL ||
		    inbound->planes[plane].offered != NULL)
			return true;
	}
	return false;
}

/* Under a key, a hello ends nothing: streams and offers may write until its first request comes. */
static bool
stays_blank(const struct fw_responder *responder, const struct fw_inbound *inbound)
{
	return !has_streams(responder, inbound) && !inbound->dedup.written;
}

/* So its originator learns that a request came too late for our last incarnation. */
static enum fw_responder_result
refuse_unopened(const struct fw_responder *responder, struct fw_txn *request,
		struct fw_reply *reply)
{
	if (!fw_txn_is_recoverable(responder->endpoint->node->pod, request))
		return FW_DROPPED;
	reply->token = fw_notice_token(request, FW_NOTICE_STALE);
	fw_txn_refuse(request, FW_STATUS_TIMEOUT);
	return FW_ANSWERED;
}

static enum fw_responder_result
refuse_as_stale(const struct fw_responder *responder, struct fw_txn *request,
		struct fw_reply *reply)
{
	responder->endpoint->counters->stale_requests++;
	reply->token = fw_notice_token(request, FW_NOTICE_STALE);
	fw_txn_answer(request, FW_STATUS_TIMEOUT);
	return FW_ANSWERED;
}

/* The number of the key that signed a hello, or FW_NONE. */
static uint32_t
find_key(const struct fw_vpod_keys *keys, struct fw_ends ends, const struct fw_hello *hello)
{
	for (uint32_t number = keys->newest + 1; number-- > keys->oldest;) {
		if (fw_hello_is_signed(fw_vpod_key(keys, number), ends, hello, NULL))
			return number;
	}
	return FW_NONE;
}

/* The completer numbers the epochs, so a hello that comes late never brings an old one back. */
static uint16_t
next_token(const struct fw_responder *responder, const struct fw_inbound *inbound,
	   const struct fw_hello *hello)
{
	if (inbound->stamp.token != 0)
		return fw_token_after(inbound->stamp.token, 1);
	return fw_token_after(hello->token,
			      hello->token != 0
				      ? EPOCHS_SKIPPED
				      : fw_random_next(&responder->endpoint->node->random));
}

static void
answer_in_clear(const struct fw_responder *responder, struct fw_inbound *inbound,
		const struct fw_hello *hello, struct fw_hello *answer)
{
	const bool is_current = hello->incarnation == inbound->term.incarnation &&
				hello->round == inbound->term.round;

	if (hello->flags & FW_HELLO_PROBE) {
		if (is_current && hello->token == inbound->stamp.token && hello->epoch != 0)
			inbound->stamp.short_epoch = hello->epoch;
	} else if (!is_current) {
		inbound->stamp = (struct fw_stamp){next_token(responder, inbound, hello),
						   hello->epoch, .on_one_path = hello->epoch != 0};
		begin_epoch(responder, inbound,
			    &(struct fw_epoch){hello->incarnation, hello->round, hello->epoch});
	}
	answer->epoch = inbound->stamp.short_epoch;
	answer->token = inbound->stamp.token;
	memcpy(answer->random, hello->random, sizeof(answer->random));
}

static void
offer_streams(const struct fw_responder *responder, struct fw_inbound *inbound,
	      const struct fw_txn *txn, uint32_t key_number, struct fw_hello *hello,
	      struct fw_hello *answer)
{
	const struct fw_endpoint *endpoint = responder->endpoint;
	const struct fw_ends ends = {txn->header.src, txn->header.dst, txn->header.vc};
	const struct fw_key *key = fw_vpod_key(endpoint->keys, key_number);
	struct fw_inbound_plane *plane = plane_of(responder, inbound, txn);

	/* The epoch tells the streams of the last incarnation from those that are offered. */
	if (hello->incarnation != inbound->term.incarnation && hello->epoch == inbound->term.epoch)
		answer->flags |= FW_HELLO_EPOCH_TAKEN;
	answer->flags |= FW_HELLO_KEYED;
	answer->lowest_epoch = 1;
	fw_node_keys_random(endpoint->node->keys, answer->random, sizeof(answer->random));
	fw_hello_sign(key, ends, hello, answer);
	fw_streams_drop(&plane->offered);
	plane->offered = fw_streams_create(key, key_number, ends, hello, answer);
	plane->offered_term = (struct fw_epoch){hello->incarnation, hello->round, hello->epoch};
}

static enum fw_responder_result
take_hello(struct fw_responder *responder, struct fw_txn *txn, struct fw_hello *hello,
	   struct fw_reply *reply)
{
	const struct fw_endpoint *endpoint = responder->endpoint;
	const struct fw_ends ends = {txn->header.src, txn->header.dst, txn->header.vc};
	const struct fw_epoch term = {hello->incarnation, hello->round, hello->epoch};
	const uint32_t key_number =
		endpoint->keys == NULL ? FW_NONE : find_key(endpoint->keys, ends, hello);
	struct fw_inbound *inbound = find_or_make(responder, &txn->header);
	struct fw_hello answer = {FW_HELLO_VERSION, 0, term.epoch, .round = term.round,
				  .incarnation = endpoint->incarnation};

	if (key_number == FW_NONE && (endpoint->keys != NULL || (hello->flags & FW_HELLO_KEYED))) {
		endpoint->counters->key_mismatches++;
		if (!inbound->reported_mismatch)
			fw_endpoint_report_mismatch(endpoint, ends.originator);
		inbound->reported_mismatch = true;
		answer.flags = FW_HELLO_KEY_MISMATCH;
	} else if (is_past(inbound, &term)) {
		return refuse_as_stale(responder, txn, reply);
	} else {
		reply->incarnation = hello->incarnation;
		if (stays_blank(responder, inbound))
			answer.flags |= FW_HELLO_BLANK_LEDGER;
		if (key_number == FW_NONE)
			answer_in_clear(responder, inbound, hello, &answer);
		else
			offer_streams(responder, inbound, txn, key_number, hello, &answer);
	}
	reply->token = fw_notice_token(txn, FW_NOTICE_ANSWER);
	fw_hello_answer(txn, &answer);
	return FW_ANSWERED;
}

static bool
belongs_to(const struct fw_txn_header *request, const struct fw_epoch *term)
{
	return request->meta == term->epoch || !fw_command_has_epoch(request->command);
}

static bool
opens_with(const struct fw_responder *responder, struct fw_streams *streams,
	   const struct fw_epoch *term, struct fw_txn *request)
{
	return streams != NULL && streams->key_number >= responder->endpoint->keys->oldest &&
	       belongs_to(&request->header, term) &&
	       fw_stream_open(fw_stream_for(streams, request), request);
}

static bool
open_request(const struct fw_responder *responder, struct fw_inbound *inbound,
	     struct fw_inbound_plane *plane, struct fw_txn *request)
{
	if (fw_likely(opens_with(responder, plane->streams, &inbound->term, request)))
		return true;
	if (!is_past(inbound, &plane->offered_term) &&
	    opens_with(responder, plane->offered, &plane->offered_term, request)) {
		begin_epoch(responder, inbound, &plane->offered_term);
		fw_streams_drop(&plane->streams);
		plane->streams = plane->offered;
		plane->offered = NULL;
		plane->port = request->credit.port;
		inbound->reported_mismatch = false;
		return true;
	}
	/* What follows a failure, or is left of a past epoch, is no news. */
	if (plane->streams == NULL &&
	    (plane->offered == NULL || !belongs_to(&request->header, &plane->offered_term))) {
		responder->endpoint->counters->keyless++;
		return false;
	}
	fw_endpoint_report_shut(responder->endpoint, request->header.src, request);
	drop_streams(responder, inbound);
	if (belongs_to(&request->header, &plane->offered_term))
		fw_streams_drop(&plane->offered);
	return false;
}

static enum fw_responder_result
admit(struct fw_responder *responder, struct fw_txn *request, struct fw_reply *reply)
{
	const struct fw_endpoint *endpoint = responder->endpoint;
	const struct fw_txn_header *header = &request->header;
	const bool is_sealed = endpoint->keys != NULL && fw_txn_is_sealed(request);
	struct fw_inbound *inbound = find(responder, header);
	struct fw_hello hello;

	if (fw_unlikely(fw_txn_is_hello(header)) && !is_sealed && !header->poisoned &&
	    fw_hello_read(request->payload, &hello))
		return take_hello(responder, request, &hello, reply);
	if (endpoint->keys != NULL) {
		if (header->dst != endpoint->node->config->id || !has_streams(responder, inbound)) {
			endpoint->counters->keyless++;
			return is_sealed ? refuse_unopened(responder, request, reply) : FW_DROPPED;
		}
		reply->plane = plane_of(responder, inbound, request);
		if (!open_request(responder, inbound, reply->plane, request))
			return FW_DROPPED;
	} else if (inbound == NULL || inbound->stamp.token == 0) {
		/* A peer that should have said hello said it to our last incarnation. */
		return fw_pod_is_native(endpoint->node->pod, header->src)
			       ? refuse_as_stale(responder, request, reply)
			       : FW_ACCEPTED;
	} else if (*fw_request_epoch(&request->header) == 0) {
		return FW_ACCEPTED;
	} else {
		reply->token = fw_request_check_stamp(request, &inbound->stamp);
		if (fw_unlikely(reply->token == 0) &&
		    (responder->raw_traces == NULL || *responder->raw_traces == 0))
			return refuse_as_stale(responder, request, reply);
	}
	if (fw_command_is_ledgered(header->command)) {
		reply->recorded_in = inbound;
	} else if (fw_unlikely(header->command == FW_READ && header->address >= FW_LEDGER_SPACE)) {
		fw_tag_ledger_serve(&inbound->dedup, request);
		return FW_ANSWERED;
	}
	return FW_ACCEPTED;
}

enum fw_responder_result
fw_responder_take(struct fw_responder *responder, struct fw_txn *request, struct fw_reply *reply)
{
	const uint16_t src = request->header.src;
	const enum fw_responder_result result = admit(responder, request, reply);

	/* For an external node those bits are unassigned. */
	if (fw_unlikely(!fw_pod_is_native(responder->endpoint->node->pod, src)))
		reply->token = 0;
	return result;
}

void
fw_responder_free(struct fw_responder *responder)
{
	for (uint32_t index = 0; index < responder->end; index++) {
		struct fw_inbound *inbound = responder->connections[index];

		if (inbound == NULL)
			continue;
		drop_streams(responder, inbound);
		for (uint32_t plane = 0; plane < responder->endpoint->plane_count; plane++)
			fw_streams_drop(&inbound->planes[plane].offered);
		fw_dedup_table_free(&inbound->dedup);
		free(inbound);
		responder->connections[index] = NULL;
	}
	responder->end = 0;
}
