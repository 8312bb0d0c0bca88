/* SPDX-License-Identifier: Apache-2.0 */
/* Compares the switch cores' views of each link, under the runtime's lock. */
#include "runtime/convergence.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "pod/graph.h"

void
fw_convergence_init(struct fw_convergence *convergence, const struct fw_pod *pod,
		    struct fw_context *const *contexts, uint32_t count)
{
	uint32_t first = 0;

	while (first < count && contexts[first]->config->kind != FW_NODE_SWITCH)
		first++;
	*convergence = (struct fw_convergence){
		.pod = pod,
		.cores = contexts + first,
		.core_count = count - first,
		.links = fw_calloc(pod->link_count, sizeof(*convergence->links)),
	};
}

void
fw_convergence_free(struct fw_convergence *convergence)
{
	for (uint32_t link = 0; convergence->pod != NULL && link < convergence->pod->link_count;
	     link++)
		free(convergence->links[link].avoided);
	free(convergence->links);
}

void
fw_convergence_survey(struct fw_convergence *convergence, const bool *dead, const bool *crashed)
{
	fw_pod_components(convergence->pod, dead, convergence->component);
	for (uint32_t node = 0; node < convergence->pod->node_count; node++) {
		if (crashed[node])
			convergence->component[node] = FW_NONE;
	}
}

void
fw_convergence_forget(struct fw_convergence *convergence, uint32_t node)
{
	for (uint32_t core = 0; core < convergence->core_count; core++) {
		if (convergence->cores[core]->config != &convergence->pod->nodes[node])
			continue;
		for (uint32_t link = 0; link < convergence->pod->link_count; link++) {
			if (convergence->links[link].avoided != NULL)
				convergence->links[link].avoided[core] = false;
		}
	}
}

static bool
can_hear(const struct fw_convergence *convergence, uint32_t core, uint32_t link)
{
	const uint32_t *component = convergence->component,
		       *nodes = convergence->pod->links[link].nodes;
	const uint32_t own = component[convergence->cores[core]->config - convergence->pod->nodes];

	return own != FW_NONE && (own == component[nodes[0]] || own == component[nodes[1]]);
}

bool
fw_convergence_is_reached(const struct fw_convergence *convergence, uint32_t link, bool avoided,
			  struct fw_event *converged)
{
	const struct fw_link_views *views = &convergence->links[link];

	if (views->avoided == NULL)
		return false;
	for (uint32_t core = 0; core < convergence->core_count; core++) {
		if (views->avoided[core] != avoided && can_hear(convergence, core, link))
			return false;
	}
	*converged = (struct fw_event){
		.at = views->last_at,
		.kind = FW_EVENT_CONVERGED,
		.node = views->last_node,
		.link = link,
		.value = avoided,
	};
	snprintf(converged->cause, sizeof(converged->cause), "every switch %s it",
		 avoided ? "avoids" : "uses");
	return true;
}

bool
fw_convergence_note(struct fw_convergence *convergence, const struct fw_context *context,
		    const struct fw_event *steered, struct fw_event *converged)
{
	struct fw_link_views *views = &convergence->links[steered->link];
	uint32_t core = 0;

	while (convergence->cores[core] != context)
		core++;
	if (views->avoided == NULL)
		views->avoided = fw_calloc(convergence->core_count, sizeof(*views->avoided));
	views->avoided[core] = steered->value != 0;
	if (steered->at >= views->last_at) {
		views->last_at = steered->at;
		views->last_node = steered->node;
	}
	return can_hear(convergence, core, steered->link) &&
	       fw_convergence_is_reached(convergence, steered->link, views->avoided[core],
					 converged);
}
