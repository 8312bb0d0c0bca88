/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A request without a key shows its epoch by a stamp, which any thread may compute. A long request
 * carries the epoch's token: its number in META, and its series where the command has room. A read
 * has no room, so its answer's token depends on its address instead. A short request carries only a
 * short epoch number. On an only path, a write that must follow those before it carries the token
 * counted on by their number. Only the first of a run need do so: the others are chained, each to
 * the write that has the tag before its own.
 */
#pragma once

#include "security/handshake.h"
#include "ualink/tl/run.h"
#include "ualink/tl/token.h"

#define FW_FIRST_LONG_EPOCH 4 /* a short request has room for the numbers below */

/*
 * An only path uses the short number 1. The other two say that the write with the tag before must
 * have been done, and so have left the lowest bit of this number in the duplicate-detection table.
 */
#define FW_FIRST_CHAINED_EPOCH 2U

/* A bit for each tag. See dedup.h. */
struct fw_tag_bits {
	uint8_t bytes[FW_TAGS / 8];
};

static inline bool
fw_tag_bit(const struct fw_tag_bits *bits, uint16_t tag)
{
	return bits->bytes[tag / 8] >> tag % 8 & 1;
}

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

static inline bool
fw_stamp_is_chained(const struct fw_stamp *stamp, uint8_t epoch)
{
	return stamp->on_one_path && (epoch & ~1) == FW_FIRST_CHAINED_EPOCH;
}

/* Whether a write with this tag and epoch number is chained to one that has been done. */
static inline bool
fw_chain_holds(const struct fw_stamp *stamp, const struct fw_tag_bits *done, uint16_t tag,
	       uint8_t epoch)
{
	return fw_stamp_is_chained(stamp, epoch) && tag > 0 &&
	       fw_tag_bit(done, tag - 1) == epoch % 2;
}

/* Takes the stamp off. Returns the token for the answer, or zero if the request must be refused. */
static inline uint16_t
fw_request_check_stamp(struct fw_txn *request, struct fw_stamp *stamp,
		       const struct fw_tag_bits *done)
{
	const uint8_t epoch = *fw_request_epoch(&request->header);
	uint16_t token = stamp->token;

	if (fw_unlikely(epoch != stamp->short_epoch) &&
	    !fw_chain_holds(stamp, done, request->header.tag, epoch)) {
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

/* What a run of writes must not pass. */
enum fw_follows {
	FW_FOLLOWS_NOTHING,
	FW_FOLLOWS_ITSELF, /* some of them are for one block */
	FW_FOLLOWS_OTHERS, /* or for the block of an earlier write that is under way */
};

/*
 * For a run with consecutive tags, in an epoch that has a short number. `done` is the originator's
 * copy of the table. All of the answers will have the epoch's token.
 */
static inline void
fw_run_stamp(struct fw_txn *run, struct fw_stamp *stamp, enum fw_follows follows,
	     const struct fw_tag_bits *done)
{
	const unsigned int count = run->header.run_length, first = run->header.tag;
	const unsigned int short_epoch = stamp->short_epoch;

	fw_request_stamp(run, stamp, follows == FW_FOLLOWS_OTHERS);
	run->items[0] |= fw_item_of(&run->header);
	for (unsigned int index = 1; index < count; index++)
		run->items[index] |= fw_put_bits(
			follows == FW_FOLLOWS_NOTHING
				? short_epoch
				: FW_FIRST_CHAINED_EPOCH + !fw_tag_bit(done, first + index - 1),
			FW_ITEM_META);
	stamp->requests += count - 1;
}

/*
 * For a run of Reads or WriteFulls. False, with nothing changed, unless all of them are to be
 * answered with the epoch's token.
 */
static inline bool
fw_run_check_stamps(const struct fw_txn *run, struct fw_stamp *stamp,
		    const struct fw_tag_bits *done)
{
	struct fw_stamp next = *stamp;

	for (unsigned int index = 0; index < run->header.run_length; index++, next.requests++) {
		const fw_run_item item = run->items[index];
		const uint8_t epoch = fw_get_bits(item, FW_ITEM_META);
		const uint16_t tag = fw_item_tag(item);

		if (fw_likely(epoch == next.short_epoch && epoch != 0))
			continue;
		if (run->header.command == FW_READ)
			return false;
		/* The write before it in the run is yet to be done, but it has come. */
		if (index > 0 && fw_item_tag(run->items[index - 1]) + 1 == tag
			    ? fw_stamp_is_chained(&next, epoch)
			    : fw_chain_holds(&next, done, tag, epoch))
			continue;
		if ((fw_put_bits(fw_get_bits(item, FW_ITEM_ATTR), FW_TOKEN_SERIES) | epoch) !=
		    fw_long_stamp(&next))
			return false;
	}
	*stamp = next;
	return true;
}
