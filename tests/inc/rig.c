/* SPDX-License-Identifier: Apache-2.0 */
#include "inc/rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "config/config.h"
#include "runtime/runtime.h"
#include "scenario/faults.h"
#include "scenario/run.h"
#include "sim/sim.h"

const char rig_star[] = RIG_POD("sw0", RIG_LINK("gpu[0-7]", "sw0"));
const char rig_planes[] = RIG_POD("sw[0-2]", RIG_LINK("gpu[0-7]", "sw[0-2]"));
const char rig_two_tiers[] =
	RIG_POD("leaf[0-2],spine[0-1]",
		RIG_LINK("gpu[0-2]", "leaf0") RIG_LINK("gpu[3-6]", "leaf1")
			RIG_LINK("gpu7", "leaf2") RIG_LINK("leaf[0-2]", "spine[0-1]"));
const char rig_three_tiers[] =
	RIG_POD("leaf[0-1],spine[0-3],top[0-1]",
		RIG_LINK("gpu[0-2]", "leaf0") RIG_LINK("gpu[3-7]", "leaf1")
			RIG_LINK("leaf0", "spine[0-1]") RIG_LINK("leaf1", "spine[2-3]")
				RIG_LINK("spine[0,2]", "top0") RIG_LINK("spine[1,3]", "top1"));

static struct fw_context *
context_of(const struct rig *rig, uint16_t id)
{
	return rig->runtime->contexts[rig->pod->node_of_id[id]];
}

/* Before a call on a member. */
static void
enter(const struct rig *rig, uint16_t id)
{
	struct fw_context *context = context_of(rig, id);

	context->node->now = fw_sim_now(rig->sim);
	context->wake(context);
}

void
rig_pass(struct rig *rig, fw_time time)
{
	rig->horizon += time;
	assert_false(fw_sim_advance(rig->sim, rig->horizon));
}

struct rig *
rig_open(const char *pod, const char *const *settings, uint64_t seed)
{
	const struct fw_runtime_options options = {.seed = seed,
						   .entropy = seed,
						   .duration = FW_NEVER,
						   .serve = true,
						   .isolated = true};
	struct fw_config_options config = {.mode = FW_MODE_SIM, .settings = settings};
	struct rig *rig = fw_calloc(1, sizeof(*rig));
	struct fw_error error;

	while (settings != NULL && settings[config.setting_count] != NULL)
		config.setting_count++;
	rig->pod = fw_config_parse("rig", pod, strlen(pod), &config, &error);
	rig->runtime = rig->pod == NULL ? NULL : fw_scenario_run_create(rig->pod, &options, &error);
	if (rig->runtime == NULL) {
		print_error("%s\n", error.text);
		abort();
	}
	rig->seed = seed;
	rig->sim = fw_sim_create(rig->runtime);
	for (uint32_t id = 0; id < rig->pod->accelerator_count; id++)
		rig->members[id] = fw_member_create(context_of(rig, id)->accelerator);
	while (fw_runtime_elapsed(rig->runtime, fw_sim_now(rig->sim)) == FW_NEVER)
		rig_pass(rig, FW_US);
	return rig;
}

static bool
holds_buffers(const struct rig *rig)
{
	for (uint32_t node = rig->pod->accelerator_count; node < rig->pod->node_count; node++) {
		if (rig->runtime->instances.newest[node].sw->engine != NULL &&
		    rig_engine(rig, node)->engine_bytes_in_use > 0)
			return true;
	}
	return false;
}

struct fw_engine_counters
rig_close(struct rig *rig)
{
	struct fw_engine_counters total = {0};

	for (fw_time passed = 0; passed < FW_MS && holds_buffers(rig); passed += 10 * FW_US)
		rig_pass(rig, 10 * FW_US);
	fw_runtime_stop(rig->runtime);
	fw_sim_run(rig->sim, NULL);
	for (uint32_t node = rig->pod->accelerator_count; node < rig->pod->node_count; node++) {
#define ADD_COUNTER(name, help) total.name += rig->runtime->results->nodes[node].engine.name;
		FW_ENGINE_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
	}
	for (struct team *team; (team = rig->teams) != NULL; free(team)) {
		for (uint32_t rank = 0; rank < team->ranks; rank++)
			fw_group_destroy(team->groups[rank]);
		rig->teams = team->next;
	}
	for (uint32_t id = 0; id < rig->pod->accelerator_count; id++)
		fw_member_destroy(rig->members[id]);
	fw_scenario_run_destroy(rig->runtime);
	fw_sim_destroy(rig->sim);
	fw_config_free(rig->pod);
	free(rig);
	assert_int_equal(total.engine_bytes_in_use, 0);
	return total;
}

