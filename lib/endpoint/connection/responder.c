/* SPDX-License-Identifier: Apache-2.0 */
/* Answers hellos and accepts only the current epoch's requests, on the accelerator's worker. */
#include "endpoint/connection/responder.h"

#include <stdlib.h>

#include "base/alloc.h"

/* The hello that tells a restarted completer of the last token may itself be some epochs old. */
#define EPOCHS_SKIPPED 16
/* It then skips more at random, but stays clear of the numbers and series of recent epochs. */
#define RANDOM_EPOCHS 200
#define RANDOM_SERIES 64

static struct fw_inbound *
find_or_make(struct fw_responder *responder, const struct fw_txn_header *request)
{
	const uint32_t index = fw_connection_index(request->src, request->vc);

	if (responder->connections[index] == NULL)
		responder->connections[index] = fw_calloc(
			1, sizeof(struct fw_inbound) + responder->endpoint->plane_count *
							       sizeof(struct fw_inbound_plane));
	return responder->connections[index];
}

/* Offers stay. So do the streams of `spared`, which may be NULL. */
static void
drop_streams(const struct fw_responder *responder, struct fw_inbound *inbound,
	     const struct fw_inbound_plane *spared)
{
	for (uint32_t plane = 0; plane < responder->endpoint->plane_count; plane++) {
		if (&inbound->planes[plane] != spared)
			fw_streams_drop(&inbound->planes[plane].handshake.streams);
	}
}

static bool
precedes(const struct fw_hello *hello, const struct fw_epoch *epoch)
{
	return hello->incarnation == epoch->incarnation &&
	       (int32_t)(hello->round - epoch->round) < 0;
}

/* Incarnations have no order. If a late hello displaces the running one, its next round returns. */
static bool
is_past(const struct fw_inbound *inbound, const struct fw_hello *hello)
{
	return precedes(hello, &inbound->epoch) || precedes(hello, &inbound->earlier);
}

static bool
is_current(const struct fw_inbound *inbound, const struct fw_hello *hello)
{
	return hello->incarnation == inbound->epoch.incarnation &&
	       hello->round == inbound->epoch.round;
}

/* From here on, nothing of the epoch before is carried out. */
static void
begin_epoch(const struct fw_responder *responder, struct fw_inbound *inbound,
	    const struct fw_hello *hello, const struct fw_inbound_plane *confirmed)
{
	if (hello->incarnation != inbound->epoch.incarnation) {
		inbound->earlier = inbound->epoch;
		for (uint32_t plane = 0; plane < responder->endpoint->plane_count; plane++) {
			struct fw_streams **offered = &inbound->planes[plane].handshake.offered;

			if (*offered != NULL && (*offered)->hello.incarnation != hello->incarnation)
				fw_streams_drop(offered);
		}
	}
	inbound->epoch = (struct fw_epoch){hello->incarnation, hello->round, hello->epoch};
	drop_streams(responder, inbound, confirmed);
}

