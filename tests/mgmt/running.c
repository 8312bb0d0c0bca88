/* SPDX-License-Identifier: Apache-2.0 */
#include "mgmt/running.h"

#include <unistd.h>

#include "config/config.h"
#include "report/report.h"
#include "scenario/run.h"

#define LONG_TIME (60 * FW_SECOND)
#define MOST_SETTINGS 16
#define LOOKING_INTERVAL_US 3000

static const char pod_text[] =
	"{'switches': [{'name': 'leaf0', 'cores': 2}, {'name': 'leaf1'}, {'name': 'spine[0-1]'}],"
	" 'accelerators': [{'name': 'gpu[0-3]', 'memory': '1MiB'}],"
	" 'links': [{'from': 'gpu0', 'to': 'leaf0'},"
	"  {'from': 'gpu1', 'to': 'leaf0', 'rate': '16Mbps'},"
	"  {'from': 'gpu2', 'to': 'leaf0', 'rate': '10Mbps'}, {'from': 'gpu3', 'to': 'leaf1'},"
	"  {'from': 'leaf[0-1]', 'to': 'spine[0-1]', 'count': 2}],"
	" 'workloads': [{'type': 'write', 'from': 'gpu0', 'to': 'gpu1', 'span': '8KiB'},"
	"  {'type': 'write', 'from': 'gpu3', 'to': 'gpu2', 'window': 16}]}";

static char *
with_quotes(const char *text)
{
	char *copy = fw_format("%s", text);

	for (char *quote = copy; (quote = strchr(quote, '\'')) != NULL;)
		*quote = '"';
	return copy;
}

struct fw_pod *
load_pod(const char *settings, struct fw_error *error)
{
	char *text = with_quotes(pod_text), *words = with_quotes(settings), *rest;
	const char *list[MOST_SETTINGS];
	struct fw_config_options options = {.mode = FW_MODE_RUN, .settings = list};
	struct fw_pod *pod;

	for (char *word = strtok_r(words, " ", &rest); word != NULL;
	     word = strtok_r(NULL, " ", &rest))
		list[options.setting_count++] = word;
	pod = fw_config_parse("pod.json", text, strlen(text), &options, error);
	free(text);
	free(words);
	return pod;
}

/* No link may time out while a test holds a worker up, however slow the machine is. */
static struct fw_pod *
load_again(const struct fw_pod_source *source, struct fw_error *error)
{
	char *settings = fw_format("links.0.timeout=30s links.1.timeout=30s links.2.timeout=30s "
				   "links.3.timeout=30s links.4.timeout=30s "
				   "vpods=[{'name':'red','members':'gpu[0-1]'},"
				   "{'name':'blue','members':'gpu[2-3]'}] %s",
				   FW_CONTAINER(source, struct running, source)->settings);
	struct fw_pod *pod = load_pod(settings, error);

	free(settings);
	return pod;
}

static bool
check_in(struct fw_supervisor *supervisor, FW_UNUSED struct fw_runtime *runtime,
	 FW_UNUSED fw_time now)
{
	struct running *running = FW_CONTAINER(supervisor, struct running, supervisor);

	while (running->stall) {
		running->is_stalled = true;
		usleep(1000);
	}
	return running->stop;
}

static void *
control(void *argument)
{
	struct running *running = argument;
	struct fw_error error;

	if (fw_dataplane_run(running->dataplane, &running->supervisor, &error) < 0)
		abort();
	fw_manager_close(running->manager);
	return NULL;
}

static int
start(struct running *running, struct fw_error *error)
{
	static const struct fw_runtime_options options = {
		.seed = 1, .entropy = 1, .duration = FW_NEVER, .wait = LONG_TIME};

	if ((running->pod = load_again(&running->source, error)) == NULL ||
	    (running->manager = fw_manager_open(
		     &(struct fw_manager_options){running->socket, "0", &running->source},
		     error)) == NULL ||
	    (running->dataplane = fw_dataplane_open(running->pod, &(struct fw_dataplane_options){0},
						    error)) == NULL ||
	    (running->runtime = fw_scenario_run_create(running->pod, &options, error)) == NULL ||
	    fw_dataplane_attach(running->dataplane, running->runtime, error) < 0 ||
	    fw_manager_start(running->manager, running->pod, running->dataplane, error) < 0)
		return -1;
	return fw_thread_start(&running->control, "control", control, running, error);
}

