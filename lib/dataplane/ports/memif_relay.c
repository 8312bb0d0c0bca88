/* SPDX-License-Identifier: Apache-2.0 */
#include "dataplane/ports/memif_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "base/unix_socket.h"

#define MESSAGE_BYTES 128 /* of every memif control message */

struct call {
	int client, driver;
	bool is_greeted;
	LIST_ENTRY(call) link;
};

struct fw_memif_relay {
	struct fw_claim listener;
	int driver; /* the file of its socket, which has no name any more */
	LIST_HEAD(, call) calls;
};

struct fw_memif_relay *
fw_memif_relay_create(const char *path)
{
	const struct fw_address address = fw_socket_address("%s", path);
	struct fw_memif_relay *relay = fw_calloc(1, sizeof(*relay));

	relay->driver = open(path, O_PATH | O_CLOEXEC);
	relay->listener.socket = -1;
	/* A client waits in connect() while the backlog is full, as a stopped server's gets. */
	if (relay->driver >= 0 && unlink(path) == 0 &&
	    fw_claim_take(&relay->listener, &address) == 0 &&
	    listen(relay->listener.socket, SOMAXCONN) == 0)
		return relay;
	fw_memif_relay_destroy(relay);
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
	fw_close(&relay->listener.socket);
	fw_close(&relay->driver);
	free(relay);
}

/* Passes on a message with its descriptor. Returns 1, 0 if there is none, or -1 at the end. */
static int
forward(int from, int to)
{
	char bytes[MESSAGE_BYTES];
	int descriptor;
	const ssize_t size = fw_socket_receive(from, bytes, sizeof(bytes), &descriptor, 1);

	if (size <= 0)
		return size < 0 && errno == EAGAIN ? 0 : -1;
	/* If the other side has left, reading from it will show that. */
	fw_socket_send(to, bytes, size, &descriptor, descriptor >= 0);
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

	while ((client = accept4(relay->listener.socket, NULL, NULL, SOCK_CLOEXEC)) >= 0 &&
	       poll(&(struct pollfd){.fd = client}, 1, 0) > 0)
		close(client);
	return client;
}

static void
answer(struct fw_memif_relay *relay)
{
	const struct fw_address driver = fw_socket_address("/proc/self/fd/%d", relay->driver);
	const int client = next_client(relay);
	struct call *call;

	if (client < 0)
		return;
	call = fw_calloc(1, sizeof(*call));
	call->client = client;
	call->driver = fw_socket_connect(&driver, SOCK_SEQPACKET);
	LIST_INSERT_HEAD(&relay->calls, call, link);
	if (call->driver < 0)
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
