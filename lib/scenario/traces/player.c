/* SPDX-License-Identifier: Apache-2.0 */
/* Holds what all trace players share, and steps through a trace on their workers. */
#include "scenario/traces/player.h"

#include <inttypes.h>
#include <stdarg.h>

#include "decode/txn_rules.h"

void
fw_player_wake(const struct fw_player *player, uint16_t id)
{
	struct fw_context *context = player->runtime->contexts_of[player->pod->node_of_id[id]][0];

	context->wake(context);
}

void
fw_player_fail(struct fw_player *player, const char *format, ...)
{
	struct fw_error *failure = &player->file.failure;
	va_list arguments;

	if (failure->text[0] != '\0')
		return;
	va_start(arguments, format);
	vsnprintf(failure->text, sizeof(failure->text), format, arguments);
	va_end(arguments);
}

int
fw_trace_cursor_open(struct fw_trace_cursor *cursor, const struct fw_player *player,
		     struct fw_error *error)
{
	cursor->player = player;
	if (fw_trace_reader_open(&cursor->reader, &player->file) < 0)
		return fw_fail(error, "%s", cursor->reader.error.text);
	return 0;
}

static bool
ensure_reading(struct fw_trace_cursor *cursor)
{
	const struct fw_pod_workload *workload = cursor->player->workload;
	const struct fw_trace_file *file = &cursor->player->file;
	int result;

	if (cursor->reading)
		return true;
	if (cursor->runs_begun == workload->warmup + workload->repeat ||
	    (cursor->runs_begun > 0 && !cursor->found_any))
		return false;
	result = cursor->runs_begun++ > 0 ? fw_trace_reader_rewind(&cursor->reader) : 0;
	cursor->is_measured = cursor->runs_begun > workload->warmup;
	cursor->found_any = false;
	cursor->origin = FW_NEVER;
	cursor->run_start = cursor->elapsed;
	cursor->reading = result == 0 && (cursor->reader.capture != NULL) == file->is_capture;
	cursor->reader.nearest_hop = file->nearest_hop;
	if (!cursor->reading)
		fw_fail(&cursor->failure, "%s cannot be read again. %s", file->name,
			cursor->reader.error.text);
	return cursor->reading;
}

/* Takes what a read returned, and the time of its item. Returns whether there is one. */
static bool
advance(struct fw_trace_cursor *cursor, int result, fw_time time)
{
	if (result < 0)
		cursor->failure = cursor->reader.error;
	cursor->reading = result > 0;
	cursor->found_any |= result > 0;
	if (result <= 0 || !cursor->player->workload->trace.recorded || time == FW_NEVER)
		return result > 0;
	if (cursor->origin == FW_NEVER)
		cursor->origin = time;
	time = FW_MIN(time - FW_MIN(time, cursor->origin), FW_MAX_TIME);
	cursor->elapsed = FW_MAX(cursor->elapsed, FW_MIN(cursor->run_start + time, FW_MAX_TIME));
	return true;
}

bool
fw_trace_cursor_request(struct fw_trace_cursor *cursor, struct fw_entry *entry)
{
	while (ensure_reading(cursor)) {
		int result;

		entry->time = cursor->found_any ? entry->time : 0;
		result = fw_trace_read_request(&cursor->reader, entry);
		if (cursor->reader.possible_resend != 0 && cursor->failure.text[0] == '\0')
			fw_fail(&cursor->failure,
				"%s: the request at %s %" PRIu64 " may be one that was sent again "
				"after a loss, and so is played twice; to tell, the capture must have "
				"all of its source's links from their start",
				cursor->player->file.name, cursor->player->file.place,
				cursor->reader.possible_resend);
		if (advance(cursor, result, entry->time)) {
			fw_txn_drop_series(&entry->txn);
			return true;
		}
	}
	return false;
}

bool
fw_trace_cursor_packet(struct fw_trace_cursor *cursor, struct fw_packet *packet)
{
	while (ensure_reading(cursor)) {
		int result = fw_capture_read(cursor->reader.capture, packet, &cursor->reader.error);

		if (advance(cursor, result, result > 0 ? fw_packet_time(packet) : FW_NEVER))
			return true;
	}
	return false;
}
