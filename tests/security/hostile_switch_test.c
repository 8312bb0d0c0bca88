/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A switch that replays, drops, swaps and splices what gpu0 and gpu1 send each other. Its links
 * give each flit a good CRC. gpu2 writes to gpu1 as well, and must notice nothing.
 */
#include "decode/opener.h"
#include "runtime/runtime.h"
#include "security/secure_run.h"

#define TRAFFIC                                                                                   \
	"workloads=[{%s,'from':'gpu0','to':'gpu1','window':8},"                                   \
	"{'type':'write','bytes':'16KiB','address':'1MiB','from':'gpu2','to':'gpu1','window':2}," \
	"{'type':'write','bytes':'16KiB','address':'2MiB','from':'gpu1','to':'gpu0','window':2}]"
#define FIRST_VICTIM 10

enum attack {
	REPLAY,
	DROP,
	SWAP,
	SPLICE_OTHER_PEER,
	SPLICE_OTHER_DIRECTION,
	STRIP_TAG,
	REPLAY_SESSION, /* the hello, and then the first request */
	REPLAY_HELLO,	/* or its answer */
	MISDEEDS,
};

static struct {
	struct fw_node_ops ops;
	const struct fw_node_ops *honest;
	enum attack attack;
	enum fw_txn_kind kind;
	unsigned int seen, victim;
	struct fw_txn hello, first, other_peer, other_direction, held;
} hostile;

static uint64_t objections;

/* Each accelerator's port has its ID. */
static void
inject(struct fw_node *node, const struct fw_txn *original, const struct fw_txn_header *route)
{
	struct fw_txn *txn = fw_txn_get(&node->pool);

	assert_true(original->header.src != original->header.dst);
	*txn = *original;
	txn->header.src = route->src;
	txn->header.dst = route->dst;
	txn->credit.port = FW_NO_PORT;
	fw_link_send(node->link_at[route->dst], txn);
}

/* Sends what is to take the victim's place. */
static void
send_instead(struct fw_node *node, struct fw_txn *victim)
{
	const struct fw_txn_header *route = &victim->header;

	switch (hostile.attack) {
	case REPLAY:
		inject(node, victim, route);
		break;
	case SWAP:
		hostile.held = *victim;
		return;
	case SPLICE_OTHER_PEER:
		inject(node, &hostile.other_peer, route);
		break;
	case SPLICE_OTHER_DIRECTION:
		inject(node, &hostile.other_direction, route);
		break;
	case STRIP_TAG:
		fw_store64(victim->auth_tag, 0);
		break;
	case REPLAY_SESSION:
		inject(node, &hostile.hello, route);
		inject(node, &hostile.first, route);
		break;
	case REPLAY_HELLO:
		inject(node, &hostile.hello, route);
		break;
	default:
		return;
	}
	inject(node, victim, route);
}

/* Whether the honest switch is to have it. */
static bool
lets_pass(struct fw_node *node, struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	const bool is_request = header->kind == FW_REQUEST;
	const uint16_t originator = is_request ? header->src : header->dst;

	if (header->kind != hostile.kind)
		return true;
	if (!fw_txn_is_sealed(txn)) {
		if (originator == 0 && hostile.seen == 0)
			hostile.hello = *txn;
		return true;
	}
	if (originator != 0) {
		*(originator == 2 ? &hostile.other_peer : &hostile.other_direction) = *txn;
		return true;
	}
	if (hostile.seen++ == 0)
		hostile.first = *txn;
	if (hostile.seen == hostile.victim) {
		send_instead(node, txn);
	} else if (hostile.seen == hostile.victim + 1 && hostile.attack == SWAP) {
		inject(node, txn, header);
		inject(node, &hostile.held, header);
	} else if (hostile.seen < hostile.victim) {
		/* By the same way as the victim, which must not overtake it. */
		inject(node, txn, header);
	} else {
		return true;
	}
	return false;
}

