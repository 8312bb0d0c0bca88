/* SPDX-License-Identifier: Apache-2.0 */
/* Passes a member's traffic with its engines through tunnels, on the accelerator's worker. */
#include "inc/member/tunnels.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "security/node_keys.h"

struct port_tunnel {
	struct fw_tunnel tunnel;
	uint32_t resets;     /* of the tunnel, when its requests were last abandoned */
	unsigned int hellos; /* the channels that have one due */
};

struct fw_member_tunnels {
	struct fw_tunnel_ops ops;
	struct fw_accelerator *accelerator;
	struct fw_vpod_keys *keys;
	bool serves_hello; /* the request that is being served is one */
	struct port_tunnel ports[];
};

static struct fw_member_tunnels *
owner_of(struct fw_tunnel_ops *ops)
{
	return FW_CONTAINER(ops, struct fw_member_tunnels, ops);
}

struct fw_tunnel *
fw_tunnels_at(struct fw_member_tunnels *tunnels, uint16_t port)
{
	const struct fw_link *link = tunnels->accelerator->node.link_at[port];
	struct fw_tunnel *tunnel = &tunnels->ports[port].tunnel;

	fw_tunnel_follow_link(tunnel, link->counters.restarts, link->suspect);
	return tunnel;
}

static bool
seal(struct fw_tunnel_ops *ops, struct fw_txn *txn, uint16_t port)
{
	struct fw_member_tunnels *tunnels = owner_of(ops);
	const bool is_clear = tunnels->serves_hello || fw_txn_is_hello(&txn->header);

	tunnels->serves_hello = false;
	return is_clear || fw_tunnel_seal(fw_tunnels_at(tunnels, port), txn);
}

/* The originator expects a write's response to a hello, and needs it only to free the tag. */
static bool
complete_hello(const struct fw_member_tunnels *tunnels, struct fw_txn *answer)
{
	const struct fw_tag *record = &tunnels->accelerator->originator.tags[answer->header.tag];

	answer->header.beats = answer->header.halves = 0;
	return record->state == FW_TAG_SENT && record->completion.cookie == FW_HELLO_COOKIE;
}

static bool
open_txn(struct fw_tunnel_ops *ops, struct fw_txn *txn)
{
	struct fw_member_tunnels *tunnels = owner_of(ops);
	const enum fw_opening opening =
		fw_tunnel_open(fw_tunnels_at(tunnels, txn->credit.port), txn);

	tunnels->serves_hello = opening == FW_IS_HELLO;
	tunnels->accelerator->counters.integrity_failures += opening == FW_FORGED;
	return opening == FW_WAS_ANSWER ? complete_hello(tunnels, txn)
					: opening == FW_OPENED || opening == FW_IS_HELLO;
}

static void
rekey(struct fw_tunnel_ops *ops)
{
	struct fw_member_tunnels *tunnels = owner_of(ops);
	const struct fw_node *node = &tunnels->accelerator->node;

	fw_vpod_keys_rotate(tunnels->keys, &node->keys->collective);
	for (uint32_t port = 0; port < node->link_count; port++)
		fw_tunnel_rekey(fw_tunnels_at(tunnels, port));
}

bool
fw_tunnels_answer_hello(struct fw_member_tunnels *tunnels, struct fw_txn *request)
{
	if (tunnels->serves_hello)
		fw_tunnel_answer(fw_tunnels_at(tunnels, request->credit.port), request);
	return tunnels->serves_hello;
}

fw_time
fw_tunnels_poll(struct fw_member_tunnels *tunnels)
{
	const struct fw_node *node = &tunnels->accelerator->node;
	fw_time due = FW_NEVER;

	for (uint32_t number = 0; number < node->link_count; number++) {
		struct port_tunnel *port = &tunnels->ports[number];
		struct fw_tunnel *tunnel = fw_tunnels_at(tunnels, number);

		if (tunnel->due <= node->now)
			port->hellos = fw_tunnel_poll(tunnel);
		if (port->resets != tunnel->resets)
			fw_originator_abandon_engine(&tunnels->accelerator->originator, number);
		port->resets = tunnel->resets;
		/* A hello that waits for room goes when there is some, and not by the clock. */
		due = FW_MIN(due, port->hellos != 0
					  ? node->now + node->links[number].clock.round_trip + 1
					  : tunnel->due);
	}
	return due;
}

bool
fw_tunnels_have_hello(const struct fw_member_tunnels *tunnels)
{
	for (uint32_t port = 0; port < tunnels->accelerator->node.link_count; port++) {
		if (tunnels->ports[port].hellos != 0)
			return true;
	}
	return false;
}

bool
fw_tunnels_send_hello(struct fw_member_tunnels *tunnels, struct fw_source *source)
{
	struct fw_accelerator *accelerator = tunnels->accelerator;

	for (uint32_t number = 0; number < accelerator->node.link_count; number++) {
		struct port_tunnel *port = &tunnels->ports[number];
		struct fw_txn *request;

		if (port->hellos == 0 ||
		    fw_accelerator_begin_by(accelerator, number, port->tunnel.id,
					    __builtin_ctz(port->hellos), &request) != FW_ROOM)
			continue;
		port->hellos &= port->hellos - 1;
		fw_tunnel_build_hello(&port->tunnel, request);
		source->timeout = 2 * accelerator->node.pod->lifetime;
		fw_accelerator_submit(accelerator, source, request, FW_HELLO_COOKIE);
		return true;
	}
	return false;
}

struct fw_member_tunnels *
fw_tunnels_create(struct fw_accelerator *accelerator)
{
	struct fw_node *node = &accelerator->node;
	struct fw_member_tunnels *tunnels;

	if (node->keys == NULL)
		return NULL;
	tunnels = fw_calloc(1, sizeof(*tunnels) + node->link_count * sizeof(*tunnels->ports));
	tunnels->ops = (struct fw_tunnel_ops){seal, open_txn, rekey};
	tunnels->accelerator = accelerator;
	tunnels->keys = fw_vpod_keys_create(&node->keys->collective);
	for (uint32_t port = 0; port < node->link_count; port++)
		fw_tunnel_init(&tunnels->ports[port].tunnel, node, port, node->config->id,
			       tunnels->keys);
	accelerator->tunnel_ops = &tunnels->ops;
	return tunnels;
}

void
fw_tunnels_destroy(struct fw_member_tunnels *tunnels)
{
	if (tunnels == NULL)
		return;
	for (uint32_t port = 0; port < tunnels->accelerator->node.link_count; port++)
		fw_tunnel_free(&tunnels->ports[port].tunnel);
	fw_vpod_keys_destroy(tunnels->keys);
	tunnels->accelerator->tunnel_ops = NULL;
	free(tunnels);
}
