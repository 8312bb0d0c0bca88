/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A pod of two planes survives random faults, and the checker notices when it does not. The linker
 * sends a few of the library's calls through this file, which can then break them.
 */
#include "sim/chaos.h"

#include <fcntl.h>
#include <unistd.h>

#include "endpoint/ledger.h"
#include "sim/excuses.h"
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
#define ENCRYPTED "vpods=[{'name':'all','members':'gpu[0-3]','key_file':'%s/key'}] "

static enum sabotage {
	NOTHING,
	REPLAY,
	DUPLICATE_SUPPRESSION,
	BLOCK_ORDER,
	FETCHED_VALUES,
	CREDITS,
} broken;

static char folder[] = "/tmp/flitway-chaos-XXXXXX";

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(fw_replay_go_back);
WRAPPED(fw_tag_ledger_enter);
WRAPPED(fw_tag_ledger_serve);
WRAPPED(fw_block_order_admit);
WRAPPED(fw_ledger_restart);

bool
__wrap_fw_replay_go_back(struct fw_replay_buffer *buffer, uint16_t number)
{
	return broken != REPLAY && __real_fw_replay_go_back(buffer, number);
}

void
__wrap_fw_tag_ledger_enter(struct fw_tag_ledger *ledger, const struct fw_txn *response)
{
	if (broken != DUPLICATE_SUPPRESSION)
		__real_fw_tag_ledger_enter(ledger, response);
}

void
__wrap_fw_tag_ledger_serve(const struct fw_tag_ledger *ledger, struct fw_txn *read)
{
	const bool is_result = read->header.address != FW_LEDGER_BITS;

	__real_fw_tag_ledger_serve(ledger, read);
	read->payload[0] ^= broken == FETCHED_VALUES && is_result;
}

bool
__wrap_fw_block_order_admit(struct fw_block_order *order, struct fw_txn *request)
{
	return broken == BLOCK_ORDER || __real_fw_block_order_admit(order, request);
}

void
__wrap_fw_ledger_restart(struct fw_credit_ledger *ledger)
{
	ledger->permitted.of[0][FW_POOL] -=
		broken == CREDITS && ledger->permitted.of[0][FW_POOL] > 0;
	__real_fw_ledger_restart(ledger);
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

/* The first trial that breaks an invariant, or the last. It has no faults to look at. */
static struct fw_trial
try_seeds(const char *settings, enum sabotage sabotage, uint64_t count, bool harsh)
{
	struct fw_pod *pod = example_with(settings);
	struct fw_trial trial = {0};
	struct fw_chaos *chaos;
	struct fw_error error;

	assert_int_equal(fw_config_settle_arrays(pod, NULL, &error), 0);
	broken = NOTHING;
	chaos = fw_chaos_create(pod, FW_NEVER, harsh, NULL, &error);
	assert_non_null(chaos);
	broken = sabotage;
	for (uint64_t seed = 1; seed <= count && trial.broken == FW_ALL_HOLD; seed++) {
		assert_int_equal(fw_chaos_try(chaos, seed, &trial, &error), 0);
		assert_true(trial.fault_count > 0 && (harsh || trial.excused == 0));
	}
	fw_chaos_destroy(chaos);
	fw_pod_destroy(pod);
	return trial;
}

static void
assert_all_hold(char *settings, uint64_t count, bool harsh)
{
	const struct fw_trial trial = try_seeds(settings, NOTHING, count, harsh);

	if (trial.broken != FW_ALL_HOLD)
		fail_msg("seed %lu: %s\n%s", trial.seed, trial.cause.text, settings);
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
	assert_all_hold(fw_format(TWO_PLANES TRAFFIC "lifetime=100us"), seeds(8), true);
	assert_all_hold(fw_format(TRAFFIC "lifetime=100us"), seeds(8), true);
}

static void
the_checker_notices_each_sabotage(void **state FW_UNUSED)
{
	static const struct {
		enum sabotage sabotage;
		const char *settings;
		enum fw_invariant invariant;
	} cases[] = {
		{REPLAY, TRAFFIC, FW_INVARIANT_SURVIVAL},
		{DUPLICATE_SUPPRESSION, TWO_PLANES TRAFFIC, FW_INVARIANT_ONCE},
		{BLOCK_ORDER, TWO_PLANES TRAFFIC, FW_INVARIANT_ORDER},
		{FETCHED_VALUES, TWO_PLANES TRAFFIC, FW_INVARIANT_BYTES},
		{CREDITS, TWO_PLANES TRAFFIC, FW_INVARIANT_CREDITS},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		const struct fw_trial trial = try_seeds(
			cases[index].settings, cases[index].sabotage, MOST_SEEDS_TO_NOTICE, false);

		if (trial.broken != cases[index].invariant)
			fail_msg("case %zu, seed %lu: <%s>", index, trial.seed, trial.cause.text);
	}
}

#define TWO_PAIRS \
	"workloads=[{'type':'write','from':'gpu0','to':'gpu1'},{'type':'barrier','members':'gpu[2-3]'}] "
#define FAULT(at, kind, name, deed) "{'at':'" at "','" kind "':'" name "','do':'" deed "'},"

static void
only_a_lost_path_or_party_is_an_excuse(void **state FW_UNUSED)
{
	static const struct {
		const char *pod, *faults;
		bool excused[2];
	} cases[] = {
		{TWO_PLANES, FAULT("1us", "node", "sw0", "crash"), {false, false}},
		{TWO_PLANES, FAULT("1us", "link", "gpu0:sw0,gpu1:sw1", "silence"), {true, false}},
		{TWO_PLANES, FAULT("1us", "node", "gpu3", "restart"), {false, true}},
		{TWO_PLANES,
		 FAULT("1us", "node", "sw0", "restart") FAULT("2us", "node", "sw1", "restart"),
		 {true, true}},
		{TWO_PLANES,
		 FAULT("1us", "node", "sw0", "restart") FAULT("1ms", "node", "sw1", "restart"),
		 {false, false}},
		{"", FAULT("1us", "node", "gpu0", "stall"), {true, true}},
		{"",
		 FAULT("1us", "node", "gpu0", "stall") FAULT("1ms", "node", "gpu0", "restore"),
		 {false, false}},
		{"outage=2ms",
		 FAULT("1us", "link", "gpu0:sw0", "down") FAULT("1ms", "link", "gpu0:sw0", "up"),
		 {false, false}},
		{"outage=2ms",
		 FAULT("1us", "link", "gpu0:sw0", "down") FAULT("3ms", "link", "gpu0:sw0", "up"),
		 {true, false}},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		char *settings = fw_format(TWO_PAIRS "%s faults=[%s]", cases[index].pod,
					   cases[index].faults);
		struct fw_pod *pod = example_with(settings);
		bool excused[2];

		fw_find_excuses(pod, excused);
		if (memcmp(excused, cases[index].excused, sizeof(excused)) != 0)
			fail_msg("%s excuses %d and %d", settings, excused[0], excused[1]);
		fw_pod_destroy(pod);
		free(settings);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_planes_survive),
		cmocka_unit_test(two_planes_survive_encrypted),
		cmocka_unit_test(what_cannot_be_survived_does_no_other_harm),
		cmocka_unit_test(the_checker_notices_each_sabotage),
		cmocka_unit_test(only_a_lost_path_or_party_is_an_excuse),
	};

	return cmocka_run_group_tests(tests, make_files, remove_files);
}
