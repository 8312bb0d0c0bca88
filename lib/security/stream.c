/* SPDX-License-Identifier: Apache-2.0 */
/* Seals and opens transactions (section 9.5), on the thread that owns the stream. */
#include "security/stream.h"

#include <endian.h>

/* Each macro is a highest and a lowest bit. Additional data first, then the first block. */
#define REQUEST_META 7, 0
#define REQUEST_ATTR 15, 8
#define REQUEST_LEN 21, 16
#define REQUEST_CMD 27, 22
#define REQUEST_HIGH_ADDR 66, 28
#define REQUEST_BEATS 68, 67
#define REQUEST_DST 78, 69
#define REQUEST_SRC 88, 79
#define REQUEST_ASI 90, 89
#define BEAT_LAST 0, 0
#define BEAT_NUMBER 2, 1
#define BEAT_POISONED 3, 3
#define READ_STATUS 6, 3
#define READ_LEN 8, 7
#define READ_DST 18, 9
#define READ_SRC 28, 19
#define READ_POISONED 29, 29
#define WRITE_STATUS 3, 0
#define WRITE_DST 13, 4
#define WRITE_SRC 23, 14

#define HIDDEN_ADDR 15, 0
#define HIDDEN_REQUEST_TAG 26, 16
#define HIDDEN_RESPONSE_TAG 10, 0

#define REQUEST_WORDS 3 /* of additional data, before those of its beats */
#define ENABLES_AT 4	/* in their block */
#define BEAT_ENABLES 8
#define FIRST_COUNTER 2 /* GCM's, for a message's first block */

/* A transaction as GCM sees it. */
struct message {
	uint32_t additional[12] FW_ALIGNED; /* so long that the first beat starts a line */
	uint8_t text[FW_MAX_BEATS * (FW_AES_BLOCK + FW_BEAT)];
};

void
fw_stream_init(struct fw_stream *stream, const struct fw_key *master, unsigned int number,
	       uint64_t rekey_after)
{
	stream->rekey_after = rekey_after == 0 ? UINT32_MAX : FW_MIN(rekey_after, UINT32_MAX);
	stream->count = stream->rekey_after;
	stream->keys_used = 0;
	stream->number = number;
	stream->master = *master;
	explicit_bzero(&stream->key, sizeof(stream->key));
	explicit_bzero(stream->lookahead, sizeof(stream->lookahead));
}

static __attribute__((noinline)) void
roll_key(struct fw_stream *stream)
{
	const uint64_t info = htobe64(stream->keys_used++ * 4 + stream->number);
	struct fw_key key;

	fw_kdf(&key, &stream->master, &info, sizeof(info));
	fw_gcm_expand(&stream->key, &key);
	explicit_bzero(&key, sizeof(key));
	stream->count = 0;
	stream->lookahead_end = 0;
}

void
fw_stream_seek(struct fw_stream *stream, uint64_t position)
{
	const uint64_t key_index = position / stream->rekey_after;

	if (stream->keys_used != key_index + 1) {
		stream->keys_used = key_index;
		roll_key(stream);
	}
	stream->count = stream->lookahead_end = position % stream->rekey_after;
}

/* The upper half of a counter block. The lower is zero, and the first twelve bytes are the IV. */
FW_INLINE uint64_t
counter_half(uint32_t count, uint32_t block)
{
	return htobe64((uint64_t)count << 32 | (FIRST_COUNTER + block));
}

FW_INLINE bool
has_enables(const struct fw_txn_header *header)
{
	return header->kind == FW_REQUEST && fw_command_has_enables(header->command);
}

FW_INLINE bool
is_poisoned(const struct fw_txn_header *header, unsigned int beat)
{
	return header->poisoned >> beat & 1;
}

/* Where a beat's enables lie in their half, when it is not sealed. */
FW_INLINE size_t
plain_enables_at(const struct fw_txn_header *header, unsigned int beat)
{
	return (header->address / FW_BEAT + beat) % FW_MAX_BEATS * BEAT_ENABLES;
}

