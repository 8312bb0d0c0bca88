/* SPDX-License-Identifier: Apache-2.0 */
/* Delays and impairs the frames of one direction of a link, on a worker. */
#include "base/cable.h"

#include <math.h>

/* A peer that floods a long cable loses frames; it does not take the machine's memory. */
#define MOST_IN_FLIGHT 4096

struct flight {
	struct fw_frame *frame;
	fw_time arrives;
};

/* The gaps between bit errors are geometric, so one draw serves for many frames. */
static uint64_t
draw_clean_bits(struct fw_cable *cable)
{
	double bits = log1p(-fw_random_unit(&cable->random)) / log1p(-cable->impairment.ber);

	return bits < 0x1p62 ? (uint64_t)bits : UINT64_C(1) << 62;
}

void
fw_cable_init(struct fw_cable *cable, const struct fw_impairment *impairment, fw_time delay,
	      uint64_t seed)
{
	*cable = (struct fw_cable){
		.delay = delay,
		.random = {seed},
		.in_flight = FW_FIFO_OF(struct flight),
	};
	fw_cable_impair(cable, impairment);
}

void
fw_cable_impair(struct fw_cable *cable, const struct fw_impairment *impairment)
{
	cable->impairment = *impairment;
	if (impairment->ber > 0)
		cable->clean_bits = draw_clean_bits(cable);
}

void
fw_cable_free(struct fw_cable *cable)
{
	for (struct fw_frame *frame; (frame = fw_cable_take(cable, FW_NEVER)) != NULL;)
		fw_frame_release(frame);
	if (cable->overtaken != NULL)
		fw_frame_release(cable->overtaken);
	fw_fifo_free(&cable->in_flight);
}

/* The frame as bit errors leave it. NULL if one hits the headers, which Ethernet's FCS guards. */
static struct fw_frame *
damage(struct fw_cable *cable, struct fw_frame *frame, struct fw_frame_pool *copies)
{
	const uint32_t spared = cable->spares_headers ? FW_MIN(FW_FRAME_HEADERS, frame->length) : 0;
	uint64_t bits = (uint64_t)frame->length * 8, hit = cable->clean_bits + spared * 8;
	struct fw_frame *copy = NULL;

	if (hit >= bits) {
		cable->clean_bits = hit - bits;
		return frame;
	}
	if (hit >= FW_FRAME_HEADERS * 8)
		copy = fw_frame_copy(copies, frame->bytes, frame->length);
	fw_frame_release(frame);
	for (; hit < bits; hit += 1 + draw_clean_bits(cable)) {
		if (copy != NULL && hit / 8 < copy->length)
			copy->bytes[hit / 8] ^= 1 << hit % 8;
	}
	cable->clean_bits = hit - bits;
	return copy;
}

static void
launch(struct fw_cable *cable, struct fw_frame *frame, fw_time departs)
{
	struct flight *flight = fw_fifo_push(&cable->in_flight);

	*flight = (struct flight){frame, departs + cable->delay};
}

void
fw_cable_send(struct fw_cable *cable, struct fw_frame *frame, fw_time departs,
	      struct fw_frame_pool *copies)
{
	if (fw_random_chance(&cable->random, cable->impairment.loss) ||
	    cable->in_flight.count >= MOST_IN_FLIGHT) {
		fw_frame_release(frame);
		frame = NULL;
	} else if (cable->impairment.ber > 0) {
		frame = damage(cable, frame, copies);
	}
	if (frame == NULL) {
		cable->frames_lost++;
		return;
	}
	if (cable->overtaken == NULL &&
	    fw_random_chance(&cable->random, cable->impairment.reorder)) {
		cable->overtaken = frame;
		return;
	}
	launch(cable, frame, departs);
	if (fw_random_chance(&cable->random, cable->impairment.duplicate))
		launch(cable, fw_frame_hold(frame), departs);
	if (cable->overtaken != NULL)
		launch(cable, cable->overtaken, departs);
	cable->overtaken = NULL;
}

fw_time
fw_cable_due(const struct fw_cable *cable)
{
	if (cable->in_flight.count == 0)
		return FW_NEVER;
	return ((const struct flight *)fw_fifo_at(&cable->in_flight, 0))->arrives;
}

struct fw_frame *
fw_cable_take(struct fw_cable *cable, fw_time now)
{
	struct fw_frame *frame;

	if (cable->in_flight.count == 0 || fw_cable_due(cable) > now)
		return NULL;
	frame = ((struct flight *)fw_fifo_at(&cable->in_flight, 0))->frame;
	fw_fifo_drop(&cable->in_flight, 1);
	return frame;
}
