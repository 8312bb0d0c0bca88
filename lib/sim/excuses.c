/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/excuses.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define TIMEOUTS_TO_MEND 3

/* The pod at one moment of its faults. */
struct history {
	const struct fw_pod *pod;
	bool *excused;
	fw_time mending_time;
	fw_time *link_back_at, *node_back_at; /* FW_NEVER while it is dead */
	fw_time *stalled_at;		      /* by node, or FW_NEVER */
	fw_time *cut_at;		      /* by workload, or FW_NEVER */
	struct fw_id_set *reach;	      /* by node: the IDs that it has a path to */
};

fw_time
fw_mending_time(const struct fw_pod *pod)
{
	fw_time timeout = 0;

	for (uint32_t link = 0; link < pod->link_count; link++)
		timeout = FW_MAX(timeout, pod->links[link].timeout);
	return TIMEOUTS_TO_MEND * timeout;
}

fw_time
fw_harmless_stall(const struct fw_pod *pod)
{
	fw_time patience = pod->lifetime;

	for (uint32_t index = 0; index < pod->workload_count; index++)
		patience = FW_MIN(patience, pod->workloads[index].timeout);
	return patience / 4;
}

/* Adds what the node reaches through its neighbours, and returns whether that was anything. */
static bool
extend_reach(struct history *history, uint32_t node, fw_time now)
{
	const struct fw_pod *pod = history->pod;
	const struct fw_pod_node *config = &pod->nodes[node];
	bool grew = false;

	for (uint32_t target = 0; target < pod->accelerator_count; target++) {
		const uint16_t id = pod->nodes[target].id;
		const struct fw_index_list *ports = fw_routes_to(&config->routes, id);

		for (uint32_t index = 0;
		     index < ports->count && !fw_id_set_has(&history->reach[node], id); index++) {
			const uint32_t port = ports->items[index];

			if (history->link_back_at[config->links.items[port]] <= now &&
			    fw_id_set_has(&history->reach[fw_pod_neighbour(pod, node, port)], id)) {
				fw_id_set_add(&history->reach[node], id);
				grew = true;
			}
		}
	}
	return grew;
}

static void
find_reach(struct history *history, fw_time now)
{
	const struct fw_pod *pod = history->pod;

	memset(history->reach, 0, pod->node_count * sizeof(*history->reach));
	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		fw_id_set_add(&history->reach[node], pod->nodes[node].id);
	for (bool grew = true; grew;) {
		grew = false;
		for (uint32_t node = pod->node_count; node-- > 0;)
			grew |= history->node_back_at[node] <= now &&
				extend_reach(history, node, now);
	}
}

static bool
all_reach(const struct history *history, const struct fw_index_list *from,
	  const struct fw_index_list *to)
{
	const struct fw_pod *pod = history->pod;

	for (uint32_t sender = 0; sender < from->count; sender++) {
		for (uint32_t target = 0; target < to->count; target++) {
			if (!fw_id_set_has(&history->reach[from->items[sender]],
					   pod->nodes[to->items[target]].id))
				return false;
		}
	}
	return true;
}

static void
review_paths(struct history *history, fw_time now)
{
	const struct fw_pod *pod = history->pod;

	find_reach(history, now);
	for (uint32_t index = 0; index < pod->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->workloads[index];
		const struct fw_index_list *from = &workload->from,
					   *to = workload->to.count > 0 ? &workload->to : from;
		fw_time *cut_at = &history->cut_at[index];

		history->excused[index] |= *cut_at != FW_NEVER && now - *cut_at > pod->outage;
		*cut_at = all_reach(history, from, to) && all_reach(history, to, from)
				  ? FW_NEVER
				  : FW_MIN(*cut_at, now);
	}
}

