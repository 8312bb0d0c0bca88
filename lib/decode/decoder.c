/* SPDX-License-Identifier: Apache-2.0 */
/* Sorts captured frames by session and checks their CRCs, on the caller's thread. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "decode/direction.h"
#include "fec/fec.h"
#include "ualink/tl/field.h"

/* Two control halves can be waiting in each direction, and one flit's are given out at a time. */
#define BUFFERS ((2 * FW_MAX_DIRECTIONS + FW_TL_FLITS_PER_FLIT) * FW_CONTROL_SECTORS)
#define FIXED_FLAGS (FW_CARRIER_ROWS_BY_SOURCE | FW_CARRIER_SECURE | FW_CARRIER_CODED)

/* A lack of credits stands unless the capture may lack their grant, or not have shown it yet. */
static void
confirm_credit_violation(struct fw_direction *direction, bool peer_has_gap)
{
	const struct fw_direction *peer = fw_direction_peer(direction);
	const char *cause = direction->credit_violation;
	unsigned int unseen;

	direction->credit_violation = NULL;
	if (cause == NULL || peer == NULL)
		return;
	unseen = fw_number_distance(peer->ordering.sequence.last, direction->acknowledged);
	if (peer_has_gap || !peer->whole || peer->ordering.resume_at != peer->position ||
	    (direction->acknowledged != 0 && unseen > 0 && unseen <= FW_REPLAY_WINDOW))
		direction->whole = false;
	else
		fw_decoder_report_violation(direction->decoder, &direction->credit_violation_at,
					    cause);
}

static void
forget_oldest(struct fw_decoder *decoder)
{
	struct fw_direction *direction = TAILQ_FIRST(&decoder->directions);

	TAILQ_REMOVE(&decoder->directions, direction, by_age);
	fw_ordering_finish(direction);
	fw_contents_free(direction);
	LIST_REMOVE(direction, in_bucket);
	decoder->direction_count--;
	free(direction);
}

static struct fw_direction *
direction_of(struct fw_decoder *decoder, const struct fw_carrier *carrier)
{
	struct fw_direction *direction =
		fw_direction_find(decoder, carrier->channel, carrier->session);

	if (direction != NULL) {
		TAILQ_REMOVE(&decoder->directions, direction, by_age);
	} else {
		if (decoder->direction_count == FW_MAX_DIRECTIONS)
			forget_oldest(decoder);
		decoder->direction_count++;
		direction = fw_calloc(1, sizeof(*direction));
		direction->decoder = decoder;
		direction->session = carrier->session;
		direction->channel = carrier->channel;
		direction->flags = carrier->flags;
		direction->position = carrier->position;
		TAILQ_INIT(&direction->ordering.held);
		LIST_INSERT_HEAD(fw_direction_bucket(decoder, carrier->channel, carrier->session),
				 direction, in_bucket);
	}
	TAILQ_INSERT_TAIL(&decoder->directions, direction, by_age);
	return direction;
}

static void
take_new_flit(struct fw_direction *direction, struct fw_direction *peer,
	      const struct fw_captured_flit *flit)
{
	const struct fw_flit_header header = fw_flit_get_header(flit->bytes);
	const char *fault = fw_numbering_check(&direction->numbering, flit);

	if (header.operation == FW_FLIT_ACK && header.named != 0) {
		direction->acknowledged = header.named;
		if (peer != NULL)
			fw_ordering_acknowledged(peer, header.named);
	}
	fw_ordering_take(direction, flit);
	if (fault != NULL)
		fw_decoder_report_violation(direction->decoder, &flit->origin, fault);
}

/* Checks the CRC. If a coded flit can be corrected, it is then seen in the decoder's copy. */
static bool
is_usable(struct fw_decoder *decoder, struct fw_captured_flit *flit)
{
	if (fw_likely(fw_flit_is_intact(flit->bytes)))
		return true;
	if (!(flit->origin.flags & FW_CARRIER_CODED))
		return false;
	memcpy(decoder->corrected, flit->bytes, FW_CODED_FLIT);
	if (fw_fec_correct(decoder->corrected) <= 0 || !fw_flit_is_intact(decoder->corrected))
		return false;
	flit->bytes = decoder->corrected;
	decoder->totals.corrected_flits++;
	return true;
}

