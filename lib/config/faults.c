/* SPDX-License-Identifier: Apache-2.0 */
/* What is to go wrong during a run. */
#include <stdlib.h>

#include "config/loader.h"

static const char *const fault_keys[] = {"at",	 "node",   "do",     FW_LATER,
					 "link", "factor", "impair", NULL};
static const char *const deed_words[] = {
	"crash", FW_LATER,  "restart", "stall", "drain",  "restore",
	"down",	 "silence", "up",      "fold",	"impair", NULL,
};

static int
add_crash(struct fw_pod *pod, struct fw_field field, uint32_t node, fw_time at)
{
	if (pod->nodes[node].kind == FW_NODE_EXTERNAL)
		return fw_refuse(field, "%s is external: another program runs it",
				 pod->nodes[node].name);
	for (uint32_t i = 0; i < pod->fault_count; i++)
		if (pod->faults[i].node == node)
			return fw_refuse(field, "%s cannot crash twice", pod->nodes[node].name);
	pod->faults = fw_grow(pod->faults, pod->fault_count, sizeof(*pod->faults));
	pod->faults[pod->fault_count++] = (struct fw_pod_fault){at, node};
	return 0;
}

static int
load_fault(struct fw_loader *loader, struct fw_field field)
{
	struct fw_field names = fw_member(field, "node");
	struct fw_index_list nodes = {0};
	uint32_t deed = 0;
	fw_time at = 0;
	int status;

	if (fw_expect_object(field, fault_keys) || fw_require(field, "do") ||
	    fw_read_choice(fw_member(field, "do"), "fault", deed_words, &deed) ||
	    fw_require(field, "at") || fw_require(field, "node") ||
	    fw_read_number(fw_member(field, "at"), fw_time_between(0, FW_MAX_TIME), &at))
		return -1;
	status = fw_read_nodes(loader, names, FW_ANY_NODES, &nodes);
	for (uint32_t i = 0; i < nodes.count && status == 0; i++)
		status = add_crash(loader->pod, names, nodes.items[i], at);
	free(nodes.items);
	return status;
}

int
fw_load_faults(struct fw_loader *loader, struct fw_field list)
{
	if (fw_expect_list(list, FW_MAX_NODES) < 0)
		return -1;
	for (size_t i = 0; i < fw_item_count(list); i++)
		if (load_fault(loader, fw_item(list, i)) < 0)
			return -1;
	return 0;
}
