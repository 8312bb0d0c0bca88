/* SPDX-License-Identifier: Apache-2.0 */
/* Passes a member's traffic with its engines through tunnels, on the accelerator's worker. */
#include "inc/member/guard.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "security/node_keys.h"

struct port_tunnel {
	struct fw_tunnel tunnel;
	uint32_t resets;     /* of the tunnel, when its requests were last abandoned */
	unsigned int hellos; /* the channels that have one due */
};

struct fw_member_guard {
	struct fw_tunnel_ops ops;
	struct fw_accelerator *accelerator;
	struct fw_vpod_keys *keys;
	bool serves_hello; /* the request that is being served is one */
	struct port_tunnel ports[];
};

static struct fw_member_guard *
owner_of(struct fw_tunnel_ops *ops)
{
	return FW_CONTAINER(ops, struct fw_member_guard, ops);
}

struct fw_tunnel *
fw_guard_tunnel(struct fw_member_guard *guard, uint16_t port)
{
	const struct fw_link *link = guard->accelerator->node.link_at[port];
	struct fw_tunnel *tunnel = &guard->ports[port].tunnel;

	fw_tunnel_follow_link(tunnel, link->counters.restarts, link->suspect);
	return tunnel;
}

static bool
seal(struct fw_tunnel_ops *ops, struct fw_txn *txn, uint16_t port)
{
	struct fw_member_guard *guard = owner_of(ops);
	const bool is_clear = guard->serves_hello || fw_txn_is_hello(&txn->header);

	guard->serves_hello = false;
	return is_clear || fw_tunnel_seal(fw_guard_tunnel(guard, port), txn);
}

/* The originator expects a write's response to a hello, and needs it only to free the tag. */
static bool
complete_hello(const struct fw_member_guard *guard, struct fw_txn *answer)
{
	const struct fw_tag *record = &guard->accelerator->originator.tags[answer->header.tag];

	answer->header.beats = answer->header.halves = 0;
	return record->state == FW_TAG_SENT && record->completion.cookie == FW_HELLO_COOKIE;
}

static bool
open_txn(struct fw_tunnel_ops *ops, struct fw_txn *txn)
{
	struct fw_member_guard *guard = owner_of(ops);
	const enum fw_opening opening =
		fw_tunnel_open(fw_guard_tunnel(guard, txn->credit.port), txn);

	guard->serves_hello = opening == FW_IS_HELLO;
	guard->accelerator->counters.integrity_failures += opening == FW_FORGED;
	return opening == FW_WAS_ANSWER ? complete_hello(guard, txn)
					: opening == FW_OPENED || opening == FW_IS_HELLO;
}

static void
rekey(struct fw_tunnel_ops *ops)
{
	struct fw_member_guard *guard = owner_of(ops);
	const struct fw_node *node = &guard->accelerator->node;

	fw_vpod_keys_rotate(guard->keys, &node->keys->collective);
	for (uint32_t port = 0; port < node->link_count; port++)
		fw_tunnel_rekey(fw_guard_tunnel(guard, port));
}

bool
fw_guard_answer_hello(struct fw_member_guard *guard, struct fw_txn *request)
{
	if (guard->serves_hello)
		fw_tunnel_answer(fw_guard_tunnel(guard, request->credit.port), request);
	return guard->serves_hello;
}

fw_time
fw_guard_poll(struct fw_member_guard *guard)
{
	const struct fw_node *node = &guard->accelerator->node;
	fw_time due = FW_NEVER;

	for (uint32_t number = 0; number < node->link_count; number++) {
		struct port_tunnel *port = &guard->ports[number];
		struct fw_tunnel *tunnel = fw_guard_tunnel(guard, number);

		if (tunnel->due <= node->now)
			port->hellos = fw_tunnel_poll(tunnel);
		if (port->resets != tunnel->epoch)
			fw_originator_abandon_engine(&guard->accelerator->originator, number);
		port->resets = tunnel->epoch;
		/* A hello that waits for room goes when there is some, and not by the clock. */
		due = FW_MIN(due, port->hellos != 0
					  ? node->now + node->links[number].clock.round_trip + 1
					  : tunnel->due);
	}
	return due;
}

bool
fw_guard_has_hello(const struct fw_member_guard *guard)
{
	for (uint32_t port = 0; port < guard->accelerator->node.link_count; port++) {
		if (guard->ports[port].hellos != 0)
			return true;
	}
	return false;
}

bool
fw_guard_say_hello(struct fw_member_guard *guard, struct fw_source *source)
{
	struct fw_accelerator *accelerator = guard->accelerator;

	for (uint32_t number = 0; number < accelerator->node.link_count; number++) {
		struct port_tunnel *port = &guard->ports[number];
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

struct fw_member_guard *
fw_guard_create(struct fw_accelerator *accelerator)
{
	struct fw_node *node = &accelerator->node;
	struct fw_member_guard *guard;

	if (node->keys == NULL)
		return NULL;
	guard = fw_calloc(1, sizeof(*guard) + node->link_count * sizeof(*guard->ports));
	guard->ops = (struct fw_tunnel_ops){seal, open_txn, rekey};
	guard->accelerator = accelerator;
	guard->keys = fw_vpod_keys_create(&node->keys->collective);
	for (uint32_t port = 0; port < node->link_count; port++)
		fw_tunnel_init(&guard->ports[port].tunnel, node, port, node->config->id,
			       guard->keys);
	accelerator->tunnel_ops = &guard->ops;
	return guard;
}

void
fw_guard_destroy(struct fw_member_guard *guard)
{
	if (guard == NULL)
		return;
	for (uint32_t port = 0; port < guard->accelerator->node.link_count; port++)
		fw_tunnel_free(&guard->ports[port].tunnel);
	fw_vpod_keys_destroy(guard->keys);
	guard->accelerator->tunnel_ops = NULL;
	free(guard);
}
