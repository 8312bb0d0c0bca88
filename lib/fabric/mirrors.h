/* SPDX-License-Identifier: Apache-2.0 */
/* The captures that `mirror` stages write. Stages that name one file share it. */
#pragma once

#include "switch/switch.h"

struct fw_mirrors;

/* Gives the `switches` of this process, by node, their sinks. `origin` is the time of day at zero.
 */
struct fw_mirrors *fw_mirrors_open(const struct fw_pod *pod, struct fw_switch *const *switches,
				   fw_time origin, struct fw_error *error);

/* When the switches have stopped. Reports the last that could not be written. NULL is allowed. */
int fw_mirrors_close(struct fw_mirrors *mirrors, struct fw_error *error);
