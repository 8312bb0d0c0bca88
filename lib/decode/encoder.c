/* SPDX-License-Identifier: Apache-2.0 */
/* Plays both ends of a link to turn transactions into frames, on the caller's thread. */
#include "decode/encoder.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/message.h"
#include "ualink/dl/pack.h"
#include "ualink/tl/encoder.h"

#define CREDITS 112 /* of each kind: sixteen full credit fields */
#define NOPS_BEFORE_UP 10
#define ACKNOWLEDGE_EVERY 64
#define FIRST_SESSION 0x464c5700

struct end {
	uint8_t address[FW_MAC_BYTES];
	struct fw_carrier carrier;
	uint16_t number;
	uint32_t unacknowledged;
	struct fw_rx_credits rx_credits;
	struct fw_tl_rest rest;
	struct fw_tl_encoder tl;
	struct end *peer;
};

struct fw_encoder {
	struct fw_capture_writer *writer;
	unsigned int flits_per_frame;
	bool up;
	fw_time time;
	struct end ends[FW_TXN_KINDS]; /* by what they send */
	/* All of one kind, and paid for. */
	unsigned int batch_count;
	struct fw_txn batch[CREDITS];
	uint8_t frame[FW_FRAME_LARGE];
};

static uint8_t *
flit_at(struct fw_encoder *encoder, unsigned int index)
{
	return encoder->frame + FW_FRAME_HEADERS + index * FW_FLIT;
}

static void
write_frame(struct fw_encoder *encoder, struct end *end, unsigned int count, bool clean)
{
	struct fw_carrier carrier = end->carrier;

	carrier.count = count;
	carrier.flags |= clean ? FW_CARRIER_CLEAN_START : 0;
	fw_carrier_write(encoder->frame, end->peer->address, end->address, &carrier);
	fw_flits_seal(flit_at(encoder, 0), count);
	fw_capture_writer_add(encoder->writer, encoder->time, encoder->frame,
			      FW_FRAME_HEADERS + count * FW_FLIT);
	end->carrier.position += count;
}

static void
send_nops(struct fw_encoder *encoder, struct end *end, enum fw_flit_operation operation,
	  unsigned int count)
{
	const struct fw_flit_header header = {operation, false, end->number, end->peer->number};

	memset(flit_at(encoder, 0), 0, count * FW_FLIT);
	for (unsigned int index = 0; index < count; index++)
		fw_flit_set_header(flit_at(encoder, index), header);
	write_frame(encoder, end, count, false);
}

static void
acknowledge(struct fw_encoder *encoder, struct end *sender, uint32_t at_least)
{
	if (sender->unacknowledged < at_least)
		return;
	send_nops(encoder, sender->peer, FW_FLIT_ACK, 1);
	sender->unacknowledged = 0;
}

static void
pack(struct end *end, uint8_t *flit, struct fw_tl_stream *stream,
     const struct fw_dl_messages *messages)
{
	end->number = fw_next_number(end->number);
	end->unacknowledged++;
	fw_dl_pack(flit, stream, messages);
	fw_flit_set_header(flit, (struct fw_flit_header){FW_FLIT_FIRST, true, end->number, 0});
}

/* Sends an end's transactions and the credits that it owes, from a clean start. */
static void
send_all(struct fw_encoder *encoder, struct end *end)
{
	struct fw_txn_list sent = {0};
	struct fw_tl_stream stream;

	fw_address_cache_forget(&end->tl.cache);
	for (bool clean = true;; clean = false) {
		unsigned int count = 0;
		uint32_t goal;

		fw_tl_stream_resume(&stream, &end->rest);
		goal = stream.head + encoder->flits_per_frame * FW_FLIT_PAYLOAD;
		fw_tl_encode(&end->tl, &stream, goal, &sent);
		fw_tl_encode_credits(&end->tl, &stream, goal);
		if (stream.tail < goal)
			fw_tl_finish(&end->tl, &stream);
		while (count < encoder->flits_per_frame && stream.head < stream.tail)
			pack(end, flit_at(encoder, count++), &stream, &(struct fw_dl_messages){0});
		fw_tl_stream_suspend(&stream, &end->rest);
		if (count == 0)
			break;
		write_frame(encoder, end, count, clean);
	}
	for (const struct fw_txn *txn = sent.head; txn != NULL; txn = txn->next)
		fw_rx_credits_free(&end->peer->rx_credits, &txn->credit, 1);
	encoder->batch_count = 0;
	acknowledge(encoder, end, ACKNOWLEDGE_EVERY);
}

static void
send_batch(struct fw_encoder *encoder)
{
	if (encoder->batch_count > 0)
		send_all(encoder, &encoder->ends[encoder->batch[0].header.kind]);
}

