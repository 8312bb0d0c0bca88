/* SPDX-License-Identifier: Apache-2.0 */
/* Opens kernel interfaces through af_packet; the control thread polls their status. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <rte_ether.h>

#include "base/alloc.h"
#include "base/system.h"
#include "dataplane/ports/device.h"
#include "files/paths.h"
#include "ualink/carrier/carrier.h"

/* A slot of the kernel's rings holds a frame and about 80 bytes. Four slots are whole pages. */
#define SMALL_SLOT 2048
#define SLOT_OVERHEAD 128
#define SLOTS_PER_BLOCK 4
/* A window and its acknowledgements. At this size one link's rings fit the usual memlock limit. */
#define SLOTS_PER_LINK 384
#define MOST_SLOTS 4096

static int
interface_ioctl(const char *name, unsigned long request, struct ifreq *reply)
{
	int control = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), result;

	*reply = (struct ifreq){0};
	snprintf(reply->ifr_name, sizeof(reply->ifr_name), "%s", name);
	result = ioctl(control, request, reply);
	fw_close(&control);
	return result;
}

static int
check(struct fw_device *device, struct fw_error *error)
{
	unsigned int index = if_nametoindex(device->name);
	struct ifreq mtu, flags;

	device->absent = index == 0 || interface_ioctl(device->name, SIOCGIFMTU, &mtu) < 0 ||
			 interface_ioctl(device->name, SIOCGIFFLAGS, &flags) < 0;
	if (device->absent)
		return fw_fail(error, "there is no such interface; `ip link` lists those of this "
				      "network namespace");
	if (!(flags.ifr_flags & IFF_UP))
		return fw_fail(error, "the interface is down; run `ip link set %s up`",
			       device->name);
	device->mtu = FW_MIN(device->mtu, (uint32_t)mtu.ifr_mtu);
	snprintf(device->identity, sizeof(device->identity), "interface %u", index);
	return 0;
}

static uint32_t
slot_bytes(const struct fw_device *device)
{
	return device->mtu + SLOT_OVERHEAD <= SMALL_SLOT ? SMALL_SLOT : FW_FRAME_LARGE;
}

static uint32_t
slot_count(const struct fw_device *device)
{
	return FW_MIN(device->user_count * SLOTS_PER_LINK, MOST_SLOTS);
}

static void
make_port(struct fw_device *device)
{
	char *arguments = fw_format("net_af_packet_fw%u,iface=%s,framesz=%u,blocksz=%u,framecnt=%u",
				    device->number, device->name, slot_bytes(device),
				    slot_bytes(device) * SLOTS_PER_BLOCK, slot_count(device));
	struct rlimit limit;

	/* Only for the driver's rings: the limit may be a host program's. */
	getrlimit(RLIMIT_MEMLOCK, &limit);
	fw_limit_raise(RLIMIT_MEMLOCK);
	fw_device_probe(device, arguments);
	setrlimit(RLIMIT_MEMLOCK, &limit);
	free(arguments);
}

/* The driver does not tell which socket it made, but it is our only one on that interface. */
static int
find_socket(const struct fw_device *device)
{
	int index = (int)if_nametoindex(device->name), unused = 0;

	/* It took the lowest free number, and no more than a few below it have been freed since. */
	for (int descriptor = 0; unused < 64; descriptor++) {
		struct sockaddr_ll bound = {0};
		socklen_t length = sizeof(bound);

		if (getsockname(descriptor, (struct sockaddr *)&bound, &length) < 0)
			unused += errno == EBADF;
		else if (bound.sll_family == AF_PACKET && bound.sll_ifindex == index)
			return descriptor;
	}
	return -1;
}

/* Both only help: the port works without them. */
static void
tune_socket(const struct fw_device *device)
{
	/* Keeps the host's own traffic out of our ring. Tagged frames are sorted later. */
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct rte_ether_hdr, ether_type)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, FW_ETHERTYPE, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RTE_ETHER_TYPE_VLAN, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, RTE_ETHER_TYPE_QINQ, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
	};
	const struct sock_fprog filter = {FW_COUNT(steps), steps};
	/* The driver blocks if this buffer fills before its ring does. */
	const int bytes = (int)(slot_count(device) * slot_bytes(device));

	setsockopt(device->socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter));
	if (setsockopt(device->socket, SOL_SOCKET, SO_SNDBUFFORCE, &bytes, sizeof(bytes)) < 0)
		setsockopt(device->socket, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof(bytes));
}

static bool
may_use_packet_sockets(void)
{
	int trial = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	bool may = trial >= 0 || errno != EPERM;

	fw_close(&trial);
	return may;
}

static int
probe(struct fw_device *device, struct fw_error *error)
{
	make_port(device);
	if (!device->has_port && !may_use_packet_sockets())
		return fw_fail(error, "no permission to use an interface; " FW_INTERFACE_ADVICE);
	if (!device->has_port)
		return fw_fail(error,
			       "DPDK's af_packet driver cannot open it; check that the driver "
			       "is installed, and that `ulimit -l` allows %u KiB for it",
			       2 * slot_count(device) * slot_bytes(device) / 1024);
	device->socket = find_socket(device);
	tune_socket(device);
	return 0;
}

static bool
has_signal(const struct fw_device *device)
{
	struct ifreq flags;

	return interface_ioctl(device->name, SIOCGIFFLAGS, &flags) == 0 &&
	       (flags.ifr_flags & IFF_RUNNING);
}

/* The kernel's count starts anew each time that it is read. */
static uint64_t
missed(struct fw_device *device)
{
	struct tpacket_stats stats = {0};
	socklen_t length = sizeof(stats);

	getsockopt(device->socket, SOL_PACKET, PACKET_STATISTICS, &stats, &length);
	return device->missed += stats.tp_drops;
}

const struct fw_device_kind fw_interface_kind = {check, probe, has_signal, missed};
