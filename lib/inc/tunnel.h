/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One end of a link's sealed collective traffic, for one vpod: between a member and its switch, or
 * between two engines. It runs on its node's worker. For each virtual channel that it sends
 * requests on, an end starts a handshake (security/handshake.h) under the collective key.
 *
 * Nothing is repaired here. An end that cannot go on drops all its streams and begins a new round,
 * which its next hello tells the other. Both then count a reset, and their owners give up what was
 * under way, as they do when the link restarts.
 */
#pragma once

#include "security/handshake.h"

/* The requests that this end sends on one channel. */
struct fw_outgoing {
	struct fw_handshake_initiator handshake;
	bool is_wanted;
	uint8_t refusals;
	uint32_t outstanding;
	fw_time heard_at; /* or when it began to wait */
	fw_time hello_at;
};

struct fw_tunnel {
	struct fw_node *node;
	const struct fw_vpod_keys *keys; /* the collective key; NULL in a switch that has none */
	uint16_t port;
	uint16_t id;	 /* the SRC and DST of its traffic */
	uint32_t resets; /* how often it has dropped its streams */
	bool is_refused; /* the last reset was because the ends' keys differ */
	bool reported_mismatch;
	bool is_suspect; /* its link, so a lack of answers says nothing of the streams */
	uint64_t incarnation, peer_incarnation; /* the peer's is zero until it has been proved */
	uint32_t round, peer_round;
	fw_time due;	     /* when fw_tunnel_poll() must next be called */
	unsigned int hellos; /* bit n: the hello of channel n is due */
	struct fw_outgoing outgoing[FW_CHANNELS];
	struct fw_handshake_responder incoming[FW_CHANNELS];
};

enum fw_opening {
	FW_OPENED,
	FW_IS_HELLO,   /* it is a hello, for fw_tunnel_answer() */
	FW_WAS_ANSWER, /* it was an answer to one, and has been acted on */
	FW_KEYLESS,    /* it is in clear, or of a stream that has been dropped */
	FW_FORGED,     /* and so the tunnel has been shut */
};

/* Its link has started, or started again. Call it first, when `node` to `id` are set. */
void fw_tunnel_restart(struct fw_tunnel *tunnel);
void fw_tunnel_free(struct fw_tunnel *tunnel);

/* Tells it whether its link is suspect. */
void fw_tunnel_suspect(struct fw_tunnel *tunnel, bool is_suspect);

/* Its keys have been rotated. */
void fw_tunnel_rekey(struct fw_tunnel *tunnel);

/* Whether requests can be sealed on that channel. If not, a hello falls due. */
bool fw_tunnel_is_ready(struct fw_tunnel *tunnel, uint8_t vc);

/* In place, and in the order of the wire. It may be a run. False if there is no stream for it. */
bool fw_tunnel_seal(struct fw_tunnel *tunnel, struct fw_txn *txn);

/* In place. */
enum fw_opening fw_tunnel_open(struct fw_tunnel *tunnel, struct fw_txn *txn);

/* Likewise for all of a run. If this fails, nothing has changed, and the run must be split. */
bool fw_tunnel_open_run(struct fw_tunnel *tunnel, struct fw_txn *run);

/* Turns a hello into its answer, which travels in clear. False if that refuses it. */
bool fw_tunnel_answer(struct fw_tunnel *tunnel, struct fw_txn *txn);

/* Acts on time-outs. Sets `hellos` and `due`. */
void fw_tunnel_poll(struct fw_tunnel *tunnel);

/* Builds a hello that is due, in a request that has its channel, as ualink/tl/request.h does. */
void fw_tunnel_build_hello(struct fw_tunnel *tunnel, struct fw_txn *request);
