/* SPDX-License-Identifier: Apache-2.0 */
/* Swaps a running pod's tables. One worker does so while the others wait at a barrier. */
#include "runtime/reconfigure.h"

#include <sched.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "runtime/mirrors.h"
#include "switch/reconfigure.h"

/* How long workers wait for one that is late, at most. */
#define LONGEST_GATHERING (20 * FW_MS)
#define POLLING_INTERVAL (50 * FW_US)

#define TRADE(a, b)                     \
	do {                            \
		typeof(a) traded = (a); \
		(a) = (b);              \
		(b) = traded;           \
	} while (0)

enum barrier_state {
	GATHERING,
	CHANGING,
	CHANGED,
	ABANDONED,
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
}

static bool
is_same_impairment(const struct fw_impairment *a, const struct fw_impairment *b)
{
	return a->loss == b->loss && a->duplicate == b->duplicate && a->reorder == b->reorder &&
	       a->ber == b->ber;
}

static void
change_link(const struct fw_reconfiguration *change, uint32_t index)
{
	struct fw_pod_link *link = &change->pod->links[index];
	const struct fw_pod_link *fresh = &change->fresh->links[change->counterparts[index]];
	const bool retune = link->rate != fresh->rate || link->timeout != fresh->timeout;
	const bool impair = !is_same_impairment(&link->impairment, &fresh->impairment);

	link->rate = fresh->rate;
	link->timeout = fresh->timeout;
	link->impairment = fresh->impairment;
	link->drain_above = fresh->drain_above;
	for (unsigned int side = 0; side < 2; side++) {
		struct fw_end *end = change->runtime->ends[index][side];

		if (end != NULL && retune)
			fw_link_retune(end->link);
		if (end != NULL && impair)
			fw_end_impair(end, &link->impairment);
	}
}

static void
change_context(const struct fw_context *context)
{
	struct fw_node *node = context->node;
	struct fw_switch_core *core = fw_context_switch_core(context);
	struct fw_balancer *balancer = fw_context_next_hops(context)->balancer;

	for (uint32_t index = 0; index < node->link_count; index++)
		node->links[index].encoder.keep_source = node->pod->responses_keep_source;
	if (balancer != NULL) {
		balancer->weights.policy =
			core != NULL ? node->config->pipeline->policy : node->pod->policy;
		/* Each table is worked out again when it is next used, after the pause. */
		balancer->weights.generation++;
	}
	if (core != NULL && core->number == 0)
		fw_switch_reconfigure(core->owner);
}

/*
 * An accelerator that moves loses its links before its memory, and they come up again only where
 * the far end has moved it too. So neither tenant can reach it while it is the other's.
 */
static void
change_tenants(const struct fw_reconfiguration *change)
{
	const struct fw_runtime *runtime = change->runtime;
	struct fw_pod *pod = change->pod;

	fw_id_set_join(&pod->moved, change->moved);
	pod->has_moves = memcmp(&pod->moved, &(struct fw_id_set){0}, sizeof(pod->moved)) != 0;
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		const struct fw_context *context = runtime->contexts[index];

		for (uint32_t end = 0; end < context->end_count; end++)
			fw_agreement_review(context->ends[end].link, change->moved);
		if (context->accelerator != NULL &&
		    fw_id_set_has(change->moved, context->config->id))
			fw_accelerator_forget_tenant(context->accelerator);
	}
}

static void
apply(struct fw_reconfiguration *change)
{
	struct fw_runtime *runtime = change->runtime;
	struct fw_pod *pod = change->pod;

	keep_classes(pod, change->fresh);
	trade_tables(pod, change->fresh);
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (change->counterparts[link] != FW_NONE)
			change_link(change, link);
	}
	for (uint32_t index = 0; index < runtime->context_count; index++)
		change_context(runtime->contexts[index]);
	TRADE(runtime->mirrors, change->mirrors);
	fw_mirrors_install(runtime);
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (change->keys[node] != NULL)
			fw_instances_replace_keys(&runtime->instances, node, change->keys[node]);
		change->keys[node] = NULL;
	}
	change_tenants(change);
}

