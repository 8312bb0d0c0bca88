/* SPDX-License-Identifier: Apache-2.0 */
/* A pod as a pod file. */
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
text_json(struct fw_text text)
{
	return json_string(text.text);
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

static json_t *
limit_json(uint64_t limit, struct fw_text (*format)(uint64_t value))
{
	if (limit == FW_UNLIMITED)
		return json_string(FW_UNLIMITED_WORD);
	return format != NULL ? text_json(format(limit)) : count_json(limit);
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

static json_t *
file_json(const char *path)
{
	if (path == NULL)
		return NULL;
	return strcmp(path, "-") == 0 ? json_string(path) : path_json("", path);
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

/* NULL if the set holds every ID. */
static json_t *
ids_json(const struct fw_pod *pod, const struct fw_id_set *ids)
{
	return fw_id_set_is_full(ids) ? NULL : fw_config_members_to_json(pod, ids);
}

static json_t *
channels_json(uint8_t channels)
{
	json_t *list = json_array();

	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++)
		if (channels >> vc & 1)
			json_array_append_new(list, json_integer(vc));
	return list;
}

static json_t *
commands_json(uint64_t commands)
{
	json_t *list = json_array();

	for (size_t i = 0; fw_command_words[i] != NULL; i++) {
		if ((commands & fw_command_masks[i]) == fw_command_masks[i]) {
			json_array_append_new(list, json_string(fw_command_words[i]));
			commands &= ~fw_command_masks[i];
		}
	}
	return list;
}

static json_t *
match_json(const struct fw_pod *pod, const struct fw_match *match)
{
	json_t *json = json_object();

	if (match->vpod != NULL)
		set(json, "vpod", json_string(match->vpod->name));
	if (match->vpod == NULL ||
	    memcmp(&match->from, &match->vpod->members, sizeof(match->from)) != 0)
		set(json, "from", ids_json(pod, &match->from));
	set(json, "to", ids_json(pod, &match->to));
	if (match->channels != UINT8_MAX)
		set(json, "vc", channels_json(match->channels));
	if (match->commands != UINT64_MAX)
		set(json, "command", commands_json(match->commands));
	if (match->first_address != 0 || match->last_address != UINT64_MAX)
		set(json, "address",
		    json_sprintf("0x%" PRIx64 "-0x%" PRIx64, match->first_address,
				 match->last_address));
	return json;
}

static json_t *
rules_json(const struct fw_pod *pod, const struct fw_pod_stage *stage,
	   const struct fw_schedule *schedule)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < stage->rule_count; i++) {
		const struct fw_rule *rule = &stage->rules[i];
		json_t *json = json_pack("{so}", "match", match_json(pod, &rule->match));

		if (stage->kind == FW_STAGE_FILTER)
			set(json, "action", json_string(fw_filter_words[rule->deny]));
		else
			set(json, "class",
			    json_string(schedule->classes[rule->traffic_class].name));
		json_array_append_new(list, json);
	}
	return list;
}

static json_t *
classes_json(const struct fw_schedule *schedule)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < schedule->class_count; i++) {
		const struct fw_class *class = &schedule->classes[i];
		json_t *json = json_pack("{ss}", "name", class->name);

		set(json, "weight", count_json(class->weight));
		set(json, "priority", count_json(class->priority));
		set(json, "rate", limit_json(class->rate, fw_rate_text));
		json_array_append_new(list, json);
	}
	return list;
}

static json_t *
pipeline_json(const struct fw_pod *pod, const struct fw_pipeline *pipeline)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < pipeline->stage_count; i++) {
		const struct fw_pod_stage *stage = &pipeline->stages[i];
		json_t *json = json_pack("{ss}", "stage", fw_stage_words[stage->kind]);

		if (stage->kind == FW_STAGE_SCHEDULE) {
			set(json, "classes", classes_json(&pipeline->schedule));
		} else if (stage->kind == FW_STAGE_BALANCE) {
			set(json, "policy", json_string(fw_policy_words[pipeline->policy]));
		} else if (stage->kind == FW_STAGE_COLLECTIVES) {
			set(json, "groups", count_json(pipeline->engine.groups));
			set(json, "memory", text_json(fw_size_text(pipeline->engine.memory)));
		} else if (stage->kind == FW_STAGE_MIRROR) {
			set(json, "match", match_json(pod, &stage->rules->match));
			set(json, "file", file_json(stage->file));
			set(json, "sample", count_json(stage->sample));
		} else {
			set(json, "rules", rules_json(pod, stage, &pipeline->schedule));
		}
		json_array_append_new(list, json);
	}
	return list;
}

