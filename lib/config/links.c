/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the links of a pod file, with their devices and channels, on the caller's thread. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "config/loader.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/flit.h"

#define SIM_RATE UINT64_C(200000000000)
#define SIM_DELAY 100
#define SIM_TIMEOUT (10 * FW_US)
#define RUN_TIMEOUT (2 * FW_SECOND) /* a busy machine can keep a process waiting for long */
#define DRAIN_ABOVE 0.01
#define DRAIN_IMPAIRED_ABOVE 0.25 /* a link that is known to be bad is meant to be used */

/* One entry of the file. */
struct entry {
	struct fw_field field;
	struct fw_link_entry keys;
	char *devices[FW_MAX_NODES]; /* by node */
};

/* Reads the keys that all links of the entry share, some of whose defaults follow from others. */
static void
read_settings(struct fw_field field, struct fw_link_entry *keys)
{
	const bool simulated = field.document->options->mode == FW_MODE_SIM;
	struct fw_pod_link *link = &keys->link;
	fw_time frame, least;

	link->rate = simulated ? SIM_RATE : FW_UNLIMITED;
	link->delay = simulated ? SIM_DELAY : 0;
	fw_read_object(field, FW_IN_LINK, keys);
	link->mtu_given = link->mtu != 0;
	if (!link->mtu_given)
		link->mtu = FW_DEFAULT_MTU;
	if (!fw_has(field, "drain_above"))
		link->drain_above =
			fw_impairment_any(&link->impairment) ? DRAIN_IMPAIRED_ABOVE : DRAIN_ABOVE;
	frame = fw_time_to_send((uint64_t)fw_flits_per_frame(link->mtu) * FW_FLIT, link->rate);
	least = 4 * (link->delay + frame);
	if (!fw_has(field, "timeout"))
		link->timeout = FW_MAX(FW_MAX(SIM_TIMEOUT, 24 * frame) + 20 * link->delay,
				       simulated ? 0 : RUN_TIMEOUT);
	if (link->timeout < least)
		fw_refuse(fw_member(field, "timeout"),
			  "a healthy link would time out in %s; give at least %s, which is "
			  "4 x (the delay + one frame at the rate)",
			  fw_time_text(link->timeout).text, fw_time_text(least).text);
	if (link->fec && link->mtu < FW_MIN_CODED_MTU)
		fw_refuse(fw_member(field, "mtu"), "with \"fec\", a frame needs at least %d bytes",
			  FW_MIN_CODED_MTU);
}

static char *
read_device(struct fw_pod *pod, struct fw_field field)
{
	const size_t prefix = strlen(FW_MEMIF_PREFIX);
	const char *device = fw_read_text(field);

	if (device == NULL)
		return NULL;
	if (strcmp(device, FW_MEMIF_PREFIX) == 0)
		fw_refuse(field, "the socket's path is missing, as in memif:/run/link.sock");
	if (strlen(device) >= PATH_MAX)
		fw_refuse(field, "the device's name is too long");
	if (strncmp(device, FW_MEMIF_PREFIX, prefix) != 0)
		return fw_pod_keep(pod, fw_format("%s", device));
	return fw_pod_keep(pod,
			   fw_format(FW_MEMIF_PREFIX "%s", fw_path_beside(pod, device + prefix)));
}

static void
read_port(struct fw_pod *pod, struct entry *entry, struct fw_field field, const char *key)
{
	const struct fw_index_list nodes =
		fw_read_nodes(fw_substitute(field, json_string(key)), FW_ANY_NODES);
	char *device = read_device(pod, field);

	for (uint32_t i = 0; i < nodes.count; i++) {
		const uint32_t node = nodes.items[i];

		if (!fw_index_list_has(&entry->keys.from, node) &&
		    !fw_index_list_has(&entry->keys.to, node))
			fw_refuse(field, "%s is not an end of this link", pod->nodes[node].name);
		if (entry->devices[node] != NULL)
			fw_refuse(field, "%s is given two ports", pod->nodes[node].name);
		entry->devices[node] = device;
	}
}

/* FNV-1a, mixed. Processes of different builds must agree on it. */
static uint16_t
channel_of_name(const char *name)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (; *name != '\0'; name++)
		hash = (hash ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
	return fw_mix(hash);
}

static void
add_link(struct fw_pod *pod, const struct entry *entry, const uint32_t ends[2], uint32_t number)
{
	const char *from = pod->nodes[ends[0]].name, *to = pod->nodes[ends[1]].name;
	struct fw_pod_link link = entry->keys.link;

	link.name = entry->keys.count > 1 ? fw_format("%s:%s:%u", from, to, number)
					  : fw_format("%s:%s", from, to);
	fw_pod_keep(pod, link.name);
	link.file_stem = fw_pod_keep(pod, fw_format("%s", link.name));
	for (char *colon = link.file_stem; (colon = strchr(colon, ':')) != NULL;)
		*colon = '_';
	link.channel = channel_of_name(link.name);
	for (unsigned int side = 0; side < 2; side++) {
		struct fw_index_list *ports = &pod->nodes[ends[side]].links;

		link.nodes[side] = ends[side];
		link.ports[side] = ports->count;
		link.devices[side] = entry->devices[ends[side]];
		fw_index_list_add(ports, pod->link_count);
	}
	pod->links = fw_grow(pod->links, pod->link_count, sizeof(*pod->links));
	pod->links[pod->link_count++] = link;
}

