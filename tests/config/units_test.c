/* SPDX-License-Identifier: Apache-2.0 */
#include "base/units.h"
#include "config/pods.h"

typedef int parser(const char *text, uint64_t *value, struct fw_error *error);

static void
quantities_are_exact(void **state FW_UNUSED)
{
	static const struct {
		parser *parse;
		const char *text;
		uint64_t value;
	} cases[] = {
		{fw_parse_size, "1MB", 1000000},
		{fw_parse_size, "1MiB", 1048576},
		{fw_parse_size, " 1.5 GiB ", 1610612736},
		{fw_parse_size, "4\u00a0kB", 4000},
		{fw_parse_size, "0.1KiB", 102},
		{fw_parse_size, "0x1B", 27},
		{fw_parse_size, "1500.0", 1500},
		{fw_parse_time, "100", 100 * FW_SECOND},
		{fw_parse_time, "1e3us", FW_MS},
		{fw_parse_time, "50\u00b5s", 50 * FW_US},
		{fw_parse_time, "50 \u03bcs", 50 * FW_US},
		{fw_parse_time, ".5min", 30 * FW_SECOND},
		{fw_parse_time, "9.9999999999999995e-08", 100},
		{fw_parse_time, "0.1000000000000000055511151231257827", 100 * FW_MS},
		{fw_parse_rate, "25Gbps", 25000000000},
		{fw_parse_rate, "25GBps", 200000000000},
		{fw_parse_rate, "2.5 gbit/s", 2500000000},
		{fw_parse_count, "010", 10},
		{fw_parse_count, "1E+4", 10000},
		{fw_parse_count, "0e999999999999", 0},
		{fw_parse_count, "18446744073709551615", UINT64_MAX},
		{fw_parse_count, "0XffffFFFFffffFFFF", UINT64_MAX},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct fw_error error;
		uint64_t value = 1;

		if (cases[i].parse(cases[i].text, &value, &error) < 0)
			fail_msg("%s", error.text);
		assert_int_equal(value, cases[i].value);
	}
}

static void
anything_else_is_refused(void **state FW_UNUSED)
{
	static const struct {
		parser *parse;
		const char *text, *cause;
	} cases[] = {
		{fw_parse_size, "50us", "not a size"},
		{fw_parse_size, "64M", "not a size"},
		{fw_parse_size, "64Mb", "not a size"},
		{fw_parse_size, "1,5GiB", "not a size"},
		{fw_parse_size, "", "not a size"},
		{fw_parse_size, "1.5", "not a whole number"},
		{fw_parse_size, "16777216TiB", "too large"},
		{fw_parse_time, "1d", "not a time"},
		{fw_parse_time, "1m", "not a time"},
		{fw_parse_time, "1e", "not a time"},
		{fw_parse_time, "inf", "not a time"},
		{fw_parse_time, "-1s", "negative"},
		{fw_parse_time, "0.1ns", "too small"},
		{fw_parse_time, "1e-999999999999", "too small"},
		{fw_parse_rate, "25GB", "not a rate"},
		{fw_parse_rate, "25GBPS", "not a rate"},
		{fw_parse_count, "0x", "not a whole number"},
		{fw_parse_count, "1.000000000000000000000000000001", "not a whole number"},
		{fw_parse_count, "18446744073709551616", "too large"},
		{fw_parse_count, "0x100000000000000000000000000000000", "too large"},
		{fw_parse_count, "1e999999999999", "too large"},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct fw_error error;
		uint64_t value = 7;

		assert_int_equal(cases[i].parse(cases[i].text, &value, &error), -1);
		assert_contains(error.text, cases[i].cause);
		assert_int_equal(value, 7);
	}
}

static void
chances_lie_between_0_and_1(void **state FW_UNUSED)
{
	static const char *const bad[] = {"1.1", "101%", "-0.1", "nan", "0x0", "0,5", "1e999", ""};
	struct fw_error error;
	double chance;

	assert_int_equal(fw_parse_chance("1 %", &chance, &error), 0);
	assert_true(chance == 0.01);
	assert_int_equal(fw_parse_chance("1e-6", &chance, &error), 0);
	assert_true(chance == 1e-6);
	for (size_t i = 0; i < FW_COUNT(bad); i++)
		assert_int_equal(fw_parse_chance(bad[i], &chance, &error), -1);
}

static void
assert_parses_back(parser *parse, struct fw_text text, uint64_t value)
{
	struct fw_error error;
	uint64_t parsed;

	assert_int_equal(parse(text.text, &parsed, &error), 0);
	assert_int_equal(parsed, value);
}

static void
text_parses_back(void **state FW_UNUSED)
{
	struct fw_random random = {1};

	assert_string_equal(fw_size_text(16 << 20).text, "16MiB");
	assert_string_equal(fw_size_text(1000000).text, "1MB");
	assert_string_equal(fw_time_text(1050).text, "1.05us");
	assert_string_equal(fw_time_text(0).text, "0s");
	assert_string_equal(fw_rate_text(12500000000).text, "12.5Gbps");
	for (int i = 0; i < 20000; i++) {
		uint64_t value = fw_random_next(&random) >> fw_random_below(&random, 64);

		for (uint32_t zeros = fw_random_below(&random, 13); zeros > 0; zeros--)
			value *= i % 2 ? 10 : 16;
		assert_parses_back(fw_parse_size, fw_size_text(value), value);
		assert_parses_back(fw_parse_time, fw_time_text(value), value);
		assert_parses_back(fw_parse_rate, fw_rate_text(value), value);
		assert_parses_back(fw_parse_count, fw_count_text(value), value);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_are_exact),
		cmocka_unit_test(anything_else_is_refused),
		cmocka_unit_test(chances_lie_between_0_and_1),
		cmocka_unit_test(text_parses_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
