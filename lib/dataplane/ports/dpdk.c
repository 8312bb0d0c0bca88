/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Has DPDK make ports on the main thread before the run, among them those that are named in its own
 * way: by PCI address or device string. The control thread polls their status.
 */
#define ALLOW_EXPERIMENTAL_API /* for rte_devargs_reset() */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_devargs.h>
#include <rte_ethdev.h>

#include "base/alloc.h"
#include "base/system.h"
#include "dataplane/eal/eal.h"
#include "dataplane/ports/device.h"

#define FANOUT_TRIES 8
#define PROBE_STACK_BYTES (1 << 20)

/* Kernel drivers that hand a device over to DPDK, or share it. */
static const char *const usable_drivers[] = {
	"vfio-pci", "uio_pci_generic", "igb_uio", "mlx4_core", "mlx5_core", "mana",
};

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

static int
check_pci(struct fw_device *device, struct fw_error *error)
{
	/* DPDK looks in the same place. */
	const char *devices = getenv("SYSFS_PCI_DEVICES"), *driver = "no driver";
	const char *address = device->pci_address;
	char path[PATH_MAX], target[PATH_MAX] = "";

	if (devices == NULL)
		devices = "/sys/bus/pci/devices";
	snprintf(path, sizeof(path), "%s/%s", devices, address);
	device->absent = access(path, F_OK) < 0;
	if (device->absent)
		return fw_fail(error,
			       "there is no PCI device at this address; `lspci -D` lists them");
	snprintf(path, sizeof(path), "%s/%s/driver", devices, address);
	if (readlink(path, target, sizeof(target) - 1) > 0)
		driver = basename(target);
	for (size_t i = 0; i < FW_COUNT(usable_drivers); i++) {
		if (strcmp(driver, usable_drivers[i]) == 0)
			return 0;
	}
	return fw_fail(
		error,
		"the device is bound to %s; run `dpdk-devbind.py --bind=vfio-pci %s`, or name "
		"its kernel interface instead",
		driver, address);
}

static int
probe_pci(struct fw_device *device, struct fw_error *error)
{
	char *arguments = fw_format("%s%s", device->pci_address, strchrnul(device->name, ','));
	const int result = fw_device_probe(device, arguments);

	free(arguments);
	if (result < 0)
		return fw_fail(
			error,
			"DPDK cannot open the device; check that its driver is installed, "
			"that no other process has it, and that this user may use /dev/vfio");
	return 0;
}

static int
probe_string(struct fw_device *device, struct fw_error *error)
{
	struct rte_eth_dev_info info;

	if (fw_device_probe(device, device->name) < 0 ||
	    rte_eth_dev_info_get(device->port, &info) < 0)
		return fw_fail(
			error,
			"DPDK cannot make a port of this device string; check its arguments, "
			"that its driver is installed, and that no other port has its name");
	device->memif.serves = strstr(device->name, "role=server") != NULL;
	/* Unless it is told otherwise, this driver drops longer frames without a word. */
	if (strcmp(info.driver_name, "net_af_packet") == 0 &&
	    strstr(device->name, "framesz=") == NULL)
		device->mtu = RTE_ETHER_MTU;
	return 0;
}

/* A driver that cannot tell is taken to have one. */
static bool
has_signal(const struct fw_device *device)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(device->port, &link) < 0 ||
	       link.link_status == RTE_ETH_LINK_UP;
}

static uint64_t
missed(struct fw_device *device)
{
	struct rte_eth_stats stats;

	return rte_eth_stats_get(device->port, &stats) < 0 ? 0 : stats.imissed;
}

const struct fw_device_kind fw_pci_kind = {check_pci, probe_pci, has_signal, missed};
const struct fw_device_kind fw_string_kind = {NULL, probe_string, has_signal, missed};
