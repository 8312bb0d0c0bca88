/* SPDX-License-Identifier: Apache-2.0 */
/* Routes reach every accelerator without a credit cycle, and searches keep to the graph. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "pod/graph.h"

#include <cmocka.h>

#define SEEDS 2000
#define SMALL 64 /* links in a pod whose routes are followed one by one */

/* A direction of a link is 2 x link + the sender's side. Bit n of `waits_for` is direction n. */
struct walk {
	unsigned __int128 waits_for[2 * SMALL];
	uint32_t most_hops;
	fw_time longest_delay;
};

/* IDs run against the order of the nodes, so that mixing the two up shows. */
static struct fw_pod *
make_pod(uint32_t accelerators, uint32_t switches)
{
	struct fw_pod *pod = fw_calloc(1, sizeof(*pod));

	pod->accelerator_count = accelerators;
	pod->node_count = accelerators + switches;
	pod->nodes = fw_calloc(pod->node_count, sizeof(*pod->nodes));
	for (uint32_t i = 0; i < pod->node_count; i++) {
		struct fw_pod_node *node = &pod->nodes[i];

		node->kind = i < accelerators ? FW_NODE_ACCELERATOR : FW_NODE_SWITCH;
		node->id = i < accelerators ? accelerators - 1 - i : i - accelerators;
		snprintf(node->name, sizeof(node->name), "n%u", i);
	}
	return pod;
}

static void
join(struct fw_pod *pod, uint32_t from, uint32_t to, fw_time delay)
{
	pod->links = fw_grow(pod->links, pod->link_count, sizeof(*pod->links));
	pod->links[pod->link_count] = (struct fw_pod_link){
		.nodes = {from, to},
		.ports = {pod->nodes[from].links.count, pod->nodes[to].links.count},
		.delay = delay,
	};
	fw_index_list_add(&pod->nodes[from].links, pod->link_count);
	fw_index_list_add(&pod->nodes[to].links, pod->link_count++);
}

static void
route(struct fw_pod *pod)
{
	struct fw_error error;

	if (fw_pod_route(pod, &error) < 0)
		fail_msg("%s", error.text);
}

static const struct fw_index_list *
next_hops(const struct fw_pod *pod, uint32_t node, uint32_t destination)
{
	return fw_routes_to(&pod->nodes[node].routes, pod->nodes[destination].id);
}

/* Takes every route from `source` to `destination`. */
static void
follow(const struct fw_pod *pod, uint32_t source, uint32_t destination, struct walk *walk)
{
	struct step {
		uint32_t node, came_by, hops;
		fw_time delay;
	} stack[SMALL * SMALL] = {{source, FW_NONE, 0, 0}};

	for (size_t depth = 1; depth > 0;) {
		struct step step = stack[--depth];
		const struct fw_index_list *ports = next_hops(pod, step.node, destination);

		if (step.node == destination) {
			walk->most_hops = FW_MAX(walk->most_hops, step.hops);
			walk->longest_delay = FW_MAX(walk->longest_delay, step.delay);
			continue;
		}
		assert_true(step.hops == 0 || pod->nodes[step.node].kind == FW_NODE_SWITCH);
		assert_true(step.hops < pod->node_count);
		assert_true(ports->count > 0);
		for (uint32_t i = 0; i < ports->count; i++) {
			uint32_t index = pod->nodes[step.node].links.items[ports->items[i]];
			const struct fw_pod_link *link = &pod->links[index];
			unsigned int side = fw_link_side(link, step.node);

			if (step.came_by != FW_NONE)
				walk->waits_for[step.came_by] |= (unsigned __int128)1
								 << (2 * index + side);
			stack[depth++] = (struct step){link->nodes[!side], 2 * index + side,
						       step.hops + 1, step.delay + link->delay};
		}
	}
}

