/* SPDX-License-Identifier: Apache-2.0 */
/* Makes the JSON Schema of pod files from the table of keys, on the caller's thread. */
#include "config/loader.h"

#define JSON(...) #__VA_ARGS__
#define DECIMAL "[0-9.]+([eE][-+]?[0-9]+)?"
#define QUANTITY(units) "^\\s*\\+?(0[xX][0-9a-fA-F]+|" DECIMAL ")\\s*" units "\\s*$"
#define PREFIX "([kKmMgGtT][iI]?)?"
#define SHARE "^\\s*" DECIMAL "\\s*%?\\s*$"

/* What a value of each type looks like. A type with only a name shares that definition. */
static const struct definition {
	const char *name, *description, *pattern, *rest;
} definitions[] = {
	/* clang-format off */
	[FW_VALUE_COUNT] = {"count", "A whole number.", QUANTITY(""),
		JSON({"type": ["integer", "string", "null"], "minimum": 0})},
	[FW_VALUE_SIZE] = {"size", "Bytes, or with a unit, as in \"16MiB\".",
		QUANTITY("(" PREFIX "(B|bytes))?"),
		JSON({"type": ["integer", "string", "null"], "minimum": 0})},
	[FW_VALUE_BYTES] = {.name = "size"},
	[FW_VALUE_ADDRESS] = {.name = "size"},
	[FW_VALUE_TIME] = {"time", "Seconds, or with a unit, as in \"50us\".",
		QUANTITY("([num\u00b5\u03bc]?s|min|h)?"),
		JSON({"type": ["number", "string", "null"], "minimum": 0})},
	[FW_VALUE_RATE] = {"rate", "Bits a second, or with a unit, as in \"200Gbps\".",
		QUANTITY("(" PREFIX "([bB]ps|[bB]/s|bit/s))?"),
		JSON({"type": ["number", "string", "null"]})},
	[FW_VALUE_FLAG] = {"flag", NULL, NULL, JSON({"enum": [true, false, "true", "false", null]})},
	[FW_VALUE_NEGATED_FLAG] = {.name = "flag"},
	[FW_VALUE_CHANCE] = {"chance", "0 to 1, or as in \"1%\".", SHARE,
		JSON({"type": ["number", "string", "null"], "minimum": 0, "maximum": 1})},
	[FW_VALUE_NAME] = {"name", "Letters, digits and -.", "^[A-Za-z0-9][A-Za-z0-9-]{0,62}$",
		JSON({"type": ["string", "integer", "null"], "minimum": 0})},
	[FW_VALUE_PATH] = {"path", "A path, relative to the pod file.", NULL,
		JSON({"type": ["string", "null"], "minLength": 1})},
	[FW_VALUE_STREAM] = {.name = "path"},
	[FW_VALUE_NODES] = {"names", "A host list, as in \"gpu[0-3,8],cpu0\", or an array of them.",
		NULL, JSON({"type": ["string", "integer", "array", "null"], "minLength": 1,
			"minItems": 1, "items": {"type": ["string", "integer"], "minLength": 1}})},
	[FW_VALUE_ACCELERATORS] = {.name = "names"},
	[FW_VALUE_ADDRESS_RANGE] = {"range", "One address, \"0x1000-0x1fff\" or [first, last].", NULL,
		JSON({"type": ["integer", "string", "array", "null"], "minimum": 0,
			"minItems": 2, "maxItems": 2, "items": {"$ref": "#/$defs/size"}})},
	[FW_VALUE_CORES] = {"cores", "A count, or a list of CPUs: [2, 3] or \"2-5,8\".", NULL,
		JSON({"type": ["integer", "string", "array", "null"], "minItems": 1,
			"items": {"type": ["integer", "string"], "minimum": 0, "maximum": 1023}})},
	[FW_VALUE_FACTOR] = {"factor", NULL, SHARE,
		JSON({"type": ["number", "string"], "minimum": 0.25, "maximum": 4})},
	[FW_VALUE_OPERAND] = {"operand", NULL, NULL, JSON({"type": ["integer", "string", "null"]})},
	[FW_VALUE_PORTS] = {"ports", "From an end's names to an interface, a PCI address, memif:PATH "
		"or a DPDK device string.", NULL,
		JSON({"type": ["object", "null"], "additionalProperties": {"$ref": "#/$defs/text"}})},
	[FW_VALUE_SAMPLE] = {"sample", NULL, NULL, JSON({"exclusiveMinimum": 0,
		"anyOf": [{"$ref": "#/$defs/count"}, {"$ref": "#/$defs/chance"}]})},
	[FW_VALUE_TEXT] = {"text", NULL, NULL, JSON({"type": ["string", "null"], "minLength": 1})},
	[FW_VALUE_WIDTH] = {"width", NULL, NULL,
		JSON({"enum": [8, 16, 32, 64, "8", "16", "32", "64", null]})},
	/* clang-format on */
};

static json_t *object_schema(uint64_t kinds);

/* Limits hold for bare numbers, and a bare time is in seconds. */
static void
add_limits(json_t *schema, const struct fw_pod_key *key)
{
	const uint64_t unit = key->type == FW_VALUE_TIME ? FW_SECOND : 1;

	if (key->type == FW_VALUE_TIME && key->least > 0)
		json_object_set_new(schema, "exclusiveMinimum", json_integer(0));
	else if (key->type != FW_VALUE_SAMPLE && key->least > 0)
		json_object_set_new(schema, "minimum", json_integer((json_int_t)key->least));
	if (key->most > 0)
		json_object_set_new(schema, "maximum",
				    json_integer((json_int_t)(key->most / unit)));
}

