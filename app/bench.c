/* SPDX-License-Identifier: Apache-2.0 */
#include "bench.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define MOST_RUNS 1000

static const struct benchmark {
	const char *name;
	int (*run)(struct bench *bench, struct fw_error *error);
	bool only_by_name;
} benchmarks[] = {
	{"forward", bench_forward, false},	 {"reduce", bench_reduce, false},
	{"all-reduce", bench_all_reduce, false}, {"decode", bench_decode, false},
	{"balance", bench_balance, true},
};

static const struct command_option options[] = {
	{"json", NULL, "print the results as JSON"},
	{"runs", "N", "measurements of each figure, of which the median counts (5)"},
	{"duration", "TIME", "of each measurement (300ms)"},
	{"cores", "LIST", "run on these CPUs only, as in 2,4-7"},
	{0},
};

static int
ascending(const void *first, const void *second)
{
	double a = *(const double *)first, b = *(const double *)second;

	return (a > b) - (a < b);
}

/* Sorts the values. */
static double
median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), ascending);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static void
report(struct bench *bench, const struct bench_case *item, double *values, double *baselines)
{
	const double value = median(values, bench->runs), baseline = median(baselines, bench->runs);
	const double lowest = values[0], highest = values[bench->runs - 1];

	if (bench->results != NULL) {
		json_object_set_new(bench->results, item->name,
				    json_pack("{sf ss ss sf sf sf sf}", "value", value, "unit",
					      item->unit, "baseline", item->baseline,
					      "baseline_value", baseline, "ratio", value / baseline,
					      "min", lowest, "max", highest));
		return;
	}
	if (!bench->has_heading)
		printf("%-18s %10s %21s %-6s %10s %7s  %s\n", "benchmark", "median", "range",
		       "unit", "baseline", "ratio", "the baseline is");
	bench->has_heading = true;
	printf("%-18s %10.2f %10.2f %10.2f %-6s %10.2f %7.2f  %s\n", item->name, value, lowest,
	       highest, item->unit, baseline, value / baseline, item->baseline);
	fflush(stdout);
}

int
bench_compare(struct bench *bench, const struct bench_case *item, struct fw_error *error)
{
	double values[MOST_RUNS] = {0}, baselines[MOST_RUNS] = {0};

	for (uint64_t run = 0; run < bench->runs; run++) {
		if (item->measure_baseline(bench, item->context, &baselines[run], error) < 0 ||
		    item->measure(bench, item->context, &values[run], error) < 0)
			return fw_fail_within(error, "%s", item->name);
	}
	report(bench, item, values, baselines);
	return 0;
}

static int
keep_to_cpus(const char *list, struct fw_error *error)
{
	cpu_set_t allowed, chosen;
	char *end;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return fw_fail(error, "--cores: %s", strerror(errno));
	CPU_ZERO(&chosen);
	for (const char *part = list;; part = end + 1) {
		unsigned long first = strtoul(part, &end, 10), last = first;

		if (end != part && *end == '-')
			last = strtoul(part = end + 1, &end, 10);
		if (end == part || last < first || (*end != ',' && *end != '\0'))
			return fw_fail(error, "--cores: \"%s\" is not a list of CPUs such as 2,4-7",
				       list);
		for (unsigned long cpu = first; cpu <= last; cpu++) {
			if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &allowed))
				return fw_fail(error, "--cores: this process may not use CPU %lu",
					       cpu);
			CPU_SET(cpu, &chosen);
		}
		if (*end == '\0')
			break;
	}
	if (sched_setaffinity(0, sizeof(chosen), &chosen) < 0)
		return fw_fail(error, "--cores: %s", strerror(errno));
	return 0;
}

static const struct benchmark *
find_benchmark(const char *name, struct fw_error *error)
{
	fw_fail(error, "unknown benchmark %s; there are:", name);
	for (size_t index = 0; index < FW_COUNT(benchmarks); index++) {
		if (strcmp(benchmarks[index].name, name) == 0)
			return &benchmarks[index];
		fw_error_append(error, " %s", benchmarks[index].name);
	}
	return NULL;
}

static int
read_options(struct bench *bench, struct fw_error *error)
{
	const struct arguments *arguments = bench->arguments;
	const char *cores = option_value(arguments, "cores");

	if (option_count(arguments, "runs", &bench->runs, error) < 0 ||
	    option_time(arguments, "duration", &bench->duration, error) < 0)
		return -1;
	if (bench->runs < 1 || bench->runs > MOST_RUNS)
		return fw_fail(error, "--runs: it must be from 1 to %d", MOST_RUNS);
	if (bench->duration < FW_MS)
		return fw_fail(error, "--duration: it must be at least 1ms");
	for (size_t index = 0; index < arguments->operand_count; index++) {
		if (find_benchmark(arguments->operands[index], error) == NULL)
			return -1;
	}
	if (bench_all_reduce_check(arguments, error) < 0)
		return -1;
	return cores == NULL ? 0 : keep_to_cpus(cores, error);
}

static enum exit_status
run_benchmarks(const struct arguments *arguments)
{
	const size_t named = arguments->operand_count;
	struct bench bench = {.arguments = arguments, .runs = 5, .duration = 300 * FW_MS};
	enum exit_status status = EXIT_OK;
	struct fw_error error;

	if (read_options(&bench, &error) < 0)
		return refuse(&error);
	if (option_value(arguments, "json") != NULL)
		bench.results = json_object();
	for (size_t index = 0; index < (named > 0 ? named : FW_COUNT(benchmarks)); index++) {
		const struct benchmark *benchmark =
			named > 0 ? find_benchmark(arguments->operands[index], &error)
				  : &benchmarks[index];

		if ((named > 0 || !benchmark->only_by_name) && benchmark->run(&bench, &error) < 0) {
			refuse(&error);
			status = EXIT_FAILED;
		}
	}
	if (bench.results != NULL)
		print_json(bench.results);
	return status;
}

const struct command bench_command = {
	.name = "bench",
	.operands = "[NAME...]",
	.most_operands = SIZE_MAX,
	.summary = "Measure this machine, each figure beside its baseline",
	.details =
		"Benchmarks (all but balance, if none is named):\n"
		"  forward     payload through one switch core, beside CRC and copying alone\n"
		"  reduce      fp32 and bf16 sums of 8 large inputs, beside only reading them\n"
		"  all-reduce  the switch beside a ring; by name, a sweep of sizes as in nccl-tests\n"
		"  decode      a capture to text, beside tshark with the dissector\n"
		"  balance     the four balancing policies in the simulator, as means of --runs seeds;\n"
		"              it takes a minute or two\n",
	.examples = "  flitway bench\n"
		    "  flitway bench forward --cores 1 --runs 9 --json\n"
		    "  flitway bench all-reduce -b 8 -e 16M -f 2 -d bfloat16 --sim\n",
	.options = {options, bench_all_reduce_options},
	.run = run_benchmarks,
};
