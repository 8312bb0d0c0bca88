/* SPDX-License-Identifier: Apache-2.0 */
/* Starts and stops the management threads on the control thread, and runs the housekeeping one. */
#include "mgmt/manager.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include <systemd/sd-daemon.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "base/system.h"
#include "dataplane/state.h"
#include "mgmt/commands/commands.h"
#include "mgmt/servers.h"

#define MOST_WARNINGS 16
#define HOUSEKEEPING_INTERVAL (50 * FW_MS)

/* These need a person, who should not have to wait for the report to learn of them. */
static void
warn_of_events(struct fw_manager *manager)
{
	const struct fw_event_log *log = &manager->runtime->log;
	const struct fw_pod *pod = manager->pod;
	struct fw_event event;
	struct fw_error ignored;

	while (manager->events_seen < log->count && manager->warnings < MOST_WARNINGS &&
	       fw_manager_enter(manager, true, &ignored) == 0) {
		manager->events_seen = FW_MAX(manager->events_seen, fw_event_log_latest(log));
		event = *fw_event_log_at(log, manager->events_seen++);
		fw_manager_leave(manager);
		if (event.kind != FW_EVENT_KEY_MISMATCH && event.kind != FW_EVENT_MISWIRED)
			continue;
		manager->warnings++;
		fw_manager_warn("%s: %s",
				event.link != FW_NONE ? pod->links[event.link].name
						      : pod->nodes[event.node].name,
				event.cause);
	}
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
	const fw_time now = fw_kernel_time(CLOCK_MONOTONIC);
	uint64_t microseconds;

	if (now < *due || sd_watchdog_enabled(0, &microseconds) <= 0)
		return;
	*due = now + FW_MIN(microseconds, FW_MAX_TIME / FW_US) * FW_US / 4;
	if (fw_view_is_healthy(fw_view_open(manager, NULL)))
		sd_notify(0, "WATCHDOG=1");
	fw_view_close(manager);
}

static void *
keep_house(void *argument)
{
	struct fw_manager *manager = argument;
	const struct fw_runtime *runtime = manager->runtime;
	struct fw_backoff backoff = fw_backoff_start(manager, FW_MAX_TIME);
	fw_time watchdog_due = 0;

	while (runtime->created_at == FW_NEVER && fw_backoff_sleep(&backoff))
		continue;
	/* Not once the links are up: two switches that wait for each other would never boot. */
	if (runtime->created_at != FW_NEVER)
		sd_notify(0, "READY=1");
	while (!runtime->is_stopping && fw_manager_sleep(manager, -1, HOUSEKEEPING_INTERVAL)) {
		warn_of_events(manager);
		if (atomic_exchange(&manager->reload_is_wanted, false))
			reload_for_signal(manager);
		fw_live_captures_update(manager);
		feed_watchdog(manager, &watchdog_due);
	}
	sd_notify(0, "STOPPING=1");
	return NULL;
}

static int
open_sockets(struct fw_manager *manager, const struct fw_manager_options *options,
	     struct fw_error *error)
{
	if (manager->closed < 0)
		return fw_fail(error, "cannot make an eventfd: %s", strerror(errno));
	manager->server = fw_control_server_open(manager, options->control, error);
	if (manager->server == NULL && options->control != NULL)
		return fw_fail_within(error, "--control");
	/* Nobody asked for this one, so the run can do without it. */
	if (manager->server == NULL)
		fw_manager_warn("ctl will not work without --control: %s", error->text);
	if (options->metrics != NULL &&
	    (manager->http = fw_http_open(manager, options->metrics, error)) == NULL)
		return fw_fail_within(error, "--metrics");
	return 0;
}

struct fw_manager *
fw_manager_open(const struct fw_manager_options *options, struct fw_error *error)
{
	struct fw_manager *manager = fw_calloc(1, sizeof(*manager));

	*manager = (struct fw_manager){
		.source = options->source,
		.closed = eventfd(0, EFD_CLOEXEC),
		.changing = PTHREAD_MUTEX_INITIALIZER,
		.capturing = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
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
	manager->runtime = dataplane->runtime;
	manager->removed = fw_calloc(pod->link_count, sizeof(*manager->removed));
	manager->view = fw_view_create(manager);
	manager->telemetry_socket = fw_dpdk_telemetry_socket();
	fw_dpdk_telemetry_serve(manager);
	if ((manager->server != NULL && fw_control_server_start(manager->server, error) < 0) ||
	    (manager->http != NULL && fw_http_start(manager->http, error) < 0) ||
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
	if (manager->runtime != NULL) {
		fw_dpdk_telemetry_serve(NULL);
		fw_live_captures_finish(manager);
		warn_of_events(manager);
	}
	fw_control_server_close(manager->server);
	fw_http_close(manager->http);
	json_decref(manager->exported);
	fw_live_captures_free(manager);
	fw_view_destroy(manager->view);
	fw_close(&manager->closed);
	free(manager->telemetry_socket);
	free(manager->removed);
	free(manager);
}
