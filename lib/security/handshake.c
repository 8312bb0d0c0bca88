/* SPDX-License-Identifier: Apache-2.0 */
/* Signs and checks hellos and derives their streams, on the caller's thread. */
#include "security/handshake.h"

#include <openssl/crypto.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fatal.h"
#include "security/secret.h"
#include "ualink/tl/request.h"

#define HELLO_LABEL "flitway hello"
#define PAIR_LABEL "flitway pair"
#define SIGNED_BYTES offsetof(struct fw_hello, mac)

void
fw_request_hello(struct fw_txn *txn, const struct fw_hello *hello)
{
	memcpy(fw_request_write(txn, 0, sizeof(*hello)), hello, sizeof(*hello));
	txn->header.command = FW_WRITE_MSG;
	txn->header.meta = FW_HELLO_META;
	txn->header.halves++;
	memset(fw_txn_enables(txn), 0, FW_HALF);
	memset(fw_txn_enables(txn), 0xff, sizeof(*hello) / 8);
}

void
fw_hello_answer(struct fw_txn *txn, const struct fw_hello *answer)
{
	fw_txn_answer(txn, FW_STATUS_OK);
	txn->header.beats = 1;
	txn->header.halves = FW_BEAT / FW_HALF;
	txn->header.last = true;
	memcpy(txn->payload, answer, sizeof(*answer));
}

bool
fw_hello_read(const uint8_t *beat, struct fw_hello *hello)
{
	memcpy(hello, beat, sizeof(*hello));
	return hello->version == FW_HELLO_VERSION && hello->incarnation != 0 &&
	       (hello->epoch != 0 || !(hello->flags & FW_HELLO_KEYED));
}

struct fw_vpod_keys *
fw_vpod_keys_create(const struct fw_key *key)
{
	struct fw_vpod_keys *keys = fw_secret_alloc(sizeof(*keys));

	keys->by_number[0] = *key;
	return keys;
}

void
fw_vpod_keys_destroy(struct fw_vpod_keys *keys)
{
	fw_secret_free(keys, sizeof(*keys));
}

static const struct fw_key *
key_of(const struct fw_vpod_keys *keys, uint32_t number)
{
	return &keys->by_number[number % 2];
}

void
fw_vpod_keys_rotate(struct fw_vpod_keys *keys, const struct fw_key *key)
{
	struct fw_key *other = &keys->by_number[(keys->newest + 1) % 2];

	keys->oldest = keys->newest;
	if (memcmp(key, key_of(keys, keys->newest), sizeof(*key)) == 0) {
		explicit_bzero(other, sizeof(*other));
	} else {
		*other = *key;
		keys->newest++;
	}
}

/* The MAC of `answer`, which covers its hello too, or of `hello` if that is NULL. */
static void
compute_mac(uint8_t mac[FW_MAC_SIZE], const struct fw_key *key, struct fw_ends ends,
	    const struct fw_hello *hello, const struct fw_hello *answer)
{
	struct {
		char label[16];
		struct fw_ends ends;
		uint8_t hello[SIGNED_BYTES], answer[SIGNED_BYTES];
	} transcript = {.label = HELLO_LABEL, .ends = ends};

	memcpy(transcript.hello, hello, SIGNED_BYTES);
	if (answer != NULL)
		memcpy(transcript.answer, answer, SIGNED_BYTES);
	/* The length keeps a hello's MAC from serving as an answer's. */
	fw_kmac(key, HELLO_LABEL, &transcript,
		sizeof(transcript) - (answer == NULL ? SIGNED_BYTES : 0), mac, FW_MAC_SIZE);
}

/* Takes the same time wherever the MAC is wrong. */
static bool
is_signed(const struct fw_key *key, struct fw_ends ends, const struct fw_hello *hello,
	  const struct fw_hello *answer)
{
	uint8_t expected[FW_MAC_SIZE];
	bool holds;

	compute_mac(expected, key, ends, hello, answer);
	holds = CRYPTO_memcmp(expected, (answer != NULL ? answer : hello)->mac, FW_MAC_SIZE) == 0;
	explicit_bzero(expected, sizeof(expected));
	return holds;
}

bool
fw_hello_is_signed(const struct fw_key *key, struct fw_ends ends, const struct fw_hello *hello)
{
	return is_signed(key, ends, hello, NULL);
}

/* From the kernel, also in the simulator: a random that repeated would repeat a key stream. */
static void
draw_random(struct fw_hello *hello)
{
	hello->flags |= FW_HELLO_KEYED;
	if (getentropy(hello->random, sizeof(hello->random)) < 0)
		fw_fatal("the kernel gives no random bytes");
}

static void
derive_master(struct fw_key *master, const struct fw_key *key, uint16_t sender, uint16_t receiver,
	      const struct fw_hello *of_sender, const struct fw_hello *of_receiver)
{
	struct {
		char label[sizeof(PAIR_LABEL) - 1];
		uint8_t ids[4];
		uint8_t randoms[2][FW_RANDOM_SIZE];
	} info = {PAIR_LABEL, {sender >> 8, sender, receiver >> 8, receiver}, {{0}}};

	memcpy(info.randoms[0], of_sender->random, FW_RANDOM_SIZE);
	memcpy(info.randoms[1], of_receiver->random, FW_RANDOM_SIZE);
	fw_kdf(master, key, &info, sizeof(info));
}

