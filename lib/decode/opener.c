/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds the handshakes in a capture that were made with known keys, and each sealed transaction's
 * place in its stream, on the decoder's thread. It does not know which handshake a transaction
 * belongs to, sees the same stream on several links, and may have missed some of it.
 */
#include "decode/opener.h"

#include <search.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "security/handshake.h"
#include "security/key_file.h"
#include "security/secret.h"

#define MOST_EXCHANGES 64 /* of one connection: each plane has its own */
#define SEARCHED_EXCHANGES 2
#define LONGEST_GAP 16384
/* Searches that find nothing must not make a capture under unknown keys slow. */
#define MOST_WASTED_TRIES (UINT64_C(16) * LONGEST_GAP)
#define TRIES_PER_TXN 4

/* The name of a connection, and with a tag that of a pending hello. */
#define NAME_TAG 10, 0
#define NAME_VC 12, 11
#define NAME_COMPLETER 22, 13
#define NAME_ORIGINATOR 32, 23
#define NAME_SESSION 63, 33

struct known_key {
	struct known_key *next;
	struct fw_key key;
};

/* The last hello that an originator sent under one tag. */
struct pending_hello {
	uint64_t name;
	const struct fw_key *key;
	struct fw_hello hello;
};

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

struct fw_opener {
	struct known_key *keys;
	void *pending_hellos,
		*connections; /* trees of tsearch(), of structs that start with a name */
	uint64_t own_hellos, foreign_hellos;
	uint64_t wasted_tries; /* that found nothing, less an allowance for each transaction */
};

static int
compare_names(const void *first, const void *second)
{
	const uint64_t one = *(const uint64_t *)first, other = *(const uint64_t *)second;

	return (one > other) - (one < other);
}

/* NULL if there is none. */
static void *
find_named(void *const *tree, uint64_t name)
{
	void **found = tfind(&name, tree, compare_names);

	return found == NULL ? NULL : *found;
}

/* Finds it, or adds one that is zero but for its name. */
static void *
make_named(void **tree, uint64_t name, size_t size)
{
	uint64_t *item = find_named(tree, name);

	if (item != NULL)
		return item;
	item = fw_calloc(1, size);
	*item = name;
	if (tsearch(item, tree, compare_names) == NULL)
		abort();
	return item;
}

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

static void
free_connection(void *connection)
{
	free_exchanges(((struct connection *)connection)->exchanges);
	free(connection);
}

struct fw_opener *
fw_opener_create(void)
{
	return fw_calloc(1, sizeof(struct fw_opener));
}

void
fw_opener_destroy(struct fw_opener *opener)
{
	if (opener == NULL)
		return;
	for (struct known_key *known = opener->keys, *next; known != NULL; known = next) {
		next = known->next;
		fw_secret_free(known, sizeof(*known));
	}
	tdestroy(opener->pending_hellos, free);
	tdestroy(opener->connections, free_connection);
	free(opener);
}

static struct fw_key *
add_key(struct fw_opener *opener)
{
	struct known_key *known = fw_secret_alloc(sizeof(*known));

	known->next = opener->keys;
	opener->keys = known;
	return &known->key;
}

int
fw_opener_add_key_file(struct fw_opener *opener, const char *path, struct fw_error *error)
{
	struct fw_key *key;
	int kind;

	if (fw_gcm_check(error) < 0 || fw_kmac_check(error) < 0)
		return -1;
	key = add_key(opener);
	kind = fw_key_file_read(key, path, FW_KEY_UNLABELLED, error);
	if (kind < 0)
		return -1;
	if (kind != FW_KEY_SWITCH)
		fw_collective_key(add_key(opener), key);
	return 0;
}

/* A tunnel has one ID at both ends and spans one link, so its initiator's session names it. */
static uint64_t
connection_of(const struct fw_origin *origin, const struct fw_txn_header *header)
{
	const struct fw_ends ends = fw_ends_of(header);
	const uint64_t session =
		header->kind == FW_REQUEST ? origin->session : origin->peer_session;

	return fw_put_bits(ends.originator, NAME_ORIGINATOR) |
	       fw_put_bits(ends.completer, NAME_COMPLETER) | fw_put_bits(ends.vc, NAME_VC) |
	       fw_put_bits(ends.originator == ends.completer ? session / 2 : 0, NAME_SESSION);
}

