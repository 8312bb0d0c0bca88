/* SPDX-License-Identifier: Apache-2.0 */
/* Has DPDK make a port from a device's arguments, on the main thread before the run. */
#define ALLOW_EXPERIMENTAL_API /* for rte_devargs_reset() */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include <rte_devargs.h>
#include <rte_ethdev.h>

#include "base/alloc.h"
#include "base/system.h"
#include "dataplane/eal/eal.h"
#include "dataplane/ports/device.h"

#define FANOUT_TRIES 8
#define PROBE_STACK_BYTES (1 << 20)

struct attempt {
	struct fw_device *device;
	const char *arguments;
};

/* Takes the first port of that DPDK device that nothing else has taken. */
static bool
take_port(struct fw_device *device, const char *name)
{
	struct rte_eth_dev_owner owner = {.name = "flitway"};
	struct rte_eth_dev_info info;
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port) {
		if (rte_eth_dev_info_get(port, &info) == 0 &&
		    strcmp(rte_dev_name(info.device), name) == 0 &&
		    rte_eth_dev_owner_new(&owner.id) == 0 &&
		    rte_eth_dev_owner_set(port, &owner) == 0) {
			device->port = port;
			device->has_port = true;
			return true;
		}
	}
	return false;
}

static int
probe_here(void *context)
{
	const struct attempt *attempt = context;
	struct rte_devargs parsed = {0};

	fw_eal_log_clear();
	if (rte_devargs_parse(&parsed, attempt->arguments) < 0)
		return 0;
	if (!take_port(attempt->device, parsed.name) && rte_dev_probe(attempt->arguments) == 0)
		take_port(attempt->device, parsed.name);
	rte_devargs_reset(&parsed);
	return 0;
}

/*
 * The af_packet driver joins the fanout group numbered pid XOR ifindex, and fails if another
 * process has that number for another interface. A child that shares our memory and descriptors has
 * another pid.
 */
static void
probe_under_new_pid(struct attempt *attempt)
{
	char *stack = fw_calloc(1, PROBE_STACK_BYTES);
	sigset_t signals = fw_signals_block();
	pid_t child = clone(probe_here, stack + PROBE_STACK_BYTES,
			    CLONE_VM | CLONE_FILES | CLONE_VFORK, attempt);

	if (child > 0)
		waitpid(child, NULL, __WCLONE);
	fw_signals_restore(&signals);
	free(stack);
}

int
fw_device_probe(struct fw_device *device, const char *arguments)
{
	struct attempt attempt = {device, arguments};

	probe_here(&attempt);
	for (int i = 0;
	     i < FANOUT_TRIES && !device->has_port && fw_eal_log_mentions("PACKET_FANOUT"); i++)
		probe_under_new_pid(&attempt);
	return device->has_port ? 0 : -1;
}
