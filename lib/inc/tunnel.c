/* SPDX-License-Identifier: Apache-2.0 */
#include "inc/tunnel.h"

#include <stdio.h>

#include "security/node_keys.h"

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
	struct fw_event event = {node->now,  kind, node->index, link_of(tunnel) - node->pod->links,
				 tunnel->id, ""};

	snprintf(event.cause, sizeof(event.cause), "%s %s %s", before,
		 node->pod->nodes[fw_pod_neighbour(node->pod, node->index, tunnel->port)].name,
		 after);
	node->events->emit(node->events, &event);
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

		if (outgoing->streams != NULL || !keeps_hellos) {
			fw_streams_drop(&outgoing->streams);
			*outgoing = (struct fw_outgoing){0};
		}
		fw_streams_drop(&tunnel->incoming[vc].streams);
		tunnel->incoming[vc] = (struct fw_incoming){0};
	}
	tunnel->epoch++;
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
fw_tunnel_init(struct fw_tunnel *tunnel, struct fw_node *node, uint16_t port, uint16_t id,
	       const struct fw_vpod_keys *keys)
{
	*tunnel = (struct fw_tunnel){.node = node,
				     .keys = keys,
				     .port = port,
				     .id = id,
				     .session = UINT64_MAX,
				     .due = FW_NEVER};
}

void
fw_tunnel_free(struct fw_tunnel *tunnel)
{
	drop_streams(tunnel, false);
}

bool
fw_tunnel_follow_link(struct fw_tunnel *tunnel, uint64_t session, bool is_suspect)
{
	if (fw_unlikely(is_suspect != tunnel->is_suspect)) {
		for (unsigned int vc = 0; vc < FW_CHANNELS; vc++)
			tunnel->outgoing[vc].heard_at = tunnel->node->now;
		tunnel->is_suspect = is_suspect;
		tunnel->due = 0;
	}
	if (fw_likely(session == tunnel->session))
		return false;
	end_round(tunnel);
	tunnel->session = session;
	tunnel->incarnation = fw_random_next(&tunnel->node->random) | 1;
	tunnel->peer_incarnation = 0;
	return true;
}

void
fw_tunnel_rekey(struct fw_tunnel *tunnel)
{
	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		if (tunnel->outgoing[vc].is_wanted || tunnel->incoming[vc].streams != NULL) {
			shut(tunnel, vc);
			return;
		}
	}
}

/* Refusals go to and fro between the newest key and the one before, which the peer may still have.
 */
static void
prepare_hello(struct fw_tunnel *tunnel, uint8_t vc)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[vc];

	outgoing->key_number =
		outgoing->refusals % 2 == 0 ? tunnel->keys->newest : tunnel->keys->oldest;
	outgoing->hello = (struct fw_hello){
		.version = FW_HELLO_VERSION,
		.flags = FW_HELLO_KEYED,
		.epoch = 1 + outgoing->hello.epoch % (FW_EPOCHS - 1),
		.round = tunnel->round,
		.incarnation = tunnel->incarnation,
		.rekey_after = fw_pod_secure_vpod(tunnel->node->pod, tunnel->id)->rekey_after,
	};
	outgoing->hello.origin = origin(tunnel, false);
	fw_node_keys_random(tunnel->node->keys, outgoing->hello.random, FW_RANDOM_SIZE);
	fw_hello_sign(fw_vpod_key(tunnel->keys, outgoing->key_number), ends_of(tunnel, vc),
		      &outgoing->hello, NULL);
	outgoing->is_wanted = true;
	outgoing->heard_at = outgoing->hello_at = tunnel->node->now;
	tunnel->due = 0;
}

bool
fw_tunnel_is_ready(struct fw_tunnel *tunnel, uint8_t vc)
{
	if (fw_unlikely(!tunnel->outgoing[vc].is_wanted) && tunnel->keys != NULL)
		prepare_hello(tunnel, vc);
	return tunnel->outgoing[vc].streams != NULL;
}

