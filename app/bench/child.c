/* SPDX-License-Identifier: Apache-2.0 */
/* Starts, times and ends the processes that a benchmark needs. It runs on the main thread. */
#include "child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"

#define LAST_WORDS 400
#define PEAK_LABEL "VmHWM:"
#define WEIGHING_INTERVAL_US 1000

/* Returns the child's end. Without a text, `ours` becomes a socket, which raises no SIGPIPE. */
static int
open_input(const char *text, int *ours)
{
	int ends[2] = {-1, -1};

	if (text == NULL) {
		*ours = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? ends[1]
										      : -1;
		return ends[0];
	}
	ends[0] = memfd_create("input", MFD_CLOEXEC);
	if (pwrite(ends[0], text, strlen(text), 0) != (ssize_t)strlen(text))
		fw_close(&ends[0]);
	return ends[0];
}

static int
open_output(bool talks, int *ours)
{
	int ends[2];

	if (!talks)
		return open("/dev/null", O_WRONLY | O_CLOEXEC);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	*ours = ends[0];
	return ends[1];
}

/* Release with free(). The first of two settings of a name counts. */
static const char **
environment_with(const char *setting)
{
	size_t count = 0;
	const char **all;

	while (environ[count] != NULL)
		count++;
	all = fw_calloc(count + 2, sizeof(*all));
	all[0] = setting;
	memcpy(all + (setting != NULL), environ, count * sizeof(*all));
	return all;
}

static int
last_signal(const struct child_request *request)
{
	return request->cleans_up ? SIGTERM : SIGKILL;
}

/* In the new process. If it cannot become the program, it writes errno to `failure`. */
static _Noreturn void
become(const struct child_request *request, const int streams[3], const char **environment,
       int failure, pid_t parent)
{
	prctl(PR_SET_PDEATHSIG, last_signal(request));
	/* No signal comes for a parent that has died already. */
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	if (request->cpus != NULL)
		sched_setaffinity(0, sizeof(*request->cpus), request->cpus);
	for (int stream = 0; stream < 3; stream++)
		dup2(streams[stream], stream);
	execvpe(request->words[0], (char *const *)request->words, (char *const *)environment);
	_exit(write(failure, &errno, sizeof(errno)) < 0 ? 126 : 127);
}

/* Returns 0, or an errno value. */
static int
launch(struct child *child, const struct child_request *request, const int streams[3])
{
	const pid_t parent = getpid();
	const char **environment;
	int failure[2], cause = 0;

	if (streams[0] < 0 || streams[1] < 0 || streams[2] < 0 || pipe2(failure, O_CLOEXEC) < 0)
		return errno;
	environment = environment_with(request->setting);
	child->id = fork();
	if (child->id == 0)
		become(request, streams, environment, failure[1], parent);
	if (child->id < 0)
		cause = errno;
	close(failure[1]);
	while (read(failure[0], &cause, sizeof(cause)) < 0 && errno == EINTR)
		continue;
	close(failure[0]);
	free(environment);
	return cause;
}

static void
close_streams(struct child *child)
{
	fw_close(&child->input);
	fw_close(&child->output);
	fw_close(&child->errors);
	child->id = 0;
}

int
child_start(struct child *child, const struct child_request *request, struct fw_error *error)
{
	const char *program = request->words[0];
	int streams[3], cause;

	*child = (struct child){.id = -1,
				.input = -1,
				.output = -1,
				.last_signal = last_signal(request),
				.name = strcmp(program, CHILD_FLITWAY) == 0 ? "flitway" : program};
	streams[STDIN_FILENO] = open_input(request->input, &child->input);
	streams[STDOUT_FILENO] = open_output(request->talks, &child->output);
	streams[STDERR_FILENO] = child->errors = memfd_create("errors", MFD_CLOEXEC);
	cause = launch(child, request, streams);
	fw_close(&streams[STDIN_FILENO]);
	fw_close(&streams[STDOUT_FILENO]);
	if (cause == 0)
		return 0;
	child_kill(child);
	fw_fail(error, "cannot start %s: %s", child->name, strerror(cause));
	errno = cause;
	return -1;
}

