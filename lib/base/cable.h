/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Models one direction of an imperfect link, on one worker. It delays, loses, repeats, reorders and
 * damages frames.
 */
#pragma once

#include "base/fifo.h"
#include "base/frame.h"
#include "base/random.h"

struct fw_impairment {
	double loss, duplicate, reorder; /* chances for each frame */
	double ber;			 /* chance for each bit */
};

struct fw_cable {
	struct fw_impairment impairment;
	bool spares_headers; /* it stands for a serial lane, where errors hit only codewords */
	fw_time delay;
	struct fw_random random;
	uint64_t clean_bits;	    /* before the next damaged one */
	struct fw_frame *overtaken; /* goes behind the next frame */
	struct fw_fifo in_flight;
	uint64_t frames_lost;
};

static inline bool
fw_impairment_any(const struct fw_impairment *impairment)
{
	return impairment->loss > 0 || impairment->duplicate > 0 || impairment->reorder > 0 ||
	       impairment->ber > 0;
}

void fw_cable_init(struct fw_cable *cable, const struct fw_impairment *impairment, fw_time delay,
		   uint64_t seed);
void fw_cable_free(struct fw_cable *cable);

/* Replaces the impairment, for the frames that are sent from now on. */
void fw_cable_impair(struct fw_cable *cable, const struct fw_impairment *impairment);

/* Takes over one reference. A damaged frame is a copy from `copies`: the original is shared. */
void fw_cable_send(struct fw_cable *cable, struct fw_frame *frame, fw_time departs,
		   struct fw_frame_pool *copies);

/* When the next frame arrives, or FW_NEVER. */
fw_time fw_cable_due(const struct fw_cable *cable);

/* The next frame that has arrived by `now`, with a reference for the caller, or NULL. */
struct fw_frame *fw_cable_take(struct fw_cable *cable, fw_time now);
