/* SPDX-License-Identifier: Apache-2.0 */
/* Turns a frame into transactions, on the link's worker. Nothing that arrives is trusted. */
#include "ualink/dl/message.h"
#include "ualink/dl/pack.h"
#include "ualink/link/coalescing.h"

#define REQUEST_REPEATS 3
/* A peer that asks and never acknowledges would fill the outbox. */
#define MOST_ANSWERS_QUEUED 4096
#define FLAGS_THAT_MUST_AGREE (FW_CARRIER_SECURE | FW_CARRIER_CODED)

static void
report_miswired(struct fw_link *link)
{
	char cause[sizeof(((struct fw_event *)NULL)->cause)];

	fw_link_explain(link, cause, sizeof(cause));
	fw_link_report(link, FW_EVENT_MISWIRED, 0, "%s", cause);
}

/* Other links' broadcasts reach any port of an Ethernet segment; only a lasting lack of ours
 * counts. */
static void
note_other_channel(struct fw_link *link, uint16_t channel)
{
	const fw_time now = link->node->now;

	link->counters.foreign_frames++;
	if (link->session.bound)
		return;
	if (link->other_channel == FW_NONE)
		link->other_channel_since = now;
	link->other_channel = channel;
	if (link->other_channel_since != FW_NEVER &&
	    now - link->other_channel_since >= link->config->timeout) {
		link->other_channel_since = FW_NEVER;
		report_miswired(link);
	}
}

static bool
flags_agree(struct fw_link *link, uint8_t flags)
{
	uint8_t differing = (flags ^ link->flags) & FLAGS_THAT_MUST_AGREE;

	if (fw_likely(differing == 0))
		return true;
	link->counters.foreign_frames++;
	if (!link->session.bound && link->refused_flags != differing) {
		link->refused_flags = differing;
		report_miswired(link);
	}
	return false;
}

static void
bind_to_peer(struct fw_link *link)
{
	link->state = FW_LINK_NOP;
	link->peer_is_down = false;
	link->refused_flags = 0;
	link->other_channel = FW_NONE;
	link->clock.heard_at = link->node->now;
	link->clock.probe_tries = 0;
	link->parser.rows_by_source = link->session.peer_flags & FW_CARRIER_ROWS_BY_SOURCE;
	/* Flits may have gone before this frame, so the first number must be whole. */
	fw_sequence_lose(&link->sequence);
	fw_agreement_begin(link);
}

/* Whether the frame's flits are for this session, and not from the past. */
static bool
admit_frame(struct fw_link *link, const struct fw_carrier *carrier, const uint8_t *source)
{
	if (fw_unlikely(carrier->flags & FW_CARRIER_ADMIN_DOWN) &&
	    link->peer_kind != FW_NODE_EXTERNAL) {
		fw_link_take_down(link);
		return false;
	}
	switch (fw_session_receive(&link->session, carrier, source)) {
	case FW_SESSION_IN_ORDER:
		return true;
	case FW_SESSION_AFTER_GAP:
		link->counters.gaps++;
		link->good_in_a_row = 0;
		fw_sequence_lose(&link->sequence);
		return true;
	case FW_SESSION_BINDS:
		bind_to_peer(link);
		return true;
	case FW_SESSION_HEARD:
		link->feedback.ack_due = true;
		break;
	case FW_SESSION_PEER_IS_NEW:
		fw_link_restart(link, carrier->session, "the far end restarted the link");
		break;
	case FW_SESSION_STALE:
		link->counters.stale_frames++;
		break;
	case FW_SESSION_FOREIGN:
		link->counters.foreign_frames++;
		break;
	}
	return false;
}

static void
take_acknowledgement(struct fw_link *link, uint16_t number)
{
	struct fw_link_clock *clock = &link->clock;
	const uint64_t cursor = link->replay.cursor;
	const fw_time now = link->node->now;
	fw_time sent_at = FW_NEVER;

	if (!fw_replay_acknowledge(&link->replay, number, &sent_at))
		return;
	link->feedback.must_show_number |= link->replay.cursor != cursor;
	clock->freed_at = now;
	clock->probe_tries = 0;
	if (sent_at != FW_NEVER)
		clock->round_trip = (7 * clock->round_trip + now - sent_at + 4) / 8;
}

static void
take_replay_request(struct fw_link *link, uint16_t number)
{
	struct fw_link_clock *clock = &link->clock;
	const fw_time now = link->node->now;

	if (number == clock->went_back_to && now - clock->went_back_at <= clock->round_trip)
		return;
	if (!fw_replay_go_back(&link->replay, number))
		return;
	clock->went_back_to = number;
	clock->went_back_at = now;
	link->feedback.must_show_number = true;
	link->counters.replays++;
}

