/* SPDX-License-Identifier: Apache-2.0 */
/* How an engine sends to its neighbours, and opens what they seal. It runs on the engine's worker.
 */
#pragma once

#include "inc/engine/private.h"

struct fw_txn *fw_engine_buffer(struct fw_engine *engine, uint16_t id, uint8_t vc,
				uint8_t traffic_class);
/* Whether so many of its buffers are in use that it must take on no more. */
bool fw_engine_is_congested(const struct fw_engine *engine);

/* A buffer with the header of a request to the neighbour at `port`, for the caller to build. */
static inline struct fw_txn *
fw_engine_begin(struct fw_job *job, uint16_t port)
{
	return fw_engine_buffer(job->engine, fw_job_id_at(job, port), job->vc, job->traffic_class);
}

/* Sends it as soon as a tag is free. */
void fw_engine_submit(struct fw_engine *engine, uint16_t port, struct fw_txn *request,
		      struct fw_pending pending);
/* Frees a response's tag, and returns what it was for; of kind FW_PENDING_FREE if nothing. */
struct fw_pending fw_engine_settle(struct fw_engine *engine, const struct fw_txn *response);
/* Drops a job's reads and writes that still wait for a tag. */
void fw_engine_withdraw(struct fw_engine *engine, uint16_t port, uint32_t job);
/* Frees the tags of links whose session has ended. */
void fw_engine_follow_sessions(struct fw_engine *engine);
void fw_engine_free_ports(struct fw_engine *engine);

/* The ID that a member's collectives have on trunks. */
uint16_t fw_engine_trunk_id(const struct fw_pod *pod, uint16_t member);
const struct fw_tunnel *fw_job_tunnel(const struct fw_job *job,
				      const struct fw_neighbour *neighbour);
/* Opens it in place. If it is a hello or does not open, takes it over and returns false. */
bool fw_engine_open(struct fw_engine *engine, struct fw_txn *txn);
void fw_engine_send_sealed(struct fw_engine *engine, struct fw_txn *txn, uint16_t port);
void fw_engine_poll_tunnels(struct fw_engine *engine);

/* Takes over a transaction for the neighbour at `port`. */
static inline void
fw_engine_send(struct fw_engine *engine, struct fw_txn *txn, uint16_t port)
{
	if (fw_pod_secure_vpod(engine->node->pod, txn->header.src) != NULL)
		fw_engine_send_sealed(engine, txn, port);
	else
		engine->host->send(engine->host, txn, port);
}