/* `count` of the frame's flits were captured. */
static void
take_frame(struct fw_decoder *decoder, const struct fw_carrier *carrier, unsigned int count,
	   struct fw_captured_flit *flit)
{
	struct fw_direction *direction = direction_of(decoder, carrier), *peer = NULL;
	const int32_t gap = (int32_t)(carrier->position - direction->position);
	const size_t size = carrier->flags & FW_CARRIER_CODED ? FW_CODED_FLIT : FW_FLIT;

	if (gap >= 0) {
		direction->peer_session = carrier->peer_session;
		peer = fw_direction_peer(direction);
		if (peer != NULL && !direction->gave_id &&
		    !(peer->flags & FW_CARRIER_ROWS_BY_SOURCE))
			direction->sender = FW_SENDER_UNKNOWN;
		if (peer != NULL && peer->credit_violation != NULL)
			confirm_credit_violation(peer, gap > 0);
		if (gap > 0)
			direction->numbering = (struct fw_numbering){0};
		if ((carrier->flags ^ direction->flags) & FIXED_FLAGS)
			fw_decoder_report_violation(decoder, &flit->origin,
						    "the carrier's flags changed within a session");
		direction->flags = carrier->flags;
		direction->position = carrier->position + count;
	}
	flit->origin.sender = direction->sender;
	for (unsigned int index = 0; index < count; index++) {
		flit->bytes = carrier->flits + index * size;
		if (!is_usable(decoder, flit)) {
			direction->numbering = (struct fw_numbering){0};
			fw_decoder_show(decoder, flit, FW_FATE_BAD_CRC);
			fw_decoder_report_violation(decoder, &flit->origin, "bad CRC");
		} else if (gap < 0) {
			fw_ordering_take_late(direction, flit);
		} else {
			take_new_flit(direction, peer, flit);
		}
		flit->origin.position++;
		flit->origin.flags &= ~FW_CARRIER_CLEAN_START;
	}
}

static void
count_packet(struct fw_decoder *decoder, const struct fw_packet *packet)
{
	struct fw_decoder_totals *totals = &decoder->totals;
	const uint16_t link_type = packet->interface->link_type;
	const fw_time time = fw_packet_time(packet);
	uint32_t index = 0;

	totals->packets++;
	while (index < totals->link_type_count && totals->link_types[index] != link_type)
		index++;
	if (index == totals->link_type_count && index < FW_COUNT(totals->link_types))
		totals->link_types[totals->link_type_count++] = link_type;
	if (decoder->first_time == FW_NEVER)
		decoder->first_time = time;
	if (time != FW_NEVER)
		decoder->time = time - FW_MIN(time, decoder->first_time);
}

void
fw_decoder_feed(struct fw_decoder *decoder, const struct fw_packet *packet)
{
	const uint8_t *body = fw_packet_carrier(packet);
	struct fw_decoder_totals *totals = &decoder->totals;
	struct fw_carrier carrier = {0};
	struct fw_captured_flit flit;
	size_t length, uncaptured;
	unsigned int count;
	const char *fault;

	count_packet(decoder, packet);
	if (body == NULL)
		return;
	totals->frames++;
	length = packet->bytes + packet->length - body;
	uncaptured = packet->wire_length - FW_MIN(packet->wire_length, packet->length);
	/* The parser reads only the header, so it can judge the frame as it was on the wire. */
	fault = fw_carrier_parse(body, length < FW_CARRIER_BYTES ? length : length + uncaptured,
				 &carrier);
	count = (FW_MAX(length, FW_CARRIER_BYTES) - FW_CARRIER_BYTES) /
		(carrier.flags & FW_CARRIER_CODED ? FW_CODED_FLIT : FW_FLIT);
	flit.origin = (struct fw_origin){
		.frame = packet->number,
		.time = decoder->time,
		.session = carrier.session,
		.peer_session = carrier.peer_session,
		.position = carrier.position,
		.channel = carrier.channel,
		.flags = carrier.flags,
	};
	if (fault == NULL ? count < carrier.count : length < FW_CARRIER_BYTES && uncaptured > 0) {
		totals->snapped_frames++;
		totals->snap_length = packet->length;
	} else if (fault != NULL) {
		fw_decoder_report_violation(decoder, &flit.origin, fault);
	}
	if (fault == NULL) {
		totals->valid_frames++;
		take_frame(decoder, &carrier, FW_MIN(count, carrier.count), &flit);
	}
}

