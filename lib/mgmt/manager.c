/* SPDX-License-Identifier: Apache-2.0 */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "dataplane/state.h"
#include "mgmt/commands/capture.h"
#include "mgmt/commands/commands.h"
#include "mgmt/control_server.h"
#include "mgmt/dpdk_telemetry.h"
#include "mgmt/http.h"
#include "mgmt/notify.h"
#include "mgmt/view.h"
#include "report/text.h"
#include "runtime/barrier.h"

#define MOST_WARNINGS 16
#define SHORTEST_NAP (20 * FW_US)
#define LONGEST_NAP FW_MS
#define HOUSEKEEPING_INTERVAL (50 * FW_MS)

struct fw_errand_slip {
	fw_errand_function *run;
	void *argument;
	struct fw_error *error;
	int result;
	atomic_bool is_done;
};

struct fw_patience
fw_patience_of(const struct fw_manager *manager, fw_time span)
{
	return (struct fw_patience){manager, fw_kernel_time(CLOCK_MONOTONIC) + span, SHORTEST_NAP};
}

bool
fw_patience_lasts(struct fw_patience *patience)
{
	if ((patience->manager != NULL && patience->manager->closing) ||
	    fw_kernel_time(CLOCK_MONOTONIC) >= patience->until)
		return false;
	nanosleep(&(struct timespec){.tv_nsec = (long)patience->nap}, NULL);
	patience->nap = FW_MIN(2 * patience->nap, LONGEST_NAP);
	return true;
}

bool
fw_manager_sleep(const struct fw_manager *manager, fw_time span)
{
	return fw_request_pause(&(struct fw_request){.manager = (struct fw_manager *)manager},
				span);
}

static void
attend(struct fw_attendant *attendant, fw_time now)
{
	struct fw_manager *manager = FW_CONTAINER(attendant, struct fw_manager, attendant);
	const struct fw_director *director = &manager->local->director;
	struct fw_errand_slip *slip = atomic_exchange(&manager->errand, NULL);

	manager->control_is_stuck = false;
	manager->control_has_begun = true;
	manager->is_stopping = director->agenda.stopped || director->phase >= FW_PHASE_SETTLING;
	if (slip != NULL) {
		slip->result = slip->run(manager, slip->argument, now, slip->error);
		slip->is_done = true;
	}
}

static bool
replace_errand(struct fw_manager *manager, struct fw_errand_slip *before,
	       struct fw_errand_slip *after)
{
	return atomic_compare_exchange_strong(&manager->errand, &before, after);
}

static bool
hand_in(struct fw_manager *manager, struct fw_errand_slip *slip)
{
	struct fw_runtime *runtime = &manager->local->runtime;
	struct fw_patience patience = fw_patience_of(manager, FW_ANSWER_TIME);

	while (!replace_errand(manager, NULL, slip)) {
		if (!fw_patience_lasts(&patience))
			return false;
	}
	runtime->wake(runtime);
	while (!slip->is_done) {
		if (fw_patience_lasts(&patience))
			continue;
		if (replace_errand(manager, slip, NULL))
			return false;
		/* It has been taken, so it must be waited for. */
		patience = fw_patience_of(NULL, FW_ANSWER_TIME);
	}
	return true;
}

int
fw_manager_do(struct fw_manager *manager, fw_errand_function *run, void *argument,
	      struct fw_error *error)
{
	struct fw_errand_slip slip = {.run = run, .argument = argument, .error = error};

	if (!manager->control_is_stuck) {
		if (hand_in(manager, &slip))
			return slip.result;
		manager->control_is_stuck = true;
	}
	return fw_fail(error, "%s",
		       manager->closing ? "the run has ended"
					: "the control thread does not answer");
}

/* These need a person, who should not have to wait for the report to learn of them. */
static void
warn_of(struct fw_manager *manager, const struct fw_event *event)
{
	const struct fw_pod *pod = manager->local->runtime.pod;

	if ((event->kind != FW_EVENT_KEY_MISMATCH && event->kind != FW_EVENT_MISWIRED) ||
	    manager->warnings == MOST_WARNINGS)
		return;
	manager->warnings++;
	fw_manager_warn("%s: %s",
			event->link != FW_NONE ? pod->links[event->link].name
					       : pod->nodes[event->node].name,
			event->cause);
}

static void
hear(struct fw_attendant *attendant, const struct fw_event *event)
{
	struct fw_manager *manager = FW_CONTAINER(attendant, struct fw_manager, attendant);

	fw_event_log_add(&manager->events, event);
	warn_of(manager, event);
}

static int
log_event(struct fw_manager *manager, void *event, fw_time now, FW_UNUSED struct fw_error *error)
{
	((struct fw_event *)event)->at = now;
	fw_director_log(&manager->local->director, event);
	return 0;
}

void
fw_manager_announce(struct fw_manager *manager, enum fw_event_kind kind, uint32_t link,
		    const char *cause)
{
	struct fw_event event = {.kind = kind, .node = FW_NONE, .link = link};
	struct fw_error ignored;

	snprintf(event.cause, sizeof(event.cause), "%s", cause);
	fw_text_defuse(event.cause);
	fw_manager_do(manager, log_event, &event, &ignored);
}

void
fw_manager_warn(const char *format, ...)
{
	struct fw_error line;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line.text, sizeof(line.text), format, arguments);
	va_end(arguments);
	fprintf(stderr, "flitway: %s\n", fw_text_defuse(line.text));
}

