/* SPDX-License-Identifier: Apache-2.0 */
/* Makes DPDK's runtime directory on the main thread before the run, and removes it at exit. */
#include "dataplane/eal/runtime_directory.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "base/unix_socket.h"

#define LOCK_TRIES 20
#define LOCK_RETRY_US 1000

static const char *const levels[] = {"dpdk", "dpdk/rte"};
static int base = -1;

/* As DPDK chooses it. */
static const char *
base_path(void)
{
	const char *service = getenv("RUNTIME_DIRECTORY"), *user = getenv("XDG_RUNTIME_DIR");

	if (service != NULL)
		return service;
	if (getuid() == 0)
		return "/var/run";
	return user != NULL ? user : "/tmp";
}

/* Anybody may lock /tmp, so this does not wait for long. */
static bool
lock(int descriptor, int how)
{
	for (unsigned int try = 0; try < LOCK_TRIES; try++) {
		if (flock(descriptor, how | LOCK_NB) == 0)
			return true;
		usleep(LOCK_RETRY_US);
	}
	return false;
}

static void
remove_levels(void)
{
	if (!lock(base, LOCK_EX))
		return;
	for (size_t level = FW_COUNT(levels); level-- > 0;)
		unlinkat(base, levels[level], AT_REMOVEDIR);
}

static bool
make_levels(void)
{
	for (size_t level = 0; level < FW_COUNT(levels); level++) {
		struct stat status;

		mkdirat(base, levels[level], S_IRWXU);
		if (fstatat(base, levels[level], &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
		    (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
			return false;
	}
	return true;
}

/* By a name that is longer than DPDK's. */
static bool
takes_a_socket(void)
{
	const struct fw_address address = fw_socket_address(
		"%s/%s/flitway-probe-%010d", base_path(), levels[FW_COUNT(levels) - 1], getpid());
	struct fw_claim claim;

	if (address.length > sizeof(address.name) || fw_claim_take(&claim, &address) < 0)
		return false;
	fw_claim_release(&claim);
	return true;
}

int
fw_runtime_directory_hold(void)
{
	int hold = open(base_path(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (hold >= 0 && base < 0) {
		base = openat(hold, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		/* Before DPDK registers the removal of its socket, so this comes after that. */
		atexit(remove_levels);
	}
	if (hold >= 0 && !(lock(hold, LOCK_SH) && make_levels() && takes_a_socket()))
		fw_close(&hold);
	return hold;
}
