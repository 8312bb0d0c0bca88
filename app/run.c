/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The command `run` starts DPDK, the workers and the management threads for a pod. The main thread
 * becomes the control thread.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "console.h"
#include "dataplane/dataplane.h"
#include "job.h"
#include "mgmt/manager.h"
#include "scenario/run.h"

static const struct command_option options[] = {
	{"node", "NAMES", "run only these nodes in this process"},
	{"wait", "TIME", "wait at most this long for links and peers (default 60s)"},
	{"serve", NULL, "run until a signal comes, and let peers come and go"},
	{"control", "PATH", "listen here for 'flitway ctl'; SIGHUP then reloads the pod"},
	{"metrics", "[ADDRESS:]PORT", "serve /metrics and /healthz (default address 127.0.0.1)"},
	{0},
};

struct pod_file {
	struct fw_pod_source source;
	const struct arguments *arguments;
};

static struct fw_pod *
load_again(const struct fw_pod_source *source, struct fw_error *error)
{
	const struct arguments *arguments =
		FW_CONTAINER(source, struct pod_file, source)->arguments;
	struct fw_pod *pod = NULL;
	struct job job;

	if (strcmp(arguments->operands[0], "-") == 0) {
		fw_fail(error, "the pod came from standard input, which cannot be read again");
		return NULL;
	}
	if (job_prepare(&job, arguments, FW_MODE_RUN, error) == 0) {
		pod = job.pod;
		job.pod = NULL;
	}
	job_free(&job);
	return pod;
}

static struct fw_runtime *
create_runtime(struct job *job, const struct fw_dataplane *dataplane, struct fw_error *error)
{
	struct fw_runtime *runtime;

	if (getentropy(&job->options.entropy, sizeof(job->options.entropy)) < 0) {
		fw_fail(error, "cannot get random numbers: %s", strerror(errno));
		return NULL;
	}
	job->options.capture_origin = fw_dataplane_origin(dataplane);
	console_begin_opening_files();
	runtime = job_create_runtime(job, error);
	console_end_opening_files();
	return runtime;
}

static enum exit_status
fail_to_start(const struct fw_error *error)
{
	if (!console_is_stopping())
		return refuse(error);
	fprintf(stderr, "flitway: stopped by a signal while it was starting: %s\n", error->text);
	return EXIT_FAILED;
}

static enum exit_status
run_job(struct job *job, const struct arguments *arguments)
{
	const struct fw_dataplane_options wanted = {
		.local = job->local,
		.eal_arguments = arguments->passed_on,
		.eal_argument_count = arguments->passed_on_count,
		.telemetry = true,
	};
	const struct pod_file file = {{load_again}, arguments};
	const struct fw_manager_options management = {
		.control = option_value(arguments, "control"),
		.metrics = option_value(arguments, "metrics"),
		.source = &file.source,
	};
	struct fw_dataplane *dataplane = NULL;
	struct fw_runtime *runtime = NULL;
	struct console console;
	enum exit_status status;
	struct fw_error error;
	bool ran;

	/* First, so that a signal while ports open leaves no socket behind. */
	console_open(&console);
	/* A limit on a file's size ends that capture, and not the switch. */
	signal(SIGXFSZ, SIG_IGN);
	if (management.control != NULL || getenv("NOTIFY_SOCKET") != NULL)
		console_reload_on_hangup();
	ran = (console.manager = fw_manager_open(&management, &error)) != NULL &&
	      (dataplane = fw_dataplane_open(job->pod, &wanted, &error)) != NULL &&
	      (runtime = create_runtime(job, dataplane, &error)) != NULL &&
	      fw_dataplane_attach(dataplane, runtime, &error) == 0 &&
	      fw_manager_start(console.manager, job->pod, dataplane, &error) == 0 &&
	      fw_dataplane_run(dataplane, &console.supervisor, &error) == 0;
	fw_manager_close(console.manager);
	console_close(&console);
	status = ran ? job_finish(job, runtime) : fail_to_start(&error);
	fw_scenario_run_destroy(runtime);
	fw_dataplane_close(dataplane);
	return status;
}

static enum exit_status
run(const struct arguments *arguments)
{
	enum exit_status status;
	struct fw_error error;
	struct job job;

	if (job_prepare(&job, arguments, FW_MODE_RUN, &error) < 0)
		status = refuse(&error);
	else
		status = run_job(&job, arguments);
	job_free(&job);
	return status;
}

const struct command run_command = {
	.name = "run",
	.operands = "POD",
	.fewest_operands = 1,
	.most_operands = 1,
	.summary = "Run a pod on DPDK cores",
	.details =
		"It lasts until the workloads end, --duration passes or a signal comes. It needs no\n"
		"hugepages, NIC or root, and uses the CPUs that it is allowed. Processes of one pod\n"
		"may start in any order; FLITWAY_INSTANCE=NAME keeps copies of a pod apart.\n",
	.examples = "  flitway run configs/pod.json\n"
		    "  flitway run configs/pod.json --node sw0 &\n"
		    "  flitway run configs/pod.json --node 'gpu[0-3]' --json\n"
		    "  flitway run configs/pod.json --serve --metrics 9464 &\n"
		    "  flitway run configs/pod.json -- -l 0-1 --no-huge\n",
	.options = {job_options, options},
	.passes_on = "pass these to DPDK; they override flitway's own choices",
	.run = run,
};
