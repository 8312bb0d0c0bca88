/* SPDX-License-Identifier: Apache-2.0 */
/* Follows each originator's tags and epochs through a trace, on the thread that reads it. */
#include "scenario/traces/resends.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "endpoint/connection/dedup.h"
#include "endpoint/connection/endpoint.h"
#include "ualink/tl/request.h"
#include "ualink/tl/token.h"

enum state {
	FREE,
	HELLO,
	TABLE_READ,
	UNANSWERED,
	NOT_DONE, /* so the next like it is the same request */
	IN_DOUBT,
};

struct tag {
	uint64_t contents; /* a hash */
	uint16_t connection;
	uint8_t state;
	bool is_deduplicated;
};

struct connection {
	struct fw_tag_bits bits;
	bool is_known;	     /* `bits` go back to a table that the trace has shown */
	uint8_t keyed_epoch; /* of its last hello, or zero without a key */
};

struct fw_originator_state {
	struct tag tags[FW_TAGS];
	uint32_t awaited; /* tags from NOT_DONE up */
	struct connection *connections[FW_CONNECTIONS];
};

void
fw_resends_free(struct fw_resends *resends)
{
	for (size_t id = 0; id < FW_COUNT(resends->by_id); id++) {
		struct fw_originator_state *originator = resends->by_id[id];

		for (size_t index = 0;
		     originator != NULL && index < FW_COUNT(originator->connections); index++)
			free(originator->connections[index]);
		free(originator);
	}
}

