/* SPDX-License-Identifier: Apache-2.0 */
/* A switch's stages, with their rules and classes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "config/loader.h"

#define MAX_SAMPLE 1000000000
#define MAX_RULES 1024
#define MAX_MATCH_ITEMS 64
#define MAX_WEIGHT 1000
#define MAX_PRIORITY 255
#define MAX_ENGINE_GROUPS 65536
#define MIN_ENGINE_MEMORY (UINT64_C(64) << 10)
#define MAX_ENGINE_MEMORY (UINT64_C(64) << 30)
#define DEFAULT_CLASS "default"

#define BIT(command) (UINT64_C(1) << (command))

const char *const fw_command_words[] = {
	"read", "write", "atomic", "WriteFull", "WriteMsg", "AtomicR", "AtomicNR", NULL,
};
const uint64_t fw_command_masks[] = {
	BIT(FW_READ),
	BIT(FW_WRITE) | BIT(FW_WRITE_FULL),
	BIT(FW_ATOMIC_R) | BIT(FW_ATOMIC_NR),
	BIT(FW_WRITE_FULL),
	BIT(FW_WRITE_MSG),
	BIT(FW_ATOMIC_R),
	BIT(FW_ATOMIC_NR),
};
_Static_assert(FW_COUNT(fw_command_words) == FW_COUNT(fw_command_masks) + 1, "one mask a word");

const char *const fw_stage_words[] = {
	[FW_STAGE_FILTER] = "filter",
	[FW_STAGE_CLASSIFY] = "classify",
	[FW_STAGE_COLLECTIVES] = "collectives",
	[FW_STAGE_BALANCE] = "balance",
	[FW_STAGE_SCHEDULE] = "schedule",
	[FW_STAGE_MIRROR] = "mirror",
	NULL,
};
const char *const fw_filter_words[] = {[false] = "allow", [true] = "deny", NULL};

static const char *const rules_keys[] = {"stage", "rules", NULL};
static const char *const schedule_keys[] = {"stage", "classes", NULL};
static const char *const engine_keys[] = {"stage", "groups", "memory", NULL};
static const char *const mirror_keys[] = {"stage", "match", "file", "sample", NULL};
static const char *const balance_keys[] = {"stage", "policy", NULL};
static const char *const class_keys[] = {"name", "weight", "priority", "rate", NULL};
static const char *const filter_rule_keys[] = {"match", "action", NULL};
static const char *const classify_rule_keys[] = {"match", "class", NULL};
static const char *const filter_match_keys[] = {"from",	   "to",   "vc", "command",
						"address", "vpod", NULL};
static const char *const classify_match_keys[] = {"from", "to", "vc", "vpod", NULL};

static const struct fw_engine_limits default_engine = {FW_DEFAULT_ENGINE_GROUPS,
						       FW_DEFAULT_ENGINE_MEMORY};

typedef int rule_reader(struct fw_loader *loader, struct fw_field field,
			const struct fw_schedule *schedule, struct fw_rule *rule);

static rule_reader read_filter_rule, read_classify_rule;

static const struct stage_type {
	const char *const *keys;
	rule_reader *read_rule; /* NULL if it has no rules */
	bool repeats;		/* a pipeline may have several */
} stage_types[] = {
	[FW_STAGE_FILTER] = {rules_keys, read_filter_rule, true},
	[FW_STAGE_CLASSIFY] = {rules_keys, read_classify_rule, false},
	[FW_STAGE_COLLECTIVES] = {engine_keys, NULL, false},
	[FW_STAGE_MIRROR] = {mirror_keys, NULL, true},
	[FW_STAGE_BALANCE] = {balance_keys, NULL, false},
	[FW_STAGE_SCHEDULE] = {schedule_keys, NULL, false},
};

bool
fw_id_set_is_full(const struct fw_id_set *ids)
{
	for (size_t i = 0; i < FW_COUNT(ids->words); i++)
		if (ids->words[i] != UINT64_MAX)
			return false;
	return true;
}

static int
read_ids(struct fw_loader *loader, struct fw_field field, struct fw_id_set *ids)
{
	struct fw_index_list nodes = {0};
	int status = fw_read_nodes(loader, field, FW_ACCELERATORS_OR_IDS, &nodes);

	memset(ids, field.json == NULL ? 0xff : 0, sizeof(*ids));
	for (uint32_t i = 0; i < nodes.count; i++) {
		uint16_t id = loader->pod->nodes[nodes.items[i]].id;

		ids->words[id / 64] |= UINT64_C(1) << id % 64;
	}
	free(nodes.items);
	return status;
}

