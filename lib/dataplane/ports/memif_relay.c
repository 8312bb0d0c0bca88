/* SPDX-License-Identifier: Apache-2.0 */
#include "dataplane/ports/memif_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"

#define MESSAGE_BYTES 128 /* of every memif control message */
#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

struct call {
	int client, driver;
	bool is_greeted;
	LIST_ENTRY(call) link;
};

struct fw_memif_relay {
	int listener;
	int driver; /* the file of its socket, which has no name any more */
	LIST_HEAD(, call) calls;
};

struct fw_memif_relay *
fw_memif_relay_create(const char *path)
{
	struct fw_memif_relay *relay = fw_calloc(1, sizeof(*relay));
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int cause;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	relay->driver = open(path, O_PATH | O_CLOEXEC);
	relay->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
	/* A client waits in connect() while the backlog is full, as that of a stopped server gets.
	 */
	if (relay->driver >= 0 && relay->listener >= 0 && unlink(path) == 0 &&
	    bind(relay->listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    listen(relay->listener, SOMAXCONN) == 0)
		return relay;
	cause = errno;
	fw_memif_relay_destroy(relay);
	errno = cause;
	return NULL;
}

static void
hang_up(struct call *call)
{
	LIST_REMOVE(call, link);
	fw_close(&call->client);
	fw_close(&call->driver);
	free(call);
}

void
fw_memif_relay_destroy(struct fw_memif_relay *relay)
{
	if (relay == NULL)
		return;
	for (struct call *call = LIST_FIRST(&relay->calls), *next; call != NULL; call = next) {
		next = LIST_NEXT(call, link);
		hang_up(call);
	}
	fw_close(&relay->listener);
	fw_close(&relay->driver);
	free(relay);
}

/* Passes on a message with its descriptor. Returns 1, 0 if there is none, or -1 at the end. */
static int
forward(int from, int to)
{
	_Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof(int))];
	char bytes[MESSAGE_BYTES];
	struct iovec part = {bytes, sizeof(bytes)};
	struct msghdr message = {.msg_iov = &part,
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	const ssize_t size = recvmsg(from, &message, MSG_CMSG_CLOEXEC);
	int descriptor = -1;

	if (size <= 0)
		return size < 0 && errno == EAGAIN ? 0 : -1;
	if (CMSG_FIRSTHDR(&message) != NULL)
		memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(descriptor));
	part.iov_len = size;
	/* If the other side has left, its own turn shows that. */
	sendmsg(to, &message, MSG_NOSIGNAL);
	fw_close(&descriptor);
	return 1;
}

/* Returns whether the call goes on. The protocol has one message under way at a time. */
static bool
converse(struct call *call)
{
	const int said = forward(call->driver, call->client);

	call->is_greeted |= said > 0;
	return said >= 0 && (!call->is_greeted || forward(call->client, call->driver) >= 0);
}

/* Returns a client that is still there, or -1. */
static int
next_client(const struct fw_memif_relay *relay)
{
	int client;

	while ((client = accept4(relay->listener, NULL, NULL, SOCKET_FLAGS)) >= 0 &&
	       poll(&(struct pollfd){.fd = client}, 1, 0) > 0)
		close(client);
	return client;
}

static void
answer(struct fw_memif_relay *relay)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	const int client = next_client(relay);
	struct call *call;

	if (client < 0)
		return;
	call = fw_calloc(1, sizeof(*call));
	call->client = client;
	call->driver = socket(AF_UNIX, SOCK_SEQPACKET | SOCKET_FLAGS, 0);
	LIST_INSERT_HEAD(&relay->calls, call, link);
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", relay->driver);
	if (call->driver < 0 ||
	    connect(call->driver, (struct sockaddr *)&address, sizeof(address)) < 0)
		hang_up(call);
}

void
fw_memif_relay_poll(struct fw_memif_relay *relay)
{
	bool is_ringing = false;

	if (relay == NULL)
		return;
	for (struct call *call = LIST_FIRST(&relay->calls), *next; call != NULL; call = next) {
		next = LIST_NEXT(call, link);
		if (converse(call))
			is_ringing |= !call->is_greeted;
		else
			hang_up(call);
	}
	/* The driver's own backlog holds one. */
	if (!is_ringing)
		answer(relay);
}
