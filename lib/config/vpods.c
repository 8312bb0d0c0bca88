/* SPDX-License-Identifier: Apache-2.0 */
/* Virtual pods: sets of accelerators between which nothing crosses. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/loader.h"
#include "pod/roster.h"

#define MAX_REKEY_AFTER UINT32_MAX
#define NOBODY_TALKS \
	"\"vpods\" is empty, so no accelerator can reach another; leave it out for an open pod"

static const char *const vpod_keys[] = {
	"name", "members", "key_file", "switch_key_file", "rekey_after", NULL,
};

static uint32_t
vpod_of(const struct fw_pod *pod, uint32_t node)
{
	return pod->vpod_of_id[pod->nodes[node].id];
}

static uint32_t
find_vpod(const struct fw_pod *pod, const char *name)
{
	for (uint32_t i = 0; i < pod->vpod_count; i++)
		if (strcmp(pod->vpods[i].name, name) == 0)
			return i;
	return FW_NONE;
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

int
fw_read_key_files(const struct fw_pod *pod, struct fw_field object, char **key_file,
		  char **switch_key_file)
{
	if (fw_read_file_path(pod, fw_member(object, "key_file"), key_file) < 0)
		return -1;
	return fw_read_file_path(pod, fw_member(object, "switch_key_file"), switch_key_file);
}

static int
read_security(const struct fw_pod *pod, struct fw_field field, struct fw_vpod *vpod)
{
	if (fw_read_key_files(pod, field, &vpod->key_file, &vpod->switch_key_file) ||
	    fw_read_number(fw_member(field, "rekey_after"), fw_between(1, MAX_REKEY_AFTER),
			   &vpod->rekey_after))
		return -1;
	if (vpod->key_file == NULL && (vpod->switch_key_file != NULL || vpod->rekey_after != 0))
		return fw_refuse(fw_member(field, vpod->rekey_after != 0 ? "rekey_after"
									 : "switch_key_file"),
				 "without \"key_file\", nothing in %s is encrypted", vpod->name);
	return 0;
}

static int
load_vpod(struct fw_loader *loader, struct fw_field field, uint32_t position)
{
	struct fw_field members = fw_member(field, "members");
	struct fw_pod *pod = loader->pod;
	struct fw_vpod *vpod = &pod->vpods[position];
	struct fw_index_list nodes = {0};
	int status;

	if (fw_expect_object(field, vpod_keys) || fw_require(field, "name") ||
	    fw_require(field, "members") || fw_read_name(fw_member(field, "name"), vpod->name))
		return -1;
	if (find_vpod(pod, vpod->name) != position)
		return fw_refuse(fw_member(field, "name"), "two vpods are called %s", vpod->name);
	if (read_security(pod, field, vpod) < 0)
		return -1;
	status = fw_read_nodes(loader, members, FW_ONLY_ACCELERATORS, &nodes);
	for (uint32_t i = 0; i < nodes.count && status == 0; i++)
		status = add_member(pod, members, position, nodes.items[i]);
	free(nodes.items);
	return status;
}

int
fw_load_vpods(struct fw_loader *loader, struct fw_field list)
{
	struct fw_pod *pod = loader->pod;

	if (fw_expect_list(list, FW_MAX_ACCELERATORS) < 0)
		return -1;
	memset(pod->vpod_of_id, 0xff, sizeof(pod->vpod_of_id));
	pod->has_vpods = list.json != NULL;
	pod->vpod_count = fw_item_count(list);
	pod->vpods = fw_calloc(pod->vpod_count, sizeof(*pod->vpods));
	for (uint32_t i = 0; i < pod->vpod_count; i++)
		if (load_vpod(loader, fw_item(list, i), i) < 0)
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
fw_read_vpod(const struct fw_pod *pod, struct fw_field field, const struct fw_vpod **vpod)
{
	char name[FW_MAX_NAME + 1];
	struct fw_nearest nearest = {.wanted = name};
	uint32_t index;

	if (field.json == NULL)
		return 0;
	if (fw_read_name(field, name) < 0)
		return -1;
	if (pod->vpod_count == 0)
		return fw_refuse(field, "the pod has no \"vpods\"");
	index = find_vpod(pod, name);
	if (index != FW_NONE) {
		*vpod = &pod->vpods[index];
		return 0;
	}
	for (uint32_t i = 0; i < pod->vpod_count; i++)
		fw_nearest_offer(&nearest, pod->vpods[i].name);
	fw_nearest_fail(&nearest, "vpod", field.document->error);
	return fw_blame(field);
}

int
fw_narrow_match(const struct fw_pod *pod, struct fw_field field, struct fw_match *match)
{
	uint64_t left = 0;

	if (fw_read_vpod(pod, field, &match->vpod) < 0)
		return -1;
	if (match->vpod == NULL)
		return 0;
	for (size_t i = 0; i < FW_COUNT(match->from.words); i++)
		left |= match->from.words[i] &= match->vpod->members.words[i];
	return left != 0 ? 0 : fw_refuse(field, "nobody in \"from\" is in %s", match->vpod->name);
}

/* The first party decides the vpod, unless one is known already. */
static int
check_parties(const struct fw_pod *pod, struct fw_field field, const struct fw_index_list *parties,
	      const struct fw_vpod **vpod)
{
	for (uint32_t i = 0; i < parties->count; i++) {
		const char *name = pod->nodes[parties->items[i]].name;
		const uint32_t own = vpod_of(pod, parties->items[i]);

		if (own == FW_NONE)
			return fw_refuse(field, "%s is in no vpod, so it can reach nobody", name);
		if (*vpod == NULL)
			*vpod = &pod->vpods[own];
		if (*vpod != &pod->vpods[own])
			return fw_refuse(
				field,
				"nothing crosses between vpods: the workload is in %s, and %s in %s",
				(*vpod)->name, name, pod->vpods[own].name);
	}
	return 0;
}

int
fw_confine_workload(const struct fw_pod *pod, struct fw_field field,
		    const struct fw_pod_workload *workload, struct fw_id_set *allowed)
{
	const struct fw_vpod *vpod = NULL;

	memset(allowed, 0xff, sizeof(*allowed));
	if (fw_read_vpod(pod, fw_member(field, "vpod"), &vpod) < 0)
		return -1;
	if (!pod->has_vpods)
		return 0;
	if (pod->vpod_count == 0)
		return fw_refuse(field, "%s", NOBODY_TALKS);
	if (check_parties(pod, field, &workload->from, &vpod) ||
	    check_parties(pod, field, &workload->to, &vpod))
		return -1;
	if (vpod == NULL && pod->vpod_count > 1)
		return fw_refuse(field,
				 "there are several vpods; give \"vpod\", or name who takes part");
	*allowed = (vpod != NULL ? vpod : pod->vpods)->members;
	return 0;
}
