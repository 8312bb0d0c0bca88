/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Checks the sequence numbers of a sender's flits, on the caller's thread. Each rule needs only
 * flits that were seen without a gap.
 */
#include "decode/direction.h"

#define WHOLE_NUMBER_EVERY 7
#define CLEAN_START_EVERY 1024

static bool
is_blank(const uint8_t *flit)
{
	static const uint8_t zeros[FW_FLIT_HEADER_AT];
	const size_t after_header = FW_FLIT_HEADER_AT + 3;

	return memcmp(flit, zeros, FW_FLIT_HEADER_AT) == 0 &&
	       memcmp(flit + after_header, zeros, FW_FLIT_CRC_AT - after_header) == 0;
}

static uint16_t
number_after(uint16_t number, struct fw_flit_header header)
{
	return header.payload && number != 0 ? fw_next_number(number) : number;
}

static const char *
check_short(struct fw_numbering *numbering, struct fw_flit_header header)
{
	const uint16_t number = number_after(numbering->previous, header);

	if (number != 0 && header.number != number % 8) {
		*numbering = (struct fw_numbering){0};
		return "a flit that does not follow the one before hides its whole number";
	}
	if (numbering->previous == numbering->newest)
		numbering->newest = number;
	numbering->previous = number;
	if (header.payload && ++numbering->short_run == WHOLE_NUMBER_EVERY) {
		numbering->short_run = 0;
		return "seven flits in a row hide their whole numbers";
	}
	return header.named == 0 ? "an acknowledgement or replay request names flit zero" : NULL;
}

static const char *
check_whole(struct fw_numbering *numbering, struct fw_flit_header header)
{
	const uint16_t newest = numbering->newest;

	numbering->previous = header.number;
	numbering->short_run = 0;
	if (header.operation == FW_FLIT_FIRST)
		numbering->newest = header.number;
	if (header.number == 0)
		return "the sequence number is zero";
	if (newest == 0)
		return NULL;
	if (header.operation == FW_FLIT_REPLAY) {
		if (fw_number_distance(header.number, newest) < FW_REPLAY_WINDOW)
			return NULL;
		numbering->newest = 0;
		return "a replayed flit cannot be outstanding";
	}
	if (header.number == number_after(newest, header))
		return NULL;
	return header.payload ? "a first transmission does not have the next sequence number"
			      : "a NOP flit does not repeat the last sequence number";
}

const char *
fw_numbering_check(struct fw_numbering *numbering, const struct fw_captured_flit *flit)
{
	const struct fw_flit_header header = fw_flit_get_header(flit->bytes);
	const uint16_t newest = numbering->newest;
	const char *fault;

	if (header.operation >= FW_FLIT_OPERATIONS) {
		*numbering = (struct fw_numbering){0};
		return "reserved flit operation";
	}
	fault = fw_flit_shows_number(header.operation) ? check_whole(numbering, header)
						       : check_short(numbering, header);
	if (fault != NULL)
		return fault;
	if (flit->origin.flags & FW_CARRIER_CLEAN_START) {
		numbering->since_clean_start = 0;
		if (header.operation != FW_FLIT_FIRST || !header.payload)
			return "a clean start that is not a numbered first transmission";
	} else if (header.payload && newest != 0 && numbering->newest != newest &&
		   ++numbering->since_clean_start > CLEAN_START_EVERY) {
		numbering->since_clean_start = 0;
		return "no clean start in 1,024 payload flits";
	}
	return header.payload || is_blank(flit->bytes) ? NULL : "a NOP flit is not empty";
}
