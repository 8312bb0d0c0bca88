/* SPDX-License-Identifier: Apache-2.0 */
/* A `raw` trace: it takes the place of a link's `from` end, and plays captured frames to the other.
 */
#pragma once

#include "runtime/runtime.h"
#include "scenario/traces/player.h"

struct fw_injector;

/* Takes the survey over, and hooks itself into the context of the link's `to` end. */
struct fw_player *fw_injector_open(const struct fw_player_host *host,
				   const struct fw_pod_workload *workload, struct fw_survey *survey,
				   struct fw_runtime *runtime, struct fw_error *error);

/* Before the context takes frames from its cables: serves its injectors. Returns when to again. */
fw_time fw_injectors_poll(struct fw_injector *first, fw_time now);
