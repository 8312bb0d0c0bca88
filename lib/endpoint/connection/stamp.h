/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A request without a key shows its epoch by a stamp, which any thread may compute. A long request
 * carries the epoch's token: its number in META, and its series where the command has room. A read
 * has no room, so its answer's token depends on its address instead. A short request carries only a
 * short epoch number. On an only path, a write that must follow those before it carries the token
 * counted on by their number.
 */
#pragma once

#include "security/handshake.h"
#include "ualink/tl/token.h"

#define FW_FIRST_LONG_EPOCH 4 /* a short request has room for the numbers below */

/* Whether a sealed request's META is its connection's epoch number. */
static inline bool
fw_command_has_epoch(uint8_t command)
{
	return command == FW_READ || command == FW_WRITE || command == FW_WRITE_FULL ||
	       fw_command_is_atomic(command);
}

/* The token that comes `steps` epochs after this one. */
static inline uint16_t
fw_token_after(uint16_t token, uint32_t steps)
{
	const uint32_t epochs = FW_EPOCHS - FW_FIRST_LONG_EPOCH, series = 128;
	const uint64_t place = (uint64_t)fw_get_bits(token, FW_TOKEN_SERIES) * epochs +
			       fw_get_bits(token, FW_TOKEN_EPOCH) + epochs * series -
			       FW_FIRST_LONG_EPOCH + steps;

	return fw_put_bits(place / epochs % series, FW_TOKEN_SERIES) |
	       fw_put_bits(FW_FIRST_LONG_EPOCH + place % epochs, FW_TOKEN_EPOCH);
}

/* A message's META says what it is, so its epoch is in ATTR. */
static inline uint8_t *
fw_request_epoch(struct fw_txn_header *request)
{
	return request->command == FW_WRITE_MSG ? &request->attr : &request->meta;
}

/* NULL if there is no room for it. An atomic has it among the enables of a beat that it lacks. */
static inline uint8_t *
fw_request_series(struct fw_txn *request)
{
	struct fw_txn_header *header = &request->header;

	if (fw_command_is_atomic(header->command))
		return fw_txn_enables(request) + (header->address / FW_BEAT + 2) % FW_MAX_BEATS * 8;
	return header->command == FW_READ || header->command == FW_WRITE_MSG ? NULL : &header->attr;
}

static inline uint16_t
fw_token_for_address(uint16_t token, uint64_t address)
{
	return token ^ fw_put_bits(fw_mix(address) % 128, FW_TOKEN_SERIES);
}

/* What both ends know of an epoch. */
struct fw_stamp {
	uint16_t token;
	uint8_t short_epoch; /* or zero */
	bool on_one_path;
	uint32_t requests; /* sent, or taken */
};

static inline uint16_t
fw_long_stamp(const struct fw_stamp *stamp)
{
	return stamp->on_one_path ? fw_token_after(stamp->token, stamp->requests) : stamp->token;
}

/* Returns the token that the answer will have. */
static inline uint16_t
fw_request_stamp(struct fw_txn *request, struct fw_stamp *stamp, bool follows)
{
	uint16_t token = stamp->token;

	if (fw_likely(stamp->short_epoch != 0 && !follows)) {
		*fw_request_epoch(&request->header) = stamp->short_epoch;
	} else {
		const uint16_t mark = fw_long_stamp(stamp);
		uint8_t *series = fw_request_series(request);

		*fw_request_epoch(&request->header) = fw_get_bits(mark, FW_TOKEN_EPOCH);
		if (series != NULL)
			*series = fw_get_bits(mark, FW_TOKEN_SERIES);
		else
			token = fw_token_for_address(token, request->header.address);
	}
	stamp->requests++;
	return token;
}

/* Takes the stamp off. Returns the token for the answer, or zero if the request must be refused. */
static inline uint16_t
fw_request_check_stamp(struct fw_txn *request, struct fw_stamp *stamp)
{
	const uint8_t epoch = *fw_request_epoch(&request->header);
	uint16_t token = stamp->token;

	if (fw_unlikely(epoch != stamp->short_epoch)) {
		const uint16_t mark = fw_long_stamp(stamp);
		uint8_t *series = fw_request_series(request);

		if (epoch != fw_get_bits(mark, FW_TOKEN_EPOCH) ||
		    (series != NULL && *series != fw_get_bits(mark, FW_TOKEN_SERIES)))
			return 0;
		if (series != NULL)
			*series = 0;
		else
			token = fw_token_for_address(token, request->header.address);
	}
	stamp->requests++;
	return token;
}
