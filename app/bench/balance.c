/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Compares the balancing policies in virtual time, on the simulator's one thread.
 * docs/performance.md explains each row.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "bench.h"
#include "scenario.h"

#define MOST_SCENARIOS 4
#define MOST_ROWS 3
#define SPRAY_SETTLING 6

#define TRUNKS 64	/* of a leaf in balance-lost-link.json */
#define SLOW_MAX_FLOW 3 /* links, in balance-slow-spines.json */
#define HOT_MAX_FLOW 4	/* in balance-hot-spine.json */

/* One saturated flow, to learn how much payload a link carries. */
#define ONE_LINK(...)                                                                         \
	{                                                                                     \
		"slow-spines", 20 * FW_US, 400 * FW_US,                                       \
		{                                                                             \
			"switches=[{\"name\": \"sw0\"}]", "accelerators.0.name=gpu[0-1]",     \
				"links=[{\"from\": \"gpu[0-1]\", \"to\": \"sw0\"" __VA_ARGS__ \
				"}]",                                                         \
				"workloads=[{\"type\": \"write\", \"from\": \"gpu0\"}]"       \
		}                                                                             \
	}
#define LOST(setting)                                \
	{                                            \
		"lost-link", 30 * FW_US, 40 * FW_US, \
		{                                    \
			setting                      \
		}                                    \
	}
/* Those who hash flows tune it by making more of them. */
#define STRIPE(vc)       \
	"workloads." #vc \
	"={\"type\": \"write\", \"pattern\": \"permutation\", \"window\": 192, \"vc\": " #vc "}"
#define SILENCE(name)                         \
	{                                     \
		name, 4 * FW_US, 24 * FW_US,  \
		{                             \
			"faults.0.do=silence" \
		}                             \
	}

struct figure {
	double value, baseline;
};

struct row {
	const char *name, *unit, *baseline;
};

/* Some runs, and the rows that are worked out from what they show. */
struct study {
	struct scenario scenarios[MOST_SCENARIOS];
	bool first_is_reference; /* it has one path, so one policy stands for all */
	void (*work_out)(const struct observation *runs, struct figure *rows);
	struct row rows[MOST_ROWS];
};

static void
lost_links(const struct observation *runs, struct figure *rows)
{
	static const double dead[] = {1, 8};
	const double link = runs[0].total_gbps, whole = runs[1].total_gbps;

	rows[0] = (struct figure){whole, TRUNKS * link};
	for (size_t index = 0; index < FW_COUNT(dead); index++)
		rows[index + 1] =
			(struct figure){(whole - runs[index + 2].total_gbps) / link, dead[index]};
}

static void
permutation(const struct observation *runs, struct figure *rows)
{
	rows[0] = (struct figure){runs[1].total_gbps, runs[0].total_gbps};
	rows[1] = (struct figure){runs[2].total_gbps, runs[0].total_gbps};
}

static void
uneven_spines(const struct observation *runs, struct figure *rows)
{
	rows[0] = (struct figure){runs[1].total_gbps, SLOW_MAX_FLOW * runs[0].total_gbps};
	rows[1] = (struct figure){runs[2].total_gbps, HOT_MAX_FLOW * runs[0].total_gbps};
}

static void
convergence(const struct observation *runs, struct figure *rows)
{
	rows[0] = (struct figure){runs[1].converged_us, runs[0].converged_us};
	rows[1] = (struct figure){runs[1].messages, runs[0].messages};
	rows[2] = (struct figure){runs[1].table_writes, runs[0].table_writes};
}

static void
weights(const struct observation *runs, struct figure *rows)
{
	rows[0] = (struct figure){runs[0].gbps[0] / runs[0].gbps[1], 3};
}

static void
priority(const struct observation *runs, struct figure *rows)
{
	rows[0] = (struct figure){runs[1].p99_us,
				  2 * runs[0].p99_us + runs[0].most_hops * runs[0].frame_us};
}

static void
incast(const struct observation *runs, struct figure *rows)
{
	rows[0] = (struct figure){runs[1].gbps[0], runs[0].gbps[0]};
}

static const struct study studies[] = {
	{
		{ONE_LINK(", \"rate\": \"25Gbps\", \"mtu\": 2600"), LOST("faults=[]"), LOST(NULL),
		 LOST("faults.0.link=leaf1:spine[0-7]:0")},
		true,
		lost_links,
		{{"all-up", "Gb/s", "64 saturated links"},
		 {"1-down", "links lost", "the links that are down"},
		 {"8-down", "links lost", "the links that are down"}},
	},
	{
		{{"one-switch", 12 * FW_US, 10 * FW_US, {NULL}},
		 {"permutation", 12 * FW_US, 10 * FW_US, {NULL}},
		 {"permutation",
		  12 * FW_US,
		  10 * FW_US,
		  {STRIPE(0), STRIPE(1), STRIPE(2), STRIPE(3)}}},
		true,
		permutation,
		{{"permutation", "Gb/s", "one big switch"},
		 {"permutation-x4", "Gb/s", "one big switch"}},
	},
	{
		{ONE_LINK(""),
		 {"slow-spines", 60 * FW_US, 60 * FW_US, {NULL}},
		 {"hot-spine", 60 * FW_US, 60 * FW_US, {NULL}}},
		true,
		uneven_spines,
		{{"slow-spines", "Gb/s", "the maximum flow"},
		 {"hot-spine", "Gb/s", "the maximum flow"}},
	},
	{
		{SILENCE("converge-16"), SILENCE("converge-1024")},
		false,
		convergence,
		{{"converge-1024", "us", "with 16 accelerators"},
		 {"messages-1024", "messages", "with 16 accelerators"},
		 {"writes-1024", "writes", "with 16 accelerators"}},
	},
	{
		{{"weights", 50 * FW_US, 150 * FW_US, {NULL}}},
		false,
		weights,
		{{"weights", "to 1", "the weights"}},
	},
	{
		{{"priority", 40 * FW_US, 200 * FW_US, {"workloads.1.start=1s"}},
		 {"priority", 40 * FW_US, 200 * FW_US, {NULL}}},
		false,
		priority,
		{{"priority-p99", "us", "twice idle, plus a frame a hop"}},
	},
	{
		{{"incast", 100 * FW_US, 100 * FW_US, {"workloads.1.start=1s"}},
		 {"incast", 100 * FW_US, 100 * FW_US, {NULL}}},
		false,
		incast,
		{{"beside-incast", "Gb/s", "the flow alone"}},
	},
};

