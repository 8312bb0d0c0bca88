/* SPDX-License-Identifier: Apache-2.0 */
#include "chaos/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"

#define CANNOT_EXECUTE 127

const char *
node_name(unsigned int node)
{
	static const char *const names[MOST_NODES] = {"gpu0", "gpu1", "gpu2", "sw0", "sw1"};

	return names[node];
}

/* No child outlives the supervisor, however that ends. */
static pid_t
fork_child(void)
{
	pid_t child;

	fflush(NULL);
	child = fork();
	if (child < 0) {
		perror("process_chaos: fork");
		exit(2);
	}
	if (child == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

/* `words` begins with room for the program's name. An `output` of -1 is thrown away. */
static pid_t
run_flitway(const struct processes *processes, const char **words, int output, bool is_quiet)
{
	const pid_t child = fork_child();
	int nowhere;

	if (child != 0)
		return child;
	nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	dup2(output < 0 ? nowhere : output, STDOUT_FILENO);
	if (is_quiet)
		dup2(nowhere, STDERR_FILENO);
	words[0] = processes->flitway;
	execv(processes->flitway, (char **)words);
	perror(processes->flitway);
	_exit(CANNOT_EXECUTE);
}

void
start_node(struct processes *processes, unsigned int node)
{
	const char *serve[] = {"",	  "run", processes->pod_file, "--node", node_name(node),
			       "--serve", NULL};

	processes->ids[node] =
		node < RANKS ? fork_child() : run_flitway(processes, serve, -1, false);
	if (processes->ids[node] == 0)
		run_rank(processes->model, processes->pod_file, (int)node);
}

void
kill_node(struct processes *processes, unsigned int node)
{
	struct model *model = processes->model;

	if (processes->ids[node] == 0)
		return;
	if (node < RANKS)
		model->rank_killed[node] = true;
	else
		model->switch_killed[node - RANKS] = true;
	kill(processes->ids[node], SIGKILL);
	waitpid(processes->ids[node], NULL, 0);
	processes->ids[node] = 0;
	processes->is_stopped[node] = false;
	if (node < RANKS)
		model->incarnations[node]++;
}

void
pause_node(struct processes *processes, unsigned int node, bool paused)
{
	if (processes->ids[node] == 0)
		return;
	kill(processes->ids[node], paused ? SIGSTOP : SIGCONT);
	processes->is_stopped[node] = paused;
}

static int
write_pod(const struct processes *processes, const char *folder, struct fw_error *error)
{
	const struct session *session = &processes->model->session;
	json_t *pod = json_pack("{s[{so}]s[{ss}]s[{sssoss?}]ss?ss}", "switches", "name",
				json_sprintf("sw[0-%u]", session->planes - 1), "accelerators",
				"name", "gpu[0-2]", "links", "from", "gpu[0-2]", "to",
				json_sprintf("sw[0-%u]", session->planes - 1), "timeout",
				session->has_default_times ? NULL : "250ms", "lifetime",
				session->has_default_times ? NULL : "600ms", "outage",
				session->has_outage ? "30s" : "0s");
	char *key = fw_format("%s/pod.key", folder);
	int result = 0, status = 0;

	if (session->is_keyed) {
		json_object_set_new(pod, "vpods",
				    json_pack("[{ssssss}]", "name", "all", "members", "gpu[0-2]",
					      "key_file", key));
		unlink(key);
		waitpid(run_flitway(processes, (const char *[]){"", "keygen", key, NULL}, -1,
				    false),
			&status, 0);
	}
	if (status != 0 || json_dump_file(pod, processes->pod_file, JSON_INDENT(1)) < 0)
		result = fw_fail(error, "cannot write the pod into %s", folder);
	json_decref(pod);
	free(key);
	return result;
}

int
processes_start(struct processes *processes, const struct session *session, const char *flitway,
		const char *folder, struct fw_error *error)
{
	struct model *model = mmap(NULL, sizeof(*model), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	*processes = (struct processes){.flitway = flitway};
	if (model == MAP_FAILED)
		return fw_fail(error, "no memory for the model: %s", strerror(errno));
	model->session = *session;
	model->is_starting = true;
	processes->model = model;
	processes->pod_file = fw_format("%s/pod.json", folder);
	processes->count = RANKS + session->planes;
	if (write_pod(processes, folder, error) < 0)
		return -1;
	for (unsigned int node = processes->count; node-- > 0;)
		start_node(processes, node);
	return 0;
}

void
processes_end(struct processes *processes)
{
	for (unsigned int node = 0; node < processes->count; node++)
		kill_node(processes, node);
	if (processes->model != NULL)
		munmap(processes->model, sizeof(*processes->model));
	free(processes->pod_file);
}

int
processes_check(struct processes *processes, struct fw_error *error)
{
	if (processes->model->has_violation)
		return fw_fail(error, "%s", processes->model->violation.text);
	for (unsigned int node = 0; node < processes->count; node++) {
		int status;

		if (processes->ids[node] == 0 ||
		    waitpid(processes->ids[node], &status, WNOHANG) <= 0)
			continue;
		processes->ids[node] = 0;
		if (WIFSIGNALED(status))
			return fw_fail(error, "%s died by itself: %s", node_name(node),
				       strsignal(WTERMSIG(status)));
		return fw_fail(error, "%s exited with status %d", node_name(node),
			       WEXITSTATUS(status));
	}
	return 0;
}

bool
switch_has_all_links(const struct processes *processes, unsigned int node)
{
	const char *ask[] = {"", "ctl", "--node", node_name(node), "links", "--json", NULL};
	json_t *answer, *link;
	size_t index, up = 0;
	int ends[2];
	pid_t child;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	child = run_flitway(processes, ask, ends[1], true);
	close(ends[1]);
	answer = json_loadfd(ends[0], 0, NULL);
	close(ends[0]);
	waitpid(child, NULL, 0);
	json_array_foreach(json_object_get(answer, "links"), index, link) {
		const char *state = json_string_value(json_object_get(link, "state"));

		up += state != NULL && strcmp(state, "up") == 0;
	}
	json_decref(answer);
	return up == RANKS;
}
