/* SPDX-License-Identifier: Apache-2.0 */
/* What is to go wrong during a run. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

#define MAX_FAULTS 16384
#define MAX_FOLD 4

enum subject {
	NODE,
	LINK,
	VPOD,
};

static const char *const subject_keys[] = {[NODE] = "node", [LINK] = "link", [VPOD] = "vpod"};

static const char *const fault_keys[] = {
	"at", "node", "link", "vpod", "do", "factor", "impair", "key_file", "switch_key_file", NULL,
};

const char *const fw_action_words[] = {
	[FW_ACTION_CRASH] = "crash", [FW_ACTION_DOWN] = "down",	    [FW_ACTION_SILENCE] = "silence",
	[FW_ACTION_UP] = "up",	     [FW_ACTION_DRAIN] = "drain",   [FW_ACTION_RESTORE] = "restore",
	[FW_ACTION_FOLD] = "fold",   [FW_ACTION_IMPAIR] = "impair", [FW_ACTION_RESTART] = "restart",
	[FW_ACTION_STALL] = "stall", [FW_ACTION_REKEY] = "rekey",   NULL,
};

/* By action. Bit n: it can be done to subject n. */
static const uint8_t subjects_of_action[] = {
	[FW_ACTION_CRASH] = 1 << NODE,
	[FW_ACTION_DOWN] = 1 << LINK,
	[FW_ACTION_SILENCE] = 1 << LINK,
	[FW_ACTION_UP] = 1 << LINK,
	[FW_ACTION_DRAIN] = 1 << NODE | 1 << LINK,
	[FW_ACTION_RESTORE] = 1 << NODE | 1 << LINK,
	[FW_ACTION_FOLD] = 1 << LINK,
	[FW_ACTION_IMPAIR] = 1 << LINK,
	[FW_ACTION_RESTART] = 1 << NODE,
	[FW_ACTION_STALL] = 1 << NODE,
	[FW_ACTION_REKEY] = 1 << VPOD,
};

/* Keys that only one action takes. */
static const struct {
	const char *key;
	enum fw_action action;
	bool required;
} details[] = {
	{"factor", FW_ACTION_FOLD, true},
	{"impair", FW_ACTION_IMPAIR, true},
	{"key_file", FW_ACTION_REKEY, false},
	{"switch_key_file", FW_ACTION_REKEY, false},
};

static int
add_fault(struct fw_pod *pod, struct fw_field field, struct fw_pod_fault fault)
{
	if (pod->fault_count == MAX_FAULTS)
		return fw_refuse(field, "with ranges expanded, more faults than the limit of %d",
				 MAX_FAULTS);
	fw_pod_add_fault(pod, fault);
	return 0;
}

