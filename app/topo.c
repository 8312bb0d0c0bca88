/* SPDX-License-Identifier: Apache-2.0 */
/* The command `topo`, which writes a pod file from a few numbers on the main thread. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "command.h"
#include "config/config.h"

/* The example workload stays quick in a large pod. */
#define POD_KIB 16384
#define MOST_SENDER_KIB 1024

static const struct command_option options[] = {
	{"accelerators", "N", "star: put N accelerators on the switch (default 8)"},
	{"leaves", "N", "clos: put N leaf switches in each group (default 2)"},
	{"spines", "N", "clos: put N spine switches above each group's leaves (default 2)"},
	{"per-leaf", "N", "clos: put N accelerators on each leaf (default 4)"},
	{"trunks", "N", "clos: join switches by N parallel links (default 1)"},
	{"groups", "N", "clos: make N groups; more than one adds a third tier (default 1)"},
	{"tops", "N", "clos: put N switches in the third tier (default: as --spines)"},
	{"planes", "N", "link each accelerator to N separate copies of the switches (default 1)"},
	{"rate", "RATE", "set the rate of every link, as in 100Gbps"},
	{"trunk-rate", "RATE",
	 "clos: set the rate of the links between switches (default: as --rate)"},
	{"policy", "NAME", "balance load by flow-hash, spray, symmetric (the default) or global"},
	{0},
};

static const char *const clos_options[] = {"leaves", "spines", "per-leaf",   "trunks",
					   "groups", "tops",   "trunk-rate", NULL};
static const char *const star_options[] = {"accelerators", NULL};

/* A star is one leaf with nothing above it. */
struct shape {
	const char *leaf_name;
	uint64_t leaves, spines, per_leaf, trunks, groups, tops, planes;
	uint64_t rate, trunk_rate; /* or FW_UNLIMITED, for the runtime's default */
	const char *policy;	   /* or NULL */
};

/* `count` nodes with one name, from number `first`. */
struct range {
	const char *name;
	uint64_t first, count;
};

static int
read_count(const struct arguments *arguments, const char *name, uint64_t *count,
	   struct fw_error *error)
{
	if (option_value(arguments, name) == NULL)
		return 0;
	if (option_count(arguments, name, count, error) < 0)
		return -1;
	if (*count < 1 || *count > FW_MAX_ACCELERATORS)
		return fw_fail(error, "--%s: it must be from 1 to %d", name, FW_MAX_ACCELERATORS);
	return 0;
}

static int
read_rate(const struct arguments *arguments, const char *name, uint64_t *rate,
	  struct fw_error *error)
{
	const char *text = option_value(arguments, name);

	if (text == NULL)
		return 0;
	if (fw_parse_rate(text, rate, error) < 0)
		return fw_fail_within(error, "--%s", name);
	return *rate > 0 ? 0 : fw_fail(error, "--%s: it must be above zero", name);
}

static int
read_policy(const char *word, struct shape *shape, struct fw_error *error)
{
	if (word == NULL)
		return 0;
	fw_fail(error, "--policy: unknown policy %s; there are:", word);
	for (size_t index = 0; fw_policy_words[index] != NULL; index++) {
		if (strcasecmp(word, fw_policy_words[index]) == 0)
			shape->policy = fw_policy_words[index];
		fw_error_append(error, " %s", fw_policy_words[index]);
	}
	return shape->policy != NULL ? 0 : -1;
}

static int
read_shape(const struct arguments *arguments, struct shape *shape, struct fw_error *error)
{
	const char *kind = arguments->operands[0];
	const bool is_star = strcmp(kind, "star") == 0;

	*shape = is_star ? (struct shape){"sw", .leaves = 1, .per_leaf = 8}
			 : (struct shape){"leaf", .leaves = 2, .spines = 2, .per_leaf = 4};
	shape->trunks = shape->groups = shape->planes = 1;
	if (!is_star && strcmp(kind, "clos") != 0)
		return fw_fail(error, "unknown kind %s; there are: star clos", kind);
	for (const char *const *name = is_star ? clos_options : star_options; *name != NULL;
	     name++) {
		if (option_value(arguments, *name) != NULL)
			return fw_fail(error, "--%s is not for a %s", *name, kind);
	}
	if (read_count(arguments, is_star ? "accelerators" : "per-leaf", &shape->per_leaf, error) ||
	    read_count(arguments, "leaves", &shape->leaves, error) ||
	    read_count(arguments, "spines", &shape->spines, error) ||
	    read_count(arguments, "trunks", &shape->trunks, error) ||
	    read_count(arguments, "groups", &shape->groups, error) ||
	    read_count(arguments, "planes", &shape->planes, error) ||
	    read_rate(arguments, "rate", &shape->rate, error))
		return -1;
	if (shape->groups == 1 && option_value(arguments, "tops") != NULL)
		return fw_fail(error, "--tops joins groups; give --groups 2 or more");
	shape->tops = shape->groups > 1 ? shape->spines : 0;
	shape->trunk_rate = shape->rate;
	if (read_count(arguments, "tops", &shape->tops, error) ||
	    read_rate(arguments, "trunk-rate", &shape->trunk_rate, error))
		return -1;
	return read_policy(option_value(arguments, "policy"), shape, error);
}

static uint64_t
count_accelerators(const struct shape *shape)
{
	return shape->groups * shape->leaves * shape->per_leaf;
}

static int
check_limit(uint64_t count, const char *what, unsigned int limit, struct fw_error *error)
{
	if (count <= limit)
		return 0;
	return fw_fail(error, "%" PRIu64 " %s are past the limit of %u", count, what, limit);
}

