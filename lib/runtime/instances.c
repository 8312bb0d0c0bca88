/* SPDX-License-Identifier: Apache-2.0 */
/* Makes and frees nodes under the runtime's lock; their workers only switch over to new ones. */
#include "runtime/instances.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/target.h"
#include "runtime/memory_file.h"
#include "runtime/snapshot.h"
#include "switch/tunnels.h"

/* After a rekey, `old` has only keys. */
struct fw_replacement {
	struct fw_replacement *next;
	struct fw_instance old, new;
	uint32_t vpod; /* of a rekey */
	uint64_t tickets[FW_MAX_CORES];
};

static void
destroy(const struct fw_instance *instance)
{
	fw_switch_destroy(instance->sw);
	fw_target_destroy(instance->target);
	fw_accelerator_destroy(instance->accelerator);
	fw_node_keys_free(instance->keys);
}

void
fw_instances_free(struct fw_instances *instances)
{
	for (struct fw_replacement *gone; (gone = instances->replacements) != NULL; free(gone)) {
		instances->replacements = gone->next;
		destroy(&gone->old);
	}
	for (uint32_t node = 0; node < instances->pod->node_count; node++)
		destroy(&instances->newest[node]);
	fw_keyring_free(&instances->keyring);
	free(instances->newest);
}

static uint32_t
core_count(const struct fw_instance *instance)
{
	return instance->sw != NULL ? instance->sw->config->cores : instance->accelerator != NULL;
}

static struct fw_node *
core_of(const struct fw_instance *instance, unsigned int core)
{
	return instance->sw != NULL ? &instance->sw->cores[core]->node
				    : &instance->accelerator->node;
}

static int
make_accelerator(struct fw_instance *instance, const struct fw_node_setup *setup,
		 struct fw_error *error)
{
	const char *load = setup->pod->nodes[setup->index].load;

	instance->accelerator = fw_accelerator_create(setup, error);
	if (instance->accelerator == NULL)
		return -1;
	instance->target = fw_target_create(instance->accelerator);
	return load == NULL ? 0 : fw_memory_load(&instance->accelerator->memory, load, error);
}

static int
make_core(const struct fw_instances *instances, struct fw_instance *instance,
	  struct fw_context *context, struct fw_error *error)
{
	const uint32_t node = fw_context_node_index(context), core = context->core;
	const uint64_t serial = (instances->restarts << 32) + node * FW_MAX_CORES + core;
	struct fw_port **ports = fw_calloc(context->config->links.count, sizeof(*ports));
	const struct fw_node_setup setup = {
		.pod = instances->pod,
		.index = node,
		.ports = ports,
		.events = &context->sink,
		.seed = instances->seed,
		.entropy = fw_subseed(instances->entropy, serial),
		.keys = instance->keys,
	};
	int result;

	for (struct fw_end *end = context->ends; end < context->ends + context->end_count; end++)
		ports[end->config->ports[end->side]] = &end->port;
	if (instance->sw == NULL)
		result = make_accelerator(instance, &setup, error);
	else
		result = -(fw_switch_add_core(instance->sw, core, &setup, &context->waker, error) ==
			   NULL);
	free(ports);
	return result;
}

static int
make(const struct fw_instances *instances, struct fw_context *const *contexts,
     struct fw_instance *made, struct fw_error *error)
{
	const struct fw_pod_node *config = contexts[0]->config;
	struct fw_instance instance = {
		.contexts = contexts,
		.sw = config->kind == FW_NODE_SWITCH ? fw_switch_create(config) : NULL,
	};
	int result = fw_keyring_load(&instances->keyring, fw_context_node_index(contexts[0]), NULL,
				     &instance.keys, error);

	for (uint32_t core = 0; core < config->cores && result == 0; core++)
		result = make_core(instances, &instance, contexts[core], error);
	if (result < 0)
		destroy(&instance);
	else
		*made = instance;
	return result;
}

int
fw_instances_start(struct fw_instances *instances, struct fw_context *const *contexts,
		   struct fw_error *error)
{
	struct fw_instance *instance = &instances->newest[fw_context_node_index(contexts[0])];

	if (make(instances, contexts, instance, error) < 0)
		return -1;
	for (uint32_t core = 0; core < core_count(instance); core++)
		fw_context_set_node(contexts[core], core_of(instance, core));
	return 0;
}

/* On the worker. The snapshot lets the counters go on from where they were. */
static void
switch_node(struct fw_context *context, const struct fw_rpc *rpc)
{
	const struct fw_replacement *replacement = rpc->argument;
	struct fw_node *node = core_of(&replacement->new, context->core);
	struct fw_context_snapshot *past = fw_context_snapshot_create(context);

	fw_context_snapshot_take(past, context, context->node->now);
	past->node.engine.engine_bytes_in_use = 0;
	free(context->past);
	context->past = past;
	for (struct fw_end *end = context->ends; end < context->ends + context->end_count; end++) {
		if (end->link->up)
			fw_link_report(end->link, FW_EVENT_LINK_DOWN, 0, "its node has restarted");
	}
	node->now = context->node->now;
	context->crashed = false;
	context->stall = (struct fw_stall){0};
	fw_context_set_node(context, node);
	for (uint32_t index = 0; index < context->end_count; index++)
		fw_end_refresh(&context->ends[index]);
	if (context->hooks != NULL && context->hooks->restarted != NULL)
		context->hooks->restarted(context);
}