static void
join_team(struct team *team, uint32_t rank)
{
	struct fw_error error;

	team->groups[rank] = fw_group_create(team->rig->members[team->ids[rank]], team->ids,
					     team->ranks, team->label, &error);
	if (team->groups[rank] == NULL)
		fail_msg("%s", error.text);
	assert_int_equal(fw_group_rank(team->groups[rank]), rank);
}

struct team *
rig_team(struct rig *rig, const uint16_t *ids, uint32_t ranks)
{
	struct team *team = fw_calloc(1, sizeof(*team));

	*team = (struct team){
		.rig = rig, .label = rig->team_count++, .ranks = ranks, .next = rig->teams};
	rig->teams = team;
	for (uint32_t rank = 0; rank < ranks; rank++)
		team->ids[rank] = ids != NULL ? ids[rank] : rank;
	for (uint32_t rank = 0; rank < ranks; rank++)
		join_team(team, rank);
	return team;
}

struct team *
rig_meet(struct team *team)
{
	struct call calls[RIG_MOST_RANKS] = {0};
	struct fw_error error;

	for (uint32_t rank = 0; rank < team->ranks; rank++) {
		calls[rank].collective.type = FW_BARRIER;
		assert_int_equal(rig_start(team, rank, &calls[rank], &error), 0);
	}
	rig_wait(team->rig);
	for (uint32_t rank = 0; rank < team->ranks; rank++)
		assert_outcome(team, rank, &calls[rank], FW_DONE);
	return team;
}

void
rig_remake(struct team *team, uint32_t rank)
{
	fw_group_destroy(team->groups[rank]);
	join_team(team, rank);
}

char *
rig_key_file(unsigned int index)
{
	static char paths[RIG_KEYS][32];
	const uint8_t key[32] = {0x80, index};

	if (paths[index][0] == '\0') {
		const int file = memfd_create("key", 0);

		assert_int_equal(fchmod(file, 0600), 0);
		assert_int_equal(write(file, key, sizeof(key)), sizeof(key));
		snprintf(paths[index], sizeof(paths[index]), "/proc/self/fd/%d", file);
	}
	return paths[index];
}

const char *
rig_keyed(void)
{
	static char setting[160];

	snprintf(
		setting, sizeof(setting),
		"vpods=[{\"name\": \"red\", \"members\": \"gpu[0-7]\", \"key_file\": \"%s\", \"rekey_after\": 1000}]",
		rig_key_file(0));
	return setting;
}

void
rig_apply_fault(struct rig *rig, struct fw_pod_fault fault)
{
	struct fw_error error;

	if ((fault.action == FW_ACTION_CRASH || fault.action == FW_ACTION_RESTART) &&
	    rig->runtime->crashed[fault.node] == (fault.action == FW_ACTION_CRASH))
		return;
	rig->runtime->now = fw_sim_now(rig->sim);
	if (fw_fault_apply(rig->runtime, &fault, &error) < 0)
		fail_msg("%s", error.text);
	fw_runtime_wake(rig->runtime);
}

void
rig_apply_link_fault(struct rig *rig, enum fw_action action, const char *name)
{
	struct fw_pod_fault fault = FW_NO_FAULT;

	fault.action = action;
	fault.link = fw_pod_find_link(rig->pod, name);
	rig_apply_fault(rig, fault);
}

void
rig_apply_to_links(struct rig *rig, enum fw_action action, uint32_t node)
{
	const struct fw_index_list *links = &rig->pod->nodes[node].links;

	for (uint32_t port = 0; port < links->count; port++)
		rig_apply_link_fault(rig, action, rig->pod->links[links->items[port]].name);
}

void
rig_pause(struct rig *rig, uint32_t node, bool paused)
{
	rig_apply_to_links(rig, paused ? FW_ACTION_SILENCE : FW_ACTION_UP, node);
}

static void
apply_node_fault(struct rig *rig, enum fw_action action, uint32_t node)
{
	struct fw_pod_fault fault = FW_NO_FAULT;

	fault.action = action;
	fault.node = node;
	rig_apply_fault(rig, fault);
	rig_pass(rig, 1);
}

