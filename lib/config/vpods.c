/* SPDX-License-Identifier: Apache-2.0 */
/* Loads vpods, between which nothing crosses, on the caller's thread. */
#include "config/loader.h"
#include "pod/roster.h"

#define NOBODY_TALKS \
	"\"vpods\" is empty, so no accelerator can reach another; leave it out for an open pod"

static void
add_members(struct fw_pod *pod, struct fw_field field, uint32_t vpod)
{
	const struct fw_index_list nodes = fw_read_nodes(field, FW_ONLY_ACCELERATORS);

	for (uint32_t i = 0; i < nodes.count; i++) {
		const struct fw_pod_node *node = &pod->nodes[nodes.items[i]];

		if (pod->vpod_of_id[node->id] != FW_NONE)
			fw_refuse(field, "%s is already in the vpod %s", node->name,
				  pod->vpods[pod->vpod_of_id[node->id]].name);
		pod->vpod_of_id[node->id] = vpod;
		fw_id_set_add(&pod->vpods[vpod].members, node->id);
	}
}

static struct fw_vpod
read_vpod_keys(const struct fw_pod *pod, struct fw_field field)
{
	struct fw_vpod vpod = {0};

	fw_read_object(field, FW_IN_VPOD, &vpod);
	if (fw_find_name(FW_NAMED(pod->vpods, pod->vpod_count), vpod.name) != FW_NONE)
		fw_refuse(fw_member(field, "name"), "two vpods are called %s", vpod.name);
	if (vpod.key_file == NULL && (vpod.switch_key_file != NULL || vpod.rekey_after != 0))
		fw_refuse(
			fw_member(field, vpod.rekey_after != 0 ? "rekey_after" : "switch_key_file"),
			"without \"key_file\", nothing in %s is encrypted", vpod.name);
	vpod.key_file = fw_copy_path(vpod.key_file);
	vpod.switch_key_file = fw_copy_path(vpod.switch_key_file);
	return vpod;
}

void
fw_load_vpods(struct fw_pod *pod, struct fw_field list)
{
	memset(pod->vpod_of_id, 0xff, sizeof(pod->vpod_of_id));
	pod->has_vpods = list.json != NULL;
	pod->vpods = fw_calloc(fw_item_count(list), sizeof(*pod->vpods));
	for (uint32_t i = 0; i < fw_item_count(list); i++) {
		pod->vpods[i] = read_vpod_keys(pod, fw_item(list, i));
		pod->vpod_count++;
		add_members(pod, fw_member(fw_item(list, i), "members"), i);
	}
	fw_roster_prepare(pod);
}

void
fw_check_direct_links(const struct fw_pod *pod, struct fw_field links)
{
	for (const struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count;
	     link++) {
		if (FW_MAX(link->nodes[0], link->nodes[1]) < pod->accelerator_count &&
		    !fw_pod_may_talk(pod, pod->nodes[link->nodes[0]].id,
				     pod->nodes[link->nodes[1]].id))
			fw_refuse(links,
				  "%s leaves a vpod, with no switch on it to stop requests%s",
				  link->name, pod->vpod_count == 0 ? "; " NOBODY_TALKS : "");
	}
}

uint32_t
fw_read_vpod(const struct fw_pod *pod, struct fw_field object)
{
	return fw_read_reference(fw_member(object, "vpod"), FW_NAMED(pod->vpods, pod->vpod_count),
				 "vpod");
}

/* The first node decides the vpod, unless one is known already. */
static void
check_nodes(const struct fw_pod *pod, struct fw_field field, const struct fw_index_list *nodes,
	    uint32_t *vpod)
{
	for (uint32_t i = 0; i < nodes->count; i++) {
		const char *name = pod->nodes[nodes->items[i]].name;
		const uint32_t own = pod->vpod_of_id[pod->nodes[nodes->items[i]].id];

		if (own == FW_NONE)
			fw_refuse(field, "%s is in no vpod, so it can reach nobody", name);
		if (*vpod == FW_NONE)
			*vpod = own;
		if (*vpod != own)
			fw_refuse(
				field,
				"nothing crosses between vpods: the workload is in %s, and %s in %s",
				pod->vpods[*vpod].name, name, pod->vpods[own].name);
	}
}

const struct fw_vpod *
fw_confine_workload(const struct fw_pod *pod, struct fw_field field,
		    const struct fw_pod_workload *workload)
{
	uint32_t vpod = fw_read_vpod(pod, field);

	if (!pod->has_vpods)
		return NULL;
	if (pod->vpod_count == 0)
		fw_refuse(field, "%s", NOBODY_TALKS);
	check_nodes(pod, field, &workload->from, &vpod);
	check_nodes(pod, field, &workload->to, &vpod);
	if (vpod == FW_NONE && pod->vpod_count > 1)
		fw_refuse(field, "there are several vpods; give \"vpod\", or name who takes part");
	return &pod->vpods[vpod != FW_NONE ? vpod : 0];
}