FW_INLINE size_t
describe_request(uint32_t *words, const struct fw_txn_header *request)
{
	const unsigned int beats = request->beats;
	const fw_u128 bits =
		fw_put_bits(request->meta, REQUEST_META) |
		fw_put_bits(request->attr, REQUEST_ATTR) |
		fw_put_bits((request->length / 4 - 1) & 63, REQUEST_LEN) |
		fw_put_bits(request->command, REQUEST_CMD) |
		fw_put_bits(request->address >> FW_HIDDEN_ADDRESS_BITS, REQUEST_HIGH_ADDR) |
		fw_put_bits(beats > 0 ? beats - 1 : request->read_beats, REQUEST_BEATS) |
		fw_put_bits(request->dst, REQUEST_DST) | fw_put_bits(request->src, REQUEST_SRC) |
		fw_put_bits(request->asi, REQUEST_ASI);

	memcpy(words, &bits, sizeof(bits));
	for (unsigned int beat = 0; beat < beats; beat++)
		words[REQUEST_WORDS + beat] =
			fw_put_bits(beat == beats - 1, BEAT_LAST) | fw_put_bits(beat, BEAT_NUMBER) |
			fw_put_bits(is_poisoned(request, beat), BEAT_POISONED);
	return REQUEST_WORDS + beats;
}

FW_INLINE size_t
describe_response(uint32_t *words, const struct fw_txn_header *response)
{
	const unsigned int beats = response->beats;

	if (beats == 0) {
		words[0] = fw_put_bits(response->status, WRITE_STATUS) |
			   fw_put_bits(response->dst, WRITE_DST) |
			   fw_put_bits(response->src, WRITE_SRC);
		return 1;
	}
	for (unsigned int beat = 0; beat < beats; beat++)
		words[beat] = fw_put_bits(response->last && beat == beats - 1, BEAT_LAST) |
			      fw_put_bits((response->offset + beat) % FW_MAX_BEATS, BEAT_NUMBER) |
			      fw_put_bits(response->status, READ_STATUS) |
			      fw_put_bits(beats - 1, READ_LEN) |
			      fw_put_bits(response->dst, READ_DST) |
			      fw_put_bits(response->src, READ_SRC) |
			      fw_put_bits(is_poisoned(response, beat), READ_POISONED);
	return beats;
}

/* Fills in the additional data, and returns its size. */
FW_INLINE size_t
describe(struct message *message, const struct fw_txn_header *header)
{
	return sizeof(uint32_t) * (header->kind == FW_REQUEST
					   ? describe_request(message->additional, header)
					   : describe_response(message->additional, header));
}

/* The bits of the first block's first word that travel in the header. */
FW_INLINE uint64_t
hidden_mask(const struct fw_txn_header *header)
{
	return header->kind == FW_REQUEST ? fw_put_bits(UINT16_MAX, HIDDEN_ADDR) |
						    fw_put_bits(FW_TAGS - 1, HIDDEN_REQUEST_TAG)
					  : fw_put_bits(FW_TAGS - 1, HIDDEN_RESPONSE_TAG);
}

FW_INLINE uint64_t
get_hidden(const struct fw_txn_header *header)
{
	if (header->kind != FW_REQUEST)
		return fw_put_bits(header->tag, HIDDEN_RESPONSE_TAG);
	return fw_put_bits((uint16_t)(header->address / 4), HIDDEN_ADDR) |
	       fw_put_bits(header->tag, HIDDEN_REQUEST_TAG);
}

FW_INLINE void
set_hidden(struct fw_txn_header *header, uint64_t word)
{
	if (header->kind != FW_REQUEST) {
		header->tag = fw_get_bits(word, HIDDEN_RESPONSE_TAG);
		return;
	}
	header->tag = fw_get_bits(word, HIDDEN_REQUEST_TAG);
	header->address =
		(header->address & ~FW_HIDDEN_ADDRESS) | fw_get_bits(word, HIDDEN_ADDR) * 4;
}

/* In one store, which the cipher's load can be served from. */
FW_INLINE void
store_block(void *to, uint64_t low, uint64_t high)
{
	typedef uint64_t block __attribute__((vector_size(FW_AES_BLOCK), aligned(1), may_alias));

	*(block *)to = (block){low, high};
}

