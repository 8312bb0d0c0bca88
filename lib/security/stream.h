/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One end of a stream of sealed transactions (UALink_200 1.0, section 9.5). Both ends count, so
 * transactions must be opened in the order in which they were sealed, and none may be left out.
 * A stream belongs to one thread at a time, lies in secret memory, and either seals or opens.
 */
#pragma once

#include "security/gcm.h"
#include "ualink/tl/txn.h"

enum fw_stream_number {
	FW_STREAM_REQUESTS,
	FW_STREAM_READ_RESPONSES,
	FW_STREAM_WRITE_RESPONSES,
	FW_STREAMS,
};

#define FW_HIDDEN_ADDRESS_BITS 18
#define FW_HIDDEN_ADDRESS ((UINT64_C(1) << FW_HIDDEN_ADDRESS_BITS) - 1)
#define FW_STREAM_LOOKAHEAD 8

struct fw_stream {
	uint32_t count;	      /* under the present key */
	uint32_t rekey_after; /* the count at which the next key takes over */
	uint64_t keys_used;   /* the next key's index */
	uint32_t number;
	uint32_t lookahead_end; /* the first count that `lookahead` does not cover */
	struct fw_key master;
	struct gcm_key_data key FW_ALIGNED;
	/* For opening: the key stream of the first block of each coming message. */
	uint64_t lookahead[FW_STREAM_LOOKAHEAD][2];
};

/*
 * Costs little: each key is derived when it is first needed. A master must never start two
 * sealing streams of one number. With `rekey_after` zero, keys roll only before the count wraps.
 */
void fw_stream_init(struct fw_stream *stream, const struct fw_key *master, unsigned int number,
		    uint64_t rekey_after);

/*
 * Sets only the header, payload and auth_tag of `sealed`, which may be `plain`. A tag that comes
 * out as zero is sent as 1, and expected so, since zeros mark what is in clear. Byte enables of
 * lines that the transaction has no beat for are not carried.
 */
void fw_stream_seal(struct fw_stream *stream, struct fw_txn *sealed, const struct fw_txn *plain);

/*
 * In place. It also holds a request to the rules that a secure link cannot check. After a failure
 * the stream expects the same transaction as before, and `txn` is unchanged.
 */
bool fw_stream_open(struct fw_stream *stream, struct fw_txn *txn);

/* How many transactions it has sealed or opened. */
static inline uint64_t
fw_stream_position(const struct fw_stream *stream)
{
	return (stream->keys_used - 1) * stream->rekey_after + stream->count;
}

/* For readers of captures. An end that did this would accept replays, or use an IV twice. */
void fw_stream_seek(struct fw_stream *stream, uint64_t position);

static inline enum fw_stream_number
fw_stream_of(const struct fw_txn_header *header)
{
	if (header->kind == FW_REQUEST)
		return FW_STREAM_REQUESTS;
	return header->beats > 0 ? FW_STREAM_READ_RESPONSES : FW_STREAM_WRITE_RESPONSES;
}
