/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/connection/responder.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "security/node_keys.h"

/* The hello that tells a restarted completer of the last token may itself be some terms old. */
#define TERMS_SKIPPED 16

static struct fw_inbound *
find(const struct fw_admission *admission, const struct fw_txn_header *request)
{
	return admission->connections[fw_connection_index(request->src, request->vc)];
}

static struct fw_inbound *
find_or_make(struct fw_admission *admission, const struct fw_txn_header *request)
{
	const uint32_t index = fw_connection_index(request->src, request->vc);

	if (admission->connections[index] == NULL)
		admission->connections[index] = fw_calloc(
			1, sizeof(struct fw_inbound) +
				   admission->party->plane_count * sizeof(struct fw_inbound_plane));
	admission->end = FW_MAX(admission->end, index + 1);
	return admission->connections[index];
}

static struct fw_inbound_plane *
plane_of(const struct fw_admission *admission, struct fw_inbound *inbound, const struct fw_txn *txn)
{
	return &inbound->planes[admission->party->plane_of_port[txn->credit.port]];
}

static void
drop_streams(const struct fw_admission *admission, struct fw_inbound *inbound)
{
	for (uint32_t plane = 0; plane < admission->party->plane_count; plane++)
		fw_streams_drop(&inbound->planes[plane].streams);
}

static bool
precedes(const struct fw_term *term, const struct fw_term *other)
{
	return term->incarnation == other->incarnation && (int32_t)(term->round - other->round) < 0;
}

/* Incarnations have no order. If a late hello puts out the living one, its next round brings it
 * back. */
static bool
is_past(const struct fw_inbound *inbound, const struct fw_term *term)
{
	return precedes(term, &inbound->term) || precedes(term, &inbound->earlier);
}

static void
begin_incarnation(const struct fw_admission *admission, struct fw_inbound *inbound,
		  const struct fw_term *term)
{
	const struct fw_party *party = admission->party;

	inbound->earlier = inbound->term;
	for (struct fw_inbound_plane *plane = inbound->planes;
	     plane < inbound->planes + party->plane_count; plane++) {
		if (plane->offered_term.incarnation != term->incarnation)
			fw_streams_drop(&plane->offered);
	}
}

/* From here on, nothing of the term before is carried out. */
static void
begin_term(const struct fw_admission *admission, struct fw_inbound *inbound,
	   const struct fw_term *term)
{
	if (term->incarnation != inbound->term.incarnation)
		begin_incarnation(admission, inbound, term);
	else if (term->round == inbound->term.round)
		return;
	inbound->term = *term;
	drop_streams(admission, inbound);
}

static bool
has_streams(const struct fw_admission *admission, const struct fw_inbound *inbound)
{
	for (uint32_t plane = 0; inbound != NULL && plane < admission->party->plane_count;
	     plane++) {
		if (inbound->planes[plane].streams != NULL ||
		    inbound->planes[plane].offered != NULL)
			return true;
	}
	return false;
}

/* Under a key, a hello ends nothing: streams and offers may write until its first request comes. */
static bool
stays_blank(const struct fw_admission *admission, const struct fw_inbound *inbound)
{
	return !has_streams(admission, inbound) && !inbound->ledger.written;
}

/* So its originator learns that a request came too late for our last incarnation. */
static enum fw_ruling
refuse_unopened(const struct fw_admission *admission, struct fw_txn *request,
		struct fw_admitted *admitted)
{
	if (!fw_txn_is_recoverable(admission->party->node->pod, request))
		return FW_DROPPED;
	admitted->token = fw_notice_token(request, FW_NOTICE_STALE);
	fw_txn_refuse(request, FW_STATUS_TIMEOUT);
	return FW_ANSWERED;
}

