/* SPDX-License-Identifier: Apache-2.0 */
#include "scenario/schedule.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/local_context.h"

static bool
sends(const struct fw_agenda *agenda, uint32_t workload, uint32_t accelerator)
{
	return agenda->plans[workload].sender_of_id[agenda->pod->nodes[accelerator].id] !=
	       FW_NOT_LISTED;
}

/* An external accelerator knows nothing of workloads, so none waits for it. */
static bool
takes_part(const struct fw_agenda *agenda, uint32_t workload, uint32_t accelerator)
{
	const struct fw_pod_node *node = &agenda->pod->nodes[accelerator];

	return node->kind != FW_NODE_EXTERNAL &&
	       fw_plan_involves(&agenda->plans[workload], node->id);
}

static void
record(struct fw_agenda *agenda, uint32_t accelerator, uint32_t workload, enum fw_progress progress,
       fw_time now)
{
	struct fw_agenda_item *item = &agenda->items[workload];

	if (progress <= item->progress[accelerator] || !takes_part(agenda, workload, accelerator))
		return;
	item->unprepared -= item->progress[accelerator] == FW_UNPREPARED;
	item->progress[accelerator] = progress;
	if (progress == FW_FINISHED && sends(agenda, workload, accelerator) &&
	    --item->unfinished == 0) {
		item->finished_at = now;
		agenda->unfinished--;
	}
}

static void
peer_progressed(struct fw_peer_listener *listener, uint32_t accelerator, uint32_t workload,
		enum fw_progress progress, fw_time now)
{
	struct fw_agenda *agenda = FW_CONTAINER(listener, struct fw_agenda, listener);

	agenda->left_at[accelerator] = FW_NEVER;
	record(agenda, accelerator, workload, progress, now);
}

static void
order_all(const struct fw_agenda *agenda, enum fw_order_kind kind, uint32_t value)
{
	for (uint32_t accelerator = 0; accelerator < agenda->pod->accelerator_count;
	     accelerator++) {
		if (agenda->context_of[accelerator] != NULL)
			fw_context_order(agenda->context_of[accelerator], kind, 0, value);
	}
}

static void
peer_left(struct fw_peer_listener *listener, uint32_t accelerator, fw_time now)
{
	struct fw_agenda *agenda = FW_CONTAINER(listener, struct fw_agenda, listener);

	agenda->left_at[accelerator] = now;
	order_all(agenda, FW_ORDER_FORGET, agenda->pod->nodes[accelerator].id);
}

void
fw_agenda_init(struct fw_agenda *agenda, struct fw_runtime *runtime, const struct fw_plan *plans)
{
	const struct fw_pod *pod = runtime->pod;

	*agenda = (struct fw_agenda){
		.listener = {peer_progressed, peer_left},
		.pod = pod,
		.plans = plans,
		.peers = fw_peers_create(runtime, &agenda->listener),
		.context_of = fw_calloc(pod->accelerator_count, sizeof(*agenda->context_of)),
		.items = fw_calloc(pod->workload_count, sizeof(*agenda->items)),
		.left_at = fw_calloc(pod->accelerator_count, sizeof(*agenda->left_at)),
		.given_up = fw_calloc(pod->accelerator_count, sizeof(*agenda->given_up)),
		.unfinished = pod->workload_count,
	};
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		struct fw_context *context = runtime->contexts[index];

		if (context->config->kind != FW_NODE_SWITCH)
			agenda->context_of[context->config - pod->nodes] = context;
	}
	for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++)
		agenda->left_at[accelerator] = FW_NEVER;
	for (uint32_t workload = 0; workload < pod->workload_count; workload++) {
		struct fw_agenda_item *item = &agenda->items[workload];

		item->progress = fw_calloc(pod->accelerator_count, sizeof(*item->progress));
		item->lost = FW_NONE;
		item->unfinished = pod->workloads[workload].from.count;
		for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++)
			item->unprepared += takes_part(agenda, workload, accelerator);
	}
}

void
fw_agenda_free(struct fw_agenda *agenda)
{
	for (uint32_t workload = 0; workload < agenda->pod->workload_count; workload++)
		free(agenda->items[workload].progress);
	fw_peers_destroy(agenda->peers);
	free(agenda->context_of);
	free(agenda->items);
	free(agenda->left_at);
	free(agenda->given_up);
}

static void
publish(struct fw_agenda *agenda, uint32_t accelerator, uint32_t workload,
	enum fw_progress progress, fw_time now)
{
	if (progress > agenda->items[workload].progress[accelerator])
		fw_peers_publish(agenda->peers, accelerator, workload, progress);
	record(agenda, accelerator, workload, progress, now);
}

void
fw_agenda_note(struct fw_agenda *agenda, uint32_t accelerator, uint32_t workload,
	       enum fw_progress progress, fw_time now)
{
	if (progress == FW_PREPARED)
		agenda->local_preparing--;
	else
		agenda->local_senders--;
	/* A stop may have cut the preparation short. */
	if (progress == FW_FINISHED || !agenda->stopped)
		publish(agenda, accelerator, workload, progress, now);
}

bool
fw_agenda_is_prepared(const struct fw_agenda *agenda)
{
	for (uint32_t accelerator = 0; accelerator < agenda->pod->accelerator_count;
	     accelerator++) {
		if (fw_agenda_awaits(agenda, accelerator) &&
		    !fw_peers_is_cut_off(agenda->peers, accelerator))
			return false;
	}
	return true;
}

static bool
takes_orders(const struct fw_agenda *agenda, uint32_t accelerator)
{
	return agenda->context_of[accelerator] != NULL && !agenda->given_up[accelerator];
}

