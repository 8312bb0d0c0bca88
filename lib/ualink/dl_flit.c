/* SPDX-License-Identifier: Apache-2.0 */
#include "ualink/dl_flit.h"

#include <isa-l/crc.h>

/*
 * The CRC is defined over a flit whose CRC field is zero, and a received flit is read-only. A CRC
 * is linear, so these tables take the field's own part out of the CRC of all 640 bytes.
 */
static uint32_t part_of_byte[4][256];

__attribute__((constructor)) static void
fill_tables(void)
{
	uint8_t field[4] = {0};
	uint32_t of_zeros = crc32_gzip_refl(0, field, sizeof(field));

	for (unsigned int place = 0; place < 4; place++) {
		for (uint32_t value = 0; value < 256; value++) {
			fw_store32(field, value << 8 * place);
			part_of_byte[place][value] =
				crc32_gzip_refl(0, field, sizeof(field)) ^ of_zeros;
		}
	}
}

static uint32_t
reverse_bits(uint32_t value)
{
	value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
	value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
	value = (value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f);
	return __builtin_bswap32(value);
}

static uint32_t
crc_of(const uint8_t *flit)
{
	const uint8_t *field = flit + FW_FLIT_CRC_AT;

	return reverse_bits(crc32_gzip_refl(0, flit, FW_FLIT) ^ part_of_byte[0][field[0]] ^
			    part_of_byte[1][field[1]] ^ part_of_byte[2][field[2]] ^
			    part_of_byte[3][field[3]]);
}

void
fw_flits_seal(uint8_t *flits, unsigned int count)
{
	for (uint8_t *flit = flits; flit < flits + count * FW_FLIT; flit += FW_FLIT)
		fw_store32(flit + FW_FLIT_CRC_AT, crc_of(flit));
}

bool
fw_flit_is_intact(const uint8_t *flit)
{
	return crc_of(flit) == fw_load32(flit + FW_FLIT_CRC_AT);
}