static void
note_hello(struct fw_opener *opener, uint64_t name, const struct fw_txn_header *header,
	   const struct fw_hello *hello)
{
	const struct known_key *known = opener->keys;
	struct pending_hello *pending;

	while (known != NULL && !fw_hello_is_signed(&known->key, fw_ends_of(header), hello))
		known = known->next;
	if (known == NULL) {
		opener->foreign_hellos++;
		return;
	}
	opener->own_hellos++;
	pending = make_named(&opener->pending_hellos, name | fw_put_bits(header->tag, NAME_TAG),
			     sizeof(*pending));
	pending->key = &known->key;
	pending->hello = *hello;
}

static void
add_exchange(struct fw_opener *opener, uint64_t name, const struct fw_masters *masters)
{
	struct connection *connection = make_named(&opener->connections, name, sizeof(*connection));
	struct exchange *exchange, **place = &connection->exchanges;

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

static void
note_answer(struct fw_opener *opener, uint64_t name, const struct fw_txn_header *header,
	    const struct fw_hello *answer)
{
	const struct pending_hello *pending =
		find_named(&opener->pending_hellos, name | fw_put_bits(header->tag, NAME_TAG));
	struct fw_masters masters;

	if (pending != NULL &&
	    fw_masters_derive(&masters, pending->key, fw_ends_of(header), &pending->hello, answer))
		add_exchange(opener, name, &masters);
	explicit_bzero(&masters, sizeof(masters));
}

static void
take_in_clear(struct fw_opener *opener, uint64_t name, const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	struct fw_hello hello;

	if (header->beats != 1 || !fw_hello_read(txn->payload, &hello) ||
	    !(hello.flags & FW_HELLO_KEYED))
		return;
	if (fw_txn_is_hello(header))
		note_hello(opener, name, header, &hello);
	else if (header->kind == FW_RESPONSE)
		note_answer(opener, name, header, &hello);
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
try_exchange(struct fw_opener *opener, struct exchange *exchange, enum attempt attempt,
	     const struct fw_origin *origin, struct fw_txn *txn)
{
	const unsigned int number = fw_stream_of(&txn->header);
	struct cursor *cursor = find_cursor(exchange, origin, number);
	uint64_t position;

	if (attempt == NEXT_IN_TURN)
		return cursor != NULL && fw_stream_open(&cursor->stream, txn) ? cursor : NULL;
	if (attempt == FIRST_OF_STREAM)
		return cursor == NULL ? start_cursor(exchange, origin, txn, 0, 1) : NULL;
	if (opener->wasted_tries >= MOST_WASTED_TRIES)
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
		opener->wasted_tries += LONGEST_GAP;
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

/* Returns where a forgery was, or NULL. */
static const struct fw_origin *
note_success(struct connection *connection, struct exchange **place, struct cursor *cursor)
{
	struct exchange *exchange = *place;
	uint64_t *furthest = &exchange->furthest[cursor->stream.number];
	const bool after_forgery = cursor->failures == 1;

	*furthest = FW_MAX(*furthest, fw_stream_position(&cursor->stream));
	*place = exchange->next;
	exchange->next = connection->exchanges;
	connection->exchanges = exchange;
	cursor->failures = 0;
	return after_forgery ? &cursor->first_failure : NULL;
}

enum fw_secrecy
fw_opener_take(struct fw_opener *opener, const struct fw_origin *origin, struct fw_txn *txn,
	       const struct fw_origin **forgery)
{
	const uint64_t name = connection_of(origin, &txn->header);
	struct connection *connection = find_named(&opener->connections, name);

	if (!fw_txn_is_sealed(txn)) {
		take_in_clear(opener, name, txn);
		return FW_IN_CLEAR;
	}
	if (connection == NULL)
		return FW_SEALED;
	opener->wasted_tries -= FW_MIN(opener->wasted_tries, TRIES_PER_TXN);
	for (enum attempt attempt = 0; attempt < ATTEMPTS; attempt++) {
		int left = attempt == AFTER_A_GAP ? SEARCHED_EXCHANGES : MOST_EXCHANGES;

		for (struct exchange **place = &connection->exchanges; *place != NULL && left-- > 0;
		     place = &(*place)->next) {
			struct cursor *cursor = try_exchange(opener, *place, attempt, origin, txn);

			if (cursor != NULL) {
				*forgery = note_success(connection, place, cursor);
				return FW_OPENED;
			}
		}
	}
	note_failure(connection, origin, txn);
	return FW_SEALED;
}

bool
fw_opener_is_mismatched(const struct fw_opener *opener)
{
	return opener->own_hellos == 0 && opener->foreign_hellos > 0;
}
