/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Seals and opens transactions (section 9.5), on the thread that owns the stream. A single
 * transaction is treated as a run of one.
 */
#include "security/stream.h"

#include <assert.h>

#include "base/fatal.h"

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

/* The two parts of FW_ITEM_ADDR. */
#define ITEM_HIDDEN_ADDR 61, 46
#define ITEM_HIGH_ADDR 63, 62

#define REQUEST_WORDS 3 /* of additional data, before those of its beats */
#define ENABLES_AT 4	/* in their block */
#define BEAT_ENABLES 8
#define BEAT_BLOCKS (FW_BEAT / FW_AES_BLOCK)

/* The blocks of a message's key stream. */
enum {
	TAG_MASK,
	FIRST_BLOCK,
	REST
};

/* A run of whole blocks needs the most. */
#define KEY_STREAM_BLOCKS \
	(FW_LONGEST_SEALED_RUN * (FW_BLOCK / FW_AES_BLOCK + FW_GCM_WIDEST) + FW_GCM_OVERRUN)

_Static_assert(FW_MAX_BEATS *(1 + BEAT_BLOCKS) - 1 <= FW_GCM_LONGEST_REST, "any text fits");

/* Transactions in one of their two forms, plain or sealed. */
struct form {
	fw_run_item *items;
	uint8_t *base; /* of the items' places */
};

/* What the transactions of a run share. */
struct batch {
	const struct fw_txn_header *header;
	unsigned int count;
	bool is_request;
	bool is_scattered; /* its text is not simply its beats. Only a single transaction's may be
			    */
	struct fw_gcm_shape shape;
	unsigned int stride; /* from one message's key stream to the next */
	fw_aes_block *key_stream;
	fw_aes_block additional[FW_GCM_LONGEST_ADDITIONAL / FW_AES_BLOCK];
};

void
fw_stream_init(struct fw_stream *stream, const struct fw_key *master, unsigned int number,
	       uint64_t rekey_after)
{
	stream->rekey_after = rekey_after == 0 ? UINT32_MAX : FW_MIN(rekey_after, UINT32_MAX);
	stream->count = stream->rekey_after;
	stream->keys_used = 0;
	stream->number = number;
	stream->kernel = fw_gcm_kernels()[0];
	if (stream->kernel == NULL)
		fw_fatal("this CPU cannot encrypt");
	stream->master = *master;
	explicit_bzero(&stream->key, sizeof(stream->key));
}

static __attribute__((noinline)) void
roll_key(struct fw_stream *stream)
{
	const uint64_t info = htobe64(stream->keys_used++ * 4 + stream->number);
	struct fw_key key;

	fw_kdf(&key, &stream->master, &info, sizeof(info));
	stream->kernel->expand(&stream->key, &key);
	explicit_bzero(&key, sizeof(key));
	stream->count = 0;
}