/* For one that has been waited for. */
static int
explain_end(struct child *child, int status, struct fw_error *error)
{
	const off_t size = lseek(child->errors, 0, SEEK_END);
	char words[LAST_WORDS + 1];
	ssize_t length = pread(child->errors, words, LAST_WORDS, FW_MAX(size - LAST_WORDS, 0));

	while (length > 0 && words[length - 1] == '\n')
		length--;
	words[FW_MAX(length, 0)] = '\0';
	close_streams(child);
	return fw_fail(error, "%s ended with %s %d%s%s", child->name,
		       WIFSIGNALED(status) ? "signal" : "status",
		       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
		       length > 0 ? ": " : "", words);
}

static int
reap(struct child *child)
{
	int status = 0;

	while (wait4(child->id, &status, 0, &child->usage) < 0 && errno == EINTR)
		continue;
	return status;
}

/* The kernel's own peak would count what the child inherited from us, before it was replaced. */
static int
weigh_and_reap(struct child *child)
{
	char *path = fw_format("/proc/%d/status", child->id), text[4096];
	int descriptor = open(path, O_RDONLY | O_CLOEXEC), status = 0;

	while (wait4(child->id, &status, WNOHANG, &child->usage) == 0) {
		const ssize_t length = pread(descriptor, text, sizeof(text) - 1, 0);
		const char *line;

		text[FW_MAX(length, 0)] = '\0';
		if ((line = strstr(text, PEAK_LABEL)) != NULL)
			child->peak_bytes = strtoull(line + strlen(PEAK_LABEL), NULL, 10) * 1024;
		usleep(WEIGHING_INTERVAL_US);
	}
	fw_close(&descriptor);
	free(path);
	return status;
}

int
child_write(struct child *child, const void *bytes, size_t size, struct fw_error *error)
{
	if (send(child->input, bytes, size, MSG_NOSIGNAL) == (ssize_t)size)
		return 0;
	kill(child->id, child->last_signal);
	return explain_end(child, reap(child), error);
}

int
child_read(struct child *child, void *bytes, size_t size, fw_time timeout, struct fw_error *error)
{
	struct pollfd wanted = {.fd = child->output, .events = POLLIN};

	if (poll(&wanted, 1, (int)FW_MIN(timeout / FW_MS, INT32_MAX)) <= 0)
		return fw_fail(error, "%s did not answer in time", child->name);
	if (read(child->output, bytes, size) == (ssize_t)size)
		return 0;
	return explain_end(child, reap(child), error);
}

int
child_check(struct child *child, struct fw_error *error)
{
	int status;

	if (wait4(child->id, &status, WNOHANG, &child->usage) == child->id)
		return explain_end(child, status, error);
	return 0;
}

int
child_run(struct child *child, const struct child_request *request, struct fw_error *error)
{
	int status;

	if (child_start(child, request, error) < 0)
		return -1;
	status = request->weighed ? weigh_and_reap(child) : reap(child);
	if (status != 0)
		return explain_end(child, status, error);
	close_streams(child);
	return 0;
}

int
child_finish(struct child *child, struct fw_error *ending)
{
	const int status = reap(child);

	explain_end(child, status, ending);
	return status == 0 ? 0 : -1;
}

void
child_kill(struct child *child)
{
	if (child->id > 0) {
		kill(child->id, child->last_signal);
		reap(child);
	}
	if (child->id != 0)
		close_streams(child);
}

bool
child_exists(const char *program, const char *option)
{
	const struct child_request request = {.words = (const char *[]){program, option, NULL}};
	struct fw_error ignored;
	struct child child;

	if (child_start(&child, &request, &ignored) < 0)
		return errno != ENOENT;
	child_kill(&child);
	return true;
}

double
child_seconds(const struct child *child)
{
	const struct timeval *user = &child->usage.ru_utime, *system = &child->usage.ru_stime;

	return (double)(user->tv_sec + system->tv_sec) +
	       (double)(user->tv_usec + system->tv_usec) / 1e6;
}
