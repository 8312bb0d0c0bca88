/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A pod of two planes survives random faults, and the checker notices when it does not. The linker
 * sends a few of the library's calls through this file, which can then break them.
 */
#include "sim/chaos/chaos.h"

#include <fcntl.h>
#include <unistd.h>

#include "endpoint/connection/dedup.h"
#include "inc/member/member.h"
#include "sim/run.h"

#define RANKS 4
#define ELEMENTS 2048
#define MOST_SEEDS_TO_NOTICE 100

#define TWO_PLANES "switches.0.name=sw[0-1] links.0.to=sw[0-1] "
#define TRAFFIC                                                                                \
	"lifetime=1ms workloads=[{'type':'write','bytes':'256KiB','span':'8KiB','window':48}," \
	"{'type':'read','bytes':'64KiB','address':'64KiB','window':8},"                        \
	"{'type':'atomic','count':25,'address':'8KiB','vc':1}] "
#define ALL_REDUCE \
	"workloads.3={'type':'all-reduce','input':'%s/{rank}.bin','dtype':'fp32','repeat':6,'vc':2} "
#define BARRIERS "lifetime=1ms workloads=[{'type':'barrier','repeat':20}] "
#define ORDERED_SUM \
	"lifetime=1ms workloads=[{'type':'all-reduce','input':'%s/{rank}.bin','dtype':'fp32','repeat':3}] "
#define TWO_PAIRS                                                                            \
	"lifetime=1ms workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'1MiB'}," \
	"{'type':'read','from':'gpu2','to':'gpu3','bytes':'1MiB'}] "
#define STALL \
	"faults=[{'at':'2us','node':'gpu1','do':'stall'},{'at':'900us','node':'gpu1','do':'restore'}]"
#define ENCRYPTED "vpods=[{'name':'all','members':'gpu[0-3]','key_file':'%s/key'}] "

static enum sabotage {
	NOTHING,
	REPLAY,
	DUPLICATE_SUPPRESSION,
	BLOCK_ORDER,
	FETCHED_VALUES,
	CREDITS,
	ANSWER_MATCHING,
	STEP_MATCHING,
	SUMS,
	BYSTANDER_FAILS,
	BYSTANDER_WAITS,
} broken;

static unsigned int sabotaged_calls;
static void (*real_complete)(struct fw_source *source, const struct fw_completion *completion);

static char folder[] = "/tmp/flitway-chaos-XXXXXX";

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(fw_replay_go_back);
WRAPPED(fw_dedup_table_enter);
WRAPPED(fw_dedup_table_serve);
WRAPPED(fw_block_order_admit);
WRAPPED(fw_rx_credits_restart);
WRAPPED(fw_accelerator_begin_by);
WRAPPED(fw_accelerator_submit);
WRAPPED(fw_member_start);

bool
__wrap_fw_replay_go_back(struct fw_replay_buffer *buffer, uint16_t number)
{
	return broken != REPLAY && __real_fw_replay_go_back(buffer, number);
}

void
__wrap_fw_dedup_table_enter(struct fw_dedup_table *table, const struct fw_txn *response)
{
	if (broken != DUPLICATE_SUPPRESSION)
		__real_fw_dedup_table_enter(table, response);
}

void
__wrap_fw_dedup_table_serve(const struct fw_dedup_table *table, struct fw_txn *read)
{
	const bool is_result = read->header.address != FW_DEDUP_BITS;

	__real_fw_dedup_table_serve(table, read);
	read->payload[0] ^= broken == FETCHED_VALUES && is_result;
}

bool
__wrap_fw_block_order_admit(struct fw_block_order *order, struct fw_txn *request)
{
	return broken == BLOCK_ORDER || __real_fw_block_order_admit(order, request);
}

void
__wrap_fw_rx_credits_restart(struct fw_rx_credits *rx_credits)
{
	rx_credits->permitted.of[0][FW_POOL] -=
		broken == CREDITS && rx_credits->permitted.of[0][FW_POOL] > 0;
	__real_fw_rx_credits_restart(rx_credits);
}

