/* SPDX-License-Identifier: Apache-2.0 */
/* Any thread may use these Unix sockets. None blocks or survives exec; failures set errno. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/common.h"

#define FW_MOST_PASSED_DESCRIPTORS 3

struct fw_address {
	struct sockaddr_un name;
	socklen_t length; /* too long for any call if the path did not fit */
};

/* An address that this process holds, so that no other can. */
struct fw_claim {
	struct fw_address address;
	int socket; /* -1 if it is not held */
};

struct fw_address fw_socket_address(const char *format, ...) FW_PRINTF(1, 2);

/* Returns a socket of this type, or -1. */
int fw_socket_connect(const struct fw_address *address, int type);

/*
 * Makes way for a socket at `path`, by removing one that its process left behind. Fails with
 * EADDRINUSE if the socket is alive, and ENOTSOCK if something else is there.
 */
int fw_socket_path_clear(const char *path);

/* Binds a SOCK_SEQPACKET socket with mode 0600. Fails with EADDRINUSE if it is held. */
int fw_claim_take(struct fw_claim *claim, const struct fw_address *address);
void fw_claim_release(struct fw_claim *claim);

/* As send() and recv(), with `count` descriptors. Those that did not come are -1. */
ssize_t fw_socket_send(int socket, const void *bytes, size_t size, const int *descriptors,
		       size_t count);
ssize_t fw_socket_receive(int socket, void *bytes, size_t size, int *descriptors, size_t count);
