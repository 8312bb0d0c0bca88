/* SPDX-License-Identifier: Apache-2.0 */
#include "runtime/peers.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/local_context.h"

#define NOTICE_KIND 22, 20
#define NOTICE_ACCELERATOR 19, 10 /* its position in the pod */
#define NOTICE_WORKLOAD 9, 0

/* A switch that only serves may have a file without the workloads, and must still pass news on. */
#define FEWEST_RELAYED 64

enum notice_kind {
	NOTICE_WITHDRAWN, /* all news of the accelerator */
	NOTICE_PREPARED = FW_PREPARED,
	NOTICE_FINISHED = FW_FINISHED,
	NOTICE_LINKED,
	NOTICE_LEAVING,
	NOTICE_UNDER_WAY,
};

struct neighbour {
	const struct fw_end *end;
	bool up, linked;
	fw_time silent_since;	   /* its link is down, and it may only be paused; or FW_NEVER */
	struct fw_id_set leads_to; /* positions of accelerators that are nearer by this link */
	uint8_t *heard;		   /* as `known`; NULL until there is news */
};

struct fw_peers {
	const struct fw_pod *pod;
	const struct fw_runtime *runtime;
	struct fw_peer_listener *listener;
	bool cut_off[FW_MAX_ACCELERATORS]; /* by position: no live link leads there */
	struct neighbour *neighbours;
	uint32_t count;
	uint32_t *neighbour_of_link;
	uint8_t *known; /* enum fw_progress, by accelerator and workload */
	uint32_t workloads;
	bool linked, open, under_way;
	bool came_late; /* a neighbour has said that its run is under way */
};

bool
fw_end_faces_peer(const struct fw_end *end, const struct fw_pod *pod)
{
	return end->peer == NULL &&
	       pod->nodes[end->link->nodes[!end->side]].kind != FW_NODE_EXTERNAL;
}

/* Links from each node to `accelerator`, through switches and live links only. */
static void
measure_distances(const struct fw_pod *pod, const bool *dead, uint32_t accelerator,
		  uint32_t *distance, uint32_t *queue)
{
	uint32_t reached = 1;

	memset(distance, 0xff, pod->node_count * sizeof(*distance));
	distance[accelerator] = 0;
	queue[0] = accelerator;
	for (uint32_t next = 0; next < reached; next++) {
		const uint32_t node = queue[next];
		const struct fw_index_list *links = &pod->nodes[node].links;

		for (uint32_t port = 0; port < links->count; port++) {
			const uint32_t far = fw_pod_neighbour(pod, node, port);

			if (distance[far] != FW_NONE || dead[links->items[port]])
				continue;
			distance[far] = distance[node] + 1;
			if (pod->nodes[far].kind == FW_NODE_SWITCH)
				queue[reached++] = far;
		}
	}
}

static void
find_directions(struct fw_peers *peers, const bool *dead)
{
	const struct fw_runtime *runtime = peers->runtime;
	const struct fw_pod *pod = peers->pod;
	uint32_t *distance = fw_calloc(pod->node_count, sizeof(*distance));
	uint32_t *queue = fw_calloc(pod->node_count, sizeof(*queue));

	for (uint32_t index = 0; index < peers->count; index++)
		peers->neighbours[index].leads_to = (struct fw_id_set){0};
	for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++) {
		uint32_t nearest = FW_NONE;

		measure_distances(pod, dead, accelerator, distance, queue);
		for (uint32_t index = 0; index < runtime->context_count; index++)
			nearest = FW_MIN(nearest,
					 distance[runtime->contexts[index]->config - pod->nodes]);
		peers->cut_off[accelerator] = nearest == FW_NONE;
		for (uint32_t index = 0; index < peers->count; index++) {
			struct neighbour *neighbour = &peers->neighbours[index];
			const struct fw_end *end = neighbour->end;

			if (distance[end->link->nodes[!end->side]] < nearest &&
			    !dead[end->link - pod->links])
				fw_id_set_add(&neighbour->leads_to, accelerator);
		}
	}
	free(distance);
	free(queue);
}

