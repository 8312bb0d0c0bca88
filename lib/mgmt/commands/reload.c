/* SPDX-License-Identifier: Apache-2.0 */
/*
 * All that can fail comes first. Then the workers pause, and the running pod trades its pipelines
 * and vpods for the file's, so the old ones are freed with that when no worker can see them.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "config/config.h"
#include "mgmt/commands/commands.h"
#include "mgmt/notify.h"
#include "mgmt/reload_plan.h"
#include "mgmt/view.h"
#include "report/text.h"
#include "runtime/barrier.h"
#include "runtime/mirrors.h"
#include "switch/reconfigure.h"

/* How long workers wait for one that is late, at most; and how long that is tried again for. */
#define LONGEST_GATHERING (20 * FW_MS)
#define TRYING_TIME (5 * FW_SECOND)
#define EMPTYING_TIME (5 * FW_SECOND)

#define TRADE(a, b)                     \
	do {                            \
		typeof(a) traded = (a); \
		(a) = (b);              \
		(b) = traded;           \
	} while (0)

struct reload {
	struct fw_manager *manager;
	struct fw_pod *fresh;
	struct fw_reload_plan plan;
	struct fw_mirrors *mirrors; /* the new ones, and after the change the old */
	struct fw_node_keys **keys; /* by node, or NULL; the change takes them */
	bool *leaving;		    /* by link */
	fw_time paused;		    /* FW_NEVER until the change has been made */
};

/* Collectives may go on in a class that is gone, so there are never fewer. */
static void
keep_classes(const struct fw_pod *pod, const struct fw_pod *fresh)
{
	uint32_t most = 0;

	for (uint32_t index = 0; index < pod->pipeline_count; index++)
		most = FW_MAX(most, pod->pipelines[index]->schedule.class_count);
	for (uint32_t index = 0; index < fresh->pipeline_count; index++) {
		struct fw_schedule *schedule = &fresh->pipelines[index]->schedule;

		while (schedule->class_count < most)
			schedule->classes[schedule->class_count++] = (struct fw_class){.weight = 1};
	}
}

static void
trade_tables(struct fw_pod *pod, struct fw_pod *fresh)
{
	TRADE(pod->pipelines, fresh->pipelines);
	TRADE(pod->pipeline_count, fresh->pipeline_count);
	pod->has_vpods = fresh->has_vpods;
	pod->digest = fresh->digest;
	TRADE(pod->vpods, fresh->vpods);
	TRADE(pod->vpod_count, fresh->vpod_count);
	memcpy(pod->vpod_of_id, fresh->vpod_of_id, sizeof(pod->vpod_of_id));
	pod->policy = fresh->policy;
	pod->responses_keep_source = fresh->responses_keep_source;
	for (uint32_t node = pod->accelerator_count; node < pod->node_count; node++)
		TRADE(pod->nodes[node].pipeline, fresh->nodes[node].pipeline);
	for (uint32_t fault = 0; fault < pod->fault_count; fault++)
		pod->faults[fault].vpod = fresh->faults[fault].vpod;
}

static bool
is_same_impairment(const struct fw_impairment *a, const struct fw_impairment *b)
{
	return a->loss == b->loss && a->duplicate == b->duplicate && a->reorder == b->reorder &&
	       a->ber == b->ber;
}

static void
change_link(const struct reload *reload, uint32_t index)
{
	struct fw_pod_link *link = &reload->manager->pod->links[index];
	const struct fw_pod_link *fresh = &reload->fresh->links[reload->plan.counterparts[index]];
	const bool retune = link->rate != fresh->rate || link->timeout != fresh->timeout;
	const bool impair = !is_same_impairment(&link->impairment, &fresh->impairment);

	link->rate = fresh->rate;
	link->timeout = fresh->timeout;
	link->impairment = fresh->impairment;
	link->drain_above = fresh->drain_above;
	for (unsigned int side = 0; side < 2; side++) {
		struct fw_end *end = reload->manager->local->runtime.ends[index][side];

		if (end != NULL && retune)
			fw_link_retune(fw_local_end(end)->link);
		if (end != NULL && impair)
			fw_end_impair(fw_local_end(end), &link->impairment);
	}
}

static void
change_context(const struct fw_local_context *context)
{
	struct fw_node *node = context->node;
	struct fw_switch_core *core = FW_CONTAINER(node, struct fw_switch_core, node);
	const bool is_switch = context->accelerator == NULL;
	struct fw_balancer *balancer =
		is_switch ? core->next_hops.balancer : context->accelerator->next_hops.balancer;

	for (uint32_t index = 0; index < node->link_count; index++)
		node->links[index].encoder.keep_source = node->pod->responses_keep_source;
	if (balancer != NULL) {
		balancer->weights.policy =
			is_switch ? node->config->pipeline->policy : node->pod->policy;
		/* Each table is worked out again when it is next used, after the pause. */
		balancer->weights.epoch++;
	}
	if (is_switch && core->number == 0)
		fw_switch_reconfigure(core->owner);
}

