/* SPDX-License-Identifier: Apache-2.0 */
/* Builds the rig's switch, and sums the counters of its cores. */
#include "switch/rig_switch.h"

static void
wake(struct fw_waker *waker)
{
	FW_CONTAINER(waker, struct rig_switch, waker)->rig->woken = true;
}

struct rig_switch *
rig_add_switch(struct rig *rig)
{
	const uint32_t node = rig->pod->node_count - 1;
	struct rig_switch *added = fw_calloc(1, sizeof(*added));

	*added = (struct rig_switch){rig, fw_switch_create(&rig->pod->nodes[node]), {wake}};
	for (uint32_t core = 0; core < added->sw->config->cores; core++) {
		const struct fw_node_setup setup = rig_setup(rig, node, core);
		struct fw_error error;
		struct fw_node *made =
			fw_switch_add_core(added->sw, core, &setup, &added->waker, &error);

		assert_non_null(made);
		rig_add(rig, made);
	}
	return added;
}

void
rig_remove_switch(struct rig_switch *added)
{
	for (uint32_t core = 0; core < added->sw->config->cores; core++)
		rig_remove(added->rig, &added->sw->cores[core]->node);
	fw_switch_destroy(added->sw);
	free(added);
}

struct fw_switch_counters
rig_switch_counters(const struct rig_switch *added)
{
	struct fw_switch_counters sum = {0};

	for (uint32_t core = 0; core < added->sw->config->cores; core++) {
#define ADD(name, help) sum.name += added->sw->cores[core]->counters.name;
		FW_SWITCH_COUNTERS(ADD)
#undef ADD
	}
	return sum;
}
