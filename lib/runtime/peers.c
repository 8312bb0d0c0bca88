/* SPDX-License-Identifier: Apache-2.0 */
/* Sends, receives and relays the notices between processes, under the runtime's lock. */
#include "runtime/peers.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "pod/graph.h"
#include "ualink/dl/message.h"

#define NOTICE_KIND 22, 20
#define NOTICE_ACCELERATOR 19, 10 /* its position in the pod */
#define NOTICE_WORKLOAD 9, 0

/* A switch that only serves may have a file without the workloads, and must still relay. */
#define FEWEST_RELAYED 64

enum notice_kind {
	NOTICE_WITHDRAWN, /* all that was said of the accelerator */
	NOTICE_PREPARED = FW_PREPARED,
	NOTICE_FINISHED = FW_FINISHED,
	NOTICE_READY,
	NOTICE_LEAVING,
	NOTICE_UNDER_WAY,
};

struct fw_neighbour {
	struct fw_end *end;
	bool up, ready;
	fw_time silent_since;	   /* its link is down, and it may only be paused; or FW_NEVER */
	struct fw_id_set leads_to; /* positions of accelerators that are nearer by this link */
	uint8_t *heard;		   /* as `known`; NULL until it has sent progress */
};

static void
find_directions(struct fw_peers *peers, const bool *dead)
{
	const struct fw_pod *pod = peers->pod;
	struct fw_bfs bfs = {.pod = pod, .dead = dead};

	for (uint32_t index = 0; index < peers->count; index++)
		peers->neighbours[index].leads_to = (struct fw_id_set){0};
	for (uint32_t accelerator = 0; accelerator < pod->accelerator_count; accelerator++) {
		uint32_t nearest = FW_NONE;

		fw_bfs_run(&bfs, accelerator, 1);
		for (uint32_t index = 0; index < peers->context_count; index++)
			nearest =
				FW_MIN(nearest,
				       bfs.distance[fw_context_node_index(peers->contexts[index])]);
		peers->cut_off[accelerator] = nearest == FW_NONE;
		for (uint32_t index = 0; index < peers->count; index++) {
			struct fw_neighbour *neighbour = &peers->neighbours[index];
			const struct fw_end *end = neighbour->end;

			if (bfs.distance[end->config->nodes[!end->side]] < nearest &&
			    !dead[end->config - pod->links])
				fw_id_set_add(&neighbour->leads_to, accelerator);
		}
	}
}

void
fw_peers_init(struct fw_peers *peers, const struct fw_pod *pod, struct fw_context *const *contexts,
	      uint32_t context_count)
{
	*peers =
		(struct fw_peers){.pod = pod, .contexts = contexts, .context_count = context_count};
	peers->neighbours = fw_calloc(pod->link_count, sizeof(*peers->neighbours));
	peers->neighbour_of_link = fw_calloc(pod->link_count, sizeof(*peers->neighbour_of_link));
	fw_peers_listen(peers, NULL, 0, false);
	for (uint32_t index = 0; index < context_count; index++) {
		for (uint32_t number = 0; number < contexts[index]->end_count; number++) {
			struct fw_end *end = &contexts[index]->ends[number];

			if (end->peer != NULL ||
			    pod->nodes[end->config->nodes[!end->side]].kind == FW_NODE_EXTERNAL)
				continue;
			peers->neighbours[peers->count] =
				(struct fw_neighbour){.end = end, .silent_since = FW_NEVER};
			peers->neighbour_of_link[end->config - pod->links] =
				&peers->neighbours[peers->count++];
		}
	}
}

void
fw_peers_listen(struct fw_peers *peers, struct fw_peer_listener *listener, uint32_t workloads,
		bool hold)
{
	peers->listener = listener;
	peers->workloads = FW_MAX(workloads, FEWEST_RELAYED);
	peers->ready = peers->relaying = !hold;
	free(peers->known);
	peers->known = fw_calloc(peers->pod->accelerator_count, peers->workloads);
}

void
fw_peers_free(struct fw_peers *peers)
{
	for (uint32_t index = 0; index < peers->count; index++)
		free(peers->neighbours[index].heard);
	free(peers->neighbours);
	free(peers->neighbour_of_link);
	free(peers->known);
}

