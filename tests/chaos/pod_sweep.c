/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Chaos over random pods: one pod, and one list of faults, for each seed. Each seed runs in a
 * process of its own, so that a crash or a busy loop is reported like any other failure.
 */
#include <getopt.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "chaos/random_pod.h"
#include "config/config.h"
#include "files/paths.h"
#include "sim/chaos/chaos.h"

#define MOST_JOBS 256
#define MOST_CPU_SECONDS 120 /* of one seed, shrinking and sanitizers included */
#define HARSH_ONE_IN 3

static const char usage[] =
	"usage: pod_sweep [--seed FIRST] [--seeds COUNT] [--jobs N] [--keys never|always]\n"
	"                 [--folder DIR] [--keep] [--shrink]\n";

/* A child fills one in. */
struct job {
	pid_t process; /* or zero */
	uint64_t seed;
	bool has_passed, has_reported;
	uint64_t faults, completed, expected_failures;
};

struct sweep {
	uint64_t first, count, job_count;
	enum keying keying;
	const char *folder;
	bool keeps, shrinks;
	struct job *jobs; /* shared with the children */
	uint64_t failed, faults, completed, expected_failures;
};

static bool
is_harsh(uint64_t seed)
{
	return seed % HARSH_ONE_IN == 0;
}

static char *
folder_of(const struct sweep *sweep, uint64_t seed)
{
	return fw_format("%s/%" PRIu64, sweep->folder, seed);
}

static char *
reproduction_of(const char *folder, uint64_t seed)
{
	return fw_format("flitway sim %s/pod.json --seed %" PRIu64 " --chaos 1%s", folder, seed,
			 is_harsh(seed) ? " --harsh" : "");
}

/* In one write, since other seeds print too. */
static void
print_at_once(char *text)
{
	if (write(STDOUT_FILENO, text, strlen(text)) < 0)
		perror("pod_sweep");
	free(text);
}

static void
report(const char *folder, uint64_t seed, const struct fw_pod *pod, const struct fw_trial *trial)
{
	char *reproduce = reproduction_of(folder, seed), *list;
	const bool stops = trial->stop_after != FW_NEVER;
	json_t *faults = json_array();

	for (uint32_t index = 0; index < trial->fault_count; index++)
		json_array_append_new(faults, fw_config_fault_to_json(pod, &trial->faults[index]));
	list = json_dumps(faults, JSON_COMPACT | JSON_REAL_PRECISION(15));
	print_at_once(fw_format(
		"seed %" PRIu64 " breaks \"%s\": %s\n  reproduce: %s\n"
		"  inspect:   flitway sim %s/pod.json%s%s --seed %" PRIu64 " --set 'faults=%s'\n",
		seed, fw_invariant_names[trial->broken], trial->cause.text, reproduce, folder,
		stops ? " --duration " : "", stops ? fw_time_text(trial->stop_after).text : "",
		trial->seed, list));
	free(list);
	json_decref(faults);
	free(reproduce);
}

static int
try_pod(const struct sweep *sweep, struct job *job, const char *folder, struct fw_pod *pod,
	struct fw_error *error)
{
	const struct fw_chaos_options options = {FW_NEVER, is_harsh(job->seed), NULL};
	struct fw_trial trial;
	struct fw_chaos *chaos = fw_chaos_create(pod, &options, &trial, error);
	int result = 0;

	if (chaos == NULL)
		return -1;
	if (trial.broken == FW_ALL_HOLD)
		result = fw_chaos_try(chaos, job->seed, &trial, error);
	job->has_passed = result == 0 && trial.broken == FW_ALL_HOLD;
	job->faults = trial.fault_count;
	job->completed = trial.completed;
	job->expected_failures = trial.expected_failures;
	if (result == 0 && !job->has_passed && sweep->shrinks)
		result = fw_chaos_shrink(chaos, &trial, error);
	if (result == 0 && !job->has_passed)
		report(folder, job->seed, pod, &trial);
	fw_chaos_destroy(chaos);
	return result;
}

static void
run_seed(const struct sweep *sweep, struct job *job)
{
	const struct fw_config_options options = {.mode = FW_MODE_SIM};
	char *folder = folder_of(sweep, job->seed), *path = fw_format("%s/pod.json", folder);
	struct fw_pod *pod = NULL;
	struct fw_error error;

	setrlimit(RLIMIT_CPU, &(struct rlimit){MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1});
	if (fw_make_folders(folder, &error) < 0 ||
	    write_random_pod(folder, job->seed, sweep->keying, &error) < 0 ||
	    (pod = fw_config_load(path, &options, &error)) == NULL ||
	    fw_config_settle_arrays(pod, NULL, &error) < 0 ||
	    try_pod(sweep, job, folder, pod, &error) < 0)
		print_at_once(
			fw_format("seed %" PRIu64 " cannot run: %s\n", job->seed, error.text));
	job->has_reported = true;
	fw_config_free(pod);
	free(path);
	free(folder);
}