struct fw_peers *
fw_peers_create(struct fw_runtime *runtime, struct fw_peer_listener *listener)
{
	const struct fw_pod *pod = runtime->pod;
	struct fw_peers *peers = fw_calloc(1, sizeof(*peers));

	peers->pod = pod;
	peers->runtime = runtime;
	peers->listener = listener;
	peers->workloads = FW_MAX(pod->workload_count, FEWEST_RELAYED);
	peers->neighbours = fw_calloc(pod->link_count, sizeof(*peers->neighbours));
	peers->neighbour_of_link = fw_calloc(pod->link_count, sizeof(*peers->neighbour_of_link));
	peers->known = fw_calloc(pod->accelerator_count, peers->workloads);
	for (uint32_t link = 0; link < pod->link_count; link++) {
		const struct fw_end *end = runtime->ends[link][runtime->ends[link][0] == NULL];

		peers->neighbour_of_link[link] = FW_NONE;
		if (end != NULL && fw_end_faces_peer(end, pod)) {
			peers->neighbour_of_link[link] = peers->count;
			peers->neighbours[peers->count++] =
				(struct neighbour){.end = end, .silent_since = FW_NEVER};
		}
	}
	return peers;
}

void
fw_peers_destroy(struct fw_peers *peers)
{
	for (uint32_t index = 0; index < peers->count; index++)
		free(peers->neighbours[index].heard);
	free(peers->neighbours);
	free(peers->neighbour_of_link);
	free(peers->known);
	free(peers);
}

static struct neighbour *
neighbour_at(const struct fw_peers *peers, const struct fw_end *end)
{
	uint32_t index = peers->neighbour_of_link[end->link - peers->pod->links];

	return index == FW_NONE ? NULL : &peers->neighbours[index];
}

static void
tell(const struct neighbour *neighbour, unsigned int kind, uint32_t accelerator, uint32_t workload)
{
	if (neighbour->up &&
	    !(kind <= NOTICE_FINISHED && fw_id_set_has(&neighbour->leads_to, accelerator)))
		fw_end_order(neighbour->end, FW_ORDER_NOTICE,
			     fw_put_bits(kind, NOTICE_KIND) |
				     fw_put_bits(accelerator, NOTICE_ACCELERATOR) |
				     fw_put_bits(workload, NOTICE_WORKLOAD));
}

static void
tell_all(const struct fw_peers *peers, unsigned int kind, uint32_t accelerator, uint32_t workload)
{
	for (uint32_t index = 0; index < peers->count; index++)
		tell(&peers->neighbours[index], kind, accelerator, workload);
}

static void
tell_what_is_known(const struct fw_peers *peers, const struct neighbour *neighbour)
{
	const uint32_t workloads = peers->workloads;

	for (uint32_t entry = 0; entry < peers->pod->accelerator_count * workloads; entry++) {
		if (peers->known[entry] != FW_UNPREPARED)
			tell(neighbour, peers->known[entry], entry / workloads, entry % workloads);
	}
}

void
fw_peers_publish(struct fw_peers *peers, uint32_t accelerator, uint32_t workload,
		 enum fw_progress progress)
{
	peers->known[accelerator * peers->workloads + workload] = progress;
	if (peers->open)
		tell_all(peers, progress, accelerator, workload);
}

/* Whether a link that leads toward the accelerator has brought news of it. */
static bool
is_vouched_for(const struct fw_peers *peers, uint32_t accelerator)
{
	const uint32_t first = accelerator * peers->workloads;

	for (uint32_t index = 0; index < peers->count; index++) {
		const struct neighbour *neighbour = &peers->neighbours[index];

		if (neighbour->heard == NULL || !fw_id_set_has(&neighbour->leads_to, accelerator))
			continue;
		for (uint32_t entry = first; entry < first + peers->workloads; entry++) {
			if (neighbour->heard[entry] != FW_UNPREPARED)
				return true;
		}
	}
	return false;
}

