/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps an accelerator's keys and planes, and reports security events, on its worker. */
#include "endpoint/connection/endpoint.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "security/node_keys.h"

static bool
share_a_plane(const struct fw_node *node, uint32_t port, uint32_t other)
{
	const struct fw_pod *pod = node->pod;
	const uint32_t far = fw_pod_neighbour(pod, node->index, port),
		       other_far = fw_pod_neighbour(pod, node->index, other);

	return far == other_far || (FW_MIN(far, other_far) >= pod->accelerator_count &&
				    pod->nodes[far].plane == pod->nodes[other_far].plane);
}

/* Returns whether that is another than before. */
static bool
note_vpod(struct fw_endpoint *endpoint)
{
	const struct fw_vpod *vpod =
		fw_pod_secure_vpod(endpoint->node->pod, endpoint->node->config->id);

	if (vpod == NULL || strcmp(endpoint->vpod, vpod->name) == 0)
		return false;
	memcpy(endpoint->vpod, vpod->name, sizeof(endpoint->vpod));
	return true;
}

void
fw_endpoint_rekey(struct fw_endpoint *endpoint)
{
	fw_vpod_keys_rotate(endpoint->keys, &endpoint->node->keys->vpod);
	if (note_vpod(endpoint))
		fw_vpod_keys_rotate(endpoint->keys, &endpoint->node->keys->vpod);
}

void
fw_endpoint_init(struct fw_endpoint *endpoint, struct fw_node *node,
		 struct fw_accelerator_counters *counters, uint64_t entropy)
{
	const uint32_t ports = node->config->links.count;

	*endpoint = (struct fw_endpoint){
		.node = node,
		.counters = counters,
		.incarnation = fw_subseed(entropy, node->index) | 1,
		.plane_of_port = fw_calloc(ports, sizeof(*endpoint->plane_of_port)),
		.plane_count = 1,
	};
	if (node->keys == NULL)
		return;
	endpoint->keys = fw_vpod_keys_create(&node->keys->vpod);
	note_vpod(endpoint);
	for (uint32_t port = 1; port < ports; port++) {
		uint32_t first = 0;

		while (!share_a_plane(node, port, first))
			first++;
		endpoint->plane_of_port[port] =
			first == port ? endpoint->plane_count++ : endpoint->plane_of_port[first];
	}
}

void
fw_endpoint_free(struct fw_endpoint *endpoint)
{
	fw_vpod_keys_destroy(endpoint->keys);
	free(endpoint->plane_of_port);
}

static const char *
name_of(const struct fw_pod *pod, uint16_t id)
{
	return pod->node_of_id[id] == FW_NONE ? "an unknown ID"
					      : pod->nodes[pod->node_of_id[id]].name;
}

void
fw_endpoint_report_shut(const struct fw_endpoint *endpoint, const struct fw_txn_header *header)
{
	endpoint->counters->integrity_failures++;
	fw_report_security_event(
		endpoint->node, FW_EVENT_STREAM_SHUT, FW_NONE, header->src,
		"a %s from %s on channel %u was altered or out of turn, or one before it was lost",
		header->kind == FW_REQUEST ? "request" : "response",
		name_of(endpoint->node->pod, header->src), header->vc);
}

void
fw_endpoint_report_mismatch(const struct fw_endpoint *endpoint, uint16_t peer)
{
	fw_report_security_event(endpoint->node, FW_EVENT_KEY_MISMATCH, FW_NONE, peer,
				 "key mismatch: %s does not prove that it has the same key",
				 name_of(endpoint->node->pod, peer));
}