static json_t *
node_json(const struct fw_pod_node *node)
{
	json_t *json = json_pack("{ss}", "name", node->name);
	json_t *cores = node->cpus.count > 0 ? json_array() : count_json(node->cores);

	for (uint32_t i = 0; i < node->cpus.count; i++)
		json_array_append_new(cores, count_json(node->cpus.items[i]));
	if (node->kind != FW_NODE_SWITCH) {
		set(json, "id", count_json(node->id));
		set(json, "kind",
		    json_string(fw_kind_words[node->host ? FW_KIND_HOST : node->kind]));
		set(json, "memory", text_json(fw_size_text(node->memory)));
	}
	set(json, "cores", cores);
	if (node->load != NULL)
		set(json, "load", path_json("", node->load));
	return json;
}

static json_t *
switches_json(const struct fw_pod *pod)
{
	json_t *list = json_array(), *pipeline = NULL;

	for (uint32_t i = pod->accelerator_count; i < pod->node_count; i++) {
		json_t *json = node_json(&pod->nodes[i]);

		if (pipeline != NULL && pod->nodes[i].pipeline == pod->nodes[i - 1].pipeline)
			json_incref(pipeline);
		else
			pipeline = pipeline_json(pod, pod->nodes[i].pipeline);
		set(json, "pipeline", pipeline);
		json_array_append_new(list, json);
	}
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

static json_t *
impairment_json(const struct fw_impairment *impairment)
{
	return json_pack("{sfsfsfsf}", "loss", impairment->loss, "duplicate", impairment->duplicate,
			 "reorder", impairment->reorder, "ber", impairment->ber);
}

/* For `count` parallel links. */
static json_t *
link_json(const struct fw_pod *pod, const struct fw_pod_link *link, uint32_t count)
{
	bool mtu_open = !link->mtu_given && (link->devices[0] != NULL || link->devices[1] != NULL);
	json_t *channel = count > 1 ? json_array() : count_json(link->channel);
	json_t *json = json_pack("{ssss}", "from", pod->nodes[link->nodes[0]].name, "to",
				 pod->nodes[link->nodes[1]].name);

	for (uint32_t i = 0; i < count && count > 1; i++)
		json_array_append_new(channel, count_json(link[i].channel));
	set(json, "count", count_json(count));
	set(json, "mtu", mtu_open ? json_string(FW_AUTOMATIC_MTU) : count_json(link->mtu));
	set(json, "rate", limit_json(link->rate, fw_rate_text));
	set(json, "delay", text_json(fw_time_text(link->delay)));
	set(json, "credits", count_json(link->credits));
	set(json, "timeout", text_json(fw_time_text(link->timeout)));
	set(json, "fec", json_boolean(link->fec));
	set(json, "impair", impairment_json(&link->impairment));
	set(json, "drain_above", json_real(link->drain_above));
	set(json, "ports", ports_json(pod, link));
	set(json, "channel", channel);
	if (link->disabled)
		set(json, "enabled", json_false());
	return json;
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
		json_array_append_new(list, link_json(pod, link, end - first));
	}
	return list;
}

/* What only an input file can tell is left out until it has been looked at. */
static void
set_collective(json_t *json, const struct fw_pod *pod, const struct fw_pod_workload *workload)
{
	const struct fw_pod_collective *collective = &workload->collective;

	set(json, "members", nodes_json(pod, &workload->from));
	set(json, "algorithm", json_string(fw_algorithm_words[collective->algorithm]));
	set(json, "root", count_json(collective->root));
	if (collective->dtype != FW_DTYPES)
		set(json, "dtype", json_string(fw_dtype_names[collective->dtype]));
	set(json, "op", json_string(fw_reduce_op_names[collective->op]));
	set(json, "rounding", json_string(fw_rounding_names[collective->rounding]));
	if (collective->count != FW_COUNT_OF_INPUT)
		set(json, "count", count_json(collective->count));
	if (collective->input != NULL)
		set(json, "input", path_json("", collective->input));
	if (collective->output != NULL)
		set(json, "output", path_json("", collective->output));
	set(json, "in_place", json_boolean(collective->in_place));
	if (collective->has_address)
		set(json, "address", address_json(workload->address));
}

static void
set_traffic(json_t *json, const struct fw_pod *pod, const struct fw_pod_workload *workload)
{
	set(json, "from", nodes_json(pod, &workload->from));
	set(json, "to", nodes_json(pod, &workload->to));
	if (workload->type == FW_WORKLOAD_ATOMIC) {
		set(json, "op", json_string(fw_atomic_words[workload->op]));
		set(json, "value", count_json(workload->value));
		if (workload->op == FW_ATOMIC_CAS)
			set(json, "compare", count_json(workload->compare));
		set(json, "width", count_json(workload->width));
		set(json, "count", limit_json(workload->count, NULL));
	} else {
		set(json, "pattern", json_string(fw_pattern_words[workload->pattern]));
		set(json, "bytes", limit_json(workload->bytes, fw_size_text));
		set(json, "size", count_json(workload->size));
		set(json, "span", text_json(fw_size_text(workload->span)));
	}
	set(json, "address", address_json(workload->address));
	set(json, "window", limit_json(workload->window, NULL));
}

