/* SPDX-License-Identifier: Apache-2.0 */
#include "chaos/random_pod.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"

#define MOST_ACCELERATORS 8
#define REGION (64 << 10)    /* of every memory, for each workload */
#define MOST_ELEMENTS 150000 /* of a collective, which then needs several stripes and windows */
#define KEY_DIGITS 64
#define NO_RATE_ONE_IN 7

#define PICK(maker, ...)                                  \
	(((const char *[]){__VA_ARGS__})[fw_random_below( \
		&(maker)->random, FW_COUNT(((const char *[]){__VA_ARGS__})))])

struct maker {
	struct fw_random random;
	const char *folder;
	json_t *switches, *links, *vpods, *workloads;
	unsigned int accelerators;
	bool has_direct_link, has_few_credits, has_no_rate;
	const char *mtu;
	struct fw_error *error;
	int result;
};

/* Accelerators by number. */
struct members {
	unsigned int items[MOST_ACCELERATORS], count;
};

static unsigned int
between(struct maker *maker, unsigned int least, unsigned int most)
{
	return least + fw_random_below(&maker->random, most - least + 1);
}

static bool
one_in(struct maker *maker, unsigned int count)
{
	return fw_random_below(&maker->random, count) == 0;
}

static void
set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, json_string(text));
}

static void
set_number(json_t *object, const char *key, unsigned int number)
{
	json_object_set_new(object, key, json_integer(number));
}

static void
write_file(struct maker *maker, const char *name, const void *bytes, size_t length)
{
	char *path = fw_format("%s/%s", maker->folder, name);
	const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (file < 0 || write(file, bytes, length) != (ssize_t)length)
		maker->result = fw_fail(maker->error, "%s: %s", path, strerror(errno));
	if (file >= 0)
		close(file);
	free(path);
}

static void
add_switches(struct maker *maker, json_t *names)
{
	json_t *entry = json_pack("{so}", "name", names);

	if (one_in(maker, 6))
		set_number(entry, "cores", 2);
	/* A small engine has short windows, and sends members back to begin again. */
	if (one_in(maker, 3))
		json_object_set_new(entry, "pipeline",
				    json_pack("[{ssssss}]", "stage", "collectives", "groups",
					      PICK(maker, "1", "2", "64"), "memory",
					      PICK(maker, "64KiB", "64KiB", "256KiB", "4MiB")));
	json_array_append_new(maker->switches, entry);
}

static void
add_links(struct maker *maker, json_t *from, json_t *to)
{
	json_t *entry = json_pack("{sososs}", "from", from, "to", to, "mtu", maker->mtu);

	if (one_in(maker, 5))
		set_number(entry, "count", 2);
	if (maker->has_few_credits)
		set_text(entry, "credits", PICK(maker, "1", "2", "4", "8", "16", "64"));
	if (maker->has_no_rate)
		set_text(entry, "rate", "unlimited");
	json_array_append_new(maker->links, entry);
}

/* Leaves are `leaf` followed by a number. Each gets its share of the accelerators, in order. */
static void
attach_accelerators(struct maker *maker, const char *leaf, unsigned int leaves)
{
	for (unsigned int index = 0; index < leaves; index++)
		add_links(maker,
			  json_sprintf("gpu[%u-%u]", index * maker->accelerators / leaves,
				       (index + 1) * maker->accelerators / leaves - 1),
			  json_sprintf("%s%u", leaf, index));
}

static void
make_planes_of(struct maker *maker, unsigned int planes)
{
	maker->accelerators = between(maker, 2, 6);
	add_switches(maker, json_sprintf("sw[0-%u]", planes - 1));
	add_links(maker, json_sprintf("gpu[0-%u]", maker->accelerators - 1),
		  json_sprintf("sw[0-%u]", planes - 1));
}

static void
make_one_switch(struct maker *maker)
{
	make_planes_of(maker, 1);
}

static void
make_planes(struct maker *maker)
{
	make_planes_of(maker, one_in(maker, 4) ? 3 : 2);
}

