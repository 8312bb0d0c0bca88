/* SPDX-License-Identifier: Apache-2.0 */
/* Draws random faults from a seed, on the simulator's thread before a trial. */
#include "sim/chaos/fault_generator.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "sim/chaos/timeline.h"

#define FEWEST_EPISODES 2
#define MOST_EPISODES 6
#define MOST_DEATHS 2
#define MOST_INCARNATIONS 3
#define DEATH_CHANCE 0.3
#define TRIES_PER_EPISODE 8
#define FEW_ROUNDS 3
#define MANY_ROUNDS 48
#define SHORTEST_DURATION 100
#define PERMANENT_CHANCE 0.2
#define LONG_DURATION_CHANCE 0.4

enum subject {
	ANY_LINK,
	A_SWITCH,
	AN_ACCELERATOR,
	A_PARTICIPANT, /* of the workload */
	BOTH_ENDS,     /* a sender and a target, or two members */
	A_SECURE_VPOD,
};

/* A fault, and the one that ends it. Where they are the same action, the second has no details. */
struct episode {
	uint32_t weight;
	enum subject subject;
	enum fw_action begin, end;
	uint32_t most_rounds;
};

static const struct episode disturbances[] = {
	{3, ANY_LINK, FW_ACTION_DOWN, FW_ACTION_UP, FEW_ROUNDS},
	{3, ANY_LINK, FW_ACTION_SILENCE, FW_ACTION_UP, FEW_ROUNDS},
	{1, ANY_LINK, FW_ACTION_DOWN, FW_ACTION_UP, MANY_ROUNDS},
	{1, ANY_LINK, FW_ACTION_SILENCE, FW_ACTION_UP, MANY_ROUNDS},
	{1, ANY_LINK, FW_ACTION_DRAIN, FW_ACTION_RESTORE, 1},
	{1, ANY_LINK, FW_ACTION_FOLD, FW_ACTION_FOLD, 1},
	{2, ANY_LINK, FW_ACTION_IMPAIR, FW_ACTION_IMPAIR, 1},
	{2, A_SWITCH, FW_ACTION_CRASH, FW_ACTION_RESTART, 1},
	{1, A_SWITCH, FW_ACTION_CRASH, FW_ACTION_RESTART, MANY_ROUNDS},
	{1, A_SWITCH, FW_ACTION_RESTART, FW_ACTION_RESTART, 1},
	{1, A_SWITCH, FW_ACTION_DRAIN, FW_ACTION_RESTORE, 1},
	{4, A_SWITCH, FW_ACTION_STALL, FW_ACTION_RESTORE, FEW_ROUNDS},
	{1, AN_ACCELERATOR, FW_ACTION_STALL, FW_ACTION_RESTORE, 1},
	{3, A_PARTICIPANT, FW_ACTION_STALL, FW_ACTION_RESTORE, 1},
	{1, A_SECURE_VPOD, FW_ACTION_REKEY, FW_ACTION_REKEY, 1},
	{0},
};

static const struct episode deaths[] = {
	{2, AN_ACCELERATOR, FW_ACTION_RESTART, FW_ACTION_RESTART, 1},
	{1, AN_ACCELERATOR, FW_ACTION_CRASH, FW_ACTION_RESTART, FEW_ROUNDS},
	{2, BOTH_ENDS, FW_ACTION_RESTART, FW_ACTION_RESTART, 1},
	{0},
};

struct generator {
	const struct fw_pod *original;
	struct fw_pod draft;
	struct fw_paths *paths;
	struct fw_fault_scales scales;
	struct fw_random random;
	fw_time link_timeout;
	uint32_t workload; /* that the current episode is aimed at */
	/* The first duration of the draft's last episode, and the one that later ones gather at. */
	struct fw_span latest, focus;
	bool focus_is_stall;
};

static const struct episode *
pick_episode(struct fw_random *random, const struct episode *table)
{
	uint32_t total = 0;

	for (const struct episode *episode = table; episode->weight > 0; episode++)
		total += episode->weight;
	for (uint32_t draw = fw_random_below(random, total); draw >= table->weight; table++)
		draw -= table->weight;
	return table;
}

static fw_time
pick_between(struct generator *generator, fw_time least, fw_time most)
{
	return least + fw_random_next(&generator->random) % (most - least + 1);
}

/* Each power of two is as likely as the next, so blips come as often as long outages. */
static fw_time
pick_up_to(struct generator *generator, fw_time longest)
{
	const unsigned int doublings = 64 - __builtin_clzll(longest / SHORTEST_DURATION | 1);
	const fw_time most = longest >> fw_random_below(&generator->random, doublings);

	return pick_between(generator, most - most / 2, most);
}