void
fw_tunnel_build_hello(struct fw_tunnel *tunnel, struct fw_txn *request)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[request->header.vc];
	const fw_time now = tunnel->node->now;

	fw_request_hello(request, &outgoing->hello);
	request->header.address = FW_WINDOW_SPACE;
	outgoing->hello_at = now + (now - outgoing->heard_at) +
			     FW_MIN(link_of(tunnel)->timeout, LONGEST_FIRST_WAIT);
}

bool
fw_tunnel_seal(struct fw_tunnel *tunnel, struct fw_txn *txn)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[txn->header.vc];
	const struct fw_incoming *incoming = &tunnel->incoming[txn->header.vc];
	const bool is_request = txn->header.kind == FW_REQUEST;
	struct fw_streams *streams = is_request		      ? outgoing->streams
				     : incoming->is_confirmed ? incoming->streams
							      : NULL;

	if (streams == NULL)
		return false;
	if (is_request && outgoing->outstanding++ == 0) {
		outgoing->heard_at = tunnel->node->now;
		tunnel->due = FW_MIN(tunnel->due, outgoing->heard_at + longest_silence(tunnel));
	}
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

static bool
find_key(const struct fw_tunnel *tunnel, uint8_t vc, const struct fw_hello *hello, uint32_t *number)
{
	if (tunnel->keys == NULL || hello->origin != origin(tunnel, true))
		return false;
	for (*number = tunnel->keys->oldest; *number <= tunnel->keys->newest; ++*number) {
		if (fw_hello_is_signed(fw_vpod_key(tunnel->keys, *number), ends_of(tunnel, vc),
				       hello, NULL))
			return true;
	}
	return false;
}

static void
accept_hello(struct fw_tunnel *tunnel, uint8_t vc, const struct fw_hello *hello,
	     uint32_t key_number)
{
	const struct fw_key *key = fw_vpod_key(tunnel->keys, key_number);
	struct fw_incoming *incoming = &tunnel->incoming[vc];

	/* The peer may not have been listening when our own was said. */
	tunnel->outgoing[vc].hello_at = tunnel->node->now;
	tunnel->due = 0;
	incoming->hello = *hello;
	incoming->answer = (struct fw_hello){
		.version = FW_HELLO_VERSION,
		.flags = FW_HELLO_KEYED,
		.epoch = hello->epoch,
		.round = tunnel->round,
		.incarnation = tunnel->incarnation,
	};
	fw_node_keys_random(tunnel->node->keys, incoming->answer.random, FW_RANDOM_SIZE);
	fw_hello_sign(key, ends_of(tunnel, vc), &incoming->hello, &incoming->answer);
	fw_streams_drop(&incoming->streams);
	incoming->streams =
		fw_streams_create(key, key_number, ends_of(tunnel, vc), hello, &incoming->answer);
}

/* As the beats that they are. */
static bool
are_equal(const void *hello, const void *other)
{
	return memcmp(hello, other, sizeof(struct fw_hello)) == 0;
}

bool
fw_tunnel_answer(struct fw_tunnel *tunnel, struct fw_txn *txn)
{
	const uint8_t vc = txn->header.vc;
	const struct fw_incoming *incoming = &tunnel->incoming[vc];
	struct fw_hello hello;
	uint32_t key_number;
	bool is_accepted;

	/* A hello that comes again is answered as before, and one that is replayed ends no stream.
	 */
	if (!fw_hello_read(txn->payload, &hello) || !find_key(tunnel, vc, &hello, &key_number)) {
		if (tunnel->peer_incarnation == 0)
			report_mismatch(tunnel);
	} else if (note_round(tunnel, &hello) && !incoming->is_confirmed &&
		   !are_equal(&hello, &incoming->hello)) {
		accept_hello(tunnel, vc, &hello, key_number);
	}
	is_accepted = incoming->streams != NULL && are_equal(&hello, &incoming->hello);
	fw_hello_answer(txn, is_accepted ? &incoming->answer
					 : &(struct fw_hello){.version = FW_HELLO_VERSION,
							      .flags = FW_HELLO_KEY_MISMATCH,
							      .epoch = hello.epoch,
							      .incarnation = tunnel->incarnation});
	return is_accepted;
}

