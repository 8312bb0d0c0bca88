/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Loads the pod for `run`, `sim` and `check`, and writes the files and report of a run. It runs on
 * the main thread.
 */
#include "job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "files/output_file.h"
#include "files/paths.h"
#include "report/json.h"
#include "report/report.h"
#include "scenario/run.h"

#define DEFAULT_WAIT (60 * FW_SECOND)
#define DEFAULT_RUN_SAMPLING (100 * FW_US)

const struct command_option job_options[] = {
	{"json", NULL, "print the report as JSON, and nothing else on stdout"},
	{"set", "PATH=VALUE", "change a key of the pod file, as in links.0.mtu=1500"},
	{"duration", "TIME", "stop sending this long after the links are up"},
	{"seed", "N", "seed the random traffic and impairments (default 1)"},
	{"capture", "DIR", "write a pcap of each link, with frames as they were sent"},
	{"capture-links", "NAMES", "capture only these links"},
	{"dump", "DIR", "write each accelerator's final memory as NAME.bin"},
	{"trace", "FILE", "play this capture or JSON-lines file in place of the workloads"},
	{"trace-out", "FILE", "write the result of each request of the trace, or its packets"},
	{"expect", "FILE", "compare the trace's results with this file from --trace-out"},
	{"telemetry", "FILE", "write each port's bytes, queue and stalls over time, as CSV"},
	{"telemetry-interval", "TIME",
	 "take a sample this often (default 1us in sim, 100us in run)"},
	{"report", "FILE", "write a report with charts, as one HTML page"},
	{0},
};

int
job_load(struct job *job, const struct arguments *arguments, enum fw_mode mode,
	 struct fw_error *error)
{
	const char **settings = fw_calloc(arguments->option_count, sizeof(*settings));
	struct fw_config_options options = {
		.mode = mode,
		.settings = settings,
		.trace = option_value(arguments, "trace"),
		.trace_output = option_value(arguments, "trace-out"),
		.trace_expect = option_value(arguments, "expect"),
	};
	const char *nodes = option_value(arguments, "node");

	for (size_t index = 0; index < arguments->option_count; index++) {
		if (strcmp(arguments->options[index].name, "set") == 0)
			settings[options.setting_count++] = arguments->options[index].value;
	}
	*job = (struct job){
		.pod = fw_config_load(arguments->operands[0], &options, error),
		.json = option_value(arguments, "json") != NULL,
	};
	free(settings);
	if (job->pod == NULL)
		return -1;
	if (nodes != NULL)
		job->local = fw_calloc(job->pod->node_count, sizeof(*job->local));
	for (size_t index = 0; index < arguments->option_count; index++) {
		if (strcmp(arguments->options[index].name, "node") == 0 &&
		    fw_config_select_nodes(job->pod, arguments->options[index].value, job->local,
					   error) < 0)
			return fw_fail_within(error, "--node");
	}
	if (fw_config_check_files(job->pod, job->local, error) < 0 ||
	    fw_config_check_outputs(job->pod, job->local, &(struct fw_output_folders){0}, error) <
		    0)
		return -1;
	return fw_config_settle_arrays(job->pod, job->local, error);
}

static int
choose_captures(struct job *job, const struct arguments *arguments, struct fw_error *error)
{
	job->options.capture_directory = option_value(arguments, "capture");
	if (option_value(arguments, "capture-links") == NULL)
		return 0;
	if (job->options.capture_directory == NULL)
		return fw_fail(error, "--capture-links needs --capture DIR");
	job->options.captured = job->captured =
		fw_calloc(job->pod->link_count, sizeof(*job->captured));
	for (size_t index = 0; index < arguments->option_count; index++) {
		if (strcmp(arguments->options[index].name, "capture-links") == 0 &&
		    fw_config_select_links(job->pod, arguments->options[index].value, job->captured,
					   error) < 0)
			return fw_fail_within(error, "--capture-links");
	}
	return 0;
}

static void
tell_user(const char *text)
{
	fprintf(stderr, "flitway: %s\n", text);
}

static int
choose_sampling(struct fw_telemetry_options *sampling, const struct arguments *arguments,
		enum fw_mode mode, struct fw_error *error)
{
	*sampling = (struct fw_telemetry_options){
		.interval = mode == FW_MODE_SIM ? FW_SHORTEST_SAMPLING : DEFAULT_RUN_SAMPLING,
		.csv = option_value(arguments, "telemetry"),
		.page = option_value(arguments, "report"),
		.simulated = mode == FW_MODE_SIM,
		.warn = tell_user,
	};
	if (option_value(arguments, "telemetry-interval") == NULL)
		return 0;
	if (sampling->csv == NULL && sampling->page == NULL)
		return fw_fail(error,
			       "--telemetry-interval needs --telemetry FILE or --report FILE");
	if (option_time(arguments, "telemetry-interval", &sampling->interval, error) < 0)
		return -1;
	if (sampling->interval < FW_SHORTEST_SAMPLING || sampling->interval > FW_LONGEST_SAMPLING)
		return fw_fail(error, "--telemetry-interval: %s is not from %s to %s",
			       fw_time_text(sampling->interval).text,
			       fw_time_text(FW_SHORTEST_SAMPLING).text,
			       fw_time_text(FW_LONGEST_SAMPLING).text);
	return 0;
}

int
job_prepare(struct job *job, const struct arguments *arguments, enum fw_mode mode,
	    struct fw_error *error)
{
	struct fw_runtime_options *options = &job->options;