static void
forget_unless_vouched_for(struct fw_peers *peers, uint32_t accelerator, fw_time now)
{
	uint8_t *known = peers->known + accelerator * peers->workloads;
	bool was_known = false;

	for (uint32_t workload = 0; workload < peers->workloads; workload++)
		was_known |= known[workload] != FW_UNPREPARED;
	if (!was_known || is_vouched_for(peers, accelerator))
		return;
	memset(known, FW_UNPREPARED, peers->workloads);
	if (peers->open)
		tell_all(peers, NOTICE_WITHDRAWN, accelerator, 0);
	peers->listener->left(peers->listener, accelerator, now);
}

/* One link no longer vouches for an accelerator. Unless another does, it has left. */
static void
withdraw(struct fw_peers *peers, struct neighbour *neighbour, uint32_t accelerator, fw_time now)
{
	if (neighbour->heard == NULL || accelerator >= peers->pod->accelerator_count)
		return;
	memset(neighbour->heard + accelerator * peers->workloads, FW_UNPREPARED, peers->workloads);
	if (fw_id_set_has(&neighbour->leads_to, accelerator))
		forget_unless_vouched_for(peers, accelerator, now);
}

static void
withdraw_all(struct fw_peers *peers, struct neighbour *neighbour, fw_time now)
{
	neighbour->linked = false;
	neighbour->silent_since = FW_NEVER;
	for (uint32_t accelerator = 0; accelerator < peers->pod->accelerator_count; accelerator++)
		withdraw(peers, neighbour, accelerator, now);
}

void
fw_peers_link_fell_silent(struct fw_peers *peers, const struct fw_end *end, fw_time now)
{
	struct neighbour *neighbour = neighbour_at(peers, end);

	if (neighbour == NULL)
		return;
	neighbour->up = neighbour->linked = false;
	neighbour->silent_since = now;
}

fw_time
fw_peers_forget_silent(struct fw_peers *peers, fw_time timeout, fw_time now)
{
	fw_time due = FW_NEVER;

	for (uint32_t index = 0; index < peers->count; index++) {
		struct neighbour *neighbour = &peers->neighbours[index];

		if (neighbour->silent_since == FW_NEVER)
			continue;
		if (now >= neighbour->silent_since + timeout)
			withdraw_all(peers, neighbour, now);
		else
			due = FW_MIN(due, neighbour->silent_since + timeout);
	}
	return due;
}

void
fw_peers_link_changed(struct fw_peers *peers, const struct fw_end *end, bool up, fw_time now)
{
	struct neighbour *neighbour = neighbour_at(peers, end);

	if (neighbour == NULL)
		return;
	neighbour->up = up;
	/* One that is back may be a new process. It says again all that still holds. */
	if (!up || neighbour->silent_since != FW_NEVER)
		withdraw_all(peers, neighbour, now);
	if (!up)
		return;
	fw_end_order(end, FW_ORDER_DISREGARD, false);
	if (peers->linked)
		tell(neighbour, NOTICE_LINKED, 0, 0);
	if (peers->open)
		tell_what_is_known(peers, neighbour);
	if (peers->under_way)
		tell(neighbour, NOTICE_UNDER_WAY, 0, 0);
}

static void
learn(struct fw_peers *peers, struct neighbour *neighbour, uint32_t accelerator, uint32_t workload,
      enum fw_progress progress, fw_time now)
{
	const struct fw_pod *pod = peers->pod;
	const uint32_t entry = accelerator * peers->workloads + workload;