static void
start_job(const struct sweep *sweep, struct job *job, uint64_t seed)
{
	pid_t process;

	*job = (struct job){.seed = seed};
	process = fork();
	if (process == 0) {
		run_seed(sweep, job);
		exit(EXIT_SUCCESS);
	}
	if (process < 0) {
		perror("pod_sweep: fork");
		exit(2);
	}
	job->process = process;
}

/* Waits for a seed to end, and returns its job. */
static struct job *
finish_job(struct sweep *sweep)
{
	struct job *job = sweep->jobs;
	int status = 0;
	const pid_t process = wait(&status);
	char *folder;

	while (job->process != process && job < sweep->jobs + sweep->job_count - 1)
		job++;
	job->process = 0;
	folder = folder_of(sweep, job->seed);
	if (status != 0 || !job->has_reported) {
		char *reproduce = reproduction_of(folder, job->seed);

		print_at_once(fw_format(
			"seed %" PRIu64 " ends abnormally: %s\n  reproduce: %s\n", job->seed,
			WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exits", reproduce));
		free(reproduce);
		job->has_passed = false;
	}
	if (job->has_passed && !sweep->keeps)
		remove_folder(folder);
	sweep->failed += !job->has_passed;
	sweep->faults += job->faults;
	sweep->completed += job->completed;
	sweep->expected_failures += job->expected_failures;
	free(folder);
	return job;
}

static int
read_options(struct sweep *sweep, int count, char **words, struct fw_error *error)
{
	static const struct option options[] = {
		{"seed", required_argument, NULL, 's'},	  {"seeds", required_argument, NULL, 'n'},
		{"jobs", required_argument, NULL, 'j'},	  {"keys", required_argument, NULL, 'k'},
		{"folder", required_argument, NULL, 'f'}, {"keep", no_argument, NULL, 'K'},
		{"shrink", no_argument, NULL, 'S'},	  {0},
	};

	for (int option; (option = getopt_long(count, words, "", options, NULL)) != -1;) {
		if (option == '?' ||
		    (option == 's' && fw_parse_count(optarg, &sweep->first, error) < 0) ||
		    (option == 'n' && fw_parse_count(optarg, &sweep->count, error) < 0) ||
		    (option == 'j' && fw_parse_count(optarg, &sweep->job_count, error) < 0))
			return -1;
		if (option == 'k' && strcmp(optarg, "never") != 0 && strcmp(optarg, "always") != 0)
			return fw_fail(error, "--keys: give never or always");
		if (option == 'k')
			sweep->keying = strcmp(optarg, "never") == 0 ? KEYS_NEVER : KEYS_ALWAYS;
		if (option == 'f')
			sweep->folder = optarg;
		sweep->keeps |= option == 'K';
		sweep->shrinks |= option == 'S';
	}
	if (optind < count || sweep->count == 0 || sweep->job_count == 0 ||
	    sweep->job_count > MOST_JOBS)
		return fw_fail(error, "give at least one seed, 1 to %d jobs, and no operand",
			       MOST_JOBS);
	return 0;
}

int
main(int count, char **words)
{
	const char *percent = getenv("FLITWAY_SEED_PERCENT");
	char scratch[] = "/tmp/flitway-sweep-XXXXXX";
	struct sweep sweep = {
		.first = 1,
		.count = 1 + 2 * (percent != NULL ? strtoull(percent, NULL, 10) : 100),
		.job_count = 1,
	};
	struct fw_error error = {"see the usage"};
	uint64_t running = 0;

	if (read_options(&sweep, count, words, &error) < 0) {
		fprintf(stderr, "pod_sweep: %s\n%s", error.text, usage);
		return 2;
	}
	sweep.jobs = mmap(NULL, MOST_JOBS * sizeof(*sweep.jobs), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (sweep.jobs == MAP_FAILED ||
	    (sweep.folder == NULL && (sweep.folder = mkdtemp(scratch)) == NULL)) {
		perror("pod_sweep");
		return 2;
	}
	for (uint64_t done = 0; done < sweep.count; done++)
		start_job(&sweep,
			  running < sweep.job_count ? &sweep.jobs[running++] : finish_job(&sweep),
			  sweep.first + done);
	while (running-- > 0)
		finish_job(&sweep);
	if (sweep.folder == scratch)
		rmdir(scratch);
	printf("%" PRIu64 " seeds, %" PRIu64 " faults, %" PRIu64 " operations completed, %" PRIu64
	       " failed for want of a path or a peer\n",
	       sweep.count, sweep.faults, sweep.completed, sweep.expected_failures);
	if (sweep.failed == 0)
		puts("ok: every invariant held");
	else
		printf("FAILED: %" PRIu64 " of the seeds broke an invariant\n", sweep.failed);
	return sweep.failed > 0;
}
