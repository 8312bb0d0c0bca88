/* SPDX-License-Identifier: Apache-2.0 */
/* Drives the tunnels of a secure vpod's member, one at each port, on the accelerator's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/call.h"
#include "security/node_keys.h"

struct fw_tunnel *
fw_tunnels_at(struct fw_member *member, uint16_t port)
{
	const struct fw_link *link;

	if (member->tunnels == NULL || port == FW_NO_PORT)
		return NULL;
	link = member->accelerator->node.link_at[port];
	fw_tunnel_follow_link(&member->tunnels[port], link->counters.restarts, link->suspect);
	return &member->tunnels[port];
}

static bool
seal(struct fw_tunnel_ops *ops, struct fw_txn *txn, uint16_t port)
{
	struct fw_member *member = FW_CONTAINER(ops, struct fw_member, tunnel_ops);
	const bool is_clear = member->serves_hello || fw_txn_is_hello(&txn->header);

	member->serves_hello = false;
	return is_clear || fw_tunnel_seal(fw_tunnels_at(member, port), txn);
}

/* The originator expects a write's response to a hello, and needs it only to free the tag. */
static bool
complete_hello(const struct fw_member *member, struct fw_txn *answer)
{
	const struct fw_tag *record = &member->accelerator->originator.tags[answer->header.tag];

	answer->header.beats = answer->header.halves = 0;
	return record->state == FW_TAG_SENT && record->completion.cookie == FW_COOKIE_HELLO;
}

static bool
open_txn(struct fw_tunnel_ops *ops, struct fw_txn *txn)
{
	struct fw_member *member = FW_CONTAINER(ops, struct fw_member, tunnel_ops);
	const enum fw_opening opening =
		fw_tunnel_open(fw_tunnels_at(member, txn->credit.port), txn);

	member->serves_hello = opening == FW_IS_HELLO;
	member->accelerator->counters.integrity_failures += opening == FW_FORGED;
	return opening == FW_WAS_ANSWER ? complete_hello(member, txn)
					: opening == FW_OPENED || opening == FW_IS_HELLO;
}

static void
rekey(struct fw_tunnel_ops *ops)
{
	struct fw_member *member = FW_CONTAINER(ops, struct fw_member, tunnel_ops);
	const struct fw_node *node = &member->accelerator->node;

	fw_vpod_keys_rotate(member->keys, &node->keys->collective);
	for (uint32_t port = 0; port < node->link_count; port++)
		fw_tunnel_rekey(fw_tunnels_at(member, port));
}

fw_time
fw_tunnels_poll(struct fw_member *member)
{
	const struct fw_node *node = &member->accelerator->node;
	fw_time due = FW_NEVER;

	for (uint32_t port = 0; port < node->link_count; port++) {
		struct fw_tunnel *tunnel = fw_tunnels_at(member, port);

		if (tunnel->due <= node->now)
			fw_tunnel_poll(tunnel);
		if (tunnel->was_reset)
			fw_originator_abandon_engine(&member->accelerator->originator, port);
		tunnel->was_reset = false;
		/* A hello that waits for room goes when there is some, and not by the clock. */
		due = FW_MIN(due, tunnel->hellos != 0
					  ? node->now + node->links[port].clock.round_trip + 1
					  : tunnel->due);
	}
	return due;
}

bool
fw_tunnels_have_hello(const struct fw_member *member)
{
	for (uint32_t port = 0; port < member->accelerator->node.link_count; port++) {
		if (member->tunnels[port].hellos != 0)
			return true;
	}
	return false;
}

bool
fw_tunnels_send_hello(struct fw_member *member)
{
	struct fw_accelerator *accelerator = member->accelerator;

	for (uint32_t port = 0; port < accelerator->node.link_count; port++) {
		struct fw_tunnel *tunnel = &member->tunnels[port];
		struct fw_txn *request;

		if (tunnel->hellos == 0 ||
		    fw_accelerator_begin_by(accelerator, port, tunnel->id,
					    __builtin_ctz(tunnel->hellos), &request) != FW_ROOM)
			continue;
		fw_tunnel_build_hello(tunnel, request);
		fw_member_submit(member, request, FW_COOKIE_HELLO,
				 2 * accelerator->node.pod->lifetime);
		return true;
	}
	return false;
}

void
fw_tunnels_init(struct fw_member *member)
{
	struct fw_node *node = &member->accelerator->node;

	member->tunnel_ops = (struct fw_tunnel_ops){seal, open_txn, rekey};
	member->tunnels = fw_calloc(node->link_count, sizeof(*member->tunnels));
	member->keys = fw_vpod_keys_create(&node->keys->collective);
	for (uint32_t port = 0; port < node->link_count; port++)
		fw_tunnel_init(&member->tunnels[port], node, port, node->config->id, member->keys);
	member->accelerator->tunnel_ops = &member->tunnel_ops;
}

void
fw_tunnels_free(struct fw_member *member)
{
	for (uint32_t port = 0; port < member->accelerator->node.link_count; port++)
		fw_tunnel_free(&member->tunnels[port]);
	fw_vpod_keys_destroy(member->keys);
	member->accelerator->tunnel_ops = NULL;
	free(member->tunnels);
}
