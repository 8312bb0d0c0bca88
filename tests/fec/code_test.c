/* SPDX-License-Identifier: Apache-2.0 */
/* The Reed-Solomon code, against known answers and libfec. */
#include "../../app/bench/libfec.h"
#include "base/testing.h"

#define MESSAGE_SYMBOLS (FW_FEC_SYMBOLS - FW_FEC_PARITY_SYMBOLS)
#define LARGEST_SYMBOL 1023
#define MOST_WORDS 32

static void
make_word(struct fw_random *random, uint8_t *word)
{
	uint8_t flit[FW_FEC_DATA];

	fill_at_random(random, flit, sizeof(flit));
	fw_fec_encode(word, flit, 1);
}

/* Changes that many different symbols, out of the `span` from `first`. */
static void
damage(struct fw_random *random, uint8_t *word, unsigned int errors, unsigned int first,
       unsigned int span)
{
	bool hit[FW_FEC_SYMBOLS] = {0};

	while (errors > 0) {
		const unsigned int index = first + fw_random_below(random, span);

		if (hit[index])
			continue;
		hit[index] = true;
		fw_fec_add_symbol(word, index, 1 + fw_random_below(random, LARGEST_SYMBOL));
		errors--;
	}
}

static void
assert_repairs(const uint8_t *sent, uint8_t *received, unsigned int errors)
{
	assert_int_equal(fw_fec_find_damaged(received, 1), errors > 0);
	assert_int_equal(fw_fec_correct(received), errors);
	assert_memory_equal(received, sent, FW_FEC_WORD);
}

/* The parity of a lone 1 is the generator of IEEE 802.3 clause 91. */
static void
the_generator_is_the_standards(void **state FW_UNUSED)
{
	static const uint16_t generator[] = {523, 834, 128, 158, 185, 127, 392, 193, 610, 788, 361,
					     883, 503, 942, 385, 495, 720, 94,	132, 593, 249, 282,
					     565, 108, 1,   552, 230, 187, 552, 575, 1};
	uint8_t word[FW_FEC_WORD] = {0};

	for (unsigned int power = 0; power < FW_COUNT(generator); power++)
		fw_fec_add_symbol(word, FW_FEC_SYMBOLS - 1 - power, generator[power]);
	assert_int_equal(fw_fec_correct(word), 0);
	assert_int_equal(fw_fec_symbol(word, MESSAGE_SYMBOLS - 1), 1);
}

static void
symbols_are_packed_from_the_lowest_bit(void **state FW_UNUSED)
{
	static const uint8_t bytes[] = {0x01, 0x0a, 0x30, 0xc0, 0xff};

	assert_int_equal(fw_fec_symbol(bytes, 0), 0x201);
	assert_int_equal(fw_fec_symbol(bytes, 1), 2);
	assert_int_equal(fw_fec_symbol(bytes, 2), 3);
	assert_int_equal(fw_fec_symbol(bytes, 3), LARGEST_SYMBOL);
}

static void
every_method_agrees_with_the_plain_one(void **state FW_UNUSED)
{
	struct fw_random random = {1};

	for (unsigned int count = 1; count <= MOST_WORDS; count++) {
		/* Of the exact size, so that a sanitizer sees any byte too many. */
		uint8_t *flits = fw_calloc(count, FW_FEC_DATA),
			*plain = fw_calloc(count, FW_FEC_WORD),
			*words = fw_calloc(count, FW_FEC_WORD);

		fill_at_random(&random, flits, count * FW_FEC_DATA);
		assert_true(fw_fec_use(FW_FEC_PLAIN));
		fw_fec_encode(plain, flits, count);
		for (unsigned int method = 0; method < FW_FEC_METHODS && fw_fec_use(method);
		     method++) {
			const uint32_t damaged = fw_random_next(&random) >> (64 - count);

			fw_fec_encode(words, flits, count);
			assert_memory_equal(words, plain, count * FW_FEC_WORD);
			for (unsigned int index = 0; index < count; index++)
				damage(&random, words + index * FW_FEC_WORD, damaged >> index & 1,
				       0, FW_FEC_SYMBOLS);
			assert_int_equal(fw_fec_find_damaged(words, count), damaged);
		}
		free(flits);
		free(plain);
		free(words);
	}
}

