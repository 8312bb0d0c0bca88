/* SPDX-License-Identifier: Apache-2.0 */
/* Links: their settings, the pairs that each entry joins, their devices and channels. */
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
#define MAX_DELAY (3600 * FW_SECOND)
#define SIM_TIMEOUT (10 * FW_US)
#define RUN_TIMEOUT (2 * FW_SECOND) /* a busy machine can keep a process waiting for long */
#define DRAIN_ABOVE 0.01
#define DRAIN_IMPAIRED_ABOVE 0.25 /* a link that is known to be bad is meant to be used */

static const char *const link_keys[] = {
	"from", "to",	  "count", "mtu",     "rate",	     "delay",	"credits", "timeout",
	"fec",	"impair", "ports", "channel", "drain_above", "enabled", NULL,
};
static const char *const impair_keys[] = {"loss", "duplicate", "reorder", "ber", NULL};

struct wiring {
	struct fw_loader *loader;
	json_t *pairs;	/* the entry that joins two nodes */
	json_t *claims; /* the link that has a channel on a node's device */
	bool channel_given[FW_MAX_LINKS];
	bool channel_taken[UINT16_MAX + 1]; /* by a link with a device */
};

/* One entry of the file. */
struct entry {
	struct fw_field field;
	size_t position;
	struct fw_index_list from, to;
	uint32_t count;
	struct fw_pod_link model;
	const char *devices[FW_MAX_NODES]; /* by node */
};

int
fw_read_impairment(struct fw_field field, struct fw_impairment *impairment)
{
	if (fw_expect_object(field, impair_keys) ||
	    fw_read_chance(fw_member(field, "loss"), &impairment->loss) ||
	    fw_read_chance(fw_member(field, "duplicate"), &impairment->duplicate) ||
	    fw_read_chance(fw_member(field, "reorder"), &impairment->reorder))
		return -1;
	return fw_read_chance(fw_member(field, "ber"), &impairment->ber);
}

static int
read_mtu(struct fw_field field, struct fw_pod_link *link)
{
	const char *word = json_string_value(field.json);

	link->mtu = FW_DEFAULT_MTU;
	if (field.json == NULL || (word != NULL && strcasecmp(word, FW_AUTOMATIC_MTU) == 0))
		return 0;
	link->mtu_given = true;
	return fw_read_small(field, fw_size_between(FW_MIN_MTU, UINT16_MAX), &link->mtu);
}

static int
read_timeout(struct fw_field field, bool simulated, struct fw_pod_link *link)
{
	uint64_t flits = fw_flits_per_frame(link->mtu);
	fw_time frame = fw_time_to_send(flits * FW_FLIT, link->rate);
	fw_time least = 4 * (link->delay + frame);

	link->timeout = FW_MAX(SIM_TIMEOUT, 24 * frame) + 20 * link->delay;
	if (!simulated)
		link->timeout = FW_MAX(link->timeout, RUN_TIMEOUT);
	if (fw_read_number(field, fw_time_between(1, FW_MAX_TIME), &link->timeout) < 0)
		return -1;
	if (link->timeout < least)
		return fw_refuse(field,
				 "a healthy link would time out in %s; give at least %s, which is "
				 "4 x (the delay + one frame at the rate)",
				 fw_time_text(link->timeout).text, fw_time_text(least).text);
	return 0;
}

static int
read_errors(struct fw_field field, struct fw_pod_link *link)
{
	if (fw_read_impairment(fw_member(field, "impair"), &link->impairment) ||
	    fw_read_flag(fw_member(field, "fec"), &link->fec))
		return -1;
	if (link->fec && link->mtu < FW_MIN_CODED_MTU)
		return fw_refuse(fw_member(field, "mtu"),
				 "with \"fec\", a frame needs at least %d bytes", FW_MIN_CODED_MTU);
	link->drain_above =
		fw_impairment_any(&link->impairment) ? DRAIN_IMPAIRED_ABOVE : DRAIN_ABOVE;
	return fw_read_chance(fw_member(field, "drain_above"), &link->drain_above);
}

