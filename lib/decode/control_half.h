/* SPDX-License-Identifier: Apache-2.0 */
/* Splits a control half-flit into its fields, to show and check them. Any thread may call it. */
#pragma once

#include "ualink/tl/field.h"

struct fw_control_field {
	fw_u128 bits;
	uint8_t type;	/* an enum fw_field_type, or more if it is reserved or misplaced */
	uint8_t sector; /* its lowest */
};

/* Lists all but no-ops from the top down, as far as the first bad one. Returns how many. */
static inline unsigned int
fw_control_fields(const uint8_t *half, struct fw_control_field fields[FW_CONTROL_SECTORS])
{
	unsigned int count = 0;

	for (unsigned int end = FW_CONTROL_SECTORS, sectors; end > 0; end -= sectors) {
		const uint32_t top = fw_load32(half + (end - 1) * FW_SECTOR), type = top >> 28;
		struct fw_control_field *field = &fields[count];

		sectors = type < FW_FIELD_TYPES ? fw_field_layouts[type].sectors : 0;
		if (sectors == 0 || end % sectors != 0) {
			*field = (struct fw_control_field){top, FW_FIELD_TYPES, end - 1};
			return count + 1;
		}
		*field = (struct fw_control_field){0, type, end - sectors};
		memcpy(&field->bits, half + field->sector * FW_SECTOR, sectors * FW_SECTOR);
		count += top != 0;
	}
	return count;
}