static int
read_channels(struct fw_field field, uint8_t *channels)
{
	*channels = field.json == NULL ? UINT8_MAX : 0;
	for (size_t i = 0; i < fw_item_count(field); i++) {
		uint32_t vc = 0;

		if (fw_read_small(fw_item(field, i), fw_between(0, FW_CHANNELS - 1), &vc) < 0)
			return -1;
		*channels |= 1U << vc;
	}
	return fw_expect_items(field, MAX_MATCH_ITEMS);
}

static int
read_commands(struct fw_field field, uint64_t *commands)
{
	*commands = field.json == NULL ? UINT64_MAX : 0;
	for (size_t i = 0; i < fw_item_count(field); i++) {
		uint32_t word = 0;

		if (fw_read_choice(fw_item(field, i), "command", fw_command_words, &word) < 0)
			return -1;
		*commands |= fw_command_masks[word];
	}
	return fw_expect_items(field, MAX_MATCH_ITEMS);
}

static int
read_address_text(struct fw_field field, const char *text, const char *dash, struct fw_match *match)
{
	struct fw_error *error = field.document->error;
	char *first = fw_format("%.*s", (int)(dash - text), text);
	bool failed = fw_parse_size(first, &match->first_address, error) ||
		      fw_parse_size(dash + 1, &match->last_address, error);

	free(first);
	return failed ? fw_blame(field) : 0;
}

static int
read_addresses(struct fw_field field, struct fw_match *match)
{
	const char *text = json_string_value(field.json);
	const char *dash = text != NULL ? strchr(text, '-') : NULL;
	struct fw_bounds any = fw_size_between(0, UINT64_MAX);

	match->first_address = 0;
	match->last_address = UINT64_MAX;
	if (json_is_array(field.json) && fw_item_count(field) != 2)
		return fw_refuse(field, "expected one address, \"FIRST-LAST\" or [first, last]");
	if (dash != NULL && dash != text) {
		if (read_address_text(field, text, dash, match) < 0)
			return -1;
	} else if (fw_read_number(fw_item(field, 0), any, &match->first_address) ||
		   fw_read_number(fw_item(field, 1), any, &match->last_address)) {
		return -1;
	}
	if (match->first_address > match->last_address)
		return fw_refuse(field, "the first address is above the last");
	return 0;
}

static int
read_match(struct fw_loader *loader, struct fw_field field, const char *const *keys,
	   struct fw_match *match)
{
	if (fw_expect_object(field, keys) ||
	    read_ids(loader, fw_member(field, "from"), &match->from) ||
	    fw_narrow_match(loader->pod, fw_member(field, "vpod"), match) ||
	    read_ids(loader, fw_member(field, "to"), &match->to) ||
	    read_channels(fw_member(field, "vc"), &match->channels) ||
	    read_commands(fw_member(field, "command"), &match->commands))
		return -1;
	return read_addresses(fw_member(field, "address"), match);
}

static int
read_filter_rule(struct fw_loader *loader, struct fw_field field,
		 const struct fw_schedule *schedule FW_UNUSED, struct fw_rule *rule)
{
	uint32_t deny = false;

	if (fw_expect_object(field, filter_rule_keys) || fw_require(field, "action") ||
	    fw_read_choice(fw_member(field, "action"), "action", fw_filter_words, &deny))
		return -1;
	rule->deny = deny;
	return read_match(loader, fw_member(field, "match"), filter_match_keys, &rule->match);
}

static uint32_t
find_class(const struct fw_schedule *schedule, const char *name)
{
	for (uint32_t i = 0; i < schedule->class_count; i++)
		if (strcmp(schedule->classes[i].name, name) == 0)
			return i;
	return FW_NONE;
}

static int
read_class_reference(struct fw_field field, const struct fw_schedule *schedule, uint32_t *index)
{
	const char *name = json_string_value(field.json);
	struct fw_nearest nearest = {.wanted = name};
	struct fw_error *error = field.document->error;
	uint64_t number;

	*index = name != NULL ? find_class(schedule, name) : FW_NONE;
	if (*index != FW_NONE)
		return 0;
	if (name == NULL || fw_parse_count(name, &number, error) == 0)
		return fw_read_small(field, fw_between(0, schedule->class_count - 1), index);
	for (uint32_t i = 0; i < schedule->class_count; i++)
		fw_nearest_offer(&nearest, schedule->classes[i].name);
	fw_nearest_fail(&nearest, "class", error);
	fw_error_append(error, " (the schedule stage lists the classes)");
	return fw_blame(field);
}

