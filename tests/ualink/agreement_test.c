/* SPDX-License-Identifier: Apache-2.0 */
/* Real links whose ends have read different pod files. */
#include "pod/roster.h"
#include "ualink/dl/message.h"
#include "ualink/dl/pack.h"
#include "ualink/rig.h"

#define WHILE (200 * FW_US)
#define STAR "workloads=[] "
#define TWO_SWITCHES                                                                        \
	STAR "switches.0.name=sw[0-1] links=[{'from':'sw1','to':'sw0'},{'from':'gpu[0-1]'," \
	     "'to':'sw0'},{'from':'gpu[2-3]','to':'sw1'}] "
#define VPODS(red, blue) \
	"vpods=[{'name':'red','members':'" red "'},{'name':'blue','members':'" blue "'}] "
#define USUAL VPODS("gpu[0-1]", "gpu[2-3]")
#define IDS(a, b, c, d)                                                                         \
	"accelerators=[{'name':'gpu0','id':" #a "},{'name':'gpu1','id':" #b "},{'name':'gpu2'," \
	"'id':" #c "},{'name':'gpu3','id':" #d "}] "

/* The two ends of the pod's first link. */
static struct rig *rig;
static struct fw_link *ends[2];
static struct fw_pod *pods[8];
static uint32_t pod_count;

static int
close_ends(void **state FW_UNUSED)
{
	if (rig != NULL)
		rig_destroy(rig);
	rig = NULL;
	while (pod_count > 0)
		fw_config_free(pods[--pod_count]);
	return 0;
}

static struct fw_pod *
another_pod(const char *settings)
{
	assert_true(pod_count < FW_COUNT(pods));
	return pods[pod_count++] = example_with(settings);
}

static void
open_ends(const char *from, const char *to)
{
	struct fw_pod *own;

	close_ends(NULL);
	rig = rig_create(1, "%s", from);
	own = rig->pod;
	ends[0] = rig_add_stub(rig, own->links->nodes[0])->node.links;
	rig->pod = another_pod(to);
	ends[1] = rig_add_stub(rig, rig->pod->links->nodes[1])->node.links;
	rig->pod = own;
}

static void
reload(struct fw_link *end, const char *settings)
{
	const struct fw_pod *old = end->node->pod, *fresh = another_pod(settings);
	struct fw_id_set moved = {0};

	for (uint16_t id = 0; id < old->accelerator_count; id++) {
		if (fw_roster_moves(old, fresh, id))
			fw_id_set_add(&moved, id);
	}
	for (uint32_t port = 0; port < end->node->link_count; port++)
		end->node->links[port].config = &fresh->links[end->node->config->links.items[port]];
	end->node->pod = fresh;
	fw_agreement_review(end, &moved);
}

static void
assert_joins(void)
{
	rig_run(rig, WHILE);
	assert_true(ends[0]->up && ends[1]->up);
}

static void
assert_refuses(const struct fw_link *end, const char *words)
{
	char text[256];

	rig_run(rig, WHILE);
	assert_false(ends[0]->up || ends[1]->up);
	assert_true(fw_link_explain(end, text, sizeof(text)));
	assert_contains(text, words);
	assert_contains(rig_event(rig, end->node->index, FW_EVENT_MISWIRED)->cause, words);
}

