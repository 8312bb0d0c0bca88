/* SPDX-License-Identifier: Apache-2.0 */
/* Fills frames with queued transactions, replayed flits or NOPs, on the link's worker. */
#include "ualink/dl/pack.h"
#include "ualink/link/coalescing.h"

#define NOPS_BEFORE_UP 10
#define WHOLE_NUMBER_EVERY 7
/* Leaves room to finish what is under way before the 1,024 flits are over. */
#define CLEAN_START_EVERY 992
/* Repeats come once a round trip this many times, and only then back off. */
#define PROMPT_TRIES 6
/* A link that has been waiting for its rate may make up for a core that was this late. */
#define CATCH_UP (200 * FW_US)
/* A shorter frame is more likely waited for, and memory is further than another cache. */
#define FEWEST_FLITS_PAST_CACHES 4
#define BUFFER_RETRY (10 * FW_US)

static fw_time
repeat_interval(const struct fw_link *link, unsigned int tries)
{
	const fw_time longest = link->config->timeout / 4;
	fw_time interval = link->clock.round_trip + link->clock.round_trip / 4 + 1;

	for (; tries > PROMPT_TRIES && interval < longest; tries--)
		interval *= 2;
	return FW_MAX(FW_MIN(interval, longest), 1);
}

/* Keep-alives wait for a common tick, so that a node with many idle links is seldom woken. */
static fw_time
round_up_to_tick(fw_time time, fw_time timeout)
{
	/* A power of two, up to a sixteenth of the timeout. */
	return time | UINT64_MAX >> __builtin_clzll(timeout) >> 5;
}

/* When a NOP that shows our number, and so is answered, is next due. */
static fw_time
probe_due(const struct fw_link *link)
{
	const struct fw_link_clock *clock = &link->clock;
	const fw_time timeout = link->config->timeout;

	if (link->liveness.wants_probe ||
	    (link->state == FW_LINK_NOP && link->nops_sent < NOPS_BEFORE_UP))
		return 0;
	if (link->state != FW_LINK_UP || fw_replay_outstanding(&link->replay) > 0)
		return clock->asked_at + repeat_interval(link, clock->probe_tries) +
		       (link->up && fw_link_coalesces(link) ? FW_LONGEST_HOLD : 0);
	/* The keep-alive, which is repeated faster when half of the timeout has passed in silence.
	 */
	return FW_MIN(round_up_to_tick(clock->sent_at + timeout / 4, timeout),
		      FW_MAX(clock->heard_at + timeout / 2, clock->asked_at + timeout / 16)) +
	       1;
}

static fw_time
request_due(const struct fw_link *link)
{
	const struct fw_link_feedback *feedback = &link->feedback;

	if (!feedback->awaiting_replay)
		return FW_NEVER;
	if (feedback->requests_due > 0)
		return 0;
	return feedback->requested_at + repeat_interval(link, feedback->request_tries);
}

/* Fills in an acknowledgement or a replay request. */
static void
give_feedback(struct fw_link *link, struct fw_flit_header *header, bool request)
{
	struct fw_link_feedback *feedback = &link->feedback;

	if (!request) {
		header->operation = FW_FLIT_ACK;
		header->named = link->sequence.last;
		feedback->ack_due = false;
		feedback->to_acknowledge = 0;
		return;
	}
	header->operation = FW_FLIT_REPLAY_REQUEST;
	header->named = fw_next_number(link->sequence.last);
	feedback->requested_at = link->node->now;
	if (feedback->requests_due > 0)
		feedback->requests_due--;
	else if (feedback->request_tries < UINT8_MAX)
		feedback->request_tries++;
}

static void
note_number_shown(struct fw_link_feedback *feedback)
{
	feedback->must_show_number = false;
	feedback->since_number = 0;
}

/*
 * Makes the headers of a frame's payload flits, of which `before` came earlier in the session. A
 * frame that can afford it leads with a whole number, which the peer needs after any loss. It
 * carries one replay request at most, so that losing a frame does not lose all three.
 */
