/* SPDX-License-Identifier: Apache-2.0 */
/* What an accelerator counts, by the names that the report gives it. */
#pragma once

#include "base/common.h"

#define FW_ACCELERATOR_COUNTERS(X)                                                         \
	X(served)	      /* requests answered */                                      \
	X(timeouts)	      /* of its own requests */                                    \
	X(stray_responses)    /* to no request, and dropped */                             \
	X(stale_responses)    /* of a past term, and dropped */                            \
	X(dropped_responses)  /* that had no way back */                                   \
	X(pathless)	      /* requests that failed for want of a path */                \
	X(hellos)	      /* sent */                                                   \
	X(recoveries)	      /* times that a ledger was read, for requests in doubt */    \
	X(retries)	      /* requests sent again */                                    \
	X(lost_with_peer)     /* requests that failed because their completer restarted */ \
	X(stale_requests)     /* of a past term, and refused */                            \
	X(key_mismatches)     /* hellos and answers that did not prove the key */          \
	X(integrity_failures) /* transactions that did not open, and shut their streams */ \
	X(keyless) /* transactions of a secure vpod that had no open stream, and were dropped */

struct fw_accelerator_counters {
#define FW_DECLARE_COUNTER(name) uint64_t name;
	FW_ACCELERATOR_COUNTERS(FW_DECLARE_COUNTER)
#undef FW_DECLARE_COUNTER
};
