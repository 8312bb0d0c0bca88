/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A `raw` trace takes the place of a link's `from` end, and plays captured frames to the other end,
 * on that end's worker.
 */
#pragma once

#include "runtime/runtime.h"
#include "scenario/traces/player.h"

/* Takes the survey over, and hooks itself into the context of the link's `to` end. */
struct fw_player *fw_raw_player_open(const struct fw_player_host *host,
				     const struct fw_pod_workload *workload,
				     struct fw_survey *survey, struct fw_runtime *runtime,
				     struct fw_error *error);
