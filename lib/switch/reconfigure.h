/* SPDX-License-Identifier: Apache-2.0 */
/* Gives a running switch another pipeline, on the thread that reloads the pod. */
#pragma once

#include "switch/switch.h"

/*
 * Call it when the switch's config has a new pipeline, before any core runs again, and while none
 * does; have them all polled afterwards. The engine's limits must be as before, and there must be
 * no fewer classes, since the engine may go on using any.
 */
void fw_switch_reconfigure(struct fw_switch *sw);
