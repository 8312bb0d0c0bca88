/* SPDX-License-Identifier: Apache-2.0 */
/* Changes to a pod under load, and threads and clients that misbehave. Nothing may be lost. */
#include <arpa/inet.h>
#include <malloc.h>
#include <unistd.h>

#include "config/config.h"
#include "mgmt/running.h"
#include "mgmt/servers.h"
#include "mgmt/view.h"
#include "runtime/admin.h"

#define RELOAD "{'verb': 'reload'}"
#define STATUS "{'verb': 'status'}"
#define LONG_TIME (60 * FW_SECOND)

/* gpu0's writes go in `class`. If they were left in the low one, they would be overtaken. */
#define CLASSES(class)                                                                               \
	"switches.0.pipeline=[{'stage':'collectives'},"                                              \
	"{'stage':'classify','rules':[{'match':{'from':'gpu0'},'class':'" class                      \
		"'}]},"                                                                              \
		"{'stage':'schedule','classes':[{'name':'default'},{'name':'high','priority':true}," \
		"{'name':'capped','rate':'12Mbps'}]}]"

static void
reload_with(struct running *running, const char *settings)
{
	running->settings = settings;
	assert_done(running, RELOAD);
}

static size_t
heap_in_use(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void
a_hundred_reloads_lose_nothing(void **state)
{
	static const char *const versions[] = {
		CLASSES("default") " policy=spray",
		CLASSES("high") " switches.0.pipeline.1.rules.0.match.vpod=red",
		CLASSES("capped") " policy=global links.4.rate=1Gbps links.4.timeout=20s",
		"vpods=[{'name':'blue','members':'gpu[2-3]'},{'name':'red','members':'gpu[0-1]'}]",
		CLASSES("high") " policy=flow-hash links.4.impair.duplicate=1%",
	};
	struct running *running = *state;
	size_t heap = 0;

	for (unsigned int round = 0; round < 100; round++) {
		reload_with(running, versions[round % FW_COUNT(versions)]);
		await_growth(running, "gpu1", "served");
		if (round == 19)
			heap = heap_in_use();
	}
	/* One pod that is kept would be 30 kB. */
	assert_in_range(heap_in_use(), 0, heap + 80 * 4096);
	assert_int_equal(count_of(running, NULL, "reloads"), 100);
	assert_int_equal(running->pod->nodes[4].pipeline->policy, FW_POLICY_FLOW_HASH);
	await_growth(running, "leaf1:spine0:0", "nop_flits");
	assert_int_equal(count_of(running, "leaf1:spine0:0", "restarts"), 0);
}

static void
a_bad_reload_changes_nothing(void **state)
{
	static const char *const cases[][2] = {
		{"links.1.rate=1Gbps links.1.mut=1", "unknown key"},
		{"links.1.rate=1Gbps " CLASSES("high") " links.0.mtu=1500", "needs a restart"},
		{"links.1.rate=1Gbps switches.0.pipeline=[{'stage':'collectives'},"
		 "{'stage':'mirror','file':'/dev/null/x'}]",
		 "the mirror of leaf0"},
	};
	struct running *running = *state;
	const struct fw_pipeline *pipeline = running->pod->nodes[4].pipeline;

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		running->settings = cases[index][0];
		assert_refused(running, RELOAD, cases[index][1]);
		assert_int_equal(count_of(running, "gpu1:leaf0", "rate"), 16000000);
		assert_ptr_equal(running->pod->nodes[4].pipeline, pipeline);
	}
	assert_int_equal(count_of(running, NULL, "refused_reloads"), FW_COUNT(cases));
}

