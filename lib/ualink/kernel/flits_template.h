/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Packs and unpacks flits, for any width and on any thread. The file that includes it defines
 * KERNEL_TARGET, VECTOR_BYTES, STREAM(to, bytes) for a non-temporal store, and CLMUL(a, b, halves)
 * if the CPU can multiply without carries.
 *
 * Bytes are moved and their CRC is taken from the same registers, so a flit is read once. A general
 * CRC folds its input in a chain. A flit has one length, so here each 64-bit word is multiplied by
 * its own power of x instead. No product waits for another, and one reduction ends it. Polynomials
 * are bit-reflected: bit 0 is the highest power.
 */
#pragma once

#include <immintrin.h>
#include <isa-l/crc.h>

#include "ualink/carrier/carrier.h"
#include "ualink/dl/segments.h"
#include "ualink/kernel/kernel.h"
#include "ualink/kernel/tables.h"

#define TARGETED __attribute__((target(KERNEL_TARGET)))
#define LANES (VECTOR_BYTES / FW_SECTOR)
#define LAST_LINE (FW_FLIT - FW_CACHE_LINE)
#define LAST_VECTOR (FW_FLIT - VECTOR_BYTES)

typedef uint32_t vector __attribute__((vector_size(VECTOR_BYTES)));
typedef vector stored_vector __attribute__((aligned(1), may_alias));

FW_INLINE uint32_t
reverse_bits(uint32_t value)
{
	value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
	value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
	value = (value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f);
	return __builtin_bswap32(value);
}

/* The lanes of the last vector, from byte `at` of the flit on. */
FW_INLINE TARGETED vector
lanes_from(size_t at)
{
	vector mask = {0};

#pragma GCC unroll 4
	for (size_t lane = (at - LAST_VECTOR) / FW_SECTOR; lane < LANES; lane++)
		mask[lane] = UINT32_MAX;
	return mask;
}

#ifdef CLMUL
/* For Barrett's reduction: x^95 divided by the polynomial, and the polynomial with its top term. */
#define QUOTIENT 0xb4e5b025f7011641
#define DIVISOR 0x1db710641

/* `bytes` lie at `at` in their flit. */
FW_INLINE TARGETED vector
add_to_crc(vector sum, vector bytes, size_t at)
{
	const vector powers = *(const stored_vector *)&fw_crc_powers[at / sizeof(uint64_t)];

	if (at == LAST_VECTOR)
		bytes &= ~lanes_from(FW_FLIT_CRC_AT);
	sum ^= (vector)CLMUL(bytes, powers, 0x00) ^ (vector)CLMUL(bytes, powers, 0x11);
	/* Otherwise GCC makes all the products first, and spills them. */
	__asm__("" : "+v"(sum));
	return sum;
}

FW_INLINE TARGETED uint32_t
finish_crc(vector sums, const uint8_t *flit FW_UNUSED)
{
	const __m128i barrett = _mm_set_epi64x(DIVISOR, (long long)QUOTIENT);
	__m128i parts[VECTOR_BYTES / sizeof(__m128i)], sum = {0};

	memcpy(parts, &sums, sizeof(parts));
	for (size_t part = 0; part < FW_COUNT(parts); part++)
		sum ^= parts[part];
	sum ^= _mm_clmulepi64_si128(_mm_clmulepi64_si128(sum, barrett, 0x00), barrett, 0x10);
	return reverse_bits(_mm_extract_epi32(sum, 2) ^ fw_crc_of_zeros);
}
#else
#define add_to_crc(sum, bytes, at) (sum)

FW_INLINE uint32_t
finish_crc(vector sums FW_UNUSED, const uint8_t *flit)
{
	static const uint8_t field[FW_FLIT - FW_FLIT_CRC_AT];

	return reverse_bits(
		crc32_gzip_refl(crc32_gzip_refl(0, flit, FW_FLIT_CRC_AT), field, sizeof(field)));
}
#endif

static TARGETED uint32_t
find_crc(const uint8_t *flit)
{
	vector sum = {0};

#pragma GCC unroll 40
	for (size_t at = 0; at < FW_FLIT; at += VECTOR_BYTES)
		sum = add_to_crc(sum, *(const stored_vector *)(flit + at), at);
	return finish_crc(sum, flit);
}

/* Where the bytes at `at` in a flit lie among its sectors, but for the short pieces. */
FW_INLINE size_t
in_sectors(size_t at)
{
	return at - (at >= FW_CACHE_LINE) * FW_SECTOR - (at >= LAST_LINE) * FW_SECTOR;
}

/* The flit to fetch meanwhile, if so many are left. Past the frame lies what another core may have.
 */
