/* SPDX-License-Identifier: Apache-2.0 */
/* Reads and writes an array as raw elements or as a .npy file, on the caller's thread. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "files/npy.h"
#include "files/output_file.h"
#include "files/paths.h"

#define ZIP_MAGIC "PK\3\4"
#define ZIP_NAME_LENGTH_OFFSET 26
#define ZIP_NAME_OFFSET 30
#define CHUNK_BYTES 16384

struct array_file {
	int descriptor;
	struct fw_npy_header layout; /* of length 0 in a raw file */
	struct fw_array_info info;
};

static int
read_at(const struct array_file *file, void *to, size_t length, uint64_t offset,
	struct fw_error *error)
{
	for (size_t done = 0; done < length;) {
		ssize_t got =
			pread(file->descriptor, (char *)to + done, length - done, offset + done);

		if (got > 0)
			done += got;
		else if (got == 0)
			return fw_fail(error, "shrank while it was read");
		else if (errno != EINTR)
			return fw_fail(error, "%s", strerror(errno));
	}
	return 0;
}

/* A zip archive whose first member is a .npy. The magic alone could be raw data. */
static bool
is_npz(const uint8_t *bytes, size_t length)
{
	if (length < ZIP_NAME_OFFSET || memcmp(bytes, ZIP_MAGIC, strlen(ZIP_MAGIC)) != 0)
		return false;

	size_t name_end = ZIP_NAME_OFFSET + bytes[ZIP_NAME_LENGTH_OFFSET] +
			  256 * bytes[ZIP_NAME_LENGTH_OFFSET + 1];

	return name_end <= length && memcmp(bytes + name_end - 4, ".npy", 4) == 0;
}

static int
read_header(struct array_file *file, const char *path, uint64_t size, struct fw_error *error)
{
	size_t length = FW_MIN(size, FW_NPY_MAX_HEADER);
	uint8_t *start = fw_realloc(NULL, length + 1, 1);
	int status = read_at(file, start, length, 0, error);

	if (status == 0 && is_npz(start, length)) {
		status = fw_fail(error, "is an .npz archive; unzip it, and name one .npy file");
	} else if (status == 0 &&
		   (fw_npy_has_magic(start, length) || fw_has_extension(path, ".npy"))) {
		/* The name counts too: what is left of a cut-off .npy must not pass for raw. */
		file->info.is_npy = true;
		status = fw_npy_parse(start, length, &file->layout, error);
	}
	free(start);
	return status;
}

static int
describe_raw(struct array_file *file, enum fw_dtype stated, uint64_t size, struct fw_error *error)
{
	struct fw_array_info *info = &file->info;

	info->dtype = stated == FW_DTYPES ? FW_FP32 : stated;

	size_t element_size = fw_dtype_size(info->dtype);

	if (size % element_size != 0)
		return fw_fail(error,
			       "its %" PRIu64 " bytes are no multiple of %zu, the size of %s", size,
			       element_size, fw_dtype_names[info->dtype]);
	file->layout.element_size = element_size;
	info->count = size / element_size;
	info->shape = (struct fw_shape){1, {info->count}};
	return 0;
}

static int
describe_npy(struct fw_array_info *info, const struct fw_npy_header *header, enum fw_dtype stated,
	     uint64_t size, struct fw_error *error)
{
	uint64_t present = (size - header->length) / header->element_size;
	/* NumPy has no bf16, so it is often saved as a view of 16-bit integers. */
	const bool is_view =
		stated == FW_BF16 && (header->dtype == FW_UINT16 || header->dtype == FW_INT16);

	info->names_dtype = header->dtype != FW_DTYPES && !is_view;
	info->dtype = info->names_dtype ? header->dtype : stated;
	info->count = header->count;
	info->shape = header->shape;
	if (stated != FW_DTYPES && stated != info->dtype)
		return fw_fail(error, "holds %s, but dtype is %s", fw_dtype_names[info->dtype],
			       fw_dtype_names[stated]);
	if (!info->names_dtype &&
	    (!fw_npy_is_untyped(stated) || fw_dtype_size(stated) != header->element_size))
		return fw_fail(error, "holds untyped %zu-byte elements, so dtype must be %s",
			       header->element_size,
			       header->element_size == 1 ? "fp8e4m3 or fp8e5m2" : "bf16");
	if (present < header->count)
		return fw_fail(error, "cut off after %" PRIu64 " of %" PRIu64 " elements", present,
			       header->count);
	return 0;
}

