/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A pcap file that a thread of its own writes. Workers only copy frames into a buffer; if the file
 * falls behind and that fills, frames are left out and counted.
 */
#pragma once

#include "base/error.h"

struct fw_spool;

/* It ends before it would pass one of these. */
struct fw_spool_limits {
	uint64_t frames, bytes;
	fw_time duration;
};

struct fw_spool_totals {
	uint64_t frames, bytes; /* in the file */
	uint64_t left_out;
};

/* Takes `descriptor` over, whatever it returns. */
struct fw_spool *fw_spool_start(int descriptor, const struct fw_spool_limits *limits,
				struct fw_error *error);

/* From any thread, until the spool is destroyed. */
void fw_spool_add(struct fw_spool *spool, fw_time since_1970, const uint8_t *bytes, size_t length);
struct fw_spool_totals fw_spool_totals(struct fw_spool *spool);

/* Has it write what it holds, and end. A pipe that nobody reads is given up after a second. */
void fw_spool_stop(struct fw_spool *spool);
bool fw_spool_has_ended(const struct fw_spool *spool);

/* Once it has ended: the errno value that ended it, or zero. The file has only whole records. */
int fw_spool_failure(const struct fw_spool *spool);

/* Stops it, and waits for that. */
void fw_spool_destroy(struct fw_spool *spool);
