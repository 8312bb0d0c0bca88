/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A benchmark's figures, with the machine that they were taken on: as a table, or as JSON. It runs
 * on the main thread.
 */
#include <cpuid.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "reduce/reduce.h"

#define FIRST_BRAND_LEAF 0x80000002
#define BRAND_LEAVES 3

struct text {
	char text[128];
};

struct summary {
	double median, lowest, highest;
};

static struct text
cpu_name(void)
{
	unsigned int words[BRAND_LEAVES + 1][4] = {0};
	const char *brand = (const char *)words;
	struct text name;
	int length;

	for (unsigned int leaf = 0; leaf < BRAND_LEAVES; leaf++)
		__get_cpuid(FIRST_BRAND_LEAF + leaf, &words[leaf][0], &words[leaf][1],
			    &words[leaf][2], &words[leaf][3]);
	brand += strspn(brand, " ");
	for (length = (int)strlen(brand); length > 0 && brand[length - 1] == ' ';)
		length--;
	snprintf(name.text, sizeof(name.text), "%.*s", length, brand);
	return name;
}

/* What the kernels for sums, CRCs and encryption are chosen by. */
static struct text
instruction_set(void)
{
	struct text set;

	snprintf(set.text, sizeof(set.text), "%s%s%s", fw_isa_names[fw_isa_best()],
		 __builtin_cpu_supports("vpclmulqdq") ? " vpclmulqdq"
		 : __builtin_cpu_supports("pclmul")   ? " pclmulqdq"
						      : "",
		 __builtin_cpu_supports("aes") ? " aes" : "");
	return set;
}

static int
ascending(const void *first, const void *second)
{
	double a = *(const double *)first, b = *(const double *)second;

	return (a > b) - (a < b);
}

static struct summary
summarize(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), ascending);
	return (struct summary){(values[(count - 1) / 2] + values[count / 2]) / 2, values[0],
				values[count - 1]};
}

static void
print_heading(struct bench *bench)
{
	const int cpus = CPU_COUNT(&bench->cpus);

	printf("%s (%s), %d CPU%s, %" PRIu64 " run%s of each figure\n", cpu_name().text,
	       instruction_set().text, cpus, cpus == 1 ? "" : "s", bench->runs,
	       bench->runs == 1 ? "" : "s");
	printf("%-*s %10s %21s %-6s %10s %7s  %s\n", bench->name_width, "benchmark", "median",
	       "range", "unit", "baseline", "ratio", "the baseline is");
	bench->has_heading = true;
}

void
bench_report_part(struct bench *bench, const struct bench_case *item, const struct bench_part *part,
		  double *values, double *baselines)
{
	const struct summary value = summarize(values, part->runs);
	const struct summary baseline = summarize(baselines, part->runs);
	/* JSON has no infinity. */
	const double ratio = baseline.median > 0 ? value.median / baseline.median : 0;

	if (bench->results != NULL) {
		json_t *row = json_pack(
			"{sf ss ss sf sf sf sf sf sf sI ss ss si}", "value", value.median, "unit",
			item->unit, "baseline", item->baseline, "baseline_value", baseline.median,
			"ratio", ratio, "min", value.lowest, "max", value.highest, "baseline_min",
			baseline.lowest, "baseline_max", baseline.highest, "runs",
			(json_int_t)part->runs, "cpu", cpu_name().text, "instruction_set",
			instruction_set().text, "cpus", CPU_COUNT(&bench->cpus));
		struct text key;

		snprintf(key.text, sizeof(key.text), "%s%s%s", item->name,
			 part->is_minor ? "/" : "", part->is_minor ? part->name : "");
		if (part->name != NULL) {
			json_object_set_new(row, "state", json_string(part->name));
			json_object_set_new(row, "ping_pong_ns", json_real(part->ping_pong_ns));
		}
		json_object_set_new(bench->results, key.text, row);
		return;
	}
	if (!bench->has_heading)
		print_heading(bench);
	printf("%-*s %10.2f %10.2f %10.2f %-6s %10.2f %7.2f  %s", bench->name_width, item->name,
	       value.median, value.lowest, value.highest, item->unit, baseline.median, ratio,
	       item->baseline);
	if (part->name != NULL)
		printf(" (%s, %.0f ns, %" PRIu64 " run%s)", part->name, part->ping_pong_ns,
		       part->runs, part->runs == 1 ? "" : "s");
	putchar('\n');
	fflush(stdout);
}

void
bench_report(struct bench *bench, const struct bench_case *item, double *values, double *baselines)
{
	bench_report_part(bench, item, &(struct bench_part){.runs = bench->runs}, values,
			  baselines);
}
