/* SPDX-License-Identifier: Apache-2.0 */
/* Tests the layout, CRC and packing of DL flits, and the frames that carry them. */
#include <zlib.h>

#include "base/testing.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/pack.h"

#define SECTOR(number, byte) (4 * (number) + (byte))

/* The table of docs/wire.md: the first and last byte in the flit, and the first in the sectors. */
static const struct {
	uint16_t first, last, from;
} runs[] = {
	{0, 63, SECTOR(0, 0)},	    {64, 66, SECTOR(31, 0)},	{68, 127, SECTOR(16, 0)},
	{128, 130, SECTOR(47, 0)},  {131, 131, SECTOR(31, 3)},	{132, 191, SECTOR(32, 0)},
	{192, 193, SECTOR(63, 0)},  {194, 194, SECTOR(47, 3)},	{196, 255, SECTOR(48, 0)},
	{256, 257, SECTOR(79, 0)},  {258, 259, SECTOR(63, 2)},	{260, 319, SECTOR(64, 0)},
	{320, 320, SECTOR(95, 0)},  {321, 322, SECTOR(79, 2)},	{324, 383, SECTOR(80, 0)},
	{384, 384, SECTOR(111, 0)}, {385, 387, SECTOR(95, 1)},	{388, 447, SECTOR(96, 0)},
	{448, 450, SECTOR(111, 1)}, {452, 511, SECTOR(112, 0)}, {512, 575, SECTOR(127, 0)},
	{576, 578, SECTOR(156, 0)}, {580, 623, SECTOR(143, 0)}, {627, 627, SECTOR(156, 3)},
	{628, 635, SECTOR(154, 0)},
};
static const uint16_t segment_header_at[] = {67, 195, 323, 451, 579};
static const uint8_t first_sector_of[] = {0, 32, 64, 96, 127, 157};

static void
sectors_lie_where_the_table_says(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(20); seed++) {
		uint8_t sectors[FW_FLIT_PAYLOAD], again[FW_FLIT_PAYLOAD], flit[FW_FLIT];
		struct fw_random random = {seed};
		const uint64_t headers = fw_random_next(&random) >> 24;
		size_t covered = 0;

		fill_at_random(&random, sectors, sizeof(sectors));
		fw_flit_scatter(flit, sectors, headers);
		fw_flit_set_header(flit,
				   (struct fw_flit_header){FW_FLIT_REPLAY_REQUEST, 1, 7, 511});
		fw_flits_seal(flit, 1);
		for (size_t run = 0; run < FW_COUNT(runs); run++) {
			const size_t length = runs[run].last - runs[run].first + 1;

			assert_memory_equal(flit + runs[run].first, sectors + runs[run].from,
					    length);
			covered += length;
		}
		assert_int_equal(covered, FW_FLIT_PAYLOAD);
		for (unsigned int segment = 0; segment < FW_SEGMENTS; segment++)
			assert_int_equal(flit[segment_header_at[segment]],
					 headers >> 8 * segment & 0xff);
		assert_int_equal(fw_flit_segment_headers(flit), headers);
		fw_flit_gather(again, flit);
		assert_memory_equal(again, sectors, sizeof(sectors));
	}
}

static void
headers_have_their_bits_in_place(void **state FW_UNUSED)
{
	uint8_t flit[FW_FLIT];

	memset(flit, 0xff, sizeof(flit));
	for (uint32_t all = 0; all < 8 * 512; all++) {
		const uint32_t operation = all % 4, payload = all / 4 % 2, number = all / 8;
		const uint32_t named = operation < 2 ? 0 : 511 - number;
		const uint32_t shown = operation < 2 ? number : number % 8;
		struct fw_flit_header header = {operation, payload, number, named};

		fw_flit_set_header(flit, header);
		assert_int_equal(fw_load32(flit + 624), 0xffU << 24 | operation << 21 |
								payload << 20 | named << 11 |
								shown << 8);
		flit[624] = 0xff; /* reserved */
		header = fw_flit_get_header(flit);
		assert_true(header.operation == operation && header.payload == payload &&
			    header.number == shown && header.named == named);
	}
}

