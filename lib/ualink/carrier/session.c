/* SPDX-License-Identifier: Apache-2.0 */
/* Checks each frame's session and position, on the link's worker. */
#include "ualink/carrier/session.h"

#include <string.h>

void
fw_session_restart(struct fw_session *session, uint32_t random, uint32_t echo)
{
	uint32_t previous = session->own;

	while (random == 0 || random == previous)
		random++;
	*session = (struct fw_session){
		.own = random,
		.previous = previous,
		.peer = echo,
		.heard = session->heard,
	};
	memset(session->peer_address, 0xff, FW_MAC_BYTES);
}

static void
take_frame(struct fw_session *session, const struct fw_carrier *carrier)
{
	session->expected_position = carrier->position + carrier->count;
	session->heard.frames++;
	session->heard.flits += carrier->count;
}

static enum fw_session_result
receive_unbound(struct fw_session *session, const struct fw_carrier *carrier, const uint8_t *source)
{
	bool is_news = carrier->session != session->peer;

	session->peer = carrier->session;
	if (carrier->peer_session != session->own)
		return is_news ? FW_SESSION_HEARD : FW_SESSION_FOREIGN;
	session->bound = true;
	session->peer_flags = carrier->flags & ~FW_CARRIER_FLAGS_OF_FRAME;
	take_frame(session, carrier);
	memcpy(session->peer_address, source, FW_MAC_BYTES);
	return FW_SESSION_BINDS;
}

enum fw_session_result
fw_session_receive(struct fw_session *session, const struct fw_carrier *carrier,
		   const uint8_t *source)
{
	int32_t gap = (int32_t)(carrier->position - session->expected_position);

	if (fw_unlikely(carrier->session == session->own || carrier->session == session->previous))
		return FW_SESSION_FOREIGN;
	if (fw_unlikely(!session->bound))
		return receive_unbound(session, carrier, source);
	if (fw_unlikely(carrier->session != session->peer))
		return carrier->peer_session == session->own || carrier->peer_session == 0
			       ? FW_SESSION_PEER_IS_NEW
			       : FW_SESSION_FOREIGN;
	if (fw_unlikely(carrier->peer_session != session->own))
		return FW_SESSION_FOREIGN;
	if (fw_unlikely(gap < 0))
		return FW_SESSION_STALE;
	take_frame(session, carrier);
	return gap == 0 ? FW_SESSION_IN_ORDER : FW_SESSION_AFTER_GAP;
}
