/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench all-reduce`: a sweep of sizes on one switch, with the flags and columns of nccl-tests. It
 * runs on the main thread.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "bench.h"
#include "pod.h"
#include "report/report.h"

#define HEADLINE "all-reduce"
#define DEFAULT_LARGEST (UINT64_C(1) << 20)
#define MOST_ITERATIONS 1000000

const struct command_option bench_all_reduce_options[] = {
	{"b", "SIZE", "all-reduce: begin at this size, as in 8, 1K or 128M (default 8)"},
	{"e", "SIZE", "all-reduce: end at this size (default 1M)"},
	{"f", "N", "all-reduce: multiply the size by N at each step (default 2)"},
	{"d", "TYPE", "all-reduce: use float (the default), half, bfloat16, double or any dtype"},
	{"o", "OP", "all-reduce: use sum (the default), prod, min, max, avg, and, or, xor"},
	{"n", "N", "all-reduce: time N iterations at each size (default 20)"},
	{"w", "N", "all-reduce: warm up with N iterations (default 2)"},
	{"ranks", "N", "all-reduce: put N accelerators on the switch (default 8)"},
	{"algorithm", "NAME", "all-reduce: use switch (the default) or ring"},
	{"sim", NULL, "all-reduce: measure virtual time, on simulated 200Gbps links"},
	{0},
};

struct sweep {
	uint64_t smallest, largest, factor, iterations, warmup, ranks;
	uint32_t dtype, op, algorithm;
	bool simulated;
	uint64_t size; /* that is being measured */
};

struct row {
	double time; /* of one iteration, in nanoseconds */
	uint64_t wrong;
};

/* NCCL's, where they differ from the pod file's. */
static const char *const type_names[FW_DTYPES] = {
	[FW_BF16] = "bfloat16", [FW_FP16] = "half",	 [FW_FP32] = "float",
	[FW_FP64] = "double",	[FW_FP8E4M3] = "f8e4m3", [FW_FP8E5M2] = "f8e5m2",
};

/* As in nccl-tests, a bare K, M or G is a power of 1024. */
static int
option_size(const struct arguments *arguments, const char *name, uint64_t *size,
	    struct fw_error *error)
{
	const char *text = option_value(arguments, name);
	char *spelled;
	int length, status;

	if (text == NULL)
		return 0;
	length = (int)strlen(text);
	spelled = length > 0 && strchr("KMGkmg", text[length - 1]) != NULL
			  ? fw_format("%.*s%ciB", length - 1, text, toupper(text[length - 1]))
			  : fw_format("%s", text);
	status = fw_parse_size(spelled, size, error);
	free(spelled);
	if (status < 0)
		return fw_fail_within(error, "-%s", name);
	if (*size > FW_MAX_COLLECTIVE_BYTES)
		return fw_fail(error, "-%s: the limit is %s", name,
			       fw_size_text(FW_MAX_COLLECTIVE_BYTES).text);
	return 0;
}

/* `flag` has its dashes. `aliases` may be NULL, or have gaps. */
static int
option_word(const struct arguments *arguments, const char *flag, const char *const *words,
	    const char *const *aliases, uint32_t *choice, struct fw_error *error)
{
	const char *text = option_value(arguments, flag + strspn(flag, "-"));

	if (text == NULL)
		return 0;
	fw_fail(error, "%s: \"%s\" is none of", flag, text);
	for (*choice = 0; words[*choice] != NULL; ++*choice) {
		const char *alias = aliases != NULL ? aliases[*choice] : NULL;

		if (strcmp(words[*choice], text) == 0 ||
		    (alias != NULL && strcmp(alias, text) == 0))
			return 0;
		fw_error_append(error, " %s", alias != NULL ? alias : words[*choice]);
	}
	return -1;
}

static int
option_between(const struct arguments *arguments, const char *flag, uint64_t least, uint64_t most,
	       uint64_t *value, struct fw_error *error)
{
	if (option_count(arguments, flag + strspn(flag, "-"), value, error) < 0)
		return -1;
	if (*value < least || *value > most)
		return fw_fail(error, "%s: it must be from %" PRIu64 " to %" PRIu64, flag, least,
			       most);
	return 0;
}

static int
read_sweep(const struct arguments *arguments, struct sweep *sweep, struct fw_error *error)
{
	*sweep = (struct sweep){
		.smallest = 8,
		.factor = 2,
		.iterations =
			arguments->operand_count > 0 ? 20 : 4, /* a bare `bench` must be brief */
		.warmup = 2,
		.ranks = 8,
		.dtype = FW_FP32,
		.simulated = option_value(arguments, "sim") != NULL,
	};
	if (option_size(arguments, "b", &sweep->smallest, error) < 0)
		return -1;
	sweep->largest = FW_MAX(sweep->smallest, DEFAULT_LARGEST);
	if (option_size(arguments, "e", &sweep->largest, error) ||
	    option_between(arguments, "-f", 2, UINT32_MAX / 4, &sweep->factor, error) ||
	    option_between(arguments, "-n", 1, MOST_ITERATIONS, &sweep->iterations, error) ||
	    option_between(arguments, "-w", 0, MOST_ITERATIONS, &sweep->warmup, error) ||
	    option_between(arguments, "--ranks", 1, FW_MAX_ACCELERATORS, &sweep->ranks, error) ||
	    option_word(arguments, "-d", fw_dtype_names, type_names, &sweep->dtype, error) ||
	    option_word(arguments, "-o", fw_reduce_op_names, NULL, &sweep->op, error) ||
	    option_word(arguments, "--algorithm", fw_algorithm_words, NULL, &sweep->algorithm,
			error))
		return -1;
	if (!fw_op_applies(sweep->dtype, sweep->op))
		return fw_fail(error, "-o: %s is for integers", fw_reduce_op_names[sweep->op]);
	sweep->smallest = FW_MAX(sweep->smallest, fw_dtype_size(sweep->dtype));
	if (sweep->largest < sweep->smallest)
		return fw_fail(error, "-e: it is less than the smallest size, %" PRIu64 " bytes",
			       sweep->smallest);
	return 0;
}

int
bench_all_reduce_check(const struct arguments *arguments, struct fw_error *error)
{
	struct sweep sweep;

	return read_sweep(arguments, &sweep, error);
}

static uint64_t
count_of(const struct sweep *sweep)
{
	return sweep->size / fw_dtype_size(sweep->dtype);
}

static uint64_t
bytes_of(const struct sweep *sweep)
{
	return count_of(sweep) * fw_dtype_size(sweep->dtype);
}

static char *
pod_text(const struct sweep *sweep, enum fw_algorithm algorithm)
{
	return fw_format(
		"{\"switches\": [{\"name\": \"sw0\"}],"
		" \"accelerators\": [{\"name\": \"gpu[0-%" PRIu64 "]\", \"memory\": \"16GiB\"}],"
		" \"links\": [{\"from\": \"gpu[0-%" PRIu64 "]\", \"to\": \"sw0\"}],"
		" \"workloads\": [{\"type\": \"all-reduce\", \"algorithm\": \"%s\", \"dtype\": \"%s\","
		" \"op\": \"%s\", \"count\": %" PRIu64 ", \"warmup\": %" PRIu64
		", \"repeat\": %" PRIu64 "}]}",
		sweep->ranks - 1, sweep->ranks - 1, fw_algorithm_words[algorithm],
		fw_dtype_names[sweep->dtype], fw_reduce_op_names[sweep->op], count_of(sweep),
		sweep->warmup, sweep->iterations);
}

/* Wrong elements are a column of the table, and so no failure here. */
static int
measure_row(const struct sweep *sweep, enum fw_algorithm algorithm, struct row *row,
	    struct fw_error *error)
{
	struct bench_pod run = {.simulated = sweep->simulated};
	char *text = pod_text(sweep, algorithm);
	int status = bench_pod_run(&run, text, error);

	if (run.results != NULL && run.results->workloads[0].error == NULL &&
	    run.results->failure == NULL) {
		const struct fw_task_stats *stats = &run.results->workloads[0].stats;

		row->time = (double)fw_workload_duration(stats) / (double)stats->completed;
		/* One rank alone takes no virtual time. */
		row->time = FW_MAX(row->time, 1);
		row->wrong = stats->corrupt;
		status = 0;
	}
	bench_pod_free(&run);
	free(text);
	return status;
}

static int
refuse_wrong(uint64_t wrong, struct fw_error *error)
{
	return wrong == 0 ? 0 : fw_fail(error, "%" PRIu64 " elements were wrong", wrong);
}

static int
measure_algbw(const struct sweep *sweep, enum fw_algorithm algorithm, double *algbw,
	      struct fw_error *error)
{
	struct row row = {0};

	if (measure_row(sweep, algorithm, &row, error) < 0)
		return -1;
	*algbw = (double)bytes_of(sweep) / row.time;
	return refuse_wrong(row.wrong, error);
}

static int
measure_chosen(const struct bench *bench FW_UNUSED, const void *context, double *algbw,
	       struct fw_error *error)
{
	const struct sweep *sweep = context;

	return measure_algbw(sweep, sweep->algorithm, algbw, error);
}

static int
measure_ring(const struct bench *bench FW_UNUSED, const void *sweep, double *algbw,
	     struct fw_error *error)
{
	return measure_algbw(sweep, FW_ALGORITHM_RING, algbw, error);
}

static int
print_table(struct sweep *sweep, struct fw_error *error)
{
	const char *type = type_names[sweep->dtype] != NULL ? type_names[sweep->dtype]
							    : fw_dtype_names[sweep->dtype];
	const double bus_factor = 2 * (double)(sweep->ranks - 1) / (double)sweep->ranks;
	uint64_t wrong = 0;

	printf("# all-reduce on %" PRIu64 " ranks, algorithm %s, %" PRIu64 " iterations, %s time\n",
	       sweep->ranks, fw_algorithm_words[sweep->algorithm], sweep->iterations,
	       sweep->simulated ? "virtual" : "real");
	puts("#       size         count      type   redop       time   algbw   busbw  #wrong\n"
	     "#        (B)    (elements)                         (us)  (GB/s)  (GB/s)");
	for (; sweep->size <= sweep->largest; sweep->size *= sweep->factor) {
		struct row row = {0};
		double algbw;

		if (measure_row(sweep, sweep->algorithm, &row, error) < 0)
			return -1;
		algbw = (double)bytes_of(sweep) / row.time;
		printf("%12" PRIu64 " %13" PRIu64 " %9s %7s %10.2f %7.3f %7.3f %7" PRIu64 "\n",
		       bytes_of(sweep), count_of(sweep), type, fw_reduce_op_names[sweep->op],
		       row.time / FW_US, algbw, algbw * bus_factor, row.wrong);
		fflush(stdout);
		wrong += row.wrong;
	}
	return refuse_wrong(wrong, error);
}

static int
compare(struct bench *bench, const struct sweep *sweep, const char *name, struct fw_error *error)
{
	const struct bench_case item = {
		.name = name,
		.unit = "GB/s",
		.baseline = "a ring on the same links",
		.measure = measure_chosen,
		.measure_baseline = measure_ring,
		.context = sweep,
	};

	return bench_compare(bench, &item, error);
}

/* The largest size is the headline too. */
static int
compare_sizes(const struct bench *bench, struct sweep *sweep, struct fw_error *error)
{
	struct bench each = *bench;
	char name[sizeof(HEADLINE "/18446744073709551615")] = "";

	/* A figure is already the mean of many iterations. */
	if (option_value(bench->arguments, "runs") == NULL)
		each.runs = 1;
	for (; sweep->size <= sweep->largest; sweep->size *= sweep->factor) {
		snprintf(name, sizeof(name), HEADLINE "/%" PRIu64, bytes_of(sweep));
		if (compare(&each, sweep, name, error) < 0)
			return -1;
	}
	json_object_set(bench->results, HEADLINE, json_object_get(bench->results, name));
	return 0;
}

int
bench_all_reduce(struct bench *bench, struct fw_error *error)
{
	const bool is_named = bench->arguments->operand_count > 0;
	struct sweep sweep;

	if (read_sweep(bench->arguments, &sweep, error) < 0)
		return -1;
	sweep.size = is_named ? sweep.smallest : sweep.largest;
	if (!is_named)
		return compare(bench, &sweep, HEADLINE, error);
	if (bench->results != NULL)
		return compare_sizes(bench, &sweep, error);
	bench->has_heading = false;
	return print_table(&sweep, error);
}
