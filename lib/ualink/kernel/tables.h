/* SPDX-License-Identifier: Apache-2.0 */
/* The tables that all kernels share. Any thread reads them after start-up. */
#pragma once

#include "ualink/dl/flit.h"
#include "ualink/tl/field.h"

/* A power of x for each word of a flit, and the CRC of a flit of zeros. */
extern uint64_t fw_crc_powers[FW_FLIT / sizeof(uint64_t)];
extern uint32_t fw_crc_of_zeros;

/* By a set of sectors: each of its first four, and the sector after that one. */
extern uint8_t fw_sector_orders[1 << FW_CONTROL_SECTORS][FW_CONTROL_SECTORS];

void fw_link_kernel_make_tables(void);
