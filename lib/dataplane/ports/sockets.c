/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds the sockets that a port's driver has opened, on the caller's thread. DPDK neither names
 * them nor closes them on exec, and one that lives on in a child hides this process's death from a
 * memif peer.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system.h"
#include "dataplane/ports/device.h"

static bool
has_name(int socket, bool at_peer, const char *name)
{
	struct sockaddr_storage storage = {0};
	struct sockaddr *address = (struct sockaddr *)&storage;
	const char *path = ((struct sockaddr_un *)address)->sun_path;
	socklen_t length = sizeof(storage);

	if ((at_peer ? getpeername(socket, address, &length)
		     : getsockname(socket, address, &length)) < 0 ||
	    storage.ss_family != AF_UNIX)
		return false;
	path += path[0] == '\0'; /* abstract */
	return strcmp(basename(path), name) == 0;
}

static bool
is_memif_socket(int descriptor, const char *name)
{
	socklen_t length = sizeof(int);
	int type;

	return getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &length) == 0 &&
	       type == SOCK_SEQPACKET &&
	       (has_name(descriptor, false, name) || has_name(descriptor, true, name));
}

static void
for_each_socket(const struct fw_device *device, int (*act)(int socket))
{
	DIR *descriptors = device->memif.is_used ? opendir("/proc/thread-self/fd") : NULL;

	if (device->socket >= 0)
		act(device->socket);
	if (descriptors == NULL)
		return;
	for (const struct dirent *entry; (entry = readdir(descriptors)) != NULL;) {
		const int descriptor = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' &&
		    is_memif_socket(descriptor, device->memif.socket_name))
			act(descriptor);
	}
	closedir(descriptors);
}

static int
set_close_on_exec(int socket)
{
	return fcntl(socket, F_SETFD, FD_CLOEXEC);
}

void
fw_device_close_on_exec(const struct fw_device *device)
{
	for_each_socket(device, set_close_on_exec);
}

void
fw_device_disown(struct fw_device *device)
{
	for_each_socket(device, close);
	fw_close(&device->memif.directory);
}
