/* SPDX-License-Identifier: Apache-2.0 */
#include "files/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"

#define ACL "system.posix_acl_access"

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

/* Also takes away one that the folder has passed on. */
static bool
copy_acl(int descriptor, const char *path)
{
	char *acl = fw_realloc(NULL, XATTR_SIZE_MAX, 1);
	const ssize_t length = getxattr(path, ACL, acl, XATTR_SIZE_MAX);
	const bool has_none = length < 0 && (errno == ENODATA || errno == ENOTSUP);
	const bool is_copied =
		has_none
			? fremovexattr(descriptor, ACL) == 0 || errno == ENODATA || errno == ENOTSUP
			: length >= 0 && fsetxattr(descriptor, ACL, acl, length, 0) == 0;

	free(acl);
	return is_copied;
}

/* A mode means something else under another group or ACL, so then only the owner's part is kept. */
static void
copy_access(int descriptor, const char *path, const struct stat *old)
{
	const bool has_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
			       fchown(descriptor, -1, old->st_gid) == 0;
	const bool ignores_group = (old->st_mode >> 3 & S_IRWXO) == (old->st_mode & S_IRWXO);
	const bool is_alike = (has_group || ignores_group) && copy_acl(descriptor, path);

	/* Some file systems have no modes, so a failure is no error. */
	fchmod(descriptor, old->st_mode & (is_alike ? ACCESSPERMS : S_IRWXU));
}

int
fw_draft_open(struct fw_draft *draft, const char *path)
{
	static atomic_uint serial;
	struct stat old;
	const bool replaces = stat(path, &old) == 0 && S_ISREG(old.st_mode);
	char *resolved = replaces ? realpath(path, NULL) : NULL;
	const char *slash;
	int descriptor;

	*draft = (struct fw_draft){.target = fw_format("%s", resolved != NULL ? resolved : path)};
	free(resolved);
	slash = strrchr(draft->target, '/');
	do {
		free(draft->path);
		draft->path = fw_format("%.*s.flitway-%d-%u.tmp",
					slash != NULL ? (int)(slash - draft->target) + 1 : 0,
					draft->target, getpid(), serial++);
		descriptor = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				  replaces ? old.st_mode & S_IRWXU : DEFFILEMODE);
	} while (descriptor < 0 && errno == EEXIST);
	if (descriptor < 0) {
		free(draft->path);
		free(draft->target);
	} else if (replaces) {
		copy_access(descriptor, draft->target, &old);
	}
	return descriptor;
}

void
fw_draft_discard(struct fw_draft *draft)
{
	const int cause = errno;

	unlink(draft->path);
	free(draft->path);
	free(draft->target);
	errno = cause;
}

int
fw_draft_publish(struct fw_draft *draft)
{
	const int result = rename(draft->path, draft->target);

	fw_draft_discard(draft);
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