static void
any_fifteen_symbols_are_corrected(void **state FW_UNUSED)
{
	uint8_t sent[FW_FEC_WORD], received[FW_FEC_WORD];
	struct fw_random random = {2};

	for (uint64_t seed = 0; seed < seeds(4000); seed++) {
		const unsigned int errors =
			seed % 2 ? FW_FEC_MOST_ERRORS : seed / 2 % FW_FEC_MOST_ERRORS;

		make_word(&random, sent);
		damage(&random, memcpy(received, sent, sizeof(sent)), errors, 0, FW_FEC_SYMBOLS);
		assert_repairs(sent, received, errors);
	}
	/* One error, and the longest burst, in every place. */
	for (unsigned int first = 0; first < FW_FEC_SYMBOLS; first++) {
		const unsigned int burst = FW_MIN(FW_FEC_MOST_ERRORS, FW_FEC_SYMBOLS - first);

		damage(&random, received, 1, first, 1);
		assert_repairs(sent, received, 1);
		damage(&random, received, burst, first, burst);
		assert_repairs(sent, received, burst);
	}
}

static void
a_word_past_repair_is_left_as_it_is(void **state FW_UNUSED)
{
	uint8_t word[FW_FEC_WORD], before[FW_FEC_WORD];
	struct fw_random random = {3};

	for (uint64_t seed = 0; seed < seeds(1000); seed++) {
		make_word(&random, word);
		damage(&random, word, FW_FEC_MOST_ERRORS + 1 + (seed % 2 ? 0 : seed % 500), 0,
		       FW_FEC_SYMBOLS);
		memcpy(before, word, sizeof(word));
		assert_int_equal(fw_fec_correct(word), -1);
		assert_memory_equal(word, before, sizeof(word));
	}
}

static void
libfec_agrees_on_random_words(void **state FW_UNUSED)
{
	unsigned int ours[FW_FEC_SYMBOLS], theirs[FW_FEC_SYMBOLS];
	struct fw_random random = {4};
	uint8_t word[FW_FEC_WORD];
	struct fw_libfec libfec;
	struct fw_error error;

	if (fw_libfec_open(&libfec, &error) < 0)
		fail_msg("%s", error.text);
	for (uint64_t seed = 0; seed < seeds(1000); seed++) {
		int corrected;

		make_word(&random, word);
		fw_libfec_unpack(word, ours);
		memset(theirs, 0, sizeof(theirs));
		memcpy(theirs, ours, FW_FEC_DATA * 8 / FW_FEC_SYMBOL_BITS * sizeof(*ours));
		fw_libfec_encode(&libfec, theirs);
		assert_memory_equal(ours, theirs, sizeof(ours));

		damage(&random, word, seed % 20, 0, FW_FEC_SYMBOLS);
		fw_libfec_unpack(word, theirs);
		corrected = fw_libfec_correct(&libfec, theirs);
		assert_int_equal(fw_fec_correct(word), FW_MAX(corrected, -1));
		fw_libfec_unpack(word, ours);
		assert_memory_equal(ours, theirs, sizeof(ours));
	}
	fw_libfec_close(&libfec);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_generator_is_the_standards),
		cmocka_unit_test(symbols_are_packed_from_the_lowest_bit),
		cmocka_unit_test(every_method_agrees_with_the_plain_one),
		cmocka_unit_test(any_fifteen_symbols_are_corrected),
		cmocka_unit_test(a_word_past_repair_is_left_as_it_is),
		cmocka_unit_test(libfec_agrees_on_random_words),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