static void
both_ends_name_what_differs(void **state FW_UNUSED)
{
	static const char *const cases[][4] = {
		{STAR IDS(0, 2, 1, 3), STAR, "ID 1 is gpu2 here, and gpu1 at the far end",
		 "ID 1 is gpu1 here, and gpu2 at the far end"},
		{STAR IDS(0, 1, 2, 9), STAR, "gpu3 has ID 9 here, and 3 at the far end",
		 "gpu3 has ID 3 here, and 9 at the far end"},
		{STAR IDS(1, 0, 2, 3), STAR, "ID 0 is gpu1 here", "ID 0 is gpu0 here"},
		{STAR USUAL, STAR,
		 "gpu0 is in vpod red here, and in a pod without vpods at the far",
		 "gpu0 is in a pod without vpods here, and in vpod red at the far end"},
		{STAR "vpods=[]", STAR USUAL, "gpu0 is in no vpod here, and in vpod red",
		 "gpu0 is in vpod red here, and in no vpod"},
		{STAR USUAL, STAR VPODS("gpu1", "gpu[0,2-3]"), "in vpod red here, and in vpod blue",
		 "gpu0 is in vpod blue here, and in vpod red"},
		{STAR USUAL, STAR VPODS("gpu[0-2]", "gpu3"),
		 "gpu2 is in vpod red at the far end, and outside that vpod here",
		 "gpu2 is in vpod red here, and outside that vpod at the far end"},
		{STAR USUAL "vpods.0.key_file=k", STAR USUAL, "here, vpod red has a key",
		 "here, vpod red has no key"},
		{TWO_SWITCHES USUAL, TWO_SWITCHES VPODS("gpu[0-2]", "gpu3"),
		 "gpu2 is in vpod blue here, and in vpod red", "gpu2 is in vpod red here"},
		{TWO_SWITCHES USUAL "vpods.1.key_file=k", TWO_SWITCHES USUAL,
		 "here, these vpods have a key: blue", "here, no vpod with a key crosses the link"},
		{TWO_SWITCHES USUAL "vpods.0.key_file=j vpods.1.key_file=k",
		 TWO_SWITCHES USUAL "vpods.0.key_file=j", "vpod blue has a key here, and none",
		 "vpod blue has no key here, and one"},
		{TWO_SWITCHES "accelerators.1={'name':'cpu'} links.1.from=gpu[0-1],cpu",
		 TWO_SWITCHES, "cpu is in a pod without vpods here, and not in the pod at",
		 "not in the pod here"},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		open_ends(cases[index][0], cases[index][1]);
		assert_refuses(ends[0], cases[index][2]);
		assert_refuses(ends[1], cases[index][3]);
		assert_int_equal(rig_count_events(rig, FW_EVENT_LINK_UP), 0);
		assert_in_range(rig_count_events(rig, FW_EVENT_MISWIRED), 2, 4);
	}
}

static void
harmless_differences_split_nothing(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"outage=1s links.0.rate=100Gbps faults=[{'at':1,'node':'gpu1','do':'crash'}]",
		 STAR},
		{STAR USUAL "vpods.0.key_file=here", STAR USUAL "vpods.0.key_file=there"},
		{TWO_SWITCHES USUAL, TWO_SWITCHES "vpods=[{'name':'blue','members':'gpu[3,2]'},"
						  "{'name':'red','members':'gpu[1,0]'}]"},
		/* Another tenant's affairs. */
		{STAR USUAL, STAR USUAL IDS(0, 1, 3, 2)},
		{STAR USUAL, STAR USUAL "vpods.1={'name':'green','members':'gpu3','key_file':'k'}"},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		open_ends(cases[index][0], cases[index][1]);
		assert_joins();
		assert_false(ends[0]->handshake.agreement.comparison.exchanges_rosters);
	}
}

static void
a_moved_accelerator_is_cut_off_until_both_ends_have_moved_it(void **state FW_UNUSED)
{
	for (unsigned int first = 0; first < 2; first++) {
		open_ends(STAR USUAL, STAR USUAL);
		assert_joins();
		reload(ends[first], STAR VPODS("gpu1", "gpu[0,2-3]"));
		assert_false(ends[first]->up);
		assert_refuses(ends[first], "gpu0 is in vpod blue here");
		assert_refuses(ends[!first], "gpu0 is in vpod red here");
		reload(ends[!first], STAR VPODS("gpu1", "gpu[0,2-3]"));
		assert_joins();
	}
}

static void
an_accelerator_that_has_joined_outlasts_changes_to_its_vpod(void **state FW_UNUSED)
{
	open_ends(STAR USUAL, STAR USUAL);
	assert_joins();
	reload(ends[1], STAR VPODS("gpu[0,2]", "gpu[1,3]"));
	assert_joins();
	assert_int_equal(ends[1]->counters.restarts, 0);

	rig->ends[0][0].cable.impairment.loss = rig->ends[0][1].cable.impairment.loss = 0.1;
	for (unsigned int side = 0; side < 2; side++) {
		fw_link_restart(ends[side], 0, "test");
		rig_run(rig, 5 * WHILE);
		assert_joins();
		assert_true(ends[0]->handshake.agreement.comparison.exchanges_rosters);
	}
	assert_int_equal(rig_count_events(rig, FW_EVENT_MISWIRED), 0);

	/* Its writes to gpu1 would reach gpu2. */
	reload(ends[1], STAR VPODS("gpu[0,2]", "gpu[1,3]") IDS(0, 2, 1, 3));
	fw_link_restart(ends[1], 0, "test");
	assert_refuses(ends[0], "ID 1 is gpu1 here, and gpu2");
}

