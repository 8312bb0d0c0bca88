/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps an engine's circuits and their keys, on the engine's worker. A transaction's ID says whose
 * it is, so a trunk can serve vpods with different keys or none.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/engine/job.h"
#include "security/node_keys.h"

uint16_t
fw_engine_trunk_id(const struct fw_pod *pod, uint16_t member)
{
	const struct fw_vpod *vpod = fw_pod_secure_vpod(pod, member);

	return vpod == NULL ? member : fw_id_set_next(&vpod->members, 0);
}

static void
follow_link(struct fw_engine *engine, struct fw_circuit *circuit)
{
	const uint32_t state = fw_engine_port_state(engine, circuit->port);

	fw_circuit_follow(circuit, fw_port_session(state), fw_get_bits(state, FW_PORT_UP),
			  fw_port_state_is_suspect(state));
}

static const struct fw_vpod_keys *
keys_for(const struct fw_engine *engine, uint16_t id)
{
	return engine->keys[fw_engine_trunk_id(engine->node->pod, id)];
}

struct fw_circuit *
fw_engine_circuit(struct fw_engine *engine, uint16_t port, uint16_t id)
{
	struct fw_engine_port *own = &engine->ports[port];
	struct fw_engine_circuit **place;

	if (fw_unlikely(own->circuits == NULL))
		own->circuits = fw_calloc(own->id == FW_TRUNK ? FW_MAX_ACCELERATORS : 1,
					  sizeof(*own->circuits));
	place = &own->circuits[own->id == FW_TRUNK ? id : 0];
	if (fw_unlikely(*place == NULL)) {
		*place = fw_calloc(1, sizeof(**place));
		fw_circuit_init(&(*place)->circuit, &engine->owner, port, id, keys_for(engine, id));
		(*place)->next = engine->circuits;
		engine->circuits = *place;
	}
	follow_link(engine, &(*place)->circuit);
	return &(*place)->circuit;
}

void
fw_engine_poll_circuit(struct fw_engine *engine, struct fw_circuit *circuit)
{
	struct fw_engine_circuit *own = FW_CONTAINER(circuit, struct fw_engine_circuit, circuit);
	const fw_time due = fw_circuit_poll(circuit);

	engine->circuits_due = FW_MIN(engine->circuits_due, due);
	engine->links_changed |= circuit->epoch != own->epoch;
	engine->has_new_room |= circuit->tunnel != NULL;
	own->epoch = circuit->epoch;
}

void
fw_engine_poll_circuits(struct fw_engine *engine)
{
	engine->circuits_due = FW_NEVER;
	for (struct fw_engine_circuit *own = engine->circuits; own != NULL; own = own->next) {
		follow_link(engine, &own->circuit);
		fw_engine_poll_circuit(engine, &own->circuit);
	}
}

void
fw_job_bind(struct fw_neighbour *neighbour, uint16_t port)
{
	const struct fw_job *job = neighbour->job;
	const uint16_t id = neighbour->is_engine ? job->trunk_id : neighbour->id;

	neighbour->port = port;
	neighbour->circuit = fw_engine_circuit(job->engine, port, id);
	neighbour->epoch = neighbour->circuit->epoch;
	neighbour->link_epoch = neighbour->circuit->link_epoch;
	/* The keys for its results are made while the others join. */
	if (neighbour->circuit->tunnel != NULL &&
	    !fw_tunnel_is_ready(neighbour->circuit->tunnel, job->vc))
		fw_engine_poll_circuit(job->engine, neighbour->circuit);
}

bool
fw_job_link_holds(const struct fw_neighbour *neighbour)
{
	follow_link(neighbour->job->engine, neighbour->circuit);
	return neighbour->circuit->is_up && neighbour->circuit->epoch == neighbour->epoch;
}

struct fw_sending
fw_job_sending(const struct fw_neighbour *to, enum fw_pending_kind pending)
{
	const struct fw_job *job = to->job;
	const uint32_t child = to == &job->parent ? FW_NO_CHILD : to - job->children;

	return (struct fw_sending){job->vc, job->traffic_class,
				   fw_put_bits(job->serial, FW_COOKIE_SERIAL) |
					   fw_put_bits(child, FW_COOKIE_CHILD) |
					   fw_put_bits(pending, FW_COOKIE_PENDING)};
}

/* A child's handle names the windows of both ends, but a target knows only the engine's. */
void
fw_job_post(struct fw_neighbour *to, struct fw_message message, enum fw_pending_kind pending)
{
	struct fw_job *job = to->job;

	if (to->circuit == NULL)
		fw_job_bind(to, to->port);
	message.handle = to == &job->parent || message.kind == FW_MESSAGE_INVITE
				 ? job->serial % FW_HANDLES
				 : to->handle;
	message.detour = to->detour;
	fw_circuit_post(to->circuit, fw_job_sending(to, pending), &message);
	fw_engine_poll_circuit(job->engine, to->circuit);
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
	for (struct fw_engine_circuit *own = engine->circuits; own != NULL; own = own->next) {
		struct fw_circuit *circuit = &own->circuit;

		if (circuit->tunnel == NULL ||
		    (vpod != FW_NONE && pod->vpod_of_id[circuit->id] != vpod))
			continue;
		follow_link(engine, circuit);
		circuit->tunnel->keys = keys_for(engine, circuit->id);
		fw_tunnel_rekey(circuit->tunnel);
		fw_engine_poll_circuit(engine, circuit);
	}
}

void
fw_engine_free_circuits(struct fw_engine *engine)
{
	for (struct fw_engine_circuit *own; (own = engine->circuits) != NULL; free(own)) {
		engine->circuits = own->next;
		fw_circuit_free(&own->circuit);
	}
	for (uint32_t port = 0; port < engine->node->config->links.count; port++)
		free((void *)engine->ports[port].circuits);
	for (uint32_t id = 0; id < FW_MAX_ACCELERATORS; id++)
		fw_vpod_keys_destroy(engine->keys[id]);
	free(engine->ports);
}