static void
reload_for_signal(struct fw_manager *manager)
{
	struct fw_request request = {.manager = manager};
	json_t *answer = fw_command_reload(&request);

	if (answer == NULL)
		fw_manager_warn("%s", request.error.text);
	else
		fw_manager_warn("reloaded; changes: %zu",
				json_array_size(json_object_get(answer, "changes")));
	json_decref(answer);
}

static void
feed_watchdog(struct fw_manager *manager, fw_time *due)
{
	const fw_time interval = fw_notify_watchdog_interval();
	const fw_time now = fw_kernel_time(CLOCK_MONOTONIC);

	if (interval == FW_NEVER || now < *due)
		return;
	*due = now + interval;
	if (fw_view_open(manager, NULL)->is_healthy)
		fw_notify("WATCHDOG=1");
	fw_view_close(manager);
}

static void *
keep_house(void *argument)
{
	struct fw_manager *manager = argument;
	fw_time watchdog_due = 0;

	for (struct fw_patience patience = fw_patience_of(manager, FW_MAX_TIME);
	     !manager->control_has_begun && fw_patience_lasts(&patience);)
		continue;
	/* Not once the links are up: two switches that wait for each other would never boot. */
	if (manager->control_has_begun)
		fw_notify("READY=1");
	while (!manager->is_stopping && fw_manager_sleep(manager, HOUSEKEEPING_INTERVAL)) {
		if (atomic_exchange(&manager->reload_is_wanted, false))
			reload_for_signal(manager);
		fw_live_captures_tend(manager);
		feed_watchdog(manager, &watchdog_due);
	}
	fw_notify("STOPPING=1");
	return NULL;
}

static int
open_sockets(struct fw_manager *manager, const struct fw_manager_options *options,
	     struct fw_error *error)
{
	if (manager->closed < 0)
		return fw_fail(error, "cannot make an eventfd: %s", strerror(errno));
	manager->server = fw_control_server_open(options->control, error);
	if (manager->server == NULL && options->control != NULL)
		return fw_fail_within(error, "--control");
	/* Nobody asked for this one, so the run can do without it. */
	if (manager->server == NULL)
		fw_manager_warn("ctl will not work without --control: %s", error->text);
	if (options->metrics != NULL &&
	    (manager->http = fw_http_open(options->metrics, error)) == NULL)
		return fw_fail_within(error, "--metrics");
	return 0;
}

struct fw_manager *
fw_manager_open(const struct fw_manager_options *options, struct fw_error *error)
{
	struct fw_manager *manager = fw_calloc(1, sizeof(*manager));

	manager->attendant = (struct fw_attendant){attend, hear};
	manager->source = options->source;
	manager->closed = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&manager->changing, NULL);
	pthread_mutex_init(&manager->lock, NULL);
	fw_event_log_init(&manager->events);
	/* Before there are threads to race for it. */
	json_object_seed(0);
	if (open_sockets(manager, options, error) == 0)
		return manager;
	fw_manager_close(manager);
	return NULL;
}

int
fw_manager_start(struct fw_manager *manager, struct fw_pod *pod, struct fw_dataplane *dataplane,
		 struct fw_error *error)
{
	manager->pod = pod;
	manager->dataplane = dataplane;
	manager->local = fw_local_runtime(dataplane->runtime);
	manager->longest_timeout = manager->local->director.link_timeout;
	manager->removed = fw_calloc(pod->link_count, sizeof(*manager->removed));
	manager->view = fw_view_create(manager);
	manager->pause = fw_pause_create(dataplane->runtime);
	manager->captures = fw_live_captures_create();
	dataplane->runtime->attendant = &manager->attendant;
	manager->telemetry_socket = fw_dpdk_telemetry_socket();
	fw_dpdk_telemetry_serve(manager);
	if ((manager->server != NULL &&
	     fw_control_server_start(manager->server, manager, error) < 0) ||
	    (manager->http != NULL && fw_http_start(manager->http, manager, error) < 0) ||
	    fw_thread_start(&manager->housekeeper, "fw-manager", keep_house, manager, error) < 0)
		return -1;
	manager->has_housekeeper = true;
	return 0;
}

void
fw_manager_ask_reload(struct fw_manager *manager)
{
	manager->reload_is_wanted = true;
}

void
fw_manager_close(struct fw_manager *manager)
{
	if (manager == NULL)
		return;
	manager->closing = true;
	if (manager->closed >= 0)
		fw_event_raise(manager->closed);
	if (manager->has_housekeeper)
		pthread_join(manager->housekeeper, NULL);
	if (manager->local != NULL) {
		fw_dpdk_telemetry_serve(NULL);
		fw_live_captures_finish(manager);
		manager->local->runtime.attendant = NULL;
	}
	fw_control_server_close(manager->server);
	fw_http_close(manager->http);
	json_decref(manager->exported);
	fw_live_captures_destroy(manager->captures);
	fw_pause_destroy(manager->pause);
	fw_view_destroy(manager->view);
	fw_event_log_free(&manager->events);
	pthread_mutex_destroy(&manager->lock);
	pthread_mutex_destroy(&manager->changing);
	fw_close(&manager->closed);
	free(manager->telemetry_socket);
	free(manager->removed);
	free(manager);
}
