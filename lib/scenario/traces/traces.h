/* SPDX-License-Identifier: Apache-2.0 */
/* The files behind a fabric's `trace` workloads and `mirror` stages. */
#pragma once

#include "runtime/local_runtime.h"

/* When the contexts exist. Checks each trace, and gives its plan a player. */
int fw_traces_open(struct fw_local_runtime *local, struct fw_error *error);

/* Adds each trace's verdict to the results. */
void fw_traces_conclude(struct fw_local_runtime *local);

/* Completes the files, and reports the last that could not be written. */
int fw_traces_write(struct fw_local_runtime *local, struct fw_error *error);

void fw_traces_free(struct fw_local_runtime *local);
