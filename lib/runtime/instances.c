/* SPDX-License-Identifier: Apache-2.0 */
#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/local_runtime.h"
#include "runtime/memory_file.h"

struct errand {
	struct fw_context_task task;
	struct fw_handover *handover;
};

struct fw_handover {
	struct fw_handover *next;
	struct fw_life old, new; /* only keys, for a rekey */
	atomic_uint errands_left;
	struct errand errands[];
};

void
fw_lives_init(struct fw_local_runtime *local)
{
	const struct fw_pod *pod = local->runtime.pod;
	struct fw_lives *lives = &local->lives;

	lives->newest = fw_calloc(pod->node_count, sizeof(*lives->newest));
	lives->contexts = fw_calloc(pod->node_count, sizeof(*lives->contexts));
	lives->past_nodes = fw_calloc(pod->node_count, sizeof(*lives->past_nodes));
	lives->past_ends = fw_calloc(pod->link_count, sizeof(*lives->past_ends));
	lives->keyring = (struct fw_keyring){.pod = pod};
}

static void
end_life(const struct fw_life *life)
{
	fw_switch_destroy(life->sw);
	fw_accelerator_destroy(life->accelerator);
	fw_node_keys_free(life->keys);
}

void
fw_lives_free(struct fw_local_runtime *local)
{
	struct fw_lives *lives = &local->lives;

	for (struct fw_handover *handover = lives->handovers, *next; handover != NULL;
	     handover = next) {
		next = handover->next;
		end_life(&handover->old);
		free(handover);
	}
	for (uint32_t node = 0; node < local->runtime.pod->node_count; node++)
		end_life(&lives->newest[node]);
	fw_keyring_free(&lives->keyring);
	free(lives->newest);
	free((void *)lives->contexts);
	free(lives->past_nodes);
	free(lives->past_ends);
}

static struct fw_node *
core_of(const struct fw_life *life, unsigned int core)
{
	return life->sw != NULL ? &life->sw->cores[core]->node : &life->accelerator->node;
}

static int
make_accelerator(struct fw_life *life, const struct fw_node_setup *setup, struct fw_error *error)
{
	const char *load = setup->pod->nodes[setup->index].load;

	life->accelerator = fw_accelerator_create(setup, error);
	if (life->accelerator == NULL)
		return -1;
	return load == NULL ? 0 : fw_memory_load(&life->accelerator->memory, load, error);
}

static int
make_core(struct fw_local_runtime *local, struct fw_life *life, struct fw_local_context *context,
	  struct fw_error *error)
{
	const struct fw_pod_node *config = context->context.config;
	const uint32_t node = config - local->runtime.pod->nodes, core = context->context.core;
	const uint64_t serial = (local->lives.restarts << 32) + node * FW_MAX_CORES + core;
	struct fw_port **ports = fw_calloc(config->links.count, sizeof(*ports));
	const struct fw_node_setup setup = {
		.pod = local->runtime.pod,
		.index = node,
		.ports = ports,
		.events = &context->sink,
		.seed = local->options.seed,
		.entropy = fw_subseed(local->options.entropy, serial),
		.keys = core == FW_ENGINE_CORE ? life->keys : NULL,
	};
	int result;

	for (uint32_t index = 0; index < context->context.end_count; index++) {
		struct fw_end *end = context->context.ends[index];

		ports[end->link->ports[end->side]] = &end->port;
	}
	if (life->sw == NULL)
		result = make_accelerator(life, &setup, error);
	else
		result = -(fw_switch_add_core(life->sw, core, &setup, &context->waker, error) ==
			   NULL);
	if (life->accelerator != NULL)
		life->accelerator->admission.raw_traces = &local->lives.raw_traces;
	free(ports);
	return result;
}

static int
make_life(struct fw_local_runtime *local, uint32_t node, struct fw_life *life,
	  struct fw_error *error)
{
	const struct fw_pod_node *config = &local->runtime.pod->nodes[node];
	int result;