static int
load_node_fault(struct fw_loader *loader, struct fw_field names, struct fw_pod_fault fault)
{
	struct fw_index_list nodes = {0};
	int status = fw_read_nodes(loader, names, FW_ANY_NODES, &nodes);

	for (uint32_t i = 0; i < nodes.count && status == 0; i++) {
		const struct fw_pod_node *node = &loader->pod->nodes[nodes.items[i]];

		fault.node = nodes.items[i];
		if (node->kind == FW_NODE_EXTERNAL)
			status = fw_refuse(names, "%s is external: another program runs it",
					   node->name);
		else
			status = add_fault(loader->pod, names, fault);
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
	const struct fw_vpod *vpod;

	if (fw_read_vpod(pod, name, &vpod) < 0)
		return -1;
	if (vpod->key_file == NULL)
		return fw_refuse(name, "%s has no \"key_file\", so no key to replace", vpod->name);
	fault.vpod = vpod - pod->vpods;
	if (fw_read_key_files(pod, field, &fault.key_file, &fault.switch_key_file) == 0 &&
	    add_fault(pod, name, fault) == 0)
		return 0;
	free(fault.key_file);
	free(fault.switch_key_file);
	return -1;
}

/* People say both "by 4" and "to 0.25", and neither can be taken for the other. */
static int
read_factor(struct fw_field field, uint32_t *factor)
{
	double share = 0;

	if (field.json == NULL)
		return 0;
	if (fw_read_small(field, fw_between(1, MAX_FOLD), factor) == 0)
		share = 1.0 / *factor;
	else if (fw_read_chance(field, &share) < 0)
		share = 0;
	for (*factor = 1; *factor <= MAX_FOLD; *factor *= 2)
		if (share * *factor == 1)
			return 0;
	return fw_refuse(field, "give 2 or 0.5 for half the rate, 4 or 0.25 for a quarter, or 1");
}

static int
read_details(struct fw_field field, struct fw_pod_fault *fault)
{
	for (size_t i = 0; i < FW_COUNT(details); i++) {
		struct fw_field detail = fw_member(field, details[i].key);

		if (details[i].action != fault->action && detail.json != NULL)
			return fw_refuse(detail, "this key is for \"%s\", not \"%s\"",
					 fw_action_words[details[i].action],
					 fw_action_words[fault->action]);
		if (details[i].action == fault->action && details[i].required &&
		    fw_require(field, details[i].key) < 0)
			return -1;
	}
	if (read_factor(fw_member(field, "factor"), &fault->factor) < 0)
		return -1;
	return fw_read_impairment(fw_member(field, "impair"), &fault->impairment);
}

static int
read_subject(struct fw_field field, enum fw_action action, enum subject *subject)
{
	const unsigned int suitable = subjects_of_action[action];
	const char *usual = subject_keys[suitable & 1 << LINK ? LINK : __builtin_ctz(suitable)];
	const char *given = NULL;

	for (enum subject each = NODE; each <= VPOD; each++) {
		if (fw_member(field, subject_keys[each]).json == NULL)
			continue;
		if (given != NULL)
			return fw_refuse(field, "give \"%s\" or \"%s\", not both", given,
					 subject_keys[each]);
		given = subject_keys[each];
		*subject = each;
	}
	if (given == NULL)
		return fw_require(field, usual);
	if (!(suitable >> *subject & 1))
		return fw_refuse(fw_member(field, "do"), "\"%s\" is for a %s, not a %s",
				 fw_action_words[action], usual, given);
	return 0;
}

static int
load_fault(struct fw_loader *loader, struct fw_field field)
{
	struct fw_pod_fault fault = FW_NO_FAULT;
	enum subject subject = NODE;
	uint32_t action = 0;

	if (fw_expect_object(field, fault_keys) || fw_require(field, "do") ||
	    fw_read_choice(fw_member(field, "do"), "fault", fw_action_words, &action) ||
	    fw_require(field, "at") ||
	    fw_read_number(fw_member(field, "at"), fw_time_between(0, FW_MAX_TIME), &fault.at))
		return -1;
	fault.action = action;
	if (read_subject(field, action, &subject) || read_details(field, &fault))
		return -1;
	if (subject == NODE)
		return load_node_fault(loader, fw_member(field, "node"), fault);
	if (subject == LINK)
		return load_link_fault(loader->pod, fw_member(field, "link"), fault);
	return load_vpod_fault(loader->pod, field, fault);
}

static int
check_crashes(const struct fw_pod *pod, struct fw_field list)
{
	bool crashed[FW_MAX_NODES] = {0};

	for (uint32_t i = 0; i < pod->fault_count; i++) {
		const struct fw_pod_fault *fault = &pod->faults[i];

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
fw_load_faults(struct fw_loader *loader, struct fw_field list)
{
	if (fw_expect_list(list, MAX_FAULTS) < 0)
		return -1;
	for (size_t i = 0; i < fw_item_count(list); i++)
		if (load_fault(loader, fw_item(list, i)) < 0)
			return -1;
	return check_crashes(loader->pod, list);
}
