/* SPDX-License-Identifier: Apache-2.0 */
/* JSON lines as people type them. Here ' stands for ". */
#include <stdlib.h>

#include "base/alloc.h"
#include "decode/entry.h"
#include "decode/traces.h"

#define ROUTE "'src': 1, 'dst': 2, 'tag': 0, "
#define WRITE "{'command': 'Write', " ROUTE
#define PLAIN WRITE "'address': 318, 'data': 'c0ffee'}"
#define ATOMIC "{'command': 'AtomicR', " ROUTE

static struct fw_error error;

/* Reads all of the text, and leaves its last transaction in `entry`. */
static int
read_text(const char *typed, struct fw_entry *entry)
{
	char *text = fw_format("%s", typed);
	struct fw_lines lines = {.error = &error};
	int result;

	for (char *quote = text; (quote = strchr(quote, '\'')) != NULL;)
		*quote = '"';
	*entry = (struct fw_entry){0};
	error.text[0] = '\0';
	lines.input = input_of(text, strlen(text));
	do {
		result = fw_entry_read(&lines, entry);
	} while (result > 0);
	fw_lines_free(&lines);
	fw_input_close(lines.input);
	free(text);
	return result;
}

static void
a_short_write_gets_its_lanes_and_enables(void **state FW_UNUSED)
{
	static const uint8_t enables[FW_HALF] = {[7] = 0xc0, [8] = 0x01};
	static const uint8_t data[2 * FW_BEAT] = {[62] = 0xc0, 0xff, 0xee};
	struct fw_entry entry;

	assert_int_equal(read_text(PLAIN, &entry), 0);
	assert_int_equal(entry.txn.header.address, 316);
	assert_int_equal(entry.txn.header.length, 8);
	assert_int_equal(entry.txn.header.beats, 2);
	assert_memory_equal(entry.txn.payload, data, sizeof(data));
	assert_memory_equal(fw_txn_enables(&entry.txn), enables, sizeof(enables));
	assert_int_equal(read_text(WRITE "'address': 64, 'length': 64}", &entry), 0);
	assert_int_equal(entry.txn.header.command, FW_WRITE);
	assert_int_equal(fw_load64(fw_txn_enables(&entry.txn) + 8), UINT64_MAX);
}

static void
other_spellings_mean_the_same(void **state FW_UNUSED)
{
	static const struct {
		const char *text;
		uint64_t line;
	} cases[] = {
		{"\ufeff" PLAIN "\r\n", 1},
		{"\n\r\r\n \t\n" PLAIN "\n\n\x1a", 5},
		{"# a {\n// b'\n/* c\n} */ " PLAIN ", // d", 4},
		{"[\n" PLAIN ",\n]", 2},
		{"{'kind': 'violation', 'frame': 3, 'cause': 'bad CRC'}\r" PLAIN, 2},
		{"{\n 'COMMAND': 'write', # }\n" ROUTE "\n'Address': 0x13E, 'data': '0xC0FFEE',\n}",
		 1},
		{WRITE "'address': '0X13e', 'data': 'c0 ff:ee', 'length': '3', 'vc': null}", 1},
		{"{'command': 40, " ROUTE "'address': 318.0, 'data': 'c0ffee', 'comment': '\\'}{'}",
		 1},
	};
	struct fw_entry plain, entry;

	read_text(PLAIN, &plain);
	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		read_text(cases[index].text, &entry);
		assert_string_equal(error.text, "");
		assert_int_equal(hash_of(&entry.txn), hash_of(&plain.txn));
		assert_int_equal(entry.place, cases[index].line);
	}
}