static int
read_settings(struct fw_field field, bool simulated, struct fw_pod_link *link)
{
	bool enabled = true;

	if (fw_read_flag(fw_member(field, "enabled"), &enabled) < 0)
		return -1;
	link->disabled = !enabled;
	link->rate = simulated ? SIM_RATE : FW_UNLIMITED;
	link->delay = simulated ? SIM_DELAY : 0;
	link->credits = FW_DEFAULT_CREDITS;
	if (read_mtu(fw_member(field, "mtu"), link) ||
	    fw_read_number(fw_member(field, "rate"), FW_RATE_BOUNDS, &link->rate) ||
	    fw_read_number(fw_member(field, "delay"), fw_time_between(0, MAX_DELAY),
			   &link->delay) ||
	    fw_read_small(fw_member(field, "credits"), fw_between(1, FW_MAX_CREDITS),
			  &link->credits) ||
	    read_timeout(fw_member(field, "timeout"), simulated, link))
		return -1;
	return read_errors(field, link);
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
read_port(struct fw_loader *loader, struct entry *entry, struct fw_field field, const char *key)
{
	struct fw_index_list nodes = {0};
	struct fw_field names = field;
	const char *device = NULL;
	int status;

	names.json = json_string(key);
	status = fw_read_nodes(loader, names, FW_ANY_NODES, &nodes) || read_device(field, &device);
	for (uint32_t i = 0; i < nodes.count && status == 0; i++) {
		uint32_t node = nodes.items[i];
		const char *name = loader->pod->nodes[node].name;

		if (!fw_index_list_has(&entry->from, node) && !fw_index_list_has(&entry->to, node))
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
read_ports(struct fw_loader *loader, struct entry *entry)
{
	struct fw_field ports = fw_member(entry->field, "ports");
	const char *key;
	json_t *value;

	if (fw_expect_object(ports, NULL) < 0)
		return -1;
	json_object_foreach(ports.json, key, value)
		if (read_port(loader, entry, fw_member(ports, key), key) < 0)
			return -1;
	return 0;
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
	struct fw_pod_link link = entry->model;

	link.name = entry->count > 1 ? fw_format("%s:%s:%u", from, to, number)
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
	struct fw_pod *pod = wiring->loader->pod;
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
	if (pod->link_count + entry->count > FW_MAX_LINKS)
		return fw_refuse(entry->field, "more links than the limit of %d", FW_MAX_LINKS);
	for (uint32_t number = 0; number < entry->count; number++)
		add_link(pod, entry, (uint32_t[]){from, to}, number);
	return 0;
}

static int
claim_channel(struct wiring *wiring, struct fw_field field, uint32_t index)
{
	const struct fw_pod *pod = wiring->loader->pod;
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
	struct fw_pod *pod = wiring->loader->pod;

	if (json_is_array(field.json) && fw_item_count(field) != pod->link_count - first)
		return fw_refuse(field, "the list has %zu channels for %u links",
				 fw_item_count(field), pod->link_count - first);
	for (uint32_t i = first; i < pod->link_count && field.json != NULL; i++) {
		struct fw_field item = fw_item(field, i - first);
		uint32_t channel = 0;

		if (fw_read_small(item, fw_between(0, UINT16_MAX), &channel) < 0)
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
	struct fw_pod *pod = wiring->loader->pod;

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
	struct fw_loader *loader = wiring->loader;
	struct fw_field field = entry->field;
	uint32_t first = loader->pod->link_count;

	if (fw_expect_object(field, link_keys) || fw_require(field, "from") ||
	    fw_require(field, "to") ||
	    fw_read_nodes(loader, fw_member(field, "from"), FW_ANY_NODES, &entry->from) ||
	    fw_read_nodes(loader, fw_member(field, "to"), FW_ANY_NODES, &entry->to) ||
	    fw_read_small(fw_member(field, "count"), fw_between(1, FW_MAX_LINKS), &entry->count) ||
	    read_settings(field, loader->simulated, &entry->model) || read_ports(loader, entry))
		return -1;
	for (uint32_t i = 0; i < entry->from.count; i++) {
		for (uint32_t j = 0; j < entry->to.count; j++) {
			uint32_t from = entry->from.items[i], to = entry->to.items[j];

			if (from != to && join(wiring, entry, from, to) < 0)
				return -1;
		}
	}
	if (loader->pod->link_count == first)
		return fw_refuse(field, "a link cannot join a node to itself");
	return read_channels(wiring, fw_member(field, "channel"), first);
}

int
fw_load_links(struct fw_loader *loader, struct fw_field list)
{
	struct wiring *wiring = fw_calloc(1, sizeof(*wiring));
	int status = fw_expect_list(list, FW_MAX_LINKS);

	wiring->loader = loader;
	wiring->pairs = json_object();
	wiring->claims = json_object();
	for (size_t i = 0; i < fw_item_count(list) && status == 0; i++) {
		struct entry entry = {.field = fw_item(list, i), .position = i, .count = 1};

		status = load_entry(wiring, &entry);
		free(entry.from.items);
		free(entry.to.items);
	}
	separate_default_channels(wiring);
	json_decref(wiring->pairs);
	json_decref(wiring->claims);
	free(wiring);
	return status;
}