static void
number_flits(struct fw_link *link, uint32_t *headers, unsigned int count, uint64_t before,
	     enum fw_flit_operation operation)
{
	struct fw_link_feedback *feedback = &link->feedback;
	bool request = request_due(link) <= link->node->now;
	uint16_t number = fw_number_of(before);
	unsigned int index = 0;

	for (; index < count && (request || feedback->ack_due); index++) {
		struct fw_flit_header header = {.operation = operation, .payload = true};

		header.number = number = fw_next_number(number);
		if (feedback->must_show_number ||
		    feedback->since_number + 1 >= WHOLE_NUMBER_EVERY || (index == 0 && count > 1)) {
			note_number_shown(feedback);
		} else {
			give_feedback(link, &header, request);
			request = false;
			feedback->since_number++;
		}
		headers[index] = fw_flit_header_word(header);
	}
	if (index < count)
		note_number_shown(feedback);
	for (; index < count; index++) {
		number = fw_next_number(number);
		headers[index] = fw_flit_header_word((struct fw_flit_header){
			.operation = operation, .payload = true, .number = number});
	}
	link->clock.asked_at = link->node->now;
	link->liveness.wants_probe = false;
}

static void
finish_flits(uint8_t *flits, unsigned int count, const uint32_t *headers)
{
	for (unsigned int index = 0; index < count; index++)
		fw_flit_set_header_word(flits + index * FW_FLIT, headers[index]);
	fw_flits_seal(flits, count);
}

static struct fw_frame *
get_frame(struct fw_link *link, unsigned int flits)
{
	struct fw_frame_pool *pool = link->port->frames;
	struct fw_frame *frame = pool->get(pool, FW_FRAME_HEADERS + flits * FW_FLIT);

	if (fw_unlikely(frame == NULL)) {
		link->counters.buffer_stalls++;
		link->pacer.free_at = link->node->now + BUFFER_RETRY;
		return NULL;
	}
	/* Its headers are written last, and their line may be in another CPU's cache. */
	fw_prefetch_to_write(frame->bytes, 0);
	return frame;
}

static void
send_frame(struct fw_link *link, struct fw_frame *frame, unsigned int count, uint8_t flags)
{
	const struct fw_carrier carrier = {
		.flags = link->flags | flags,
		.count = count,
		.channel = link->config->channel,
		.session = link->session.own,
		.peer_session = link->session.peer,
		.position = link->session.sent_position,
	};
	struct fw_link_pacer *pacer = &link->pacer;
	const uint64_t duration = pacer->fraction + count * pacer->flit_time;
	const fw_time now = link->node->now;

	frame->length = FW_FRAME_HEADERS + count * FW_FLIT;
	fw_carrier_write(frame->bytes, link->session.peer_address, link->port->address, &carrier);
	link->session.sent_position += count;
	link->clock.sent_at = now;

	if (pacer->limit != FW_LIMIT_RATE)
		pacer->free_at = now;
	else if (pacer->free_at + CATCH_UP < now)
		pacer->free_at = now - CATCH_UP;
	pacer->free_at += duration >> 16;
	pacer->fraction = duration & 0xffff;
	if (fw_unlikely(link->flags & FW_CARRIER_CODED))
		fw_link_encode(link, frame, FW_MAX(pacer->free_at, now));
	else
		link->port->transmit(link->port, frame, FW_MAX(pacer->free_at, now));
}

/* Parity is made from whole flits. Until the link is up, the peer may be of another release. */
static bool
needs_crcs(const struct fw_link *link)
{
	return !link->port->is_lossless || link->flags & FW_CARRIER_CODED ||
	       link->state != FW_LINK_UP;
}

