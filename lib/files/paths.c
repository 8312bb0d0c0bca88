/* SPDX-License-Identifier: Apache-2.0 */
/* Makes folders and compares paths, on the caller's thread. */
#include "files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

int
fw_make_folders(const char *path, struct fw_error *error)
{
	/* With the final "/.", a file in the folder's place is an error too. */
	char *inside = fw_format("%s/.", path);
	int result = 0;

	if (path[0] == '\0')
		result = fw_fail(error, "a folder's name is empty");
	for (char *slash = inside; result == 0 && (slash = strchr(slash + 1, '/')) != NULL;) {
		*slash = '\0';
		if (mkdir(inside, 0777) < 0 && errno != EEXIST)
			result = fw_fail(error, "cannot make the folder %s: %s", inside,
					 strerror(errno));
		*slash = '/';
	}
	if (result == 0 && access(inside, W_OK | X_OK) < 0)
		result = fw_fail(error, "cannot write in %s: %s", path, strerror(errno));
	free(inside);
	return result;
}

char *
fw_folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	if (slash == NULL)
		return fw_format(".");
	return fw_format("%.*s", (int)FW_MAX(slash - path, 1), path);
}

int
fw_make_folders_for(const char *path, struct fw_error *error)
{
	char *folder = fw_folder_of(path);
	/* /dev need not be writable for /dev/null to be. */
	const int result = access(folder, F_OK) == 0 ? 0 : fw_make_folders(folder, error);

	free(folder);
	return result;
}

bool
fw_same_file(const char *path, const char *other)
{
	struct stat first, second;

	return stat(path, &first) == 0 && stat(other, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool
fw_would_overwrite(const char *output, const char *input)
{
	struct stat status;

	input = strcmp(input, "-") == 0 ? "/dev/stdin" : input;
	output = strcmp(output, "-") == 0 ? "/dev/stdout" : output;
	return stat(input, &status) == 0 && S_ISREG(status.st_mode) && fw_same_file(output, input);
}

bool
fw_has_extension(const char *path, const char *extension)
{
	const char *dot = strrchr(path, '.');

	return dot != NULL && strcasecmp(dot, extension) == 0;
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

void
fw_limit_raise(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}
