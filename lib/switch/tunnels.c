/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Opens and seals an engine's traffic, on the worker of the core that has the link. A transaction's
 * ID says whose it is, so a trunk can serve vpods with different keys or none.
 */
#include "switch/tunnels.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "security/node_keys.h"
#include "switch/receipts.h"

#define NO_CLASS UINT8_MAX

struct fw_tunnel_end {
	struct fw_circuit circuit;
	uint32_t resets;		    /* of its tunnel, when it last looked */
	struct fw_txn_list waiting;	    /* requests, of which the first lacks a key */
	uint8_t traffic_class[FW_CHANNELS]; /* a sealed stream keeps to one queue, for its order */
};

static struct fw_tunnel_end *
end_of(struct fw_circuit *circuit)
{
	return FW_CONTAINER(circuit, struct fw_tunnel_end, circuit);
}

static struct fw_switch_core *
core_of(const struct fw_circuit *circuit)
{
	return fw_switch_core_of(circuit->owner->node);
}

static void
pass_to_engine(struct fw_switch_core *core, struct fw_txn *txn)
{
	txn->own_tag = fw_engine_stamp(core->owner->engine, txn->credit.port, txn->header.src);
	if (core->number == FW_ENGINE_CORE)
		fw_engine_take(core->owner->engine, txn);
	else
		fw_hand_over(core, txn, FW_ENGINE_CORE, FW_FOR_THE_ENGINE);
}

static void
take_opened(struct fw_circuit *circuit, struct fw_txn *txn)
{
	/* The keys for a member's results are made while the others join. */
	if (txn->header.kind == FW_REQUEST)
		fw_tunnel_is_ready(circuit->tunnel, txn->header.vc);
	pass_to_engine(core_of(circuit), txn);
}

/* Sends a hello, its answer, or what has been sealed. */
static void
send(struct fw_circuit *circuit, struct fw_txn *txn)
{
	const struct fw_schedule *schedule = &circuit->owner->node->config->pipeline->schedule;
	struct fw_tunnel_end *end = end_of(circuit);
	uint8_t *class = &end->traffic_class[txn->header.vc];

	if (fw_unlikely(*class >= schedule->class_count)) {
		if (!fw_txn_is_hello(&txn->header))
			*class = txn->header.traffic_class;
		else if (end->waiting.head != NULL)
			*class = end->waiting.head->header.traffic_class;
		else
			*class = schedule->default_class;
	}
	txn->header.traffic_class = *class;
	if (fw_likely(circuit->is_up))
		fw_link_send(circuit->owner->node->link_at[circuit->port], txn);
	else
		fw_switch_drop_for_engine(core_of(circuit), txn);
}

void
fw_switch_release_for(struct fw_circuit *circuit, struct fw_txn *txn)
{
	fw_return_buffer(core_of(circuit), txn);
}

void
fw_switch_split_for(struct fw_circuit *circuit, struct fw_txn *run, struct fw_txn_list *singles)
{
	fw_switch_split(core_of(circuit), run, singles);
}

/* Returns whether its tunnel has begun anew since the last call. Then nothing that waits is wanted.
 */
static bool
note_reset(struct fw_tunnel_end *end)
{
	if (fw_likely(end->resets == end->circuit.tunnel->resets))
		return false;
	end->resets = end->circuit.tunnel->resets;
	end->circuit.owner->unsent += end->waiting.count;
	while (end->waiting.head != NULL)
		fw_switch_release_for(&end->circuit, fw_txn_pop(&end->waiting));
	return true;
}

/* The engine sees for itself when a link starts again, so it is not told of that reset. */
static void
follow_link(struct fw_tunnel_end *end)
{
	const uint32_t state = fw_port_read(&core_of(&end->circuit)->next_hops, end->circuit.port);

	fw_circuit_follow(&end->circuit, fw_port_session(state), fw_get_bits(state, FW_PORT_UP),
			  fw_port_state_is_suspect(state));
	note_reset(end);
}

static const struct fw_vpod_keys *
keys_for(const struct fw_switch_core *core, uint16_t id)
{
	return core->tunnels->keys[fw_engine_trunk_id(core->node.pod, id)];
}

/* It is made when it is first needed. NULL in an open vpod. */
static struct fw_tunnel_end *
find_end(struct fw_switch_core *core, uint16_t port, uint16_t id)
{
	struct fw_tunnel_end **end = &core->tunnels->ends[port][id];

	if (fw_pod_secure_vpod(core->node.pod, id) == NULL)
		return NULL;
	if (fw_unlikely(*end == NULL)) {
		*end = fw_calloc(1, sizeof(**end));
		fw_circuit_init(&(*end)->circuit, &core->tunnels->owner, port, id,
				keys_for(core, id));
		memset((*end)->traffic_class, NO_CLASS, sizeof((*end)->traffic_class));
	}
	follow_link(*end);
	return *end;
}

/* The engine's runs share their blocks, which lie in a row. False if there is no room for a copy.
 */
static bool
copy_blocks(struct fw_switch_core *core, struct fw_txn *run)
{
	struct fw_slab_pool *slabs = &core->node.pool.slabs;
	const uint32_t count = run->header.run_length;
	uint8_t *copy = fw_slab_room(slabs, count * FW_BLOCK);
	fw_run_item distance;

	if (copy == NULL)
		return false;
	memcpy(copy, fw_run_data(run, 0), count * FW_BLOCK);
	fw_slab_take(slabs, copy + count * FW_BLOCK, count);
	distance =
		fw_item_place(slabs->current, copy) - fw_item_place(run->slab, fw_run_data(run, 0));
	for (uint32_t index = 0; index < count; index++)
		run->items[index] += distance;
	fw_send_receipt(
		core, FW_ENGINE_CORE,
		&(struct fw_receipt){.slab = run->slab, .credit = run->credit, .count = count});
	run->slab = slabs->current;
	return true;
}