static void
give_keys(const struct fw_context *context, struct fw_node_keys *keys, uint32_t vpod)
{
	if (context->accelerator != NULL)
		fw_accelerator_rekey(context->accelerator, keys);
	else
		fw_tunnels_rekey(fw_context_switch_core(context), keys, vpod);
}

/* On the worker. */
static void
switch_keys(struct fw_context *context, const struct fw_rpc *rpc)
{
	const struct fw_replacement *replacement = rpc->argument;

	give_keys(context, replacement->new.keys, replacement->vpod);
}

static void
replace(struct fw_instances *instances, struct fw_replacement change,
	void (*apply)(struct fw_context *context, const struct fw_rpc *rpc))
{
	struct fw_replacement *replacement = fw_calloc(1, sizeof(*replacement));
	struct fw_context *const *contexts = change.new.contexts;

	*replacement = change;
	replacement->next = instances->replacements;
	instances->replacements = replacement;
	instances->newest[fw_context_node_index(contexts[0])] = change.new;
	for (uint32_t core = 0; core < core_count(&change.new); core++)
		replacement->tickets[core] = fw_context_call(
			contexts[core], (struct fw_rpc){apply, .argument = replacement});
}

int
fw_instances_restart(struct fw_instances *instances, uint32_t node, struct fw_error *error)
{
	struct fw_replacement change = {.old = instances->newest[node]};

	instances->restarts++;
	if (make(instances, change.old.contexts, &change.new, error) < 0)
		return -1;
	if (change.new.sw != NULL)
		memcpy(change.new.sw->mirrors, change.old.sw->mirrors,
		       sizeof(change.new.sw->mirrors));
	replace(instances, change, switch_node);
	return 0;
}

int
fw_instances_rekey(struct fw_instances *instances, const struct fw_rekey *rekey,
		   struct fw_error *error)
{
	const struct fw_pod *pod = instances->pod;
	struct fw_node_keys **keys = fw_calloc(pod->node_count, sizeof(*keys));
	int result = 0;

	for (uint32_t node = 0; node < pod->node_count && result == 0; node++) {
		if (instances->newest[node].contexts != NULL && fw_rekey_concerns(pod, rekey, node))
			result = fw_keyring_load(&instances->keyring, node, rekey, &keys[node],
						 error);
	}
	for (uint32_t node = 0; node < pod->node_count; node++) {
		const struct fw_instance *instance = &instances->newest[node];
		struct fw_replacement change = {
			.old.keys = instance->keys, .new = *instance, .vpod = rekey->vpod};

		change.new.keys = keys[node];
		if (result == 0 && keys[node] != NULL)
			replace(instances, change, switch_keys);
		else
			fw_node_keys_free(keys[node]);
	}
	if (result == 0)
		fw_keyring_adopt(&instances->keyring, rekey);
	free(keys);
	return result;
}

void
fw_instances_replace_keys(struct fw_instances *instances, uint32_t node, struct fw_node_keys *keys)
{
	struct fw_instance *instance = &instances->newest[node];

	for (uint32_t core = 0; core < core_count(instance); core++)
		give_keys(instance->contexts[core], keys, FW_NONE);
	fw_node_keys_free(instance->keys);
	instance->keys = keys;
}

static uint64_t
progress_of(const struct fw_instance *instance)
{
	uint64_t total = 0;

	for (uint32_t core = 0; core < core_count(instance); core++)
		total += atomic_load_explicit(&core_of(instance, core)->progress,
					      memory_order_relaxed);
	return total;
}

static bool
is_applied(const struct fw_replacement *replacement)
{
	for (uint32_t core = 0; core < replacement->new.contexts[0]->config->cores; core++) {
		if (!fw_context_has_run(replacement->new.contexts[core],
					replacement->tickets[core]))
			return false;
	}
	return true;
}

void
fw_instances_reap(struct fw_instances *instances)
{
	for (struct fw_replacement **place = &instances->replacements, *done;
	     (done = *place) != NULL;) {
		if (!is_applied(done)) {
			place = &done->next;
			continue;
		}
		*place = done->next;
		instances->past_progress += progress_of(&done->old);
		destroy(&done->old);
		free(done);
	}
}

uint64_t
fw_instances_progress(const struct fw_instances *instances)
{
	uint64_t total = instances->past_progress;

	for (uint32_t node = 0; node < instances->pod->node_count; node++)
		total += progress_of(&instances->newest[node]);
	return total;
}
