/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The driver of `flitway sim`. It polls a runtime in virtual time, and the caller's thread is both
 * its only worker and its control thread.
 */
#pragma once

#include "runtime/runtime.h"

struct fw_sim;

/* Takes over the hooks of a runtime, all of whose nodes but external ones are local. */
struct fw_sim *fw_sim_create(struct fw_runtime *runtime);

/* After fw_scenario_run_destroy(), since the runtime holds the simulator's frames. NULL is allowed.
 */
void fw_sim_destroy(struct fw_sim *sim);

/* Runs until the runtime is over, or until `until`. Returns whether it is over. */
bool fw_sim_advance(struct fw_sim *sim, fw_time until);

/* Runs to the end, and concludes the runtime. `supervisor` may be NULL. */
void fw_sim_run(struct fw_sim *sim, struct fw_supervisor *supervisor);

/* After the end: lets the contexts go on for a while, with no control thread. */
void fw_sim_linger(struct fw_sim *sim, fw_time time);

fw_time fw_sim_now(const struct fw_sim *sim);
