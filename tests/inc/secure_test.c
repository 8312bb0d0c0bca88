/* SPDX-License-Identifier: Apache-2.0 */
/* Collectives in vpods that have keys. Each result is compared with that of the plain reference. */
#include "base/testing.h"
#include "inc/engine/job.h"
#include "inc/member/call.h"
#include "inc/random_faults.h"
#include "runtime/keyring.h"
#include "runtime/runtime.h"
#include "security/node_keys.h"
#include "switch/tunnels.h"

#define RANKS 8

static struct fw_node *
node_at(const struct rig *rig, uint32_t node)
{
	return rig->runtime->contexts_of[node][0]->node;
}

static void
rekey(struct rig *rig, struct fw_random *random)
{
	struct fw_pod_fault fault = FW_NO_FAULT;

	fault.action = FW_ACTION_REKEY;
	fault.vpod = 0;
	fault.key_file = rig_key_file(fw_random_below(random, RIG_KEYS));
	rig_apply_fault(rig, fault);
}

static void
faults_and_master_swaps_change_no_bit(void **state FW_UNUSED)
{
	const struct fault_setup setups[] = {
		{rig_planes, SETTINGS(rig_keyed()), "sw", NULL},
		{rig_two_tiers, SETTINGS(rig_keyed(), "switches.0.cores=2"), "spine", rekey},
		{rig_star, SETTINGS(rig_keyed(), "outage=300us", "links.0.impair={\"loss\": 0.01}"),
		 "sw", rekey},
		{rig_three_tiers, SETTINGS(rig_keyed(), RIG_SMALL_ENGINE), "top", rekey},
	};

	for (uint64_t seed = 0; seed < FW_COUNT(setups) * seeds(2); seed++)
		run_with_random_faults(&setups[seed % FW_COUNT(setups)], seed);
}

enum attack {
	FLIP_DATA,
	FLIP_TAG,
	FLIP_ADDRESS,
	STRIP_AUTH_TAG,
	DROP,
	REPLAY,
	ATTACKS,
	LISTEN,
};

/* Sits before one node, and tampers with one transaction of the engines'. */
static struct {
	struct fw_node_ops ops;
	const struct fw_node_ops *original_ops;
	enum attack attack;
	uint32_t seen, victim;
	bool is_sealed, has_tampered;
	struct fw_txn last;
	void (*see)(const struct fw_txn *txn);
} tamperer;

/* False drops it. */
static bool
tamper(struct fw_txn *txn)
{
	const struct fw_txn_credit credit = txn->credit;

	tamperer.has_tampered = true;
	if (tamperer.attack == FLIP_DATA && txn->header.beats > 0) {
		txn->payload[tamperer.victim % FW_BEAT] ^= 0x10;
	} else if (tamperer.attack == FLIP_ADDRESS && txn->header.kind == FW_REQUEST) {
		txn->header.address ^= FW_BLOCK;
	} else if (tamperer.attack == STRIP_AUTH_TAG) {
		fw_store64(txn->auth_tag, 0);
	} else if (tamperer.attack == REPLAY && credit.port == tamperer.last.credit.port) {
		*txn = tamperer.last;
		txn->credit = credit;
	} else {
		txn->header.tag ^= 1;
	}
	return tamperer.attack != DROP;
}

static void
deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_txn_list passed = {0};

	fw_node_split_all(node, burst);
	FW_TXN_FOREACH(txn, burst) {
		const bool counts = txn->header.src == txn->header.dst &&
				    fw_txn_is_sealed(txn) == tamperer.is_sealed;

		if (tamperer.see != NULL)
			tamperer.see(txn);
		if (counts && tamperer.attack != LISTEN && tamperer.seen++ == tamperer.victim &&
		    !tamper(txn)) {
			fw_node_release(node, txn);
			continue;
		}
		if (counts)
			tamperer.last = *txn;
		fw_txn_append(&passed, txn);
	}
	*burst = passed;
	if (burst->head != NULL)
		tamperer.original_ops->deliver(node, burst);
}

