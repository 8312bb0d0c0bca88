/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Issues a trace's requests again, through a window that slides over it. Each source sends in
 * order. A request also waits for earlier ones to the same block, if either writes and the network
 * does not order them itself. So what a trace reads never depends on timing. The sources' workers
 * share the player under a lock.
 */
#include <inttypes.h>
#include <pthread.h>

#include "base/random.h"
#include "scenario/traces/outcome.h"
#include "scenario/traces/player.h"

#define WINDOW 4096
#define BUCKETS 32768

/* Requests are numbered from 1, so that 0 is none. */
struct slot {
	struct fw_entry entry;
	fw_time due; /* since the start */
	bool measured, complete;
	uint64_t next_of_sender;
	uint64_t earlier, earlier_write; /* in its bucket */
	struct sender *waiters;
	struct fw_expectation expectation;
	struct fw_outcome outcome;
};

struct sender {
	uint64_t first, last; /* not yet issued */
	bool is_waiting;
	struct sender *next_waiter;
};

/* The latest requests to the blocks that hash to it. */
struct bucket {
	uint64_t any, write;
};

struct request_player {
	struct fw_player player;
	pthread_mutex_t lock;
	struct fw_entry entry; /* the one that was read last */
	bool ended;
	fw_time started_at;
	uint64_t oldest, next; /* the window */
	struct slot slots[WINDOW];
	struct bucket buckets[BUCKETS];
	struct sender senders[FW_MAX_ACCELERATORS];
	struct fw_writer *output;
};

static struct request_player *
self_of(struct fw_player *player)
{
	return FW_CONTAINER(player, struct request_player, player);
}

static struct slot *
slot_of(struct request_player *self, uint64_t number)
{
	return &self->slots[number % WINDOW];
}

static bool
writes(const struct slot *slot)
{
	return slot->entry.txn.header.command >= FW_FIRST_WITH_DATA;
}

static bool
is_local(const struct request_player *self, uint16_t id)
{
	const uint32_t node = self->player.pod->node_of_id[id];

	return node != FW_NONE && fw_player_hosts(&self->player, node);
}

static void
enqueue(struct request_player *self, struct slot *slot)
{
	const struct fw_txn_header *header = &slot->entry.txn.header;
	struct bucket *bucket =
		&self->buckets[fw_mix(header->address / FW_BLOCK ^ (uint64_t)header->dst << 54) %
			       BUCKETS];
	struct sender *sender = &self->senders[header->src];
	const uint64_t number = self->next++;

	slot->earlier = bucket->any;
	slot->earlier_write = bucket->write;
	bucket->any = number;
	bucket->write = writes(slot) ? number : bucket->write;
	slot->next_of_sender = 0;
	if (sender->first == 0) {
		sender->first = number;
		fw_player_wake(&self->player, header->src);
	} else {
		slot_of(self, sender->last)->next_of_sender = number;
	}
	sender->last = number;
}

static void
admit(struct request_player *self)
{
	struct slot *slot = slot_of(self, self->next);

	slot->entry = self->entry;
	slot->due = self->player.cursor.elapsed;
	slot->measured = self->player.cursor.is_measured;
	slot->complete = false;
	slot->expectation.line = 0;
	if (!slot->entry.has_vc)
		slot->entry.txn.header.vc = self->player.workload->vc;
	if (self->player.golden.input != NULL && slot->measured &&
	    fw_expectation_read(&self->player.golden.lines, &slot->expectation) < 0)
		fw_player_fail(&self->player, "%s", self->player.golden.error.text);
	if (is_local(self, slot->entry.txn.header.src))
		enqueue(self, slot);
}

static void
fill_window(struct request_player *self)
{
	while (!self->ended && self->next - self->oldest < WINDOW) {
		self->ended = !fw_trace_cursor_request(&self->player.cursor, &self->entry);
		if (!self->ended)
			admit(self);
		for (uint16_t id = 0; self->ended && id < FW_MAX_ACCELERATORS; id++) {
			if (is_local(self, id))
				fw_player_wake(&self->player, id);
		}
	}
}

static bool
network_orders(const struct fw_txn_header *first, const struct fw_txn_header *second)
{
	return first->src == second->src && first->dst == second->dst && first->vc == second->vc &&
	       first->address / FW_BLOCK == second->address / FW_BLOCK;
}

