/* SPDX-License-Identifier: Apache-2.0 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "endpoint/completer.h"
#include "ualink/tl/request.h"

#include <cmocka.h>

#define FLAT 4096
#define BASE (UINT64_C(1) << 40)
#define LONGEST 72

static struct fw_memory memory;
static struct fw_error error;

static int
set_up(FW_UNUSED void **state)
{
	return fw_memory_init(&memory, FLAT, &error);
}

static int
tear_down(FW_UNUSED void **state)
{
	fw_memory_free(&memory);
	return 0;
}

static bool
is_served(struct fw_txn *txn)
{
	fw_complete(&memory, txn);
	return txn->header.status == FW_STATUS_OK;
}

static void
try_bytes(const uint8_t *bytes, unsigned int size, unsigned int offset, unsigned int length)
{
	struct fw_txn write = {0}, read = {0}, atomic = {0};
	const struct fw_atomic add = {.op = FW_ATOMIC_ADD, .bytes = 1, .value = 1};
	const bool fits = offset + length <= size;
	uint8_t data[LONGEST + 8];

	for (unsigned int i = 0; i < length; i++)
		data[i] = offset + 3 * length + i;
	memcpy(fw_request_write(&write, BASE + offset, length), data, length);
	fw_request_read(&read, BASE + offset, length);
	fw_request_atomic(&atomic, BASE + offset, &add);
	assert_int_equal(is_served(&write), fits);
	assert_int_equal(is_served(&read), fits);
	assert_int_equal(is_served(&atomic), offset < size);
	if (fits) {
		assert_memory_equal(read.payload + offset % FW_BEAT, data, length);
		data[0]++;
		assert_memory_equal(bytes + offset, data, length);
	}
}

/* The buffers are exact, so that a sanitizer sees any byte too many. */
static void
a_region_ends_at_its_last_byte(FW_UNUSED void **state)
{
	for (unsigned int size = 1; size <= LONGEST; size++) {
		uint8_t *bytes = calloc(size, 1);

		assert_int_equal(
			fw_memory_map(&memory, (struct fw_region){BASE, size, bytes}, &error), 0);
		for (unsigned int offset = 0; offset < size + 6; offset++) {
			for (unsigned int length = 1; offset + length <= size + 6; length++)
				try_bytes(bytes, size, offset, length);
		}
		assert_int_equal(fw_memory_unmap(&memory, BASE, &error), 0);
		free(bytes);
	}
}

static void
regions_keep_apart(FW_UNUSED void **state)
{
	static uint8_t bytes[1024];
	static const struct {
		uint64_t address, length;
		int result;
	} cases[] = {
		{BASE + 512, 257, 0},
		{BASE, 512, 0},
		{FLAT, 1, 0},
		{BASE + 768, 1, -1},
		{BASE - 256, 257, -1},
		{BASE + 1024, 0, -1},
		{BASE + 1028, 4, -1},
		{FLAT - 256, 1, -1},
		{FW_REGIONS_END, 1, -1},
		{FW_REGIONS_END - 256, 257, -1},
		{BASE + 1024, UINT64_MAX, -1},
		{FW_REGIONS_END - 256, 256, 0},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		const struct fw_region region = {cases[i].address, cases[i].length, bytes + i};

		assert_int_equal(fw_memory_map(&memory, region, &error), cases[i].result);
	}
	assert_ptr_equal(fw_memory_from(&memory, BASE + 511, false).bytes, bytes + 1 + 511);
	assert_ptr_equal(fw_memory_from(&memory, BASE + 512, false).bytes, bytes);
	assert_int_equal(fw_memory_from(&memory, BASE + 769, false).length, 0);
	assert_int_equal(fw_memory_unmap(&memory, BASE + 256, &error), -1);
	assert_int_equal(fw_memory_unmap(&memory, BASE, &error), 0);
	assert_int_equal(fw_memory_from(&memory, BASE, false).length, 0);
	assert_int_equal(fw_memory_from(&memory, BASE + 768, false).length, 1);
}

static void
clearing_leaves_regions_alone(FW_UNUSED void **state)
{
	static const uint8_t zeros[FLAT];
	uint8_t byte = 7;

	assert_int_equal(fw_memory_map(&memory, (struct fw_region){BASE, 1, &byte}, &error), 0);
	for (int locked = 0; locked < 2; locked++) {
		/* A program writes through flitway_memory(), which marks nothing. */
		memset(memory.bytes, 0xff, FLAT);
		if (locked)
			assert_int_equal(syscall(SYS_mlock, memory.bytes, FLAT), 0);
		fw_memory_clear(&memory);
		assert_memory_equal(memory.bytes, zeros, FLAT);
		assert_int_equal(*fw_memory_from(&memory, BASE, false).bytes, 7);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_region_ends_at_its_last_byte, set_up, tear_down),
		cmocka_unit_test_setup_teardown(regions_keep_apart, set_up, tear_down),
		cmocka_unit_test_setup_teardown(clearing_leaves_regions_alone, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