static int
check_limits(const struct shape *shape, struct fw_error *error)
{
	const uint64_t accelerators = count_accelerators(shape);
	const uint64_t switches = shape->groups * (shape->leaves + shape->spines) + shape->tops;
	const uint64_t trunks =
		shape->groups * shape->spines * (shape->leaves + shape->tops) * shape->trunks;

	if (accelerators < 2)
		return fw_fail(error, "a pod needs at least two accelerators");
	if (check_limit(accelerators, "accelerators", FW_MAX_ACCELERATORS, error) ||
	    check_limit(shape->planes * switches, "switches", FW_MAX_SWITCHES, error))
		return -1;
	return check_limit(shape->planes * (accelerators + trunks), "links", FW_MAX_LINKS, error);
}

static struct range
block(const char *name, uint64_t index, uint64_t count)
{
	return (struct range){name, index * count, count};
}

static void
print_range(FILE *out, const char *key, struct range range)
{
	if (range.count == 1)
		fprintf(out, "\"%s\": \"%s%" PRIu64 "\"", key, range.name, range.first);
	else
		fprintf(out, "\"%s\": \"%s[%" PRIu64 "-%" PRIu64 "]\"", key, range.name,
			range.first, range.first + range.count - 1);
}

static void
print_nodes(FILE *out, const char *separator, const char *name, uint64_t count)
{
	if (count == 0)
		return;
	fprintf(out, "%s{", separator);
	print_range(out, "name", block(name, 0, count));
	fputc('}', out);
}

static void
print_link(FILE *out, const char *separator, struct range from, struct range to, uint64_t count,
	   uint64_t rate)
{
	fprintf(out, "%s\n    {", separator);
	print_range(out, "from", from);
	fputs(", ", out);
	print_range(out, "to", to);
	if (count > 1)
		fprintf(out, ", \"count\": %" PRIu64, count);
	if (rate != FW_UNLIMITED)
		fprintf(out, ", \"rate\": \"%s\"", fw_rate_text(rate).text);
	fputc('}', out);
}

/* Switches are numbered on through the groups, and then through the planes. */
static void
print_links(FILE *out, const struct shape *shape)
{
	const uint64_t leaves = shape->groups * shape->leaves;

	for (uint64_t leaf = 0; leaf < shape->planes * leaves; leaf++)
		print_link(out, leaf > 0 ? "," : "", block("gpu", leaf % leaves, shape->per_leaf),
			   block(shape->leaf_name, leaf, 1), 1, shape->rate);
	for (uint64_t group = 0; shape->spines > 0 && group < shape->planes * shape->groups;
	     group++)
		print_link(out, ",", block("leaf", group, shape->leaves),
			   block("spine", group, shape->spines), shape->trunks, shape->trunk_rate);
	for (uint64_t plane = 0; shape->tops > 0 && plane < shape->planes; plane++)
		print_link(out, ",", block("spine", plane, shape->groups * shape->spines),
			   block("top", plane, shape->tops), shape->trunks, shape->trunk_rate);
}

static void
print_pod(FILE *out, const struct shape *shape)
{
	const uint64_t accelerators = count_accelerators(shape);
	const uint64_t groups = shape->planes * shape->groups;

	fputs("{\n  \"version\": 1,\n", out);
	if (shape->policy != NULL)
		fprintf(out, "  \"policy\": \"%s\",\n", shape->policy);
	print_nodes(out, "  \"switches\": [", shape->leaf_name, groups * shape->leaves);
	print_nodes(out, ", ", "spine", groups * shape->spines);
	print_nodes(out, ", ", "top", shape->planes * shape->tops);
	print_nodes(out, "],\n  \"accelerators\": [", "gpu", accelerators);
	fputs("],\n  \"links\": [", out);
	print_links(out, shape);
	fprintf(out,
		"\n  ],\n  \"workloads\": [{\"type\": \"write\", \"pattern\": \"all-to-all\", "
		"\"bytes\": \"%s\"}]\n}\n",
		fw_size_text(FW_MIN(POD_KIB / accelerators, MOST_SENDER_KIB) << 10).text);
}

/* The loader has the last word, so that no file is printed that it would refuse. */
static enum exit_status
topo(const struct arguments *arguments)
{
	const struct fw_config_options for_sim = {.mode = FW_MODE_SIM};
	struct fw_error error;
	struct fw_pod *pod;
	struct shape shape;
	size_t length = 0;
	char *text = NULL;
	FILE *out;

	if (read_shape(arguments, &shape, &error) < 0 || check_limits(&shape, &error) < 0)
		return refuse(&error);
	out = open_memstream(&text, &length);
	if (out == NULL) {
		fw_fail(&error, "out of memory");
		return refuse(&error);
	}
	print_pod(out, &shape);
	fclose(out);
	pod = fw_config_parse("the new pod", text, length, &for_sim, &error);
	if (pod != NULL)
		fputs(text, stdout);
	free(text);
	if (pod == NULL)
		return refuse(&error);
	fw_config_free(pod);
	return EXIT_OK;
}

const struct command topo_command = {
	.name = "topo",
	.operands = "KIND",
	.fewest_operands = 1,
	.most_operands = 1,
	.summary = "Print a pod file for a star or a Clos",
	.details = "KIND is star (one switch) or clos (leaves and spines, in two or three tiers).\n"
		   "The pod has a small all-to-all workload.\n",
	.examples = "  flitway topo star --accelerators 72 > pod.json\n"
		    "  flitway topo clos --leaves 4 --spines 8 --per-leaf 8 | flitway sim -\n"
		    "  flitway topo clos --groups 4 --tops 8 --planes 2 --policy global\n",
	.options = {options},
	.run = topo,
};