static bool
has_streams(const struct fw_responder *responder, const struct fw_inbound *inbound)
{
	for (uint32_t plane = 0; inbound != NULL && plane < responder->endpoint->plane_count;
	     plane++) {
		if (fw_handshake_any_streams(&inbound->planes[plane].handshake) != NULL)
			return true;
	}
	return false;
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

/*
 * The completer numbers the epochs, so a hello that comes late never brings an old one back. Our
 * last incarnation may have answered a hello that named the same token, so the first is random.
 */
static uint16_t
next_token(const struct fw_responder *responder, const struct fw_inbound *inbound,
	   const struct fw_hello *hello)
{
	uint32_t steps;

	if (inbound->stamp.token != 0)
		return fw_token_after(inbound->stamp.token, 1);
	steps = fw_random_next(&responder->endpoint->node->random);
	if (hello->token != 0)
		steps = EPOCHS_SKIPPED + steps % RANDOM_EPOCHS +
			steps / RANDOM_EPOCHS % RANDOM_SERIES * (FW_EPOCHS - FW_FIRST_LONG_EPOCH);
	return fw_token_after(hello->token, steps);
}

static void
answer_in_clear(const struct fw_responder *responder, struct fw_inbound *inbound,
		const struct fw_hello *hello, struct fw_hello *answer)
{
	if (hello->flags & FW_HELLO_PROBE) {
		if (is_current(inbound, hello) && hello->token == inbound->stamp.token &&
		    hello->epoch != 0)
			inbound->stamp.short_epoch = hello->epoch;
	} else if (!is_current(inbound, hello)) {
		inbound->stamp = (struct fw_stamp){next_token(responder, inbound, hello),
						   hello->epoch, .on_one_path = hello->epoch != 0};
		begin_epoch(responder, inbound, hello, NULL);
	}
	answer->epoch = inbound->stamp.short_epoch;
	answer->token = inbound->stamp.token;
	memcpy(answer->random, hello->random, sizeof(answer->random));
}

static struct fw_inbound_plane *
plane_of(const struct fw_responder *responder, struct fw_inbound *inbound, const struct fw_txn *txn)
{
	return &inbound->planes[responder->endpoint->plane_of_port[txn->credit.port]];
}

static enum fw_responder_result
take_hello(struct fw_responder *responder, struct fw_txn *txn, const struct fw_hello *hello,
	   struct fw_reply *reply)
{
	const struct fw_endpoint *endpoint = responder->endpoint;
	const struct fw_ends ends = fw_ends_of(&txn->header);
	const uint32_t key_number = fw_handshake_verify(endpoint->keys, ends, hello);
	struct fw_inbound *inbound = find_or_make(responder, &txn->header);
	struct fw_hello answer = {FW_HELLO_VERSION, 0, hello->epoch, .round = hello->round,
				  .incarnation = endpoint->incarnation};

	/* Under a key a hello ends nothing: streams and offers may write until its first request.
	 */
	if (!has_streams(responder, inbound) && !inbound->dedup.written)
		answer.flags = FW_HELLO_BLANK_TABLE;
	if (key_number == FW_NONE && (endpoint->keys != NULL || (hello->flags & FW_HELLO_KEYED))) {
		endpoint->counters->key_mismatches++;
		if (!inbound->reported_mismatch)
			fw_endpoint_report_mismatch(endpoint, ends.originator);
		inbound->reported_mismatch = true;
		answer.flags = FW_HELLO_KEY_MISMATCH;
	} else if (is_past(inbound, hello)) {
		return refuse_as_stale(responder, txn, reply);
	} else if (endpoint->keys == NULL) {
		answer_in_clear(responder, inbound, hello, &answer);
	} else {
		/* The number tells the last incarnation's streams from those that are offered. */
		if (hello->incarnation != inbound->epoch.incarnation &&
		    hello->epoch == inbound->epoch.number)
			answer.flags |= FW_HELLO_EPOCH_TAKEN;
		answer.lowest_epoch = 1;
		fw_handshake_offer(&plane_of(responder, inbound, txn)->handshake, endpoint->keys,
				   key_number, ends, hello, &answer);
	}
	reply->incarnation = answer.flags & FW_HELLO_KEY_MISMATCH ? 0 : hello->incarnation;
	reply->token = fw_notice_token(txn, FW_NOTICE_ANSWER);
	fw_hello_answer(txn, &answer);
	return FW_ANSWERED;
}

static bool
belongs_to(const struct fw_txn_header *request, uint8_t epoch)
{
	return request->meta == epoch || !fw_command_has_epoch(request->command);
}

static bool
open_request(const struct fw_responder *responder, struct fw_inbound *inbound,
	     struct fw_inbound_plane *plane, struct fw_txn *request)
{
	const struct fw_endpoint *endpoint = responder->endpoint;
	struct fw_handshake_responder *handshake = &plane->handshake;
	const struct fw_streams *offer = handshake->offered;
	bool is_for_offer;

	if (fw_likely(belongs_to(&request->header, inbound->epoch.number) &&
		      fw_streams_open_request(handshake->streams, endpoint->keys, request)))
		return true;
	is_for_offer = offer != NULL && belongs_to(&request->header, offer->hello.epoch);
	if (is_for_offer && !is_past(inbound, &offer->hello) &&
	    fw_handshake_confirm(handshake, endpoint->keys, request)) {
		if (!is_current(inbound, &offer->hello))
			begin_epoch(responder, inbound, &offer->hello, plane);
		plane->port = request->credit.port;
		inbound->reported_mismatch = false;
		return true;
	}
	/* What follows a failure, or is left of a past epoch, is not worth a report. */
	if (handshake->streams == NULL && !is_for_offer) {
		endpoint->counters->keyless++;
		return false;
	}
	fw_endpoint_report_shut(endpoint, &request->header);
	drop_streams(responder, inbound, NULL);
	if (is_for_offer)
		fw_streams_drop(&handshake->offered);
	return false;
}

static enum fw_responder_result
take_request(struct fw_responder *responder, struct fw_txn *request, struct fw_reply *reply)
{
	const struct fw_endpoint *endpoint = responder->endpoint;
	const struct fw_txn_header *header = &request->header;
	const bool is_sealed = endpoint->keys != NULL && fw_txn_is_sealed(request);
	struct fw_inbound *inbound =
		responder->connections[fw_connection_index(header->src, header->vc)];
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
		/* A peer that should have sent a hello sent it to our last incarnation. */
		return fw_pod_is_native(endpoint->node->pod, header->src)
			       ? refuse_as_stale(responder, request, reply)
			       : FW_ACCEPTED;
	} else if (*fw_request_epoch(&request->header) == 0) {
		return FW_ACCEPTED;
	} else {
		reply->token =
			fw_request_check_stamp(request, &inbound->stamp, &inbound->dedup.bits);
		if (fw_unlikely(reply->token == 0) &&
		    (responder->raw_traces == NULL || *responder->raw_traces == 0))
			return refuse_as_stale(responder, request, reply);
	}
	if (fw_command_is_deduplicated(header->command)) {
		reply->recorded_in = inbound;
	} else if (fw_unlikely(header->command == FW_READ && header->address >= FW_DEDUP_SPACE)) {
		fw_dedup_table_serve(&inbound->dedup, request);
		return FW_ANSWERED;
	}
	return FW_ACCEPTED;
}