static void
take_answer(struct fw_tunnel *tunnel, uint8_t vc, const struct fw_hello *answer)
{
	struct fw_outgoing *outgoing = &tunnel->outgoing[vc];
	const struct fw_key *key = fw_vpod_key(tunnel->keys, outgoing->key_number);

	if (!fw_hello_is_signed(key, ends_of(tunnel, vc), &outgoing->hello, answer)) {
		if (++outgoing->refusals < MOST_REFUSALS) {
			prepare_hello(tunnel, vc);
			return;
		}
		end_round(tunnel);
		tunnel->is_refused = true;
		report_mismatch(tunnel);
	} else if (note_round(tunnel, answer)) {
		trust_peer(tunnel, answer);
		outgoing->streams = fw_streams_create(
			key, outgoing->key_number, ends_of(tunnel, vc), &outgoing->hello, answer);
		tunnel->due = 0;
	} else {
		prepare_hello(tunnel, vc);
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
	    outgoing->streams == NULL && answer.epoch == outgoing->hello.epoch)
		take_answer(tunnel, header->vc, &answer);
	return FW_WAS_ANSWER;
}

enum fw_opening
fw_tunnel_open(struct fw_tunnel *tunnel, struct fw_txn *txn)
{
	const uint8_t vc = txn->header.vc;
	const bool is_request = txn->header.kind == FW_REQUEST;
	struct fw_outgoing *outgoing = &tunnel->outgoing[vc];
	struct fw_incoming *incoming = &tunnel->incoming[vc];
	struct fw_streams *streams = is_request ? incoming->streams : outgoing->streams;

	if (fw_unlikely(!fw_txn_is_sealed(txn)))
		return take_clear(tunnel, txn);
	if (fw_unlikely(streams == NULL))
		return FW_KEYLESS;
	if (fw_unlikely(!fw_stream_open(fw_stream_for(streams, txn), txn))) {
		report(tunnel, FW_EVENT_STREAM_SHUT, "a collective's transaction from",
		       "was altered or out of turn, or one before it was lost");
		shut(tunnel, vc);
		return FW_FORGED;
	}
	if (!is_request) {
		outgoing->outstanding -= outgoing->outstanding > 0;
		outgoing->heard_at = tunnel->node->now;
	} else if (fw_unlikely(!incoming->is_confirmed)) {
		incoming->is_confirmed = true;
		if (tunnel->peer_incarnation == 0)
			trust_peer(tunnel, &incoming->hello);
	}
	return FW_OPENED;
}

static fw_time
gives_up_at(const struct fw_tunnel *tunnel, const struct fw_outgoing *outgoing)
{
	return outgoing->is_wanted && !tunnel->is_suspect &&
			       (outgoing->streams == NULL || outgoing->outstanding > 0)
		       ? outgoing->heard_at + longest_silence(tunnel)
		       : FW_NEVER;
}

unsigned int
fw_tunnel_poll(struct fw_tunnel *tunnel)
{
	const fw_time now = tunnel->node->now;
	unsigned int hellos = 0;

	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		if (gives_up_at(tunnel, &tunnel->outgoing[vc]) > now)
			continue;
		if (tunnel->outgoing[vc].streams == NULL) {
			end_round(tunnel);
			continue;
		}
		report(tunnel, FW_EVENT_STREAM_SHUT, "a collective's request to",
		       "or its response was lost");
		shut(tunnel, vc);
	}
	tunnel->due = FW_NEVER;
	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		const struct fw_outgoing *outgoing = &tunnel->outgoing[vc];

		tunnel->due = FW_MIN(tunnel->due, gives_up_at(tunnel, outgoing));
		if (outgoing->is_wanted && outgoing->streams == NULL) {
			tunnel->due = FW_MIN(tunnel->due, outgoing->hello_at);
			hellos |= (outgoing->hello_at <= now) << vc;
		}
	}
	return hellos;
}
