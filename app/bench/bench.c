/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The command `bench` chooses the benchmarks, repeats them and collects their figures. It runs on
 * the main thread.
 */
#include "bench.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "dataplane/workers/placement.h"

static const struct benchmark {
	const char *name;
	int (*run)(struct bench *bench, struct fw_error *error);
	bool only_by_name;
	bool indivisible; /* no case of it can be named */
} benchmarks[] = {
	{.name = "forward", .run = bench_forward},
	{.name = "scale", .run = bench_scale, .only_by_name = true},
	{.name = "latency", .run = bench_latency, .indivisible = true},
	{.name = "memif", .run = bench_memif},
	{.name = "rma", .run = bench_rma},
	{.name = "mpi", .run = bench_mpi, .only_by_name = true},
	{.name = "sim", .run = bench_sim},
	{.name = "reduce", .run = bench_reduce},
	{.name = "all-reduce", .run = bench_all_reduce, .indivisible = true},
	{.name = "decode", .run = bench_decode},
	{.name = "encrypt", .run = bench_encrypt},
	{.name = "fec", .run = bench_fec},
	{.name = "growth", .run = bench_growth, .only_by_name = true},
	{.name = "idle", .run = bench_idle, .only_by_name = true},
	{.name = "balance", .run = bench_balance, .only_by_name = true},
};

static const struct command_option options[] = {
	{"json", NULL, "print the results as JSON"},
	{"runs", "N", "measure each figure N times, and report the median (default 5)"},
	{"duration", "TIME", "let each measurement last this long (default 300ms)"},
	{"cores", "LIST", "run on these CPUs only, as in 2,4-7"},
	{"build", "DIR", "let rma and mpi measure the flitway and the libraries in this folder"},
	{"quick", NULL, "let mpi run only its main cases: 8B, 64KiB and 16MiB, fp32 and bf16"},
	{0},
};

int
bench_leave_out(const struct bench *bench, const char *name, const char *reason,
		struct fw_error *error)
{
	if (bench_is_named(bench))
		return fw_fail(error, "%s: %s", name, reason);
	fprintf(stderr, "flitway: %s is left out: %s\n", name, reason);
	return 0;
}

bool
bench_wants(struct bench *bench, const char *name)
{
	const char *slash = strchr(name, '/');

	if (bench->only_case == NULL ||
	    fnmatch(bench->only_case, slash != NULL ? slash + 1 : "", FNM_EXTMATCH) == 0) {
		bench->cases = NULL;
		return true;
	}
	if (bench->cases != NULL)
		fw_error_append(bench->cases, " %s%s", name, slash != NULL ? "" : "/");
	return false;
}

int
bench_compare(struct bench *bench, const struct bench_case *item, struct fw_error *error)
{
	double values[BENCH_MOST_RUNS] = {0}, baselines[BENCH_MOST_RUNS] = {0};

	if (!bench_wants(bench, item->name))
		return 0;
	for (uint64_t run = 0; run < bench->runs; run++) {
		if (item->measure_baseline(bench, item->context, &baselines[run], error) < 0 ||
		    item->measure(bench, item->context, &values[run], error) < 0)
			return fw_fail_within(error, "%s", item->name);
	}
	bench_report(bench, item, values, baselines);
	return 0;
}

static int
choose_cpus(cpu_set_t *chosen, const char *list, struct fw_error *error)
{
	const cpu_set_t allowed = *chosen;
	char *end;

	CPU_ZERO(chosen);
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
			CPU_SET(cpu, chosen);
		}
		if (*end == '\0')
			return 0;
	}
}

