/* SPDX-License-Identifier: Apache-2.0 */
/* The captures that `mirror` stages write. Stages that name one file share it. The control thread
 * opens and closes them, or in a reload a management thread. */
#pragma once

#include "runtime/runtime.h"

struct fw_mirrors;

/*
 * The sinks that the switches of this process have in `pod`. They share the files that the
 * runtime's own mirrors have open, which stay so until both are closed.
 */
struct fw_mirrors *fw_mirrors_open(const struct fw_runtime *runtime, const struct fw_pod *pod,
				   struct fw_error *error);

/* Gives the switches the runtime's mirrors, while no worker runs. */
void fw_mirrors_install(const struct fw_runtime *runtime);

/* Fails once for each file that has stopped because it could not be written. */
int fw_mirrors_watch(const struct fw_mirrors *mirrors, struct fw_error *error);

/* When no switch uses them. Reports the last that could not be written. NULL is allowed. */
int fw_mirrors_close(struct fw_mirrors *mirrors, struct fw_error *error);