/* In TWO_PAIRS with STALL: gpu2, while gpu1 is stuck. */
static bool
is_bystander(const struct fw_accelerator *accelerator)
{
	return accelerator->node.index == 2 && accelerator->node.now > 10 * FW_US &&
	       accelerator->node.now < 800 * FW_US;
}

enum fw_room
__wrap_fw_accelerator_begin_by(struct fw_accelerator *accelerator, uint16_t port, uint16_t dst,
			       uint8_t vc, struct fw_txn **request)
{
	if (broken == BYSTANDER_WAITS && is_bystander(accelerator))
		return FW_NO_ROOM;
	return __real_fw_accelerator_begin_by(accelerator, port, dst, vc, request);
}

static void
complete_wrongly(struct fw_source *source, const struct fw_completion *completion)
{
	struct fw_completion wrong = *completion;

	/* As if it belonged to a request that was issued after the target had served this one. */
	if (broken == ANSWER_MATCHING)
		wrong.issued_at =
			FW_CONTAINER(source, struct fw_task, source)->accelerator->node.now;
	else
		wrong.status = FW_STATUS_TIMEOUT;
	real_complete(source, &wrong);
}

void
__wrap_fw_accelerator_submit(struct fw_accelerator *accelerator, struct fw_source *source,
			     struct fw_txn *request, uint64_t cookie)
{
	if ((broken == ANSWER_MATCHING || broken == BYSTANDER_FAILS) && is_bystander(accelerator) &&
	    !source->is_overhead && source->complete != complete_wrongly) {
		real_complete = source->complete;
		source->complete = complete_wrongly;
	}
	__real_fw_accelerator_submit(accelerator, source, request, cookie);
}

