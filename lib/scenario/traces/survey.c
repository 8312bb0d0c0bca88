/* SPDX-License-Identifier: Apache-2.0 */
/* Reads a whole trace once and notes what it holds, on the main thread before the run. */
#include "scenario/traces/survey.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"

static void
sum_up_capture(struct fw_survey *survey, struct fw_trace_reader *reader)
{
	const struct fw_decoder_totals *totals = fw_decoder_totals(reader->decoder);
	struct fw_error *remarks = totals->snapped_frames > 0 ? &survey->failure : &survey->note;
	struct fw_error gaps;

	survey->is_capture = true;
	survey->has_flits = totals->valid_frames + totals->snapped_frames > 0;
	survey->secure_frame = reader->secure_frame;
	survey->interfaces = reader->capture->interfaces;
	survey->interface_count = reader->capture->interface_count;
	reader->capture->interfaces = NULL;
	reader->capture->interface_count = 0;
	if (!survey->has_flits)
		return;
	survey->skipped += totals->packets - totals->frames;
	if (fw_decoder_explain(totals, &gaps))
		fw_error_append(remarks, "%s%s: %s", remarks->text[0] != '\0' ? "; " : "",
				survey->file.name, gaps.text);
	if (totals->violations > 0)
		fw_error_append(&survey->note,
				"%s%s has %" PRIu64
				" protocol violation%s; 'flitway decode' shows where",
				survey->note.text[0] != '\0' ? "; " : "", survey->file.name,
				totals->violations, totals->violations == 1 ? "" : "s");
}

static int
read_all(struct fw_survey *survey, struct fw_trace_reader *reader, struct fw_error *error)
{
	struct fw_id_set unplaced = {0};
	struct fw_entry entry = {0};
	int result;

	memset(survey->nearest_hop, UINT8_MAX, sizeof(survey->nearest_hop));
	reader->needs = &survey->needs;
	while ((result = fw_trace_read_request(reader, &entry)) > 0) {
		const uint16_t src = entry.txn.header.src;

		if (entry.hop == FW_HOP_UNKNOWN)
			fw_id_set_add(&unplaced, src);
		survey->nearest_hop[src] = FW_MIN(survey->nearest_hop[src], entry.hop);
		if (survey->first_place[src] == 0)
			survey->first_place[src] = entry.place;
	}
	/* What a cut-off file holds is used. */
	if (reader->input->copy_has_failed ||
	    (result < 0 && reader->decoder == NULL &&
	     !(reader->lines.cut_off && reader->lines.objects > 0)))
		return fw_fail(error, "%s", reader->error.text);
	if (result < 0)
		survey->failure = reader->error;
	for (uint16_t src = 0; src < FW_MAX_ACCELERATORS; src++) {
		if (fw_id_set_has(&unplaced, src) && survey->nearest_hop[src] != FW_HOP_UNKNOWN)
			return fw_fail(
				error,
				"%s: requests of ID %u are on several links, and one of those "
				"was captured from mid-run, so it may be a trunk that shows them "
				"again; leave the trunks out of the merge",
				survey->file.name, src);
	}
	survey->skipped = reader->passed_over;
	if (reader->capture != NULL)
		sum_up_capture(survey, reader);
	return 0;
}

struct fw_survey *
fw_survey_create(const char *path, struct fw_error *error)
{
	struct fw_survey *survey = fw_calloc(1, sizeof(*survey));
	struct fw_trace_reader reader = {0};
	bool failed = fw_trace_file_open(&survey->file, path, &reader, error) ||
		      read_all(survey, &reader, error);

	fw_trace_reader_close(&reader);
	if (!failed)
		return survey;
	fw_survey_destroy(survey);
	return NULL;
}

void
fw_survey_destroy(struct fw_survey *survey)
{
	if (survey == NULL)
		return;
	fw_trace_file_close(&survey->file);
	fw_interfaces_free(survey->interfaces, survey->interface_count);
	free(survey);
}