static void
set_state(struct fw_originator_state *originator, struct tag *tag, enum state state)
{
	originator->awaited += (state >= NOT_DONE) - (tag->state >= NOT_DONE);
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
take_awaited(struct fw_originator_state *originator, const struct tag *fresh)
{
	for (struct tag *tag = originator->tags;
	     originator->awaited > 0 && tag < originator->tags + FW_TAGS; tag++) {
		if (tag->state >= NOT_DONE && tag->connection == fresh->connection &&
		    tag->contents == fresh->contents) {
			const bool is_certain = tag->state == NOT_DONE;

			set_state(originator, tag, FREE);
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

/* Its keys go with the epoch, so a read is sent again even if its answer is still to come. */
static void
end_keyed_epoch(struct fw_originator_state *originator, uint16_t index)
{
	for (struct tag *tag = originator->tags; tag < originator->tags + FW_TAGS; tag++) {
		if (is_open(tag, index) && !tag->is_deduplicated)
			set_state(originator, tag, NOT_DONE);
	}
}

/* Returns whether it asks for a new epoch. */
static bool
see_hello(struct fw_originator_state *originator, uint16_t index, const struct fw_txn *request)
{
	struct connection *connection = originator->connections[index];
	struct fw_hello hello;

	if (!fw_hello_read(request->payload, &hello) || (hello.flags & FW_HELLO_PROBE))
		return false;
	if ((hello.flags & FW_HELLO_KEYED) && hello.epoch != connection->keyed_epoch) {
		end_keyed_epoch(originator, index);
		connection->keyed_epoch = hello.epoch;
	}
	return true;
}

enum fw_sending
fw_resends_see_request(struct fw_resends *resends, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	struct fw_originator_state *originator = resends->by_id[header->src];
	struct tag fresh = {
		.connection = fw_connection_index(header->dst, header->vc),
		.state = UNANSWERED,
		.is_deduplicated = fw_command_is_deduplicated(header->command),
	};
	enum fw_sending sending = FW_SENDING_FIRST;

	/* Only what has an epoch or follows a hello is ever sent again. */
	if (header->src == header->dst || (originator == NULL && header->meta == 0))
		return sending;
	if (originator == NULL)
		originator = resends->by_id[header->src] = fw_calloc(1, sizeof(*originator));
	if (originator->connections[fresh.connection] == NULL)
		originator->connections[fresh.connection] = fw_calloc(1, sizeof(struct connection));
	if (fw_txn_is_hello(header)) {
		fresh.state = see_hello(originator, fresh.connection, request) ? HELLO : FREE;
	} else if (fw_txn_is_recovery(header)) {
		fresh.state = header->address == FW_DEDUP_BITS ? TABLE_READ : FREE;
	} else {
		fresh.contents = hash_contents(request);
		sending = take_awaited(originator, &fresh);
	}
	set_state(originator, &originator->tags[header->tag], FREE);
	originator->tags[header->tag] = fresh;
	return sending;
}

/* A duplicate-detection table may differ from the originator's copy only where an answer is
 * missing. */
static bool
is_explained(const struct fw_originator_state *originator, uint16_t index,
	     const struct fw_tag_bits *table)
{
	const struct connection *connection = originator->connections[index];

	for (uint16_t tag = 0; connection->is_known && tag < FW_TAGS; tag++) {
		if (fw_tag_bits_differ(&connection->bits, table, tag) &&
		    !is_open(&originator->tags[tag], index))
			return false;
	}
	return connection->is_known;
}

/* `table` is NULL if it is blank. */
static void
reconcile(struct fw_originator_state *originator, uint16_t index, const struct fw_tag_bits *table)
{
	struct connection *connection = originator->connections[index];
	const bool is_certain = table == NULL || is_explained(originator, index, table);

	for (uint16_t number = 0; number < FW_TAGS; number++) {
		struct tag *tag = &originator->tags[number];

		/* The answers to this round's other hellos come too late. */
		if (tag->state == HELLO && tag->connection == index)
			tag->state = FREE;
		if (!is_open(tag, index) || tag->state == IN_DOUBT)
			continue;
		if (!is_certain)
			set_state(originator, tag, tag->is_deduplicated ? IN_DOUBT : FREE);
		else if (table != NULL && fw_tag_bits_differ(&connection->bits, table, number))
			set_state(originator, tag, FREE);
		else
			set_state(originator, tag, NOT_DONE);
	}
	*connection = (struct connection){.is_known = true, .keyed_epoch = connection->keyed_epoch};
	if (table != NULL)
		connection->bits = *table;
}

/* A notice about a sealed request names its epoch, and its tag means nothing. */
static bool
see_sealed_notice(struct fw_originator_state *originator, const struct fw_txn_header *header)
{
	const uint16_t index = fw_connection_index(header->src, header->vc);
	const struct connection *connection =
		header->has_source ? originator->connections[index] : NULL;

	if (connection == NULL || connection->keyed_epoch == 0 || header->status == FW_STATUS_OK ||
	    !fw_get_bits(header->token, FW_TOKEN_IS_NOTICE))
		return false;
	if (fw_get_bits(header->token, FW_TOKEN_DIGEST) == connection->keyed_epoch)
		end_keyed_epoch(originator, index);
	return true;
}

void
fw_resends_see_response(struct fw_resends *resends, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	struct fw_originator_state *originator = resends->by_id[header->dst];
	struct tag *tag = originator != NULL ? &originator->tags[header->tag] : NULL;
	struct fw_tag_bits table;
	struct fw_hello answer;
	enum state state;

	if (tag == NULL || see_sealed_notice(originator, header))
		return;
	/* A timeout only has the originator ask, and an engine's tags are its own. */
	if (header->status == FW_STATUS_TIMEOUT ||
	    (header->has_source && header->src == header->dst))
		return;
	state = tag->state;
	if (state == NOT_DONE && !tag->is_deduplicated &&
	    originator->connections[tag->connection]->keyed_epoch != 0)
		return;
	set_state(originator, tag, FREE);
	if (header->status != FW_STATUS_OK)
		return;
	if (state == HELLO && header->beats == 1 && fw_hello_read(response->payload, &answer) &&
	    (answer.flags & FW_HELLO_BLANK_TABLE)) {
		reconcile(originator, tag->connection, NULL);
	} else if (state == TABLE_READ && header->beats == FW_MAX_BEATS) {
		memcpy(&table, response->payload, sizeof(table));
		reconcile(originator, tag->connection, &table);
	} else if (state >= UNANSWERED && tag->is_deduplicated) {
		fw_tag_bits_flip(&originator->connections[tag->connection]->bits, header->tag);
	}
}