static void
make_two_tiers(struct maker *maker)
{
	const unsigned int planes = one_in(maker, 4) ? 2 : 1;
	const unsigned int leaves = between(maker, 2, 4 - planes);
	const unsigned int spines = between(maker, 1, 4 - planes);

	maker->accelerators = between(maker, leaves, MOST_ACCELERATORS / planes);
	for (unsigned int plane = 0; plane < planes; plane++) {
		const char *leaf = plane == 0 ? "a-leaf" : "b-leaf";

		add_switches(maker, json_sprintf("%s[0-%u]", leaf, leaves - 1));
		add_switches(maker, json_sprintf("%c-spine[0-%u]", *leaf, spines - 1));
		attach_accelerators(maker, leaf, leaves);
		add_links(maker, json_sprintf("%s[0-%u]", leaf, leaves - 1),
			  json_sprintf("%c-spine[0-%u]", *leaf, spines - 1));
	}
}

/* A fat tree of two halves: each top switch has one spine in each. */
static void
make_three_tiers(struct maker *maker)
{
	const unsigned int leaves = between(maker, 2, 3);

	maker->accelerators = between(maker, leaves, 5);
	add_switches(maker, json_sprintf("leaf[0-%u]", leaves - 1));
	add_switches(maker, json_string("spine[0-3],top[0-1]"));
	attach_accelerators(maker, "leaf", leaves);
	add_links(maker, json_string("leaf0"), json_string("spine[0-1]"));
	add_links(maker, json_sprintf("leaf[1-%u]", leaves - 1), json_string("spine[2-3]"));
	add_links(maker, json_string("spine[0,2]"), json_string("top0"));
	add_links(maker, json_string("spine[1,3]"), json_string("top1"));
}

static void
make_direct_links(struct maker *maker)
{
	maker->has_direct_link = true;
	if (one_in(maker, 2)) {
		make_planes_of(maker, between(maker, 1, 2));
		add_links(maker, json_string("gpu0"), json_string("gpu1"));
		return;
	}
	maker->accelerators = between(maker, 2, 4);
	add_links(maker, json_sprintf("gpu[0-%u]", maker->accelerators - 1),
		  json_sprintf("gpu[0-%u]", maker->accelerators - 1));
}

/* Switches of one tier, in any order, so that some need a root for their routes. */
static void
make_chain_or_ring(struct maker *maker)
{
	const unsigned int count = between(maker, 2, 4), gap = between(maker, 0, count - 1);
	const bool is_ring = count > 2 && one_in(maker, 2);

	maker->accelerators = between(maker, count, 5);
	add_switches(maker, json_sprintf("sw[0-%u]", count - 1));
	attach_accelerators(maker, "sw", count);
	for (unsigned int index = 0; index < count; index++) {
		if (is_ring || index != gap)
			add_links(maker, json_sprintf("sw%u", index),
				  json_sprintf("sw%u", index + 1 < count ? index + 1 : 0));
	}
}

static void (*const shapes[])(struct maker *) = {
	make_one_switch,  make_one_switch,   make_planes,	 make_planes,
	make_planes,	  make_two_tiers,    make_two_tiers,	 make_two_tiers,
	make_three_tiers, make_direct_links, make_chain_or_ring,
};

static struct members
shuffled(struct maker *maker, struct members members)
{
	for (unsigned int index = 1; index < members.count; index++) {
		const unsigned int other = between(maker, 0, index), item = members.items[index];

		members.items[index] = members.items[other];
		members.items[other] = item;
	}
	return members;
}

static json_t *
names_of(const struct members *members, unsigned int first, unsigned int count)
{
	json_t *names = json_array();

	for (unsigned int index = first; index < first + count; index++)
		json_array_append_new(names, json_sprintf("gpu%u", members->items[index]));
	return names;
}

/* Often only a few take part, so that a fault of the others has bystanders. */
static void
choose_ends(struct maker *maker, json_t *workload, const struct members *members)
{
	const bool is_split = one_in(maker, 2);
	const unsigned int senders =
		is_split ? between(maker, 1, members->count - 1) : members->count;

	json_object_set_new(workload, "from", names_of(members, 0, senders));
	json_object_set_new(
		workload, "to",
		is_split ? names_of(members, senders, between(maker, 1, members->count - senders))
			 : names_of(members, 0, members->count));
	set_number(workload, "address", json_array_size(maker->workloads) * REGION);
	if (!one_in(maker, 3))
		set_text(workload, "window", PICK(maker, "1", "2", "4", "16", "64"));
}

