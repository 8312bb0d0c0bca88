/* SPDX-License-Identifier: Apache-2.0 */
/* Calls rte_eal_init() and explains its failures, on the main thread before the run. */
#include "dataplane/eal/eal.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_lcore.h>

#include "base/alloc.h"
#include "base/owner.h"
#include "base/system.h"
#include "dataplane/eal/log.h"
#include "dataplane/eal/runtime_directory.h"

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
init(const struct fw_eal_arguments *arguments, char **items)
{
	sigset_t signals = fw_signals_block();
	int used;

	memcpy(items, arguments->items, arguments->count * sizeof(*items));
	used = rte_eal_init(arguments->count, items);
	fw_signals_restore(&signals);
	if (used >= 0 && used < arguments->count - 1) {
		char *line = fw_format("\"%s\" is not an option", items[used + 1]);

		fw_eal_log_clear();
		fw_eal_log_keep(line);
		free(line);
		used = -1;
	}
	return used;
}

static int
init_quietly(const struct fw_eal_arguments *arguments, char **items)
{
	struct diversion output = divert(STDOUT_FILENO), errors = divert(STDERR_FILENO);
	int result = init(arguments, items);
	char text[256];

	end_diversion(&output, text, sizeof(text));
	end_diversion(&errors, text, sizeof(text));
	if (result < 0 && text[0] != '\0' && strncmp(text, "EAL:", 4) != 0) {
		fw_eal_log_clear();
		fw_eal_log_keep(text);
	}
	return result;
}

static int
start(const struct fw_eal_arguments *arguments, bool embedded)
{
	const char *variable = "RUNTIME_DIRECTORY", *value = getenv(variable);
	char *saved = value != NULL ? fw_format("%s", value) : NULL;
	/* DPDK rearranges the array that it is given. */
	char **items = fw_calloc(arguments->count + 1, sizeof(*items));
	int result;

	if (!arguments->needs_runtime_directory && !arguments->adds_telemetry)
		setenv(variable, FW_NO_RUNTIME_DIRECTORY, 1);
	fw_eal_log_capture(arguments->user_wants_output);
	/* An embedded node has no user arguments, and its host's other threads may be printing. */
	result = arguments->user_wants_output || embedded ? init(arguments, items)
							  : init_quietly(arguments, items);
	if (saved != NULL)
		setenv(variable, saved, 1);
	else
		unsetenv(variable);
	free(items);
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
	} while (arguments->adds_telemetry && (hold = fw_runtime_directory_hold()) < 0);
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
