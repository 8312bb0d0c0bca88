/* SPDX-License-Identifier: Apache-2.0 */
/* What a reload accepts, and the parts of a manager that need no running pod. */
#include "config/config.h"
#include "mgmt/metrics.h"
#include "mgmt/reload_plan.h"
#include "mgmt/running.h"
#include "report/text.h"

#define HALVES "vpods=[{'name':'a','members':'gpu[0-1]'},{'name':'b','members':'gpu[2-3]'}]"
/* The second also has gpu4, with the lowest ID, and gpu5, with the highest. */
#define BOTH_SECURE                                                                                                                                         \
	"accelerators.0.id=8 accelerators.1={'name':'gpu5','id':20} accelerators.2={'name':'gpu4','id':1} links.5={'from':'gpu[4-5]','to':'leaf1'} " HALVES \
	" vpods.0.key_file=x vpods.1.key_file=y vpods.0.members=gpu[0-1] vpods.1.members=gpu[2-5]"
/* A trunk between the leaves, and then the spines are of no use. */
#define SHORT_CUT "links.5={'from':'leaf0','to':'leaf1'}"

/* The changes in JSON, or the error. To be freed. */
static char *
outcome(const char *before, const char *after)
{
	struct fw_error error;
	struct fw_pod *old = load_pod(before, &error), *new = load_pod(after, &error);
	bool removed[16] = {0};
	struct fw_reload_plan plan;
	json_t *exported;
	char *text;

	if (old == NULL || new == NULL)
		fail_msg("%s", error.text);
	exported = fw_config_to_json(old);
	if (fw_reload_plan_make(&plan,
				&(struct fw_running_pod){old, removed, exported, 2 * FW_SECOND},
				new, &error) == 0)
		text = json_dumps(plan.changes, 0);
	else
		text = fw_format("%s", error.text);
	fw_reload_plan_free(&plan);
	json_decref(exported);
	fw_config_free(old);
	fw_config_free(new);
	return text;
}

static void
changes_are_listed(FW_UNUSED void **state)
{
	static const char *const cases[][3] = {
		{"", "", "[]"},
		{"", "links.0.mtu=9000 links.1.rate=0.016Gbps", "[]"},
		{"", "links.0.rate=1Gbps links.0.timeout=1s",
		 "[\"link gpu0:leaf0: rate\", \"link gpu0:leaf0: timeout\"]"},
		{"", "switches.1.pipeline=[{'stage':'collectives'},{'stage':'filter','rules':[]}]",
		 "[\"switch leaf1: pipeline\"]"},
		{"", "links.0.enabled=false", "[\"link gpu0:leaf0: not enabled\"]"},
		{"links.0.enabled=false", "", "[\"link gpu0:leaf0: enabled\"]"},
		{"", "links.0.enabled=true", "[]"},
		{"", HALVES, "[\"vpods\"]"},
		{HALVES, "", "[\"vpods\"]"},
		{HALVES " vpods.0.key_file=x", HALVES " vpods.0.key_file=y",
		 "[\"vpods and keys\"]"},
		{"", "links.4.to=spine0 links.5={'from':'leaf0','to':'spine1','count':2}",
		 "[\"link leaf1:spine1:0: removed\", \"link leaf1:spine1:1: removed\"]"},
		{BOTH_SECURE, BOTH_SECURE " vpods.0.members=gpu[0-1,5] vpods.1.members=gpu[2-4]",
		 "[\"vpods and keys\"]"},
		{"links.0.count=2", "", "[\"link gpu0:leaf0:1: removed\"]"},
		{"", "links.0={'from':'gpu3','to':'leaf1'} links.3={'from':'gpu0','to':'leaf0'}",
		 "[]"},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		char *text = outcome(cases[index][0], cases[index][1]);

		assert_string_equal(text, cases[index][2]);
		free(text);
	}
}

