/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps a file that a run reads more than once, and reads its packets or requests. The main thread
 * surveys files and opens and closes readers, and workers use the readers.
 */
#pragma once

#include "base/fifo.h"
#include "decode/decoder.h"
#include "decode/entry.h"
#include "files/capture_reader.h"
#include "files/capture_writer.h"
#include "scenario/traces/resends.h"

/* All zero is closed. What comes through a pipe is kept in a temporary file. */
struct fw_trace_file {
	char *name;
	int descriptor;
	bool is_capture;
	const char *place; /* what its items are numbered by: "frame" or "line" */

	/* The rest is what a survey has found. */
	bool has_flits;
	uint64_t skipped;	 /* what a reader passes over, and packets without flits */
	struct fw_error failure; /* how the file falls short, as by being cut off; or empty */
	struct fw_error note;	 /* what else of it goes unused; or empty */

	/* A capture of several links shows a request on each. The nearest to its source counts. */
	uint8_t nearest_hop[FW_MAX_ACCELERATORS];
	uint64_t first_place[FW_MAX_ACCELERATORS]; /* of each source's requests, or 0 */
	uint64_t secure_frame;

	struct fw_capture_needs needs;
	struct fw_interface *interfaces;
	uint32_t interface_count;
};

/* All zero is closed. It must not be moved. For one thread at a time. */
struct fw_trace_reader {
	struct fw_input *input;
	struct fw_capture_reader *capture; /* NULL for JSON lines */
	struct fw_lines lines;
	struct fw_error error; /* of the last failure */

	struct fw_decoder *decoder;
	struct fw_decoder_sink sink;
	struct fw_fifo decoded; /* of struct fw_entry */
	int ending;		/* as fw_capture_read() returned, once that is not 1 */
	uint64_t passed_over;	/* responses, and requests that serve recovery */
	uint64_t secure_frame;	/* the first with a sealed request, or 0 */
	/* Optional, by source: a request counts only at this hop, and only when first sent. */
	const uint8_t *nearest_hop;
	struct fw_resends resends;
	uint64_t possible_resend;	/* the first request that may have been sent before, or 0 */
	struct fw_capture_needs *needs; /* optional: is shown each packet */
};

/* Opens the file with its first reader. Close both whether this fails or not. */
int fw_trace_file_open(struct fw_trace_file *file, const char *path, struct fw_trace_reader *first,
		       struct fw_error *error);

/* Opens it and reads it all, so that a bad trace is refused before any traffic. Close it likewise.
 */
int fw_trace_file_survey(struct fw_trace_file *file, const char *path, struct fw_error *error);

void fw_trace_file_close(struct fw_trace_file *file);

/*
 * Once the first reader has read it all, any number of others can be opened. These are read ahead,
 * so a worker may read and rewind them. On failure, see the reader's `error`.
 */
int fw_trace_reader_open(struct fw_trace_reader *reader, const struct fw_trace_file *file);
int fw_trace_reader_rewind(struct fw_trace_reader *reader);
void fw_trace_reader_close(struct fw_trace_reader *reader);

/* Each request once. Returns 1, or 0 at the end, or -1 with the reader's `error`. */
int fw_trace_read_request(struct fw_trace_reader *reader, struct fw_entry *entry);