static void
negotiate(struct fw_encoder *encoder, enum fw_dl_command command)
{
	const unsigned int target = FW_DL_ONLINE | FW_DL_TL_CHANNEL;
	const struct fw_dl_messages messages = {
		1, {fw_dl_negotiation(command, target, command == FW_DL_ACCEPT ? target : 0)}};
	struct fw_tl_stream stream;

	for (struct end *end = encoder->ends; end < encoder->ends + FW_TXN_KINDS; end++) {
		fw_tl_stream_resume(&stream, &end->rest);
		pack(end, flit_at(encoder, 0), &stream, &messages);
		write_frame(encoder, end, 1, true);
	}
}

static void
bring_up(struct fw_encoder *encoder)
{
	const unsigned int per_frame = FW_MIN(encoder->flits_per_frame, NOPS_BEFORE_UP);

	for (unsigned int sent = 0; sent < NOPS_BEFORE_UP; sent += per_frame) {
		send_nops(encoder, &encoder->ends[FW_REQUEST], FW_FLIT_FIRST, per_frame);
		send_nops(encoder, &encoder->ends[FW_RESPONSE], FW_FLIT_FIRST, per_frame);
	}
	negotiate(encoder, FW_DL_REQUEST);
	negotiate(encoder, FW_DL_ACCEPT);
	negotiate(encoder, FW_DL_ACCEPT);
	send_all(encoder, &encoder->ends[FW_REQUEST]);
	send_all(encoder, &encoder->ends[FW_RESPONSE]);
	encoder->up = true;
}

static void
init_end(struct fw_encoder *encoder, enum fw_txn_kind kind)
{
	struct end *end = &encoder->ends[kind];
	struct fw_txn_list nothing = {0};

	end->peer = &encoder->ends[!kind];
	end->address[0] = 0x02; /* locally administered */
	end->address[FW_MAC_BYTES - 1] = 1 + kind;
	end->carrier = (struct fw_carrier){
		.flags = kind == FW_RESPONSE ? FW_CARRIER_ROWS_BY_SOURCE : 0,
		.session = FIRST_SESSION + 1 + kind,
		.peer_session = FIRST_SESSION + 1 + !kind,
	};
	end->number = FW_LAST_NUMBER;
	/* All in the pool, so that any channel can use them. */
	end->rx_credits.capacity = CREDITS;
	for (unsigned int buffer = 0; buffer < FW_TXN_KINDS * CREDITS; buffer++)
		fw_rx_credits_free(
			&end->rx_credits,
			&(struct fw_txn_credit){0, buffer % FW_TXN_KINDS, FW_POOL, FW_MAX_BEATS},
			1);
	end->tl.rx_credits = &end->rx_credits;
	end->tl.rows_by_source = kind == FW_RESPONSE;
	end->tl.keep_source = true;
	fw_tl_encoder_restart(&end->tl, &nothing);
}

struct fw_encoder *
fw_encoder_create(struct fw_capture_writer *writer, uint32_t mtu)
{
	struct fw_encoder *encoder = fw_calloc(1, sizeof(*encoder));

	encoder->writer = writer;
	encoder->flits_per_frame = fw_flits_per_frame(mtu);
	init_end(encoder, FW_REQUEST);
	init_end(encoder, FW_RESPONSE);
	return encoder;
}

void
fw_encoder_make_secure(struct fw_encoder *encoder)
{
	for (struct end *end = encoder->ends; end < encoder->ends + FW_TXN_KINDS; end++) {
		end->carrier.flags |= FW_CARRIER_SECURE;
		end->tl.secure = true;
	}
}

void
fw_encoder_add(struct fw_encoder *encoder, const struct fw_txn *txn, fw_time since_1970)
{
	const unsigned int kind = txn->header.kind, beats = txn->header.beats;
	struct end *end = &encoder->ends[kind];
	int32_t *commands = &end->peer->rx_credits.permitted.of[kind][FW_POOL];
	int32_t *data = &end->peer->rx_credits.permitted.of[FW_REQUEST_DATA + kind][FW_POOL];
	struct fw_txn *copy;

	if (since_1970 != encoder->time || kind != encoder->batch[0].header.kind)
		send_batch(encoder);
	encoder->time = since_1970;
	if (!encoder->up)
		bring_up(encoder);
	if (*commands == 0 || *data < (int32_t)beats) {
		send_batch(encoder);
		send_all(encoder, end->peer);
	}
	*commands -= 1;
	*data -= (int32_t)beats;
	copy = &encoder->batch[encoder->batch_count++];
	*copy = *txn;
	copy->header.credit_pool = FW_POOL;
	copy->credit = (struct fw_txn_credit){0, kind, FW_POOL, beats};
	fw_tl_encoder_push(&end->tl, copy);
}

void
fw_encoder_finish(struct fw_encoder *encoder)
{
	if (!encoder->up)
		bring_up(encoder);
	send_batch(encoder);
	acknowledge(encoder, &encoder->ends[FW_REQUEST], 1);
	acknowledge(encoder, &encoder->ends[FW_RESPONSE], 1);
	free(encoder);
}
