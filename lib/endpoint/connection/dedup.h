/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The duplicate-detection table, or dedup table, records what a completer has done for one
 * connection, on the completer's worker. A tag's bit flips with each write or atomic that succeeds
 * under it. The originator flips its own copy with each answer, so after a loss the two differ in
 * exactly the requests that were done and not answered.
 */
#pragma once

#include "endpoint/connection/stamp.h"

/* Where a connection reads its table: a bit for each tag, and a beat for each tag. */
#define FW_DEDUP_BITS FW_DEDUP_SPACE
#define FW_DEDUP_RESULTS (FW_DEDUP_SPACE + FW_TAGS * FW_BEAT)

/* All zero is blank. */
struct fw_dedup_table {
	struct fw_tag_bits bits;
	bool written;
	uint8_t **results; /* pages of what each tag's last AtomicR returned, or NULL */
};

/* Whether doing it twice could differ from doing it once. */
static inline bool
fw_command_is_deduplicated(uint8_t command)
{
	return command != FW_READ && fw_command_has_epoch(command);
}

static inline void
fw_tag_bits_flip(struct fw_tag_bits *bits, uint16_t tag)
{
	bits->bytes[tag / 8] ^= 1 << tag % 8;
}

/* For up to 32 tags in a row. */
static inline void
fw_tag_bits_flip_run(struct fw_tag_bits *bits, uint16_t first, uint32_t count)
{
	uint64_t mask = ((UINT64_C(1) << count) - 1) << first % 8;

	for (uint8_t *byte = bits->bytes + first / 8; mask != 0; mask >>= 8)
		*byte++ ^= mask;
}

static inline bool
fw_tag_bits_differ(const struct fw_tag_bits *bits, const struct fw_tag_bits *other, uint16_t tag)
{
	return fw_tag_bit(bits, tag) != fw_tag_bit(other, tag);
}

/* `response` is that of a write or an atomic that has succeeded, or of a run of writes. */
void fw_dedup_table_enter(struct fw_dedup_table *dedup, const struct fw_txn *response);

/* Turns a read of FW_DEDUP_SPACE into its response. */
void fw_dedup_table_serve(const struct fw_dedup_table *dedup, struct fw_txn *read);

void fw_dedup_table_free(struct fw_dedup_table *dedup);
