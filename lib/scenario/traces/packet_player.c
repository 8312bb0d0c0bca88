/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Carries ordinary packets as writes of up to a block each, into a ring buffer in the target's
 * memory. The output is made of the bytes that arrive there. The receiving side reads the trace
 * too, for each packet's lengths and time, and to check every byte. Each side runs on its
 * accelerator's worker, and the two share nothing.
 */
#include <inttypes.h>

#include "scenario/traces/player.h"
#include "ualink/tl/request.h"

#define MOST_SLOTS 4096
/* ASI is the lap of the ring, from 1 to this. Other workloads send 0. */
#define LAPS 3

struct sending {
	struct fw_packet packet;
	uint32_t sent; /* of the packet's bytes */
	fw_time started_at;
	uint64_t oldest, next; /* writes */
	bool answered[MOST_SLOTS];
	struct fw_txn request;
};

struct receiving {
	struct fw_trace_cursor cursor;
	struct fw_packet packet;
	bool has_packet, incomplete;
	uint32_t filled;
	uint64_t next; /* the first write that is not yet in `bytes` */
	uint64_t delivered, lost;
	bool present[MOST_SLOTS];
	uint8_t ring[MOST_SLOTS][FW_BLOCK];
	uint8_t bytes[FW_MAX_PACKET];
	struct fw_capture_writer *output;
};

struct packet_player {
	struct fw_player player;
	uint16_t from, to; /* IDs */
	uint64_t base;
	uint32_t slots;
	struct sending sending;
	struct receiving receiving;
};

static struct packet_player *
self_of(struct fw_player *player)
{
	return FW_CONTAINER(player, struct packet_player, player);
}

static enum fw_readiness
next(struct fw_player *player, uint16_t id, fw_time now, struct fw_next_request *next_request)
{
	struct packet_player *self = self_of(player);
	struct sending *sending = &self->sending;
	uint32_t slot, length;

	if (id != self->from)
		return FW_READY_NEVER;
	sending->started_at = FW_MIN(sending->started_at, now);
	while (sending->sent == sending->packet.length) {
		sending->sent = sending->packet.length = 0;
		if (!fw_trace_cursor_packet(&player->cursor, &sending->packet))
			return FW_READY_NEVER;
	}
	if (sending->started_at + player->cursor.elapsed > now) {
		next_request->due = sending->started_at + player->cursor.elapsed;
		return FW_READY_LATER;
	}
	if (sending->next - sending->oldest == self->slots)
		return FW_READY_LATER;
	slot = sending->next % self->slots;
	length = FW_MIN(sending->packet.length - sending->sent, FW_BLOCK);
	sending->request.header = (struct fw_txn_header){
		.src = self->from,
		.dst = self->to,
		.vc = player->workload->vc,
		.asi = 1 + sending->next / self->slots % LAPS,
	};
	memcpy(fw_request_write(&sending->request, self->base + (uint64_t)slot * FW_BLOCK, length),
	       sending->packet.bytes + sending->sent, length);
	*next_request = (struct fw_next_request){&sending->request, slot, length,
						 player->cursor.is_measured, FW_NEVER};
	return FW_READY_NOW;
}

static void
issued(struct fw_player *player, uint16_t id FW_UNUSED)
{
	struct sending *sending = &self_of(player)->sending;

	sending->sent += FW_MIN(sending->packet.length - sending->sent, FW_BLOCK);
	sending->next++;
}

static bool
complete(struct fw_player *player, uint32_t cookie, uint8_t status FW_UNUSED,
	 const uint8_t *data FW_UNUSED, unsigned int beats FW_UNUSED)
{
	struct packet_player *self = self_of(player);
	struct sending *sending = &self->sending;

	sending->answered[cookie] = true;
	while (sending->answered[sending->oldest % self->slots])
		sending->answered[sending->oldest++ % self->slots] = false;
	return false;
}