static void
intercept(const struct rig *rig, const char *name, enum attack attack, uint32_t victim)
{
	struct fw_node *node = node_at(rig, fw_pod_find_node(rig->pod, name));

	memset(&tamperer, 0, sizeof(tamperer));
	tamperer.ops = *node->ops;
	tamperer.ops.deliver = deliver;
	tamperer.original_ops = node->ops;
	tamperer.attack = attack;
	tamperer.victim = victim;
	tamperer.is_sealed = true;
	tamperer.last.credit.port = FW_NO_PORT;
	node->ops = &tamperer.ops;
}

static uint32_t
count_events(const struct rig *rig, enum fw_event_kind kind)
{
	const struct fw_event_log *events = &rig->runtime->log;
	uint32_t count = 0;

	for (uint32_t index = 0; index < events->count; index++)
		count += fw_event_log_at(events, index)->kind == kind;
	return count;
}

static void
tampering_is_reported_and_the_collective_is_done_again(void **state FW_UNUSED)
{
	static const char *const targets[] = {"gpu3", "leaf0", "leaf2"};
	const struct trial_params params = {.dtype = FW_BF16, .count = 1500, .in_place = true};

	for (uint64_t seed = 0; seed < seeds(18); seed++) {
		struct rig *rig =
			rig_open(rig_two_tiers, SETTINGS(rig_keyed(), "lifetime=100us"), seed);
		const struct team *team = rig_team(rig, NULL, RANKS);

		intercept(rig, targets[seed / ATTACKS % FW_COUNT(targets)], seed % ATTACKS,
			  fw_mix(seed) % 27);
		trial_run(team, &params);
		trial_run(team, &params);
		rig_pass(rig, 100 * FW_US);
		assert_true(tamperer.has_tampered);
		if (count_events(rig, FW_EVENT_STREAM_SHUT) == 0)
			fail_msg("seed %" PRIu64 ": nothing was reported", seed);
		rig_close(rig);
	}
}

static void
a_hello_that_is_altered_or_lost_is_sent_again(void **state FW_UNUSED)
{
	for (uint32_t variant = 0; variant < 8; variant++) {
		struct rig *rig = rig_open(rig_star, SETTINGS(rig_keyed()), 1);

		intercept(rig, variant % 2 ? "gpu1" : "sw0", variant / 2 % 2 ? DROP : FLIP_DATA,
			  variant / 4);
		tamperer.is_sealed = false;
		trial_run(rig_team(rig, NULL, 2),
			  &(struct trial_params){.dtype = FW_FP32, .count = 100});
		assert_true(tamperer.has_tampered);
		rig_close(rig);
	}
}

static const uint8_t *secret;
static uint32_t leaks;

static void
look_for_secret(const struct fw_txn *txn)
{
	leaks += memmem(txn->payload, txn->header.beats * FW_BEAT, secret, 16) != NULL;
}

static void
a_trunk_serves_vpods_with_different_keys_and_none(void **state FW_UNUSED)
{
	static const uint16_t ids[][2] = {{0, 3}, {4, 1}, {2, 7}};
	char *vpods = fw_format(
		"vpods=[{\"name\": \"a\", \"members\": \"gpu0,gpu3\", \"key_file\": \"%s\"},"
		"{\"name\": \"b\", \"members\": \"gpu1,gpu4\", \"key_file\": \"%s\"},"
		"{\"name\": \"open\", \"members\": \"gpu2,gpu[5-7]\"}]",
		rig_key_file(0), rig_key_file(1));
	struct rig *rig = rig_open(rig_two_tiers, SETTINGS(vpods), 1);
	struct trial *trials[FW_COUNT(ids)];

	intercept(rig, "leaf0", LISTEN, 0);
	tamperer.see = look_for_secret;
	for (size_t watched = 0; watched < FW_COUNT(ids); watched++) {
		for (size_t index = 0; index < FW_COUNT(ids); index++) {
			trials[index] =
				trial_create(rig_team(rig, ids[index], 2),
					     &(struct trial_params){.type = FW_ALL_GATHER,
								    .dtype = FW_INT64,
								    .count = 999,
								    .seed = index * FW_CHANNELS});
			trial_start(trials[index]);
		}
		secret = trials[watched]->originals[0];
		leaks = 0;
		rig_wait(rig);
		assert_int_equal(leaks > 0, watched == 2);
		for (size_t index = 0; index < FW_COUNT(ids); index++) {
			trial_check(trials[index]);
			trial_destroy(trials[index]);
		}
		secret = (const uint8_t *)vpods;
	}
	assert_int_equal(count_events(rig, FW_EVENT_STREAM_SHUT), 0);
	rig_close(rig);
	free(vpods);
}

