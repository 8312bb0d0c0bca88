/* SPDX-License-Identifier: Apache-2.0 */
/* The input is a capture file, perhaps compressed. */
#include "decode/traces.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fw_input *input = input_of(data, size);
	struct fw_error error;
	struct fw_capture_reader *reader =
		input == NULL ? NULL : fw_capture_reader_open(input, &error);
	struct fw_decoder *decoder;
	struct fw_listing listing;
	struct fw_packet packet;

	list_everything(&listing, size % 2);
	decoder = fw_decoder_create(&listing.sink, &error);
	while (reader != NULL && fw_capture_read(reader, &packet, &error) > 0) {
		assert_true(packet.length <= FW_MAX_PACKET);
		fw_decoder_feed(decoder, &packet);
	}
	fw_decoder_finish(decoder);
	fw_decoder_explain(fw_decoder_totals(decoder), &error);
	fw_decoder_destroy(decoder);
	fw_capture_reader_close(reader);
	fw_input_close(input);
	return 0;
}
