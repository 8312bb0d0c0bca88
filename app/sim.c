/* SPDX-License-Identifier: Apache-2.0 */
/* The command `sim` runs a pod in virtual time. It runs on the main thread. */
#include "sim/sim.h"

#include "chaos.h"
#include "console.h"
#include "job.h"
#include "scenario/run.h"

static int
check_that_it_ends(const struct job *job, struct fw_error *error)
{
	for (uint32_t index = 0; index < job->pod->scenario->workload_count; index++) {
		const struct fw_pod_workload *workload = &job->pod->scenario->workloads[index];

		if (job->options.duration == FW_NEVER && fw_workload_is_endless(workload))
			return fw_fail(
				error,
				"%s: workloads.%u: %s would never end; give it \"%s\", or use --duration",
				job->pod->path, index, workload->name,
				workload->type == FW_WORKLOAD_ATOMIC ? "count" : "bytes");
	}
	return 0;
}

static enum exit_status
simulate(const struct arguments *arguments)
{
	struct fw_runtime *runtime = NULL;
	struct console console;
	enum exit_status status;
	struct fw_error error;
	struct fw_sim *sim;
	struct job job;

	if (job_prepare(&job, arguments, FW_MODE_SIM, &error) < 0 ||
	    check_that_it_ends(&job, &error) < 0 ||
	    (runtime = job_create_runtime(&job, &error)) == NULL) {
		job_free(&job);
		return refuse(&error);
	}
	sim = fw_sim_create(runtime);
	console_open(&console);
	fw_sim_run(sim, &console.supervisor);
	console_close(&console);
	status = job_finish(&job, runtime);
	fw_scenario_run_destroy(runtime);
	fw_sim_destroy(sim);
	job_free(&job);
	return status;
}

static enum exit_status
simulate_one_or_many(const struct arguments *arguments)
{
	struct fw_error error;

	if (option_value(arguments, "chaos") != NULL)
		return run_chaos(arguments);
	for (const struct command_option *option = chaos_options; option->name != NULL; option++) {
		if (option_value(arguments, option->name) != NULL) {
			fw_fail(&error, "--%s needs --chaos N", option->name);
			return refuse(&error);
		}
	}
	return simulate(arguments);
}

const struct command sim_command = {
	.name = "sim",
	.operands = "POD",
	.fewest_operands = 1,
	.most_operands = 1,
	.summary = "Run a pod in virtual time",
	.details =
		"It runs the same code as 'flitway run'. The same seed gives the same bytes,\n"
		"captures and report, except that ciphertext is new each time. Links have a rate of\n"
		"200Gbps and a delay of 100ns, unless the pod file says otherwise.\n",
	.examples = "  flitway sim configs/pod.json\n"
		    "  flitway sim configs/pod.json --set links.0.impair.loss=0.01 --seed 7\n"
		    "  flitway sim configs/incast.json --duration 200us --capture out --json\n"
		    "  flitway sim configs/two-planes.json --chaos 100\n",
	.options = {job_options, chaos_options},
	.run = simulate_one_or_many,
};