/* Strikes out directions that wait for none of the rest. A cycle is what stays. */
static bool
has_cycle(const struct walk *walk)
{
	unsigned __int128 left = ~(unsigned __int128)0, before;

	do {
		before = left;
		for (unsigned int i = 0; i < 2 * SMALL; i++)
			if ((walk->waits_for[i] & left) == 0)
				left &= ~((unsigned __int128)1 << i);
	} while (left != before);
	return left != 0;
}

static void
assert_sound(const struct fw_pod *pod)
{
	struct walk walk = {0};

	assert_true(pod->link_count <= SMALL);
	for (uint32_t source = 0; source < pod->accelerator_count; source++)
		for (uint32_t destination = 0; destination < pod->accelerator_count; destination++)
			follow(pod, source, destination, &walk);
	assert_false(has_cycle(&walk));
	assert_int_equal(pod->most_hops, walk.most_hops);
	assert_int_equal(pod->longest_delay, walk.longest_delay);
}

static struct fw_pod *
make_clos(uint32_t leaves, uint32_t per_leaf, uint32_t spines, uint32_t trunks)
{
	uint32_t accelerators = leaves * per_leaf;
	struct fw_pod *pod = make_pod(accelerators, spines + leaves);

	/* Spines come first, so the order cannot be taken from the file. */
	for (uint32_t i = 0; i < accelerators; i++)
		join(pod, i, accelerators + spines + i / per_leaf, 1);
	for (uint32_t leaf = 0; leaf < leaves; leaf++)
		for (uint32_t trunk = 0; trunk < spines * trunks; trunk++)
			join(pod, accelerators + spines + leaf, accelerators + trunk / trunks, 10);
	return pod;
}

static void
the_cycle_check_sees_a_cycle(void **state FW_UNUSED)
{
	struct walk walk = {.waits_for = {1 << 1, 1 << 2}};

	assert_false(has_cycle(&walk));
	walk.waits_for[2] = 1 << 0;
	assert_true(has_cycle(&walk));
}

static void
a_full_star_has_one_port_for_each(void **state FW_UNUSED)
{
	struct fw_pod *pod = make_pod(FW_MAX_ACCELERATORS, 1);

	for (uint32_t i = 0; i < FW_MAX_ACCELERATORS; i++)
		join(pod, i, FW_MAX_ACCELERATORS, i);
	route(pod);
	for (uint32_t i = 0; i < FW_MAX_ACCELERATORS; i++) {
		assert_int_equal(next_hops(pod, FW_MAX_ACCELERATORS, i)->count, 1);
		assert_int_equal(next_hops(pod, FW_MAX_ACCELERATORS, i)->items[0], i);
		assert_int_equal(pod->nodes[i].routes.group_count, 2);
	}
	assert_int_equal(pod->most_hops, 2);
	assert_int_equal(pod->longest_delay, 1023 + 1022);
	fw_pod_destroy(pod);
}

static void
a_full_clos_uses_every_trunk(void **state FW_UNUSED)
{
	struct fw_pod *pod = make_clos(32, 32, 16, 2);
	uint32_t spine = 1024, leaf = 1024 + 16;

	route(pod);
	for (uint32_t i = 0; i < 1024; i++) {
		assert_int_equal(next_hops(pod, leaf, i)->count, i < 32 ? 1 : 32);
		assert_int_equal(next_hops(pod, spine, i)->count, 2);
	}
	assert_int_equal(pod->nodes[leaf].routes.group_count, 1 + 32 + 1);
	assert_int_equal(pod->most_hops, 4);
	assert_int_equal(pod->longest_delay, 22);
	fw_pod_destroy(pod);
}

static void
accelerators_use_every_plane_or_a_direct_link(void **state FW_UNUSED)
{
	struct fw_pod *pod = make_pod(3, 2);

	for (uint32_t i = 0; i < 6; i++)
		join(pod, i / 2, 3 + i % 2, 1);
	join(pod, 0, 2, 1);
	route(pod);
	assert_sound(pod);
	assert_int_equal(next_hops(pod, 0, 1)->count, 2);
	assert_int_equal(next_hops(pod, 0, 2)->count, 1);
	assert_int_equal(next_hops(pod, 0, 2)->items[0], 2);
	assert_int_equal(fw_routes_to(&pod->nodes[3].routes, 500)->count, 0);
	fw_pod_destroy(pod);
}