/*
 * An accelerator that moves loses its links before its memory, and they come up again only where
 * the far end has moved it too. So neither tenant can reach it while it is the other's.
 */
static void
change_tenants(const struct reload *reload)
{
	const struct fw_runtime *runtime = &reload->manager->local->runtime;
	const struct fw_id_set *moved = &reload->plan.moved;
	struct fw_pod *pod = reload->manager->pod;

	fw_id_set_join(&pod->moved, moved);
	pod->has_moves = memcmp(&pod->moved, &(struct fw_id_set){0}, sizeof(pod->moved)) != 0;
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		const struct fw_local_context *context = fw_local_context(runtime->contexts[index]);
		struct fw_node *node = context->node;

		for (uint32_t link = 0; link < node->link_count; link++)
			fw_agreement_review(&node->links[link], moved);
		if (context->accelerator != NULL && fw_id_set_has(moved, node->config->id))
			fw_accelerator_forget_tenant(context->accelerator);
	}
}

/* On one worker, while the others rest and the control thread waits. */
static void
change(void *argument)
{
	struct reload *reload = argument;
	struct fw_local_runtime *local = reload->manager->local;
	struct fw_pod *pod = reload->manager->pod;

	trade_tables(pod, reload->fresh);
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (reload->plan.counterparts[link] != FW_NONE)
			change_link(reload, link);
	}
	for (uint32_t index = 0; index < local->runtime.context_count; index++)
		change_context(fw_local_context(local->runtime.contexts[index]));
	TRADE(local->mirrors, reload->mirrors);
	fw_mirrors_install(local->mirrors, local->switches);
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (reload->keys[node] != NULL)
			fw_lives_replace_keys(&local->lives, node, reload->keys[node]);
		reload->keys[node] = NULL;
	}
	change_tenants(reload);
}

static void
strike(struct fw_manager *manager, uint32_t link, enum fw_action action, fw_time now)
{
	struct fw_pod_fault fault = FW_NO_FAULT;
	struct fw_error never;

	fault.link = link;
	fault.action = action;
	fw_faults_apply(&manager->local->director, &fault, now, &never);
}

static void
change_service(const struct reload *reload, fw_time now)
{
	struct fw_manager *manager = reload->manager;

	for (uint32_t link = 0; link < manager->pod->link_count; link++) {
		const bool is_wanted = reload->plan.counterparts[link] != FW_NONE;

		if (is_wanted && manager->removed[link]) {
			strike(manager, link, FW_ACTION_UP, now);
			strike(manager, link, FW_ACTION_RESTORE, now);
		} else if (!is_wanted && !manager->removed[link]) {
			strike(manager, link, FW_ACTION_DRAIN, now);
			reload->leaving[link] = true;
		}
		manager->removed[link] = !is_wanted;
	}
}

static int
try_change(struct fw_manager *manager, void *argument, fw_time now,
	   FW_UNUSED struct fw_error *error)
{
	struct reload *reload = argument;
	fw_time patience = LONGEST_GATHERING;

	/* A node that is restarting has been made from the old tables. */
	fw_lives_reap(manager->local);
	if (manager->local->lives.handovers != NULL)
		return 0;
	for (uint32_t link = 0; link < manager->pod->link_count; link++)
		patience = FW_MIN(patience, manager->pod->links[link].timeout / 4);
	reload->paused = fw_pause_for(manager->pause, change, reload, patience);
	if (reload->paused != FW_NEVER)
		change_service(reload, now);
	return 0;
}

/* On the control thread, which has the keyring. A switch's keys go by the order of the vpods. */
static int
load_keys(struct fw_manager *manager, void *argument, FW_UNUSED fw_time now, struct fw_error *error)
{
	const struct fw_lives *lives = &manager->local->lives;
	struct fw_keyring keyring = lives->keyring;
	const struct reload *reload = argument;

	keyring.pod = reload->fresh;
	for (uint32_t node = 0; node < manager->pod->node_count; node++) {
		if (lives->contexts[node] == NULL)
			continue;
		if (fw_keyring_load(&keyring, node, NULL, &reload->keys[node], error) < 0)
			return -1;
		if ((reload->keys[node] == NULL) != (lives->newest[node].keys == NULL))
			return fw_fail(error,
				       "%s would gain or lose its keys, which needs a restart",
				       manager->pod->nodes[node].name);
	}
	return 0;
}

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
		else if (reload->manager->local->lives.contexts[index] != NULL)
			effect = "its memory is cleared";
		json_array_append_new(reload->plan.changes,
				      json_sprintf("%s: changes vpod; %s", node->name, effect));
	}
}

