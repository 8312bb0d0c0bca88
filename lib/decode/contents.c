/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Parses accepted payload flits with the link's own parser, on the caller's thread. That parser
 * would stop at a lack of credits or at bad pacing, so it is given plenty of both, and those rules
 * are checked here.
 */
#include <stdlib.h>

#include "decode/control_half.h"
#include "decode/direction.h"
#include "decode/opener.h"
#include "decode/txn_rules.h"
#include "ualink/dl/message.h"

#define PLENTY 1000
#define MOST_CAUSES 8

static const uint8_t allowances[FW_TXN_KINDS] = {FW_REQUEST_ALLOWANCE, FW_RESPONSE_ALLOWANCE};

/* The work on one payload flit. */
struct pass {
	struct fw_direction *direction;
	struct fw_contents *contents;
	const struct fw_origin *origin;
	struct fw_flit_view view;
	struct fw_txn_list done;
	unsigned int cause_count;
	const char *causes[MOST_CAUSES];
	struct fw_credit_counts permitted;
	struct fw_tl_stream stream;
};

static void
note_violation(struct pass *pass, const char *cause)
{
	for (unsigned int index = 0; index < pass->cause_count; index++) {
		if (pass->causes[index] == cause)
			return;
	}
	if (pass->cause_count < MOST_CAUSES)
		pass->causes[pass->cause_count++] = cause;
}

static void
release(struct fw_decoder *decoder, struct fw_txn_list *list)
{
	while (list->head != NULL)
		fw_txn_put(&decoder->pool, fw_txn_pop(list));
}

static void
restart_parser(struct fw_direction *direction)
{
	struct fw_contents *contents = direction->contents;
	struct fw_txn_list partial = {0};

	fw_tl_parser_restart(&contents->parser, &partial);
	release(direction->decoder, &partial);
	fw_tl_rest_clear(&contents->rest);
	contents->raw_words = 0;
	contents->unpaired_poison = 0;
}

static void
create_contents(struct fw_direction *direction)
{
	/* Unlike fw_calloc(), this leaves the pages of the address cache untouched. */
	struct fw_contents *contents = calloc(1, sizeof(*contents));

	if (contents == NULL)
		abort();
	direction->contents = contents;
	contents->parser.pool = &direction->decoder->pool;
	contents->parser.tx_credits = &contents->tx_credits;
	contents->parser.rows_by_source = direction->flags & FW_CARRIER_ROWS_BY_SOURCE;
	contents->parser.secure = direction->flags & FW_CARRIER_SECURE;
	memcpy(contents->allowance, allowances, sizeof(allowances));
	restart_parser(direction);
}

void
fw_contents_free(struct fw_direction *direction)
{
	if (direction->contents != NULL)
		restart_parser(direction);
	free(direction->contents);
	direction->contents = NULL;
}

static void
check_start(struct pass *pass, const struct fw_captured_flit *flit)
{
	const bool clean = flit->origin.flags & FW_CARRIER_CLEAN_START;
	struct fw_direction *direction = pass->direction;
	const struct fw_contents *contents = direction->contents;

	if (contents == NULL) {
		create_contents(direction);
		if (!clean && fw_flit_get_header(flit->bytes).operation == FW_FLIT_FIRST)
			note_violation(pass, "a session's first payload flit is not a clean start");
	} else if (clean) {
		if (contents->rest.tail > 0 || contents->parser.owed > 0 || contents->raw_words > 0)
			note_violation(pass, "a clean start in the middle of something");
		restart_parser(direction);
	}
}

static void
take_dl_messages(struct pass *pass)
{
	for (uint32_t index = 0; index < pass->view.messages.count; index++) {
		uint32_t word = pass->view.messages.words[index];

		if (!fw_dl_is_message(word, &pass->contents->raw_words)) {
			pass->view.raw_messages |= 1 << index;
		} else if ((word & FW_DL_KIND_MASK) == FW_DL_DEVICE_ID &&
			   fw_get_bits(word, FW_DL_VALID)) {
			pass->direction->gave_id = true;
			pass->direction->sender = fw_get_bits(word, FW_DL_IS_ACCELERATOR)
							  ? FW_SENDER_ACCELERATOR
							  : FW_SENDER_SWITCH;
		}
	}
}

