/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An engine's requests to its neighbours. Each link has its own tags, and a queue for requests that
 * find none free. It runs on the engine's worker. A `number` is a port's.
 */
#pragma once

#include "inc/engine/keys.h"

/* A buffer with the header of a request to the neighbour at `port`, for the caller to build. */
static inline struct fw_txn *
fw_engine_begin(struct fw_job *job, uint16_t port)
{
	return fw_engine_buffer(job->engine, fw_job_id_at(job, port), job->vc, job->traffic_class);
}

/* Sends it as soon as a tag is free. */
void fw_engine_submit(struct fw_engine *engine, uint16_t number, struct fw_txn *request,
		      struct fw_pending pending);
/* Frees a response's tag, and returns what it was for; of kind FW_PENDING_FREE if nothing. */
struct fw_pending fw_engine_settle(struct fw_engine *engine, const struct fw_txn *response);
/* Drops a job's reads and writes that still wait for a tag. */
void fw_engine_withdraw(struct fw_engine *engine, uint16_t number, uint32_t job);
/* Gives up every request of that ID, and frees their tags. */
void fw_engine_drop_requests(struct fw_engine *engine, uint16_t number, uint16_t id);
/* Frees the tags of links whose session has ended. */
void fw_engine_follow_sessions(struct fw_engine *engine);
void fw_engine_free_ports(struct fw_engine *engine);
