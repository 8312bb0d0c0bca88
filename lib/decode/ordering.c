/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Puts captured flits in order, on the caller's thread. A flit that a capture lacks was lost on the
 * link, and will be replayed; or it was overtaken, and will come late; or only the capture missed
 * it. Until that is known, the flits after it are held.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "decode/direction.h"

#define MOST_HELD 1024
#define MOST_HELD_IN_ALL 16384

struct fw_held_flit {
	TAILQ_ENTRY(fw_held_flit) link;
	struct fw_captured_flit captured;
	uint8_t bytes[FW_FLIT];
};

static bool
is_before(uint32_t position, uint32_t other)
{
	return (int32_t)(position - other) < 0;
}

static bool
is_clean_start(const struct fw_captured_flit *flit)
{
	struct fw_flit_header header = fw_flit_get_header(flit->bytes);

	return (flit->origin.flags & FW_CARRIER_CLEAN_START) && header.operation == FW_FLIT_FIRST &&
	       header.payload && header.number != 0;
}

/* False if it is held already, or there is no room. */
static bool
hold(struct fw_direction *direction, const struct fw_captured_flit *flit)
{
	struct fw_ordering *ordering = &direction->ordering;
	struct fw_held_flit *before = TAILQ_LAST(&ordering->held, fw_held_list), *held;

	while (before != NULL && is_before(flit->origin.position, before->captured.origin.position))
		before = TAILQ_PREV(before, fw_held_list, link);
	if ((before != NULL && before->captured.origin.position == flit->origin.position) ||
	    ordering->held_count == MOST_HELD || direction->decoder->held_count >= MOST_HELD_IN_ALL)
		return false;
	held = fw_realloc(NULL, 1, sizeof(*held));
	held->captured.origin = flit->origin;
	held->captured.bytes = memcpy(held->bytes, flit->bytes, FW_FLIT);
	if (before == NULL)
		TAILQ_INSERT_HEAD(&ordering->held, held, link);
	else
		TAILQ_INSERT_AFTER(&ordering->held, before, held, link);
	ordering->held_count++;
	direction->decoder->held_count++;
	return true;
}

/* Returns the first of the flits that were held, which the caller frees. */
static struct fw_held_flit *
detach_held(struct fw_direction *direction)
{
	struct fw_ordering *ordering = &direction->ordering;
	struct fw_held_flit *first = TAILQ_FIRST(&ordering->held);

	direction->decoder->held_count -= ordering->held_count;
	ordering->held_count = 0;
	TAILQ_INIT(&ordering->held);
	return first;
}

static struct fw_held_flit *
free_and_advance(struct fw_held_flit *held)
{
	struct fw_held_flit *next = TAILQ_NEXT(held, link);

	free(held);
	return next;
}

static void
drop_held(struct fw_direction *direction)
{
	for (struct fw_held_flit *held = detach_held(direction); held != NULL;)
		held = free_and_advance(held);
}

/* Goes to the moment at which flit `last` has just been accepted. */
static void
stand_at(struct fw_ordering *ordering, uint16_t last, uint32_t position)
{
	ordering->sequence = (struct fw_sequence){.last = last};
	ordering->resume_at = ordering->next_at = position;
	ordering->lead = ordering->possible_lead = 0;
	ordering->missing = false;
}

static void
stop(struct fw_direction *direction)
{
	direction->ordering.started = direction->whole = false;
	fw_contents_free(direction);
}

/* Starts at a clean start, or at a NOP from before the session's first payload. */
static bool
try_to_start(struct fw_direction *direction, const struct fw_captured_flit *flit)
{
	const struct fw_flit_header header = fw_flit_get_header(flit->bytes);
	uint16_t last = header.number;

	if (is_clean_start(flit))
		last = last == 1 ? FW_LAST_NUMBER : last - 1;
	else if (header.payload || header.operation != FW_FLIT_FIRST)
		return false;
	/* Before this many flits, the numbers cannot have come round. */
	direction->whole = last == FW_LAST_NUMBER && flit->origin.position < FW_LAST_NUMBER;
	if (!header.payload && !direction->whole)
		return false;
	direction->ordering.started = true;
	stand_at(&direction->ordering, last, flit->origin.position);
	return true;
}

/* A sender runs at most a window ahead of what its peer has. Further on, numbers come round. */
static bool
is_beyond_replay(struct fw_ordering *ordering, struct fw_flit_header header)
{
	const uint32_t most_lead = ordering->lead + ordering->possible_lead;

	if (!fw_flit_shows_number(header.operation) || header.number == 0) {
		ordering->possible_lead += header.payload;
		return most_lead >= FW_LAST_NUMBER;
	}
	ordering->possible_lead = 0;
	if (header.operation == FW_FLIT_FIRST && most_lead > 0)
		ordering->lead = fw_number_distance(ordering->sequence.last, header.number);
	return most_lead >= FW_LAST_NUMBER || ordering->lead > FW_REPLAY_WINDOW;
}

