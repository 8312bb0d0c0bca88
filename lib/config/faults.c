/* SPDX-License-Identifier: Apache-2.0 */
/* What is to go wrong during a run. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/loader.h"

#define MAX_FAULTS 16384

static const char *const fault_keys[] = {"at",	   "node",   "link",   "do",
					 FW_LATER, "factor", "impair", NULL};

const char *const fw_deed_words[] = {
	[FW_DEED_CRASH] = "crash",
	[FW_DEED_DOWN] = "down",
	[FW_DEED_SILENCE] = "silence",
	[FW_DEED_UP] = "up",
	[FW_DEED_DRAIN] = "drain",
	[FW_DEED_RESTORE] = "restore",
	FW_LATER,
	"restart",
	"stall",
	"fold",
	"impair",
	NULL,
};

/* Keeps them in order of time, and those of one time in the file's order. */
static int
add_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	uint32_t place = pod->fault_count;

	if (pod->fault_count == MAX_FAULTS)
		return fw_refuse(field, "with ranges expanded, more faults than the limit of %d",
				 MAX_FAULTS);
	pod->faults = fw_grow(pod->faults, pod->fault_count++, sizeof(*pod->faults));
	for (; place > 0 && pod->faults[place - 1].at > fault.at; place--)
		pod->faults[place] = pod->faults[place - 1];
	pod->faults[place] = fault;
	return 0;
}

static int
add_crash(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	const struct fw_pod_node *node = &pod->nodes[fault.node];

	if (node->kind == FW_NODE_EXTERNAL)
		return fw_refuse(field, "%s is external: another program runs it", node->name);
	for (uint32_t i = 0; i < pod->fault_count; i++)
		if (pod->faults[i].node == fault.node)
			return fw_refuse(field, "%s cannot crash twice", node->name);
	return add_fault(pod, field, fault);
}

static int
load_node_fault(struct fw_loader *loader, struct fw_field field, struct fw_pod_fault fault)
{
	struct fw_field names = fw_member(field, "node");
	struct fw_index_list nodes = {0};
	int status;

	if (fault.deed == FW_DEED_DRAIN || fault.deed == FW_DEED_RESTORE)
		return fw_refuse(fw_member(field, "do"),
				 "the fault \"%s\" is not supported by this version for a node",
				 fw_deed_words[fault.deed]);
	if (fault.deed != FW_DEED_CRASH)
		return fw_refuse(fw_member(field, "do"), "\"%s\" is for a link, not a node",
				 fw_deed_words[fault.deed]);
	status = fw_read_nodes(loader, names, FW_ANY_NODES, &nodes);
	for (uint32_t i = 0; i < nodes.count && status == 0; i++) {
		fault.node = nodes.items[i];
		status = add_crash(loader->pod, names, fault);
	}
	free(nodes.items);
	return status;
}

static int
choose_links(const struct fw_pod *pod, struct fw_field field, bool *chosen)
{
	for (size_t i = 0; i < fw_item_count(field); i++) {
		struct fw_field item = fw_item(field, i);
		const char *names = "";

		if (fw_read_text(item, &names) < 0)
			return -1;
		if (fw_config_select_links(pod, names, chosen, field.document->error) < 0)
			return fw_blame(item);
	}
	return 0;
}

static int
load_link_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	struct fw_field names = fw_member(field, "link");
	bool *chosen;
	int status;

	if (fault.deed == FW_DEED_CRASH)
		return fw_refuse(fw_member(field, "do"), "\"crash\" is for a node, not a link");
	if (fw_expect_items(names, FW_MAX_LINKS) < 0)
		return -1;
	chosen = fw_calloc(pod->link_count, sizeof(*chosen));
	status = choose_links(pod, names, chosen);
	for (fault.link = 0; fault.link < pod->link_count && status == 0; fault.link++)
		if (chosen[fault.link])
			status = add_fault(pod, names, fault);
	free(chosen);
	return status;
}

static int
load_fault(struct fw_loader *loader, struct fw_field field)
{
	struct fw_pod_fault fault = {.node = FW_NONE, .link = FW_NONE};
	const bool has_node = fw_member(field, "node").json != NULL;
	const bool has_link = fw_member(field, "link").json != NULL;
	uint32_t deed = 0;

	if (fw_expect_object(field, fault_keys) || fw_require(field, "do") ||
	    fw_read_choice(fw_member(field, "do"), "fault", fw_deed_words, &deed) ||
	    fw_require(field, "at") ||
	    fw_read_number(fw_member(field, "at"), fw_time_between(0, FW_MAX_TIME), &fault.at))
		return -1;
	fault.deed = deed;
	if (has_node && has_link)
		return fw_refuse(field, "give \"node\" or \"link\", not both");
	if (has_node)
		return load_node_fault(loader, field, fault);
	if (has_link)
		return load_link_fault(loader->pod, field, fault);
	return fw_require(field, deed == FW_DEED_CRASH ? "node" : "link");
}

int
fw_load_faults(struct fw_loader *loader, struct fw_field list)
{
	if (fw_expect_list(list, MAX_FAULTS) < 0)
		return -1;
	for (size_t i = 0; i < fw_item_count(list); i++)
		if (load_fault(loader, fw_item(list, i)) < 0)
			return -1;
	return 0;
}
