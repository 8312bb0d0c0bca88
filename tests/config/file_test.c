/* SPDX-License-Identifier: Apache-2.0 */
/* The pod file as bytes: how it was saved, where it comes from, and where its errors are. */
#include <unistd.h>

#include "config/pods.h"

static const struct fw_config_options plain = {.mode = FW_MODE_SIM};

static void
assert_is_example(struct fw_pod *pod, const struct fw_error *error)
{
	struct fw_pod *reference = example_with("");
	json_t *expected = fw_config_to_json(reference), *found;

	if (pod == NULL)
		fail_msg("%s", error->text);
	found = fw_config_to_json(pod);
	assert_true(json_equal(found, expected));
	json_decref(found);
	json_decref(expected);
	fw_config_free(reference);
	fw_config_free(pod);
}

static void
any_editor_gives_the_same_pod(void **state FW_UNUSED)
{
	static const char *const line_ends[] = {"\n", "\r\n", "\r"};

	for (size_t i = 0; i < FW_COUNT(line_ends); i++) {
		const char *end = line_ends[i];
		char *text = fw_format(
			"\xef\xbb\xbf# caf\xe9 'open%s{'links':[{'to':['sw0',],'mtu':9000.0,"
			"'credits':0x400,'from':'gpu[0-3]'},/* ] %s, */],// }%s"
			"\t'switches':\u00a0[{'name':'sw0','cores':'1'}],"
			"'accelerators':[{'name':['gpu0','gpu[1-3]'],'load':null}],"
			"'workloads':[{'type':'Write','bytes':6.7108864e7,}],} // end",
			end, end, end);
		struct fw_error error;

		assert_is_example(try_pod(text, "", &error), &error);
		free(text);
	}
}

static void
comment_marks_in_text_stay(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with("accelerators.0.load='/a//b#c/*d,]\\'e\\\\'");

	assert_string_equal(pod->nodes[0].load, "/a//b#c/*d,]\"e\\");
	fw_config_free(pod);
}

static void
utf16_is_refused_by_name(void **state FW_UNUSED)
{
	static const char *const texts[] = {"\xff\xfe{\0}", "\xfe\xff\0{\0}", "{\0 \0}",
					    "\0{\0 \0}"};
	struct fw_error error;

	for (size_t i = 0; i < FW_COUNT(texts); i++) {
		assert_null(fw_config_parse("pod.json", texts[i], 6, &plain, &error));
		assert_string_equal(error.text, "pod.json: the file is UTF-16; save it as UTF-8");
	}
}

static void
errors_give_their_place(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"{'links':[],\r\n'links':[]}", "dir/pod.json:2: links: this key is repeated"},
		{"{'links':[{},\n/*\n*/{'mtu':1,'to':[1],\n'mtu':2}]}",
		 ":4: links.1.mtu: this key is repeated"},
		{"{'links':[],'accelerators':[{'name':'gpu[0-3]'},\n{\n'name':'gpu3'}]}",
		 ":3: accelerators.1.name: the name gpu3 is already taken"},
		{"{\r'acelerators':1}",
		 ":2: acelerators: unknown key 'acelerators'; the nearest is 'accelerators'"},
		{"{'links':[],'accelerators':[\n\n{}]}", ":3: accelerators.0: 'name' is missing"},
		{"{'\\u001b[2J':1}", "unknown key '?[2J'"},
		{"{}", "dir/pod.json: 'accelerators' is missing"},
		{"{\n'version':1\n'links':[]}", ":3: not valid JSON"},
		{"{'links':[,]}", ":1: not valid JSON"},
		{"{'a':'\\u0000'}", ":1: text cannot hold the character"},
		{"{} {}", "not valid JSON"},
		{"{'a':'\xe9'}", "save the file as UTF-8"},
		{"{\n/* open", ":2: this comment is never closed"},
		{"[]", "one JSON object"},
		{" // nothing\n", "the file is empty"},
		{"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "nested deeper than the limit of 32"},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++)
		assert_refused(cases[i][0], "", cases[i][1]);
	assert_refused(example, "accelerators.0.memory=100", "dir/pod.json:6: workloads.0.span: ");
	assert_refused(example, "links.0.mtu=5 links.0.mtu=1 links.0.count=2",
		       "dir/pod.json: --set links.0.mtu=1: 1B is out of range");
	assert_refused(example, "links.0.impair={'los':1}",
		       "{'los':1}: links.0.impair.los: unknown");
	assert_refused(example, "link.0.mtu=1500", "--set link.0.mtu=1500: link: unknown key");
}

static void
every_truncation_is_refused(void **state FW_UNUSED)
{
	struct fw_error error;

	for (size_t length = 0; length < strlen(example) - 1; length++) {
		char *text = memcpy(fw_calloc(length, 1), example, length);

		assert_null(fw_config_parse("pod.json", text, length, &plain, &error));
		free(text);
	}
}

static void
a_flood_of_values_is_refused(void **state FW_UNUSED)
{
	char *text = fw_calloc(2000002 + 1, 1);

	for (size_t i = 0; i < 2000002; i++)
		text[i] = i == 0 ? '[' : ",0"[i % 2];
	assert_refused(text, "", "more values than the limit of 1000000");
	free(text);
}

static void
pipes_load_and_other_files_explain_themselves(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"/", "Is a directory"},
		{"/dev/zero", "larger than the limit of 16 MiB"},
		{"/dev/null", "the file is empty"},
		{"/dev/null/pod.json", "cannot open the pod file"},
	};
	static const char *const pipes[] = {"/dev/stdin", "-"};
	struct fw_error error;

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		assert_null(fw_config_load(cases[i][0], &plain, &error));
		assert_contains(error.text, cases[i][1]);
	}
	for (size_t i = 0; i < FW_COUNT(pipes); i++) {
		int ends[2];

		assert_int_equal(pipe(ends), 0);
		assert_int_equal(write(ends[1], example, strlen(example)), strlen(example));
		close(ends[1]);
		assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
		assert_is_example(fw_config_load(pipes[i], &plain, &error), &error);
	}
}

static void
only_local_files_are_checked(void **state FW_UNUSED)
{
	char path[] = "/tmp/flitway-load-XXXXXX";
	int file = mkstemp(path);
	char *setting = fw_format("accelerators.0.load=%s", path);
	struct fw_pod *pod = example_with(setting);
	struct fw_error error;

	assert_int_equal(ftruncate(file, 16 << 20), 0);
	assert_int_equal(fw_config_check_files(pod, NULL, &error), 0);
	assert_int_equal(ftruncate(file, (16 << 20) + 1), 0);
	assert_int_equal(fw_config_check_files(pod, NULL, &error), -1);
	assert_contains(error.text, "has 16777217B, and the memory only 16MiB");
	close(file);
	unlink(path);
	assert_int_equal(fw_config_check_files(pod, (bool[5]){[4] = true}, &error), 0);
	assert_int_equal(fw_config_check_files(pod, (bool[5]){[2] = true}, &error), -1);
	assert_contains(error.text, "\"load\" of gpu2: cannot read");
	fw_config_free(pod);
	free(setting);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_editor_gives_the_same_pod),
		cmocka_unit_test(comment_marks_in_text_stay),
		cmocka_unit_test(utf16_is_refused_by_name),
		cmocka_unit_test(errors_give_their_place),
		cmocka_unit_test(every_truncation_is_refused),
		cmocka_unit_test(a_flood_of_values_is_refused),
		cmocka_unit_test(pipes_load_and_other_files_explain_themselves),
		cmocka_unit_test(only_local_files_are_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
