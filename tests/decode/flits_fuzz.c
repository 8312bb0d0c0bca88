/* SPDX-License-Identifier: Apache-2.0 */
/* The input is a row of short recipes for flits, which get good CRCs and mostly good numbers. */
#include "decode/traces.h"
#include "ualink/carrier/carrier.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct recipe {
	uint8_t flags, side, operation;
	int8_t position_step, number_step;
	uint8_t named, length;
	uint8_t segment_headers[FW_SEGMENTS];
};

static void
cook(uint8_t *frame, const struct recipe *recipe, const uint8_t *sectors, uint32_t position,
     uint32_t count)
{
	static const uint8_t address[FW_MAC_BYTES];
	const struct fw_carrier carrier = {
		.flags = recipe->flags & ~FW_CARRIER_CODED,
		.count = 1,
		.session = 1 + recipe->side % 2,
		.peer_session = 2 - recipe->side % 2,
		.position = position,
	};
	uint8_t *flit = frame + FW_FRAME_HEADERS;
	uint64_t headers = 0;

	fw_carrier_write(frame, address, address, &carrier);
	memcpy(&headers, recipe->segment_headers, FW_SEGMENTS);
	fw_flit_scatter(flit, sectors, headers);
	fw_flit_set_header(flit,
			   (struct fw_flit_header){recipe->operation % 8, recipe->operation < 128,
						   count % FW_LAST_NUMBER + 1, recipe->named});
	fw_flits_seal(flit, 1);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct fw_interface ethernet = {.link_type = FW_LINK_TYPE_ETHERNET};
	uint8_t frame[FW_FRAME_HEADERS + FW_FLIT];
	const struct fw_packet packet = {frame, sizeof(frame), sizeof(frame), 0, 1, 0, &ethernet};
	uint32_t positions[2] = {0}, counts[2] = {0};
	struct fw_decoder *decoder;
	struct fw_listing listing;
	struct fw_error error;
	struct recipe recipe;

	list_everything(&listing, size % 2);
	decoder = fw_decoder_create(&listing.sink, &error);
	for (size_t at = 0; at + sizeof(recipe) <= size;) {
		uint8_t sectors[FW_FLIT_PAYLOAD] = {0};
		size_t length;
		unsigned int side;

		memcpy(&recipe, data + at, sizeof(recipe));
		at += sizeof(recipe);
		length = FW_MIN(2U * recipe.length, size - at);
		memcpy(sectors, data + at, length);
		at += length;
		side = recipe.side % 2;
		positions[side] += (uint32_t)recipe.position_step;
		counts[side] += (uint32_t)recipe.number_step;
		cook(frame, &recipe, sectors, positions[side]++, counts[side]++);
		fw_decoder_feed(decoder, &packet);
	}
	fw_decoder_finish(decoder);
	fw_decoder_destroy(decoder);
	return 0;
}
