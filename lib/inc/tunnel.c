/* SPDX-License-Identifier: Apache-2.0 */
/* Keys, seals and opens one link's collective traffic for one vpod, on the node's worker. */
#include "inc/tunnel.h"

/* Two tries with each key that it has, since one refusal may be an attacker's. */
#define MOST_REFUSALS 4
#define LONGEST_FIRST_WAIT (20 * FW_MS)

static const struct fw_pod_link *
link_of(const struct fw_tunnel *tunnel)
{
	return &tunnel->node->pod->links[tunnel->node->config->links.items[tunnel->port]];
}

/* A hello names its link and the side that it comes from, so it is good for no other. */
static uint64_t
origin(const struct fw_tunnel *tunnel, bool is_peer)
{
	const struct fw_pod_link *link = link_of(tunnel);

	return 2 * (link - tunnel->node->pod->links) +
	       (fw_link_side(link, tunnel->node->index) ^ is_peer);
}

static struct fw_ends
ends_of(const struct fw_tunnel *tunnel, uint8_t vc)
{
	return (struct fw_ends){tunnel->id, tunnel->id, vc};
}

/* Less than a workload's timeout, so that a lost transaction costs no collective. */
static fw_time
longest_silence(const struct fw_tunnel *tunnel)
{
	return tunnel->node->pod->lifetime / 2;
}

static void
report(const struct fw_tunnel *tunnel, enum fw_event_kind kind, const char *before,
       const char *after)
{
	struct fw_node *node = tunnel->node;
	const uint32_t peer = fw_pod_neighbour(node->pod, node->index, tunnel->port);

	fw_report_security_event(node, kind, link_of(tunnel) - node->pod->links, tunnel->id,
				 "%s %s %s", before, node->pod->nodes[peer].name, after);
}

static void
report_mismatch(struct fw_tunnel *tunnel)
{
	if (!tunnel->reported_mismatch)
		report(tunnel, FW_EVENT_KEY_MISMATCH, "key mismatch:",
		       tunnel->keys == NULL ? "has a collective key, and this switch has none"
					    : "does not prove that it has the same collective key");
	tunnel->reported_mismatch = true;
}

/* A hello that awaits its answer stays good, unless it speaks of a round that is over. */
static void
drop_streams(struct fw_tunnel *tunnel, bool keeps_hellos)
{
	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		struct fw_outgoing *outgoing = &tunnel->outgoing[vc];

		if (outgoing->handshake.streams != NULL || !keeps_hellos) {
			fw_streams_drop(&outgoing->handshake.streams);
			*outgoing = (struct fw_outgoing){0};
		}
		fw_streams_drop(&tunnel->incoming[vc].streams);
		fw_streams_drop(&tunnel->incoming[vc].offered);
	}
	tunnel->resets++;
	tunnel->is_refused = false;
	tunnel->due = 0;
}

static void
end_round(struct fw_tunnel *tunnel)
{
	drop_streams(tunnel, false);
	tunnel->round++;
}

/* The hello that follows tells the peer. */
static void
shut(struct fw_tunnel *tunnel, uint8_t vc)
{
	end_round(tunnel);
	fw_tunnel_is_ready(tunnel, vc);
}

void
fw_tunnel_free(struct fw_tunnel *tunnel)
{
	drop_streams(tunnel, false);
}

void
fw_tunnel_restart(struct fw_tunnel *tunnel)
{
	end_round(tunnel);
	tunnel->incarnation = fw_random_next(&tunnel->node->random) | 1;
	tunnel->peer_incarnation = 0;
}

void
fw_tunnel_suspect(struct fw_tunnel *tunnel, bool is_suspect)
{
	if (fw_likely(is_suspect == tunnel->is_suspect))
		return;
	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++)
		tunnel->outgoing[vc].heard_at = tunnel->node->now;
	tunnel->is_suspect = is_suspect;
	tunnel->due = 0;
}

void
fw_tunnel_rekey(struct fw_tunnel *tunnel)
{
	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		if (tunnel->outgoing[vc].is_wanted ||
		    fw_handshake_any_streams(&tunnel->incoming[vc]) != NULL) {
			shut(tunnel, vc);
			return;
		}
	}
}

/* This end's part of a hello or an answer. */
static struct fw_hello
own_hello(const struct fw_tunnel *tunnel, uint8_t epoch)
{
	return (struct fw_hello){FW_HELLO_VERSION, .epoch = epoch, .round = tunnel->round,
				 .incarnation = tunnel->incarnation};
}

/* After each refusal it tries its other key, since the peer may still have the one before. */
static void
prepare_hello(struct fw_tunnel *tunnel, uint8_t vc)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[vc];
	struct fw_hello *hello = &outgoing->handshake.hello;

	*hello = own_hello(tunnel, 1 + hello->epoch % (FW_EPOCHS - 1));
	hello->origin = origin(tunnel, false);
	fw_handshake_start(&outgoing->handshake, tunnel->node->pod, tunnel->keys,
			   ends_of(tunnel, vc), outgoing->refusals % 2 == 1);
	outgoing->is_wanted = true;
	outgoing->heard_at = outgoing->hello_at = tunnel->node->now;
	tunnel->due = 0;
}