static void
a_trunk_stays_up_and_disputes_only_who_has_moved(void **state FW_UNUSED)
{
	const struct fw_agreement *first;

	open_ends(TWO_SWITCHES USUAL, TWO_SWITCHES USUAL);
	first = &ends[0]->handshake.agreement;
	assert_joins();
	for (uint16_t mover = 2; mover <= 3; mover++) {
		const char *after = mover == 2 ? TWO_SWITCHES VPODS("gpu[0-2]", "gpu3")
					       : TWO_SWITCHES
					    "vpods=[{'name':'red','members':'gpu[0-3]'}]";

		reload(ends[0], after);
		assert_joins();
		for (uint16_t id = 0; id < 4; id++)
			assert_int_equal(fw_agreement_disputes(first, id), id == mover);
		reload(ends[1], after);
		assert_false(fw_agreement_disputes(&ends[1]->handshake.agreement, mover));
		assert_joins();
		assert_false(fw_agreement_disputes(first, mover));
	}
	assert_int_equal(ends[0]->counters.restarts, 0);
}

/* The first end takes its peer for a recording, and sends these words in place of its own. */
static void
open_with_words(const uint32_t *words, size_t count)
{
	open_ends("workloads=[{'type':'trace','file':'t','raw':'gpu0:sw0'}]", STAR);
	for (size_t index = 0; index < count; index++)
		fw_handshake_post(&ends[0]->handshake, words[index]);
}

static void
other_releases_are_refused(void **state FW_UNUSED)
{
	/* From docs/wire.md: class 15, type 2, and the revision in bits 31:24. */
	static const uint32_t later = 15 << 2 | 2 << 6 | 200U << 24;

	open_with_words(NULL, 0);
	assert_refuses(ends[1], "runs an older release of flitway, and must be upgraded");
	open_with_words(&later, 1);
	assert_refuses(ends[1], "revision 200 of flitway's protocol");
	assert_refuses(ends[1], "upgrade this end");
}

static void
note_own_messages(struct rig_end *end, const struct fw_carrier *carrier)
{
	for (unsigned int index = 0; index < carrier->count; index++) {
		const uint8_t *flit = carrier->flits + index * FW_FLIT;
		struct fw_dl_messages messages = {0};
		struct fw_tl_stream stream;

		fw_tl_stream_resume(&stream, &(struct fw_tl_rest){0});
		fw_dl_unpack(flit, &stream, &messages);
		for (uint32_t at = 0; at < messages.count; at++)
			*(uint32_t *)end->context |=
				1U << fw_get_bits(messages.words[at], FW_DL_CLASS);
	}
}

static void
an_external_node_is_told_nothing_and_asked_nothing(void **state FW_UNUSED)
{
	uint32_t classes = 0;

	open_ends(STAR "accelerators.0.kind=external", STAR "accelerators.0.kind=external");
	rig->ends[0][1].tap = note_own_messages;
	rig->ends[0][1].context = &classes;
	assert_joins();
	reload(ends[1], STAR USUAL "accelerators.0.kind=external");
	assert_joins();
	assert_int_equal(classes, 1 << 0 | 1 << 8);
}

static void
a_bad_roster_is_refused(void **state FW_UNUSED)
{
	static const char *const texts[] = {
		"0 gpu0 *",
		"1024 gpu0 *\n",
		"0 gpu0\n",
		"0  *\n",
		"0 \033[2J *\n",
		"x",
		"99999999999999999999999 gpu0 *\n",
	};
	static const uint32_t opening[] = {FW_DL_REVISION | FW_PROTOCOL_REVISION << 24,
					   FW_DL_DIGEST_HIGH, FW_DL_DIGEST_LOW};

	for (size_t index = 0; index < FW_COUNT(texts); index++) {
		const size_t size = strlen(texts[index]) + 1;

		open_with_words(opening, FW_COUNT(opening));
		for (size_t at = 0; at < size; at += FW_DL_ROSTER_CHARACTERS)
			fw_handshake_post(&ends[0]->handshake,
					  fw_dl_roster(texts[index] + at, size - at));
		assert_refuses(ends[1], "roster is malformed");
	}
	open_with_words(opening, FW_COUNT(opening));
	for (size_t at = 0; at <= FW_LONGEST_ROSTER; at += FW_DL_ROSTER_CHARACTERS)
		fw_handshake_post(&ends[0]->handshake, fw_dl_roster("111", 3));
	rig_run(rig, 5 * WHILE);
	assert_refuses(ends[1], "roster is too long");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_ends_name_what_differs),
		cmocka_unit_test(harmless_differences_split_nothing),
		cmocka_unit_test(a_moved_accelerator_is_cut_off_until_both_ends_have_moved_it),
		cmocka_unit_test(an_accelerator_that_has_joined_outlasts_changes_to_its_vpod),
		cmocka_unit_test(a_trunk_stays_up_and_disputes_only_who_has_moved),
		cmocka_unit_test(other_releases_are_refused),
		cmocka_unit_test(an_external_node_is_told_nothing_and_asked_nothing),
		cmocka_unit_test(a_bad_roster_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, close_ends);
}