static struct fw_neighbour *
neighbour_at(const struct fw_peers *peers, const struct fw_end *end)
{
	return peers->neighbour_of_link[end->config - peers->pod->links];
}

/* On the worker. If the link is down, all is said again when it is up. */
static void
post_notice(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	fw_link_post(rpc->end->link, FW_DL_NOTICE | fw_put_bits(rpc->value, FW_DL_NOTICE_VALUE));
}

/* On the worker. */
static void
set_leaving(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	rpc->end->link->peer_is_leaving = rpc->value;
}

static void
tell(const struct fw_neighbour *neighbour, unsigned int kind, uint32_t accelerator,
     uint32_t workload)
{
	const uint32_t notice = fw_put_bits(kind, NOTICE_KIND) |
				fw_put_bits(accelerator, NOTICE_ACCELERATOR) |
				fw_put_bits(workload, NOTICE_WORKLOAD);

	if (neighbour->up &&
	    !(kind <= NOTICE_FINISHED && fw_id_set_has(&neighbour->leads_to, accelerator)))
		fw_context_call(neighbour->end->context,
				(struct fw_rpc){post_notice, neighbour->end, .value = notice});
}

static void
tell_all(const struct fw_peers *peers, unsigned int kind, uint32_t accelerator, uint32_t workload)
{
	for (uint32_t index = 0; index < peers->count; index++)
		tell(&peers->neighbours[index], kind, accelerator, workload);
}

static void
tell_what_is_known(const struct fw_peers *peers, const struct fw_neighbour *neighbour)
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
	if (peers->relaying)
		tell_all(peers, progress, accelerator, workload);
}

