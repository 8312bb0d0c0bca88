/* SPDX-License-Identifier: Apache-2.0 */
/* Opens DPDK ports on the main thread, and watches their signal on the control thread. */
#include "dataplane/ports/device.h"

#include <errno.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include <rte_ethdev.h>
#include <rte_flow.h>
#include <rte_pci.h>

#include "base/alloc.h"
#include "dataplane/eal/eal.h"
#include "dataplane/ports/memif_relay.h"

#define CACHED_BUFFERS (2 * FW_BURST)

/* The six free bits of an address's first byte tell the queues apart. */
#define QUEUE_SHIFT 2

_Static_assert(FW_MOST_QUEUES << QUEUE_SHIFT <= UINT8_MAX + 1, "every queue has its own address");

/* In a device string for the memif driver. */
#define SOCKET_KEY "socket="
#define DEFAULT_SOCKET "memif.sock"

/* Fills in `pci_address` in the form that DPDK and sysfs use, if the name starts with one. */
static bool
parse_pci_address(struct fw_device *device)
{
	char *text = fw_format("%.*s", (int)strcspn(device->name, ","), device->name);
	struct rte_pci_addr address;
	const bool is_pci = rte_pci_addr_parse(text, &address) == 0;

	if (is_pci)
		rte_pci_device_name(&address, device->pci_address, sizeof(device->pci_address));
	free(text);
	return is_pci;
}

/* Keeps only the last part of the path, since the two ends may reach it by different ways. */
static void
set_memif_socket(struct fw_device *device, const char *path, const char *terminators)
{
	const char *end = path + strcspn(path, terminators),
		   *slash = memrchr(path, '/', end - path);
	const char *name = slash != NULL ? slash + 1 : path;

	device->memif.is_used = true;
	device->memif.socket_name = fw_format("%.*s", (int)(end - name), name);
}

struct fw_device *
fw_device_create(const char *name)
{
	struct fw_device *device = fw_calloc(1, sizeof(*device));

	device->name = name;
	device->mtu = FW_DEFAULT_MTU;
	device->queue_count = 1;
	device->memif.directory = device->socket = -1;
	pthread_mutex_init(&device->gate, NULL);
	if (strstr(name, FW_MEMIF_PREFIX) == name) {
		device->kind = &fw_memif_kind;
		set_memif_socket(device, name + strlen(FW_MEMIF_PREFIX), "");
	} else if (parse_pci_address(device)) {
		device->kind = &fw_pci_kind;
		device->uses_dma = true;
	} else if (strpbrk(name, ",=:") != NULL ||
		   (strstr(name, "net_") == name && if_nametoindex(name) == 0)) {
		const char *key = strstr(name, SOCKET_KEY);

		device->kind = &fw_string_kind;
		if (strstr(name, "net_memif") != NULL)
			set_memif_socket(device,
					 key != NULL ? key + strlen(SOCKET_KEY) : DEFAULT_SOCKET,
					 ",");
		device->uses_dma = !device->memif.is_used || strstr(name, "zero-copy") != NULL;
	} else {
		device->kind = &fw_interface_kind;
	}
	return device;
}

void
fw_device_destroy(struct fw_device *device)
{
	if (device->has_port) {
		rte_eth_dev_stop(device->port);
		rte_eth_dev_close(device->port);
	}
	fw_memif_relay_destroy(device->memif.relay);
	rte_mempool_free(device->buffers);
	fw_close(&device->memif.directory);
	pthread_mutex_destroy(&device->gate);
	free(device->memif.socket_name);
	free(device->users);
	free(device);
}

static int
name_port_in_error(const struct fw_device *device, uint32_t user, struct fw_error *error)
{
	return fw_fail_within(error, "link %s: port \"%s\"", device->users[user].link->name,
			      device->name);
}

static int
check_mtus(const struct fw_device *device, struct fw_error *error)
{
	for (uint32_t i = 0; i < device->user_count; i++) {
		const struct fw_pod_link *link = device->users[i].link;
		const unsigned int least = link->fec ? FW_MIN_CODED_MTU : FW_MIN_MTU;

		if (device->mtu < least)
			fw_fail(error, "its MTU is %u, but one flit needs %u; raise it",
				device->mtu, least);
		else if (link->mtu_given && link->mtu > device->mtu)
			fw_fail(error,
				"its MTU is %u, but the link's mtu is %u; raise the port's, or leave "
				"out the link's",
				device->mtu, link->mtu);
		else
			continue;
		return name_port_in_error(device, i, error);
	}
	return 0;
}

