/* SPDX-License-Identifier: Apache-2.0 */
/* What the benchmarks share. A benchmark is one file, and a row in bench.c. For the main thread. */
#pragma once

#include <sched.h>

#include "app/command.h"
#include "base/kernel_time.h"

#define BENCH_MOST_RUNS 1000

struct bench {
	const struct arguments *arguments;
	uint64_t runs;
	fw_time duration; /* of each */
	cpu_set_t cpus;	  /* --cores, or all that are allowed. A benchmark starts with these */
	json_t *results;  /* NULL unless they are to be JSON */
	bool has_heading;
	int name_width;		/* of the table's first column */
	const char *only_case;	/* the pattern after the slash in NAME/CASE; NULL for all */
	struct fw_error *cases; /* lists those that were left out; NULL once one was not */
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

/* False if the user named another case. bench_compare() asks by itself. */
bool bench_wants(struct bench *bench, const char *name);

/* Measures the two in turns, so that they meet the same machine, and reports their medians. */
int bench_compare(struct bench *bench, const struct bench_case *item, struct fw_error *error);

/* For figures that come several to a measurement. Each array has one for each run, and is sorted.
 */
void bench_report(struct bench *bench, const struct bench_case *item, double *values,
		  double *baselines);

/* Those runs of a case that met the machine in one state. */
struct bench_part {
	const char *name; /* of the state */
	uint64_t runs;
	double ping_pong_ns; /* for a cache line to pass between the CPUs */
	bool is_minor; /* another state had more runs, so in JSON this one's name follows the case's
			*/
};

void bench_report_part(struct bench *bench, const struct bench_case *item,
		       const struct bench_part *part, double *values, double *baselines);

/* Whether the user named benchmarks. If not, each keeps to a few cases and skips what is absent. */
static inline bool
bench_is_named(const struct bench *bench)
{
	return bench->arguments->operand_count > 0;
}

/* For a benchmark that this machine cannot run: fails if it was named, and otherwise says why. */
int bench_leave_out(const struct bench *bench, const char *name, const char *reason,
		    struct fw_error *error);

/*
 * Each returns the descriptor of a read-only file in memory, or -1. Children inherit it, and any
 * process can open it by BENCH_FILE_PATH, with the ID of one that has it.
 */
#define BENCH_FILE_PATH "/proc/%d/fd/%d"
int bench_file(const void *bytes, size_t size, struct fw_error *error);
int bench_key_file(struct fw_error *error);

/* The pod file's key and comma that give gpu0 and up that key; empty for -1. Release with free().
 */
char *bench_keyed_vpod(uint32_t accelerators, int key_file);

struct child;

/*
 * Starts `flitway run` for a switch with links to gpu0 and up. `key_file` is -1 for a plain pod.
 * Sets *pod_file to a descriptor from bench_file(), or to -1, which the caller closes either way.
 */
int bench_start_switch(const struct bench *bench, uint32_t accelerators, int key_file,
		       struct child *child, int *pod_file, struct fw_error *error);

int bench_balance(struct bench *bench, struct fw_error *error);
int bench_decode(struct bench *bench, struct fw_error *error);
int bench_encrypt(struct bench *bench, struct fw_error *error);
int bench_fec(struct bench *bench, struct fw_error *error);
int bench_forward(struct bench *bench, struct fw_error *error);
int bench_growth(struct bench *bench, struct fw_error *error);
int bench_idle(struct bench *bench, struct fw_error *error);
int bench_latency(struct bench *bench, struct fw_error *error);
int bench_memif(struct bench *bench, struct fw_error *error);
int bench_mpi(struct bench *bench, struct fw_error *error);
int bench_rma(struct bench *bench, struct fw_error *error);
int bench_sim(struct bench *bench, struct fw_error *error);
int bench_reduce(struct bench *bench, struct fw_error *error);
int bench_scale(struct bench *bench, struct fw_error *error);
int bench_all_reduce(struct bench *bench, struct fw_error *error);

/* Its own options, and their check before anything is measured. */
extern const struct command_option bench_all_reduce_options[];
int bench_all_reduce_check(const struct arguments *arguments, struct fw_error *error);
