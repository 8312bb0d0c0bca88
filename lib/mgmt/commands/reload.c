/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The command `reload`, on a management thread. It reads the pod file again, checks what would
 * change, and makes the change through the administration API.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <systemd/sd-daemon.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "config/config.h"
#include "mgmt/commands/commands.h"
#include "mgmt/manager.h"
#include "mgmt/reload_plan.h"
#include "runtime/admin.h"
#include "runtime/mirrors.h"

/* For the workers to pause together. */
#define RETRY_INTERVAL (20 * FW_MS)
#define TRYING_TIME (5 * FW_SECOND)
#define EMPTYING_TIME (5 * FW_SECOND)

struct reload {
	struct fw_manager *manager;
	struct fw_reload_plan plan;
	struct fw_reconfiguration change;
	bool *leaving;	/* by link */
	fw_time paused; /* FW_NEVER until the change has been made */
};

static void
note_moves(const struct reload *reload)
{
	const struct fw_pod *pod = reload->manager->pod;

	for (uint32_t index = 0; index < pod->accelerator_count; index++) {
		const struct fw_pod_node *node = &pod->nodes[index];
		const char *effect = "it is cut off until its own process agrees";

		if (!fw_id_set_has(&reload->plan.moved, node->id))
			continue;
		if (node->kind == FW_NODE_EXTERNAL)
			effect = "it is external, so its memory is NOT cleared";
		else if (reload->manager->runtime->contexts_of[index] != NULL)
			effect = "its memory is cleared";
		json_array_append_new(reload->plan.changes,
				      json_sprintf("%s: changes vpod; %s", node->name, effect));
	}
}

static int
load_keys(struct reload *reload, struct fw_error *error)
{
	int result = fw_manager_enter(reload->manager, false, error);

	if (result == 0) {
		result = fw_admin_load_keys(&reload->change, error);
		fw_manager_leave(reload->manager);
	}
	return result;
}

static int
prepare(struct reload *reload, struct fw_error *error)
{
	struct fw_manager *manager = reload->manager;
	const struct fw_pod *pod = manager->pod;
	struct stat status;

	if (manager->source == NULL || (stat(pod->path, &status) == 0 && !S_ISREG(status.st_mode)))
		return fw_fail(error, "%s: only an ordinary file can be read again", pod->path);
	reload->change.fresh = manager->source->load(manager->source, error);
	if (reload->change.fresh == NULL)
		return -1;
	if (manager->exported == NULL)
		manager->exported = fw_config_to_json(pod);
	if (fw_reload_plan_make(&reload->plan,
				&(struct fw_running_pod){pod, manager->removed, manager->exported,
							 manager->runtime->longest_timeout},
				reload->change.fresh, error) < 0 ||
	    (reload->plan.changes_keys && load_keys(reload, error) < 0))
		return fw_fail_within(error, "%s", pod->path);
	reload->change.counterparts = reload->plan.counterparts;
	note_moves(reload);
	return 0;
}

/* A link that the file has removed or disabled is drained now, and goes down when it is empty. */
static void
change_service(const struct reload *reload, uint32_t link)
{
	struct fw_manager *manager = reload->manager;
	const uint32_t counterpart = reload->plan.counterparts[link];
	bool *removed = &manager->removed[link], *disabled = &manager->pod->links[link].disabled;
	const bool was_removed = *removed, was_wanted = !*removed && !*disabled;

	*removed = counterpart == FW_NONE;
	*disabled = !*removed && reload->change.fresh->links[counterpart].disabled;
	if (!*removed && !*disabled && !was_wanted)
		fw_admin_set_cable(manager->runtime, link, FW_CABLE_CONNECTED);
	if (was_removed && !*removed)
		fw_admin_drain_link(manager->runtime, link, false);
	reload->leaving[link] = (*removed && !was_removed) || (*disabled && was_wanted);
	if (reload->leaving[link])
		fw_admin_drain_link(manager->runtime, link, true);
}

static int
try_change(struct reload *reload, struct fw_error *error)
{
	struct fw_manager *manager = reload->manager;
	struct fw_pod *pod = manager->pod;

	if (fw_manager_enter(manager, false, error) < 0)
		return -1;
	reload->paused = fw_admin_reconfigure(&reload->change, &manager->barrier);
	if (reload->paused != FW_NEVER) {
		/* The vpods may have changed places. */
		for (uint32_t fault = 0; fault < pod->scenario->fault_count; fault++)
			pod->scenario->faults[fault].vpod =
				reload->change.fresh->scenario->faults[fault].vpod;
		for (uint32_t link = 0; link < pod->link_count; link++)
			change_service(reload, link);
	}
	fw_manager_leave(manager);
	return 0;
}