static const struct benchmark *
find_benchmark(const char *operand, struct fw_error *error)
{
	const size_t length = strcspn(operand, "/");

	fw_fail(error, "unknown benchmark %s; there are:", operand);
	for (const struct benchmark *each = benchmarks; each < benchmarks + FW_COUNT(benchmarks);
	     each++) {
		if (strlen(each->name) != length || strncmp(each->name, operand, length) != 0) {
			fw_error_append(error, " %s", each->name);
		} else if (each->indivisible && operand[length] != '\0') {
			fw_fail(error, "%s: %s runs only as a whole", operand, each->name);
			break;
		} else {
			return each;
		}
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
	if (bench->runs < 1 || bench->runs > BENCH_MOST_RUNS)
		return fw_fail(error, "--runs: it must be from 1 to %d", BENCH_MOST_RUNS);
	if (bench->duration < FW_MS)
		return fw_fail(error, "--duration: it must be at least 1ms");
	for (size_t index = 0; index < arguments->operand_count; index++) {
		if (find_benchmark(arguments->operands[index], error) == NULL)
			return -1;
	}
	if (bench_all_reduce_check(arguments, error) < 0)
		return -1;
	if (fw_cpus_allowed(&bench->cpus, error) < 0)
		return -1;
	return cores == NULL ? 0 : choose_cpus(&bench->cpus, cores, error);
}

/* `operand` has been checked. */
static enum exit_status
run_one(struct bench *bench, const char *operand)
{
	const char *slash = strchr(operand, '/');
	struct fw_error error, cases;
	enum exit_status status = EXIT_OK;

	fw_fail(&cases, "unknown case %s; %sthere are:", operand,
		option_value(bench->arguments, "quick") != NULL ? "with --quick " : "");
	bench->only_case = slash != NULL ? slash + 1 : NULL;
	bench->cases = &cases;
	/* Each time, since the one before may have moved this thread. */
	sched_setaffinity(0, sizeof(bench->cpus), &bench->cpus);
	if (find_benchmark(operand, &error)->run(bench, &error) < 0) {
		refuse(&error);
		status = EXIT_FAILED;
	} else if (slash != NULL && bench->cases != NULL) {
		status = refuse(&cases);
	}
	bench->cases = NULL;
	return status;
}

static enum exit_status
run_benchmarks(const struct arguments *arguments)
{
	const size_t named = arguments->operand_count;
	struct bench bench = {
		.arguments = arguments, .runs = 5, .duration = 300 * FW_MS, .name_width = 26};
	enum exit_status status = EXIT_OK;
	struct fw_error error;

	if (read_options(&bench, &error) < 0)
		return refuse(&error);
	if (option_value(arguments, "json") != NULL)
		bench.results = json_object();
	for (size_t index = 0; index < (named > 0 ? named : FW_COUNT(benchmarks)); index++) {
		enum exit_status outcome = EXIT_OK;

		if (named > 0)
			outcome = run_one(&bench, arguments->operands[index]);
		else if (!benchmarks[index].only_by_name)
			outcome = run_one(&bench, benchmarks[index].name);
		status = FW_MAX(status, outcome);
	}
	if (bench.results != NULL)
		print_json(bench.results);
	return status;
}

const struct command bench_command = {
	.name = "bench",
	.operands = "[NAME[/CASE]...]",
	.most_operands = SIZE_MAX,
	.summary = "Measure this machine, and compare each figure with a baseline",
	.details =
		"NAME runs all the cases of a benchmark, NAME/CASE runs one, and NAME/ runs only the\n"
		"main case. CASE may be a shell pattern. With no NAME, all the benchmarks run except\n"
		"those with a star.\n"
		"  forward     the payload rate of one switch core, compared with only CRC and copying\n"
		"  scale *     the speed-up from more cores, compared with that of CRC and copying;\n"
		"              it says whether the CPUs shared an L3 cache\n"
		"  latency     the time of a write through one switch, idle and at half load\n"
		"  memif       the switch as a process between two others, compared with dpdk-testpmd\n"
		"  rma         libflitway's write, read and atomic, compared with a TCP relay; its cases\n"
		"              are like read-4KiB, write-1MiB-odd (unaligned) and atomic-keyed\n"
		"  mpi *       the collectives of 4 MPI ranks, compared with Open MPI over TCP and over\n"
		"              shared memory; its cases are like allreduce-fp64-1MiB-odd (an odd count),\n"
		"              bcast-8B-keyed and ibarrier; all of them take several minutes\n"
		"  sim         transactions per second in the simulator, compared with 'flitway run'\n"
		"  reduce      fp32 and bf16 sums of 8 large inputs, compared with only reading them\n"
		"  all-reduce  the switch compared with a ring; if named, many sizes as in nccl-tests\n"
		"  decode      turning a capture into text, compared with tshark and the dissector\n"
		"  encrypt     encrypting and decrypting writes, compared with the cipher library alone\n"
		"  fec         Reed-Solomon encoding, checking and correcting, compared with libfec\n"
		"  growth *    the time and memory for ten times the bytes, accelerators or trace\n"
		"  idle *      the CPU time that a switch uses with 4 and with 1,024 idle links\n"
		"  balance *   the four balancing policies in the simulator, averaged over --runs seeds;\n"
		"              it takes about three minutes\n",
	.examples = "  flitway bench\n"
		    "  flitway bench forward --cores 1 --runs 9 --json\n"
		    "  flitway bench 'mpi/allreduce-fp32-*' --quick\n"
		    "  flitway bench all-reduce -b 8 -e 16M -f 2 -d bfloat16 --sim\n",
	.options = {options, bench_all_reduce_options},
	.run = run_benchmarks,
};
