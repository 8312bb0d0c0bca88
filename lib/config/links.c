/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the links of a pod file, with their devices and channels, on the caller's thread. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/units.h"
#include "config/loader.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/flit.h"

#define SIM_RATE UINT64_C(200000000000)
#define SIM_DELAY 100
#define SIM_TIMEOUT (10 * FW_US)
#define RUN_TIMEOUT (2 * FW_SECOND) /* a busy machine can keep a process waiting for long */
#define DRAIN_ABOVE 0.01
#define DRAIN_IMPAIRED_ABOVE 0.25 /* a link that is known to be bad is meant to be used */

struct wiring {
	struct fw_pod *pod;
	json_t *pairs;	/* the entry that joins two nodes */
	json_t *claims; /* the link that has a channel on a node's device */
	bool channel_given[FW_MAX_LINKS];
	bool channel_taken[UINT16_MAX + 1]; /* by a link with a device */
};

/* One entry of the file. */
struct entry {
	struct fw_field field;
	size_t position;
	struct fw_link_entry keys;
	const char *devices[FW_MAX_NODES]; /* by node */
};

/* Reads the keys that all links of the entry share, some of whose defaults follow from others. */
static int
read_settings(struct fw_field field, struct fw_link_entry *keys)
{
	const bool simulated = field.document->options->mode == FW_MODE_SIM;
	struct fw_pod_link *link = &keys->link;
	fw_time frame, least;

	link->rate = simulated ? SIM_RATE : FW_UNLIMITED;
	link->delay = simulated ? SIM_DELAY : 0;
	if (fw_read_object(field, FW_IN_LINK, keys) < 0)
		return -1;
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
		return fw_refuse(fw_member(field, "timeout"),
				 "a healthy link would time out in %s; give at least %s, which is "
				 "4 x (the delay + one frame at the rate)",
				 fw_time_text(link->timeout).text, fw_time_text(least).text);
	if (link->fec && link->mtu < FW_MIN_CODED_MTU)
		return fw_refuse(fw_member(field, "mtu"),
				 "with \"fec\", a frame needs at least %d bytes", FW_MIN_CODED_MTU);
	return 0;
}

static int
read_device(struct fw_field field, const char **device)
{
	if (fw_read_text(field, device) < 0)
		return -1;
	if (*device != NULL && strcmp(*device, FW_MEMIF_PREFIX) == 0)
		return fw_refuse(field, "the socket's path is missing, as in memif:/run/link.sock");
	if (*device != NULL && strlen(*device) >= PATH_MAX)
		return fw_refuse(field, "the device's name is too long");
	return 0;
}

static int
read_port(const struct fw_pod *pod, struct entry *entry, struct fw_field field, const char *key)
{
	struct fw_index_list nodes = {0};
	struct fw_field names = field;
	const char *device = NULL;
	int status;

	names.json = json_string(key);
	status = fw_read_nodes(names, FW_ANY_NODES, &nodes) || read_device(field, &device);
	for (uint32_t i = 0; i < nodes.count && status == 0; i++) {
		uint32_t node = nodes.items[i];
		const char *name = pod->nodes[node].name;

		if (!fw_index_list_has(&entry->keys.from, node) &&
		    !fw_index_list_has(&entry->keys.to, node))
			status = fw_refuse(field, "%s is not an end of this link", name);
		else if (entry->devices[node] != NULL)
			status = fw_refuse(field, "%s is given two ports", name);
		entry->devices[node] = device;
	}
	json_decref(names.json);
	free(nodes.items);
	return status != 0 ? -1 : 0;
}

static int
read_ports(const struct fw_pod *pod, struct entry *entry)
{
	struct fw_field ports = fw_member(entry->field, "ports");
	const char *key;
	json_t *value;

	json_object_foreach(ports.json, key, value)
		if (read_port(pod, entry, fw_member(ports, key), key) < 0)
			return -1;
	return fw_expect_object(ports);
}

static char *
copy_device(const struct fw_pod *pod, const char *device)
{
	char *path, *copy;

	if (device == NULL)
		return NULL;
	if (strncmp(device, FW_MEMIF_PREFIX, strlen(FW_MEMIF_PREFIX)) != 0)
		return fw_format("%s", device);
	path = fw_path_beside(pod->path, device + strlen(FW_MEMIF_PREFIX));
	copy = fw_format(FW_MEMIF_PREFIX "%s", path);
	free(path);
	return copy;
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
	link.file_stem = fw_format("%s", link.name);
	for (char *colon = link.file_stem; (colon = strchr(colon, ':')) != NULL;)
		*colon = '_';
	link.channel = channel_of_name(link.name);
	for (unsigned int side = 0; side < 2; side++) {
		struct fw_index_list *ports = &pod->nodes[ends[side]].links;

		link.nodes[side] = ends[side];
		link.ports[side] = ports->count;
		link.devices[side] = copy_device(pod, entry->devices[ends[side]]);
		fw_index_list_add(ports, pod->link_count);
	}
	pod->links = fw_grow(pod->links, pod->link_count, sizeof(*pod->links));
	pod->links[pod->link_count++] = link;
}

