/* SPDX-License-Identifier: Apache-2.0 */
/* Loads a switch's stages, with their rules and classes, on the caller's thread. */
#include <math.h>

#include "config/loader.h"

#define MAX_MATCH_ITEMS 64
#define DEFAULT_CLASS "default"

static void
read_ids(const struct fw_pod *pod, struct fw_field field, struct fw_id_set *ids)
{
	const struct fw_index_list nodes = fw_read_nodes(field, FW_ACCELERATORS_OR_IDS);

	memset(ids, field.json == NULL ? 0xff : 0, sizeof(*ids));
	for (uint32_t i = 0; i < nodes.count; i++)
		fw_id_set_add(ids, pod->nodes[nodes.items[i]].id);
}

/* Each item of the match's key sets the bit of its number, or else its bits in `masks`. */
static uint64_t
read_set(struct fw_field match, const char *name, const uint64_t *masks)
{
	const struct fw_field field = fw_member(match, name);
	uint64_t set = field.json == NULL ? UINT64_MAX : 0;

	for (size_t i = 0; i < fw_item_count(field); i++) {
		uint64_t item = fw_read_number(fw_item(field, i), fw_find_key(FW_IN_MATCH, name));

		set |= masks != NULL ? masks[item] : UINT64_C(1) << item;
	}
	fw_expect_items(field, MAX_MATCH_ITEMS);
	return set;
}

static void
read_addresses(struct fw_field field, struct fw_match *match)
{
	const char *text = json_string_value(field.json);
	const char *dash = text != NULL ? strchr(text, '-') : NULL;
	const struct fw_pod_key any = {.type = FW_VALUE_ADDRESS, .most = UINT64_MAX};
	struct fw_field first = fw_item(field, 0), last = fw_item(field, 1);

	if (json_is_array(field.json) && fw_item_count(field) != 2)
		fw_refuse(field, "expected one address, \"FIRST-LAST\" or [first, last]");
	if (dash != NULL && dash != text) {
		first = fw_substitute(field, json_stringn(text, dash - text));
		last = fw_substitute(field, json_string(dash + 1));
	}
	match->first_address = fw_read_number(first, &any);
	match->last_address = field.json != NULL ? fw_read_number(last, &any) : UINT64_MAX;
	if (match->first_address > match->last_address)
		fw_refuse(field, "the first address is above the last");
}

/* Reads the match's vpod, and keeps only its members in `from`. */
static void
narrow_match(const struct fw_pod *pod, struct fw_field field, struct fw_match *match)
{
	const uint32_t vpod = fw_read_vpod(pod, field);
	uint64_t left = 0;

	if (vpod == FW_NONE)
		return;
	match->vpod = &pod->vpods[vpod];
	for (size_t i = 0; i < FW_COUNT(match->from.words); i++)
		left |= match->from.words[i] &= match->vpod->members.words[i];
	if (left == 0)
		fw_refuse(fw_member(field, "vpod"), "nobody in \"from\" is in %s",
			  match->vpod->name);
}

/* `owner` is the rule or mirror that has the match. */
static void
read_match(struct fw_pod *pod, struct fw_field owner, enum fw_stage_kind stage,
	   struct fw_match *match)
{
	const uint64_t kind = stage == FW_STAGE_CLASSIFY ? FW_IN_CLASSIFY_MATCH : FW_IN_MATCH;
	const struct fw_field field = fw_member(owner, "match");

	fw_read_object(field, kind, match);
	read_ids(pod, fw_member(field, "from"), &match->from);
	narrow_match(pod, field, match);
	read_ids(pod, fw_member(field, "to"), &match->to);
	match->channels = read_set(field, "vc", NULL);
	match->commands = read_set(field, "command", fw_command_masks);
	read_addresses(fw_member(field, "address"), match);
	pod->responses_keep_source |= stage != FW_STAGE_FILTER && !fw_id_set_is_full(&match->to);
}

/* A class is given by its name or its position. */
static uint8_t
read_class_reference(struct fw_field field, const struct fw_schedule *schedule)
{
	const struct fw_named_array classes = FW_NAMED(schedule->classes, schedule->class_count);
	const char *name = json_string_value(field.json);
	struct fw_error *error = field.document->error;
	uint64_t index = name != NULL ? fw_find_name(classes, name) : FW_NONE;

	if (index != FW_NONE)
		return index;
	if (name == NULL || fw_parse_count(name, &index, error) == 0)
		return fw_read_count(field, 0, classes.count - 1, 0);
	fw_fail_unknown(classes, "class", name, error);
	fw_error_append(error, " (the schedule stage lists the classes)");
	fw_blame(field);
}

static void
read_classes(struct fw_field list, struct fw_schedule *schedule)
{
	for (uint32_t i = 0; i < fw_item_count(list); i++) {
		struct fw_class *class = &schedule->classes[i];

		fw_read_object(fw_item(list, i), FW_IN_CLASS, class);
		if (fw_find_name(FW_NAMED(schedule->classes, i), class->name) != FW_NONE)
			fw_refuse(fw_item(list, i), "two classes are called %s", class->name);
		schedule->class_count = i + 1;
	}
}

static const struct fw_pod_stage *
find_stage(const struct fw_pipeline *pipeline, enum fw_stage_kind kind)
{
	for (uint32_t i = 0; i < pipeline->stage_count; i++)
		if (pipeline->stages[i].kind == kind)
			return &pipeline->stages[i];
	return NULL;
}

