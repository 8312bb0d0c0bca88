/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Applies FEC to whole frames between a link and its port, on the link's worker. The rest of a
 * link, its replay buffer too, knows only plain flits. Parity comes on top of the link's rate, as
 * on UALink's lanes, where 212.5 Gb/s carry 200 of flits.
 */
#include "fec/fec.h"
#include "ualink/link/link.h"

_Static_assert(FW_FEC_DATA == FW_FLIT && FW_FEC_WORD == FW_CODED_FLIT, "a codeword is one flit");

void
fw_link_encode(struct fw_link *link, struct fw_frame *plain, fw_time departs)
{
	const unsigned int count = (plain->length - FW_FRAME_HEADERS) / FW_FLIT;
	struct fw_frame_pool *pool = link->port->frames;
	struct fw_frame *coded = pool->get(pool, FW_FRAME_HEADERS + count * FW_CODED_FLIT);

	if (fw_likely(coded != NULL)) {
		memcpy(coded->bytes, plain->bytes, FW_FRAME_HEADERS);
		fw_fec_encode(coded->bytes + FW_FRAME_HEADERS, plain->bytes + FW_FRAME_HEADERS,
			      count);
		link->port->transmit(link->port, coded, departs);
	} else {
		/* As if the cable had lost it. */
		link->counters.buffer_stalls++;
	}
	fw_frame_release(plain);
}

static void
repair(struct fw_link *link, const uint8_t *received, uint8_t *flit)
{
	uint8_t word[FW_CODED_FLIT];
	const int corrected = fw_fec_correct(memcpy(word, received, sizeof(word)));

	if (corrected >= 0) {
		link->counters.fec_corrected += corrected;
		memcpy(flit, word, FW_FLIT);
	} else {
		link->counters.fec_uncorrectable++;
		/* The CRC of zeros is not zero. */
		memset(flit, 0, FW_FLIT);
	}
}

const uint8_t *
fw_link_decode(struct fw_link *link, const uint8_t *words, unsigned int count)
{
	const uint32_t damaged = fw_fec_find_damaged(words, count);

	for (unsigned int index = 0; index < count; index++, words += FW_CODED_FLIT) {
		if (damaged >> index & 1)
			repair(link, words, link->decoded + index * FW_FLIT);
		else
			memcpy(link->decoded + index * FW_FLIT, words, FW_FLIT);
	}
	return link->decoded;
}