static bool
end_gathering(struct fw_barrier *barrier, enum barrier_state next)
{
	return atomic_compare_exchange_strong(&barrier->state, &(unsigned int){GATHERING}, next);
}

static bool
is_over(struct fw_barrier *barrier)
{
	if (barrier->state == GATHERING && fw_kernel_time(CLOCK_MONOTONIC) >= barrier->give_up_at)
		end_gathering(barrier, ABANDONED);
	return barrier->state >= CHANGED;
}

/* On each worker. */
static void
arrive(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	struct fw_barrier *barrier = rpc->argument;

	atomic_compare_exchange_strong(&barrier->began_at, &(fw_time){FW_NEVER},
				       fw_kernel_time(CLOCK_MONOTONIC));
	if (++barrier->arrived == barrier->worker_count && end_gathering(barrier, CHANGING)) {
		const struct fw_runtime *runtime = barrier->change->runtime;

		apply(barrier->change);
		for (uint32_t index = 0; index < runtime->context_count; index++)
			runtime->contexts[index]->wake(runtime->contexts[index]);
		barrier->ended_at = fw_kernel_time(CLOCK_MONOTONIC);
		barrier->state = CHANGED;
	}
	while (!is_over(barrier))
		sched_yield();
	barrier->left++;
}

static void
call_each_worker(const struct fw_runtime *runtime, struct fw_barrier *barrier)
{
	/* Every worker has a context, so there are no more workers than those. */
	bool *is_called = fw_calloc(runtime->context_count, sizeof(*is_called));

	for (uint32_t index = 0; index < runtime->context_count; index++) {
		struct fw_context *context = runtime->contexts[index];

		if (!is_called[context->worker]) {
			is_called[context->worker] = true;
			barrier->worker_count++;
			fw_context_call(context, (struct fw_rpc){arrive, .argument = barrier});
		}
	}
	free(is_called);
	for (uint32_t index = 0; index < runtime->context_count; index++)
		fw_context_flush(runtime->contexts[index]);
}

fw_time
fw_admin_reconfigure(struct fw_reconfiguration *change, struct fw_barrier *barrier)
{
	struct fw_runtime *runtime = change->runtime;
	fw_time timeout = LONGEST_GATHERING;

	/* A node that is restarting has been made from the old tables. */
	fw_instances_reap(&runtime->instances);
	if (runtime->instances.replacements != NULL || barrier->left < barrier->worker_count)
		return FW_NEVER;
	for (uint32_t link = 0; link < runtime->pod->link_count; link++)
		timeout = FW_MIN(timeout, runtime->pod->links[link].timeout / 4);
	*barrier = (struct fw_barrier){
		.change = change,
		.give_up_at = fw_kernel_time(CLOCK_MONOTONIC) + timeout,
		.began_at = FW_NEVER,
	};
	call_each_worker(runtime, barrier);
	while (!is_over(barrier))
		nanosleep(&(struct timespec){.tv_nsec = POLLING_INTERVAL}, NULL);
	return barrier->state == CHANGED ? barrier->ended_at - barrier->began_at : FW_NEVER;
}

/* A switch's keys go by the order of the vpods, so all are read again. */
int
fw_admin_load_keys(struct fw_reconfiguration *change, struct fw_error *error)
{
	const struct fw_instances *instances = &change->runtime->instances;
	struct fw_keyring keyring = instances->keyring;

	keyring.pod = change->fresh;
	for (uint32_t node = 0; node < change->pod->node_count; node++) {
		if (instances->newest[node].contexts == NULL)
			continue;
		if (fw_keyring_load(&keyring, node, NULL, &change->keys[node], error) < 0)
			return -1;
		if ((change->keys[node] == NULL) != (instances->newest[node].keys == NULL))
			return fw_fail(error,
				       "%s would gain or lose its keys, which needs a restart",
				       change->pod->nodes[node].name);
	}
	return 0;
}