static void
links_leave_and_return_without_a_retry(void **state)
{
	struct running *running = *state;

	for (unsigned int round = 0; round < 50; round++) {
		int64_t carried;

		assert_done(running, "{'verb': 'node', 'action': 'drain', 'names': 'spine0'}");
		carried = count_of(running, "spine0", "forwarded");
		await_growth(running, "spine1", "forwarded");
		assert_done(running,
			    "{'verb': 'link', 'action': 'drain', 'names': 'leaf0:spine1:0'}");
		assert_int_equal(count_of(running, "spine0", "forwarded"), carried);
		assert_done(running,
			    "{'verb': 'link', 'action': 'restore', 'names': 'leaf0:spine1:0'}");
		assert_done(running, "{'verb': 'node', 'action': 'restore', 'names': 'spine0'}");
		await_growth(running, "spine0", "forwarded");
	}
	assert_int_equal(count_of(running, "gpu3", "retries"), 0);
	reload_with(running, "links.4.count=1");
	assert_refused(running, "{'verb': 'link', 'action': 'up', 'names': 'leaf0:spine0:1'}",
		       "not in the pod file");
	assert_done(running, "{'verb': 'node', 'action': 'restore', 'names': 'spine0'}");
	await_growth(running, "leaf1:spine0:0", "transactions");
	assert_int_equal(count_of(running, "leaf1:spine0:1", "restarts"), 2);
	reload_with(running, "");
	await_growth(running, "leaf1:spine0:1", "transactions");
	assert_refused(
		running,
		"{'verb': 'link', 'action': 'drain', 'names': 'gpu1:leaf0', 'timeout': 1000000}",
		"no other way");
}

