/* SPDX-License-Identifier: Apache-2.0 */
#include "base/files.h"

#include <errno.h>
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

void
fw_limit_raise(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

bool
fw_same_file(const char *path, const char *other)
{
	struct stat first, second;

	return stat(path, &first) == 0 && stat(other, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
