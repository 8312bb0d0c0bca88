/* SPDX-License-Identifier: Apache-2.0 */
#include <stdlib.h>

#include "base/alloc.h"
#include "scenario/traces/traces.h"

static bool
all_are_here(const struct fw_agenda *agenda, const struct fw_index_list *accelerators)
{
	for (uint32_t index = 0; index < accelerators->count; index++) {
		if (agenda->context_of[accelerators->items[index]] == NULL)
			return false;
	}
	return true;
}

/* Its ranks do one thing together, so it counts once. */
static void
sum_collective(const struct fw_agenda *agenda, uint32_t index, struct fw_workload_result *result)
{
	const struct fw_pod_workload *workload = &agenda->pod->workloads[index];
	const uint32_t lost = agenda->items[index].lost;
	struct fw_collective_summary *summary = &result->collective;

	if (summary->ranks == 0) {
		summary->algorithm = workload->collective.algorithm;
		return;
	}
	result->tally.completed = summary->runs;
	result->tally.bytes = summary->runs * fw_workload_buffer_bytes(workload);
	if (summary->error == NULL)
		return;
	/* A rank that is a run ahead misses those that still wait for the dead one. */
	if (lost != FW_NONE && summary->missing != FW_NONE &&
	    !agenda->given_up[workload->from.items[summary->missing]])
		result->error =
			fw_format("rank %u (%s) is missing: it crashed or left",
				  agenda->plans[index].sender_of_id[agenda->pod->nodes[lost].id],
				  agenda->pod->nodes[lost].name);
	else
		result->error = fw_format("%s", summary->error);
}

static void
sum_workload(const struct fw_local_runtime *local, uint32_t index,
	     struct fw_workload_result *result)
{
	const struct fw_agenda *agenda = &local->director.agenda;
	const struct fw_pod_workload *workload = &agenda->pod->workloads[index];
	const struct fw_agenda_item *item = &agenda->items[index];
	struct fw_tally *tally = &result->tally;

	tally->began_at = FW_NEVER;
	for (uint32_t accelerator = 0; accelerator < agenda->pod->accelerator_count;
	     accelerator++) {
		struct fw_context *context = agenda->context_of[accelerator];
		const struct fw_task *task =
			context == NULL ? NULL : fw_local_context(context)->agent->tasks[index];

		if (task == NULL)
			continue;
		fw_tally_merge(tally, &task->tally);
		tally->failed += task->source.outstanding;
		tally->by_status[FW_STATUS_TIMEOUT] += task->source.outstanding;
		if (fw_workload_is_collective(workload))
			fw_collective_summarize(task, &result->collective);
	}
	if (fw_workload_is_collective(workload))
		sum_collective(agenda, index, result);
	/* A write that was acknowledged but that no target saw went to the wrong place. */
	if (workload->type == FW_WORKLOAD_WRITE && all_are_here(agenda, &workload->to)) {
		uint64_t seen = tally->verified + tally->corrupt + tally->reordered;

		tally->corrupt += tally->succeeded - FW_MIN(seen, tally->succeeded);
	}
	if (result->error == NULL && item->lost != FW_NONE)
		result->error = fw_format(
			"%s %s before it had finished", agenda->pod->nodes[item->lost].name,
			local->director.faults.stalled[item->lost] ? "stalled" : "crashed or left");
	result->finished = item->unfinished == 0 && !item->cut_short &&
			   !result->collective.cut_short && result->error == NULL;
	result->ok = tally->failed + tally->corrupt + tally->duplicated + tally->reordered == 0 &&
		     result->error == NULL &&
		     (result->finished || local->director.trouble == FW_NO_TROUBLE);
}

static enum fw_limit
main_limit(const struct fw_link_pacer *pacer, fw_time now)
{
	enum fw_limit most = FW_LIMIT_SENDER;
	fw_time time[FW_LIMITS];

	memcpy(time, pacer->limited_for, sizeof(time));
	if (pacer->limit != FW_LIMIT_SENDER && now > pacer->limit_since)
		time[pacer->limit] += now - pacer->limit_since;
	for (unsigned int limit = 0; limit < FW_LIMITS; limit++)
		most = time[limit] > time[most] ? limit : most;
	return most;
}