static bool
send_nop(struct fw_link *link, bool holds)
{
	struct fw_flit_header header = {.number = fw_number_of(link->replay.sent)};
	struct fw_link_feedback *feedback = &link->feedback;
	const fw_time now = link->node->now;
	bool request = request_due(link) <= now, probe = probe_due(link) <= now;
	struct fw_frame *frame;

	if (!request && !probe &&
	    (!feedback->ack_due ||
	     (holds && feedback->to_acknowledge < FW_MOST_FLITS_TO_ACKNOWLEDGE)))
		return false;
	frame = get_frame(link, 1);
	if (frame == NULL)
		return false;
	if (link->session.bound && !feedback->must_show_number && (request || feedback->ack_due)) {
		give_feedback(link, &header, request);
	} else {
		feedback->ack_due &= link->session.bound;
		note_number_shown(feedback);
		link->clock.asked_at = now;
		link->liveness.wants_probe = false;
		link->clock.probe_tries += link->clock.probe_tries < UINT8_MAX;
		link->nops_sent += link->session.bound && link->nops_sent < NOPS_BEFORE_UP;
	}
	memset(frame->bytes + FW_FRAME_HEADERS, 0, FW_FLIT);
	fw_flit_set_header(frame->bytes + FW_FRAME_HEADERS, header);
	if (needs_crcs(link))
		fw_flits_seal(frame->bytes + FW_FRAME_HEADERS, 1);
	link->counters.nop_flits++;
	send_frame(link, frame, 1, needs_crcs(link) ? 0 : FW_CARRIER_NO_CRCS);
	return true;
}

static bool
send_replay(struct fw_link *link)
{
	struct fw_replay_buffer *replay = &link->replay;
	const uint64_t before = replay->cursor;
	unsigned int count = FW_MIN(replay->sent - before, link->flits_per_frame);
	struct fw_frame *frame = get_frame(link, count);
	uint32_t headers[FW_MAX_FRAME_FLITS];

	if (frame == NULL)
		return false;
	fw_replay_copy(replay, frame->bytes + FW_FRAME_HEADERS, count);
	number_flits(link, headers, count, before, FW_FLIT_REPLAY);
	finish_flits(frame->bytes + FW_FRAME_HEADERS, count, headers);
	/* If the replay was needless, the peer believes no short number after it. */
	link->feedback.must_show_number = !fw_replay_in_progress(replay);
	link->counters.replayed_flits += count;
	send_frame(link, frame, count, 0);
	return true;
}

static void
note_limit(struct fw_link *link, enum fw_limit limit)
{
	struct fw_link_pacer *pacer = &link->pacer;
	const fw_time now = link->node->now;

	if (limit == pacer->limit)
		return;
	/* Time without work counts only when more work follows: see fill_stream(). */
	if (pacer->limit != FW_LIMIT_SENDER)
		pacer->limited_for[pacer->limit] += now - pacer->limit_since;
	link->counters.credit_stalls += limit == FW_LIMIT_CREDITS;
	pacer->limit = limit;
	pacer->limit_since = now;
}

/* The flits that the replay window has room for. A run is not cut to fill the last of it. */
static unsigned int
window_room(const struct fw_link *link)
{
	const unsigned int room = FW_REPLAY_WINDOW - fw_replay_outstanding(&link->replay);

	return link->encoder.favours_runs && room < FW_MAX_FRAME_FLITS ? 0 : room;
}

/*
 * Pays for queued transactions until `wanted` bytes are ready. A link without a rate is about to
 * send all that its window allows, so it pays for that at once.
 */
static void
schedule(struct fw_link *link, uint32_t wanted)
{
	const uint32_t ready = link->encoder.ready_cost;

	if (ready >= wanted)
		return;
	if (link->pacer.flit_time == 0)
		wanted = FW_MAX(wanted, window_room(link) * FW_FLIT_PAYLOAD);
	fw_egress_schedule(&link->egress, &link->tx_credits, &link->encoder, wanted - ready,
			   link->node->now);
}

