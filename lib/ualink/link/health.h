/* SPDX-License-Identifier: Apache-2.0 */
/* Holds what health.c knows of a link's errors, across restarts, for the link's worker. */
#pragma once

#include "base/common.h"

/* Ways to count the errors that an end receives. */
enum fw_measure {
	FW_BY_BITS,   /* wrong ones, also those that FEC corrected */
	FW_BY_FLITS,  /* bad ones */
	FW_BY_FRAMES, /* runs of lost ones */
	FW_MEASURES,
};

/* So many errors in so many bits, flits or frames. */
struct fw_errors {
	uint64_t count, among;
};

struct fw_error_watch {
	struct fw_errors reviewed;
	/* Errors beyond the allowed rate. It sinks to zero while fewer than that come. */
	double excess;
	struct fw_errors baseline; /* the totals when it last rose from zero */
};

/* All zero is a healthy link's. */
struct fw_link_health {
	struct fw_error_watch watches[FW_MEASURES];
	double warned_ber; /* the last that was reported, or zero */
	bool warned;

	/* While it is quarantined. */
	enum fw_measure failed_measure;
	bool probing;
	uint8_t backoffs; /* so far; each doubles the next hold-down */
	fw_time probe_at;
	struct fw_errors probe_start[FW_MEASURES];
	uint64_t answered_at; /* `accepted_flits`, once all that was asked has been answered */
};