static void
join(struct fw_pod *pod, const struct entry *entry, uint32_t from, uint32_t to)
{
	const struct fw_index_list *links = &pod->nodes[from].links;

	for (uint32_t port = 0; port < links->count; port++) {
		const uint32_t earlier = pod->links[links->items[port]].entry;

		if (fw_pod_neighbour(pod, from, port) != to)
			continue;
		/* Where `from` and `to` overlap, a pair comes up twice. */
		if (earlier == entry->keys.link.entry)
			return;
		fw_refuse(entry->field,
			  "links.%u already joins %s and %s; for parallel links, use \"count\"",
			  earlier, pod->nodes[from].name, pod->nodes[to].name);
	}
	if (pod->link_count + entry->keys.count > FW_MAX_LINKS)
		fw_refuse(entry->field, "more links than the limit of %d", FW_MAX_LINKS);
	for (uint32_t number = 0; number < entry->keys.count; number++)
		add_link(pod, entry, (uint32_t[]){from, to}, number);
}

/* Against the channels that the file gives to earlier links of the device at one side. */
static void
check_channel(const struct fw_pod *pod, struct fw_field field, const struct fw_pod_link *link,
	      unsigned int side)
{
	const struct fw_pod_node *node = &pod->nodes[link->nodes[side]];
	const char *device = link->devices[side];

	for (uint32_t port = 0; device != NULL && port < link->ports[side]; port++) {
		const struct fw_pod_link *other = &pod->links[node->links.items[port]];
		const char *other_device = other->devices[fw_link_side(other, link->nodes[side])];

		if (other->channel_given && other->channel == link->channel &&
		    other_device != NULL && strcmp(other_device, device) == 0)
			fw_refuse(field,
				  "%s and %s share %.200s on %s, so their channels must differ",
				  other->name, link->name, device, node->name);
	}
}

/* One channel for all of the links from `first` on, or a list with one for each. */
static void
read_channels(struct fw_pod *pod, struct fw_field field, uint32_t first)
{
	if (json_is_array(field.json) && fw_item_count(field) != pod->link_count - first)
		fw_refuse(field, "the list has %zu channels for %u links", fw_item_count(field),
			  pod->link_count - first);
	for (uint32_t i = first; i < pod->link_count && field.json != NULL; i++) {
		const struct fw_field item = fw_item(field, i - first);

		pod->links[i].channel = fw_read_number(item, fw_find_key(FW_IN_LINK, "channel"));
		pod->links[i].channel_given = true;
		for (unsigned int side = 0; side < 2; side++)
			check_channel(pod, item, &pod->links[i], side);
	}
}

static bool
has_device(const struct fw_pod_link *link)
{
	return link->devices[0] != NULL || link->devices[1] != NULL;
}

/* Nodes of one server can share a device too, so defaults differ among all links that have one. */
static void
separate_default_channels(struct fw_pod *pod)
{
	bool *taken = fw_calloc(UINT16_MAX + 1, sizeof(*taken));

	for (struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count; link++)
		taken[link->channel] |= link->channel_given && has_device(link);
	for (struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count; link++) {
		if (link->channel_given || !has_device(link))
			continue;
		while (taken[link->channel])
			link->channel++;
		taken[link->channel] = true;
	}
	free(taken);
}

static void
load_entry(struct fw_pod *pod, struct fw_field field, uint32_t position)
{
	struct entry entry = {.field = field, .keys.link.entry = position};
	const struct fw_index_list *from = &entry.keys.from, *to = &entry.keys.to;
	const struct fw_field ports = fw_member(field, "ports");
	const uint32_t first = pod->link_count;
	const char *key;
	json_t *value;

	read_settings(field, &entry.keys);
	fw_expect_object(ports);
	json_object_foreach(ports.json, key, value)
		read_port(pod, &entry, fw_member(ports, key), key);
	for (uint32_t i = 0; i < from->count; i++)
		for (uint32_t j = 0; j < to->count; j++)
			if (from->items[i] != to->items[j])
				join(pod, &entry, from->items[i], to->items[j]);
	if (pod->link_count == first)
		fw_refuse(field, "a link cannot join a node to itself");
	read_channels(pod, fw_member(field, "channel"), first);
}

void
fw_load_links(struct fw_pod *pod, struct fw_field list)
{
	for (size_t i = 0; i < fw_item_count(list); i++)
		load_entry(pod, fw_item(list, i), i);
	separate_default_channels(pod);
}
