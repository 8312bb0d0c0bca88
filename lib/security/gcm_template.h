/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The AES-GCM kernel, for any width and on any thread. The file that includes it defines
 * KERNEL_NAME, KERNEL_TARGET, WIDTH in blocks, and these:
 *
 *   INTRINSIC(name)      the intrinsic of that name for this width
 *   AES_ROUND(blocks, round_keys), and likewise AES_LAST_ROUND
 *   CLMUL(a, b, halves)  the carry-less product of one half of each block
 *   BROADCAST(block)     a vector of copies
 *   JOIN(blocks)         a vector of these, which it loads one by one
 *
 * GHASH is computed as POLYVAL of blocks whose bytes are reversed (RFC 8452, appendix A). Each
 * block is multiplied by its own power of the hash key, so a message needs only one reduction.
 */
#pragma once

#include <immintrin.h>
#include <string.h>

#include "security/gcm.h"

#define TARGETED __attribute__((target(KERNEL_TARGET)))
#define VECTOR_INLINE FW_INLINE TARGETED
#define UNROLLED _Pragma("GCC unroll 16")

/* Vectors that are encrypted side by side, to hide the latency of a round. */
#define MANY 9
#define FEW 3

#define HEAD_BLOCKS (sizeof(struct fw_gcm_head) / FW_AES_BLOCK)
#define POLYNOMIAL UINT64_C(0xc200000000000000) /* the terms x^127, x^126 and x^121 */

_Static_assert((FEW - 1) * WIDTH <= FW_GCM_OVERRUN, "callers leave room for the last vectors");

typedef long long vector __attribute__((vector_size(WIDTH * FW_AES_BLOCK)));
typedef vector stored_vector __attribute__((aligned(1), may_alias));

VECTOR_INLINE vector
load(const void *from)
{
	return *(const stored_vector *)from;
}

VECTOR_INLINE vector
each_block(uint64_t low, uint64_t high)
{
	return BROADCAST(((__m128i)(fw_aes_block){low, high}));
}

VECTOR_INLINE fw_aes_block
block_of(vector blocks, unsigned int index)
{
	const union {
		vector whole;
		fw_aes_block blocks[WIDTH];
	} parts = {blocks};

	return parts.blocks[index];
}

VECTOR_INLINE vector
reverse_bytes(vector blocks)
{
	return INTRINSIC(shuffle_epi8)(blocks, each_block(0x08090a0b0c0d0e0f, 0x0001020304050607));
}

VECTOR_INLINE vector
swap_halves(vector blocks)
{
	return INTRINSIC(shuffle_epi32)(blocks, 0x4e);
}

/* ---- AES ---- */

VECTOR_INLINE void
encrypt_vectors(const struct fw_gcm_key *key, vector *vectors, unsigned int count)
{
	UNROLLED
	for (unsigned int round = 0; round <= FW_AES_ROUNDS; round++) {
		const vector round_key = BROADCAST((__m128i)key->round_keys[round]);

		UNROLLED
		for (unsigned int i = 0; i < count; i++) {
			if (round == 0)
				vectors[i] ^= round_key;
			else if (round < FW_AES_ROUNDS)
				vectors[i] = AES_ROUND(vectors[i], round_key);
			else
				vectors[i] = AES_LAST_ROUND(vectors[i], round_key);
		}
	}
}

/* Counter blocks, with their bytes reversed so that they can be added to. */
struct counters {
	vector next;
	vector first; /* of the present message */
	unsigned int stride, left;
};

VECTOR_INLINE vector
next_counters(struct counters *counters)
{
	const vector blocks = reverse_bytes(counters->next);

	counters->next += each_block(WIDTH, 0);
	counters->left -= WIDTH;
	if (counters->left == 0) {
		counters->first += each_block(UINT64_C(1) << 32, 0);
		counters->next = counters->first;
		counters->left = counters->stride;
	}
	return blocks;
}

VECTOR_INLINE fw_aes_block *
encrypt_counters(const struct fw_gcm_key *key, fw_aes_block *out, struct counters *counters,
		 unsigned int count)
{
	vector vectors[MANY];

	UNROLLED
	for (unsigned int i = 0; i < count; i++)
		vectors[i] = next_counters(counters);
	encrypt_vectors(key, vectors, count);
	UNROLLED
	for (unsigned int i = 0; i < count; i++, out += WIDTH)
		*(stored_vector *)out = vectors[i];
	return out;
}

static TARGETED void
key_stream(const struct fw_gcm_key *key, fw_aes_block *out, uint32_t iv, unsigned int stride,
	   unsigned int count)
{
	static const fw_aes_block from_one[FW_GCM_WIDEST] = {{1}, {2}, {3}, {4}};
	const vector first = load(from_one) + each_block((uint64_t)iv << 32, 0);
	const fw_aes_block *end = out + (size_t)stride * count;
	struct counters counters = {first, first, stride, stride};

	while (end - out > (ptrdiff_t)(MANY - FEW) * WIDTH)
		out = encrypt_counters(key, out, &counters, MANY);
	while (out < end)
		out = encrypt_counters(key, out, &counters, FEW);
}