static void
a_ring_of_switches_has_no_credit_cycle(void **state FW_UNUSED)
{
	struct fw_pod *pod = make_pod(5, 5);

	for (uint32_t i = 0; i < 5; i++) {
		join(pod, i, 5 + i, 1);
		join(pod, 5 + i, 5 + (i + 1) % 5, 1);
	}
	route(pod);
	assert_sound(pod);
	fw_pod_destroy(pod);
}

/* By level and index, the middle switch is the lowest, and no route may dip through it. */
static void
a_chain_with_a_valley_is_reordered(void **state FW_UNUSED)
{
	struct fw_pod *pod = make_pod(3, 3);

	for (uint32_t i = 0; i < 3; i++)
		join(pod, i, 3 + i, 1);
	join(pod, 4, 3, 1);
	join(pod, 3, 5, 1);
	route(pod);
	assert_sound(pod);
	assert_int_equal(pod->most_hops, 4);
	fw_pod_destroy(pod);
}

static void
gaps_are_named(void **state FW_UNUSED)
{
	struct fw_pod *chain = make_pod(3, 0), *spare = make_pod(2, 1);
	struct fw_error error;

	join(chain, 0, 1, 0);
	join(chain, 1, 2, 0);
	assert_int_equal(fw_pod_route(chain, &error), -1);
	assert_string_equal(error.text, "no path joins n0 and n2; only switches forward");
	join(spare, 0, 1, 0);
	assert_int_equal(fw_pod_route(spare, &error), -1);
	assert_string_equal(error.text, "n2 has no link");
	fw_pod_destroy(chain);
	fw_pod_destroy(spare);
}

/* One or two planes, each a random tree with more links added. Every accelerator is on both. */
static struct fw_pod *
make_random_pod(struct fw_random *random)
{
	uint32_t accelerators = 2 + fw_random_below(random, 6),
		 size = 1 + fw_random_below(random, 9);
	uint32_t planes = 1 + fw_random_below(random, 2), switches = planes * size;
	struct fw_pod *pod = make_pod(accelerators, switches);
	uint32_t shuffled[2 * 9] = {0};

	for (uint32_t i = 0; i < switches; i++) {
		uint32_t other = fw_random_below(random, i + 1);

		shuffled[i] = shuffled[other];
		shuffled[other] = accelerators + i;
	}
	for (const uint32_t *plane = shuffled; plane < shuffled + switches; plane += size) {
		for (uint32_t i = 1; i < size; i++)
			join(pod, plane[i], plane[fw_random_below(random, i)],
			     fw_random_below(random, 99));
		for (uint32_t i = 0; i < accelerators; i++)
			join(pod, i, plane[fw_random_below(random, size)],
			     fw_random_below(random, 99));
	}
	for (uint32_t extra = fw_random_below(random, 16); extra > 0; extra--) {
		uint32_t from = fw_random_below(random, pod->node_count);
		uint32_t to = fw_random_below(random, pod->node_count);

		if (from != to)
			join(pod, from, to, fw_random_below(random, 99));
	}
	return pod;
}

static void
any_connected_pod_delivers_without_a_cycle(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct fw_pod *pod = make_random_pod(&(struct fw_random){fw_mix(seed)});

		route(pod);
		assert_sound(pod);
		fw_pod_destroy(pod);
	}
}

/* Switches 3, 4 and 5 are a triangle with accelerators 0, 1 and 2. Switch 6 hangs on 2 alone. */
static struct fw_pod *
make_triangle(void)
{
	struct fw_pod *pod = make_pod(3, 4);

	for (uint32_t corner = 0; corner < 3; corner++)
		join(pod, 3 + corner, 3 + (corner + 1) % 3, 0);
	for (uint32_t corner = 0; corner < 3; corner++)
		join(pod, corner, 3 + corner, 0);
	join(pod, 2, 6, 0);
	route(pod);
	return pod;
}