static void
compare_with_golden(struct packet_player *self, const struct fw_packet *packet)
{
	struct fw_trace_reader *golden = &self->player.golden;
	struct fw_packet wanted;

	if (fw_capture_read(golden->capture, &wanted, &golden->error) <= 0)
		fw_player_fail(&self->player, "%s ends before packet %" PRIu64, golden->input->name,
			       self->receiving.delivered);
	else if (wanted.length != packet->length || wanted.wire_length != packet->wire_length ||
		 memcmp(wanted.bytes, packet->bytes, packet->length) != 0)
		fw_player_fail(&self->player, "%s: packet %" PRIu64 " is not the one that arrived",
			       golden->input->name, wanted.number);
}

static void
deliver(struct packet_player *self)
{
	struct receiving *receiving = &self->receiving;
	struct fw_packet arrived = receiving->packet;

	arrived.bytes = receiving->bytes;
	if (receiving->incomplete) {
		receiving->lost++;
		return;
	}
	self->player.corrupt += memcmp(arrived.bytes, receiving->packet.bytes, arrived.length) != 0;
	if (!receiving->cursor.is_measured)
		return;
	receiving->delivered++;
	if (receiving->output != NULL)
		fw_capture_writer_add_packet(receiving->output, &arrived);
	if (self->player.golden.capture != NULL)
		compare_with_golden(self, &arrived);
}

/* Passes on the packet if it is whole, and any empty ones after it. */
static void
advance_packet(struct packet_player *self)
{
	struct receiving *receiving = &self->receiving;

	while (!receiving->has_packet || receiving->filled == receiving->packet.length) {
		if (receiving->has_packet)
			deliver(self);
		receiving->filled = 0;
		receiving->incomplete = false;
		receiving->has_packet =
			fw_trace_cursor_packet(&receiving->cursor, &receiving->packet);
		if (!receiving->has_packet)
			return;
	}
}

/* Takes the next write out of the ring, or gives up on it. */
static void
consume(struct packet_player *self)
{
	struct receiving *receiving = &self->receiving;
	const uint32_t slot = receiving->next++ % self->slots;
	const uint32_t length = FW_MIN(receiving->packet.length - receiving->filled, FW_BLOCK);

	memcpy(receiving->bytes + receiving->filled, receiving->ring[slot], length);
	receiving->filled += length;
	receiving->incomplete |= !receiving->present[slot];
	receiving->present[slot] = false;
	advance_packet(self);
}

static enum fw_ownership
arrive(struct fw_player *player, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	struct packet_player *self = self_of(player);
	struct receiving *receiving = &self->receiving;
	const uint64_t slot = (header->address - self->base) / FW_BLOCK, cycle = LAPS * self->slots;
	uint64_t ahead;

	if (header->dst != self->to || header->src != self->from || header->asi == 0 ||
	    slot >= self->slots || header->beats == 0 || !receiving->has_packet)
		return FW_NOT_MINE;
	ahead = ((header->asi - 1) * self->slots + slot + cycle - receiving->next % cycle) % cycle;
	if (ahead >= cycle - self->slots || (ahead < self->slots && receiving->present[slot]))
		return FW_MINE_TOO_OFTEN;
	/* The sender is a whole ring ahead only of writes that have failed. */
	for (; ahead >= self->slots && receiving->has_packet; ahead--)
		consume(self);
	memcpy(receiving->ring[slot], request->payload, header->beats * FW_BEAT);
	receiving->present[slot] = true;
	while (receiving->has_packet && receiving->present[receiving->next % self->slots])
		consume(self);
	return FW_MINE;
}