/* One rank skips a call, so each of its later ones meets the one before at the others. */
int
__wrap_fw_member_start(struct fw_member *member, struct fw_group *group,
		       struct fw_collective *collective, struct fw_error *error)
{
	if (broken == STEP_MATCHING && ++sabotaged_calls == 2 * RANKS) {
		collective->outcome = FW_DONE;
		collective->done(collective);
		return 0;
	}
	if (broken == SUMS && ++sabotaged_calls == 2 * RANKS)
		((float *)collective->input)[0] += 1e6F;
	return __real_fw_member_start(member, group, collective, error);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void
write_file(const char *name, const void *bytes, size_t length)
{
	char *path = fw_format("%s/%s", folder, name);
	const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(write(file, bytes, length), length);
	close(file);
	free(path);
}

static const char *const files[RANKS + 1] = {"0.bin", "1.bin", "2.bin", "3.bin", "key"};

/* Floats of all sizes, whose sum depends on the order of adding. */
static int
make_files(void **state FW_UNUSED)
{
	struct fw_random random = {1};
	float input[ELEMENTS];
	char key[64];

	assert_non_null(mkdtemp(folder));
	for (unsigned int rank = 0; rank < RANKS; rank++) {
		for (size_t index = 0; index < ELEMENTS; index++)
			input[index] = (float)((fw_random_unit(&random) - 0.5) *
					       (1 << fw_random_below(&random, 20)));
		write_file(files[rank], input, sizeof(input));
	}
	for (size_t index = 0; index < sizeof(key); index++)
		key[index] = "0123456789abcdef"[fw_random_below(&random, 16)];
	write_file(files[RANKS], key, sizeof(key));
	return 0;
}

static int
remove_files(void **state FW_UNUSED)
{
	const int directory = open(folder, O_DIRECTORY | O_CLOEXEC);

	for (size_t index = 0; index < FW_COUNT(files); index++)
		unlinkat(directory, files[index], 0);
	close(directory);
	return rmdir(folder);
}

struct campaign {
	struct fw_pod *pod;
	struct fw_chaos *chaos;
	struct fw_trial trial;
	struct fw_error error;
};

static struct campaign
begin_campaign(const char *settings, bool harsh)
{
	struct campaign campaign = {.pod = example_with(settings)};

	assert_int_equal(fw_config_settle_arrays(campaign.pod, NULL, &campaign.error), 0);
	broken = NOTHING;
	campaign.chaos =
		fw_chaos_create(campaign.pod, &(struct fw_chaos_options){FW_NEVER, harsh, NULL},
				&campaign.trial, &campaign.error);
	assert_non_null(campaign.chaos);
	return campaign;
}

/* The trial has no faults to look at any more. */
static struct fw_trial
end_campaign(const struct campaign *campaign)
{
	fw_chaos_destroy(campaign->chaos);
	fw_config_free(campaign->pod);
	return campaign->trial;
}

static bool
restarts_an_accelerator(const struct fw_trial *trial)
{
	for (uint32_t index = 0; index < trial->fault_count; index++) {
		if (trial->faults[index].action == FW_ACTION_RESTART &&
		    trial->faults[index].node < RANKS)
			return true;
	}
	return false;
}

static enum fw_invariant
try_seed(struct campaign *campaign, uint64_t seed, enum sabotage sabotage)
{
	broken = sabotage;
	assert_int_equal(fw_chaos_try(campaign->chaos, seed, &campaign->trial, &campaign->error),
			 0);
	return campaign->trial.broken;
}

static struct fw_trial
try_own_faults(const char *settings, enum sabotage sabotage)
{
	struct campaign campaign = begin_campaign(settings, false);

	broken = sabotage;
	sabotaged_calls = 0;
	assert_int_equal(campaign.trial.broken, FW_ALL_HOLD);
	assert_int_equal(
		fw_chaos_run(campaign.chaos, campaign.pod, 1, &campaign.trial, &campaign.error), 0);
	return end_campaign(&campaign);
}

static void
assert_all_hold(char *settings, uint64_t count, bool harsh)
{
	struct campaign campaign = begin_campaign(settings, harsh);
	struct fw_trial *trial = &campaign.trial;

	for (uint64_t seed = 1; seed <= count && trial->broken == FW_ALL_HOLD; seed++) {
		try_seed(&campaign, seed, NOTHING);
		assert_true(trial->fault_count > 0);
		assert_true(harsh || trial->expected_failures == 0 ||
			    restarts_an_accelerator(trial));
	}
	if (trial->broken != FW_ALL_HOLD)
		fail_msg("seed %lu: %s\n%s", trial->seed, trial->cause.text, settings);
	end_campaign(&campaign);
	free(settings);
}

static void
two_planes_survive(void **state FW_UNUSED)
{
	assert_all_hold(fw_format(TWO_PLANES TRAFFIC ALL_REDUCE, folder), seeds(12), false);
}

static void
two_planes_survive_encrypted(void **state FW_UNUSED)
{
	assert_all_hold(fw_format(TWO_PLANES TRAFFIC ALL_REDUCE ENCRYPTED, folder, folder),
			seeds(8), false);
}

static void
what_cannot_be_survived_does_no_other_harm(void **state FW_UNUSED)
{
	assert_all_hold(fw_format(TWO_PLANES TRAFFIC "lifetime=300us"), seeds(8), true);
	assert_all_hold(fw_format(TRAFFIC "lifetime=300us"), seeds(8), true);
}

/* Some seed must show each for what it is, though others may trip over another invariant first. */
static void
random_faults_expose_each_broken_repair(void **state FW_UNUSED)
{
	static const struct {
		enum sabotage sabotage;
		const char *settings;
		enum fw_invariant invariant;
	} cases[] = {
		{REPLAY, TRAFFIC, FW_INVARIANT_PROGRESS},
		{DUPLICATE_SUPPRESSION, TWO_PLANES TRAFFIC, FW_INVARIANT_ONCE},
		{BLOCK_ORDER, TWO_PLANES TRAFFIC, FW_INVARIANT_ORDER},
		{FETCHED_VALUES, TWO_PLANES TRAFFIC, FW_INVARIANT_ANSWERS},
		{CREDITS, TWO_PLANES TRAFFIC, FW_INVARIANT_CREDITS},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct campaign campaign = begin_campaign(cases[index].settings, false);
		uint64_t seed = 1;

		while (try_seed(&campaign, seed, cases[index].sabotage) != cases[index].invariant ||
		       try_seed(&campaign, seed, NOTHING) != FW_ALL_HOLD) {
			if (seed++ == MOST_SEEDS_TO_NOTICE)
				fail_msg("case %zu goes unnoticed", index);
		}
		end_campaign(&campaign);
	}
}

static void
the_checker_notices_each_wrong_outcome(void **state FW_UNUSED)
{
	char *ordered_sum = fw_format(ORDERED_SUM, folder);
	const struct {
		enum sabotage sabotage;
		const char *settings;
		enum fw_invariant invariant;
		const char *cause;
	} cases[] = {
		{ANSWER_MATCHING, TWO_PAIRS, FW_INVARIANT_ANSWERS,
		 "read1: a request of gpu2 to gpu3"},
		{STEP_MATCHING, BARRIERS, FW_INVARIANT_STEPS, "before every member had begun it"},
		{SUMS, ordered_sum, FW_INVARIANT_BYTES, "call 2 of"},
		{BYSTANDER_FAILS, TWO_PAIRS STALL, FW_INVARIANT_SURVIVAL, "gpu2 to gpu3"},
		{BYSTANDER_WAITS, TWO_PAIRS STALL, FW_INVARIANT_PROGRESS, "gpu2 to gpu3"},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct fw_trial trial = try_own_faults(cases[index].settings, NOTHING);

		if (trial.broken != FW_ALL_HOLD)
			fail_msg("case %zu fails anyway: %s", index, trial.cause.text);
		trial = try_own_faults(cases[index].settings, cases[index].sabotage);
		if (trial.broken != cases[index].invariant)
			fail_msg("case %zu: <%s>", index, trial.cause.text);
		assert_contains(trial.cause.text, cases[index].cause);
	}
	free(ordered_sum);
}

static void
a_pod_must_pass_without_faults(void **state FW_UNUSED)
{
	const struct campaign campaign = begin_campaign(
		TWO_PAIRS
		"switches.0.pipeline=[{'stage':'filter','rules':[{'match':{'from':'gpu2'},'action':'deny'}]}]",
		false);

	assert_int_equal(end_campaign(&campaign).broken, FW_INVARIANT_SURVIVAL);
}

/* Without duplicate detection, a few faults are enough to make a write arrive twice. */
static void
shrinking_leaves_the_faults_that_matter(void **state FW_UNUSED)
{
	struct campaign campaign = begin_campaign(TWO_PLANES TRAFFIC, false);
	struct fw_trial *trial = &campaign.trial;

	for (uint64_t seed = 1; trial->broken != FW_INVARIANT_ONCE || trial->fault_count < 24;
	     seed++) {
		assert_true(seed <= MOST_SEEDS_TO_NOTICE);
		try_seed(&campaign, seed, DUPLICATE_SUPPRESSION);
	}
	assert_int_equal(fw_chaos_shrink(campaign.chaos, trial, &campaign.error), 0);
	assert_int_equal(trial->broken, FW_INVARIANT_ONCE);
	assert_in_range(trial->fault_count, 1, 6);
	end_campaign(&campaign);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_planes_survive),
		cmocka_unit_test(two_planes_survive_encrypted),
		cmocka_unit_test(what_cannot_be_survived_does_no_other_harm),
		cmocka_unit_test(random_faults_expose_each_broken_repair),
		cmocka_unit_test(the_checker_notices_each_wrong_outcome),
		cmocka_unit_test(a_pod_must_pass_without_faults),
		cmocka_unit_test(shrinking_leaves_the_faults_that_matter),
	};

	return cmocka_run_group_tests(tests, make_files, remove_files);
}
