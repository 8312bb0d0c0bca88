/* SPDX-License-Identifier: Apache-2.0 */
/* Loads the faults that a pod file schedules, on the caller's thread. */
#include "config/loader.h"

#define MAX_FOLD 4

static void
add_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	if (pod->scenario->fault_count == FW_MAX_FAULTS)
		fw_refuse(field, "with ranges expanded, more faults than the limit of %d",
			  FW_MAX_FAULTS);
	fw_scenario_add_fault(pod->scenario, fault);
}

static void
load_node_fault(struct fw_pod *pod, struct fw_field names, struct fw_pod_fault fault)
{
	const struct fw_index_list nodes = fw_read_nodes(names, FW_ANY_NODES);

	for (uint32_t i = 0; i < nodes.count; i++) {
		fault.node = nodes.items[i];
		if (pod->nodes[fault.node].kind == FW_NODE_EXTERNAL)
			fw_refuse(names, "%s is external: another program runs it",
				  pod->nodes[fault.node].name);
		add_fault(pod, names, fault);
	}
}

static void
load_link_fault(struct fw_pod *pod, struct fw_field names, struct fw_pod_fault fault)
{
	bool chosen[FW_MAX_LINKS] = {false};

	fw_expect_items(names, FW_MAX_LINKS);
	for (size_t i = 0; i < fw_item_count(names); i++) {
		const struct fw_field item = fw_item(names, i);

		if (fw_config_select_links(pod, fw_read_text(item), chosen, item.document->error) <
		    0)
			fw_blame(item);
	}
	for (fault.link = 0; fault.link < pod->link_count; fault.link++)
		if (chosen[fault.link])
			add_fault(pod, names, fault);
}

static void
load_vpod_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	struct fw_field name = fw_member(field, "vpod");

	fault.vpod = fw_read_vpod(pod, field);
	if (pod->vpods[fault.vpod].key_file == NULL)
		fw_refuse(name, "%s has no \"key_file\", so no key to replace",
			  pod->vpods[fault.vpod].name);
	add_fault(pod, name, fault);
}

/* People say both "by 4" and "to 0.25", and neither can be taken for the other. */
static uint32_t
read_factor(struct fw_field field)
{
	const char *text = json_string_value(field.json);
	uint64_t divisor = json_integer_value(field.json);
	double share = 0;

	if (text != NULL && fw_parse_count(text, &divisor, field.document->error) < 0)
		fw_parse_chance(text, &share, field.document->error);
	for (uint32_t factor = 1; factor <= MAX_FOLD; factor *= 2)
		if (divisor == factor || share * factor == 1)
			return factor;
	fw_refuse(field, "give 2 or 0.5 for half the rate, 4 or 0.25 for a quarter, or 1");
}

/* A fault names nodes, links or a vpod, whichever suits its action. */
static void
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
			fw_refuse(field, "give \"%s\" or \"%s\", not both", given->name, key->name);
		given = key;
	}
	if (given == NULL)
		fw_refuse(field, "\"%s\" is missing", usual);
	if (!(given->objects & kind))
		fw_refuse(fw_member(field, "do"), "\"%s\" is for a %s, not a %s",
			  fw_action_words[action], usual, given->name);
}

static void
check_crashes(const struct fw_pod *pod, struct fw_field list)
{
	bool crashed[FW_MAX_NODES] = {0};

	for (uint32_t i = 0; i < pod->scenario->fault_count; i++) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[i];

		if (fault->action == FW_ACTION_CRASH && crashed[fault->node])
			fw_refuse(list, "%s cannot crash twice: no \"restart\" comes before %s",
				  pod->nodes[fault->node].name, fw_time_text(fault->at).text);
		if (fault->action == FW_ACTION_CRASH || fault->action == FW_ACTION_RESTART)
			crashed[fault->node] = fault->action == FW_ACTION_CRASH;
	}
}

void
fw_load_faults(struct fw_pod *pod, struct fw_field list)
{
	for (size_t i = 0; i < fw_item_count(list); i++) {
		const struct fw_field field = fw_item(list, i);
		struct fw_pod_fault fault = FW_NO_FAULT;

		fw_read_object(field, FW_IN_FAULTS, &fault);
		check_subject(field, fault.action);
		if (fault.action == FW_ACTION_FOLD)
			fault.factor = read_factor(fw_member(field, "factor"));
		if (fw_has(field, "node"))
			load_node_fault(pod, fw_member(field, "node"), fault);
		else if (fw_has(field, "link"))
			load_link_fault(pod, fw_member(field, "link"), fault);
		else
			load_vpod_fault(pod, field, fault);
	}
	check_crashes(pod, list);
}
