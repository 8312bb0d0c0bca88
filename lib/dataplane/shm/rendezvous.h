/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The processes of a pod find each other at Unix sockets, which the main thread names before the
 * run, after the user, the pod's nodes and links, and FLITWAY_INSTANCE. They are abstract, so they
 * vanish with their process, unless FLITWAY_SOCKETS names a directory, which other network
 * namespaces can reach.
 */
#pragma once

#include "base/unix_socket.h"
#include "pod/pod.h"

struct fw_rendezvous {
	uint64_t pod_key;
	const char *directory; /* or NULL */
};

int fw_rendezvous_init(struct fw_rendezvous *rendezvous, const struct fw_pod *pod,
		       struct fw_error *error);

/* The address of something that `format` names within the pod. */
struct fw_address fw_rendezvous_address(const struct fw_rendezvous *rendezvous, const char *format,
					...) FW_PRINTF(2, 3);

/* Claims a node for this process, and refuses if a live one has it. */
int fw_claim_node(struct fw_claim *claim, const struct fw_rendezvous *rendezvous, const char *node,
		  struct fw_error *error);