void
fw_stream_seek(struct fw_stream *stream, uint64_t position)
{
	const uint64_t key_index = position / stream->rekey_after;

	if (stream->keys_used != key_index + 1) {
		stream->keys_used = key_index;
		roll_key(stream);
	}
	stream->count = position % stream->rekey_after;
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

/* Where a beat's enables lie in their half. Sealed, they lie as they would at address zero. */
FW_INLINE size_t
enables_at(uint64_t address, unsigned int beat)
{
	return (address / FW_BEAT + beat) % FW_MAX_BEATS * BEAT_ENABLES;
}

/* Leaves out what an item holds. */
FW_INLINE fw_u128
describe_request(const struct fw_txn_header *request)
{
	const unsigned int beats = request->beats;

	return fw_put_bits((request->length / 4 - 1) & 63, REQUEST_LEN) |
	       fw_put_bits(request->command, REQUEST_CMD) |
	       fw_put_bits((request->address & -FW_REGION) >> FW_HIDDEN_ADDRESS_BITS,
			   REQUEST_HIGH_ADDR) |
	       fw_put_bits(beats > 0 ? beats - 1 : request->read_beats, REQUEST_BEATS) |
	       fw_put_bits(request->dst, REQUEST_DST) | fw_put_bits(request->src, REQUEST_SRC) |
	       fw_put_bits(request->asi, REQUEST_ASI);
}

FW_INLINE uint32_t
describe_write_response(const struct fw_txn_header *response)
{
	return fw_put_bits(response->status, WRITE_STATUS) | fw_put_bits(response->dst, WRITE_DST) |
	       fw_put_bits(response->src, WRITE_SRC);
}

FW_INLINE uint32_t
describe_beat(const struct fw_txn_header *header, unsigned int beat)
{
	const bool is_final = beat + 1 == header->beats;

	if (header->kind == FW_REQUEST)
		return fw_put_bits(is_final, BEAT_LAST) | fw_put_bits(beat, BEAT_NUMBER) |
		       fw_put_bits(is_poisoned(header, beat), BEAT_POISONED);
	return fw_put_bits(header->last && is_final, BEAT_LAST) |
	       fw_put_bits((header->offset + beat) % FW_MAX_BEATS, BEAT_NUMBER) |
	       fw_put_bits(header->status, READ_STATUS) | fw_put_bits(header->beats - 1, READ_LEN) |
	       fw_put_bits(header->dst, READ_DST) | fw_put_bits(header->src, READ_SRC) |
	       fw_put_bits(is_poisoned(header, beat), READ_POISONED);
}

FW_INLINE fw_aes_block
as_block(fw_u128 bits)
{
	return (fw_aes_block){bits, bits >> 64};
}

/* Makes the additional data that a run shares, and returns its size. */
FW_INLINE unsigned int
describe(fw_aes_block *additional, const struct fw_txn_header *header)
{
	fw_u128 words = 0;

	for (unsigned int beat = header->beats; beat-- > 0;)
		words = words << 32 | describe_beat(header, beat);
	if (header->kind == FW_REQUEST) {
		additional[0] = as_block(describe_request(header) | words << 32 * REQUEST_WORDS);
		additional[1] = as_block(words >> (128 - 32 * REQUEST_WORDS));
		return sizeof(uint32_t) * (REQUEST_WORDS + header->beats);
	}
	additional[0] = as_block(header->beats > 0 ? words : describe_write_response(header));
	additional[1] = as_block(0);
	return sizeof(uint32_t) * FW_MAX(header->beats, 1);
}

/* The additional data that an item holds. */
FW_INLINE uint64_t
describe_item(const struct batch *batch, fw_run_item item)
{
	if (!batch->is_request)
		return 0;
	return fw_put_bits(fw_get_bits(item, FW_ITEM_META), REQUEST_META) |
	       fw_put_bits(fw_get_bits(item, FW_ITEM_ATTR), REQUEST_ATTR) |
	       fw_put_bits(fw_get_bits(item, ITEM_HIGH_ADDR), REQUEST_HIGH_ADDR);
}

/* The bits of the first block's first word that travel in the header. */
FW_INLINE uint64_t
hidden_of(const struct batch *batch, fw_run_item item)
{
	if (!batch->is_request)
		return fw_put_bits(fw_item_tag(item), HIDDEN_RESPONSE_TAG);
	return fw_put_bits(fw_get_bits(item, ITEM_HIDDEN_ADDR), HIDDEN_ADDR) |
	       fw_put_bits(fw_item_tag(item), HIDDEN_REQUEST_TAG);
}

/* The reverse. */
FW_INLINE fw_run_item
item_of(const struct batch *batch, uint64_t hidden)
{
	if (!batch->is_request)
		return fw_put_bits(fw_get_bits(hidden, HIDDEN_RESPONSE_TAG), FW_ITEM_TAG);
	return fw_put_bits(fw_get_bits(hidden, HIDDEN_ADDR), ITEM_HIDDEN_ADDR) |
	       fw_put_bits(fw_get_bits(hidden, HIDDEN_REQUEST_TAG), FW_ITEM_TAG);
}

/* The blocks of text between the first and a beat's data. Its enables are in the block before. */
FW_INLINE unsigned int
blocks_before(const struct fw_txn_header *header, unsigned int beat)
{
	const unsigned int poisoned = __builtin_popcount(header->poisoned & ((1U << beat) - 1));

	return (beat - poisoned) * BEAT_BLOCKS + (has_enables(header) ? beat : 0);
}

/* Where a beat's enables lie in a text, or in its key stream. */
FW_INLINE size_t
text_enables_at(const struct fw_txn_header *header, unsigned int beat)
{
	return (size_t)blocks_before(header, beat) * FW_AES_BLOCK + ENABLES_AT;
}

FW_INLINE struct batch
make_batch(const struct fw_stream *stream, const struct fw_txn_header *header, bool is_run,
	   fw_aes_block *key_stream)
{
	const unsigned int width = stream->kernel->width;
	struct batch batch = {
		.header = header,
		.count = is_run ? header->run_length : 1,
		.is_request = header->kind == FW_REQUEST,
		.is_scattered = !is_run && (has_enables(header) || header->poisoned != 0),
		.shape.rest_blocks = header->beats * BEAT_BLOCKS,
		.key_stream = key_stream,
	};

	if (batch.is_scattered && header->beats > 0)
		batch.shape.rest_blocks =
			blocks_before(header, header->beats) - has_enables(header);
	batch.stride = (REST + batch.shape.rest_blocks + width - 1) & -width;
	batch.shape.additional_bytes = describe(batch.additional, header);
	return batch;
}

FW_INLINE fw_aes_block *
key_stream_of(const struct batch *batch, unsigned int index)
{
	return batch->key_stream + (size_t)index * batch->stride;
}

FW_INLINE uint8_t *
data_of(struct form form, unsigned int index)
{
	return form.base + fw_get_bits(form.items[index], FW_ITEM_PLACE) * FW_HALF;
}

/* Makes key stream from transaction `first` on, until the key must roll. Returns where it ended. */
FW_INLINE unsigned int
advance(struct fw_stream *stream, const struct batch *batch, unsigned int first)
{
	unsigned int count;

	if (fw_unlikely(stream->count == stream->rekey_after))
		roll_key(stream);
	count = FW_MIN(batch->count - first, stream->rekey_after - stream->count);
	stream->kernel->key_stream(&stream->key, key_stream_of(batch, first), stream->count,
				   batch->stride, count);
	stream->count += count;
	return first + count;
}

/* ---- Encrypting and decrypting, which are the same ---- */

FW_INLINE fw_run_item
crypt_item(const struct batch *batch, unsigned int index, fw_run_item item)
{
	return item ^ item_of(batch, key_stream_of(batch, index)[FIRST_BLOCK][0]);
}

FW_INLINE void
crypt_beat(uint8_t *to, const uint8_t *from, const fw_aes_block *key_stream)
{
	for (size_t half = 0; half < FW_BEAT / FW_HALF; half++)
		((fw_bytes32 *)to)[half] =
			((const fw_bytes32 *)from)[half] ^ ((const fw_bytes32 *)key_stream)[half];
}

FW_INLINE void
crypt_beats(const struct batch *batch, unsigned int index, uint8_t *to, const uint8_t *from)
{
	const fw_aes_block *key_stream = key_stream_of(batch, index) + REST;

	for (size_t at = 0; at < batch->shape.rest_blocks; at += BEAT_BLOCKS)
		crypt_beat(to + at * FW_AES_BLOCK, from + at * FW_AES_BLOCK, key_stream + at);
}

/* The addresses say where the enables lie. Poisoned beats become zeros. */
FW_INLINE void
crypt_scattered(const struct batch *batch, uint8_t *to, uint64_t to_address, const uint8_t *from,
		uint64_t from_address)
{
	const struct fw_txn_header *header = batch->header;
	const uint8_t *key_stream = (const uint8_t *)&batch->key_stream[FIRST_BLOCK];
	const size_t beats = header->beats;
	uint8_t enables[FW_HALF];

	for (size_t beat = 0; beat < beats; beat++) {
		if (fw_unlikely(is_poisoned(header, beat)))
			memset(to + beat * FW_BEAT, 0, FW_BEAT);
		else
			crypt_beat(to + beat * FW_BEAT, from + beat * FW_BEAT,
				   &batch->key_stream[REST + blocks_before(header, beat)]);
	}
	if (!has_enables(header))
		return;
	memcpy(enables, from + beats * FW_BEAT, FW_HALF);
	memset(to + beats * FW_BEAT, 0, FW_HALF);
	for (size_t beat = 0; beat < beats; beat++)
		fw_store64(to + beats * FW_BEAT + enables_at(to_address, beat),
			   fw_load64(enables + enables_at(from_address, beat)) ^
				   fw_load64(key_stream + text_enables_at(header, beat)));
}

/* ---- Authenticating ---- */

/* Puts a sealed payload into a text that has only its first block yet. */
FW_INLINE void
gather(const struct batch *batch, fw_aes_block *text, const uint8_t *payload)
{
	const struct fw_txn_header *header = batch->header;
	const uint8_t *enables = payload + header->beats * FW_BEAT;

	for (size_t beat = 0; beat < header->beats; beat++) {
		const unsigned int at = blocks_before(header, beat);

		if (has_enables(header)) {
			if (beat > 0)
				text[at] = batch->key_stream[FIRST_BLOCK + at];
			memcpy((uint8_t *)text + text_enables_at(header, beat),
			       enables + enables_at(0, beat), BEAT_ENABLES);
		}
		if (fw_likely(!is_poisoned(header, beat)))
			fw_copy_fixed((uint8_t *)&text[1 + at], payload + beat * FW_BEAT, FW_BEAT);
	}
	memset(&text[1 + batch->shape.rest_blocks], 0, (FW_GCM_WIDEST - 1) * sizeof(*text));
}

/*
 * Computes the tags of the transactions from `first` to before `end`. Padding is not sent, but a
 * tag covers it. Being zeros, its ciphertext is key stream.
 */
FW_INLINE void
authenticate(const struct fw_stream *stream, const struct batch *batch, unsigned int first,
	     unsigned int end, struct form sealed, uint64_t *tags)
{
	const uint64_t padding = ~hidden_of(batch, UINT64_MAX);
	struct fw_gcm_head heads[FW_LONGEST_SEALED_RUN] FW_ALIGNED;
	const uint8_t *rests[FW_LONGEST_SEALED_RUN];
	fw_aes_block text[FW_GCM_LONGEST_REST + FW_GCM_WIDEST];

	for (unsigned int i = first; i < end; i++) {
		const fw_run_item item = sealed.items[i];

		heads[i] = (struct fw_gcm_head){
			.additional = {batch->additional[0] |
					       (fw_aes_block){describe_item(batch, item)},
				       batch->additional[1]},
			.first = (key_stream_of(batch, i)[FIRST_BLOCK] &
				  (fw_aes_block){padding, UINT64_MAX}) |
				 (fw_aes_block){hidden_of(batch, item)},
			.lengths = fw_gcm_lengths(batch->shape),
		};
		if (batch->shape.rest_blocks > 0)
			rests[i] = data_of(sealed, i);
	}
	if (batch->is_scattered) {
		text[0] = heads[0].first;
		gather(batch, text, sealed.base);
		heads[0].first = text[0];
		rests[0] = (const uint8_t *)&text[1];
	}
	stream->kernel->hash(&stream->key, tags + first, heads + first, rests + first, batch->shape,
			     end - first);
	for (unsigned int i = first; i < end; i++) {
		const uint64_t tag = tags[i] ^ key_stream_of(batch, i)[TAG_MASK][0];

		tags[i] = tag + (tag == 0);
	}
}

/* ---- Sealing ---- */

/* `sealed` starts with the plain items, but with places of its own. */
FW_INLINE void
seal(struct fw_stream *stream, const struct batch *batch, struct form sealed, struct form plain,
     uint64_t *tags)
{
	for (unsigned int first = 0, end; first < batch->count; first = end) {
		end = advance(stream, batch, first);
		for (unsigned int i = first; i < end; i++) {
			if (batch->is_scattered)
				crypt_scattered(batch, sealed.base, 0, plain.base,
						batch->header->address);
			else if (batch->shape.rest_blocks > 0)
				crypt_beats(batch, i, data_of(sealed, i), data_of(plain, i));
			sealed.items[i] = crypt_item(batch, i, sealed.items[i]);
		}
		authenticate(stream, batch, first, end, sealed, tags);
	}
}

FW_VECTORIZED void
fw_stream_seal(struct fw_stream *stream, struct fw_txn *sealed, const struct fw_txn *plain)
{
	fw_aes_block key_stream[KEY_STREAM_BLOCKS] FW_ALIGNED;
	const struct batch batch = make_batch(stream, &plain->header, false, key_stream);
	fw_run_item item = fw_item_of(&plain->header);
	uint64_t tag;

	seal(stream, &batch, (struct form){&item, sealed->payload},
	     (struct form){&item, (uint8_t *)plain->payload}, &tag);
	sealed->header = plain->header;
	fw_item_apply(&sealed->header, item);
	fw_store64(sealed->auth_tag, tag);
}

FW_INLINE struct form
form_of(const struct fw_txn *run)
{
	return (struct form){(fw_run_item *)run->items,
			     run->header.beats > 0 ? run->slab->bytes : (uint8_t *)run->payload};
}

FW_INLINE bool
has_run_shape(const struct fw_txn_header *header)
{
	return header->run_length > 0 && header->run_length <= FW_LONGEST_SEALED_RUN &&
	       !has_enables(header) && header->poisoned == 0;
}

/* `sealed` has its header and its places. */
static FW_VECTORIZED void
seal_run(struct fw_stream *stream, struct fw_txn *sealed, const struct fw_txn *plain)
{
	fw_aes_block key_stream[KEY_STREAM_BLOCKS] FW_ALIGNED;
	const struct batch batch = make_batch(stream, &plain->header, true, key_stream);
	uint64_t *tags = fw_run_auth_tags(sealed);

	assert(has_run_shape(&plain->header));
	seal(stream, &batch, form_of(sealed), form_of(plain), tags);
	fw_item_apply(&sealed->header, sealed->items[0]);
	fw_store64(sealed->auth_tag, tags[0]);
}

void
fw_stream_seal_run(struct fw_stream *stream, struct fw_txn *sealed, uint8_t *data,
		   const struct fw_txn *plain)
{
	const unsigned int count = plain->header.run_length, halves = plain->header.halves;
	fw_run_item place = halves > 0 ? fw_item_place(sealed->slab, data) : 0;

	sealed->header = plain->header;
	for (unsigned int i = 0; i < count; i++, place += halves)
		sealed->items[i] =
			plain->items[i] - fw_get_bits(plain->items[i], FW_ITEM_PLACE) + place;
	seal_run(stream, sealed, plain);
}

void
fw_stream_seal_run_in_place(struct fw_stream *stream, struct fw_txn *run)
{
	seal_run(stream, run, run);
}

/* ---- Opening ---- */

/* Of all that an item holds, the rules look only at where in its block the request starts. */
FW_INLINE bool
keeps_the_rules(const struct batch *batch, struct form sealed)
{
	uint64_t checked = FW_BLOCK;

	for (unsigned int i = 0; i < batch->count; i++) {
		const fw_run_item item = crypt_item(batch, i, sealed.items[i]);
		const uint64_t start = fw_item_address(batch->header, item) % FW_BLOCK;
		struct fw_txn_header request;

		if (start == checked)
			continue;
		request = *batch->header;
		fw_item_apply(&request, item);
		if (fw_request_fault(&request, false) != NULL)
			return false;
		checked = start;
	}
	return true;
}

/* Nothing is decrypted until all has been checked. */
FW_INLINE bool
open_batch(struct fw_stream *stream, const struct batch *batch, struct fw_txn_header *header,
	   struct form form, const void *tags)
{
	const uint64_t position = fw_stream_position(stream);
	uint64_t wanted[FW_LONGEST_SEALED_RUN], difference = 0;

	for (unsigned int first = 0, end; first < batch->count; first = end) {
		end = advance(stream, batch, first);
		authenticate(stream, batch, first, end, form, wanted);
	}
	for (unsigned int i = 0; i < batch->count; i++)
		difference |= wanted[i] ^ fw_load64((const uint64_t *)tags + i);
	if (difference != 0 || (batch->is_request && !keeps_the_rules(batch, form))) {
		fw_stream_seek(stream, position);
		return false;
	}
	for (unsigned int i = 0; i < batch->count; i++) {
		if (!batch->is_scattered && batch->shape.rest_blocks > 0)
			crypt_beats(batch, i, data_of(form, i), data_of(form, i));
		form.items[i] = crypt_item(batch, i, form.items[i]);
	}
	fw_item_apply(header, form.items[0]);
	if (batch->is_scattered)
		crypt_scattered(batch, form.base, header->address, form.base, 0);
	if (!batch->is_request && header->beats == 0) {
		/* A write response has room for these, but its tag does not cover them. */
		header->offset = 0;
		header->last = false;
	}
	return true;
}

FW_VECTORIZED bool
fw_stream_open(struct fw_stream *stream, struct fw_txn *txn)
{
	fw_aes_block key_stream[KEY_STREAM_BLOCKS] FW_ALIGNED;
	const struct batch batch = make_batch(stream, &txn->header, false, key_stream);
	fw_run_item item = fw_item_of(&txn->header);

	return open_batch(stream, &batch, &txn->header, (struct form){&item, txn->payload},
			  txn->auth_tag);
}

FW_VECTORIZED bool
fw_stream_open_run(struct fw_stream *stream, struct fw_txn *run)
{
	fw_aes_block key_stream[KEY_STREAM_BLOCKS] FW_ALIGNED;
	const struct batch batch = make_batch(stream, &run->header, true, key_stream);

	return has_run_shape(&run->header) && fw_txn_is_sealed(run) &&
	       open_batch(stream, &batch, &run->header, form_of(run), fw_run_auth_tags(run));
}
