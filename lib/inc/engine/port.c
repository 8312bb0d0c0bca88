/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Sends an engine's traffic by its ports, on the engine's worker. Each port has its own tags, and a
 * queue for requests that find none free. It also has a tunnel for each secure vpod that has used
 * it. A transaction's ID says whose it is, so a trunk can serve vpods with different keys or none.
 */
#include "inc/engine/port.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "security/node_keys.h"

#define TAGS (FW_TAGS - FW_FIRST_ENGINE_TAG)
#define NO_CLASS UINT8_MAX

struct waiting_request {
	struct fw_txn *request;
	struct fw_pending pending;
};

struct fw_engine_tags {
	uint8_t session; /* of the link, when its tags were last all free */
	uint32_t unused_count;
	struct fw_fifo waiting;
	uint16_t unused[TAGS];
	uint16_t ids[TAGS]; /* of the requests: no other vpod may answer them */
	struct fw_pending pending[TAGS];
};

struct fw_engine_tunnel {
	struct fw_tunnel tunnel;
	struct fw_engine_tunnel *next;		  /* of its port */
	uint8_t traffic_class[FW_CHANNELS];	  /* a stream keeps to one queue, for its order */
	struct fw_txn_list unsealed[FW_CHANNELS]; /* requests that wait for a hello's answer */
};

static void
discard(struct fw_engine *engine, struct fw_txn *request)
{
	engine->counters.engine_unsent++;
	fw_engine_recycle(engine, request);
}

static __attribute__((noinline)) void
free_all_tags(struct fw_engine *engine, struct fw_engine_tags *tags, uint8_t session)
{
	for (; tags->waiting.count > 0; fw_fifo_drop(&tags->waiting, 1))
		discard(engine, ((struct waiting_request *)fw_fifo_at(&tags->waiting, 0))->request);
	for (uint32_t tag = 0; tag < TAGS; tag++) {
		tags->unused[tag] = TAGS - 1 - tag;
		tags->pending[tag].kind = FW_PENDING_FREE;
	}
	tags->unused_count = TAGS;
	tags->session = session;
}

static struct fw_engine_tags *
tags_of(struct fw_engine *engine, uint16_t port)
{
	const uint8_t session = fw_port_session(fw_engine_port_state(engine, port));
	struct fw_engine_tags *tags = engine->ports[port].tags;

	if (fw_unlikely(tags == NULL)) {
		tags = engine->ports[port].tags = fw_calloc(1, sizeof(*tags));
		tags->waiting = FW_FIFO_OF(struct waiting_request);
		free_all_tags(engine, tags, session);
	}
	if (fw_unlikely(tags->session != session))
		free_all_tags(engine, tags, session);
	return tags;
}

void
fw_engine_follow_sessions(struct fw_engine *engine)
{
	for (uint32_t port = 0; port < engine->node->config->links.count; port++) {
		if (engine->ports[port].tags != NULL)
			tags_of(engine, port);
	}
}

static void
send_request(struct fw_engine *engine, uint16_t port, struct fw_txn *request,
	     struct fw_pending pending)
{
	struct fw_engine_tags *tags = engine->ports[port].tags;
	const uint16_t tag = tags->unused[--tags->unused_count];

	tags->ids[tag] = request->header.src;
	tags->pending[tag] = pending;
	request->header.tag = FW_FIRST_ENGINE_TAG + tag;
	fw_engine_send(engine, request, port);
}

void
fw_engine_submit(struct fw_engine *engine, uint16_t port, struct fw_txn *request,
		 struct fw_pending pending)
{
	struct fw_engine_tags *tags = tags_of(engine, port);

	/* No answer would come to free the tag. The job ends when it looks at its links. */
	if (fw_unlikely(!fw_get_bits(fw_engine_port_state(engine, port), FW_PORT_UP)))
		discard(engine, request);
	else if (fw_likely(tags->unused_count > 0))
		send_request(engine, port, request, pending);
	else
		*(struct waiting_request *)fw_fifo_push(&tags->waiting) =
			(struct waiting_request){request, pending};
}

static void
free_tag(struct fw_engine_tags *tags, uint16_t tag)
{
	tags->pending[tag].kind = FW_PENDING_FREE;
	tags->unused[tags->unused_count++] = tag;
}

static void
send_waiting(struct fw_engine *engine, uint16_t port)
{
	struct fw_engine_tags *tags = engine->ports[port].tags;

	while (tags->waiting.count > 0 && tags->unused_count > 0) {
		const struct waiting_request next =
			*(struct waiting_request *)fw_fifo_at(&tags->waiting, 0);

		fw_fifo_drop(&tags->waiting, 1);
		send_request(engine, port, next.request, next.pending);
	}
}

