/* SPDX-License-Identifier: Apache-2.0 */
/* Relays memif control messages between clients and the driver, on DPDK's interrupt thread. */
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

struct connection {
	int client, driver;
	bool has_hello;
	LIST_ENTRY(connection) link;
};

struct fw_memif_relay {
	struct fw_claim listener;
	int driver; /* the file of its socket, which has no name any more */
	LIST_HEAD(, connection) connections;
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
close_connection(struct connection *connection)
{
	LIST_REMOVE(connection, link);
	fw_close(&connection->client);
	fw_close(&connection->driver);
	free(connection);
}

void
fw_memif_relay_destroy(struct fw_memif_relay *relay)
{
	if (relay == NULL)
		return;
	for (struct connection *connection = LIST_FIRST(&relay->connections), *next;
	     connection != NULL; connection = next) {
		next = LIST_NEXT(connection, link);
		close_connection(connection);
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

/* Returns whether the connection goes on. The protocol has one message under way at a time. */
static bool
forward_both_ways(struct connection *connection)
{
	const int forwarded = forward(connection->driver, connection->client);

	connection->has_hello |= forwarded > 0;
	return forwarded >= 0 &&
	       (!connection->has_hello || forward(connection->client, connection->driver) >= 0);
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
accept_client(struct fw_memif_relay *relay)
{
	const struct fw_address driver = fw_socket_address("/proc/self/fd/%d", relay->driver);
	const int client = next_client(relay);
	struct connection *connection;

	if (client < 0)
		return;
	connection = fw_calloc(1, sizeof(*connection));
	connection->client = client;
	connection->driver = fw_socket_connect(&driver, SOCK_SEQPACKET);
	LIST_INSERT_HEAD(&relay->connections, connection, link);
	if (connection->driver < 0)
		close_connection(connection);
}

void
fw_memif_relay_poll(struct fw_memif_relay *relay)
{
	bool is_connecting = false;

	if (relay == NULL)
		return;
	for (struct connection *connection = LIST_FIRST(&relay->connections), *next;
	     connection != NULL; connection = next) {
		next = LIST_NEXT(connection, link);
		if (forward_both_ways(connection))
			is_connecting |= !connection->has_hello;
		else
			close_connection(connection);
	}
	/* The driver's own backlog holds one. */
	if (!is_connecting)
		accept_client(relay);
}
