/* SPDX-License-Identifier: Apache-2.0 */
/* An engine on several cores: they share its work, and neither their number nor their timing
 * changes a bit. */
#include <stdio.h>

#include "inc/random_faults.h"
#include "runtime/runtime.h"
#include "switch/tunnels.h"

#define RANKS 8
#define TURN (FW_US / 2)

static const struct fw_node_ops *prompt_ops;
static struct fw_node_ops late_ops;
static struct fw_node *stopped;

static struct fw_switch *
switch_at(const struct rig *rig, uint32_t node)
{
	return rig->runtime->instances.newest[node].sw;
}

/* In the simulator, cores would otherwise run their tasks in the instant that they get them. */
static fw_time
poll_late(struct fw_node *node)
{
	const uint64_t turn = node->now / TURN;

	if (node == stopped || fw_subseed(turn, fw_switch_core_of(node)->number) % 2 == 0)
		return (turn + 1) * TURN;
	return prompt_ops->poll(node);
}

static void
make_cores_late(struct rig *rig, struct fw_random *random FW_UNUSED)
{
	for (uint32_t node = RANKS; node < rig->pod->node_count; node++) {
		for (uint32_t number = 0; number < rig->pod->nodes[node].cores; number++) {
			struct fw_node *core = &switch_at(rig, node)->cores[number]->node;

			if (prompt_ops == NULL) {
				prompt_ops = core->ops;
				late_ops = *prompt_ops;
				late_ops.poll = poll_late;
			}
			core->ops = &late_ops;
		}
	}
}

static struct rig *
open_with_cores(const char *pod, uint32_t cores, bool is_keyed)
{
	char setting[32];

	snprintf(setting, sizeof(setting), "switches.0.cores=%u", cores);
	return rig_open(pod, SETTINGS(setting, is_keyed ? rig_keyed() : NULL), cores);
}

/* Each trial is held to the reference, which adds in the order of the ranks. */
static void
the_number_of_cores_changes_no_bit(void **state FW_UNUSED)
{
	static const struct trial_params trials[] = {
		{FW_ALL_REDUCE, .dtype = FW_FP32, .count = 45001, .in_place = true},
		{FW_ALL_REDUCE, .dtype = FW_BF16, .count = 15001},
		{FW_REDUCE, .dtype = FW_FP32, .count = 9003, .root = 5},
		{FW_REDUCE_SCATTER, .dtype = FW_BF16, .count = 5001},
		{FW_ALL_GATHER, .dtype = FW_FP32, .count = 2501},
		{FW_BROADCAST, .dtype = FW_FP32, .count = 9001, .root = 7},
	};

	for (uint32_t variant = 0; variant < 12; variant++) {
		struct rig *rig = open_with_cores(variant % 2 ? rig_two_tiers : rig_star,
						  1 + variant / 4, variant / 2 % 2);
		const struct team *team = rig_team(rig, NULL, RANKS);

		make_cores_late(rig, NULL);
		for (size_t index = 0; index < FW_COUNT(trials); index++)
			trial_run(team, &trials[index]);
		assert_int_equal(rig_close(rig).collectives_moved, 0);
	}
}

static void
rekey_with_late_cores(struct rig *rig, struct fw_random *random)
{
	struct fw_pod_fault fault = FW_NO_FAULT;

	fault.action = FW_ACTION_REKEY;
	fault.vpod = 0;
	fault.key_file = rig_key_file(fw_random_below(random, RIG_KEYS));
	rig_apply_fault(rig, fault);
	make_cores_late(rig, random);
}

static void
faults_and_late_cores_change_no_bit(void **state FW_UNUSED)
{
	const struct fault_setup setups[] = {
		{rig_planes, SETTINGS("switches.0.cores=2"), "sw", make_cores_late},
		{rig_two_tiers, SETTINGS("switches.0.cores=3"), "spine", make_cores_late},
		{rig_planes, SETTINGS(rig_keyed(), "switches.0.cores=3"), "sw",
		 rekey_with_late_cores},
		{rig_two_tiers, SETTINGS(rig_keyed(), "switches.0.cores=2"), "spine",
		 rekey_with_late_cores},
	};

	for (uint64_t seed = 0; seed < FW_COUNT(setups) * seeds(2); seed++)
		run_with_random_faults(&setups[seed % FW_COUNT(setups)], seed);
}