static int
prepare(struct reload *reload, struct fw_error *error)
{
	struct fw_manager *manager = reload->manager;
	const struct fw_pod *pod = manager->pod;
	struct stat status;

	if (manager->source == NULL || (stat(pod->path, &status) == 0 && !S_ISREG(status.st_mode)))
		return fw_fail(error, "%s: only an ordinary file can be read again", pod->path);
	reload->fresh = manager->source->load(manager->source, error);
	if (reload->fresh == NULL)
		return -1;
	if (manager->exported == NULL)
		manager->exported = fw_config_to_json(pod);
	if (fw_reload_plan_make(&reload->plan,
				&(struct fw_running_pod){pod, manager->removed, manager->exported,
							 manager->longest_timeout},
				reload->fresh, error) < 0 ||
	    (reload->plan.changes_keys && fw_manager_do(manager, load_keys, reload, error) < 0))
		return fw_fail_within(error, "%s", pod->path);
	keep_classes(pod, reload->fresh);
	note_moves(reload);
	return 0;
}

/* A worker that is stuck shows in a view, without the others having to wait for it. */
static int
commit(struct reload *reload, struct fw_error *error)
{
	struct fw_manager *manager = reload->manager;
	struct fw_patience patience = fw_patience_of(manager, TRYING_TIME);

	do {
		int result = fw_view_check(fw_view_open(manager, NULL), error);

		if (result == 0)
			result = fw_manager_do(manager, try_change, reload, error);
		fw_view_close(manager);
		if (result < 0 || reload->paused != FW_NEVER)
			return result;
	} while (fw_manager_sleep(manager, LONGEST_GATHERING) && fw_patience_lasts(&patience));
	return fw_fail(error, "the workers never paused together; they may be short of CPUs");
}

static int
unplug_leaving(struct fw_manager *manager, void *leaving, fw_time now,
	       FW_UNUSED struct fw_error *error)
{
	for (uint32_t link = 0; link < manager->pod->link_count; link++) {
		if (((const bool *)leaving)[link])
			strike(manager, link, FW_ACTION_DOWN, now);
	}
	return 0;
}

/* A link that does not empty goes down all the same, and its two ends recover what was on it. */
static json_t *
finish(struct reload *reload)
{
	struct fw_manager *manager = reload->manager;
	const size_t count = json_array_size(reload->plan.changes);
	struct fw_request waiting = {.manager = manager};
	char cause[32];

	TRADE(manager->exported, reload->plan.exported);
	if (memchr(reload->leaving, true, manager->pod->link_count) != NULL) {
		fw_await_links(&waiting, reload->leaving, FW_ACTION_DRAIN, EMPTYING_TIME);
		fw_manager_do(manager, unplug_leaving, reload->leaving, &waiting.error);
	}
	snprintf(cause, sizeof(cause), "%zu change%s", count, count == 1 ? "" : "s");
	fw_manager_announce(manager, FW_EVENT_RELOADED, FW_NONE, cause);
	manager->counters.reloads++;
	return json_pack("{sO sf}", "changes", reload->plan.changes, "pause_us",
			 (double)reload->paused / FW_US);
}

static json_t *
attempt(struct reload *reload, struct fw_request *request)
{
	struct fw_error *error = &request->error;

	if (prepare(reload, error) < 0)
		return NULL;
	if (json_array_size(reload->plan.changes) == 0) {
		reload->paused = 0;
		return finish(reload);
	}
	/* Last, since it makes files. */
	reload->mirrors = fw_mirrors_renew(reload->manager->local->mirrors, reload->fresh, error);
	if (reload->mirrors == NULL)
		return NULL;
	return commit(reload, error) == 0 ? finish(reload) : fw_request_unfulfilled(request);
}

json_t *
fw_command_reload(struct fw_request *request)
{
	struct fw_manager *manager = request->manager;
	const struct fw_pod *pod = manager->pod;
	struct reload reload = {
		.manager = manager,
		.keys = fw_calloc(pod->node_count, sizeof(*reload.keys)),
		.leaving = fw_calloc(pod->link_count, sizeof(*reload.leaving)),
		.paused = FW_NEVER,
	};
	struct fw_error unwritten;
	json_t *answer;

	pthread_mutex_lock(&manager->changing);
	fw_notify("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, fw_kernel_time(CLOCK_MONOTONIC) / FW_US);
	answer = attempt(&reload, request);
	if (answer == NULL) {
		fw_fail_within(&request->error, "nothing was reloaded");
		manager->counters.refused_reloads++;
	}
	if (fw_mirrors_close(reload.mirrors, &unwritten) < 0)
		fw_manager_warn("%s", unwritten.text);
	if (!manager->is_stopping)
		fw_notify("READY=1");
	pthread_mutex_unlock(&manager->changing);
	for (uint32_t node = 0; node < pod->node_count; node++)
		fw_node_keys_free(reload.keys[node]);
	fw_reload_plan_free(&reload.plan);
	fw_pod_destroy(reload.fresh);
	free((void *)reload.keys);
	free(reload.leaving);
	return answer;
}