static void
describe_transfer(struct maker *maker, json_t *workload, const struct members *members)
{
	const unsigned int size = one_in(maker, 3)   ? between(maker, 1, 256)
				  : one_in(maker, 3) ? 64 * between(maker, 1, 3)
						     : 256;
	const unsigned int requests = between(maker, 20, 2000 / members->count);

	set_text(workload, "type", PICK(maker, "write", "read"));
	choose_ends(maker, workload, members);
	set_number(workload, "size", size);
	set_number(workload, "bytes", requests * size);
	set_text(workload, "span", PICK(maker, "4KiB", "16KiB", "64KiB"));
	if (size % 64 == 0 && one_in(maker, 2)) {
		set_number(workload, "burst", between(maker, 2, 32));
		set_text(workload, "pattern", PICK(maker, "all-to-all", "ring"));
	} else {
		set_text(workload, "pattern",
			 PICK(maker, "all-to-all", "all-to-all", "random", "ring"));
	}
}

static void
describe_atomics(struct maker *maker, json_t *workload, const struct members *members)
{
	set_text(workload, "type", "atomic");
	choose_ends(maker, workload, members);
	set_text(workload, "op", PICK(maker, "add", "add", "add", "xor"));
	set_text(workload, "width", PICK(maker, "16", "32", "64"));
	set_number(workload, "count", between(maker, 4, 200 / members->count));
}

/* Floats of all sizes, whose sum depends on the order of adding. */
static void
write_inputs(struct maker *maker, json_t *workload, unsigned int ranks, size_t count)
{
	const size_t number = json_array_size(maker->workloads);
	float *input = fw_calloc(count, sizeof(*input));

	for (unsigned int rank = 0; rank < ranks; rank++) {
		char *name = fw_format("input%zu-%u.bin", number, rank);

		for (size_t index = 0; index < count; index++) {
			const double scale = 1 << between(maker, 0, 20);

			input[index] = (float)((fw_random_unit(&maker->random) - 0.5) * scale);
		}
		write_file(maker, name, input, count * sizeof(*input));
		free(name);
	}
	json_object_set_new(workload, "input", json_sprintf("input%zu-{rank}.bin", number));
	set_text(workload, "dtype", "fp32");
	free(input);
}

static void
describe_collective(struct maker *maker, json_t *workload, const struct members *members)
{
	const char *type =
		PICK(maker, "all-reduce", "all-reduce", "all-reduce", "reduce", "reduce-scatter",
		     "all-gather", "broadcast", "all-to-all", "barrier");
	const unsigned int ranks = between(maker, 2, members->count);
	const bool is_large = one_in(maker, 4);
	const unsigned int count = between(maker, 1,
					   (is_large	       ? MOST_ELEMENTS
					    : one_in(maker, 2) ? 24000
							       : 300) /
						   ranks);
	const bool scatters =
		strcmp(type, "reduce-scatter") == 0 || strcmp(type, "all-to-all") == 0;

	set_text(workload, "type", type);
	json_object_set_new(workload, "members", names_of(members, 0, ranks));
	set_number(workload, "repeat", between(maker, 1, is_large ? 2 : count < 300 ? 24 : 8));
	if (strcmp(type, "all-to-all") != 0)
		set_text(workload, "algorithm", PICK(maker, "switch", "switch", "ring"));
	if (strcmp(type, "barrier") == 0)
		return;
	if (strcmp(type, "reduce") == 0 || strcmp(type, "broadcast") == 0)
		set_number(workload, "root", between(maker, 0, ranks - 1));
	json_object_set_new(workload, "in_place", json_boolean(one_in(maker, 2)));
	if (one_in(maker, 2)) {
		write_inputs(maker, workload, ranks, (size_t)count * (scatters ? ranks : 1));
		return;
	}
	set_number(workload, "count", count);
	set_text(workload, "dtype", PICK(maker, "int8", "int32", "uint64", "bf16", "fp16", "fp64"));
	if (strstr(type, "reduce") != NULL)
		set_text(workload, "op", PICK(maker, "sum", "sum", "prod", "min", "max", "avg"));
}

static void
add_workloads(struct maker *maker, const struct members *members, unsigned int count)
{
	static void (*const kinds[])(struct maker *, json_t *, const struct members *) = {
		describe_transfer,   describe_transfer,	  describe_transfer,   describe_atomics,
		describe_collective, describe_collective, describe_collective,
	};

	while (count-- > 0) {
		const struct members order = shuffled(maker, *members);
		json_t *workload = json_object();

		kinds[between(maker, 0, FW_COUNT(kinds) - 1)](maker, workload, &order);
		set_number(workload, "vc", one_in(maker, 2) ? 0 : between(maker, 0, 3));
		json_object_set_new(workload, "timeout",
				    json_sprintf("%uus", between(maker, 600, 1000)));
		/* Some begin in the midst of the faults, and some when those are over. */
		if (one_in(maker, 4))
			json_object_set_new(workload, "start",
					    json_sprintf("%uus", between(maker, 1, 120)));
		json_array_append_new(maker->workloads, workload);
	}
}

