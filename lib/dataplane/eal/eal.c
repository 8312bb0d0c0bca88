/* SPDX-License-Identifier: Apache-2.0 */
/* Starts DPDK on the main thread, and keeps the errors that it logs on any thread. */
#include "dataplane/eal/eal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_log.h>

#include "base/alloc.h"
#include "base/owner.h"
#include "base/system.h"
#include "base/unix_socket.h"

#define LOCK_TRIES 20
#define LOCK_RETRY_US 1000
/* The first lines give the cause. Later ones only pass it on. */
#define KEPT_LINES 2

static struct {
	pthread_mutex_t lock;
	char lines[KEPT_LINES][256];
	unsigned int count;
	bool shown; /* every line also goes to stderr */
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void
keep_line(const char *line)
{
	int length = (int)strcspn(line, "\n");

	pthread_mutex_lock(&kept.lock);
	if (kept.count < KEPT_LINES && length > 0)
		snprintf(kept.lines[kept.count++], sizeof(kept.lines[0]), "%.*s", length, line);
	pthread_mutex_unlock(&kept.lock);
}

/* DPDK flushes after each message, on the thread that logged it. */
static ssize_t
write_message(FW_UNUSED void *cookie, const char *text, size_t length)
{
	char line[sizeof(kept.lines[0])];

	snprintf(line, sizeof(line), "%.*s", (int)length, text);
	if (strstr(line, FW_NO_RUNTIME_DIRECTORY "/dpdk") != NULL)
		return (ssize_t)length;
	if (kept.shown)
		fwrite(text, 1, length, stderr);
	if (rte_log_cur_msg_loglevel() <= (int)RTE_LOG_ERR)
		keep_line(line);
	return (ssize_t)length;
}

void
fw_eal_log_clear(void)
{
	pthread_mutex_lock(&kept.lock);
	kept.count = 0;
	pthread_mutex_unlock(&kept.lock);
}

bool
fw_eal_log_mentions(const char *text)
{
	struct fw_error lines = {""};

	fw_eal_log_explain(&lines);
	return strstr(lines.text, text) != NULL;
}

int
fw_eal_log_explain(struct fw_error *error)
{
	pthread_mutex_lock(&kept.lock);
	for (unsigned int i = 0; i < kept.count; i++)
		fw_error_append(error, "\n  DPDK: %s", kept.lines[i]);
	pthread_mutex_unlock(&kept.lock);
	return -1;
}

/* Of the runtime directory, under `base`. */
static const char *const levels[] = {"dpdk", "dpdk/rte"};
static int base = -1;

/* As DPDK chooses it. */
static const char *
base_path(void)
{
	const char *service = getenv("RUNTIME_DIRECTORY"), *user = getenv("XDG_RUNTIME_DIR");

	if (service != NULL)
		return service;
	if (getuid() == 0)
		return "/var/run";
	return user != NULL ? user : "/tmp";
}

/* Anybody may lock /tmp, so this does not wait for long. */
static bool
lock(int descriptor, int how)
{
	for (unsigned int try = 0; try < LOCK_TRIES; try++) {
		if (flock(descriptor, how | LOCK_NB) == 0)
			return true;
		usleep(LOCK_RETRY_US);
	}
	return false;
}

static void
remove_levels(void)
{
	if (!lock(base, LOCK_EX))
		return;
	for (size_t level = FW_COUNT(levels); level-- > 0;)
		unlinkat(base, levels[level], AT_REMOVEDIR);
}

static bool
make_levels(void)
{
	for (size_t level = 0; level < FW_COUNT(levels); level++) {
		struct stat status;

		mkdirat(base, levels[level], S_IRWXU);
		if (fstatat(base, levels[level], &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
		    (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
			return false;
	}
	return true;
}

/* By a name that is longer than DPDK's. */
static bool
takes_a_socket(void)
{
	const struct fw_address address = fw_socket_address(
		"%s/%s/flitway-probe-%010d", base_path(), levels[FW_COUNT(levels) - 1], getpid());
	struct fw_claim claim;

	if (address.length > sizeof(address.name) || fw_claim_take(&claim, &address) < 0)
		return false;
	fw_claim_release(&claim);
	return true;
}

/*
 * DPDK refuses to start if it cannot make its telemetry socket, and never removes that one's
 * folder. This makes the folder, to be removed at exit if it is then empty. It returns a
 * descriptor, which keeps other flitways from removing it, or -1 if no socket of this user's alone
 * can be there.
 */
static int
hold_runtime_directory(void)
{
	int hold = open(base_path(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (hold >= 0 && base < 0) {
		base = openat(hold, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		/* Before DPDK registers the removal of its socket, so this comes after that. */
		atexit(remove_levels);
	}
	if (hold >= 0 && !(lock(hold, LOCK_SH) && make_levels() && takes_a_socket()))
		fw_close(&hold);
	return hold;
}

/* While it starts, DPDK prints past its log: its usage to stdout, and getopt's words to stderr. */
struct diversion {
	int stream;
	int saved, file;
};

static struct diversion
divert(int stream)
{
	struct diversion diversion = {stream, fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
				      memfd_create("flitway-eal", MFD_CLOEXEC)};

	fflush(NULL);
	if (diversion.saved >= 0)
		dup2(diversion.file, stream);
	return diversion;
}

/* Puts the stream back, and gives the start of what was written to it. */
static void
end_diversion(struct diversion *diversion, char *text, size_t size)
{
	ssize_t length;

	fflush(NULL);
	length = pread(diversion->file, text, size - 1, 0);
	text[FW_MAX(length, 0)] = '\0';
	dup2(diversion->saved, diversion->stream);
	fw_close(&diversion->saved);
	fw_close(&diversion->file);
}

static int
init(const struct fw_eal_arguments *arguments)
{
	/* DPDK rearranges the array that it is given. */
	char **items = fw_calloc(arguments->count + 1, sizeof(*items));
	sigset_t signals = fw_signals_block();
	struct fw_error stray;
	int used;

	memcpy(items, arguments->items, arguments->count * sizeof(*items));
	used = rte_eal_init(arguments->count, items);
	fw_signals_restore(&signals);
	if (used >= 0 && used < arguments->count - 1) {
		used = fw_fail(&stray, "\"%s\" is not an option", items[used + 1]);
		fw_eal_log_clear();
		keep_line(stray.text);
	}
	free(items);
	return used;
}

static int
init_quietly(const struct fw_eal_arguments *arguments)
{
	struct diversion output = divert(STDOUT_FILENO), errors = divert(STDERR_FILENO);
	int result = init(arguments);
	char text[256];

	end_diversion(&output, text, sizeof(text));
	end_diversion(&errors, text, sizeof(text));
	if (result < 0 && text[0] != '\0' && strncmp(text, "EAL:", 4) != 0) {
		fw_eal_log_clear();
		keep_line(text);
	}
	return result;
}

static int
start(const struct fw_eal_arguments *arguments, bool embedded)
{
	const char *variable = "RUNTIME_DIRECTORY", *value = getenv(variable);
	char *saved = value != NULL ? fw_format("%s", value) : NULL;
	int result;

	if (!arguments->needs_runtime_directory && !arguments->adds_telemetry)
		setenv(variable, FW_NO_RUNTIME_DIRECTORY, 1);
	kept.shown = arguments->user_wants_output;
	rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message}));
	/* An embedded node has no user arguments, and its host's other threads may be printing. */
	result = arguments->user_wants_output || embedded ? init(arguments)
							  : init_quietly(arguments);
	if (saved != NULL)
		setenv(variable, saved, 1);
	else
		unsetenv(variable);
	free(saved);
	return result;
}

/* Telemetry that nobody asked for is left out where it would keep DPDK from starting. */
static int
start_as_requested(struct fw_eal_request request, struct fw_eal_arguments *arguments)
{
	int hold = -1, result;

	do {
		fw_eal_arguments_free(arguments);
		*arguments = fw_eal_arguments_build(&request, fw_can_have_hugepages);
		request.telemetry = false;
	} while (arguments->adds_telemetry && (hold = hold_runtime_directory()) < 0);
	for (int i = 0; i < arguments->count; i++)
		fw_owner_forget(arguments->items[i]);
	fw_owner_forget(arguments->items);
	result = start(arguments, request.embedded);
	fw_close(&hold);
	return result;
}

static void
clean_up(void)
{
	rte_eal_cleanup();
}

int
fw_eal_start(const struct fw_eal_request *request, cpu_set_t *chosen, struct fw_error *error)
{
	/* DPDK keeps pointers into its arguments. */
	static struct fw_eal_arguments arguments;
	static bool started;

	if (!started) {
		if (start_as_requested(*request, &arguments) < 0) {
			fw_fail(error, "DPDK cannot start with the arguments");
			for (int i = 1; i < arguments.count; i++)
				fw_error_append(error, " %s", arguments.items[i]);
			return fw_eal_log_explain(error);
		}
		started = true;
		/* A program may exit while its embedded node's thread still uses DPDK. */
		if (!request->embedded)
			atexit(clean_up);
	}
	CPU_ZERO(chosen);
	for (unsigned int lcore = 0; arguments.user_chose_cpus && lcore < RTE_MAX_LCORE; lcore++) {
		cpu_set_t own = rte_lcore_cpuset(lcore);

		if (rte_lcore_is_enabled(lcore))
			CPU_OR(chosen, chosen, &own);
	}
	return 0;
}
