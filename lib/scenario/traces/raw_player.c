/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Plays captured frames to a link, on its worker. A recording cannot answer, so the player puts
 * this link's channel and the receiver's session into each carrier header, and acknowledges what
 * the receiver sends. The flits go in as they are.
 */
#include "scenario/participant.h"
#include "scenario/traces/player.h"
#include "ualink/carrier/carrier.h"

#define FRAME_GAP 100 /* nanoseconds */
#define LONGEST_PAUSE (20 * FW_MS)
#define TIMEOUTS_TO_COME_BACK 4

enum phase {
	WAITING,
	PLAYING,
	LINGERING, /* while the last requests are carried out */
	HANDING_BACK,
	DONE,
};

struct fw_raw_player {
	struct fw_player player;
	struct fw_raw_player *next;
	struct fw_end *end;
	uint16_t owner; /* the ID of the accelerator whose task waits for it */
	atomic_bool started, done;

	enum phase phase;
	fw_time started_at, sent_at;
	uint64_t run;
	uint64_t injected;
	/* Of the captured end that is played, if `session` is not zero. */
	uint32_t session, peer_session;
	uint16_t channel;
	uint32_t echo;
	bool starts_session;
	size_t length; /* of the frame that is next, or zero */
	uint8_t frame[FW_FRAME_HEADERS + UINT8_MAX * FW_CODED_FLIT];
};

static struct fw_raw_player *
raw_player_of(struct fw_player *player)
{
	return FW_CONTAINER(player, struct fw_raw_player, player);
}

/* Whether a frame was sent by an end like the link's `from` end, and always by the same one. */
static bool
is_ours(struct fw_raw_player *self, const struct fw_carrier *carrier)
{
	const struct fw_pod_link *link = self->end->config;
	const struct fw_pod_node *nodes = self->player.pod->nodes;
	const bool to_accelerator = nodes[link->nodes[0]].kind == FW_NODE_SWITCH &&
				    nodes[link->nodes[1]].kind != FW_NODE_SWITCH;

	if (carrier->session == 0)
		return true;
	if (carrier->session != self->session) {
		if ((bool)(carrier->flags & FW_CARRIER_ROWS_BY_SOURCE) != to_accelerator ||
		    (self->session != 0 &&
		     (carrier->channel != self->channel || carrier->session == self->peer_session ||
		      carrier->peer_session == self->session)))
			return false;
		self->starts_session = true;
	}
	self->session = carrier->session;
	self->peer_session = carrier->peer_session;
	self->channel = carrier->channel;
	return true;
}

static bool
load_frame(struct fw_raw_player *self)
{
	const size_t carrier_at = FW_FRAME_HEADERS - FW_CARRIER_BYTES;
	struct fw_packet packet;

	while (self->length == 0 && fw_trace_cursor_packet(&self->player.cursor, &packet)) {
		const uint8_t *body = fw_packet_carrier(&packet);
		struct fw_carrier carrier = {0};
		size_t length;

		if (self->run != self->player.cursor.runs_begun)
			self->session = 0;
		self->run = self->player.cursor.runs_begun;
		if (body == NULL)
			continue;
		length = FW_MIN((size_t)(packet.bytes + packet.length - body),
				sizeof(self->frame) - carrier_at);
		fw_carrier_parse(body, length, &carrier);
		if (!is_ours(self, &carrier))
			continue;
		memcpy(self->frame + carrier_at, body, length);
		self->length = carrier_at + length;
	}
	return self->length > 0;
}

static void
inject(struct fw_raw_player *self, fw_time now)
{
	static const uint8_t source[FW_MAC_BYTES] = {0x02, 0xf1, 0xff, 0xff, 0xff, 0xff};
	uint8_t *body = self->frame + FW_FRAME_HEADERS - FW_CARRIER_BYTES;
	struct fw_link *link = self->end->link;
	const uint8_t version = body[0];
	struct fw_carrier carrier;

	/* After a violation the receiver has another session, and the rest of this one is foreign.
	 */
	if (self->starts_session) {
		fw_link_restart(link, 0, "a raw trace starts a session");
		self->echo = link->session.own;
		self->starts_session = false;
	}
	fw_carrier_parse(body, FW_CARRIER_BYTES, &carrier);
	carrier.channel = link->config->channel;
	carrier.peer_session = self->echo;
	fw_carrier_write(self->frame, link->port->address, source, &carrier);
	body[0] = version;
	fw_end_capture(self->end, self->frame, self->length, now);
	fw_link_receive(link, self->frame, self->length);
	self->injected++;
	self->length = 0;
	self->sent_at = now;
}

/* The captured sender waited for its credits, which must be back here too before it goes on. */
static bool
awaits_credits(const struct fw_link *link)
{
	return link->handshake.may_send_tl &&
	       (fw_rx_credits_owes(&link->rx_credits) ||
		fw_rx_credits_in_use(&link->rx_credits) > link->parser.waiting.count);
}