static uint32_t
crc_by_zlib(const uint8_t *flit)
{
	uint8_t zeroed[FW_FLIT] = {0};
	uint32_t crc, reversed = 0;

	memcpy(zeroed, flit, FW_FLIT - 4);
	crc = crc32(0, zeroed, FW_FLIT);
	for (unsigned int bit = 0; bit < 32; bit++)
		reversed |= (crc >> bit & 1) << (31 - bit);
	return reversed;
}

static void
check_crcs(uint64_t seed)
{
	const unsigned int count = 1 + seed % 32, offset = seed % 61;
	uint8_t *buffer = fw_calloc(offset + count * FW_FLIT, 1), *flits = buffer + offset;
	struct fw_random random = {seed};

	fill_at_random(&random, flits, count * FW_FLIT);
	fw_flits_seal(flits, count);
	for (unsigned int index = 0; index < count; index++) {
		uint8_t *flit = flits + index * FW_FLIT;

		assert_int_equal(fw_load32(flit + 636), crc_by_zlib(flit));
		assert_true(fw_flit_is_intact(flit));
		flit[fw_random_below(&random, FW_FLIT)] ^= 1 + fw_random_below(&random, 255);
		assert_false(fw_flit_is_intact(flit));
	}
	free(buffer);
}

static void
each_method_of_this_cpu_gives_the_crc_of_zlib_reversed_at_any_alignment(void **state FW_UNUSED)
{
	assert_true(fw_link_kernel_use(FW_LINK_PLAIN));
	for (unsigned int method = 0; method < FW_LINK_KERNELS; method++) {
		if (!fw_link_kernel_use(method)) {
			print_message("this CPU cannot test CRC method %u\n", method);
			continue;
		}
		for (uint64_t seed = 0; seed < 32 + seeds(200); seed++)
			check_crcs(seed);
	}
}

static void
the_first_nop_has_the_known_crc_and_any_changed_bit_shows(void **state FW_UNUSED)
{
	uint8_t flit[FW_FLIT] = {0};

	fw_flit_set_header(flit, (struct fw_flit_header){.number = FW_LAST_NUMBER});
	fw_flits_seal(flit, 1);
	assert_memory_equal(flit + 624, "\x00\xff\x01", 3);
	assert_memory_equal(flit + 636, "\x53\xd4\x78\x64", 4);
	for (unsigned int bit = 0; bit < 8 * FW_FLIT; bit++) {
		flit[bit / 8] ^= 1 << bit % 8;
		assert_false(fw_flit_is_intact(flit));
		flit[bit / 8] ^= 1 << bit % 8;
	}
}

/* The packing rule, one sector at a time. Returns the segment headers. */
static uint64_t
pack_plainly(uint8_t *sectors, struct fw_tl_stream *stream, const struct fw_dl_messages *messages)
{
	uint64_t headers = 0;

	memset(sectors, 0, FW_FLIT_PAYLOAD);
	for (unsigned int segment = 0; segment < FW_SEGMENTS; segment++) {
		unsigned int sector = first_sector_of[segment];
		uint64_t header = segment < messages->count;

		if (header)
			fw_store32(sectors + 4 * sector++, messages->words[segment]);
		for (; sector < first_sector_of[segment + 1] && stream->head < stream->tail;
		     sector++) {
			const unsigned int bits = stream->message_bits[stream->head / FW_TL_FLIT];

			if (stream->head % FW_TL_FLIT == 0)
				header |= header & 0x10 ? 0x80 | bits << 5 : 0x10 | bits << 2;
			memcpy(sectors + 4 * sector, stream->bytes + stream->head, 4);
			stream->head += 4;
		}
		headers |= header << 8 * segment;
	}
	return headers;
}