/* ---- GHASH ---- */

/* A sum of products, in Karatsuba's three parts. */
struct sum {
	vector low, middle, high;
};

VECTOR_INLINE void
add_product(struct sum *sum, vector a, vector b)
{
	sum->low ^= CLMUL(a, b, 0x00);
	sum->middle ^= CLMUL(a ^ swap_halves(a), b ^ swap_halves(b), 0x00);
	sum->high ^= CLMUL(a, b, 0x11);
}

/* A Montgomery reduction, which divides by x^64 twice. */
VECTOR_INLINE vector
reduce(struct sum sum)
{
	const vector polynomial = each_block(POLYNOMIAL, 0);
	const vector middle = sum.middle ^ sum.low ^ sum.high ^ swap_halves(sum.low) ^
			      CLMUL(sum.low, polynomial, 0x00);

	return sum.high ^ swap_halves(middle) ^ CLMUL(middle, polynomial, 0x00);
}

VECTOR_INLINE const fw_aes_block *
power(const struct fw_gcm_key *key, unsigned int exponent)
{
	return &key->powers[FW_GCM_POWERS - exponent];
}

/* A head has only just been stored, block by block. A wider load would have to wait for that. */
VECTOR_INLINE vector
load_head(const struct fw_gcm_head *head, size_t at)
{
	return JOIN((const __m128i *)head + at);
}

static TARGETED void
hash(const struct fw_gcm_key *key, uint64_t *out, const struct fw_gcm_head *heads,
     const uint8_t *const *rests, struct fw_gcm_shape shape, unsigned int count)
{
	const unsigned int rest = shape.rest_blocks;
	const fw_aes_block *rest_powers = power(key, rest + 1);
	const struct fw_gcm_head head_powers = {
		.additional = {*power(key, rest + (shape.additional_bytes > FW_AES_BLOCK ? 4 : 3)),
			       *power(key, rest + 3)},
		.first = *power(key, rest + 2),
		.lengths = *power(key, 1),
	};

	for (unsigned int i = 0; i < count; i++) {
		struct sum sum = {0};
		fw_aes_block total = {0};
		vector reduced;

		UNROLLED
		for (size_t at = 0; at < HEAD_BLOCKS; at += WIDTH)
			add_product(&sum, reverse_bytes(load_head(&heads[i], at)),
				    load_head(&head_powers, at));
		for (size_t at = 0; at < rest; at += WIDTH)
			add_product(&sum, reverse_bytes(load(rests[i] + at * FW_AES_BLOCK)),
				    load(rest_powers + at));
		reduced = reduce(sum);
		UNROLLED
		for (unsigned int block = 0; block < WIDTH; block++)
			total ^= block_of(reduced, block);
		out[i] = be64toh(total[1]);
	}
}

/* ---- Keys ---- */

/* FIPS 197, section 5.2. Of four equal words, a last round is SubWord and an XOR. */
VECTOR_INLINE void
expand_round_keys(fw_aes_block *round_keys, const struct fw_key *key)
{
	memcpy(round_keys, key->bytes, sizeof(key->bytes));
	for (unsigned int round = 2; round <= FW_AES_ROUNDS; round++) {
		const bool rotates = round % 2 == 0;
		const __m128i last_word =
			_mm_shuffle_epi8((__m128i)round_keys[round - 1],
					 _mm_set1_epi32(rotates ? 0x0c0f0e0d : 0x0f0e0d0c));
		const __m128i constant = _mm_set1_epi32(rotates ? 1 << (round / 2 - 1) : 0);
		__m128i words = (__m128i)round_keys[round - 2];

		words ^= _mm_slli_si128(words, 4);
		words ^= _mm_slli_si128(words, 8);
		round_keys[round] =
			(fw_aes_block)(words ^ _mm_aesenclast_si128(last_word, constant));
	}
}

VECTOR_INLINE vector
times_x(fw_aes_block block)
{
	const uint64_t overflow = -(block[1] >> 63);

	return each_block(block[0] << 1 ^ (overflow & 1),
			  (block[1] << 1 | block[0] >> 63) ^ (overflow & POLYNOMIAL));
}

static TARGETED void
expand(struct fw_gcm_key *expanded, const struct fw_key *key)
{
	vector hash_key = {0}, product;

	*expanded = (struct fw_gcm_key){0};
	expand_round_keys(expanded->round_keys, key);
	encrypt_vectors(expanded, &hash_key, 1);
	product = hash_key = times_x(block_of(reverse_bytes(hash_key), 0));
	for (unsigned int exponent = 1; exponent <= FW_GCM_POWERS; exponent++) {
		struct sum sum = {0};

		expanded->powers[FW_GCM_POWERS - exponent] = block_of(product, 0);
		add_product(&sum, product, hash_key);
		product = reduce(sum);
	}
}

const struct fw_gcm_kernel KERNEL_NAME = {WIDTH, expand, key_stream, hash};
