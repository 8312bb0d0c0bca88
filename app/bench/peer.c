/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A real link comes up, acknowledges, replays and parses. Only new payload goes past it: a tape
 * whose flits are twice the sequence numbers, so that their headers and CRCs fit on every round. It
 * runs on the peer process's main thread.
 */
#include "peer.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "config/config.h"
#include "dataplane/embedded.h"
#include "runtime/runtime.h"
#include "scenario/workloads/payload.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/pack.h"
#include "ualink/tl/request.h"

/* A verse leaves nothing unfinished, so the link may send flits of its own between two. */
#define VERSE_FLITS FW_MAX_FRAME_FLITS
#define VERSE_WRITES 32
#define VERSES (2 * FW_LAST_NUMBER / VERSE_FLITS)
#define TAPE_FLITS (VERSES * VERSE_FLITS)
#define TAPE_WRITES (VERSES * VERSE_WRITES)

/* Without a link, each frame that comes lets one go, so the forwarder is busy and drops nothing. */
#define FRAMES_AHEAD 160
/* Frames sent while a port came up were lost. So each peer starts over, once both are there. */
#define SILENCE (20 * FW_MS)
#define WARM_UP (100 * FW_MS)
#define NAP_US 500

_Static_assert(TAPE_FLITS % FW_LAST_NUMBER == 0, "the numbers come round with the tape");

struct peer {
	struct peer_request request;
	struct fw_embedded embedded;
	struct fw_link *link;
	struct fw_node_ops ops;

	struct fw_frame *tape[TAPE_FLITS];
	unsigned int flits_per_frame, frames_per_verse;
	uint32_t verse;	      /* the next to go */
	uint16_t next_number; /* that its first flit has */
	uint64_t frames_sent;
	fw_time sent_at, start_over_at;

	uint64_t writes, responses, wrong; /* that have come */
};

static uint64_t
key_of(uint16_t src, uint32_t index)
{
	return fw_mix((uint64_t)(index + 1) << 16 | src);
}

static void
owe_credits(struct fw_rx_credits *rx_credits)
{
	const struct fw_txn_credit request = {
		.kind = FW_REQUEST, .credit_pool = FW_POOL, .beats = FW_MAX_BEATS};
	const struct fw_txn_credit response = {.kind = FW_RESPONSE, .credit_pool = FW_POOL};

	fw_rx_credits_free(rx_credits, &request, VERSE_WRITES);
	fw_rx_credits_free(rx_credits, &response, VERSE_WRITES);
}

static void
add_credits(struct fw_credit_counts *counts, int verses)
{
	counts->of[FW_REQUEST_COMMANDS][FW_POOL] += verses * VERSE_WRITES;
	counts->of[FW_RESPONSE_COMMANDS][FW_POOL] += verses * VERSE_WRITES;
	counts->of[FW_REQUEST_DATA][FW_POOL] += verses * VERSE_WRITES * FW_MAX_BEATS;
}

static bool
covers_verse(const struct fw_credit_counts *counts)
{
	return counts->of[FW_REQUEST_COMMANDS][FW_POOL] >= VERSE_WRITES &&
	       counts->of[FW_RESPONSE_COMMANDS][FW_POOL] >= VERSE_WRITES &&
	       counts->of[FW_REQUEST_DATA][FW_POOL] >= VERSE_WRITES * FW_MAX_BEATS;
}

static void
encode_verse(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint16_t src,
	     uint32_t verse)
{
	static struct fw_txn txns[VERSE_WRITES][FW_TXN_KINDS];
	const uint32_t goal = VERSE_FLITS * FW_FLIT_PAYLOAD;
	struct fw_txn_list sent = {0};

	for (uint32_t at = 0, index = verse * VERSE_WRITES; at < VERSE_WRITES; at++, index++) {
		struct fw_txn *write = &txns[at][FW_REQUEST], *response = &txns[at][FW_RESPONSE];

		write->header =
			(struct fw_txn_header){.src = src, .dst = !src, .tag = index % FW_TAGS};
		fw_payload_make(fw_request_write(write, (uint64_t)index * FW_BLOCK, FW_BLOCK),
				key_of(src, index), 0, FW_BLOCK);
		response->header = write->header;
		response->header.src = !src;
		response->header.dst = src;
		fw_txn_answer(response, FW_STATUS_OK);
		write->header.credit_pool = response->header.credit_pool = FW_POOL;
		fw_tl_encoder_push(encoder, write);
		fw_tl_encoder_push(encoder, response);
	}
	owe_credits(encoder->rx_credits);
	fw_tl_stream_resume(stream, &(struct fw_tl_rest){0});
	fw_tl_encode(encoder, stream, goal, &sent);
	fw_tl_encode_credits(encoder, stream, goal);
	fw_tl_finish(encoder, stream);
}