/* The longest frames that its links would send, less the Ethernet header. */
static uint32_t
wanted_mtu(const struct fw_device *device)
{
	uint32_t mtu = 0;

	for (uint32_t i = 0; i < device->user_count; i++)
		mtu = FW_MAX(mtu, device->users[i].link->mtu);
	return mtu;
}

int
fw_device_check(struct fw_device *device, struct fw_error *error)
{
	device->mtu = FW_MAX(device->mtu, wanted_mtu(device));
	if (device->kind->check != NULL && device->kind->check(device, error) < 0)
		return name_port_in_error(device, 0, error);
	return check_mtus(device, error);
}

void
fw_device_want_queues(struct fw_device *device, uint32_t cores)
{
	/* The two ends of a memif would have to agree, and an interface is one socket. */
	if (!device->memif.is_used && device->kind != &fw_interface_kind)
		device->queue_count = FW_MIN(FW_MIN(cores, device->user_count), FW_MOST_QUEUES);
}

/* Two processes that send as the same end would restart the link for ever. */
static int
claim_ends(const struct fw_device *device, struct fw_fifo *claims, struct fw_error *error)
{
	const struct fw_rendezvous machine = {0};

	for (uint32_t i = 0; i < device->user_count && device->identity[0] != '\0'; i++) {
		const struct fw_device_user *user = &device->users[i];
		struct fw_address address =
			fw_rendezvous_address(&machine, "port %s %u %u", device->identity,
					      user->link->channel, user->side);

		if (fw_claim_take(fw_fifo_push(claims), &address) == 0)
			continue;
		fw_fail(error, "%s",
			errno == EADDRINUSE ? "another process is already using it for this link; "
					      "stop that one first"
					    : strerror(errno));
		return name_port_in_error(device, i, error);
	}
	return 0;
}

/* These drivers claim a limit of 1518 bytes, refuse a higher MTU, and carry what fits an mbuf. */
static bool
ignores_mtu(const struct rte_eth_dev_info *info)
{
	return strcmp(info->driver_name, "net_memif") == 0 ||
	       strcmp(info->driver_name, "net_af_packet") == 0;
}

static int
create_buffers(struct fw_device *device, bool large, struct fw_error *error)
{
	char *name = fw_format("receive_fw%u", device->number);

	device->buffers = rte_pktmbuf_pool_create(
		name, device->queue_count * FW_QUEUE_BUFFERS, CACHED_BUFFERS, 0,
		RTE_PKTMBUF_HEADROOM + (large ? FW_FRAME_LARGE : RTE_MBUF_DEFAULT_DATAROOM),
		rte_eth_dev_socket_id(device->port));
	free(name);
	if (device->buffers == NULL)
		return fw_fail(error, "cannot make its buffers: %s; " FW_MEMORY_ADVICE,
			       rte_strerror(rte_errno));
	return 0;
}

static int
set_up_queues(struct fw_device *device, uint32_t mtu)
{
	const struct rte_eth_conf config = {.rxmode.mtu = mtu};
	uint16_t port = device->port, receive = FW_DEVICE_DESCRIPTORS, send = FW_DEVICE_DESCRIPTORS;
	unsigned int socket = rte_eth_dev_socket_id(port);
	int result = rte_eth_dev_configure(port, device->queue_count, device->queue_count, &config);

	if (result == 0)
		result = rte_eth_dev_adjust_nb_rx_tx_desc(port, &receive, &send);
	for (uint16_t queue = 0; queue < device->queue_count && result == 0; queue++) {
		result =
			rte_eth_rx_queue_setup(port, queue, receive, socket, NULL, device->buffers);
		if (result == 0)
			result = rte_eth_tx_queue_setup(port, queue, send, socket, NULL);
	}
	/* A memif client cannot start until its server has. */
	if (result == 0 && (!device->memif.is_used || device->memif.serves))
		result = rte_eth_dev_start(port);
	return result;
}