/* Lays out the text behind a first block that the caller has stored, and returns its size. */
FW_INLINE size_t
gather(struct message *message, const struct fw_txn_header *header, const uint8_t *payload,
       bool sealed)
{
	const uint8_t *enables = payload + header->beats * FW_BEAT;
	uint8_t *at = message->text + FW_AES_BLOCK;

	for (unsigned int beat = 0; beat < header->beats; beat++) {
		if (has_enables(header)) {
			if (beat > 0) {
				store_block(at, 0, 0);
				at += FW_AES_BLOCK;
			}
			memcpy(at - FW_AES_BLOCK + ENABLES_AT,
			       enables + (sealed ? (size_t)beat * BEAT_ENABLES
						 : plain_enables_at(header, beat)),
			       BEAT_ENABLES);
		}
		if (fw_likely(!is_poisoned(header, beat))) {
			fw_copy_fixed(at, payload + beat * FW_BEAT, FW_BEAT);
			at += FW_BEAT;
		}
	}
	return at - message->text;
}

/* The reverse. */
FW_INLINE void
scatter(uint8_t *payload, const struct fw_txn_header *header, const struct message *message,
	bool sealed)
{
	uint8_t *enables = payload + header->beats * FW_BEAT;
	const uint8_t *at = message->text + FW_AES_BLOCK;

	if (has_enables(header))
		memset(enables, 0, FW_HALF);
	for (unsigned int beat = 0; beat < header->beats; beat++) {
		if (has_enables(header)) {
			at += beat > 0 ? FW_AES_BLOCK : 0;
			memcpy(enables + (sealed ? (size_t)beat * BEAT_ENABLES
						 : plain_enables_at(header, beat)),
			       at - FW_AES_BLOCK + ENABLES_AT, BEAT_ENABLES);
		}
		if (fw_likely(!is_poisoned(header, beat))) {
			fw_copy_fixed(payload + beat * FW_BEAT, at, FW_BEAT);
			at += FW_BEAT;
		} else {
			memset(payload + beat * FW_BEAT, 0, FW_BEAT);
		}
	}
}

/* Encrypts or decrypts the message in place, and returns its tag. */
FW_INLINE uint64_t
apply(aes_gcm_enc_dec_t cipher, const struct fw_stream *stream, struct message *message,
      size_t length, size_t additional)
{
	struct gcm_context_data context;
	uint8_t iv[FW_AES_BLOCK];
	uint64_t tag;

	store_block(iv, 0, counter_half(stream->count, 0));
	cipher(&stream->key, &context, message->text, message->text, length, iv,
	       (const uint8_t *)message->additional, additional, (uint8_t *)&tag, sizeof(tag));
	return tag + (tag == 0);
}

/* Bulk data comes in WriteFulls of a whole block, which get code of their own. */
FW_INLINE bool
is_whole_write(const struct fw_txn_header *header)
{
	return header->kind == FW_REQUEST && header->command == FW_WRITE_FULL &&
	       header->beats == FW_MAX_BEATS && header->poisoned == 0;
}

/* The same header, with what is_whole_write() found as constants. */
FW_INLINE struct fw_txn_header
as_whole_write(struct fw_txn_header header)
{
	header.kind = FW_REQUEST;
	header.command = FW_WRITE_FULL;
	header.beats = FW_MAX_BEATS;
	header.poisoned = 0;
	return header;
}

FW_INLINE void
seal(struct fw_stream *stream, struct fw_txn *sealed, const struct fw_txn *plain,
     const struct fw_txn_header header)
{
	struct message message;
	const size_t additional = describe(&message, &header);
	size_t length;

	store_block(message.text, get_hidden(&header), 0);
	length = gather(&message, &header, plain->payload, false);
	if (fw_unlikely(stream->count == stream->rekey_after))
		roll_key(stream);
	fw_store64(sealed->auth_tag, apply(fw_gcm_encrypt, stream, &message, length, additional));
	stream->count++;
	sealed->header = plain->header;
	set_hidden(&sealed->header, fw_load64(message.text));
	scatter(sealed->payload, &header, &message, true);
}