#define assert_by_node(found, ...) \
	assert_memory_equal(found, ((uint32_t[7]){__VA_ARGS__}), sizeof(uint32_t[7]))

static void
a_search_passes_only_switches_and_live_links(void **state FW_UNUSED)
{
	struct fw_pod *pod = make_triangle();
	struct fw_bfs bfs = {.pod = pod};

	fw_bfs_run(&bfs, 0, 1);
	assert_by_node(bfs.distance, 0, 3, 3, 1, 2, 2, FW_NONE);
	bfs.dead = (const bool[7]){true};
	fw_bfs_run(&bfs, 0, 1);
	assert_by_node(bfs.distance, 0, 4, 3, 1, 3, 2, FW_NONE);
	/* No route takes the way round the dead link. */
	bfs.by_routes = true;
	fw_bfs_run(&bfs, 0, 1);
	assert_by_node(bfs.distance, 0, FW_NONE, 3, 1, FW_NONE, 2, FW_NONE);
	fw_pod_destroy(pod);
}

static void
tiers_and_components_are_numbered(void **state FW_UNUSED)
{
	struct fw_pod *pod = make_triangle();
	uint32_t *found = fw_pod_tiers(pod);

	assert_by_node(found, 0, 0, 0, 1, 1, 1, 1);
	assert_int_equal(fw_pod_components(pod, NULL, found), 2);
	assert_by_node(found, FW_NONE, FW_NONE, FW_NONE, 0, 0, 0, 1);
	assert_int_equal(fw_pod_components(pod, (const bool[7]){true, true}, found), 3);
	assert_by_node(found, FW_NONE, FW_NONE, FW_NONE, 0, 1, 0, 2);
	free(found);
	fw_pod_destroy(pod);
}

/* The keyed members, n0 and n1, meet at n4. Only n2 and n3 are in the second plane. */
static void
every_trunk_of_a_keyed_members_plane_is_secure(void **state FW_UNUSED)
{
	static const struct {
		uint32_t from, to;
		bool secure;
	} links[] = {{0, 4, true}, {1, 4, true},  {2, 4, false}, {3, 5, false}, {4, 5, true},
		     {5, 6, true}, {2, 7, false}, {3, 8, false}, {7, 8, false}};
	struct fw_pod *pod = make_pod(4, 5);

	pod->vpod_count = 2;
	pod->vpods = fw_calloc(pod->vpod_count, sizeof(*pod->vpods));
	pod->vpods[1].key_file = fw_format("never opened");
	pod->vpod_of_id[pod->nodes[0].id] = pod->vpod_of_id[pod->nodes[1].id] = 1;
	for (size_t i = 0; i < FW_COUNT(links); i++)
		join(pod, links[i].from, links[i].to, 0);
	route(pod);
	for (size_t i = 0; i < FW_COUNT(links); i++)
		assert_int_equal(pod->links[i].secure, links[i].secure);
	fw_pod_destroy(pod);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_cycle_check_sees_a_cycle),
		cmocka_unit_test(a_full_star_has_one_port_for_each),
		cmocka_unit_test(a_full_clos_uses_every_trunk),
		cmocka_unit_test(accelerators_use_every_plane_or_a_direct_link),
		cmocka_unit_test(a_ring_of_switches_has_no_credit_cycle),
		cmocka_unit_test(a_chain_with_a_valley_is_reordered),
		cmocka_unit_test(gaps_are_named),
		cmocka_unit_test(every_trunk_of_a_keyed_members_plane_is_secure),
		cmocka_unit_test(any_connected_pod_delivers_without_a_cycle),
		cmocka_unit_test(a_search_passes_only_switches_and_live_links),
		cmocka_unit_test(tiers_and_components_are_numbered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