static enum fw_ruling
refuse_as_stale(const struct fw_admission *admission, struct fw_txn *request,
		struct fw_admitted *admitted)
{
	admission->party->counters->stale_requests++;
	admitted->token = fw_notice_token(request, FW_NOTICE_STALE);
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

/* The completer numbers the terms, so a hello that comes late never brings an old one back. */
static uint16_t
next_token(const struct fw_admission *admission, const struct fw_inbound *inbound,
	   const struct fw_hello *hello)
{
	if (inbound->stamp.token != 0)
		return fw_token_after(inbound->stamp.token, 1);
	return fw_token_after(hello->token,
			      hello->token != 0 ? TERMS_SKIPPED
						: fw_random_next(&admission->party->node->random));
}

static void
greet_in_clear(const struct fw_admission *admission, struct fw_inbound *inbound,
	       const struct fw_hello *hello, struct fw_hello *answer)
{
	const bool is_current = hello->incarnation == inbound->term.incarnation &&
				hello->round == inbound->term.round;

	if (hello->flags & FW_HELLO_PROBE) {
		if (is_current && hello->token == inbound->stamp.token && hello->epoch != 0)
			inbound->stamp.short_epoch = hello->epoch;
	} else if (!is_current) {
		inbound->stamp = (struct fw_stamp){next_token(admission, inbound, hello),
						   hello->epoch, .on_one_path = hello->epoch != 0};
		begin_term(admission, inbound,
			   &(struct fw_term){hello->incarnation, hello->round, hello->epoch});
	}
	answer->epoch = inbound->stamp.short_epoch;
	answer->token = inbound->stamp.token;
	memcpy(answer->random, hello->random, sizeof(answer->random));
}

static void
offer_streams(const struct fw_admission *admission, struct fw_inbound *inbound,
	      const struct fw_txn *txn, uint32_t key_number, struct fw_hello *hello,
	      struct fw_hello *answer)
{
	const struct fw_party *party = admission->party;
	const struct fw_ends ends = {txn->header.src, txn->header.dst, txn->header.vc};
	const struct fw_key *key = fw_vpod_key(party->keys, key_number);
	struct fw_inbound_plane *plane = plane_of(admission, inbound, txn);

	/* The epoch tells the streams of the last incarnation from those that are offered. */
	if (hello->incarnation != inbound->term.incarnation && hello->epoch == inbound->term.epoch)
		answer->flags |= FW_HELLO_EPOCH_TAKEN;
	answer->flags |= FW_HELLO_KEYED;
	answer->lowest_epoch = 1;
	fw_node_keys_random(party->node->keys, answer->random, sizeof(answer->random));
	fw_hello_sign(key, ends, hello, answer);
	fw_streams_drop(&plane->offered);
	plane->offered = fw_streams_create(key, key_number, ends, hello, answer);
	plane->offered_term = (struct fw_term){hello->incarnation, hello->round, hello->epoch};
}

static enum fw_ruling
greet(struct fw_admission *admission, struct fw_txn *txn, struct fw_hello *hello,
      struct fw_admitted *admitted)
{
	const struct fw_party *party = admission->party;
	const struct fw_ends ends = {txn->header.src, txn->header.dst, txn->header.vc};
	const struct fw_term term = {hello->incarnation, hello->round, hello->epoch};
	const uint32_t key_number =
		party->keys == NULL ? FW_NONE : find_key(party->keys, ends, hello);
	struct fw_inbound *inbound = find_or_make(admission, &txn->header);
	struct fw_hello answer = {FW_HELLO_VERSION, 0, term.epoch, .round = term.round,
				  .incarnation = party->incarnation};

