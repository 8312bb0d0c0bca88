/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps, frees and copies unacknowledged flits, on the link's worker. */
#include "ualink/dl/replay_buffer.h"

void
fw_replay_clear(struct fw_replay_buffer *buffer)
{
	while (buffer->first != buffer->next)
		fw_frame_release(buffer->frames[buffer->first++].frame);
	buffer->sent = buffer->acknowledged = buffer->cursor = buffer->ambiguous = 0;
}

void
fw_replay_keep(struct fw_replay_buffer *buffer, struct fw_frame *frame, unsigned int count,
	       fw_time now)
{
	buffer->sent += count;
	buffer->cursor = buffer->sent;
	buffer->frames[buffer->next++] =
		(struct fw_sent_frame){fw_frame_share(frame), buffer->sent, now};
}

/* How far past the last acknowledged flit an outstanding number is; zero for any other. */
static unsigned int
place_of(const struct fw_replay_buffer *buffer, uint16_t number)
{
	unsigned int place = fw_number_distance(fw_number_of(buffer->acknowledged), number);

	return number != 0 && place <= fw_replay_outstanding(buffer) ? place : 0;
}

bool
fw_replay_acknowledge(struct fw_replay_buffer *buffer, uint16_t number, fw_time *sent_at)
{
	unsigned int place = place_of(buffer, number);

	if (place == 0)
		return false;
	buffer->acknowledged += place;
	buffer->cursor = FW_MAX(buffer->cursor, buffer->acknowledged);
	for (; buffer->first != buffer->next; buffer->first++) {
		const struct fw_sent_frame *oldest = &buffer->frames[buffer->first];

		if (oldest->end > buffer->acknowledged)
			break;
		if (oldest->end > buffer->ambiguous)
			*sent_at = oldest->sent_at;
		fw_frame_release(oldest->frame);
	}
	return true;
}

bool
fw_replay_go_back(struct fw_replay_buffer *buffer, uint16_t number)
{
	unsigned int place = place_of(buffer, number);

	if (place == 0)
		return false;
	buffer->cursor = buffer->acknowledged + place - 1;
	buffer->ambiguous = buffer->sent;
	return true;
}

void
fw_replay_copy(struct fw_replay_buffer *buffer, uint8_t *flits, unsigned int count)
{
	for (uint8_t index = buffer->first; count > 0; index++) {
		const struct fw_sent_frame *kept = &buffer->frames[index];
		unsigned int left, taken;

		if (kept->end <= buffer->cursor)
			continue;
		left = kept->end - buffer->cursor;
		taken = FW_MIN(left, count);
		memcpy(flits, kept->frame->bytes + kept->frame->length - left * FW_FLIT,
		       taken * FW_FLIT);
		flits += taken * FW_FLIT;
		count -= taken;
		buffer->cursor += taken;
	}
}
