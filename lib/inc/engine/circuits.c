/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps an engine's circuits, on the engine's worker. Their tunnels are on the cores that have the
 * links, and those workers call fw_engine_stamp() and fw_engine_note_reset().
 */
#include "base/alloc.h"
#include "inc/engine/job.h"

uint16_t
fw_engine_trunk_id(const struct fw_pod *pod, uint16_t member)
{
	const struct fw_vpod *vpod = fw_pod_secure_vpod(pod, member);

	return vpod == NULL ? member : fw_id_set_next(&vpod->members, 0);
}

static uint32_t
resets_of(const struct fw_engine *engine, uint16_t port, uint16_t id)
{
	return atomic_load_explicit(&engine->ports[port].resets[id], memory_order_relaxed);
}

/* The lowest bit says whether the last reset was a refusal. */
void
fw_engine_note_reset(struct fw_engine *engine, uint16_t port, uint16_t id, bool is_refused)
{
	atomic_store_explicit(&engine->ports[port].resets[id],
			      (resets_of(engine, port, id) | 1) + 1 + is_refused,
			      memory_order_relaxed);
}

uint16_t
fw_engine_stamp(const struct fw_engine *engine, uint16_t port, uint16_t id)
{
	return fw_stamp_of(fw_port_session(fw_engine_port_state(engine, port)),
			   resets_of(engine, port, id));
}

void
fw_engine_follow(const struct fw_engine *engine, struct fw_circuit *circuit)
{
	const uint32_t state = fw_engine_port_state(engine, circuit->port);

	fw_circuit_follow(circuit, fw_port_session(state), fw_get_bits(state, FW_PORT_UP), false);
	fw_circuit_follow_resets(circuit, resets_of(engine, circuit->port, circuit->id));
}

struct fw_circuit *
fw_engine_circuit(struct fw_engine *engine, uint16_t port, uint16_t id)
{
	struct fw_circuit **circuit = &engine->ports[port].circuits[id];

	if (fw_unlikely(*circuit == NULL)) {
		*circuit = fw_calloc(1, sizeof(**circuit));
		fw_circuit_init(*circuit, &engine->owner, port, id, NULL);
	}
	fw_engine_follow(engine, *circuit);
	return *circuit;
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
}

bool
fw_job_link_holds(const struct fw_neighbour *neighbour)
{
	fw_engine_follow(neighbour->job->engine, neighbour->circuit);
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
}
