/* SPDX-License-Identifier: Apache-2.0 */
/* Any header is refused with a reason, or survives being written and parsed again. */
#include <assert.h>
#include <stdlib.h>

#include "files/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	struct fw_npy_header header, again;
	struct fw_error error = {""};

	if (fw_npy_parse(bytes, length, &header, &error) < 0) {
		assert(error.text[0] != '\0');
		return 0;
	}
	assert(header.length <= length);

	char *written = fw_npy_format(FW_UINT8, &header.shape, &length);

	if (fw_npy_parse((const uint8_t *)written, length, &again, &error) < 0 ||
	    !fw_shape_equal(&header.shape, &again.shape))
		abort();
	free(written);
	return 0;
}
