/* SPDX-License-Identifier: Apache-2.0 */
/* How a collective ends. Members, engines and callers share these types, on any thread. */
#pragma once

#include "base/common.h"

/* Numbered as on the wire. */
enum fw_outcome {
	FW_DONE,
	FW_MISSING,   /* the failed member did not come or answer in time, or its link went down */
	FW_MISMATCH,  /* the failed member's arguments differ from another member's */
	FW_REFUSED,   /* a primitive: the failed member's memory, or a filter, refused it */
	FW_NO_SWITCH, /* the switch was lost, did not answer in time, or has no engine after all */
	FW_BUSY,      /* an engine stayed full for the whole timeout */
	FW_CANCELLED,
	FW_KEY_MISMATCH, /* a switch lacks the failed member's key, or this member's */
	FW_LOST,	 /* of one attempt, and never of a collective: its tree has failed */
	FW_OUTCOMES,
};

/* How the failed member's arguments differ from another member's. As on the wire. */
struct fw_mismatch {
	uint64_t values[2]; /* the failed member's, and the other's */
	uint32_t other;	    /* an ID */
	uint32_t argument;  /* which one: see fw_collective_explain() */
};