/* Gives one switch the other key, twice so that it forgets the first. */
static struct fw_node_keys *
change_key(const struct rig *rig, const char *name, uint32_t turns)
{
	const uint32_t node = fw_pod_find_node(rig->pod, name);
	char *own = rig->pod->vpods[0].key_file;
	struct fw_node_keys *keys;
	struct fw_error error;

	rig->pod->vpods[0].key_file = rig_key_file(1);
	assert_int_equal(
		fw_keyring_load(&(struct fw_keyring){.pod = rig->pod}, node, NULL, &keys, &error),
		0);
	rig->pod->vpods[0].key_file = own;
	while (turns-- > 0)
		fw_tunnels_rekey(rig->runtime->instances.newest[node].sw->cores[0], keys, 0);
	return keys;
}

static void
expect_key_mismatch(struct rig *rig)
{
	const struct team *team = rig_team(rig, NULL, RANKS);
	struct trial *trial =
		trial_create(team, &(struct trial_params){.dtype = FW_FP32, .count = 100});
	struct fw_error error;

	trial_start(trial);
	rig_wait(rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		assert_outcome(team, rank, &trial->calls[rank], FW_KEY_MISMATCH);
		assert_true(trial->calls[rank].ended_at - trial->calls[rank].started_at <
			    100 * FW_US);
		fw_collective_explain(team->groups[rank], &trial->calls[rank].collective, &error);
		assert_non_null(strstr(error.text, "key mismatch"));
	}
	assert_true(count_events(rig, FW_EVENT_KEY_MISMATCH) > 0);
	trial_destroy(trial);
	rig_close(rig);
}

static void
a_switch_with_another_key_or_none_is_a_key_mismatch(void **state FW_UNUSED)
{
	struct fw_pod_fault fault = FW_NO_FAULT;
	struct rig *rig = rig_open(rig_two_tiers, SETTINGS(rig_keyed(), "outage=5ms"), 1);
	struct fw_node_keys *keys = change_key(rig, "leaf1", 2);
	char *own, nowhere[] = "/nowhere/key";

	expect_key_mismatch(rig);
	fw_node_keys_free(keys);

	rig = rig_open(rig_star, SETTINGS(rig_keyed()), 1);
	own = rig->pod->vpods[0].key_file;
	rig->pod->vpods[0].key_file = nowhere;
	fault.action = FW_ACTION_CRASH;
	fault.node = RANKS;
	rig_apply_fault(rig, fault);
	rig_restart(rig, RANKS);
	rig->pod->vpods[0].key_file = own;
	rig_pass(rig, 50 * FW_US);
	expect_key_mismatch(rig);
}

static void
switches_may_change_keys_in_turn(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, SETTINGS(rig_keyed()), 1);
	struct trial *trial = trial_create(
		rig_meet(rig_team(rig, NULL, RANKS)),
		&(struct trial_params){.dtype = FW_FP32, .count = 30000, .in_place = true});
	struct fw_node_keys *keys;

	trial_start(trial);
	rig_pass(rig, 4 * FW_US);
	keys = change_key(rig, "sw0", 1);
	rig_wait(rig);
	trial_check(trial);
	assert_true(trial->calls[0].collective.retries > 0);
	assert_int_equal(count_events(rig, FW_EVENT_STREAM_SHUT) +
				 count_events(rig, FW_EVENT_KEY_MISMATCH),
			 0);
	trial_destroy(trial);
	rig_close(rig);
	fw_node_keys_free(keys);
}