static int
dial_http(const struct running *running)
{
	const char *port = strchr(running->manager->metrics_address, ':') + 1;
	const struct sockaddr_in address = {.sin_family = AF_INET,
					    .sin_port = htons(strtoul(port, NULL, 10)),
					    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	const int connection = socket(AF_INET, SOCK_STREAM, 0);

	assert_int_equal(connect(connection, (const struct sockaddr *)&address, sizeof(address)),
			 0);
	return connection;
}

static void
assert_http(const struct running *running, const char *request, const char *part)
{
	const int connection = dial_http(running);
	static char text[1 << 18];
	ssize_t length;

	send(connection, request, strlen(request), MSG_NOSIGNAL);
	length = recv(connection, text, sizeof(text) - 1, MSG_WAITALL);
	text[FW_MAX(length, 0)] = '\0';
	close(connection);
	assert_contains(text, part);
}

#define HEALTH "GET /healthz HTTP/1.0\r\n\r\n"

static void
await_health(const struct running *running)
{
	struct fw_backoff backoff = fw_backoff_start(NULL, LONG_TIME);
	bool is_healthy;

	do {
		is_healthy = fw_view_is_healthy(fw_view_open(running->manager, NULL));
		fw_view_close(running->manager);
	} while (!is_healthy && fw_backoff_sleep(&backoff));
	assert_http(running, HEALTH, " 200 ");
}

static uint64_t
progress_of(const struct fw_context *context)
{
	return context->node->progress;
}

/* Far more must arrive than the credits and windows that were out when the stall began. */
static void
forwarding_goes_on_without_the_control_thread(void **state)
{
	const fw_time stall = FW_MIN(seeds(500) * FW_MS, 5 * FW_SECOND);
	struct running *running = *state;
	const struct fw_context *target = running->runtime->contexts[2];
	struct fw_backoff backoff = fw_backoff_start(NULL, LONG_TIME), stalling;

	running->stall = true;
	while (!running->is_stalled)
		assert_true(fw_backoff_sleep(&backoff));
	stalling = fw_backoff_start(NULL, stall);
	assert_http(running, HEALTH, "the control thread does not answer");
	assert_http(running, "GET /metrics HTTP/1.0\r\n\r\n", "\nflitway_healthy 0\n");
	assert_refused(running, STATUS, "the control thread does not answer");
	running->settings = "links.1.rate=1Gbps";
	assert_refused(running, RELOAD, "nothing was reloaded");
	do {
		const uint64_t goal = progress_of(target) + 200;

		while (progress_of(target) < goal)
			assert_true(fw_backoff_sleep(&backoff));
	} while (fw_backoff_sleep(&stalling));
	running->stall = false;
	await_health(running);
	assert_int_equal(count_of(running, "gpu1:leaf0", "rate"), 16000000);
}

static void
block(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	while (!*(atomic_bool *)rpc->argument)
		usleep(1000);
}

static void
a_stuck_worker_is_named(void **state)
{
	static atomic_bool is_lifted;
	struct running *running = *state;
	struct fw_error error;

	assert_int_equal(fw_manager_enter(running->manager, false, &error), 0);
	fw_context_call(running->runtime->contexts[0],
			(struct fw_rpc){block, .argument = &is_lifted});
	fw_manager_leave(running->manager);
	assert_http(running, HEALTH, " 503 ");
	assert_refused(running, STATUS, "worker 0, which runs gpu0, does not answer");
	running->settings = "links.1.rate=1Gbps";
	assert_refused(running, RELOAD, "nothing was reloaded: worker 0");
	is_lifted = true;
	await_health(running);
	assert_int_equal(count_of(running, "gpu1:leaf0", "rate"), 16000000);
}

static void
assert_garble_refused(const struct running *running, const void *bytes, size_t length,
		      const char *message)
{
	struct fw_channel channel = dial(running);
	struct fw_error error;
	json_t *answer;

	send(channel.socket, bytes, length, MSG_NOSIGNAL);
	shutdown(channel.socket, SHUT_WR);
	answer = fw_channel_receive(&channel, LONG_TIME, &error);
	assert_contains(json_string_value(json_object_get(answer, "error")), message);
	json_decref(answer);
	fw_channel_close(&channel);
}

static void
garbled_requests_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{"{'verb': 7}", "unknown verb"},
		{"{'verb': 'links', 'names': []}", "name"},
		{"{'verb': 'link', 'action': 'drain'}", "no \"names\""},
		{"{'verb': 'node', 'action': 'down', 'names': 'gpu0'}", "unknown action"},
		{"{'verb': 'nodes', 'names': 'gpu[0-99999999]'}", ""},
		{"{'verb': 'capture', 'names': 'leaf0:spine0'}", "names 2"},
		{"{'verb': 'capture', 'names': 'gpu0:leaf0', 'stop': true}", "not being captured"},
		{"{'verb': 'rekey', 'vpod': 'a'}", "unknown vpod"},
	};
	static uint8_t flood[4 * FW_LONGEST_REQUEST];
	struct running *running = *state;
	struct fw_random random = {1};

	for (size_t index = 0; index < FW_COUNT(cases); index++)
		assert_refused(running, cases[index][0], cases[index][1]);
	memset(flood, '[', sizeof(flood));
	assert_garble_refused(running, flood, sizeof(flood), "longer than the limit");
	assert_garble_refused(running, flood, FW_LONGEST_REQUEST / 2, "not a JSON object");
	for (uint64_t seed = 0; seed < seeds(20); seed++) {
		fill_at_random(&random, flood, 256);
		assert_garble_refused(running, flood, 256, "not a JSON object");
	}
	assert_int_equal(count_of(running, NULL, "bad_requests"), 3 + seeds(20));
	assert_http(running, "POST /metrics HTTP/1.0\r\nContent-Length: 999999999999\r\n\r\n",
		    " 405 ");
	assert_http(running, "GET /../x HTTP/1.0\r\n\r\n", " 404 ");
	assert_http(running, "\xff\xfe \x01\r\n\r\n", "");
	assert_http(running, HEALTH, " 200 ");
}

