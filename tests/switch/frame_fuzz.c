/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Frames for a live switch, with a live accelerator behind it. The fuzzer speaks as gpu0, whose
 * link is up. Afterwards gpu0 restarts, and must get gpu1's memory served, with every credit home.
 *
 * The input is a row of steps: a byte of options, a byte of length, and that many bytes.
 */
#include "endpoint/accelerator.h"
#include "switch/rig_switch.h"
#include "ualink/dl/pack.h"

#define MOST_STEPS 64
#define LIFETIME (30 * FW_US)

/* How much of a frame the fuzzer's bytes are. The rest is made right. */
enum depth {
	WHOLE_FRAME, /* patches to a frame of one NOP, whose CRC and session are then fixed on
			request */
	DL_FLIT,     /* the flit header, the segment headers, and the sectors */
	DL_MESSAGES,
	TL_FLITS, /* their message bits, and their bytes */
	DEPTHS,
};

enum option {
	FIX_CRC = 1 << 2,
	FIX_SESSION = 1 << 3,
	TIME_PASSES = 1 << 4,
	KEEP_CREDITS = 1 << 5,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
send_patched_frame(struct rig_end *end, unsigned int options, const uint8_t *data, size_t size)
{
	const struct fw_session *session = &end->link->session;
	const struct fw_carrier carrier = {0,
					   1,
					   end->link->config->channel,
					   session->own,
					   session->peer,
					   session->sent_position,
					   NULL};
	uint8_t frame[FW_FRAME_HEADERS + FW_FLIT] = {0}, headers[FW_FRAME_HEADERS], *exact;
	const size_t length = size % 2 ? data[size - 1] : sizeof(frame);

	fw_carrier_write(headers, session->peer_address, end->port.address, &carrier);
	memcpy(frame, headers, sizeof(headers));
	/* Low places are the headers, and high ones the end of the flit. */
	for (size_t at = 0; at + 1 < size; at += 2)
		frame[data[at] < 128 ? data[at] : sizeof(frame) - 256 + data[at]] ^= data[at + 1];
	if (options & FIX_SESSION)
		memcpy(frame + 20, headers + 20, 12);
	if (options & FIX_CRC)
		fw_flits_seal(frame + FW_FRAME_HEADERS, 1);
	exact = memcpy(fw_calloc(length, 1), frame, length);
	fw_link_receive(end->peer->link, exact, length);
	free(exact);
}

static void
send_flit(struct rig_end *end, enum depth depth, const uint8_t *data, size_t size)
{
	uint8_t bytes[8 + FW_FLIT_PAYLOAD] = {0}, flit[FW_FLIT];
	struct fw_dl_messages messages = {0};
	struct fw_tl_stream stream;

	memcpy(bytes, data, size);
	fw_tl_stream_resume(&stream, &(struct fw_tl_rest){0});
	if (depth == DL_FLIT) {
		fw_flit_scatter(flit, bytes + 8, fw_load64(bytes) >> 24);
		memcpy(flit + FW_FLIT_HEADER_AT, bytes, 3);
		rig_forge(end, flit, 1);
		return;
	}
	if (depth == DL_MESSAGES) {
		messages.count = FW_MIN(size / 4, FW_SEGMENTS);
		memcpy(messages.words, bytes, sizeof(messages.words));
	} else {
		stream.tail = (size + FW_TL_FLIT - 2) / FW_TL_FLIT * FW_TL_FLIT;
		memcpy(stream.bytes, bytes + 1, stream.tail);
		for (uint32_t half = 0; half * FW_HALF < stream.tail; half++) {
			if (bytes[0] >> half & 1)
				fw_tl_stream_mark(&stream, half * FW_HALF);
		}
	}
	fw_dl_pack(flit, &stream, &messages);
	fw_flit_set_header(flit, (struct fw_flit_header){
					 .payload = true,
					 .number = fw_next_number(end->peer->link->sequence.last)});
	rig_forge(end, flit, 1);
}

static void
take_steps(struct rig *rig, struct stub *gpu0, const uint8_t *data, size_t size)
{
	for (unsigned int step = 0; step < MOST_STEPS && size >= 2; step++) {
		const unsigned int options = data[0];
		const size_t length = FW_MIN(data[1], size - 2);

		if (options % DEPTHS == WHOLE_FRAME)
			send_patched_frame(&rig->ends[0][0], options, data + 2, length);
		else
			send_flit(&rig->ends[0][0], options % DEPTHS, data + 2, length);
		if (options & TIME_PASSES)
			rig_run(rig, UINT64_C(100) << 3 * (options >> 6));
		if (!(options & KEEP_CREDITS))
			stub_discard(gpu0);
		data += 2 + length;
		size -= 2 + length;
	}
}

static void
assert_served(struct rig *rig, struct stub *gpu0)
{
	struct fw_txn *write = stub_txn(gpu0, 1), *read = stub_txn(gpu0, 1);

	fw_link_restart(gpu0->node.links, 0, "test");
	for (fw_time until = rig->now + 2 * LIFETIME; rig->now < until; stub_discard(gpu0))
		rig_run(rig, FW_US * 2);
	rig_settle(rig);
	memset(fw_request_write(write, 0, FW_BLOCK), 0x5a, FW_BLOCK);
	fw_request_read(read, 0, FW_BLOCK);
	stub_send(gpu0, write);
	stub_send(gpu0, read);
	rig_run(rig, 3 * FW_US);
	assert_int_equal(gpu0->inbox.count, 2);
	assert_true(is_filled_with(gpu0->inbox.tail->payload, FW_BLOCK, 0x5a));
	assert_int_equal(rig->ends[1][0].link->counters.restarts, 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rig *rig = rig_create(
		1,
		"accelerators.0={'name':'gpu[0-1]','memory':4096} workloads=null "
		"links.0={'from':'gpu[0-1]','to':'sw0','credits':16,'mtu':1500,'timeout':'15us'} "
		"lifetime=30us");
	const struct fw_node_setup setup = rig_setup(rig, 1, 0);
	struct fw_accelerator *gpu1 = fw_accelerator_create(&setup, &(struct fw_error){0});
	struct rig_switch *sw = rig_add_switch(rig);
	struct stub *gpu0 = rig_add_stub(rig, 0);

	rig_add(rig, &gpu1->node);
	rig_settle(rig);
	take_steps(rig, gpu0, data, size);
	assert_served(rig, gpu0);
	rig_remove(rig, &gpu1->node);
	fw_accelerator_destroy(gpu1);
	rig_remove_switch(sw);
	rig_destroy(rig);
	return 0;
}
