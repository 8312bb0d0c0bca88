/* SPDX-License-Identifier: Apache-2.0 */
#include "scenario/traces/resends.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "endpoint/ledger.h"
#include "endpoint/party.h"
#include "ualink/tl/request.h"
#include "ualink/tl/token.h"

enum state {
	FREE,
	HELLO,
	LEDGER_READ,
	UNANSWERED,
	NOT_DONE, /* so the next like it is the same request */
	IN_DOUBT,
};

struct tag {
	uint64_t contents; /* a hash */
	uint16_t connection;
	uint8_t state;
	bool is_ledgered;
};

struct connection {
	struct fw_tag_bits bits;
	bool is_known;	     /* `bits` go back to a ledger that the trace has shown */
	uint8_t keyed_epoch; /* of its last hello, or zero without a key */
};

struct fw_originator_books {
	struct tag tags[FW_TAGS];
	uint32_t awaited; /* tags from NOT_DONE up */
	struct connection *connections[FW_CONNECTIONS];
};

void
fw_resends_free(struct fw_resends *resends)
{
	for (size_t id = 0; id < FW_COUNT(resends->by_id); id++) {
		struct fw_originator_books *books = resends->by_id[id];

		for (size_t index = 0; books != NULL && index < FW_COUNT(books->connections);
		     index++)
			free(books->connections[index]);
		free(books);
	}
}

static void
set_state(struct fw_originator_books *books, struct tag *tag, enum state state)
{
	books->awaited += (state >= NOT_DONE) - (tag->state >= NOT_DONE);
	tag->state = state;
}

/* Of all that stays the same from one sending to the next. */
static uint64_t
hash_contents(const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	const bool attr_counts =
		header->command == FW_READ || fw_command_is_atomic(header->command);
	const unsigned int bytes =
		header->beats * FW_BEAT + (header->command == FW_WRITE) * FW_HALF;
	uint64_t hash =
		fw_mix(header->address) + ((uint64_t)header->length << 16 | header->command << 8 |
					   (attr_counts ? header->attr : 0));

	for (unsigned int at = 0; at < bytes; at += sizeof(hash))
		hash = fw_mix(hash) + fw_load64(request->payload + at);
	return hash;
}

static enum fw_sending
take_awaited(struct fw_originator_books *books, const struct tag *fresh)
{
	for (struct tag *tag = books->tags; books->awaited > 0 && tag < books->tags + FW_TAGS;
	     tag++) {
		if (tag->state >= NOT_DONE && tag->connection == fresh->connection &&
		    tag->contents == fresh->contents) {
			const bool is_certain = tag->state == NOT_DONE;

			set_state(books, tag, FREE);
			return is_certain ? FW_SENDING_AGAIN : FW_SENDING_UNKNOWN;
		}
	}
	return FW_SENDING_FIRST;
}

static bool
is_open(const struct tag *tag, uint16_t connection)
{
	return tag->state >= UNANSWERED && tag->connection == connection;
}

/* Its keys go with the term, so a read is sent again even if its answer is still to come. */
static void
end_keyed_term(struct fw_originator_books *books, uint16_t index)
{
	for (struct tag *tag = books->tags; tag < books->tags + FW_TAGS; tag++) {
		if (is_open(tag, index) && !tag->is_ledgered)
			set_state(books, tag, NOT_DONE);
	}
}

/* Returns whether it asks for a term. */
static bool
see_hello(struct fw_originator_books *books, uint16_t index, const struct fw_txn *request)
{
	struct connection *connection = books->connections[index];
	struct fw_hello hello;

	if (!fw_hello_read(request->payload, &hello) || (hello.flags & FW_HELLO_PROBE))
		return false;
	if ((hello.flags & FW_HELLO_KEYED) && hello.epoch != connection->keyed_epoch) {
		end_keyed_term(books, index);
		connection->keyed_epoch = hello.epoch;
	}
	return true;
}

