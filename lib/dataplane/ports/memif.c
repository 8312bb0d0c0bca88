/* SPDX-License-Identifier: Apache-2.0 */
/* Opens ports that are named memif:PATH, on the main thread before the run. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "dataplane/ports/device.h"
#include "dataplane/ports/memif_relay.h"

/*
 * DPDK is given the socket as /proc/self/fd/N/NAME, so the directory may be of any length and hold
 * any characters. The name must fit the rest of a socket address, and DPDK's syntax.
 */
#define LONGEST_NAME 80
#define SYNTAX ",=[]"

static int
open_directory(struct fw_device *device, struct fw_error *error)
{
	char *path = fw_format("%s", device->name + strlen(FW_MEMIF_PREFIX));
	const char *directory = dirname(path);
	struct stat status;
	int result = 0;

	device->memif.directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (device->memif.directory < 0 || fstat(device->memif.directory, &status) < 0 ||
	    faccessat(AT_FDCWD, directory, R_OK | W_OK | X_OK, AT_EACCESS) < 0)
		result = fw_fail(
			error, "directory %s: %s; make it, or name one that this user can write to",
			directory, strerror(errno));
	else
		snprintf(device->identity, sizeof(device->identity), "memif %ju %ju %s",
			 (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
			 device->memif.socket_name);
	free(path);
	return result;
}

static int
check(struct fw_device *device, struct fw_error *error)
{
	const char *name = device->memif.socket_name;
	struct stat status;

	if (name[0] == '\0')
		return fw_fail(error, "the path must end in a name for the socket");
	if (strlen(name) > LONGEST_NAME || strpbrk(name, SYNTAX) != NULL)
		return fw_fail(error,
			       "the socket's name may have at most %d bytes, and none of `" SYNTAX
			       "`; rename it",
			       LONGEST_NAME);
	if (open_directory(device, error) < 0)
		return -1;
	if (fstatat(device->memif.directory, name, &status, 0) == 0 && !S_ISSOCK(status.st_mode))
		return fw_fail(error,
			       "a file that is not a socket is in the way; choose another path");
	return 0;
}

static int
probe_at(struct fw_device *device, const char *path, struct fw_error *error)
{
	/* A slot holds any frame whole. */
	char *arguments = fw_format(
		"net_memif_fw%u,role=%s,id=%u,bsize=%u,rsize=%u,socket-abstract=no,socket=%s",
		device->number, device->memif.serves ? "server" : "client", device->memif.id,
		FW_FRAME_LARGE, FW_MEMIF_RING_ORDER + (device->user_count > 1 ? 2 : 0), path);
	const int result = fw_device_probe(device, arguments);

	free(arguments);
	if (result < 0)
		return fw_fail(
			error,
			"DPDK's memif driver cannot open it; check that the driver is installed");
	return 0;
}

static int
refuse_socket(struct fw_error *error)
{
	return fw_fail(error, "%s",
		       errno == EADDRINUSE || errno == EEXIST
			       ? "another process is already serving this socket; "
				 "stop that one, or choose another path"
			       : strerror(errno));
}

/* The driver binds to `path`, whose descriptor stands for `hiding` meanwhile. */
static int
probe_hidden(struct fw_device *device, const char *path, int directory, int hiding,
	     struct fw_error *error)
{
	const char *name = device->memif.socket_name;
	int result;

	if (dup3(hiding, device->memif.directory, O_CLOEXEC) < 0)
		return refuse_socket(error);
	result = probe_at(device, path, error);
	if (result == 0)
		device->memif.relay = fw_memif_relay_create(path);
	if (result == 0 &&
	    (device->memif.relay == NULL || fchmodat(hiding, name, S_IRUSR | S_IWUSR, 0) < 0 ||
	     linkat(hiding, name, directory, name, 0) < 0))
		return refuse_socket(error);
	if (dup3(directory, device->memif.directory, O_CLOEXEC) < 0)
		return refuse_socket(error);
	return result;
}

/*
 * Whoever connects is taken for the node at the far end. The driver's socket has the umask's mode,
 * and the umask is the whole program's. So it is made in a private folder, and shown once it is
 * private too.
 */
static int
serve_privately(struct fw_device *device, const char *path, struct fw_error *error)
{
	int directory = fcntl(device->memif.directory, F_DUPFD_CLOEXEC, 0), hiding = -1, result;
	char *folder = fw_format("/proc/self/fd/%d/.flitway-XXXXXX", directory);
	const bool is_made = fw_socket_path_clear(path) == 0 && mkdtemp(folder) != NULL;

	if (is_made && chmod(folder, S_IRWXU) == 0)
		hiding = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	result = hiding < 0 ? refuse_socket(error)
			    : probe_hidden(device, path, directory, hiding, error);
	if (hiding >= 0)
		unlinkat(hiding, device->memif.socket_name, 0);
	if (is_made)
		rmdir(folder);
	fw_close(&hiding);
	fw_close(&directory);
	free(folder);
	return result;
}

static int
probe(struct fw_device *device, struct fw_error *error)
{
	/* The driver knows a socket that it has already by its path. */
	const struct fw_device *owner =
		device->memif.sibling != NULL ? device->memif.sibling : device;
	char *path =
		fw_format("/proc/self/fd/%d/%s", owner->memif.directory, device->memif.socket_name);
	const int result = device->memif.serves && owner == device
				   ? serve_privately(device, path, error)
				   : probe_at(device, path, error);

	free(path);
	return result;
}

const struct fw_device_kind fw_memif_kind = {.check = check, .probe = probe};