/* Encodes transactions and credits until the stream reaches `goal`, or there are no more. */
static void
fill_stream(struct fw_link *link, struct fw_tl_stream *stream, uint32_t goal)
{
	struct fw_tl_encoder *encoder = &link->encoder;
	struct fw_link_pacer *pacer = &link->pacer;
	struct fw_node *node = link->node;
	struct fw_txn_list sent = {0};

	while (link->up && stream->tail < goal) {
		if (node->ops->feed != NULL)
			node->ops->feed(node);
		schedule(link, goal - stream->tail);
		if (encoder->ready_cost == 0)
			break;
		fw_tl_encode(encoder, stream, goal, &sent);
		if (encoder->ready_cost > 0)
			break;
	}
	if (sent.head != NULL) {
		if (pacer->limit == FW_LIMIT_SENDER) {
			if (link->counters.transactions > 0)
				pacer->limited_for[FW_LIMIT_SENDER] +=
					node->now - pacer->limit_since;
			pacer->limit_since = node->now;
		}
		link->counters.transactions += sent.count;
		node->ops->retire(node, &sent);
	}
	fw_tl_encode_credits(encoder, stream, goal);
	if (fw_unlikely(!link->up))
		fw_link_update(link);
}

static bool
has_tl_work(const struct fw_link *link)
{
	const struct fw_tl_encoder *encoder = &link->encoder;

	return link->handshake.may_send_tl &&
	       (link->egress.active != 0 || encoder->ready_cost > 0 || encoder->holding ||
		!encoder->announced || fw_rx_credits_owes(&link->rx_credits));
}

static bool
has_payload(const struct fw_link *link)
{
	return link->state == FW_LINK_UP && (link->unsent_rest.tail > 0 ||
					     link->handshake.outbox.count > 0 || has_tl_work(link));
}

/* Packs up to `most` flits from the stream and the outbox, and returns how many. */
static unsigned int
pack_with_messages(struct fw_link *link, struct fw_tl_stream *stream, uint8_t *flits,
		   unsigned int most)
{
	struct fw_fifo *outbox = &link->handshake.outbox;
	unsigned int count = 0;

	for (; count < most && (stream->head < stream->tail || outbox->count > 0); count++) {
		struct fw_dl_messages messages;

		for (messages.count = 0; messages.count < FW_SEGMENTS && outbox->count > 0;) {
			messages.words[messages.count++] = *(uint32_t *)fw_fifo_at(outbox, 0);
			fw_fifo_drop(outbox, 1);
		}
		fw_dl_pack(flits + count * FW_FLIT, stream, &messages);
	}
	return count;
}

static unsigned int
pack_options(struct fw_link *link, uint8_t *flits, unsigned int count)
{
	unsigned int options = needs_crcs(link) ? 0 : FW_PACK_WITHOUT_CRCS;

	/* A frame that is to be coded is read again at once, by this core. */
	if (link->port->is_read_in_place && !(link->flags & FW_CARRIER_CODED) &&
	    count >= FEWEST_FLITS_PAST_CACHES &&
	    fw_store_probe_is_far(&link->store_probe, flits + (count - 1) * FW_FLIT))
		options |= FW_PACK_PAST_CACHES;
	return options;
}

/* Makes up to `most` new payload flits, and returns how many. It may add to the frame's `flags`. */
static unsigned int
make_flits(struct fw_link *link, struct fw_tl_stream *stream, uint8_t *flits, unsigned int most,
	   uint8_t *flags)
{
	const bool is_plain = link->handshake.outbox.count == 0 && !stream->has_messages;
	const unsigned int count =
		fw_likely(is_plain)
			? FW_MIN((stream->tail - stream->head - 1) / FW_FLIT_PAYLOAD + 1, most)
			: pack_with_messages(link, stream, flits, most);
	uint32_t headers[FW_MAX_FRAME_FLITS];

	number_flits(link, headers, count, link->replay.sent, FW_FLIT_FIRST);
	if (fw_likely(is_plain)) {
		const unsigned int options = pack_options(link, flits, count);

		fw_link_kernel->pack(flits, count, stream, headers, options);
		*flags |= options & FW_PACK_WITHOUT_CRCS ? FW_CARRIER_NO_CRCS : 0;
	} else {
		finish_flits(flits, count, headers);
	}
	return count;
}

