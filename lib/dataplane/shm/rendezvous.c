/* SPDX-License-Identifier: Apache-2.0 */
/* Names a pod's sockets and claims its nodes, on the main thread before the run. */
#include "dataplane/shm/rendezvous.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LONGEST_DIRECTORY                                 \
	(sizeof(((struct sockaddr_un *)NULL)->sun_path) - \
	 sizeof("/flitway-4294967295-0123456789abcdef"))

/* FNV-1a, with the terminator, so that lists of names cannot run together. */
static uint64_t
hash_text(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
	while (*text++ != '\0');
	return hash;
}

int
fw_rendezvous_init(struct fw_rendezvous *rendezvous, const struct fw_pod *pod,
		   struct fw_error *error)
{
	const char *instance = getenv("FLITWAY_INSTANCE"), *directory = getenv("FLITWAY_SOCKETS");
	uint64_t key = hash_text(UINT64_C(0xcbf29ce484222325), instance != NULL ? instance : "");

	for (uint32_t node = 0; node < pod->node_count; node++)
		key = hash_text(key, pod->nodes[node].name);
	for (uint32_t link = 0; link < pod->link_count; link++)
		key = hash_text(key, pod->links[link].name);
	*rendezvous = (struct fw_rendezvous){.pod_key = key};
	if (directory == NULL || directory[0] == '\0')
		return 0;
	if (strlen(directory) > LONGEST_DIRECTORY)
		return fw_fail(error, "FLITWAY_SOCKETS is longer than %zu bytes",
			       LONGEST_DIRECTORY);
	if (access(directory, W_OK | X_OK) < 0)
		return fw_fail(error, "FLITWAY_SOCKETS: %s: %s", directory, strerror(errno));
	rendezvous->directory = directory;
	return 0;
}

struct fw_address
fw_rendezvous_address(const struct fw_rendezvous *rendezvous, const char *format, ...)
{
	struct fw_address address;
	char what[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(what, sizeof(what), format, arguments);
	va_end(arguments);
	address = fw_socket_address("%s/flitway-%u-%016" PRIx64, rendezvous->directory ?: "",
				    geteuid(), hash_text(rendezvous->pod_key, what));
	if (rendezvous->directory == NULL)
		address.name.sun_path[0] = '\0';
	return address;
}

int
fw_claim_node(struct fw_claim *claim, const struct fw_rendezvous *rendezvous, const char *node,
	      struct fw_error *error)
{
	struct fw_address address = fw_rendezvous_address(rendezvous, "node %s", node);

	if (fw_claim_take(claim, &address) == 0)
		return 0;
	if (errno != EADDRINUSE)
		return fw_fail(error, "node %s: cannot make its socket: %s", node, strerror(errno));
	return fw_fail(error,
		       "node %s is already running in another process; stop that one, or give each "
		       "copy of the pod its own FLITWAY_INSTANCE",
		       node);
}