struct fw_pending
fw_engine_settle(struct fw_engine *engine, const struct fw_txn *response)
{
	const uint16_t port = response->credit.port,
		       tag = response->header.tag - FW_FIRST_ENGINE_TAG;
	struct fw_engine_tags *tags = engine->ports[port].tags;
	struct fw_pending pending;

	if (tags == NULL || tags->session != response->own_tag || tag >= TAGS ||
	    tags->pending[tag].kind == FW_PENDING_FREE || tags->ids[tag] != response->header.src)
		return (struct fw_pending){.kind = FW_PENDING_FREE};
	pending = tags->pending[tag];
	free_tag(tags, tag);
	send_waiting(engine, port);
	return pending;
}

/* Discards the waiting requests of a job, and those of an ID. Either may be FW_NONE. */
static void
discard_waiting(struct fw_engine *engine, struct fw_engine_tags *tags, uint32_t job, uint32_t id)
{
	for (uint32_t left = tags->waiting.count; left > 0; left--) {
		const struct waiting_request first =
			*(struct waiting_request *)fw_fifo_at(&tags->waiting, 0);

		fw_fifo_drop(&tags->waiting, 1);
		if ((job != FW_NONE && first.pending.job == job) || first.request->header.src == id)
			discard(engine, first.request);
		else
			*(struct waiting_request *)fw_fifo_push(&tags->waiting) = first;
	}
}

/* Gives up every request of that ID, and frees their tags. */
static void
drop_requests(struct fw_engine *engine, uint16_t port, uint16_t id)
{
	struct fw_engine_tags *tags = engine->ports[port].tags;

	if (tags == NULL)
		return;
	discard_waiting(engine, tags, FW_NONE, id);
	for (uint32_t tag = 0; tag < TAGS; tag++) {
		if (tags->pending[tag].kind != FW_PENDING_FREE && tags->ids[tag] == id)
			free_tag(tags, tag);
	}
	send_waiting(engine, port);
}

void
fw_engine_withdraw(struct fw_engine *engine, uint16_t port, uint32_t job)
{
	struct fw_engine_tags *tags = engine->ports[port].tags;

	if (tags == NULL)
		return;
	discard_waiting(engine, tags, job, FW_NONE);
	/* Its handle will be used again, and a late answer must not be taken for the new job's. */
	for (uint32_t tag = 0; tag < TAGS && tags->unused_count < TAGS; tag++) {
		if (tags->pending[tag].job == job)
			tags->pending[tag].job = FW_NONE;
	}
}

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
		while (own->unsealed[vc].head != NULL)
			discard(engine, fw_txn_pop(&own->unsealed[vc]));
	}
	own->tunnel.was_reset = false;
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
	struct fw_engine_tunnel *own = engine->ports[port].tunnels;

	while (own != NULL && own->tunnel.id != id)
		own = own->next;
	if (fw_unlikely(own == NULL)) {
		own = fw_calloc(1, sizeof(*own));
		fw_tunnel_init(&own->tunnel, engine->node, port, id,
			       engine->keys[fw_engine_trunk_id(engine->node->pod, id)]);
		memset(own->traffic_class, NO_CLASS, sizeof(own->traffic_class));
		own->next = engine->ports[port].tunnels;
		engine->ports[port].tunnels = own;
	}
	follow_link(engine, own);
	return own;
}

const struct fw_tunnel *
fw_job_tunnel(const struct fw_job *job, const struct fw_neighbour *neighbour)
{
	return &tunnel_for(job->engine, neighbour->port, fw_job_id_at(job, neighbour->port))
			->tunnel;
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
		fw_tunnel_poll(tunnel);
		if (tunnel->was_reset) {
			drop_unsealed(engine, own);
			drop_requests(engine, tunnel->port, tunnel->id);
			engine->links_changed = true;
		}
		for (unsigned int vc = 0; vc < FW_CHANNELS; vc++) {
			if (tunnel->hellos >> vc & 1)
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
	const uint16_t id = engine->ports[txn->credit.port].id;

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
		for (struct fw_engine_tunnel *own = engine->ports[port].tunnels; own != NULL;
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
		for (struct fw_engine_tunnel *own = engine->ports[port].tunnels; own != NULL;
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
fw_engine_free_ports(struct fw_engine *engine)
{
	for (uint32_t number = 0; number < engine->node->config->links.count; number++) {
		struct fw_engine_port *port = &engine->ports[number];

		for (struct fw_engine_tunnel *own; (own = port->tunnels) != NULL; free(own)) {
			port->tunnels = own->next;
			fw_tunnel_free(&own->tunnel);
		}
		if (port->tags != NULL)
			fw_fifo_free(&port->tags->waiting);
		free(port->tags);
	}
	for (uint32_t id = 0; id < FW_MAX_ACCELERATORS; id++)
		fw_vpod_keys_destroy(engine->keys[id]);
	free(engine->ports);
}