/* Enters `value` under `key`, which it frees. Returns the value that was there, or FW_NONE. */
static uint32_t
claim(json_t *table, char *key, uint32_t value)
{
	json_t *earlier = json_object_get(table, key);

	if (earlier == NULL)
		json_object_set_new_nocheck(table, key, json_integer(value));
	free(key);
	return earlier != NULL ? (uint32_t)json_integer_value(earlier) : FW_NONE;
}

static int
join(struct wiring *wiring, const struct entry *entry, uint32_t from, uint32_t to)
{
	struct fw_pod *pod = wiring->pod;
	uint32_t earlier =
		claim(wiring->pairs, fw_format("%u %u", FW_MIN(from, to), FW_MAX(from, to)),
		      entry->position);

	/* Where `from` and `to` overlap, a pair comes up twice. */
	if (earlier == entry->position)
		return 0;
	if (earlier != FW_NONE)
		return fw_refuse(
			entry->field,
			"links.%u already joins %s and %s; for parallel links, use \"count\"",
			earlier, pod->nodes[from].name, pod->nodes[to].name);
	if (pod->link_count + entry->keys.count > FW_MAX_LINKS)
		return fw_refuse(entry->field, "more links than the limit of %d", FW_MAX_LINKS);
	for (uint32_t number = 0; number < entry->keys.count; number++)
		add_link(pod, entry, (uint32_t[]){from, to}, number);
	return 0;
}

static int
claim_channel(struct wiring *wiring, struct fw_field field, uint32_t index)
{
	const struct fw_pod *pod = wiring->pod;
	const struct fw_pod_link *link = &pod->links[index];

	wiring->channel_given[index] = true;
	for (unsigned int side = 0; side < 2; side++) {
		const char *device = link->devices[side];
		uint32_t node = link->nodes[side], other;

		if (device == NULL)
			continue;
		wiring->channel_taken[link->channel] = true;
		other = claim(wiring->claims, fw_format("%u %u %s", node, link->channel, device),
			      index);
		if (other != FW_NONE)
			return fw_refuse(
				field,
				"%s and %s share %.200s on %s, so their channels must differ",
				pod->links[other].name, link->name, device, pod->nodes[node].name);
	}
	return 0;
}

/* One channel for all of the links from `first` on, or a list with one for each. */
static int
read_channels(struct wiring *wiring, struct fw_field field, uint32_t first)
{
	struct fw_pod *pod = wiring->pod;

	if (json_is_array(field.json) && fw_item_count(field) != pod->link_count - first)
		return fw_refuse(field, "the list has %zu channels for %u links",
				 fw_item_count(field), pod->link_count - first);
	for (uint32_t i = first; i < pod->link_count && field.json != NULL; i++) {
		struct fw_field item = fw_item(field, i - first);
		uint64_t channel = 0;

		if (fw_read_number(item, fw_find_key(FW_IN_LINK, "channel"), &channel) < 0)
			return -1;
		pod->links[i].channel = channel;
		if (claim_channel(wiring, item, i) < 0)
			return -1;
	}
	return 0;
}

/* Nodes of one server can share a device too, so defaults differ among all links that have one. */
static void
separate_default_channels(struct wiring *wiring)
{
	struct fw_pod *pod = wiring->pod;

	for (uint32_t i = 0; i < pod->link_count; i++) {
		struct fw_pod_link *link = &pod->links[i];

		if (wiring->channel_given[i] ||
		    (link->devices[0] == NULL && link->devices[1] == NULL))
			continue;
		while (wiring->channel_taken[link->channel])
			link->channel++;
		wiring->channel_taken[link->channel] = true;
	}
}

static int
load_entry(struct wiring *wiring, struct entry *entry)
{
	const struct fw_pod *pod = wiring->pod;
	struct fw_field field = entry->field;
	uint32_t first = pod->link_count;

	if (read_settings(field, &entry->keys) || read_ports(pod, entry))
		return -1;
	for (uint32_t i = 0; i < entry->keys.from.count; i++) {
		for (uint32_t j = 0; j < entry->keys.to.count; j++) {
			uint32_t from = entry->keys.from.items[i], to = entry->keys.to.items[j];

			if (from != to && join(wiring, entry, from, to) < 0)
				return -1;
		}
	}
	if (pod->link_count == first)
		return fw_refuse(field, "a link cannot join a node to itself");
	return read_channels(wiring, fw_member(field, "channel"), first);
}

int
fw_load_links(struct fw_pod *pod, struct fw_field list)
{
	struct wiring *wiring = fw_calloc(1, sizeof(*wiring));
	int status = 0;

	wiring->pod = pod;
	wiring->pairs = json_object();
	wiring->claims = json_object();
	for (size_t i = 0; i < fw_item_count(list) && status == 0; i++) {
		struct entry entry = {.field = fw_item(list, i), .position = i};

		status = load_entry(wiring, &entry);
		free(entry.keys.from.items);
		free(entry.keys.to.items);
	}
	separate_default_channels(wiring);
	json_decref(wiring->pairs);
	json_decref(wiring->claims);
	free(wiring);
	return status;
}
