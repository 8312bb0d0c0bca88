/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Makes a cmocka program that skipped a case end as skipped, and not as passed. The linker puts it
 * around cmocka, whose TAP output would do instead if version 1.1.5 did not call a skip a failure.
 */
#include "base/testing.h"

#define EXIT_SKIPPED 77

__typeof__(_skip) __real__skip, __wrap__skip;
__typeof__(_cmocka_run_group_tests) __real__cmocka_run_group_tests, __wrap__cmocka_run_group_tests;

static bool has_skipped;

void
__wrap__skip(const char *const file, const int line)
{
	has_skipped = true;
	__real__skip(file, line);
}

int
__wrap__cmocka_run_group_tests(const char *name, const struct CMUnitTest *const tests,
			       const size_t count, CMFixtureFunction setup,
			       CMFixtureFunction teardown)
{
	if (__real__cmocka_run_group_tests(name, tests, count, setup, teardown) != 0)
		return EXIT_FAILURE;
	return has_skipped ? EXIT_SKIPPED : EXIT_SUCCESS;
}
