/* SPDX-License-Identifier: Apache-2.0 */
/* The checkers can fail: a switch between gpu0 and gpu1 injects a fault into one transaction. */
#include "endpoint/connection/stamp.h"
#include "scenario/workloads/agent.h"
#include "ualink/rig.h"

#define VICTIM 5
#define SLOTS 4
#define SHORT_EPOCH 1

enum fault {
	NONE,
	ALTER_REQUEST,
	ALTER_RESPONSE,
	REPEAT,
	DELAY, /* until the next pass over the slots has gone by */
	MISPLACE,
	LOSE,
};

struct injector {
	struct stub *stub;
	enum fault fault;
	unsigned int byte; /* to alter */
	uint32_t seen[FW_TXN_KINDS];
	struct fw_txn *held;
	bool is_recovery[FW_TAGS]; /* the last request with that tag */
};

static void
forward(struct injector *injector, struct fw_txn *txn)
{
	fw_link_send(injector->stub->node.link_at[txn->header.dst], txn);
}

static void
inject(struct injector *injector, struct fw_txn *txn)
{
	const bool is_request = txn->header.kind == FW_REQUEST;
	const uint32_t number = injector->seen[txn->header.kind]++;
	const bool is_victim =
		number == VICTIM && is_request != (injector->fault == ALTER_RESPONSE);
	struct fw_txn *copy;

	switch (is_victim ? injector->fault : NONE) {
	case ALTER_REQUEST:
	case ALTER_RESPONSE:
		txn->payload[injector->byte] ^= 1 << injector->byte % 8;
		break;
	case REPEAT:
		copy = stub_txn(injector->stub, 0);
		*copy = *txn;
		copy->credit.port = FW_NO_PORT;
		forward(injector, copy);
		break;
	case DELAY:
		injector->held = txn;
		return;
	case MISPLACE:
		txn->header.address ^= FW_BLOCK;
		break;
	case LOSE:
		fw_node_release(&injector->stub->node, txn);
		return;
	case NONE:
		break;
	}
	forward(injector, txn);
	if (is_request && number == VICTIM + SLOTS && injector->held != NULL)
		forward(injector, injector->held);
}

/*
 * The connection would itself refuse a request that comes twice or out of turn, and the checkers
 * would never see it. So each gets the short epoch, under which the completer does not count them.
 */
static void
pass_on(struct injector *injector, struct fw_txn *txn)
{
	struct fw_txn_header *header = &txn->header;

	if (header->kind == FW_REQUEST)
		injector->is_recovery[header->tag] = fw_txn_is_recovery(header);
	if (injector->is_recovery[header->tag]) {
		forward(injector, txn);
		return;
	}
	if (header->kind == FW_REQUEST && header->meta != SHORT_EPOCH) {
		header->meta = SHORT_EPOCH;
		if (fw_request_series(txn) != NULL)
			*fw_request_series(txn) = 0;
	}
	inject(injector, txn);
}

static void
run_workload(struct rig *rig, struct fw_agent *agents[2], struct injector *injector)
{
	rig_settle(rig);
	for (unsigned int index = 0; index < 2; index++) {
		fw_agent_command(agents[index], FW_AGENT_PREPARE, 0);
		while (fw_agent_poll(agents[index]))
			continue;
	}
	fw_agent_command(agents[0], FW_AGENT_START, 0);
	while (rig_count_events(rig, FW_EVENT_FINISHED) == 0) {
		rig_run(rig, FW_US);
		while (injector->stub->inbox.head != NULL)
			pass_on(injector, stub_take(injector->stub));
		fw_agent_poll(agents[0]);
		assert_true(rig->now < FW_MS);
	}
}

