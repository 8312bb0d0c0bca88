/* SPDX-License-Identifier: Apache-2.0 */
/* Links with FEC. */
#include "lb/fixtures.h"
#include "ualink/rig.h"

#define CODED \
	"links.0.fec=true workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'1MiB'}] "

static void
bit_errors_cost_a_coded_link_no_throughput(void **state FW_UNUSED)
{
	struct run *clean = run_flawlessly(run_start(1, FW_NEVER, CODED));
	struct run *noisy = run_flawlessly(run_start(1, FW_NEVER, CODED "links.0.impair.ber=1e-4"));
	const struct fw_end_counters *counters = &link_called(noisy, "gpu0:sw0")->counters;

	assert_true(run_gbps(clean, 0) > 170 && run_gbps(noisy, 0) >= 0.9 * run_gbps(clean, 0));
	assert_near(counters->fec_corrected,
		    1e-4 * 8 * FW_CODED_FLIT *
			    (double)(counters->payload_flits + counters->nop_flits),
		    0.1);
	assert_int_equal(counters->crc_errors + counters->gaps + counters->replays, 0);
	assert_int_equal(link_called(clean, "gpu0:sw0")->counters.fec_corrected, 0);
	run_destroy(clean);
	run_destroy(noisy);
}

static void
what_cannot_be_corrected_is_replayed(void **state FW_UNUSED)
{
	static const unsigned int mtus[] = {698, 1500, 9000, 65535};

	for (uint64_t seed = 0; seed < seeds(FW_COUNT(mtus)); seed++) {
		struct run *run = run_flawlessly(run_start(
			seed, FW_NEVER,
			CODED
			"workloads.0.bytes=128KiB links.0.mtu=%u "
			"links.0.impair={'ber':1.8e-3,'loss':0.01,'duplicate':0.01,'reorder':0.01}",
			mtus[seed % FW_COUNT(mtus)]));
		const struct fw_end_counters *counters = &link_called(run, "gpu0:sw0")->counters;

		assert_true(counters->fec_uncorrectable > 0 && counters->replayed_flits > 0);
		assert_int_equal(counters->crc_errors, counters->fec_uncorrectable);
		run_destroy(run);
	}
}

static void
a_frame_holds_as_many_codewords_as_fit(void **state FW_UNUSED)
{
	static const unsigned int cases[][2] = {{698, 1},  {1377, 1},  {1378, 2},
						{1500, 2}, {9000, 13}, {65535, 13}};

	for (size_t index = 0; index < FW_COUNT(cases); index++)
		assert_int_equal(fw_coded_flits_per_frame(cases[index][0]), cases[index][1]);
	assert_refused(example, "links.0.fec=true links.0.mtu=697", "698");
}

static void
ends_that_differ_stay_down_and_say_which_has_fec(void **state FW_UNUSED)
{
	struct rig *rig = rig_create(1, RIG_PAIR "links.0.fec=true");
	const struct fw_link *coded = rig_add_stub(rig, 0)->node.links;

	rig->pod->links[0].fec = false;
	rig_add_stub(rig, 1);
	rig_run(rig, 50 * FW_US);
	assert_false(coded->up);
	assert_string_equal(rig_event(rig, 0, FW_EVENT_MISWIRED)->cause,
			    "this end uses FEC, and the far end does not");
	assert_string_equal(rig_event(rig, 1, FW_EVENT_MISWIRED)->cause,
			    "the far end uses FEC, and this end does not");
	rig_destroy(rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bit_errors_cost_a_coded_link_no_throughput),
		cmocka_unit_test(what_cannot_be_corrected_is_replayed),
		cmocka_unit_test(a_frame_holds_as_many_codewords_as_fit),
		cmocka_unit_test(ends_that_differ_stay_down_and_say_which_has_fec),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