FW_VECTORIZED void
fw_stream_seal(struct fw_stream *stream, struct fw_txn *sealed, const struct fw_txn *plain)
{
	if (is_whole_write(&plain->header))
		seal(stream, sealed, plain, as_whole_write(plain->header));
	else
		seal(stream, sealed, plain, plain->header);
}

static __attribute__((noinline)) void
look_ahead(struct fw_stream *stream)
{
	/* Counts past the key's last give key stream that is never used. */
	for (uint32_t i = 0; i < FW_STREAM_LOOKAHEAD; i++)
		store_block(stream->lookahead[(stream->count + i) % FW_STREAM_LOOKAHEAD], 0,
			    counter_half(stream->count + i, 0));
	fw_aes_blocks(&stream->key, stream->lookahead, FW_STREAM_LOOKAHEAD);
	stream->lookahead_end = stream->count + FW_STREAM_LOOKAHEAD;
}

/* Restores the padding around the enables of every beat but the first. */
static __attribute__((noinline)) void
pad_later_blocks(const struct fw_stream *stream, struct message *message,
		 const struct fw_txn_header *header)
{
	uint8_t key_stream[FW_MAX_BEATS - 1][FW_AES_BLOCK];
	uint32_t blocks[FW_MAX_BEATS - 1], block = 0;
	const unsigned int count = header->beats - 1;

	for (unsigned int i = 0; i < count; i++) {
		block += 1 + (is_poisoned(header, i) ? 0 : FW_BEAT / FW_AES_BLOCK);
		blocks[i] = block;
		store_block(key_stream[i], 0, counter_half(stream->count, block));
	}
	fw_aes_blocks(&stream->key, key_stream, count);
	for (unsigned int i = 0; i < count; i++) {
		uint8_t *at = message->text + (size_t)blocks[i] * FW_AES_BLOCK;

		memcpy(key_stream[i] + ENABLES_AT, at + ENABLES_AT, BEAT_ENABLES);
		memcpy(at, key_stream[i], FW_AES_BLOCK);
	}
}

/* What the hidden bits of a request's address could have made wrong. */
FW_INLINE bool
breaks_a_rule(struct fw_txn_header request)
{
	if (is_whole_write(&request))
		return request.address % FW_BLOCK != 0 || request.length != FW_BLOCK;
	return fw_request_fault(&request, false) != NULL;
}

FW_INLINE bool
open_txn(struct fw_stream *stream, struct fw_txn *txn, struct fw_txn_header header)
{
	struct message message;
	const size_t additional = describe(&message, &header);
	const uint64_t *key_stream;
	size_t length;

	if (fw_unlikely(stream->count == stream->rekey_after))
		roll_key(stream);
	if (fw_unlikely(stream->count == stream->lookahead_end))
		look_ahead(stream);
	/* Padding is not sent, but the tag covers it. Being zeros, its ciphertext is key stream. */
	key_stream = stream->lookahead[stream->count % FW_STREAM_LOOKAHEAD];
	store_block(message.text, (key_stream[0] & ~hidden_mask(&header)) | get_hidden(&header),
		    key_stream[1]);
	length = gather(&message, &header, txn->payload, true);
	if (has_enables(&header) && header.beats > 1)
		pad_later_blocks(stream, &message, &txn->header);
	if (apply(fw_gcm_decrypt, stream, &message, length, additional) != fw_load64(txn->auth_tag))
		return false;
	set_hidden(&header, fw_load64(message.text));
	if (header.kind == FW_REQUEST && breaks_a_rule(header))
		return false;
	if (header.kind != FW_REQUEST && header.beats == 0) {
		/* A write response has room for these, but its tag does not cover them. */
		txn->header.offset = 0;
		txn->header.last = false;
	}
	stream->count++;
	set_hidden(&txn->header, fw_load64(message.text));
	scatter(txn->payload, &header, &message, false);
	return true;
}

FW_VECTORIZED bool
fw_stream_open(struct fw_stream *stream, struct fw_txn *txn)
{
	if (is_whole_write(&txn->header))
		return open_txn(stream, txn, as_whole_write(txn->header));
	return open_txn(stream, txn, txn->header);
}
