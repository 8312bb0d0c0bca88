/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Steers frames to a device's queues, on the main thread before the run. Frames are not IP, so no
 * NIC spreads them by a hash. Each queue gets an address of its own instead.
 */
#include <string.h>

#include <rte_ethdev.h>
#include <rte_flow.h>

#include "dataplane/ports/device.h"

/* The first byte's six free bits tell the queues apart. */
#define QUEUE_SHIFT 2

_Static_assert(FW_MOST_QUEUES << QUEUE_SHIFT <= UINT8_MAX + 1, "every queue has its own address");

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

void
fw_device_steer(const struct fw_device *device, uint16_t queue, uint8_t address[FW_MAC_BYTES])
{
	struct rte_ether_addr own;

	memcpy(address, device->address, FW_MAC_BYTES);
	memcpy(own.addr_bytes, device->address, FW_MAC_BYTES);
	own.addr_bytes[0] = (own.addr_bytes[0] | RTE_ETHER_LOCAL_ADMIN_ADDR) ^ queue << QUEUE_SHIFT;
	if (queue == 0 || rte_eth_dev_mac_addr_add(device->port, &own, 0) != 0)
		return;
	if (add_rule(device->port, &own, queue))
		memcpy(address, own.addr_bytes, FW_MAC_BYTES);
	else
		rte_eth_dev_mac_addr_remove(device->port, &own);
}
