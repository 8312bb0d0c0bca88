/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The captures that `mirror` stages write. Stages that name one file share it. They are opened and
 * closed by the main thread, or in a reload by a management thread.
 */
#pragma once

#include "switch/switch.h"

struct fw_mirrors;

/* Gives this process's `switches`, by node, their sinks. `origin` is the time of day at zero. */
struct fw_mirrors *fw_mirrors_open(const struct fw_pod *pod, struct fw_switch *const *switches,
				   fw_time origin, struct fw_error *error);

/*
 * For a reload: the sinks that the same switches have in `pod`. They share the files that `current`
 * has open, which stay so until both are closed. No switch knows of them until they are installed.
 */
struct fw_mirrors *fw_mirrors_renew(const struct fw_mirrors *current, const struct fw_pod *pod,
				    struct fw_error *error);

/* While no core of the switches runs. */
void fw_mirrors_install(const struct fw_mirrors *mirrors, struct fw_switch *const *switches);

/* Fails once for each file that has stopped because it could not be written. */
int fw_mirrors_watch(const struct fw_mirrors *mirrors, struct fw_error *error);

/* When no switch uses them. Reports the last that could not be written. NULL is allowed. */
int fw_mirrors_close(struct fw_mirrors *mirrors, struct fw_error *error);
