/* SPDX-License-Identifier: Apache-2.0 */
/* Joins a member's circuits, one at each port, to its accelerator, on the accelerator's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/call.h"
#include "security/node_keys.h"

static struct fw_member *
member_of(const struct fw_circuit *circuit)
{
	return FW_CONTAINER(circuit->owner, struct fw_member, owner);
}

static void
release(struct fw_circuit *circuit, struct fw_txn *txn)
{
	fw_node_release(circuit->owner->node, txn);
}

static void
send(struct fw_circuit *circuit, struct fw_txn *txn)
{
	struct fw_link *link = circuit->owner->node->link_at[circuit->port];

	txn->header.traffic_class = txn->header.vc;
	if (fw_likely(link->up))
		fw_link_send(link, txn);
	else
		release(circuit, txn);
}

static void
split(struct fw_circuit *circuit, struct fw_txn *run, struct fw_txn_list *singles)
{
	fw_node_split(circuit->owner->node, run, singles);
}

static enum fw_status
serve(struct fw_circuit *circuit, const struct fw_txn *request)
{
	member_of(circuit)->accelerator->counters.served += fw_txn_count(request);
	return member_of(circuit)->serve_engine(member_of(circuit), request);
}

static void
complete(struct fw_circuit *circuit, uint64_t cookie, const struct fw_txn *responses,
	 uint32_t index FW_UNUSED, uint32_t count)
{
	struct fw_source *source = &member_of(circuit)->source;

	fw_node_note_progress(circuit->owner->node, count);
	if (fw_unlikely(responses->header.status != FW_STATUS_OK))
		source->complete(source,
				 &(struct fw_completion){cookie, .dst = circuit->id,
							 .status = responses->header.status});
}

struct fw_circuit *
fw_member_circuit(struct fw_member *member, uint16_t port)
{
	const struct fw_node *node = member->owner.node;
	const struct fw_link *link = node->link_at[port];

	if (fw_unlikely(member->circuits[port] == NULL)) {
		member->circuits[port] = fw_calloc(1, sizeof(**member->circuits));
		fw_circuit_init(member->circuits[port], &member->owner, port, node->config->id,
				member->keys);
	}
	fw_circuit_follow(member->circuits[port], link->counters.restarts, link->up, link->suspect);
	return member->circuits[port];
}

static void
take(struct fw_service *service, struct fw_txn *txn)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);
	struct fw_accelerator_counters *counters = &member->accelerator->counters;
	struct fw_circuit_owner *owner = &member->owner;

	fw_circuit_receive(fw_member_circuit(member, txn->credit.port), txn);
	counters->keyless += owner->keyless + owner->forged;
	counters->integrity_failures += owner->forged;
	counters->stray_responses += owner->stray_responses;
	owner->keyless = owner->forged = owner->stray_responses = 0;
}

static void
rekey(struct fw_service *service)
{
	struct fw_member *member = FW_CONTAINER(service, struct fw_member, service);

	fw_vpod_keys_rotate(member->keys, &member->owner.node->keys->collective);
	for (uint32_t port = 0; port < member->owner.node->link_count; port++) {
		if (member->circuits[port] != NULL)
			fw_tunnel_rekey(fw_member_circuit(member, port)->tunnel);
	}
}

fw_time
fw_member_poll_circuits(struct fw_member *member)
{
	fw_time due = FW_NEVER;

	for (uint32_t port = 0; member->keys != NULL && port < member->owner.node->link_count;
	     port++) {
		if (member->circuits[port] != NULL)
			due = fw_earlier(due, fw_circuit_poll(fw_member_circuit(member, port)));
	}
	return due;
}

bool
fw_member_circuits_are_idle(struct fw_member *member)
{
	for (uint32_t port = 0; port < member->owner.node->link_count; port++) {
		if (member->circuits[port] != NULL && !member->owner.node->link_at[port]->suspect &&
		    !fw_circuit_is_idle(fw_member_circuit(member, port)))
			return false;
	}
	return true;
}

void
fw_member_init_circuits(struct fw_member *member)
{
	static const struct fw_circuit_ops ops = {send, release, split, serve, complete, NULL};
	struct fw_node *node = &member->accelerator->node;

	member->owner = (struct fw_circuit_owner){&ops, .node = node};
	member->circuits = fw_calloc(node->link_count, sizeof(*member->circuits));
	member->service.take = take;
	if (node->keys != NULL) {
		member->keys = fw_vpod_keys_create(&node->keys->collective);
		member->service.rekey = rekey;
	}
}

void
fw_member_free_circuits(struct fw_member *member)
{
	for (uint32_t port = 0; port < member->owner.node->link_count; port++) {
		if (member->circuits[port] != NULL)
			fw_circuit_free(member->circuits[port]);
		free(member->circuits[port]);
	}
	fw_vpod_keys_destroy(member->keys);
	free((void *)member->circuits);
}
