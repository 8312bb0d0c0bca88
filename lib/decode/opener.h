/* SPDX-License-Identifier: Apache-2.0 */
/* Opens a capture's sealed transactions with the user's keys, on the decoder's thread. */
#pragma once

#include "decode/decoder.h"

struct fw_opener;

struct fw_opener *fw_opener_create(void);

/* Wipes its keys. NULL is allowed. */
void fw_opener_destroy(struct fw_opener *opener);

/* A vpod's key, or a switch's, which opens only collectives. */
int fw_opener_add_key_file(struct fw_opener *opener, const char *path, struct fw_error *error);

/*
 * Gives it each transaction of a secure link, and opens it in place if it can. It sets `forgery` if
 * the one before did not open, though its keys and its place are now proven.
 */
enum fw_secrecy fw_opener_take(struct fw_opener *opener, const struct fw_origin *origin,
			       struct fw_txn *txn, const struct fw_origin **forgery);

/* Whether there were hellos under some key, and none was under one of its own. */
bool fw_opener_is_mismatched(const struct fw_opener *opener);
