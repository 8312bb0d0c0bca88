/* SPDX-License-Identifier: Apache-2.0 */
/* Gives the same TL flits to the parser of runs and to the one that goes a field at a time. */
#pragma once

#include "ualink/codec.h"

struct twin_parsers {
	struct codec *by_field, *by_run; /* each has what it parsed in `received` */
	struct fw_tl_rest rests[2];
	bool has_failed[2];
};

struct twin_parsers *twin_parsers_create(bool secure, bool rows_by_source, uint32_t credits);
void twin_parsers_destroy(struct twin_parsers *twins);

/*
 * Adds at most a frame of flits, each with its message bits. Without a slab, the second parser also
 * goes a field at a time, as a link's does then.
 */
void twin_parsers_feed(struct twin_parsers *twins, const uint8_t *flits,
		       const uint8_t *message_bits, unsigned int count, bool has_slab);

/*
 * Ends the stream with empty flits, and checks that both have found a fault, or else the same
 * credits and the same transactions for each flow. Returns whether there was no fault.
 */
bool twin_parsers_agree(struct twin_parsers *twins);