/* All but its rules, which can name classes that come later. */
static void
add_stage(struct fw_pipeline *pipeline, struct fw_field field)
{
	struct fw_stage_entry entry = {.pipeline = *pipeline};
	struct fw_pod_stage *stage = &entry.stage;

	fw_read_object(field, FW_IN_STAGES, &entry);
	if (stage->kind != FW_STAGE_FILTER && stage->kind != FW_STAGE_MIRROR &&
	    find_stage(pipeline, stage->kind) != NULL)
		fw_refuse(field, "a pipeline has at most one %s stage",
			  fw_stage_words[stage->kind]);
	stage->file = fw_copy_path(stage->file);
	*pipeline = entry.pipeline;
	pipeline->stages[pipeline->stage_count++] = *stage;
	read_classes(fw_member(field, "classes"), &pipeline->schedule);
}

static void
add_default_stage(struct fw_pipeline *pipeline, struct fw_field list, enum fw_stage_kind kind)
{
	add_stage(pipeline, fw_substitute(list, json_pack("{ss}", "stage", fw_stage_words[kind])));
}

/* One in so many, or a share such as 0.1 or 10%. */
static uint64_t
read_sample(struct fw_field field)
{
	const struct fw_pod_key *key = fw_find_key(FW_IN_STAGES, "sample");
	const char *text = json_string_value(field.json);
	double share;

	if (text == NULL || fw_parse_chance(text, &share, field.document->error) < 0 ||
	    share * (double)key->most < 1)
		return fw_read_count(field, key->least, key->most, key->default_value);
	if (fabs(share * round(1 / share) - 1) > 0.05)
		fw_refuse(field, "a share is one in a whole number, such as 0.5 or 0.01");
	return llround(1 / share);
}

static void
read_rules(struct fw_pod *pod, struct fw_field field, const struct fw_schedule *schedule,
	   struct fw_pod_stage *stage)
{
	const bool classifies = stage->kind == FW_STAGE_CLASSIFY;
	const struct fw_field list = fw_member(field, "rules");

	stage->rule_count = stage->kind == FW_STAGE_MIRROR ? 1 : fw_item_count(list);
	stage->rules = fw_calloc(stage->rule_count, sizeof(*stage->rules));
	if (stage->kind == FW_STAGE_MIRROR) {
		stage->sample = read_sample(fw_member(field, "sample"));
		read_match(pod, field, stage->kind, &stage->rules->match);
	}
	for (uint32_t i = 0; i < fw_item_count(list); i++) {
		const struct fw_field item = fw_item(list, i);
		struct fw_rule *rule = &stage->rules[i];

		fw_read_object(item, classifies ? FW_IN_CLASSIFY_RULE : FW_IN_FILTER_RULE, rule);
		if (classifies)
			rule->traffic_class =
				read_class_reference(fw_member(item, "class"), schedule);
		read_match(pod, item, stage->kind, &rule->match);
	}
}

static uint32_t
default_class(const struct fw_pipeline *pipeline)
{
	const struct fw_pod_stage *classify = find_stage(pipeline, FW_STAGE_CLASSIFY);
	const struct fw_named_array classes =
		FW_NAMED(pipeline->schedule.classes, pipeline->schedule.class_count);
	uint32_t chosen = fw_find_name(classes, DEFAULT_CLASS), named = 0;

	if (chosen != FW_NONE)
		return chosen;
	for (uint32_t i = 0; classify != NULL && i < classify->rule_count; i++)
		named |= 1U << classify->rules[i].traffic_class;
	chosen = __builtin_ctz(~named);
	return chosen < classes.count ? chosen : 0;
}

const struct fw_pipeline *
fw_load_pipeline(struct fw_pod *pod, struct fw_field list)
{
	struct fw_pipeline *pipeline = fw_calloc(1, sizeof(*pipeline));

	pod->pipelines = fw_grow(pod->pipelines, pod->pipeline_count, sizeof(*pod->pipelines));
	pod->pipelines[pod->pipeline_count++] = pipeline;
	pipeline->policy = pod->policy;
	pipeline->schedule = (struct fw_schedule){{{DEFAULT_CLASS, .weight = 1}}, .class_count = 1};
	pipeline->stages = fw_calloc(fw_item_count(list) + 3, sizeof(*pipeline->stages));
	for (size_t i = 0; i < fw_item_count(list); i++)
		add_stage(pipeline, fw_item(list, i));
	for (uint32_t i = 0; i < pipeline->stage_count; i++)
		read_rules(pod, fw_item(list, i), &pipeline->schedule, &pipeline->stages[i]);
	if (list.json == NULL) {
		add_default_stage(pipeline, list, FW_STAGE_COLLECTIVES);
		add_default_stage(pipeline, list, FW_STAGE_BALANCE);
	}
	if (find_stage(pipeline, FW_STAGE_SCHEDULE) == NULL) {
		if (pipeline->stage_count == FW_MAX_STAGES)
			fw_refuse(list, "with its schedule, more stages than the limit of %d",
				  FW_MAX_STAGES);
		add_default_stage(pipeline, list, FW_STAGE_SCHEDULE);
	}
	pipeline->schedule.default_class = default_class(pipeline);
	return pipeline;
}