static json_t * /* NOLINTNEXTLINE(misc-no-recursion): no object holds one of its own kind */
value_schema(const struct fw_pod_key *key)
{
	json_t *schema;

	switch (key->type) {
	case FW_VALUE_LIST:
		return json_pack("{s[ss]sisiso}", "type", "array", "null", "minItems",
				 (int)key->least, "maxItems", (int)key->most, "items",
				 object_schema(key->inner));
	case FW_VALUE_OBJECT:
		schema = object_schema(key->inner);
		json_object_set_new(schema, "type", json_pack("[ss]", "object", "null"));
		return schema;
	case FW_VALUE_CHOICE:
		schema = json_array();
		for (const char *const *word = key->words; *word != NULL; word++)
			json_array_append_new(schema, json_string(*word));
		json_array_append_new(schema, json_null());
		return json_pack("{so}", "enum", schema);
	default:
		schema = json_pack("{ss+}", "$ref", "#/$defs/", definitions[key->type].name);
		add_limits(schema, key);
		return schema;
	}
}

static json_t * /* NOLINTNEXTLINE(misc-no-recursion) */
key_schema(const struct fw_pod_key *key)
{
	json_t *schema = json_pack("{ss}", "description", key->description);
	json_t *value = value_schema(key);

	if (key->zero != NULL)
		value = json_pack("{s[o{ss}]}", "anyOf", value, "const", key->zero);
	if (key->or_flag)
		value = json_pack("{s[o{ss}]}", "anyOf", value, "type", "boolean");
	if (key->or_list)
		value = json_pack("{s[O{sssiso}]}", "anyOf", value, "type", "array", "minItems", 1,
				  "items", value);
	json_object_update_new(schema, value);
	if (key->has_default)
		json_object_set_new(schema, "default", fw_number_to_json(key, key->default_value));
	if (key->required)
		json_object_set_new(schema, "not", json_pack("{ss}", "type", "null"));
	return schema;
}

/* The keys that all of `kinds` have. Those that all of `described` have are only named. */
static json_t * /* NOLINTNEXTLINE(misc-no-recursion) */
keys_schema(uint64_t kinds, uint64_t described)
{
	json_t *properties = json_object(), *required = json_array(), *subjects = json_array();
	json_t *schema = json_pack("{sssoso}", "type", "object", "required", required, "properties",
				   properties);

	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(kinds, key)) != NULL;) {
		const bool is_described = described != 0 && (key->objects & described) == described;

		if ((key->objects & kinds) != kinds)
			continue;
		json_object_set_new(properties, key->name,
				    is_described ? json_true() : key_schema(key));
		if (key->required && !is_described)
			json_array_append_new(required, json_string(key->name));
		if (key->subject)
			json_array_append_new(subjects, json_pack("{s[s]}", "required", key->name));
	}
	if (json_array_size(subjects) > 0)
		json_object_set(schema, "anyOf", subjects);
	if (described != 0 || fw_selector_key(kinds) == NULL)
		json_object_set_new(schema, "additionalProperties", json_false());
	json_decref(subjects);
	return schema;
}

/* A family has a case for each run of its selector's words whose keys are the same. */
static json_t * /* NOLINTNEXTLINE(misc-no-recursion) */
object_schema(uint64_t kinds)
{
	const struct fw_pod_key *selector = fw_selector_key(kinds);
	json_t *schema = keys_schema(kinds, 0), *cases, *words = NULL, *last = NULL;

	if (selector == NULL)
		return schema;
	cases = json_array();
	for (size_t word = 0; selector->words[word] != NULL; word++) {
		json_t *keys = keys_schema(FW_KIND_OF(kinds, word), kinds);

		if (!json_equal(keys, last)) {
			last = keys;
			words = json_array();
			json_array_append_new(cases, json_pack("{s{s{s{so}}}sO}", "if",
							       "properties", selector->name, "enum",
							       words, "then", keys));
		}
		json_array_append_new(words, json_string(selector->words[word]));
		json_decref(keys);
	}
	json_object_set_new(schema, "allOf", cases);
	return schema;
}

json_t *
fw_config_schema(void)
{
	json_t *types = json_object();
	json_t *schema = json_pack(
		"{ssssss}", "$schema", "https://json-schema.org/draft/2020-12/schema", "title",
		"flitway pod file", "description",
		"Keys, types and the ranges of bare numbers, as `flitway check --schema` prints them. "
		"`flitway check` also tests what names refer to, and values with units. null means "
		"the default.");

	for (const struct definition *each = definitions;
	     each < definitions + FW_COUNT(definitions); each++) {
		json_t *type;

		if (each->rest == NULL)
			continue;
		type = json_pack("{ss*ss*}", "description", each->description, "pattern",
				 each->pattern);
		json_object_update_new(type, json_loads(each->rest, 0, NULL));
		json_object_set_new(types, each->name, type);
	}
	json_object_update_new(schema, object_schema(FW_IN_POD));
	json_object_set_new(schema, "$defs", types);
	return schema;
}
