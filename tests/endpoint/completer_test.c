/* SPDX-License-Identifier: Apache-2.0 */
/* Checks what each command does to an accelerator's memory, and which status it gets. */
#include "base/testing.h"
#include "endpoint/completer.h"
#include "ualink/tl/request.h"

#define SIZE 1024

static struct fw_memory memory;
static uint8_t wanted[SIZE + FW_BLOCK]; /* what memory, and the bytes past its end, should hold */
static struct fw_random random_bytes;
static struct fw_txn txn;

static int
open_memory(void **state FW_UNUSED)
{
	struct fw_error error;

	fw_memory_free(&memory);
	assert_int_equal(fw_memory_init(&memory, SIZE, &error), 0);
	fill_at_random(&random_bytes, wanted, SIZE);
	memcpy(memory.bytes, wanted, SIZE);
	return 0;
}

/* The buffer holds what an earlier transaction left. */
static struct fw_txn *
fresh(void)
{
	txn.header = (struct fw_txn_header){.src = 5, .dst = 6, .tag = 1234, .vc = 2};
	memset(txn.payload, 0xa5, sizeof(txn.payload));
	return &txn;
}

static void
assert_answer(enum fw_status status, unsigned int beats)
{
	const struct fw_txn_header *response = &txn.header;

	assert_null(fw_request_fault(&txn.header, false));
	fw_complete(&memory, &txn);
	assert_int_equal(response->status, status);
	assert_true(response->kind == FW_RESPONSE && response->src == 6 && response->dst == 5 &&
		    response->tag == 1234 && response->vc == 2 && response->poisoned == 0);
	assert_true(response->beats == beats && response->halves == 2 * beats &&
		    response->offset == 0 && response->last == (beats > 0));
	assert_true(memcmp(memory.bytes, wanted, sizeof(wanted)) == 0);
	if (status != FW_STATUS_OK)
		assert_true(is_filled_with(txn.payload, beats * FW_BEAT, 0xff));
}

static void
assert_carries_only(const void *bytes, unsigned int lane, unsigned int length)
{
	assert_true(is_filled_with(txn.payload, lane, 0));
	assert_true(memcmp(txn.payload + lane, bytes, length) == 0);
	assert_true(is_filled_with(txn.payload + lane + length,
				   txn.header.beats * FW_BEAT - lane - length, 0));
}

static void
every_run_of_bytes_in_a_block_is_written_and_read_alone(void **state FW_UNUSED)
{
	for (unsigned int first = SIZE - FW_BLOCK; first < SIZE; first++) {
		for (unsigned int length = 1; first + length <= SIZE; length++) {
			fill_at_random(&random_bytes, wanted + first, length);
			memcpy(fw_request_write(fresh(), first, length), wanted + first, length);
			assert_answer(FW_STATUS_OK, 0);
			fw_request_read(fresh(), first, length);
			assert_answer(FW_STATUS_OK, (first + length - 1) / 64 - first / 64 + 1);
			assert_carries_only(wanted + first, first % FW_BEAT, length);
		}
	}
}

static void
a_write_may_have_any_mask_and_enables_outside_it_are_ignored(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(200); seed++) {
		const unsigned int first = 4 + seed % 40 * 4, length = 4 + seed % 11 * 8;
		const uint8_t *data = fw_request_write(fresh(), 256 + first, length);

		fill_at_random(&random_bytes, txn.payload, txn.header.halves * FW_HALF);
		for (unsigned int byte = first; byte < first + length; byte++) {
			if (fw_txn_enables(&txn)[byte / 8] >> byte % 8 & 1)
				wanted[256 + byte] = data[byte - first];
		}
		assert_answer(FW_STATUS_OK, 0);
	}
}

static int64_t
as_signed(uint64_t value, unsigned int bytes)
{
	return (int64_t)(value << (64 - 8 * bytes)) >> (64 - 8 * bytes);
}

/* Operations by their numbers on the wire. */
static uint64_t
result_of(const struct fw_atomic *atomic, uint64_t old)
{
	const uint64_t value = atomic->value;
	const bool less = as_signed(value, atomic->bytes) < as_signed(old, atomic->bytes);
	const uint64_t results[] = {
		old + value,
		old & value,
		old | value,
		old ^ value,
		value,
		value < old ? value : old,
		value > old ? value : old,
		less ? value : old,
		less ? old : value,
		old == atomic->compare ? value : old,
	};

	return results[atomic->op];
}

static void
check_atomic(struct fw_atomic atomic, unsigned int address, uint64_t old)
{
	static const uint8_t size_codes[] = {[4] = 0, [8] = 1, [2] = 2, [1] = 3};
	const uint64_t result = result_of(&atomic, old);

	memcpy(memory.bytes + address, &old, atomic.bytes);
	memcpy(wanted + address, &result, atomic.bytes);
	fw_request_atomic(fresh(), address, &atomic);
	assert_int_equal(txn.header.attr, atomic.op << 4 | size_codes[atomic.bytes] << 2);
	assert_int_equal(txn.header.command, atomic.fetch ? 0x30 : 0x32);
	assert_answer(FW_STATUS_OK, atomic.fetch);
	if (atomic.fetch)
		assert_carries_only(&old, address % FW_BEAT, atomic.bytes);
}