/* A stream of random flits, of which `carry` sectors of the first are still to go. */
static void
make_stream(struct fw_tl_stream *stream, struct fw_random *random, unsigned int carry,
	    unsigned int flits, bool with_messages)
{
	fw_tl_stream_resume(stream, &(struct fw_tl_rest){0});
	stream->head = FW_TL_FLIT - 4 * carry;
	stream->tail = (1 + flits) * FW_TL_FLIT;
	fill_at_random(random, stream->bytes, stream->tail);
	for (uint32_t at = FW_TL_FLIT; with_messages && at < stream->tail; at += FW_HALF) {
		if (fw_random_chance(random, 0.3))
			fw_tl_stream_mark(stream, at);
	}
}

static void
pack_and_unpack(struct fw_tl_stream *stream, struct fw_random *random, unsigned int words)
{
	struct fw_tl_stream plain = *stream, received;
	const uint32_t start = stream->head;

	fw_tl_stream_resume(&received, &(struct fw_tl_rest){.tail = start});
	do {
		uint8_t flit[FW_FLIT], wanted[FW_FLIT_PAYLOAD], got[FW_FLIT_PAYLOAD];
		struct fw_dl_messages messages = {.count = words}, heard;

		fill_at_random(random, (uint8_t *)messages.words, sizeof(messages.words));
		fw_dl_pack(flit, stream, &messages);
		assert_int_equal(fw_flit_segment_headers(flit),
				 pack_plainly(wanted, &plain, &messages));
		assert_int_equal(stream->head, plain.head);
		fw_flit_gather(got, flit);
		assert_true(memcmp(got, wanted, sizeof(got)) == 0);
		assert_null(fw_dl_unpack(flit, &received, &heard));
		assert_int_equal(heard.count, words);
		assert_true(memcmp(heard.words, messages.words, 4 * words) == 0);
	} while (stream->head < stream->tail);
	assert_int_equal(received.tail, stream->tail);
	assert_true(memcmp(received.bytes + start, stream->bytes + start, stream->tail - start) ==
		    0);
	assert_memory_equal(received.message_bits, stream->message_bits, stream->tail / FW_TL_FLIT);
	assert_int_equal(received.has_messages, stream->has_messages);
}

static void
every_carry_length_and_number_of_messages_packs_by_the_rule(void **state FW_UNUSED)
{
	struct fw_random random = {1};
	struct fw_tl_stream stream;

	for (unsigned int carry = 0; carry < 16; carry++) {
		for (unsigned int flits = 0; flits <= 21; flits++) {
			for (unsigned int variant = 0; variant < 2 * (FW_SEGMENTS + 1); variant++) {
				make_stream(&stream, &random, carry, flits, variant % 2);
				pack_and_unpack(&stream, &random, variant / 2);
			}
		}
	}
}

#define KERNEL_FLITS 3

static void
check_pack_options(const struct fw_tl_stream *stream, uint8_t wanted[][FW_FLIT], unsigned int count,
		   const uint32_t *headers)
{
	for (unsigned int options = 0; options <= (FW_PACK_WITHOUT_CRCS | FW_PACK_PAST_CACHES);
	     options++) {
		const size_t compared = options & FW_PACK_WITHOUT_CRCS ? FW_FLIT_CRC_AT : FW_FLIT;
		uint8_t flits[KERNEL_FLITS][FW_FLIT] FW_ALIGNED;
		struct fw_tl_stream copy = *stream;

		fw_link_kernel->pack(flits[0], count, &copy, headers, options);
		for (unsigned int index = 0; index < count; index++)
			assert_true(memcmp(flits[index], wanted[index], compared) == 0);
		fw_tl_stream_resume(&copy, &(struct fw_tl_rest){.tail = stream->head});
		assert_int_equal(fw_link_kernel->unpack(flits[0], count, &copy, false), count);
		assert_true(memcmp(copy.bytes + stream->head, stream->bytes + stream->head,
				   stream->tail - stream->head) == 0);
	}
}