static void
prepare(struct fw_agenda *agenda, uint32_t workload)
{
	agenda->items[workload].state = FW_ITEM_PREPARING;
	for (uint32_t accelerator = 0; accelerator < agenda->pod->accelerator_count;
	     accelerator++) {
		if (takes_orders(agenda, accelerator) &&
		    takes_part(agenda, workload, accelerator)) {
			fw_context_order(agenda->context_of[accelerator], FW_ORDER_PREPARE, 0,
					 workload);
			agenda->local_preparing++;
		}
	}
}

static void
start(struct fw_agenda *agenda, uint32_t workload)
{
	const struct fw_index_list *senders = &agenda->pod->workloads[workload].from;

	agenda->items[workload].state = FW_ITEM_STARTED;
	for (uint32_t index = 0; index < senders->count; index++) {
		if (takes_orders(agenda, senders->items[index])) {
			fw_context_order(agenda->context_of[senders->items[index]], FW_ORDER_START,
					 0, workload);
			agenda->local_senders++;
		}
	}
}

fw_time
fw_agenda_advance(struct fw_agenda *agenda, fw_time epoch, fw_time now)
{
	fw_time due = FW_NEVER;

	for (uint32_t index = 0; index < agenda->pod->workload_count && !agenda->stopped; index++) {
		const struct fw_pod_workload *workload = &agenda->pod->workloads[index];
		const struct fw_agenda_item *item = &agenda->items[index];
		const struct fw_agenda_item *before =
			workload->after == FW_NONE ? NULL : &agenda->items[workload->after];
		fw_time start_at;

		if (item->state == FW_ITEM_WAITING && (before == NULL || before->unfinished == 0))
			prepare(agenda, index);
		if (item->state != FW_ITEM_PREPARING || item->unprepared > 0 || epoch == FW_NEVER)
			continue;
		start_at = (before == NULL ? epoch : before->finished_at) + workload->start;
		if (start_at <= now)
			start(agenda, index);
		else
			due = FW_MIN(due, start_at);
	}
	return due;
}

void
fw_agenda_stop(struct fw_agenda *agenda, fw_time now)
{
	if (agenda->stopped)
		return;
	agenda->stopped = true;
	order_all(agenda, FW_ORDER_STOP, 0);
	for (uint32_t workload = 0; workload < agenda->pod->workload_count; workload++) {
		const struct fw_index_list *senders = &agenda->pod->workloads[workload].from;
		struct fw_agenda_item *item = &agenda->items[workload];

		item->cut_short = item->unfinished > 0;
		for (uint32_t index = 0; index < senders->count && item->state != FW_ITEM_STARTED;
		     index++) {
			if (agenda->context_of[senders->items[index]] != NULL)
				publish(agenda, senders->items[index], workload, FW_FINISHED, now);
		}
	}
}

static bool
has_yet_to_send(const struct fw_agenda *agenda, uint32_t workload, uint32_t accelerator)
{
	return sends(agenda, workload, accelerator) &&
	       agenda->items[workload].progress[accelerator] != FW_FINISHED;
}

void
fw_agenda_give_up(struct fw_agenda *agenda, uint32_t accelerator, fw_time now)
{
	agenda->given_up[accelerator] = true;
	for (uint32_t workload = 0; workload < agenda->pod->workload_count; workload++) {
		struct fw_agenda_item *item = &agenda->items[workload];

		if (item->lost == FW_NONE && has_yet_to_send(agenda, workload, accelerator))
			item->lost = accelerator;
		record(agenda, accelerator, workload, FW_FINISHED, now);
	}
}

static bool
is_needed(const struct fw_agenda *agenda, uint32_t workload, uint32_t accelerator)
{
	const uint16_t id = agenda->pod->nodes[accelerator].id;

	return agenda->items[workload].unfinished > 0 && !agenda->given_up[accelerator] &&
	       (agenda->plans[workload].target_of_id[id] != FW_NOT_LISTED ||
		has_yet_to_send(agenda, workload, accelerator));
}

bool
fw_agenda_can_give_up(const struct fw_agenda *agenda, uint32_t accelerator)
{
	for (uint32_t workload = 0; workload < agenda->pod->workload_count; workload++) {
		if (is_needed(agenda, workload, accelerator) &&
		    !fw_workload_is_collective(&agenda->pod->workloads[workload]))
			return false;
	}
	return true;
}

bool
fw_agenda_needs(const struct fw_agenda *agenda, uint32_t accelerator)
{
	for (uint32_t workload = 0; workload < agenda->pod->workload_count; workload++) {
		if (is_needed(agenda, workload, accelerator))
			return true;
	}
	return false;
}

static bool
holds_up(const struct fw_agenda *agenda, uint32_t workload, uint32_t accelerator)
{
	const struct fw_agenda_item *item = &agenda->items[workload];

	return item->state == FW_ITEM_PREPARING && item->progress[accelerator] == FW_UNPREPARED &&
	       takes_part(agenda, workload, accelerator);
}

bool
fw_agenda_is_unheard_of(const struct fw_agenda *agenda, uint32_t accelerator)
{
	for (uint32_t workload = 0; workload < agenda->pod->workload_count; workload++) {
		if (agenda->pod->workloads[workload].after == FW_NONE &&
		    holds_up(agenda, workload, accelerator))
			return agenda->context_of[accelerator] == NULL;
	}
	return false;
}

bool
fw_agenda_awaits(const struct fw_agenda *agenda, uint32_t accelerator)
{
	for (uint32_t workload = 0; workload < agenda->pod->workload_count; workload++) {
		if (holds_up(agenda, workload, accelerator))
			return true;
	}
	return false;
}
