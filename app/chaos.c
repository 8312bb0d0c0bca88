/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `flitway sim --chaos` tries many seeds, and reports those that break an invariant. It runs on the
 * main thread.
 */
#include "chaos.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "console.h"
#include "job.h"
#include "report/text.h"
#include "sim/chaos/chaos.h"

#define MOST_SEEDS 1000000000
#define MOST_FAILURES_SHOWN 10
#define ENDLESS_DURATION (200 * FW_US)
#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_./:=,+-"

const struct command_option chaos_options[] = {
	{"chaos", "N", "make N runs with random faults, from --seed on, and check each"},
	{"harsh", NULL, "with --chaos: also inject faults that this pod cannot survive"},
	{"shrink", NULL, "with --chaos: keep only the faults that a failing seed needs to fail"},
	{0},
};

/* The options that make the pod what it is. Any other would write one run's files. */
static const char *const shaping_options[] = {"set", "trace", "expect", NULL};
static const char *const own_options[] = {"chaos",    "harsh", "shrink", "seed",
					  "duration", "json",  NULL};

struct campaign {
	const struct arguments *arguments;
	struct job job;
	struct console console;
	uint64_t seeds, done, failed, faults, completed, expected_failures;
	fw_time longest;
	json_t *failures;
	bool baseline_failed, interrupted;
};

static bool
is_among(const char *const *names, const char *name)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

static int
read_options(struct campaign *campaign, struct fw_error *error)
{
	const struct arguments *arguments = campaign->arguments;

	for (size_t index = 0; index < arguments->option_count; index++) {
		const char *name = arguments->options[index].name;

		if (!is_among(shaping_options, name) && !is_among(own_options, name))
			return fw_fail(
				error,
				"--%s is for one run, not for --chaos; add it to the command "
				"that is printed for a seed",
				name);
	}
	if (option_count(arguments, "chaos", &campaign->seeds, error) < 0)
		return -1;
	if (campaign->seeds == 0 || campaign->seeds > MOST_SEEDS)
		return fw_fail(error, "--chaos: give 1 to %d seeds", MOST_SEEDS);
	return 0;
}

static int
prepare(struct campaign *campaign, struct fw_error *error)
{
	struct job *job = &campaign->job;

	if (read_options(campaign, error) < 0 ||
	    job_prepare(job, campaign->arguments, FW_MODE_SIM, error) < 0)
		return -1;
	if (job->pod->scenario->workload_count == 0)
		return fw_fail(error, "%s: --chaos needs \"workloads\" to check", job->pod->path);
	for (uint32_t index = 0; index < job->pod->scenario->workload_count; index++) {
		if (job->options.duration == FW_NEVER &&
		    fw_workload_is_endless(&job->pod->scenario->workloads[index]))
			job->options.duration = ENDLESS_DURATION;
	}
	return 0;
}

/* Adds a word to a command for a POSIX shell. */
static void
add_word(FILE *command, const char *word)
{
	if (*word != '\0' && word[strspn(word, SHELL_SAFE)] == '\0') {
		fprintf(command, " %s", word);
		return;
	}
	fputs(" '", command);
	for (; *word != '\0'; word++) {
		if (*word == '\'')
			fputs("'\\''", command);
		else
			fputc(*word, command);
	}
	fputc('\'', command);
}

/* The command for one seed: with chaos, or if `faults` is set, as an ordinary run. To be freed. */
static char *
command_for(const struct campaign *campaign, const struct fw_trial *trial, const json_t *faults)
{
	const struct arguments *arguments = campaign->arguments;
	const fw_time duration =
		faults == NULL ? campaign->job.options.duration : trial->stop_after;
	char *text = NULL;
	size_t length;
	FILE *command = open_memstream(&text, &length);

	if (command == NULL)
		return fw_format("?");
	fputs("flitway sim", command);
	add_word(command, arguments->operands[0]);
	for (size_t index = 0; index < arguments->option_count; index++) {
		if (is_among(shaping_options, arguments->options[index].name)) {
			fprintf(command, " --%s", arguments->options[index].name);
			add_word(command, arguments->options[index].value);
		}
	}
	if (duration != FW_NEVER)
		fprintf(command, " --duration %s", fw_time_text(duration).text);
	fprintf(command, " --seed %" PRIu64, trial->seed);
	if (faults == NULL) {
		fputs(option_value(arguments, "harsh") != NULL ? " --chaos 1 --harsh"
							       : " --chaos 1",
		      command);
	} else {
		char *list = json_dumps(faults, JSON_COMPACT | JSON_REAL_PRECISION(15));
		char *setting = fw_format("faults=%s", list);

		fputs(" --set", command);
		add_word(command, setting);
		free(setting);
		free(list);
	}
	fclose(command);
	return text;
}

static json_t *
faults_json(const struct fw_pod *pod, const struct fw_trial *trial)
{
	json_t *list = json_array();

	for (uint32_t index = 0; index < trial->fault_count; index++)
		json_array_append_new(list, fw_config_fault_to_json(pod, &trial->faults[index]));
	return list;
}

static void
report_failure(struct campaign *campaign, const struct fw_trial *trial)
{
	json_t *faults = faults_json(campaign->job.pod, trial);
	char *reproduce = command_for(campaign, trial, NULL);
	char *inspect = command_for(campaign, trial, faults);
	const char *invariant = fw_invariant_names[trial->broken];

	if (campaign->job.json) {
		json_array_append_new(campaign->failures,
				      json_pack("{sIssso*sOso*so*}", "seed",
						(json_int_t)trial->seed, "invariant", invariant,
						"cause", fw_json_text(trial->cause.text), "faults",
						faults, "reproduce", fw_json_text(reproduce),
						"inspect", fw_json_text(inspect)));
	} else {
		console_close(&campaign->console);
		if (campaign->baseline_failed)
			printf("the run without faults");
		else
			printf("seed %" PRIu64, trial->seed);
		printf(" breaks \"%s\": %s\n  reproduce: %s\n  inspect:   %s\n", invariant,
		       trial->cause.text, reproduce, inspect);
		fflush(stdout);
	}
	json_decref(faults);
	free(reproduce);
	free(inspect);
}

