/* SPDX-License-Identifier: Apache-2.0 */
/* Writes an array as raw elements or as a .npy file, on the caller's thread. */
#include <errno.h>
#include <stdlib.h>

#include "files/npy.h"
#include "files/output_file.h"
#include "files/paths.h"

int
fw_array_write(const char *path, enum fw_dtype dtype, const void *elements, uint64_t count,
	       const struct fw_shape *shape, struct fw_error *error)
{
	const size_t length = count * fw_dtype_size(dtype);
	const struct fw_shape flat = {1, {count}};
	size_t header_length = 0;
	struct fw_draft draft;
	char *header = NULL;
	int result = 0;

	if (fw_has_extension(path, ".npz"))
		return fw_fail(error, "%s: cannot write an .npz archive; name a .npy file", path);
	if (fw_draft_open(&draft, path, error) < 0)
		return -1;
	if (shape == NULL || fw_shape_count(shape) != count)
		shape = &flat;
	if (fw_has_extension(path, ".npy"))
		header = fw_npy_format(dtype, shape, &header_length);
	if (fw_write_all(draft.descriptor, header, header_length) < header_length ||
	    fw_write_all(draft.descriptor, elements, length) < length)
		result = fw_cannot_write(path, errno, error);
	free(header);
	return fw_draft_close(&draft, result, error);
}
