/* SPDX-License-Identifier: Apache-2.0 */
/* docs/wire.md's sealed transactions, bit by bit, with OpenSSL alone and nothing of lib/security.
 */
#pragma once

#include "base/testing.h"
#include "ualink/tl/txn.h"

/* Returns the number of bytes. */
size_t from_hex(uint8_t *bytes, const char *digits);
void assert_hex(const uint8_t *bytes, const char *digits);

void book_kdf(uint8_t out[32], const uint8_t key[32], const void *info, size_t length);
void book_stream_key(uint8_t out[32], const uint8_t master[32], uint64_t key_index,
		     unsigned int stream);

/* In place. Returns whether the tag holds. */
bool book_open(const uint8_t key[32], uint32_t count, struct fw_txn *txn);
