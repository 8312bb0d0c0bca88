/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps an engine's collective keys and its tunnels, on the engine's worker. There is a tunnel for
 * each port and secure vpod that has used it. A transaction's ID says whose it is, so a trunk can
 * serve vpods with different keys or none.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/keys.h"
#include "security/node_keys.h"

#define NO_CLASS UINT8_MAX

struct fw_engine_tunnel {
	struct fw_tunnel tunnel;
	struct fw_engine_tunnel *next; /* of its port */
	uint32_t resets;	       /* of the tunnel, when the port's tags were last freed */
	uint8_t traffic_class[FW_CHANNELS];	  /* a stream keeps to one queue, for its order */
	struct fw_txn_list unsealed[FW_CHANNELS]; /* requests that wait for a hello's answer */
};

uint16_t
fw_engine_trunk_id(const struct fw_pod *pod, uint16_t member)
{
	const struct fw_vpod *vpod = fw_pod_secure_vpod(pod, member);

	return vpod == NULL ? member : fw_id_set_next(&vpod->members, 0);
}

static void
drop_unsealed(struct fw_engine *engine, struct fw_engine_tunnel *own)
{
	for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
		engine->counters.engine_unsent += own->unsealed[vc].count;
		while (own->unsealed[vc].head != NULL)
			fw_engine_recycle(engine, fw_txn_pop(&own->unsealed[vc]));
	}
	own->resets = own->tunnel.resets;
}

/* The port's tags are all freed when its link restarts. */
static void
follow_link(struct fw_engine *engine, struct fw_engine_tunnel *own)
{
	if (fw_tunnel_follow_link(&own->tunnel,
				  fw_port_session(fw_engine_port_state(engine, own->tunnel.port)),
				  fw_engine_port_is_suspect(engine, own->tunnel.port)))
		drop_unsealed(engine, own);
}

static struct fw_engine_tunnel *
tunnel_for(struct fw_engine *engine, uint16_t port, uint16_t id)
{
	struct fw_engine_tunnel *own = engine->tunnels[port];

	while (own != NULL && own->tunnel.id != id)
		own = own->next;
	if (fw_unlikely(own == NULL)) {
		own = fw_calloc(1, sizeof(*own));
		fw_tunnel_init(&own->tunnel, engine->node, port, id,
			       engine->keys[fw_engine_trunk_id(engine->node->pod, id)]);
		memset(own->traffic_class, NO_CLASS, sizeof(own->traffic_class));
		own->next = engine->tunnels[port];
		engine->tunnels[port] = own;
	}
	follow_link(engine, own);
	return own;
}

const struct fw_tunnel *
fw_engine_tunnel(struct fw_engine *engine, uint16_t port, uint16_t id)
{
	return &tunnel_for(engine, port, id)->tunnel;
}

static void
send_in_class(struct fw_engine *engine, struct fw_engine_tunnel *own, struct fw_txn *txn)
{
	uint8_t *class = &own->traffic_class[txn->header.vc];

	if (fw_unlikely(*class >= engine->node->config->pipeline->schedule.class_count))
		*class = txn->header.traffic_class;
	txn->header.traffic_class = *class;
	engine->host->send(engine->host, txn, own->tunnel.port);
}

static void
seal_and_send(struct fw_engine *engine, struct fw_engine_tunnel *own, struct fw_txn *txn)
{
	if (fw_likely(fw_tunnel_seal(&own->tunnel, txn))) {
		send_in_class(engine, own, txn);
		return;
	}
	engine->counters.engine_keyless++;
	engine->host->release(engine->host, txn);
}

static void
send_hello(struct fw_engine *engine, struct fw_engine_tunnel *own, uint8_t vc)
{
	const struct fw_txn *waiting = own->unsealed[vc].head;
	struct fw_txn *request = fw_engine_buffer(
		engine, own->tunnel.id, vc,
		waiting != NULL ? waiting->header.traffic_class
				: engine->node->config->pipeline->schedule.default_class);

	request->header.tag = FW_FIRST_ENGINE_TAG;
	fw_tunnel_build_hello(&own->tunnel, request);
	send_in_class(engine, own, request);
}

/* Acts on whatever has changed in a tunnel. It frees no job. */
static void
poll_tunnel(struct fw_engine *engine, struct fw_engine_tunnel *own)
{
	struct fw_tunnel *tunnel = &own->tunnel;

	while (tunnel->due <= engine->node->now) {
		const unsigned int hellos = fw_tunnel_poll(tunnel);

		if (own->resets != tunnel->resets) {
			drop_unsealed(engine, own);
			fw_engine_abandon(engine, tunnel->port, tunnel->id);
			engine->links_changed = true;
		}
		for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
			if (hellos >> vc & 1)
				send_hello(engine, own, vc);
			while (own->unsealed[vc].head != NULL && fw_tunnel_is_ready(tunnel, vc))
				seal_and_send(engine, own, fw_txn_pop(&own->unsealed[vc]));
		}
	}
	engine->tunnels_due = FW_MIN(engine->tunnels_due, tunnel->due);
}

