/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/mischief.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "sim/excuses.h"

#define FEWEST_EPISODES 2
#define MOST_EPISODES 6
#define TRIES_PER_EPISODE 8
#define MOST_FLAPS 3
#define SHORTEST_SPELL 100
#define FOR_GOOD_CHANCE 0.25

enum subject {
	ANY_LINK,
	A_SWITCH,
	AN_ACCELERATOR,
	A_SECURE_VPOD,
};

/* A fault, and the one that ends it. Where they are the same deed, the second has no details. */
static const struct episode {
	uint32_t weight;
	enum subject subject;
	enum fw_deed begin, end;
	uint32_t most_rounds;
} episodes[] = {
	{4, ANY_LINK, FW_DEED_DOWN, FW_DEED_UP, MOST_FLAPS},
	{4, ANY_LINK, FW_DEED_SILENCE, FW_DEED_UP, MOST_FLAPS},
	{1, ANY_LINK, FW_DEED_DRAIN, FW_DEED_RESTORE, 1},
	{1, ANY_LINK, FW_DEED_FOLD, FW_DEED_FOLD, 1},
	{2, ANY_LINK, FW_DEED_IMPAIR, FW_DEED_IMPAIR, 1},
	{4, A_SWITCH, FW_DEED_CRASH, FW_DEED_RESTART, 1},
	{1, A_SWITCH, FW_DEED_RESTART, FW_DEED_RESTART, 1},
	{1, A_SWITCH, FW_DEED_DRAIN, FW_DEED_RESTORE, 1},
	{1, AN_ACCELERATOR, FW_DEED_STALL, FW_DEED_RESTORE, 1},
	{1, AN_ACCELERATOR, FW_DEED_CRASH, FW_DEED_RESTART, 1},
	{1, A_SECURE_VPOD, FW_DEED_REKEY, FW_DEED_REKEY, 1},
};

struct plot {
	struct fw_pod *pod;
	struct fw_random random;
	fw_time horizon, longest_spell;
};

static const struct episode *
pick_episode(struct fw_random *random)
{
	const struct episode *episode = episodes;
	uint32_t total = 0;

	for (size_t index = 0; index < FW_COUNT(episodes); index++)
		total += episodes[index].weight;
	for (uint32_t lot = fw_random_below(random, total); lot >= episode->weight; episode++)
		lot -= episode->weight;
	return episode;
}

/* Returns whether the pod has such a subject, which no other fault is about. */
static bool
pick_subject(struct plot *plot, enum subject subject, struct fw_pod_fault *fault)
{
	const struct fw_pod *pod = plot->pod;
	const uint32_t counts[] = {
		[ANY_LINK] = pod->link_count,
		[A_SWITCH] = pod->node_count - pod->accelerator_count,
		[AN_ACCELERATOR] = pod->accelerator_count,
		[A_SECURE_VPOD] = pod->vpod_count,
	};
	const uint32_t index = fw_random_below(&plot->random, counts[subject]);

	if (counts[subject] == 0 ||
	    (subject == AN_ACCELERATOR && pod->nodes[index].kind == FW_NODE_EXTERNAL) ||
	    (subject == A_SECURE_VPOD && pod->vpods[index].key_file == NULL))
		return false;
	if (subject == ANY_LINK)
		fault->link = index;
	else if (subject == A_SECURE_VPOD)
		fault->vpod = index;
	else
		fault->node = index + (subject == A_SWITCH ? pod->accelerator_count : 0);
	for (uint32_t place = 0; place < pod->fault_count; place++) {
		const struct fw_pod_fault *other = &pod->faults[place];

		if (other->link == fault->link && other->node == fault->node &&
		    other->vpod == fault->vpod)
			return false;
	}
	return true;
}

/* Each power of two is as likely as the next, so blips come as often as long outages. */
static fw_time
pick_spell(struct plot *plot)
{
	const unsigned int doublings =
		64 - __builtin_clzll(plot->longest_spell / SHORTEST_SPELL | 1);
	const fw_time most = plot->longest_spell >> fw_random_below(&plot->random, doublings);

	return most - fw_random_next(&plot->random) % (most / 2 + 1);
}