static struct fw_txn first_hello;

static void
keep_first_hello(const struct fw_txn *txn)
{
	if (fw_txn_is_hello(&txn->header) && !fw_txn_is_hello(&first_hello.header))
		first_hello = *txn;
}

/* From the switch of a star to gpu0, under the engine's own keys if `is_sealed`. */
static void
send_from_switch(struct rig *rig, const struct fw_txn *original, bool is_sealed)
{
	struct fw_engine *engine = rig->runtime->instances.newest[RANKS].sw->engine;
	struct fw_context *context = rig->runtime->contexts_of[RANKS][0];
	struct fw_txn *txn = fw_txn_get(&engine->node->pool);

	*txn = *original;
	txn->credit.port = FW_NO_PORT;
	txn->own_tag = fw_engine_stamp(engine, 0, 0);
	engine->owner.queued += !fw_txn_is_hello(&txn->header);
	if (is_sealed)
		engine->host->send(fw_engine_circuit(engine, 0, 0), txn);
	else
		fw_link_send(engine->node->link_at[0], txn);
	context->wake(context);
	rig_pass(rig, 2 * FW_US);
}

static void
the_collective_key_opens_no_other_memory(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, SETTINGS(rig_keyed()), 1);
	const struct team *team = rig_team(rig, NULL, 2);
	struct trial *ring =
		trial_create(team, &(struct trial_params){FW_BROADCAST, FW_ALGORITHM_RING,
							  .count = 256, .root = 1});
	struct call primitive = {
		.collective = {.type = FW_MULTICAST_WRITE, .count = 1, .input = rig}};
	struct fw_txn write = {.header.tag = FW_TAGS - 1};
	struct fw_error error;

	assert_int_equal(rig_start(team, 0, &primitive, &error), -1);
	intercept(rig, "gpu0", LISTEN, 0);
	tamperer.see = keep_first_hello;
	trial_run(team, &(struct trial_params){.type = FW_BARRIER});
	/* Neither a replayed hello nor these may end the stream that the next collective uses. */
	send_from_switch(rig, &first_hello, false);
	memset(fw_request_write(&write, 0, FW_BLOCK), 0xee, FW_BLOCK);
	send_from_switch(rig, &write, true);
	assert_true(is_filled_with(rig_memory(rig, 0)->bytes, FW_BLOCK, 0));
	trial_start_rank(ring, 0);
	write.header.address =
		fw_window_address(rig->members[0]->calls[0]->stripes[0].handle, FW_RING_FINISHED);
	send_from_switch(rig, &write, true);
	trial_start_rank(ring, 1);
	rig_wait(rig);
	trial_check(ring);
	trial_run(team, &(struct trial_params){.dtype = FW_FP32, .count = 100});
	assert_int_equal(fw_member_circuit(rig->members[0], 0)->tunnel->resets, 1);
	trial_destroy(ring);
	rig_close(rig);
}

int
main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(faults_and_master_swaps_change_no_bit),
		cmocka_unit_test(tampering_is_reported_and_the_collective_is_done_again),
		cmocka_unit_test(a_hello_that_is_altered_or_lost_is_sent_again),
		cmocka_unit_test(a_trunk_serves_vpods_with_different_keys_and_none),
		cmocka_unit_test(a_switch_with_another_key_or_none_is_a_key_mismatch),
		cmocka_unit_test(switches_may_change_keys_in_turn),
		cmocka_unit_test(the_collective_key_opens_no_other_memory),
	};

	if (count > 1)
		cmocka_set_test_filter(arguments[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