static void
check_kernel(struct fw_random *random, unsigned int carry, unsigned int tl_flits)
{
	uint8_t wanted[KERNEL_FLITS][FW_FLIT], unaligned[1 + sizeof(wanted)],
		*flits = unaligned + 1;
	struct fw_tl_stream stream, by_segment, received;
	uint32_t headers[KERNEL_FLITS], start, count = 0;

	make_stream(&stream, random, carry, tl_flits, false);
	by_segment = stream;
	start = stream.head;
	for (; by_segment.head < by_segment.tail; count++) {
		headers[count] = fw_random_next(random) >> 40;
		fw_dl_pack(wanted[count], &by_segment, &(struct fw_dl_messages){0});
		fw_flit_set_header_word(wanted[count], headers[count]);
		fw_store32(wanted[count] + FW_FLIT_CRC_AT, crc_by_zlib(wanted[count]));
	}
	check_pack_options(&stream, wanted, count, headers);
	fw_link_kernel->pack(flits, count, &stream, headers, 0);
	assert_int_equal(stream.head, stream.tail);
	assert_true(memcmp(flits, wanted, count * FW_FLIT) == 0);

	fw_tl_stream_resume(&received, &(struct fw_tl_rest){.tail = start});
	assert_int_equal(fw_link_kernel->unpack(flits, count, &received, true), count);
	assert_int_equal(received.tail, stream.tail);
	assert_true(memcmp(received.bytes + start, stream.bytes + start, stream.tail - start) == 0);
	if (count == 0)
		return;

	/* It stops before a flit that is damaged, and before an intact one with a message. */
	flits[(count - 1) * FW_FLIT + fw_random_below(random, FW_FLIT)] ^= 0x40;
	received.tail = start;
	assert_int_equal(fw_link_kernel->unpack(flits, count, &received, true), count - 1);
	assert_int_equal(received.tail, start + (count - 1) * FW_FLIT_PAYLOAD);
	wanted[0][FW_SEGMENT_HEADER_AT(carry % FW_SEGMENTS)] |= FW_SEGMENT_HAS_MESSAGE;
	fw_flits_seal(wanted[0], 1);
	received.tail = start;
	assert_int_equal(fw_link_kernel->unpack(wanted[0], count, &received, true), 0);
}

static void
each_kernel_of_this_cpu_packs_and_unpacks_as_segments_do(void **state FW_UNUSED)
{
	struct fw_random random = {1};

	for (unsigned int method = 0; method < FW_LINK_KERNELS; method++) {
		for (unsigned int carry = 0; carry < 16 && fw_link_kernel_use(method); carry++) {
			for (unsigned int tl_flits = 0; tl_flits <= 28; tl_flits++)
				check_kernel(&random, carry, tl_flits);
		}
	}
}

static void
figure_6_8_has_a_message_a_carry_and_a_split_flit(void **state FW_UNUSED)
{
	struct fw_dl_messages messages = {FW_SEGMENTS, {0, 0, 0, 0, 0x12345678}};
	uint8_t flit[FW_FLIT], sectors[FW_FLIT_PAYLOAD];
	struct fw_tl_stream stream;
	const uint8_t *tl0 = stream.scratch + 9 * FW_TL_FLIT;

	make_stream(&stream, &(struct fw_random){1}, 10, 9, false);
	fw_dl_pack(flit, &stream, &messages);
	fw_flit_gather(sectors, flit);
	assert_int_equal(flit[579], 0x11);
	assert_int_equal(fw_load32(sectors + SECTOR(127, 0)), 0x12345678);
	assert_memory_equal(sectors + SECTOR(128, 0), tl0 - 15 * 4, 15 * 4);
	assert_memory_equal(sectors + SECTOR(143, 0), tl0, 14 * 4);
	fw_dl_pack(flit, &stream, &(struct fw_dl_messages){0});
	assert_memory_equal(flit, tl0 + 14 * 4, 2 * 4);
	assert_true(is_filled_with(flit + 8, 624 - 8, 0));
}

