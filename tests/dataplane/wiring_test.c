/* SPDX-License-Identifier: Apache-2.0 */
/* Tests which devices a pod's `ports` lead to, and which are refused. */
#include "dataplane/wiring.h"

#include "dataplane/star.h"

static struct fw_wiring wiring;
static struct fw_error error;

static int
plan(const struct star *star, const bool *local)
{
	fw_wiring_free(&wiring);
	return fw_wiring_plan(&wiring, &star->pod, local, &error);
}

static void
assert_refused(const struct star *star, const char *reason)
{
	assert_int_equal(plan(star, NULL), -1);
	assert_mentions(error.text, reason);
}

static void
ports_are_told_apart_by_their_names(FW_UNUSED void **state)
{
	static const struct {
		const char *name;
		const struct fw_device_kind *kind;
	} cases[] = {
		{"eth1", &fw_interface_kind},	       {"enp1s0f0.100", &fw_interface_kind},
		{"0000:3B:00.1", &fw_pci_kind},	       {"3b:00.1,rxq=2", &fw_pci_kind},
		{"memif:a,b", &fw_memif_kind},	       {"net_null0", &fw_string_kind},
		{"eth_pcap,iface=x", &fw_string_kind},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct fw_device *device = fw_device_create(cases[i].name);

		assert_ptr_equal(device->kind, cases[i].kind);
		fw_device_destroy(device);
	}
}

static void
links_share_a_device_by_channel(FW_UNUSED void **state)
{
	char full[] = "0000:3b:00.1", brief[] = "3B:00.1";
	struct star *star = star_of(3, 1);
	const bool local[] = {false, false, false, true};

	star->links[0].devices[1] = full;
	star->links[1].devices[1] = brief;
	assert_int_equal(plan(star, local), 0);
	assert_int_equal(wiring.device_count, 1);
	assert_int_equal(wiring.devices[0]->user_count, 2);
	assert_int_equal(wiring.end_count, 3);
	assert_int_equal(wiring.shared_end_count, 1);
	star->links[1].channel = 0;
	assert_int_equal(plan(star, local), -1);
	assert_mentions(error.text, "link gpu1:sw0: link gpu0:sw0 also has channel 0");
}

static void
both_processes_agree_on_memif_roles(FW_UNUSED void **state)
{
	struct star *star = star_of(2, 1);
	char path[] = "memif:socket";

	for (int link = 0; link < 2; link++)
		star->links[link].devices[0] = star->links[link].devices[1] = path;
	assert_int_equal(plan(star, (bool[]){false, false, true}), 0);
	assert_int_equal(wiring.device_count, 2);
	assert_true(wiring.devices[1]->memif.serves);
	assert_int_equal(wiring.devices[1]->memif.id, 1);
	assert_ptr_equal(wiring.devices[1]->memif.sibling, wiring.devices[0]);
	assert_int_equal(plan(star, (bool[]){false, true, false}), 0);
	assert_false(wiring.devices[0]->memif.serves);
	assert_int_equal(wiring.devices[0]->memif.id, 1);
}

static void
ports_that_cannot_work_are_refused(FW_UNUSED void **state)
{
	struct star *star = star_of(1, 1);
	char name[] = "fw-none";

	star->nodes[0].kind = FW_NODE_EXTERNAL;
	assert_refused(star, "gpu0 is external, so sw0 needs a port");
	star->nodes[0].kind = FW_NODE_ACCELERATOR;
	star->links[0].devices[0] = name;
	assert_refused(star, "a port for gpu0 but none for sw0");
	star->links[0].devices[1] = name;
	assert_refused(star, "both ends are in this process");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ports_are_told_apart_by_their_names),
		cmocka_unit_test(links_share_a_device_by_channel),
		cmocka_unit_test(both_processes_agree_on_memif_roles),
		cmocka_unit_test(ports_that_cannot_work_are_refused),
	};
	int failed = cmocka_run_group_tests(tests, NULL, NULL);

	fw_wiring_free(&wiring);
	return failed;
}