static void
derive_masters(struct fw_masters *masters, const struct fw_key *key, struct fw_ends ends,
	       const struct fw_hello *hello, const struct fw_hello *answer)
{
	derive_master(&masters->of[FW_REQUEST], key, ends.originator, ends.completer, hello,
		      answer);
	derive_master(&masters->of[FW_RESPONSE], key, ends.completer, ends.originator, answer,
		      hello);
	masters->rekey_after = hello->rekey_after;
}

bool
fw_masters_derive(struct fw_masters *masters, const struct fw_key *key, struct fw_ends ends,
		  const struct fw_hello *hello, const struct fw_hello *answer)
{
	if (!is_signed(key, ends, hello, answer))
		return false;
	derive_masters(masters, key, ends, hello, answer);
	return true;
}

void
fw_masters_start_stream(const struct fw_masters *masters, struct fw_stream *stream,
			enum fw_stream_number number)
{
	fw_stream_init(stream,
		       &masters->of[number == FW_STREAM_REQUESTS ? FW_REQUEST : FW_RESPONSE],
		       number, masters->rekey_after);
}

static struct fw_streams *
create_streams(const struct fw_vpod_keys *keys, uint32_t key_number, struct fw_ends ends,
	       const struct fw_hello *hello, const struct fw_hello *answer)
{
	struct fw_streams *streams = fw_secret_alloc(sizeof(*streams));
	struct fw_masters masters;

	derive_masters(&masters, key_of(keys, key_number), ends, hello, answer);
	for (enum fw_stream_number number = 0; number < FW_STREAMS; number++)
		fw_masters_start_stream(&masters, &streams->of[number], number);
	explicit_bzero(&masters, sizeof(masters));
	streams->key_number = key_number;
	streams->hello = *hello;
	streams->answer = *answer;
	return streams;
}

void
fw_streams_drop(struct fw_streams **streams)
{
	fw_secret_free(*streams, sizeof(**streams));
	*streams = NULL;
}

void
fw_handshake_start(struct fw_handshake_initiator *initiator, const struct fw_pod *pod,
		   const struct fw_vpod_keys *keys, struct fw_ends ends, bool uses_older_key)
{
	const struct fw_vpod *vpod = fw_pod_secure_vpod(pod, ends.originator);
	struct fw_hello *hello = &initiator->hello;

	initiator->key_number = uses_older_key ? keys->oldest : keys->newest;
	hello->rekey_after = vpod != NULL ? vpod->rekey_after : 0;
	draw_random(hello);
	compute_mac(hello->mac, key_of(keys, initiator->key_number), ends, hello, NULL);
}

uint32_t
fw_handshake_verify(const struct fw_vpod_keys *keys, struct fw_ends ends,
		    const struct fw_hello *hello)
{
	if (keys == NULL)
		return FW_NONE;
	for (uint32_t number = keys->newest + 1; number-- > keys->oldest;) {
		if (fw_hello_is_signed(key_of(keys, number), ends, hello))
			return number;
	}
	return FW_NONE;
}

void
fw_handshake_offer(struct fw_handshake_responder *responder, const struct fw_vpod_keys *keys,
		   uint32_t key_number, struct fw_ends ends, const struct fw_hello *hello,
		   struct fw_hello *answer)
{
	draw_random(answer);
	compute_mac(answer->mac, key_of(keys, key_number), ends, hello, answer);
	fw_streams_drop(&responder->offered);
	responder->offered = create_streams(keys, key_number, ends, hello, answer);
}

struct fw_streams *
fw_handshake_finish(const struct fw_handshake_initiator *initiator, const struct fw_vpod_keys *keys,
		    struct fw_ends ends, const struct fw_hello *answer)
{
	if (initiator->key_number < keys->oldest ||
	    !is_signed(key_of(keys, initiator->key_number), ends, &initiator->hello, answer))
		return NULL;
	return create_streams(keys, initiator->key_number, ends, &initiator->hello, answer);
}

bool
fw_handshake_confirm(struct fw_handshake_responder *responder, const struct fw_vpod_keys *keys,
		     struct fw_txn *request)
{
	if (!fw_streams_open_request(responder->offered, keys, request))
		return false;
	fw_streams_drop(&responder->streams);
	responder->streams = responder->offered;
	responder->offered = NULL;
	return true;
}

void
fw_report_security_event(struct fw_node *node, enum fw_event_kind kind, uint32_t link,
			 uint16_t peer, const char *format, ...)
{
	struct fw_event event = {node->now, kind, node->index, link, peer, ""};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(event.cause, sizeof(event.cause), format, arguments);
	va_end(arguments);
	node->events->emit(node->events, &event);
}
