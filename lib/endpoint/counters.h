/* SPDX-License-Identifier: Apache-2.0 */
/* An accelerator's worker counts these, and the report gives them by the same names. */
#pragma once

#include "base/common.h"
#include "base/counters.h"

#define FW_ACCELERATOR_COUNTERS(X)                                                   \
	X(served, "Requests that it answered.")                                      \
	X(timeouts, "Its own requests that timed out.")                              \
	X(stray_responses, "Responses to no request, which were dropped.")           \
	X(stale_responses, "Responses from an earlier epoch, which were dropped.")   \
	X(dropped_responses, "Its responses that had no path back.")                 \
	X(pathless, "Its requests that failed because there was no path.")           \
	X(hellos, "Connection handshakes that it sent.")                             \
	X(recoveries, "Times that it asked a peer which requests were carried out.") \
	X(retries, "Requests that it sent again.")                                   \
	X(lost_with_peer, "Requests that failed because their completer restarted.") \
	X(stale_requests, "Requests from an earlier epoch, which were refused.")     \
	X(key_mismatches, "Handshake messages that did not prove the key.")          \
	X(integrity_failures, "Transactions that failed authentication.")            \
	X(keyless, "Transactions dropped because no keyed stream was open.")

struct fw_accelerator_counters {
	FW_ACCELERATOR_COUNTERS(FW_DECLARE_COUNTER)
};