/* flitway leaves no gaps, but other senders may. */
static void
gaps_and_reserved_bits_are_skipped(void **state FW_UNUSED)
{
	uint8_t flit[FW_FLIT], sectors[FW_FLIT_PAYLOAD];
	struct fw_dl_messages messages;
	struct fw_tl_stream stream;

	fill_at_random(&(struct fw_random){1}, sectors, sizeof(sectors));
	/* TL1 alone; nothing; a message and TL1; TL0 alone; a message, after no carry. */
	fw_flit_scatter(flit, sectors, UINT64_C(0x011c8102a0));
	fw_tl_stream_resume(&stream, &(struct fw_tl_rest){0});
	assert_null(fw_dl_unpack(flit, &stream, &messages));
	assert_int_equal(stream.tail, 3 * FW_TL_FLIT);
	assert_memory_equal(stream.bytes, sectors + SECTOR(16, 0), FW_TL_FLIT);
	assert_memory_equal(stream.bytes + 64, sectors + SECTOR(80, 0), FW_TL_FLIT);
	assert_memory_equal(stream.bytes + 128, sectors + SECTOR(96, 0), FW_TL_FLIT);
	assert_memory_equal(stream.message_bits, "\1\0\3", 3);
	assert_int_equal(messages.count, 2);
	assert_int_equal(messages.words[0], fw_load32(sectors + SECTOR(64, 0)));
	assert_int_equal(messages.words[1], fw_load32(sectors + SECTOR(127, 0)));

	/* A message and a carry of 15 sectors: TL0 fills the segment, and leaves none for TL1. */
	fw_flit_scatter(flit, sectors, 0x91);
	fw_tl_stream_resume(&stream, &(struct fw_tl_rest){.tail = 4});
	assert_string_equal(fw_dl_unpack(flit, &stream, &messages),
			    "a TL flit starts in a full segment");
}

static void
the_carrier_header_is_in_network_order_and_checked(void **state FW_UNUSED)
{
	const struct fw_carrier sent = {4, 1, 0x0102, 0x03040506, 0x0708090a, 0x0b0c0d0e, NULL};
	uint8_t frame[FW_FRAME_HEADERS + FW_FLIT], *body = frame + 14;
	struct fw_carrier got;

	fw_carrier_write(frame, (const uint8_t *)"ABCDEF", (const uint8_t *)"abcdef", &sent);
	assert_memory_equal(frame,
			    "ABCDEFabcdef\x88\xb5\1\4\1\2\1\0\3\4\5\6\7\10\11\12\13\14\15\16", 32);
	assert_ptr_equal(fw_carrier_find(frame, 14), body);
	assert_null(fw_carrier_find(frame, 13));
	assert_null(fw_carrier_parse(body, sizeof(frame) - 14, &got));
	assert_true(got.flags == 4 && got.count == 1 && got.channel == sent.channel &&
		    got.session == sent.session && got.peer_session == sent.peer_session &&
		    got.position == sent.position && got.flits == frame + 32);
	for (size_t length = 0; length < sizeof(frame) - 14; length++)
		assert_non_null(fw_carrier_parse(body, length, &got));
	memset(body + 6, 0, 4);
	assert_string_equal(fw_carrier_parse(body, 658, &got), "the session is zero");
	body[4] = 0;
	assert_string_equal(fw_carrier_parse(body, 658, &got), "the frame has no flits");
	body[0] = 2;
	assert_string_equal(fw_carrier_parse(body, 658, &got), "unknown carrier version");
	assert_int_equal(fw_flits_per_frame(658), 1);
	assert_int_equal(fw_flits_per_frame(1500), 2);
	assert_int_equal(fw_flits_per_frame(9000), 14);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sectors_lie_where_the_table_says),
		cmocka_unit_test(headers_have_their_bits_in_place),
		cmocka_unit_test(
			each_method_of_this_cpu_gives_the_crc_of_zlib_reversed_at_any_alignment),
		cmocka_unit_test(the_first_nop_has_the_known_crc_and_any_changed_bit_shows),
		cmocka_unit_test(every_carry_length_and_number_of_messages_packs_by_the_rule),
		cmocka_unit_test(each_kernel_of_this_cpu_packs_and_unpacks_as_segments_do),
		cmocka_unit_test(figure_6_8_has_a_message_a_carry_and_a_split_flit),
		cmocka_unit_test(gaps_and_reserved_bits_are_skipped),
		cmocka_unit_test(the_carrier_header_is_in_network_order_and_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