static void
charge(struct pass *pass, const struct fw_txn_header *header)
{
	struct fw_direction *peer =
		pass->direction->whole ? fw_direction_peer(pass->direction) : NULL;
	uint8_t *allowance = &pass->contents->allowance[header->kind];
	const bool is_request = header->kind == FW_REQUEST;
	const char *cause = NULL;

	if (*allowance > 0)
		--*allowance;
	else
		note_violation(pass, is_request ? "requests come faster than pacing allows"
						: "responses come faster than pacing allows");
	if (peer == NULL || !peer->whole)
		return;
	if (peer->contents == NULL)
		create_contents(peer);
	if (!fw_tx_credits_covers(&peer->contents->tx_credits, header->kind, header->credit_pool,
				  header->beats))
		cause = is_request ? "a request was sent without a credit"
				   : "a response was sent without a credit";
	else if (!peer->contents->tx_credits.complete)
		cause = "a credit was spent before the initial ones were complete";
	else
		fw_tx_credits_spend(&peer->contents->tx_credits, header, 1);
	if (cause != NULL && pass->direction->credit_violation == NULL) {
		pass->direction->credit_violation = cause;
		pass->direction->credit_violation_at = *pass->origin;
	}
}

static void
check_secure_control(struct pass *pass, const uint8_t *control)
{
	struct fw_control_field fields[FW_CONTROL_SECTORS];

	for (unsigned int count = fw_control_fields(control, fields); count > 0; count--) {
		if (fields[count - 1].type >= FW_FIELD_SHORT_REQUEST)
			note_violation(pass, "a short field on a secure link");
	}
}

/* The role of the half that is `skipped` halves after the first that `txn` and its followers own.
 */
static enum fw_half_role
owed_role(const struct fw_txn *txn, unsigned int skipped)
{
	for (; txn != NULL && skipped >= txn->header.halves; txn = txn->next)
		skipped -= txn->header.halves;
	if (txn == NULL)
		return FW_HALF_EMPTY;
	return skipped < 2U * txn->header.beats ? FW_HALF_DATA : FW_HALF_ENABLES;
}

static bool
is_poison(const uint8_t *flit, unsigned int message_bits, unsigned int half)
{
	return (message_bits >> half & 1) && flit[half * FW_HALF] == FW_TL_POISON;
}

/* The parser takes either half of a beat as poison for all of it. */
static void
check_poison(struct pass *pass, const struct fw_txn_list *done, unsigned int halves)
{
	struct fw_contents *contents = pass->contents;
	const struct fw_txn *under_way = contents->parser.waiting.head;

	contents->unpaired_poison += (int)halves;
	for (const struct fw_txn *txn = done->head; txn != NULL; txn = txn->next)
		contents->unpaired_poison -= 2 * __builtin_popcount(txn->header.poisoned);
	if (contents->unpaired_poison != 0 && (under_way == NULL || !under_way->header.poisoned)) {
		note_violation(pass, "only half of a beat is poisoned");
		contents->unpaired_poison = 0;
	}
}

/*
 * Goes over what a TL flit did. `all` chains the transactions that were waiting before it, of which
 * there were `waited` and the first had `filled` halves, and then its own.
 */
static void
review(struct pass *pass, const uint8_t *flit, const struct fw_txn *all, uint32_t waited,
       uint32_t filled, uint8_t roles[2])
{
	const struct fw_txn *txn = all;

	if (roles[0] == FW_HALF_CONTROL) {
		for (; waited > 0 && txn != NULL; waited--)
			txn = txn->next;
		if (pass->contents->parser.secure && txn != NULL) {
			check_secure_control(pass, flit);
			roles[1] = FW_HALF_TAGS;
		}
		for (; txn != NULL; txn = txn->next)
			charge(pass, &txn->header);
	}
	for (unsigned int half = 0; half < 2; half++) {
		if (roles[half] == FW_HALF_DATA)
			roles[half] = owed_role(all, filled++);
		else if (roles[half] == FW_HALF_MESSAGE && flit[half * FW_HALF] == FW_TL_POISON)
			filled++;
	}
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++)
		pass->contents->allowance[kind] +=
			pass->contents->allowance[kind] < allowances[kind];
}

static const char *
take_tl_flit(struct pass *pass, uint8_t roles[2])
{
	struct fw_tl_parser *parser = &pass->contents->parser;
	struct fw_tl_stream *stream = &pass->stream;
	const uint8_t *flit = stream->bytes + stream->head;
	const unsigned int bits = stream->message_bits[stream->head / FW_TL_FLIT];
	const uint32_t tail = stream->tail, waited = parser->waiting.count, filled = parser->filled;
	struct fw_txn_list done = {0};
	const char *fault;

	roles[0] = bits & 1 ? FW_HALF_MESSAGE : parser->owed < 2 ? FW_HALF_CONTROL : FW_HALF_DATA;
	roles[1] = bits & 2 ? FW_HALF_MESSAGE : FW_HALF_DATA;
	memset(parser->allowance, FW_CONTROL_SECTORS, sizeof(parser->allowance));
	stream->tail = stream->head + FW_TL_FLIT;
	fault = fw_tl_parse(parser, stream, &done);
	stream->tail = tail;
	if (fault == NULL) {
		if (done.head != NULL)
			done.tail->next = parser->waiting.head;
		review(pass, flit, done.head != NULL ? done.head : parser->waiting.head, waited,
		       filled, roles);
		if (done.head != NULL)
			done.tail->next = NULL;
		if (fw_unlikely(bits != 0 || pass->contents->unpaired_poison != 0))
			check_poison(pass, &done,
				     is_poison(flit, bits, 0) + is_poison(flit, bits, 1));
	}
	fw_txn_splice(&pass->done, &done);
	return fault;
}

