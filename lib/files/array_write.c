/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "files/folders.h"
#include "files/npy.h"

struct contents {
	char *header;
	size_t header_length;
	const void *elements;
	size_t length;
};

static int
make_folder_of(const char *path, struct fw_error *error)
{
	const char *slash = strrchr(path, '/');
	char *folder;
	int status;

	if (slash == NULL || slash == path)
		return 0;
	folder = fw_format("%.*s", (int)(slash - path), path);
	status = fw_make_folders(folder, error);
	free(folder);
	return status;
}

static bool
put(FILE *stream, const void *bytes, size_t length)
{
	return length == 0 || fwrite(bytes, 1, length, stream) == length;
}

/* `stream` comes straight from fopen(), and may be NULL. */
static int
write_and_close(FILE *stream, const struct contents *contents, struct fw_error *error)
{
	int status = 0;

	if (stream == NULL || !put(stream, contents->header, contents->header_length) ||
	    !put(stream, contents->elements, contents->length))
		status = fw_fail(error, "%s", strerror(errno));
	if (stream != NULL && fclose(stream) != 0 && status == 0)
		status = fw_fail(error, "%s", strerror(errno));
	return status;
}

static int
replace(const char *path, const struct contents *contents, struct fw_error *error)
{
	struct fw_draft draft;
	const int descriptor = fw_draft_open(&draft, path);
	FILE *stream;

	if (descriptor < 0)
		return fw_fail(error, "%s", strerror(errno));
	stream = fdopen(descriptor, "w");
	if (stream == NULL)
		close(descriptor);
	if (write_and_close(stream, contents, error) < 0) {
		fw_draft_discard(&draft);
		return -1;
	}
	return fw_draft_publish(&draft) < 0 ? fw_fail(error, "%s", strerror(errno)) : 0;
}

static int
store(const char *path, const struct contents *contents, struct fw_error *error)
{
	struct stat old;

	if (stat(path, &old) < 0)
		return make_folder_of(path, error) < 0 ? -1 : replace(path, contents, error);
	/* A device or a pipe is written to, never replaced. */
	if (!S_ISREG(old.st_mode))
		return write_and_close(fopen(path, "we"), contents, error);
	return replace(path, contents, error);
}

int
fw_array_write(const char *path, enum fw_dtype dtype, const void *elements, uint64_t count,
	       const struct fw_shape *shape, struct fw_error *error)
{
	struct contents contents = {.elements = elements, .length = count * fw_dtype_size(dtype)};
	const struct fw_shape flat = {1, {count}};

	if (fw_has_extension(path, ".npz"))
		return fw_fail(error, "%s: cannot write an .npz archive; name a .npy file", path);
	if (shape == NULL || fw_shape_count(shape) != count)
		shape = &flat;
	if (fw_has_extension(path, ".npy"))
		contents.header = fw_npy_format(dtype, shape, &contents.header_length);

	int status = store(path, &contents, error);

	free(contents.header);
	return status < 0 ? fw_fail_within(error, "%s", path) : 0;
}