/* A long duration outlasts one of the limits that a pod could mistake for a death. */
static fw_time
pick_duration(struct generator *generator, bool may_be_long)
{
	const fw_time limits[] = {
		2 * generator->link_timeout,
		6 * generator->link_timeout,
		generator->scales.allowed_wait,
		generator->original->lifetime,
		generator->original->outage,
		generator->original->scenario->workloads[generator->workload].timeout,
	};
	const struct fw_span activity = generator->scales.activity[generator->workload];
	const fw_time limit = limits[fw_random_below(&generator->random, FW_COUNT(limits))];

	if (may_be_long && limit > 0 && fw_random_chance(&generator->random, LONG_DURATION_CHANCE))
		return pick_between(generator, limit - limit / 4, limit + limit / 2);
	return pick_up_to(generator,
			  (activity.end - activity.begin) / 2 + 4 * generator->link_timeout);
}

/* While the chosen workload runs, or just before, which makes a participant late for it. */
static fw_time
pick_active_time(struct generator *generator)
{
	const struct fw_span activity = generator->scales.activity[generator->workload];
	fw_time lead;

	if (!fw_random_chance(&generator->random, 0.1))
		return pick_between(generator, activity.begin, activity.end);
	lead = pick_up_to(generator, generator->link_timeout);
	return activity.begin - FW_MIN(activity.begin, lead);
}

/* Faults matter most where they meet, so many come inside an earlier one, or beside its ends. */
static fw_time
pick_beginning(struct generator *generator, double near_chance)
{
	const struct fw_span focus = generator->focus;
	fw_time offset, edge;

	if (focus.end == 0 || !fw_random_chance(&generator->random, near_chance))
		return pick_active_time(generator);
	if (fw_random_chance(&generator->random, 0.5))
		return pick_between(generator, focus.begin, focus.end);
	offset = pick_up_to(generator, 2 * generator->link_timeout);
	edge = fw_random_chance(&generator->random, 0.5) ? focus.begin : focus.end;
	return offset < edge && fw_random_chance(&generator->random, 0.5) ? edge - offset
									  : edge + offset;
}

/* Bad enough to be felt, and not so bad that the link is as good as dead. */
static struct fw_impairment
pick_impairment(struct fw_random *random)
{
	const uint32_t kinds = 1 + fw_random_below(random, 15);
	struct fw_impairment impairment = {0};

	if (kinds & 1)
		impairment.loss = (1 + fw_random_below(random, 5)) / 100.0;
	if (kinds & 2)
		impairment.duplicate = (1 + fw_random_below(random, 10)) / 100.0;
	if (kinds & 4)
		impairment.reorder = (1 + fw_random_below(random, 5)) / 100.0;
	if (kinds & 8)
		impairment.ber = (1 + fw_random_below(random, 3)) / 1e6;
	return impairment;
}

/* The pod's own faults are left to do what they were written for. */
static bool
may_apply(const struct fw_pod *pod, const struct fw_pod_fault *fault)
{
	if ((fault->node != FW_NONE && pod->nodes[fault->node].kind == FW_NODE_EXTERNAL) ||
	    (fault->vpod != FW_NONE && pod->vpods[fault->vpod].key_file == NULL))
		return false;
	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		const struct fw_pod_fault *own = &pod->scenario->faults[index];

		if (own->link == fault->link && own->node == fault->node &&
		    own->vpod == fault->vpod)
			return false;
	}
	return true;
}

static void
add_rounds(struct generator *generator, const struct episode *episode, struct fw_pod_fault begin)
{
	const bool flaps = episode->most_rounds == MANY_ROUNDS;
	const fw_time period =
		flaps ? pick_between(generator, 1, 16) * generator->link_timeout / 4 : 0;
	struct fw_pod_fault end = begin;
	uint32_t rounds =
		pick_between(generator, flaps ? MANY_ROUNDS / 4 : 1, episode->most_rounds);

	begin.action = episode->begin;
	end.action = episode->end;
	if (begin.action == FW_ACTION_FOLD) {
		begin.factor = 2 << fw_random_below(&generator->random, 2);
		end.factor = 1;
	} else if (begin.action == FW_ACTION_IMPAIR) {
		begin.impairment = pick_impairment(&generator->random);
		end.impairment = generator->original->links[begin.link].impairment;
	}
	for (bool first = true; rounds-- > 0; first = false) {
		end.at = begin.at + (flaps ? pick_between(generator, 1, period + 1)
					   : pick_duration(generator, first));
		if (first)
			generator->latest = (struct fw_span){begin.at, end.at};
		fw_scenario_add_fault(generator->draft.scenario, begin);
		/* One restart is enough for most accelerators. */
		if (rounds == 0 &&
		    fw_random_chance(&generator->random, begin.action == FW_ACTION_RESTART
								 ? 2.0 / 3
								 : PERMANENT_CHANCE) &&
		    (generator->scales.harsh || begin.action != FW_ACTION_CRASH ||
		     episode->subject == A_SWITCH))
			break;
		fw_scenario_add_fault(generator->draft.scenario, end);
		begin.at = end.at + (flaps ? pick_between(generator, 1, period + 1)
					   : pick_duration(generator, false));
	}
}