static int
read_classify_rule(struct fw_loader *loader, struct fw_field field,
		   const struct fw_schedule *schedule, struct fw_rule *rule)
{
	uint32_t index = 0;

	if (fw_expect_object(field, classify_rule_keys) || fw_require(field, "class") ||
	    read_class_reference(fw_member(field, "class"), schedule, &index) ||
	    read_match(loader, fw_member(field, "match"), classify_match_keys, &rule->match))
		return -1;
	rule->traffic_class = index;
	loader->pod->responses_keep_source |= !fw_id_set_is_full(&rule->match.to);
	return 0;
}

static int
read_class(struct fw_field field, struct fw_class *class)
{
	struct fw_field priority = fw_member(field, "priority");

	*class = (struct fw_class){.weight = 1, .priority = json_is_true(priority.json)};
	if (fw_expect_object(field, class_keys) || fw_require(field, "name") ||
	    fw_read_name(fw_member(field, "name"), class->name) ||
	    fw_read_small(fw_member(field, "weight"), fw_between(1, MAX_WEIGHT), &class->weight) ||
	    fw_read_number(fw_member(field, "rate"), FW_RATE_BOUNDS, &class->rate))
		return -1;
	if (json_is_boolean(priority.json))
		return 0;
	return fw_read_small(priority, fw_between(0, MAX_PRIORITY), &class->priority);
}

static int
read_classes(struct fw_field list, struct fw_schedule *schedule)
{
	if (fw_expect_list(list, FW_MAX_CLASSES) || fw_expect_items(list, FW_MAX_CLASSES))
		return -1;
	for (size_t i = 0; i < fw_item_count(list); i++) {
		struct fw_class *class = &schedule->classes[i];

		if (read_class(fw_item(list, i), class) < 0)
			return -1;
		schedule->class_count = i + 1;
		if (find_class(schedule, class->name) != i)
			return fw_refuse(fw_item(list, i), "two classes are called %s",
					 class->name);
	}
	return 0;
}

static const struct fw_pod_stage *
find_stage(const struct fw_pipeline *pipeline, enum fw_stage_kind kind)
{
	for (uint32_t i = 0; i < pipeline->stage_count; i++)
		if (pipeline->stages[i].kind == kind)
			return &pipeline->stages[i];
	return NULL;
}

static int
read_engine(struct fw_field field, struct fw_engine_limits *engine)
{
	*engine = default_engine;
	if (fw_read_small(fw_member(field, "groups"), fw_between(1, MAX_ENGINE_GROUPS),
			  &engine->groups) < 0)
		return -1;
	return fw_read_number(fw_member(field, "memory"),
			      fw_size_between(MIN_ENGINE_MEMORY, MAX_ENGINE_MEMORY),
			      &engine->memory);
}

int
fw_read_policy(struct fw_field field, enum fw_policy *policy)
{
	uint32_t index = *policy;
	int status = fw_read_choice(field, "policy", fw_policy_words, &index);

	*policy = index;
	return status;
}

/* All but its rules, which can name classes that come later. */
static int
add_stage(struct fw_pipeline *pipeline, struct fw_field field)
{
	uint32_t kind = 0;

	if (fw_expect_object(field, NULL) || fw_require(field, "stage") ||
	    fw_read_choice(fw_member(field, "stage"), "stage", fw_stage_words, &kind) ||
	    fw_expect_object(field, stage_types[kind].keys))
		return -1;
	if (!stage_types[kind].repeats && find_stage(pipeline, kind) != NULL)
		return fw_refuse(field, "a pipeline has at most one %s stage",
				 fw_stage_words[kind]);
	pipeline->stages[pipeline->stage_count++].kind = kind;
	if (kind == FW_STAGE_COLLECTIVES)
		return read_engine(field, &pipeline->engine);
	if (kind == FW_STAGE_BALANCE)
		return fw_read_policy(fw_member(field, "policy"), &pipeline->policy);
	return read_classes(fw_member(field, "classes"), &pipeline->schedule);
}

