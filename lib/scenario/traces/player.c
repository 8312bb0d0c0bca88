/* SPDX-License-Identifier: Apache-2.0 */
/* Holds what all trace players share, and steps through a trace on their workers. */
#include "scenario/traces/player.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "decode/txn_rules.h"

void *
fw_player_create(size_t size, const struct fw_player_ops *ops, const struct fw_player_host *host,
		 const struct fw_pod_workload *workload, struct fw_survey *survey)
{
	struct fw_player *player = fw_calloc(1, size);

	*player = (struct fw_player){ops, host, workload, survey, {.note = survey->note}};
	player->result.failure = survey->failure;
	player->result.skipped = survey->skipped;
	return player;
}

void
fw_player_destroy(struct fw_player *player)
{
	if (player == NULL)
		return;
	player->ops->destroy(player);
	fw_survey_destroy(player->survey);
	free(player);
}

void
fw_player_fail(struct fw_player *player, const char *format, ...)
{
	struct fw_error *failure = &player->result.failure;
	va_list arguments;

	if (failure->text[0] != '\0')
		return;
	va_start(arguments, format);
	vsnprintf(failure->text, sizeof(failure->text), format, arguments);
	va_end(arguments);
}

int
fw_trace_cursor_open(struct fw_trace_cursor *head, const struct fw_player *player,
		     struct fw_error *error)
{
	if (fw_trace_reader_open(&head->reader, &player->survey->file) < 0)
		return fw_fail(error, "%s", head->reader.error.text);
	return 0;
}

static bool
ensure_reading(struct fw_trace_cursor *head, const struct fw_player *player)
{
	const struct fw_pod_workload *workload = player->workload;
	int result = 0;

	if (head->reading)
		return true;
	if (head->runs_begun == workload->warmup + workload->repeat ||
	    (head->runs_begun > 0 && !head->found_any))
		return false;
	if (head->reader.input == NULL)
		result = fw_trace_reader_open(&head->reader, &player->survey->file);
	else if (head->runs_begun > 0)
		result = fw_trace_reader_rewind(&head->reader);
	head->runs_begun++;
	head->found_any = false;
	head->origin = FW_NEVER;
	head->run_start = head->elapsed;
	head->reading = result == 0 && (head->reader.capture != NULL) == player->survey->is_capture;
	head->reader.nearest_hop = player->survey->nearest_hop;
	if (!head->reading)
		fw_fail(&head->failure, "%s cannot be read again. %s", player->survey->file.name,
			head->reader.error.text);
	return head->reading;
}

/* Takes what a read returned, and the time of its item. Returns whether there is one. */
static bool
advance(struct fw_trace_cursor *head, const struct fw_player *player, int result, fw_time time)
{
	if (result < 0)
		head->failure = head->reader.error;
	head->reading = result > 0;
	head->found_any |= result > 0;
	if (result <= 0 || !player->workload->trace.recorded || time == FW_NEVER)
		return result > 0;
	if (head->origin == FW_NEVER)
		head->origin = time;
	time = FW_MIN(time - FW_MIN(time, head->origin), FW_MAX_TIME);
	head->elapsed = FW_MAX(head->elapsed, FW_MIN(head->run_start + time, FW_MAX_TIME));
	return true;
}

bool
fw_trace_cursor_request(struct fw_trace_cursor *head, const struct fw_player *player,
			struct fw_entry *entry)
{
	while (ensure_reading(head, player)) {
		int result;

		entry->time = head->found_any ? entry->time : 0;
		result = fw_trace_read_request(&head->reader, entry);
		if (head->reader.possible_resend != 0 && head->failure.text[0] == '\0')
			fw_fail(&head->failure,
				"%s: the request at %s %" PRIu64 " may be one that was sent again "
				"after a loss, and so is played twice; to tell, the capture must have "
				"all of its source's links from their start",
				player->survey->file.name,
				player->survey->is_capture ? "frame" : "line",
				head->reader.possible_resend);
		if (advance(head, player, result, entry->time)) {
			fw_txn_drop_series(&entry->txn);
			return true;
		}
	}
	return false;
}

bool
fw_trace_cursor_packet(struct fw_trace_cursor *head, const struct fw_player *player,
		       struct fw_packet *packet)
{
	while (ensure_reading(head, player)) {
		int result = fw_capture_read(head->reader.capture, packet, &head->reader.error);

		if (advance(head, player, result, result > 0 ? fw_packet_time(packet) : FW_NEVER))
			return true;
	}
	return false;
}

void
fw_trace_cursor_close(struct fw_trace_cursor *head, struct fw_player *player)
{
	fw_player_fail(player, "%s", head->failure.text);
	fw_trace_reader_close(&head->reader);
}
