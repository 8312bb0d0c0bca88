/* SPDX-License-Identifier: Apache-2.0 */
/* One member acts on the memory of all. */
#include "base/bytes.h"
#include "inc/trial.h"
#include "reduce/reference.h"

#define RANKS 8
#define CALLER 3
#define MOST_BYTES 16384

static const char *const pods[] = {rig_star, rig_planes, rig_two_tiers};

/* Whole blocks, a ragged end, and pieces of one block. */
static const struct range {
	uint64_t address, bytes;
} ranges[] = {{0x1000, 8192}, {0x4000, 5004}, {0x8014, 12}, {0x81fc, 4}, {0x8202, 2}, {0x9000, 0}};

static uint8_t *
memory_at(const struct team *team, uint32_t rank, uint64_t address)
{
	return rig_memory(team->rig, team->ids[rank])->bytes + address;
}

/* Returns the failed rank. */
static uint32_t
act(const struct team *team, struct fw_collective collective, enum fw_outcome outcome)
{
	struct call call = {.collective = collective};
	struct fw_error error;

	if (rig_start(team, CALLER, &call, &error) < 0)
		fail_msg("%s", error.text);
	rig_wait(team->rig);
	assert_outcome(team, CALLER, &call, outcome);
	return call.collective.failed_rank;
}

static void
in_every_pod(void (*play)(const struct team *team, struct range range))
{
	for (size_t pod = 0; pod < FW_COUNT(pods); pod++) {
		struct rig *rig = rig_open(pods[pod], NULL, 1);
		const struct team *team = rig_team(rig, NULL, RANKS);

		for (size_t range = 0; range < FW_COUNT(ranges); range++)
			play(team, ranges[range]);
		rig_close(rig);
	}
}

/* It must give the caller what a reduce of the same inputs would. */
static void
read_reduce(const struct team *team, struct range range)
{
	struct trial_params params = {.type = FW_REDUCE, .root = CALLER};

	for (params.dtype = 0; params.dtype < FW_DTYPES; params.dtype++) {
		const size_t size = fw_dtype_size(params.dtype);
		struct fw_collective primitive;
		struct trial *trial;

		if (range.address % size != 0)
			continue;
		params.count = range.bytes / size;
		params.op = range.address == ranges[0].address ? FW_OP_AVG
							       : params.seed++ % (FW_OP_AVG + 1);
		trial = trial_create(team, &params);
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			memcpy(memory_at(team, rank, range.address), trial->originals[rank],
			       trial->input_bytes);
			trial->calls[rank].collective.used_switch = true;
		}
		primitive = trial->calls[CALLER].collective;
		primitive.type = FW_READ_REDUCE;
		primitive.input = NULL;
		primitive.address = range.address;
		act(team, primitive, FW_DONE);
		trial_check(trial);
		trial_destroy(trial);
	}
}

static void
read_reduce_equals_the_reference(void **state FW_UNUSED)
{
	in_every_pod(read_reduce);
}

static void
write_to_all(const struct team *team, struct range range)
{
	uint8_t expected[MOST_BYTES] = {0};
	struct fw_random random = {range.address};

	reference_fill(FW_UINT8, expected + 1, range.bytes, false, &random);
	act(team,
	    (struct fw_collective){.type = FW_MULTICAST_WRITE,
				   .reduction.dtype = FW_UINT8,
				   .count = range.bytes,
				   .input = expected + 1,
				   .address = range.address},
	    FW_DONE);
	for (uint32_t rank = 0; rank < RANKS; rank++)
		assert_memory_equal(memory_at(team, rank, range.address - 1), expected,
				    range.bytes + 2);
}

static void
a_multicast_write_reaches_its_bytes_and_no_others(void **state FW_UNUSED)
{
	in_every_pod(write_to_all);
}

static void
add_to_all(const struct team *team, struct range range)
{
	const uint64_t address = range.address / 8 * 8;
	struct call calls[RANKS];
	struct fw_error error;

	for (uint32_t rank = 0; rank < RANKS; rank++)
		fw_store64(memory_at(team, rank, address), UINT32_MAX - rank);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		calls[rank].collective =
			(struct fw_collective){.type = FW_MULTICAST_ATOMIC,
					       .address = address,
					       .atomic = {FW_ATOMIC_ADD, 8, .value = 1U << rank}};
		assert_int_equal(rig_start(team, rank, &calls[rank], &error), 0);
	}
	rig_wait(team->rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		assert_outcome(team, rank, &calls[rank], FW_DONE);
		assert_int_equal(fw_load64(memory_at(team, rank, address)),
				 (uint64_t)UINT32_MAX - rank + 255);
	}
}

static void
multicast_atomics_from_all_apply_once_each(void **state FW_UNUSED)
{
	in_every_pod(add_to_all);
}