/* One in so many, or a share such as 0.1 or 10%. */
static int
read_sample(struct fw_field field, uint64_t *sample)
{
	const char *text = json_string_value(field.json);
	double share;

	*sample = 1;
	if (text == NULL || fw_parse_chance(text, &share, field.document->error) < 0 ||
	    share * MAX_SAMPLE < 1)
		return fw_read_number(field, fw_between(1, MAX_SAMPLE), sample);
	*sample = llround(1 / share);
	if (fabs(share * (double)*sample - 1) > 0.05)
		return fw_refuse(field, "a share is one in a whole number, such as 0.5 or 0.01");
	return 0;
}

static int
read_mirror(struct fw_loader *loader, struct fw_field field, struct fw_pod_stage *stage)
{
	stage->rule_count = 1;
	stage->rules = fw_calloc(1, sizeof(*stage->rules));
	if (fw_require(field, "file") ||
	    fw_read_path(loader, fw_member(field, "file"), &stage->file) ||
	    read_sample(fw_member(field, "sample"), &stage->sample) ||
	    read_match(loader, fw_member(field, "match"), filter_match_keys, &stage->rules->match))
		return -1;
	loader->pod->responses_keep_source |= !fw_id_set_is_full(&stage->rules->match.to);
	return 0;
}

static int
read_rules(struct fw_loader *loader, struct fw_field field, const struct fw_schedule *schedule,
	   struct fw_pod_stage *stage)
{
	struct fw_field list = fw_member(field, "rules");

	if (stage->kind == FW_STAGE_MIRROR)
		return read_mirror(loader, field, stage);
	if (fw_expect_list(list, MAX_RULES) < 0)
		return -1;
	stage->rule_count = fw_item_count(list);
	stage->rules = fw_calloc(stage->rule_count, sizeof(*stage->rules));
	for (uint32_t i = 0; i < stage->rule_count; i++)
		if (stage_types[stage->kind].read_rule(loader, fw_item(list, i), schedule,
						       &stage->rules[i]) < 0)
			return -1;
	return 0;
}

static uint32_t
default_class(const struct fw_pipeline *pipeline)
{
	const struct fw_pod_stage *classify = find_stage(pipeline, FW_STAGE_CLASSIFY);
	uint32_t chosen = find_class(&pipeline->schedule, DEFAULT_CLASS), named = 0;

	if (chosen != FW_NONE)
		return chosen;
	for (uint32_t i = 0; classify != NULL && i < classify->rule_count; i++)
		named |= 1U << classify->rules[i].traffic_class;
	chosen = __builtin_ctz(~named);
	return chosen < pipeline->schedule.class_count ? chosen : 0;
}

int
fw_load_pipeline(struct fw_loader *loader, struct fw_field list)
{
	struct fw_pipeline *pipeline = fw_calloc(1, sizeof(*pipeline));
	struct fw_pod *pod = loader->pod;

	pod->pipelines = fw_grow(pod->pipelines, pod->pipeline_count, sizeof(*pod->pipelines));
	pod->pipelines[pod->pipeline_count++] = pipeline;
	pipeline->policy = pod->policy;
	pipeline->schedule = (struct fw_schedule){{{DEFAULT_CLASS, .weight = 1}}, .class_count = 1};
	if (fw_expect_list(list, FW_MAX_STAGES) < 0)
		return -1;
	pipeline->stages = fw_calloc(fw_item_count(list) + 3, sizeof(*pipeline->stages));
	for (size_t i = 0; i < fw_item_count(list); i++)
		if (add_stage(pipeline, fw_item(list, i)) < 0)
			return -1;
	for (uint32_t i = 0; i < pipeline->stage_count; i++)
		if (read_rules(loader, fw_item(list, i), &pipeline->schedule,
			       &pipeline->stages[i]) < 0)
			return -1;
	if (list.json == NULL) {
		pipeline->stages[pipeline->stage_count++].kind = FW_STAGE_COLLECTIVES;
		pipeline->stages[pipeline->stage_count++].kind = FW_STAGE_BALANCE;
		pipeline->engine = default_engine;
	}
	if (find_stage(pipeline, FW_STAGE_SCHEDULE) == NULL) {
		if (pipeline->stage_count == FW_MAX_STAGES)
			return fw_refuse(list,
					 "with its schedule, more stages than the limit of %d",
					 FW_MAX_STAGES);
		pipeline->stages[pipeline->stage_count++].kind = FW_STAGE_SCHEDULE;
	}
	pipeline->schedule.default_class = default_class(pipeline);
	return 0;
}