static void
excuse_parties(const struct history *history, uint32_t node)
{
	for (uint32_t index = 0; index < history->pod->workload_count; index++) {
		const struct fw_pod_workload *workload = &history->pod->workloads[index];

		history->excused[index] |= fw_index_list_has(&workload->from, node) ||
					   fw_index_list_has(&workload->to, node);
	}
}

/* Until a stuck node is isolated, it may hold the credits that anybody needs. */
static void
end_stall(const struct history *history, uint32_t node, fw_time now)
{
	if (history->stalled_at[node] != FW_NEVER &&
	    now - history->stalled_at[node] > fw_harmless_stall(history->pod))
		memset(history->excused, true, history->pod->workload_count);
	history->stalled_at[node] = FW_NEVER;
}

static void
suffer(const struct history *history, const struct fw_pod_fault *fault)
{
	const fw_time mended_at = fault->at + history->mending_time;

	if (fw_fault_kills_link(fault)) {
		history->link_back_at[fault->link] = FW_NEVER;
	} else if (fault->deed == FW_DEED_UP) {
		history->link_back_at[fault->link] =
			FW_MIN(history->link_back_at[fault->link], mended_at);
	} else if (fault->deed == FW_DEED_CRASH || fault->deed == FW_DEED_RESTART) {
		history->node_back_at[fault->node] =
			fault->deed == FW_DEED_CRASH ? FW_NEVER : mended_at;
		excuse_parties(history, fault->node);
		end_stall(history, fault->node, fault->at);
	} else if (fault->deed == FW_DEED_STALL) {
		history->stalled_at[fault->node] =
			FW_MIN(history->stalled_at[fault->node], fault->at);
	} else if (fault->deed == FW_DEED_RESTORE && fault->node != FW_NONE) {
		end_stall(history, fault->node, fault->at);
	}
}

static bool
cuts(const struct fw_pod_fault *fault)
{
	return fw_fault_kills_link(fault) || fault->deed == FW_DEED_CRASH ||
	       fault->deed == FW_DEED_RESTART;
}

/* Paths change only at a fault, or one mending time after it. */
static void
replay(struct history *history)
{
	const struct fw_pod *pod = history->pod;

	for (uint32_t struck = 0, mended = 0; mended < pod->fault_count;) {
		const fw_time mended_at = pod->faults[mended].at + history->mending_time;

		if (struck < pod->fault_count && pod->faults[struck].at <= mended_at) {
			suffer(history, &pod->faults[struck]);
			if (cuts(&pod->faults[struck]))
				review_paths(history, pod->faults[struck].at);
			struck++;
		} else if (fw_fault_mends(&pod->faults[mended++])) {
			review_paths(history, mended_at);
		}
	}
	for (uint32_t node = 0; node < pod->node_count; node++)
		end_stall(history, node, FW_NEVER);
	for (uint32_t index = 0; index < pod->workload_count; index++)
		history->excused[index] |= history->cut_at[index] != FW_NEVER;
}

static fw_time *
all_never(uint32_t count)
{
	fw_time *times = fw_calloc(count, sizeof(*times));

	for (uint32_t index = 0; index < count; index++)
		times[index] = FW_NEVER;
	return times;
}

bool
fw_find_excuses(const struct fw_pod *pod, bool *excused)
{
	struct history history = {
		.pod = pod,
		.excused = excused,
		.mending_time = fw_mending_time(pod),
		.link_back_at = fw_calloc(pod->link_count, sizeof(*history.link_back_at)),
		.node_back_at = fw_calloc(pod->node_count, sizeof(*history.node_back_at)),
		.stalled_at = all_never(pod->node_count),
		.cut_at = all_never(pod->workload_count),
		.reach = fw_calloc(pod->node_count, sizeof(*history.reach)),
	};

	memset(excused, false, pod->workload_count);
	replay(&history);
	free(history.link_back_at);
	free(history.node_back_at);
	free(history.stalled_at);
	free(history.cut_at);
	free(history.reach);
	return memchr(excused, true, pod->workload_count) != NULL;
}