/* Acts on a good flit's header, and returns whether the flit is the next payload. */
static bool
take_header(struct fw_link *link, struct fw_flit_header header)
{
	struct fw_link_feedback *feedback = &link->feedback;

	if (header.operation == FW_FLIT_ACK)
		take_acknowledgement(link, header.named);
	else if (header.operation == FW_FLIT_REPLAY_REQUEST)
		take_replay_request(link, header.named);
	if (header.payload || header.operation == FW_FLIT_FIRST) {
		feedback->ack_due = true;
		feedback->to_acknowledge = FW_MOST_FLITS_TO_ACKNOWLEDGE;
	}

	switch (fw_sequence_receive(&link->sequence, header)) {
	case FW_SEQUENCE_ACCEPT:
		feedback->awaiting_replay = false;
		feedback->requests_due = 0;
		return header.payload;
	case FW_SEQUENCE_DUPLICATE:
		link->counters.duplicate_flits++;
		break;
	case FW_SEQUENCE_MISSING:
		link->counters.unsequenced_flits += header.payload;
		if (!feedback->awaiting_replay) {
			feedback->awaiting_replay = true;
			feedback->requests_due = REQUEST_REPEATS;
			feedback->request_tries = 0;
		}
		break;
	case FW_SEQUENCE_UNKNOWN:
		link->counters.unsequenced_flits += header.payload;
		break;
	}
	return false;
}

/* Acts on a DL message that is flitway's own, and ignores any other. */
static void
take_extension(struct fw_link *link, uint32_t word)
{
	const unsigned int kind = word & FW_DL_KIND_MASK, class = fw_get_bits(word, FW_DL_CLASS);

	if (kind == FW_DL_NOTICE && link->handshake.takes_tl)
		fw_link_report(link, FW_EVENT_NOTICE, fw_get_bits(word, FW_DL_NOTICE_VALUE), "%s",
			       "");
	else if (kind == FW_DL_LINK_STATUS && link->peer_kind != FW_NODE_EXTERNAL)
		fw_link_take_status(link, word);
	else if ((kind == FW_DL_SUBSCRIBE ||
		  (class >= FW_DL_DEAD_LINK_CLASS && class <= FW_DL_LINK_STATE_CLASS)) &&
		 link->node->ops->receive_message != NULL)
		link->node->ops->receive_message(link->node, link, word);
}

static const char *
take_messages(struct fw_link *link, const struct fw_dl_messages *messages)
{
	struct fw_handshake *handshake = &link->handshake;

	for (uint32_t index = 0; index < messages->count; index++) {
		uint32_t word = messages->words[index];
		const bool was_miswired = handshake->miswired;

		if (!fw_dl_is_message(word, &handshake->raw_words))
			continue;
		take_extension(link, word);
		fw_agreement_receive(link, word);
		link->answers_queued = FW_MIN(link->answers_queued, handshake->outbox.count);
		link->answers_queued += fw_handshake_receive(handshake, word);
		if (link->answers_queued > MOST_ANSWERS_QUEUED)
			return "DL messages come faster than they can be answered";
		fw_link_update(link);
		if (handshake->miswired && !was_miswired)
			report_miswired(link);
	}
	return NULL;
}

static void
note_good_flits(struct fw_link *link, unsigned int count)
{
	link->clock.heard_at = link->node->now;
	link->good_in_a_row = FW_MIN(link->good_in_a_row + count, 2);
}

/* Takes one good flit by the full rules. Returns the rule that it breaks, or NULL. */
static const char *
take_flit(struct fw_link *link, const uint8_t *flit, struct fw_tl_stream *stream)
{
	const struct fw_flit_header header = fw_flit_get_header(flit);
	struct fw_dl_messages messages;
	const char *fault;

	if (fw_unlikely(header.operation >= FW_FLIT_OPERATIONS))
		return "reserved flit operation";
	note_good_flits(link, 1);
	if (!take_header(link, header))
		return NULL;
	link->counters.accepted_flits++;
	fault = fw_dl_unpack(flit, stream, &messages);
	if (fw_unlikely(fault == NULL && messages.count > 0))
		fault = take_messages(link, &messages);
	if (fw_unlikely(fault == NULL && !link->handshake.takes_tl)) {
		link->counters.offline_flits += stream->tail - stream->head >= FW_TL_FLIT;
		stream->head = stream->tail - stream->tail % FW_TL_FLIT;
	}
	return fault;
}

