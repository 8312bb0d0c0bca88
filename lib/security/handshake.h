/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The handshake: an initiator's hello and a responder's answer, each one beat in clear
 * (docs/wire.md). Under a key, each has a fresh random and a MAC, and the two randoms give the keys
 * of three streams. Connections and tunnels both use it, on their node's worker, and each decides
 * for itself when to send a hello and which hellos are out of date.
 */
#pragma once

#include "security/stream.h"
#include "ualink/node.h"

#define FW_HELLO_VERSION 1
#define FW_EPOCHS 256 /* epoch numbers, which META carries. Zero is none: plain UALink */
#define FW_RANDOM_SIZE 16
#define FW_MAC_SIZE 16

enum fw_hello_flags {
	FW_HELLO_KEYED = 1 << 0, /* it has a random and a MAC */
	/* Of an answer. */
	FW_HELLO_BLANK_TABLE = 1 << 1,
	FW_HELLO_EPOCH_TAKEN = 1 << 2,	/* by the originator's last incarnation: choose another */
	FW_HELLO_KEY_MISMATCH = 1 << 3, /* such an answer has no MAC */
	/* Without a key. */
	FW_HELLO_PROBE = 1 << 4, /* it begins no epoch */
};

struct fw_hello {
	uint8_t version;
	uint8_t flags;
	uint8_t epoch;	      /* its number. Without a key: a short one that is free, or zero */
	uint8_t lowest_epoch; /* that an external completer's answer allows */
	uint32_t round;	      /* grows with each epoch of one incarnation */
	uint64_t incarnation; /* of its sender: not zero, and new at each start */
	uint8_t random[FW_RANDOM_SIZE]; /* without a key: a nonce, which the answer echoes */
	uint64_t rekey_after;		/* the originator's holds for both ends */
	union {
		uint64_t token;	 /* without a key: the originator's last, or the answer's new one */
		uint64_t origin; /* of a tunnel's hello: its link and side */
	};
	uint8_t mac[FW_MAC_SIZE];
};

_Static_assert(sizeof(struct fw_hello) == FW_BEAT, "a hello is one beat");
_Static_assert(offsetof(struct fw_hello, random) == FW_HELLO_NONCE_OFFSET, "switches read it");

/* A connection, as a MAC and a key name it. The originator of its requests is the initiator. */
struct fw_ends {
	uint16_t originator, completer, vc;
};

/* Processes cannot change keys at one instant, so the key before is good until the next change. */
struct fw_vpod_keys {
	struct fw_key by_number[2]; /* modulo two */
	uint32_t oldest, newest;    /* numbers */
};

/* What a handshake derives: a master key for requests, and one for responses. */
struct fw_masters {
	struct fw_key of[FW_TXN_KINDS];
	uint64_t rekey_after;
};

/* The result of one handshake. Each end seals with some of them, and opens with the others. */
struct fw_streams {
	struct fw_stream of[FW_STREAMS];
	uint32_t key_number;
	struct fw_hello hello, answer;
};

struct fw_handshake_initiator {
	struct fw_streams *streams; /* NULL until the hello is answered */
	uint32_t key_number;
	struct fw_hello hello; /* only the last one counts */
};

/* Anybody can replay a hello, so its streams are only offered until a request opens with them. */
struct fw_handshake_responder {
	struct fw_streams *streams, *offered; /* or NULL */
};

/* As the functions of ualink/tl/request.h. */
void fw_request_hello(struct fw_txn *txn, const struct fw_hello *hello);
/* Turns a hello into its answer. */
void fw_hello_answer(struct fw_txn *txn, const struct fw_hello *answer);
/* Of one beat. False if that is no hello or answer of a version that we know. */
bool fw_hello_read(const uint8_t *beat, struct fw_hello *hello);

/* They lie in secret memory, as streams do. */
struct fw_vpod_keys *fw_vpod_keys_create(const struct fw_key *key);
void fw_vpod_keys_destroy(struct fw_vpod_keys *keys);
/* Given the newest key again, it only forgets the one before. */
void fw_vpod_keys_rotate(struct fw_vpod_keys *keys, const struct fw_key *key);

/* Gives the hello that the caller has filled in its random, and its MAC under one of the keys. */
void fw_handshake_start(struct fw_handshake_initiator *initiator, const struct fw_pod *pod,
			const struct fw_vpod_keys *keys, struct fw_ends ends, bool uses_older_key);

/* The number of the key that signed a hello, or FW_NONE. `keys` may be NULL. */
uint32_t fw_handshake_verify(const struct fw_vpod_keys *keys, struct fw_ends ends,
			     const struct fw_hello *hello);

/* Likewise completes the answer to a verified hello. Its streams replace the last offer. */
void fw_handshake_offer(struct fw_handshake_responder *responder, const struct fw_vpod_keys *keys,
			uint32_t key_number, struct fw_ends ends, const struct fw_hello *hello,
			struct fw_hello *answer) __attribute__((nonnull));

/* New streams for the initiator, or NULL if the answer proves no key that is still good. */
struct fw_streams *fw_handshake_finish(const struct fw_handshake_initiator *initiator,
				       const struct fw_vpod_keys *keys, struct fw_ends ends,
				       const struct fw_hello *answer) __attribute__((nonnull));

/* Opens a request with the offered streams. If that works, they replace the responder's. */
bool fw_handshake_confirm(struct fw_handshake_responder *responder, const struct fw_vpod_keys *keys,
			  struct fw_txn *request);

/* Wipes `*streams`, which may be NULL, and sets it to NULL. */
void fw_streams_drop(struct fw_streams **streams);

/* The steps of the above that a reader of captures takes too. */
bool fw_hello_is_signed(const struct fw_key *key, struct fw_ends ends,
			const struct fw_hello *hello);
/* False if the answer does not prove the key. The caller wipes `masters`. */
bool fw_masters_derive(struct fw_masters *masters, const struct fw_key *key, struct fw_ends ends,
		       const struct fw_hello *hello, const struct fw_hello *answer)
	__attribute__((nonnull));
void fw_masters_start_stream(const struct fw_masters *masters, struct fw_stream *stream,
			     enum fw_stream_number number);

/* Reports a key mismatch or a shut stream with the ID `peer`. `link` may be FW_NONE. */
void fw_report_security_event(struct fw_node *node, enum fw_event_kind kind, uint32_t link,
			      uint16_t peer, const char *format, ...) FW_PRINTF(5, 6);

static inline struct fw_ends
fw_ends_of(const struct fw_txn_header *header)
{
	return header->kind == FW_REQUEST ? (struct fw_ends){header->src, header->dst, header->vc}
					  : (struct fw_ends){header->dst, header->src, header->vc};
}

static inline struct fw_stream *
fw_stream_for(struct fw_streams *streams, const struct fw_txn *txn)
{
	return &streams->of[fw_stream_of(&txn->header)];
}

/* For a responder. False also if there are no streams, or their key has been retired. */
static inline bool
fw_streams_open_request(struct fw_streams *streams, const struct fw_vpod_keys *keys,
			struct fw_txn *request)
{
	return streams != NULL && streams->key_number >= keys->oldest &&
	       (fw_txn_is_run(request) ? fw_stream_open_run
				       : fw_stream_open)(&streams->of[FW_STREAM_REQUESTS], request);
}

/* The confirmed streams, or else those that are offered, or NULL. */
static inline const struct fw_streams *
fw_handshake_any_streams(const struct fw_handshake_responder *responder)
{
	return responder->streams != NULL ? responder->streams : responder->offered;
}