/* The search ends at the first write, since that one has waited for all before it. */
static struct slot *
find_dependency(struct request_player *self, const struct slot *slot)
{
	for (uint64_t number = writes(slot) ? slot->earlier : slot->earlier_write;
	     number >= self->oldest;) {
		struct slot *earlier = slot_of(self, number);

		if (!earlier->complete &&
		    !network_orders(&earlier->entry.txn.header, &slot->entry.txn.header))
			return earlier;
		number = writes(earlier) ? 0 : earlier->earlier;
	}
	return NULL;
}

static enum fw_readiness
choose(struct request_player *self, struct sender *sender, fw_time now,
       struct fw_next_request *next_request)
{
	const struct slot *slot = slot_of(self, sender->first);
	struct slot *dependency;

	if (sender->first == 0)
		return self->ended ? FW_READY_NEVER : FW_READY_LATER;
	if (sender->is_waiting)
		return FW_READY_LATER;
	if (self->started_at + slot->due > now && slot->due > 0) {
		next_request->due = self->started_at + slot->due;
		return FW_READY_LATER;
	}
	dependency = find_dependency(self, slot);
	if (dependency != NULL) {
		sender->is_waiting = true;
		sender->next_waiter = dependency->waiters;
		dependency->waiters = sender;
		return FW_READY_LATER;
	}
	*next_request = (struct fw_next_request){&slot->entry.txn, sender->first % WINDOW,
						 slot->entry.length, slot->measured, FW_NEVER};
	return FW_READY_NOW;
}

static enum fw_readiness
next(struct fw_player *player, uint16_t id, fw_time now, struct fw_next_request *next_request)
{
	struct request_player *self = self_of(player);
	enum fw_readiness readiness;

	pthread_mutex_lock(&self->lock);
	if (self->started_at == FW_NEVER) {
		self->started_at = now;
		fill_window(self);
	}
	readiness = choose(self, &self->senders[id], now, next_request);
	pthread_mutex_unlock(&self->lock);
	return readiness;
}

static void
issued(struct fw_player *player, uint16_t id)
{
	struct request_player *self = self_of(player);

	pthread_mutex_lock(&self->lock);
	self->senders[id].first = slot_of(self, self->senders[id].first)->next_of_sender;
	pthread_mutex_unlock(&self->lock);
}

static void
retire(struct request_player *self, const struct slot *slot)
{
	const struct fw_trace_file *file = &self->player.file;
	struct fw_error difference;

	if (!slot->measured)
		return;
	if (self->output != NULL)
		fw_outcome_write(&slot->outcome, self->output);
	if (self->player.golden.input == NULL)
		return;
	if (slot->expectation.line == 0)
		fw_player_fail(&self->player, "%s ends before the request at %s %" PRIu64 " of %s",
			       self->player.golden_file.name, file->place, slot->entry.place,
			       file->name);
	else if (fw_expectation_check(&slot->expectation, &slot->outcome, &difference) < 0)
		fw_player_fail(&self->player,
			       "%s: line %" PRIu64 ": %s, for the request at %s %" PRIu64 " of %s",
			       self->player.golden_file.name, slot->expectation.line,
			       difference.text, file->place, slot->entry.place, file->name);
}

static bool
complete(struct fw_player *player, uint32_t cookie, uint8_t status, const uint8_t *data,
	 unsigned int beats)
{
	struct request_player *self = self_of(player);
	struct slot *slot = &self->slots[cookie];
	bool expected;

	pthread_mutex_lock(&self->lock);
	slot->complete = true;
	fw_outcome_set(&slot->outcome, &slot->entry, status, data, beats);
	/* The golden file does not cover the warm-up, and so cannot fault it. */
	expected = slot->expectation.line != 0 ? status == slot->expectation.outcome.status
					       : player->golden.input != NULL && !slot->measured;
	for (; slot->waiters != NULL; slot->waiters = slot->waiters->next_waiter) {
		slot->waiters->is_waiting = false;
		fw_player_wake(&self->player, slot->waiters - self->senders);
	}
	while (self->oldest < self->next && slot_of(self, self->oldest)->complete)
		retire(self, slot_of(self, self->oldest++));
	fill_window(self);
	pthread_mutex_unlock(&self->lock);
	return expected;
}