bool
fw_tunnel_is_ready(struct fw_tunnel *tunnel, uint8_t vc)
{
	if (fw_unlikely(!tunnel->outgoing[vc].is_wanted) && tunnel->keys != NULL)
		prepare_hello(tunnel, vc);
	return tunnel->outgoing[vc].handshake.streams != NULL;
}

void
fw_tunnel_build_hello(struct fw_tunnel *tunnel, struct fw_txn *request)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[request->header.vc];
	const fw_time now = tunnel->node->now;

	tunnel->hellos &= ~(1U << request->header.vc);
	fw_request_hello(request, &outgoing->handshake.hello);
	request->header.address = FW_WINDOW_SPACE;
	outgoing->hello_at = now + (now - outgoing->heard_at) +
			     FW_MIN(link_of(tunnel)->timeout, LONGEST_FIRST_WAIT);
}

bool
fw_tunnel_seal(struct fw_tunnel *tunnel, struct fw_txn *txn)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[txn->header.vc];
	const bool is_request = txn->header.kind == FW_REQUEST;
	struct fw_streams *streams =
		is_request ? outgoing->handshake.streams : tunnel->incoming[txn->header.vc].streams;

	if (streams == NULL)
		return false;
	if (is_request && outgoing->outstanding == 0) {
		outgoing->heard_at = tunnel->node->now;
		tunnel->due = FW_MIN(tunnel->due, outgoing->heard_at + longest_silence(tunnel));
	}
	outgoing->outstanding += is_request * fw_txn_count(txn);
	if (fw_txn_is_run(txn))
		fw_stream_seal_run_in_place(fw_stream_for(streams, txn), txn);
	else
		fw_stream_seal(fw_stream_for(streams, txn), txn, txn);
	return true;
}

/* Of a hello or answer that is signed. False if it is of a round that the peer has left. */
static bool
note_round(struct fw_tunnel *tunnel, const struct fw_hello *hello)
{
	if (tunnel->peer_incarnation == 0)
		return true;
	if (hello->incarnation != tunnel->peer_incarnation || hello->round < tunnel->peer_round)
		return false;
	if (hello->round > tunnel->peer_round)
		drop_streams(tunnel, true);
	tunnel->peer_round = hello->round;
	return true;
}

/* Of one that is known to be no replay. */
static void
trust_peer(struct fw_tunnel *tunnel, const struct fw_hello *hello)
{
	tunnel->peer_incarnation = hello->incarnation;
	tunnel->peer_round = hello->round;
	tunnel->reported_mismatch = false;
}

/* The answer that this very hello has been given, or NULL. */
static const struct fw_hello *
answer_to(const struct fw_handshake_responder *incoming, const void *hello)
{
	const struct fw_streams *streams = fw_handshake_any_streams(incoming);

	return streams != NULL && memcmp(hello, &streams->hello, FW_BEAT) == 0 ? &streams->answer
									       : NULL;
}

/* A hello that comes again is answered as before, and one that is replayed ends no stream. */
bool
fw_tunnel_answer(struct fw_tunnel *tunnel, struct fw_txn *txn)
{
	const uint8_t vc = txn->header.vc;
	struct fw_handshake_responder *incoming = &tunnel->incoming[vc];
	const struct fw_hello *given;
	struct fw_hello hello, answer;
	uint32_t key_number = FW_NONE;

	if (fw_hello_read(txn->payload, &hello) && hello.origin == origin(tunnel, true))
		key_number = fw_handshake_verify(tunnel->keys, ends_of(tunnel, vc), &hello);
	if (key_number == FW_NONE) {
		if (tunnel->peer_incarnation == 0)
			report_mismatch(tunnel);
	} else if (note_round(tunnel, &hello) && incoming->streams == NULL &&
		   answer_to(incoming, &hello) == NULL) {
		answer = own_hello(tunnel, hello.epoch);
		fw_handshake_offer(incoming, tunnel->keys, key_number, ends_of(tunnel, vc), &hello,
				   &answer);
		/* The peer may not have been listening when our own hello was sent. */
		tunnel->outgoing[vc].hello_at = tunnel->node->now;
		tunnel->due = 0;
	}
	given = answer_to(incoming, &hello);
	answer = (struct fw_hello){FW_HELLO_VERSION, FW_HELLO_KEY_MISMATCH, hello.epoch,
				   .incarnation = tunnel->incarnation};
	fw_hello_answer(txn, given != NULL ? given : &answer);
	return given != NULL;
}

static void
take_answer(struct fw_tunnel *tunnel, uint8_t vc, const struct fw_hello *answer)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[vc];
	struct fw_streams *streams = fw_handshake_finish(&outgoing->handshake, tunnel->keys,
							 ends_of(tunnel, vc), answer);

	if (streams != NULL && note_round(tunnel, answer)) {
		trust_peer(tunnel, answer);
		outgoing->handshake.streams = streams;
		tunnel->due = 0;
	} else if (streams != NULL || ++outgoing->refusals < MOST_REFUSALS) {
		fw_streams_drop(&streams);
		prepare_hello(tunnel, vc);
	} else {
		end_round(tunnel);
		tunnel->is_refused = true;
		report_mismatch(tunnel);
	}
}