/* Trades a large frame for a small one if that holds `bytes`, since replay keeps it for a while. */
static struct fw_frame *
fit_frame(struct fw_frame_pool *pool, struct fw_frame *frame, uint32_t bytes, unsigned int *flits)
{
	const unsigned int small_flits = (FW_FRAME_SMALL - FW_FRAME_HEADERS) / FW_FLIT;
	struct fw_frame *small;

	if (*flits <= small_flits || bytes > small_flits * FW_FLIT_PAYLOAD)
		return frame;
	small = pool->get(pool, FW_FRAME_HEADERS + small_flits * FW_FLIT);
	if (small == NULL)
		return frame;
	fw_frame_release(frame);
	*flits = small_flits;
	return small;
}

/* The frames that one stream is packed into. */
struct tx_burst {
	unsigned int count;
	unsigned int flits; /* that they hold, and the window allows */
	struct fw_frame *frames[FW_MAX_FRAME_FLITS];
};

/*
 * What is encoded cannot be put back, so the frames are taken first. Where no rate spaces them,
 * short ones share a stream, as many as what is ready needs.
 */
static void
get_frames(struct fw_link *link, struct tx_burst *burst)
{
	const unsigned int each = link->flits_per_frame;
	unsigned int wanted = each;

	if (link->pacer.flit_time == 0 && 2 * each <= FW_MAX_FRAME_FLITS && link->up) {
		schedule(link, FW_MAX_FRAME_FLITS * FW_FLIT_PAYLOAD);
		wanted = FW_MIN(link->encoder.ready_cost / FW_FLIT_PAYLOAD + each,
				FW_MAX_FRAME_FLITS);
		wanted = wanted - wanted % each;
	}
	wanted = FW_MIN(wanted, window_room(link));
	for (burst->count = burst->flits = 0; burst->flits < wanted; burst->count++) {
		const unsigned int flits = FW_MIN(each, wanted - burst->flits);

		burst->frames[burst->count] = get_frame(link, flits);
		if (burst->frames[burst->count] == NULL)
			break;
		burst->flits += flits;
	}
}

static void
send_new_frame(struct fw_link *link, struct fw_frame *frame, unsigned int count,
	       struct fw_tl_stream *stream, bool clean)
{
	struct fw_replay_buffer *replay = &link->replay;
	uint8_t flags = clean ? FW_CARRIER_CLEAN_START : 0;

	frame = fit_frame(link->port->frames, frame, stream->tail - stream->head, &count);
	if (clean) {
		link->clean_start_at = replay->sent + 1;
		link->feedback.must_show_number = true;
	}
	count = make_flits(link, stream, frame->bytes + FW_FRAME_HEADERS, count, &flags);
	if (fw_replay_outstanding(replay) == 0)
		link->clock.freed_at = link->node->now;
	fw_replay_keep(replay, frame, count, link->node->now);
	link->counters.payload_flits += count;
	link->feedback.held_until = FW_NEVER;
	send_frame(link, frame, count, flags);
}

