/* SPDX-License-Identifier: Apache-2.0 */
/* Merges the user's EAL arguments with what a pod needs, on the main thread before the run. */
#pragma once

#include <sched.h>

#include "base/common.h"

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