static void
a_change_that_needs_a_restart_is_named(FW_UNUSED void **state)
{
	static const char *const cases[][3] = {
		{"", "accelerators.0.memory=2MiB",
		 "gpu0: \"memory\" changes from \"1MiB\" to \"2MiB\""},
		{"", "switches.1.cores=2 links.0.rate=1Gbps",
		 "leaf1: \"cores\" changes from 1 to 2"},
		{"", "switches.3={'name':'x'} links.5={'from':'leaf0','to':'x'}",
		 "the number of switches changes from 4 to 5"},
		{"", "switches.1.pipeline=[]", "leaf1: the collectives stage changes"},
		{"", "links.4.count=3", "link leaf0:spine0:2 was not in the pod"},
		{"", "links.0.credits=8", "link gpu0:leaf0: \"credits\" changes from 1024 to 8"},
		{"", "links.0.channel=7", "link gpu0:leaf0: \"channel\" changes"},
		{"", "links.0.fec=true", "\"fec\" changes from false to true"},
		{"", "links.0.timeout=2.1s", "\"timeout\" rises above 2s"},
		{"", "lifetime=6s", "\"lifetime\" changes from \"5s\" to \"6s\""},
		{"", "workloads.0.vc=1", "workloads: write0: \"vc\" changes from 0 to 1"},
		{"", "faults=[{'at':1,'node':'gpu0','do':'crash'}]", "the number of faults"},
		{HALVES, HALVES " vpods.1.key_file=x", "gpu2 starts being encrypted"},
		{BOTH_SECURE, BOTH_SECURE " vpods.0.members=gpu[0-1,4] vpods.1.members=gpu[2-3,5]",
		 "lowest ID"},
		{SHORT_CUT, "", "would take a new route to"},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		char *text = outcome(cases[index][0], cases[index][1]);

		assert_contains(text, cases[index][2]);
		assert_contains(text, "needs a restart");
		free(text);
	}
}

static void
the_log_keeps_the_first_and_the_latest_events(FW_UNUSED void **state)
{
	const uint64_t count = FW_FIRST_EVENTS_KEPT + 2 * FW_LATEST_EVENTS_KEPT + 3;
	struct fw_event_log log = {0};

	for (uint64_t at = 0; at < count; at++) {
		const uint64_t oldest =
			at < FW_LATEST_EVENTS_KEPT ? 0 : at + 1 - FW_LATEST_EVENTS_KEPT;

		fw_event_log_add(&log, &(struct fw_event){.at = at});
		assert_int_equal(fw_event_log_latest(&log), oldest);
		assert_int_equal(fw_event_log_at(&log, oldest)->at, oldest);
		assert_int_equal(fw_event_log_at(&log, at)->at, at);
	}
	for (uint64_t at = 0; at < FW_FIRST_EVENTS_KEPT; at++)
		assert_int_equal(fw_event_log_at(&log, at)->at, at);
	fw_event_log_free(&log);
}

static void
text_stays_text(FW_UNUSED void **state)
{
	char wild[] = "a\033[2J\r\xc2\x9b \xc3\xa9\n", *label;
	json_t *latin = fw_json_text("caf\xe9"), *good = fw_json_text("caf\xc3\xa9");
	size_t length;
	FILE *out = open_memstream(&label, &length);

	assert_string_equal(fw_text_sanitize(wild), "a?[2J?\?\? \xc3\xa9\n");
	assert_string_equal(json_string_value(latin), "caf?");
	assert_string_equal(json_string_value(good), "caf\xc3\xa9");
	fw_metrics_print_label("a\"} 1\nb\\", out);
	fclose(out);
	assert_string_equal(label, "\"a\\\"} 1\\nb\\\\\"");
	json_decref(latin);
	json_decref(good);
	free(label);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(changes_are_listed),
		cmocka_unit_test(a_change_that_needs_a_restart_is_named),
		cmocka_unit_test(the_log_keeps_the_first_and_the_latest_events),
		cmocka_unit_test(text_stays_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
