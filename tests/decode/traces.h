/* SPDX-License-Identifier: Apache-2.0 */
/* Files in memory, and a decoder's findings as data. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/fifo.h"
#include "decode/listing.h"
#include "files/capture_reader.h"

struct memory_file {
	int descriptor;
	char path[32];
};

struct memory_file memory_file_of(const void *bytes, size_t length);

/* Closes the file. The input is called "test". */
struct fw_input *input_from(struct memory_file file);
struct fw_input *input_of(const void *bytes, size_t length);

struct findings {
	struct fw_decoder_sink sink;
	struct fw_decoder *decoder;
	uint64_t frames;
	struct fw_fifo hashes[FW_TXN_KINDS]; /* of each transaction, in order */
	const char *first_cause;
	uint64_t first_frame;
};

void findings_start(struct findings *findings);
void findings_feed(struct findings *findings, const uint8_t *frame, size_t length);
void findings_free(struct findings *findings);

/* Of all that a transaction is on the wire. */
uint64_t hash_of(const struct fw_txn *txn);

/* A listing of flits and transactions together, for fuzzers. */
void list_everything(struct fw_listing *listing, bool json);