static bool
credits_are_home(const struct fw_link *sender, const struct fw_link *receiver)
{
	return fw_ledger_in_use(&receiver->ledger) == 0 && !fw_ledger_owes(&receiver->ledger) &&
	       memcmp(&sender->wallet.counts, &receiver->ledger.permitted,
		      sizeof(sender->wallet.counts)) == 0;
}

void
fw_link_counters_add(struct fw_link_counters *sum, const struct fw_link_counters *counters)
{
#define ADD_COUNTER(name, help) sum->name += counters->name;
	FW_LINK_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
}

static void
sum_end(struct fw_end *end, const struct fw_link_counters *past, struct fw_link_result *result,
	fw_time now)
{
	const struct fw_local_end *local = fw_local_end(end);
	const struct fw_link *link = local->link;
	struct fw_end_result *own = &result->ends[end->side], *far = &result->ends[!end->side];

	fw_link_counters_add(&result->counters, &link->counters);
	fw_link_counters_add(&result->counters, past);
	result->local = own->local = true;
	own->flits = link->counters.payload_flits + past->payload_flits;
	result->dead_frames += local->dead_frames;
	result->port_ignored_frames += end->port_ignored_frames;
	own->nic_drops = end->nic_drops;
	own->frames_lost += local->outgoing.frames_lost;
	own->round_trip = link->clock.round_trip;
	own->limited_by = main_limit(&link->pacer, now);
	/* A gap is at least one frame, and is all that shows of a loss on a real wire. */
	far->frames_lost += FW_MAX(local->incoming.frames_lost, link->counters.gaps);
	if (end->peer != NULL) {
		own->credits_home = credits_are_home(link, fw_local_end(end->peer)->link);
	} else {
		far->flits = link->counters.accepted_flits + past->accepted_flits;
		far->round_trip = own->round_trip;
	}
}

static void
add_switch_core(struct fw_node_result *result, const struct fw_switch_core *core)
{
	const struct fw_balancer *balancer = core->next_hops.balancer;

#define ADD_COUNTER(name, help) result->switched.name += core->counters.name;
	FW_SWITCH_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
	if (balancer != NULL) {
#define ADD_COUNTER(name, help) result->balanced.name += balancer->counters.name;
		FW_BALANCER_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
	}
	if (core->owner->engine != NULL && core->number == FW_ENGINE_CORE) {
		const struct fw_engine_counters *engine = fw_engine_counters(core->owner->engine);

#define ADD_COUNTER(name, help) result->engine.name += engine->name;
		FW_ENGINE_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
	}
}

static void
add_accelerator(struct fw_node_result *result, const struct fw_accelerator *accelerator)
{
#define ADD_COUNTER(name, help) result->accelerated.name += accelerator->counters.name;
	FW_ACCELERATOR_COUNTERS(ADD_COUNTER)
#undef ADD_COUNTER
}

void
fw_node_result_add(struct fw_node_result *result, const struct fw_node *node)
{
	result->local = true;
	if (node->config->kind == FW_NODE_SWITCH)
		add_switch_core(result, FW_CONTAINER(node, struct fw_switch_core, node));
	else
		add_accelerator(result, FW_CONTAINER(node, struct fw_accelerator, node));
}

/* The log is in order for each context, and nearly so between them. Equal times keep their order.
 */
static void
copy_events(const struct fw_director *director, struct fw_results *results)
{
	results->events = fw_calloc(director->log.count, sizeof(*results->events));
	results->events_dropped = director->events_dropped;
	for (; results->event_count < director->log.count; results->event_count++) {
		const struct fw_event *event = fw_fifo_at(&director->log, results->event_count);
		uint32_t place = results->event_count;

		for (; place > 0 && results->events[place - 1].at > event->at; place--)
			results->events[place] = results->events[place - 1];
		results->events[place] = *event;
	}
}

