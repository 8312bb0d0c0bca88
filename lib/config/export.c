/* SPDX-License-Identifier: Apache-2.0 */
/* Writes a pod as a pod file, by the table of keys, on the caller's thread. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

#define LARGEST_EXACT_DOUBLE (UINT64_C(1) << 53)

static void
set(json_t *object, const char *key, json_t *value)
{
	if (value != NULL)
		json_object_set_new(object, key, value);
}

static json_t *
address_json(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

/* Many readers of JSON keep numbers in doubles. */
static json_t *
count_json(uint64_t count)
{
	return count <= LARGEST_EXACT_DOUBLE ? json_integer((json_int_t)count)
					     : address_json(count);
}

json_t *
fw_number_to_json(const struct fw_pod_key *key, uint64_t number)
{
	if (number == 0 && key->zero != NULL)
		return json_string(key->zero);
	if (number == key->default_value && key->most != 0 &&
	    (number < key->least || number > key->most))
		return NULL;
	switch (key->type) {
	case FW_VALUE_SIZE:
		return json_string(fw_size_text(number).text);
	case FW_VALUE_ADDRESS:
		return address_json(number);
	case FW_VALUE_TIME:
		return json_string(fw_time_text(number).text);
	case FW_VALUE_RATE:
		return json_string(fw_rate_text(number).text);
	case FW_VALUE_FLAG:
	case FW_VALUE_NEGATED_FLAG:
		return json_boolean(number != (key->type == FW_VALUE_NEGATED_FLAG));
	case FW_VALUE_CHOICE:
		return json_string(key->words[number]);
	default:
		return count_json(number);
	}
}

/* Absolute, so that the export can be kept anywhere. */
static json_t *
path_json(const char *prefix, const char *path)
{
	char *directory = *path != '/' ? getcwd(NULL, 0) : NULL;
	char *text = directory != NULL ? fw_format("%s%s/%s", prefix, directory, path)
				       : fw_format("%s%s", prefix, path);
	json_t *json = json_string(text);

	/* A folder's name need not be UTF-8, but JSON must be. */
	if (json == NULL) {
		for (char *letter = text; *letter != '\0'; letter++)
			if ((unsigned char)*letter > 0x7f)
				*letter = '?';
		json = json_string(text);
	}
	free(directory);
	free(text);
	return json;
}

/* Takes over `names`. */
static json_t *
names_json(struct fw_names *names)
{
	char *list = fw_names_fold(names);
	json_t *json = json_string(list);

	free(list);
	free(names->items);
	return json;
}

static json_t *
nodes_json(const struct fw_pod *pod, const struct fw_index_list *nodes)
{
	struct fw_names names = {0};

	for (uint32_t i = 0; i < nodes->count; i++)
		fw_names_add(&names, pod->nodes[nodes->items[i]].name);
	return names_json(&names);
}

json_t *
fw_config_members_to_json(const struct fw_pod *pod, const struct fw_id_set *ids)
{
	struct fw_names names = {0};

	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		if (fw_id_set_has(ids, pod->nodes[node].id))
			fw_names_add(&names, pod->nodes[node].name);
	return names_json(&names);
}

static json_t *object_json(const struct fw_pod *pod, uint64_t kinds, const void *object,
			   json_t *own);

/* The value at a key's place, or NULL if the export leaves it out. */
static json_t * /* NOLINTNEXTLINE(misc-no-recursion): no object holds one of its own kind */
value_json(const struct fw_pod *pod, const struct fw_pod_key *key, const void *object)
{
	const void *place = (const char *)object + key->offset;
	const char *const *path = place;

	switch (key->type) {
	case FW_VALUE_CHANCE:
		return json_real(*(const double *)place);
	case FW_VALUE_NAME:
		return json_string(place);
	case FW_VALUE_PATH:
	case FW_VALUE_STREAM:
		if (*path == NULL || (key->type == FW_VALUE_STREAM && strcmp(*path, "-") == 0))
			return json_string(*path);
		return path_json("", *path);
	case FW_VALUE_NODES:
	case FW_VALUE_ACCELERATORS:
		return nodes_json(pod, place);
	case FW_VALUE_OBJECT:
		return object_json(pod, key->inner, place, NULL);
	default:
		if (key->sparse && fw_load_number(key, object) == key->default_value)
			return NULL;
		return fw_number_to_json(key, fw_load_number(key, object));
	}
}

/* Takes over `own`, which is NULL or has the values that the table cannot give. */
static json_t * /* NOLINTNEXTLINE(misc-no-recursion) */
object_json(const struct fw_pod *pod, uint64_t kinds, const void *object, json_t *own)
{
	const struct fw_pod_key *selector = fw_selector_key(kinds);
	json_t *json = json_object();

	if (selector != NULL)
		kinds = FW_KIND_OF(kinds, fw_load_number(selector, object));
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kinds, key)) != NULL;) {
		json_t *value = json_incref(json_object_get(own, key->name));

		if (value == NULL && key->size > 0)
			value = value_json(pod, key, object);
		set(json, key->name, value);
	}
	json_decref(own);
	return json;
}

