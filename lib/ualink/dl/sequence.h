/* SPDX-License-Identifier: Apache-2.0 */
/* Tells whether a received flit is next, old or early (section 6.6), on the caller's thread. */
#pragma once

#include "ualink/dl/flit.h"

/* A short number has three bits, so it is believed only while nothing is lost or repeated. */
enum fw_trust {
	FW_TRUSTED,
	FW_AFTER_LOSS,
	FW_AFTER_DUPLICATE,
};

struct fw_sequence {
	uint16_t last; /* accepted */
	enum fw_trust trust;
};

enum fw_sequence_result {
	FW_SEQUENCE_ACCEPT,
	FW_SEQUENCE_DUPLICATE, /* drop it, and acknowledge */
	FW_SEQUENCE_MISSING,   /* drop it, and ask for a replay */
	FW_SEQUENCE_UNKNOWN,   /* drop it: the next whole number will tell */
};

#define FW_SEQUENCE_START ((struct fw_sequence){.last = FW_LAST_NUMBER})

/* A flit had a bad CRC, or never came. */
static inline void
fw_sequence_lose(struct fw_sequence *sequence)
{
	sequence->trust = FW_AFTER_LOSS;
}

static inline enum fw_sequence_result
fw_sequence_receive(struct fw_sequence *sequence, struct fw_flit_header header)
{
	uint16_t expected = header.payload ? fw_next_number(sequence->last) : sequence->last;
	bool whole = fw_flit_shows_number(header.operation);

	if (fw_likely(whole ? header.number == expected
			    : header.number == expected % 8 && sequence->trust == FW_TRUSTED)) {
		*sequence = (struct fw_sequence){.last = expected};
		return FW_SEQUENCE_ACCEPT;
	}
	if (whole && header.number == 0) {
		fw_sequence_lose(sequence);
		return FW_SEQUENCE_UNKNOWN;
	}
	if (whole && fw_number_distance(header.number, sequence->last) <= FW_REPLAY_WINDOW) {
		sequence->trust = FW_AFTER_DUPLICATE;
		return FW_SEQUENCE_DUPLICATE;
	}
	/* Asking in the midst of a needless replay would start another, and so on for ever. */
	if (!whole && sequence->trust == FW_AFTER_DUPLICATE)
		return FW_SEQUENCE_UNKNOWN;
	fw_sequence_lose(sequence);
	if (!whole && !header.payload && header.number == expected % 8)
		return FW_SEQUENCE_UNKNOWN;
	return FW_SEQUENCE_MISSING;
}
