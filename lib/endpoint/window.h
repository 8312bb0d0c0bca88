/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A window limits the requests that are outstanding to one destination, on the accelerator's
 * worker. Credits are shared, so a slow target must not come to hold them all. The cap depends only
 * on the round trip, so senders that share a queue settle on equal shares.
 */
#pragma once

#include "base/common.h"

#define FW_SMALLEST_WINDOW 4
/* Before anything is known. Many senders that begin together would fill the trunks with more. */
#define FW_FIRST_WINDOW 128

#define FW_SURE_SHARE 4

/*
 * Requests that a switch can only refuse would still take their share of every link on the way. So
 * after a run of refusals, those for that destination fail locally for a few round trips, and then
 * one goes ahead as a probe while the others wait for its answer.
 */
#define FW_REFUSALS_TO_BACK_OFF 16
#define FW_BACKOFF_ROUND_TRIPS 16
#define FW_LONGEST_BACKOFF (10 * FW_MS)

struct fw_window_rule {
	uint32_t largest;
	/* The round trip in which `largest` requests fill the links; zero if they have no rate. */
	float full_round_trip;
};

/* All zero at first. */
struct fw_window {
	uint16_t outstanding;
	uint16_t reduction; /* below the largest */
	uint16_t growth;    /* above the first, by one for each prompt answer */
	float round_trip;   /* smoothed */
	uint8_t refusals;   /* in a row */
	fw_time backoff_until, probing_until;
};

/*
 * How many more requests may go. Without a rate, more outstanding in all than one window only
 * pushes buffers out of the cache; so the limit is loose, and a run need not be cut to fit. A part
 * of such a window is open to each destination whatever the others hold.
 */
static inline uint32_t
fw_window_room(const struct fw_window *window, const struct fw_window_rule *rule,
	       uint32_t outstanding_in_all)
{
	const uint32_t cap = FW_MIN(rule->largest - window->reduction,
				    FW_FIRST_WINDOW + (uint32_t)window->growth);

	if (rule->full_round_trip != 0)
		return cap - FW_MIN(cap, window->outstanding);
	return window->outstanding < rule->largest / FW_SURE_SHARE ||
			       outstanding_in_all < rule->largest
		       ? UINT32_MAX
		       : 0;
}

static inline void
fw_window_measure(struct fw_window *window, const struct fw_window_rule *rule, fw_time round_trip)
{
	float cap = (float)(rule->largest - window->reduction), ratio;

	if (rule->full_round_trip == 0)
		return;
	window->growth +=
		(float)round_trip < rule->full_round_trip && window->growth < rule->largest;
	/* Smoothed over two windows: the cap acts a round trip late, and would swing otherwise. */
	window->round_trip += ((float)round_trip - window->round_trip) / (2 * cap);
	if (window->round_trip <= rule->full_round_trip) {
		window->reduction = 0;
		return;
	}
	/* With the square, the queue behind n senders grows only as the cube root of n. */
	ratio = rule->full_round_trip / window->round_trip;
	cap = FW_MAX((float)rule->largest * ratio * ratio, FW_SMALLEST_WINDOW);
	window->reduction = rule->largest - (uint32_t)cap;
}
