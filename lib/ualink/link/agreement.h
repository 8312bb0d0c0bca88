/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Two flitway ends join only if they speak one revision of the protocol, and their lists of
 * accelerators (pod/roster.h) agree. They exchange digests, and the lists only if those differ.
 * This runs on the link's worker.
 */
#pragma once

#include <stdatomic.h>

#include "base/event.h"
#include "base/fifo.h"
#include "pod/pod.h"

struct fw_link;

/* Of one session. */
struct fw_comparison {
	uint64_t own_digest, far_digest;
	uint32_t far_digest_high; /* until the low half comes */
	bool heard_revision;
	bool is_rejoining; /* an end is an accelerator that has joined its pod before */
	bool exchanges_rosters;
};

struct fw_agreement {
	struct fw_comparison comparison;
	struct fw_fifo far_roster; /* of char: what has come so far */
	/* Why this end last refused its peer, until it accepts one. */
	char refusal[sizeof(((struct fw_event *)NULL)->cause)];

	/* A trunk stays up while its ends are reloaded in turn. Any core reads these. */
	atomic_bool digests_differ;
	struct fw_id_set moved; /* by this end since they were equal. It changes only in a pause */
};

/* The link has bound to a peer: tells it what this end believes, and asks for the channel. */
void fw_agreement_begin(struct fw_link *link);

/* Sees each DL message, before the handshake does. */
void fw_agreement_receive(struct fw_link *link, uint32_t word);

/*
 * A reload has changed the pod's vpods, and no worker runs. The link of an accelerator that has
 * `moved` starts again, and so does one that is not up: its ends may agree now.
 */
void fw_agreement_review(struct fw_link *link, const struct fw_id_set *moved);

/* Whether the far end of a trunk may still take an accelerator for a member of its last vpod. */
static inline bool
fw_agreement_disputes(const struct fw_agreement *agreement, uint16_t id)
{
	return atomic_load_explicit(&agreement->digests_differ, memory_order_relaxed) &&
	       fw_id_set_has(&agreement->moved, id);
}

/* The ID of the accelerator at an end of the link, the lower of two; FW_NONE for a trunk. */
uint32_t fw_agreement_subject(const struct fw_link *link);
