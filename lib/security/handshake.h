/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The hello that opens a connection, and its answer (docs/wire.md, "Recovery"). Each is one beat,
 * in clear. A connection is an originator, a completer and a virtual channel.
 */
#pragma once

#include "security/key.h"
#include "ualink/tl/txn.h"

#define FW_HELLO_VERSION 1
#define FW_EPOCHS 256	      /* META carries it. Zero is none: plain UALink */
#define FW_FIRST_LONG_EPOCH 4 /* a short request has room for those below */

/* What a connection may read of its completer: a bit for each tag, and a beat for each tag. */
#define FW_LEDGER_BITS FW_LEDGER_SPACE
#define FW_DEDUP_RESULTS (FW_LEDGER_SPACE + FW_TAGS * FW_BEAT)

enum fw_hello_flags {
	FW_HELLO_KEYED = 1 << 0, /* it has a random and a MAC */
	/* Of an answer. */
	FW_HELLO_BLANK_LEDGER = 1 << 1,
	FW_HELLO_EPOCH_TAKEN = 1 << 2,	/* by the originator's last incarnation: choose another */
	FW_HELLO_KEY_MISMATCH = 1 << 3, /* such an answer has no MAC */
	/* Without a key. */
	FW_HELLO_PROBE = 1 << 4, /* it begins no epoch */
};

struct fw_hello {
	uint8_t version;
	uint8_t flags;
	uint8_t epoch; /* without a key: a short one that no request under way has, or zero */
	uint8_t lowest_epoch;		/* that an external completer's answer allows */
	uint32_t round;			/* grows with each epoch of one incarnation */
	uint64_t incarnation;		/* of its sender: not zero, and new at each start */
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

/* A connection, as a MAC and a key name it. */
struct fw_ends {
	uint16_t originator, completer, vc;
};

/* As the functions of ualink/request.h. */
void fw_request_hello(struct fw_txn *txn, const struct fw_hello *hello);
/* Turns a hello into its answer. */
void fw_hello_answer(struct fw_txn *txn, const struct fw_hello *answer);
/* Of one beat. False if that is no hello or answer of a version that we know. */
bool fw_hello_read(const uint8_t *beat, struct fw_hello *hello);

/* These are about `answer`, whose MAC covers its hello too, or about `hello` if that is NULL. */
void fw_hello_sign(const struct fw_key *key, struct fw_ends ends, struct fw_hello *hello,
		   struct fw_hello *answer);
bool fw_hello_is_signed(const struct fw_key *key, struct fw_ends ends, const struct fw_hello *hello,
			const struct fw_hello *answer);

/* The masters of the stream of requests, and of the two of responses. The caller wipes them. */
void fw_hello_masters(struct fw_key masters[FW_TXN_KINDS], const struct fw_key *key,
		      struct fw_ends ends, const struct fw_hello *hello,
		      const struct fw_hello *answer);

/* Whether a sealed request's META is its connection's epoch. */
static inline bool
fw_command_has_epoch(uint8_t command)
{
	return command == FW_READ || command == FW_WRITE || command == FW_WRITE_FULL ||
	       fw_command_is_atomic(command);
}

/* Whether doing it twice could differ from doing it once. */
static inline bool
fw_command_is_ledgered(uint8_t command)
{
	return command != FW_READ && fw_command_has_epoch(command);
}
