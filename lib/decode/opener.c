/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the handshakes in a capture that were made with known keys, on the decoder's thread. */
#include "decode/opener.h"

#include "decode/named.h"
#include "security/key_file.h"
#include "security/secret.h"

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

struct fw_opener {
	struct known_key *keys;
	void *pending_hellos; /* see named.h */
	uint64_t own_hellos, foreign_hellos;
	struct fw_follower follower;
};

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
	fw_follower_free(&opener->follower);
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
	pending = fw_named_make(&opener->pending_hellos, name | fw_put_bits(header->tag, NAME_TAG),
				sizeof(*pending));
	pending->key = &known->key;
	pending->hello = *hello;
}

static void
note_answer(struct fw_opener *opener, uint64_t name, const struct fw_txn_header *header,
	    const struct fw_hello *answer)
{
	const struct pending_hello *pending =
		fw_named_find(&opener->pending_hellos, name | fw_put_bits(header->tag, NAME_TAG));
	struct fw_masters masters;

	if (pending != NULL &&
	    fw_masters_derive(&masters, pending->key, fw_ends_of(header), &pending->hello, answer))
		fw_follower_add(&opener->follower, name, &masters);
	explicit_bzero(&masters, sizeof(masters));
}

void
fw_opener_listen(struct fw_opener *opener, const struct fw_origin *origin, const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	struct fw_hello hello;

	if (header->beats != 1 || !fw_hello_read(txn->payload, &hello) ||
	    !(hello.flags & FW_HELLO_KEYED))
		return;
	if (fw_txn_is_hello(header))
		note_hello(opener, connection_of(origin, header), header, &hello);
	else if (header->kind == FW_RESPONSE)
		note_answer(opener, connection_of(origin, header), header, &hello);
}

enum fw_following
fw_opener_open(struct fw_opener *opener, const struct fw_origin *origin, struct fw_txn *txn,
	       struct fw_origin *forgery)
{
	return fw_follower_open(&opener->follower, connection_of(origin, &txn->header), origin, txn,
				forgery);
}

bool
fw_opener_is_mismatched(const struct fw_opener *opener)
{
	return opener->own_hellos == 0 && opener->foreign_hellos > 0;
}