static void
assert_all_refused_by(const struct team *team, uint64_t address, uint32_t failed_rank)
{
	uint8_t bytes[FW_BLOCK] = {0};

	for (enum fw_collective_type type = FW_READ_REDUCE; type < FW_COLLECTIVE_TYPES; type++) {
		const struct fw_collective primitive = {
			.type = type,
			.reduction.dtype = FW_UINT8,
			.count = sizeof(bytes),
			.input = bytes,
			.output = bytes,
			.address = address,
			.atomic = {FW_ATOMIC_ADD, 8, .value = 1},
		};

		assert_int_equal(act(team, primitive, FW_REFUSED), failed_rank);
	}
}

static void
a_member_without_that_memory_is_named(void **state FW_UNUSED)
{
	for (size_t pod = 0; pod < FW_COUNT(pods); pod++) {
		struct rig *rig =
			rig_open(pods[pod],
				 SETTINGS("accelerators.0.name=gpu[0-6]",
					  "accelerators.1={\"name\": \"gpu7\", \"memory\": 65536}"),
				 1);
		const struct team *team = rig_team(rig, NULL, RANKS);

		assert_all_refused_by(team, 65536, 7);
		write_to_all(team, ranges[0]);
		rig_close(rig);
	}
}

static void
a_group_cannot_cross_vpods(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(
		rig_star,
		SETTINGS(
			"vpods=[{\"name\": \"a\", \"members\": \"gpu[0-3]\"}, {\"name\": \"b\", \"members\": \"gpu[4-7]\"}]"),
		1);
	const uint16_t ids[] = {0, 4};
	const uint64_t word = 7;
	struct call call = {
		.collective = {.type = FW_MULTICAST_WRITE, .count = sizeof(word), .input = &word}};
	struct fw_error error;
	struct team *team;

	assert_null(fw_group_create(rig->members[0], ids, 2, 0, &error));
	assert_string_equal(error.text, "gpu4 is not in the vpod of gpu0");

	/* Members whose own file says otherwise are stopped by the switch. */
	rig->pod->vpod_of_id[4] = 0;
	team = rig_team(rig, ids, 2);
	rig->pod->vpod_of_id[4] = 1;
	assert_int_equal(rig_start(team, 0, &call, &error), 0);
	rig_wait(rig);
	assert_outcome(team, 0, &call, FW_REFUSED);
	assert_int_equal(rig_memory(rig, 4)->bytes[0], 0);
	rig_close(rig);
}

static void
a_filter_holds_for_primitives_too(void **state FW_UNUSED)
{
	static const char pipeline[] =
		"switches.0.pipeline=[{\"stage\": \"filter\", \"rules\": [{\"action\": \"deny\", \"match\":"
		" {\"from\": \"gpu3\", \"to\": \"gpu1\", \"address\": \"0x20000-0x2ffff\"}}]}, {\"stage\": \"collectives\"}]";

	for (size_t pod = 0; pod < FW_COUNT(pods); pod++) {
		struct rig *rig = rig_open(pods[pod], SETTINGS(pipeline), 1);
		const struct team *team = rig_team(rig, NULL, RANKS);

		fw_store64(memory_at(team, 1, 0x20000), 77);
		assert_all_refused_by(team, 0x20000, 1);
		assert_int_equal(fw_load64(memory_at(team, 1, 0x20000)), 77);
		write_to_all(team, ranges[0]);
		rig_close(rig);
	}
}

static void
what_cannot_be_done_is_refused_at_once(void **state FW_UNUSED)
{
	uint8_t bytes[FW_BLOCK] = {0};
	struct call call = {.collective = {.type = FW_MULTICAST_WRITE,
					   .reduction.dtype = FW_UINT8,
					   .count = sizeof(bytes),
					   .input = bytes,
					   .address = 4}};
	struct rig *rig = rig_open(rig_star, NULL, 1);
	struct fw_error error;

	assert_int_equal(rig_start(rig_team(rig, NULL, RANKS), 0, &call, &error), -1);
	rig_close(rig);
	rig = rig_open(rig_star, SETTINGS("switches.0.pipeline=[]"), 1);
	call.collective.address = 0;
	assert_int_equal(rig_start(rig_team(rig, NULL, RANKS), 0, &call, &error), -1);
	rig_close(rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(read_reduce_equals_the_reference),
		cmocka_unit_test(a_multicast_write_reaches_its_bytes_and_no_others),
		cmocka_unit_test(multicast_atomics_from_all_apply_once_each),
		cmocka_unit_test(a_member_without_that_memory_is_named),
		cmocka_unit_test(a_group_cannot_cross_vpods),
		cmocka_unit_test(a_filter_holds_for_primitives_too),
		cmocka_unit_test(what_cannot_be_done_is_refused_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