enum fw_sending
fw_resends_see_request(struct fw_resends *resends, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	struct fw_originator_books *books = resends->by_id[header->src];
	struct tag fresh = {
		.connection = fw_connection_index(header->dst, header->vc),
		.state = UNANSWERED,
		.is_ledgered = fw_command_is_ledgered(header->command),
	};
	enum fw_sending sending = FW_SENDING_FIRST;

	/* Only what has an epoch or follows a hello is ever sent again. */
	if (header->src == header->dst || (books == NULL && header->meta == 0))
		return sending;
	if (books == NULL)
		books = resends->by_id[header->src] = fw_calloc(1, sizeof(*books));
	if (books->connections[fresh.connection] == NULL)
		books->connections[fresh.connection] = fw_calloc(1, sizeof(struct connection));
	if (fw_txn_is_hello(header)) {
		fresh.state = see_hello(books, fresh.connection, request) ? HELLO : FREE;
	} else if (fw_txn_is_recovery(header)) {
		fresh.state = header->address == FW_LEDGER_BITS ? LEDGER_READ : FREE;
	} else {
		fresh.contents = hash_contents(request);
		sending = take_awaited(books, &fresh);
	}
	set_state(books, &books->tags[header->tag], FREE);
	books->tags[header->tag] = fresh;
	return sending;
}

/* A ledger may differ from the originator's copy only where an answer is missing. */
static bool
is_explained(const struct fw_originator_books *books, uint16_t index,
	     const struct fw_tag_bits *ledger)
{
	const struct connection *connection = books->connections[index];

	for (uint16_t tag = 0; connection->is_known && tag < FW_TAGS; tag++) {
		if (fw_tag_bits_differ(&connection->bits, ledger, tag) &&
		    !is_open(&books->tags[tag], index))
			return false;
	}
	return connection->is_known;
}

/* `ledger` is NULL if it is blank. */
static void
judge(struct fw_originator_books *books, uint16_t index, const struct fw_tag_bits *ledger)
{
	struct connection *connection = books->connections[index];
	const bool is_certain = ledger == NULL || is_explained(books, index, ledger);

	for (uint16_t number = 0; number < FW_TAGS; number++) {
		struct tag *tag = &books->tags[number];

		/* The answers to this round's other hellos come too late. */
		if (tag->state == HELLO && tag->connection == index)
			tag->state = FREE;
		if (!is_open(tag, index) || tag->state == IN_DOUBT)
			continue;
		if (!is_certain)
			set_state(books, tag, tag->is_ledgered ? IN_DOUBT : FREE);
		else if (ledger != NULL && fw_tag_bits_differ(&connection->bits, ledger, number))
			set_state(books, tag, FREE);
		else
			set_state(books, tag, NOT_DONE);
	}
	*connection = (struct connection){.is_known = true, .keyed_epoch = connection->keyed_epoch};
	if (ledger != NULL)
		connection->bits = *ledger;
}

/* A notice about a sealed request names its epoch, and its tag means nothing. */
static bool
see_sealed_notice(struct fw_originator_books *books, const struct fw_txn_header *header)
{
	const uint16_t index = fw_connection_index(header->src, header->vc);
	const struct connection *connection = header->has_source ? books->connections[index] : NULL;

	if (connection == NULL || connection->keyed_epoch == 0 || header->status == FW_STATUS_OK ||
	    !fw_get_bits(header->token, FW_TOKEN_IS_NOTICE))
		return false;
	if (fw_get_bits(header->token, FW_TOKEN_DIGEST) == connection->keyed_epoch)
		end_keyed_term(books, index);
	return true;
}

void
fw_resends_see_response(struct fw_resends *resends, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	struct fw_originator_books *books = resends->by_id[header->dst];
	struct tag *tag = books != NULL ? &books->tags[header->tag] : NULL;
	struct fw_tag_bits ledger;
	struct fw_hello answer;
	enum state state;

	if (tag == NULL || see_sealed_notice(books, header))
		return;
	/* A timeout only has the originator ask, and an engine's tags are its own. */
	if (header->status == FW_STATUS_TIMEOUT ||
	    (header->has_source && header->src == header->dst))
		return;
	state = tag->state;
	if (state == NOT_DONE && !tag->is_ledgered &&
	    books->connections[tag->connection]->keyed_epoch != 0)
		return;
	set_state(books, tag, FREE);
	if (header->status != FW_STATUS_OK)
		return;
	if (state == HELLO && header->beats == 1 && fw_hello_read(response->payload, &answer) &&
	    (answer.flags & FW_HELLO_BLANK_LEDGER)) {
		judge(books, tag->connection, NULL);
	} else if (state == LEDGER_READ && header->beats == FW_MAX_BEATS) {
		memcpy(&ledger, response->payload, sizeof(ledger));
		judge(books, tag->connection, &ledger);
	} else if (state >= UNANSWERED && tag->is_ledgered) {
		fw_tag_bits_flip(&books->connections[tag->connection]->bits, header->tag);
	}
}
