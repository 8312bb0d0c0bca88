/* SPDX-License-Identifier: Apache-2.0 */
/* Gives tags to an engine's requests and matches their responses, on the engine's worker. */
#include "inc/engine/port.h"

#include <stdlib.h>

#include "base/alloc.h"

#define TAGS (FW_TAGS - FW_FIRST_ENGINE_TAG)

struct waiting_request {
	struct fw_txn *request;
	struct fw_pending pending;
};

struct fw_engine_port {
	uint8_t session; /* of the link, when its tags were last all free */
	uint32_t free_count;
	struct fw_fifo waiting;
	uint16_t free_tags[TAGS];
	uint16_t ids[TAGS]; /* of the requests: no other vpod may answer them */
	struct fw_pending errands[TAGS];
};

static void
discard(struct fw_engine *engine, struct fw_txn *request)
{
	engine->counters.engine_unsent++;
	fw_engine_recycle(engine, request);
}

static __attribute__((noinline)) void
free_all_tags(struct fw_engine *engine, struct fw_engine_port *port, uint8_t session)
{
	for (; port->waiting.count > 0; fw_fifo_drop(&port->waiting, 1))
		discard(engine, ((struct waiting_request *)fw_fifo_at(&port->waiting, 0))->request);
	for (uint32_t tag = 0; tag < TAGS; tag++) {
		port->free_tags[tag] = TAGS - 1 - tag;
		port->errands[tag].kind = FW_PENDING_FREE;
	}
	port->free_count = TAGS;
	port->session = session;
}

static struct fw_engine_port *
port_for_sending(struct fw_engine *engine, uint16_t number)
{
	const uint8_t session = fw_port_session(fw_engine_port_state(engine, number));
	struct fw_engine_port *port = engine->ports[number];

	if (fw_unlikely(port == NULL)) {
		port = engine->ports[number] = fw_calloc(1, sizeof(*port));
		port->waiting = FW_FIFO_OF(struct waiting_request);
		free_all_tags(engine, port, session);
	}
	if (fw_unlikely(port->session != session))
		free_all_tags(engine, port, session);
	return port;
}

void
fw_engine_follow_sessions(struct fw_engine *engine)
{
	for (uint32_t number = 0; number < engine->node->config->links.count; number++) {
		if (engine->ports[number] != NULL)
			port_for_sending(engine, number);
	}
}

static void
send_request(struct fw_engine *engine, uint16_t number, struct fw_txn *request,
	     struct fw_pending pending)
{
	struct fw_engine_port *port = engine->ports[number];
	const uint16_t tag = port->free_tags[--port->free_count];

	port->ids[tag] = request->header.src;
	port->errands[tag] = pending;
	request->header.tag = FW_FIRST_ENGINE_TAG + tag;
	fw_engine_send(engine, request, number);
}

void
fw_engine_submit(struct fw_engine *engine, uint16_t number, struct fw_txn *request,
		 struct fw_pending pending)
{
	struct fw_engine_port *port = port_for_sending(engine, number);

	/* No answer would come to free the tag. The job ends when it looks at its links. */
	if (fw_unlikely(!fw_get_bits(fw_engine_port_state(engine, number), FW_PORT_UP)))
		discard(engine, request);
	else if (fw_likely(port->free_count > 0))
		send_request(engine, number, request, pending);
	else
		*(struct waiting_request *)fw_fifo_push(&port->waiting) =
			(struct waiting_request){request, pending};
}

static void
free_tag(struct fw_engine_port *port, uint16_t tag)
{
	port->errands[tag].kind = FW_PENDING_FREE;
	port->free_tags[port->free_count++] = tag;
}

static void
send_waiting(struct fw_engine *engine, uint16_t number)
{
	struct fw_engine_port *port = engine->ports[number];

	while (port->waiting.count > 0 && port->free_count > 0) {
		const struct waiting_request next =
			*(struct waiting_request *)fw_fifo_at(&port->waiting, 0);

		fw_fifo_drop(&port->waiting, 1);
		send_request(engine, number, next.request, next.pending);
	}
}

struct fw_pending
fw_engine_settle(struct fw_engine *engine, const struct fw_txn *response)
{
	const uint16_t number = response->credit.port,
		       tag = response->header.tag - FW_FIRST_ENGINE_TAG;
	struct fw_engine_port *port = engine->ports[number];
	struct fw_pending pending;

	if (port == NULL || port->session != response->own_tag || tag >= TAGS ||
	    port->errands[tag].kind == FW_PENDING_FREE || port->ids[tag] != response->header.src)
		return (struct fw_pending){.kind = FW_PENDING_FREE};
	pending = port->errands[tag];
	free_tag(port, tag);
	send_waiting(engine, number);
	return pending;
}

/* Discards the waiting requests of a job, and those of an ID. Either may be FW_NONE. */
static void
discard_waiting(struct fw_engine *engine, struct fw_engine_port *port, uint32_t job, uint32_t id)
{
	for (uint32_t left = port->waiting.count; left > 0; left--) {
		const struct waiting_request first =
			*(struct waiting_request *)fw_fifo_at(&port->waiting, 0);

		fw_fifo_drop(&port->waiting, 1);
		if ((job != FW_NONE && first.pending.job == job) || first.request->header.src == id)
			discard(engine, first.request);
		else
			*(struct waiting_request *)fw_fifo_push(&port->waiting) = first;
	}
}

void
fw_engine_drop_requests(struct fw_engine *engine, uint16_t number, uint16_t id)
{
	struct fw_engine_port *port = engine->ports[number];

	if (port == NULL)
		return;
	discard_waiting(engine, port, FW_NONE, id);
	for (uint32_t tag = 0; tag < TAGS; tag++) {
		if (port->errands[tag].kind != FW_PENDING_FREE && port->ids[tag] == id)
			free_tag(port, tag);
	}
	send_waiting(engine, number);
}

void
fw_engine_withdraw(struct fw_engine *engine, uint16_t number, uint32_t job)
{
	struct fw_engine_port *port = engine->ports[number];

	if (port == NULL)
		return;
	discard_waiting(engine, port, job, FW_NONE);
	/* Its handle will be used again, and a late answer must not be taken for the new job's. */
	for (uint32_t tag = 0; tag < TAGS && port->free_count < TAGS; tag++) {
		if (port->errands[tag].job == job)
			port->errands[tag].job = FW_NONE;
	}
}

void
fw_engine_free_ports(struct fw_engine *engine)
{
	for (uint32_t number = 0; number < engine->node->config->links.count; number++) {
		if (engine->ports[number] != NULL)
			fw_fifo_free(&engine->ports[number]->waiting);
		free(engine->ports[number]);
	}
}
