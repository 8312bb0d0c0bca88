/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Sets and checks the flit CRC, on any thread. It is IEEE 802.3's over all 640 bytes, with the CRC
 * field as zero, and its bits reversed.
 */
#pragma once

#include "base/common.h"

/* Ways to compute it, slowest first. The fastest that the CPU has is chosen at start-up. */
enum fw_crc_method {
	FW_CRC_LIBRARY,
	FW_CRC_PCLMUL,
	FW_CRC_VPCLMUL,
	FW_CRC_AVX512,
	FW_CRC_METHODS,
};

/* For tests. False if the CPU lacks the instructions. */
bool fw_flit_crc_use(enum fw_crc_method method);

/* These take flits that lie back to back. */
void fw_flits_seal(uint8_t *flits, unsigned int count);

/* Bit n of the result is set if flit n has a wrong CRC. `count` is at most 32. */
uint32_t fw_flits_find_damaged(const uint8_t *flits, unsigned int count);

static inline bool
fw_flit_is_intact(const uint8_t *flit)
{
	return fw_flits_find_damaged(flit, 1) == 0;
}