/* Bad enough to be felt, and not so bad that the link is as good as dead. */
static struct fw_impairment
pick_impairment(struct fw_random *random)
{
	const uint32_t kinds = 1 + fw_random_below(random, 15);

	return (struct fw_impairment){
		.loss = kinds & 1 ? (1 + fw_random_below(random, 5)) / 100.0 : 0,
		.duplicate = kinds & 2 ? (1 + fw_random_below(random, 10)) / 100.0 : 0,
		.reorder = kinds & 4 ? (1 + fw_random_below(random, 5)) / 100.0 : 0,
		.ber = kinds & 8 ? (1 + fw_random_below(random, 3)) / 1e6 : 0,
	};
}

static void
add_episode(struct plot *plot, const struct episode *episode, struct fw_pod_fault begin)
{
	struct fw_pod_fault end = begin;

	begin.deed = episode->begin;
	begin.at = 1 + fw_random_next(&plot->random) % plot->horizon;
	end.deed = episode->end;
	if (begin.deed == FW_DEED_FOLD) {
		begin.factor = 2 << fw_random_below(&plot->random, 2);
		end.factor = 1;
	} else if (begin.deed == FW_DEED_IMPAIR) {
		begin.impairment = pick_impairment(&plot->random);
		end.impairment = plot->pod->links[begin.link].impairment;
	}
	for (uint32_t rounds = 1 + fw_random_below(&plot->random, episode->most_rounds); rounds > 0;
	     rounds--) {
		fw_pod_add_fault(plot->pod, begin);
		if (rounds == 1 && fw_random_chance(&plot->random, FOR_GOOD_CHANCE))
			break;
		end.at = begin.at + pick_spell(plot);
		fw_pod_add_fault(plot->pod, end);
		begin.at = end.at + pick_spell(plot);
	}
}

static void
copy_with_faults(struct fw_pod *copy, const struct fw_pod *pod)
{
	*copy = *pod;
	copy->faults = NULL;
	copy->fault_count = 0;
	for (uint32_t index = 0; index < pod->fault_count; index++)
		fw_pod_add_fault(copy, pod->faults[index]);
}

/* Adds one episode to `troubled`, unless it excuses other workloads than `excused` has. */
static bool
try_episode(struct plot *plot, struct fw_pod *troubled, const bool *excused)
{
	const struct episode *episode = pick_episode(&plot->random);
	struct fw_pod_fault fault = FW_NO_FAULT;
	bool excused_now[FW_MAX_WORKLOADS], fits;

	copy_with_faults(plot->pod, troubled);
	fits = pick_subject(plot, episode->subject, &fault);
	if (fits)
		add_episode(plot, episode, fault);
	if (fits && excused != NULL) {
		fw_find_excuses(plot->pod, excused_now);
		fits = memcmp(excused, excused_now, troubled->workload_count) == 0;
	}
	free(fits ? troubled->faults : plot->pod->faults);
	if (fits)
		*troubled = *plot->pod;
	return fits;
}

void
fw_make_mischief(struct fw_pod *troubled, const struct fw_pod *pod, uint64_t seed, fw_time horizon,
		 bool harsh)
{
	struct fw_pod draft;
	struct plot plot = {
		.pod = &draft,
		.random = {fw_subseed(seed, UINT64_MAX)},
		.horizon = FW_MAX(horizon, 1),
		.longest_spell = horizon / 2 + 2 * fw_mending_time(pod),
	};
	uint32_t wanted = FEWEST_EPISODES +
			  fw_random_below(&plot.random, MOST_EPISODES - FEWEST_EPISODES + 1);
	bool excused[FW_MAX_WORKLOADS];

	copy_with_faults(troubled, pod);
	fw_find_excuses(pod, excused);
	for (uint32_t tries = wanted * TRIES_PER_EPISODE; wanted > 0 && tries > 0; tries--)
		wanted -= try_episode(&plot, troubled, harsh ? NULL : excused);
}
