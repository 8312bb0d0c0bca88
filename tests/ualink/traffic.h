/* SPDX-License-Identifier: Apache-2.0 */
/* Transactions for tests. */
#pragma once

#include "base/testing.h"
#include "ualink/tl/request.h"

/* Any valid transaction of that kind, of every command and shape. It is paid from the pool. */
void make_random_txn(struct fw_random *random, enum fw_txn_kind kind, struct fw_txn *txn);

/* They are the same in all that the wire carries but credits. A response may lose its source. */
void assert_same_txn(const struct fw_txn *sent, const struct fw_txn *received);