/* A target, or for a collective a member. */
static uint32_t
pick_participant(struct generator *generator, bool sender)
{
	const struct fw_pod_workload *workload =
		&generator->original->scenario->workloads[generator->workload];
	const struct fw_index_list *list =
		sender || workload->to.count == 0 ? &workload->from : &workload->to;

	return list->items[fw_random_below(&generator->random, list->count)];
}

/* Sets the subjects of one or two faults, and returns how many. */
static uint32_t
pick_subjects(struct generator *generator, enum subject subject, struct fw_pod_fault *faults)
{
	const struct fw_pod *pod = generator->original;
	const uint32_t counts[] = {
		[ANY_LINK] = pod->link_count,
		[A_SWITCH] = pod->node_count - pod->accelerator_count,
		[AN_ACCELERATOR] = pod->accelerator_count,
		[A_PARTICIPANT] = 2,
		[BOTH_ENDS] = 2,
		[A_SECURE_VPOD] = pod->vpod_count,
	};
	const uint32_t index = fw_random_below(&generator->random, counts[subject]);

	if (counts[subject] == 0)
		return 0;
	if (subject == ANY_LINK)
		faults->link = index;
	else if (subject == A_SECURE_VPOD)
		faults->vpod = index;
	else if (subject == A_PARTICIPANT || subject == BOTH_ENDS)
		faults->node = pick_participant(generator, index == 0);
	else
		faults->node = index + (subject == A_SWITCH ? pod->accelerator_count : 0);
	if (subject != BOTH_ENDS)
		return 1;
	faults[1].node = pick_participant(generator, index != 0);
	return 2;
}

static bool
add_episode(struct generator *generator, const struct episode *episode, double near_chance)
{
	struct fw_pod_fault faults[2] = {FW_NO_FAULT, FW_NO_FAULT};
	const uint32_t count = pick_subjects(generator, episode->subject, faults);

	faults[0].at = pick_beginning(generator, near_chance);
	faults[1].at = faults[0].at + pick_up_to(generator, 2 * generator->link_timeout);
	for (uint32_t index = 0; index < count; index++) {
		if (!may_apply(generator->original, &faults[index]))
			return false;
		add_rounds(generator, episode, faults[index]);
	}
	return count > 0 && fw_faults_are_valid(&generator->draft);
}

/*
 * A stalled node on the way keeps what one incarnation of a sender has asked, and then what the
 * next asks under the same tags. Each incarnation lasts long enough to send. The far end may
 * restart too.
 */
static bool
add_restarts_within_stall(struct generator *generator)
{
	const struct fw_pod *pod = generator->original;
	const uint32_t ends[2] = {pick_participant(generator, true),
				  pick_participant(generator, false)};
	const uint32_t near = ends[fw_random_below(&generator->random, 2)];
	struct fw_pod_fault stall = FW_NO_FAULT, restart = FW_NO_FAULT;

	stall.node = fw_random_chance(&generator->random, 0.3)
			     ? ends[1]
			     : fw_pod_neighbour(pod, near,
						fw_random_below(&generator->random,
								pod->nodes[near].links.count));
	stall.action = FW_ACTION_STALL;
	stall.at = restart.at = pick_active_time(generator);
	if (!may_apply(pod, &stall))
		return false;
	fw_scenario_add_fault(generator->draft.scenario, stall);
	restart.action = FW_ACTION_RESTART;
	for (uint32_t incarnations = pick_between(generator, 1, MOST_INCARNATIONS);
	     incarnations > 0; incarnations--) {
		restart.at += pick_up_to(generator, generator->link_timeout);
		for (uint32_t end = pick_between(generator, 1, 3) / 3 + 1; end-- > 0;) {
			restart.node = ends[end];
			if (!may_apply(pod, &restart))
				return false;
			fw_scenario_add_fault(generator->draft.scenario, restart);
		}
		restart.at += pick_between(generator, generator->link_timeout / 2,
					   2 * generator->link_timeout);
	}
	stall.action = FW_ACTION_RESTORE;
	stall.at = restart.at;
	fw_scenario_add_fault(generator->draft.scenario, stall);
	return true;
}