/* Whether or not it fails, the descriptor must be closed. */
static int
open_array(struct array_file *file, const char *path, enum fw_dtype stated, struct fw_error *error)
{
	static const char *const compressed[] = {".gz", ".zst", ".lz4", ".xz", ".bz2"};
	struct stat status;

	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	*file = (struct array_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
	if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0)
		return fw_fail(error, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return fw_fail(error, "is not a regular file");
	/* Any bytes may be raw elements, so only the name can tell. */
	for (size_t index = 0; index < FW_COUNT(compressed); index++) {
		if (fw_has_extension(path, compressed[index]))
			return fw_fail(error, "is compressed; unpack it first");
	}
	if (read_header(file, path, status.st_size, error) < 0)
		return -1;
	if (file->info.is_npy)
		return describe_npy(&file->info, &file->layout, stated, status.st_size, error);
	return describe_raw(file, stated, status.st_size, error);
}

/* The file's first index runs fastest, and the last one must in `elements`. */
static int
read_transposed(const struct array_file *file, uint8_t *elements, struct fw_error *error)
{
	const struct fw_shape *shape = &file->info.shape;
	size_t size = file->layout.element_size;
	uint64_t total = file->info.count * size;
	uint64_t index[FW_MAX_DIMENSIONS] = {0}, strides[FW_MAX_DIMENSIONS] = {0};
	uint64_t stride = size, place = 0;
	uint8_t chunk[CHUNK_BYTES];

	for (unsigned int axis = shape->dimensions; axis-- > 0; stride *= shape->sizes[axis])
		strides[axis] = stride;
	for (uint64_t at = 0; at < total; at += size) {
		if (at % CHUNK_BYTES == 0 && read_at(file, chunk, FW_MIN(total - at, CHUNK_BYTES),
						     file->layout.length + at, error) < 0)
			return -1;
		memcpy(elements + place, chunk + at % CHUNK_BYTES, size);
		for (unsigned int axis = 0; axis < shape->dimensions; axis++) {
			place += strides[axis];
			if (++index[axis] < shape->sizes[axis])
				break;
			place -= index[axis] * strides[axis];
			index[axis] = 0;
		}
	}
	return 0;
}

static void
reverse_bytes(uint8_t *element, size_t size)
{
	for (size_t low = 0, high = size - 1; low < high; low++, high--) {
		uint8_t byte = element[low];

		element[low] = element[high];
		element[high] = byte;
	}
}

static int
read_elements(const struct array_file *file, uint8_t *elements, uint64_t count,
	      struct fw_error *error)
{
	size_t size = file->layout.element_size;
	int status;

	if (file->info.count != count)
		return fw_fail(error, "holds %" PRIu64 " elements, not %" PRIu64, file->info.count,
			       count);
	if (file->layout.fortran_order)
		status = read_transposed(file, elements, error);
	else
		status = read_at(file, elements, count * size, file->layout.length, error);
	if (status == 0 && file->layout.big_endian)
		for (uint64_t i = 0; i < count; i++)
			reverse_bytes(elements + i * size, size);
	return status;
}

int
fw_array_probe(const char *path, enum fw_dtype dtype, struct fw_array_info *info,
	       struct fw_error *error)
{
	struct array_file file;
	int status = open_array(&file, path, dtype, error);

	*info = file.info;
	fw_close(&file.descriptor);
	return status < 0 ? fw_fail_within(error, "%s", path) : 0;
}

int
fw_array_read(const char *path, enum fw_dtype dtype, void *elements, uint64_t count,
	      struct fw_error *error)
{
	struct array_file file;
	int status = open_array(&file, path, dtype, error);

	if (status == 0)
		status = read_elements(&file, elements, count, error);
	fw_close(&file.descriptor);
	return status < 0 ? fw_fail_within(error, "%s", path) : 0;
}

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