	if (key_number == FW_NONE && (party->keys != NULL || (hello->flags & FW_HELLO_KEYED))) {
		party->counters->key_mismatches++;
		if (!inbound->told_of_mismatch)
			fw_party_report_mismatch(party, ends.originator);
		inbound->told_of_mismatch = true;
		answer.flags = FW_HELLO_KEY_MISMATCH;
	} else if (is_past(inbound, &term)) {
		return refuse_as_stale(admission, txn, admitted);
	} else {
		admitted->incarnation = hello->incarnation;
		if (stays_blank(admission, inbound))
			answer.flags |= FW_HELLO_BLANK_LEDGER;
		if (key_number == FW_NONE)
			greet_in_clear(admission, inbound, hello, &answer);
		else
			offer_streams(admission, inbound, txn, key_number, hello, &answer);
	}
	admitted->token = fw_notice_token(txn, FW_NOTICE_ANSWER);
	fw_hello_answer(txn, &answer);
	return FW_ANSWERED;
}

static bool
belongs_to(const struct fw_txn_header *request, const struct fw_term *term)
{
	return request->meta == term->epoch || !fw_command_has_epoch(request->command);
}

static bool
opens_with(const struct fw_admission *admission, struct fw_streams *streams,
	   const struct fw_term *term, struct fw_txn *request)
{
	return streams != NULL && streams->key_number >= admission->party->keys->oldest &&
	       belongs_to(&request->header, term) &&
	       fw_stream_open(fw_stream_for(streams, request), request);
}

static bool
open_request(const struct fw_admission *admission, struct fw_inbound *inbound,
	     struct fw_inbound_plane *plane, struct fw_txn *request)
{
	if (fw_likely(opens_with(admission, plane->streams, &inbound->term, request)))
		return true;
	if (!is_past(inbound, &plane->offered_term) &&
	    opens_with(admission, plane->offered, &plane->offered_term, request)) {
		begin_term(admission, inbound, &plane->offered_term);
		fw_streams_drop(&plane->streams);
		plane->streams = plane->offered;
		plane->offered = NULL;
		plane->port = request->credit.port;
		inbound->told_of_mismatch = false;
		return true;
	}
	/* What follows a failure, or is left of a past term, is no news. */
	if (plane->streams == NULL &&
	    (plane->offered == NULL || !belongs_to(&request->header, &plane->offered_term))) {
		admission->party->counters->keyless++;
		return false;
	}
	fw_party_report_shut(admission->party, request->header.src, request);
	drop_streams(admission, inbound);
	if (belongs_to(&request->header, &plane->offered_term))
		fw_streams_drop(&plane->offered);
	return false;
}

static enum fw_ruling
admit(struct fw_admission *admission, struct fw_txn *request, struct fw_admitted *admitted)
{
	const struct fw_party *party = admission->party;
	const struct fw_txn_header *header = &request->header;
	const bool is_sealed = party->keys != NULL && fw_txn_is_sealed(request);
	struct fw_inbound *inbound = find(admission, header);
	struct fw_hello hello;

	if (fw_unlikely(fw_txn_is_hello(header)) && !is_sealed && !header->poisoned &&
	    fw_hello_read(request->payload, &hello))
		return greet(admission, request, &hello, admitted);
	if (party->keys != NULL) {
		if (header->dst != party->node->config->id || !has_streams(admission, inbound)) {
			party->counters->keyless++;
			return is_sealed ? refuse_unopened(admission, request, admitted)
					 : FW_DROPPED;
		}
		admitted->plane = plane_of(admission, inbound, request);
		if (!open_request(admission, inbound, admitted->plane, request))
			return FW_DROPPED;
	} else if (inbound == NULL || inbound->stamp.token == 0) {
		/* A peer that should have said hello said it to our last incarnation. */
		return fw_pod_is_native(party->node->pod, header->src)
			       ? refuse_as_stale(admission, request, admitted)
			       : FW_ADMITTED;
	} else if (*fw_request_epoch(&request->header) == 0) {
		return FW_ADMITTED;
	} else {
		admitted->token = fw_request_check_stamp(request, &inbound->stamp);
		if (fw_unlikely(admitted->token == 0) &&
		    (admission->raw_traces == NULL || *admission->raw_traces == 0))
			return refuse_as_stale(admission, request, admitted);
	}
	if (fw_command_is_ledgered(header->command)) {
		admitted->ledgered = inbound;
	} else if (fw_unlikely(header->command == FW_READ && header->address >= FW_LEDGER_SPACE)) {
		fw_tag_ledger_serve(&inbound->ledger, request);
		return FW_ANSWERED;
	}
	return FW_ADMITTED;
}

enum fw_ruling
fw_admission_take(struct fw_admission *admission, struct fw_txn *request,
		  struct fw_admitted *admitted)
{
	const uint16_t src = request->header.src;
	const enum fw_ruling ruling = admit(admission, request, admitted);

	/* For an external node those bits are unassigned. */
	if (fw_unlikely(!fw_pod_is_native(admission->party->node->pod, src)))
		admitted->token = 0;
	return ruling;
}

void
fw_admission_free(struct fw_admission *admission)
{
	for (uint32_t index = 0; index < admission->end; index++) {
		struct fw_inbound *inbound = admission->connections[index];

		if (inbound == NULL)
			continue;
		drop_streams(admission, inbound);
		for (uint32_t plane = 0; plane < admission->party->plane_count; plane++)
			fw_streams_drop(&inbound->planes[plane].offered);
		fw_tag_ledger_free(&inbound->ledger);
		free(inbound);
		admission->connections[index] = NULL;
	}
	admission->end = 0;
}
