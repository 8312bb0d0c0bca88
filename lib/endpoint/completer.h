/* SPDX-License-Identifier: Apache-2.0 */
/* The completer carries out requests on memory, on the accelerator's worker. */
#pragma once

#include "endpoint/memory.h"
#include "ualink/tl/txn.h"

/* Acts on a request that the parser has passed, and turns it into its response. */
void fw_complete(struct fw_memory *memory, struct fw_txn *txn);
