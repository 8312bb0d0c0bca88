/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Sets and checks the flit CRC, on any thread. It is IEEE 802.3's over all 640 bytes, with the CRC
 * field as zero, and its bits reversed.
 */
#pragma once

#include "ualink/dl/flit.h"
#include "ualink/kernel/kernel.h"

/* They lie back to back. */
static inline void
fw_flits_seal(uint8_t *flits, unsigned int count)
{
	for (; count > 0; count--, flits += FW_FLIT)
		fw_store32(flits + FW_FLIT_CRC_AT, fw_link_kernel->find_crc(flits));
}

static inline bool
fw_flit_is_intact(const uint8_t *flit)
{
	return fw_link_kernel->find_crc(flit) == fw_load32(flit + FW_FLIT_CRC_AT);
}
