/* SPDX-License-Identifier: Apache-2.0 */
/* A real switch, with all its cores, as the last node of a rig's pod. */
#pragma once

#include "switch/switch.h"
#include "ualink/rig.h"

struct rig_switch {
	struct rig *rig;
	struct fw_switch *sw;
	struct fw_waker waker;
};

struct rig_switch *rig_add_switch(struct rig *rig);
void rig_remove_switch(struct rig_switch *added);

/* Of all cores. */
struct fw_switch_counters rig_switch_counters(const struct rig_switch *added);