	*life = (struct fw_life){.sw = config->kind == FW_NODE_SWITCH ? fw_switch_create(config)
								      : NULL};
	result = fw_keyring_load(&local->lives.keyring, node, NULL, &life->keys, error);
	for (uint32_t core = 0; core < config->cores && result == 0; core++)
		result = make_core(local, life, fw_local_context(local->lives.contexts[node][core]),
				   error);
	if (result < 0)
		end_life(life);
	return result;
}

int
fw_lives_begin(struct fw_local_runtime *local, uint32_t node, struct fw_error *error)
{
	struct fw_context *const *contexts = local->lives.contexts[node];
	struct fw_local_context *first = fw_local_context(contexts[0]);
	struct fw_life life;

	if (make_life(local, node, &life, error) < 0)
		return -1;
	local->lives.newest[node] = life;
	local->switches[node] = life.sw;
	for (uint32_t core = 0; core < contexts[0]->config->cores; core++)
		fw_context_set_node(fw_local_context(contexts[core]), core_of(&life, core));
	if (life.accelerator == NULL)
		return 0;
	first->agent = fw_agent_create(life.accelerator, local->plans, error);
	return first->agent == NULL ? -1 : 0;
}

static struct fw_handover *
handover_of(struct fw_context_task *task)
{
	return FW_CONTAINER(task, struct errand, task)->handover;
}

/* Release pairs with the acquire in fw_lives_reap(): the context's last use comes before. */
static void
sign_off(struct fw_handover *handover, const struct fw_local_context *context)
{
	if (atomic_fetch_sub_explicit(&handover->errands_left, 1, memory_order_release) == 1)
		context->runtime->wake(context->runtime);
}

static void
take_up_node(struct fw_context_task *task, struct fw_local_context *context)
{
	const struct fw_lives *lives = &fw_local_runtime(context->runtime)->lives;

	if (lives->before_restart != NULL)
		lives->before_restart(context);
	fw_context_restart(context, core_of(&handover_of(task)->new, context->context.core));
	sign_off(handover_of(task), context);
}

static void
give_keys(const struct fw_local_context *context, struct fw_node_keys *keys, uint32_t vpod)
{
	struct fw_engine *engine;

	if (context->accelerator != NULL) {
		fw_accelerator_rekey(context->accelerator, keys);
	} else if (context->context.core == FW_ENGINE_CORE) {
		context->node->keys = keys;
		engine = FW_CONTAINER(context->node, struct fw_switch_core, node)->owner->engine;
		if (engine != NULL)
			fw_engine_rekey(engine, keys, vpod);
	}
}

static void
take_up_keys(struct fw_context_task *task, struct fw_local_context *context)
{
	give_keys(context, handover_of(task)->new.keys, handover_of(task)->new.vpod);
	sign_off(handover_of(task), context);
}

static void
hand_over(struct fw_lives *lives, uint32_t node, struct fw_life old, struct fw_life new,
	  void (*take_up)(struct fw_context_task *task, struct fw_local_context *context))
{
	const uint32_t cores = lives->contexts[node][0]->config->cores;
	struct fw_handover *handover =
		fw_calloc(1, sizeof(*handover) + cores * sizeof(*handover->errands));

	*handover = (struct fw_handover){lives->handovers, old, new, cores};
	lives->handovers = handover;
	for (uint32_t core = 0; core < cores; core++) {
		handover->errands[core] = (struct errand){{take_up}, handover};
		fw_context_call(lives->contexts[node][core], &handover->errands[core].task);
	}
}

