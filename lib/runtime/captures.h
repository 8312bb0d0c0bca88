/* SPDX-License-Identifier: Apache-2.0 */
/* The files of --capture and of `mirror` stages, on the control thread before and after a run. */
#pragma once

#include "runtime/runtime.h"

/* Makes the files that the runtime's options and pod ask for. Close them even if this fails. */
int fw_captures_open(struct fw_runtime *runtime, struct fw_error *error);

/* When the workers have stopped. Reports the last that could not be written. */
int fw_captures_close(struct fw_runtime *runtime, struct fw_error *error);