void
rig_announce(const struct team *team, uint32_t rank)
{
	enter(team->rig, team->ids[rank]);
	fw_group_announce(team->groups[rank]);
}

void
rig_leave_groups(struct rig *rig, uint16_t id)
{
	const fw_time until = rig->horizon + RIG_LONGEST_LEAVE;

	enter(rig, id);
	fw_member_leave_groups(rig->members[id], RIG_LONGEST_LEAVE);
	while (!fw_member_is_idle(rig->members[id]) && rig->horizon < until)
		rig_pass(rig, FW_US);
}

void
rig_kill(struct rig *rig, uint16_t id)
{
	apply_node_fault(rig, FW_ACTION_CRASH, id);
	fw_member_destroy(rig->members[id]);
	rig->members[id] = NULL;
}

void
rig_restart(struct rig *rig, uint32_t node)
{
	apply_node_fault(rig, FW_ACTION_RESTART, node);
	if (node >= rig->pod->accelerator_count)
		return;
	rig->members[node] = fw_member_create(context_of(rig, node)->accelerator);
	for (uint32_t port = 0; port < context_of(rig, node)->node->link_count; port++) {
		while (!context_of(rig, node)->node->links[port].up)
			rig_pass(rig, 100);
	}
	for (struct team *team = rig->teams; team != NULL; team = team->next) {
		for (uint32_t rank = 0; rank < team->ranks; rank++) {
			if (team->ids[rank] == node)
				rig_remake(team, rank);
		}
	}
}

const struct fw_engine_counters *
rig_engine(const struct rig *rig, uint32_t node)
{
	const struct fw_switch *sw = rig->runtime->instances.newest[node].sw;
	static struct fw_engine_counters sum;

	sum = (struct fw_engine_counters){0};
	for (uint32_t core = 0; core < sw->config->cores; core++) {
		const struct fw_engine_counters share = fw_switch_engine_counters(sw->cores[core]);

		FW_COUNTERS_ADD(&sum, &share);
	}
	return &sum;
}

struct fw_memory *
rig_memory(const struct rig *rig, uint16_t id)
{
	return &context_of(rig, id)->accelerator->memory;
}

uint32_t
rig_leaf_of(const struct rig *rig, uint16_t id)
{
	return context_of(rig, id)->ends[0].config->nodes[1];
}

static void
done(struct fw_collective *collective)
{
	struct call *call = FW_CONTAINER(collective, struct call, collective);

	assert_true(call->ended_at == FW_NEVER);
	call->ended_at = fw_sim_now(call->rig->sim);
	call->rig->under_way--;
}

int
rig_start(const struct team *team, uint32_t rank, struct call *call, struct fw_error *error)
{
	struct rig *rig = team->rig;

	call->rig = rig;
	call->started_at = fw_sim_now(rig->sim);
	call->ended_at = FW_NEVER;
	call->collective.done = done;
	if (call->collective.timeout == 0)
		call->collective.timeout = RIG_TIMEOUT;
	enter(rig, team->ids[rank]);
	if (fw_member_start(rig->members[team->ids[rank]], team->groups[rank], &call->collective,
			    error) < 0)
		return -1;
	rig->under_way++;
	return 0;
}

void
rig_cancel(const struct team *team, uint32_t rank, struct call *call)
{
	enter(team->rig, team->ids[rank]);
	fw_group_cancel(team->groups[rank], &call->collective);
}

void
rig_wait(struct rig *rig)
{
	const fw_time give_up_at = rig->horizon + 5 * RIG_TIMEOUT;

	while (rig->under_way > 0) {
		if (rig->horizon > give_up_at)
			fail_msg("%u calls hang", rig->under_way);
		rig_pass(rig, FW_US);
	}
}

void
assert_outcome(const struct team *team, uint32_t rank, const struct call *call,
	       enum fw_outcome outcome)
{
	const struct fw_collective *collective = &call->collective;
	struct fw_error error = {"it succeeded"};

	if (collective->outcome == outcome)
		return;
	if (collective->outcome != FW_DONE)
		fw_collective_explain(team->groups[rank], collective, &error);
	fail_msg("seed %" PRIu64 ", rank %u of %u, type %d, algorithm %d: outcome %d, not %d: %s",
		 team->rig->seed, rank, team->ranks, collective->type, collective->algorithm,
		 collective->outcome, outcome, error.text);
}
