/* SPDX-License-Identifier: Apache-2.0 */
/* Copies a context's counters on its worker, and adds copies up on any thread. */
#include "runtime/snapshot.h"

#include "base/alloc.h"

struct fw_context_snapshot *
fw_context_snapshot_create(const struct fw_context *context)
{
	struct fw_context_snapshot *copy =
		fw_calloc(1, sizeof(*copy) + context->end_count * sizeof(*copy->ends));

	copy->context = context;
	for (uint32_t index = 0; index < context->end_count; index++)
		copy->ends[index].state = FW_STATE_DOWN;
	return copy;
}

uint32_t
fw_link_queued(const struct fw_link *link)
{
	uint32_t count = 0;

	for (unsigned int left = link->egress.active; left != 0; left &= left - 1) {
		for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++)
			count += fw_fair_queue_length(
				&link->egress.classes[__builtin_ctz(left)].queues[kind]);
	}
	return count;
}

static enum fw_service_state
state_of(const struct fw_link *link, bool is_empty)
{
	if (!link->up)
		return FW_STATE_DOWN;
	if (link->usable != FW_ALL_KINDS)
		return FW_STATE_ISOLATED;
	if (link->suspect)
		return FW_STATE_SUSPECT;
	if (link->status.quarantined || link->peer_status.quarantined)
		return FW_STATE_QUARANTINED;
	if (link->drained)
		return is_empty ? FW_STATE_DRAINED : FW_STATE_DRAINING;
	return FW_STATE_UP;
}

static enum fw_limit
usual_limit(const struct fw_link_pacer *pacer, fw_time now)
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

static void
copy_end(struct fw_end_snapshot *copy, const struct fw_end *end, fw_time now)
{
	const struct fw_link *link = end->link;
	const bool crashed = end->context->crashed;

	*copy = (struct fw_end_snapshot){
		.counters.cable_lost_frames = end->incoming.frames_lost + end->outgoing.frames_lost,
		.counters.dead_frames = end->dead_frames,
		.counters.ring_dropped_frames = end->nic_drops,
		.counters.port_ignored_frames = end->port_ignored_frames,
		.lost_arriving = end->incoming.frames_lost,
		.is_empty = crashed || fw_link_is_emptied(link, link->node->now),
		.is_drained = link->status.drained || link->peer_status.drained,
		.halvings = link->halvings,
		.queued = fw_link_queued(link),
		.round_trip = link->clock.round_trip,
		.limit = link->pacer.limit,
		.usual_limit = usual_limit(&link->pacer, now),
	};
	memcpy(&copy->counters, &link->counters, sizeof(link->counters));
	copy->state = crashed ? FW_STATE_DOWN : state_of(link, copy->is_empty);
	if (copy->state < FW_STATE_SUSPECT ||
	    !fw_link_explain(link, copy->cause, sizeof(copy->cause)))
		copy->cause[0] = '\0';
}

static void
add_node(struct fw_node_snapshot *sum, const struct fw_node_snapshot *node)
{
	FW_COUNTERS_ADD(&sum->switched, &node->switched);
	FW_COUNTERS_ADD(&sum->engine, &node->engine);
	FW_COUNTERS_ADD(&sum->balanced, &node->balanced);
	FW_COUNTERS_ADD(&sum->accelerated, &node->accelerated);
}

void
fw_context_snapshot_take(struct fw_context_snapshot *copy, const struct fw_context *context,
			 fw_time now)
{
	const struct fw_balancer *balancer = fw_context_next_hops(context)->balancer;
	struct fw_node_snapshot *node = &copy->node;

	copy->at = now;
	copy->events_dropped = context->events_dropped;
	*node = (struct fw_node_snapshot){.crashed = context->crashed};
	if (context->accelerator != NULL) {
		node->accelerated = context->accelerator->counters;
	} else {
		node->switched = fw_context_switch_core(context)->counters;
		node->engine = fw_switch_engine_counters(fw_context_switch_core(context));
	}
	if (balancer != NULL && context->accelerator == NULL)
		node->balanced = balancer->counters;
	if (context->past != NULL)
		add_node(node, &context->past->node);
	for (uint32_t index = 0; index < context->end_count; index++) {
		copy_end(&copy->ends[index], &context->ends[index], now);
		if (context->past != NULL)
			fw_counters_add_bytes(&copy->ends[index].counters,
					      &context->past->ends[index].counters,
					      sizeof(struct fw_link_counters));
	}
}

static void
add_end(struct fw_link_snapshot *link, const struct fw_end *end, const struct fw_end_snapshot *copy)
{
	struct fw_direction_snapshot *own = &link->ends[end->side], *far = &link->ends[!end->side];

	link->local = true;
	link->state = FW_MAX(link->state, copy->state);
	if (link->state == FW_STATE_DRAINED &&
	    !(copy->is_empty && (far->end == NULL || far->end->is_empty)))
		link->state = FW_STATE_DRAINING;
	FW_COUNTERS_ADD(&link->counters, &copy->counters);
	own->end = copy;
	own->flits = copy->counters.payload_flits;
	own->round_trip = copy->round_trip;
	own->frames_lost += copy->counters.cable_lost_frames - copy->lost_arriving;
	/* A gap is at least one frame, and is all that shows of a loss on a real wire. */
	far->frames_lost += FW_MAX(copy->lost_arriving, copy->counters.gaps);
	if (end->peer == NULL) {
		far->flits = copy->counters.accepted_flits;
		far->round_trip = copy->round_trip;
	}
}

void
fw_context_snapshot_add(const struct fw_context_snapshot *copy, struct fw_link_snapshot *links,
			struct fw_node_snapshot *nodes)
{
	const struct fw_context *context = copy->context;
	struct fw_node_snapshot *node = &nodes[fw_context_node_index(context)];

	node->local = true;
	node->crashed |= copy->node.crashed;
	add_node(node, &copy->node);
	for (uint32_t index = 0; index < context->end_count; index++)
		add_end(&links[context->ends[index].config - context->pod->links],
			&context->ends[index], &copy->ends[index]);
}