static int
try_seed(struct campaign *campaign, struct fw_chaos *chaos, struct fw_error *error)
{
	struct fw_trial trial;

	if (fw_chaos_try(chaos, campaign->job.options.seed + campaign->done, &trial, error) < 0)
		return -1;
	if (fw_chaos_is_interrupted(chaos))
		return 0;
	campaign->done++;
	campaign->faults += trial.fault_count;
	campaign->completed += trial.completed;
	campaign->expected_failures += trial.expected_failures;
	campaign->longest = FW_MAX(campaign->longest, trial.duration);
	if (trial.broken == FW_ALL_HOLD || campaign->failed++ >= MOST_FAILURES_SHOWN)
		return 0;
	if (option_value(campaign->arguments, "shrink") != NULL &&
	    fw_chaos_shrink(chaos, &trial, error) < 0)
		return -1;
	report_failure(campaign, &trial);
	return 0;
}

static int
try_seeds(struct campaign *campaign, struct fw_error *error)
{
	const struct fw_chaos_options options = {
		.duration = campaign->job.options.duration,
		.harsh = option_value(campaign->arguments, "harsh") != NULL,
		.supervisor = &campaign->console.supervisor,
	};
	struct fw_trial baseline;
	struct fw_chaos *chaos = fw_chaos_create(campaign->job.pod, &options, &baseline, error);
	int result = 0;

	if (chaos == NULL)
		return -1;
	campaign->baseline_failed =
		baseline.broken != FW_ALL_HOLD && !fw_chaos_is_interrupted(chaos);
	if (campaign->baseline_failed)
		report_failure(campaign, &baseline);
	while (result == 0 && campaign->done < campaign->seeds && !campaign->baseline_failed &&
	       !fw_chaos_is_interrupted(chaos)) {
		char *label = fw_format("seed %" PRIu64 " of %" PRIu64 ": ", campaign->done + 1,
					campaign->seeds);

		campaign->console.label = label;
		result = try_seed(campaign, chaos, error);
		campaign->console.label = NULL;
		free(label);
	}
	campaign->interrupted = fw_chaos_is_interrupted(chaos);
	fw_chaos_destroy(chaos);
	return result;
}

static const char *
plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Fails, with the reason, unless all that was asked for has been shown to hold. */
static int
give_verdict(const struct campaign *campaign, struct fw_error *reason)
{
	if (campaign->baseline_failed)
		return fw_fail(reason, "the pod fails without any fault, so no seed was tried");
	if (campaign->failed > 0)
		return fw_fail(reason, "%" PRIu64 " of the seeds broke an invariant",
			       campaign->failed);
	if (campaign->interrupted)
		return fw_fail(reason, "stopped after %" PRIu64 " of %" PRIu64 " seed%s",
			       campaign->done, campaign->seeds, plural(campaign->seeds));
	if (campaign->completed == 0)
		return fw_fail(reason, "no operation completed, so nothing was checked");
	return 0;
}

static void
print_totals(const struct campaign *campaign)
{
	printf("%" PRIu64 " seed%s, %" PRIu64 " fault%s, %" PRIu64
	       " operation%s completed; the longest run took %.1f us\n",
	       campaign->done, plural(campaign->done), campaign->faults, plural(campaign->faults),
	       campaign->completed, plural(campaign->completed), (double)campaign->longest / FW_US);
	if (campaign->expected_failures > 0)
		printf("%" PRIu64
		       " operation%s failed as expected, because the faults left no path "
		       "or restarted an accelerator\n",
		       campaign->expected_failures, plural(campaign->expected_failures));
}

static enum exit_status
summarize(const struct campaign *campaign)
{
	struct fw_error reason;
	const bool ok = give_verdict(campaign, &reason) == 0;

	if (campaign->job.json) {
		print_json(json_pack(
			"{sbsbss*sIsIsIsIsIsfsO}", "ok", ok, "finished",
			campaign->done == campaign->seeds, "error", ok ? NULL : reason.text,
			"seeds", (json_int_t)campaign->done, "failed", (json_int_t)campaign->failed,
			"faults", (json_int_t)campaign->faults, "completed",
			(json_int_t)campaign->completed, "excused",
			(json_int_t)campaign->expected_failures, "longest_seconds",
			(double)campaign->longest / FW_SECOND, "failures", campaign->failures));
	} else {
		print_totals(campaign);
		printf("%s: %s\n", ok ? "ok" : "FAILED", ok ? "every invariant held" : reason.text);
	}
	return ok ? EXIT_OK : EXIT_FAILED;
}

enum exit_status
run_chaos(const struct arguments *arguments)
{
	struct campaign campaign = {.arguments = arguments, .failures = json_array()};
	enum exit_status status;
	struct fw_error error;
	int result = prepare(&campaign, &error);

	if (result == 0) {
		console_open(&campaign.console);
		result = try_seeds(&campaign, &error);
		console_close(&campaign.console);
	}
	status = result < 0 ? refuse(&error) : summarize(&campaign);
	json_decref(campaign.failures);
	job_free(&campaign.job);
	return status;
}