static uint8_t *
flit_at(const struct peer *peer, uint32_t index)
{
	return peer->tape[index / peer->flits_per_frame]->bytes + FW_FRAME_HEADERS +
	       index % peer->flits_per_frame * FW_FLIT;
}

static int
record_tape(struct peer *peer, struct fw_error *error)
{
	static struct fw_tl_encoder encoder;
	static struct fw_rx_credits rx_credits = {.capacity = FW_TAGS};
	struct fw_frame_pool *pool = peer->link->port->frames;
	struct fw_tl_stream stream;

	peer->flits_per_frame = peer->link->flits_per_frame;
	peer->frames_per_verse = VERSE_FLITS / peer->flits_per_frame;
	for (uint32_t index = 0; index < VERSES * peer->frames_per_verse; index++) {
		peer->tape[index] =
			pool->get(pool, FW_FRAME_HEADERS + peer->flits_per_frame * FW_FLIT);
		if (peer->tape[index] == NULL)
			return fw_fail(error, "there are too few frames");
	}
	encoder.rx_credits = &rx_credits;
	fw_tl_encoder_restart(&encoder, &(struct fw_txn_list){0});
	encoder.announced = true;
	for (uint32_t verse = 0; verse < VERSES; verse++) {
		encode_verse(&encoder, &stream, peer->request.id, verse);
		for (uint32_t flit = 0; flit < VERSE_FLITS; flit++)
			fw_dl_pack(flit_at(peer, verse * VERSE_FLITS + flit), &stream,
				   &(struct fw_dl_messages){0});
		if (stream.head < stream.tail || encoder.ready_cost > 0 ||
		    fw_rx_credits_owes(&rx_credits))
			return fw_fail(error, "%d writes do not fit %d flits", VERSE_WRITES,
				       VERSE_FLITS);
	}
	return 0;
}

/* Has the next verse begin with `number`. */
static void
number_tape(struct peer *peer, uint16_t number)
{
	peer->next_number = number;
	for (uint32_t step = 0; step < TAPE_FLITS; step++, number = fw_next_number(number)) {
		uint8_t *flit = flit_at(peer, (peer->verse * VERSE_FLITS + step) % TAPE_FLITS);

		fw_flit_set_header(flit,
				   (struct fw_flit_header){.payload = true, .number = number});
		fw_flits_seal(flit, 1);
	}
}

static void
send_verse(struct peer *peer, fw_time now)
{
	struct fw_link *link = peer->link;
	struct fw_session *session = &link->session;

	for (uint32_t index = 0; index < peer->frames_per_verse; index++) {
		struct fw_frame *frame = peer->tape[peer->verse * peer->frames_per_verse + index];
		const struct fw_carrier carrier = {
			.flags = link->flags,
			.count = peer->flits_per_frame,
			.channel = link->config->channel,
			.session = session->own,
			.peer_session = session->peer,
			.position = session->sent_position,
		};

		fw_carrier_write(frame->bytes, session->peer_address, link->port->address,
				 &carrier);
		session->sent_position += carrier.count;
		if (peer->request.has_link)
			fw_replay_keep(&link->replay, frame, carrier.count, now);
		link->port->transmit(link->port, fw_frame_hold(frame), now);
	}
	peer->frames_sent += peer->frames_per_verse;
	peer->verse = (peer->verse + 1) % VERSES;
	peer->next_number = fw_number_of(peer->next_number + VERSE_FLITS);
}

static void
send_on_link(struct peer *peer, fw_time now)
{
	struct fw_link *link = peer->link;

	while (link->up && !fw_replay_in_progress(&link->replay) &&
	       fw_replay_outstanding(&link->replay) + VERSE_FLITS <= FW_REPLAY_WINDOW &&
	       covers_verse(&link->tx_credits.counts)) {
		if (peer->next_number != fw_number_of(link->replay.sent + 1))
			number_tape(peer, fw_number_of(link->replay.sent + 1));
		if (fw_replay_outstanding(&link->replay) == 0)
			link->clock.freed_at = now;
		add_credits(&link->tx_credits.counts, -1);
		add_credits(&link->rx_credits.permitted, 1);
		link->clock.sent_at = link->clock.asked_at = now;
		send_verse(peer, now);
	}
}

static void
verify_one(struct peer *peer, const struct fw_txn_header *header, const uint8_t *data)
{
	const bool is_write = header->kind == FW_REQUEST;
	const uint32_t index = (is_write ? peer->writes++ : peer->responses++) % TAPE_WRITES;

	peer->wrong += header->tag != index % FW_TAGS || header->status != FW_STATUS_OK;
	peer->wrong += is_write &&
		       (header->address != (uint64_t)index * FW_BLOCK ||
			header->halves != FW_BLOCK / FW_HALF ||
			!fw_payload_matches(data, key_of(!peer->request.id, index), 0, FW_BLOCK));
}