int
start_running(void **state)
{
	struct running *running = fw_calloc(1, sizeof(*running));
	struct fw_error error;

	running->source.load = load_again;
	running->supervisor.check_in = check_in;
	running->settings = "";
	running->folder = fw_format("%s", "/tmp/flitway-test-XXXXXX");
	assert_non_null(mkdtemp(running->folder));
	running->socket = fw_format("%s/control", running->folder);
	*state = running;
	if (start(running, &error) < 0)
		fail_msg("%s", error.text);
	await_growth(running, "gpu2", "served");
	return 0;
}

int
stop_running(void **state)
{
	struct running *running = *state;
	const struct fw_results *results;
	bool is_flawless;

	running->stall = false;
	running->stop = true;
	pthread_join(running->control, NULL);
	results = running->runtime->results;
	is_flawless = results->ok && results->workloads[0].stats.verified > 0 &&
		      results->workloads[1].stats.verified > 0;
	if (!is_flawless)
		fw_report_print(results, stderr);
	fw_scenario_run_destroy(running->runtime);
	fw_dataplane_close(running->dataplane);
	fw_config_free(running->pod);
	/* It is empty only if the socket has gone. */
	assert_int_equal(rmdir(running->folder), 0);
	free(running->folder);
	free(running->socket);
	free(running);
	return is_flawless ? 0 : -1;
}

struct fw_channel
dial(const struct running *running)
{
	struct fw_error error;
	const struct fw_channel channel = {
		.socket = fw_control_connect(running->socket, LONG_TIME, &error),
		.longest = SIZE_MAX,
		.descriptor = -1,
	};

	if (channel.socket < 0)
		fail_msg("%s", error.text);
	return channel;
}

json_t *
ask(const struct running *running, const char *request)
{
	struct fw_channel channel = dial(running);
	char *text = with_quotes(request);
	struct fw_error error;
	json_t *answer;

	fw_channel_send(&channel, json_loads(text, 0, NULL), -1, LONG_TIME, &error);
	answer = fw_channel_receive(&channel, LONG_TIME, &error);
	if (answer == NULL)
		fail_msg("%s: %s", request, error.text);
	fw_channel_close(&channel);
	free(text);
	return answer;
}

void
assert_done(const struct running *running, const char *request)
{
	json_t *answer = ask(running, request);

	if (!json_is_true(json_object_get(answer, "ok")))
		fail_msg("%s: %s", request, json_string_value(json_object_get(answer, "error")));
	json_decref(answer);
}

void
assert_contains(const char *text, const char *part)
{
	if (text == NULL || strstr(text, part) == NULL)
		fail_msg("\"%s\" does not say \"%s\"", text != NULL ? text : "", part);
}

void
assert_refused(const struct running *running, const char *request, const char *message)
{
	json_t *answer = ask(running, request);

	assert_contains(json_string_value(json_object_get(answer, "error")), message);
	json_decref(answer);
}

int64_t
count_of(const struct running *running, const char *name, const char *key)
{
	const char *command = name == NULL		  ? "status"
			      : strchr(name, ':') != NULL ? "links"
							  : "nodes";
	char *request =
		fw_format("{'verb': '%s', 'names': '%s'}", command, name != NULL ? name : "");
	json_t *answer = ask(running, request);
	const json_t *value = json_object_get(
		name == NULL ? answer : json_array_get(json_object_get(answer, command), 0), key);
	const int64_t count = json_integer_value(value);

	assert_true(json_is_integer(value));
	json_decref(answer);
	free(request);
	return count;
}

void
await_growth(const struct running *running, const char *name, const char *key)
{
	struct fw_backoff patience = fw_backoff_start(NULL, LONG_TIME);
	const int64_t before = count_of(running, name, key);

	do {
		usleep(LOOKING_INTERVAL_US);
		if (!fw_backoff_sleep(&patience))
			fail_msg("%s of %s stays at %jd", key, name, (intmax_t)before);
	} while (count_of(running, name, key) == before);
}
