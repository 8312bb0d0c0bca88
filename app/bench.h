/* SPDX-License-Identifier: Apache-2.0 */
/* What the benchmarks share. A benchmark is one file, and a row in bench.c. */
#pragma once

#include "base/kernel_time.h"
#include "command.h"

struct bench {
	const struct arguments *arguments;
	uint64_t runs;
	fw_time duration; /* of each */
	json_t *results;  /* NULL unless they are to be JSON */
	bool has_heading;
};

/* A figure and its baseline. Each function makes one measurement, in `unit`, or returns -1. */
struct bench_case {
	const char *name; /* NAME for the headline, else NAME/CASE */
	const char *unit;
	const char *baseline;
	int (*measure)(const struct bench *bench, const void *context, double *value,
		       struct fw_error *error);
	int (*measure_baseline)(const struct bench *bench, const void *context, double *value,
				struct fw_error *error);
	const void *context;
};

/* Measures the two in turns, so that they meet the same machine, and reports their medians. */
int bench_compare(struct bench *bench, const struct bench_case *item, struct fw_error *error);

int bench_decode(struct bench *bench, struct fw_error *error);
int bench_forward(struct bench *bench, struct fw_error *error);
int bench_reduce(struct bench *bench, struct fw_error *error);
int bench_all_reduce(struct bench *bench, struct fw_error *error);

/* Its own options, and their check before anything is measured. */
extern const struct command_option bench_all_reduce_options[];
int bench_all_reduce_check(const struct arguments *arguments, struct fw_error *error);
int bench_balance(struct bench *bench, struct fw_error *error);
