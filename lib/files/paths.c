/* SPDX-License-Identifier: Apache-2.0 */
#include "files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "files/folders.h"

bool
fw_would_overwrite(const char *output, const char *input)
{
	struct stat status;

	input = strcmp(input, "-") == 0 ? "/dev/stdin" : input;
	output = strcmp(output, "-") == 0 ? "/dev/stdout" : output;
	return stat(input, &status) == 0 && S_ISREG(status.st_mode) && fw_same_file(output, input);
}

bool
fw_is_replaceable(const char *path)
{
	struct stat status;

	return lstat(path, &status) < 0 || (S_ISREG(status.st_mode) && access(path, W_OK) == 0);
}

int
fw_make_folders_for(const char *path, struct fw_error *error)
{
	const char *slash = strrchr(path, '/');
	char *folder;
	int result = 0;

	if (slash == NULL || slash == path)
		return 0;
	folder = fw_format("%.*s", (int)(slash - path), path);
	/* /dev need not be writable for /dev/null to be. */
	if (access(folder, F_OK) < 0)
		result = fw_make_folders(folder, error);
	free(folder);
	return result;
}

int
fw_temporary_file(struct fw_error *error)
{
	const char *chosen = getenv("TMPDIR"),
		   *folder = chosen != NULL && *chosen != '\0' ? chosen : "/tmp";
	char *path = fw_format("%s/flitway-XXXXXX", folder);
	int descriptor = mkostemp(path, O_CLOEXEC);

	if (descriptor >= 0)
		unlink(path);
	else
		fw_fail(error, "cannot make a temporary file in %s: %s", folder, strerror(errno));
	free(path);
	return descriptor;
}
