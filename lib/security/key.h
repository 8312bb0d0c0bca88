/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keys, and what is derived from them with OpenSSL's KMAC256. Any thread may call these; each call
 * takes a few microseconds. `out` may be `key`. A caller wipes the keys that it has on its stack.
 */
#pragma once

#include "base/error.h"

#define FW_KEY_SIZE 32

struct fw_key {
	uint8_t bytes[FW_KEY_SIZE];
};

/* Whether OpenSSL offers what the others need. If it does not, they end the program. */
int fw_kmac_check(struct fw_error *error);

/* KMAC256 of NIST SP 800-185. */
void fw_kmac(const struct fw_key *key, const char *customisation, const void *data, size_t length,
	     uint8_t *out, size_t out_length);

/* The one-step derivation of NIST SP 800-56C with KMAC256 and the default salt. */
void fw_kdf(struct fw_key *out, const struct fw_key *key, const void *info, size_t length);

/* What a switch may hold of a vpod's key. */
void fw_collective_key(struct fw_key *out, const struct fw_key *vpod_key);
