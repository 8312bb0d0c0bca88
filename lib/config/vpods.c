/* SPDX-License-Identifier: Apache-2.0 */
/* Loads vpods, between which nothing crosses, on the caller's thread. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/loader.h"
#include "pod/roster.h"

#define NOBODY_TALKS \
	"\"vpods\" is empty, so no accelerator can reach another; leave it out for an open pod"

static uint32_t
vpod_of(const struct fw_pod *pod, uint32_t node)
{
	return pod->vpod_of_id[pod->nodes[node].id];
}

static int
add_member(struct fw_pod *pod, struct fw_field field, uint32_t vpod, uint32_t node)
{
	const uint16_t id = pod->nodes[node].id;

	if (vpod_of(pod, node) != FW_NONE)
		return fw_refuse(field, "%s is already in the vpod %s", pod->nodes[node].name,
				 pod->vpods[vpod_of(pod, node)].name);
	pod->vpod_of_id[id] = vpod;
	fw_id_set_add(&pod->vpods[vpod].members, id);
	return 0;
}

static int
load_vpod(struct fw_pod *pod, struct fw_field field, uint32_t position)
{
	struct fw_field members = fw_member(field, "members");
	struct fw_vpod *vpod = &pod->vpods[position];
	struct fw_index_list nodes = {0};
	int status;

	if (fw_read_object(field, FW_IN_VPOD, vpod) < 0)
		return -1;
	if (fw_find_name(FW_NAMED(pod->vpods, position), vpod->name) != FW_NONE)
		return fw_refuse(fw_member(field, "name"), "two vpods are called %s", vpod->name);
	if (vpod->key_file == NULL && (vpod->switch_key_file != NULL || vpod->rekey_after != 0))
		return fw_refuse(fw_member(field, vpod->rekey_after != 0 ? "rekey_after"
									 : "switch_key_file"),
				 "without \"key_file\", nothing in %s is encrypted", vpod->name);
	status = fw_read_nodes(members, FW_ONLY_ACCELERATORS, &nodes);
	for (uint32_t i = 0; i < nodes.count && status == 0; i++)
		status = add_member(pod, members, position, nodes.items[i]);
	free(nodes.items);
	return status;
}

int
fw_load_vpods(struct fw_pod *pod, struct fw_field list)
{
	memset(pod->vpod_of_id, 0xff, sizeof(pod->vpod_of_id));
	pod->has_vpods = list.json != NULL;
	pod->vpod_count = fw_item_count(list);
	pod->vpods = fw_calloc(pod->vpod_count, sizeof(*pod->vpods));
	for (uint32_t i = 0; i < pod->vpod_count; i++)
		if (load_vpod(pod, fw_item(list, i), i) < 0)
			return -1;
	fw_roster_prepare(pod);
	return 0;
}

int
fw_check_direct_links(const struct fw_pod *pod, struct fw_field links)
{
	for (const struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count;
	     link++) {
		if (FW_MAX(link->nodes[0], link->nodes[1]) < pod->accelerator_count &&
		    !fw_pod_may_talk(pod, pod->nodes[link->nodes[0]].id,
				     pod->nodes[link->nodes[1]].id))
			return fw_refuse(
				links, "%s leaves a vpod, with no switch on it to stop requests%s",
				link->name, pod->vpod_count == 0 ? "; " NOBODY_TALKS : "");
	}
	return 0;
}

int
fw_read_vpod(const struct fw_pod *pod, struct fw_field object, uint32_t *vpod)
{
	return fw_read_reference(fw_member(object, "vpod"), FW_NAMED(pod->vpods, pod->vpod_count),
				 "vpod", vpod);
}

/* The first node decides the vpod, unless one is known already. */
static int
check_nodes(const struct fw_pod *pod, struct fw_field field, const struct fw_index_list *nodes,
	    uint32_t *vpod)
{
	for (uint32_t i = 0; i < nodes->count; i++) {
		const char *name = pod->nodes[nodes->items[i]].name;
		const uint32_t own = vpod_of(pod, nodes->items[i]);

		if (own == FW_NONE)
			return fw_refuse(field, "%s is in no vpod, so it can reach nobody", name);
		if (*vpod == FW_NONE)
			*vpod = own;
		if (*vpod != own)
			return fw_refuse(
				field,
				"nothing crosses between vpods: the workload is in %s, and %s in %s",
				pod->vpods[*vpod].name, name, pod->vpods[own].name);
	}
	return 0;
}

int
fw_confine_workload(const struct fw_pod *pod, struct fw_field field,
		    const struct fw_pod_workload *workload, struct fw_id_set *allowed)
{
	uint32_t vpod;

	memset(allowed, 0xff, sizeof(*allowed));
	if (fw_read_vpod(pod, field, &vpod) < 0)
		return -1;
	if (!pod->has_vpods)
		return 0;
	if (pod->vpod_count == 0)
		return fw_refuse(field, "%s", NOBODY_TALKS);
	if (check_nodes(pod, field, &workload->from, &vpod) ||
	    check_nodes(pod, field, &workload->to, &vpod))
		return -1;
	if (vpod == FW_NONE && pod->vpod_count > 1)
		return fw_refuse(field,
				 "there are several vpods; give \"vpod\", or name who takes part");
	*allowed = pod->vpods[vpod != FW_NONE ? vpod : 0].members;
	return 0;
}
