/* SPDX-License-Identifier: Apache-2.0 */
/* Binds and connects Unix sockets and passes descriptors, on the caller's thread. */
#include "base/unix_socket.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

union rights {
	char bytes[CMSG_SPACE(FW_MOST_PASSED_DESCRIPTORS * sizeof(int))];
	struct cmsghdr header;
};

struct fw_address
fw_socket_address(const char *format, ...)
{
	struct fw_address address = {.name.sun_family = AF_UNIX};
	const size_t room = sizeof(address.name.sun_path);
	va_list arguments;
	size_t length;

	va_start(arguments, format);
	length = vsnprintf(address.name.sun_path, room, format, arguments);
	va_end(arguments);
	address.length =
		offsetof(struct sockaddr_un, sun_path) + (length < room ? length : room + 1);
	return address;
}

int
fw_socket_connect(const struct fw_address *address, int type)
{
	int connection = socket(AF_UNIX, type | SOCKET_FLAGS, 0);

	if (connection >= 0 &&
	    connect(connection, (const struct sockaddr *)&address->name, address->length) < 0)
		fw_close(&connection);
	return connection;
}

int
fw_socket_path_clear(const char *path)
{
	const struct fw_address address = fw_socket_address("%s", path);
	struct stat status;
	int probe;

	if (lstat(path, &status) < 0)
		return errno == ENOENT ? 0 : -1;
	if (!S_ISSOCK(status.st_mode)) {
		errno = ENOTSOCK;
		return -1;
	}
	/* A live socket refuses the wrong type in its own way, and its owner is not disturbed. */
	probe = fw_socket_connect(&address, SOCK_DGRAM);
	if (probe >= 0 || errno == EPROTOTYPE)
		errno = EADDRINUSE;
	fw_close(&probe);
	return errno == ECONNREFUSED ? unlink(path) : -1;
}

int
fw_claim_take(struct fw_claim *claim, const struct fw_address *address)
{
	const char *path = address->name.sun_path;

	*claim = (struct fw_claim){*address, -1};
	if (path[0] == '\0' || fw_socket_path_clear(path) == 0)
		claim->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
	/* In a directory, it would take its mode from the umask. */
	if (claim->socket >= 0 && fchmod(claim->socket, S_IRUSR | S_IWUSR) == 0 &&
	    bind(claim->socket, (const struct sockaddr *)&address->name, address->length) == 0)
		return 0;
	fw_close(&claim->socket);
	return -1;
}

void
fw_claim_release(struct fw_claim *claim)
{
	if (claim->socket >= 0 && claim->address.name.sun_path[0] != '\0')
		unlink(claim->address.name.sun_path);
	fw_close(&claim->socket);
}

ssize_t
fw_socket_send(int socket, const void *bytes, size_t size, const int *descriptors, size_t count)
{
	union rights rights = {{0}};
	const struct msghdr message = {
		.msg_iov = &(struct iovec){(void *)bytes, size},
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = count > 0 ? CMSG_SPACE(count * sizeof(int)) : 0,
	};

	rights.header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
	memcpy(rights.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t
fw_socket_receive(int socket, void *bytes, size_t size, int *descriptors, size_t count)
{
	union rights rights = {{0}};
	/* No room is left for padding, so the kernel closes any descriptors beyond `count`. */
	struct msghdr message = {
		.msg_iov = &(struct iovec){bytes, size},
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = CMSG_LEN(count * sizeof(int)),
	};
	const ssize_t length = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	memset(descriptors, -1, count * sizeof(int));
	if (rights.header.cmsg_level == SOL_SOCKET && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(descriptors, rights.bytes + CMSG_LEN(0),
		       rights.header.cmsg_len - CMSG_LEN(0));
	return length;
}