static int
finish(struct fw_player *player, bool stopped FW_UNUSED, struct fw_error *error)
{
	struct request_player *self = self_of(player);
	struct fw_writer *output = self->output;
	struct fw_expectation spare;

	if (player->golden.input != NULL && (!self->ended || self->oldest < self->next))
		fw_player_fail(player, "the run ended before all of %s was compared",
			       player->golden_file.name);
	else if (player->golden.input != NULL &&
		 fw_expectation_read(&player->golden.lines, &spare) > 0)
		fw_player_fail(player, "%s: line %" PRIu64 ": the trace has no request left for it",
			       player->golden_file.name, spare.line);
	self->output = NULL;
	return fw_writer_close(output, error);
}

/* Sets `here` and `elsewhere` to a source in this process and one in another, if there are any. */
static int
check_sources(const struct request_player *self, const char **here, const char **elsewhere,
	      struct fw_error *error)
{
	const struct fw_trace_file *file = &self->player.file;
	const struct fw_pod *pod = self->player.pod;
	uint32_t bad_source = FW_NONE;

	if (file->secure_frame != 0)
		return fw_fail(
			error,
			"%s: frame %" PRIu64
			": sealed requests are ciphertext; play what 'flitway decode --key-file KEY --json' prints",
			file->name, file->secure_frame);
	for (uint16_t id = 0; id < FW_MAX_ACCELERATORS; id++) {
		const uint32_t node = pod->node_of_id[id];

		if (file->first_place[id] == 0)
			continue;
		if (node != FW_NONE && pod->nodes[node].kind != FW_NODE_EXTERNAL)
			*(is_local(self, id) ? here : elsewhere) = pod->nodes[node].name;
		else if (bad_source == FW_NONE ||
			 file->first_place[id] < file->first_place[bad_source])
			bad_source = id;
	}
	if (bad_source == FW_NONE)
		return 0;
	return fw_fail(error, "%s: %s %" PRIu64 ": src %u is %s", file->name, file->place,
		       file->first_place[bad_source], bad_source,
		       pod->node_of_id[bad_source] == FW_NONE
			       ? "unknown: no accelerator of the pod has this ID"
			       : "an external accelerator, which no workload can make send");
}

static int
open_golden(struct fw_player *player, const char *path, struct fw_error *error)
{
	struct fw_expectation expectation;
	int result;

	if (fw_trace_file_open(&player->golden_file, path, &player->golden, error) < 0)
		return -1;
	if (player->golden.capture != NULL)
		return fw_fail(error,
			       "%s: requests are compared with JSON lines, not with a capture",
			       path);
	do {
		result = fw_expectation_read(&player->golden.lines, &expectation);
	} while (result > 0);
	if (result < 0 || fw_trace_reader_open(&player->golden, &player->golden_file) < 0)
		return fw_fail(error, "%s", player->golden.error.text);
	return 0;
}

static int
set_up(struct fw_player *player, struct fw_error *error)
{
	struct request_player *self = self_of(player);
	const struct fw_pod_trace *trace = &player->workload->trace;
	const char *here = NULL, *elsewhere = NULL;

	self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	self->started_at = FW_NEVER;
	self->oldest = self->next = 1;
	if (check_sources(self, &here, &elsewhere, error) < 0)
		return -1;
	/* The senders' process writes and compares. */
	self->ended = here == NULL;
	if (here == NULL && elsewhere != NULL)
		return 0;
	if (trace->output != NULL && elsewhere != NULL)
		return fw_fail(
			error,
			"an output needs all of the trace's sources in one process, but %s is in this one and %s is not",
			here, elsewhere);
	if (fw_trace_cursor_open(&player->cursor, player, error) < 0 ||
	    (trace->expect != NULL && open_golden(player, trace->expect, error) < 0))
		return -1;
	if (trace->output != NULL &&
	    (self->output = fw_writer_open(trace->output, 0, error)) == NULL)
		return -1;
	return 0;
}

const struct fw_player_ops fw_request_player = {
	.size = sizeof(struct request_player),
	.set_up = set_up,
	.next = next,
	.issued = issued,
	.complete = complete,
	.finish = finish,
};