void
fw_decoder_finish(struct fw_decoder *decoder)
{
	struct fw_direction *direction;

	for (direction = TAILQ_FIRST(&decoder->directions); direction != NULL;
	     direction = TAILQ_NEXT(direction, by_age))
		fw_ordering_finish(direction);
	for (direction = TAILQ_FIRST(&decoder->directions); direction != NULL;
	     direction = TAILQ_NEXT(direction, by_age))
		confirm_credit_violation(direction, false);
}

struct fw_decoder *
fw_decoder_create(struct fw_decoder_sink *sink, struct fw_error *error)
{
	struct fw_decoder *decoder = fw_calloc(1, sizeof(*decoder));

	decoder->sink = sink;
	decoder->first_time = FW_NEVER;
	TAILQ_INIT(&decoder->directions);
	if (fw_txn_pool_init(&decoder->pool, BUFFERS, error) == 0)
		return decoder;
	free(decoder);
	return NULL;
}

void
fw_decoder_destroy(struct fw_decoder *decoder)
{
	static struct fw_decoder_sink no_sink;

	if (decoder == NULL)
		return;
	decoder->sink = &no_sink;
	for (uint32_t left = decoder->direction_count; left > 0; left--)
		forget_oldest(decoder);
	fw_txn_pool_free(&decoder->pool);
	free(decoder);
}

void
fw_decoder_use_keys(struct fw_decoder *decoder, struct fw_opener *opener)
{
	decoder->opener = opener;
}

const struct fw_decoder_totals *
fw_decoder_totals(const struct fw_decoder *decoder)
{
	return &decoder->totals;
}

static void
add_count(struct fw_error *note, uint64_t count, const char *what)
{
	if (count > 0)
		fw_error_append(note, "%s%" PRIu64 " %s", note->text[0] == '\0' ? "" : "; ", count,
				what);
}

bool
fw_decoder_explain(const struct fw_decoder_totals *totals, struct fw_error *note)
{
	note->text[0] = '\0';
	if (totals->frames == 0) {
		fw_error_append(note, "no flits in %" PRIu64 " packet%s", totals->packets,
				totals->packets == 1 ? "" : "s");
		for (uint32_t index = 0; index < totals->link_type_count; index++)
			fw_error_append(note, "%s %u (%s)", index == 0 ? " of link type" : ",",
					totals->link_types[index],
					fw_link_type_name(totals->link_types[index]));
	} else if (totals->snapped_frames > 0) {
		fw_error_append(note,
				"the snap length of %u bytes cut the flits of %" PRIu64
				" frames; capture whole frames (tcpdump -s 0)",
				totals->snap_length, totals->snapped_frames);
	} else if (totals->holes > 0) {
		fw_error_append(note,
				"flits are missing, with no replay, in %" PRIu64
				" place%s, the first before frame %" PRIu64,
				totals->holes, totals->holes == 1 ? "" : "s",
				totals->first_hole_frame);
	}
	add_count(note, totals->skipped_flits,
		  "payload flits were skipped for want of a clean start");
	add_count(note, totals->corrected_flits, "of the flits had errors that FEC corrected");
	return note->text[0] != '\0';
}