int
fw_lives_restart(struct fw_local_runtime *local, uint32_t node, struct fw_error *error)
{
	struct fw_lives *lives = &local->lives;
	struct fw_life life;

	if (lives->contexts[node] == NULL)
		return 0;
	if (local->options.hosted) {
		fw_context_order(lives->contexts[node][0], FW_ORDER_REVIVE, 0, 0);
		return 0;
	}
	lives->restarts++;
	if (make_life(local, node, &life, error) < 0)
		return -1;
	if (life.sw != NULL)
		memcpy(life.sw->mirrors, local->switches[node]->mirrors, sizeof(life.sw->mirrors));
	hand_over(lives, node, lives->newest[node], life, take_up_node);
	lives->newest[node] = life;
	local->switches[node] = life.sw;
	return 0;
}

int
fw_lives_rekey(struct fw_local_runtime *local, const struct fw_pod_fault *rekey,
	       struct fw_error *error)
{
	const struct fw_pod *pod = local->runtime.pod;
	struct fw_node_keys **keys = fw_calloc(pod->node_count, sizeof(*keys));
	struct fw_lives *lives = &local->lives;
	int result = 0;

	for (uint32_t node = 0; node < pod->node_count && result == 0; node++) {
		if (lives->contexts[node] != NULL && fw_rekey_concerns(pod, rekey, node))
			result = fw_keyring_load(&lives->keyring, node, rekey, &keys[node], error);
	}
	for (uint32_t node = 0; node < pod->node_count; node++) {
		if (result < 0 || lives->contexts[node] == NULL || keys[node] == NULL) {
			fw_node_keys_free(keys[node]);
			continue;
		}
		hand_over(lives, node, (struct fw_life){.keys = lives->newest[node].keys},
			  (struct fw_life){.keys = keys[node], .vpod = rekey->vpod}, take_up_keys);
		lives->newest[node].keys = keys[node];
	}
	if (result == 0)
		fw_keyring_adopt(&lives->keyring, rekey);
	free(keys);
	return result;
}

void
fw_lives_replace_keys(struct fw_lives *lives, uint32_t node, struct fw_node_keys *keys)
{
	give_keys(fw_local_context(lives->contexts[node][FW_ENGINE_CORE]), keys, FW_NONE);
	fw_node_keys_free(lives->newest[node].keys);
	lives->newest[node].keys = keys;
}

static uint64_t
progress_of(const struct fw_life *life)
{
	const uint32_t cores =
		life->sw != NULL ? life->sw->config->cores : life->accelerator != NULL;
	uint64_t total = 0;

	for (uint32_t core = 0; core < cores; core++)
		total += atomic_load_explicit(&core_of(life, core)->progress, memory_order_relaxed);
	return total;
}

static void
remember_core(struct fw_lives *lives, const struct fw_node *node)
{
	fw_node_result_add(&lives->past_nodes[node->index], node);
	lives->past_nodes[node->index].engine.engine_bytes_in_use = 0;
	for (const struct fw_link *link = node->links; link < node->links + node->link_count;
	     link++)
		fw_link_counters_add(&lives->past_ends[link->config - node->pod->links]
						      [fw_link_side(link->config, node->index)],
				     &link->counters);
}

static void
remember(struct fw_lives *lives, const struct fw_life *life)
{
	lives->past_progress += progress_of(life);
	if (life->accelerator != NULL)
		remember_core(lives, &life->accelerator->node);
	for (uint32_t core = 0; life->sw != NULL && core < life->sw->config->cores; core++)
		remember_core(lives, core_of(life, core));
}

void
fw_lives_reap(struct fw_local_runtime *local)
{
	for (struct fw_handover **place = &local->lives.handovers, *handover;
	     (handover = *place) != NULL;) {
		if (atomic_load_explicit(&handover->errands_left, memory_order_acquire) > 0) {
			place = &handover->next;
			continue;
		}
		*place = handover->next;
		remember(&local->lives, &handover->old);
		end_life(&handover->old);
		free(handover);
	}
}

uint64_t
fw_lives_progress(const struct fw_local_runtime *local)
{
	uint64_t total = local->lives.past_progress;

	for (uint32_t node = 0; node < local->runtime.pod->node_count; node++)
		total += progress_of(&local->lives.newest[node]);
	return total;
}
