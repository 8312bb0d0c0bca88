/* SPDX-License-Identifier: Apache-2.0 */
/* The completer carries out requests on memory, on the accelerator's worker. */
#pragma once

#include "endpoint/memory.h"
#include "ualink/tl/run.h"

/* Acts on a request that the parser has passed, and turns it into its response. */
void fw_complete(struct fw_memory *memory, struct fw_txn *txn);

/* Where a run's data is to go, or comes from. */
struct fw_run_target {
	struct fw_region memory; /* from the run's lowest address on */
	uint8_t *room;		 /* in the current slab, for what is read */
};

/*
 * For a run of Reads or WriteFulls. False unless each of them is for whole beats and will succeed;
 * then they must be completed singly.
 */
bool fw_run_find_target(struct fw_memory *memory, struct fw_slab_pool *slabs,
			const struct fw_txn *run, struct fw_run_target *target);

/* Carries such a run out, and turns it into the run of its responses. */
void fw_complete_run(const struct fw_run_target *target, struct fw_slab_pool *slabs,
		     struct fw_txn *run);