	if (workload >= peers->workloads || accelerator >= pod->accelerator_count)
		return;
	if (neighbour->heard == NULL)
		neighbour->heard = fw_calloc(pod->accelerator_count, peers->workloads);
	/* It is kept in any case: the neighbour may have seen a fault a moment before us. */
	neighbour->heard[entry] = progress;
	if (progress > peers->known[entry] && fw_id_set_has(&neighbour->leads_to, accelerator)) {
		fw_peers_publish(peers, accelerator, workload, progress);
		if (workload < pod->workload_count)
			peers->listener->progressed(peers->listener, accelerator, workload,
						    progress, now);
	}
}

void
fw_peers_hear(struct fw_peers *peers, const struct fw_end *end, uint32_t notice, fw_time now)
{
	struct neighbour *neighbour = neighbour_at(peers, end);
	const uint32_t accelerator = fw_get_bits(notice, NOTICE_ACCELERATOR);
	const unsigned int kind = fw_get_bits(notice, NOTICE_KIND);

	if (neighbour == NULL)
		return;
	if (kind == NOTICE_PREPARED || kind == NOTICE_FINISHED) {
		learn(peers, neighbour, accelerator, fw_get_bits(notice, NOTICE_WORKLOAD), kind,
		      now);
	} else if (kind == NOTICE_WITHDRAWN) {
		withdraw(peers, neighbour, accelerator, now);
	} else if (kind == NOTICE_LINKED) {
		neighbour->linked = true;
	} else if (kind == NOTICE_UNDER_WAY) {
		peers->came_late = true;
	} else if (kind == NOTICE_LEAVING) {
		fw_end_order(end, FW_ORDER_DISREGARD, true);
		withdraw_all(peers, neighbour, now);
	}
}

void
fw_peers_avoid(struct fw_peers *peers, const bool *dead, fw_time now)
{
	const uint32_t accelerators = peers->pod->accelerator_count, workloads = peers->workloads;
	bool was_cut_off[FW_MAX_ACCELERATORS];

	if (peers->count == 0)
		return;
	memcpy(was_cut_off, peers->cut_off, sizeof(was_cut_off));
	find_directions(peers, dead);
	for (uint32_t index = 0; index < peers->count; index++) {
		struct neighbour *neighbour = &peers->neighbours[index];

		for (uint32_t entry = 0;
		     neighbour->heard != NULL && entry < accelerators * workloads; entry++)
			learn(peers, neighbour, entry / workloads, entry % workloads,
			      neighbour->heard[entry], now);
	}
	/* One that was out of reach has to show that it is still there. */
	for (uint32_t accelerator = 0; accelerator < accelerators; accelerator++) {
		if (was_cut_off[accelerator] && !peers->cut_off[accelerator])
			forget_unless_vouched_for(peers, accelerator, now);
	}
	if (peers->open)
		fw_peers_open(peers);
}

bool
fw_peers_is_cut_off(const struct fw_peers *peers, uint32_t accelerator)
{
	return peers->cut_off[accelerator];
}

void
fw_peers_say_linked(struct fw_peers *peers)
{
	peers->linked = true;
	tell_all(peers, NOTICE_LINKED, 0, 0);
}

bool
fw_peers_heard_linked(const struct fw_peers *peers, const struct fw_end *end)
{
	const struct neighbour *neighbour = neighbour_at(peers, end);

	return neighbour == NULL || neighbour->linked;
}

void
fw_peers_open(struct fw_peers *peers)
{
	peers->open = true;
	for (uint32_t index = 0; index < peers->count; index++)
		tell_what_is_known(peers, &peers->neighbours[index]);
}

void
fw_peers_set_under_way(struct fw_peers *peers)
{
	peers->under_way = true;
}

bool
fw_peers_are_under_way(const struct fw_peers *peers)
{
	return peers->came_late;
}

void
fw_peers_leave(struct fw_peers *peers)
{
	tell_all(peers, NOTICE_LEAVING, 0, 0);
	peers->linked = peers->open = peers->under_way = false;
}
