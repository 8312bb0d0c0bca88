/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/party.h"

#include <stdio.h>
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
note_vpod(struct fw_party *party)
{
	const struct fw_vpod *vpod = fw_pod_secure_vpod(party->node->pod, party->node->config->id);

	if (vpod == NULL || strcmp(party->vpod, vpod->name) == 0)
		return false;
	memcpy(party->vpod, vpod->name, sizeof(party->vpod));
	return true;
}

void
fw_party_rekey(struct fw_party *party)
{
	fw_vpod_keys_turn(party->keys, &party->node->keys->vpod);
	if (note_vpod(party))
		fw_vpod_keys_turn(party->keys, &party->node->keys->vpod);
}

void
fw_party_init(struct fw_party *party, struct fw_node *node,
	      struct fw_accelerator_counters *counters, uint64_t entropy)
{
	const uint32_t ports = node->config->links.count;

	*party = (struct fw_party){
		.node = node,
		.counters = counters,
		.incarnation = fw_subseed(entropy, node->index) | 1,
		.plane_of_port = fw_calloc(ports, sizeof(*party->plane_of_port)),
		.plane_count = 1,
	};
	if (node->keys == NULL)
		return;
	party->keys = fw_vpod_keys_create(&node->keys->vpod);
	note_vpod(party);
	for (uint32_t port = 1; port < ports; port++) {
		uint32_t first = 0;

		while (!share_a_plane(node, port, first))
			first++;
		party->plane_of_port[port] =
			first == port ? party->plane_count++ : party->plane_of_port[first];
	}
}

void
fw_party_free(struct fw_party *party)
{
	fw_vpod_keys_destroy(party->keys);
	free(party->plane_of_port);
}

static struct fw_event
event_about(const struct fw_party *party, enum fw_event_kind kind, uint16_t peer)
{
	return (struct fw_event){party->node->now, kind, party->node->index, FW_NONE, peer, ""};
}

static const char *
name_of(const struct fw_pod *pod, uint16_t id)
{
	return pod->node_of_id[id] == FW_NONE ? "an unknown ID"
					      : pod->nodes[pod->node_of_id[id]].name;
}

void
fw_party_report_shut(const struct fw_party *party, uint16_t peer, const struct fw_txn *txn)
{
	struct fw_event event = event_about(party, FW_EVENT_STREAM_SHUT, peer);

	party->counters->integrity_failures++;
	snprintf(event.cause, sizeof(event.cause),
		 "a %s from %s on channel %u was altered or out of turn, or one before it was lost",
		 txn->header.kind == FW_REQUEST ? "request" : "response",
		 name_of(party->node->pod, peer), txn->header.vc);
	party->node->events->emit(party->node->events, &event);
}

void
fw_party_report_mismatch(const struct fw_party *party, uint16_t peer)
{
	struct fw_event event = event_about(party, FW_EVENT_KEY_MISMATCH, peer);

	snprintf(event.cause, sizeof(event.cause),
		 "key mismatch: %s does not prove that it has the same key",
		 name_of(party->node->pod, peer));
	party->node->events->emit(party->node->events, &event);
}