enum fw_responder_result
fw_responder_take(struct fw_responder *responder, struct fw_txn *request, struct fw_reply *reply)
{
	const uint16_t src = request->header.src;
	const enum fw_responder_result result = take_request(responder, request, reply);

	/* For an external node those bits are unassigned. */
	if (fw_unlikely(!fw_pod_is_native(responder->endpoint->node->pod, src)))
		reply->token = 0;
	return result;
}

static bool
all_belong_to(const struct fw_txn *run, uint8_t epoch)
{
	unsigned int others = 0;

	for (unsigned int index = 0; index < run->header.run_length; index++)
		others |= fw_get_bits(run->items[index], FW_ITEM_META) ^ epoch;
	return others == 0;
}

bool
fw_responder_take_run(struct fw_responder *responder, struct fw_txn *run, struct fw_reply *reply)
{
	const struct fw_endpoint *endpoint = responder->endpoint;
	const struct fw_txn_header *header = &run->header;
	struct fw_inbound *inbound =
		responder->connections[fw_connection_index(header->src, header->vc)];

	if (inbound == NULL || (header->command != FW_READ && header->command != FW_WRITE_FULL) ||
	    header->address >= FW_WINDOW_SPACE ||
	    !fw_pod_is_native(endpoint->node->pod, header->src))
		return false;
	reply->recorded_in = fw_command_is_deduplicated(header->command) ? inbound : NULL;
	if (endpoint->keys == NULL) {
		reply->token = inbound->stamp.token;
		return reply->token != 0 &&
		       fw_run_check_stamps(run, &inbound->stamp, &inbound->dedup.bits);
	}
	reply->plane = plane_of(responder, inbound, run);
	return fw_txn_is_sealed(run) && all_belong_to(run, inbound->epoch.number) &&
	       fw_streams_open_request(reply->plane->handshake.streams, endpoint->keys, run);
}

void
fw_responder_free(struct fw_responder *responder)
{
	for (uint32_t index = 0; index < FW_CONNECTIONS; index++) {
		struct fw_inbound *inbound = responder->connections[index];

		if (inbound == NULL)
			continue;
		drop_streams(responder, inbound, NULL);
		for (uint32_t plane = 0; plane < responder->endpoint->plane_count; plane++)
			fw_streams_drop(&inbound->planes[plane].handshake.offered);
		fw_dedup_table_free(&inbound->dedup);
		free(inbound);
		responder->connections[index] = NULL;
	}
}
