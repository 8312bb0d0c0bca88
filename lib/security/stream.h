/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One end of a stream of sealed transactions (UALink_200 1.0, section 9.5). Both ends count, so
 * transactions must be opened in the order in which they were sealed, and none may be left out.
 * A stream belongs to one thread at a time, lies in secret memory, and either seals or opens.
 */
#pragma once

#include "security/gcm.h"
#include "ualink/tl/run.h"

enum fw_stream_number {
	FW_STREAM_REQUESTS,
	FW_STREAM_READ_RESPONSES,
	FW_STREAM_WRITE_RESPONSES,
	FW_STREAMS,
};

#define FW_HIDDEN_ADDRESS_BITS 18
#define FW_HIDDEN_ADDRESS ((UINT64_C(1) << FW_HIDDEN_ADDRESS_BITS) - 1)

struct fw_stream {
	uint32_t count;	      /* under the present key */
	uint32_t rekey_after; /* the count at which the next key takes over */
	uint64_t keys_used;   /* the next key's index */
	uint32_t number;
	const struct fw_gcm_kernel *kernel;
	struct fw_key master;
	struct fw_gcm_key key FW_ALIGNED;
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

/*
 * Runs give the same bits as their transactions would, one by one. A run that is to be sealed has
 * no byte enables, and is no longer than FW_LONGEST_SEALED_RUN.
 *
 * This sets the header, items and authentication tags of `sealed`. Its data goes to `data`, without
 * gaps, which lies in the slab that the caller has given it. Without data, both may be NULL.
 */
void fw_stream_seal_run(struct fw_stream *stream, struct fw_txn *sealed, uint8_t *data,
			const struct fw_txn *plain);
void fw_stream_seal_run_in_place(struct fw_stream *stream, struct fw_txn *run);

/*
 * As fw_stream_open(), for all of a run or none of it. It refuses a run with byte enables. After a
 * failure, the caller splits the run and opens its transactions singly.
 */
bool fw_stream_open_run(struct fw_stream *stream, struct fw_txn *run);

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