static enum fw_opening
take_clear(struct fw_tunnel *tunnel, const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	const struct fw_outgoing *outgoing = &tunnel->outgoing[header->vc];
	struct fw_hello answer;

	if (header->beats != 1)
		return FW_KEYLESS;
	if (header->kind == FW_REQUEST)
		return fw_txn_is_hello(header) && header->address == FW_WINDOW_SPACE ? FW_IS_HELLO
										     : FW_KEYLESS;
	if (fw_hello_read(txn->payload, &answer) && outgoing->is_wanted &&
	    outgoing->handshake.streams == NULL && answer.epoch == outgoing->handshake.hello.epoch)
		take_answer(tunnel, header->vc, &answer);
	return FW_WAS_ANSWER;
}

static bool
open_request(struct fw_tunnel *tunnel, struct fw_handshake_responder *incoming, struct fw_txn *txn)
{
	if (fw_likely(incoming->streams != NULL))
		return fw_streams_open_request(incoming->streams, tunnel->keys, txn);
	if (!fw_handshake_confirm(incoming, tunnel->keys, txn))
		return false;
	if (tunnel->peer_incarnation == 0)
		trust_peer(tunnel, &incoming->streams->hello);
	return true;
}

static void
note_answers(const struct fw_tunnel *tunnel, struct fw_outgoing *outgoing, uint32_t count)
{
	outgoing->outstanding -= FW_MIN(outgoing->outstanding, count);
	outgoing->heard_at = tunnel->node->now;
}

bool
fw_tunnel_open_run(struct fw_tunnel *tunnel, struct fw_txn *run)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[run->header.vc];
	const bool is_request = run->header.kind == FW_REQUEST;
	struct fw_streams *streams =
		is_request ? tunnel->incoming[run->header.vc].streams : outgoing->handshake.streams;

	if (streams == NULL || !fw_txn_is_sealed(run))
		return false;
	if (is_request)
		return fw_streams_open_request(streams, tunnel->keys, run);
	if (!fw_stream_open_run(fw_stream_for(streams, run), run))
		return false;
	note_answers(tunnel, outgoing, run->header.run_length);
	return true;
}

enum fw_opening
fw_tunnel_open(struct fw_tunnel *tunnel, struct fw_txn *txn)
{
	const uint8_t vc = txn->header.vc;
	struct fw_outgoing *outgoing = &tunnel->outgoing[vc];

	if (fw_unlikely(!fw_txn_is_sealed(txn)))
		return take_clear(tunnel, txn);
	if (txn->header.kind == FW_REQUEST) {
		if (fw_unlikely(fw_handshake_any_streams(&tunnel->incoming[vc]) == NULL))
			return FW_KEYLESS;
		if (fw_likely(open_request(tunnel, &tunnel->incoming[vc], txn)))
			return FW_OPENED;
	} else if (fw_unlikely(outgoing->handshake.streams == NULL)) {
		return FW_KEYLESS;
	} else if (fw_likely(
			   fw_stream_open(fw_stream_for(outgoing->handshake.streams, txn), txn))) {
		note_answers(tunnel, outgoing, 1);
		return FW_OPENED;
	}
	report(tunnel, FW_EVENT_STREAM_SHUT, "a collective's transaction from",
	       "was altered or out of turn, or one before it was lost");
	shut(tunnel, vc);
	return FW_FORGED;
}

static fw_time
gives_up_at(const struct fw_tunnel *tunnel, const struct fw_outgoing *outgoing)
{
	return outgoing->is_wanted && !tunnel->is_suspect &&
			       (outgoing->handshake.streams == NULL || outgoing->outstanding > 0)
		       ? outgoing->heard_at + longest_silence(tunnel)
		       : FW_NEVER;
}

void
fw_tunnel_poll(struct fw_tunnel *tunnel)
{
	const fw_time now = tunnel->node->now;

	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		if (gives_up_at(tunnel, &tunnel->outgoing[vc]) > now)
			continue;
		if (tunnel->outgoing[vc].handshake.streams == NULL) {
			end_round(tunnel);
			continue;
		}
		report(tunnel, FW_EVENT_STREAM_SHUT, "a collective's request to",
		       "or its response was lost");
		shut(tunnel, vc);
	}
	tunnel->due = FW_NEVER;
	tunnel->hellos = 0;
	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		const struct fw_outgoing *outgoing = &tunnel->outgoing[vc];

		tunnel->due = FW_MIN(tunnel->due, gives_up_at(tunnel, outgoing));
		if (outgoing->is_wanted && outgoing->handshake.streams == NULL) {
			tunnel->due = FW_MIN(tunnel->due, outgoing->hello_at);
			tunnel->hellos |= (outgoing->hello_at <= now) << vc;
		}
	}
}
