/* SPDX-License-Identifier: Apache-2.0 */
/* The command `check`, which validates a pod file on the main thread and starts nothing. */
#include "dataplane/dataplane.h"
#include "job.h"
#include "scenario/faults.h"

static const struct command_option options[] = {
	{"json", NULL, "print the pod as JSON, with every default filled in"},
	{"set", "PATH=VALUE", "change a key of the pod file, as in links.0.mtu=1500"},
	{"node", "NAMES", "check the files, CPUs and ports of these nodes only"},
	{"sim", NULL, "check it for 'sim', which has other defaults and needs no ports"},
	{"schema", NULL, "print the JSON Schema of pod files; give no POD with this"},
	{0},
};

static enum exit_status
check_pod(const struct arguments *arguments)
{
	const bool for_sim = option_value(arguments, "sim") != NULL;
	enum exit_status status = EXIT_OK;
	struct fw_error error;
	struct job job;

	if (job_load(&job, arguments, for_sim ? FW_MODE_SIM : FW_MODE_RUN, &error) < 0 ||
	    fw_keyring_check(job.pod, job.local, NULL, &error) < 0 ||
	    fw_faults_check_keys(job.pod, job.local, &error) < 0 ||
	    (!for_sim && fw_dataplane_check(job.pod, job.local, &error) < 0))
		status = refuse(&error);
	else if (job.json)
		print_json(fw_config_to_json(job.pod));
	else
		fw_config_print(job.pod, stdout);
	job_free(&job);
	return status;
}

static enum exit_status
check(const struct arguments *arguments)
{
	const bool wants_schema = option_value(arguments, "schema") != NULL;
	struct fw_error error;

	if (wants_schema == (arguments->operand_count > 0)) {
		fw_fail(&error, "check: it needs POD or --schema%s",
			wants_schema ? ", not both" : "");
		return refuse(&error);
	}
	if (!wants_schema)
		return check_pod(arguments);
	print_json(fw_config_schema());
	return EXIT_OK;
}

const struct command check_command = {
	.name = "check",
	.operands = "POD",
	.most_operands = 1,
	.summary = "Check a pod file, and print the pod that it describes",
	.examples = "  flitway check configs/pod.json\n"
		    "  flitway check configs/pod.json --sim --json\n"
		    "  flitway check configs/processes.json --node sw0\n"
		    "  flitway check --schema > pod.schema.json\n",
	.options = {options},
	.run = check,
};
