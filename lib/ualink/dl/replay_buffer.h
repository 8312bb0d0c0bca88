/* SPDX-License-Identifier: Apache-2.0 */
/* Holds sent frames until they are acknowledged (section 6.6), on the link's worker. */
#pragma once

#include "base/frame.h"
#include "ualink/dl/flit.h"

struct fw_sent_frame {
	struct fw_frame *frame;
	uint64_t end; /* payload flits in the session, up to this frame's last */
	fw_time sent_at;
};

/* All zero is a new session's. Flits count from its start, so only the wire's numbers wrap. */
struct fw_replay_buffer {
	uint64_t sent, acknowledged;
	uint64_t cursor;     /* flits before the next to go; below `sent` during a replay */
	uint64_t ambiguous;  /* flits up to here may have gone twice, so they time no round trip */
	uint8_t first, next; /* in `frames`, which they wrap around */
	struct fw_sent_frame frames[FW_REPLAY_WINDOW + 1];
};

/* The number of the session's `count`th payload flit. */
static inline uint16_t
fw_number_of(uint64_t count)
{
	return (count + FW_LAST_NUMBER - 1) % FW_LAST_NUMBER + 1;
}

static inline unsigned int
fw_replay_outstanding(const struct fw_replay_buffer *buffer)
{
	return buffer->sent - buffer->acknowledged;
}

static inline bool
fw_replay_in_progress(const struct fw_replay_buffer *buffer)
{
	return buffer->cursor < buffer->sent;
}

/* Releases every frame, and starts a new session. */
void fw_replay_clear(struct fw_replay_buffer *buffer);

/* Takes a reference to a frame of `count` new payload flits. */
void fw_replay_keep(struct fw_replay_buffer *buffer, struct fw_frame *frame, unsigned int count,
		    fw_time now);

/*
 * Frees the flits up to `number`. False if that is not outstanding. If it times a round trip,
 * sets `sent_at`.
 */
bool fw_replay_acknowledge(struct fw_replay_buffer *buffer, uint16_t number, fw_time *sent_at);

/* Starts a replay from `number`. False if that is not outstanding. */
bool fw_replay_go_back(struct fw_replay_buffer *buffer, uint16_t number);

/* Copies the next `count` flits of a replay, and moves the cursor past them. */
void fw_replay_copy(struct fw_replay_buffer *buffer, uint8_t *flits, unsigned int count);
