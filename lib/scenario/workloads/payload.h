/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Data that checks itself. What a sender writes follows from the seed, the workload, both ends, the
 * address and how often the sender has wrapped, so a target knows every byte without being told. It
 * runs on the accelerator's worker.
 */
#pragma once

#include "base/random.h"
#include "ualink/tl/txn.h"
#include "workload/plan.h"

/*
 * The first byte of a write shows which pass over the slice it belongs to, of these. The last
 * claims no order, and the others go round.
 */
#define FW_PASSES 32
#define FW_UNORDERED (FW_PASSES - 1)

/* What sets one slot of one flow apart from all others. */
static inline uint64_t
fw_slot_hash(const struct fw_plan *plan, uint16_t src, uint16_t dst, uint64_t address)
{
	return fw_mix(plan->seed * FW_GOLDEN_RATIO +
		      ((uint64_t)src << 54 ^ (uint64_t)dst << 44 ^ address));
}

/* The first byte also differs between neighbouring workloads, so even one byte tells them apart. */
static inline uint64_t
fw_write_key(const struct fw_plan *plan, uint64_t slot_hash, unsigned int pass)
{
	uint64_t version = plan->index * FW_PASSES + pass;

	return fw_mix(slot_hash + version) << 8 | (uint8_t)(slot_hash ^ version);
}

static inline unsigned int
fw_write_pass(uint64_t slot_hash, uint8_t first_byte)
{
	return (slot_hash ^ first_byte) % FW_PASSES;
}

/* Of a block that is filled to be read. It is the same for every workload, so their ranges may
 * overlap. */
static inline uint64_t
fw_fill_key(const struct fw_plan *plan, uint16_t owner, uint64_t address)
{
	return fw_mix(~fw_slot_hash(plan, owner, owner, address - address % FW_BLOCK));
}

/* Of bytes at an offset. Those of the parts of a buffer may be added in any order. */
uint64_t fw_payload_digest(const uint8_t *data, uint64_t offset, uint64_t length);

/* A key stands for FW_BLOCK bytes, of which these make or check `length`, from `offset` on. */
void fw_payload_make(uint8_t *data, uint64_t key, unsigned int offset, unsigned int length);
bool fw_payload_matches(const uint8_t *data, uint64_t key, unsigned int offset,
			unsigned int length);
