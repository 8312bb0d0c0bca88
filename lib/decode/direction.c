/* SPDX-License-Identifier: Apache-2.0 */
/* Finds a decoder's directions and calls its sink, on the caller's thread. */
#include "decode/direction.h"

#include "base/random.h"

void
fw_decoder_report_violation(struct fw_decoder *decoder, const struct fw_origin *origin,
			    const char *cause)
{
	decoder->totals.violations++;
	if (decoder->sink->violation != NULL)
		decoder->sink->violation(decoder->sink, origin, cause);
}

void
fw_decoder_show(struct fw_decoder *decoder, const struct fw_captured_flit *flit,
		enum fw_flit_fate fate)
{
	if (decoder->sink->flit != NULL)
		decoder->sink->flit(decoder->sink, &flit->origin,
				    &(struct fw_flit_view){.bytes = flit->bytes, .fate = fate});
}

struct fw_bucket *
fw_direction_bucket(struct fw_decoder *decoder, uint16_t channel, uint32_t session)
{
	return &decoder->buckets[fw_mix((uint64_t)channel << 32 | session) % FW_DIRECTION_BUCKETS];
}

struct fw_direction *
fw_direction_find(struct fw_decoder *decoder, uint16_t channel, uint32_t session)
{
	struct fw_direction *direction = LIST_FIRST(fw_direction_bucket(decoder, channel, session));

	while (direction != NULL &&
	       (direction->session != session || direction->channel != channel))
		direction = LIST_NEXT(direction, in_bucket);
	return direction;
}

struct fw_direction *
fw_direction_peer(const struct fw_direction *direction)
{
	struct fw_direction *peer =
		fw_direction_find(direction->decoder, direction->channel, direction->peer_session);

	return peer == direction ? NULL : peer;
}
