/* SPDX-License-Identifier: Apache-2.0 */
#include "fec/field.h"

struct fw_galois fw_galois;

void
fw_galois_init(void)
{
	unsigned int element = 1;

	fw_galois.log[0] = FW_LOG_OF_ZERO;
	for (unsigned int exponent = 0; exponent < FW_GALOIS_ORDER; exponent++) {
		fw_galois.power[exponent] = fw_galois.power[exponent + FW_GALOIS_ORDER] = element;
		fw_galois.log[element] = exponent;
		element <<= 1;
		if (element > FW_GALOIS_ORDER)
			element ^= FW_GALOIS_POLYNOMIAL;
	}
}