/* Begins a draft of `faulty` with one more episode. */
static void
open_draft(struct generator *generator, const struct fw_pod *faulty)
{
	fw_pod_with_faults(&generator->draft, faulty, faulty->scenario->faults,
			   faulty->scenario->fault_count);
	generator->workload = fw_random_below(&generator->random, faulty->scenario->workload_count);
}

static bool
close_draft(const struct generator *generator, struct fw_pod *faulty, bool is_kept)
{
	fw_faulty_pod_free(is_kept ? faulty : &generator->draft);
	if (is_kept)
		*faulty = generator->draft;
	return is_kept;
}

static uint32_t
count_survivors(const struct generator *generator, const struct fw_pod *pod)
{
	struct fw_timeline *timeline = fw_timeline_create(pod, generator->paths);
	uint32_t count = 0;

	for (uint32_t index = 0; index < pod->scenario->workload_count; index++)
		count += fw_workload_should_survive(timeline, index);
	fw_timeline_destroy(timeline);
	return count;
}

/* Adds episodes to `faulty`, of those that leave at least `survivors` workloads unharmed. */
static void
add_episodes(struct generator *generator, struct fw_pod *faulty, const struct episode *table,
	     uint32_t wanted, uint32_t survivors)
{
	for (uint32_t tries = wanted * TRIES_PER_EPISODE; wanted > 0 && tries > 0; tries--) {
		const struct episode *episode = pick_episode(&generator->random, table);
		const bool stalls = episode->begin == FW_ACTION_STALL;

		open_draft(generator, faulty);
		if (!close_draft(
			    generator, faulty,
			    add_episode(generator, episode, table == deaths ? 0.8 : 0.4) &&
				    (survivors == 0 ||
				     count_survivors(generator, &generator->draft) >= survivors)))
			continue;
		wanted--;
		/* A stall keeps old requests and answers for whoever comes after. */
		if (stalls || !generator->focus_is_stall)
			generator->focus = generator->latest;
		generator->focus_is_stall |= stalls;
	}
}

void
fw_generate_faults(struct fw_pod *faulty, const struct fw_pod *pod, struct fw_paths *paths,
		   const struct fw_fault_scales *scales, uint64_t seed)
{
	struct generator generator = {
		.original = pod,
		.paths = paths,
		.scales = *scales,
		.random = {fw_subseed(seed, UINT64_MAX)},
		.link_timeout = fw_longest_link_timeout(pod),
	};
	const uint32_t wanted = pick_between(&generator, FEWEST_EPISODES, MOST_EPISODES);

	fw_pod_with_faults(faulty, pod, pod->scenario->faults, pod->scenario->fault_count);
	add_episodes(&generator, faulty, disturbances, wanted,
		     scales->harsh ? 0 : count_survivors(&generator, pod));
	if (fw_random_chance(&generator.random, DEATH_CHANCE))
		add_episodes(&generator, faulty, deaths, pick_between(&generator, 1, MOST_DEATHS),
			     0);
	if (fw_random_chance(&generator.random, DEATH_CHANCE)) {
		open_draft(&generator, faulty);
		close_draft(&generator, faulty, add_restarts_within_stall(&generator));
	}
}

void
fw_pod_with_faults(struct fw_pod *faulty, const struct fw_pod *pod,
		   const struct fw_pod_fault *faults, uint32_t count)
{
	*faulty = *pod;
	faulty->scenario = fw_calloc(1, sizeof(*faulty->scenario));
	faulty->scenario->workloads = pod->scenario->workloads;
	faulty->scenario->workload_count = pod->scenario->workload_count;
	for (uint32_t index = 0; index < count; index++)
		fw_scenario_add_fault(faulty->scenario, faults[index]);
}

void
fw_faulty_pod_free(const struct fw_pod *faulty)
{
	free(faulty->scenario->faults);
	free(faulty->scenario);
}

bool
fw_faults_are_valid(const struct fw_pod *pod)
{
	bool crashed[FW_MAX_ACCELERATORS + FW_MAX_SWITCHES] = {0};

	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[index];

		if (fault->action == FW_ACTION_CRASH && crashed[fault->node])
			return false;
		if (fault->action == FW_ACTION_CRASH || fault->action == FW_ACTION_RESTART)
			crashed[fault->node] = fault->action == FW_ACTION_CRASH;
	}
	return true;
}