static void
seal_request(struct fw_circuit *circuit, struct fw_txn *request)
{
	struct fw_txn_list singles = {0};

	if (fw_txn_is_run(request) && copy_blocks(core_of(circuit), request))
		fw_circuit_send(circuit, request);
	else
		fw_switch_split_for(circuit, request, &singles);
	FW_TXN_FOREACH(single, &singles)
		fw_circuit_send(circuit, single);
}

static void
poll_end(struct fw_tunnel_end *end)
{
	struct fw_switch_core *core = core_of(&end->circuit);
	struct fw_circuit *circuit = &end->circuit;

	for (;; fw_circuit_poll(circuit)) {
		if (note_reset(end)) {
			fw_engine_note_reset(core->owner->engine, circuit->port, circuit->id,
					     circuit->tunnel->is_refused);
			fw_switch_alert_engine(core->owner);
		}
		while (end->waiting.head != NULL &&
		       fw_tunnel_is_ready(circuit->tunnel, end->waiting.head->header.vc))
			seal_request(circuit, fw_txn_pop(&end->waiting));
		if (circuit->tunnel->due > core->node.now)
			break;
	}
	core->tunnels->due = FW_MIN(core->tunnels->due, circuit->tunnel->due);
}

void
fw_tunnels_receive(struct fw_switch_core *core, struct fw_txn *txn)
{
	struct fw_tunnel_end *end = find_end(core, txn->credit.port, txn->header.src);

	if (end == NULL) {
		pass_to_engine(core, txn);
		return;
	}
	fw_circuit_receive(&end->circuit, txn);
	poll_end(end);
}

void
fw_tunnels_send(struct fw_switch_core *core, struct fw_txn *txn, uint16_t port)
{
	struct fw_tunnel_end *end = find_end(core, port, txn->header.src);

	/* If its link or tunnel has started anew while it waited, its tag means nothing now. */
	if (fw_unlikely(txn->own_tag !=
				fw_engine_stamp(core->owner->engine, port, txn->header.src) ||
			!fw_port_is_up(&core->next_hops, port))) {
		fw_switch_drop_for_engine(core, txn);
		return;
	}
	if (end == NULL) {
		fw_link_send(core->node.link_at[port], txn);
		return;
	}
	if (txn->header.kind == FW_REQUEST)
		fw_txn_append(&end->waiting, txn);
	else
		fw_circuit_send(&end->circuit, txn);
	poll_end(end);
}

void
fw_tunnels_poll(struct fw_switch_core *core)
{
	core->tunnels->due = FW_NEVER;
	FW_CIRCUIT_FOREACH(circuit, &core->tunnels->owner) {
		follow_link(end_of(circuit));
		poll_end(end_of(circuit));
	}
}

static void
take_key(struct fw_switch_core *core, uint32_t vpod)
{
	const struct fw_key *key = fw_node_keys_collective(core->node.keys, vpod);
	const uint32_t id = fw_id_set_next(&core->node.pod->vpods[vpod].members, 0);

	if (key == NULL || id == FW_NONE)
		return;
	if (core->tunnels->keys[id] == NULL)
		core->tunnels->keys[id] = fw_vpod_keys_create(key);
	else
		fw_vpod_keys_rotate(core->tunnels->keys[id], key);
}

void
fw_tunnels_rekey(struct fw_switch_core *core, struct fw_node_keys *keys, uint32_t vpod)
{
	const struct fw_pod *pod = core->node.pod;

	core->node.keys = keys;
	for (uint32_t index = 0; index < pod->vpod_count; index++) {
		if (vpod == FW_NONE || vpod == index)
			take_key(core, index);
	}
	FW_CIRCUIT_FOREACH(circuit, &core->tunnels->owner) {
		if (vpod != FW_NONE && pod->vpod_of_id[circuit->id] != vpod)
			continue;
		follow_link(end_of(circuit));
		circuit->tunnel->keys = keys_for(core, circuit->id);
		fw_tunnel_rekey(circuit->tunnel);
		poll_end(end_of(circuit));
	}
}

static size_t
table_bytes(const struct fw_switch_core *core)
{
	return FW_MAX(core->owner->config->links.count, 1) * sizeof(*core->tunnels->ends);
}

int
fw_tunnels_init(struct fw_switch_core *core, struct fw_error *error)
{
	static const struct fw_circuit_ops ops = {send, fw_switch_release_for, fw_switch_split_for,
						  .pass_on = take_opened};

	core->tunnels = fw_calloc(1, sizeof(*core->tunnels));
	core->tunnels->owner = (struct fw_circuit_owner){&ops, .node = &core->node};
	core->tunnels->ends = fw_reserve(table_bytes(core), error);
	fw_tunnels_rekey(core, core->node.keys, FW_NONE);
	return core->tunnels->ends == NULL ? -1 : 0;
}

void
fw_tunnels_free(struct fw_switch_core *core)
{
	if (core->tunnels == NULL)
		return;
	FW_CIRCUIT_FOREACH(circuit, &core->tunnels->owner) {
		fw_circuit_free(circuit);
		free(end_of(circuit));
	}
	for (uint32_t id = 0; id < FW_MAX_ACCELERATORS; id++)
		fw_vpod_keys_destroy(core->tunnels->keys[id]);
	fw_unreserve((void *)core->tunnels->ends, table_bytes(core));
	free(core->tunnels);
}
