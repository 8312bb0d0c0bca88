/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A job's chunks. Each has a slot: a buffer for every child's input, and one for the result. Inputs
 * are combined only when all have come, in the order of their ranks, so timing changes no bit. It
 * runs on the engine's worker, and leaves it to the caller to end a job.
 */
#pragma once

#include "inc/engine/port.h"

/* Answers all that the parent has asked, with a failure. */
void fw_job_refuse_parent(struct fw_job *job);
/* At the top: starts the chunks that there are slots for. Returns whether all are done. */
bool fw_job_advance(struct fw_job *job);
/* A read or write from the parent. With FW_STATUS_OK, it is answered later. */
enum fw_status fw_job_take_request(struct fw_job *job, const struct fw_txn *request);
/* Returns FW_DONE, FW_LOST or FW_REFUSED if that ends the job, and otherwise FW_OUTCOMES. */
enum fw_outcome fw_job_take_response(struct fw_job *job, struct fw_pending pending,
				     const struct fw_txn *response);