static const char *
take_tl_flits(struct pass *pass)
{
	struct fw_tl_stream *stream = &pass->stream;
	const char *fault = NULL;

	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
		for (unsigned int credit_pool = 0; credit_pool < FW_CREDIT_POOLS; credit_pool++)
			pass->permitted.of[which][credit_pool] = PLENTY;
	}
	pass->contents->parser.permitted = &pass->permitted;
	pass->view.tl_flits = stream->bytes + stream->head;
	while (fault == NULL && stream->tail - stream->head >= FW_TL_FLIT)
		fault = take_tl_flit(pass, pass->view.roles[pass->view.tl_flit_count++]);
	pass->contents->parser.permitted = NULL;
	return fault;
}

static void
report_transaction(struct pass *pass, struct fw_txn *txn)
{
	struct fw_decoder *decoder = pass->direction->decoder;
	struct fw_origin origin = *pass->origin;
	const struct fw_origin *forgery = NULL;
	const char *fault = NULL;

	if (pass->contents->parser.secure) {
		if (decoder->opener != NULL)
			origin.secrecy = fw_opener_take(decoder->opener, &origin, txn, &forgery);
		else if (fw_txn_is_sealed(txn))
			origin.secrecy = FW_SEALED;
		if (forgery != NULL)
			fw_decoder_report_violation(
				decoder, forgery,
				"a sealed transaction was altered, repeated or out of turn");
		decoder->totals.sealed += origin.secrecy == FW_SEALED;
		decoder->totals.opened += origin.secrecy == FW_OPENED;
		/* The parser could not know that the address is in clear. */
		if (origin.secrecy == FW_IN_CLEAR && txn->header.kind == FW_REQUEST)
			fault = fw_request_fault(&txn->header, false);
	}
	if (origin.secrecy != FW_SEALED && fault == NULL)
		fault = fw_txn_fault(txn);
	decoder->totals.transactions[txn->header.kind]++;
	if (decoder->sink->transaction != NULL)
		decoder->sink->transaction(decoder->sink, &origin, txn);
	if (fault != NULL)
		fw_decoder_report_violation(decoder, &origin, fault);
}

static void
report(struct pass *pass)
{
	struct fw_decoder *decoder = pass->direction->decoder;
	struct fw_decoder_sink *sink = decoder->sink;

	if (sink->flit != NULL)
		sink->flit(sink, pass->origin, &pass->view);
	for (struct fw_txn *txn = pass->done.head; txn != NULL; txn = txn->next)
		report_transaction(pass, txn);
	release(decoder, &pass->done);
	for (unsigned int index = 0; index < pass->cause_count; index++)
		fw_decoder_report_violation(decoder, pass->origin, pass->causes[index]);
}

bool
fw_contents_take(struct fw_direction *direction, const struct fw_captured_flit *flit)
{
	const struct fw_direction *peer = fw_direction_peer(direction);
	const char *dl_fault, *fault;
	struct pass pass; /* too large to be zeroed for each flit */

	pass.direction = direction;
	pass.origin = &flit->origin;
	pass.view = (struct fw_flit_view){.bytes = flit->bytes};
	pass.done = (struct fw_txn_list){0};
	pass.cause_count = 0;
	check_start(&pass, flit);
	pass.contents = direction->contents;
	/* Grants that nobody is seen to spend would pile up. */
	if (!direction->whole || peer == NULL || !peer->whole) {
		pass.contents->tx_credits.counts = (struct fw_credit_counts){0};
		direction->whole = false;
	}
	fw_tl_stream_resume(&pass.stream, &pass.contents->rest);
	dl_fault = fw_dl_unpack(flit->bytes, &pass.stream, &pass.view.messages);
	take_dl_messages(&pass);
	fault = take_tl_flits(&pass);
	if (fault == NULL)
		fault = dl_fault;
	if (fault == NULL)
		fw_tl_stream_suspend(&pass.stream, &pass.contents->rest);
	report(&pass);
	if (fault != NULL)
		fw_decoder_report_violation(direction->decoder, pass.origin, fault);
	return fault == NULL;
}