FW_INLINE const uint8_t *
flit_ahead(const uint8_t *flit, unsigned int left)
{
	return left > FW_FLITS_AHEAD ? flit + FW_FLITS_AHEAD * FW_FLIT : flit;
}

/* It may write a sector too many. Returns the sum for its CRC. */
FW_INLINE TARGETED vector
unpack_flit(uint8_t *restrict sectors, const uint8_t *restrict flit, const uint8_t *ahead,
	    bool has_crc)
{
	vector sum = {0};

#pragma GCC unroll 40
	for (size_t at = 0; at < FW_FLIT; at += VECTOR_BYTES) {
		const vector bytes = *(const stored_vector *)(flit + at);

		if (at % FW_CACHE_LINE == 0)
			__builtin_prefetch(ahead + at);
		*(stored_vector *)(sectors + in_sectors(at)) = bytes;
		/* This one has just covered the last sector of the one before. */
		if (at > 0 && in_sectors(at) == in_sectors(at - FW_SECTOR))
			memcpy(sectors + in_sectors(at), flit + at - FW_SECTOR, FW_SECTOR);
		if (has_crc)
			sum = add_to_crc(sum, bytes, at);
	}
#pragma GCC unroll 16
	for (size_t index = FW_LONG_PIECES; index < FW_COUNT(fw_flit_pieces); index++) {
		const struct fw_flit_piece piece = fw_flit_pieces[index];

		memcpy(sectors + piece.in_sectors, flit + piece.in_flit, piece.length);
	}
	return sum;
}

/* Finishing a CRC is a long chain, so those of a frame are done together, where they overlap. */
FW_INLINE TARGETED unsigned int
unpack_flits(const uint8_t *flits, unsigned int most, struct fw_tl_stream *stream, bool has_crcs)
{
	uint8_t *const bytes = stream->bytes;
	uint32_t tails[FW_MAX_FRAME_FLITS + 1], count = 0, intact = 0;
	vector sums[FW_MAX_FRAME_FLITS];

	tails[0] = stream->tail;
	for (const uint8_t *flit = flits; count < most; count++, flit += FW_FLIT) {
		const int length =
			fw_plain_flit_length(fw_flit_segment_headers(flit), tails[count]);

		if (fw_unlikely(length < 0))
			break;
		sums[count] = unpack_flit(bytes + tails[count], flit,
					  flit_ahead(flit, most - count), has_crcs);
		tails[count + 1] = tails[count] + length;
	}
	if (!has_crcs)
		intact = count;
	while (intact < count &&
	       finish_crc(sums[intact], flits) == fw_load32(flits + FW_FLIT_CRC_AT)) {
		intact++;
		flits += FW_FLIT;
	}
	stream->tail = tails[intact];
	return intact;
}

static TARGETED unsigned int
unpack(const uint8_t *flits, unsigned int most, struct fw_tl_stream *stream, bool has_crcs)
{
	return has_crcs ? unpack_flits(flits, most, stream, true)
			: unpack_flits(flits, most, stream, false);
}

/* Replaces `length` bytes of the word at `at`, if they lie in it. */
FW_INLINE uint32_t
patch(uint32_t word, size_t at, size_t in_flit, size_t length, uint32_t value)
{
	const uint32_t mask = UINT32_MAX >> 8 * (FW_SECTOR - length) << in_flit % FW_SECTOR * 8;

	if (in_flit - at >= FW_SECTOR)
		return word;
	return (word & ~mask) | (value << in_flit % FW_SECTOR * 8 & mask);
}

/* One of the words of a flit that have headers or short pieces. The loops fold to a few shifts. */
FW_INLINE uint32_t
mixed_word(const uint8_t *sectors, size_t at, uint64_t segment_headers, uint32_t header)
{
	uint32_t word = at == FW_FLIT_HEADER_AT ? header : fw_load32(sectors + in_sectors(at));

#pragma GCC unroll 16
	for (size_t index = FW_LONG_PIECES; index < FW_COUNT(fw_flit_pieces); index++) {
		const struct fw_flit_piece piece = fw_flit_pieces[index];

		word = patch(word, at, piece.in_flit, piece.length,
			     fw_load32(sectors + piece.in_sectors));
	}
#pragma GCC unroll 5
	for (unsigned int n = 0; n < FW_SEGMENTS; n++)
		word = patch(word, at, FW_SEGMENT_HEADER_AT(n), 1, segment_headers >> 8 * n);
	return word;
}

/*
 * All but the CRC, for which it returns the sum. A non-temporal store must fill its line, so a line
 * that lacks its CRC goes to `last_line` instead.
 */
