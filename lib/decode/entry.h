/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Reads a trace's transactions from JSON lines, as `decode` prints them or as a person writes them,
 * on the caller's thread.
 */
#pragma once

#include "files/lines.h"
#include "ualink/tl/txn.h"

/* Where a capture saw a request. Of several, the first in this order counts. */
enum fw_hop {
	FW_HOP_FROM_SOURCE,
	FW_HOP_TO_TARGET,
	FW_HOP_TRUNK,
	FW_HOP_UNKNOWN, /* a trunk, or a link between two accelerators */
};

struct fw_entry {
	struct fw_txn txn;
	uint64_t place; /* its line or frame */
	fw_time time;
	/* Of a request: the bytes that it is about. Its header names whole words. */
	uint64_t address;
	uint16_t length;
	bool has_vc;
	uint8_t hop; /* an enum fw_hop */
};

/*
 * Reads the next transaction, which breaks no rule. Violation lines are passed over. A line with no
 * time keeps the one in `entry`. Returns 1, or 0 at the end, or -1.
 */
int fw_entry_read(struct fw_lines *lines, struct fw_entry *entry);

/* The current line's command, which may also be one of these two, and its status. */
#define FW_READ_RESPONSE 0x40
#define FW_WRITE_RESPONSE 0x41
uint8_t fw_lines_command(struct fw_lines *lines);
uint8_t fw_lines_status(struct fw_lines *lines);
