/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Notices a peer that has stopped, long before the link's timeout, as BFD does (RFC 5880). It runs
 * on the link's worker. Such a link is suspect: routes avoid it, and what its originators can send
 * again is handed back to them, so that it holds no credits that others need. Nothing fails, and
 * the session goes on.
 */
#include "ualink/node.h"

#define MISSES_TO_SUSPECT 4
/* A link that has carried nothing for this long is left to its slow keep-alive. */
#define WATCHED_DETECTION_TIMES 32

/* A peer that is heard but acknowledges nothing cannot hear us. */
static bool
lived_since(const struct fw_link *link, fw_time time)
{
	return link->clock.heard_at > time &&
	       (fw_replay_outstanding(&link->replay) == 0 || link->clock.freed_at > time);
}

static void
review_credits(struct fw_link *link)
{
	struct fw_link_liveness *liveness = &link->liveness;
	const fw_time now = link->node->now;
	fw_time since;

	fw_link_count_credits(link);
	since = FW_MIN(FW_MAX(link->credit_stall.since, liveness->echoed_at), now);
	if (now - since >= liveness->detection_time / 2 && !liveness->awaits_echo) {
		liveness->awaits_echo = true;
		liveness->asked_at = now;
		fw_link_send_echo(link, FW_LINK_ECHO_REQUEST);
	}
	liveness->stalled = now - since >= liveness->detection_time &&
			    now - liveness->asked_at >= liveness->detection_time / 2;
}

static void
tick(struct fw_link *link)
{
	struct fw_link_liveness *liveness = &link->liveness;
	const fw_time now = link->node->now;
	/* A short timeout, as simulated links have, notices silence soon enough by itself. */
	const bool needs_probes = liveness->detection_time < link->timeout;

	if (link->counters.transactions != liveness->transactions)
		liveness->watched_until =
			now + WATCHED_DETECTION_TIMES * needs_probes * liveness->detection_time;
	liveness->transactions = link->counters.transactions;
	liveness->wants_probe = needs_probes && !lived_since(link, liveness->ticked_at);
	liveness->misses = liveness->wants_probe ? liveness->misses + 1 : 0;
	liveness->silent = liveness->misses >= MISSES_TO_SUSPECT;
	liveness->ticked_at = now;
	review_credits(link);
	if (!liveness->silent && (now < liveness->watched_until || liveness->misses > 0 ||
				  (link->credit_stall.since != FW_NEVER && !liveness->stalled)))
		liveness->tick_at = now + liveness->detection_time / MISSES_TO_SUSPECT + 1;
	else
		liveness->tick_at = FW_NEVER;
}

void
fw_link_review_liveness(struct fw_link *link)
{
	struct fw_link_liveness *liveness = &link->liveness;
	const fw_time now = link->node->now;

	if (!link->up) {
		if (link->suspect &&
		    (link->handshake.miswired || link->handshake.decision == FW_PEER_REFUSED)) {
			liveness->silent = false;
			fw_link_report(link, FW_EVENT_LINK_DEAD, 0, "the far end is refused");
			fw_link_set_service(link, 0, (struct fw_txn_list){0});
		}
		return;
	}
	if (liveness->silent && lived_since(link, liveness->ticked_at))
		liveness->silent = false;
	if (liveness->stalled)
		review_credits(link);
	if (now >= liveness->tick_at) {
		tick(link);
	} else if (liveness->tick_at == FW_NEVER && !liveness->silent &&
		   (link->counters.transactions != liveness->transactions ||
		    (link->credit_stall.since != FW_NEVER && !liveness->stalled)) &&
		   link->peer_kind != FW_NODE_EXTERNAL) {
		liveness->misses = 0;
		liveness->ticked_at = now;
		liveness->tick_at = now + liveness->detection_time / MISSES_TO_SUSPECT + 1;
	}
	if (link->suspect || liveness->silent || liveness->stalled)
		fw_link_set_service(link, link->usable, (struct fw_txn_list){0});
}
