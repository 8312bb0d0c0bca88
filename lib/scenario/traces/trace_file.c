/* SPDX-License-Identifier: Apache-2.0 */
/* Picks the requests to be played out of a capture or JSON lines, on the caller's thread. */
#include "scenario/traces/trace_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"
#include "files/paths.h"
#include "ualink/carrier/carrier.h"
#include "workload/scenario.h"

/* Hellos and reads of duplicate-detection tables belong to the captured run. Ours makes its own. */
static bool
is_passed_over(const struct fw_txn_header *header)
{
	return header->kind == FW_RESPONSE || (fw_txn_is_recovery(header) && header->meta != 0);
}

/* Sees each transaction of the file, and returns whether it is a request to be played. */
static bool
counts(struct fw_trace_reader *reader, const struct fw_entry *entry)
{
	const struct fw_txn_header *header = &entry->txn.header;
	enum fw_sending sending = FW_SENDING_FIRST;

	if (header->kind == FW_RESPONSE) {
		fw_resends_see_response(&reader->resends, &entry->txn);
	} else if (reader->nearest_hop != NULL) {
		if (entry->hop != reader->nearest_hop[header->src])
			return false;
		sending = fw_resends_see_request(&reader->resends, &entry->txn);
	}
	if (sending == FW_SENDING_UNKNOWN && reader->possible_resend == 0)
		reader->possible_resend = entry->place;
	reader->passed_over += is_passed_over(header);
	return sending != FW_SENDING_AGAIN && !is_passed_over(header);
}

static enum fw_hop
hop_of(const struct fw_origin *origin)
{
	if (origin->flags & FW_CARRIER_ROWS_BY_SOURCE)
		return FW_HOP_TO_TARGET;
	if (origin->sender == FW_SENDER_UNKNOWN)
		return FW_HOP_UNKNOWN;
	return origin->sender == FW_SENDER_SWITCH ? FW_HOP_TRUNK : FW_HOP_FROM_SOURCE;
}

static void
collect(struct fw_decoder_sink *sink, const struct fw_origin *origin, const struct fw_txn *txn)
{
	struct fw_trace_reader *reader = FW_CONTAINER(sink, struct fw_trace_reader, sink);
	const struct fw_entry entry = {
		.txn = *txn,
		.place = origin->frame,
		.time = origin->time,
		.address = txn->header.address,
		.length = txn->header.length,
		.has_vc = true,
		.hop = hop_of(origin),
	};

	if (!counts(reader, &entry))
		return;
	if (origin->secrecy == FW_SEALED && reader->secure_frame == 0)
		reader->secure_frame = origin->frame;
	/* The queue's items are not aligned as an entry is. */
	memcpy(fw_fifo_push(&reader->decoded), &entry, sizeof(entry));
}

static int
attach(struct fw_trace_reader *reader, struct fw_input *input)
{
	reader->input = input;
	reader->lines = (struct fw_lines){.input = input, .error = &reader->error};
	reader->sink.transaction = collect;
	reader->decoded = FW_FIFO_OF(struct fw_entry);
	reader->ending = 1;
	if (input == NULL)
		return -1;
	if (!fw_is_capture(input))
		return 0;
	reader->capture = fw_capture_reader_open(input, &reader->error);
	return reader->capture == NULL ? -1 : 0;
}

int
fw_trace_file_open(struct fw_trace_file *file, const char *path, struct fw_trace_reader *first,
		   struct fw_error *error)
{
	const bool standard = strcmp(path, "-") == 0;
	struct stat status;
	bool stored =
		(standard ? fstat(STDIN_FILENO, &status) : stat(path, &status)) < 0 ||
		(S_ISREG(status.st_mode) && (!standard || lseek(STDIN_FILENO, 0, SEEK_CUR) == 0));

	file->name = fw_format("%s", standard ? "standard input" : path);
	file->descriptor = -1;
	if (!stored && (file->descriptor = fw_temporary_file(error)) < 0)
		return fw_fail_within(error, "%s", file->name);
	if (attach(first, fw_input_open_copying(path, file->descriptor, &first->error)) < 0)
		return fw_fail(error, "%s", first->error.text);
	file->is_capture = first->capture != NULL;
	file->place = file->is_capture ? "frame" : "line";
	if (stored)
		file->descriptor = fcntl(first->input->descriptor, F_DUPFD_CLOEXEC, 0);
	return 0;
}

void
fw_trace_file_close(struct fw_trace_file *file)
{
	if (file->name != NULL)
		fw_close(&file->descriptor);
	free(file->name);
	fw_interfaces_free(file->interfaces, file->interface_count);
}

int
fw_trace_reader_open(struct fw_trace_reader *reader, const struct fw_trace_file *file)
{
	fw_trace_reader_close(reader);
	return attach(reader, fw_input_open_ahead(file->descriptor, file->name, &reader->error));
}