static void
set_trace(json_t *json, const struct fw_pod *pod, const struct fw_pod_trace *trace)
{
	set(json, "file", file_json(trace->file));
	set(json, "timing", json_string(fw_timing_words[trace->recorded]));
	set(json, "output", file_json(trace->output));
	set(json, "expect", file_json(trace->expect));
	if (trace->raw_link != FW_NONE)
		set(json, "raw", json_string(pod->links[trace->raw_link].name));
	set(json, "from", json_string(pod->nodes[trace->from].name));
	if (trace->to != FW_NONE)
		set(json, "to", json_string(pod->nodes[trace->to].name));
}

static json_t *
workload_json(const struct fw_pod *pod, const struct fw_pod_workload *workload)
{
	json_t *json = json_pack("{ssss}", "name", workload->name, "type",
				 fw_workload_words[workload->type]);

	if (workload->type == FW_WORKLOAD_TRACE)
		set_trace(json, pod, &workload->trace);
	else if (fw_workload_is_collective(workload))
		set_collective(json, pod, workload);
	else
		set_traffic(json, pod, workload);
	set(json, "vc", count_json(workload->vc));
	set(json, "start", text_json(fw_time_text(workload->start)));
	if (workload->after != FW_NONE)
		set(json, "after", json_string(pod->workloads[workload->after].name));
	set(json, "repeat", count_json(workload->repeat));
	set(json, "warmup", count_json(workload->warmup));
	set(json, "timeout", text_json(fw_time_text(workload->timeout)));
	return json;
}

json_t *
fw_config_fault_to_json(const struct fw_pod *pod, const struct fw_pod_fault *fault)
{
	json_t *json = json_pack("{so}", "at", text_json(fw_time_text(fault->at)));

	if (fault->link != FW_NONE)
		set(json, "link", json_string(pod->links[fault->link].name));
	else if (fault->node != FW_NONE)
		set(json, "node", json_string(pod->nodes[fault->node].name));
	else
		set(json, "vpod", json_string(pod->vpods[fault->vpod].name));
	set(json, "do", json_string(fw_action_words[fault->action]));
	if (fault->action == FW_ACTION_FOLD)
		set(json, "factor", count_json(fault->factor));
	if (fault->action == FW_ACTION_IMPAIR)
		set(json, "impair", impairment_json(&fault->impairment));
	set(json, "key_file", file_json(fault->key_file));
	set(json, "switch_key_file", file_json(fault->switch_key_file));
	return json;
}

static json_t *
faults_json(const struct fw_pod *pod)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < pod->fault_count; i++)
		json_array_append_new(list, fw_config_fault_to_json(pod, &pod->faults[i]));
	return list;
}

static json_t *
vpods_json(const struct fw_pod *pod)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < pod->vpod_count; i++) {
		const struct fw_vpod *vpod = &pod->vpods[i];
		json_t *json = json_pack("{ssso}", "name", vpod->name, "members",
					 fw_config_members_to_json(pod, &vpod->members));

		set(json, "key_file", file_json(vpod->key_file));
		set(json, "switch_key_file", file_json(vpod->switch_key_file));
		if (vpod->rekey_after != 0)
			set(json, "rekey_after", count_json(vpod->rekey_after));
		json_array_append_new(list, json);
	}
	return list;
}

json_t *
fw_config_to_json(const struct fw_pod *pod)
{
	json_t *json = json_object(), *accelerators = json_array(), *workloads = json_array();

	for (uint32_t i = 0; i < pod->accelerator_count; i++)
		json_array_append_new(accelerators, node_json(&pod->nodes[i]));
	for (uint32_t i = 0; i < pod->workload_count; i++)
		json_array_append_new(workloads, workload_json(pod, &pod->workloads[i]));
	set(json, "version", count_json(FW_FILE_VERSION));
	set(json, "lifetime", text_json(fw_time_text(pod->lifetime)));
	set(json, "outage", text_json(fw_time_text(pod->outage)));
	set(json, "policy", json_string(fw_policy_words[pod->policy]));
	set(json, "switches", switches_json(pod));
	set(json, "accelerators", accelerators);
	set(json, "links", links_json(pod));
	if (pod->has_vpods)
		set(json, "vpods", vpods_json(pod));
	set(json, "workloads", workloads);
	set(json, "faults", faults_json(pod));
	return json;
}