static void
every_atomic_works_at_every_width_and_place(void **state FW_UNUSED)
{
	for (unsigned int variant = 0; variant < 4 * FW_ATOMIC_OPS; variant++) {
		struct fw_atomic atomic = {.op = variant / 4, .bytes = 1 << variant % 4};
		const uint64_t all = UINT64_MAX >> (64 - 8 * atomic.bytes);

		for (unsigned int address = SIZE - FW_BLOCK; address < SIZE;
		     address += atomic.bytes) {
			const uint64_t values[] = {0,		1,   all / 2,
						   all / 2 + 1, all, fw_mix(address) & all};

			for (unsigned int pair = 0; pair < 36; pair += 1 + address % 5) {
				atomic.value = values[pair % 6];
				atomic.compare = values[fw_random_below(&random_bytes, 6)];
				atomic.fetch = fw_random_below(&random_bytes, 2);
				check_atomic(atomic, address, values[pair / 6]);
			}
		}
	}
}

static void
one_atomic_may_have_many_elements(void **state FW_UNUSED)
{
	uint8_t old[FW_BEAT] = {0};

	/* Adds of 16 bits over a whole beat, with every third element left out. */
	fw_request_atomic(fresh(), 128, &(struct fw_atomic){.bytes = 2, .fetch = true});
	txn.header.length = FW_BEAT;
	for (unsigned int lane = 0; lane < FW_BEAT; lane += 2) {
		const uint16_t sum = (wanted[128 + lane] | wanted[129 + lane] << 8) + 0xffff;

		memset(txn.payload + lane, 0xff, 2);
		if (lane % 3 == 1)
			continue;
		fw_txn_enables(&txn)[(128 + lane) / 8] |= 3 << lane % 8;
		memcpy(old + lane, wanted + 128 + lane, 2);
		memcpy(wanted + 128 + lane, &sum, 2);
	}
	assert_answer(FW_STATUS_OK, 1);
	assert_carries_only(old, 0, FW_BEAT);
}

static void
what_cannot_be_carried_out_is_aborted_and_changes_nothing(void **state FW_UNUSED)
{
	const struct fw_atomic add = {.bytes = 4, .value = 1, .fetch = true};

	for (unsigned int op = FW_ATOMIC_OPS; op < 32; op++) {
		fw_request_atomic(fresh(), 8, &add);
		txn.header.attr = op % 16 << 4 | op / 16;
		assert_answer(FW_STATUS_TARGET_ABORT, 1);
	}
	fw_request_atomic(fresh(), 8, &add);
	fw_txn_enables(&txn)[1] = 0x07;
	assert_answer(FW_STATUS_TARGET_ABORT, 1);
	fw_request_atomic(fresh(), 60, &add);
	txn.header.length = 8;
	assert_answer(FW_STATUS_TARGET_ABORT, 1);
	fw_request_atomic(fresh(), 8, &(struct fw_atomic){.op = FW_ATOMIC_CAS, .bytes = 8});
	txn.header.address = 8;
	assert_answer(FW_STATUS_TARGET_ABORT, 0);

	fw_request_atomic(fresh(), 8, &add);
	txn.header.poisoned = 1;
	assert_answer(FW_STATUS_TARGET_ABORT, 1);
	fw_request_write(fresh(), 0, FW_BLOCK);
	txn.header.poisoned = 1 << 3;
	assert_answer(FW_STATUS_TARGET_ABORT, 0);

	fw_request_read(fresh(), 0, 4);
	txn.header.command = 0x08;
	txn.header.read_beats = 2;
	assert_answer(FW_STATUS_TARGET_ABORT, 3);
	for (unsigned int meta = 0; meta < 4; meta++) {
		fw_request_write(fresh(), 0, 4);
		txn.header.command = FW_WRITE_MSG;
		txn.header.meta = meta;
		assert_answer(meta == 0 ? FW_STATUS_OK : FW_STATUS_TARGET_ABORT, meta == 2);
	}
}

static void
past_the_end_of_memory_is_a_decode_error(void **state FW_UNUSED)
{
	static const uint64_t addresses[] = {SIZE, SIZE + 8, UINT64_C(1) << 32,
					     (UINT64_C(1) << 57) - 256};

	for (size_t index = 0; index < FW_COUNT(addresses); index++) {
		for (unsigned int length = 1; length <= 128; length *= 2) {
			fw_request_read(fresh(), addresses[index], length);
			assert_answer(FW_STATUS_DECODE_ERROR,
				      fw_beats_touched(addresses[index], length));
			fw_request_write(fresh(), addresses[index], length);
			assert_answer(FW_STATUS_DECODE_ERROR, 0);
		}
	}
}

static void
an_atomic_past_the_end_of_memory_is_a_decode_error(void **state FW_UNUSED)
{
	for (unsigned int variant = 0; variant < 8; variant++) {
		const struct fw_atomic atomic = {variant % 2 ? FW_ATOMIC_CAS : FW_ATOMIC_ADD,
						 1 << variant / 2, .value = 1, .fetch = true};

		for (unsigned int past = 0; past < 16; past += atomic.bytes) {
			fw_request_atomic(fresh(), SIZE + past, &atomic);
			assert_answer(FW_STATUS_DECODE_ERROR, 1);
		}
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(every_run_of_bytes_in_a_block_is_written_and_read_alone,
				       open_memory),
		cmocka_unit_test_setup(a_write_may_have_any_mask_and_enables_outside_it_are_ignored,
				       open_memory),
		cmocka_unit_test_setup(every_atomic_works_at_every_width_and_place, open_memory),
		cmocka_unit_test_setup(one_atomic_may_have_many_elements, open_memory),
		cmocka_unit_test_setup(what_cannot_be_carried_out_is_aborted_and_changes_nothing,
				       open_memory),
		cmocka_unit_test_setup(past_the_end_of_memory_is_a_decode_error, open_memory),
		cmocka_unit_test_setup(an_atomic_past_the_end_of_memory_is_a_decode_error,
				       open_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