	if (job_load(job, arguments, mode, error) < 0)
		return -1;
	*options = (struct fw_runtime_options){
		.local = job->local,
		.seed = 1,
		.duration = FW_NEVER,
		.wait = DEFAULT_WAIT,
		.serve = mode == FW_MODE_RUN && (option_value(arguments, "serve") != NULL ||
						 job->pod->scenario->workload_count == 0),
		.isolated = mode == FW_MODE_SIM,
	};
	if (option_count(arguments, "seed", &options->seed, error) < 0 ||
	    option_time(arguments, "duration", &options->duration, error) < 0 ||
	    option_time(arguments, "wait", &options->wait, error) < 0 ||
	    choose_captures(job, arguments, error) < 0 ||
	    choose_sampling(&job->sampling, arguments, mode, error) < 0)
		return -1;
	options->entropy = options->seed;
	/* Now, so that a long run does not end with nowhere to put its memory. */
	job->dump_directory = option_value(arguments, "dump");
	if (job->dump_directory != NULL && fw_make_folders(job->dump_directory, error) < 0)
		return fw_fail_within(error, "--dump");
	return fw_config_check_outputs(
		job->pod, job->local,
		&(struct fw_output_folders){.dumps = job->dump_directory,
					    .captures = options->capture_directory,
					    .captured = job->captured,
					    .telemetry = job->sampling.csv,
					    .page = job->sampling.page},
		error);
}

/* Takes `path` over. The reservation lasts as long as the process. */
static int
reserve(char *path, struct fw_error *error)
{
	const int descriptor = fw_reserve_output(path, error);

	free(path);
	return descriptor < 0 ? -1 : 0;
}

/* Of the files that are written only at the end, so that no other process writes them too. */
static int
reserve_outputs(const struct job *job, struct fw_error *error)
{
	const struct fw_pod *pod = job->pod;

	fw_limit_raise(RLIMIT_NOFILE);
	for (uint32_t node = 0; node < pod->accelerator_count && job->dump_directory != NULL;
	     node++) {
		if (fw_pod_is_local(pod, job->local, node) &&
		    reserve(fw_dump_path(job->dump_directory, &pod->nodes[node]), error) < 0)
			return -1;
	}
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->scenario->workloads[index];

		for (uint32_t rank = 0;
		     workload->collective.output != NULL && rank < workload->from.count; rank++) {
			if (fw_pod_is_local(pod, job->local, workload->from.items[rank]) &&
			    fw_workload_has_output(workload, rank) &&
			    reserve(fw_rank_path(workload->collective.output, rank), error) < 0)
				return -1;
		}
	}
	return 0;
}

struct fw_runtime *
job_create_runtime(struct job *job, struct fw_error *error)
{
	struct fw_runtime *runtime =
		reserve_outputs(job, error) < 0
			? NULL
			: fw_scenario_run_create(job->pod, &job->options, error);

	if (runtime == NULL || (job->sampling.csv == NULL && job->sampling.page == NULL))
		return runtime;
	/* A reader that leaves, or a limit on a file's size, ends that file and not the run. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	job->telemetry = fw_telemetry_start(runtime, &job->sampling, error);
	if (job->telemetry != NULL)
		return runtime;
	fw_scenario_run_destroy(runtime);
	return NULL;
}

/* Adds a line to the report's error. */
static void
add_failure(struct fw_results *results, const struct fw_error *error)
{
	results->ok = false;
	fw_append_line(&results->failure, "%s", error->text);
}

/* An output that is not whole fails the run. The HTML page is last, so that it can say so too. */
static bool
finish_outputs(const struct job *job, struct fw_runtime *runtime)
{
	struct fw_sample_losses losses;
	struct fw_error error;
	bool are_whole = fw_scenario_run_write_files(runtime, job->dump_directory, &error) == 0;

	if (!are_whole)
		add_failure(runtime->results, &error);
	if (job->telemetry == NULL)
		return are_whole;
	if (fw_telemetry_finish(job->telemetry, &losses, &error) < 0) {
		add_failure(runtime->results, &error);
		are_whole = false;
	}
	if (fw_telemetry_write_page(job->telemetry, &error) < 0) {
		add_failure(runtime->results, &error);
		are_whole = false;
	}
	/* Lost samples are no failure. */
	if (fw_sample_losses_check(&losses, &error) < 0)
		tell_user(error.text);
	return are_whole;
}

enum exit_status
job_finish(const struct job *job, struct fw_runtime *runtime)
{
	const bool outputs_are_whole = finish_outputs(job, runtime);
	const struct fw_results *results = runtime->results;

	if (job->json)
		print_json(fw_report_json(results));
	else
		fw_report_print(results, stdout);
	fflush(stdout);
	for (uint32_t index = 0; index < job->pod->scenario->workload_count; index++) {
		if (results->workloads[index].error != NULL)
			fprintf(stderr, "flitway: %s: %s\n",
				job->pod->scenario->workloads[index].name,
				results->workloads[index].error);
	}
	if (results->notes != NULL)
		tell_user(results->notes);
	if (results->failure != NULL)
		tell_user(results->failure);
	if (!outputs_are_whole)
		return EXIT_BAD_INPUT;
	return results->ok ? EXIT_OK : EXIT_FAILED;
}

void
job_free(struct job *job)
{
	fw_telemetry_destroy(job->telemetry);
	fw_config_free(job->pod);
	free(job->local);
	free(job->captured);
}