/* The name of an element of one of the pod's arrays, or NULL for FW_NONE. */
#define NAME_AT(array, index) ((index) != FW_NONE ? (array)[index].name : NULL)

/* The items of a match's key that make up `set`, each one bit or else its bits in `masks`. */
static json_t *
items_json(const char *name, uint64_t set, const uint64_t *masks)
{
	const struct fw_pod_key *key = fw_find_key(FW_IN_MATCH, name);
	json_t *list = json_array();

	for (uint64_t i = 0; masks != NULL ? key->words[i] != NULL : i <= key->most; i++) {
		const uint64_t mask = masks != NULL ? masks[i] : UINT64_C(1) << i;

		if ((set & mask) == mask) {
			json_array_append_new(list, fw_number_to_json(key, i));
			set &= ~mask;
		}
	}
	return list;
}

/* What matches everything is left out. */
static json_t *
match_json(const struct fw_pod *pod, const struct fw_match *match)
{
	const struct fw_vpod *vpod = match->vpod;
	json_t *own = json_pack("{ss*}", "vpod", vpod != NULL ? vpod->name : NULL);

	if (!fw_id_set_is_full(&match->from) &&
	    (vpod == NULL || memcmp(&match->from, &vpod->members, sizeof(match->from)) != 0))
		set(own, "from", fw_config_members_to_json(pod, &match->from));
	if (!fw_id_set_is_full(&match->to))
		set(own, "to", fw_config_members_to_json(pod, &match->to));
	if (match->channels != UINT8_MAX)
		set(own, "vc", items_json("vc", match->channels, NULL));
	if (match->commands != UINT64_MAX)
		set(own, "command", items_json("command", match->commands, fw_command_masks));
	if (match->first_address != 0 || match->last_address != UINT64_MAX)
		set(own, "address",
		    json_sprintf("0x%" PRIx64 "-0x%" PRIx64, match->first_address,
				 match->last_address));
	return object_json(pod, FW_IN_MATCH, match, own);
}

static json_t *
stage_json(const struct fw_pod *pod, const struct fw_pipeline *pipeline,
	   const struct fw_pod_stage *stage)
{
	const uint64_t kind =
		stage->kind == FW_STAGE_FILTER ? FW_IN_FILTER_RULE : FW_IN_CLASSIFY_RULE;
	const struct fw_class *class = pipeline->schedule.classes;
	json_t *rules = json_array(), *classes = json_array();

	for (uint32_t i = 0; i < stage->rule_count; i++) {
		const struct fw_rule *rule = &stage->rules[i];
		json_t *own = json_pack("{soss}", "match", match_json(pod, &rule->match), "class",
					class[rule->traffic_class].name);

		json_array_append_new(rules, object_json(pod, kind, rule, own));
	}
	for (uint32_t i = 0; i < pipeline->schedule.class_count; i++)
		json_array_append_new(classes, object_json(pod, FW_IN_CLASS, &class[i], NULL));
	/* The stage takes those of the three that its kind has. A mirror's match is its rule's. */
	return object_json(pod, FW_IN_STAGES, &(struct fw_stage_entry){*stage, *pipeline},
			   json_pack("{sososO*}", "rules", rules, "classes", classes, "match",
				     json_object_get(json_array_get(rules, 0), "match")));
}

/* `pipeline` is NULL for an accelerator. */
static json_t *
node_json(const struct fw_pod *pod, const struct fw_pod_node *node, json_t *pipeline)
{
	json_t *cpus = node->cpus.count > 0 ? json_array() : NULL;

	for (uint32_t i = 0; i < node->cpus.count; i++)
		json_array_append_new(cpus, count_json(node->cpus.items[i]));
	return object_json(pod, pipeline != NULL ? FW_IN_SWITCH : FW_IN_ACCELERATOR, node,
			   json_pack("{ssss*so*sO*}", "name", node->name, "kind",
				     node->host ? "host" : NULL, "cores", cpus, "pipeline",
				     pipeline));
}

/* The switches of one entry share their pipeline's JSON, which can be large. */
static json_t *
switches_json(const struct fw_pod *pod)
{
	json_t *list = json_array(), *stages = NULL;

	for (uint32_t i = pod->accelerator_count; i < pod->node_count; i++) {
		const struct fw_pipeline *pipeline = pod->nodes[i].pipeline;

		if (stages == NULL || pipeline != pod->nodes[i - 1].pipeline) {
			json_decref(stages);
			stages = json_array();
			for (uint32_t j = 0; j < pipeline->stage_count; j++)
				json_array_append_new(
					stages, stage_json(pod, pipeline, &pipeline->stages[j]));
		}
		json_array_append_new(list, node_json(pod, &pod->nodes[i], stages));
	}
	json_decref(stages);
	return list;
}

