/* SPDX-License-Identifier: Apache-2.0 */
/* Works out the kernels' tables, at start-up on the main thread. */
#include "ualink/kernel/tables.h"

#include <isa-l/crc.h>

#define WORDS FW_COUNT(fw_crc_powers)
#define POLYNOMIAL UINT32_C(0xedb88320)

uint64_t fw_crc_powers[FW_FLIT / sizeof(uint64_t)] FW_ALIGNED;
uint32_t fw_crc_of_zeros;
uint8_t fw_sector_orders[1 << FW_CONTROL_SECTORS][FW_CONTROL_SECTORS] FW_ALIGNED;

static void
find_crc_constants(void)
{
	static const uint8_t zeros[FW_FLIT];
	/* x^31. A CRC multiplies by x^32, and a reflected product brings one x of its own. */
	uint32_t power = 1;

	for (unsigned int word = WORDS; word-- > 0;) {
		fw_crc_powers[word] = power;
		for (unsigned int bit = 0; bit < 64; bit++)
			power = power >> 1 ^ (power & 1 ? POLYNOMIAL : 0);
	}
	/* What the CRC's preset and final inversion add. */
	fw_crc_of_zeros = crc32_gzip_refl(0, zeros, sizeof(zeros));
}

static void
find_sector_orders(void)
{
	for (unsigned int set = 0; set < FW_COUNT(fw_sector_orders); set++) {
		for (unsigned int left = set, at = 0; left != 0 && at < FW_CONTROL_SECTORS;
		     left &= left - 1) {
			fw_sector_orders[set][at++] = __builtin_ctz(left);
			fw_sector_orders[set][at++] =
				(__builtin_ctz(left) + 1) % FW_CONTROL_SECTORS;
		}
	}
}

void
fw_link_kernel_make_tables(void)
{
	find_crc_constants();
	find_sector_orders();
}