static bool
send_payload(struct fw_link *link)
{
	const uint64_t before = link->replay.sent;
	const bool clean_due =
		link->clean_start_at == 0 || before - link->clean_start_at >= CLEAN_START_EVERY;
	const bool clean = clean_due && link->unsent_rest.tail == 0 && !link->encoder.holding;
	struct fw_tl_stream stream;
	struct tx_burst burst;
	uint32_t goal;

	if (!has_payload(link))
		return false;
	get_frames(link, &burst);
	if (burst.count == 0)
		return false;
	if (clean)
		fw_address_cache_forget(&link->encoder.cache);
	fw_tl_stream_resume(&stream, &link->unsent_rest);
	goal = stream.head + burst.flits * FW_FLIT_PAYLOAD;
	/* A TL flit that lay across two frames would keep the next run from having one to itself.
	 */
	if (link->encoder.favours_runs)
		goal -= goal % FW_TL_FLIT;
	/* Before a clean start, what is under way is finished and nothing new is begun. */
	if (link->handshake.may_send_tl && clean == clean_due)
		fill_stream(link, &stream, goal);
	if (stream.tail < goal)
		fw_tl_finish(&link->encoder, &stream);
	for (unsigned int index = 0; index < burst.count; index++) {
		const unsigned int flits =
			FW_MIN(link->flits_per_frame, burst.flits - index * link->flits_per_frame);

		if (stream.head < stream.tail || link->handshake.outbox.count > 0)
			send_new_frame(link, burst.frames[index], flits, &stream,
				       clean && index == 0);
		else
			fw_frame_release(burst.frames[index]);
	}
	fw_tl_stream_suspend(&stream, &link->unsent_rest);
	return link->replay.sent != before;
}

static bool
send_one(struct fw_link *link, bool *holds)
{
	if (fw_unlikely(link->state == FW_LINK_NOP && link->nops_sent >= NOPS_BEFORE_UP &&
			link->good_in_a_row >= 2))
		link->state = FW_LINK_UP;
	/* A NOP would show the newest number, and so look to the peer like another loss. */
	if (fw_unlikely(fw_replay_in_progress(&link->replay)))
		return send_replay(link);
	*holds = fw_link_may_hold(link);
	return (!*holds && send_payload(link)) || send_nop(link, *holds);
}

/* Pays for a longest run's worth of transactions, and returns whether there were so many. */
static bool
fills_a_frame(struct fw_link *link)
{
	const uint32_t frame = FW_LONGEST_RUN * (FW_BLOCK + FW_FIELD_COST);
	const uint32_t wanted =
		frame - FW_MIN(link->unsent_rest.tail - link->unsent_rest.head, frame);

	schedule(link, wanted);
	return link->encoder.ready_cost >= wanted;
}

void
fw_link_send_full_frames(struct fw_link *link)
{
	/* A link with a rate keeps its scheduler's choice open until it may send. */
	if (!link->up || link->drained || link->pacer.flit_time != 0 ||
	    fw_replay_in_progress(&link->replay))
		return;
	while (link->pacer.free_at <= link->node->now && window_room(link) > 0 &&
	       fills_a_frame(link) && send_payload(link))
		continue;
}

fw_time
fw_link_transmit(struct fw_link *link)
{
	const fw_time now = link->node->now;
	struct fw_link_feedback *feedback = &link->feedback;
	bool has_more, holds = false;
	fw_time due;

	while (link->pacer.free_at <= now && send_one(link, &holds))
		continue;
	has_more = fw_replay_in_progress(&link->replay) || has_payload(link);
	feedback->held_until = holds && (has_more || feedback->ack_due)
				       ? FW_MIN(feedback->held_until, now + FW_LONGEST_HOLD)
				       : FW_NEVER;
	due = feedback->ack_due && !holds
		      ? 0
		      : FW_MIN(FW_MIN(probe_due(link), request_due(link)), feedback->held_until);

	if (!has_more || holds) {
		note_limit(link, FW_LIMIT_SENDER);
	} else if (link->pacer.free_at > now) {
		note_limit(link, link->egress.starved ? FW_LIMIT_CREDITS : FW_LIMIT_RATE);
		due = 0;
	} else if (window_room(link) == 0) {
		note_limit(link, FW_LIMIT_WINDOW);
	} else {
		note_limit(link, link->egress.starved ? FW_LIMIT_CREDITS : FW_LIMIT_SENDER);
		due = FW_MIN(due, link->egress.throttled_until);
	}
	return FW_MAX(due, link->pacer.free_at);
}