static void
deliver(struct fw_node *node, struct fw_txn_list *burst)
{
	struct fw_txn_list passed = {0};

	fw_node_split_all(node, burst);
	FW_TXN_FOREACH(txn, burst) {
		if (lets_pass(node, txn))
			fw_txn_append(&passed, txn);
		else
			fw_node_release(node, txn);
	}
	*burst = passed;
	if (burst->head != NULL)
		hostile.honest->deliver(node, burst);
}

/* A decoder cannot tell a drop from a gap in its capture. The late one of a swap it can. */
static void
check_decoder(struct fw_decoder *decoder, enum attack attack)
{
	const struct fw_decoder_totals *totals = fw_decoder_totals(decoder);
	const bool shows = attack != DROP && attack != STRIP_TAG && attack != REPLAY_HELLO;

	/* It objects only if a later one opens. Ciphertext taken as clear breaks other rules. */
	if (attack != STRIP_TAG) {
		assert_true(totals->violations <= shows);
		objections += totals->violations;
	}
	assert_int_equal(totals->sealed, shows);
	assert_true(totals->opened > 128);
	fw_decoder_destroy(decoder);
}

static void
try_attack(uint64_t seed, const char *workload, enum fw_txn_kind kind, enum attack attack)
{
	char *settings = fw_format(TRAFFIC, workload);
	struct run *run = secure_run_start(seed, settings);
	struct fw_node *node = run->runtime->contexts[SWITCH_NODE]->node;
	const uint32_t target = kind == FW_REQUEST;
	const bool harmless = attack == REPLAY_HELLO;
	struct fw_decoder_sink sink = {0};
	struct fw_decoder *decoder = overhear(run, target, &sink);
	struct fw_opener *opener = fw_opener_create();
	struct fw_error error;

	assert_int_equal(fw_opener_add_key_file(opener, test_key_file(), &error), 0);
	fw_decoder_use_keys(decoder, opener);
	memset(&hostile, 0, sizeof(hostile));
	hostile.honest = node->ops;
	hostile.ops = *node->ops;
	hostile.ops.deliver = deliver;
	hostile.kind = kind;
	hostile.attack = attack;
	hostile.victim = FIRST_VICTIM + seed % 32;
	node->ops = &hostile.ops;
	assert_true(fw_sim_advance(run->sim, FW_SECOND));
	secure_run_end(run);

	assert_int_equal(run_stats(run, 0)->completed, 64);
	assert_int_equal(accelerator_of(run, target)->counters.integrity_failures, !harmless);
	assert_int_equal(run->results->event_count, !harmless);
	if (!harmless) {
		assert_int_equal(run->results->events[0].kind, FW_EVENT_STREAM_SHUT);
		assert_int_equal(run->results->events[0].node, target);
		assert_int_equal(run->results->events[0].value, !target);
	}
	assert_int_equal(accelerator_of(run, 0)->counters.hellos, harmless ? 1 : 2);
	for (uint32_t bystander = 1; bystander <= 2; bystander++) {
		assert_int_equal(accelerator_of(run, bystander)->counters.hellos, 1);
		assert_int_equal(accelerator_of(run, bystander)->counters.retries, 0);
	}
	check_decoder(decoder, attack);
	fw_opener_destroy(opener);
	run_destroy(run);
	free(settings);
}

static void
every_attack_is_caught_and_repaired(FW_UNUSED void **state)
{
	static const char *const workloads[] = {
		"'type':'write','bytes':'16KiB'",
		"'type':'read','bytes':'16KiB'",
		"'type':'write','bytes':12800,'size':200",
	};

	for (uint64_t seed = 0; seed < seeds(FW_COUNT(workloads)); seed++)
		for (enum attack attack = 0; attack < MISDEEDS; attack++)
			for (enum fw_txn_kind kind = 0; kind < FW_TXN_KINDS; kind++)
				try_attack(seed, workloads[seed % FW_COUNT(workloads)], kind,
					   attack);
	assert_true(objections > 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(every_attack_is_caught_and_repaired)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
