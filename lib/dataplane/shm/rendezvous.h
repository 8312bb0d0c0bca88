/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Where the processes of one pod find each other: Unix sockets named after the user, the names of
 * the pod's nodes and links, and FLITWAY_INSTANCE. They are abstract, so they vanish with their
 * process, unless FLITWAY_SOCKETS names a directory, which other network namespaces can reach.
 */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "pod/pod.h"

struct fw_address {
	struct sockaddr_un name;
	socklen_t length;
};

struct fw_rendezvous {
	uint64_t pod_key;
	const char *directory; /* or NULL */
};

/* An address that this process holds. */
struct fw_claim {
	struct fw_address address;
	int socket; /* -1 if it is not held */
};

int fw_rendezvous_init(struct fw_rendezvous *rendezvous, const struct fw_pod *pod,
		       struct fw_error *error);

/* The address of something that `format` names within the pod. */
struct fw_address fw_rendezvous_address(const struct fw_rendezvous *rendezvous, const char *format,
					...) FW_PRINTF(2, 3);

/* Binds a non-blocking SOCK_SEQPACKET socket. Sets errno on failure: EADDRINUSE if it is held. */
int fw_claim_take(struct fw_claim *claim, const struct fw_address *address);
void fw_claim_release(struct fw_claim *claim);

/* Claims a node for this process, and refuses if a live one has it. */
int fw_claim_node(struct fw_claim *claim, const struct fw_rendezvous *rendezvous, const char *node,
		  struct fw_error *error);

/*
 * Makes way for a socket at `path`, by removing one that its process left behind. Sets errno on
 * failure: EADDRINUSE if the socket is alive, ENOTSOCK if something else is there.
 */
int fw_socket_path_clear(const char *path);