void
fw_runtime_conclude(struct fw_runtime *runtime, fw_time now)
{
	struct fw_local_runtime *local = fw_local_runtime(runtime);
	const struct fw_director *director = &local->director;
	const struct fw_pod *pod = runtime->pod;
	struct fw_results *results = &local->results;
	const fw_time ended_at = director->phase >= FW_PHASE_SETTLING ? director->ended_at : now;

	fw_lives_reap(local);
	fw_results_free(results);
	*results = (struct fw_results){
		.pod = pod,
		.ok = director->trouble == FW_NO_TROUBLE &&
		      director->faults.failure.text[0] == '\0',
		.epoch = FW_MIN(director->epoch, ended_at),
		.workloads = fw_calloc(pod->workload_count, sizeof(*results->workloads)),
		.links = fw_calloc(pod->link_count, sizeof(*results->links)),
		.nodes = fw_calloc(pod->node_count, sizeof(*results->nodes)),
	};
	results->duration = ended_at - results->epoch;
	if (director->faults.failure.text[0] != '\0')
		results->trouble = fw_format("%s", director->faults.failure.text);
	else if (!results->ok)
		results->trouble = fw_runtime_diagnose(local);
	for (uint32_t workload = 0; workload < pod->workload_count; workload++) {
		sum_workload(local, workload, &results->workloads[workload]);
		results->ok &= results->workloads[workload].ok;
	}
	for (uint32_t link = 0; link < pod->link_count; link++) {
		results->links[link].up = true;
		for (unsigned int side = 0; side < 2; side++) {
			if (runtime->ends[link][side] != NULL) {
				sum_end(runtime->ends[link][side],
					&local->lives.past_ends[link][side], &results->links[link],
					ended_at);
				results->links[link].up &= director->up[link][side];
			}
		}
	}
	memcpy(results->nodes, local->lives.past_nodes, pod->node_count * sizeof(*results->nodes));
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		const struct fw_node *node = fw_local_context(runtime->contexts[index])->node;

		fw_node_result_add(&results->nodes[node->index], node);
	}
	copy_events(director, results);
	fw_traces_conclude(local);
}

const struct fw_results *
fw_runtime_results(const struct fw_runtime *runtime)
{
	return &fw_local_runtime(runtime)->results;
}

/* Whether its own node still steers around a link that nobody has drained. */
static bool
is_avoided(const struct fw_link *link)
{
	const struct fw_node *node = link->node;
	const struct fw_balancer *balancer =
		node->config->kind == FW_NODE_SWITCH
			? FW_CONTAINER(node, struct fw_switch_core, node)->next_hops.balancer
			: FW_CONTAINER(node, struct fw_accelerator, node)->next_hops.balancer;

	return balancer != NULL && !link->drained &&
	       balancer->weights.conditions[link->config - node->pod->links] != FW_IN_SERVICE;
}

struct fw_unrest
fw_runtime_find_unrest(const struct fw_runtime *runtime)
{
	const struct fw_faults *faults = &fw_local_runtime(runtime)->director.faults;
	const bool any_stalled = memchr(faults->stalled, true, runtime->pod->node_count) != NULL;

	for (uint32_t index = 0; index < 2 * runtime->pod->link_count; index++) {
		struct fw_end *end = runtime->ends[index / 2][index % 2];
		const struct fw_link *link;

		if (end == NULL || end->peer == NULL || faults->severed[index / 2])
			continue;
		link = fw_local_end(end)->link;
		if (!link->up || (!any_stalled && is_avoided(link)))
			return (struct fw_unrest){index / 2, .is_unused = true};
		if (!any_stalled && !credits_are_home(link, fw_local_end(end->peer)->link))
			return (struct fw_unrest){index / 2, .is_unused = false};
	}
	return (struct fw_unrest){.link = FW_NONE};
}

const struct fw_memory *
fw_runtime_memory(const struct fw_runtime *runtime, uint32_t accelerator)
{
	struct fw_context *context =
		fw_local_runtime(runtime)->director.agenda.context_of[accelerator];

	return &fw_local_context(context)->accelerator->memory;
}

void
fw_results_free(struct fw_results *results)
{
	for (uint32_t index = 0; results->pod != NULL && index < results->pod->workload_count;
	     index++)
		free(results->workloads[index].error);
	free(results->trouble);
	free(results->notes);
	free(results->workloads);
	free(results->links);
	free(results->nodes);
	free(results->events);
}
