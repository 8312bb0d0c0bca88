/* SPDX-License-Identifier: Apache-2.0 */
/* The ends of a link compare IDs and put the TL channel online, each on its link's worker. */
#pragma once

#include "ualink/link/agreement.h"

struct fw_identity {
	bool is_accelerator;
	uint16_t id;
};

/* What has come of the agreement. Until there is a decision, the peer's request waits. */
enum fw_peer_decision {
	FW_PEER_UNDECIDED,
	FW_PEER_ACCEPTED,
	FW_PEER_REFUSED,
};

struct fw_handshake {
	struct fw_identity own, expected;
	uint16_t port;
	bool was_online; /* in any session */

	enum fw_peer_decision decision;
	bool request_waits;
	struct fw_identity heard;
	bool miswired;	  /* `heard` is not `expected`, so the channel stays offline */
	bool asked;	  /* our request has no answer yet */
	bool takes_tl;	  /* we have sent an accept */
	bool may_send_tl; /* we have received one */
	uint8_t raw_words;
	struct fw_fifo outbox; /* of uint32_t */
	struct fw_agreement agreement;
};

void fw_handshake_init(struct fw_handshake *handshake, struct fw_identity own,
		       struct fw_identity expected, uint16_t port);
void fw_handshake_free(struct fw_handshake *handshake);

/* Forgets the last session, and queues this end's ID for a new one. */
void fw_handshake_restart(struct fw_handshake *handshake);

/* Queues the request for the TL channel, after all that the peer needs to decide on it. */
void fw_handshake_ask_for_channel(struct fw_handshake *handshake);

/* Once in a session. It answers a request that has waited. */
void fw_handshake_decide(struct fw_handshake *handshake, enum fw_peer_decision decision);

/* Queues a message of the caller's own. */
void fw_handshake_post(struct fw_handshake *handshake, uint32_t word);

/* Queues a question that changes nothing, and that any peer answers. */
void fw_handshake_ask_port(struct fw_handshake *handshake);

/* Acts on a message; unknown ones are ignored. Returns whether it queued an answer. */
bool fw_handshake_receive(struct fw_handshake *handshake, uint32_t word);