FW_INLINE TARGETED vector
pack_flit(uint8_t *restrict flit, const uint8_t *restrict sectors, uint64_t segment_headers,
	  uint32_t header, const uint8_t *ahead, uint8_t *last_line, unsigned int options)
{
	vector sum = {0};

#pragma GCC unroll 40
	for (size_t at = 0; at < FW_FLIT; at += VECTOR_BYTES) {
		vector bytes = *(const stored_vector *)(sectors + in_sectors(at));

		if (at % FW_CACHE_LINE == 0 && !(options & FW_PACK_PAST_CACHES))
			fw_prefetch_to_write(ahead, at);
		if (at % FW_CACHE_LINE == 0 && at > 0)
			bytes[0] = mixed_word(sectors, at, segment_headers, header);
		if (at == LAST_VECTOR) {
			vector last = {0};

#pragma GCC unroll 3
			for (size_t word = FW_FLIT_HEADER_AT; word < FW_FLIT_CRC_AT;
			     word += FW_SECTOR)
				last[(word - at) / FW_SECTOR] =
					mixed_word(sectors, word, 0, header);
			bytes = (bytes & ~lanes_from(FW_FLIT_HEADER_AT)) | last;
		}
		if (!(options & FW_PACK_PAST_CACHES))
			*(stored_vector *)(flit + at) = bytes;
		else if (at < LAST_LINE || options & FW_PACK_WITHOUT_CRCS)
			STREAM(flit + at, bytes);
		else
			*(stored_vector *)(last_line + at - LAST_LINE) = bytes;
		if (!(options & FW_PACK_WITHOUT_CRCS))
			sum = add_to_crc(sum, bytes, at);
	}
	return sum;
}

FW_INLINE TARGETED void
stream_last_line(uint8_t *flit, const uint8_t *line, uint32_t crc)
{
#pragma GCC unroll 4
	for (size_t at = LAST_LINE; at < FW_FLIT; at += VECTOR_BYTES) {
		vector bytes = *(const stored_vector *)(line + at - LAST_LINE);

		if (at == LAST_VECTOR)
			bytes |= lanes_from(FW_FLIT_CRC_AT) & crc;
		STREAM(flit + at, bytes);
	}
}

FW_INLINE TARGETED void
pack_flits(uint8_t *flits, unsigned int count, struct fw_tl_stream *stream, const uint32_t *headers,
	   unsigned int options)
{
	uint8_t *const bytes = stream->bytes;
	const uint32_t tail = stream->tail;
	uint8_t last_lines[FW_MAX_FRAME_FLITS][FW_CACHE_LINE];
	vector sums[FW_MAX_FRAME_FLITS];
	uint32_t head = stream->head;

	if (head + count * FW_FLIT_PAYLOAD > tail)
		memset(bytes + tail, 0, head + count * FW_FLIT_PAYLOAD - tail);
	for (unsigned int index = 0; index < count; index++, head += FW_FLIT_PAYLOAD) {
		uint8_t *flit = flits + index * FW_FLIT;

		sums[index] =
			pack_flit(flit, bytes + head, fw_plain_segment_headers(head, tail - head),
				  headers[index], flit_ahead(flit, count - index),
				  last_lines[index], options);
	}
	stream->head = FW_MIN(head, tail);
	for (unsigned int index = 0; index < count && !(options & FW_PACK_WITHOUT_CRCS); index++) {
		uint8_t *flit = flits + index * FW_FLIT;

		if (options & FW_PACK_PAST_CACHES)
			stream_last_line(flit, last_lines[index], finish_crc(sums[index], flit));
		else
			fw_store32(flit + FW_FLIT_CRC_AT, finish_crc(sums[index], flit));
	}
}

static TARGETED void
pack(uint8_t *flits, unsigned int count, struct fw_tl_stream *stream, const uint32_t *headers,
     unsigned int options)
{
	if (options == (FW_PACK_WITHOUT_CRCS | FW_PACK_PAST_CACHES))
		pack_flits(flits, count, stream, headers,
			   FW_PACK_WITHOUT_CRCS | FW_PACK_PAST_CACHES);
	else if (options == FW_PACK_WITHOUT_CRCS)
		pack_flits(flits, count, stream, headers, FW_PACK_WITHOUT_CRCS);
#ifdef CLMUL /* the library would have to read the flits back */
	else if (options == FW_PACK_PAST_CACHES)
		pack_flits(flits, count, stream, headers, FW_PACK_PAST_CACHES);
#endif
	else
		pack_flits(flits, count, stream, headers, 0);
}
