/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A peer of `bench memif`: gpu0 or gpu1, in a process of its own. It sends the same prepared frames
 * round and round, which hold 256-byte writes to the other, responses and credits. For the main
 * thread.
 */
#pragma once

#include "base/error.h"

struct peer_request {
	uint16_t id;   /* 0 or 1 */
	bool has_link; /* a switch is at the far end; otherwise the other's frames come untouched */
	fw_time duration; /* of the measurement */
};

/*
 * Reads its pod from standard input, and writes one double to standard output: the Gb/s that came.
 * With a link that is payload which it has verified, and otherwise whole frames. It then goes on
 * for the other's sake, and returns only if it fails. With a link it first writes a zero when that
 * is up, and waits for SIGUSR1.
 */
int peer_run(const struct peer_request *request, struct fw_error *error);