static void
add_vpod(struct maker *maker, const struct members *members, bool is_keyed, bool rekeys)
{
	const size_t number = json_array_size(maker->vpods);
	json_t *vpod = json_pack("{soso}", "name", json_sprintf("tenant%zu", number), "members",
				 names_of(members, 0, members->count));
	char *name = fw_format("tenant%zu.key", number), key[KEY_DIGITS];

	for (size_t index = 0; index < sizeof(key); index++)
		key[index] = "0123456789abcdef"[between(maker, 0, 15)];
	if (is_keyed) {
		write_file(maker, name, key, sizeof(key));
		set_text(vpod, "key_file", name);
	}
	if (is_keyed && rekeys)
		set_number(vpod, "rekey_after", 64);
	json_array_append_new(maker->vpods, vpod);
	free(name);
}

static void
add_tenants(struct maker *maker, enum keying keying)
{
	const bool has_two =
		maker->accelerators >= 4 && !maker->has_direct_link && one_in(maker, 3);
	const bool seed_has_key = one_in(maker, 2), rekeys = one_in(maker, 4);
	const bool is_open = !has_two && one_in(maker, 2), has_plain_neighbour = one_in(maker, 2);
	const bool is_keyed = keying == KEYS_ALWAYS || (keying == KEYS_BY_SEED && seed_has_key);
	struct members all = {.count = maker->accelerators}, second = {0};

	for (unsigned int index = 0; index < all.count; index++)
		all.items[index] = index;
	if (has_two) {
		all = shuffled(maker, all);
		second.count = between(maker, 2, all.count - 2);
		all.count -= second.count;
		memcpy(second.items, all.items + all.count, second.count * sizeof(*second.items));
		add_vpod(maker, &second, is_keyed && !has_plain_neighbour, false);
		add_workloads(maker, &second, between(maker, 1, 2));
	}
	add_vpod(maker, &all, is_keyed, rekeys);
	add_workloads(maker, &all, between(maker, 2, 4) - has_two);
	if (is_open && !is_keyed)
		json_array_clear(maker->vpods);
}

int
write_random_pod(const char *folder, uint64_t seed, enum keying keying, struct fw_error *error)
{
	struct maker maker = {
		.random = {fw_subseed(seed, 0)},
		.folder = folder,
		.switches = json_array(),
		.links = json_array(),
		.vpods = json_array(),
		.workloads = json_array(),
		/* Such links lay out runs and hold answers as those of real processes do. */
		.has_no_rate = seed % NO_RATE_ONE_IN == 0,
		.error = error,
	};
	json_t *pod = json_object();
	char *text;

	maker.has_few_credits = one_in(&maker, 4);
	maker.mtu = PICK(&maker, "9000", "9000", "1500", "658");
	set_text(pod, "policy",
		 PICK(&maker, "symmetric", "symmetric", "flow-hash", "spray", "global"));
	set_text(pod, "lifetime", PICK(&maker, "200us", "300us", "500us"));
	set_text(pod, "outage", PICK(&maker, "0", "0", "100us", "400us"));
	shapes[between(&maker, 0, FW_COUNT(shapes) - 1)](&maker);
	add_tenants(&maker, keying);
	json_object_set_new(pod, "accelerators",
			    json_pack("[{soss}]", "name",
				      json_sprintf("gpu[0-%u]", maker.accelerators - 1), "memory",
				      "1MiB"));
	json_object_set_new(pod, "switches", maker.switches);
	json_object_set_new(pod, "links", maker.links);
	if (json_array_size(maker.vpods) > 0)
		json_object_set(pod, "vpods", maker.vpods);
	json_decref(maker.vpods);
	json_object_set_new(pod, "workloads", maker.workloads);
	text = json_dumps(pod, JSON_INDENT(1));
	write_file(&maker, "pod.json", text, strlen(text));
	free(text);
	json_decref(pod);
	return maker.result;
}

static int
remove_entry(const char *path, const struct stat *status FW_UNUSED, int type FW_UNUSED,
	     struct FTW *place FW_UNUSED)
{
	return remove(path);
}

void
remove_folder(const char *folder)
{
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
