/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The baseline of `bench rma`: requests and answers over TCP on loopback, through a relay. Every
 * call blocks, so nothing is spent on polling, and the kernel sizes the sockets' buffers. The
 * target serves on a thread of its own, and the relay has one for each direction.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "rma.h"

#define RELAY_BUFFER (256 << 10)
/* A write of up to this much takes the target one call to receive. */
#define SHORT_WRITE 4096

/* To the roles before and after this process's. */
static int toward_target = -1, toward_initiator = -1, listener = -1;

static struct {
	uint8_t *start;
	size_t size;
} served;

static int
without_delay(int connection)
{
	if (connection >= 0 &&
	    setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
		fw_close(&connection);
	return connection;
}

static struct sockaddr_in
loopback(uint16_t port)
{
	return (struct sockaddr_in){.sin_family = AF_INET,
				    .sin_port = htons(port),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int
connect_to(uint16_t port, struct fw_error *error)
{
	const struct sockaddr_in address = loopback(port);

	toward_target = without_delay(socket(AF_INET, SOCK_STREAM, 0));
	if (toward_target < 0 ||
	    connect(toward_target, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return fw_fail(error, "cannot connect on loopback: %s", strerror(errno));
	return 0;
}

/* `run` starts on a new thread, and calls accept_one(). */
static int
listen_with(void *(*run)(void *unused), uint16_t *port, struct fw_error *error)
{
	struct sockaddr_in address = loopback(0);
	socklen_t size = sizeof(address);
	pthread_t thread;

	listener = socket(AF_INET, SOCK_STREAM, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) < 0 ||
	    listen(listener, 1) < 0 ||
	    getsockname(listener, (struct sockaddr *)&address, &size) < 0)
		return fw_fail(error, "cannot listen on loopback: %s", strerror(errno));
	*port = ntohs(address.sin_port);
	return fw_thread_start(&thread, "fw-tcp", run, NULL, error);
}

static void
accept_one(void)
{
	toward_initiator = without_delay(accept(listener, NULL, NULL));
	fw_close(&listener);
}

/* Sends both parts with one call, unless the process is stopped in the middle of it. */
static bool
send_parts(int connection, const void *head, size_t head_size, const void *body, size_t body_size)
{
	struct iovec parts[] = {{(void *)head, head_size}, {(void *)body, body_size}};
	const struct msghdr message = {.msg_iov = parts, .msg_iovlen = FW_COUNT(parts)};

	while (parts[0].iov_len + parts[1].iov_len > 0) {
		ssize_t sent = sendmsg(connection, &message, MSG_NOSIGNAL);

		if (sent < 0)
			return false;
		for (struct iovec *part = parts; part < parts + FW_COUNT(parts); part++) {
			const size_t taken = FW_MIN((size_t)sent, part->iov_len);

			*part = (struct iovec){(uint8_t *)part->iov_base + taken,
					       part->iov_len - taken};
			sent -= taken;
		}
	}
	return true;
}

static bool
send_all(int connection, const void *bytes, size_t size)
{
	return send_parts(connection, bytes, 0, bytes, size);
}

static bool
receive_all(int connection, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t got =
			recv(connection, (uint8_t *)bytes + done, size - done, MSG_WAITALL);

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

/* Only the start of a long write is copied. The rest is received in place. */
static bool
answer_request(void)
{
	struct {
		struct rma_operation operation;
		uint8_t data[SHORT_WRITE];
	} request;
	const struct rma_operation *operation = &request.operation;
	const ssize_t got = recv(toward_initiator, &request, sizeof(request), 0);
	size_t early;
	uint8_t *place;
	uint64_t old;

	if (got < (ssize_t)sizeof(*operation))
		return false;
	early = got - sizeof(*operation);
	if (early > operation->length ||
	    (uint64_t)operation->offset + FW_MAX(operation->length, sizeof(old)) > served.size)
		return false;
	place = served.start + operation->offset;
	switch (operation->verb) {
	case RMA_WRITE:
		memcpy(place, request.data, early);
		return receive_all(toward_initiator, place + early, operation->length - early) &&
		       send_all(toward_initiator, "", 1);
	case RMA_READ:
		return send_all(toward_initiator, place, operation->length);
	case RMA_ATOMIC:
		old = __atomic_fetch_add((uint64_t *)place, 1, __ATOMIC_SEQ_CST);
		return send_all(toward_initiator, &old, sizeof(old));
	}
	return false;
}

static void *
answer_requests(void *unused FW_UNUSED)
{
	accept_one();
	while (answer_request())
		continue;
	fw_close(&toward_initiator);
	return NULL;
}

static int
serve(struct rma_setup *setup, uint8_t *memory, size_t size, struct fw_error *error)
{
	served.start = memory;
	served.size = size;
	return listen_with(answer_requests, &setup->port, error);
}

static void
pass_on(int from, int to)
{
	uint8_t *buffer = fw_calloc(RELAY_BUFFER, 1);
	ssize_t got;

	while ((got = recv(from, buffer, RELAY_BUFFER, 0)) > 0 && send_all(to, buffer, got))
		continue;
	shutdown(to, SHUT_RDWR);
	free(buffer);
}

static void *
relay_answers(void *unused FW_UNUSED)
{
	pass_on(toward_target, toward_initiator);
	return NULL;
}

static void *
relay_requests(void *unused FW_UNUSED)
{
	struct fw_error ignored;
	pthread_t thread;

	accept_one();
	if (fw_thread_start(&thread, "fw-tcp", relay_answers, NULL, &ignored) == 0)
		pass_on(toward_initiator, toward_target);
	else
		fw_close(&toward_initiator);
	return NULL;
}

int
rma_tcp_relay(uint16_t *port, struct fw_error *error)
{
	return connect_to(*port, error) < 0 ? -1 : listen_with(relay_requests, port, error);
}

static int
connect_to_relay(const struct rma_setup *setup, struct fw_error *error)
{
	return connect_to(setup->port, error);
}

static int
perform(const struct rma_operation *operation, void *buffer, struct fw_error *error)
{
	const bool writes = operation->verb == RMA_WRITE;
	uint8_t acknowledgement;

	if (send_parts(toward_target, operation, sizeof(*operation), buffer,
		       writes ? operation->length : 0) &&
	    (writes ? receive_all(toward_target, &acknowledgement, 1)
		    : receive_all(toward_target, buffer, operation->length)))
		return 0;
	return fw_fail(error, "the connection to the relay was lost");
}

const struct rma_transport rma_tcp = {serve, connect_to_relay, perform};
