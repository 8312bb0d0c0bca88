/* SPDX-License-Identifier: Apache-2.0 */
/* Gathers the last snapshot and the logged events, on the control thread. */
#include "runtime/results.h"

#include <stdlib.h>

#include "base/alloc.h"

bool
fw_end_holds_all_credits(const struct fw_end *end)
{
	const struct fw_link *sender = end->link,
			     *receiver = end->peer != NULL ? end->peer->link : NULL;

	return receiver != NULL && fw_rx_credits_in_use(&receiver->rx_credits) == 0 &&
	       !fw_rx_credits_owes(&receiver->rx_credits) &&
	       memcmp(&sender->tx_credits.counts, &receiver->rx_credits.permitted,
		      sizeof(sender->tx_credits.counts)) == 0;
}

/* The log is in order for each context, and nearly so between them. Equal times keep their order.
 */
static void
copy_events(const struct fw_event_log *log, struct fw_results *results)
{
	const uint64_t count = log->count;

	results->event_count = FW_MIN(count, FW_FIRST_EVENTS_KEPT);
	results->events_dropped = count - results->event_count;
	results->events = fw_calloc(results->event_count, sizeof(*results->events));
	for (uint32_t number = 0; number < results->event_count; number++) {
		const struct fw_event *event = fw_event_log_at(log, number);
		uint32_t place = number;

		for (; place > 0 && results->events[place - 1].at > event->at; place--)
			results->events[place] = results->events[place - 1];
		results->events[place] = *event;
	}
}

void
fw_runtime_conclude(struct fw_runtime *runtime, fw_time now)
{
	const struct fw_pod *pod = runtime->pod;
	const fw_time ended_at = runtime->phase >= FW_PHASE_SETTLING ? runtime->ended_at : now;
	struct fw_results *results = fw_calloc(1, sizeof(*results));

	fw_results_destroy(runtime->results);
	runtime->results = results;
	*results = (struct fw_results){
		.pod = pod,
		.ok = true,
		.began_at = fw_earlier(runtime->began_at, ended_at),
		.links = fw_calloc(pod->link_count, sizeof(*results->links)),
		.nodes = fw_calloc(pod->node_count, sizeof(*results->nodes)),
		.contexts = fw_calloc(runtime->context_count + 1, sizeof(*results->contexts)),
	};
	results->duration = ended_at - results->began_at;
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		results->contexts[index] = fw_context_snapshot_create(runtime->contexts[index]);
		fw_context_snapshot_take(results->contexts[index], runtime->contexts[index],
					 ended_at);
		fw_context_snapshot_add(results->contexts[index], results->links, results->nodes);
	}
	for (uint32_t index = 0; index < pod->link_count; index++) {
		struct fw_link_snapshot *link = &results->links[index];

		/* As at the end of the workloads, before any peer left. */
		link->up = true;
		for (unsigned int side = 0; side < 2; side++) {
			if (runtime->ends[index][side] != NULL) {
				link->up &= runtime->links[index].up[side];
				link->ends[side].credits_home =
					fw_end_holds_all_credits(runtime->ends[index][side]);
			}
		}
	}
	copy_events(&runtime->log, results);
	if (runtime->application != NULL)
		runtime->application->conclude(runtime->application, results);
}

void
fw_results_destroy(struct fw_results *results)
{
	if (results == NULL)
		return;
	for (struct fw_context_snapshot **copy = results->contexts; *copy != NULL; copy++)
		free(*copy);
	free(results->contexts);
	free(results->failure);
	free(results->notes);
	free(results->links);
	free(results->nodes);
	free(results->events);
	free(results);
}
