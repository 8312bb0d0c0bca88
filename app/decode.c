/* SPDX-License-Identifier: Apache-2.0 */
/* `flitway decode` lists a capture's transactions and violations, on the main thread. */
#include <inttypes.h>
#include <unistd.h>

#include "command.h"
#include "decode/listing.h"
#include "decode/opener.h"
#include "files/capture_reader.h"
#include "files/output_file.h"

static const struct command_option options[] = {
	{"flits", NULL, "print flits with every field, in place of transactions"},
	{"json", NULL, "print one JSON object a line, with all data"},
	{"key-file", "FILE", "decrypt transactions with this key; may be repeated"},
	{0},
};

/* Sets `opener` only if a key is given. */
static int
read_keys(const struct arguments *arguments, struct fw_opener **opener, struct fw_error *error)
{
	for (size_t index = 0; index < arguments->option_count; index++) {
		const struct given_option *option = &arguments->options[index];

		if (strcmp(option->name, "key-file") != 0)
			continue;
		if (*opener == NULL)
			*opener = fw_opener_create();
		if (fw_opener_add_key_file(*opener, option->value, error) < 0)
			return -1;
	}
	return 0;
}

/* Returns whether the keys are the wrong ones. */
static bool
explain_sealed(const char *name, const struct fw_decoder_totals *totals,
	       const struct fw_opener *opener)
{
	const bool mismatched = opener != NULL && fw_opener_is_mismatched(opener);
	const char *cause =
		"their keys were not given, or the capture lacks their hellos, or they were altered";

	if (opener == NULL)
		cause = "--key-file opens them";
	if (mismatched)
		fprintf(stderr,
			"flitway: %s: key mismatch: no hello in it was made with a key that was given\n",
			name);
	else if (totals->sealed > 0)
		fprintf(stderr,
			"flitway: %s: %" PRIu64 " of %" PRIu64
			" sealed transactions were not opened: %s\n",
			name, totals->sealed, totals->sealed + totals->opened, cause);
	return mismatched;
}

static enum exit_status
list(struct fw_capture_reader *reader, struct fw_listing *listing, struct fw_opener *opener)
{
	struct fw_error error, note;
	struct fw_decoder *decoder = fw_decoder_create(&listing->sink, &error);
	const struct fw_decoder_totals *totals;
	struct fw_packet packet;
	enum exit_status status;
	int result;

	if (decoder == NULL)
		return refuse(&error);
	fw_decoder_use_keys(decoder, opener);
	while ((result = fw_capture_read(reader, &packet, &error)) > 0 &&
	       listing->output->failure == 0)
		fw_decoder_feed(decoder, &packet);
	fw_decoder_finish(decoder);
	fw_record_flush(listing->output);
	totals = fw_decoder_totals(decoder);
	if (fw_decoder_explain(totals, &note))
		fprintf(stderr, "flitway: %s: %s\n", reader->input->name, note.text);
	if (result < 0)
		refuse(&error);
	if (explain_sealed(reader->input->name, totals, opener))
		result = -1;
	status = result < 0 || totals->violations + totals->snapped_frames > 0 ? EXIT_FAILED
									       : EXIT_OK;
	fw_decoder_destroy(decoder);
	return status;
}

static enum exit_status
decode(const struct arguments *arguments)
{
	struct fw_capture_reader *reader = NULL;
	struct fw_record_buffer output = {.descriptor = STDOUT_FILENO};
	struct fw_opener *opener = NULL;
	struct fw_listing listing;
	enum exit_status status;
	struct fw_input *input = NULL;
	struct fw_error error;

	if (read_keys(arguments, &opener, &error) < 0 ||
	    (input = fw_input_open(arguments->operands[0], &error)) == NULL ||
	    (reader = fw_capture_reader_open(input, &error)) == NULL) {
		status = refuse(&error);
	} else {
		input->flush = &output;
		fw_listing_init(&listing, &output, option_value(arguments, "json") != NULL,
				option_value(arguments, "flits") != NULL);
		status = list(reader, &listing, opener);
		if (output.failure != 0) {
			fw_cannot_write("-", output.failure, &error);
			status = refuse(&error);
		}
	}
	fw_capture_reader_close(reader);
	fw_input_close(input);
	fw_opener_destroy(opener);
	return status;
}

const struct command decode_command = {
	.name = "decode",
	.operands = "FILE",
	.fewest_operands = 1,
	.most_operands = 1,
	.summary = "Print a capture's transactions, and every protocol violation in it",
	.details =
		"FILE is pcap or pcapng, perhaps compressed with gzip, zstd, lz4, xz or bzip2; - is\n"
		"standard input. The exit status is 1 if there is a violation or a key mismatch, or\n"
		"if the file or its frames are cut off.\n",
	.examples = "  flitway decode pcap/basics.pcap\n"
		    "  flitway decode pcap/basics.pcap --flits\n"
		    "  flitway decode out/gpu0_sw0.pcap --key-file red.key\n"
		    "  tcpdump -i eth1 -U -w - | flitway decode - --json\n",
	.options = {options},
	.run = decode,
};