int
fw_trace_reader_rewind(struct fw_trace_reader *reader)
{
	struct fw_input *input = reader->input;

	reader->input = NULL;
	fw_trace_reader_close(reader);
	fw_input_rewind(input);
	return attach(reader, input);
}

void
fw_trace_reader_close(struct fw_trace_reader *reader)
{
	fw_decoder_destroy(reader->decoder);
	fw_capture_reader_close(reader->capture);
	fw_lines_free(&reader->lines);
	fw_input_close(reader->input);
	fw_fifo_free(&reader->decoded);
	fw_resends_free(&reader->resends);
	*reader = (struct fw_trace_reader){0};
}

static int
read_from_capture(struct fw_trace_reader *reader, struct fw_entry *entry)
{
	if (reader->decoder == NULL &&
	    (reader->decoder = fw_decoder_create(&reader->sink, &reader->error)) == NULL)
		return -1;
	while (reader->decoded.count == 0 && reader->ending > 0) {
		struct fw_packet packet;

		reader->ending = fw_capture_read(reader->capture, &packet, &reader->error);
		if (reader->ending <= 0) {
			fw_decoder_finish(reader->decoder);
			break;
		}
		if (reader->needs != NULL)
			fw_capture_needs_add(reader->needs, &packet);
		fw_decoder_feed(reader->decoder, &packet);
	}
	if (reader->decoded.count == 0)
		return reader->ending;
	memcpy(entry, fw_fifo_at(&reader->decoded, 0), sizeof(*entry));
	fw_fifo_drop(&reader->decoded, 1);
	return 1;
}

int
fw_trace_read_request(struct fw_trace_reader *reader, struct fw_entry *entry)
{
	int result;

	if (reader->capture != NULL)
		return read_from_capture(reader, entry);
	while ((result = fw_entry_read(&reader->lines, entry)) > 0 && !counts(reader, entry))
		continue;
	return result;
}

static void
sum_up_capture(struct fw_trace_file *file, struct fw_trace_reader *reader)
{
	const struct fw_decoder_totals *totals = fw_decoder_totals(reader->decoder);
	struct fw_error *remarks = totals->snapped_frames > 0 ? &file->failure : &file->note;
	struct fw_error gaps;

	file->has_flits = totals->valid_frames + totals->snapped_frames > 0;
	file->secure_frame = reader->secure_frame;
	file->interfaces = reader->capture->interfaces;
	file->interface_count = reader->capture->interface_count;
	reader->capture->interfaces = NULL;
	reader->capture->interface_count = 0;
	if (!file->has_flits)
		return;
	file->skipped += totals->packets - totals->frames;
	if (fw_decoder_explain(totals, &gaps))
		fw_error_append(remarks, "%s%s: %s", remarks->text[0] != '\0' ? "; " : "",
				file->name, gaps.text);
	if (totals->violations > 0)
		fw_error_append(&file->note,
				"%s%s has %" PRIu64
				" protocol violation%s; 'flitway decode' shows where",
				file->note.text[0] != '\0' ? "; " : "", file->name,
				totals->violations, totals->violations == 1 ? "" : "s");
}

static int
read_all(struct fw_trace_file *file, struct fw_trace_reader *reader, struct fw_error *error)
{
	struct fw_id_set unplaced = {0};
	struct fw_entry entry = {0};
	int result;

	memset(file->nearest_hop, UINT8_MAX, sizeof(file->nearest_hop));
	reader->needs = &file->needs;
	while ((result = fw_trace_read_request(reader, &entry)) > 0) {
		const uint16_t src = entry.txn.header.src;

		if (entry.hop == FW_HOP_UNKNOWN)
			fw_id_set_add(&unplaced, src);
		file->nearest_hop[src] = FW_MIN(file->nearest_hop[src], entry.hop);
		if (file->first_place[src] == 0)
			file->first_place[src] = entry.place;
	}
	/* What a cut-off file holds is used. */
	if (reader->input->copy_has_failed ||
	    (result < 0 && reader->decoder == NULL &&
	     !(reader->lines.cut_off && reader->lines.objects > 0)))
		return fw_fail(error, "%s", reader->error.text);
	if (result < 0)
		file->failure = reader->error;
	for (uint16_t src = 0; src < FW_MAX_ACCELERATORS; src++) {
		if (fw_id_set_has(&unplaced, src) && file->nearest_hop[src] != FW_HOP_UNKNOWN)
			return fw_fail(
				error,
				"%s: requests of ID %u are on several links, and one of those "
				"was captured from mid-run, so it may be a trunk that shows them "
				"again; leave the trunks out of the merge",
				file->name, src);
	}
	file->skipped = reader->passed_over;
	if (reader->capture != NULL)
		sum_up_capture(file, reader);
	return 0;
}

int
fw_trace_file_survey(struct fw_trace_file *file, const char *path, struct fw_error *error)
{
	struct fw_trace_reader reader = {0};
	const int result = fw_trace_file_open(file, path, &reader, error) < 0
				   ? -1
				   : read_all(file, &reader, error);

	fw_trace_reader_close(&reader);
	return result;
}
