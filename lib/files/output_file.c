/* SPDX-License-Identifier: Apache-2.0 */
#include "files/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "files/folders.h"
#include "files/paths.h"

static int
create_anew(const char *path)
{
	struct fw_draft draft;
	const int descriptor = fw_is_replaceable(path) ? fw_draft_open(&draft, path) : -1;

	if (descriptor >= 0 && fw_draft_publish(&draft) == 0)
		return descriptor;
	if (descriptor >= 0)
		close(descriptor);
	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE);
}

struct fw_output *
fw_output_open(const char *path, struct fw_error *error)
{
	bool standard = strcmp(path, "-") == 0;
	int descriptor;

	if (fw_make_folders_for(path, error) < 0)
		return NULL;
	descriptor = standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : create_anew(path);
	if (descriptor < 0) {
		fw_fail(error, "%s: cannot be written: %s", path, strerror(errno));
		return NULL;
	}
	return fw_output_adopt(descriptor, standard ? "standard output" : path);
}

struct fw_output *
fw_output_adopt(int descriptor, const char *name)
{
	struct fw_output *output = fw_calloc(1, sizeof(*output));

	output->path = fw_format("%s", name);
	output->descriptor = descriptor;
	return output;
}

void
fw_output_flush(struct fw_output *output)
{
	size_t done = 0;

	while (done < output->used && output->failure == 0) {
		ssize_t count =
			write(output->descriptor, output->buffer + done, output->used - done);

		if (count >= 0)
			done += count;
		else if (errno != EINTR)
			output->failure = errno;
	}
	output->used = 0;
}

void
fw_output_write(struct fw_output *output, const void *bytes, size_t length)
{
	const char *next = bytes;

	while (length > 0) {
		size_t part = FW_MIN(length, FW_OUTPUT_BUFFER - output->used);

		memcpy(output->buffer + output->used, next, part);
		output->used += part;
		next += part;
		length -= part;
		if (output->used == FW_OUTPUT_BUFFER)
			fw_output_flush(output);
	}
}

int
fw_output_check(const struct fw_output *output, struct fw_error *error)
{
	if (output->failure == 0)
		return 0;
	return fw_fail(error, "%s: cannot be written: %s", output->path, strerror(output->failure));
}

int
fw_output_close(struct fw_output *output, struct fw_error *error)
{
	int result;

	fw_output_flush(output);
	if (close(output->descriptor) < 0 && output->failure == 0)
		output->failure = errno;
	result = fw_output_check(output, error);
	free(output->path);
	free(output);
	return result;
}
