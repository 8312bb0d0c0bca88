/* SPDX-License-Identifier: Apache-2.0 */
#include "ualink/tl_fields_in.h"

#define SHORT_REQUEST(command_, lines, beats_, enables, attr_)                                    \
	{                                                                                         \
		.length = (lines)*FW_BEAT, .beats = (beats_), .halves = 2 * (beats_) + (enables), \
		.command = (command_), .attr = (attr_), .stock = FW_POOL                          \
	}
#define SHORT_READ(lines) SHORT_REQUEST(FW_READ, lines, 0, 0, FW_READ_ALL_BYTES)
#define SHORT_WRITE(lines) SHORT_REQUEST(FW_WRITE, lines, lines, 1, 0)
#define SHORT_WRITE_FULL(lines) SHORT_REQUEST(FW_WRITE_FULL, lines, lines, 0, 0)
#define EACH_LENGTH(form)                          \
	{                                          \
		form(1), form(2), form(3), form(4) \
	}

const struct fw_txn_header fw_short_requests[8][FW_MAX_BEATS] FW_ALIGNED = {
	[FW_SHORT_READ] = EACH_LENGTH(SHORT_READ),
	[FW_SHORT_WRITE] = EACH_LENGTH(SHORT_WRITE),
	[FW_SHORT_WRITE_FULL] = EACH_LENGTH(SHORT_WRITE_FULL),
};

#define SHORT_RESPONSE(beats_, offset_, last_)                                  \
	{                                                                       \
		.kind = FW_RESPONSE, .beats = (beats_), .halves = 2 * (beats_), \
		.offset = (offset_), .last = (last_), .stock = FW_POOL          \
	}
#define ONE_BEAT(offset) SHORT_RESPONSE(1, offset, false), SHORT_RESPONSE(1, offset, true)
#define WRITE_OR_READ(beats) SHORT_RESPONSE(0, 0, false), SHORT_RESPONSE(beats, 0, true)

const struct fw_txn_header fw_short_responses[2][8] FW_ALIGNED = {
	{ONE_BEAT(0), ONE_BEAT(1), ONE_BEAT(2), ONE_BEAT(3)},
	{WRITE_OR_READ(1), WRITE_OR_READ(2), WRITE_OR_READ(3), WRITE_OR_READ(4)},
};

const char *
fw_read_request(struct fw_txn *txn, fw_u128 field, struct fw_address_cache *cache,
		bool rows_by_source, bool secure)
{
	const unsigned int command = fw_get_bits(field, FW_REQUEST_CMD);
	const unsigned int beats_field = fw_get_bits(field, FW_REQUEST_BEATS);
	const unsigned int beats = command >= FW_FIRST_WITH_DATA ? beats_field + 1 : 0;
	struct fw_txn_header *request = &txn->header;
	const char *fault;

	txn->short_field = 0;
	*request = (struct fw_txn_header){
		.address = fw_get_bits(field, FW_REQUEST_ADDR) * 4,
		.src = fw_get_bits(field, FW_REQUEST_SRC),
		.dst = fw_get_bits(field, FW_REQUEST_DST),
		.tag = fw_get_bits(field, FW_REQUEST_TAG),
		.length = (fw_get_bits(field, FW_REQUEST_LEN) + 1) * 4,
		.vc = fw_get_bits(field, FW_REQUEST_VC),
		.beats = beats,
		.halves = 2 * beats + fw_command_has_enables(command),
		.command = command,
		.asi = fw_get_bits(field, FW_REQUEST_ASI),
		.attr = fw_get_bits(field, FW_REQUEST_ATTR),
		.meta = fw_get_bits(field, FW_REQUEST_META),
		.read_beats = beats == 0 ? beats_field : 0,
		.stock = fw_stock_of(fw_get_bits(field, FW_REQUEST_POOL),
				     fw_get_bits(field, FW_REQUEST_VC)),
	};
	fault = fw_request_fault(request, secure);
	if (fault == NULL && fw_get_bits(field, FW_REQUEST_CLOAD))
		fw_address_cache_load(cache, rows_by_source ? request->src : request->dst,
				      fw_get_bits(field, FW_REQUEST_CWAY), request->address);
	return fault;
}

void
fw_read_response(struct fw_txn *txn, uint64_t field)
{
	const unsigned int beats =
		fw_get_bits(field, FW_RESPONSE_READ) * (fw_get_bits(field, FW_RESPONSE_LEN) + 1);

	txn->short_field = 0;
	txn->header = (struct fw_txn_header){
		.kind = FW_RESPONSE,
		.src = fw_get_bits(field, FW_RESPONSE_SRC),
		.dst = fw_get_bits(field, FW_RESPONSE_DST),
		.tag = fw_get_bits(field, FW_RESPONSE_TAG),
		.vc = fw_get_bits(field, FW_RESPONSE_VC),
		.beats = beats,
		.halves = 2 * beats,
		.status = fw_get_bits(field, FW_RESPONSE_STATUS),
		.offset = fw_get_bits(field, FW_RESPONSE_OFFSET),
		.last = fw_get_bits(field, FW_RESPONSE_LAST),
		.has_source = true,
		.stock = fw_stock_of(fw_get_bits(field, FW_RESPONSE_POOL),
				     fw_get_bits(field, FW_RESPONSE_VC)),
	};
}
