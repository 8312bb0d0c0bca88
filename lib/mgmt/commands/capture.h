/* SPDX-License-Identifier: Apache-2.0 */
/* Captures that start and stop while the pod runs, for the management threads. The client opens
 * the file and passes its descriptor, so the switch needs no right to any folder. */
#pragma once

#include <jansson.h>

#include "mgmt/state.h"

struct fw_live_captures *fw_live_captures_create(void);

/* Clears away those that have ended, and tells of any capture or mirror that has failed. */
void fw_live_captures_tend(struct fw_manager *manager);

/* When the workers have stopped: ends them all. */
void fw_live_captures_finish(struct fw_manager *manager);

/* When no client is left. NULL is allowed. */
void fw_live_captures_destroy(struct fw_live_captures *captures);

json_t *fw_live_captures_json(struct fw_manager *manager);
