/* SPDX-License-Identifier: Apache-2.0 */
/* Merges the user's EAL arguments with what a pod needs, on the main thread before the run. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/system.h"
#include "dataplane/eal/eal.h"
#include "dataplane/workers/placement.h"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool
is_option(const char *argument, const char *option)
{
	size_t length = strlen(option);
	bool is_short = option[1] != '-';

	return strncmp(argument, option, length) == 0 &&
	       (is_short || argument[length] == '\0' || argument[length] == '=');
}

static bool
user_gave(const struct fw_eal_request *request, const char *const *options)
{
	for (; *options != NULL; options++) {
		for (uint32_t i = 0; i < request->user_argument_count; i++) {
			if (is_option(request->user_arguments[i], *options))
				return true;
		}
	}
	return false;
}

/* Takes `text` over. */
static void
add(struct fw_eal_arguments *arguments, char *text)
{
	arguments->items = fw_realloc(arguments->items, arguments->count + 2, sizeof(char *));
	arguments->items[arguments->count++] = text;
	arguments->items[arguments->count] = NULL;
}

static void
add_flag(struct fw_eal_arguments *arguments, const char *flag)
{
	add(arguments, fw_format("%s", flag));
}

/* One lcore, for the control thread. Workers become lcores when they start. */
static void
add_cpus(struct fw_eal_arguments *arguments, const struct fw_eal_request *request)
{
	char *list;

	arguments->user_chose_cpus = user_gave(request, OPTIONS("-c", "-l", "--lcores"));
	if (arguments->user_chose_cpus)
		return;
	list = fw_cpus_text(&request->cpus);
	add(arguments, fw_format("--lcores=0@(%s)", list));
	free(list);
}

static void
add_memory(struct fw_eal_arguments *arguments, const struct fw_eal_request *request,
	   bool (*can_have_hugepages)(size_t))
{
	bool in_files = user_gave(request, OPTIONS("--huge-dir", "--huge-unlink"));
	bool huge = in_files ||
		    user_gave(request, OPTIONS("--in-memory", "--socket-mem", "--socket-limit",
					       "--match-allocations", "--huge-worker-stack"));

	if (user_gave(request, OPTIONS("--no-huge")))
		huge = false;
	else if (!huge && !(huge = can_have_hugepages(request->memory)))
		add_flag(arguments, "--no-huge");
	if (!huge && !user_gave(request, OPTIONS("-m")))
		add(arguments, fw_format("-m%zu", (request->memory >> 20) + 1));
	/* These pages need no mount, and go with the process however it ends. */
	if (huge && !in_files && !arguments->needs_runtime_directory &&
	    !user_gave(request, OPTIONS("--legacy-mem", "--in-memory")))
		add_flag(arguments, "--in-memory");
}

/* DPDK takes every PCI device that it can, unless it is told which. */
static void
add_devices(struct fw_eal_arguments *arguments, const struct fw_eal_request *request)
{
	if (user_gave(request, OPTIONS("-b", "--block", "--no-pci")))
		return;
	for (uint32_t i = 0; i < request->pci_device_count; i++)
		add(arguments, fw_format("--allow=%s", request->pci_devices[i]));
	if (request->pci_device_count == 0 && !user_gave(request, OPTIONS("-a", "--allow")))
		add_flag(arguments, "--no-pci");
}

struct fw_eal_arguments
fw_eal_arguments_build(const struct fw_eal_request *request, bool (*can_have_hugepages)(size_t))
{
	struct fw_eal_arguments arguments = {
		.user_wants_output =
			user_gave(request, OPTIONS("--log-level", "-h", "--help", "-v")),
		.needs_runtime_directory =
			user_gave(request, OPTIONS("--file-prefix", "--proc-type", "--telemetry")),
	};

	add_flag(&arguments, "flitway");
	add_cpus(&arguments, request);
	add_memory(&arguments, request, can_have_hugepages);
	add_devices(&arguments, request);
	if (!arguments.needs_runtime_directory) {
		arguments.adds_telemetry =
			request->telemetry && !user_gave(request, OPTIONS("--no-telemetry"));
		add_flag(&arguments, "--no-shconf");
		if (!arguments.adds_telemetry)
			add_flag(&arguments, "--no-telemetry");
	}
	for (uint32_t i = 0; i < request->user_argument_count; i++)
		add_flag(&arguments, request->user_arguments[i]);
	return arguments;
}

void
fw_eal_arguments_free(struct fw_eal_arguments *arguments)
{
	for (int i = 0; i < arguments->count; i++)
		free(arguments->items[i]);
	free(arguments->items);
}

bool
fw_can_have_hugepages(size_t bytes)
{
	int pages = memfd_create("flitway-probe", MFD_CLOEXEC | MFD_HUGETLB);
	struct stat status;
	bool had = false;

	/* Unlike a touch, this reports a cgroup's limit as an error. */
	if (pages >= 0 && fstat(pages, &status) == 0)
		had = fallocate(pages, 0, 0,
				((off_t)bytes / status.st_blksize + 1) * status.st_blksize) == 0;
	fw_close(&pages);
	return had;
}