/* Whether a link that leads toward the accelerator has reported its progress. */
static bool
is_heard_of(const struct fw_peers *peers, uint32_t accelerator)
{
	const uint32_t first = accelerator * peers->workloads;

	for (uint32_t index = 0; index < peers->count; index++) {
		const struct fw_neighbour *neighbour = &peers->neighbours[index];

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
forget_unless_heard(struct fw_peers *peers, uint32_t accelerator, fw_time now)
{
	uint8_t *known = peers->known + accelerator * peers->workloads;
	bool was_known = false;

	for (uint32_t workload = 0; workload < peers->workloads; workload++)
		was_known |= known[workload] != FW_UNPREPARED;
	if (!was_known || is_heard_of(peers, accelerator))
		return;
	memset(known, FW_UNPREPARED, peers->workloads);
	if (peers->relaying)
		tell_all(peers, NOTICE_WITHDRAWN, accelerator, 0);
	if (peers->listener != NULL)
		peers->listener->left(peers->listener, accelerator, now);
}

/* One link no longer reports an accelerator. Unless another does, it has left. */
static void
withdraw(struct fw_peers *peers, struct fw_neighbour *neighbour, uint32_t accelerator, fw_time now)
{
	if (neighbour->heard == NULL || accelerator >= peers->pod->accelerator_count)
		return;
	memset(neighbour->heard + accelerator * peers->workloads, FW_UNPREPARED, peers->workloads);
	if (fw_id_set_has(&neighbour->leads_to, accelerator))
		forget_unless_heard(peers, accelerator, now);
}

static void
withdraw_all(struct fw_peers *peers, struct fw_neighbour *neighbour, fw_time now)
{
	neighbour->ready = false;
	neighbour->silent_since = FW_NEVER;
	for (uint32_t accelerator = 0; accelerator < peers->pod->accelerator_count; accelerator++)
		withdraw(peers, neighbour, accelerator, now);
}

void
fw_peers_link_fell_silent(struct fw_peers *peers, const struct fw_end *end, fw_time now)
{
	struct fw_neighbour *neighbour = neighbour_at(peers, end);

	if (neighbour == NULL)
		return;
	neighbour->up = neighbour->ready = false;
	neighbour->silent_since = now;
}

fw_time
fw_peers_forget_silent(struct fw_peers *peers, fw_time timeout, fw_time now)
{
	fw_time due = FW_NEVER;

	for (uint32_t index = 0; index < peers->count; index++) {
		struct fw_neighbour *neighbour = &peers->neighbours[index];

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
fw_peers_link_changed(struct fw_peers *peers, struct fw_end *end, bool up, fw_time now)
{
	struct fw_neighbour *neighbour = neighbour_at(peers, end);

	if (neighbour == NULL)
		return;
	neighbour->up = up;
	/* One that is back may be a new process. It says again all that still holds. */
	if (!up || neighbour->silent_since != FW_NEVER)
		withdraw_all(peers, neighbour, now);
	if (!up)
		return;
	fw_context_call(end->context, (struct fw_rpc){set_leaving, end, .value = false});
	if (peers->ready)
		tell(neighbour, NOTICE_READY, 0, 0);
	if (peers->relaying)
		tell_what_is_known(peers, neighbour);
	if (peers->under_way)
		tell(neighbour, NOTICE_UNDER_WAY, 0, 0);
}

static void
learn(struct fw_peers *peers, struct fw_neighbour *neighbour, uint32_t accelerator,
      uint32_t workload, enum fw_progress progress, fw_time now)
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
		if (peers->listener != NULL)
			peers->listener->progressed(peers->listener, accelerator, workload,
						    progress, now);
	}
}

void
fw_peers_receive(struct fw_peers *peers, struct fw_end *end, uint32_t notice, fw_time now)
{
	struct fw_neighbour *neighbour = neighbour_at(peers, end);
	const uint32_t accelerator = fw_get_bits(notice, NOTICE_ACCELERATOR);
	const unsigned int kind = fw_get_bits(notice, NOTICE_KIND);

	if (neighbour == NULL)
		return;
	if (kind == NOTICE_PREPARED || kind == NOTICE_FINISHED) {
		peers->heard_progress = true;
		learn(peers, neighbour, accelerator, fw_get_bits(notice, NOTICE_WORKLOAD), kind,
		      now);
	} else if (kind == NOTICE_WITHDRAWN) {
		withdraw(peers, neighbour, accelerator, now);
	} else if (kind == NOTICE_READY) {
		neighbour->ready = true;
	} else if (kind == NOTICE_UNDER_WAY) {
		peers->came_late = true;
	} else if (kind == NOTICE_LEAVING) {
		fw_context_call(end->context, (struct fw_rpc){set_leaving, end, .value = true});
		withdraw_all(peers, neighbour, now);
	}
}

void
fw_peers_reroute(struct fw_peers *peers, const bool *dead, fw_time now)
{
	const uint32_t accelerators = peers->pod->accelerator_count, workloads = peers->workloads;
	bool was_cut_off[FW_MAX_ACCELERATORS];

	if (peers->count == 0)
		return;
	memcpy(was_cut_off, peers->cut_off, sizeof(was_cut_off));
	find_directions(peers, dead);
	for (uint32_t index = 0; index < peers->count; index++) {
		struct fw_neighbour *neighbour = &peers->neighbours[index];

		for (uint32_t entry = 0;
		     neighbour->heard != NULL && entry < accelerators * workloads; entry++)
			learn(peers, neighbour, entry / workloads, entry % workloads,
			      neighbour->heard[entry], now);
	}
	/* One that was out of reach has to show that it is still there. */
	for (uint32_t accelerator = 0; accelerator < accelerators; accelerator++) {
		if (was_cut_off[accelerator] && !peers->cut_off[accelerator])
			forget_unless_heard(peers, accelerator, now);
	}
	if (peers->relaying)
		fw_peers_start_relaying(peers);
}

void
fw_peers_say_ready(struct fw_peers *peers)
{
	peers->ready = true;
	tell_all(peers, NOTICE_READY, 0, 0);
}

bool
fw_peers_is_ready(const struct fw_peers *peers, const struct fw_end *end)
{
	const struct fw_neighbour *neighbour = neighbour_at(peers, end);

	return neighbour == NULL || neighbour->ready;
}

void
fw_peers_start_relaying(struct fw_peers *peers)
{
	peers->relaying = true;
	for (uint32_t index = 0; index < peers->count; index++)
		tell_what_is_known(peers, &peers->neighbours[index]);
}

void
fw_peers_leave(struct fw_peers *peers)
{
	tell_all(peers, NOTICE_LEAVING, 0, 0);
	peers->ready = peers->relaying = peers->under_way = false;
}
