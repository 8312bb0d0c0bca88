/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Starts DPDK once in a process, on the main thread before the run. It prints nothing, makes no
 * file but a telemetry socket, and ends at exit. Its log is hidden until it can explain a failure,
 * which any thread may ask for.
 */
#pragma once

#include <sched.h>

#include "base/error.h"

/* DPDK makes a directory even when it has nothing to put there, unless it cannot. */
#define FW_NO_RUNTIME_DIRECTORY "/dev/null"

#define FW_MEMORY_ADVICE "give DPDK more memory, as in `-- -m 1024`"

struct fw_eal_request {
	cpu_set_t cpus;
	size_t memory;
	const char **pci_devices; /* each an address, perhaps with arguments */
	uint32_t pci_device_count;
	char *const *user_arguments;
	uint32_t user_argument_count;
	bool embedded;	/* the process is somebody else's */
	bool telemetry; /* unless the user's arguments decide */
};

struct fw_eal_arguments {
	char **items; /* ends with NULL */
	int count;
	bool user_chose_cpus;
	bool user_wants_output;
	bool needs_runtime_directory;
	bool adds_telemetry; /* whose socket is then the only file */
};

/* `can_have_hugepages` is asked only if the user's arguments leave that open. */
struct fw_eal_arguments fw_eal_arguments_build(const struct fw_eal_request *request,
					       bool (*can_have_hugepages)(size_t bytes));
void fw_eal_arguments_free(struct fw_eal_arguments *arguments);

/* Takes that many bytes of hugepages and gives them back: no count says whether that will work. */
bool fw_can_have_hugepages(size_t bytes);

/*
 * Does nothing if it has started already. If the user's arguments name CPUs, `*chosen` becomes
 * those; otherwise it is emptied.
 */
int fw_eal_start(const struct fw_eal_request *request, cpu_set_t *chosen, struct fw_error *error);

/* Forgets the log so far, before something that may fail. */
void fw_eal_log_clear(void);

/* Whether a kept line has `text` in it. */
bool fw_eal_log_mentions(const char *text);

/* Appends the first errors since the log was cleared, if there were any, and returns -1. */
int fw_eal_log_explain(struct fw_error *error);
