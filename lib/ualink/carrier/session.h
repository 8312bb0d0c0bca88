/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Tells which frames belong to a link's current session, on the link's worker. An end is bound once
 * a peer has echoed its session.
 */
#pragma once

#include "ualink/carrier/carrier.h"

/* Of the frames that were taken, in this session and all before it. */
struct fw_session_totals {
	uint64_t frames, flits;
};

struct fw_session {
	uint32_t own, previous;
	uint32_t peer; /* while unbound, the last one heard */
	uint32_t sent_position, expected_position;
	struct fw_session_totals heard;
	bool bound;
	uint8_t peer_flags;
	uint8_t peer_address[FW_MAC_BYTES]; /* broadcast while unbound */
};

enum fw_session_result {
	FW_SESSION_IN_ORDER,
	FW_SESSION_AFTER_GAP,	/* take it, but flits are missing before it */
	FW_SESSION_BINDS,	/* take it: it is the first */
	FW_SESSION_HEARD,	/* drop it, but there is a new session to echo */
	FW_SESSION_PEER_IS_NEW, /* drop it, and restart echoing its session */
	FW_SESSION_STALE,
	FW_SESSION_FOREIGN,
};

/* Unbinds. `random` gives the new session, and `echo` is the peer's, or zero. */
void fw_session_restart(struct fw_session *session, uint32_t random, uint32_t echo);

enum fw_session_result fw_session_receive(struct fw_session *session,
					  const struct fw_carrier *carrier, const uint8_t *source);

/* Whether fw_session_receive() would find the frame in order. */
static inline bool
fw_session_expects(const struct fw_session *session, const struct fw_carrier *carrier)
{
	return session->bound && carrier->session == session->peer &&
	       carrier->peer_session == session->own &&
	       carrier->position == session->expected_position;
}