static json_t *
ports_json(const struct fw_pod *pod, const struct fw_pod_link *link)
{
	size_t prefix = strlen(FW_MEMIF_PREFIX);
	json_t *json = json_object();

	for (unsigned int side = 0; side < 2; side++) {
		const char *device = link->devices[side],
			   *name = pod->nodes[link->nodes[side]].name;

		if (device != NULL && strncmp(device, FW_MEMIF_PREFIX, prefix) == 0)
			set(json, name, path_json(FW_MEMIF_PREFIX, device + prefix));
		else if (device != NULL)
			set(json, name, json_string(device));
	}
	return json;
}

json_t *
fw_config_link_to_json(const struct fw_pod *pod, const struct fw_pod_link *link, uint32_t count)
{
	struct fw_link_entry entry = {
		*link, {&entry.link.nodes[0], 1}, {&entry.link.nodes[1], 1}, count};
	json_t *channel = count > 1 ? json_array() : count_json(link->channel);

	for (uint32_t i = 0; i < count && count > 1; i++)
		json_array_append_new(channel, count_json(link[i].channel));
	if (!link->mtu_given && (link->devices[0] != NULL || link->devices[1] != NULL))
		entry.link.mtu = 0;
	return object_json(pod, FW_IN_LINK, &entry,
			   json_pack("{soso}", "ports", ports_json(pod, link), "channel", channel));
}

static json_t *
links_json(const struct fw_pod *pod)
{
	json_t *list = json_array();

	for (uint32_t first = 0, end; first < pod->link_count; first = end) {
		const struct fw_pod_link *link = &pod->links[first];

		end = first + 1;
		while (end < pod->link_count &&
		       memcmp(pod->links[end].nodes, link->nodes, sizeof(link->nodes)) == 0)
			end++;
		json_array_append_new(list, fw_config_link_to_json(pod, link, end - first));
	}
	return list;
}

/* What only an input file can tell is left out until it has been looked at. */
static json_t *
workload_json(const struct fw_pod *pod, const struct fw_pod_workload *workload)
{
	const struct fw_pod_trace *trace = &workload->trace;
	json_t *json, *own = json_pack("{ss*si}", "after",
				       NAME_AT(pod->scenario->workloads, workload->after), "root",
				       (int)workload->collective.root);

	if (workload->type == FW_WORKLOAD_TRACE) {
		set(own, "raw", json_string(NAME_AT(pod->links, trace->raw_link)));
		set(own, "from", json_string(pod->nodes[trace->from].name));
		set(own, "to", json_string(NAME_AT(pod->nodes, trace->to)));
	}
	json = object_json(pod, FW_IN_WORKLOADS, workload, own);
	if (workload->op != FW_ATOMIC_CAS)
		json_object_del(json, "compare");
	if (fw_workload_is_collective(workload) && !workload->collective.has_address)
		json_object_del(json, "address");
	return json;
}

json_t *
fw_config_fault_to_json(const struct fw_pod *pod, const struct fw_pod_fault *fault)
{
	return object_json(pod, FW_IN_FAULTS, fault,
			   json_pack("{ss*ss*ss*}", "node", NAME_AT(pod->nodes, fault->node),
				     "link", NAME_AT(pod->links, fault->link), "vpod",
				     NAME_AT(pod->vpods, fault->vpod)));
}

static json_t *
vpod_json(const struct fw_pod *pod, const struct fw_vpod *vpod)
{
	json_t *members = fw_config_members_to_json(pod, &vpod->members);

	return object_json(pod, FW_IN_VPOD, vpod, json_pack("{so}", "members", members));
}

json_t *
fw_config_to_json(const struct fw_pod *pod)
{
	json_t *accelerators = json_array(), *vpods = pod->has_vpods ? json_array() : NULL;
	json_t *workloads = json_array(), *faults = json_array();

	for (uint32_t i = 0; i < pod->accelerator_count; i++)
		json_array_append_new(accelerators, node_json(pod, &pod->nodes[i], NULL));
	for (uint32_t i = 0; i < pod->vpod_count; i++)
		json_array_append_new(vpods, vpod_json(pod, &pod->vpods[i]));
	for (uint32_t i = 0; i < pod->scenario->workload_count; i++)
		json_array_append_new(workloads, workload_json(pod, &pod->scenario->workloads[i]));
	for (uint32_t i = 0; i < pod->scenario->fault_count; i++)
		json_array_append_new(faults,
				      fw_config_fault_to_json(pod, &pod->scenario->faults[i]));
	return object_json(pod, FW_IN_POD, pod,
			   json_pack("{sisosososo*soso}", "version", FW_FILE_VERSION, "switches",
				     switches_json(pod), "accelerators", accelerators, "links",
				     links_json(pod), "vpods", vpods, "workloads", workloads,
				     "faults", faults));
}
