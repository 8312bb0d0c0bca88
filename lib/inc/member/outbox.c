/* SPDX-License-Identifier: Apache-2.0 */
/* Queues a member's messages and sends them as room allows, on the accelerator's worker. */
#include "inc/member/outbox.h"

struct fw_letter *
fw_group_post(const struct fw_group *group, enum fw_message_kind kind, uint64_t key, uint16_t peer,
	      uint8_t vc)
{
	struct fw_letter *letter = fw_fifo_push(&group->member->outbox);

	/* Whoever needs such a message asks for it again, so it need not wait for ever. */
	*letter = (struct fw_letter){.peer = peer,
				     .port = FW_NO_PORT,
				     .vc = vc,
				     .handle = FW_NONE,
				     .timeout = 2 * group->pod->lifetime,
				     .message = {.kind = kind, .key = key, .group = group->name}};
	return letter;
}

void
fw_member_submit(struct fw_member *member, struct fw_txn *request, uint64_t cookie, fw_time timeout)
{
	member->source.timeout = timeout;
	fw_accelerator_submit(member->accelerator, &member->source, request, cookie);
}

void
fw_letter_to_engine(struct fw_member *member, struct fw_letter *letter, uint16_t port)
{
	letter->port = port;
	if (member->guard != NULL)
		letter->epoch = fw_guard_tunnel(member->guard, port)->epoch;
}

static bool
is_keyed(struct fw_member *member, const struct fw_letter *letter)
{
	return member->guard == NULL || letter->port == FW_NO_PORT ||
	       fw_tunnel_is_ready(fw_guard_tunnel(member->guard, letter->port), letter->vc);
}

/* A letter that finds no room holds up only those to the same place. */
bool
fw_member_send_queued(struct fw_member *member)
{
	struct fw_fifo *outbox = &member->outbox;

	for (uint32_t index = 0; index < outbox->count; index++) {
		const struct fw_letter *letter = fw_fifo_at(outbox, index);
		struct fw_txn *request;

		if (!is_keyed(member, letter) ||
		    fw_accelerator_begin_by(member->accelerator, letter->port, letter->peer,
					    letter->vc, &request) != FW_ROOM)
			continue;
		fw_request_message(request, &letter->message);
		fw_member_submit(member, request,
				 letter->handle | (uint64_t)letter->message.kind
							  << FW_COOKIE_KIND_SHIFT,
				 letter->timeout);
		for (; index > 0; index--)
			memcpy(fw_fifo_at(outbox, index), fw_fifo_at(outbox, index - 1),
			       sizeof(*letter));
		fw_fifo_drop(outbox, 1);
		return true;
	}
	return false;
}

fw_time
fw_member_prepare_tunnels(struct fw_member *member)
{
	struct fw_fifo *outbox = &member->outbox;

	for (uint32_t left = outbox->count; left > 0; left--) {
		const struct fw_letter letter = *(struct fw_letter *)fw_fifo_at(outbox, 0);
		struct fw_tunnel *tunnel = letter.port == FW_NO_PORT
						   ? NULL
						   : fw_guard_tunnel(member->guard, letter.port);

		fw_fifo_drop(outbox, 1);
		if (tunnel != NULL && letter.epoch != tunnel->epoch)
			continue;
		if (tunnel != NULL)
			fw_tunnel_is_ready(tunnel, letter.vc);
		*(struct fw_letter *)fw_fifo_push(outbox) = letter;
	}
	return fw_guard_poll(member->guard);
}
