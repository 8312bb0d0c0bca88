/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What `flitway run` and `flitway sim` put together: a runtime, its captures, and a scenario runner
 * if there is a scenario to run. For the control thread, before and after the run.
 */
#pragma once

#include "scenario/results.h"

/* It has no runner if it serves, and the pod has neither workloads nor faults. */
struct fw_runtime *fw_scenario_run_create(const struct fw_pod *pod,
					  const struct fw_runtime_options *options,
					  struct fw_error *error);

/* As fw_runtime_destroy(). */
void fw_scenario_run_destroy(struct fw_runtime *runtime);

/* After fw_runtime_conclude(): completes the captures, writes the outputs of the workloads, and
 * each accelerator's memory if `dump_directory` is set. Reports the last that failed. */
int fw_scenario_run_write_files(struct fw_runtime *runtime, const char *dump_directory,
				struct fw_error *error);
