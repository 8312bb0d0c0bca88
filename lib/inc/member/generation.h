/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A group's generation: one set of its members' incarnations. Every key is derived from it, so a
 * call meets only the call of the same number and generation. tests/model/group.pml is its model.
 *
 * The member with the lowest ID leads. When one has no generation, the leader stops them all,
 * gathers where each stands, and sends a view that says where all go on. Neither side acts on a
 * message unless it echoes a value that the receiver has drawn since, so a stale one does nothing.
 * It runs on the accelerator's worker.
 */
#pragma once

#include "endpoint/accelerator.h"
#include "inc/protocol.h"

struct fw_group;
struct fw_envelope;
struct fw_member;
struct fw_member_status;

struct fw_generation {
	uint64_t name; /* zero before the first */
	bool is_running;
	struct fw_nonce nonce;
	uint64_t token;		     /* the leader's latest, as far as this member has heard */
	uint64_t resume_at;	     /* earlier calls have ended with an earlier generation */
	uint16_t restarted;	     /* the ID that is reported missing for those */
	uint16_t awaited;	     /* and for the lack of a view */
	fw_time ask_at, pause;	     /* while it is stopped */
	uint32_t link_version;	     /* when it last asked */
	fw_time cut_off_since;	     /* or FW_NEVER */
	struct fw_id_set unanswered; /* those to whom a message is under way */

	/* The leader's. */
	bool is_collecting;
	enum fw_outcome refusal; /* of its query, by the member that it awaits */
	uint32_t reports_left;
	struct fw_member_status *reports; /* by position, in order of ID */
	struct fw_call_progress merged;
};

/* For a call that waits for a generation. It may end calls. Returns when it next must be called. */
fw_time fw_generation_poll(struct fw_group *group, fw_time timeout);

/* Takes a QUERY, STATUS, PENDING or VIEW. */
void fw_generation_receive(struct fw_member *member, const struct fw_envelope *envelope);

/* One of those has been answered. */
void fw_generation_complete(struct fw_member *member, const struct fw_completion *completion);
