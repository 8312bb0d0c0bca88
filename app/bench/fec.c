/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench fec`: one core's Reed-Solomon coding of full frames, beside libfec's of the same words. It
 * runs on the main thread.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "bench.h"
#include "libfec.h"

#define FRAME_WORDS 13
/* Too many for the CPU to learn their branches, or the rows that they look up. */
#define FRAMES 16
#define WORDS (FRAMES * FRAME_WORDS)

/* libfec is given its symbols unpacked, and that is not timed. */
struct words {
	struct fw_libfec libfec;
	uint8_t flits[WORDS][FW_FEC_DATA];
	uint8_t sent[WORDS][FW_FEC_WORD], received[WORDS][FW_FEC_WORD];
	unsigned int sent_symbols[WORDS][FW_FEC_SYMBOLS], received_symbols[WORDS][FW_FEC_SYMBOLS];
};

struct trial;

/* Works on the frame that begins at that word, and returns whether all came out right. */
typedef bool frame_pass(const struct trial *trial, unsigned int first);

struct trial {
	const char *name, *baseline;
	frame_pass *ours, *theirs;
	int errors; /* in each word */
	struct words *words;
};

static bool
encode(const struct trial *trial, unsigned int first)
{
	struct words *words = trial->words;

	fw_fec_encode(words->received[first], words->flits[first], FRAME_WORDS);
	return memcmp(words->received[first], words->sent[first], FW_FEC_WORD) == 0;
}

static bool
check(const struct trial *trial, unsigned int first)
{
	return fw_fec_find_damaged(trial->words->sent[first], FRAME_WORDS) == 0;
}

static bool
correct(const struct trial *trial, unsigned int first)
{
	uint8_t word[FW_FEC_WORD];
	bool right = true;

	for (unsigned int index = first; index < first + FRAME_WORDS; index++) {
		memcpy(word, trial->words->received[index], sizeof(word));
		right &= fw_fec_correct(word) == trial->errors &&
			 memcmp(word, trial->words->sent[index], sizeof(word)) == 0;
	}
	return right;
}

static bool
encode_by_libfec(const struct trial *trial, unsigned int first)
{
	struct words *words = trial->words;

	for (unsigned int index = first; index < first + FRAME_WORDS; index++)
		fw_libfec_encode(&words->libfec, words->received_symbols[index]);
	return memcmp(words->received_symbols[first], words->sent_symbols[first],
		      sizeof(*words->sent_symbols)) == 0;
}

static bool
decode_by_libfec(const struct trial *trial, unsigned int first)
{
	unsigned int symbols[FW_FEC_SYMBOLS];
	bool right = true;

	for (unsigned int index = first; index < first + FRAME_WORDS; index++) {
		memcpy(symbols, trial->words->received_symbols[index], sizeof(symbols));
		right &= fw_libfec_correct(&trial->words->libfec, symbols) == trial->errors;
	}
	return right;
}

/* In Gb/s of flits. */
static int
time_pass(const struct bench *bench, const struct trial *trial, frame_pass *pass, double *speed,
	  struct fw_error *error)
{
	const fw_time start = fw_kernel_time(CLOCK_MONOTONIC);
	uint64_t frames = 0;
	fw_time elapsed;

	do {
		if (!pass(trial, frames++ % FRAMES * FRAME_WORDS))
			return fw_fail(error, "a word came out wrong");
	} while ((elapsed = fw_kernel_time(CLOCK_MONOTONIC) - start) < bench->duration);
	*speed = (double)frames * FRAME_WORDS * FW_FEC_DATA * 8 / (double)elapsed;
	return 0;
}

static int
measure_ours(const struct bench *bench, const void *trial, double *speed, struct fw_error *error)
{
	return time_pass(bench, trial, ((const struct trial *)trial)->ours, speed, error);
}

static int
measure_theirs(const struct bench *bench, const void *trial, double *speed, struct fw_error *error)
{
	return time_pass(bench, trial, ((const struct trial *)trial)->theirs, speed, error);
}

static void
make_words(struct words *words, unsigned int errors)
{
	const unsigned int stretch = FW_FEC_SYMBOLS / FW_MAX(errors, 1);
	struct fw_random random = {1};

	for (unsigned int index = 0; index < WORDS; index++) {
		for (unsigned int at = 0; at < FW_FEC_DATA; at += sizeof(uint64_t))
			fw_store64(&words->flits[index][at], fw_random_next(&random));
		fw_fec_encode(words->sent[index], words->flits[index], 1);
		memcpy(words->received[index], words->sent[index], FW_FEC_WORD);
		for (unsigned int done = 0; done < errors; done++) {
			const unsigned int symbol =
				done * stretch + fw_random_below(&random, stretch);

			fw_fec_add_symbol(
				words->received[index], symbol,
				1 + fw_random_below(&random, (1 << FW_FEC_SYMBOL_BITS) - 1));
		}
		fw_libfec_unpack(words->sent[index], words->sent_symbols[index]);
		fw_libfec_unpack(words->received[index], words->received_symbols[index]);
	}
}

static int
compare_all(struct bench *bench, struct words *words, struct fw_error *error)
{
	const struct trial trials[] = {
		{"fec", "libfec, encoding", encode, encode_by_libfec, 0, words},
		{"fec/check", "libfec, on clean words", check, decode_by_libfec, 0, words},
		{"fec/correct-1", "libfec, with 1 error a word", correct, decode_by_libfec, 1,
		 words},
		{"fec/correct-15", "libfec, with 15 errors a word", correct, decode_by_libfec,
		 FW_FEC_MOST_ERRORS, words},
	};

	for (const struct trial *trial = trials; trial < trials + FW_COUNT(trials); trial++) {
		const struct bench_case item = {
			.name = trial->name,
			.unit = "Gb/s",
			.baseline = trial->baseline,
			.measure = measure_ours,
			.measure_baseline = measure_theirs,
			.context = trial,
		};

		make_words(words, trial->errors);
		if (bench_compare(bench, &item, error) < 0)
			return -1;
	}
	return 0;
}

int
bench_fec(struct bench *bench, struct fw_error *error)
{
	struct words *words = fw_calloc(1, sizeof(*words));
	int status = fw_libfec_open(&words->libfec, error);

	if (status == 0) {
		status = compare_all(bench, words, error);
		fw_libfec_close(&words->libfec);
	} else if (!bench_is_named(bench)) {
		fputs("flitway: fec is left out: its baseline, libfec, is not installed\n", stderr);
		status = 0;
	}
	free(words);
	return status;
}
