/* SPDX-License-Identifier: Apache-2.0 */
/* Finds each sealed transaction's place in its stream, on the decoder's thread. */
#include "decode/follower.h"

#include "decode/named.h"
#include "security/secret.h"

#define MOST_EXCHANGES 64 /* of one connection: each plane has its own */
#define SEARCHED_EXCHANGES 2
#define LONGEST_GAP 16384
/* Searches that find nothing must not make a capture under unknown keys slow. */
#define MOST_WASTED_TRIES (UINT64_C(16) * LONGEST_GAP)
#define TRIES_PER_TXN 4

/* A stream as one end of one link sends it. */
struct cursor {
	struct fw_stream stream;
	struct cursor *next;
	uint32_t session;
	uint16_t channel;
	uint32_t failures; /* since it last opened something */
	struct fw_origin first_failure;
};

struct exchange {
	struct exchange *next;
	struct cursor *cursors;
	struct fw_masters masters;
	uint64_t furthest[FW_STREAMS]; /* of any cursor */
};

struct connection {
	uint64_t name;
	struct exchange *exchanges; /* the last to be added or used comes first */
};

/* Ways to look for a transaction's place, cheapest first. */
enum attempt {
	NEXT_IN_TURN,
	FIRST_OF_STREAM,
	AFTER_A_GAP,
	ATTEMPTS,
};

static void
free_exchanges(struct exchange *exchange)
{
	for (struct exchange *next; exchange != NULL; exchange = next) {
		next = exchange->next;
		for (struct cursor *cursor = exchange->cursors, *after; cursor != NULL;
		     cursor = after) {
			after = cursor->next;
			fw_secret_free(cursor, sizeof(*cursor));
		}
		fw_secret_free(exchange, sizeof(*exchange));
	}
}

void
fw_follower_add(struct fw_follower *follower, uint64_t name, const struct fw_masters *masters)
{
	struct connection *connection =
		fw_named_make(&follower->connections, name, sizeof(*connection));
	struct exchange *exchange, **place;

	place = &connection->exchanges;
	for (int kept = 1; *place != NULL && kept < MOST_EXCHANGES; kept++, place = &(*place)->next)
		if (memcmp((*place)->masters.of, masters->of, sizeof(masters->of)) == 0)
			return;
	free_exchanges(*place);
	*place = NULL;
	exchange = fw_secret_alloc(sizeof(*exchange));
	exchange->masters = *masters;
	exchange->next = connection->exchanges;
	connection->exchanges = exchange;
}

static struct cursor *
find_cursor(const struct exchange *exchange, const struct fw_origin *origin, unsigned int number)
{
	struct cursor *cursor = exchange->cursors;

	while (cursor != NULL &&
	       (cursor->session != origin->session || cursor->channel != origin->channel ||
		cursor->stream.number != number))
		cursor = cursor->next;
	return cursor;
}

/* Tries `count` places from `first` on. If none fits, the stream is left where it was. */
static bool
search(struct fw_stream *stream, struct fw_txn *txn, uint64_t first, uint64_t count)
{
	const uint64_t was_at = fw_stream_position(stream);

	for (uint64_t position = first; position < first + count; position++) {
		fw_stream_seek(stream, position);
		if (fw_stream_open(stream, txn))
			return true;
	}
	fw_stream_seek(stream, was_at);
	return false;
}

/* As search(), for a stream that has not been seen on this link. */
static struct cursor *
start_cursor(struct exchange *exchange, const struct fw_origin *origin, struct fw_txn *txn,
	     uint64_t first, uint64_t count)
{
	struct cursor *cursor = fw_secret_alloc(sizeof(*cursor));

	fw_masters_start_stream(&exchange->masters, &cursor->stream, fw_stream_of(&txn->header));
	if (!search(&cursor->stream, txn, first, count)) {
		fw_secret_free(cursor, sizeof(*cursor));
		return NULL;
	}
	cursor->session = origin->session;
	cursor->channel = origin->channel;
	cursor->next = exchange->cursors;
	exchange->cursors = cursor;
	return cursor;
}

