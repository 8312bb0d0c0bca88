/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An engine's memory: buffers for the transactions that it sends, and for each job a number of
 * slots, each for one chunk under way. It runs on the engine's worker.
 */
#pragma once

#include "inc/engine/private.h"

struct fw_txn *fw_engine_buffer(struct fw_engine *engine, uint16_t id, uint8_t vc,
				uint8_t traffic_class);
/* Whether so many of its buffers are in use that it must take on no more. */
bool fw_engine_is_congested(const struct fw_engine *engine);

/* Sets the sizes of chunks and slots, once every child has joined. */
void fw_job_plan(struct fw_job *job);
/* False if the engine is full. */
bool fw_job_reserve(struct fw_job *job);
void fw_job_unreserve(struct fw_job *job);
size_t fw_job_buffer_bytes(const struct fw_job *job);