/*
 * How many flits at the start are the next payload. Those that are acknowledgements too get a bit.
 */
static unsigned int
count_in_order(const struct fw_link *link, const uint8_t *flits, unsigned int most,
	       uint32_t *acknowledging)
{
	unsigned int count = 0;

	for (uint16_t number = link->sequence.last; count < most; count++) {
		number = fw_next_number(number);
		if (fw_likely(fw_flit_is_first_sent(flits + count * FW_FLIT, number)))
			continue;
		if (!fw_flit_is_acknowledging(flits + count * FW_FLIT, number))
			break;
		*acknowledging |= 1U << count;
	}
	return count;
}

/*
 * Takes the flits at the start that are the usual thing: intact, the next payload on a link that
 * has lost none, with nothing but TL flits and perhaps an acknowledgement. Returns how many.
 */
static unsigned int
take_usual_flits(struct fw_link *link, const uint8_t *flits, unsigned int most,
		 struct fw_tl_stream *stream, bool has_crcs)
{
	const uint32_t tail = stream->tail;
	unsigned int unpacked, count;
	uint32_t acknowledging = 0;

	if (fw_unlikely(link->sequence.trust != FW_TRUSTED || !link->handshake.takes_tl) ||
	    !fw_flit_get_header(flits).payload)
		return 0;
	/* Each header would be a cache miss before, and the frame is fetched fastest in order. */
	unpacked = fw_link_kernel->unpack(flits, most, stream, has_crcs);
	count = count_in_order(link, flits, unpacked, &acknowledging);
	if (fw_unlikely(count < unpacked)) {
		stream->tail = tail;
		count = fw_link_kernel->unpack(flits, count, stream, has_crcs);
	}
	if (count == 0)
		return 0;
	for (acknowledging &= (1U << count) - 1; acknowledging != 0;
	     acknowledging &= acknowledging - 1)
		take_acknowledgement(
			link,
			fw_flit_get_header(flits + __builtin_ctz(acknowledging) * FW_FLIT).named);
	link->sequence.last = fw_number_of(link->sequence.last + count);
	link->feedback.ack_due = true;
	link->feedback.to_acknowledge += count;
	link->counters.accepted_flits += count;
	note_good_flits(link, count);
	return count;
}

/* Unpacks the payload of the flits that are in order. Returns the rule that one breaks, or NULL. */
static const char *
take_flits(struct fw_link *link, const uint8_t *flits, unsigned int count,
	   struct fw_tl_stream *stream, bool has_crcs)
{
	const char *fault = NULL;

	for (unsigned int index = take_usual_flits(link, flits, count, stream, has_crcs);
	     index < count && fault == NULL; index++) {
		if (!has_crcs || fw_flit_is_intact(flits + index * FW_FLIT)) {
			fault = take_flit(link, flits + index * FW_FLIT, stream);
			continue;
		}
		link->counters.crc_errors++;
		link->good_in_a_row = 0;
		fw_sequence_lose(&link->sequence);
	}
	return fault;
}

static void
begin_burst(struct fw_link *link)
{
	struct fw_rx_burst *burst = &link->node->rx_burst;
	/* The kernel reads and writes a little past the last flit. */
	uint8_t *room = fw_slab_room(&link->node->pool.slabs,
				     link->received_rest.tail + FW_MAX_FRAME_FLITS * FW_FLIT);

	burst->link = link;
	burst->flits = 0;
	fw_tl_stream_resume_at(&burst->stream, &link->received_rest, room ?: burst->stream.scratch);
}

static const char *
parse(struct fw_link *link, struct fw_tl_stream *stream, struct fw_txn_list *done)
{
	const bool is_in_slab = stream->bytes != stream->scratch;
	const char *fault =
		fw_likely(is_in_slab) ? fw_tl_parse_runs(&link->parser, stream, done) : NULL;

	/* At a rate the next frame takes its time, so what is whole of the last group goes on now.
	 */
	if (fault == NULL && (!is_in_slab || link->pacer.flit_time != 0))
		fault = fw_tl_parse(&link->parser, stream, done);
	if (fw_likely(fault == NULL))
		fw_tl_stream_suspend(stream, &link->received_rest);
	return fault;
}

static void
report_violation(struct fw_link *link, const char *fault)
{
	link->counters.violations++;
	fw_link_report(link, FW_EVENT_VIOLATION, 0, "%s", fault);
	fw_link_restart(link, 0, "the far end broke the protocol");
}

