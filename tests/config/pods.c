/* SPDX-License-Identifier: Apache-2.0 */
#include "config/pods.h"

#include "config/round_trip.h"

#define MOST_SETTINGS 16

const char example[] =
	"{\n"
	"  \"version\": 1,\n"
	"  \"switches\": [{\"name\": \"sw0\"}],\n"
	"  \"accelerators\": [{\"name\": \"gpu[0-3]\", \"memory\": \"16MiB\"}],\n"
	"  \"links\": [{\"from\": \"gpu[0-3]\", \"to\": \"sw0\"}],\n"
	"  \"workloads\": [{\"type\": \"write\", \"pattern\": \"all-to-all\", \"bytes\": \"64MiB\"}]\n"
	"}\n";

static char *
with_double_quotes(const char *text)
{
	char *copy = fw_format("%s", text);

	for (char *quote = copy; (quote = strchr(quote, '\'')) != NULL;)
		*quote = '"';
	return copy;
}

struct fw_pod *
try_pod(const char *text, const char *settings, struct fw_error *error)
{
	char *file = with_double_quotes(text), *words = with_double_quotes(settings), *rest = NULL;
	const char *list[MOST_SETTINGS];
	struct fw_config_options options = {.mode = FW_MODE_SIM, .settings = list};
	struct fw_pod *pod;

	for (char *word = strtok_r(words, " ", &rest); word != NULL;
	     word = strtok_r(NULL, " ", &rest)) {
		assert_true(options.setting_count < MOST_SETTINGS);
		list[options.setting_count++] = word;
	}
	pod = fw_config_parse("dir/pod.json", file, strlen(file), &options, error);
	free(file);
	free(words);
	return pod;
}

struct fw_pod *
example_with(const char *settings)
{
	struct fw_error error;
	struct fw_pod *pod = try_pod(example, settings, &error);

	if (pod == NULL || round_trip(pod, &error) < 0)
		fail_msg("%s", error.text);
	return pod;
}

void
assert_contains(const char *text, const char *part)
{
	if (strstr(text, part) == NULL)
		fail_msg("<%s> lacks <%s>", text, part);
}

void
assert_refused(const char *text, const char *settings, const char *message)
{
	char *expected = with_double_quotes(message);
	struct fw_error error;

	if (try_pod(text, settings, &error) != NULL)
		fail_msg("<%.300s> with <%s> was accepted", text, settings);
	assert_contains(error.text, expected);
	free(expected);
}
