/* SPDX-License-Identifier: Apache-2.0 */
/* An accelerator that sends runs gets the results that single transactions would give. */
#include "endpoint/connection/dedup.h"
#include "endpoint/free_tags.h"
#include "endpoint/poll_budget.h"
#include "sim/run.h"

#define SPAN (48 * 1024)

/* Senders wrap in the span, so runs of writes follow each other to the same blocks. */
static struct run *
run_with_burst(uint64_t seed, unsigned int burst)
{
	static const char *const settings[] = {
		"links.0.mtu=1500",
		"links.0.credits=5",
		"switches.0.cores=2",
		"links.0.impair={'loss':0.01,'ber':1e-6}",
	};
	const unsigned int size = FW_BEAT * (1 + seed / 4 % 4);

	return run_flawlessly(run_start(
		seed, FW_NEVER,
		"%s workloads=[{'type':'write','bytes':'300KB','span':%d,'size':%u,'burst':%u},"
		"{'type':'read','bytes':'100KB','address':'1000KiB','size':%u,'span':'64KiB','burst':%u}]",
		settings[seed % FW_COUNT(settings)], SPAN, size, burst, size, burst));
}

static void
memory_and_counts_do_not_depend_on_the_burst(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(16); seed++) {
		struct run *singly = run_with_burst(seed, 1);
		struct run *in_runs = run_with_burst(seed, 2 + fw_mix(seed) % (FW_LONGEST_RUN - 1));

		for (uint32_t gpu = 0; gpu < 4; gpu++)
			assert_true(memcmp(run_memory(singly, gpu), run_memory(in_runs, gpu),
					   SPAN) == 0);
		for (uint32_t workload = 0; workload < 2; workload++) {
			assert_true(run_stats(singly, workload)->verified > 0);
			assert_int_equal(run_stats(in_runs, workload)->verified,
					 run_stats(singly, workload)->verified);
		}
		run_destroy(singly);
		run_destroy(in_runs);
	}
}

/* Checks the stamps of a run's writes one by one, but for a lost one. Returns how many pass. */
static unsigned int
count_accepted(const struct fw_txn *run, struct fw_stamp stamp, struct fw_tag_bits done,
	       unsigned int lost)
{
	unsigned int accepted = 0;

	for (unsigned int index = 0; index < run->header.run_length; index++) {
		struct fw_txn single = {.header = run->header};

		fw_item_apply(&single.header, run->items[index]);
		if (index != lost && fw_request_check_stamp(&single, &stamp, &done) != 0) {
			fw_tag_bits_flip(&done, single.header.tag);
			accepted++;
		}
	}
	return accepted;
}

static void
no_chained_write_passes_one_that_was_lost(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(50); seed++) {
		struct fw_random random = {seed};
		const struct fw_stamp before = {fw_token_after(FW_FIRST_LONG_EPOCH, seed), 1, true,
						seed};
		const uint16_t first = fw_random_below(&random, FW_TAGS - FW_LONGEST_RUN + 1);
		struct fw_txn run = {.header = {.command = FW_WRITE_FULL,
						.tag = first,
						.run_length = FW_LONGEST_RUN}};
		struct fw_stamp sender = before, completer = before;
		struct fw_tag_bits done;

		for (size_t at = 0; at < sizeof(done); at++)
			done.bytes[at] = fw_random_next(&random);
		for (unsigned int index = 0; index < FW_LONGEST_RUN; index++)
			run.items[index] = fw_put_bits(first + index, FW_ITEM_TAG);
		fw_run_stamp(&run, &sender, FW_FOLLOWS_OTHERS, &done);
		for (unsigned int lost = 0; lost <= FW_LONGEST_RUN; lost++)
			assert_int_equal(count_accepted(&run, before, done, lost), lost);
		assert_true(fw_run_check_stamps(&run, &completer, &done));
		assert_int_equal(completer.requests, sender.requests);

		/* A write before the run was lost. */
		completer.requests = before.requests - 1;
		assert_int_equal(count_accepted(&run, completer, done, FW_LONGEST_RUN), 0);
		assert_false(fw_run_check_stamps(&run, &completer, &done));
	}
}

static void
a_tag_is_given_out_only_while_it_is_free(void **state FW_UNUSED)
{
	struct fw_random random = {1};
	bool is_taken[FW_TAGS] = {0};
	struct fw_free_tags tags;
	uint32_t taken = 0;

	fw_free_tags_init(&tags, FW_TAGS - 7);
	for (unsigned int round = 0; round < 20000; round++) {
		const uint32_t most = 1 + fw_random_below(&random, FW_LONGEST_RUN);
		uint32_t first = fw_random_below(&random, FW_TAGS), count = 0;

		for (; count < most && first + count < FW_TAGS && is_taken[first + count]; count++)
			is_taken[first + count] = false;
		fw_free_tags_put(&tags, first, count);
		taken -= count;
		assert_int_equal(tags.count, FW_TAGS - taken);
		if (tags.count == 0 || round % 3 == 0)
			continue;
		count = fw_free_tags_in_a_row(&tags, most);
		first = fw_free_tags_take(&tags, count);
		assert_in_range(first + count, first + 1, FW_TAGS);
		assert_true(count == most || first + count == FW_TAGS || is_taken[first + count]);
		for (uint32_t tag = first; tag < first + count; tag++) {
			assert_false(is_taken[tag]);
			is_taken[tag] = true;
		}
		taken += count;
	}
}

/* The worker takes `cost` for each request of this accelerator, with those of all its others. */
static uint32_t
settled_budget(struct fw_poll_budget *budget, fw_time cost)
{
	for (unsigned int poll = 0; poll < 10; poll++) {
		budget->spent = budget->allowed;
		fw_poll_budget_renew(budget, budget->began_at + budget->spent * cost);
	}
	return budget->allowed;
}

static void
the_poll_budget_follows_the_workers_load_and_ignores_idle_time(void **state FW_UNUSED)
{
	struct fw_poll_budget budget = fw_poll_budget_of(256, 10 * FW_MS);

	assert_int_equal(settled_budget(&budget, FW_US), 256);
	fw_poll_budget_renew(&budget, budget.began_at + FW_SECOND);
	assert_int_equal(budget.allowed, 256);
	assert_int_equal(settled_budget(&budget, 500 * FW_US), 20);
	assert_int_equal(settled_budget(&budget, FW_SECOND), FW_LEAST_POLL_BUDGET);
	assert_int_equal(settled_budget(&budget, FW_US), 256);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(memory_and_counts_do_not_depend_on_the_burst),
		cmocka_unit_test(no_chained_write_passes_one_that_was_lost),
		cmocka_unit_test(a_tag_is_given_out_only_while_it_is_free),
		cmocka_unit_test(the_poll_budget_follows_the_workers_load_and_ignores_idle_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
