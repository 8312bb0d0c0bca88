/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The loops of a link that touch every byte or field, on any thread. They are compiled from the
 * templates here, once for each instruction set. Flits lie back to back, and are at most a frame.
 */
#pragma once

#include "ualink/tl/open_run.h"
#include "ualink/tl/stream.h"

enum fw_pack_option {
	FW_PACK_WITHOUT_CRCS = 1 << 0,
	/* The flits are aligned to a cache line, and need a fence before another CPU reads them. */
	FW_PACK_PAST_CACHES = 1 << 1,
};

struct fw_link_kernel {
	/* What a flit's CRC field should hold. */
	uint32_t (*find_crc)(const uint8_t *flit);
	/*
	 * Adds the TL bytes of up to `most` flits to the stream, and returns of how many. It stops
	 * at one that has a wrong CRC, a message or a gap.
	 */
	unsigned int (*unpack)(const uint8_t *flits, unsigned int most, struct fw_tl_stream *stream,
			       bool has_crcs);
	/*
	 * Makes whole flits, with these flit headers and their CRCs, from a stream that has no
	 * messages. Only the last may be short of bytes.
	 */
	void (*pack)(uint8_t *flits, unsigned int count, struct fw_tl_stream *stream,
		     const uint32_t *headers, unsigned int options);
	/* Takes the groups that only go on with these two runs, and grant pool credits. */
	void (*take_groups)(struct fw_group_cursor *cursor, struct fw_open_run *requests,
			    struct fw_open_run *responses);
	/*
	 * Likewise for pairs of groups, from a lower half on. `run` has whole blocks of that kind,
	 * and `riders` is of the other and has no data.
	 */
	void (*take_pairs)(struct fw_group_cursor *cursor, enum fw_txn_kind kind,
			   struct fw_open_run *run, struct fw_open_run *riders);
	/* Copies the whole blocks of some items, which are at least one, past the caches. */
	void (*stream_blocks)(uint8_t *to, const uint8_t *slab, const fw_run_item *items,
			      size_t count);
};

/* Slowest first. */
enum fw_link_kernel_kind {
	FW_LINK_PLAIN,
	FW_LINK_AVX2,
	FW_LINK_VPCLMUL,
	FW_LINK_AVX512,
	FW_LINK_KERNELS,
};

extern const struct fw_link_kernel fw_link_kernel_plain, fw_link_kernel_avx2,
	fw_link_kernel_vpclmul, fw_link_kernel_avx512;

/* The fastest that the CPU has, from start-up on. */
extern const struct fw_link_kernel *fw_link_kernel;

/* For tests. False if the CPU lacks the instructions. */
bool fw_link_kernel_use(enum fw_link_kernel_kind method);