/* A worker that is stuck shows in a view, without the others having to wait for it. */
static int
commit(struct reload *reload, struct fw_error *error)
{
	struct fw_manager *manager = reload->manager;
	struct fw_backoff backoff = fw_backoff_start(manager, TRYING_TIME);

	do {
		int result = fw_view_check(fw_view_open(manager, NULL), error);

		if (result == 0)
			result = try_change(reload, error);
		fw_view_close(manager);
		if (result < 0 || reload->paused != FW_NEVER)
			return result;
	} while (fw_manager_sleep(manager, -1, RETRY_INTERVAL) && fw_backoff_sleep(&backoff));
	return fw_fail(error, "the workers never paused together; they may be short of CPUs");
}

/* A link that does not empty goes down all the same, and its two ends recover what was on it. */
static void
take_down_leaving(const struct reload *reload)
{
	struct fw_manager *manager = reload->manager;
	struct fw_request waiting = {.manager = manager};

	fw_await_links(&waiting, reload->leaving, FW_ACTION_DRAIN, EMPTYING_TIME);
	if (fw_manager_enter(manager, false, &waiting.error) < 0)
		return;
	for (uint32_t link = 0; link < manager->pod->link_count; link++) {
		if (!reload->leaving[link])
			continue;
		fw_admin_set_cable(manager->runtime, link, FW_CABLE_UNPLUGGED);
		/* So that `link up` alone brings a disabled link back. */
		if (!manager->removed[link])
			fw_admin_drain_link(manager->runtime, link, false);
	}
	fw_manager_leave(manager);
}

static json_t *
finish(struct reload *reload)
{
	struct fw_manager *manager = reload->manager;
	const size_t count = json_array_size(reload->plan.changes);
	char cause[32];

	json_decref(manager->exported);
	manager->exported = json_incref(reload->plan.exported);
	if (memchr(reload->leaving, true, manager->pod->link_count) != NULL)
		take_down_leaving(reload);
	snprintf(cause, sizeof(cause), "%zu change%s", count, count == 1 ? "" : "s");
	fw_manager_log(manager, FW_EVENT_RELOADED, FW_NONE, cause);
	manager->counters.reloads++;
	return json_pack("{sO sf}", "changes", reload->plan.changes, "pause_us",
			 (double)reload->paused / FW_US);
}

static json_t *
attempt(struct reload *reload, struct fw_request *request)
{
	struct fw_reconfiguration *change = &reload->change;
	struct fw_error *error = &request->error;

	if (prepare(reload, error) < 0)
		return NULL;
	if (json_array_size(reload->plan.changes) == 0) {
		reload->paused = 0;
		return finish(reload);
	}
	/* Last, since it makes files. */
	change->mirrors = fw_mirrors_open(change->runtime, change->fresh, error);
	if (change->mirrors == NULL)
		return NULL;
	request->was_valid = true;
	return commit(reload, error) == 0 ? finish(reload) : NULL;
}

json_t *
fw_command_reload(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	const struct fw_pod *pod = manager->pod;
	struct reload reload = {
		.manager = manager,
		.change = {manager->runtime, manager->pod, .moved = &reload.plan.moved,
			   .keys = fw_calloc(pod->node_count, sizeof(*reload.change.keys))},
		.leaving = fw_calloc(pod->link_count, sizeof(*reload.leaving)),
		.paused = FW_NEVER,
	};
	struct fw_error unwritten;
	json_t *answer;

	pthread_mutex_lock(&manager->changing);
	sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
		   fw_kernel_time(CLOCK_MONOTONIC) / FW_US);
	answer = attempt(&reload, request);
	if (answer == NULL) {
		fw_fail_within(&request->error, "nothing was reloaded");
		manager->counters.refused_reloads++;
	}
	if (fw_mirrors_close(reload.change.mirrors, &unwritten) < 0)
		fw_manager_warn("%s", unwritten.text);
	if (!manager->runtime->is_stopping)
		sd_notify(0, "READY=1");
	pthread_mutex_unlock(&manager->changing);
	for (uint32_t node = 0; node < pod->node_count; node++)
		fw_node_keys_free(reload.change.keys[node]);
	fw_reload_plan_free(&reload.plan);
	fw_config_free(reload.change.fresh);
	free(reload.change.keys);
	free(reload.leaving);
	return answer;
}
