/* SPDX-License-Identifier: Apache-2.0 */
/* Opens a capture's sealed transactions with the user's keys, on the decoder's thread. */
#pragma once

#include "decode/follower.h"

struct fw_opener;

struct fw_opener *fw_opener_create(void);

/* Wipes its keys. NULL is allowed. */
void fw_opener_destroy(struct fw_opener *opener);

/* A vpod's key, or a switch's, which opens only collectives. */
int fw_opener_add_key_file(struct fw_opener *opener, const char *path, struct fw_error *error);

/* Gives it a transaction of a secure link that is in clear. */
void fw_opener_listen(struct fw_opener *opener, const struct fw_origin *origin,
		      const struct fw_txn *txn);

/* As fw_follower_open(). */
enum fw_following fw_opener_open(struct fw_opener *opener, const struct fw_origin *origin,
				 struct fw_txn *txn, struct fw_origin *forgery);

/* Whether there were hellos under some key, and none was under one of its own. */
bool fw_opener_is_mismatched(const struct fw_opener *opener);