static void
each_core_does_a_share(void **state FW_UNUSED)
{
	const uint64_t count = 65536, bytes = RANKS * count * sizeof(float);

	for (uint32_t cores = 2; cores <= 4; cores++) {
		const bool is_keyed = cores % 2 == 0;
		struct rig *rig = open_with_cores(rig_star, cores, is_keyed);

		trial_run(rig_team(rig, NULL, RANKS),
			  &(struct trial_params){.dtype = FW_FP32, .count = count});
		for (uint32_t number = 0; number < cores; number++) {
			const struct fw_switch_core *core = switch_at(rig, RANKS)->cores[number];
			uint32_t tunnels = 0;

			assert_in_range(fw_switch_engine_counters(core).reduced_bytes,
					bytes / cores * 3 / 4, bytes / cores * 5 / 4);
			FW_CIRCUIT_FOREACH(circuit, &core->tunnels->owner)
				tunnels++;
			assert_int_equal(tunnels, is_keyed ? core->node.link_count : 0);
		}
		assert_int_equal(rig_close(rig).reduced_bytes, bytes);
	}
}

/* The stopped core would otherwise write the old call's blocks into the rings of a new one. */
static void
a_call_that_ends_keeps_its_buffers_until_its_tasks_have_run(void **state FW_UNUSED)
{
	const struct trial_params params = {.dtype = FW_FP32, .count = 16384};
	struct rig *rig = open_with_cores(rig_star, 2, false);
	const struct team *first = rig_meet(rig_team(rig, (const uint16_t[]){0, 2}, 2));
	const struct team *second = rig_meet(rig_team(rig, (const uint16_t[]){4, 6}, 2));
	struct trial *cancelled = trial_create(first, &params);
	struct trial *next = trial_create(second, &params);
	uint64_t held;

	make_cores_late(rig, NULL);
	stopped = &switch_at(rig, RANKS)->cores[1]->node;
	stopped->flush_early = NULL;
	trial_start_rank(cancelled, 0);
	rig_pass(rig, 10 * FW_US);
	held = rig_engine(rig, RANKS)->engine_bytes_in_use;
	assert_true(held > 0);
	rig_cancel(first, 0, &cancelled->calls[0]);
	trial_start(next);
	rig_pass(rig, 10 * FW_US);
	assert_int_equal(rig_engine(rig, RANKS)->collectives_failed, 1);
	assert_int_equal(rig_engine(rig, RANKS)->engine_bytes_in_use, 2 * held);
	stopped = NULL;
	rig_wait(rig);
	trial_check(next);
	trial_destroy(next);
	trial_destroy(cancelled);
	rig_close(rig);
}

/* Results then travel singly, and are copied as they are sent. */
static void
cores_without_slabs_change_no_bit(void **state FW_UNUSED)
{
	for (uint32_t variant = 0; variant < 4; variant++) {
		struct rig *rig = open_with_cores(rig_star, 2, variant / 2);
		struct fw_slab_pool *slabs =
			&switch_at(rig, RANKS)->cores[variant % 2]->node.pool.slabs;
		const struct fw_slab_pool real = *slabs;

		*slabs = (struct fw_slab_pool){0};
		make_cores_late(rig, NULL);
		trial_run(rig_team(rig, NULL, 4),
			  &(struct trial_params){.dtype = FW_FP32, .count = 40000});
		*slabs = real;
		assert_int_equal(rig_close(rig).collectives_moved, 0);
	}
}

int
main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_number_of_cores_changes_no_bit),
		cmocka_unit_test(faults_and_late_cores_change_no_bit),
		cmocka_unit_test(each_core_does_a_share),
		cmocka_unit_test(a_call_that_ends_keeps_its_buffers_until_its_tasks_have_run),
		cmocka_unit_test(cores_without_slabs_change_no_bit),
	};

	if (count > 1)
		cmocka_set_test_filter(arguments[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