static int
finish(struct fw_player *player, bool stopped, struct fw_error *error)
{
	struct packet_player *self = self_of(player);
	struct receiving *receiving = &self->receiving;
	struct fw_capture_writer *output = receiving->output;
	struct fw_packet spare;

	while (receiving->has_packet && !stopped)
		consume(self);
	if (receiving->lost > 0)
		fw_player_fail(player, "%" PRIu64 " packets of %s did not arrive whole",
			       receiving->lost, player->file.name);
	if (player->golden.capture != NULL &&
	    fw_capture_read(player->golden.capture, &spare, &player->golden.error) != 0)
		fw_player_fail(player, "%s goes on after the %" PRIu64 " packets that arrived",
			       player->golden.input->name, receiving->delivered);
	fw_player_fail(player, "%s", receiving->cursor.failure.text);
	fw_trace_reader_close(&receiving->cursor.reader);
	receiving->output = NULL;
	return fw_capture_writer_close(output, error);
}

/* The traces of a pod share the start of the target's memory, so that they can run side by side. */
static int
place_ring(struct packet_player *self, const struct fw_pod_node *target, struct fw_error *error)
{
	const struct fw_pod *pod = self->player.pod;
	uint32_t traces = 1, before = 0;

	for (const struct fw_pod_workload *other = pod->scenario->workloads;
	     other < pod->scenario->workloads + pod->scenario->workload_count; other++) {
		traces += other->type == FW_WORKLOAD_TRACE && other != self->player.workload;
		before += other->type == FW_WORKLOAD_TRACE && other < self->player.workload;
	}
	self->slots = target->kind == FW_NODE_EXTERNAL
			      ? MOST_SLOTS
			      : FW_MIN(target->memory / FW_BLOCK / traces, MOST_SLOTS);
	self->base = (uint64_t)before * self->slots * FW_BLOCK;
	if (self->slots == 0)
		return fw_fail(error, "%s needs %u bytes of memory or more to take packets",
			       target->name, traces * FW_BLOCK);
	return 0;
}

static int
open_receiving(struct fw_player *player, struct fw_error *error)
{
	const struct fw_pod_trace *trace = &player->workload->trace;
	const struct fw_trace_file *file = &player->file;
	struct receiving *receiving = &self_of(player)->receiving;

	if (fw_trace_cursor_open(&receiving->cursor, player, error) < 0)
		return -1;
	if (trace->expect != NULL) {
		if (fw_trace_file_survey(&player->golden_file, trace->expect, error) < 0)
			return -1;
		if (fw_trace_reader_open(&player->golden, &player->golden_file) < 0 ||
		    player->golden.capture == NULL)
			return fw_fail(error,
				       "%s: packets are compared with a capture, and this is none",
				       trace->expect);
	}
	if (trace->output != NULL && (receiving->output = fw_capture_writer_open(
					      trace->output, &file->needs, file->interfaces,
					      file->interface_count, error)) == NULL)
		return -1;
	advance_packet(self_of(player));
	return 0;
}

static int
set_up(struct fw_player *player, struct fw_error *error)
{
	struct packet_player *self = self_of(player);
	const struct fw_pod_trace *trace = &player->workload->trace;
	const struct fw_pod_node *nodes = player->pod->nodes;

	if (trace->to == FW_NONE)
		return fw_fail(
			error,
			"%s has no flits, and it takes two accelerators to carry its packets",
			player->file.name);
	if (nodes[trace->to].kind == FW_NODE_EXTERNAL &&
	    (trace->output != NULL || trace->expect != NULL))
		return fw_fail(
			error,
			"%s is external, so what arrives there cannot be written or compared",
			nodes[trace->to].name);
	self->from = nodes[trace->from].id;
	self->to = nodes[trace->to].id;
	self->sending.started_at = FW_NEVER;
	if (place_ring(self, &nodes[trace->to], error) < 0 ||
	    (fw_player_hosts(player, trace->from) &&
	     fw_trace_cursor_open(&player->cursor, player, error) < 0))
		return -1;
	return fw_player_hosts(player, trace->to) ? open_receiving(player, error) : 0;
}

const struct fw_player_ops fw_packet_player = {
	.size = sizeof(struct packet_player),
	.set_up = set_up,
	.next = next,
	.issued = issued,
	.complete = complete,
	.arrive = arrive,
	.finish = finish,
};