/* `dl_fault` is the rule that its last flit broke, or NULL. Returns whether the session goes on. */
static bool
end_burst(struct fw_link *link, const char *dl_fault)
{
	struct fw_node *node = link->node;
	struct fw_rx_burst *burst = &node->rx_burst;
	struct fw_txn_list done = {0};
	const char *fault = parse(link, &burst->stream, &done) ?: dl_fault;

	burst->link = NULL;
	if (fw_unlikely(link->usable != FW_ALL_KINDS))
		fw_link_update(link);
	if (done.head != NULL)
		node->ops->deliver(node, &done);
	if (fw_unlikely(fault != NULL))
		report_violation(link, fault);
	return fault == NULL;
}

void
fw_node_end_burst(struct fw_node *node)
{
	if (node->rx_burst.link == NULL)
		return;
	end_burst(node->rx_burst.link, NULL);
	fw_node_note_flits(node, node->rx_burst.flits);
}

static bool
continues_burst(const struct fw_link *link, const struct fw_carrier *carrier)
{
	const struct fw_rx_burst *burst = &link->node->rx_burst;

	return burst->link == link && !burst->has_ended &&
	       burst->flits + carrier->count <= FW_MAX_FRAME_FLITS &&
	       (carrier->flags & ~FW_CARRIER_FLAGS_OF_FRAME) == link->session.peer_flags &&
	       fw_session_expects(&link->session, carrier);
}

/* Another maker's frame may be longer than a burst. */
static void
take_frame(struct fw_link *link, const struct fw_carrier *carrier)
{
	const bool was_offline = link->encoder.announced && !link->handshake.takes_tl;
	const bool has_crcs = !(link->port->is_lossless && (carrier->flags & FW_CARRIER_NO_CRCS));
	struct fw_rx_burst *burst = &link->node->rx_burst;

	for (unsigned int first = 0; first < carrier->count; first += FW_MAX_FRAME_FLITS) {
		const unsigned int count = FW_MIN(carrier->count - first, FW_MAX_FRAME_FLITS);
		const uint8_t *flits =
			fw_unlikely(carrier->flags & FW_CARRIER_CODED)
				? fw_link_decode(link, carrier->flits + first * FW_CODED_FLIT,
						 count)
				: carrier->flits + first * FW_FLIT;
		const char *fault;
		uint32_t full;

		if (fw_unlikely(first > 0) && !end_burst(link, NULL))
			return;
		if (burst->link == NULL)
			begin_burst(link);
		burst->flits += count;
		full = burst->stream.tail + count * FW_FLIT_PAYLOAD;
		fault = take_flits(link, flits, count, &burst->stream, has_crcs);
		burst->has_ended = burst->stream.tail < full;
		if (fw_unlikely(fault != NULL)) {
			end_burst(link, fault);
			return;
		}
	}
	/* TL flits were discarded meanwhile, so the ends no longer agree on credits or owed halves.
	 */
	if (fw_unlikely(was_offline && link->handshake.takes_tl) && end_burst(link, NULL))
		fw_link_restart(link, 0, "the TL channel came back online");
}

void
fw_link_receive_more(struct fw_link *link, const uint8_t *frame, size_t length)
{
	const uint8_t *body;
	struct fw_carrier carrier;

	/* Parsing the last frame gives this one time to reach the cache. */
	if (link->node->rx_burst.flits + length / FW_FLIT > FW_MAX_FRAME_FLITS)
		fw_node_end_burst(link->node);
	body = fw_carrier_find(frame, length);
	if (fw_unlikely(body == NULL || link->state == FW_LINK_FAULT)) {
		link->counters.foreign_frames++;
		return;
	}
	if (fw_unlikely(fw_carrier_parse(body, frame + length - body, &carrier) != NULL)) {
		link->counters.malformed_frames++;
		return;
	}
	if (fw_unlikely(carrier.channel != link->config->channel)) {
		note_other_channel(link, carrier.channel);
		return;
	}
	if (!continues_burst(link, &carrier))
		fw_node_end_burst(link->node);
	fw_link_activate(link);
	if (!flags_agree(link, carrier.flags) || !admit_frame(link, &carrier, frame + FW_MAC_BYTES))
		return;
	if (fw_unlikely((carrier.flags ^ link->session.peer_flags) & FW_CARRIER_ROWS_BY_SOURCE))
		report_violation(link, "the carrier's flags changed within a session");
	else
		take_frame(link, &carrier);
}

void
fw_link_receive(struct fw_link *link, const uint8_t *frame, size_t length)
{
	fw_link_receive_more(link, frame, length);
	fw_node_end_burst(link->node);
}
