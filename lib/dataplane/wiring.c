/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the devices that a pod's links name, on the main thread before the run. */
#include "dataplane/wiring.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* Far more than DPDK has room for. It bounds the searches here. */
#define MOST_DEVICES 1024

/* Of a memif link's two ends, the one that listens. Both processes must come to the same answer. */
static unsigned int
serving_side(const struct fw_pod *pod, const struct fw_pod_link *link)
{
	enum fw_node_kind from = pod->nodes[link->nodes[0]].kind,
			  to = pod->nodes[link->nodes[1]].kind;

	if (from == FW_NODE_EXTERNAL || to == FW_NODE_EXTERNAL)
		return from == FW_NODE_EXTERNAL;
	return from != FW_NODE_SWITCH || to == FW_NODE_SWITCH;
}

/* A memif interface joins two processes, so each pair of nodes on a socket has its own, from 0. */
static uint32_t
memif_id(const struct fw_pod *pod, const struct fw_pod_link *link)
{
	const char *path = link->devices[serving_side(pod, link)];
	const struct fw_pod_link *previous = NULL;
	uint32_t id = 0;

	for (const struct fw_pod_link *other = pod->links; other <= link && path != NULL; other++) {
		const char *other_path = other->devices[serving_side(pod, other)];

		if (other_path == NULL || strcmp(other_path, path) != 0)
			continue;
		if (previous != NULL &&
		    memcmp(previous->nodes, other->nodes, sizeof(other->nodes)) != 0)
			id++;
		previous = other;
	}
	return id;
}

static bool
is_same_name(const struct fw_device *a, const struct fw_device *b)
{
	return a->kind == &fw_pci_kind ? strcmp(a->pci_address, b->pci_address) == 0
				       : strcmp(a->name, b->name) == 0;
}

static struct fw_device *
find_or_add_device(struct fw_wiring *wiring, const struct fw_pod *pod,
		   const struct fw_pod_link *link, unsigned int side)
{
	struct fw_device *device = fw_device_create(link->devices[side]);

	if (device->kind == &fw_memif_kind) {
		device->memif.serves = side == serving_side(pod, link);
		device->memif.id = memif_id(pod, link);
	}
	for (uint32_t i = 0; i < wiring->device_count; i++) {
		struct fw_device *known = wiring->devices[i];

		if (!is_same_name(known, device) || known->memif.serves != device->memif.serves)
			continue;
		if (known->memif.id == device->memif.id) {
			fw_device_destroy(device);
			return known;
		}
		if (device->memif.serves && device->memif.sibling == NULL)
			device->memif.sibling = known;
	}
	wiring->devices = fw_realloc(wiring->devices, wiring->device_count + 1, sizeof(device));
	device->number = wiring->device_count;
	wiring->devices[wiring->device_count++] = device;
	return device;
}

static int
add_user(struct fw_device *device, struct fw_pod_link *link, unsigned int side,
	 struct fw_error *error)
{
	for (uint32_t i = 0; i < device->user_count; i++) {
		const struct fw_pod_link *other = device->users[i].link;

		if (other == link)
			return fw_fail(
				error,
				"both ends are in this process and name port \"%s\"; give each its "
				"own, or choose this machine's nodes with --node",
				device->name);
		if (other->channel == link->channel)
			return fw_fail(
				error,
				"link %s also has channel %u on port \"%s\"; give one of them "
				"another \"channel\"",
				other->name, link->channel, device->name);
	}
	device->users = fw_realloc(device->users, device->user_count + 1, sizeof(*device->users));
	device->users[device->user_count++] = (struct fw_device_user){link, side};
	return 0;
}

static int
plan_end(struct fw_wiring *wiring, const struct fw_pod *pod, const bool *local,
	 struct fw_pod_link *link, unsigned int side, struct fw_error *error)
{
	const struct fw_pod_node *own = &pod->nodes[link->nodes[side]];
	const struct fw_pod_node *far = &pod->nodes[link->nodes[!side]];

	wiring->end_count++;
	if (wiring->device_count == MOST_DEVICES)
		return fw_fail(error, "there are too many ports; let links share one");
	if (link->devices[side] != NULL)
		return add_user(find_or_add_device(wiring, pod, link, side), link, side, error);
	if (far->kind == FW_NODE_EXTERNAL)
		return fw_fail(
			error,
			"%s is external, so %s needs a port to reach it; add one to the link, as "
			"in \"ports\": {\"%s\": \"eth1\"}",
			far->name, own->name, own->name);
	if (link->devices[!side] != NULL)
		return fw_fail(
			error,
			"\"ports\" names a port for %s but none for %s; give both ends one, or "
			"neither",
			far->name, own->name);
	wiring->shared_end_count += !fw_pod_is_local(pod, local, link->nodes[!side]);
	return 0;
}

int
fw_wiring_plan(struct fw_wiring *wiring, const struct fw_pod *pod, const bool *local,
	       struct fw_error *error)
{
	*wiring = (struct fw_wiring){0};
	for (struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count; link++) {
		for (unsigned int side = 0; side < 2; side++) {
			if (fw_pod_is_local(pod, local, link->nodes[side]) &&
			    plan_end(wiring, pod, local, link, side, error) < 0)
				return fw_fail_within(error, "link %s", link->name);
		}
	}
	return 0;
}

void
fw_wiring_free(struct fw_wiring *wiring)
{
	/* Last first: the driver removes a memif socket through its first server's directory. */
	while (wiring->device_count > 0)
		fw_device_destroy(wiring->devices[--wiring->device_count]);
	free(wiring->devices);
}
