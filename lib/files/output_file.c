/* SPDX-License-Identifier: Apache-2.0 */
/* Locks, opens and replaces outputs, on the caller's thread. */
#include "files/output_file.h"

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
#include "base/random.h"
#include "base/system.h"
#include "files/paths.h"

#define ACL "system.posix_acl_access"

/* Every lock on a file starts at its first byte, and its length says who holds it. */
enum holder {
	SOLE_WRITER = 0,
	FIRST_PEER = 1,
	SECOND_PEER = 2,
};

static bool
is_standard(const char *path)
{
	return strcmp(path, "-") == 0;
}

int
fw_cannot_write(const char *path, int cause, struct fw_error *error)
{
	return fw_fail(error, "%s: cannot be written: %s",
		       is_standard(path) ? "standard output" : path,
		       cause == ETIMEDOUT ? "its reader takes nothing" : strerror(cause));
}

static int
refuse_second_writer(int descriptor, const char *path, struct fw_error *error)
{
	close(descriptor);
	return fw_fail(error, "%s: another process is writing it; give each its own output", path);
}

static int
lock_output(const char *path, enum holder holder, struct fw_error *error)
{
	struct flock lock = {.l_type = F_WRLCK, .l_len = holder};
	struct stat status;
	int descriptor;

	if (fw_make_folders_for(path, error) < 0)
		return -1;
	descriptor = is_standard(path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
				       : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, DEFFILEMODE);
	if (descriptor < 0)
		return fw_cannot_write(path, errno, error);
	/* Pipes and devices may be shared. A file system that has no locks is no error. */
	if (is_standard(path) || fstat(descriptor, &status) < 0 || !S_ISREG(status.st_mode) ||
	    fcntl(descriptor, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES))
		return descriptor;
	if (holder == SOLE_WRITER || fcntl(descriptor, F_OFD_GETLK, &lock) < 0 ||
	    lock.l_len != FIRST_PEER + SECOND_PEER - holder)
		return refuse_second_writer(descriptor, path, error);
	close(descriptor);
	return FW_WRITTEN_BY_PEER;
}

int
fw_lock_output(const char *path, struct fw_error *error)
{
	return lock_output(path, SOLE_WRITER, error);
}

int
fw_empty_output(int descriptor, const char *path, struct fw_error *error)
{
	/* A pipe or a device has nothing to lose, and says so with EINVAL. */
	if (is_standard(path) || ftruncate(descriptor, 0) == 0 || errno == EINVAL)
		return 0;
	return fw_cannot_write(path, errno, error);
}

static int
open_output(const char *path, enum holder holder, struct fw_error *error)
{
	int descriptor = lock_output(path, holder, error);

	if (descriptor >= 0 && fw_empty_output(descriptor, path, error) < 0)
		fw_close(&descriptor);
	return descriptor;
}

int
fw_open_output(const char *path, struct fw_error *error)
{
	return open_output(path, SOLE_WRITER, error);
}

int
fw_open_shared_output(const char *path, unsigned int side, struct fw_error *error)
{
	return open_output(path, side == 0 ? FIRST_PEER : SECOND_PEER, error);
}

/*
 * The lock is on one byte of the folder, chosen by the file's name. A folder takes only shared
 * locks, so each process takes its own and then looks for another's.
 */
int
fw_reserve_output(const char *path, struct fw_error *error)
{
	struct flock lock = {.l_type = F_RDLCK, .l_len = 1};
	struct stat status;
	char *folder;
	int descriptor;

	if (fw_make_folders_for(path, error) < 0)
		return -1;
	/* A folder that may be written but not read can only be left unlocked. */
	folder = fw_folder_of(path);
	descriptor = open(folder, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		descriptor = open(folder, O_PATH | O_CLOEXEC);
	free(folder);
	if (descriptor < 0)
		return fw_cannot_write(path, errno, error);
	for (const char *letter = basename(path); *letter != '\0'; letter++)
		lock.l_start = (off_t)(fw_subseed(lock.l_start, *letter) >> 2);
	if ((stat(path, &status) == 0 && !S_ISREG(status.st_mode)) ||
	    fcntl(descriptor, F_OFD_SETLK, &lock) < 0)
		return descriptor;
	lock.l_type = F_WRLCK;
	if (fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
		return refuse_second_writer(descriptor, path, error);
	return descriptor;
}

size_t
fw_write_all(int descriptor, const void *bytes, size_t length)
{
	size_t done = 0;

	while (done < length) {
		const ssize_t count = write(descriptor, (const char *)bytes + done, length - done);

		if (count < 0 && errno != EINTR)
			break;
		done += FW_MAX(count, 0);
	}
	return done;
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

static void
create_beside(struct fw_draft *draft, mode_t mode)
{
	static atomic_uint serial;
	char *folder = fw_folder_of(draft->target);

	do {
		free(draft->path);
		draft->path = fw_format("%s/.flitway-%d-%u.tmp", folder, getpid(), serial++);
		draft->descriptor =
			open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	} while (draft->descriptor < 0 && errno == EEXIST);
	free(folder);
}

int
fw_draft_open(struct fw_draft *draft, const char *path, struct fw_error *error)
{
	struct stat old;
	const bool replaces = stat(path, &old) == 0 && S_ISREG(old.st_mode);
	char *resolved;

	*draft = (struct fw_draft){.descriptor = -1, .old_file = -1, .name = path};
	if (is_standard(path) || (!replaces && lstat(path, &old) == 0))
		return (draft->descriptor = fw_open_output(path, error)) < 0 ? -1 : 0;
	if (replaces ? (draft->old_file = fw_lock_output(path, error)) < 0
		     : fw_make_folders_for(path, error) < 0)
		return -1;
	resolved = realpath(path, NULL);
	draft->target = fw_format("%s", resolved != NULL ? resolved : path);
	free(resolved);
	create_beside(draft, replaces ? old.st_mode & S_IRWXU : DEFFILEMODE);
	if (draft->descriptor >= 0 && replaces)
		copy_access(draft->descriptor, draft->target, &old);
	if (draft->descriptor >= 0)
		return 0;
	/* A file may be writable in a folder that is not. */
	if (!replaces || errno == ENOSPC || errno == EDQUOT)
		return fw_draft_close(draft, fw_cannot_write(path, errno, error), error);
	fw_draft_close(draft, -1, error);
	*draft = (struct fw_draft){fw_open_output(path, error), -1, path, NULL, NULL};
	return draft->descriptor < 0 ? -1 : 0;
}

int
fw_draft_close(struct fw_draft *draft, int result, struct fw_error *error)
{
	if (draft->descriptor >= 0 && close(draft->descriptor) < 0 && result == 0)
		result = fw_cannot_write(draft->name, errno, error);
	if (draft->path != NULL && result == 0 && rename(draft->path, draft->target) < 0)
		result = fw_cannot_write(draft->name, errno, error);
	if (draft->path != NULL && result < 0)
		unlink(draft->path);
	fw_close(&draft->old_file);
	free(draft->path);
	free(draft->target);
	return result;
}
