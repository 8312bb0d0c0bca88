/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the faults that a pod file schedules, on the caller's thread. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

#define MAX_FOLD 4

static int
add_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	if (pod->scenario->fault_count == FW_MAX_FAULTS)
		return fw_refuse(field, "with ranges expanded, more faults than the limit of %d",
				 FW_MAX_FAULTS);
	fw_scenario_add_fault(pod->scenario, fault);
	return 0;
}

static int
load_node_fault(struct fw_pod *pod, struct fw_field names, struct fw_pod_fault fault)
{
	struct fw_index_list nodes = {0};
	int status = fw_read_nodes(names, FW_ANY_NODES, &nodes);

	for (uint32_t i = 0; i < nodes.count && status == 0; i++) {
		const struct fw_pod_node *node = &pod->nodes[nodes.items[i]];

		fault.node = nodes.items[i];
		if (node->kind == FW_NODE_EXTERNAL)
			status = fw_refuse(names, "%s is external: another program runs it",
					   node->name);
		else
			status = add_fault(pod, names, fault);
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
load_link_fault(struct fw_pod *pod, struct fw_field names, struct fw_pod_fault fault)
{
	bool *chosen;
	int status;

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
load_vpod_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	struct fw_field name = fw_member(field, "vpod");

	if (fw_read_vpod(pod, field, &fault.vpod) < 0)
		return -1;
	if (pod->vpods[fault.vpod].key_file == NULL)
		return fw_refuse(name, "%s has no \"key_file\", so no key to replace",
				 pod->vpods[fault.vpod].name);
	return add_fault(pod, name, fault);
}

/* People say both "by 4" and "to 0.25", and neither can be taken for the other. */
static int
read_factor(struct fw_field field, uint32_t *factor)
{
	uint64_t divisor = 1;
	double share = 0;

	if (field.json == NULL)
		return 0;
	if (fw_read_count(field, 1, MAX_FOLD, &divisor) == 0)
		share = 1.0 / (double)divisor;
	else if (fw_read_chance(field, &share) < 0)
		share = 0;
	for (*factor = 1; *factor <= MAX_FOLD; *factor *= 2)
		if (share * *factor == 1)
			return 0;
	return fw_refuse(field, "give 2 or 0.5 for half the rate, 4 or 0.25 for a quarter, or 1");
}

/* A fault names nodes, links or a vpod, whichever suits its action. */
static int
check_subject(struct fw_field field, enum fw_action action)
{
	const uint64_t kind = FW_KIND_OF(FW_IN_FAULTS, action);
	const struct fw_pod_key *given = NULL;
	const char *usual = "";

	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(FW_IN_FAULTS, key)) != NULL;) {
		if (key->subject && key->objects & kind)
			usual = key->name;
		if (!key->subject || !fw_has(field, key->name))
			continue;
		if (given != NULL)
			return fw_refuse(field, "give \"%s\" or \"%s\", not both", given->name,
					 key->name);
		given = key;
	}
	if (given == NULL)
		return fw_refuse(field, "\"%s\" is missing", usual);
	if (!(given->objects & kind))
		return fw_refuse(fw_member(field, "do"), "\"%s\" is for a %s, not a %s",
				 fw_action_words[action], usual, given->name);
	return 0;
}

/* On success, the pod has taken over the fault's paths. */
static int
load_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault *fault)
{
	if (fw_read_object(field, FW_IN_FAULTS, fault) || check_subject(field, fault->action) ||
	    read_factor(fw_member(field, "factor"), &fault->factor))
		return -1;
	if (fw_has(field, "node"))
		return load_node_fault(pod, fw_member(field, "node"), *fault);
	if (fw_has(field, "link"))
		return load_link_fault(pod, fw_member(field, "link"), *fault);
	return load_vpod_fault(pod, field, *fault);
}

static int
check_crashes(const struct fw_pod *pod, struct fw_field list)
{
	bool crashed[FW_MAX_NODES] = {0};

	for (uint32_t i = 0; i < pod->scenario->fault_count; i++) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[i];

		if (fault->action == FW_ACTION_CRASH && crashed[fault->node])
			return fw_refuse(
				list, "%s cannot crash twice: no \"restart\" comes before %s",
				pod->nodes[fault->node].name, fw_time_text(fault->at).text);
		if (fault->action == FW_ACTION_CRASH || fault->action == FW_ACTION_RESTART)
			crashed[fault->node] = fault->action == FW_ACTION_CRASH;
	}
	return 0;
}

int
fw_load_faults(struct fw_pod *pod, struct fw_field list)
{
	for (size_t i = 0; i < fw_item_count(list); i++) {
		struct fw_pod_fault fault = FW_NO_FAULT;

		if (load_fault(pod, fw_item(list, i), &fault) < 0) {
			free(fault.key_file);
			free(fault.switch_key_file);
			return -1;
		}
	}
	return check_crashes(pod, list);
}