/* The tape has returned the credits, so the buffers go back without them. */
static void
verify(struct fw_node *node, struct fw_txn_list *burst)
{
	struct peer *peer = FW_CONTAINER(node->ops, struct peer, ops);

	FW_TXN_FOREACH(txn, burst) {
		struct fw_txn_header header = txn->header;

		if (!fw_txn_is_run(txn))
			verify_one(peer, &header, txn->payload);
		for (unsigned int index = 0; index < header.run_length; index++) {
			fw_item_apply(&header, txn->items[index]);
			verify_one(peer, &header,
				   header.halves > 0 ? fw_run_data(txn, index) : NULL);
		}
		fw_txn_free(&node->pool, txn);
	}
}

static uint64_t
bytes_received(const struct peer *peer)
{
	return peer->request.has_link ? peer->writes * FW_BLOCK
				      : peer->link->counters.foreign_frames * peer->tape[0]->length;
}

static void
send_untouched(struct peer *peer, fw_time now)
{
	const uint64_t received = peer->link->counters.foreign_frames;

	/* A link that has no signal says nothing, and counts all that comes. */
	fw_link_signal(peer->link, false);
	if (received > 0 && peer->start_over_at == 0)
		peer->start_over_at = now + WARM_UP / 2;
	if (received == 0 ? now - peer->sent_at > SILENCE : now >= peer->start_over_at) {
		peer->frames_sent = received;
		peer->start_over_at = received == 0 ? 0 : FW_NEVER;
	}
	for (; peer->frames_sent < received + FRAMES_AHEAD; peer->sent_at = now)
		send_verse(peer, now);
}

static volatile sig_atomic_t may_begin;

static void
note_signal(int number FW_UNUSED)
{
	may_begin = true;
}

static int
tell_parent(double gbps, struct fw_error *error)
{
	return write(STDOUT_FILENO, &gbps, sizeof(gbps)) < 0 ? fw_fail(error, "nobody listens") : 0;
}

/* A write to a peer whose link is not yet up would be lost. */
static int
wait_for_other(struct peer *peer, struct fw_error *error)
{
	bool has_told = false;

	signal(SIGUSR1, note_signal);
	while (!may_begin) {
		if (!has_told && peer->link->up && fw_link_is_quiet(peer->link)) {
			has_told = true;
			if (tell_parent(0, error) < 0)
				return -1;
		}
		if (!fw_embedded_turn(&peer->embedded))
			usleep(NAP_US);
	}
	return 0;
}

static int
play(struct peer *peer, struct fw_error *error)
{
	fw_time begins = FW_NEVER, ends = FW_NEVER;
	uint64_t bytes_before = 0;

	number_tape(peer, 1);
	if (peer->request.has_link && wait_for_other(peer, error) < 0)
		return -1;
	while (peer->wrong == 0 && peer->link->counters.restarts == 0) {
		const fw_time now = fw_kernel_time(CLOCK_MONOTONIC);

		if (begins == FW_NEVER && bytes_received(peer) > 0)
			begins = now + WARM_UP;
		if (now >= begins && bytes_before == 0) {
			bytes_before = bytes_received(peer);
			begins = now;
			ends = now + peer->request.duration;
		} else if (now >= ends) {
			const double gbps = (double)(bytes_received(peer) - bytes_before) * 8 /
					    (double)(now - begins);

			if (tell_parent(gbps, error) < 0)
				return -1;
			ends = FW_NEVER;
		}
		(peer->request.has_link ? send_on_link : send_untouched)(peer, now);
		if (!fw_embedded_turn(&peer->embedded))
			sched_yield();
	}
	return fw_fail(error, "%s",
		       peer->wrong > 0 ? "a transaction was lost or damaged"
				       : "the link restarted");
}

int
peer_run(const struct peer_request *request, struct fw_error *error)
{
	const struct fw_config_options options = {.mode = FW_MODE_RUN};
	struct fw_pod *pod = fw_config_load("-", &options, error);
	static struct peer peer;
	struct fw_node *node;

	peer.request = *request;
	if (pod != NULL && fw_embedded_open(&peer.embedded, pod, request->id, error) == 0) {
		node = peer.embedded.context->node;
		peer.link = node->links;
		peer.ops = *node->ops;
		peer.ops.deliver = verify;
		node->ops = &peer.ops;
		if (record_tape(&peer, error) == 0)
			play(&peer, error);
	}
	fw_embedded_close(&peer.embedded);
	fw_config_free(pod);
	return -1;
}