/* Runs a workload of twelve transactions, and compares what both ends count with `wanted`. */
static void
check(const char *workload, enum fault fault, unsigned int byte, const char *wanted)
{
	struct rig *rig = rig_create(byte,
				     "accelerators.0.name=gpu[0-1] links.0.from=gpu[0-1] "
				     "workloads.0={'from':'gpu0','to':'gpu1','timeout':'20us',%s}",
				     workload);
	struct injector injector = {.stub = rig_add_stub(rig, 2), .fault = fault, .byte = byte};
	struct fw_task_stats stats = {0};
	struct fw_agent *agents[2];
	struct fw_error error;
	struct fw_plan plan;
	char *got;

	fw_plan_init(&plan, rig->pod, 0, rig->seed);
	for (uint32_t index = 0; index < 2; index++) {
		const struct fw_node_setup setup = rig_setup(rig, index, 0);

		agents[index] =
			fw_agent_create(fw_accelerator_create(&setup, &error), &plan, &error);
		rig_add(rig, &agents[index]->accelerator->node);
	}
	run_workload(rig, agents, &injector);
	for (uint32_t index = 0; index < 2; index++) {
		struct fw_accelerator *accelerator = agents[index]->accelerator;

		fw_task_stats_merge(&stats, &agents[index]->tasks[0]->stats);
		fw_agent_destroy(agents[index]);
		rig_remove(rig, &accelerator->node);
		fw_accelerator_destroy(accelerator);
	}
	fw_plan_free(&plan);
	rig_destroy(rig);
	got = fw_format("verified %lu%s%s%s%s", stats.verified, stats.failed == 1 ? ", failed" : "",
			stats.corrupt == 1 ? ", corrupt" : "",
			stats.duplicated == 1 ? ", duplicated" : "",
			stats.reordered == 1 ? ", reordered" : "");
	assert_string_equal(got, wanted);
	assert_in_range(stats.failed + stats.corrupt + stats.duplicated + stats.reordered, 0, 1);
	assert_int_equal(stats.completed + stats.failed, 12);
	free(got);
}

static void
a_write_that_is_altered_repeated_overtaken_misplaced_or_lost_is_counted(void **state FW_UNUSED)
{
	static const char *const workloads[] = {
		"'type':'write','span':1024,'bytes':3072",
		"'type':'write','span':1024,'bytes':1800,'size':150",
	};

	for (size_t index = 0; index < FW_COUNT(workloads); index++) {
		const char *writes = workloads[index];

		check(writes, NONE, 0, "verified 12");
		for (unsigned int byte = 0; byte < (index == 0 ? 256 : 150); byte++)
			check(writes, ALTER_REQUEST, byte, "verified 11, corrupt");
		check(writes, REPEAT, 0, "verified 12, duplicated");
		check(writes, DELAY, 0, "verified 11, reordered");
		check(writes, MISPLACE, 0, "verified 11, corrupt");
		check(writes, LOSE, 0, "verified 11, failed");
	}
	/* A byte enable: 150 bytes are three beats. */
	check(workloads[1], ALTER_REQUEST, 3 * FW_BEAT + 7, "verified 11, corrupt");
}

static void
a_wrong_read_is_counted(void **state FW_UNUSED)
{
	const char *reads = "'type':'read','span':1024,'bytes':3072";

	check(reads, NONE, 0, "verified 12");
	for (unsigned int byte = 0; byte < FW_BLOCK; byte += 5)
		check(reads, ALTER_RESPONSE, byte, "verified 11, corrupt");
	check("'type':'read','span':1024,'bytes':1800,'size':150", ALTER_RESPONSE, 149,
	      "verified 11, corrupt");
	check(reads, MISPLACE, 0, "verified 11, corrupt");
	check(reads, LOSE, 0, "verified 11, failed");
}

static void
an_altered_or_extra_atomic_is_counted(void **state FW_UNUSED)
{
	const char *adds = "'type':'atomic','count':12";

	check(adds, NONE, 0, "verified 12");
	check(adds, ALTER_REQUEST, 7, "verified 11, corrupt");
	check(adds, REPEAT, 0, "verified 12, duplicated");
	check(adds, LOSE, 0, "verified 11, failed");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_write_that_is_altered_repeated_overtaken_misplaced_or_lost_is_counted),
		cmocka_unit_test(a_wrong_read_is_counted),
		cmocka_unit_test(an_altered_or_extra_atomic_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
