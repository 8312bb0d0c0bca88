/* SPDX-License-Identifier: Apache-2.0 */
/* Queues a member's messages and sends them as room allows, on the accelerator's worker. */
#include "inc/member/call.h"

struct fw_envelope *
fw_group_post(const struct fw_group *group, enum fw_message_kind kind, uint64_t key, uint16_t peer,
	      uint8_t vc)
{
	struct fw_envelope *envelope = fw_fifo_push(&group->member->outbox);

	/* Whoever needs such a message asks for it again, so it need not wait for ever. */
	*envelope =
		(struct fw_envelope){.peer = peer,
				     .port = FW_NO_PORT,
				     .vc = vc,
				     .handle = FW_NONE,
				     .timeout = 2 * group->pod->lifetime,
				     .message = {.kind = kind, .key = key, .group = group->name}};
	return envelope;
}

/* A message that finds no room holds up only those to the same place. */
bool
fw_member_send_queued(struct fw_member *member)
{
	struct fw_fifo *outbox = &member->outbox;

	for (uint32_t index = 0; index < outbox->count; index++) {
		const struct fw_envelope *envelope = fw_fifo_at(outbox, index);
		struct fw_txn *request;

		if (fw_accelerator_begin(member->accelerator, envelope->peer, envelope->vc,
					 &request) != FW_ROOM)
			continue;
		fw_request_message(request, &envelope->message);
		fw_member_submit(member, request,
				 envelope->handle | (uint64_t)envelope->message.kind
							    << FW_COOKIE_KIND_SHIFT,
				 envelope->timeout);
		for (; index > 0; index--)
			memcpy(fw_fifo_at(outbox, index), fw_fifo_at(outbox, index - 1),
			       sizeof(*envelope));
		fw_fifo_drop(outbox, 1);
		return true;
	}
	return false;
}