/* Returns the cursor that opened it, or NULL. */
static struct cursor *
try_exchange(struct fw_follower *follower, struct exchange *exchange, enum attempt attempt,
	     const struct fw_origin *origin, struct fw_txn *txn)
{
	const unsigned int number = fw_stream_of(&txn->header);
	struct cursor *cursor = find_cursor(exchange, origin, number);
	uint64_t position;

	if (attempt == NEXT_IN_TURN)
		return cursor != NULL && fw_stream_open(&cursor->stream, txn) ? cursor : NULL;
	if (attempt == FIRST_OF_STREAM)
		return cursor == NULL ? start_cursor(exchange, origin, txn, 0, 1) : NULL;
	if (follower->wasted_tries >= MOST_WASTED_TRIES)
		return NULL;
	/* A link that a stream has moved to may lag behind one that is nearer to its sender. */
	position = cursor == NULL
			   ? FW_MAX(exchange->furthest[number], LONGEST_GAP / 2) - LONGEST_GAP / 2
			   : fw_stream_position(&cursor->stream);
	if (cursor == NULL)
		cursor = start_cursor(exchange, origin, txn, position, LONGEST_GAP);
	else if (!search(&cursor->stream, txn, position, LONGEST_GAP))
		cursor = NULL;
	if (cursor == NULL)
		follower->wasted_tries += LONGEST_GAP;
	else if (fw_stream_position(&cursor->stream) > position + 2)
		cursor->failures = 0; /* it may have lain in the gap */
	return cursor;
}

static void
note_failure(const struct connection *connection, const struct fw_origin *origin,
	     const struct fw_txn *txn)
{
	struct cursor *cursor = NULL;

	for (const struct exchange *exchange = connection->exchanges;
	     exchange != NULL && cursor == NULL; exchange = exchange->next)
		cursor = find_cursor(exchange, origin, fw_stream_of(&txn->header));
	if (cursor != NULL && cursor->failures++ == 0)
		cursor->first_failure = *origin;
}

static enum fw_following
note_success(struct connection *connection, struct exchange **place, struct cursor *cursor,
	     struct fw_origin *forgery)
{
	struct exchange *exchange = *place;
	uint64_t *furthest = &exchange->furthest[cursor->stream.number];
	const bool after_forgery = cursor->failures == 1;

	*furthest = FW_MAX(*furthest, fw_stream_position(&cursor->stream));
	*place = exchange->next;
	exchange->next = connection->exchanges;
	connection->exchanges = exchange;
	cursor->failures = 0;
	if (!after_forgery)
		return FW_OPENED_IN_TURN;
	*forgery = cursor->first_failure;
	return FW_OPENED_AFTER_FORGERY;
}

enum fw_following
fw_follower_open(struct fw_follower *follower, uint64_t name, const struct fw_origin *origin,
		 struct fw_txn *txn, struct fw_origin *forgery)
{
	struct connection *connection = fw_named_find(&follower->connections, name);

	if (connection == NULL)
		return FW_NOT_OPENED;
	follower->wasted_tries -= FW_MIN(follower->wasted_tries, TRIES_PER_TXN);
	for (enum attempt attempt = 0; attempt < ATTEMPTS; attempt++) {
		int left = attempt == AFTER_A_GAP ? SEARCHED_EXCHANGES : MOST_EXCHANGES;

		for (struct exchange **place = &connection->exchanges; *place != NULL && left-- > 0;
		     place = &(*place)->next) {
			struct cursor *cursor =
				try_exchange(follower, *place, attempt, origin, txn);

			if (cursor != NULL)
				return note_success(connection, place, cursor, forgery);
		}
	}
	note_failure(connection, origin, txn);
	return FW_NOT_OPENED;
}

static void
free_connection(void *connection)
{
	free_exchanges(((struct connection *)connection)->exchanges);
	free(connection);
}

void
fw_follower_free(struct fw_follower *follower)
{
	tdestroy(follower->connections, free_connection);
	*follower = (struct fw_follower){0};
}