static void
accept(struct fw_direction *direction, const struct fw_captured_flit *flit, bool payload)
{
	struct fw_ordering *ordering = &direction->ordering;

	stand_at(ordering, ordering->sequence.last, flit->origin.position + 1);
	if (fw_unlikely(ordering->held_count > 0))
		drop_held(direction);
	if (!payload)
		fw_decoder_show(direction->decoder, flit, FW_FATE_ACCEPTED);
	else if (!fw_contents_take(direction, flit))
		stop(direction);
}

/*
 * A flit that is tried `again` has been shown, and is shown once more only if it is accepted. False
 * if it shows that what is missing will never come.
 */
static bool
try_flit(struct fw_direction *direction, const struct fw_captured_flit *flit, bool again)
{
	const struct fw_flit_header header = fw_flit_get_header(flit->bytes);
	struct fw_ordering *ordering = &direction->ordering;
	enum fw_sequence_result verdict = FW_SEQUENCE_UNKNOWN;

	if (!ordering->started && !try_to_start(direction, flit)) {
		direction->decoder->totals.skipped_flits += header.payload;
		if (!again)
			fw_decoder_show(direction->decoder, flit, FW_FATE_SKIPPED);
		return true;
	}
	if (flit->origin.position != ordering->next_at) {
		ordering->possible_lead +=
			FW_MIN(flit->origin.position - ordering->next_at, FW_LAST_NUMBER);
		fw_sequence_lose(&ordering->sequence);
	}
	ordering->next_at = flit->origin.position + 1;
	if (is_beyond_replay(ordering, header))
		return false;
	if (header.operation < FW_FLIT_OPERATIONS)
		verdict = fw_sequence_receive(&ordering->sequence, header);
	else
		fw_sequence_lose(&ordering->sequence);
	if (verdict == FW_SEQUENCE_ACCEPT) {
		accept(direction, flit, header.payload);
		return true;
	}
	ordering->missing |= verdict == FW_SEQUENCE_MISSING &&
			     (header.payload || fw_flit_shows_number(header.operation));
	hold(direction, flit);
	if (!again)
		fw_decoder_show(direction->decoder, flit,
				ordering->sequence.trust == FW_AFTER_DUPLICATE
					? FW_FATE_DUPLICATE
					: FW_FATE_OUT_OF_ORDER);
	return true;
}

static void
note_hole(struct fw_direction *direction, uint64_t frame)
{
	struct fw_decoder_totals *totals = &direction->decoder->totals;
	const struct fw_held_flit *first = TAILQ_FIRST(&direction->ordering.held);

	if (totals->holes++ == 0)
		totals->first_hole_frame = first != NULL ? first->captured.origin.frame : frame;
	stop(direction);
}

/* Tries the held flits again. If they show a hole, it goes on from a clean start among them. */
static void
retry_held(struct fw_direction *direction)
{
	struct fw_held_flit *held = detach_held(direction);

	while (held != NULL) {
		if (try_flit(direction, &held->captured, true)) {
			held = free_and_advance(held);
			continue;
		}
		note_hole(direction, held->captured.origin.frame);
		if (direction->ordering.held_count > 0) {
			TAILQ_NEXT(TAILQ_LAST(&direction->ordering.held, fw_held_list), link) =
				held;
			held = detach_held(direction);
		}
	}
}

static void
give_up(struct fw_direction *direction, uint64_t frame)
{
	note_hole(direction, frame);
	retry_held(direction);
}

void
fw_ordering_take(struct fw_direction *direction, const struct fw_captured_flit *flit)
{
	while (!try_flit(direction, flit, false))
		give_up(direction, flit->origin.frame);
}

void
fw_ordering_take_late(struct fw_direction *direction, const struct fw_captured_flit *flit)
{
	struct fw_ordering *ordering = &direction->ordering;
	const bool is_new = ordering->started &&
			    !is_before(flit->origin.position, ordering->resume_at) &&
			    hold(direction, flit);

	fw_decoder_show(direction->decoder, flit,
			is_new ? FW_FATE_OUT_OF_ORDER : FW_FATE_DUPLICATE);
	if (is_new) {
		stand_at(ordering, ordering->sequence.last, ordering->resume_at);
		retry_held(direction);
	}
}

static bool
is_stalled(const struct fw_ordering *ordering)
{
	return ordering->started && ordering->missing;
}

void
fw_ordering_acknowledged(struct fw_direction *direction, uint16_t number)
{
	const struct fw_ordering *ordering = &direction->ordering;
	const unsigned int ahead = fw_number_distance(ordering->sequence.last, number);

	if (is_stalled(ordering) && ahead > 0 && ahead <= ordering->lead)
		give_up(direction, 0);
}

void
fw_ordering_finish(struct fw_direction *direction)
{
	while (is_stalled(&direction->ordering))
		give_up(direction, 0);
	drop_held(direction);
}
