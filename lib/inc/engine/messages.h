/* SPDX-License-Identifier: Apache-2.0 */
/* The messages that open, join and end an engine's jobs. It runs on the engine's worker. */
#pragma once

#include "inc/engine/job_join.h"

/* Checks a message and acts on it. Returns the status of its response. */
enum fw_status fw_engine_take_message(struct fw_engine *engine, const struct fw_txn *request);