/* Adds one seed's share to the means. */
static int
measure(const struct study *study, uint64_t seed, uint64_t seeds,
	struct figure means[MOST_ROWS][FW_POLICIES], struct fw_error *error)
{
	struct observation runs[MOST_SCENARIOS];

	for (enum fw_policy policy = 0; policy < FW_POLICIES; policy++) {
		struct figure rows[MOST_ROWS] = {0};

		for (size_t index = policy > 0 && study->first_is_reference;
		     index < MOST_SCENARIOS && study->scenarios[index].name != NULL; index++) {
			struct scenario scenario = study->scenarios[index];

			/* Even shares overfill one path by a trickle, which takes long to back up.
			 */
			if (policy == FW_POLICY_SPRAY && study->work_out == lost_links && index > 1)
				scenario.settle *= SPRAY_SETTLING;
			if (scenario_run(&scenario, policy, seed, &runs[index], error) < 0)
				return -1;
		}
		study->work_out(runs, rows);
		for (size_t row = 0; row < MOST_ROWS; row++) {
			if (!isfinite(rows[row].value + rows[row].baseline))
				return fw_fail(error, "%s: %s gives no figure with seed %lu",
					       study->rows[row].name, fw_policy_words[policy],
					       seed);
			means[row][policy].value += rows[row].value / (double)seeds;
			means[row][policy].baseline += rows[row].baseline / (double)seeds;
		}
	}
	return 0;
}

static json_t *
figure_json(struct figure figure, const char *unit, const char *baseline)
{
	return json_pack("{sf ss ss sf so?}", "value", figure.value, "unit", unit, "baseline",
			 baseline, "baseline_value", figure.baseline, "ratio",
			 json_real(figure.value / figure.baseline));
}

static void
record_row(json_t *results, const struct row *row, const struct figure *figures)
{
	for (enum fw_policy policy = 0; policy < FW_POLICIES; policy++) {
		char *name = fw_format("balance/%s/%s", row->name, fw_policy_words[policy]);

		json_object_set_new(results, name,
				    figure_json(figures[policy], row->unit, row->baseline));
		free(name);
	}
}

static void
print_heading(void)
{
	printf("%-14s", "balance");
	for (enum fw_policy policy = 0; policy < FW_POLICIES; policy++)
		printf(" %9s", fw_policy_words[policy]);
	printf("  %-10s %9s  the baseline is\n", "unit", "baseline");
}

/* Where a baseline depends on the policy, the table shows the default policy's. */
static void
print_row(const struct row *row, const struct figure *figures)
{
	printf("%-14s", row->name);
	for (enum fw_policy policy = 0; policy < FW_POLICIES; policy++)
		printf(" %9.2f", figures[policy].value);
	printf("  %-10s %9.2f  %s\n", row->unit, figures[FW_POLICY_SYMMETRIC].baseline,
	       row->baseline);
	fflush(stdout);
}

static int
report_study(struct bench *bench, const struct study *study, struct fw_error *error)
{
	struct figure means[MOST_ROWS][FW_POLICIES] = {0};

	for (uint64_t seed = 1; seed <= bench->runs; seed++) {
		if (measure(study, seed, bench->runs, means, error) < 0)
			return fw_fail_within(error, "balance");
	}
	for (size_t row = 0; row < MOST_ROWS && study->rows[row].name != NULL; row++) {
		if (bench->results != NULL)
			record_row(bench->results, &study->rows[row], means[row]);
		else
			print_row(&study->rows[row], means[row]);
	}
	if (bench->results != NULL && study->work_out == permutation)
		json_object_set_new(
			bench->results, "balance",
			figure_json((struct figure){means[0][FW_POLICY_GLOBAL].value,
						    means[0][FW_POLICY_FLOW_HASH].value},
				    "Gb/s", "flow-hash"));
	return 0;
}

/* A case is a row, and brings the others that come of the same runs. */
static bool
is_wanted(struct bench *bench, const struct study *study)
{
	bool wanted = false;

	for (size_t row = 0; row < MOST_ROWS && study->rows[row].name != NULL; row++) {
		char *name = fw_format("balance/%s", study->rows[row].name);

		wanted |= bench_wants(bench, name);
		free(name);
	}
	return wanted;
}

int
bench_balance(struct bench *bench, struct fw_error *error)
{
	if (bench->results == NULL)
		print_heading();
	bench->has_heading = false;
	for (size_t index = 0; index < FW_COUNT(studies); index++) {
		if (is_wanted(bench, &studies[index]) &&
		    report_study(bench, &studies[index], error) < 0)
			return -1;
	}
	return 0;
}
