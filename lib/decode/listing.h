/* SPDX-License-Identifier: Apache-2.0 */
/* Prints what a decoder finds, as text or as JSON lines, on the decoder's thread. */
#pragma once

#include "decode/decoder.h"
#include "files/record.h"

struct fw_listing {
	struct fw_decoder_sink sink;
	struct fw_record_buffer *output;
	bool json;
	bool has_heading;
};

void fw_listing_init(struct fw_listing *listing, struct fw_record_buffer *output, bool json,
		     bool flits);

struct fw_command_text {
	char text[16];
};

/* "Read", "Vendor2C", "WriteResponse" and so on. */
struct fw_command_text fw_command_text(const struct fw_txn_header *header);