void
fw_engine_send_sealed(struct fw_engine *engine, struct fw_txn *txn, uint16_t port)
{
	struct fw_engine_tunnel *own = tunnel_for(engine, port, txn->header.src);

	if (txn->header.kind == FW_REQUEST && !fw_tunnel_is_ready(&own->tunnel, txn->header.vc))
		fw_txn_append(&own->unsealed[txn->header.vc], txn);
	else
		seal_and_send(engine, own, txn);
	engine->tunnels_due = FW_MIN(engine->tunnels_due, own->tunnel.due);
}

/* A member has its own ID, and a trunk one for each vpod. */
static bool
is_of_its_port(const struct fw_engine *engine, const struct fw_txn *txn)
{
	const uint16_t id = engine->id_at_port[txn->credit.port];

	return txn->header.src ==
	       (id == FW_TRUNK ? fw_engine_trunk_id(engine->node->pod, txn->header.src) : id);
}

bool
fw_engine_open(struct fw_engine *engine, struct fw_txn *txn)
{
	struct fw_engine_tunnel *own =
		is_of_its_port(engine, txn) ? tunnel_for(engine, txn->credit.port, txn->header.src)
					    : NULL;
	const enum fw_opening opening =
		own == NULL ? FW_KEYLESS : fw_tunnel_open(&own->tunnel, txn);

	if (fw_likely(opening == FW_OPENED))
		return true;
	engine->counters.engine_keyless += opening == FW_KEYLESS;
	engine->counters.engine_integrity_failures += opening == FW_FORGED;
	if (opening == FW_IS_HELLO) {
		engine->counters.engine_refused_hellos += !fw_tunnel_answer(&own->tunnel, txn);
		send_in_class(engine, own, txn);
	} else {
		engine->host->release(engine->host, txn);
	}
	if (own != NULL)
		poll_tunnel(engine, own);
	return false;
}

void
fw_engine_poll_tunnels(struct fw_engine *engine)
{
	engine->tunnels_due = FW_NEVER;
	for (uint32_t port = 0; port < engine->node->config->links.count; port++) {
		for (struct fw_engine_tunnel *own = engine->tunnels[port]; own != NULL;
		     own = own->next) {
			follow_link(engine, own);
			poll_tunnel(engine, own);
		}
	}
}

static void
take_key(struct fw_engine *engine, uint32_t vpod)
{
	const struct fw_key *key = fw_node_keys_collective(engine->node->keys, vpod);
	const uint32_t id = fw_id_set_next(&engine->node->pod->vpods[vpod].members, 0);

	if (key == NULL || id == FW_NONE)
		return;
	if (engine->keys[id] == NULL)
		engine->keys[id] = fw_vpod_keys_create(key);
	else
		fw_vpod_keys_rotate(engine->keys[id], key);
}

void
fw_engine_rekey(struct fw_engine *engine, struct fw_node_keys *keys, uint32_t vpod)
{
	const struct fw_pod *pod = engine->node->pod;

	engine->node->keys = keys;
	for (uint32_t index = 0; index < pod->vpod_count; index++) {
		if (vpod == FW_NONE || vpod == index)
			take_key(engine, index);
	}
	for (uint32_t port = 0; port < engine->node->config->links.count; port++) {
		for (struct fw_engine_tunnel *own = engine->tunnels[port]; own != NULL;
		     own = own->next) {
			if (vpod != FW_NONE && pod->vpod_of_id[own->tunnel.id] != vpod)
				continue;
			follow_link(engine, own);
			own->tunnel.keys = engine->keys[fw_engine_trunk_id(pod, own->tunnel.id)];
			fw_tunnel_rekey(&own->tunnel);
			poll_tunnel(engine, own);
		}
	}
}

void
fw_engine_init_keys(struct fw_engine *engine)
{
	engine->tunnels = fw_calloc(engine->node->config->links.count, sizeof(*engine->tunnels));
	engine->tunnels_due = FW_NEVER;
	fw_engine_rekey(engine, engine->node->keys, FW_NONE);
}

void
fw_engine_free_keys(struct fw_engine *engine)
{
	for (uint32_t port = 0; port < engine->node->config->links.count; port++) {
		for (struct fw_engine_tunnel *own; (own = engine->tunnels[port]) != NULL;
		     free(own)) {
			engine->tunnels[port] = own->next;
			fw_tunnel_free(&own->tunnel);
		}
	}
	for (uint32_t id = 0; id < FW_MAX_ACCELERATORS; id++)
		fw_vpod_keys_destroy(engine->keys[id]);
	free(engine->tunnels);
}
