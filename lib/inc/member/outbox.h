/* SPDX-License-Identifier: Apache-2.0 */
/* The messages that a member has yet to send. It runs on the accelerator's worker. */
#pragma once

#include "inc/member/private.h"

/* Queues a message whose answer does not matter, for the caller to complete. */
struct fw_envelope *fw_group_post(const struct fw_group *group, enum fw_message_kind kind,
				  uint64_t key, uint16_t peer, uint8_t vc);
void fw_envelope_to_engine(struct fw_member *member, struct fw_envelope *envelope, uint16_t port);
/* Sends one of them, if it can. */
bool fw_member_send_queued(struct fw_member *member);
/* Drops those whose tunnel has been reset, and has keys made for the rest. Returns a deadline. */
fw_time fw_member_prepare_tunnels(struct fw_member *member);
/* Submits a request that may wait for its answer for so long. */
void fw_member_submit(struct fw_member *member, struct fw_txn *request, uint64_t cookie,
		      fw_time timeout);
