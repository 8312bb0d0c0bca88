/* SPDX-License-Identifier: Apache-2.0 */
/* Sends and answers the DL messages that bring a link up, on the link's worker. */
#include "ualink/dl/handshake.h"

#include "ualink/dl/message.h"

#define TL_ONLINE (FW_DL_ONLINE | FW_DL_TL_CHANNEL)
#define PORT_NUMBERS 4096

void
fw_handshake_init(struct fw_handshake *handshake, struct fw_identity own,
		  struct fw_identity expected, uint16_t port)
{
	*handshake = (struct fw_handshake){
		.own = own,
		.expected = expected,
		.port = port,
		.outbox = FW_FIFO_OF(uint32_t),
		.agreement.far_roster = FW_FIFO_OF(char),
	};
}

void
fw_handshake_free(struct fw_handshake *handshake)
{
	fw_fifo_free(&handshake->outbox);
	fw_fifo_free(&handshake->agreement.far_roster);
}

void
fw_handshake_post(struct fw_handshake *handshake, uint32_t word)
{
	*(uint32_t *)fw_fifo_push(&handshake->outbox) = word;
}

static uint32_t
device_id(const struct fw_handshake *handshake)
{
	return FW_DL_DEVICE_ID | fw_put_bits(1, FW_DL_VALID) |
	       fw_put_bits(handshake->own.is_accelerator, FW_DL_IS_ACCELERATOR) |
	       fw_put_bits(handshake->own.id, FW_DL_ID);
}

static uint32_t
port_number(const struct fw_handshake *handshake)
{
	return FW_DL_PORT_NUMBER | fw_put_bits(handshake->port < PORT_NUMBERS, FW_DL_VALID) |
	       fw_put_bits(handshake->port % PORT_NUMBERS, FW_DL_PORT);
}

void
fw_handshake_ask_port(struct fw_handshake *handshake)
{
	fw_handshake_post(handshake, port_number(handshake));
}

void
fw_handshake_ask_for_channel(struct fw_handshake *handshake)
{
	handshake->asked = true;
	fw_handshake_post(handshake, fw_dl_negotiation(FW_DL_REQUEST, TL_ONLINE, 0));
}

void
fw_handshake_restart(struct fw_handshake *handshake)
{
	handshake->miswired = handshake->takes_tl = handshake->may_send_tl = false;
	handshake->asked = handshake->request_waits = false;
	handshake->decision = FW_PEER_UNDECIDED;
	handshake->raw_words = 0;
	fw_fifo_drop(&handshake->outbox, handshake->outbox.count);
	handshake->agreement.comparison = (struct fw_comparison){0};
	atomic_store_explicit(&handshake->agreement.digests_differ, false, memory_order_relaxed);
	fw_fifo_free(&handshake->agreement.far_roster);
	fw_handshake_post(handshake, device_id(handshake));
}

static void
compare_ids(struct fw_handshake *handshake, uint32_t word)
{
	if (!fw_get_bits(word, FW_DL_VALID) || handshake->miswired)
		return;
	handshake->heard.is_accelerator = fw_get_bits(word, FW_DL_IS_ACCELERATOR) != 0;
	handshake->heard.id = fw_get_bits(word, FW_DL_ID);
	if (handshake->heard.is_accelerator != handshake->expected.is_accelerator ||
	    handshake->heard.id != handshake->expected.id) {
		handshake->miswired = true;
		handshake->takes_tl = handshake->may_send_tl = false;
	}
}

static bool
accepts_peer(const struct fw_handshake *handshake)
{
	return handshake->decision == FW_PEER_ACCEPTED && !handshake->miswired;
}

static void
answer_request(struct fw_handshake *handshake, unsigned int target)
{
	bool online = target & FW_DL_ONLINE, is_tl = (target & ~FW_DL_ONLINE) == FW_DL_TL_CHANNEL;

	if (online && is_tl && handshake->decision == FW_PEER_UNDECIDED) {
		handshake->request_waits = true;
		return;
	}
	/* There is no firmware here to use the UART. Going offline cannot be refused. */
	if (online && (!is_tl || !accepts_peer(handshake))) {
		fw_handshake_post(handshake,
				  fw_dl_negotiation(FW_DL_REFUSE, target & ~FW_DL_ONLINE, target));
		return;
	}
	fw_handshake_post(handshake, fw_dl_negotiation(FW_DL_ACCEPT, target, target));
	if (!is_tl)
		return;
	handshake->takes_tl = online;
	if (!online)
		handshake->may_send_tl = handshake->asked = false;
	else if (!handshake->may_send_tl && !handshake->asked)
		fw_handshake_ask_for_channel(handshake);
}

void
fw_handshake_decide(struct fw_handshake *handshake, enum fw_peer_decision decision)
{
	handshake->decision = decision;
	if (handshake->request_waits)
		answer_request(handshake, TL_ONLINE);
}

static void
negotiate(struct fw_handshake *handshake, uint32_t word)
{
	unsigned int command = fw_get_bits(word, FW_DL_COMMAND);

	if (command == FW_DL_REQUEST) {
		answer_request(handshake, fw_get_bits(word, FW_DL_TARGET));
		return;
	}
	if (!handshake->asked || fw_get_bits(word, FW_DL_RESPONSE) != TL_ONLINE)
		return;
	/* After any other answer the peer asks when it is ready, and then we ask again. */
	handshake->asked = false;
	if (command == FW_DL_ACCEPT && accepts_peer(handshake)) {
		handshake->may_send_tl = handshake->takes_tl = handshake->was_online = true;
		fw_handshake_post(handshake, fw_dl_negotiation(FW_DL_ACCEPT, TL_ONLINE, TL_ONLINE));
	}
}

bool
fw_handshake_receive(struct fw_handshake *handshake, uint32_t word)
{
	uint32_t queued = handshake->outbox.count, answer = 0;

	switch (word & FW_DL_KIND_MASK) {
	case FW_DL_NEGOTIATION:
		negotiate(handshake, word);
		break;
	case FW_DL_DEVICE_ID:
		compare_ids(handshake, word);
		answer = device_id(handshake);
		break;
	case FW_DL_PORT_NUMBER:
		answer = port_number(handshake);
		break;
	case FW_DL_TL_RATE:
		answer = FW_DL_TL_RATE | fw_put_bits(FW_DL_FULL_RATE, FW_DL_RATE);
		break;
	default:
		break;
	}
	if (answer != 0 && !fw_get_bits(word, FW_DL_IS_ANSWER))
		fw_handshake_post(handshake, answer | fw_put_bits(1, FW_DL_IS_ANSWER));
	return handshake->outbox.count > queued;
}
