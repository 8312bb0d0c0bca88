/* SPDX-License-Identifier: Apache-2.0 */
/* Tests how the user's EAL arguments are merged with flitway's. */
#include "dataplane/eal/eal.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "dataplane/star.h"

#define CPUS " --lcores=0@(1,130-131)"
#define NO_FILES " --no-shconf --no-telemetry"
#define PAGE ((size_t)2 << 20)

static size_t free_pages;

static bool
has_pages(size_t bytes)
{
	return bytes <= free_pages * PAGE;
}

static void
assert_arguments(const char *user, const char *pci_device, const char *expected)
{
	char text[128], *words[8], *rest = NULL;
	struct fw_eal_request request = {
		.memory = 20 * PAGE,
		.pci_devices = &pci_device,
		.pci_device_count = pci_device != NULL,
		.user_arguments = words,
	};
	struct fw_eal_arguments arguments;
	struct fw_error line = {""};

	CPU_SET(1, &request.cpus);
	CPU_SET(130, &request.cpus);
	CPU_SET(131, &request.cpus);
	snprintf(text, sizeof(text), "%s", user);
	for (char *word = strtok_r(text, " ", &rest); word != NULL;
	     word = strtok_r(NULL, " ", &rest))
		words[request.user_argument_count++] = word;
	arguments = fw_eal_arguments_build(&request, has_pages);
	for (int i = 1; i < arguments.count; i++)
		fw_error_append(&line, " %s", arguments.items[i]);
	fw_eal_arguments_free(&arguments);
	assert_string_equal(line.text, expected);
}

static void
hugepages_are_used_only_if_enough_can_be_had(FW_UNUSED void **state)
{
	for (free_pages = 0; free_pages < 20; free_pages++)
		assert_arguments("", NULL, CPUS " --no-huge -m41 --no-pci" NO_FILES);
	assert_arguments("", NULL, CPUS " --in-memory --no-pci" NO_FILES);
	assert_arguments("--no-huge", NULL, CPUS " -m41 --no-pci" NO_FILES " --no-huge");
	assert_arguments("--legacy-mem", NULL, CPUS " --no-pci" NO_FILES " --legacy-mem");
}

static void
the_users_arguments_replace_ours(FW_UNUSED void **state)
{
	free_pages = 0;
	assert_arguments("-l 2-3", NULL, " --no-huge -m41 --no-pci" NO_FILES " -l 2-3");
	assert_arguments("-m512", NULL, CPUS " --no-huge --no-pci" NO_FILES " -m512");
	assert_arguments("--huge-dir=/h", NULL, CPUS " --no-pci" NO_FILES " --huge-dir=/h");
	assert_arguments("-a 01:00.0", NULL, CPUS " --no-huge -m41" NO_FILES " -a 01:00.0");
	assert_arguments("--file-prefix x", NULL, CPUS " --no-huge -m41 --no-pci --file-prefix x");
}

static void
only_the_pods_pci_devices_are_allowed(FW_UNUSED void **state)
{
	free_pages = 0;
	assert_arguments("", "01:00.0,a=b", CPUS " --no-huge -m41 --allow=01:00.0,a=b" NO_FILES);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hugepages_are_used_only_if_enough_can_be_had),
		cmocka_unit_test(the_users_arguments_replace_ours),
		cmocka_unit_test(only_the_pods_pci_devices_are_allowed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