static void
silent_clients_keep_nobody_out_for_long(void **state)
{
	struct running *running = *state;
	struct fw_channel silent[FW_MOST_CLIENTS + 1];
	int slow[FW_MOST_CLIENTS];
	uint32_t refused = 0;

	for (size_t index = 0; index < FW_COUNT(slow); index++) {
		slow[index] = dial_http(running);
		send(slow[index], HEALTH, 5, MSG_NOSIGNAL);
	}
	for (size_t index = 0; index < FW_COUNT(silent); index++)
		silent[index] = dial(running);
	assert_http(running, HEALTH, " 200 ");
	for (size_t index = 0; index < FW_COUNT(silent); index++) {
		struct fw_error error;
		json_t *answer = fw_channel_receive(&silent[index], LONG_TIME, &error);
		const char *text = json_string_value(json_object_get(answer, "error"));

		assert_non_null(text);
		refused += strstr(text, "limit of 64 clients") != NULL;
		json_decref(answer);
		fw_channel_close(&silent[index]);
	}
	assert_true(refused > 0);
	assert_int_equal(count_of(running, NULL, "refused_clients"), refused);
	assert_int_equal(count_of(running, NULL, "bad_requests"), FW_COUNT(silent) - refused);
	assert_true(count_of(running, NULL, "evicted_connections") >= 48);
	for (size_t index = 0; index < FW_COUNT(slow); index++)
		close(slow[index]);
}

static void
assert_notified(int listener, const char *start)
{
	char text[128] = "";

	assert_true(recv(listener, text, sizeof(text) - 1, 0) > 0);
	assert_memory_equal(text, start, strlen(start));
}

static void
systemd_hears_of_each_step(FW_UNUSED void **state)
{
	char *name = fw_format("@flitway-test-notify-%d", getpid());
	const int listener = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct fw_address address = fw_socket_address("%s", name);
	void *running;

	address.name.sun_path[0] = '\0';
	assert_int_equal(bind(listener, (struct sockaddr *)&address.name, address.length), 0);
	setenv("NOTIFY_SOCKET", name, 1);
	start_running(&running);
	assert_notified(listener, "READY=1");
	fw_manager_ask_reload(((struct running *)running)->manager);
	assert_notified(listener, "RELOADING=1\nMONOTONIC_USEC=");
	assert_notified(listener, "READY=1");
	assert_int_equal(stop_running(&running), 0);
	assert_notified(listener, "STOPPING=1");
	unsetenv("NOTIFY_SOCKET");
	close(listener);
	free(name);
}

/* A client that has connected while DPDK started is answered before the runtime is first updated.
 */
static void
a_change_before_the_start_is_logged(FW_UNUSED void **state)
{
	struct fw_error error;
	struct fw_pod *pod = load_pod("", &error);
	struct fw_runtime *runtime;

	pod->links[0].disabled = true;
	runtime = fw_runtime_create(pod, &(struct fw_runtime_options){.serve = true}, &error);
	assert_non_null(runtime);
	assert_int_equal(runtime->log.count, 0);
	fw_admin_set_cable(runtime, 1, FW_CABLE_UNPLUGGED);
	assert_int_equal(runtime->log.count, 1);
	assert_int_equal(fw_event_log_at(&runtime->log, 0)->kind, FW_EVENT_UNPLUGGED);
	fw_runtime_destroy(runtime);
	fw_config_free(pod);
}

#define UNDER_LOAD(test) cmocka_unit_test_setup_teardown(test, start_running, stop_running)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		UNDER_LOAD(a_hundred_reloads_lose_nothing),
		UNDER_LOAD(a_bad_reload_changes_nothing),
		UNDER_LOAD(links_leave_and_return_without_a_retry),
		UNDER_LOAD(forwarding_goes_on_without_the_control_thread),
		UNDER_LOAD(a_stuck_worker_is_named),
		UNDER_LOAD(garbled_requests_are_refused),
		UNDER_LOAD(silent_clients_keep_nobody_out_for_long),
		cmocka_unit_test(a_change_before_the_start_is_logged),
		cmocka_unit_test(systemd_hears_of_each_step),
	};

	unsetenv("NOTIFY_SOCKET");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
