/* SPDX-License-Identifier: Apache-2.0 */
/* An accelerator's vpod key, and the streams that a hello makes of it. All lie in secret memory. */
#pragma once

#include "security/handshake.h"
#include "security/stream.h"

/* Processes cannot change keys at one instant, so the key before is good until the next change. */
struct fw_vpod_keys {
	struct fw_key by_number[2]; /* modulo two */
	uint32_t oldest, newest;    /* numbers */
};

/* Those of one connection on one plane. Each end seals with some, and opens with the others. */
struct fw_streams {
	struct fw_stream of[FW_STREAMS];
	uint32_t key_number;
};

struct fw_vpod_keys *fw_vpod_keys_create(const struct fw_key *key);
void fw_vpod_keys_destroy(struct fw_vpod_keys *keys);

/* Given the newest key again, it only forgets the one before. */
void fw_vpod_keys_rotate(struct fw_vpod_keys *keys, const struct fw_key *key);

static inline const struct fw_key *
fw_vpod_key(const struct fw_vpod_keys *keys, uint32_t number)
{
	return &keys->by_number[number % 2];
}

struct fw_streams *fw_streams_create(const struct fw_key *key, uint32_t key_number,
				     struct fw_ends ends, const struct fw_hello *hello,
				     const struct fw_hello *answer);
/* Wipes `*streams`, which may be NULL, and sets it to NULL. */
void fw_streams_drop(struct fw_streams **streams);

static inline struct fw_stream *
fw_stream_for(struct fw_streams *streams, const struct fw_txn *txn)
{
	return &streams->of[fw_stream_of(&txn->header)];
}