static void
atomics_and_times(void **state FW_UNUSED)
{
	struct fw_entry entry;

	read_text(ATOMIC "'address': 70, 'op': 'smin', 'value': -2, 'width': 16, 'time': 1.5}",
		  &entry);
	assert_int_equal(entry.txn.header.attr, 7 << 4 | 2 << 2);
	assert_int_equal(fw_load64(entry.txn.payload), UINT64_C(0xfffe) << 48);
	assert_int_equal(entry.time, 1500 * FW_MS);
	read_text(ATOMIC "'address': 8, 'value': 18446744073709551615, 'time': '3us'}" PLAIN,
		  &entry);
	assert_string_equal(error.text, "");
	assert_int_equal(entry.time, 3 * FW_US);
	read_text(ATOMIC "'address': 4, 'data': '01000000', 'op': 'xor'}", &entry);
	assert_int_equal(entry.txn.header.attr, 3 << 4);
}

static void
a_bad_line_is_named_with_its_cause(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"", "test: the file is empty"},
		{"\xff\xfe{", "test: the file is UTF-16"},
		{"hello", "test: line 1: not a capture, and not JSON lines"},
		{PLAIN "\nhello", "test: line 2: expected an object"},
		{"\n/* a\n", "line 2: this comment is never closed"},
		{WRITE "\n" PLAIN, "line 1: the object lacks its }"},
		{PLAIN "\n" WRITE, "line 2: the file ends before the object's }"},
		{"\n" WRITE "\n'address' 0}", "line 3: ':' expected"},
		{WRITE "'adress': 0}", "unknown key \"adress\"; the nearest is \"address\""},
		{WRITE "'a\\u001b': 0}", "unknown key \"a?\""},
		{WRITE "'SRC': 0}", "\"src\" is given twice"},
		{"{'command': 'Wirte', 'dst': 0}", "the nearest is \"Write\""},
		{"{'command': 'Vendor01', " ROUTE "'address': 0, 'length': 4}", "reserved command"},
		{WRITE "'length': 4}", "\"address\" is missing"},
		{WRITE "'address': 0}", "it needs \"data\" or \"length\""},
		{WRITE "'address': -4, 'length': 4}", "address: -4 is not from 0"},
		{WRITE "'address': 0, 'length': 4, 'vc': 4}", "vc: 4 is not from 0 to 3"},
		{WRITE "'address': 255, 'length': 2}", "crosses a 256-byte block"},
		{WRITE "'address': 0, 'data': 'c0f'}",
		 "data: byte 2 is not two hexadecimal digits"},
		{WRITE "'address': 0, 'data': 12}", "data: expected hexadecimal bytes in quotes"},
		{WRITE "'address': 0, 'data': 'c0', 'length': 2}",
		 "\"data\" has 1 bytes, but \"length\" is 2"},
		{WRITE "'address': 0, 'length': 4, 'value': 1}", "takes no \"value\""},
		{WRITE "'address': 0, 'length': 4, 'byte_enables': 'ff'}", "it is 32 bytes"},
		{WRITE "'address': 0, 'length': 4, 'poisoned_beats': [1]}", "beats from 0 to 0"},
		{WRITE "'address': 0, 'length': 4, 'kind': 'response'}", "not that of a response"},
		{"{'command': 'WriteFull', " ROUTE "'address': 1, 'length': 63}",
		 "not whole aligned beats"},
		{ATOMIC "'address': 4}", "needs a multiple of 8"},
		{ATOMIC "'address': 0, 'op': 'cas'}", "\"compare\" is missing"},
		{ATOMIC "'address': 0, 'width': 8, 'value': 256}", "does not fit in 8 bits"},
		{"{'command': 'WriteResponse', 'dst': 0, 'status': 15}", "isolated"},
	};
	struct fw_entry entry;
	char *endless = fw_format("{%*s}", FW_MAX_LINE, "");

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		assert_int_equal(read_text(cases[index][0], &entry), -1);
		if (strstr(error.text, cases[index][1]) == NULL)
			fail_msg("%s gives: %s", cases[index][0], error.text);
	}
	assert_int_equal(read_text(endless, &entry), -1);
	assert_non_null(strstr(error.text, "limit of 64 KiB"));
	free(endless);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_short_write_gets_its_lanes_and_enables),
		cmocka_unit_test(other_spellings_mean_the_same),
		cmocka_unit_test(atomics_and_times),
		cmocka_unit_test(a_bad_line_is_named_with_its_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
