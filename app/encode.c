/* SPDX-License-Identifier: Apache-2.0 */
/* `flitway encode` turns JSON lines into a capture, on the main thread. */
#include <fcntl.h>
#include <unistd.h>

#include "command.h"
#include "decode/encoder.h"
#include "decode/entry.h"
#include "files/capture_reader.h"
#include "files/output_file.h"
#include "files/paths.h"
#include "pod/pod.h"

static const struct command_option options[] = {
	{"mtu", "N", "fit the flits into frames of at most N bytes (default 9000)"},
	{0},
};

static int
write_capture(struct fw_input *input, const struct fw_draft *draft, uint32_t mtu,
	      struct fw_error *error)
{
	struct fw_capture_writer *writer = fw_capture_writer_create(
		fw_writer_start(fcntl(draft->descriptor, F_DUPFD_CLOEXEC, 0), draft->name,
				FW_WRITER_NO_TIMEOUT, error));
	struct fw_lines lines = {.input = input, .error = error};
	struct fw_entry entry = {0};
	struct fw_encoder *encoder;
	struct fw_error ignored;
	int result;

	if (writer == NULL)
		return -1;
	encoder = fw_encoder_create(writer, mtu);
	while ((result = fw_entry_read(&lines, &entry)) > 0 &&
	       (result = fw_writer_check(writer->file, error)) == 0)
		fw_encoder_add(encoder, &entry.txn, entry.time);
	fw_encoder_finish(encoder);
	fw_lines_free(&lines);
	return result | fw_capture_writer_close(writer, result < 0 ? &ignored : error);
}

static int
convert(struct fw_input *input, const struct arguments *arguments, struct fw_error *error)
{
	const char *path = arguments->operands[1];
	uint64_t mtu = FW_DEFAULT_MTU;
	struct fw_draft draft;

	if (option_count(arguments, "mtu", &mtu, error) < 0)
		return -1;
	if (mtu < FW_MIN_MTU || mtu > UINT16_MAX)
		return fw_fail(error, "--mtu: it must be from %d to %d", FW_MIN_MTU, UINT16_MAX);
	if (fw_is_capture(input))
		return fw_fail(error, "%s: it is a capture already, not JSON lines", input->name);
	if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return fw_fail(error, "a capture is not written to a terminal");
	if (fw_make_folders_for(path, error) < 0)
		return -1;
	if (fw_would_overwrite(path, arguments->operands[0]))
		return fw_fail(error, "%s: the output would overwrite the input", path);
	/* A bad line leaves an old file as it was, and no new one. */
	if (fw_draft_open(&draft, path, error) < 0)
		return -1;
	return fw_draft_close(&draft, write_capture(input, &draft, mtu, error), error);
}

static enum exit_status
encode(const struct arguments *arguments)
{
	struct fw_error error;
	struct fw_input *input = fw_input_open(arguments->operands[0], &error);
	int result = input == NULL ? -1 : convert(input, arguments, &error);

	fw_input_close(input);
	return result < 0 ? refuse(&error) : EXIT_OK;
}

const struct command encode_command = {
	.name = "encode",
	.operands = "IN OUT",
	.fewest_operands = 2,
	.most_operands = 2,
	.summary = "Turn JSON lines into a capture: the inverse of 'decode --json'",
	.details =
		"A line needs only command, src, dst, address, and data or length:\n"
		"  {\"command\": \"Write\", \"src\": 0, \"dst\": 1, \"address\": \"0x100\", \"data\": \"c0ffee\"}\n"
		"The capture shows one link from its bring-up on. - is standard input or output.\n",
	.examples =
		"  flitway encode pcap/basics.jsonl basics.pcap\n"
		"  flitway decode old.pcap --json | jq -c '.dst = 2' | flitway encode - new.pcap\n",
	.options = {options},
	.run = encode,
};