static void
stand_in_for_peer(struct fw_raw_player *self, fw_time now)
{
	struct fw_link *link = self->end->link;
	struct fw_frame *frame;
	fw_time sent_at;

	while ((frame = fw_cable_take(&self->end->incoming, FW_NEVER - 1)) != NULL)
		fw_frame_release(frame);
	if (fw_replay_acknowledge(&link->replay, fw_number_of(link->replay.sent), &sent_at)) {
		link->feedback.must_show_number = true;
		fw_link_activate(link);
	}
	link->clock.heard_at = link->clock.freed_at = now;
	fw_node_note_progress(link->node, 1);
}

static fw_time
play(struct fw_raw_player *self, fw_time pause, fw_time now)
{
	fw_time due;

	if (!load_frame(self)) {
		self->phase = LINGERING;
		return now;
	}
	due = FW_MAX(self->started_at + self->player.cursor.elapsed, self->sent_at + FRAME_GAP);
	if (now < due)
		return FW_MIN(due, now + pause);
	if (!awaits_credits(self->end->link) || now >= self->sent_at + pause)
		inject(self, now);
	return now + FRAME_GAP;
}

static fw_time
poll_one(struct fw_raw_player *self, fw_time now)
{
	atomic_uint *playing = fw_participant_of(self->end->context)->raw_traces;
	struct fw_link *link = self->end->link;
	const fw_time timeout = link->config->timeout,
		      pause = FW_MIN(timeout / 2, LONGEST_PAUSE) + 1;

	if (self->phase == WAITING && atomic_load(&self->started)) {
		self->phase = PLAYING;
		++*playing;
		self->started_at = self->sent_at = now;
	}
	if (self->phase == PLAYING || self->phase == LINGERING)
		stand_in_for_peer(self, now);
	if (self->phase == PLAYING)
		return play(self, pause, now);
	if (self->phase == LINGERING) {
		if (now < self->sent_at + pause)
			return self->sent_at + pause;
		fw_link_restart(link, 0, "the raw trace has ended");
		self->phase = HANDING_BACK;
		--*playing;
	}
	if (self->phase != HANDING_BACK)
		return FW_NEVER;
	if (self->end->peer != NULL && !link->up &&
	    now < self->sent_at + TIMEOUTS_TO_COME_BACK * timeout)
		return now + pause / 8 + 1;
	self->phase = DONE;
	atomic_store(&self->done, true);
	fw_player_wake(&self->player, self->owner);
	return FW_NEVER;
}

/* Before the context takes frames from its cables. */
static fw_time
poll_all(struct fw_context *context, fw_time now)
{
	fw_time due = FW_NEVER;

	for (struct fw_raw_player *self = fw_participant_of(context)->raw_players; self != NULL;
	     self = self->next)
		due = fw_earlier(due, poll_one(self, now));
	return due;
}

static enum fw_readiness
next(struct fw_player *player, uint16_t id, fw_time now FW_UNUSED,
     struct fw_next_request *next_request FW_UNUSED)
{
	struct fw_raw_player *self = raw_player_of(player);
	struct fw_context *context = self->end->context;

	if (id != self->owner || atomic_load(&self->done))
		return FW_READY_NEVER;
	if (!atomic_exchange(&self->started, true))
		context->wake(context);
	return FW_READY_LATER;
}

static int
finish(struct fw_player *player, bool stopped, struct fw_error *error FW_UNUSED)
{
	struct fw_raw_player *self = raw_player_of(player);

	if (!stopped && self->injected == 0)
		fw_player_fail(player, "%s has no frame that %s could have sent", player->file.name,
			       player->pod->nodes[self->end->config->nodes[0]].name);
	return 0;
}

static int
set_up(struct fw_player *player, struct fw_error *error)
{
	struct fw_raw_player *self = raw_player_of(player);
	const struct fw_pod_workload *workload = player->workload;
	struct fw_trace_file *file = &player->file;
	const struct fw_pod *pod = player->pod;
	struct fw_participant *participant;

	if (!file->is_capture)
		return fw_fail(
			error,
			"%s: \"raw\" needs a capture; 'flitway encode' makes one of JSON lines",
			file->name);
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (pod->nodes[node].kind != FW_NODE_EXTERNAL && !fw_player_hosts(player, node))
			return fw_fail(
				error,
				"%s: \"raw\" needs the whole pod in one process, and %s is not here",
				workload->name, pod->nodes[node].name);
	}
	self->owner = pod->nodes[workload->from.items[0]].id;
	self->end = player->runtime->ends[workload->trace.raw_link][1];
	/* So that the real peer's frames wait where they can be thrown away. */
	self->end->cabled = true;
	participant = fw_participant_of(self->end->context);
	participant->hooks.before_node = poll_all;
	self->next = participant->raw_players;
	participant->raw_players = self;
	/* Faults are what a raw trace is for, and it skips no response. */
	file->note.text[0] = '\0';
	file->skipped = 0;
	return fw_trace_cursor_open(&player->cursor, player, error);
}

const struct fw_player_ops fw_raw_player = {
	.size = sizeof(struct fw_raw_player),
	.set_up = set_up,
	.next = next,
	.finish = finish,
};
