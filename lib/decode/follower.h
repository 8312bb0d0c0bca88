/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Follows the sealed streams of a capture, on the decoder's thread. It does not know which
 * handshake a transaction belongs to, sees the same stream on several links, and may have missed
 * some of it.
 */
#pragma once

#include "decode/decoder.h"
#include "security/handshake.h"

/* All zero knows no keys. */
struct fw_follower {
	void *connections;     /* see named.h */
	uint64_t wasted_tries; /* that found nothing, less an allowance for each transaction */
};

enum fw_following {
	FW_NOT_OPENED,
	FW_OPENED_IN_TURN,
	/* The one before it did not open, though its keys and its place are now proven. */
	FW_OPENED_AFTER_FORGERY,
};

/* `name` stands for the connection: the caller can tell it from a sealed transaction. */
void fw_follower_add(struct fw_follower *follower, uint64_t name, const struct fw_masters *masters);

/* In place. Sets `forgery` only with FW_OPENED_AFTER_FORGERY. */
enum fw_following fw_follower_open(struct fw_follower *follower, uint64_t name,
				   const struct fw_origin *origin, struct fw_txn *txn,
				   struct fw_origin *forgery);

void fw_follower_free(struct fw_follower *follower);