static int
configure(struct fw_device *device, const struct rte_eth_dev_info *info, struct fw_error *error)
{
	uint32_t mtu =
		ignores_mtu(info) ? RTE_ETHER_MTU : FW_MAX(wanted_mtu(device), RTE_ETHER_MTU);
	struct rte_ether_addr address;
	int result;

	device->queue_count = FW_MAX(
		FW_MIN(device->queue_count, FW_MIN(info->max_rx_queues, info->max_tx_queues)), 1);
	if (create_buffers(device, ignores_mtu(info) || mtu > RTE_ETHER_MTU, error) < 0)
		return -1;
	result = set_up_queues(device, mtu);
	if (result == 0)
		result = rte_eth_macaddr_get(device->port, &address);
	if (result == -EPERM)
		return fw_fail(error, "no permission to start it; " FW_INTERFACE_ADVICE);
	if (result != 0)
		return fw_fail(
			error,
			"driver %s cannot start it at MTU %u: %s; try a lower mtu for the link",
			info->driver_name, wanted_mtu(device), rte_strerror(abs(result)));
	memcpy(device->address, address.addr_bytes, FW_MAC_BYTES);
	return 0;
}

static int
fit_mtus(struct fw_device *device, const struct rte_eth_dev_info *info, struct fw_error *error)
{
	if (!ignores_mtu(info))
		device->mtu = FW_MIN(FW_MIN(device->mtu, info->max_mtu),
				     info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
	if (check_mtus(device, error) < 0)
		return -1;
	for (uint32_t i = 0; i < device->user_count; i++) {
		struct fw_pod_link *link = device->users[i].link;

		link->mtu = FW_MIN(link->mtu, device->mtu);
	}
	return 0;
}

int
fw_device_open(struct fw_device *device, struct fw_fifo *claims, struct fw_error *error)
{
	struct rte_eth_dev_info info;

	if (claim_ends(device, claims, error) < 0)
		return -1;
	fw_eal_log_clear();
	if (rte_eth_dev_count_total() == RTE_MAX_ETHPORTS) {
		fw_fail(error, "DPDK has room for only %d ports; let links share one",
			RTE_MAX_ETHPORTS);
	} else if (device->kind->probe(device, error) == 0) {
		rte_eth_dev_info_get(device->port, &info);
		if (fit_mtus(device, &info, error) < 0)
			return -1;
		if (configure(device, &info, error) == 0)
			return 0;
	}
	if (device->absent)
		device->kind->check(device, error);
	name_port_in_error(device, 0, error);
	return fw_eal_log_explain(error);
}

static bool
add_rule(uint16_t port, const struct rte_ether_addr *address, uint16_t queue)
{
	const struct rte_flow_attr inward = {.ingress = 1};
	struct rte_flow_item_eth wanted = {0}, mask = {0};
	const struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH, .spec = &wanted, .mask = &mask},
		{.type = RTE_FLOW_ITEM_TYPE_END},
	};
	const struct rte_flow_action_queue target = {.index = queue};
	const struct rte_flow_action actions[] = {
		{.type = RTE_FLOW_ACTION_TYPE_QUEUE, .conf = &target},
		{.type = RTE_FLOW_ACTION_TYPE_END},
	};
	struct rte_flow_error ignored;

	wanted.hdr.dst_addr = *address;
	memset(&mask.hdr.dst_addr, 0xff, sizeof(mask.hdr.dst_addr));
	/* The rule goes when the port is closed. */
	return rte_flow_create(port, &inward, pattern, actions, &ignored) != NULL;
}

/* Frames are not IP, so no NIC spreads them by a hash. Each queue gets its own address instead. */
void
fw_device_steer(const struct fw_device *device, uint16_t queue, uint8_t address[FW_MAC_BYTES])
{
	struct rte_ether_addr own;

	memcpy(own.addr_bytes, device->address, FW_MAC_BYTES);
	own.addr_bytes[0] = (own.addr_bytes[0] | RTE_ETHER_LOCAL_ADMIN_ADDR) ^ queue << QUEUE_SHIFT;
	if (queue == 0 || rte_eth_dev_mac_addr_add(device->port, &own, 0) != 0)
		return;
	if (add_rule(device->port, &own, queue))
		memcpy(address, own.addr_bytes, FW_MAC_BYTES);
	else
		rte_eth_dev_mac_addr_remove(device->port, &own);
}
