/* SPDX-License-Identifier: Apache-2.0 */
/* Explains a run that has had to end by itself. For the control thread, while no worker runs. */
#pragma once

#include "scenario/runner.h"

/* Says who waits for what, in lines. Release it with free(). */
char *fw_scenario_diagnose(const struct fw_runner *runner);
