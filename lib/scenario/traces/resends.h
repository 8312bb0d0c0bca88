/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds the requests of a trace that its run sent again after a loss, on the thread that reads the
 * trace. It keeps an originator's state as the originator did (docs/wire.md, "Recovery"), since a
 * request that is sent again looks no different from a new one with the same contents.
 */
#pragma once

#include "pod/pod.h"
#include "ualink/tl/txn.h"

enum fw_sending {
	FW_SENDING_FIRST,
	FW_SENDING_AGAIN,
	FW_SENDING_UNKNOWN, /* it may be either: the trace lacks some of its connection's traffic */
};

/* All zero is empty. */
struct fw_resends {
	struct fw_originator_state *by_id[FW_MAX_ACCELERATORS];
};

void fw_resends_free(struct fw_resends *resends);

/* In the trace's order: each sending of a request once, and each response at least once. */
enum fw_sending fw_resends_see_request(struct fw_resends *resends, const struct fw_txn *request);
void fw_resends_see_response(struct fw_resends *resends, const struct fw_txn *response);
