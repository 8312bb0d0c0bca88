/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Checks the rules that a link's parser leaves to the completer, or lets pass. It is for any
 * thread.
 */
#pragma once

#include "ualink/tl/txn.h"

/* The rule that a whole transaction from an open link breaks, or NULL. */
const char *fw_txn_fault(const struct fw_txn *txn);

/* Whether each element of this size is wholly enabled or not at all. */
bool fw_enables_are_whole(const struct fw_txn *txn, unsigned int element_bytes);

/* Of a request: clears the part of its connection's token that an atomic has among its enables. */
void fw_txn_drop_series(struct fw_txn *txn);
