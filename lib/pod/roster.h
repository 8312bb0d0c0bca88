/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A roster lists a pod's accelerators as text: a line for each, with its ID, name and vpod. The
 * ends of a link compare theirs, on the link's worker. That of an accelerator's link has the
 * accelerator as its `subject`, and shows no vpod but the subject's. A trunk's subject is FW_NONE,
 * and it shows all.
 */
#pragma once

#include "pod/pod.h"

#define FW_LONGEST_ROSTER (FW_MAX_ACCELERATORS * (sizeof("1023  +\n") + 2 * FW_MAX_NAME))

/* Each takes in those before it. Accelerators that both rosters leave outside never count. */
enum fw_roster_scope {
	FW_ROSTER_IDS,	   /* no name has two IDs, and no ID two names */
	FW_ROSTER_SUBJECT, /* the subject is in the same vpod */
	FW_ROSTER_WHOLE,   /* and so is everyone else */
};

/* Works out the digests of a pod whose accelerators and vpods are complete. */
void fw_roster_prepare(struct fw_pod *pod);

/* Equal for two pods whose rosters agree wholly. It guards against mistakes, not forgery. */
uint64_t fw_roster_digest(const struct fw_pod *pod, uint32_t subject);

/* To be freed. */
char *fw_roster_text(const struct fw_pod *pod, uint32_t subject);

/* Fails with the first difference from the far end's roster, which is any text and is modified. */
int fw_roster_compare(const struct fw_pod *pod, uint32_t subject, char *far_text,
		      enum fw_roster_scope scope, struct fw_error *difference);

/* Whether two pods put an ID into different vpods. A vpod is known by its name. */
bool fw_roster_moves(const struct fw_pod *pod, const struct fw_pod *other, uint16_t id);
